"""Detects the files of an earlier install attempt in a directory, and whether its cluster may still be running."""

from __future__ import annotations

import glob
import os
import re
from dataclasses import dataclass, field
from typing import Optional

from .._addresses import format_endpoint, remove_duplicates, split_endpoint
from .._parsing.source import ConfigError
from .._system.processes import read_or_empty
from .._system.tcp import FILTERED, OPEN, Connection, TcpTarget
from .files import LOG, STATE, get_nested, read_installer_state

_OUTPUTS = (
    "bootstrap.ign", "master.ign", "worker.ign", "arbiter.ign", "bootstrap-in-place-for-live-iso.ign", "agent.*.iso",
    "rendezvousIP", "boot-artifacts", ".clusterapi_output",
)  # fmt: skip
# Users also create these directories and files, so each is identified by a (file, required text) pair.
_MARKER_FILES = (
    ("manifests/cluster-config.yaml", ""), ("openshift/99_kubeadmin-password-secret.yaml", ""), ("auth/kubeconfig", ""),
    ("auth/kubeadmin-password", ""), ("metadata.json", '"infraID"'),
)  # fmt: skip
_TERRAFORM = ("terraform*.tfstate", "terraform*.tfvars.json")
_MILESTONES = re.compile(
    r"Install complete|Cluster is installed|Bootstrap (?:status: |is )complete|safe to remove the bootstrap"
    r"|Destroying the bootstrap|(?P<gone>Uninstallation complete)"
)


@dataclass
class InstallAttempt:
    # The top-level files and directories that belong to the attempt.
    file_names: list[str] = field(default_factory=list)
    # The files include a kubeconfig, or the keys to create one.
    has_credentials: bool = False
    api: Optional[TcpTarget] = None
    # The log shows a completed bootstrap and no later uninstall.
    is_bootstrapped: bool = False

    JSON_KEYS = {"file_names": "leftovers", "is_bootstrapped": "came_up"}


def find_attempt(directory: str) -> InstallAttempt | None:
    """Return the earlier attempt in `directory`, or None. The state file of `create install-config` is not one."""
    try:
        state = read_installer_state(directory)
        has_keys = any(name.startswith("*tls.") and asset for name, asset in state.items())
        is_used = has_keys or any(get_nested(state, "*installconfig.ClusterID", key) for key in ("UUID", "InfraID"))
    except ConfigError:
        state = {}
        has_keys = True
        is_used = True
    patterns = _OUTPUTS + (_TERRAFORM if any(name.endswith(".TerraformVariables") for name in state) else ())
    paths = [path for pattern in patterns for path in sorted(glob.glob(f"{glob.escape(directory)}/{pattern}"))]
    names = [os.path.basename(path) for path in paths if not os.path.isdir(path) or not _is_empty(path)]
    markers = [(name, os.path.join(directory, name), text) for name, text in _MARKER_FILES]
    names += remove_duplicates(
        name.partition("/")[0]
        for name, path, text in markers
        if os.path.exists(path) and (is_used or text in read_or_empty(path))
    )
    if not os.access(f"{directory}/auth", os.X_OK) and os.path.isdir(f"{directory}/auth"):
        names.append("auth")
    if not names and not is_used:
        return None
    return InstallAttempt(
        [name for name in (STATE, LOG) if os.path.lexists(os.path.join(directory, name))] + names,
        has_keys or "auth" in names,
        _find_api_endpoint(directory, get_nested(state, "*installconfig.InstallConfig", "config")),
        has_completed_bootstrap(read_or_empty(os.path.join(directory, LOG))),
    )


def has_completed_bootstrap(log: str) -> bool:
    milestones = list(_MILESTONES.finditer(log))
    return bool(milestones) and not milestones[-1]["gone"]


def _is_empty(directory: str) -> bool:
    try:
        return not os.listdir(directory)
    except OSError:
        return False


def _find_api_endpoint(directory: str, config: object) -> TcpTarget | None:
    server = re.search(r'\bserver"?:\s*["\']?https://([\w.:\[\]-]+)', read_or_empty(f"{directory}/auth/kubeconfig"))
    name = get_nested(config, "metadata", "name")
    domain = get_nested(config, "baseDomain")
    if server:
        endpoint = server[1]
    elif name and domain:
        endpoint = f"api.{name}.{domain}:6443"
    else:
        return None
    host, port = split_endpoint(endpoint, 443)
    return TcpTarget(host, port) if host and 0 < port < 65536 else None


def get_liveness_reason(attempt: InstallAttempt, connections: list[Connection]) -> str:
    """Return why the cluster of `attempt` may be running, based on `connections` to its API. Empty if it is not."""
    if not attempt.has_credentials:
        return ""
    if attempt.is_bootstrapped:
        return "its log shows that bootstrap completed"
    if not connections:
        return "its API could not be probed"
    states = {OPEN: "accepts connections", FILTERED: "times out, so a firewall may be hiding it"}
    return next(
        (
            f"{format_endpoint(connection.host, connection.port)} {states[connection.state]}"
            for connection in connections
            if connection.state in states
        ),
        "",
    )
