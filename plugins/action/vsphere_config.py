"""Changes vCenter from the controller, and installs its CA certificates on the task's host."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from ..module_utils._editing import anchors
from ..module_utils._editing.module import parse_edit_location
from ..module_utils._editing.result import EditAbortedError, EditOptions, EditResult
from ..module_utils._editing.workspace import UnsafeEditError
from ..module_utils._json import from_json
from ..module_utils._module import BadArgumentError
from ..module_utils._parsing.source import SourceLocation
from ..plugin_utils._ansible.host_action import HostAction
from ..plugin_utils._ansible.site_action import get_vsphere_credentials
from ..plugin_utils._evidence.vsphere import VerifiedEndpoint
from ..plugin_utils._libraries import require_libraries
from ..plugin_utils._plan import inputs, vsphere
from ..plugin_utils._plan.vsphere import VcenterCredentials

_STRING_LIST = {"type": "list", "elements": "str", "default": []}
_GRANT = {
    "path": {"type": "str", "required": True},
    "user": {"type": "str", "required": True},
    "privileges": {"type": "list", "elements": "str", "required": True},
    "propagate": {"type": "bool", "default": False},
}
_ITEMS = {
    "folders": _STRING_LIST,
    "disk_uuid": _STRING_LIST,
    "grants": {"type": "list", "elements": "dict", "default": [], "options": _GRANT},
}
ARGUMENTS = {
    **_ITEMS,
    "server": {"type": "str", "default": ""},
    "user": {"type": "str"},
    "password": {"type": "str", "no_log": True},
    "authorities": _STRING_LIST,
    # From the role remediate: items with their vCenter endpoint, and the install-config that has the credentials.
    "_jobs": {"type": "list", "elements": "dict", "default": [], "options": {**_ITEMS, "door": {"type": "dict"}}},
    "_install_config": {"type": "str", "default": ""},
}


class ActionModule(HostAction):
    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        self.task_vars = task_vars or {}
        return self.run_edit(ARGUMENTS, self._apply_changes)

    def _apply_changes(self, params: dict[str, Any], options: EditOptions) -> Iterator[EditResult]:
        jobs = list(params["_jobs"])
        if any(params[key] for key in _ITEMS):
            endpoint = VerifiedEndpoint(
                *vsphere.split_server(params["server"]),
                authorities=list(map(anchors.parse_certificate, params["authorities"])),
            )
            if not endpoint.host:
                raise BadArgumentError("vCenter's server must be a name or an address, with an optional port.")
            jobs.append({**{key: params[key] for key in _ITEMS}, "door": asdict(endpoint)})
        if params["authorities"]:
            yield from self._install_trust_anchors(params)
        if jobs:
            require_libraries("pyVmomi")
            from ..plugin_utils._platforms.vsphere.changes import apply_changes

            endpoints = {
                endpoint.label: endpoint for endpoint in (from_json(VerifiedEndpoint, job["door"]) for job in jobs)
            }
            for endpoint in endpoints.values():
                items = {
                    key: [item for job in jobs if job["door"] == asdict(endpoint) for item in job[key]]
                    for key in _ITEMS
                }
                grants = {"grants": items.pop("grants")}
                admin = self._get_role_credentials("admin_")
                # Grants come first, since the rest may need them.
                if grants["grants"] and admin.user and admin.password:
                    yield apply_changes(endpoint, admin, grants, options)
                else:
                    items = {**grants, **items}
                if any(items.values()):
                    yield apply_changes(endpoint, self._select_credentials(endpoint, params), items, options)

    def _install_trust_anchors(self, params: dict[str, Any]) -> Iterator[EditResult]:
        arguments = {key: params[key] for key in ("authorities", "_reload")}
        module_result = self.run_module("groundcrew.openshift.__private.trust_anchors", arguments)["internal"]
        yield from (from_json(EditResult, result) for result in module_result["results"])
        if module_result["failure"]:
            raise (
                EditAbortedError(module_result["reason"])
                if module_result["abandoned"]
                else UnsafeEditError(SourceLocation(), module_result["reason"])
            )

    def _get_role_credentials(self, prefix: str = "") -> VcenterCredentials:
        return get_vsphere_credentials(self._templar, self.task_vars, f"fix_vsphere_{prefix}")

    def _select_credentials(self, endpoint: VerifiedEndpoint, params: dict[str, Any]) -> VcenterCredentials:
        file_credentials = None
        if params["_install_config"]:
            with self.suppress_logging():
                file = self.read_install_config(params["_install_config"], parse_edit_location(params).on_controller)
            file_credentials = inputs.read_vsphere_credentials(file).get(endpoint.label)
        task_credentials = VcenterCredentials(params["user"] or "", params["password"] or "")
        selection = vsphere.select_credentials(
            endpoint.host,
            file_credentials,
            task_credentials if task_credentials.password else self._get_role_credentials(),
        )
        if not selection:
            raise BadArgumentError(f"No credentials for {endpoint.label} were found.")
        return selection[0]
