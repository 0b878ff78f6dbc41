"""The network flows that an install needs, for the firewall team."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import urlsplit

from ...module_utils._addresses import (
    get_address_family,
    normalize_host,
    normalize_network,
    remove_duplicates,
    split_endpoint,
)
from ...module_utils._ports import API, HTTP, HTTPS, IGNITION
from .._plan import bmc_address, images, vsphere
from .._site.config import SDN
from .._site.site import Site

_INSTALLER = "the installer host"
_USERS = "users and the installer host"
_BALANCER = "the load balancer"
_NODE_TO_NODE_PORTS = (
    ("ICMP", "any", "Reachability and path MTU"),
    ("TCP", "1936", "Metrics of the routers"),
    ("TCP", "9000-9999", "Services on the hosts"),
    ("UDP", "9000-9999", "Services on the hosts"),
    ("TCP", "10250-10259", "Kubelet and controllers"),
    ("TCP", "30000-32767", "Node ports"),
    ("UDP", "30000-32767", "Node ports"),
)
_IPSEC_PORTS = (
    ("UDP", "500", "Only with IPsec"),
    ("UDP", "4500", "Only with IPsec"),
    ("ESP", "any", "Only with IPsec"),
)
_QUAY_STORAGE = ("cdn.quay.io", *(f"cdn0{number}.quay.io" for number in range(1, 7)))
_RED_HAT_SERVICES = {
    "registry.redhat.io": "Operators and their catalogues",
    "registry.access.redhat.com": "Image signatures",
    "sso.redhat.com": "Authentication for those registries",
    "api.openshift.com": "Updates",
    "console.redhat.com": "Telemetry and Insights",
}


@dataclass(frozen=True)
class Flow:
    source: str
    destination: str
    protocol: str
    port: str
    purpose: str


def list_flows(site: Site) -> list[Flow]:
    builder = _FlowBuilder(site)
    flows = [
        *builder.iter_cluster_flows(),
        *builder.iter_node_flows(),
        *builder.iter_service_flows(),
        *builder.iter_registry_flows(),
        *builder.iter_platform_flows(),
        *builder.iter_bmc_flows(),
    ]
    return remove_duplicates(flows)


def _make_tcp_flow(source: str, destination: str, port: int, purpose: str) -> Flow:
    return Flow(source, destination, "TCP", str(port), purpose)


class _FlowBuilder:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.plan = site.plan
        self.work_order = site.work_order
        addresses = [address for node in self.work_order.nodes for address in node.addresses]
        self.nodes = ", ".join(site.known_networks or addresses) or "the nodes"
        control_nodes = [node for node in self.work_order.nodes if node.role in ("master", "bootstrap", "arbiter")]
        # With IPI, the installer's bootstrap machine can get any address.
        has_known_addresses = self.plan.method != "ipi" or site.get_nodes_by_role("bootstrap")
        self.control_plane = (
            ", ".join(address for node in control_nodes for address in node.addresses if has_known_addresses)
            or self.nodes
        )

    def iter_cluster_flows(self) -> Iterator[Flow]:
        work_order = self.work_order
        plan = self.plan
        for address in work_order.get_addresses("api"):
            yield _make_tcp_flow(_USERS, address, API, "The API")
        for address in remove_duplicates([*work_order.get_addresses("api"), *work_order.get_addresses("api-int")]):
            yield _make_tcp_flow(self.nodes, address, API, "The API")
        if not plan.single_node:
            for address in work_order.get_addresses("api-int"):
                purpose = "Ignition configs, which contain keys: allow no other source"
                yield _make_tcp_flow(self.nodes, address, IGNITION, purpose)
        for address in work_order.get_addresses("apps"):
            for port in (HTTPS, HTTP):
                for source in (_USERS, self.nodes):
                    yield _make_tcp_flow(source, address, port, "The console and applications")
        for listener in work_order.listeners:
            members = ", ".join(address for _, address in listener.list_targets())
            yield _make_tcp_flow(
                _BALANCER, members, listener.service.port, "Traffic and health checks to the pool's members"
            )
        yield _make_tcp_flow(_INSTALLER, self.nodes, 22, "Gathering logs after a failure")
        if plan.method == "agent" and not self.site.config.is_for_hub:
            host = normalize_host(self.site.config.agent.get("rendezvousIP").text) or self.control_plane
            yield from (
                _make_tcp_flow(source, host, 8090, "The rendezvous host") for source in (self.nodes, _INSTALLER)
            )

    def iter_node_flows(self) -> Iterator[Flow]:
        if self.plan.single_node and not self.plan.worker_count:
            return
        is_sdn = self.site.config.network_type == SDN
        tunnel = ("UDP", "4789", "VXLAN") if is_sdn else ("UDP", "6081", "Geneve")
        rules = [tunnel, *_NODE_TO_NODE_PORTS]
        if not is_sdn:
            rules += _IPSEC_PORTS
        if self.plan.managed_vips:
            rules.append(("VRRP", "any", "VIP failover between the masters and routers (keepalived)"))
        for protocol, port, purpose in rules:
            yield Flow(self.nodes, self.nodes, protocol, port, purpose)
        yield _make_tcp_flow(self.nodes, self.control_plane, API, "The API, from pods")
        yield _make_tcp_flow(self.nodes, self.control_plane, IGNITION, "Ignition configs")
        yield Flow(self.control_plane, self.control_plane, "TCP", "2379-2380", "etcd")

    def iter_service_flows(self) -> Iterator[Flow]:
        plan = self.plan
        resolvers = [split_endpoint(resolver, 53) for resolver in plan.resolvers] or [("the nodes' resolvers", 53)]
        for host, port in resolvers:
            yield from (Flow(self.nodes, host, protocol, str(port), "DNS") for protocol in ("UDP", "TCP"))
        for server in self.site.node_network.time_servers or ["the time servers"]:
            yield Flow(self.nodes, server, "UDP", "123", "NTP")
        for subnet in self.work_order.subnets:
            ports = "546-547" if get_address_family(subnet.network) == 6 else "67-68"
            yield Flow(
                subnet.network,
                "the DHCP server",
                "UDP",
                ports,
                "DHCP, through a relay if the server is on another network",
            )
        if plan.boot == "pxe":
            yield Flow(self.nodes, "the boot server", "UDP", "69", "TFTP; the server replies from ephemeral ports")
        if plan.ignition_url:
            url = urlsplit(plan.ignition_url)
            host, port = split_endpoint(url.netloc, HTTPS if url.scheme == "https" else HTTP)
            yield _make_tcp_flow(self.nodes, host, port, "The first Ignition file")
        elif plan.boot == "pxe" or (plan.method == "upi" and not plan.bootstrap_in_place):
            yield Flow(self.nodes, "the web server", "TCP", "site-specific", "The first Ignition file, and boot images")

    def _make_outbound_flow(self, host: str, port: int, purpose: str) -> Flow:
        proxy = self.site.node_network.proxy
        is_proxied = proxy and self.site.node_network.is_proxied(host, port)
        return _make_tcp_flow(proxy.host if proxy and is_proxied else self.nodes, host, port, purpose)

    def iter_registry_flows(self) -> Iterator[Flow]:
        site = self.site
        registries = self.site.registries
        for proxy in self.plan.inputs.proxies.values():
            if proxy.host:
                yield _make_tcp_flow(self.nodes, proxy.host, proxy.port, "The proxy")
        for registry in registries.all:
            yield self._make_outbound_flow(
                registry.host, registry.port, "The mirror" if registry.is_mirror else "The release"
            )
            if registry.host == "quay.io":
                yield from (
                    self._make_outbound_flow(host, HTTPS, "The layers of the release") for host in _QUAY_STORAGE
                )
            if registry.is_mirror and self.plan.method != "upi":
                yield _make_tcp_flow(_INSTALLER, registry.host, registry.port, "The mirror")
        for entry in site.config.mirror_lists:
            if entry.get("sourcePolicy").text != "AllowContactingSource":
                continue
            if source := images.parse_image_name(entry.get("source").text):
                yield self._make_outbound_flow(*source.endpoint, "Fallback for images that are missing from the mirror")
        if not registries.is_okd and not any(registry.is_mirror for registry in registries.all):
            yield from (self._make_outbound_flow(host, HTTPS, purpose) for host, purpose in _RED_HAT_SERVICES.items())

    def iter_platform_flows(self) -> Iterator[Flow]:
        plan = self.plan
        section = self.site.config.platform
        servers = [
            (server.host, server.port, "vCenter")
            for server in vsphere.parse_servers(section)
            if plan.platform == "vsphere"
        ]
        prism = section.get("prismCentral", "endpoint")
        if host := normalize_host(prism.get("address").text):
            servers.append((host, prism.get("port").get_int(9440), "Prism Central"))
        for host, port, purpose in servers:
            yield self._make_outbound_flow(host, port, purpose)
            yield _make_tcp_flow(_INSTALLER, host, port, purpose)
        if plan.platform == "vsphere" and plan.method == "ipi":
            yield from (
                _make_tcp_flow(source, "each ESXi host", HTTPS, "The machine image")
                for source in (_INSTALLER, self.control_plane)
            )
        if plan.platform in ("openstack", "ovirt"):
            api = "the endpoints of OpenStack" if plan.platform == "openstack" else "the oVirt engine"
            yield from (
                Flow(source, api, "TCP", "site-specific", "The platform's API") for source in (_INSTALLER, self.nodes)
            )

    def iter_bmc_flows(self) -> Iterator[Flow]:
        provisioner = "the hub cluster" if self.site.config.is_for_hub else self.control_plane
        for bmc in self.plan.bmcs:
            address = bmc_address.parse_bmc_address(bmc.address)
            if not address:
                continue
            source = _INSTALLER if bmc.is_from_node_list else provisioner
            purpose = f"The BMC of {bmc.node}"
            if address.driver in ("ipmi", "libvirt"):
                yield Flow(source, address.host, "UDP", str(address.port or 623), purpose)
            else:
                yield _make_tcp_flow(
                    source, address.host, address.port or (HTTP if address.scheme == "http" else HTTPS), purpose
                )
            driver = bmc_address.DRIVERS.get(address.driver)
            if driver and driver.has_virtual_media and not bmc.is_from_node_list:
                yield from (_make_tcp_flow(address.host, provisioner, port, "Virtual media") for port in (6180, 6183))
        if self.site.config.is_for_hub:
            yield from (
                _make_tcp_flow(self.nodes, provisioner, port, "Registering with the hub") for port in (HTTPS, API, 6385)
            )
            yield _make_tcp_flow(
                provisioner, ", ".join(self.work_order.get_addresses("api")), API, "The hub manages the cluster"
            )
        elif self.plan.platform == "baremetal" and self.plan.method == "ipi":
            yield from (_make_tcp_flow(self.nodes, provisioner, port, "Ironic") for port in (5050, 6180, 6183, 6385))
            yield _make_tcp_flow(_INSTALLER, provisioner, 6385, "Ironic")
            section = self.site.config.platform
            if section.get("provisioningNetwork").text != "Disabled":
                network = normalize_network(section.get("provisioningNetworkCIDR").text) or "172.22.0.0/24"
                yield Flow(
                    network, network, "any", "any", "The provisioning network: a dedicated L2 segment for DHCP and PXE"
                )
