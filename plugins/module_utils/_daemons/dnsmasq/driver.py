"""The driver for dnsmasq."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from ..._dhcp.verifier import READ_TIMEOUT_SECONDS
from ..._editing.diff import DHCP_OPTION
from ..._editing.editor import VALIDATOR_TIMEOUT_SECONDS, Editor
from ..._editing.services import RESTARTED, ServiceDefinition
from ..._editing.verifier import ReloadVerifier
from ..._parsing.source import SourceMessage
from ..._system.daemon import DaemonInstance
from ..._system.processes import Process
from ..driver import DaemonDriver
from ..reader import DNS
from . import lint, pending
from .dhcp_editor import DnsmasqDhcpEditor
from .dns_editor import DnsmasqDnsEditor
from .reader import CHECK_FLAG, DnsmasqReader, load_daemon, read_dhcp_servers
from .verifier import DnsmasqDhcpVerifier, create_dns_verifier


class DnsmasqDriver(DnsmasqReader, DaemonDriver):
    names = ("dnsmasq",)
    check_flag = CHECK_FLAG
    non_secret_patterns = (
        r"(?:host-record|address|ptr-record|cname|local|server|rebind-domain-ok|dhcp-host|dhcp-range)=[\w.,:/#*\[\]-]+",
        r"interface=[\w.-]+|bind-(?:dynamic|interfaces)",
        rf"(?:dhcp-option=)?(?:tag:[\w-]+,)*(?:option6?:{DHCP_OPTION}|3|6|15|119),[\w.,:\[\]-]+",
        r"(?:[0-9a-fA-F]{2}:){5}[0-9a-fA-F]{2},[\w.,:\[\]-]+",
    )

    def create_editor(self, kind: str, instance: DaemonInstance, options: dict[str, Any], check_mode: bool) -> Editor:
        return DnsmasqDnsEditor(instance) if kind == DNS else DnsmasqDhcpEditor(instance)

    def validate_config(self, instance: DaemonInstance) -> SourceMessage | None:
        status, _ = load_daemon(instance, VALIDATOR_TIMEOUT_SECONDS)
        return status.validation_error

    def find_lint_errors(self, instance: DaemonInstance) -> Iterable[SourceMessage]:
        return lint.find_lint_errors(instance)

    def find_pending_paths(self, instance: DaemonInstance, process: Process, items: Sequence[Any]) -> Iterable[str]:
        return pending.find_pending_paths(instance, process)

    def get_unit(self, instance: DaemonInstance) -> ServiceDefinition:
        arguments = instance.process.arguments if instance.process else []
        parent = "NetworkManager" if any("/NetworkManager/" in argument for argument in arguments) else ""
        return ServiceDefinition(["dnsmasq"], [RESTARTED], r"/etc/dnsmasq\.conf", parent)

    def create_verifiers(self, instance: DaemonInstance) -> list[ReloadVerifier]:
        servers = read_dhcp_servers(instance.copy_without_edits(), READ_TIMEOUT_SECONDS)
        return [create_dns_verifier(instance, []), DnsmasqDhcpVerifier(instance, servers, [], set())]
