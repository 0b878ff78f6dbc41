"""Checks of the DNS records with which OVN answers queries before they reach a resolver."""

from __future__ import annotations

import json
import shlex
from collections.abc import Iterator
from typing import Callable, NamedTuple

from ....module_utils._addresses import normalize_name, remove_duplicates
from ....module_utils._probes.ovn import NEUTRON_OWNER_KEY, DnsRow, LogicalSwitch, parse_record_addresses
from ..._desired.fix import Fix
from ..._desired.platform import EditOvnRecords
from ..._evidence import openstack
from ..._evidence.model import DnsQuestion, HostEvidence
from ..._site.dns import RECORD_TYPES
from ..._site.site import Site
from ..access import make_privilege_skip, make_probe_error_finding
from ..check import ObservationContext, Requirements, check
from ..dns.requirements import require_edns_comparison
from ..finding import FAIL, WARN, Causes, Finding, format_list, make_pass_finding, make_skip_finding
from ..openstack.access import make_neutron_fix, report_access_failure
from ..requirements import query_hosts

_DATABASE_KEY = "ovn:database"


class _ExpectedAddresses(NamedTuple):
    # The addresses that a repair sets.
    desired: list[str]
    # All addresses that are correct. Empty if they are unknown.
    valid: list[str]


def _make_applies_predicate(check_id: str) -> Callable[[Site], object]:
    return lambda site: (
        site.plan.hosts.ovn
        or site.plan.ovn_switch
        or (check_id in site.plan.explicit_check_ids and site.openstack.applies)
    )


def _require_databases(site: ObservationContext) -> Requirements:
    if site.plan.hosts.ovn and not site.plan.ovn_switch:
        yield from (openstack.NETWORKS, openstack.PORTS)
    if site.openstack.lookup:
        yield from query_hosts(site.plan.hosts.ovn, site.openstack.lookup)


def _require_upstream_answers(site: ObservationContext) -> Requirements:
    if site.plan.hosts.ovn:
        yield require_edns_comparison


def _get_switch_or_failure(site: Site, causes: Causes) -> tuple[HostEvidence, LogicalSwitch] | Finding:
    """Return the cluster's logical switch with the host that read it, or a finding that explains its absence."""
    plan = site.plan
    view = site.openstack
    if not plan.hosts.ovn:
        remedy = "Add a host to the inventory group ovn_central."
        return make_skip_finding(plan.domain, "OVN's databases were not read.", remedy)
    if not view.switch_name:
        failure = report_access_failure(site, causes, openstack.NETWORKS) if view.applies else None
        summary = "The cluster's logical switch is unknown, or does not exist yet."
        return failure or make_skip_finding(plan.domain, summary, "Set preflight_ovn_switch.")
    if not view.switches:
        errors = (make_probe_error_finding(causes, host, "switches") for host in site.get_hosts(plan.hosts.ovn))
        return next(filter(None, errors), make_skip_finding(plan.domain, "OVN's databases were not read."))
    host, switch = view.switches[0]
    if switch.denied:
        return make_privilege_skip(host, "Reading OVN's databases")
    if switch.problem:
        summary = "The northbound database could not be read."
        remedy = "Start the database, or set preflight_ovn_command_prefix or preflight_ovn_northbound."
        return causes.make_error_or_skip(_DATABASE_KEY, host.name, summary, switch.problem, remedy)
    if not switch.id:
        summary = f"OVN has {len(switch.matches) or 'no'} logical switches named {view.switch_name}."
        remedy = "Correct preflight_ovn_switch."
        return causes.make_error_or_skip(_DATABASE_KEY, view.switch_name, summary, format_list(switch.matches), remedy)
    return host, switch


def _build_expected_records(site: Site) -> dict[str, _ExpectedAddresses]:
    plan = site.plan
    internal = plan.api_int_addresses
    if plan.has_vips:
        # Inside the network, api may resolve to the VIP instead of the floating IP.
        api = _ExpectedAddresses(internal, remove_duplicates(plan.api_addresses + internal))
    else:
        api = _ExpectedAddresses(plan.api_addresses, remove_duplicates(plan.api_addresses))
    return {f"api.{plan.domain}": api, f"api-int.{plan.domain}": _ExpectedAddresses(internal, internal)}


def _make_ovn_fix(host: HostEvidence, switch: LogicalSwitch, records: dict[str, list[str]], row_id: str = "") -> Fix:
    return Fix([host.name], [EditOvnRecords(switch.id, switch.question.access, records, row_id)])


