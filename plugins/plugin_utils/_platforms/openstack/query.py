"""Reads the cloud's state with the member role. openstacksdk handles pagination."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Callable

from ....module_utils._addresses import normalize_address, normalize_network, remove_duplicates
from ..._evidence import openstack
from ..._evidence.openstack import (
    Cloud,
    CloudFailure,
    Flavor,
    FloatingIp,
    NeutronNetwork,
    NeutronPort,
    NeutronSubnet,
    OpenstackQuery,
    Quota,
    SecurityGroup,
    SecurityGroupRule,
)
from ..._plan.openstack import OpenstackCredentials
from .session import CloudError, classify_error, open_connection

with suppress(ImportError):  # Callers check _libraries first.
    from os_service_types import ServiceTypes

_NETWORK_QUOTAS = (
    "networks", "subnets", "routers", "ports", "floating_ips", "security_groups", "security_group_rules",
)  # fmt: skip
_INSTALLER_DESCRIPTION = "Created By OpenShift Installer"
_PROTOCOLS = {
    "6": "tcp",
    "17": "udp",
    "1": "icmp",
    "58": "icmp",
    "ipv6-icmp": "icmp",
    "icmpv6": "icmp",
    "vrrp": "112",
    "any": "",
    "0": "",
}


def run_query(query: OpenstackQuery, credentials: OpenstackCredentials, timeout: float) -> Cloud:
    try:
        with open_connection(credentials, timeout) as connection:
            return _read_cloud(query, connection)
    except CloudError as error:
        return Cloud(query, error.failure)


def _read_cloud(query: OpenstackQuery, connection: Any) -> Cloud:
    access = connection.session.auth.get_access(connection.session)
    if not access.project_id:
        return Cloud(query, CloudFailure(openstack.MISCONFIGURED, "the token is not scoped to a project"))
    cloud = Cloud(
        query,
        user=str(access.username or ""),
        project=str(access.project_name or ""),
        project_id=str(access.project_id),
    )
    service_types = ServiceTypes()
    catalog = access.service_catalog.get_endpoints(region_name=connection.config.region_name or None)
    cloud.services = remove_duplicates(
        str(service_types.get_service_type(alias) or alias) for alias, endpoints in catalog.items() if endpoints
    )
    services = remove_duplicates(part.partition(":")[0] for part in query.parts)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda service: _read_service(service, cloud, connection), services))
    return cloud


def _read_service(service: str, cloud: Cloud, connection: Any) -> None:
    """Read the requested parts of `service` into `cloud`. After a connection failure, the rest are not attempted."""
    service_failure = None
    if service not in cloud.services:
        service_failure = CloudFailure(openstack.ABSENT, "it is not in the service catalog")
    for part in cloud.question.parts:
        if not part.startswith(f"{service}:"):
            continue
        if failure := service_failure or _try_read(_READERS[part], cloud, connection):
            cloud.part_failures[part] = failure
            if failure.state in (openstack.UNREACHABLE, openstack.UNTRUSTED):
                service_failure = failure


def _try_read(reader: Callable[[Cloud, Any], None], cloud: Cloud, connection: Any) -> CloudFailure | None:
    try:
        reader(cloud, connection)
    except Exception as error:  # Any error affects only this part.
        return classify_error(error)
    return None


def _read_flavors(cloud: Cloud, connection: Any) -> None:
    for flavor in connection.compute.flavors():
        specs = flavor.extra_specs or {}
        is_bare_metal = str(specs.get("baremetal")).lower() == "true" or str(specs.get("resources:VCPU")) == "0"
        cloud.flavors.append(Flavor(flavor.id, flavor.name, flavor.vcpus, flavor.ram, flavor.disk, is_bare_metal))


def _read_compute_quota(cloud: Cloud, connection: Any) -> None:
    limits = connection.compute.get("/limits", raise_exc=True).json()["limits"]["absolute"]
    _store_quotas(cloud, limits, instances="Instances", cores="Cores", server_groups="ServerGroups")
    cloud.quotas["ram"] = Quota(int(limits["maxTotalRAMSize"]), int(limits["totalRAMUsed"]))
    cloud.quotas["server_group_members"] = Quota(int(limits.get("maxServerGroupMembers", openstack.UNLIMITED)), 0)


def _read_volume_quota(cloud: Cloud, connection: Any) -> None:
    limits = connection.block_storage.get("/limits", raise_exc=True).json()["limits"]["absolute"]
    _store_quotas(cloud, limits, volumes="Volumes")
    cloud.quotas["gigabytes"] = Quota(int(limits["maxTotalVolumeGigabytes"]), int(limits["totalGigabytesUsed"]))


def _store_quotas(cloud: Cloud, limits: dict[str, Any], **api_names: str) -> None:
    """Copy quotas from the API's `limits` to `cloud`. `api_names` maps each quota to its name in the API."""
    for name, api_name in api_names.items():
        limit = limits.get(f"maxTotal{api_name}", limits.get(f"max{api_name}"))
        if limit is not None:
            cloud.quotas[name] = Quota(int(limit), int(limits.get(f"total{api_name}Used", 0)))


