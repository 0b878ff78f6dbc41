"""A fake site: the real plan, collector, parsers and checks, with lookup tables instead of the network."""

import base64
import ipaddress
import json
import time
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import dns.message
import dns.rcode
import dns.rdatatype
import dns.rrset
from ansible_collections.groundcrew.openshift.plugins.module_utils import _observer
from ansible_collections.groundcrew.openshift.plugins.module_utils._boot.model import BootTrace
from ansible_collections.groundcrew.openshift.plugins.module_utils._daemons.dhcpd import config as isc
from ansible_collections.groundcrew.openshift.plugins.module_utils._daemons.haproxy import proxies
from ansible_collections.groundcrew.openshift.plugins.module_utils._daemons.haproxy import syntax as haproxy
from ansible_collections.groundcrew.openshift.plugins.module_utils._dhcp import offers as probe
from ansible_collections.groundcrew.openshift.plugins.module_utils._dns.exchange import EncodedQuery, EncodedReply
from ansible_collections.groundcrew.openshift.plugins.module_utils._http.client import RequestFailure
from ansible_collections.groundcrew.openshift.plugins.module_utils._install.directory import InstallFile, InstallFiles
from ansible_collections.groundcrew.openshift.plugins.module_utils._models.balancer import Balancer
from ansible_collections.groundcrew.openshift.plugins.module_utils._models.dhcp import DhcpServer, DhcpSettings, Offer
from ansible_collections.groundcrew.openshift.plugins.module_utils._models.firewall import Firewall
from ansible_collections.groundcrew.openshift.plugins.module_utils._models.paths import DaemonPaths
from ansible_collections.groundcrew.openshift.plugins.module_utils._parsing import braces
from ansible_collections.groundcrew.openshift.plugins.module_utils._parsing.source import ConfigFiles, SourceFile
from ansible_collections.groundcrew.openshift.plugins.module_utils._probes import ping as paths
from ansible_collections.groundcrew.openshift.plugins.module_utils._probes.disk import DiskLatency
from ansible_collections.groundcrew.openshift.plugins.module_utils._probes.environment import ProxySettings
from ansible_collections.groundcrew.openshift.plugins.module_utils._probes.kubernetes import ObjectList
from ansible_collections.groundcrew.openshift.plugins.module_utils._probes.neighbours import Neighbour
from ansible_collections.groundcrew.openshift.plugins.module_utils._probes.ntp import NtpResult
from ansible_collections.groundcrew.openshift.plugins.module_utils._probes.registry import (
    FOUND,
    ImageLookup,
    RegistryResult,
)
from ansible_collections.groundcrew.openshift.plugins.module_utils._probes.tls import Handshake
from ansible_collections.groundcrew.openshift.plugins.module_utils._probes.vrrp import VrrpResult
from ansible_collections.groundcrew.openshift.plugins.module_utils._system import tcp as _tcp
from ansible_collections.groundcrew.openshift.plugins.module_utils._system.daemon import DaemonStatus
from ansible_collections.groundcrew.openshift.plugins.module_utils._system.network import LocalAddress, ResolverConfig
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._checks.catalogue import (
    CHECKS,
    build_query_plan,
    evaluate_checks,
)
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._evidence.model import HostEvidence
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._observe import collector
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._plan import build
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._plan.credentials import Secrets
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._plan.model import (
    CONTROLLER,
    CloudCredentialsInfo,
    Hosts,
)
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._plan.variables import Variables
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._platforms.vsphere import platform as vsphere

from tests.lab import configs
from tests.unit.replay import assert_same_alone

CHECKOUT = Path(__file__).parents[2]
# Saved evidence. Each file from release 0.1.0 has a .txt file with the findings of that release.
STORED_RUNS = sorted(CHECKOUT.glob("tests/unit/stored/evidence/*.json"))


def make_install_file(name, content):
    if not isinstance(content, (bytes, str)):
        content = json.dumps(content)
    if isinstance(content, str):
        content = content.encode()
    return InstallFile(name, base64.b64encode(content).decode())


def make_plan(install_config, agent_config=None, hosts=None, **variables):
    files = InstallFiles(
        make_install_file("install-config.yaml", install_config),
        agent_config and make_install_file("agent-config.yaml", agent_config),
    )
    return build.load_plan(files, Variables(variables), hosts or Hosts(), list(CHECKS))[0]


def get_reverse_name(address):
    return ipaddress.ip_address(address).reverse_pointer


