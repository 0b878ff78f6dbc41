"""The cluster's DNS names, the resolvers that the nodes and the installer host use, and their answers."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

from ...module_utils._addresses import (
    filter_by_family,
    get_address_family,
    get_reverse_name,
    normalize_address,
    normalize_host_name,
    parse_address,
    remove_duplicates,
    split_endpoint,
)
from ...module_utils._models.dns import AccessList
from ...module_utils._models.dns_access import find_blocking_acl
from ...module_utils._system.tcp import TcpTarget
from .._evidence.model import FROM_FILES, UNCOVERED, DnsAnswer, DnsQuestion, HostEvidence
from .._plan.model import Node
from .._plan.platforms import extract_addresses
from .dhcp import DhcpView, LeaseOptions
from .nodes import SiteNodes
from .openstack import OpenstackView

FROM_OFFERS = "DHCP offers"
FROM_DHCP_FILES = "the DHCP server's files"
# Resolvers answer this without recursion, so it tests only the resolver itself.
CANARY_QUESTION = DnsQuestion("localhost", "A")
RECORD_TYPES = {4: "A", 6: "AAAA"}
_ROUTES = ("console-openshift-console", "oauth-openshift")
# Pods have ndots:5, so they try these under each search domain first.
_SEARCH_PROBE_NAMES = ("quay.io", "kubernetes.default.svc")
_MAX_NAME_LENGTH = 253


def build_address_questions(name: str) -> list[DnsQuestion]:
    return [DnsQuestion(name, record_type) for record_type in RECORD_TYPES.values()]


@dataclass(frozen=True)
class ClusterName:
    key: str
    check: str
    # The owner name in a zone file, such as *.apps.DOMAIN.
    record: str
    # The names to query. For a wildcard, the last one has a random label.
    samples: tuple[str, ...]
    port: int
    for_installer: bool = True


@dataclass
class NameTarget:
    addresses: list[str]
    inferred: bool


@dataclass(eq=False)
class ResolverView:
    """The answers of one resolver to one host."""

    host: HostEvidence
    resolver: str
    for_nodes: bool = False
    for_installer: bool = False
    # The installer host uses it only if an earlier nameserver is down.
    is_fallback: bool = False
    label: str = ""
    answers: dict[DnsQuestion, DnsAnswer] = field(default_factory=dict)
    # The ACL that denies this host's queries for the cluster's names.
    blocking_acl: AccessList | None = None

    @cached_property
    def is_responsive(self) -> bool:
        return not self.blocking_acl and any(
            answer.responded for question, answer in self.answers.items() if not question.tcp
        )

    def get_answer(self, name: str, record_type: str) -> DnsAnswer:
        question = DnsQuestion(name, record_type)
        return self.answers.get(question) or DnsAnswer(self.resolver, question, "not asked")

    def covers(self, name: str, record_type: str = "A") -> bool:
        """Return whether an answer for `name` is available. Offline, the files may not contain its zone."""
        return self.get_answer(name, record_type).status != UNCOVERED

    def get_addresses(self, name: str, families: list[int]) -> list[str]:
        return [value for family in families for value in self.get_answer(name, RECORD_TYPES[family]).values]


class DnsView:
    def __init__(self, site: SiteNodes, dhcp: DhcpView, openstack: OpenstackView) -> None:
        self.site = site
        self.plan = site.plan
        self.dhcp = dhcp
        self.openstack = openstack
        domain = self.plan.domain
        self.random_name = f"{self.plan.random_label}.{domain}"
        apps = tuple(f"{label}.apps.{domain}" for label in (*_ROUTES, self.plan.random_label))
        self.names = [
            ClusterName("api", "dns.api", f"api.{domain}", (f"api.{domain}",), 6443),
            ClusterName("api-int", "dns.api_int", f"api-int.{domain}", (f"api-int.{domain}",), 22623, False),
            ClusterName("apps", "dns.apps", f"*.apps.{domain}", apps, 443),
        ]
        if not self.plan.needs_api_int:
            del self.names[1]
        self.nodes_need_records = not self.plan.has_vips and self.plan.method != "ipi"
        self.nodes_need_ptr = self.nodes_need_records or self.plan.platform == "baremetal"

    @cached_property
    def _node_resolvers(self) -> tuple[list[str], str]:
        """The nodes' resolvers from all sources, and a description of those sources.

        The sources are merged so that preflight_resolvers cannot hide a wrong resolver in another source.
        """
        resolvers = list(self.plan.resolvers)
        sources = [self.plan.resolvers_source] if resolvers else []
        announced, announced_source = self._find_announced_resolvers()
        static_resolvers = [address for node in self.plan.all_nodes for address in node.resolvers]
        candidates = (
            (static_resolvers, "their static configuration"),
            (extract_addresses(self.site.config.platform.get("externalDNS").items), "externalDNS"),
            (announced, announced_source),
        )
        for addresses, source in candidates:
            known_addresses = {split_endpoint(resolver, 53)[0] for resolver in resolvers}
            added = remove_duplicates(address for address in addresses if address not in known_addresses)
            if added:
                resolvers += added
                sources.append(source)
        return resolvers, ", and ".join(sources) or announced_source

    def _find_announced_resolvers(self) -> tuple[list[str], str]:
        """Return the resolvers from the Neutron subnet, the kernel arguments or DHCP, and the name of that source."""
        if self.openstack.resolvers:
            return self.openstack.resolvers, "the subnet"
        lease_options = [state.lease_options[0] for state in self.dhcp.node_states if state.lease_options]
        offered = remove_duplicates(resolver for options in lease_options for resolver in options.settings.resolvers)
        # A loopback address refers to the node itself, so it cannot be probed from a vantage.
        dhcp_resolvers = [
            resolver
            for resolver in offered
            if not parse_address(resolver).is_loopback and not parse_address(resolver).is_link_local
        ]
        static_resolvers = [
            resolver
            for node in self.site.nodes
            for resolver in node.resolvers
            if not parse_address(resolver).is_loopback
        ]
        if static_resolvers:
            source = "their kernel arguments, and DHCP" if dhcp_resolvers else "their kernel arguments"
            return remove_duplicates([*static_resolvers, *dhcp_resolvers]), source
        has_offer = any(options.offer for options in lease_options)
        return dhcp_resolvers, FROM_OFFERS if has_offer else FROM_DHCP_FILES

    @property
    def resolver_addresses(self) -> list[str]:
        """The addresses of the nodes' resolvers, without ports."""
        return [split_endpoint(resolver, 53)[0] for resolver in self._node_resolvers[0]]

    @cached_property
    def nodes_have_no_resolver(self) -> bool:
        """Whether the nodes' static configuration has no resolver. A vantage's resolver is then not assumed."""
        hosts = self.site.config.host_networks
        is_static = self.plan.addressing == "static" and hosts and not any(host.is_dynamic() for host in hosts)
        return bool(is_static and not self.plan.resolvers and not self.plan.offline)

    @property
    def are_resolvers_inferred(self) -> bool:
        return not self._node_resolvers[0] and not self.plan.offline and not self.nodes_have_no_resolver

    @property
    def resolvers_source(self) -> str:
        if self.plan.offline:
            return "preflight_files"
        if self.nodes_have_no_resolver:
            return "none in their static configuration"
        vantages = ", ".join(self.plan.hosts.vantages)
        return f"assumed: those of {vantages}" if self.are_resolvers_inferred else self._node_resolvers[1]

    def get_resolvers(self, vantage: str) -> list[str]:
        if self.plan.offline:
            return [FROM_FILES] if self.plan.hosts.dns_servers else []
        vantage_resolvers = (
            [] if self.nodes_have_no_resolver else self.site.evidence[vantage].resolver_config.nameservers
        )
        return self._node_resolvers[0] or vantage_resolvers

    def is_unresponsive(self, host: str, resolver: str) -> bool:
        answers = [answer for answer in self.site.evidence[host].dns if answer.resolver == resolver]
        return bool(answers) and not any(answer.responded for answer in answers)

    @cached_property
    def views(self) -> list[ResolverView]:
        """One view for each pair of host and resolver that has been queried."""
        view_by_key: dict[tuple[str, str], ResolverView] = {}

        def get_view(host: HostEvidence, resolver: str) -> ResolverView:
            key = (host.name, resolver)
            if key not in view_by_key:
                answers = {answer.question: answer for answer in host.dns if answer.resolver == resolver}
                view_by_key[key] = ResolverView(host, resolver, answers=answers)
                view_by_key[key].blocking_acl = self._find_view_acl(view_by_key[key])
            return view_by_key[key]

        for host in self.site.get_hosts(self.plan.hosts.vantages):
            node_views = [get_view(host, resolver) for resolver in self.get_resolvers(host.name)]
            # Cluster DNS uses all of the nodes' resolvers. Inferred ones are the vantage's, which uses only one.
            if self.are_resolvers_inferred:
                node_views = _select_first_responsive(node_views)
            for view in node_views:
                view.for_nodes = True
        installer = self.site.evidence[self.plan.hosts.installer]
        installer_views = [get_view(installer, resolver) for resolver in installer.resolver_config.nameservers]
        for view in _select_first_responsive(installer_views):
            view.for_installer = True
        views = [view for view in view_by_key.values() if view.answers]
        has_several_hosts = len({view.host.name for view in views}) > 1
        for view in views:
            view.is_fallback = not view.for_nodes and not view.for_installer
            view.label = view.resolver if self.plan.offline else _format_view_label(view, has_several_hosts)
        return views

    def _find_view_acl(self, view: ResolverView) -> AccessList | None:
        """Return the ACL that makes the resolver of `view` refuse or drop queries from all addresses of its host."""
        name = f"api.{self.plan.domain}"
        address = normalize_address(view.resolver)
        answer = view.answers.get(DnsQuestion(name, "A"))
        if not address or not answer or (answer.responded and answer.status != "REFUSED"):
            return None
        clients = filter_by_family(get_address_family(address), (local.address for local in view.host.addresses))
        owners = [host for host in self.site.get_hosts(self.plan.hosts.dns_servers) if host.has_address(address)]
        servers = [server for host in owners for server in host.dns_servers if server.daemon.running]
        for server in servers:
            acls = [find_blocking_acl(server, client, [address], name) for client in clients]
            if acls and all(acls):
                return acls[0]
        return None

    @cached_property
    def node_views(self) -> list[ResolverView]:
        return [view for view in self.views if view.for_nodes and view.is_responsive]

    def get_views(self, name: ClusterName) -> list[ResolverView]:
        return [
            view
            for view in self.views
            if view.is_responsive and (view.for_nodes or (view.for_installer and name.for_installer))
        ]

    def get_installer_override(self, name: str) -> list[str]:
        """Return the addresses of `name` in the installer host's /etc/hosts, which takes precedence over DNS."""
        listed = self.site.evidence[self.plan.hosts.installer].resolver_config.hosts.get(name, [])
        return [address for address in listed if get_address_family(address) in self.plan.families]

    def get_installer_addresses(self, name: str) -> list[str]:
        views = [view for view in self.views if view.for_installer and view.is_responsive]
        return self.get_installer_override(name) or (views[0].get_addresses(name, self.plan.families) if views else [])

    def get_planned_addresses(self, key: str) -> list[str]:
        plan = self.plan
        return {"api": plan.api_addresses, "api-int": plan.api_int_addresses, "apps": plan.ingress_addresses}[key]

    def get_name_target(self, key: str) -> NameTarget:
        """Return the planned addresses of the cluster name `key`, or else the addresses that it resolves to."""
        name = next((name for name in self.names if name.key == key), None)
        if self.get_planned_addresses(key) or name is None:
            return NameTarget(self.get_planned_addresses(key), inferred=False)
        answers = (view.get_addresses(name.samples[0], self.plan.families) for view in self.get_views(name))
        return NameTarget(next(filter(None, answers), []), inferred=True)

    @cached_property
    def single_node(self) -> Node | None:
        """The node to which a single-node cluster's names should point."""
        masters = [node for node in self.plan.nodes if node.role == "master" and node.addresses]
        return masters[0] if self.plan.single_node and not self.plan.has_vips and len(masters) == 1 else None

    def list_connection_targets(self) -> list[tuple[str, TcpTarget]]:
        """Return the host and target of a TCP probe for each unexpected answer. A balancer may listen there."""
        targets = []
        for name in self.names:
            if self.get_planned_addresses(name.key):
                continue
            answers = [
                (view.host.name, view.get_addresses(name.samples[0], self.plan.families))
                for view in self.get_views(name)
            ]
            if not answers:
                continue
            expected = self.single_node.addresses if self.single_node else answers[0][1]
            if any(set(addresses) - set(expected) for _, addresses in answers):
                targets += [
                    (host, TcpTarget(address, name.port)) for host, addresses in answers for address in addresses
                ]
        return targets

    def get_ptr_names(self, view: ResolverView, address: str) -> list[str]:
        return view.get_answer(get_reverse_name(address), "PTR").values

    def is_name_of(self, node: Node, name: str) -> bool:
        """Return whether `name` can be the FQDN of `node`.

        A short node name matches in any domain. For an inferred node, only the domain is compared.
        """
        label, _, domain = name.partition(".")
        if not self.plan.all_nodes:
            return name == node.fqdn or domain in (self.plan.domain, self.plan.base_domain)
        return name == node.fqdn or (label == node.name and not name.endswith(".arpa"))

    def list_candidate_names(self, node: Node) -> list[str]:
        ptr_names = [
            name for view in self.node_views for address in node.addresses for name in self.get_ptr_names(view, address)
        ]
        names = remove_duplicates([node.fqdn, *(name for name in ptr_names if self.is_name_of(node, name))])
        return [name for name in names if normalize_host_name(name)]

    @cached_property
    def search_domains(self) -> dict[str, LeaseOptions | str]:
        """The nodes' search domains, each with its source."""
        source_by_domain: dict[str, LeaseOptions | str] = {}
        for state in self.dhcp.node_states:
            for options in state.lease_options[:1]:
                for domain in [*options.settings.search, *options.settings.domain.split()]:
                    source_by_domain.setdefault(domain, options)
        for node in self.plan.all_nodes:
            for domain in node.search:
                source_by_domain.setdefault(domain, f"the static configuration of {node.name}")
        if self.nodes_need_records:
            # NetworkManager adds the domain of the node's FQDN.
            for node in self.plan.all_nodes:
                source_by_domain.setdefault(node.fqdn.partition(".")[2], f"the host name of {node.name}")
        return {
            domain: source
            for domain, source in source_by_domain.items()
            if normalize_host_name(domain) and not normalize_address(domain)
        }

    def build_search_probe_names(self, domain: str) -> list[str]:
        names = [f"{name}.{domain}" for name in _SEARCH_PROBE_NAMES]
        return [name for name in names if len(name) <= _MAX_NAME_LENGTH]


def _select_first_responsive(views: list[ResolverView]) -> list[ResolverView]:
    """Return the first of `views` that responds, as the C library's resolver would, or all if none responds."""
    return [view for view in views if view.is_responsive][:1] or views


def _format_view_label(view: ResolverView, include_host: bool) -> str:
    users = []
    if view.for_nodes:
        users.append("nodes")
    if view.for_installer:
        users.append("installer host")
    details = " and ".join(users) or "fallback"
    if include_host:
        details += f", queried from {view.host.name}"
    return f"{view.resolver} ({details})"
