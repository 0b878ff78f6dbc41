"""Builds the plugin call that executes a repair step."""

from __future__ import annotations

import time
from base64 import b64encode
from dataclasses import dataclass
from typing import Any, Callable

from ...module_utils._daemons.readers import list_readers
from ...module_utils._json import to_json
from ...module_utils._models.paths import DaemonPaths
from ...module_utils._parsing.source import ConfigError
from .._desired import kinds
from .._errors import InputError
from .._plan.variables import Variables
from .._site.site import Site
from .remedies import get_edit_location
from .steps import RepairStep

RELOAD_VARIABLES = (
    *(f"{kind.variable_prefix}_service" for kind in kinds.DAEMON_REPAIR_KINDS),
    *(f"{kind.variable_prefix}_reload_command" for kind in kinds.DAEMON_REPAIR_KINDS),
    "haproxy_validate_command",
)
_UPDATE_OPTIONS = ("server", "key_name", "key_secret", "key_algorithm", "principal", "keytab", "password", "ttl")


@dataclass
class PluginCall:
    # A module or an action of this collection.
    plugin: str
    arguments: dict[str, Any]


@dataclass
class CallContext:
    site: Site
    run: str
    variables: Variables
    # The config paths and the RELOAD_VARIABLES of the step's host.
    paths: DaemonPaths
    host_variables: Variables
    # Reads a file of the install directory.
    read_file: Callable[[str], bytes | None]

    def get_setting(self, kind: kinds.RepairKind, name: str) -> Any:
        return self.host_variables.values.get(f"{kind.variable_prefix}_{name}") or ""


def build_call(step: RepairStep, context: CallContext) -> PluginCall:
    """Return the call that executes `step`. Raises InputError."""
    kind = step.kind
    options = dict(step.desired)
    reload = {
        "run": context.run,
        "place": to_json(get_edit_location(context.site, step.host)),
        "requested_at": time.time(),
    }
    if step.by_update:
        update_options = _get_update_options(context.variables)
        return PluginCall(
            "dns_update", {"records": options.get("records", []), **update_options, "partial": True, "_reload": reload}
        )
    if kind is kinds.RECOVERY:
        reload["commands"] = {
            daemon.variable_prefix: context.get_setting(daemon, "reload_command")
            for daemon in kinds.DAEMON_REPAIR_KINDS
        }
    if kind.daemon_kind:
        reload["service"] = context.get_setting(kind, "service")
        reload["command"] = context.get_setting(kind, "reload_command")
        reload["start"] = options.pop("start", False)
        for reader in list_readers(kind.daemon_kind):
            options[reader.option] = context.paths.config.get(reader.key, [])
        if kind is kinds.BALANCER:
            options["validate"] = context.get_setting(kind, "validate_command")
        options = {"kind": kind.daemon_kind, "options": options}
    if "ignition" in options:
        # The files are read only now, so that no finding contains their content.
        options["contents"] = [_read_base64(item["src"], context) for item in options["ignition"]]
    if kind.supports_partial:
        options["partial"] = True
    arguments = {f"_{name}" if name in kind.private_options else name: value for name, value in options.items()}
    return PluginCall(kind.plugin, {**arguments, "_reload": reload})


def _get_update_options(variables: Variables) -> dict[str, Any]:
    settings = variables.values["dns_update"]
    if not isinstance(settings, dict):
        raise InputError("preflight_dns_update must be a mapping with server, and a key or a principal.")
    return {name: settings[name] for name in _UPDATE_OPTIONS if name in settings}


def _read_base64(path: str, context: CallContext) -> str:
    try:
        return b64encode(context.read_file(path) or b"").decode()
    except ConfigError:  # The module refuses empty content.
        return ""
