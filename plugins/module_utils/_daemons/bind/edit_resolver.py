"""Edits the recursion and DNSSEC settings that a forward zone requires."""

from __future__ import annotations

import re
from typing import Callable

from ..._dns.desired import DesiredForwarder
from ..._editing import blocks
from ..._editing.workspace import Splice, UnsafeEditError
from ..._parsing.braces import Statement
from ..._system import commands

_FALSE_VALUES = ("no", "false", "0")
_VERSION_TIMEOUT_SECONDS = 5


def plan_resolver_edits(
    forwarder: DesiredForwarder, scopes: list[Statement], is_blocking_clients: Callable[[Statement], bool]
) -> list[Splice]:
    """Return the next edits that `forwarder` requires. `scopes` are the view, if any, and then `options`."""

    def find_setting(keyword: str) -> Statement | None:
        return next(filter(None, (scope.find_child(keyword) for scope in scopes)), None)

    recursion = find_setting("recursion")
    recursion_acl = find_setting("allow-recursion") or find_setting("allow-query-cache")
    if recursion and recursion.get_argument().lower() in _FALSE_VALUES:
        if not forwarder.recursion_for or recursion_acl:
            message = "forwarding needs recursion, which is off"
            if recursion_acl:
                message += f"; enabling it would open it to the clients listed at {recursion_acl.location}"
            raise UnsafeEditError(recursion.location, message)
        networks = "".join(f"{network}; " for network in forwarder.recursion_for)
        allow_recursion = f"allow-recursion {{ {networks}localhost; }};"
        if scopes[0].find_child("recursion"):
            return [blocks.replace_values(recursion, 1, "yes"), blocks.insert_after(recursion, [allow_recursion])]
        return [blocks.insert_into(scopes[0], ["recursion yes;", allow_recursion])]
    if recursion_acl and is_blocking_clients(recursion_acl):
        message = f"{recursion_acl.keyword} excludes the clients, so their queries would not be forwarded"
        raise UnsafeEditError(recursion_acl.location, message)

    validation = find_setting("dnssec-validation")
    if not forwarder.private or not scopes or (validation and validation.get_argument().lower() in _FALSE_VALUES):
        return []
    validate_except = find_setting("validate-except")
    if validate_except:
        is_listed = any(child.words[0].lower().rstrip(".") == forwarder.zone for child in validate_except.children)
        return [] if is_listed else [blocks.insert_into(validate_except, [f'"{forwarder.zone}";'])]
    if not _supports_validate_except():
        return []
    return [blocks.insert_into(scopes[0], [f'validate-except {{ "{forwarder.zone}"; }};'])]


def _supports_validate_except() -> bool:
    """Return False for BIND 9.13 and older."""
    result = commands.run_command(["named-checkconf", "-v"], _VERSION_TIMEOUT_SECONDS)
    return not result or not re.match(r"9\.(\d|1[0-3])\.", result.stdout)
