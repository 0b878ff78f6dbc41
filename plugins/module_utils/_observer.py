"""The registry of all kinds of observation, and the module call that runs them concurrently on one host."""

from __future__ import annotations

import json
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any, Callable, Optional

from ansible.module_utils.basic import AnsibleModule

from ._daemons.readers import read_balancer, read_dhcp_servers, read_dns_servers
from ._dhcp.offers import DhcpClient, OfferProbe, probe_offers
from ._dhcp.timing import DHCP_EXTRA_SECONDS
from ._dns.exchange import EncodedQuery, EncodedReply, send_encoded_queries
from ._editing import journal
from ._editing.preview import EditPreview, PreviewRequest
from ._firewall import host as firewall
from ._install.directory import InstallFiles, read_install_directory
from ._install.files import PrivateFile, read_private_file
from ._json import from_json, to_json
from ._models.balancer import Balancer
from ._models.dhcp import DhcpServer
from ._models.dns import DnsServer
from ._models.firewall import Firewall
from ._models.paths import DaemonPaths
from ._probes.catalogue import PROBES, Answers, ProbeDefinition, ProbeSettings
from ._probes.environment import ProxySettings, read_proxy_settings
from ._rehearsal.model import RehearsalResult, RehearsalScript
from ._rehearsal.run import run_rehearsal
from ._system import network
from ._system.memory import raise_gc_threshold
from ._system.tcp import Connection, TcpTarget, connect_all

# Placeholder in `EncodedQuery.resolver` that expands to every nameserver of the observed host.
HOST_RESOLVERS = "resolv.conf"


class ReadQuery(Enum):
    # Every request returns a host's addresses, resolvers and time.
    ADDRESSES = auto()
    BALANCER = auto()
    DHCP_SERVERS = auto()
    FIREWALL = auto()
    ENVIRONMENT = auto()


@dataclass(frozen=True)
class ZoneQuery:
    """Requests the DNS servers' configuration, and the records of the zone that contains `name`."""

    name: str


@dataclass
class ObservationRequest:
    settings: ProbeSettings = field(default_factory=ProbeSettings)
    install_directory: str = ""
    file: str = ""
    # Names to look up in /etc/hosts.
    host_names: list[str] = field(default_factory=list)
    dns: list[EncodedQuery] = field(default_factory=list)
    tcp: list[TcpTarget] = field(default_factory=list)
    dhcp: list[DhcpClient] = field(default_factory=list)
    # Whether to wait for the offers of slower servers.
    all_offers: bool = True
    balancer: Optional[DaemonPaths] = None
    firewall: bool = False
    dhcp_servers: Optional[DaemonPaths] = None
    dns_servers: Optional[DaemonPaths] = None
    # "process" reads this process's proxy variables; "login" also reads the user's shell profile files.
    environment: str = ""
    # Keyed by probe name.
    questions: dict[str, list[Any]] = field(default_factory=dict)
    rehearsal: Optional[RehearsalScript] = None
    previews: list[PreviewRequest] = field(default_factory=list)

    def __post_init__(self) -> None:
        # The element type depends on the probe, so from_json leaves the questions as dicts.
        for name, questions in self.questions.items():
            for index, question in enumerate(questions):
                if isinstance(question, dict):
                    questions[index] = from_json(PROBES[name].question_type, question)


@dataclass
class DnsExchange:
    message: EncodedQuery
    reply: EncodedReply


@dataclass
class ObservationResponse:
    addresses: list[network.LocalAddress] = field(default_factory=list)
    resolver_config: network.ResolverConfig = field(default_factory=network.ResolverConfig)
    install_directory: Optional[InstallFiles] = None
    file: Optional[PrivateFile] = None
    dns: list[DnsExchange] = field(default_factory=list)
    tcp: list[Connection] = field(default_factory=list)
    dhcp: list[OfferProbe] = field(default_factory=list)
    balancer: Optional[Balancer] = None
    firewall: Optional[Firewall] = None
    dhcp_servers: list[DhcpServer] = field(default_factory=list)
    dns_servers: list[DnsServer] = field(default_factory=list)
    environment: Optional[ProxySettings] = None
    answers: Answers = field(default_factory=Answers)
    rehearsal: Optional[RehearsalResult] = None
    previews: list[EditPreview] = field(default_factory=list)
    interrupted_runs: list[journal.InterruptedRun] = field(default_factory=list)
    # Timestamps from the observed host's clock.
    started: float = 0.0
    ended: float = 0.0
    # The exception of each reader or probe that crashed, by `ObservationKind.key`.
    errors: dict[str, str] = field(default_factory=dict)


