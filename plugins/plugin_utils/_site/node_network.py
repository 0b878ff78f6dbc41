"""How a node reaches hosts outside the cluster: its gateway, resolvers and proxy."""

from __future__ import annotations

import posixpath
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import urlsplit

from ...module_utils._addresses import (
    get_address_family,
    is_in_domain,
    is_in_network,
    normalize_address,
    normalize_host,
    parse_address,
    remove_duplicates,
)
from ...module_utils._http.client import Hop, HttpRoute
from ...module_utils._install.ignition import Ignition
from ...module_utils._probes.download import DownloadRequest, DownloadResult
from ...module_utils._probes.neighbours import NeighbourRequest
from ...module_utils._probes.ping import PingRequest
from .._evidence.model import HostEvidence
from .._plan import no_proxy
from .._plan.credentials import ProxyUrl
from .._plan.model import Node
from .boot import BootView
from .dhcp import DhcpView, LeaseOptions
from .dns import DnsView, ResolverView
from .lb import BalancerView
from .nodes import SiteNodes
from .openstack import OpenstackView
from .registries import RegistryView

HTTPS_PROXY = "httpsProxy"
DEFAULT_MTU = 1500


@dataclass
class PublishedIgnition:
    """An Ignition file of the install directory, and the URL from which nodes will fetch it."""

    url: str
    file: Ignition

    @property
    def server(self) -> Hop:
        parts = urlsplit(self.url)
        is_tls = parts.scheme == "https"
        port = parts.netloc.rpartition("]")[2].partition(":")[2]
        return Hop(normalize_host(parts.hostname or "") or "", int(port or (443 if is_tls else 80)), is_tls)


