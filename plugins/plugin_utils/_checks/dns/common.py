"""Helpers shared by the DNS checks: resolver selection, answer formatting, and remedies and fixes for records."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass

from ....module_utils._addresses import (
    get_address_family,
    get_enclosing_zone,
    is_in_domain,
    is_in_network,
    normalize_address,
    parse_address,
    parse_network,
    remove_duplicates,
)
from ..._desired.dns import AddForwarder, SetRecord
from ..._desired.fix import Fix
from ..._evidence.model import UNCOVERED, DnsAnswer
from ..._plan.model import FILES, RESOLVERS_VARIABLE
from ..._site.dns import RECORD_TYPES, ResolverView
from ..._site.inputs import ADD_FILES, ADD_VANTAGE
from ..._site.site import Site
from ..access import make_host_error_finding
from ..finding import Causes, Finding, format_list, make_skip_finding

PLACEHOLDER = "<address>"
RESOLVERS_ARE_INFERRED = "The nodes' resolvers are assumed; set preflight_resolvers to confirm."
_STATUS_DESCRIPTIONS = {
    "timeout": "timed out",
    "refused": "nothing listens on the DNS port",
    "no_route": "no route to host",
    "closed": "connection closed by the server",
    "malformed": "malformed DNS response",
    UNCOVERED: "its zone is not in preflight_files",
    "NXDOMAIN": "NXDOMAIN (no such name)",
    "REFUSED": "REFUSED (the server denies this query from this client)",
}


@dataclass
class ExpectedRecord:
    """A record set. Empty `values` means that it must be absent. Unless `exclusive`, other values may remain."""

    name: str
    type: str
    values: list[str]
    exclusive: bool = True


def build_address_records(name: str, addresses: list[str]) -> list[ExpectedRecord]:
    addresses_by_type: dict[str, list[str]] = {}
    for address in addresses:
        addresses_by_type.setdefault(RECORD_TYPES[get_address_family(address)], []).append(address)
    return [ExpectedRecord(name, record_type, values) for record_type, values in addresses_by_type.items()]


def format_answer(answer: DnsAnswer) -> str:
    cname_suffix = f" (CNAME {' -> '.join(answer.cnames)})" if answer.cnames else ""
    if answer.values:
        return ", ".join(answer.values) + cname_suffix
    if answer.status == "NOERROR":
        return f"no {answer.question.type} record{cname_suffix}"
    return _STATUS_DESCRIPTIONS.get(answer.status, answer.status) + cname_suffix


def format_address_answers(view: ResolverView, name: str, families: list[int]) -> str:
    answers = [view.get_answer(name, RECORD_TYPES[family]) for family in families]
    positive_answers = [answer for answer in answers if answer.values]
    return ", ".join(remove_duplicates(map(format_answer, positive_answers or answers)))


def make_resolver_key(view: ResolverView) -> str:
    return f"resolver:{view.resolver}"


def is_outside_client_network(site: Site, view: ResolverView) -> bool:
    """Return whether the resolver of `view` serves only node networks that the probing host is not on.

    Such a resolver may correctly refuse that host. One from preflight_resolvers must always answer.
    """
    if site.plan.offline:
        return False
    is_configured = site.plan.resolvers_source == RESOLVERS_VARIABLE and view.resolver in site.plan.resolvers
    if view.for_installer or is_configured or site.dns.are_resolvers_inferred:
        return False
    networks = remove_duplicates(
        options.network
        for node_state in site.dhcp.node_states
        for options in node_state.lease_options
        if options.network and view.resolver in options.settings.resolvers
    )
    if networks:
        return not any(is_in_network(host_address.address, *networks) for host_address in view.host.addresses)
    return site.is_on_machine_network(view.host) is False


def filter_usable_views(site: Site, views: Iterable[ResolverView]) -> list[ResolverView]:
    return [
        view for view in views if not (is_outside_client_network(site, view) and is_cluster_domain_unserved(site, view))
    ]


def _get_cluster_answers(site: Site, view: ResolverView) -> list[DnsAnswer]:
    return [answer for question, answer in view.answers.items() if question.name.endswith("." + site.plan.domain)]


def is_cluster_domain_unserved(site: Site, view: ResolverView) -> bool:
    """Return whether `view` resolves no cluster name, and either only returns errors or another resolver has names."""
    answers = _get_cluster_answers(site, view)
    if not answers or any(answer.values for answer in answers):
        return False
    is_served_elsewhere = any(
        answer.values for other_view in site.dns.node_views for answer in _get_cluster_answers(site, other_view)
    )
    return is_served_elsewhere or not any(answer.status in ("NOERROR", "NXDOMAIN") for answer in answers)


def report_unavailable_resolvers(site: Site, causes: Causes, include_installer: bool) -> Iterator[Finding]:
    """Yield a finding for each vantage or resolver without answers. `include_installer` adds the installer host."""
    hosts = site.plan.hosts
    if site.plan.offline and not hosts.dns_servers:
        yield make_skip_finding(site.plan.domain, "No DNS server's files were given.", ADD_FILES)
    if site.dns.nodes_have_no_resolver:
        remedy = "Configure resolvers for each host with a static address."
        yield make_skip_finding(site.plan.domain, "The nodes have no resolver to query.", remedy)
    host_names = [*hosts.vantages, hosts.installer] if include_installer else hosts.vantages
    for host in site.get_hosts(remove_duplicates(host_names)):
        if error_finding := make_host_error_finding(causes, "dns", host, "dns"):
            yield error_finding
    for view in site.dns.views:
        if not (view.for_nodes or (view.for_installer and include_installer)):
            continue
        if is_outside_client_network(site, view) and (not view.is_responsive or is_cluster_domain_unserved(site, view)):
            yield make_skip_finding(
                view.resolver,
                f"{view.host.name} is outside the machine network, and gets no answers from the nodes' resolver "
                f"{view.resolver}.",
                ADD_VANTAGE,
            )
        elif not view.is_responsive:
            yield causes.make_error_or_skip(
                make_resolver_key(view),
                view.resolver,
                f"The resolver {view.label} does not answer.",
                format_list(map(format_answer, view.answers.values())),
                "Run dns.resolver for details.",
            )


def report_uncovered_names(causes: Causes, names: list[str]) -> Iterator[Finding]:
    """Yield a skip for `names`, which cannot be resolved from the files in preflight_files."""
    if not names:
        return
    subject = format_list(names)
    cause_keys = (f"zone:{names[0]}", f"files:{FILES}:named", f"files:{FILES}:dnsmasq")
    summary = "Some names may come from a zone, file or option that was not read."
    yield causes.make_dependency_skip(subject, *cause_keys) or make_skip_finding(subject, summary, ADD_FILES)


def are_resolvers_inferred_outside(site: Site, views: list[ResolverView]) -> bool:
    """Return whether `views` are only the resolvers of hosts outside the machine network, which nodes may not use."""
    return site.dns.are_resolvers_inferred and all(site.is_on_machine_network(view.host) is False for view in views)


def format_record_remedy(site: Site, records: list[ExpectedRecord], views: list[ResolverView]) -> str:
    owners = site.zones.find_owners(records[0].name, views)
    zone = owners[0].find_zone(records[0].name) if owners else None
    if owners and owners[0].server.daemon.name == "dnsmasq":
        locations = [
            existing_record.location
            for record in records
            for existing_record in owners[0].get_records(record.name, record.type, "CNAME")
        ]
        if locations:
            action = f"replace {format_list(locations)} with this"
        else:
            action = f"add this to {owners[0].server.daemon.config[0]}"
        instruction = f"On {owners[0].host.name}, {action}, and restart dnsmasq:"
        return "\n".join([instruction, *(line for record in records for line in _format_dnsmasq_lines(record))])
    if zone and zone.file and zone.type == "primary":
        instruction = f"On {owners[0].host.name}, set this in {zone.file}, increment the serial and reload named:"
    elif owners:
        instruction = f"On {owners[0].host.name}, add a zone that contains:"
    else:
        instruction = f"In the zone that {format_list(view.resolver for view in views)} serves or forwards to, set:"
    lines = [instruction]
    for record in records:
        trailing_dot = "." if record.type == "PTR" else ""
        lines += [f"{record.name}. IN {record.type} {value}{trailing_dot}" for value in record.values]
    return "\n".join(lines)


def _format_dnsmasq_lines(record: ExpectedRecord) -> list[str]:
    if record.type == "PTR":
        return [f"ptr-record={record.name},{value}" for value in record.values]
    if record.name.startswith("*."):
        return [f"address=/{record.name[2:]}/{value}" for value in record.values]
    return [f"host-record={record.name},{value}" for value in record.values]


def build_cluster_records(site: Site) -> list[ExpectedRecord]:
    """Return all records that the cluster requires, or [] if any of their addresses is unknown or inferred."""
    targets = [(name.record, site.dns.get_planned_addresses(name.key)) for name in site.dns.names]
    if site.dns.nodes_need_records:
        if not site.active_nodes or any(node.inferred for node in site.active_nodes):
            return []
        targets += [(node.fqdn, node.addresses) for node in site.active_nodes]
    if not all(addresses for _, addresses in targets):
        return []
    return [record for name, addresses in targets for record in build_address_records(name, addresses)]


def get_client_addresses(site: Site, views: list[ResolverView]) -> list[str]:
    """Return the source addresses by which BIND selects the views that gave the answers of `views`."""
    addresses = []
    if any(view.for_nodes for view in views):
        addresses.append(site.get_client_address(site.plan.families[0]))
    addresses += [view.host.addresses[0].address for view in views if not view.for_nodes and view.host.addresses]
    return remove_duplicates(filter(None, addresses))


def _choose_new_zone(site: Site, record: ExpectedRecord, views: list[ResolverView]) -> str:
    """Return the zone to create for `record` if the server has none.

    A new zone shadows all upstream names under it. So it is the cluster's domain or the enclosing reverse zone
    only if nothing is known to resolve there; otherwise it is the record's own name.
    """
    parent_zone = get_enclosing_zone(record.name) if record.type == "PTR" else site.plan.domain
    is_wider_than_network = record.type == "PTR" and any(
        parse_network(network).prefixlen > (24 if get_address_family(network) == 4 else 64) for network in site.networks
    )
    # An upstream dnsmasq returns NXDOMAIN even for a name that has subdomains.
    forwarders = [
        normalize_address(address)
        for hosted in site.zones.find_resolver_servers(views)
        for address in hosted.server.forwarders
    ]
    has_private_forwarder = any(not address or not parse_address(address).is_global for address in forwarders)
    soa_answers = [view.get_answer(parent_zone, "SOA") for view in views]
    is_unknown_upstream = all(
        answer.authoritative or (answer.status != "NOERROR" and not has_private_forwarder) for answer in soa_answers
    )
    has_records = any(
        answer.values
        for view in views
        for question, answer in view.answers.items()
        if question.type != "SOA" and is_in_domain(question.name, parent_zone)
    )
    if is_in_domain(record.name, parent_zone) and is_unknown_upstream and not (is_wider_than_network or has_records):
        return parent_zone
    return record.name.removeprefix("*.")


def build_record_fix(
    site: Site, records: list[ExpectedRecord], views: list[ResolverView], on_request: bool = False
) -> Fix | None:
    if not records or any(PLACEHOLDER in record.values for record in records):
        return None
    owners = site.zones.find_owners(records[0].name, views)
    # Records on other servers are reported again after this repair.
    owned_records = [record for record in records if site.zones.find_owners(record.name, views) == owners]
    clients = get_client_addresses(site, views)
    edits = [
        SetRecord(**asdict(record), zone=_choose_new_zone(site, record, views), clients=clients)
        for record in owned_records
    ]
    return Fix(
        remove_duplicates(hosted.host.name for hosted in owners),
        edits,
        on_request,
        by_update=not any(hosted.is_primary_for(records[0].name) for hosted in owners),
    )


def build_forwarding_fix(
    site: Site, views: list[ResolverView], peers: list[str], records: list[ExpectedRecord]
) -> Fix | None:
    """Return a fix that makes the resolvers of `views` forward to `peers`, which have `records`.

    A resolver that is itself primary for the zone gets the records instead.
    """
    name = records[0].name if records else f"api.{site.plan.domain}"
    hosts = [hosted.host.name for hosted in site.zones.find_resolver_servers(views) if not hosted.is_primary_for(name)]
    if not hosts:
        return build_record_fix(site, records, views) if site.zones.find_resolver_servers(views) else None
    # Each PTR name is forwarded separately, since another server may have the rest of the reverse zone.
    test_names = {record.name: record.name for record in records if record.type == "PTR"}
    if not test_names:
        test_names = {site.plan.domain: f"api.{site.plan.domain}"}
    clients = get_client_addresses(site, views)
    edits = [AddForwarder(zone, peers, test_name, clients) for zone, test_name in test_names.items()]
    return Fix(remove_duplicates(hosts), edits)


def format_record_locations(site: Site, name: str, *record_types: str) -> str:
    """Return " [host:file:line, ...]" for the records of `name` in the servers' files, or "" if there are none."""
    locations = [
        f"{hosted.host.name}:{record.location}"
        for hosted in site.zones.servers
        for record in hosted.get_records(name, *record_types)
    ]
    return f" [{format_list(locations)}]" if locations else ""


def is_unusable_address(address: str) -> bool:
    return parse_address(address).is_loopback or parse_address(address).is_unspecified
