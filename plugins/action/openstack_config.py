"""Changes Neutron from the controller, with the clouds.yaml of the task's host or of the controller."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..module_utils._addresses import normalize_network
from ..module_utils._editing import values
from ..module_utils._editing.result import EditOptions, EditResult
from ..module_utils._editing.workspace import UnsafeEditError
from ..module_utils._install.files import read_private_file
from ..module_utils._module import parse_argument
from ..module_utils._observer import ObservationRequest
from ..module_utils._parsing.source import SourceLocation
from ..plugin_utils._ansible.forked import is_local
from ..plugin_utils._ansible.host_action import HostAction
from ..plugin_utils._libraries import require_libraries
from ..plugin_utils._plan import openstack

_REQUIRED_STRING = {"type": "str", "required": True}
_PORT = {"type": "int", "default": 0}
_SUBNET = {"subnet": _REQUIRED_STRING, "resolvers": {"type": "list", "elements": "str", "required": True}}
_RULE = {
    "group": _REQUIRED_STRING,
    "protocol": _REQUIRED_STRING,
    "source": _REQUIRED_STRING,
    "first_port": _PORT,
    "last_port": _PORT,
}
_ITEMS = {
    "subnets": {"type": "list", "elements": "dict", "default": [], "options": _SUBNET},
    "rules": {"type": "list", "elements": "dict", "default": [], "options": _RULE},
    "unnamed_ports": {"type": "list", "elements": "str", "default": []},
}
ARGUMENTS = {
    **_ITEMS,
    "cloud": {"type": "str", "default": ""},
    "_folder": {"type": "str", "default": "."},
    "_authorities": {"type": "str", "default": ""},
}


class ActionModule(HostAction):
    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        self.task_vars = task_vars or {}
        return self.run_edit(ARGUMENTS, self._apply_changes)

    def _apply_changes(self, params: dict[str, Any], options: EditOptions) -> Iterator[EditResult]:
        require_libraries("openstack")
        from ..plugin_utils._platforms.openstack.changes import apply_changes

        items = {key: params[key] for key in _ITEMS}
        items["subnets"] = [
            {**subnet, "resolvers": values.validate_addresses(subnet["resolvers"])} for subnet in params["subnets"]
        ]
        items["rules"] = [
            {**rule, "source": parse_argument(rule["source"], normalize_network, "a network")}
            for rule in params["rules"]
        ]
        with self.suppress_logging():
            cloud, credentials = openstack.find_credentials(
                params["cloud"], params["_folder"], self._read_file, not is_local(self)
            )
        if not credentials:
            raise UnsafeEditError(SourceLocation(), str(cloud.problem or "no OpenStack credentials were found"))
        credentials.authorities += params["_authorities"]
        yield apply_changes(credentials, items, options)

    def _read_file(self, path: str, on_controller: bool) -> bytes | None:
        file = read_private_file(path) if on_controller else self.observe_host(ObservationRequest(file=path)).file
        return file.decode_content(path) if file else None