class FakeSite:
    def __init__(self, cluster=None):
        cluster = cluster or configs.Cluster(configs.make_nodes(workers=0))
        self.install_config = cluster.build_install_config()
        self.variables = {name.removeprefix("preflight_"): value for name, value in cluster.build_variables().items()}
        self.hosts = Hosts(load_balancers=["helper"], dhcp_servers=["helper"])
        self.addresses = {CONTROLLER: "192.0.2.3", "helper": "192.0.2.2"}
        self.records = {}
        for name, number in cluster.get_host_numbers().items():
            self.records[f"{name}.{configs.DOMAIN}"] = cluster.get_addresses(number)
            if name == "*.apps":
                continue
            for address in cluster.get_addresses(number):
                self.records.setdefault(get_reverse_name(address), []).append(f"{name}.{configs.DOMAIN}.")
        self.resolvers = {"192.0.2.2": self.records}
        self.nameservers = ["192.0.2.2"]
        self.settings = DhcpSettings(14400, ["192.0.2.1"], ["192.0.2.2"])
        self.leases = {node.mac: node.get_ip() for node in cluster.nodes}
        self.other_offers = []
        self.privileged = True
        self.ports = {}
        self.firewall = Firewall()
        self.haproxy = cluster.render_haproxy()[configs.HAPROXY]
        self.dhcpd = cluster.render_dhcpd()[configs.DHCPD]
        self.clocks = {}
        self.times = {}
        self.paths = {}
        self.macs = {"192.0.2.1": ["52:54:00:00:ff:01"]}
        self.failure = None
        self.outcomes = {}
        self.disk = {}
        self.routers = []
        self.vcenter = None
        self.cloud = None
        self.switch = None
        self.health = None
        self.object_lists = {}
        self.kubeconfig = None
        self.areas = "dns,lb,dhcp"
        self.requests = []

    def build_site(self):
        return self.collect_evidence().build_site()

    def collect_evidence(self):
        plan = make_plan(self.install_config, hosts=self.hosts, **{"only": self.areas, **self.variables})
        evidence = {name: HostEvidence(name) for name in self.addresses}
        plan.cloud_credentials_info = self.cloud and CloudCredentialsInfo("a file")
        evidence[CONTROLLER].cloud = self.cloud
        plan.kubeconfig = self.kubeconfig
        channels = {name: _Channel(self, name) for name in evidence}
        with mock.patch.object(
            vsphere, "query_vcenters", lambda queries, *_: [replace(self.vcenter, question=query) for query in queries]
        ):
            evidence_collector = collector.EvidenceCollector(
                plan, Secrets(), channels, {name: DaemonPaths() for name in evidence}, evidence
            )
            evidence_collector.collect_evidence(build_query_plan)
        return evidence_collector

    def get_worst_statuses(self):
        """Return the worst status of each check with a fault, and assert that it is the same if run alone."""
        site = self.build_site()
        findings = evaluate_checks(site)
        faults = {
            finding.id: finding.status
            for status in ("warn", "fail", "error")
            for finding in findings
            if finding.status == status
        }
        for check in faults:
            assert_same_alone(site, findings, check)
        return faults

    def get_statuses(self, check):
        return {finding.status for finding in evaluate_checks(self.build_site()) if finding.id == check}


def _infer_record_type(value):
    if value.endswith("."):
        return "PTR"
    return "AAAA" if ":" in value else "A"