PreviewFunction = Callable[[list[PreviewRequest]], list[EditPreview]]


@dataclass(frozen=True)
class RequestContext:
    """The controller's knowledge of the host for which it builds a request."""

    paths: DaemonPaths
    is_controller: bool


@dataclass(frozen=True)
class RunContext:
    """The inputs that all observations of one module call share."""

    settings: ProbeSettings
    all_offers: bool
    nameservers: list[str]
    build_previews: PreviewFunction | None

    @property
    def timeout(self) -> float:
        return self.settings.timeout


class MergeMode(Enum):
    # The result is a list, which extends the results of earlier rounds.
    APPEND = auto()
    # The result replaces the earlier one, unless it is empty.
    REPLACE = auto()
    # The caller takes the result from the response.
    NONE = auto()


@dataclass(frozen=True)
class ObservationKind:
    # The key in `errors`. evidence.json stores it, so it must never change.
    key: str
    # The attribute of ObservationRequest, of ObservationResponse and, if the result is merged, of HostEvidence.
    field_name: str
    # Runs on the host, with the value of the request's attribute as its first argument.
    run: Callable[[Any, RunContext], Any]
    # The type of its queries, or its member of ReadQuery. None if callers set the request's attribute themselves.
    query_type: type | ReadQuery | None = None
    merge_mode: MergeMode = MergeMode.NONE
    # Converts a non-empty list of queries to the value of the request's attribute.
    build_argument: Callable[[list[Any], RequestContext], Any] = field(default=lambda queries, _: queries)
    # If true, exception messages are omitted because they could contain credentials.
    uses_credentials: bool = False

    def get_argument(self, request: ObservationRequest) -> Any:
        return getattr(request, self.field_name)

    def set_argument(self, request: ObservationRequest, argument: Any) -> None:
        setattr(request, self.field_name, argument)

    def get_result(self, container: Any) -> Any:
        """Return this kind's result in `container`, which is an ObservationResponse or a HostEvidence."""
        return getattr(container, self.field_name)

    def set_result(self, container: Any, result: Any) -> None:
        setattr(container, self.field_name, result)

    def merge_result(self, evidence: Any, result: Any) -> None:
        if self.merge_mode is MergeMode.APPEND:
            self.get_result(evidence).extend(result)
        elif self.merge_mode is MergeMode.REPLACE and result:
            self.set_result(evidence, result)

    def format_error(self, error: BaseException) -> str:
        return type(error).__name__ if self.uses_credentials else f"{type(error).__name__}: {error}"


class _ProbeKind(ObservationKind):
    """A probe of `_probes/catalogue.py`. Its queries are in `questions`, and its results are in `answers`."""

    def get_argument(self, request: ObservationRequest) -> Any:
        return request.questions.get(self.key)

    def set_argument(self, request: ObservationRequest, argument: Any) -> None:
        request.questions[self.key] = argument

    def get_result(self, container: Any) -> Any:
        return super().get_result(container.answers)

    def set_result(self, container: Any, result: Any) -> None:
        super().set_result(container.answers, result)


def _build_probe_kind(probe: ProbeDefinition) -> ObservationKind:
    return _ProbeKind(
        key=probe.name,
        field_name=probe.field_name,
        query_type=probe.question_type,
        run=lambda questions, context: probe.run(questions, context.settings),
        merge_mode=MergeMode.APPEND,
        uses_credentials=probe.uses_credentials,
    )


