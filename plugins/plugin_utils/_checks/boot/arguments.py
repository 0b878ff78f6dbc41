"""The check of the kernel arguments in each node's boot entry."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator
from typing import NamedTuple

from ....module_utils._addresses import (
    filter_by_family,
    get_address_family,
    is_in_network,
    overlaps_any_network,
    parse_address,
    split_endpoint,
)
from ....module_utils._boot import arguments as argument_names
from ....module_utils._boot import urls
from ....module_utils._boot.model import INITRAMFS, ROOTFS, SERVED, BootEntry, IpArgument, KernelArguments
from ..._plan.model import RESOLVERS_VARIABLE, Node
from ..._site.boot import NodeBootPath
from ..._site.site import Site
from ..check import check
from ..finding import FAIL, WARN, Causes, Finding, format_list, make_pass_finding
from .common import evaluate_boot_paths, is_network_boot_enabled, make_unreached_stage_skip, require_boot_servers

_FIRST_MINOR_WITH_ROOTFS = 6
# A larger initramfs has the rootfs appended.
_MAX_INITRAMFS_BYTES = 400 << 20


class ArgumentFault(NamedTuple):
    description: str
    expected: str
    is_fatal: bool = True


@check(
    "boot.arguments",
    title="Each node's kernel arguments are complete, and agree with the plan",
    reason="Fails if the rootfs, the install device or the Ignition URL is missing; if NetworkManager would ignore an "
    "ip= or nameserver=; if a static address has no resolver or gateway, or is on a bond or VLAN that is not defined; "
    "or if the node's address, hostname, gateway or resolvers differ from the planned values. The DNS checks query "
    "the resolvers from these arguments, and a node with a static address needs no DHCP reservation.",
    remedy="Correct the entry's arguments.",
    requirements=(require_boot_servers,),
    applies=is_network_boot_enabled,
    live=True,
)
def check_arguments(site: Site, causes: Causes) -> Iterator[Finding]:
    def evaluate_path(node_path: NodeBootPath) -> Iterator[Finding]:
        entry = node_path.boot_path.entry
        if not entry or not entry.is_coreos or not entry.arguments:
            yield make_unreached_stage_skip(site, node_path)
            return
        location = site.boot.format_location(entry.location)
        for fault in _find_faults(site, node_path.node, entry, entry.arguments):
            yield Finding(
                FAIL if fault.is_fatal else WARN,
                location,
                f"{fault.description}.",
                expected=fault.expected,
                observed=fault.description,
                remedy=f"At {location}, give it {fault.expected}.",
                cause_keys=["boot.arguments"],
            )
        # evaluate_boot_paths omits this if there is any fault.
        yield make_pass_finding(site.plan.domain, "the kernel arguments are complete, and agree with the plan.")

    return evaluate_boot_paths(site, evaluate_path)


def _find_faults(site: Site, node: Node | None, entry: BootEntry, arguments: KernelArguments) -> list[ArgumentFault]:
    if arguments.is_truncated:
        return [ArgumentFault("its arguments end at a backslash, which does not join lines here", "one line")]
    # Each kind of network fault can cause the following ones, so only the first kind is reported.
    network_faults = (
        [ArgumentFault(problem, "the form of dracut.cmdline(7)") for problem in arguments.problems]
        or list(_find_link_faults(arguments))
        or list(_find_static_address_faults(site, node, arguments))
        or list(_find_hostname_faults(node, arguments))
    )
    return [*_find_install_faults(site, entry, arguments), *network_faults]


def _make_missing_argument_fault(arguments: KernelArguments, name: str, impact: str) -> ArgumentFault:
    unknown_names = [other_name for other_name in arguments.names if other_name not in arguments.values]
    matches = difflib.get_close_matches(name, unknown_names, 1, 0.8)
    hint = f" ({matches[0]} may be a typo)" if matches and matches[0] != name else ""
    return ArgumentFault(f"{name} is missing{hint}, so {impact}", f"{name}=")


def _may_load_rootfs_as_initrd(entry: BootEntry) -> bool:
    initrds = [image for image in entry.images if image.purpose == INITRAMFS]
    if any(image.content == ROOTFS or image.size > _MAX_INITRAMFS_BYTES for image in initrds):
        return True
    return any(
        image.content != INITRAMFS and (image.fetch.outcome != SERVED or "rootfs" in image.fetch.url)
        for image in initrds[1:]
    )


def _find_install_faults(site: Site, entry: BootEntry, arguments: KernelArguments) -> Iterator[ArgumentFault]:
    values = {name: value for name, value in arguments.values.items() if value}
    is_legacy_installer = site.config.minor < _FIRST_MINOR_WITH_ROOTFS or (
        argument_names.IMAGE_URL in values and "coreos.inst" in arguments.names
    )
    if argument_names.ROOTFS_URL not in values and not _may_load_rootfs_as_initrd(entry) and not is_legacy_installer:
        yield _make_missing_argument_fault(arguments, argument_names.ROOTFS_URL, "the live system has no rootfs")
    missing_live_names = [
        name for name in (argument_names.FIRST_BOOT, argument_names.PLATFORM) if name not in arguments.names
    ]
    has_live_config = argument_names.LIVE_CONFIG_URL in values or site.plan.method == "agent"
    if has_live_config and missing_live_names:
        expected = f"{argument_names.FIRST_BOOT} {argument_names.PLATFORM}=metal"
        yield ArgumentFault(f"without {missing_live_names[0]}, Ignition does not run", expected)
    # A live Ignition config, which may be embedded in the initramfs, can run the installer without these arguments.
    for name, other_name, impact in (
        (argument_names.DEVICE, argument_names.IGNITION_URL, "nothing is installed"),
        (argument_names.IGNITION_URL, argument_names.DEVICE, "the node gets no config"),
    ):
        if name not in values and not has_live_config and (other_name in values or missing_live_names):
            yield _make_missing_argument_fault(arguments, name, impact)
    device = values.get(argument_names.DEVICE, "")
    is_partition = re.search(r"(\b[sv]d[a-z]+|n\d+p|-part)\d+$", device)
    if device and (is_partition or not re.fullmatch(r"[\w/.:+@#=-]+", device)):
        yield ArgumentFault(f"{argument_names.DEVICE}={device} is not a whole disk", "a disk, such as /dev/sda")
    url = urls.parse_url(values.get(argument_names.IGNITION_URL, ""))
    if url and url.scheme == "tftp":
        description = f"coreos-installer cannot fetch {argument_names.IGNITION_URL} by TFTP"
        yield ArgumentFault(description, "an HTTP or HTTPS URL")


def _find_link_faults(arguments: KernelArguments) -> Iterator[ArgumentFault]:
    interfaces = [ip_argument.interface for ip_argument in arguments.addressing]
    interfaces += [port for ports in arguments.links.values() for port in ports]
    for name in dict.fromkeys(interfaces):
        if name not in arguments.links and re.fullmatch(r"bond\d+|vlan\d+|\w+\.\d+", name):
            keyword = "bond" if re.fullmatch(r"bond\d+", name) else "vlan"
            yield ArgumentFault(f"no {keyword}= defines {name}", f"{keyword}={name}:...")
    links_by_port = {
        port: link for link, ports in arguments.links.items() if link not in arguments.vlans for port in ports
    }
    for ip_argument in arguments.addressing:
        if ip_argument.interface in links_by_port and (ip_argument.address or ip_argument.is_dynamic):
            link = links_by_port[ip_argument.interface]
            yield ArgumentFault(f"ip= is for {ip_argument.interface}, a port of {link}", f"ip= for {link}")
    for name in arguments.vlans:
        if not re.search(r"\d$", name):
            yield ArgumentFault(f"the VLAN {name} has no ID at the end of its name", "a name such as eno1.100")


def _find_static_address_faults(site: Site, node: Node | None, arguments: KernelArguments) -> Iterator[ArgumentFault]:
    static_arguments = [ip_argument for ip_argument in arguments.addressing if ip_argument.address]
    if not static_arguments:
        return
    planned_addresses = [] if not node or node.inferred else node.addresses
    # Arguments for other networks, such as storage, are not compared with the plan.
    machine_arguments = [
        ip_argument
        for ip_argument in static_arguments
        if ip_argument.address in planned_addresses or is_in_network(ip_argument.address, *site.known_networks)
    ]
    has_planned_address = any(ip_argument.address in planned_addresses for ip_argument in static_arguments)
    if not has_planned_address and (machine_arguments or arguments.is_static):
        addresses = [ip_argument.address for ip_argument in machine_arguments or static_arguments]
        if any(filter_by_family(get_address_family(address), planned_addresses) for address in addresses):
            expected = format_list(planned_addresses)
            yield ArgumentFault(f"ip= gives it {format_list(addresses)}, but the plan says {expected}", expected)
            return
    for ip_argument in machine_arguments:
        yield from _find_subnet_faults(site, ip_argument)
    if not arguments.is_static:
        return
    if not any(ip_argument.gateway for ip_argument in static_arguments):
        description = "its static address has no gateway, and OVN-Kubernetes needs a default route"
        yield ArgumentFault(description, "a gateway in ip=")
    if not arguments.resolvers:
        yield ArgumentFault("its static address has no nameserver=, so it cannot resolve any name", "nameserver=")
    elif site.plan.resolvers_source == RESOLVERS_VARIABLE:
        resolvers = [split_endpoint(resolver, 53)[0] for resolver in site.plan.resolvers]
        if resolvers and not set(arguments.resolvers) <= set(resolvers):
            expected = format_list(resolvers)
            description = (
                f"nameserver= says {format_list(arguments.resolvers)}, but {RESOLVERS_VARIABLE} says {expected}"
            )
            yield ArgumentFault(description, expected, is_fatal=arguments.resolvers[0] not in resolvers)


def _find_hostname_faults(node: Node | None, arguments: KernelArguments) -> Iterator[ArgumentFault]:
    hostnames = [ip_argument.hostname.lower() for ip_argument in arguments.addressing if ip_argument.hostname]
    if not node or node.inferred or not hostnames:
        return
    if all(hostname.split(".")[0] != node.fqdn.split(".")[0] for hostname in hostnames):
        yield ArgumentFault(f"ip= names it {hostnames[0][:80]}, but the plan says {node.fqdn}", node.fqdn)


def _find_subnet_faults(site: Site, ip_argument: IpArgument) -> Iterator[ArgumentFault]:
    gateway = ip_argument.gateway
    subnet = ip_argument.network
    if gateway and not is_in_network(gateway, subnet) and not parse_address(gateway).is_link_local:
        yield ArgumentFault(f"the gateway {gateway} is not on {subnet}", "its netmask, and a gateway on its subnet")
        return
    planned_gateways = filter_by_family(get_address_family(ip_argument.address), site.plan.gateways)
    if gateway and planned_gateways and gateway not in planned_gateways:
        description = f"ip= names the gateway {gateway}, but preflight_gateway says {format_list(planned_gateways)}"
        yield ArgumentFault(description, planned_gateways[0])
    for network in site.plan.machine_networks:
        if network != subnet and overlaps_any_network(network, subnet):
            description = f"its subnet is {subnet}, but machineNetwork says {network}"
            yield ArgumentFault(description, f"the netmask of {network}", is_fatal=False)
