"""Remedies that ask for a missing input. They are shared because the report groups skips by identical remedy."""

from __future__ import annotations

from .._plan.model import Plan

ADD_FILES = "Add the missing files to preflight_files."
ADD_VANTAGE = "Add a host on the machine network to the inventory group preflight_vantage."


def get_nodes_remedy(plan: Plan) -> str:
    if not plan.nodes:
        return "List the nodes in preflight_nodes."
    names_without_address = [node.name for node in plan.nodes if not node.addresses]
    if names_without_address:
        return f"Set ip for {names_without_address[0]} and every other node in preflight_nodes."
    return "Add the other nodes to preflight_nodes."


def get_dhcp_server_remedy(plan: Plan) -> str:
    """Return how to add a DHCP server to the inputs, or "" if `plan` already has one."""
    if plan.hosts.dhcp_servers:
        return ""
    return ADD_FILES if plan.offline else "Add the DHCP server to the inventory group dhcp_servers."
