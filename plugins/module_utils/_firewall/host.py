"""Reads a host's firewalld, nftables and iptables rules."""

from __future__ import annotations

import glob
import json
import os
import re
from concurrent.futures import ThreadPoolExecutor

from .._models.firewall import FilterTable, Firewall
from .._system import commands, processes
from . import firewalld, iptables, nftables, selinux

_NOT_RUNNING = 252
_POLICIES = ("/etc/firewalld/policies/*.xml", "/usr/lib/firewalld/policies/*.xml")
# firewall-cmd is slow, so a busy host needs more than the probe timeout.
_MIN_TIMEOUT_SECONDS = 10


def read_firewall(timeout: float) -> Firewall:
    firewall = Firewall(selinux=selinux.read_selinux(timeout))
    if os.geteuid() != 0:
        firewall.read_error = "reading the firewall needs root"
        firewall.denied = True
        return firewall
    timeout = max(timeout, _MIN_TIMEOUT_SECONDS)
    if processes.find_processes("firewalld"):
        _read_firewalld(firewall, timeout)
    tables = _read_iptables(timeout)
    iptables_names = {
        f"ip{'6' if table.families == [6] else ''} filter" for table in tables if "legacy" not in table.tool
    }
    ruleset = commands.run_command(["nft", "--json", "list", "ruleset"], timeout)
    if ruleset and ruleset.status == 0:
        nft_tables = nftables.parse_ruleset(json.loads(ruleset.stdout))
        for table in nft_tables:
            if table.name in iptables_names:  # iptables-save covers INPUT, but no other base chain of a shared table.
                table.policies.pop("INPUT", None)
        tables += [table for table in nft_tables if not (firewall.firewalld and table.name.endswith(" firewalld"))]
    elif not firewall.firewalld and not firewall.read_error and not commands.find_program("iptables-save"):
        cause = ruleset.stderr.strip() if ruleset else "neither firewall-cmd, nft nor iptables-save is installed"
        firewall.read_error = cause
    firewall.tables = [_remove_unreachable_chains(table) for table in tables if table.policies]
    return firewall


def _read_firewalld(firewall: Firewall, timeout: float) -> None:
    def run_firewall_cmd(flag: str) -> commands.CommandResult | None:
        return commands.run_command(["firewall-cmd", flag], timeout)

    # Each call is slow, and the only default policy concerns ICMP, so list policies only if others exist.
    has_policies = any("allow-host-ipv6" not in path for pattern in _POLICIES for path in glob.glob(pattern))
    flags = ["--list-all-zones", "--get-default-zone", *(["--list-all-policies"] if has_policies else [])]
    with ThreadPoolExecutor(len(flags)) as pool:
        zones_result, default_result, *policy_results = pool.map(run_firewall_cmd, flags)
    if zones_result and default_result and zones_result.status == default_result.status == 0:
        policies = "".join(result.stdout for result in policy_results if result and result.status == 0)
        parsed = firewall.firewalld = firewalld.parse_zones(
            zones_result.stdout, default_result.stdout.strip(), policies=policies
        )
        settings = processes.read_or_empty("/etc/firewalld/firewalld.conf")
        if any(zone.sources for zone in parsed.zones) and not re.search(
            r"(?im)^AllowZoneDrifting=(no|false)", settings
        ):
            version = run_firewall_cmd("--version")
            parsed.drifting = bool(version and version.stdout.startswith("0."))
    elif zones_result is None or zones_result.status != _NOT_RUNNING:
        firewall.read_error = commands.format_failure("firewall-cmd", zones_result)


def _read_iptables(timeout: float) -> list[FilterTable]:
    tables = []
    for family, tool, proc_file in ((4, "iptables", "ip_tables_names"), (6, "ip6tables", "ip6_tables_names")):
        # Without -t, neither tool loads a kernel module or creates a table.
        legacy = [f"{tool}-legacy"] if "filter" in processes.read_or_empty(f"/proc/net/{proc_file}") else []
        for name in (tool, *legacy):
            result = commands.run_command([f"{name}-save"], timeout)
            if result and result.status == 0 and "*filter" in result.stdout:
                tables.append(iptables.parse_filter_table(result.stdout, name, family))
    return tables


def _remove_unreachable_chains(table: FilterTable) -> FilterTable:
    reached = list(table.policies)
    for name in reached:
        targets = {rule.target for rule in table.chains[name] if rule.target in table.chains}
        reached += sorted(targets.difference(reached))
    table.chains = {name: table.chains[name] for name in reached}
    return table