def _read_network_quota(cloud: Cloud, connection: Any) -> None:
    quotas = connection.network.get_quota(cloud.project_id, details=True)
    for name in _NETWORK_QUOTAS:
        if quota := quotas[name]:
            cloud.quotas[name] = Quota(int(quota["limit"]), int(quota["used"]) + int(quota["reserved"]))


def _read_extensions(cloud: Cloud, connection: Any) -> None:
    cloud.extensions = {extension.alias: extension.name for extension in connection.network.extensions()}


def _read_networks(cloud: Cloud, connection: Any) -> None:
    networks = [
        NeutronNetwork(network.id, network.name or "", bool(network.is_router_external), network.mtu or 0)
        for network in connection.network.networks()
    ]
    cloud.subnets = [
        NeutronSubnet(
            id=subnet.id,
            name=subnet.name or "",
            network_id=subnet.network_id,
            cidr=normalize_network(subnet.cidr) or "",
            resolvers=list(filter(None, map(normalize_address, subnet.dns_nameservers or []))),
            pools=[[pool["start"], pool["end"]] for pool in subnet.allocation_pools or []],
        )
        for subnet in connection.network.subnets()
    ]
    # Assigned last, so that a failure leaves both lists empty.
    cloud.networks = networks


def _read_floating_ips(cloud: Cloud, connection: Any) -> None:
    cloud.floating_ips = [
        FloatingIp(
            ip.floating_ip_address, ip.floating_network_id, ip.status, ip.port_id or "", ip.fixed_ip_address or ""
        )
        for ip in connection.network.ips()
        if ip.floating_ip_address in cloud.question.addresses
    ]


def _read_ports(cloud: Cloud, connection: Any) -> None:
    for port in connection.network.ports(fields=["id", "name", "network_id", "fixed_ips", "device_owner", "dns_name"]):
        addresses = [normalize_address(ip["ip_address"]) or "" for ip in port.fixed_ips or []]
        dns_name = port.dns_name or ""
        if set(addresses) & set(cloud.question.addresses) or dns_name.startswith(cloud.question.dns_prefix):
            cloud.ports.append(
                NeutronPort(port.id, port.name or "", port.network_id, addresses, port.device_owner or "", dns_name)
            )


def _read_groups(cloud: Cloud, connection: Any) -> None:
    query = cloud.question
    for group in connection.network.security_groups(project_id=cloud.project_id):
        is_user_created = group.name.startswith(query.group_prefix) and group.description != _INSTALLER_DESCRIPTION
        if group.id in query.group_ids or is_user_created:
            cloud.groups.append(SecurityGroup(group.id, group.name, parse_ingress_rules(group)))


def parse_ingress_rules(group: Any) -> list[SecurityGroupRule]:
    return [_parse_rule(rule) for rule in group.security_group_rules or [] if rule["direction"] == "ingress"]


def _parse_rule(rule: dict[str, Any]) -> SecurityGroupRule:
    protocol = str(rule["protocol"] or "").lower()
    return SecurityGroupRule(
        family=6 if rule["ethertype"] == "IPv6" else 4,
        protocol=_PROTOCOLS.get(protocol, protocol),
        first_port=rule["port_range_min"] or 1,
        last_port=rule["port_range_max"] or 65535,
        source=normalize_network(rule["remote_ip_prefix"] or "") or "",
        source_group=rule["remote_group_id"] or rule.get("remote_address_group_id") or "",
    )


_READERS = {
    openstack.FLAVORS: _read_flavors,
    openstack.COMPUTE_QUOTA: _read_compute_quota,
    openstack.VOLUME_QUOTA: _read_volume_quota,
    openstack.EXTENSIONS: _read_extensions,
    openstack.NETWORKS: _read_networks,
    openstack.NETWORK_QUOTA: _read_network_quota,
    openstack.FLOATING_IPS: _read_floating_ips,
    openstack.PORTS: _read_ports,
    openstack.GROUPS: _read_groups,
}
