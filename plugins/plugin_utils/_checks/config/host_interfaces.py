"""Validates one host's NICs, bonds, VLANs and bridges, and the addresses on them."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ....module_utils._addresses import filter_by_family, parse_address, remove_duplicates
from ..._plan import versions
from ..._plan.host_network import FAMILIES, HostInterface, HostNetwork, is_false, is_true
from ..._plan.tree import Value
from ..._site.config import ConfigView
from ..._site.node_network import DEFAULT_MTU
from ..._site.site import Site
from ..finding import FAIL, WARN, Finding, format_list
from .common import make_config_finding

# NIC names that the kernel, systemd or biosdevname assigns. Any other name exists only if it is mapped to a MAC.
_KERNEL_NIC_NAME = re.compile(r"en[PXabcdiopsuvx]\w*|eth\d+|em\d+|p\d+p\d+|ib\w+")
_VIRTUAL_FUNCTION_PREFIX = "sriov:"
_MAX_NAME_LENGTH = 15


def _get_active_interfaces(network: HostNetwork) -> list[HostInterface]:
    return [interface for interface in network.all_interfaces if interface.is_up and not interface.unsupported_type]


def find_undefined_interfaces(config: ConfigView, network: HostNetwork) -> Iterator[Finding]:
    """Yield findings for interfaces that `network` refers to, but that may not exist on the host."""
    active_interfaces = _get_active_interfaces(network)
    lower_references = [
        value for interface in active_interfaces for value in (*interface.ports, interface.base) if value.text
    ]
    lower_names = {value.text for value in lower_references}
    references = [*lower_references, *(route.interface for route in network.routes if route.interface.text)]
    known_names = list(network.macs_by_name)
    known_names += (
        name for name, interface in network.interfaces.items() if interface.value.get("state").text != "absent"
    )
    allows_kernel_names = not network.macs_by_name or config.is_version_in(versions.REAL_INTERFACE_NAMES)

    # In reverse order, so that the first reference to each name is the one reported.
    unknown_references = {
        value.text: value
        for value in reversed(references)
        if value.text not in known_names and not value.text.startswith(_VIRTUAL_FUNCTION_PREFIX)
    }
    nics_without_mac = [
        interface.value.get("name")
        for interface in active_interfaces
        if interface.kind == "ethernet"
        and not interface.value.get("mac-address")
        and interface.name not in network.macs_by_name
    ]
    for name, value in unknown_references.items():
        if allows_kernel_names and _KERNEL_NIC_NAME.fullmatch(name) and name in lower_names:
            nics_without_mac.append(value)
        else:
            yield make_config_finding(FAIL, value, f"There is no interface {name}.", format_list(known_names))

    if any(value in lower_references for value in nics_without_mac):
        used_names = lower_names | {interface.name for interface in active_interfaces if _has_ip(network, interface)}
    else:
        used_names = {*network.interfaces, *(value.text for value in references)}
    unused_names = [name for name in network.macs_by_name if name not in used_names]
    if nics_without_mac and unused_names:
        yield _make_unmapped_nic_finding(network, nics_without_mac[0], unused_names, allows_kernel_names)


def _make_unmapped_nic_finding(
    network: HostNetwork, name: Value, unused_names: list[str], allows_kernel_names: bool
) -> Finding:
    """Return the finding for the NIC `name`, which has no MAC, although `unused_names` have MACs and are not used."""
    unused = format_list(unused_names)
    if len(unused_names) < len(network.macs_by_name) or (allows_kernel_names and _KERNEL_NIC_NAME.fullmatch(name.text)):
        summary = f"{name.text} has no MAC, so it must be the NIC's kernel name; {unused} has a MAC but is not used."
        return make_config_finding(WARN, name, summary, unused)
    return make_config_finding(FAIL, name, "networkConfig uses none of the interfaces that have a macAddress.", unused)


def _has_ip(network: HostNetwork, interface: HostInterface) -> bool:
    if any(map(interface.is_dynamic, FAMILIES)):
        return True
    return any(address.interface is interface for address in network.addresses)


def validate_interface_stack(network: HostNetwork) -> Iterator[Finding]:
    """Yield findings for duplicates, cycles, invalid ports and MTU mismatches among the interfaces of `network`."""
    controllers: dict[str, HostInterface] = {}
    first_definitions: dict[str, HostInterface] = {}
    for interface in _get_active_interfaces(network):
        name = interface.name
        bond = interface.value.get("link-aggregation")
        first_definition = first_definitions.setdefault(name, interface)
        if first_definition is not interface:
            summary = f"{name} is also defined on line {first_definition.value.location.line}; only the last is used."
            yield make_config_finding(FAIL, interface.value.get("name"), summary, "one definition of each interface")
        if any(interface in network.iter_interface_stack(lower) for lower in network.get_lower_interfaces(interface)):
            summary = f"{name} is directly or indirectly its own base or port."
            yield make_config_finding(FAIL, interface.base or interface.ports[0], summary, "another interface")
            return
        if interface.kind in ("bond", "vlan", "linux-bridge") and len(name) > _MAX_NAME_LENGTH:
            summary = f"The interface name {name} is too long for the kernel."
            yield make_config_finding(
                FAIL, interface.value.get("name"), summary, f"at most {_MAX_NAME_LENGTH} characters"
            )
        if interface.kind == "bond" and not interface.ports:
            yield make_config_finding(FAIL, bond.get("port"), f"{name} has no port.", "a list of NICs")
        if bond.get("slaves"):
            summary = "nmstate 2 rejects the key slaves."
            yield make_config_finding(WARN, bond.get("slaves"), summary, "port", "Rename it to port.")
        for port in interface.ports:
            if port.text in controllers:
                summary = f"{port.text} is already a port of {controllers[port.text].name}."
                yield make_config_finding(FAIL, port, summary, "each NIC in at most one bond or bridge")
            controllers.setdefault(port.text, interface)
        yield from _validate_mtu(network, interface)
    for name, interface in first_definitions.items():
        if name in controllers:
            for value in filter(is_true, interface.value.select("ipv4|ipv6.enabled")):
                summary = f"As a port of {controllers[name].name}, {name} cannot have IP enabled."
                yield make_config_finding(FAIL, value, summary, "false")


def _validate_mtu(network: HostNetwork, interface: HostInterface) -> Iterator[Finding]:
    """Compare the MTU of `interface` with its lower interfaces. A bond port inherits it; a VLAN's base does not."""
    for lower in network.get_lower_interfaces(interface):
        if lower.unsupported_type:
            continue
        is_set_below = any(member.mtu >= interface.mtu for member in network.iter_interface_stack(lower))
        uses_default = bool(interface.base) and not is_set_below and not any(map(lower.is_dynamic, FAMILIES))
        max_mtu = lower.mtu or (DEFAULT_MTU if uses_default else 0)
        if 0 < max_mtu < interface.mtu:
            summary = (
                f"The MTU of {interface.name} exceeds that of its lower interface {lower.name}, which is {max_mtu}"
            )
            summary += "." if lower.mtu else " by default."
            remedy = "Set the same MTU on both."
            yield make_config_finding(FAIL, interface.value.get("mtu"), summary, f"at most {max_mtu}", remedy)
            return