class _Channel:
    become_failure = ""

    def __init__(self, fake_site, name):
        self.fake_site = fake_site
        self.name = name

    def call(self, request):
        fake_site = self.fake_site
        address = self.fake_site.addresses[self.name]
        fake_site.requests.append(request)
        network = str(ipaddress.ip_network(f"{address}/24", strict=False))
        response = _observer.ObservationResponse(
            [LocalAddress("eth0", address, network)], ResolverConfig(fake_site.nameservers)
        )
        response.started = response.ended = time.time() + fake_site.clocks.get(self.name, 0)
        for message in request.dns:
            resolvers = fake_site.nameservers if message.resolver == _observer.HOST_RESOLVERS else [message.resolver]
            for resolver in resolvers:
                reply = self._answer_dns(fake_site.resolvers.get(resolver), message.query)
                response.dns.append(_observer.DnsExchange(EncodedQuery(resolver, message.query, message.tcp), reply))
        response.tcp = [
            _tcp.Connection(target.host, target.port, fake_site.ports.get(target.port, "closed"), target.host, address)
            for target in request.tcp
        ]
        response.dhcp = [self._answer_dhcp(client, response.addresses) for client in request.dhcp]
        response.environment = ProxySettings() if request.environment else None
        response.firewall = fake_site.firewall if request.firewall else None
        if request.balancer:
            parsed_proxies = proxies.build_proxies(
                haproxy.parse_sections([SourceFile("haproxy.cfg", fake_site.haproxy)], {}), ConfigFiles()
            )
            response.balancer = Balancer(
                DaemonStatus("haproxy", True, ["haproxy.cfg"], ["haproxy.cfg"]), parsed_proxies
            )
        if request.dhcp_servers:
            source = SourceFile("dhcpd.conf", fake_site.dhcpd)
            response.dhcp_servers = [DhcpServer(DaemonStatus("dhcpd", True), 4, leases=[])]
            isc.DhcpdConfig(source, braces.parse_statements(source, braces.DHCPD), 4).populate_server(
                response.dhcp_servers[0]
            )
        response.answers = self._answer_probes(SimpleNamespace(**request.questions))
        return response

    def _answer_probes(self, queries):
        fake_site = self.fake_site
        default_path = {"link_mtu": 1500, "limit": 1500, "largest_answered": 1500, "small_answers": 4}
        return _observer.Answers(
            neighbours=[Neighbour(request, fake_site.macs.get(request.address, [])) for request in queries.neighbours],
            paths=[
                paths.PathMtu(ping, **default_path | fake_site.paths.get(ping.address, {})) for ping in queries.paths
            ],
            times=[NtpResult(server, *fake_site.times[server.address]) for server in queries.times],
            registry_results=list(map(self._answer_registry, queries.visits)),
            disks=[DiskLatency(directory, **fake_site.disk) for directory in queries.disks],
            advertisements=[VrrpResult(link, ["eth0"], routers=fake_site.routers) for link in queries.advertisements],
            boot_traces=[BootTrace(machine, has_address=True) for machine in queries.walks],
            health_results=[fake_site.health(request) for request in queries.knocks],
            object_lists=[ObjectList(query, 200, items=self._list_objects(query)) for query in queries.listings],
            switches=[replace(fake_site.switch, question=query) for query in queries.switches],
            handshakes=[Handshake(query, ["192.0.2.40"], certificate="verified") for query in queries.handshakes],
        )

    def _list_objects(self, query):
        stored = self.fake_site.object_lists.get(query.request.path.partition("?")[0].rpartition("/")[2], [])
        return [{name: item.get(name) for name in query.fields} for item in stored]

    def _answer_registry(self, pull):
        if self.fake_site.failure:
            stage, detail = self.fake_site.failure
            return RegistryResult(
                pull, failure=RequestFailure(stage, pull.routes[0].proxy or pull.routes[0].server, detail)
            )
        return RegistryResult(
            pull,
            True,
            lookups=[ImageLookup(image, self.fake_site.outcomes.get(image.repository, FOUND)) for image in pull.images],
        )

    def _answer_dhcp(self, client, local):
        interface = probe.choose_interface(client, local)
        if not interface or not self.fake_site.privileged:
            return probe.OfferProbe(client, interface, probe.NO_PRIVILEGE if interface else probe.OFF_NETWORK)
        offer = Offer(
            "192.0.2.2", self.fake_site.leases.get(client.mac, "192.0.2.100"), "192.0.2.0/24", self.fake_site.settings
        )
        return probe.OfferProbe(client, interface, offers=[offer, *self.fake_site.other_offers])

    def _answer_dns(self, records, wire):
        if records is None:
            return EncodedReply()
        query = dns.message.from_wire(base64.b64decode(wire))
        response = dns.message.make_response(query)
        question = query.question[0]
        labels = question.name.to_text(omit_final_dot=True).split(".")
        owners = [".".join(labels), *(".".join(["*", *labels[start:]]) for start in range(1, len(labels)))]
        values = next((records[owner] for owner in owners if owner in records), None)
        record_type = dns.rdatatype.to_text(question.rdtype)
        matching = [value for value in values or [] if record_type == _infer_record_type(value)]
        if values is None:
            response.set_rcode(dns.rcode.NXDOMAIN)
        elif matching:
            response.answer.append(dns.rrset.from_text_list(question.name, 60, "IN", record_type, matching))
        return EncodedReply(base64.b64encode(response.to_wire()).decode(), "")