OBSERVATION_KINDS = (
    ObservationKind(
        key="install_directory",
        field_name="install_directory",
        run=lambda path, _: read_install_directory(path),
    ),
    ObservationKind(
        key="file",
        field_name="file",
        run=lambda path, _: read_private_file(path),
    ),
    ObservationKind(
        key="dns",
        field_name="dns",
        query_type=EncodedQuery,
        run=lambda messages, context: _send_dns_queries(messages, context.nameservers, context.timeout),
        merge_mode=MergeMode.APPEND,
    ),
    ObservationKind(
        key="tcp",
        field_name="tcp",
        query_type=TcpTarget,
        run=lambda targets, context: connect_all(targets, context.timeout),
        merge_mode=MergeMode.APPEND,
    ),
    ObservationKind(
        key="dhcp",
        field_name="dhcp",
        query_type=DhcpClient,
        run=lambda clients, context: probe_offers(clients, context.timeout + DHCP_EXTRA_SECONDS, context.all_offers),
        merge_mode=MergeMode.APPEND,
    ),
    ObservationKind(
        key="haproxy",
        field_name="balancer",
        query_type=ReadQuery.BALANCER,
        build_argument=lambda _, host: host.paths,
        run=lambda paths, context: read_balancer(paths, context.timeout),
        merge_mode=MergeMode.REPLACE,
    ),
    ObservationKind(
        key="firewall",
        field_name="firewall",
        query_type=ReadQuery.FIREWALL,
        build_argument=lambda *_: True,
        run=lambda _, context: firewall.read_firewall(context.timeout),
        merge_mode=MergeMode.REPLACE,
    ),
    ObservationKind(
        key="dhcp_servers",
        field_name="dhcp_servers",
        query_type=ReadQuery.DHCP_SERVERS,
        build_argument=lambda _, host: host.paths,
        run=lambda paths, context: read_dhcp_servers(paths, context.timeout),
        merge_mode=MergeMode.REPLACE,
    ),
    ObservationKind(
        key="dns_servers",
        field_name="dns_servers",
        query_type=ZoneQuery,
        build_argument=lambda queries, host: replace(host.paths, names=[query.name for query in queries]),
        run=lambda paths, context: read_dns_servers(paths, context.timeout),
        merge_mode=MergeMode.REPLACE,
    ),
    ObservationKind(
        key="environment",
        field_name="environment",
        query_type=ReadQuery.ENVIRONMENT,
        build_argument=lambda _, host: "process" if host.is_controller else "login",
        run=lambda scope, _: read_proxy_settings(scope == "login"),
        merge_mode=MergeMode.REPLACE,
    ),
    ObservationKind(
        key="rehearsal",
        field_name="rehearsal",
        run=lambda script, context: run_rehearsal(script, context.timeout),
    ),
    ObservationKind(
        key="drafts",
        field_name="previews",
        query_type=PreviewRequest,
        run=lambda requests, context: context.build_previews(requests) if context.build_previews else [],
        uses_credentials=True,
    ),
    *map(_build_probe_kind, PROBES.values()),
)


def run_module(build_previews: PreviewFunction | None = None) -> None:
    raise_gc_threshold()
    module = AnsibleModule({"request": {"type": "json", "required": True}}, supports_check_mode=True)
    response = observe_host(from_json(ObservationRequest, json.loads(module.params["request"])), build_previews)
    # A single string is faster, because Ansible does not traverse it.
    module.exit_json(changed=False, response=json.dumps(to_json(response)))


def observe_host(request: ObservationRequest, build_previews: PreviewFunction | None = None) -> ObservationResponse:
    response = ObservationResponse(
        network.list_local_addresses(), network.read_resolver_config(request.host_names), started=time.time()
    )
    context = RunContext(request.settings, request.all_offers, response.resolver_config.nameservers, build_previews)
    with ThreadPoolExecutor(len(OBSERVATION_KINDS)) as pool:
        futures = [
            (kind, pool.submit(kind.run, argument, context))
            for kind in OBSERVATION_KINDS
            if (argument := kind.get_argument(request))
        ]
    for kind, future in futures:
        if error := future.exception():
            response.errors[kind.key] = kind.format_error(error)
        else:
            kind.set_result(response, future.result())
    response.interrupted_runs = [
        journal.InterruptedRun(entry.run, entry.daemon) for entry in journal.load_journal_entries()
    ]
    response.ended = time.time()
    return response


def _send_dns_queries(messages: list[EncodedQuery], host_resolvers: list[str], timeout: float) -> list[DnsExchange]:
    unique_queries = {}
    for message in messages:
        resolvers = host_resolvers if message.resolver == HOST_RESOLVERS else [message.resolver]
        for resolver in resolvers:
            unique_queries[resolver, message.query, message.tcp] = EncodedQuery(resolver, message.query, message.tcp)
    queries = list(unique_queries.values())
    return [DnsExchange(message, reply) for message, reply in zip(queries, send_encoded_queries(queries, timeout))]
