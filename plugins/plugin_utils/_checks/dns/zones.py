"""The check of the DNS servers' configuration and zone files."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._addresses import get_reverse_name, is_in_domain
from ....module_utils._models.dns import Record, Zone, select_view
from ....module_utils._models.dns_access import find_view_uncertainty
from ....module_utils._parsing.source import SourceMessage
from ..._evidence.model import DnsAnswer, DnsQuestion
from ..._plan.model import FILES
from ..._site.inputs import ADD_FILES
from ..._site.site import Site
from ..._site.zones import HostedDnsServer
from ..access import (
    make_files_key,
    make_host_error_finding,
    make_privilege_skip,
    make_read_error_finding,
    make_unused_file_skip,
)
from ..check import NOT_NEEDED, check
from ..finding import FAIL, WARN, Causes, Finding, format_list, make_pass_finding, make_skip_finding
from .requirements import require_served_zones, require_zones


@check(
    "dns.zone",
    title="The zone files are valid, and are what the server has loaded",
    reason="A zone with one invalid line is not loaded at all, an edit has no effect until a reload, and a name "
    "without its trailing dot gets the zone's origin appended. Only zones that contain the cluster's names are "
    "checked. A missing dot that affects no name of this cluster is a warning.",
    remedy="Correct the line, increment the serial and reload the server.",
    requirements=(require_zones, require_served_zones),
    coverage_group=NOT_NEEDED,
)
def check_zone_files(site: Site, causes: Causes) -> Iterator[Finding]:
    hosts = site.get_hosts(site.plan.hosts.dns_servers)
    if not hosts:
        yield make_skip_finding(
            site.plan.domain,
            "No DNS server's files were read.",
            ADD_FILES if site.plan.offline else "Add the host to the inventory group dns_servers.",
        )
    for host in hosts:
        if error_finding := make_host_error_finding(causes, "dns", host, "dns_servers"):
            yield error_finding
        elif not host.dns_servers:
            yield make_skip_finding(
                host.name,
                f"Neither BIND nor dnsmasq was found on {host.name}.",
                "Set preflight_named_config or preflight_dnsmasq_config.",
            )
    for hosted in site.zones.servers:
        yield from _evaluate_server(site, causes, hosted)
    for host in hosts:
        for server in host.dns_servers:
            if not server.daemon.validation_error and not server.daemon.read_error:
                yield from map(make_unused_file_skip, server.daemon.unused)


def _evaluate_server(site: Site, causes: Causes, hosted: HostedDnsServer) -> Iterator[Finding]:
    host = hosted.host
    daemon = hosted.server.daemon
    load_error = daemon.validation_error
    # The daemon's validator does not run on file copies, so a syntax error there counts as a validation error.
    if not load_error and host.name == FILES and daemon.read_error and daemon.read_error.location.line:
        load_error = daemon.read_error
    if load_error:
        cause_keys = [make_files_key(host, daemon)]
        if daemon.running is False:
            cause_keys.append(f"dns:stopped:{host.name}")
        yield _make_load_error_finding(hosted, f"the configuration of {daemon.name}", load_error, cause_keys)
        return
    if daemon.outdated:
        yield Finding(
            WARN,
            f"{host.name}:{daemon.outdated.location}",
            f"A newer named would not start: {daemon.outdated.message}.",
            expected="a configuration that all BIND releases load",
            observed=str(daemon.outdated),
            remedy="Remove that line, which no longer has an effect.",
        )
    if read_error_finding := make_read_error_finding(causes, host, daemon):
        yield read_error_finding
        return
    zones = site.zones.get_primary_zones(hosted)
    if not zones:
        summary = f"{hosted.label} is primary for none of the cluster's names."
        yield make_skip_finding(host.name, summary, "Add the primary server to dns_servers.")
        return
    client_address = site.get_client_address(site.plan.families[0]) or hosted.address
    view_uncertainty = find_view_uncertainty(hosted.server, client_address)
    for zone in zones:
        for finding in _evaluate_zone(site, hosted, zone):
            yield finding.downgrade_if_uncertain(view_uncertainty)
    if host.name == FILES:
        for uncertainty in hosted.server.uncertainties:
            summary = f"The answers of named cannot be derived from the files: {uncertainty}."
            yield make_skip_finding(f"{host.name}:{uncertainty.location}", summary, "Check that line by hand.")


def _evaluate_zone(site: Site, hosted: HostedDnsServer, zone: Zone) -> list[Finding]:
    subject = f"{hosted.host.name}:{zone.file or zone.name}"
    is_copy = hosted.host.name == FILES
    if zone.denied:
        return [make_privilege_skip(hosted.host, "Reading the zone files")]
    if not zone.loaded and is_copy:
        return [make_skip_finding(subject, f"The file of the zone at {zone.location} was not given.", ADD_FILES)]
    if not zone.loaded:
        return [make_skip_finding(subject, "The zone has no text file.")]
    if zone.read_error and zone.accepted:
        summary = f"named accepts the zone, but this collection could not parse it: {zone.read_error}."
        return [make_skip_finding(subject, summary, "Report it.")]
    # Prefer the validator's message, unless only the parser's may have a line number.
    load_error = zone.read_error
    if zone.validation_error and (zone.validation_error.location.line or not zone.read_error):
        load_error = zone.validation_error
    if load_error:
        cause_keys = [f"zone:{name}" for name in site.zones.required_names if hosted.find_zone(name) is zone]
        return [_make_load_error_finding(hosted, f"the zone {zone.name}", load_error, cause_keys)]
    findings = [*_find_missing_dots(site, hosted, zone), *_compare_with_served_zone(site, hosted, zone)]
    summary = f"No error was found in {zone.file}." if is_copy else f"{zone.file} loads."
    return findings or [make_pass_finding(subject, summary)]


def _make_load_error_finding(
    hosted: HostedDnsServer, label: str, load_error: SourceMessage, cause_keys: list[str]
) -> Finding:
    return Finding(
        FAIL,
        f"{hosted.host.name}:{load_error.location}",
        f"On {hosted.host.name}, {label} does not load, so its names are not served, or will be gone after a restart.",
        expected="files that load",
        observed=str(load_error),
        remedy=f"Correct {load_error.location} on {hosted.host.name}, then reload {hosted.server.daemon.name}.",
        cause_keys=cause_keys,
    )


def _infer_intended_name(name: str, zone: Zone, base_domain: str, is_target: bool) -> str:
    """Return `name` without the origin of `zone` if it looks like an FQDN that lacked its trailing dot, else ""."""
    stem = name.removesuffix("." + zone.name)
    if not zone.name or stem == name:
        return ""
    # A record's target is never a host under .arpa.
    is_arpa_target = is_target and zone.name.endswith(".arpa")
    return stem if is_in_domain(stem, zone.name) or is_in_domain(stem, base_domain) or is_arpa_target else ""


def _find_missing_dots(site: Site, hosted: HostedDnsServer, zone: Zone) -> Iterator[Finding]:
    required_names = set(site.zones.required_names)
    critical_names = required_names - set(map(get_reverse_name, site.plan.api_addresses))
    for node in site.nodes:
        if node.inferred:
            critical_names -= {node.fqdn, *map(get_reverse_name, node.addresses)}
    cases_by_status: dict[str, list[tuple[Record, str, str]]] = {}
    for record in zone.records:
        names = [(record.name, False)]
        # A CNAME in a reverse zone has a target under .arpa by design (RFC 2317).
        if record.type == "PTR" or (record.type == "CNAME" and not zone.name.endswith(".arpa")):
            names.append((record.value, True))
        for actual_name, is_target in names:
            intended_name = _infer_intended_name(actual_name, zone, site.plan.base_domain, is_target)
            owner_name = record.name if is_target else intended_name
            if intended_name and (owner_name in required_names or is_in_domain(intended_name, site.plan.domain)):
                # Another record may have the intended name, spelled correctly.
                is_fatal = owner_name in critical_names and (
                    is_target or not hosted.get_records(intended_name, record.type)
                )
                cases_by_status.setdefault(FAIL if is_fatal else WARN, []).append((record, actual_name, intended_name))
    for status, cases in cases_by_status.items():
        intended_names = [intended_name for _, _, intended_name in cases]
        line_numbers = format_list(record.location.line for record, _, _ in cases)
        yield Finding(
            status,
            f"{hosted.host.name}:{cases[0][0].location}",
            f"In {zone.file}, the trailing dot is missing after {format_list(intended_names)}, so the "
            "zone's origin is appended.",
            expected=format_list(f"{name}." for name in intended_names),
            observed="\n".join(f"{record.location}: {actual_name}" for record, actual_name, _ in cases[:8]),
            remedy=f"Add the dot on line {line_numbers}, increment the serial and reload named.",
        )


def _compare_with_served_zone(site: Site, hosted: HostedDnsServer, zone: Zone) -> Iterator[Finding]:
    """Report a `zone` whose file differs from the server's answers. The records of dnsmasq have no zone name."""
    if select_view(hosted.server.views, hosted.address) != hosted.view:
        return
    answers = {
        answer.question: answer for answer in hosted.host.dns if answer.resolver == hosted.address and answer.responded
    }
    differences = []
    soa = answers.get(DnsQuestion(zone.name, "SOA"))
    if soa and soa.values and soa.authoritative:
        served_serial = int(soa.values[0].split()[2])
        # Serial numbers wrap around (RFC 1982).
        if zone.serial is not None and 0 < (zone.serial - served_serial) % 2**32 < 2**31:
            differences.append(f"the file has serial {zone.serial}, the server {served_serial}")
    if not zone.dynamic:
        for name in site.zones.required_names:
            if hosted.find_zone(name) is zone:
                differences += _describe_stale_records(site, hosted, zone, name, answers)
    if differences and (zone.name or hosted.server.daemon.changed_since_start):
        action = f"increment the serial and run:\nrndc reload {zone.name}" if zone.name else "restart dnsmasq."
        yield Finding(
            FAIL,
            f"{hosted.host.name}:{zone.file}",
            f"{zone.file} is newer than what {hosted.label} serves.",
            expected="answers that match the file",
            observed="\n".join(differences[:8]),
            remedy=f"On {hosted.host.name}, {action}",
        )


def _describe_stale_records(
    site: Site, hosted: HostedDnsServer, zone: Zone, name: str, answers: dict[DnsQuestion, DnsAnswer]
) -> Iterator[str]:
    for record in hosted.get_records(name, "A", "AAAA", "PTR"):
        answer = answers.get(DnsQuestion(site.zones.expand_wildcard(name), record.type))
        if not answer or (answer.status == "REFUSED" and not hosted.server.daemon.changed_since_start):
            continue
        # dnsmasq serves only one of several definitions of a name, so any of their values is current.
        candidates = [record] if zone.name else hosted.get_records(name, record.type)
        if not any(candidate.value in answer.values for candidate in candidates):
            served_values = format_list(answer.values, answer.status)
            yield f"{record.location} has {name} {record.value}, the server {served_values}"
