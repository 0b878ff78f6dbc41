"""Each node's network boot path from power-on to its Ignition config, joined with the boot servers' files."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from ...module_utils._addresses import filter_by_family, get_address_family, is_in_network, remove_duplicates
from ...module_utils._boot import urls
from ...module_utils._boot.model import SERVED, BootMachine, BootPath, BootTrace, FetchResult
from ...module_utils._boot.server import PARTIAL_CONTENT, ServedFile, ServedFilesQuery
from ...module_utils._firewall.verdict import PacketVerdict, build_incoming_packet, evaluate_packet
from ...module_utils._parsing.source import SourceLocation
from .._evidence.model import HostEvidence
from .._plan.model import Node, Plan
from .dhcp import DhcpView
from .nodes import SiteNodes

_ARCHITECTURES = {"arm64": "aarch64", "ppc64le": "ppc64le", "s390x": "s390x"}
# Each traced node costs five broadcasts, so the others are traced only if one of these is offered a boot file.
_SAMPLE_SIZE_PER_ROLE = 10


def may_boot_from_network(plan: Plan) -> bool:
    """Return whether the nodes may use PXE. An installer that creates the machines also boots them."""
    if plan.boot:
        return plan.boot == "pxe"
    return plan.method != "ipi" and plan.platform != "openstack" and plan.phase != "installed"


@dataclass
class NodeBootPath:
    """The boot path of one node with one firmware. If `node` is None, that of any machine with an unknown MAC."""

    node: Node | None
    vantage: HostEvidence
    boot_path: BootPath

    @property
    def name(self) -> str:
        return self.node.name if self.node else "a new machine"

    @property
    def firmware(self) -> str:
        if self.boot_path.is_ipxe_nic:
            return f"{self.boot_path.firmware} with iPXE"
        return self.boot_path.firmware

    @property
    def fetches(self) -> list[FetchResult]:
        entry = self.boot_path.entry
        if not entry:
            return self.boot_path.fetches
        image_fetches = [image.fetch for image in entry.images]
        config_fetches = [config.fetch for config in entry.configs]
        return [*self.boot_path.fetches, *image_fetches, *config_fetches]


class BootView:
    def __init__(self, site: SiteNodes, dhcp: DhcpView) -> None:
        self.site = site
        self.plan = site.plan
        self.dhcp = dhcp

    @cached_property
    def nodes(self) -> list[Node]:
        """The nodes that have yet to boot."""
        if self.plan.new_nodes:
            return self.site.nodes[-len(self.plan.new_nodes) :]
        return self.site.active_nodes

    def get_architecture(self, node: Node | None) -> str:
        root = self.site.config.root
        pools = [root.get("controlPlane")]
        if node and node.role in ("worker", "infra"):
            pools = [*root.get("compute").items[:1], *pools]
        architectures = (pool.get("architecture").text for pool in pools)
        return _ARCHITECTURES.get(next(filter(None, architectures), ""), "x86_64")

    def iter_machines_to_trace(self) -> Iterator[tuple[str, BootMachine]]:
        """Yield each machine whose boot is not traced yet, with the name of the vantage on its L2 segment."""
        vantages = self.site.get_hosts(self.plan.hosts.vantages)
        origin_by_mac = {
            probe.client.mac: (host.name, probe.client.network)
            for host in reversed(vantages)
            for probe in host.dhcp
            if probe.client.family == 4 and any(offer.address for offer in probe.offers)
        }
        is_pxe_configured = self.plan.boot == "pxe" or bool(self.plan.hosts.boot_servers)
        candidates: list[Node | None] = [node for node in self.nodes if node.mac]
        if not self.nodes or len(candidates) < len(self.nodes):
            candidates.append(None)  # Represents all nodes whose MAC is unknown.
        should_trace_all = is_pxe_configured or bool(self.node_boot_paths)
        count_by_role = Counter[str]()
        for node in candidates:
            mac = node.mac if node else self.dhcp.probe_mac
            is_static = self.plan.addressing == "static" or (node and node.static)
            origin = origin_by_mac.get(mac)
            if is_static and (is_pxe_configured or (node and self.plan.method == "upi")):
                origin = self._select_static_origin(vantages, node)
            if not origin:
                continue
            role = node.role if node else ""
            count_by_role[role] += 1
            is_selected = should_trace_all or count_by_role[role] <= _SAMPLE_SIZE_PER_ROLE
            if mac in self.boot_traces or not is_selected:
                continue
            vantage_name, network = origin
            machine = BootMachine(mac, network, self.get_architecture(node), domain=self.plan.domain)
            machine.expects_dhcp = is_pxe_configured or not is_static
            if node:
                machine.role = self.get_ignition_role(node)
                machine.name = node.short_name
                machine.addresses = node.addresses
            yield vantage_name, machine

    def _select_static_origin(self, vantages: list[HostEvidence], node: Node | None) -> tuple[str, str] | None:
        """Return the vantage name and the IPv4 address or network from which to trace a statically addressed `node`."""
        networks = filter_by_family(4, node.addresses if node else []) or filter_by_family(4, self.site.networks)
        hosts = [host for host in vantages if self.site.is_on_machine_network(host)]
        if not hosts:
            hosts = [host for host in vantages if host.contacted]
        if not hosts:
            return None
        return hosts[0].name, next(iter(networks), "")

    def get_ignition_role(self, node: Node) -> str:
        """Return the role whose Ignition config `node` must get, or "" if one config serves all roles."""
        if self.plan.method == "agent":
            return ""
        return "bootstrap" if self.plan.bootstrap_in_place else node.role

    @cached_property
    def boot_traces(self) -> dict[str, tuple[HostEvidence, BootTrace]]:
        hosts = self.site.get_hosts(self.plan.hosts.vantages)
        return {trace.question.mac: (host, trace) for host in hosts for trace in host.answers.boot_traces}

    @property
    def is_network_boot(self) -> bool:
        has_probe_error = any("walks" in host.errors for host in self.site.get_hosts(self.plan.hosts.vantages))
        return self.plan.boot == "pxe" or bool(self.node_boot_paths) or has_probe_error

    @property
    def is_sampled(self) -> bool:
        """Whether only a sample of the nodes was traced, because DHCP offered none of the sample a boot file."""
        if self.is_network_boot or self.plan.hosts.boot_servers:
            return False
        traced_counts = Counter(node.role for node in self.nodes if node.mac in self.boot_traces)
        return any(
            node.mac not in self.boot_traces and traced_counts[node.role] >= _SAMPLE_SIZE_PER_ROLE
            for node in self.nodes
        )

    @cached_property
    def node_boot_paths(self) -> list[NodeBootPath]:
        node_by_mac = {node.mac: node for node in self.nodes}
        return [
            NodeBootPath(node_by_mac.get(mac), host, boot_path)
            for mac, (host, trace) in self.boot_traces.items()
            for boot_path in trace.boot_paths
        ]

    @cached_property
    def is_certain(self) -> bool:
        """Whether the nodes boot from the offered files, which could also be intended for other machines."""
        entries = [path.boot_path.entry for path in self.node_boot_paths if path.boot_path.entry]
        if self.plan.boot == "pxe" or any(entry.is_coreos for entry in entries):
            return True
        return not entries and self.plan.method == "upi" and self.plan.platform in ("none", "external")

    @property
    def gateways(self) -> list[str]:
        """The gateways in the nodes' kernel arguments that are inside the configured network."""
        gateways = []
        for path in self.node_boot_paths:
            entry = path.boot_path.entry
            if not path.node or not entry or not entry.arguments:
                continue
            for ip_config in entry.arguments.addressing:
                if ip_config.network and ip_config.gateway and is_in_network(ip_config.gateway, ip_config.network):
                    gateways.append(ip_config.gateway)
        return remove_duplicates(gateways)

    def find_address_owner(self, address: str) -> HostEvidence | None:
        """Return the boot server or vantage that has `address`.

        Vantages are included because a probe from a vantage to itself bypasses that host's firewall.
        """
        hosts = self.site.get_hosts([*self.plan.hosts.boot_servers, *self.plan.hosts.vantages])
        return next((host for host in hosts if host.has_address(address)), None)

    @cached_property
    def fetches_by_host(self) -> dict[str, ServedFilesQuery]:
        """The URLs that were fetched from each inventory host, with the digests of their content."""
        fetches = [fetch for path in self.node_boot_paths for fetch in path.fetches]
        addresses = {fetch.address for fetch in fetches}
        owner_by_address = {address: self.find_address_owner(address) for address in addresses}
        queries: dict[str, ServedFilesQuery] = {}
        for fetch in fetches:
            host = owner_by_address[fetch.address]
            if not host:
                continue
            digest_by_url = queries.setdefault(host.name, ServedFilesQuery({})).urls
            placeholder = PARTIAL_CONTENT if fetch.outcome == SERVED else ""
            digest_by_url[fetch.url] = fetch.digest or digest_by_url.get(fetch.url) or placeholder
        return queries

    @cached_property
    def files(self) -> dict[str, tuple[str, ServedFile]]:
        """The host name and the file behind each URL."""
        hosts = self.site.get_hosts(self.plan.hosts.boot_servers)
        return {
            file.url: (host.name, file)
            for host in hosts
            for result in host.answers.served_files
            for file in result.files
        }

    def format_location(self, location: SourceLocation) -> str:
        host, file = self.files.get(location.file, ("", None))
        return str(SourceLocation(f"{host}:{file.path}", location.line) if file else location)

    def evaluate_firewall(self, path: NodeBootPath, fetch: FetchResult) -> tuple[HostEvidence, PacketVerdict] | None:
        host = self.find_address_owner(fetch.address)
        url = urls.parse_url(fetch.url)
        if not host or not host.firewall or host.firewall.denied or not url or get_address_family(fetch.address) != 4:
            return None
        protocol = "udp" if url.scheme == "tftp" else "tcp"
        packet = build_incoming_packet(host.addresses, path.boot_path.address, fetch.address, url.port, protocol)
        return host, evaluate_packet(host.firewall, packet)
