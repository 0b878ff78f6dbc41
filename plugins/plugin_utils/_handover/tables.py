"""Builds the handover's table for each team."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import astuple, dataclass

from ...module_utils._addresses import is_in_network
from .._site.site import Site
from .._site.work_order import LEASE_SECONDS, SERVICE_NAMES
from .flows import list_flows
from .gaps import count_dynamic_addresses

TableRow = tuple[object, ...]


@dataclass
class Table:
    file: str
    title: str
    columns: tuple[str, ...]
    rows: list[TableRow]

    def format_csv(self) -> str:
        text = io.StringIO()
        csv.writer(text).writerows([self.columns, *(map(_escape_cell, row) for row in self.rows)])
        return text.getvalue()


def _escape_cell(value: object) -> str:
    """Return `value` as text, with a quote prepended if a spreadsheet would interpret it as a formula."""
    return re.sub(r"^(?=\s*[=+@-])", "'", str(value))


def _format_after_bootstrap(is_temporary: bool) -> str:
    return "remove" if is_temporary else ""


def build_tables(site: Site) -> list[Table]:
    work_order = site.work_order
    records: list[TableRow] = [
        (record.name, record.type, record.value, record.purpose, _format_after_bootstrap(record.is_temporary))
        for record in work_order.records
    ]
    balancer_columns = ("service", "address", "port", "member", "member address", "member port", "mode", "balancing")
    dhcp_columns = ("network", "kind", "name", "mac", "address", "router", "resolvers", "domain", "lease seconds")
    tables = [
        Table("dns.csv", "DNS", ("name", "type", "value", "purpose", "after bootstrap"), records),
        Table(
            "load-balancer.csv",
            "Load balancer",
            (*balancer_columns, "probe", "probe timing", "open to", "after bootstrap"),
            list(_iter_balancer_rows(site)),
        ),
        Table("dhcp.csv", "DHCP", (*dhcp_columns, "after bootstrap"), list(_iter_dhcp_rows(site))),
        Table(
            "firewall.csv",
            "Firewall",
            ("source", "destination", "protocol", "port", "purpose"),
            [astuple(flow) for flow in list_flows(site)],
        ),
    ]
    return [table for table in tables if table.rows]


def _iter_balancer_rows(site: Site) -> Iterator[TableRow]:
    for listener in site.work_order.listeners:
        port = listener.service.port
        name = f"{site.plan.name}-{SERVICE_NAMES[listener.service.port]}"
        settings = (
            listener.mode,
            listener.balancing,
            listener.health_check,
            listener.health_check_timing,
            listener.clients,
        )
        for node, address in listener.list_targets():
            after_bootstrap = _format_after_bootstrap(node.role == "bootstrap")
            yield name, listener.service.address, port, node.fqdn, address, port, *settings, after_bootstrap


def _iter_dhcp_rows(site: Site) -> Iterator[TableRow]:
    for subnet in site.work_order.subnets:
        network = subnet.network
        reserved_addresses = set()
        options = (", ".join(subnet.routers), ", ".join(subnet.resolvers), site.plan.domain, LEASE_SECONDS)
        for node in subnet.nodes:
            after_bootstrap = _format_after_bootstrap(node.role == "bootstrap")
            for address in node.addresses:
                if is_in_network(address, network):
                    reserved_addresses.add(address)
                    yield network, "reservation", node.fqdn, node.mac, address, *options, after_bootstrap
        for node in site.plan.nodes:
            if node.mac and not node.addresses:
                yield network, "reservation, or from the range", node.fqdn, node.mac, "", *options, ""
        if count := count_dynamic_addresses(site):
            yield network, "range", "", "", f"at least {count} free addresses", *options, ""
        for address in subnet.excluded:
            if address not in reserved_addresses:
                yield network, "keep out of every range", "", "", address, "", "", "", "", ""
    if not site.known_networks and site.plan.addressing != "static":
        dhcp_nodes = [node for node in site.work_order.nodes if not node.static]
        for node in dhcp_nodes:
            for address in node.addresses:
                yield "", "reservation", node.fqdn, node.mac, address, "", "", site.plan.domain, LEASE_SECONDS, ""
