"""Parses the kernel arguments that coreos-installer and NetworkManager use."""

from __future__ import annotations

import re

from .._addresses import get_address_family, normalize_address, normalize_network, remove_duplicates
from . import urls
from .model import IpArgument, KernelArguments

ROOTFS_URL = "coreos.live.rootfs_url"
DEVICE = "coreos.inst.install_dev"
IMAGE_URL = "coreos.inst.image_url"
IGNITION_URL = "coreos.inst.ignition_url"
LIVE_CONFIG_URL = "ignition.config.url"
FIRST_BOOT = "ignition.firstboot"
PLATFORM = "ignition.platform.id"
_STATIC_METHODS = ("none", "off", "link6", "link-local")
_DYNAMIC_METHODS = ("dhcp", "dhcp4", "dhcp6", "on", "any", "auto", "auto6", "either6", "single-dhcp", "ibft", "fw")
# The link name and ports that dracut assumes if the argument omits them.
_LINK_DEFAULTS = {"bond": ("bond0", "eth0,eth1"), "bridge": ("br0", "eth0")}


def split_arguments(line: str) -> list[tuple[str, str]]:
    words = (word.replace('"', "") for word in re.findall(r'(?:"[^"]*"?|[^ \t\r\n"])+', line))
    return [(name, value) for name, _, value in (word.partition("=") for word in words)]


def parse_arguments(line: str) -> KernelArguments:
    arguments = KernelArguments(is_truncated=line.rstrip().endswith("\\"))
    arguments.is_machine_specific = bool(re.search(r"(?i)(?:[0-9a-f]{2}[:-]){5}[0-9a-f]{2}|/by-(id|uuid)/|\benx", line))
    for name, value in split_arguments(line):
        if re.match(r"\W{0,3}(coreos|ignition)[._]", name):
            arguments.names.append(name[:60])
        if name in (ROOTFS_URL, DEVICE, IMAGE_URL, IGNITION_URL, LIVE_CONFIG_URL):
            arguments.values[name] = urls.redact_url(value)
        elif name == "ip":
            _add_addressing(arguments, value)
        elif name == "nameserver":
            _add_resolver(arguments, value.strip("[]"))
        elif name in ("bond", "team", "bridge", "vlan"):
            link_name, ports = [*value.split(":"), ""][:2]
            default_name, default_ports = _LINK_DEFAULTS.get(name, ("", ""))
            arguments.links[link_name or default_name] = list(filter(None, (ports or default_ports).split(",")))
            if name == "vlan":
                arguments.vlans.append(link_name)
    arguments.resolvers = remove_duplicates(arguments.resolvers)
    return arguments


def _add_resolver(arguments: KernelArguments, text: str) -> None:
    address = normalize_address(text)
    if address:
        arguments.resolvers.append(address)
    else:
        arguments.problems.append(f"nameserver= takes one address, not {text[:60]!r}")


def _add_addressing(arguments: KernelArguments, value: str) -> None:
    fields = [field.strip("[]") for field in re.findall(r"(?:^|:)(\[[^\]]*\]|[^:]*)", value)]
    if len(fields) == 1 or _is_method(fields[1]):
        interface, method = ("", fields[0]) if len(fields) == 1 else fields[:2]
        arguments.addressing.append(IpArgument(interface, not _is_static(method)))
        if not _is_method(method):
            arguments.problems.append(f"ip={method[:60]} is not an autoconfiguration method such as dhcp")
        return
    client, _, gateway, mask, hostname, interface, method, *extra_fields = fields + [""] * (7 - len(fields))
    address = normalize_address(client.partition("/")[0]) or ""
    ip_argument = IpArgument(interface, not _is_static(method) if method else not address, address, hostname=hostname)
    arguments.addressing.append(ip_argument)
    if address:
        default_prefix = "32" if get_address_family(address) == 4 else "128"
        ip_argument.network = normalize_network(f"{address}/{mask or client.partition('/')[2] or default_prefix}") or ""
    ip_argument.gateway = normalize_address(gateway) or ""
    if client and not address:
        arguments.problems.append(f"in ip=, {client[:60]!r} is not a valid IP address")
    elif address and not ip_argument.network:
        arguments.problems.append(f"in ip=, {mask[:60]!r} is not a valid netmask")
    elif gateway and not ip_argument.gateway:
        arguments.problems.append(f"in ip=, {gateway[:60]!r} is not a valid gateway address")
    elif method and not _is_method(method):
        arguments.problems.append(f"in ip=, {method[:60]!r} is not an autoconfiguration method such as none")
    if extra_fields and normalize_address(extra_fields[0]):
        arguments.resolvers += filter(None, map(normalize_address, extra_fields[:2]))


def _is_method(text: str) -> bool:
    return all(name in (*_STATIC_METHODS, *_DYNAMIC_METHODS) for name in text.split(","))


def _is_static(method: str) -> bool:
    return all(name in _STATIC_METHODS for name in method.split(","))
