"""The imports that each layer may use; see docs/architecture.md. conftest.py detects I/O in rules at run time."""

import ast
import graphlib
import sys

import pytest

from tests.unit.fake_site import CHECKOUT

PLUGINS = CHECKOUT / "plugins"
PURE = {"__future__", "calendar", "collections", "dataclasses", "difflib", "functools", "hashlib", "itertools", "json"}
PURE |= {"enum", "importlib", "math", "posixpath", "re", "shlex", "sys", "time", "typing", "urllib.parse"}
PURE |= {"contextlib", "contextvars"}
MODELS = {f"plugin_utils.{name}" for name in ("_plan", "_evidence", "_platforms", "_desired")}
ALLOWED = {
    "module_utils": {"module_utils", "ansible.module_utils", *sys.stdlib_module_names},
    "modules": {"module_utils", "ansible.module_utils", *sys.stdlib_module_names},
    "plugin_utils/_site": {"module_utils", "plugin_utils._site", *MODELS, *PURE},
    "plugin_utils/_checks": {"module_utils", "plugin_utils._site", "plugin_utils._checks", *MODELS, *PURE},
}
ALLOWED["plugin_utils/_checks"].add("plugin_utils._libraries.format_install_command")
FORBIDDEN = {
    "plugin_utils/_plan": {"socket", "subprocess", "http", "plugin_utils._observe", "plugin_utils._checks"},
    "plugin_utils/_observe": {"plugin_utils._checks", "plugin_utils._repair", "plugin_utils._report"},
    "plugin_utils/_site": {"time"},
    "plugin_utils/_platforms": {"plugin_utils._observe", "plugin_utils._checks", "plugin_utils._repair"},
}


def iter_imports(layer):
    """Yield the file and the fully qualified name of every import in the directory `layer`."""
    paths = list((PLUGINS / layer).rglob("*.py"))
    assert paths
    for path in paths:
        package = path.relative_to(PLUGINS).parts
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((path, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = [*package[: -node.level], *filter(None, [node.module])]
                yield from ((path, ".".join([*base, alias.name])) for alias in node.names)


def is_within(name, packages):
    return any(f"{name}.".startswith(f"{package}.") for package in packages)


@pytest.mark.parametrize("layer", ALLOWED)
def test_layer_imports_only_allowed_packages(layer):
    assert [(file, name) for file, name in iter_imports(layer) if not is_within(name, ALLOWED[layer])] == []


@pytest.mark.parametrize("layer", FORBIDDEN)
def test_layer_imports_no_forbidden_package(layer):
    for package in FORBIDDEN[layer] - set(sys.stdlib_module_names):
        assert (PLUGINS / package.replace(".", "/")).is_dir(), package
    assert [(file, name) for file, name in iter_imports(layer) if is_within(name, FORBIDDEN[layer])] == []


def test_only_ansible_package_imports_ansible():
    importers = {file.parent.name for file, name in iter_imports("plugin_utils") if is_within(name, {"ansible"})}
    assert importers == {"_ansible"}


def test_no_import_cycle_between_packages():
    graph = {}
    for path, name in iter_imports("plugin_utils"):
        package = path.relative_to(PLUGINS).with_suffix("").parts[1]
        if name.startswith("plugin_utils."):
            graph.setdefault(package, set()).update({name.split(".")[1]} - {package})
    assert "_plan" in graph["_site"]
    graphlib.TopologicalSorter(graph).prepare()


def test_no_import_cycle_between_modules():
    """Imports inside functions, and those only for types, count too."""
    files = {".".join(path.relative_to(PLUGINS).with_suffix("").parts): path for path in PLUGINS.rglob("*.py")}
    graph = {path: set() for path in files.values()}
    for path, name in iter_imports(""):
        graph[path].update(files[module] for module in (name, name.rpartition(".")[0]) if module in files)
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(files)
