"""The vCenters, failure domains and vCenter credentials of install-config, including the deprecated flat fields."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Mapping
from dataclasses import dataclass

from ...module_utils._addresses import format_endpoint, normalize_host, split_endpoint
from .document import Field
from .tree import Value

# The sources of credentials, as shown in findings.
CONFIG = "install-config"
VARIABLES = "preflight_vsphere_user"
ENVIRONMENT = "VMWARE_USER"


@dataclass(frozen=True, repr=False)
class VcenterCredentials:
    user: str
    password: str


@dataclass
class VcenterServer:
    value: Value
    # Empty if `value` is malformed.
    host: str
    port: int
    datacenters: list[Value]

    @property
    def label(self) -> str:
        return format_endpoint(self.host, self.port).removesuffix(":443")


@dataclass
class FailureDomain:
    # Empty for a domain that was converted from the flat fields.
    section: Value
    server: VcenterServer
    datacenter: Value
    cluster: Value
    datastore: Value
    networks: list[Value]
    folder: Value
    pool: Value
    template: Value

    @property
    def name(self) -> str:
        return self.section.get("name").text


@dataclass
class VcenterAccount:
    """The non-secret part of vCenter credentials."""

    user: str
    source: str


def split_server(text: str, default_port: int = 443) -> tuple[str, int]:
    """Split `text` into host and port. The host is empty if either is invalid."""
    host, port = split_endpoint(text, default_port)
    if not 0 < port < 65536:
        return "", port
    return normalize_host(host) or "", port


def parse_servers(section: Value) -> list[VcenterServer]:
    """Return the vCenters of `section`, which is platform.vsphere."""
    entries = [
        (vcenter.get("server"), vcenter.get("port"), vcenter.get("datacenters").items)
        for vcenter in section.get("vcenters").items
    ]
    if not entries:
        entries = [(section.get("vCenter"), Value(), [section.get("datacenter")])]
    return [
        VcenterServer(server, *split_server(server.text, port.get_int(0) or 443), datacenters)
        for server, port, datacenters in entries
        if server.text
    ]


def parse_failure_domains(section: Value) -> list[FailureDomain]:
    """Return the failure domains of `section` that reference a listed vCenter, or one built from the flat fields."""
    servers = parse_servers(section)
    entries = section.get("failureDomains").items
    if servers and not entries:
        return [_convert_flat_fields(section, servers[0])]
    domains = []
    for entry in entries:
        server_name = entry.get("server").text
        server = next((server for server in servers if server_name in ("", server.value.text)), None)
        if not server:
            continue
        topology = entry.get("topology")
        domain = FailureDomain(
            section=entry,
            server=server,
            datacenter=topology.get("datacenter") or section.get("datacenter"),
            cluster=topology.get("computeCluster"),
            datastore=topology.get("datastore"),
            networks=topology.get("networks").items,
            folder=topology.get("folder"),
            pool=topology.get("resourcePool"),
            template=topology.get("template"),
        )
        domains.append(domain)
    return domains


def _convert_flat_fields(section: Value, server: VcenterServer) -> FailureDomain:
    network = section.get("network")
    return FailureDomain(
        section=Value(),
        server=server,
        datacenter=section.get("datacenter") or next(iter(server.datacenters), Value()),
        cluster=section.get("cluster"),
        datastore=section.get("defaultDatastore"),
        networks=[network] if network else [],
        folder=section.get("folder"),
        pool=section.get("resourcePool"),
        template=Value(),
    )


def build_inventory_path(datacenter: str, root_folder: str, name_or_path: str) -> str:
    """Resolve `name_or_path` as the installer does. `root_folder` is host, datastore, network or vm."""
    return "/" + posixpath.normpath(posixpath.join("/", datacenter, root_folder, name_or_path)).lstrip("/")


def parse_credentials(section: Field) -> dict[str, VcenterCredentials]:
    """Return the credentials in `section`, keyed by the server's name as written."""
    if vcenters := section.get("vcenters").get_items():
        return {
            vcenter.get("server").text: VcenterCredentials(vcenter.get("user").text, vcenter.get("password").text)
            for vcenter in vcenters
        }
    return {section.get("vCenter").text: VcenterCredentials(section.get("username").text, section.get("password").text)}


def select_credentials(
    host: str,
    from_config: VcenterCredentials | None,
    from_variables: VcenterCredentials,
    environment: Mapping[str, str] = os.environ,
) -> tuple[VcenterCredentials, str] | None:
    """Return the first complete credentials for `host`, and their source.

    Only the password of `from_variables` may be combined with a user from another source. If VMWARE_HOST is set,
    VMWARE_PASSWORD applies only to that host.
    """
    from_config = from_config or VcenterCredentials("", "")
    environment_host, _ = split_server(environment.get("VMWARE_HOST") or host)
    environment_password = environment.get("VMWARE_PASSWORD", "") if environment_host == host else ""
    candidates = (
        (VcenterCredentials(from_variables.user or from_config.user, from_variables.password), VARIABLES),
        (from_config, CONFIG),
        (VcenterCredentials(environment.get("VMWARE_USER", ""), environment_password), ENVIRONMENT),
    )
    for credentials, source in candidates:
        if credentials.user and credentials.password:
            return credentials, source
    return None
