"""Reads preflight_files instead of servers, and answers DNS queries from those files. It opens no socket."""

from __future__ import annotations

from dataclasses import replace

from ...module_utils._addresses import is_in_domain, remove_duplicates
from ...module_utils._daemons.drivers import find_driver
from ...module_utils._daemons.readers import read_balancer, read_dhcp_servers, read_dns_servers
from ...module_utils._models.dns import DnsServer, Record, Zone, select_view
from ...module_utils._models.dns_access import find_view_uncertainty
from ...module_utils._models.paths import DaemonPaths
from ...module_utils._observer import ObservationRequest, ObservationResponse
from ...module_utils._parsing.source import SourceMessage
from ...module_utils._system.daemon import DaemonStatus
from .._evidence.model import FROM_FILES, UNCOVERED, DnsAnswer, DnsQuestion, HostEvidence
from .._plan.local_files import LocalFiles
from .._plan.model import Plan
from . import named_files, zone_files
from .channel import preview_locally

_MAX_CNAMES = 16
# Most dnsmasq configurations refer to these, even if they contain no records.
_COMMON_INCLUDE_OPTIONS = ("/etc/hosts", "conf-dir")


class FilesChannel:
    become_failure = ""

    def __init__(self, files: LocalFiles) -> None:
        self.files = files
        self.paths = DaemonPaths({key: paths for key, paths in vars(files).items() if key != "zones"}, detached=True)

    def call(self, request: ObservationRequest) -> ObservationResponse:
        files = self.files
        paths = self.paths
        response = ObservationResponse()
        if request.balancer:
            response.balancer = read_balancer(paths, request.settings.timeout)
        if request.dhcp_servers:
            response.dhcp_servers = read_dhcp_servers(paths, request.settings.timeout)
        names = (request.dns_servers and request.dns_servers.names) or []
        if request.dns_servers and files.named:
            response.dns_servers.append(named_files.read_named_config(files.named, files.zones, names))
        elif request.dns_servers and files.zones:
            response.dns_servers.append(zone_files.read_zone_files(files.zones, names))
        if request.dns_servers:
            response.dns_servers += read_dns_servers(paths, request.settings.timeout)
        for model in filter(None, (response.balancer, *response.dhcp_servers, *response.dns_servers)):
            model.daemon.validation_error = model.daemon.validation_error or self._find_lint_error(model.daemon)
        for index, server in enumerate(response.dhcp_servers):
            if server.daemon.validation_error:  # After a missing semicolon, the rest would be parsed wrongly.
                server.daemon.read_error = server.daemon.validation_error
                response.dhcp_servers[index] = type(server)(server.daemon, server.family)
        response.previews = preview_locally(request.previews) if request.previews else []
        return response

    def _find_lint_error(self, daemon: DaemonStatus) -> SourceMessage | None:
        driver = find_driver(daemon.name)
        if not driver:
            return None
        for instance in driver.discover_instances(self.paths.config.get(driver.key, []), True):
            if instance.get_status().config == daemon.config:
                return driver.find_first_lint_error(instance)
        return None

    def close(self) -> None:
        pass


def _restrict_to_client_view(server: DnsServer, client: str) -> DnsServer:
    is_uncertain = server.uncertainties or (server.views and (not client or find_view_uncertainty(server, client)))
    view = select_view(server.views, client) if client else ""
    return replace(server, zones=[zone for zone in server.zones if zone.view == view and not is_uncertain])


def _list_parents(name: str) -> list[str]:
    """Return the parent domains of `name`, closest first."""
    return [name.split(".", label_count)[-1] for label_count in range(1, name.count(".") + 1)]