def validate_addressing(site: Site, network: HostNetwork) -> Iterator[Finding]:
    """Yield findings if the host lacks a usable address in the machine network for any family of the cluster."""
    node_addresses = network.get_node_addresses(site.plan.machine_networks)
    node_interfaces = remove_duplicates(address.interface for address in node_addresses)
    yield from _find_down_interfaces(network, node_interfaces)
    for family, key in FAMILIES.items():
        sections = network.state.select(f"interfaces[].{key}")
        enabled_values = [section.get("enabled") for section in sections if section.get("address")]
        for enabled in enabled_values:
            if not enabled:
                summary = "Without enabled: true, nmstate 2 ignores these addresses."
                yield make_config_finding(WARN, enabled, summary, "true")
        if network.is_dynamic(family):
            continue
        addresses = [address for address in network.addresses if address.family == family]
        machine_networks = filter_by_family(family, site.plan.machine_networks)
        if machine_networks and all(address.family != family for address in node_addresses):
            for address in addresses:
                if (
                    address.interface in node_interfaces
                    and address.network
                    and not parse_address(address.text).is_link_local
                ):
                    summary = f"{address.text} is outside machineNetwork."
                    yield make_config_finding(FAIL, address.value, summary, format_list(machine_networks))
                    break
        if family in site.plan.families and not addresses and not network.device:
            summary = f"The cluster uses IPv{family}, but this host gets no IPv{family} address."
            disabled_values = list(filter(is_false, enabled_values))
            if disabled_values:
                yield make_config_finding(FAIL, disabled_values[0], summary, "true")
            elif node_interfaces:
                yield make_config_finding(FAIL, node_interfaces[0].value.get(key), summary, "an address, or DHCP")


def _find_down_interfaces(network: HostNetwork, node_interfaces: list[HostInterface]) -> Iterator[Finding]:
    """Yield a finding for each interface whose addresses are unusable. `node_interfaces` have the node's addresses."""
    for interface in remove_duplicates(address.interface for address in network.addresses):
        # A bond brings up its ports, and a VLAN its base NIC, regardless of their configured state.
        base = network.interfaces.get(interface.base.text)
        if not interface.is_up:
            down_interface = interface
        elif base and base.kind in ("bond", "linux-bridge") and not base.is_up:
            down_interface = base
        else:
            continue
        has_alternative = any(other.is_up for other in node_interfaces if other is not interface)
        status = FAIL if interface in node_interfaces and not has_alternative else WARN
        summary = f"{down_interface.name} is not up, so the address on {interface.name} is never used."
        yield make_config_finding(status, down_interface.value.get("state"), summary, "up")
