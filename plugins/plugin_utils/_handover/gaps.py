"""Finds the inputs that are missing for a work order."""

from __future__ import annotations

from collections.abc import Iterator

from ...module_utils._addresses import get_address_family, is_in_network
from .._checks.finding import format_list
from .._site.site import Site


def find_missing_inputs(site: Site) -> Iterator[str]:
    """Yield each missing input without which the work order cannot be written."""
    plan = site.plan
    work_order = site.work_order
    for key, variable in (("api", "preflight_api_address"), ("apps", "preflight_ingress_address")):
        missing_families = set(plan.families) - set(map(get_address_family, work_order.get_addresses(key)))
        if not work_order.get_addresses(key):
            label = "*.apps" if key == "apps" else key
            yield f"the address of {label}.{plan.domain} ({variable})"
        elif missing_families and not plan.has_vips:
            yield f"an IPv{min(missing_families)} address in {variable}"
    if not site.dns.nodes_need_records and plan.managed_vips:
        return
    if not plan.nodes:
        yield "the nodes (preflight_nodes)"
        return
    if names_without_address := [node.name for node in plan.all_nodes if not node.addresses]:
        yield f"the ip of {format_list(names_without_address)} (preflight_nodes)"
    expected_counts = {("master",): plan.master_count, ("worker", "infra"): plan.worker_count}
    has_bootstrap = plan.method != "agent" and plan.phase != "installed" and not plan.bootstrap_in_place
    expected_counts[("bootstrap",)] = int(has_bootstrap)
    for roles, count in expected_counts.items():
        if (missing_count := count - len(site.get_nodes_by_role(*roles))) > 0:
            noun = "nodes" if missing_count > 1 else "node"
            yield f"{missing_count} {roles[0]} {noun} (preflight_nodes)"


def find_open_points(site: Site) -> Iterator[str]:
    """Yield each missing value that a team can fill in itself, or that is often known only later."""
    plan = site.plan
    work_order = site.work_order
    uses_dhcp = plan.addressing != "static" and plan.platform != "openstack"
    if not site.known_networks:
        yield "The machine network is not known: set networking.machineNetwork in install-config."
    for node in work_order.nodes:
        if site.known_networks and not any(is_in_network(address, *site.known_networks) for address in node.addresses):
            yield f"{node.name} is outside machineNetwork, so no subnet is listed for it."
    if not plan.resolvers:
        yield "The nodes' resolvers are not known: set preflight_resolvers."
    if any(not subnet.routers and get_address_family(subnet.network) == 4 for subnet in work_order.subnets):
        yield "The nodes' router is not known: set preflight_gateway."
    names_without_mac = [node.name for node in work_order.nodes if not node.mac and not node.static]
    if uses_dhcp and names_without_mac:
        names = format_list(names_without_mac)
        yield f"The MAC of {names} is not known, and a reservation needs it: add it to preflight_nodes."
    if uses_dhcp and count_dynamic_addresses(site):
        yield f"The DHCP team must choose a range with at least {count_dynamic_addresses(site)} free addresses."
    if not site.node_network.time_servers:
        yield "The nodes' time servers are not known: set preflight_ntp_servers."


def count_dynamic_addresses(site: Site) -> int:
    """Return the number of machines that have no address in the plan."""
    plan = site.plan
    machine_count = plan.master_count + plan.worker_count
    if plan.method == "ipi" and plan.phase != "installed":
        machine_count += 1  # The bootstrap machine.
    return max(machine_count - len(site.work_order.nodes), 0)
