"""Reports interrupted changes. Until they are finished, a daemon's running configuration may differ from its files."""

from __future__ import annotations

from ...module_utils._editing import backups
from .._checks.finding import FAIL, Finding
from .._site.site import Site

_CHECK_BY_DAEMON = {
    "haproxy": "lb.config",
    "nginx": "lb.config",
    "firewall": "lb.firewall",
    "named": "dns.zone",
    "dnsmasq": "dns.zone",
    "dhcpd": "dhcp.servers",
    "kea-dhcp4": "dhcp.servers",
    "kea-dhcp6": "dhcp.servers",
    backups.BOOT: "boot.menu",
    backups.INSTALL_CONFIG: "config.syntax",
    backups.TRUST: "vsphere.tls",
}


def find_interrupted_changes(site: Site, current_run: str = "") -> list[Finding]:
    findings = []
    for host in site.evidence.values():
        for entry in host.interrupted_runs:
            check_id = _select_check(entry.daemon, site.plan.checks)
            if check_id and entry.run != current_run:
                finding = Finding(
                    FAIL,
                    host.name,
                    f"A change of {entry.daemon} on {host.name} is not finished, so its running configuration may "
                    "differ from its files.",
                    expected="no unfinished change",
                    observed=f"the run {entry.run} was interrupted, or is still running",
                    remedy="Run remediate.yml or undo.yml. Each first completes the change or rolls it back.",
                    id=check_id,
                )
                findings.append(finding)
    return findings


def _select_check(daemon: str, selected: list[str]) -> str:
    """Return a selected check of the daemon's area, or "". An unknown daemon may concern any check."""
    check_id = _CHECK_BY_DAEMON.get(daemon)
    if check_id is None:
        return selected[0]
    if check_id in selected:
        return check_id
    area = check_id.partition(".")[0]
    return next((other for other in selected if other.startswith(f"{area}.")), "")
