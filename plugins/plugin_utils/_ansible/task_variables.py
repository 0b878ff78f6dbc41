"""Reads the preflight_* variables from the task's variables, because Ansible may print a task's arguments."""

from __future__ import annotations

import difflib
import re
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError

from .._checks.catalogue import CHECKS
from .._errors import InputError
from .._libraries import require_libraries
from .._plan import inventory
from .._plan.variables import Variables
from .display import print_warning
from .origins import get_item_origins

_PREFIX = "preflight_"
_DEFAULTS_PATH = Path(__file__).parents[3] / "roles/preflight/defaults/main.yml"
# The variables that a run sets, for the caller and as a job's artifacts.
_RESULT_KEYS = ("report", "verdict", "clusters", "findings", "changes")


def render_variable(templar: Any, task_vars: Mapping[str, Any], name: str) -> Any:
    """Return the templated value of `name`, or None if it is unset or omitted. Raises InputError."""
    try:
        return _to_plain_value(templar.template({name: task_vars.get(name)}), task_vars.get("omit")).get(name)
    except AnsibleError as error:
        # The whole message can quote the value.
        reason = re.findall(
            r"'[\w.]+' is undefined|has no attribute '\w+'|Decryption failed|no vault secrets", str(error)
        )
        raise InputError(f"{name} cannot be evaluated: {(reason or ['its template is invalid'])[-1]}.") from None


def _to_plain_value(value: Any, omit: Any) -> Any:
    """Remove `omit` from `value` and decrypt it, which templating does not do before ansible-core 2.19."""

    def is_present(item: Any) -> bool:
        return not (isinstance(item, str) and item == omit)

    if isinstance(value, Mapping):
        return {key: _to_plain_value(item, omit) for key, item in value.items() if is_present(item)}
    if isinstance(value, (list, tuple)):
        return [_to_plain_value(item, omit) for item in value if is_present(item)]
    return str(value) if hasattr(value, "__ENCRYPTED__") else value


class _RenderedVariables(Mapping[str, Any]):
    """Templates each variable on first access, so that unused variables cost no time."""

    def __init__(self, templar: Any, task_vars: Mapping[str, Any]) -> None:
        self._templar = templar
        self._task_vars = task_vars
        self._cache: dict[str, Any] = {}

    def __getitem__(self, key: str) -> Any:
        if key not in self._cache:
            self._cache[key] = render_variable(self._templar, self._task_vars, _PREFIX + key)
        return self._cache[key]

    def __iter__(self) -> Iterator[str]:
        return (name.removeprefix(_PREFIX) for name in self._task_vars if name.startswith(_PREFIX))

    def __len__(self) -> int:
        return len(list(iter(self)))


def get_fleet_hosts(task_vars: Mapping[str, Any]) -> list[str]:
    return list(task_vars["groups"].get("clusters", []))


def load_variables(templar: Any, task_vars: Mapping[str, Any], overrides: Mapping[str, Any] | None = None) -> Variables:
    """Return the preflight_* variables of `task_vars`. Those in `overrides` take precedence."""
    host = str(task_vars.get("inventory_hostname"))
    values = _RenderedVariables(templar, ChainMap(overrides, task_vars) if overrides else task_vars)  # type: ignore[arg-type]
    variables = Variables(values, fleet_member=host if host in get_fleet_hosts(task_vars) else "")
    return variables.override_values(node_origins=get_item_origins(task_vars.get(f"{_PREFIX}nodes")))


def check_input(variables: Variables, task_vars: Mapping[str, Any]) -> None:
    """Raise InputError for any input error that can be detected without contacting a host."""
    require_libraries()
    _warn_about_unknown_variables(task_vars)
    variables.validate(list(CHECKS))
    for label in inventory.resolve_hosts(variables, task_vars["groups"]).contacted:
        _warn_about_unknown_variables(task_vars["hostvars"][inventory.get_inventory_name(label)])


def _warn_about_unknown_variables(names: Iterable[str]) -> None:
    known_keys = re.findall(rf"^{_PREFIX}(\w+):", _DEFAULTS_PATH.read_text(encoding="utf-8"), re.MULTILINE)
    for name in names:
        key = name.removeprefix(_PREFIX)
        if name.startswith(_PREFIX) and key not in (*known_keys, *_RESULT_KEYS):
            nearest = difflib.get_close_matches(key, known_keys, n=1, cutoff=0)[0]
            print_warning(
                f"{_PREFIX}{key} is not a known variable of this collection. The nearest is {_PREFIX}{nearest}."
            )