@check(
    "ovn.dns_sync",
    title="The cluster's OVN records have reached the southbound database",
    reason="OVN answers only from the southbound database. Fails if a record under the cluster domain is on the "
    "logical switch but not in the southbound database, or if api or api-int exists only in a DNS row that is not "
    "attached to a switch.",
    remedy="Attach the row to the switch, or repair ovn-northd.",
    requirements=(_require_databases,),
    applies=_make_applies_predicate("ovn.dns_sync"),
    live=True,
)
def check_dns_sync(site: Site, causes: Causes) -> Iterator[Finding]:
    result = _get_switch_or_failure(site, causes)
    if isinstance(result, Finding):
        yield result
        return
    host, switch = result
    served_names = {name for row in switch.rows if row.attached for name in row.records}
    unserved_names = set(_build_expected_records(site)) - served_names
    detached_rows = [row for row in switch.rows if not row.attached and unserved_names.intersection(row.records)]
    findings = [_make_detached_row_finding(site, host, switch, row) for row in detached_rows[:1]]
    findings += _compare_southbound(causes, host, switch)
    yield from findings
    if not findings:
        summary = "The switch's records are in the southbound database, and no DNS row of the cluster is detached."
        yield make_pass_finding(switch.matches[0], summary)


def _make_detached_row_finding(site: Site, host: HostEvidence, switch: LogicalSwitch, row: DnsRow) -> Finding:
    expected = {name: addresses for name, addresses in _build_expected_records(site).items() if name in row.records}
    actual = {name: parse_record_addresses(row.records[name]) for name in expected}
    are_addresses_valid = all(valid and set(actual[name]) <= set(valid) for name, (_, valid) in expected.items())
    # Attaching the row would also activate its other records, which have not been checked.
    has_unchecked_records = len(expected) != len(row.records) or row.has_other_keys
    desired_records = {name: desired for name, (desired, _) in expected.items() if desired}
    fix = None
    if are_addresses_valid and (row.owner == NEUTRON_OWNER_KEY or not has_unchecked_records):
        fix = _make_ovn_fix(host, switch, actual, row.id)
    elif desired_records:
        fix = _make_ovn_fix(host, switch, desired_records)
    return Finding(
        FAIL,
        row.id,
        f"The DNS row with {format_list(expected)} is not attached to a switch, so OVN never answers from it.",
        expected=f"the row attached to {switch.matches[0]}",
        observed=format_list(f"{name} {row.records[name]}" for name in expected),
        remedy=f"If all its records are correct, run on {host.name}:\n"
        f"ovn-nbctl add Logical_Switch {switch.id} dns_records {row.id}",
        fix=fix,
        cause_keys=[f"ovn:{name}" for name in expected],
    )


def _compare_southbound(causes: Causes, host: HostEvidence, switch: LogicalSwitch) -> Iterator[Finding]:
    if switch.southbound is None:
        summary = "The southbound database could not be read."
        remedy = "Start the database, or set preflight_ovn_southbound."
        yield causes.make_error_or_skip("ovn:southbound", host.name, summary, switch.southbound_problem, remedy)
        return
    northbound = {record for row in switch.rows if row.attached for record in row.records.items()}
    southbound = {record for records in switch.southbound for record in records.items()}
    if differences := sorted(northbound ^ southbound):
        names = format_list(name for name, _ in differences)
        yield Finding(
            FAIL,
            switch.matches[0],
            f"{names} differs between the northbound and southbound databases, so OVN returns stale answers.",
            expected="the same records in both databases",
            observed=format_list(
                f"{'north' if record in northbound else 'south'}bound only: {' '.join(record)}"
                for record in differences
            ),
            remedy="Check that ovn-northd is running and connected to both databases. Do not edit the southbound "
            "database: ovn-northd reverts such edits.",
        )


@check(
    "ovn.dns_records",
    title="OVN or the upstream resolver returns the correct addresses for api and api-int",
    reason="OVN answers an instance's plain UDP queries from its switch's records. Fails if a record has a wrong "
    "address, or exists only under a key that never matches (upper case or a trailing dot). Fails if api-int is "
    "neither in OVN nor upstream; this is only a warning if the cluster has VIPs and its nodes serve the name "
    "themselves, or if upstream could not be queried. Warns about a record that was added manually to the DNS row "
    "that Neutron maintains.",
    remedy="Set the record in a separate row, which Neutron's sync does not modify, or correct the port's dns_name.",
    requirements=(_require_databases, _require_upstream_answers),
    applies=_make_applies_predicate("ovn.dns_records"),
    live=True,
)
def check_dns_records(site: Site, causes: Causes) -> Iterator[Finding]:
    result = _get_switch_or_failure(site, causes)
    if isinstance(result, Finding):
        yield result
        return
    host, switch = result
    for name in _build_expected_records(site):
        yield causes.make_dependency_skip(name, f"ovn:{name}") or _evaluate_record(site, host, switch, name)


