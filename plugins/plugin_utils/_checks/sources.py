"""The host from which each check probes, and whether its result is valid for the nodes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Callable

from ...module_utils._addresses import is_in_network
from .._evidence.model import HostEvidence
from .._site.inputs import ADD_VANTAGE
from .._site.site import Site
from .finding import ERROR, FAIL, SKIP, Finding, format_list


@dataclass(frozen=True)
class ProbeSource:
    # Returns None if no probe was sent. A rule that probes from several hosts sets Finding.source itself.
    get_host: Callable[[Site], HostEvidence | None]
    # Whether the nodes use the probed path. If so, a result from another network is not valid for them.
    is_node_path: Callable[[Site], object] = lambda site: False


def _get_vantage(site: Site) -> HostEvidence:
    return site.node_network.vantage


def _get_installer(site: Site) -> HostEvidence:
    return site.evidence[site.plan.hosts.installer]


def _get_dhcp_client(site: Site) -> HostEvidence | None:
    vantages = site.get_hosts(site.plan.hosts.vantages)
    return next((host for host in vantages if any(not probe.not_sent for probe in host.dhcp)), None)


def _get_boot_client(site: Site) -> HostEvidence | None:
    return next((host for host, trace in site.boot.boot_traces.values() if not trace.not_sent), None)


def _get_downloader(site: Site) -> HostEvidence | None:
    return _get_vantage(site) if site.node_network.published_ignitions else None


def _get_rehearsal_host(site: Site) -> HostEvidence | None:
    return site.rehearsal.location[0] if site.rehearsal.location else None


def _is_bmc_used_by_cluster(site: Site) -> bool:
    return any(not bmc.is_from_node_list for bmc in site.plan.bmcs)


_NO_PROBE = ProbeSource(lambda site: None)
_VANTAGE = ProbeSource(_get_vantage)
_NODE_PATH = ProbeSource(_get_vantage, lambda site: True)
_INSTALLER = ProbeSource(_get_installer)
# By check ID, and else by area. Checks that are not listed read files or an API.
SOURCES = {
    "assets.ignition": ProbeSource(_get_downloader, lambda site: True),
    "dns": _NODE_PATH,
    "dns.zone": _NO_PROBE,
    "lb.reachable": _NODE_PATH,
    "dhcp": ProbeSource(_get_dhcp_client),
    "dhcp.pool": _NO_PROBE,
    # These are link-local, and skip without a vantage on the link.
    "net": _VANTAGE,
    "boot": ProbeSource(_get_boot_client),
    "rehearsal": ProbeSource(_get_rehearsal_host),
    "proxy.reachable": _NODE_PATH,
    "registry": _NODE_PATH,
    "time.ntp": _NODE_PATH,
    "time.skew": _VANTAGE,
    "host.disk": ProbeSource(lambda site: site.evidence[site.plan.hosts.disk]),
    "bmc": _VANTAGE,
    "bmc.reachable": ProbeSource(_get_vantage, _is_bmc_used_by_cluster),
    "vsphere.dns": _NODE_PATH,
    "vsphere.reachable": _NODE_PATH,
    "vsphere.esxi": _NODE_PATH,
    "vsphere.tls": _INSTALLER,
    "ovirt.ca": _INSTALLER,
    "cluster.api_reachable": _NODE_PATH,
    "cluster.mcs": _NODE_PATH,
    "cluster.api_cert": _VANTAGE,
    "cluster.vip_owner": _VANTAGE,
}


def describe_outside_source(site: Site) -> str:
    """Return why probes may not represent the nodes' path, or "" if every node's subnet has a vantage."""
    vantage = _get_vantage(site)
    is_inside = site.is_on_machine_network(vantage)
    if site.plan.offline or not vantage.contacted:
        return ""
    if is_inside:
        return _describe_other_subnets(site)
    if is_inside is None:
        return (
            f"Probed from {vantage.name}, and the machine network is not known. "
            "Set machineNetwork in install-config, or list the nodes in preflight_nodes."
        )
    return f"Probed from {vantage.name}, which is not on the machine network. {ADD_VANTAGE}"


def _describe_other_subnets(site: Site) -> str:
    vantages = site.get_hosts(site.plan.hosts.vantages)
    addresses = [host_address.address for host in vantages for host_address in host.addresses]
    covered_networks = [
        network for network in site.networks if any(is_in_network(address, network) for address in addresses)
    ]
    if all(network in covered_networks for network in site.networks):
        return ""
    names = [
        node.name
        for node in site.plan.all_nodes
        if node.addresses and not any(is_in_network(address, *covered_networks) for address in node.addresses)
    ]
    if not names:
        return ""
    return f"Probed from {_get_vantage(site).name}, which is not on the subnet of {format_list(names)}. {ADD_VANTAGE}"


def set_sources(site: Site, check_id: str, findings: list[Finding]) -> list[Finding]:
    """Set `source` on `findings`, and `uncertainty` if the nodes' path was probed from another network."""
    source = SOURCES.get(check_id) or SOURCES.get(check_id.partition(".")[0], _NO_PROBE)
    host = source.get_host(site) if site.plan.has_site_checks and not site.plan.offline else None
    if not host:
        return [replace(finding, source="") for finding in findings]
    uncertainty = describe_outside_source(site) if source.is_node_path(site) else ""
    # On OpenStack, the installer creates the machine network, so no host can be on it yet.
    blocks_ready = site.is_on_machine_network(host) is False and site.plan.platform != "openstack"

    def set_source(finding: Finding) -> Finding:
        is_host_error = finding.status == ERROR and finding.subject in site.evidence
        if finding.status == SKIP or is_host_error:
            return replace(finding, source="")
        finding = replace(finding, source=finding.source or host.name)
        if not uncertainty or finding.status in (FAIL, ERROR):
            return finding
        return replace(finding, uncertainty=uncertainty, blocks_ready=blocks_ready)

    return list(map(set_source, findings))
