"""Checks of the boot file that DHCP offers to each firmware type, and of the boot loader in that file."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._boot.model import BIOS, LOADER, OFFER
from ....module_utils._dhcp.offers import NO_PRIVILEGE
from ..._site.boot import NodeBootPath
from ..._site.inputs import ADD_VANTAGE
from ..._site.site import Site
from ..access import make_privilege_skip, make_probe_error_finding
from ..areas import DHCP_TEAM
from ..check import check
from ..finding import FAIL, WARN, Causes, Finding, format_list, make_pass_finding, make_skip_finding
from ..requirements import require_boot_paths
from .common import (
    ISO_HINT,
    evaluate_boot_paths,
    get_usable_paths,
    is_network_boot_enabled,
    make_unreached_stage_skip,
    report_boot_warning,
    report_closed_ports,
    report_fetch_failure,
    require_boot_servers,
)


@check(
    "boot.offer",
    title="DHCP offers a boot file to each node",
    reason="Sends DHCP requests with each node's MAC as a BIOS, UEFI, UEFI HTTP and iPXE client, and also reads proxy "
    "DHCP replies. A boot file in any offer enables the boot checks, unless preflight_boot is iso. Fails if a node is "
    "then offered no boot file, or if iPXE chainloads itself in a loop. Warns if only one of BIOS and UEFI is served, "
    "unless the bmc checks show that the node uses that boot mode.",
    remedy="Set the boot file and its server in DHCP, and offer a script to the user class iPXE.",
    requirements=(require_boot_paths,),
    applies=is_network_boot_enabled,
    live=True,
    responsible_team=DHCP_TEAM,
)
def check_offer(site: Site, causes: Causes) -> Iterator[Finding]:
    vantages = site.get_hosts(site.plan.hosts.vantages)
    errors = list(filter(None, (make_probe_error_finding(causes, host, "walks") for host in vantages)))
    yield from errors or [*_report_untraced_nodes(site, causes), *_report_missing_boot_files(site)]
    node_paths = get_usable_paths(site)
    boot_modes_by_node: dict[str, set[str]] = {}
    for path in node_paths:
        boot_modes_by_node.setdefault(path.name, set()).add(BIOS if path.boot_path.firmware == BIOS else "UEFI")
    nodes_without_ipxe_nic = {path.name for path in node_paths if not path.boot_path.is_ipxe_nic}

    def evaluate_path(node_path: NodeBootPath) -> Iterator[Finding]:
        server = node_path.boot_path.dhcp_server
        boot_file = node_path.boot_path.boot_file
        stop = node_path.boot_path.stop
        if stop and stop.stage == OFFER:
            remedy = "Offer a script to clients of the user class iPXE, unless this iPXE has an embedded script."
            yield Finding(FAIL, server, f"{stop.reason}.", "a script for iPXE", boot_file, remedy)
            return
        yield from report_boot_warning(node_path, OFFER, f"Set next-server on {server}.")
        boot_modes = boot_modes_by_node[node_path.name]
        is_mode_missing = (
            len(boot_modes) == 1
            and site.boot.get_architecture(node_path.node) == "x86_64"
            and boot_modes != {site.bmc.get_boot_mode(node_path.name).replace("Legacy", BIOS)}
        )
        if is_mode_missing or node_path.name not in nodes_without_ipxe_nic:
            client_type = f"{min(boot_modes)} firmware" if is_mode_missing else "a network card that runs iPXE"
            summary = f"only {client_type} is offered a file that it can start."
            remedy = "Unless the nodes have that firmware, offer each type its own loader, by DHCP options 93 and 77."
            yield Finding(WARN, server, summary, "a loader for BIOS and one for UEFI", boot_file, remedy)
        yield make_pass_finding(server, f"DHCP offers {boot_file}.")

    if site.boot.node_boot_paths:
        yield from evaluate_boot_paths(site, evaluate_path)


def _report_untraced_nodes(site: Site, causes: Causes) -> Iterator[Finding]:
    traces = site.boot.boot_traces
    traced_macs = {mac for mac, (_, trace) in traces.items() if not trace.not_sent}
    nodes = [node for node in site.boot.nodes if (node.mac or site.dhcp.probe_mac) not in traced_macs]
    if traced_macs and not nodes:
        return
    vantages = site.get_hosts(site.plan.hosts.vantages)
    unsent_reasons = [(host, probe.not_sent) for host in vantages for probe in host.dhcp]
    unsent_reasons += [(host, trace.not_sent) for host, trace in traces.values()]
    unprivileged_host = next((host for host, reason in unsent_reasons if reason == NO_PRIVILEGE), None)
    if 4 not in site.plan.families:
        yield make_skip_finding(site.plan.domain, "Network boot over DHCPv6 is not checked.", "Check it by hand.")
    elif unprivileged_host:
        yield make_privilege_skip(unprivileged_host, "Requesting a boot file by DHCP")
    else:
        names = format_list((node.name for node in nodes), "the nodes")
        remedy = ADD_VANTAGE if all(reason for _, reason in unsent_reasons) else "See dhcp.offer."
        dependency_skip = causes.make_dependency_skip(names, "offer:4")
        yield dependency_skip or make_skip_finding(names, f"No DHCP offer for {names} was received.", remedy)


def _report_missing_boot_files(site: Site) -> Iterator[Finding]:
    empty_traces = [trace for _, trace in site.boot.boot_traces.values() if not trace.not_sent and not trace.boot_paths]
    unsupported_traces = [trace for trace in empty_traces if trace.question.architecture not in ("x86_64", "aarch64")]
    if unsupported_traces:
        summary = f"Network boot on {unsupported_traces[0].question.architecture} is not checked."
        yield make_skip_finding(site.plan.domain, summary, "Check it by hand.")
    traces = [trace for trace in empty_traces if trace not in unsupported_traces]
    if not traces:
        return
    names_by_mac = {node.mac: node.name for node in site.boot.nodes}
    names = format_list(names_by_mac.get(trace.question.mac, "a new machine") for trace in traces)
    finding = Finding(
        FAIL,
        names,
        f"No boot file is offered to {names}.",
        expected="a loader and its server",
        observed="an address and no boot file" if any(trace.has_address for trace in traces) else "no offer",
        remedy=f"Set filename and next-server in dhcpd, dhcp-boot in dnsmasq, or boot-file-name in Kea. {ISO_HINT}",
    )
    has_node_mac = any(trace.question.mac in names_by_mac for trace in traces)
    finding = finding.downgrade_if_inferred(not has_node_mac, "The nodes' MACs are not known.")
    yield finding.downgrade_if_inferred(not site.boot.is_certain, "Set preflight_boot to pxe or iso.")


@check(
    "boot.loader",
    title="Each node can fetch and start its loader",
    reason="Fetches the boot file, identifies PXELINUX, GRUB, shim and iPXE by their content, and fetches the modules "
    "that they load. Fails if one of these is not served, if the firewall of a server in the inventory closes its "
    "port, or if the loader is for another firmware or architecture. Nothing is fetched from MAAS.",
    remedy="Put the file on the server, let the server read it, and open its port.",
    requirements=(require_boot_servers,),
    applies=is_network_boot_enabled,
    live=True,
)
def check_loader(site: Site, causes: Causes) -> Iterator[Finding]:
    def evaluate_path(node_path: NodeBootPath) -> Iterator[Finding]:
        boot_path = node_path.boot_path
        stop = boot_path.stop
        yield from report_closed_ports(site, causes, node_path, boot_path.fetches)
        if stop and stop.stage == OFFER:
            yield make_unreached_stage_skip(site, node_path)
        elif not stop or stop.stage != LOADER:
            yield from report_boot_warning(
                node_path, LOADER, "Offer lpxelinux.0, or serve the kernel and initramfs by TFTP."
            )
            yield make_pass_finding(boot_path.boot_file, f"it loads {', then '.join(boot_path.loaders)}.")
        elif stop.fetch:
            yield from report_fetch_failure(site, causes, node_path, stop.fetch, stop.reason)
        elif stop.is_certain:
            remedy = f"Offer {node_path.firmware} its own loader, or replace the file. {ISO_HINT}"
            yield Finding(
                FAIL, boot_path.boot_file, f"{stop.reason}.", f"a loader for {boot_path.firmware}", stop.reason, remedy
            )
        else:
            summary = f"the boot path cannot be evaluated: {stop.reason}."
            yield make_skip_finding(boot_path.boot_file, summary, f"Check it by hand. {ISO_HINT}")

    servers = site.get_hosts(site.plan.hosts.boot_servers)
    yield from filter(None, (make_probe_error_finding(causes, host, "served_files") for host in servers))
    yield from evaluate_boot_paths(site, evaluate_path)