def _evaluate_record(site: Site, host: HostEvidence, switch: LogicalSwitch, name: str) -> Finding:
    desired, valid = _build_expected_records(site)[name]
    attached_rows = [row for row in switch.rows if row.attached]
    rows = [row for row in attached_rows if name in row.records]
    fix = _make_ovn_fix(host, switch, {name: desired}) if desired else None
    record = shlex.quote(f"records:{json.dumps(name)}={json.dumps(' '.join(desired) or 'ADDRESS')}")
    remedy = (
        f"On {host.name}, create a separate row for it:\n"
        f"ovn-nbctl -- --id=@d create DNS {record} -- add Logical_Switch {switch.id} dns_records @d"
    )
    if not rows:
        if bad_keys := [key for row in attached_rows for key in row.records if normalize_name(key) == name]:
            summary = f"The OVN key {bad_keys[0]} can never match: keys must be lower case, without a trailing dot."
            return Finding(FAIL, name, summary, expected=name, observed=format_list(bad_keys), remedy=remedy, fix=fix)
        if name.startswith("api."):
            return make_pass_finding(name, f"OVN passes queries for {name} to the resolver.")
        return _evaluate_upstream(site, switch, name, remedy, fix)
    for row in rows:
        addresses = parse_record_addresses(row.records[name])
        if not addresses or (valid and set(addresses) - set(valid)):
            return _make_stale_record_finding(site, switch, name, row, fix)
    addresses = parse_record_addresses(rows[0].records[name])
    if all(row.owner == NEUTRON_OWNER_KEY for row in rows) and name not in switch.ports:
        return Finding(
            WARN,
            name,
            f"{name} was added manually to Neutron's row, so Neutron's next sync removes it.",
            expected="a separate row",
            observed=f"the row {rows[0].id}",
            remedy=remedy,
            fix=_make_ovn_fix(host, switch, {name: addresses}),
        )
    if not valid:
        summary = f"OVN answers {format_list(addresses)}, but the expected address is unknown."
        return make_skip_finding(name, summary, "Set preflight_api_address.")
    return make_pass_finding(name, f"OVN answers {format_list(addresses)} for {name}.")


def _evaluate_upstream(site: Site, switch: LogicalSwitch, name: str, remedy: str, fix: Fix | None) -> Finding:
    """Evaluate the nodes' resolvers for `name`, which is not in OVN. Queries with EDNS bypass OVN."""
    desired, valid = _build_expected_records(site)[name]
    views = [] if site.dns.are_resolvers_inferred else site.dns.node_views
    questions = [DnsQuestion(name, RECORD_TYPES[family], edns=True) for family in site.plan.families]
    addresses_by_view = []
    for view in views:
        answers = filter(None, map(view.answers.get, questions))
        addresses_by_view.append([address for answer in answers for address in answer.values])
    wrong_addresses = remove_duplicates(
        address for addresses in addresses_by_view for address in addresses if valid and address not in valid
    )
    if views and all(addresses_by_view) and not wrong_addresses:
        return make_pass_finding(name, f"OVN passes queries for {name} to the resolver, which resolves it.")
    if wrong_addresses:
        summary = f"{name} is not in OVN, and the resolver returns {format_list(wrong_addresses)} for it."
    elif views:
        summary = f"{name} is not in OVN, and does not resolve at {format_list(view.resolver for view in views)}."
    else:
        summary = f"{name} is not in OVN, and the nodes' resolver could not be queried."
    if not site.plan.needs_api_int:
        summary += " From their first boot, the nodes depend on their local DNS server for it."
    return Finding(
        FAIL if views and site.plan.needs_api_int else WARN,
        name,
        summary,
        expected=format_list(desired, "the API's address"),
        observed=f"no such key on {switch.matches[0]}",
        remedy=remedy,
        fix=fix,
    )


def _make_stale_record_finding(site: Site, switch: LogicalSwitch, name: str, row: DnsRow, fix: Fix | None) -> Finding:
    observed = f"{row.records[name]} in the row {row.id}"
    remedy = f"Run:\novn-nbctl remove DNS {row.id} records {name}"
    if name in switch.ports and row.owner == NEUTRON_OWNER_KEY:
        # Neutron would recreate the record, so the port must be changed instead.
        port_id = switch.ports[name]
        cloud = site.openstack.cloud
        is_port_visible = cloud and any(port.id == port_id for port in cloud.ports)
        observed += f", from the port {port_id}"
        remedy = f"The record comes from a port's dns_name. Run:\nopenstack port set --dns-name '' {port_id}"
        fix = make_neutron_fix(site, unnamed_ports=[port_id]) if is_port_visible else None
    addresses = format_list(parse_record_addresses(row.records[name]), "no address")
    summary = f"OVN answers {name} with {addresses}, regardless of the resolver's records."
    expected = format_list(_build_expected_records(site)[name].valid)
    return Finding(FAIL, name, summary, expected=expected, observed=observed, remedy=remedy, fix=fix)
