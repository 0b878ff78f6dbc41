"""Models one host's network from its NMState or vSphere networkDevice. Malformed values are omitted or empty."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from ...module_utils._addresses import get_address_family, is_in_network, normalize_address, parse_network
from .networks import normalize_cidr
from .tree import Value

FAMILIES = {4: "ipv4", 6: "ipv6"}
TRUE_VALUES = ("true", "yes", "y", "on", "1")
FALSE_VALUES = ("false", "no", "n", "off", "0")
BOND_MODES = ("balance-rr", "active-backup", "balance-xor", "broadcast", "802.3ad", "balance-tlb", "balance-alb")
_SUPPORTED_TYPES = ("", "unknown", "ethernet", "bond", "vlan", "linux-bridge", "dummy", "loopback")
_MAIN_TABLES = ("", "0", "254")


def is_true(value: Value) -> bool:
    return value.text.lower() in TRUE_VALUES


def is_false(value: Value) -> bool:
    return value.text.lower() in FALSE_VALUES


def get_mac_values(host: Value) -> list[Value]:
    return [*host.select("interfaces[].macAddress"), *host.select("bootMACAddress")]


def get_address(value: Value) -> str:
    return normalize_address(value.text.partition("/")[0]) or ""


@dataclass(eq=False)
class HostInterface:
    value: Value
    name: str
    # The bond or bridge ports, including interfaces that name this one as their controller.
    ports: list[Value] = field(default_factory=list)

    @property
    def kind(self) -> str:
        return self.value.get("type").text

    @property
    def is_up(self) -> bool:
        return self.value.get("state").text not in ("down", "absent")

    @property
    def mtu(self) -> int:
        """The configured MTU, or 0."""
        return self.value.get("mtu").get_int(0)

    @property
    def base(self) -> Value:
        return self.value.get("vlan", "base-iface")

    @property
    def bond_mode(self) -> str:
        mode = self.value.get("link-aggregation", "mode").text
        return BOND_MODES[int(mode)] if re.fullmatch("[0-6]", mode) else mode

    @property
    def unsupported_type(self) -> str:
        """The interface type if the checks do not support it, or else an empty string."""
        if self.value.get("ethernet", "sr-iov"):
            return "SR-IOV"
        return "" if self.kind in _SUPPORTED_TYPES else self.kind

    def is_dynamic(self, family: int, option: str = "") -> bool:
        """Return whether `family` uses DHCP or autoconf without disabling `option` (auto-dns or auto-gateway)."""
        section = self.value.get(FAMILIES[family])
        is_automatic = is_true(section.get("dhcp")) or is_true(section.get("autoconf"))
        return (
            is_automatic and self.is_up and not is_false(section.get("enabled")) and not is_false(section.get(option))
        )


@dataclass(eq=False)
class InterfaceAddress:
    value: Value
    prefix: Value
    text: str
    # Empty if the address or the prefix length is malformed.
    network: str
    interface: HostInterface

    @property
    def family(self) -> int:
        return get_address_family(self.text)

    @property
    def reserved_addresses(self) -> dict[str, str]:
        """The subnet's network and broadcast addresses, each with a description."""
        subnet = parse_network(self.network)
        has_broadcast = subnet.version == 4 and subnet.prefixlen < 31
        return (
            {str(subnet[0]): "the network address", str(subnet[-1]): "the broadcast address"} if has_broadcast else {}
        )


@dataclass
class HostRoute:
    value: Value
    destination: str
    next_hop: Value
    interface: Value
    is_default: bool

    @property
    def gateway(self) -> str:
        address = normalize_address(self.next_hop.text) or ""
        return "" if address in ("0.0.0.0", "::") else address


