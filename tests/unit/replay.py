"""Runs a selection of checks again, answering their queries from the evidence of a finished run.

Only the queried evidence is provided, so an undeclared requirement changes the check's findings.
"""

from dataclasses import replace

from ansible_collections.groundcrew.openshift.plugins.module_utils._dhcp.offers import DhcpClient
from ansible_collections.groundcrew.openshift.plugins.module_utils._json import get_field_name
from ansible_collections.groundcrew.openshift.plugins.module_utils._observer import HOST_RESOLVERS
from ansible_collections.groundcrew.openshift.plugins.module_utils._probes.catalogue import PROBES
from ansible_collections.groundcrew.openshift.plugins.module_utils._probes.registry import RegistryRequest
from ansible_collections.groundcrew.openshift.plugins.module_utils._system.tcp import TcpTarget
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._checks.catalogue import (
    build_query_plan,
    evaluate_checks,
)
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._checks.finding import FIX_AND_RERUN
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._evidence import openstack
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._evidence.model import HostEvidence
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._evidence.queries import (
    KUBECONFIG,
    DnsQuery,
    ReadQuery,
    ZoneQuery,
)
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._evidence.vsphere import VM
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._observe.collector import EvidenceCollector
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._plan.model import FILES
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._plan.ovirt import ENGINE
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._site.site import Site

_PART_BY_READ_QUERY = {
    ReadQuery.BALANCER: "haproxy",
    ReadQuery.DHCP_SERVERS: "dhcp_servers",
    ReadQuery.FIREWALL: "firewall",
    ReadQuery.ENVIRONMENT: "environment",
    ZoneQuery: "dns_servers",
}
_PART_BY_QUERY_TYPE = {
    DnsQuery: "dns",
    TcpTarget: "tcp",
    DhcpClient: "dhcp",
    **{probe.question_type: probe.name for probe in PROBES.values()},
}
_CLOUD_PART_BY_FIELD = {
    "flavors": openstack.FLAVORS,
    "networks": openstack.NETWORKS,
    "subnets": openstack.NETWORKS,
    "floating_ips": openstack.FLOATING_IPS,
    "ports": openstack.PORTS,
    "groups": openstack.GROUPS,
}


class Replay(EvidenceCollector):
    def __init__(self, site, checks):
        self.recorded_evidence = site.evidence
        self.unanswered = []
        plan = replace(site.plan, checks=checks)
        evidence = {name: HostEvidence(name) for name in self.recorded_evidence}
        options = build_query_plan(Site(plan, evidence), True).options
        plan.kubeconfig = plan.kubeconfig if KUBECONFIG in options else None
        plan.engine = plan.engine if ENGINE in options else None
        super().__init__(plan, None, {}, {}, evidence)
        self.collect_evidence(build_query_plan)
        self._replay_rehearsal(self.build_site().rehearsal.build_script(options))

    def _query_host(self, name, queries, options):
        if self.plan.offline and name != FILES:
            super()._query_host(name, queries, options)
            return
        host = self.evidence[name]
        recorded_host = self.recorded_evidence[name]
        for key in ("failure", "become_failure", "contacted", "addresses", "resolver_config", "clock_offset_range"):
            setattr(host, key, getattr(recorded_host, key))
        if host.failure:
            return
        for query in queries:
            if query is not ReadQuery.ADDRESSES:
                self._replay_query(host, recorded_host, query)

    def _replay_query(self, host, recorded_host, query):
        read_part = _PART_BY_READ_QUERY.get(query if isinstance(query, ReadQuery) else type(query))
        part = read_part or _PART_BY_QUERY_TYPE[type(query)]
        if part in recorded_host.errors:
            host.errors[part] = recorded_host.errors[part]
        elif read_part:
            field_name = get_field_name(HostEvidence, part)
            setattr(host, field_name, getattr(recorded_host, field_name))
        else:
            recorded_answers = _find_answers(recorded_host, part, query)
            answers = getattr(host.answers, PROBES[part].field_name) if part in PROBES else getattr(host, part)
            answers += [answer for answer in recorded_answers if part != "dns" or answer not in answers]
            if not recorded_answers and host.name != FILES:
                self.unanswered.append(query)

    def _query_platform(self, queries):
        host = self.evidence[self.plan.hosts.installer]
        recorded_host = self.recorded_evidence[host.name]
        for query in queries:
            host.errors.update(
                {part: error for part, error in recorded_host.errors.items() if part in ("cloud", "vcenters")}
            )
            if isinstance(query, openstack.OpenstackQuery):
                omitted_fields = {name: [] for name, part in _CLOUD_PART_BY_FIELD.items() if part not in query.parts}
                host.cloud = recorded_host.cloud and replace(recorded_host.cloud, question=query, **omitted_fields)
            else:
                host.vcenters += [
                    _filter_vcenter(vcenter, query)
                    for vcenter in recorded_host.vcenters
                    if vcenter.question.endpoint.label == query.endpoint.label
                ]

    def _replay_rehearsal(self, script):
        for name, recorded_host in self.recorded_evidence.items():
            if script and recorded_host.rehearsal:
                omitted_tests = {test: None for test in ("failover", "hairpin") if not getattr(script, test)}
                paths = recorded_host.rehearsal.paths if script.paths else []
                self.evidence[name].rehearsal = replace(recorded_host.rehearsal, paths=paths, **omitted_tests)


def _find_answers(host, part, query):
    if part == "dns":
        resolvers = host.resolver_config.nameservers if query.resolver == HOST_RESOLVERS else [query.resolver]
        return [answer for answer in host.dns if answer.question == query.question and answer.resolver in resolvers]
    if part == "tcp":
        return [connection for connection in host.tcp if (connection.host, connection.port) == (query.host, query.port)]
    if part == "dhcp":
        return [probe for probe in host.dhcp if probe.client == query]
    answers = getattr(host.answers, PROBES[part].field_name)
    exact_answers = [answer for answer in answers if answer.question == query]
    if exact_answers or not isinstance(query, RegistryRequest):
        return exact_answers
    # A request without the pull secret takes the same route to the registry.
    return [
        replace(answer, question=query)
        for answer in answers
        if answer.question.images and answer.question.routes == query.routes
    ]


def _filter_vcenter(vcenter, query):
    """Return `vcenter` with only the data that `query` requests."""
    entities = vcenter.entities
    if not query.machine_names and not query.machine_folders:
        entities = [entity for entity in entities if entity.kind != VM]
    if not query.privileges:
        entities = [replace(entity, privileges=None) for entity in entities]
    if not query.tags:
        entities = [replace(entity, tags={}) for entity in entities]
    return replace(vcenter, question=query, entities=list(entities))


def evaluate_single_check(site, check):
    """Return the findings of `check` when it is the only selected check."""
    return evaluate_checks(Replay(site, [check]).build_site())


def assert_same_alone(site, findings, check):
    """Assert that `check` has the same `findings` when it runs alone, unless it depends on an earlier failure."""

    def get_rows(all_findings):
        return [
            (finding.status, finding.subject, finding.summary, finding.expected, finding.observed)
            for finding in all_findings
            if finding.id == check
        ]

    if not any(finding.id == check and finding.remedy == FIX_AND_RERUN for finding in findings):
        assert get_rows(evaluate_single_check(site, check)) == get_rows(findings)
