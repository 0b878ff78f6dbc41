"""Reads the VIPs, floating IPs and hosts from the platform section of install-config."""

from __future__ import annotations

from dataclasses import dataclass, field

from ...module_utils._addresses import normalize_address, parse_network
from .networks import DEFAULTS, MACHINE
from .tree import Value

_OPENSTACK_API_HOST = 5
_OPENSTACK_INGRESS_HOST = 7


@dataclass
class PlatformSettings:
    # Empty unless install-config names exactly one platform.
    name: str
    api_vips: list[str]
    ingress_vips: list[str]
    # The addresses that DNS must return. On OpenStack, these can be floating IPs instead of the VIPs.
    api: list[str]
    ingress: list[str]
    # True even if the VIPs are malformed.
    has_vips: bool
    user_managed_balancer: bool
    external_dns_records: bool
    hosts: list[Value]
    resolvers: list[str] = field(default_factory=list)
    # Hosts boot from a provisioning network, so bootMACAddress is not on the machine network.
    uses_provisioning_network: bool = False


def extract_addresses(values: list[Value]) -> list[str]:
    return list(filter(None, (normalize_address(value.text) for value in values)))


def get_vip_values(section: Value, purpose: str) -> list[Value]:
    """Return the VIPs for `purpose` (api or ingress) from the list field, or else from the deprecated scalar field."""
    list_values = section.get(f"{purpose}VIPs").items or section.get(f"{purpose}_vips").items
    return list_values or list(filter(None, [section.get(f"{purpose}VIP"), section.get(f"{purpose}_vip")]))


def read_platform(config: Value, machine_networks: list[str]) -> PlatformSettings:
    sections = config.get("platform").members
    names = [name for name, section in sections.items() if section or len(sections) == 1]
    name = names[0] if len(names) == 1 else ""
    section = config.get("platform", name)
    api, ingress = (extract_addresses(get_vip_values(section, purpose)) for purpose in ("api", "ingress"))
    platform = PlatformSettings(
        name=name,
        api_vips=api,
        ingress_vips=ingress,
        api=api,
        ingress=ingress,
        has_vips=bool(get_vip_values(section, "api")) or name in ("openstack", "baremetal"),
        user_managed_balancer=section.get("loadBalancer", "type").text == "UserManaged",
        external_dns_records=section.get("dnsRecordsType").text == "External",
        hosts=section.get("hosts").items,
    )
    platform.uses_provisioning_network = name == "baremetal" and section.get("provisioningNetwork").text != "Disabled"
    if name == "openstack":
        _apply_openstack_settings(platform, section, machine_networks)
    return platform


def _apply_openstack_settings(platform: PlatformSettings, section: Value, machine_networks: list[str]) -> None:
    # On OpenStack the installer creates the network, so its default CIDR applies.
    network = parse_network([*machine_networks, DEFAULTS[MACHINE]][0])
    if network.num_addresses > _OPENSTACK_INGRESS_HOST and not platform.user_managed_balancer:
        platform.api_vips = platform.api_vips or [str(network[_OPENSTACK_API_HOST])]
        platform.ingress_vips = platform.ingress_vips or [str(network[_OPENSTACK_INGRESS_HOST])]
    # Behind a router, floating IPs may be attached later, so DNS need not return the VIPs.
    is_routed = bool(section.get("externalNetwork")) and not platform.user_managed_balancer
    floating_ips = extract_addresses([section.get("apiFloatingIP") or section.get("lbFloatingIP")])
    platform.api = floating_ips or ([] if is_routed else platform.api)
    platform.ingress = extract_addresses([section.get("ingressFloatingIP")]) or ([] if is_routed else platform.ingress)
    platform.resolvers = extract_addresses(section.get("externalDNS").items)
