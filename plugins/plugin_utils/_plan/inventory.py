"""Maps inventory hosts to their functions: installer host, probe hosts and servers."""

from __future__ import annotations

from collections.abc import Mapping

from ...module_utils._addresses import remove_duplicates
from ...module_utils._redaction import format_value_safely
from .._errors import InputError
from . import local_files
from .model import CONTROLLER, FILES, Hosts
from .variables import Variables

LOCAL_NAMES = ("localhost", "127.0.0.1", "::1")


def resolve_hosts(variables: Variables, groups: Mapping[str, list[str]]) -> Hosts:
    """Return the hosts from `variables` and the inventory `groups`. preflight_files replaces the matching servers."""
    if variables.get_text("evidence"):
        return Hosts()
    hosts = Hosts() if variables.get_bool("offline") else _read_inventory(variables, groups)
    files = local_files.read_local_files(variables)
    if files.haproxy or files.nginx:
        hosts.load_balancers = [FILES]
    if files.named or files.zones or files.dnsmasq:
        hosts.dns_servers = [FILES]
    if files.dhcpd or files.kea or files.dnsmasq:
        hosts.dhcp_servers = [FILES]
    return hosts


def _read_inventory(variables: Variables, groups: Mapping[str, list[str]]) -> Hosts:
    def get_members(variable: str, group: str) -> list[str]:
        names = variables.get_strings(variable)
        hosts = [host for name in names for host in groups.get(name, [name])] if names else groups.get(group, [])
        return remove_duplicates(map(make_label, hosts))

    def make_label(host: str) -> str:
        inventory = groups.get("all", [])
        if host not in inventory and host not in LOCAL_NAMES:
            raise InputError(
                f"The inventory has no host or group {format_value_safely(host)}, which a preflight_* variable names."
            )
        if host not in inventory:
            return CONTROLLER
        return f"{host} (inventory)" if host in (CONTROLLER, FILES) else str(host)

    installers = get_members("installer_host", "installer")
    if len(installers) > 1:
        raise InputError(
            f"Only one host can be the installer, but there are {len(installers)}: {', '.join(installers)}. "
            "Choose one with preflight_installer_host."
        )
    installer = installers[0] if installers else CONTROLLER
    return Hosts(
        installer=installer,
        vantages=get_members("vantage_hosts", "preflight_vantage") or [installer],
        load_balancers=get_members("load_balancers", "load_balancers"),
        dns_servers=get_members("dns_servers", "dns_servers"),
        dhcp_servers=get_members("dhcp_servers", "dhcp_servers"),
        boot_servers=get_members("boot_servers", "boot_servers"),
        disk=make_label(variables.get_text("disk_host")) if variables.get_text("disk_host") else installer,
        ovn=get_members("ovn_hosts", "ovn_central") or ([CONTROLLER] if variables.get_text("ovn_northbound") else []),
    )


def get_inventory_name(label: str) -> str:
    return "localhost" if label in (CONTROLLER, FILES) else label.removesuffix(" (inventory)")
