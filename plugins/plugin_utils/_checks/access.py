"""Findings for hosts, privileges and files that were not accessible."""

from __future__ import annotations

from ...module_utils._parsing.source import SourceMessage
from ...module_utils._system.daemon import DaemonStatus
from .._evidence.model import HostEvidence
from .._plan.inventory import get_inventory_name
from .._plan.model import FILES
from .._site.site import Site
from .finding import Causes, Finding, make_skip_finding

OFFLINE = "This check needs network probes, which offline mode does not send."
NODES_ARE_INFERRED = "The nodes are inferred; list them in preflight_nodes to confirm."
ADDRESS_IS_INFERRED = (
    "The address is inferred from DNS; set preflight_api_address and preflight_ingress_address to confirm."
)
NETWORK_IS_INFERRED = "The nodes' network is inferred; set machineNetwork or preflight_nodes to confirm."


def is_before_install(site: Site) -> bool:
    return site.plan.phase == "before"


def make_host_error_finding(causes: Causes, area: str, host: HostEvidence, part: str) -> Finding | None:
    """Return a finding if `host` was unreachable, or if collecting its evidence `part` crashed.

    An unreachable host is an error once per `area`, and a skip in the later checks of that area.
    """
    if host.failure:
        finding = causes.make_error_or_skip(
            f"{area}:{host.name}",
            host.name,
            f"Could not run anything on {host.name}.",
            host.failure,
            f"Check that 'ansible {host.name} -m ansible.builtin.ping' works. For a slow host, raise "
            "preflight_timeout.",
        )
        if finding.cause_keys:
            finding.cause_keys.append(f"any:{host.name}")
        return finding
    if part in host.errors:
        summary = f"Collecting data on {host.name} crashed, which is a bug in groundcrew.openshift."
        return causes.make_error_or_skip(f"{part}:{host.name}", host.name, summary, host.errors[part], "Report it.")
    return None


def make_probe_error_finding(causes: Causes, host: HostEvidence, part: str) -> Finding | None:
    """Return the finding of make_host_error_finding, as a skip if any area has already reported `host`."""
    return make_host_error_finding(causes, "any", host, part)


def make_file_copies_skip(action: str) -> Finding:
    return make_skip_finding(FILES, f"{action} needs access to the server; preflight_files has only file copies.")


def make_unused_file_skip(source_message: SourceMessage) -> Finding:
    return make_skip_finding(
        f"{FILES}:{source_message.location}", f"{source_message.location} was not used: {source_message.message}."
    )


def make_privilege_skip(host: HostEvidence, action: str) -> Finding:
    remedy = f"Run with --become, or set ansible_become for {get_inventory_name(host.name)}."
    if host.become_failure:
        remedy = f"Fix become on {host.name} (try --ask-become-pass). It failed with: {host.become_failure}"
    return make_skip_finding(host.name, f"{action} on {host.name} needs root.", remedy)


def make_read_error_finding(causes: Causes, host: HostEvidence, daemon: DaemonStatus) -> Finding | None:
    if daemon.denied:
        return make_privilege_skip(host, f"Reading the files of {daemon.name}")
    if not daemon.read_error:
        return None
    return causes.make_error_or_skip(
        make_files_key(host, daemon),
        f"{host.name}:{daemon.read_error.location}",
        f"Could not read the files of {daemon.name} on {host.name}.",
        str(daemon.read_error),
        "Correct that line. If the daemon accepts the line, report this as a bug.",
    )


def make_files_key(host: HostEvidence, daemon: DaemonStatus) -> str:
    return f"files:{host.name}:{daemon.name}"
