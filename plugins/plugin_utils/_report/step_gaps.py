"""Finds the parts of an install step that no check covers."""

from __future__ import annotations

from collections.abc import Iterator

from .._plan.steps import ADDRESS, BOOT, MACHINE, NAMES, NETWORK, PLATFORM
from .._site.boot import may_boot_from_network
from .._site.inputs import get_nodes_remedy
from .._site.site import Site

_NO_HUB = "The hub that installs this ClusterInstance was not queried"


def find_step_gaps(site: Site, step: str) -> list[str]:
    """Return a message for each gap in `step`, which says how to close the gap."""
    finders = {
        PLATFORM: _find_platform_gaps,
        MACHINE: _find_machine_gaps,
        ADDRESS: _find_address_gaps,
        BOOT: _find_boot_gaps,
        NETWORK: _find_network_gaps,
        NAMES: _find_name_gaps,
    }
    return list(finders[step](site)) if step in finders else []


def _find_platform_gaps(site: Site) -> Iterator[str]:
    if site.config.is_for_hub:
        yield f"{_NO_HUB}. Check by hand that it has the ClusterImageSet, the templates and the Secrets."
    elif site.plan.platform == "nutanix":
        yield "Prism Central was not queried. Check its credentials, subnets and capacity by hand."


def _find_machine_gaps(site: Site) -> Iterator[str]:
    if site.plan.platform in ("none", "external", "baremetal"):
        if not site.bmc.covers_all_nodes:
            yield "Give each node its bmc in preflight_nodes. Virtual machines must be checked by hand."
        yield from _find_unlisted_nodes(site)


def _find_address_gaps(site: Site) -> Iterator[str]:
    if site.plan.addressing == "static" and not any(node.static for node in site.nodes):
        yield "Static settings are read only from the configs and from boot menus: check them by hand."
    elif site.plan.method != "ipi" and site.plan.platform != "openstack":
        if not all(node.addresses for node in site.plan.nodes):
            yield get_nodes_remedy(site.plan)
        yield from _find_unlisted_nodes(site)


def _find_boot_gaps(site: Site) -> Iterator[str]:
    plan = site.plan
    if site.config.is_for_hub and plan.phase != "installed" and not site.boot.is_network_boot:
        yield f"{_NO_HUB}, and it serves the ISO. Check by hand that each BMC can fetch that ISO."
    elif plan.boot == "iso":
        if plan.phase != "installed" or plan.new_nodes:
            yield "With preflight_boot=iso, no boot medium is read. Check the ISO and its Ignition config by hand."
    elif may_boot_from_network(plan):
        if site.boot.is_sampled:
            yield (
                f"DHCP offered no boot file to a sample of {len(site.boot.boot_traces)} of {len(site.boot.nodes)} "
                "nodes. Set preflight_boot to pxe, which probes every node, or to iso."
            )
        elif not site.boot.is_network_boot:
            yield "No boot file was seen in a DHCP offer. Set preflight_boot to pxe or iso."
        elif not site.boot.nodes or not all(node.mac for node in site.boot.nodes):
            yield "Give each node its mac in preflight_nodes."
        elif not plan.new_nodes:
            yield from _find_unlisted_nodes(site)


def _find_network_gaps(site: Site) -> Iterator[str]:
    plan = site.plan
    if plan.method != "upi" or plan.phase != "before" or plan.offline or plan.platform == "openstack":
        return
    if not plan.nodes or not all(node.addresses for node in plan.nodes):
        yield get_nodes_remedy(plan)
    yield from _find_unlisted_nodes(site)


def _find_name_gaps(site: Site) -> Iterator[str]:
    if site.dns.are_resolvers_inferred and any(view.for_nodes for view in site.dns.views):
        yield "Set preflight_resolvers to the DNS servers that the nodes use."
    if site.dns.nodes_need_records:
        yield from _find_unlisted_nodes(site)
    endpoints = [site.dns.get_name_target(name.key) for name in site.dns.names if not site.dns.single_node]
    inferred_addresses = [address for endpoint in endpoints if endpoint.inferred for address in endpoint.addresses]
    if not all(any(host.has_address(address) for host in site.lb.hosts) for address in inferred_addresses):
        yield "Set preflight_api_address and preflight_ingress_address, so that DNS answers can be compared with them."


def _find_unlisted_nodes(site: Site) -> Iterator[str]:
    """Yield a gap if install-config has more replicas than known nodes. Per-node checks do not detect that."""
    expected_count = site.plan.master_count + site.plan.worker_count
    listed_count = len(site.get_nodes_by_role("master", "worker", "infra"))
    if 0 < listed_count < expected_count:
        remedy = get_nodes_remedy(site.plan)
        yield f"Only {listed_count} of install-config's {expected_count} replicas are known. {remedy}"