class HostNetwork:
    def __init__(self, host: Value) -> None:
        self.host = host
        self.state = host.get("networkConfig")
        self.device = host.get("networkDevice")
        self.name = (host.get("hostname") or host.get("name")).text or host.path
        # From the host's `interfaces` list, which maps names to MACs outside NMState.
        self.macs_by_name = {entry.get("name").text: entry.get("macAddress") for entry in host.get("interfaces").items}
        self.all_interfaces = [_parse_interface(value) for value in self.state.get("interfaces").items]
        self.interfaces = {interface.name: interface for interface in self.all_interfaces if interface.name}
        for interface in self.all_interfaces:
            controller = self.interfaces.get(interface.value.get("controller").text)
            if controller and interface.name not in (port.text for port in controller.ports):
                controller.ports.append(interface.value.get("name"))

    @cached_property
    def addresses(self) -> list[InterfaceAddress]:
        device_interface = HostInterface(self.device, "")
        addresses = [_parse_address(value, value, device_interface) for value in self.device.get("ipAddrs").items]
        for interface in self.all_interfaces:
            for section in map(interface.value.get, FAMILIES.values()):
                entries = [] if is_false(section.get("enabled")) else section.get("address").items
                addresses += (
                    _parse_address(entry.get("ip"), entry.get("prefix-length"), interface) for entry in entries
                )
        return addresses

    @cached_property
    def routes(self) -> list[HostRoute]:
        routes = []
        gateway = self.device.get("gateway")
        if gateway:
            destination = "::/0" if ":" in gateway.text else "0.0.0.0/0"
            routes.append(HostRoute(gateway, destination, gateway, Value(), is_default=True))
        for entry in self.state.get("routes", "config").items:
            if entry.get("state").text == "absent" or entry.get("route-type") or entry.has_wrong_type:
                continue
            destination = entry.get("destination").text
            is_default = normalize_cidr(destination).endswith("/0") and entry.get("table-id").text in _MAIN_TABLES
            next_hop = entry.get("next-hop-address")
            routes.append(HostRoute(entry, destination, next_hop, entry.get("next-hop-interface"), is_default))
        return routes

    @property
    def resolvers(self) -> Value:
        return self.device.get("nameservers") if self.device else self.state.get("dns-resolver", "config", "server")

    def is_dynamic(self, family: int = 0, option: str = "") -> bool:
        """Return whether any interface is dynamic for `family` and `option`. Family 0 matches both families."""
        families = [family] if family else FAMILIES
        return any(interface.is_dynamic(version, option) for interface in self.all_interfaces for version in families)

    def get_node_addresses(self, networks: list[str]) -> list[InterfaceAddress]:
        """Return the static addresses in the machine `networks`, or else the first address of a fully static host."""
        valid_addresses = [address for address in self.addresses if address.text]
        machine_addresses = [address for address in valid_addresses if is_in_network(address.text, *networks)]
        if machine_addresses or not valid_addresses:
            return machine_addresses
        # If the host also uses DHCP, the static address belongs to a storage or management network.
        # IPv6 autoconf does not count against an IPv4 address, because it is often enabled unintentionally.
        if self.is_dynamic(valid_addresses[0].family) or self.is_dynamic(4):
            return []
        return valid_addresses[:1]

    def get_lower_interfaces(self, interface: HostInterface) -> list[HostInterface]:
        """Return the VLAN base and the ports of `interface`, omitting undefined ones."""
        names = [value.text for value in (interface.base, *interface.ports)]
        return [self.interfaces[name] for name in names if name in self.interfaces]

    def iter_interface_stack(self, interface: HostInterface) -> Iterator[HostInterface]:
        """Yield `interface` and all its lower interfaces, breadth first."""
        visited = set()
        queue = [interface]
        while queue:
            current = queue.pop(0)
            if current not in visited:
                visited.add(current)
                queue += self.get_lower_interfaces(current)
                yield current


def _parse_interface(value: Value) -> HostInterface:
    bond = value.get("link-aggregation")
    bridge = value.get("bridge")
    ports = [port for key in ("port", "ports", "slaves") for port in bond.get(key).items]
    ports = ports or [entry.get("name") for entry in bond.get("ports-config").items]
    ports += [entry.get("name") for key in ("port", "ports") for entry in bridge.get(key).items]
    return HostInterface(value, value.get("name").text, [port for port in ports if port.text])


def _parse_address(value: Value, prefix: Value, interface: HostInterface) -> InterfaceAddress:
    text = get_address(value)
    return InterfaceAddress(value, prefix, text, normalize_cidr(f"{text}/{prefix.text.rpartition('/')[2]}"), interface)
