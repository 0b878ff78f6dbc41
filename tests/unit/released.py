"""Lists what a release must keep compatible: the public names, and the fields of the stored files.

After adding one, update the pinned list: PYTHONPATH=collections python -m tests.unit.released
"""

import dataclasses
import importlib
from pathlib import Path
from typing import Any, Union, get_args, get_origin, get_type_hints

from ansible_collections.groundcrew.openshift.plugins.module_utils._editing.backups import Change
from ansible_collections.groundcrew.openshift.plugins.module_utils._editing.journal import JournalEntry
from ansible_collections.groundcrew.openshift.plugins.module_utils._json import get_json_keys
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._checks.catalogue import CHECKS
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._evidence.saved import SavedRun
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._repair.review import RepairReview
from ruamel.yaml import YAML

CHECKOUT = Path(__file__).parents[2]
PINNED = Path(__file__).with_name("stored") / "released.txt"
_PLUGINS = "ansible_collections.groundcrew.openshift.plugins"
_STORED = {
    "evidence.json": SavedRun,
    "evidence.json.review": RepairReview,
    "change.json": Change,
    "unfinished.json": JournalEntry,
}
_load_yaml = YAML(typ="safe").load


def _describe_fields(path, value_type, enclosing_types=()):
    """Describe the type `value_type` by its JSON `path`, so that classes can be renamed or moved."""
    origin = get_origin(value_type)
    arguments = get_args(value_type)
    if origin is Union:
        yield f"{path} may be null"
        yield from _describe_fields(path, arguments[0], enclosing_types)
    elif origin in (list, dict):
        yield from _describe_fields(path + ("[]" if origin is list else "{}"), arguments[-1], enclosing_types)
    elif value_type in enclosing_types:
        yield f"{path} nests"
    elif dataclasses.is_dataclass(value_type):
        hints = get_type_hints(value_type)
        for field in dataclasses.fields(value_type):
            key = get_json_keys(value_type)[field.name]
            if field.default is dataclasses.MISSING and field.default_factory is dataclasses.MISSING:
                yield f"{path}.{key} is required"
            yield from _describe_fields(f"{path}.{key}", hints[field.name], (*enclosing_types, value_type))
    else:
        yield f"{path} {'any' if value_type is Any else value_type.__name__}"


def _describe_keys(path, documented):
    """Describe the options or return values in `documented`, except the private ones, which start with `_`."""
    for name, spec in documented.items():
        if name.startswith("_"):
            continue
        yield f"{path}.{name} {spec.get('type')}"
        yield from (f"{path}.{name} takes {choice}" for choice in spec.get("choices", []))
        if spec.get("required"):
            yield f"{path}.{name} is required"
        yield from _describe_keys(f"{path}.{name}", spec.get("options") or spec.get("contains") or {})


def _describe_modules():
    for path in (CHECKOUT / "plugins/modules").glob("[a-z]*.py"):
        name = path.stem
        module = importlib.import_module(f"{_PLUGINS}.modules.{name}")
        arguments = getattr(module, "ARGUMENTS", None) or importlib.import_module(f"{_PLUGINS}.action.{name}").ARGUMENTS
        yield f"module {name}"
        yield from _describe_keys(f"option {name}", arguments)
        yield from _describe_keys(f"return {name}", _load_yaml(module.RETURN))


def describe_interface():
    lines = {*_describe_modules(), *(f"check {name}" for name in CHECKS)}
    lines.update(f"playbook {path.stem}" for path in CHECKOUT.glob("playbooks/*.yml"))
    for role in (CHECKOUT / "roles").iterdir():
        options = _load_yaml(role / "meta/argument_specs.yml")["argument_specs"]["main"]["options"]
        lines.update([f"role {role.name}", *(f"variable {name}" for name in options)])
    for group, members in _load_yaml(CHECKOUT / "meta/runtime.yml")["action_groups"].items():
        lines.update(f"group {group} has {member}" for member in members)
    lines.update(line for name, value_type in _STORED.items() for line in _describe_fields(name, value_type))
    return lines


if __name__ == "__main__":
    pinned_lines = set(PINNED.read_text().splitlines()) if PINNED.exists() else set()
    PINNED.write_text("".join(f"{line}\n" for line in sorted(pinned_lines | describe_interface())))