class FileResolver:
    def __init__(self, plan: Plan, host: HostEvidence, client: str) -> None:
        """Index the records of `host`. `client` is a node's address, which selects the BIND view."""
        self.plan = plan
        self.servers = [_restrict_to_client_view(server, client) for server in host.dns_servers]
        self.records: dict[str, list[Record]] = {}
        for server in self.servers:
            for zone in server.zones:
                # A child zone shadows the parent's records under its name.
                child_names = [
                    child.name
                    for child in server.zones
                    if zone.name and child.name != zone.name and is_in_domain(child.name, zone.name)
                ]
                for record in zone.records:
                    if not any(is_in_domain(record.name, name) for name in child_names):
                        self.records.setdefault(record.name, []).append(record)
        # A name without records exists if any name under it does (an empty non-terminal).
        self.existing_names = {*self.records, *(parent for name in self.records for parent in _list_parents(name))}

    def resolve_question(self, question: DnsQuestion) -> DnsAnswer:
        answer = DnsAnswer(FROM_FILES, question, UNCOVERED)
        name = question.name
        if name == "localhost":
            return replace(answer, status="NOERROR")
        while len(answer.cnames) < _MAX_CNAMES:
            results = (self._find_records(server, name) for server in self.servers)
            records = next((result for result in results if result is not None), None)
            if records is None:
                return replace(answer, status=UNCOVERED)
            answer.status = "NOERROR" if records or name in self.existing_names else "NXDOMAIN"
            answer.values = sorted(
                remove_duplicates(record.value for record in records if record.type == question.type)
            )
            aliases = [record.value for record in records if record.type == "CNAME"]
            if answer.values or not aliases:
                return answer
            name = aliases[0]
            answer.cnames.append(name)
        return replace(answer, status="SERVFAIL")

    def _find_records(self, server: DnsServer, name: str) -> list[Record] | None:
        """Return the records of `server` that answer for `name`, or None if its files cannot decide that."""
        zones = [zone for zone in server.zones if is_in_domain(name, zone.name)]
        zone = max(zones, key=lambda candidate: len(candidate.name), default=None)
        if zone is None or zone.read_error or server.daemon.read_error or server.daemon.validation_error:
            return None
        parents = _list_parents(name)
        if server.daemon.name == "dnsmasq":
            # The closest domain wins, and only an authoritative dnsmasq serves a wildcard CNAME.
            wildcards = [f"*.{domain}" for domain in parents if is_in_domain(domain, zone.name)]
            if not zone.name:
                wildcards.append("*")
            wildcard_records = [
                [record for record in self.records.get(owner, []) if record.type != "CNAME"] for owner in wildcards
            ]
            records = next(filter(None, [self.records.get(name), *wildcard_records]), [])
            return records if records or self._is_expected_in_dnsmasq(server, zone, name) else None
        if not zone.loaded:
            return None
        below_apex = [owner for owner in (name, *parents) if owner != zone.name and is_in_domain(owner, zone.name)]
        if any(record.type == "NS" for owner in below_apex for record in self.records.get(owner, [])):
            return None  # The name is delegated.
        closest = next((domain for domain in parents if domain in self.existing_names), "")
        return self.records.get(name if name in self.existing_names else f"*.{closest}", [])

    def _is_expected_in_dnsmasq(self, server: DnsServer, zone: Zone, name: str) -> bool:
        """Return whether `name` belongs in the files of `server`, so that no other source is likely to provide it."""
        domain = self.plan.domain
        is_reverse = name.endswith(".arpa")
        unevaluated = [option for option in server.unevaluated_options if option not in _COMMON_INCLUDE_OPTIONS]
        if zone.type == "forward" or any(is_reverse or option != "rev-server" for option in unevaluated):
            return False
        parent = ""
        if is_in_domain(name, domain):
            parent = domain
        elif is_reverse:
            parent = name.partition(".")[2]
        if parent and any(owner.partition(".")[2] == parent and owner != f"apps.{domain}" for owner in self.records):
            return True
        return zone.type == "local" and not (server.unevaluated_options and is_in_domain(name, domain))

    def resolve_backend_servers(self, host: HostEvidence) -> None:
        """Set the addresses of the backend servers that the balancer of `host` lists by name."""
        if not host.balancer:
            return
        for proxy in host.balancer.proxies:
            for server in proxy.servers:
                if not server.addresses:
                    answers = [
                        self.resolve_question(DnsQuestion(server.host, record_type)) for record_type in ("A", "AAAA")
                    ]
                    server.addresses = [value for answer in answers for value in answer.values]