class NodeNetworkView:
    def __init__(
        self,
        site: SiteNodes,
        dhcp: DhcpView,
        dns: DnsView,
        lb: BalancerView,
        openstack: OpenstackView,
        registries: RegistryView,
        boot: BootView,
    ) -> None:
        self.site = site
        self.plan = site.plan
        self.boot = boot
        self.dhcp = dhcp
        self.dns = dns
        self.lb = lb
        self.openstack = openstack
        self.registries = registries

    @cached_property
    def vantage(self) -> HostEvidence:
        """The one host that probes on behalf of the nodes, so that no credentials are tried twice."""
        hosts = self.site.get_hosts(self.plan.hosts.vantages)
        return min(hosts, key=lambda host: (bool(host.failure), not self.site.is_on_machine_network(host)))

    @cached_property
    def views(self) -> list[ResolverView]:
        return [view for view in self.dns.node_views if view.host is self.vantage]

    def expand_search_names(self, name: str) -> list[str]:
        """Return the names that a node's resolver would try for `name`, in order."""
        if normalize_address(name):
            return []
        # A site-local name may contain a dot and still be relative.
        domains = self.dns.search_domains if "." not in name or name in self.external_names else []
        qualified_names = [f"{name}.{domain}" for domain in domains if not is_in_domain(name, domain)]
        candidates = [name, *qualified_names] if "." in name else [*qualified_names, name]
        return [candidate for candidate in candidates if normalize_host(candidate)]

    def resolve_in_view(self, view: ResolverView, name: str) -> list[str]:
        for candidate in self.expand_search_names(name):
            if addresses := view.get_addresses(candidate, self.plan.families):
                return addresses
        return []

    def resolve_addresses(self, name: str) -> list[str]:
        """Return the addresses of `name` from the first resolver that responds, as a node would."""
        if normalize_address(name):
            return [name]
        return self.resolve_in_view(self.views[0], name) if self.views else []

    @property
    def proxy(self) -> ProxyUrl | None:
        return self.plan.inputs.proxies.get(HTTPS_PROXY)

    @cached_property
    def no_proxy(self) -> list[str]:
        """The noProxy entries, including those that the installer adds."""
        added = [
            ".svc",
            ".cluster.local",
            f"api-int.{self.plan.domain}",
            *(entry.network for entry in self.site.config.get_valid_networks()),
        ]
        return [*self.site.config.root.get("proxy", "noProxy").text.split(","), *added]

    def is_proxied(self, host: str, port: int = 443) -> bool:
        return bool(self.proxy) and not no_proxy.should_bypass_proxy(host, port, self.no_proxy)

    def get_first_hop(self, host: str, port: int) -> str:
        """Return the name that a node must resolve to reach `host`: the proxy's, or `host` itself."""
        return self.proxy.host if self.proxy and self.is_proxied(host, port) else host

    def build_route(self, host: str, port: int) -> HttpRoute | None:
        """Return a node's HTTPS route to `host`, or None if the first hop is not resolved yet."""
        if self.is_proxied(host, port):
            return self.build_proxy_route(HTTPS_PROXY, Hop(host, port))
        addresses = self.resolve_addresses(host)
        return HttpRoute(Hop(host, port, True, addresses)) if addresses else None

    def build_proxy_route(self, key: str, server: Hop) -> HttpRoute | None:
        proxy = self.plan.inputs.proxies[key]
        addresses = [] if proxy.problem else self.resolve_addresses(proxy.host)
        return (
            HttpRoute(server, Hop(proxy.host, proxy.port, proxy.scheme == "https", addresses), key)
            if addresses
            else None
        )

    @cached_property
    def external_names(self) -> dict[str, str]:
        """The servers that pods must reach, each with its label for messages."""
        labels = {host: f"the platform's API {host}" for host in self.site.config.platform_api_hosts}
        labels.update({host: f"vCenter {host}" for host in labels if self.plan.platform == "vsphere"})
        labels.update(
            {proxy.host: f"the proxy {proxy.host}" for proxy in self.plan.inputs.proxies.values() if proxy.host}
        )
        labels.update(
            {registry.host: f"the mirror {registry.host}" for registry in self.registries.all if registry.is_mirror}
        )
        return labels

    @cached_property
    def external_hosts(self) -> dict[str, list[str]]:
        return {label: self.resolve_addresses(name) for name, label in self.external_names.items()}

    @cached_property
    def gateways(self) -> dict[str, str]:
        """The nodes' default gateways, each with its source."""
        sources = {gateway: "their static configuration" for node in self.plan.all_nodes for gateway in node.gateways}
        for options in self._lease_options:
            for router in options.settings.routers[:1]:
                sources.setdefault(router, f"DHCP ({options.server})")
        for gateway in self.boot.gateways:
            sources.setdefault(gateway, "their kernel arguments")
        sources = sources or dict.fromkeys(self.plan.gateways, "preflight_gateway")
        return {gateway: source for gateway, source in sources.items() if not parse_address(gateway).is_unspecified}

    @property
    def _lease_options(self) -> list[LeaseOptions]:
        """Each node's options from its intended DHCP server."""
        return [state.lease_options[0] for state in self.dhcp.node_states if state.lease_options]

    @property
    def _has_site_network(self) -> bool:
        """Whether the nodes' network exists. On OpenStack, the installer creates it unless a subnet is named."""
        return not self.openstack.applies or bool(self.openstack.subnet_values)

    @property
    def vips(self) -> list[str]:
        """The VIPs that the cluster itself will announce on the site's network."""
        return (self.plan.vips or self.vips_from_dns) if self.plan.managed_vips and self._has_site_network else []

    @property
    def takes_vips_from_dns(self) -> bool:
        config = self.site.config
        return self.plan.platform == "baremetal" and not config.is_for_hub and not all(config.vips.values())

    def resolve_vip(self, purpose: str) -> str:
        """Return the VIP for `purpose` ("api" or "ingress") from DNS, as the bare-metal installer does."""
        name = next(name for name in self.dns.names if name.key == {"api": "api", "ingress": "apps"}[purpose])
        return next(iter(self.dns.get_installer_addresses(name.samples[-1])), "")

    @property
    def vips_from_dns(self) -> list[str]:
        return (
            remove_duplicates(filter(None, map(self.resolve_vip, ("api", "ingress"))))
            if self.takes_vips_from_dns
            else []
        )

    @cached_property
    def node_addresses(self) -> dict[str, Node]:
        nodes = self.plan.all_nodes if self._has_site_network else []
        disputed = {address: node for node in nodes for address in node.disputed_addresses}
        return disputed | {address: node for node in nodes for address in node.addresses}

    @property
    def pending_node_addresses(self) -> dict[str, Node]:
        """The addresses of the nodes that are not running yet."""
        pending_nodes = set(self.plan.nodes if self.plan.phase == "before" else self.plan.new_nodes)
        return {address: node for address, node in self.node_addresses.items() if node in pending_nodes}

    def build_neighbour_request(self, host: HostEvidence, address: str) -> NeighbourRequest | None:
        """Return the ARP or NDP request for `address`, or None if `host` is not on its L2 segment."""
        is_link_local = parse_address(address).is_link_local
        for local in host.addresses:
            if get_address_family(local.address) != get_address_family(address):
                continue
            if is_link_local:
                is_on_link = is_in_network(local.address, *self.site.networks)
            else:
                is_on_link = is_in_network(address, local.network)
            if is_on_link:
                return NeighbourRequest(address, local.interface, local.address)
        return None

    @cached_property
    def node_mtu(self) -> int:
        """The largest MTU that DHCP or the static configuration sets, or 0 if neither sets one."""
        offered_mtus = [options.settings.mtu for options in self._lease_options]
        return max([*offered_mtus, *(node.mtu for node in self.plan.all_nodes)], default=0)

    def build_pings(self, host: HostEvidence) -> dict[PingRequest, str]:
        """Return the MTU probes to send from `host`, each with a label for its destination."""
        if not self.site.is_on_machine_network(host):
            return {}
        labels = {address: "the gateway" for address in self.gateways if not parse_address(address).is_link_local}
        if self.lb.applies:
            labels.update({service.address: "the load balancer" for service in self.lb.services if service.address})
        for registry in self.registries.all:
            name = self.get_first_hop(registry.host, registry.port)
            if name in self.external_names:
                labels.update(dict.fromkeys(self.resolve_addresses(name)[:1], name))
        size = self.node_mtu or DEFAULT_MTU
        return {
            PingRequest(address, size): label
            for address, label in labels.items()
            if not host.has_address(address) and not parse_address(address).is_loopback
        }

    @cached_property
    def time_servers(self) -> dict[str, str]:
        """The names or addresses of the nodes' NTP servers, each with its source."""
        config = self.site.config
        values = [*config.agent.get("additionalNTPSources").items, *config.platform.get("additionalNTPServers").items]
        configured = [(value.text, str(value.location)) for value in values]
        configured += [(name, "a manifest") for name in self.plan.inputs.assets.time_servers]
        for options in self._lease_options:
            configured += [(address, f"DHCP ({options.server})") for address in options.settings.time_servers]
        servers = dict.fromkeys(self.plan.time_servers, "preflight_ntp_servers")
        return servers | {host: source for name, source in configured if (host := normalize_host(name))}

    @cached_property
    def published_ignitions(self) -> list[PublishedIgnition]:
        if self.plan.phase == "installed":
            return []
        files = {file.name: file for file in self.plan.inputs.assets.ignitions if file.digest}
        urls = [url for file in files.values() for url in file.sources]
        configured_url = self.plan.ignition_url
        if configured_url.endswith(".ign"):
            urls.append(configured_url)
        elif configured_url:
            urls.append(f"{configured_url.rstrip('/')}/bootstrap.ign")
        file_by_url = {url: files.get(posixpath.basename(url)) for url in urls}
        if configured_url in file_by_url and not file_by_url[configured_url]:
            file_by_url[configured_url] = files.get("bootstrap.ign")
        return [PublishedIgnition(url, file) for url, file in file_by_url.items() if file]

    def build_download_request(self, ignition: PublishedIgnition) -> DownloadRequest | None:
        server = ignition.server
        server.addresses = self.resolve_addresses(server.host) if server.port < 65536 else []
        return DownloadRequest(server, urlsplit(ignition.url).path) if server.addresses else None

    def get_download_result(self, ignition: PublishedIgnition) -> DownloadResult | None:
        request = self.build_download_request(ignition)
        return next((result for result in self.vantage.answers.downloads if result.question == request), None)
