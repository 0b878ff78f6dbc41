"""Detects the DNS caches and secondaries that still return the answer from before a repair."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from ...module_utils._addresses import is_in_domain
from ...module_utils._dns.desired import DesiredRecord
from ...module_utils._json import from_json
from .._checks.abbreviations import record_abbreviations
from .._checks.attribution import NodeIndex
from .._checks.dns.common import format_answer
from .._checks.finding import FAIL, WARN, Finding, format_list
from .._evidence.model import DnsAnswer
from .._site.site import Site
from .result import CHANGED
from .steps import CompletedRepair


class _StaleAnswer(NamedTuple):
    record: DesiredRecord
    answer: DnsAnswer


def replace_stale_answers(site: Site, completed: list[CompletedRepair]) -> tuple[Site, list[Finding]]:
    """Return a copy of `site` in which stale answers have the repaired values, and a finding for each stale resolver.

    No further edit would change those answers, so the checks must not report them as errors to repair.
    """
    repairs = [
        repair
        for repair in completed
        if repair.step.role == "fix_dns" and repair.result.status == CHANGED and not repair.result.refused
    ]
    if not repairs:
        return site, []
    # The original evidence keeps the observed answers.
    copies = {name: replace(host, dns=list(map(replace, host.dns))) for name, host in site.evidence.items()}
    site = Site(site.plan, copies)
    stale_answers = [*_find_stale_records(site, repairs), *_find_cached_nxdomains(site, repairs)]
    groups: dict[tuple[str, str], list[_StaleAnswer]] = {}
    for stale in stale_answers:
        groups.setdefault((_get_check_id(site, stale.record), stale.answer.resolver), []).append(stale)
    with record_abbreviations() as abbreviations:
        findings = [_build_finding(site, check_id, resolver, group) for (check_id, resolver), group in groups.items()]
        findings = NodeIndex(site.nodes).assign_nodes(findings, abbreviations)
    for group in groups.values():
        for record, answer in group:
            answer.status = "NOERROR"
            answer.values = record.values
    return Site(site.plan, site.evidence), findings


def _list_answers(site: Site) -> list[DnsAnswer]:
    return [answer for host in site.evidence.values() for answer in host.dns]


def _find_stale_records(site: Site, repairs: list[CompletedRepair]) -> Iterator[_StaleAnswer]:
    """Yield the outdated answers for the records of `repairs`, from servers that were not edited."""
    records = [from_json(DesiredRecord, data) for repair in repairs for data in repair.step.desired.get("records", [])]
    edited_hosts = site.get_hosts([repair.step.host for repair in repairs if not repair.step.by_update])
    edited_addresses = {entry.address for host in edited_hosts for entry in host.addresses}
    for answer in _list_answers(site):
        if answer.resolver in edited_addresses:
            continue
        record = next((record for record in records if _is_answer_for(site, record, answer)), None)
        if record and _is_stale(site, record, answer):
            yield _StaleAnswer(record, answer)


def _find_cached_nxdomains(site: Site, repairs: list[CompletedRepair]) -> Iterator[_StaleAnswer]:
    """Yield the cached NXDOMAIN answers of resolvers to which `repairs` added a forwarder for the name."""
    for repair in repairs:
        for forwarder in repair.step.desired.get("forwarders", []):
            host = site.evidence[repair.step.host]
            upstream_values = {
                answer.question: answer.values
                for answer in host.dns
                if answer.resolver in forwarder["servers"] and answer.values
            }
            for answer in _list_answers(site):
                question = answer.question
                is_cached = answer.status == "NXDOMAIN" and answer.ttl and not answer.authoritative
                is_forwarded = host.has_address(answer.resolver) and question.name == forwarder["test_name"]
                if is_cached and is_forwarded and question in upstream_values:
                    yield _StaleAnswer(DesiredRecord(question.name, question.type, upstream_values[question]), answer)


def _is_answer_for(site: Site, record: DesiredRecord, answer: DnsAnswer) -> bool:
    if record.type != answer.question.type:
        return False
    samples = next((name.samples for name in site.dns.names if name.record == record.name), (record.name,))
    return answer.question.name in samples


def _is_stale(site: Site, record: DesiredRecord, answer: DnsAnswer) -> bool:
    """Return whether `answer` is an old copy from the zone of `record`.

    A negative answer from another zone is not, because that resolver will never return the record.
    """
    if record.is_satisfied_by(answer.values) or not answer.ttl:
        return False
    answering_servers = [hosted for hosted in site.zones.servers if hosted.host.has_address(answer.resolver)]
    zones = [hosted.find_zone(record.name) for hosted in site.zones.servers]
    primary_zones = {zone.name for zone in zones if zone and zone.type == "primary"}
    if primary_zones:
        is_from_zone = answer.zone in primary_zones
    else:
        is_from_zone = "." in answer.zone and is_in_domain(record.name, answer.zone)
    is_from_primary = any(hosted.is_primary_for(record.name) for hosted in answering_servers)
    return bool(answer.values or is_from_zone) and not is_from_primary


def _get_check_id(site: Site, record: DesiredRecord) -> str:
    if record.name in site.config.platform_api_hosts:
        return "vsphere.dns"
    check_ids = (name.check for name in site.dns.names if name.record == record.name)
    return next(check_ids, "dns.ptr" if record.type == "PTR" else "dns.node")


def _build_finding(site: Site, check_id: str, resolver: str, group: list[_StaleAnswer]) -> Finding:
    names = format_list(stale.record.name for stale in group)
    if any(stale.answer.authoritative for stale in group):
        # A cache expires, but a secondary may never receive the zone.
        status = FAIL
        duration = "until it next transfers the zone"
        remedy = f"Transfer the zone to {resolver}, and check that the primary allows it; then run preflight again."
    else:
        status = WARN
        seconds = max(stale.answer.ttl or 0 for stale in group)
        duration = f"for up to {seconds} s more"
        remedy = f"Wait {seconds} s, or flush the cache of {resolver}; then run preflight again."
    source = next(host for host in site.evidence.values() if any(answer is group[0].answer for answer in host.dns))
    return Finding(
        status,
        names,
        f"{names} is repaired, but {resolver} gives the old answer {duration}.",
        expected=format_list(value for stale in group for value in stale.record.values),
        observed=f"{resolver}: {format_list(format_answer(stale.answer) for stale in group)}",
        remedy=remedy,
        uncertainty=f"The resolver {resolver} still gives the old answer. {remedy}",
        blocks_ready=True,
        source=source.name,
        id=check_id if check_id in site.plan.checks else site.plan.checks[0],
    )
