"""Shared entry point and argument validation of the read-only modules."""

from __future__ import annotations

from typing import Any, Callable

from ansible.module_utils.basic import AnsibleModule

from ._json import to_json
from ._redaction import format_value_safely

PATH_LIST_SPEC = {"type": "list", "elements": "path", "default": []}


class BadArgumentError(Exception):
    pass


def run_info_module(
    arguments: dict[str, Any], observe: Callable[[dict[str, Any]], dict[str, Any]], timeout: float = 3
) -> None:
    module = AnsibleModule({**arguments, "timeout": {"type": "float", "default": timeout}}, supports_check_mode=True)
    try:
        if module.params["timeout"] <= 0:
            raise BadArgumentError("timeout must be greater than 0.")
        module.exit_json(changed=False, **to_json(observe(module.params)))
    except BadArgumentError as error:
        module.fail_json(msg=str(error))


def parse_argument(value: str, parse: Callable[[str], str | None], expected_type: str) -> str:
    """Return `parse(value)`. Raises BadArgumentError, which names `expected_type`, if `value` is invalid."""
    parsed = parse(value)
    if not parsed:
        raise BadArgumentError(f"{format_value_safely(value)} is not {expected_type}.")
    return parsed


def validate_port(port: int) -> int:
    if not 0 < port < 65536:
        raise BadArgumentError(f"{port} is not a port number from 1 to 65535.")
    return port
