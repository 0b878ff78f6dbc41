"""Imports the private packages with Python's loader, which caches bytecode. Ansible's would recompile in each run."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from importlib.machinery import FileFinder, ModuleSpec, SourceFileLoader

_PRIVATE_PREFIXES = tuple(f"{__name__.rpartition('.')[0]}.{package}._" for package in ("plugin_utils", "module_utils"))


class _PrivateModuleFinder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if not path or not name.startswith(_PRIVATE_PREFIXES):
            return None
        return FileFinder(path[0], (SourceFileLoader, [".py"])).find_spec(name)


sys.meta_path.insert(0, _PrivateModuleFinder())
