"""Writes each role's README.md, from its argument spec and its defaults."""

from __future__ import annotations

import json
import re
import textwrap
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

ROLES = Path(__file__).parents[1] / "roles"
_PLUGINS = "ansible_collections.groundcrew.openshift.plugins"
_AS_OPTION = re.compile(r"As O\(groundcrew\.openshift\.(\w+)#module:(\w+)\)\.")
# Ansible's markup, or a variable's bare name.
_CODE = re.compile(r"\b[CEMOV]\(([^)]*)\)|(\b[A-Za-z]+_[\w.]*\w|\*\.\w+|(?<!\S)--?[a-z]+)")
_load_yaml = YAML(typ="safe").load


def get_module_options(name: str) -> dict[str, Any]:
    """Return the documented options of the module `name`, including those of its doc fragments."""
    documentation = _load_yaml(import_module(f"{_PLUGINS}.modules.{name}").DOCUMENTATION)
    options = documentation.get("options", {})
    fragments = documentation.get("extends_documentation_fragment", [])
    if isinstance(fragments, str):
        fragments = [fragments]
    for fragment in fragments:
        file, _, part = fragment.removeprefix("groundcrew.openshift.").partition(".")
        fragment_class = import_module(f"{_PLUGINS}.doc_fragments.{file}").ModuleDocFragment
        options |= _load_yaml(getattr(fragment_class, part.upper() or "DOCUMENTATION"))["options"]
    return dict(options)


def _format_description(description: str | list[str]) -> str:
    joined = description if isinstance(description, str) else " ".join(description)
    return _CODE.sub(lambda match: f"`{match[1] or match[2]}`", joined)


def _format_rows(name: str, spec: dict[str, Any], default: Any) -> Iterator[str]:
    """Yield the table rows of the variable `name` and its suboptions.

    If `spec` refers to a module option, use that option's description and suboptions.
    """
    if match := _AS_OPTION.fullmatch(str(spec["description"])):
        spec = {**get_module_options(match[1])[match[2]], "type": spec["type"]}
    text = _format_description(spec["description"])
    if "choices" in spec:
        text += f" One of {', '.join(f'`{choice}`' for choice in spec['choices'])}."
    if "version_added" in spec:
        text += f" Since {spec['version_added']}."
    empty_default_text = "required" if spec.get("required") else ""
    default_text = empty_default_text if default in (None, "", [], {}) else f"`{json.dumps(default)}`"
    type_name = "any" if spec["type"] == "raw" else spec["type"]
    yield "| " + " | ".join(cell.replace("|", r"\|") for cell in (f"`{name}`", type_name, default_text, text)) + " |"
    for key, suboption in spec.get("suboptions", {}).items():
        yield from _format_rows(f"{name}[].{key}", suboption, suboption.get("default"))


def render(role: Path) -> str:
    spec = _load_yaml(role / "meta/argument_specs.yml")["argument_specs"]["main"]
    # The role preflight defines the defaults of the roles that import it.
    defaults = {name: value for path in ROLES.glob("*/defaults/main.yml") for name, value in _load_yaml(path).items()}
    rows = (row for name, option in spec["options"].items() for row in _format_rows(name, option, defaults[name]))
    parts = [
        f"# groundcrew.openshift.{role.name}",
        "<!-- Written by `make docs` from meta/argument_specs.yml. -->",
        f"{spec['short_description']}.",
        textwrap.fill(_format_description(spec["description"]), 118, break_on_hyphens=False),
        f"## Example\n\n```yaml\n{spec['examples']}```",
        "## Variables",
        "\n".join(["| Variable | Type | Default | Meaning |", "|---|---|---|---|", *rows]),
        "The collection's [README](../../README.md) links to the manual. Licence: GPL-3.0-or-later.\n",
    ]
    return "\n\n".join(parts)


if __name__ == "__main__":
    for role_directory in ROLES.iterdir():
        (role_directory / "README.md").write_text(render(role_directory))
