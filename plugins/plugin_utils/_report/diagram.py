"""Lays out the diagram of a booting node's dependencies: DHCP, resolvers, DNS names, balancer ports and nodes."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._addresses import remove_duplicates
from .._site.dns import FROM_DHCP_FILES, FROM_OFFERS
from .build import STATUSES, get_area_name
from .formatting import FAULT_STATUSES

FindingRows = list[Mapping[str, Any]]

BOX_WIDTH = 150
LINE_HEIGHT = 15
_COLUMN_GAP = 62
_ROW_GAP = 14
_TOP_MARGIN = 30
_MAX_TEXT_LENGTH = 23
_MAX_ROWS = 7
_NAME_CHECKS = {"api": "dns.api", "api-int": "dns.api_int", "*.apps": "dns.apps"}
_NAMES_BY_PORT = {"6443": ("api", "api-int"), "22623": ("api-int",), "443": ("*.apps",), "80": ("*.apps",)}
_SHARED_NAME_CHECKS = ("dns.family", "dns.agreement", "ovn.dns_records")
_PORT_CHECKS = (
    "lb.config",
    "lb.firewall",
    "lb.selinux",
    "lb.listener",
    "lb.mode",
    "lb.reachable",
    "cluster.api_reachable",
    "cluster.mcs",
)
_POOL_CHECKS = (
    "lb.members",
    "lb.bootstrap_removed",
    "lb.health_check",
    "lb.balance",
    "lb.backend_health",
    "rehearsal.lb_path",
    "rehearsal.failover",
    "rehearsal.hairpin",
)
_ADDRESS_CHECKS = ("net.vip_free", "cluster.vip_owner")
_NODE_CHECKS = ("dhcp.reservation", "dhcp.pool", "dns.node", "dns.ptr", "net.node_ip_free")
# A pass of one of these shows that a link works. The other checks can only show that it does not.
_CONCLUSIVE_CHECKS = (
    *("dhcp.offer", "dns.resolver", *_NAME_CHECKS.values(), "dns.node", "dns.ptr", "lb.listener", "lb.reachable"),
    *("cluster.api_reachable", "cluster.mcs", "lb.members", "rehearsal.lb_path"),
)


@dataclass
class Box:
    title: str
    # Empty if only the rows have a status.
    status: str
    # The text of each row, with its status if it has a fault.
    rows: list[tuple[str, str]] = field(default_factory=list)
    x: float = 0
    y: float = 0

    @property
    def height(self) -> float:
        return LINE_HEIGHT * (len(self.rows) + 1 + bool(self.status)) + 12


@dataclass
class Link:
    label: str
    status: str
    start: tuple[float, float]
    end: tuple[float, float]


@dataclass
class Diagram:
    columns: dict[str, list[Box]]
    links: list[Link]
    width: float
    height: float


def draw_diagram(report: Mapping[str, Any]) -> Diagram:
    plan = report["plan"]
    findings = report["findings"]
    dhcp = _build_box("DHCP", [], _filter_by_check(findings, "dhcp", "dns.search_domain"))
    resolvers = _build_resolver_boxes(plan, findings)
    names = _build_name_boxes(report)
    ports = {port: _build_port_box(port, plan, findings) for port in _NAMES_BY_PORT}
    control_plane, workers = _build_node_boxes(plan["nodes"], findings)
    has_routers_on_masters = any(node.get("ingress") and node["role"] == "master" for node in plan["nodes"])
    node_boxes = [control_plane]
    if workers.rows or not has_routers_on_masters:
        node_boxes.append(workers)
    columns = {
        "DHCP": [dhcp],
        "Resolvers": resolvers,
        "Names": list(names.values()),
        "Balancer ports": list(ports.values()),
        "Nodes": node_boxes,
    }
    width, height = _arrange_boxes(list(columns.values()))
    node_resolvers = resolvers[: len(plan["resolvers"]) or 1]
    links = [
        Link(f"DHCP to {box.title}", _get_dhcp_link_status(report, box), _get_right_anchor(dhcp), _get_left_anchor(box))
        for box in node_resolvers
    ]
    # A finding does not say which resolver gave the wrong answer, so these links meet in one point.
    hub = (resolvers[0].x + BOX_WIDTH + 14, _get_right_anchor(dhcp)[1])
    links += [Link(f"{box.title} to the names", "", _get_right_anchor(box), hub) for box in resolvers]
    links += [Link(f"resolvers to {key}", box.status, hub, _get_left_anchor(box)) for key, box in names.items()]
    for port, box in ports.items():
        links += [
            Link(f"{key} to {port}", box.status, _get_right_anchor(names[key]), _get_left_anchor(box))
            for key in _NAMES_BY_PORT[port]
        ]
        pool = workers if _NAMES_BY_PORT[port] == ("*.apps",) and not has_routers_on_masters else control_plane
        status = _get_worst_status(
            _filter_by_subject(_filter_by_check(findings, *_POOL_CHECKS), port, list(_NAMES_BY_PORT))
        )
        links.append(Link(f"{port} to its nodes", status, _get_right_anchor(box), _get_left_anchor(pool)))
    return Diagram(columns, links, width, height)


def _filter_by_check(findings: FindingRows, *checks: str) -> FindingRows:
    return [finding for finding in findings if finding["id"] in checks or get_area_name(finding["id"]) in checks]


def _split_words(text: str) -> set[str]:
    words = [word.strip(".:") for word in re.findall(r"[\w*.:-]+", text)]
    return {*words, *(word.rpartition(":")[2] for word in words)}


def _filter_by_subject(findings: FindingRows, name: str, all_names: Sequence[str]) -> FindingRows:
    """Return the `findings` whose subject mentions `name`, or mentions none of `all_names`."""
    subject_names = [_split_words(finding["subject"]).intersection(all_names) for finding in findings]
    return [finding for finding, names in zip(findings, subject_names) if name in names or not names]


def _get_worst_status(findings: FindingRows) -> str:
    statuses = {
        finding["status"]
        for finding in findings
        if finding["status"] in FAULT_STATUSES or finding["id"] in _CONCLUSIVE_CHECKS
    }
    return next((status for status in (*FAULT_STATUSES, "pass") if status in statuses), "skip")


def _build_box(title: str, details: list[str], findings: FindingRows) -> Box:
    failing_ids = remove_duplicates(finding["id"] for finding in findings if finding["status"] in FAULT_STATUSES)
    return Box(
        _truncate_text(title),
        _get_worst_status(findings),
        _truncate_rows([(text, "") for text in (*details, *failing_ids)]),
    )


def _truncate_text(text: str, max_length: int = _MAX_TEXT_LENGTH) -> str:
    return text if len(text) <= max_length else text[: max_length // 2] + "\u2026" + text[-((max_length - 1) // 2) :]


def _truncate_rows(rows: list[tuple[str, str]]) -> list[tuple[str, str]]:
    if len(rows) > _MAX_ROWS:
        rows = [*rows[: _MAX_ROWS - 1], (f"and {len(rows) - _MAX_ROWS + 1} more", rows[_MAX_ROWS - 1][1])]
    return [(_truncate_text(text, _MAX_TEXT_LENGTH - (6 if status else 0)), status) for text, status in rows]


def _build_resolver_boxes(plan: Mapping[str, Any], findings: FindingRows) -> list[Box]:
    """Return boxes for the nodes' resolvers, followed by the installer host's resolvers that have a fault."""
    resolver_findings = _filter_by_check(findings, "dns.resolver")
    node_resolvers = plan["resolvers"]
    other_resolvers = remove_duplicates(
        finding["subject"]
        for finding in resolver_findings
        if finding["status"] in FAULT_STATUSES and finding["subject"] not in node_resolvers
    )
    boxes = [
        _build_box(name, [], [finding for finding in resolver_findings if finding["subject"] == name])
        for name in (*node_resolvers, *other_resolvers)
    ]
    return boxes if node_resolvers else [_build_box("none known", [], []), *boxes]


def _get_dhcp_link_status(report: Mapping[str, Any], resolver: Box) -> str:
    """Return the status of the link from DHCP to `resolver`."""
    options = [
        finding
        for finding in _filter_by_check(report["findings"], "dhcp.options")
        if finding.get("setting") == "resolvers"
    ]
    offers = _get_worst_status(_filter_by_check(report["findings"], "dhcp.offer", "dhcp.servers") + options)
    is_offered = report["plan"]["resolvers_source"] in (FROM_OFFERS, FROM_DHCP_FILES)
    return min(offers, resolver.status, "pass" if is_offered else "skip", key=STATUSES.index)


def _build_name_boxes(report: Mapping[str, Any]) -> dict[str, Box]:
    findings = report["findings"]
    boxes = {}
    fqdn_by_key = {key: f"{key}.{report['cluster']}" for key in _NAME_CHECKS}
    shared_findings = _filter_by_check(findings, *_SHARED_NAME_CHECKS)
    for key, check in _NAME_CHECKS.items():
        name_findings = [finding for finding in shared_findings if fqdn_by_key[key] in _split_words(finding["subject"])]
        boxes[key] = _build_box(
            key, _get_addresses(report["plan"], key), _filter_by_check(findings, check) + name_findings
        )
    node_findings = [
        finding
        for finding in shared_findings
        if not _split_words(finding["subject"]).intersection(fqdn_by_key.values())
    ]
    boxes["node names"] = _build_box(
        "node names", [], _filter_by_check(findings, "dns.node", "dns.ptr") + node_findings
    )
    zones = _build_box("their zones", [], _filter_by_check(findings, "dns.zone", "dns.wildcard"))
    return {**boxes, "their zones": zones} if zones.status in FAULT_STATUSES else boxes


def _get_addresses(plan: Mapping[str, Any], name: str) -> list[str]:
    return list(plan["addresses"].get(name.removeprefix("*."), {}).get("addresses", []))


def _build_port_box(port: str, plan: Mapping[str, Any], findings: FindingRows) -> Box:
    port_findings = _filter_by_subject(_filter_by_check(findings, *_PORT_CHECKS), port, list(_NAMES_BY_PORT))
    addresses = {address for name in _NAMES_BY_PORT[port] for address in _get_addresses(plan, name)}
    address_findings = [
        finding
        for finding in _filter_by_check(findings, *_ADDRESS_CHECKS)
        if _split_words(finding["subject"]) & addresses
    ]
    return _build_box(f"port {port}", [], port_findings + address_findings)


def _build_node_boxes(nodes: list[Mapping[str, Any]], findings: FindingRows) -> tuple[Box, Box]:
    """Return the boxes of the control plane and of the workers."""
    status_by_identifier: dict[str, str] = {}
    # The report lists the worst findings first, so the first status for an identifier is its worst.
    for finding in _filter_by_check(findings, *_NODE_CHECKS, *_POOL_CHECKS):
        if finding["status"] not in FAULT_STATUSES:
            continue
        for word in _split_words(f"{finding['subject']} {finding['summary']}"):
            status_by_identifier.setdefault(word, finding["status"])
            status_by_identifier.setdefault(word.partition(".")[0], finding["status"])

    def get_node_status(node: Mapping[str, Any]) -> str:
        statuses = map(status_by_identifier.get, [node["name"], *node["ip"]])
        return next(filter(None, statuses), "")

    def build_rows(members: list[Mapping[str, Any]]) -> list[tuple[str, str]]:
        rows = [(node["name"], get_node_status(node)) for node in members]
        return _truncate_rows(sorted(rows, key=lambda row: STATUSES.index(row[1] or "pass")))

    control_plane = [node for node in nodes if node["role"] not in ("worker", "infra")]
    workers = [node for node in nodes if node["role"] in ("worker", "infra")]
    return Box("control plane", "", build_rows(control_plane)), Box("workers", "", build_rows(workers))


def _arrange_boxes(columns: list[list[Box]]) -> tuple[float, float]:
    """Set the position of each box in `columns`, and return the diagram's width and height."""
    heights = [sum(box.height + _ROW_GAP for box in boxes) for boxes in columns]
    for index, (boxes, height) in enumerate(zip(columns, heights)):
        y = _TOP_MARGIN + (max(heights) - height) / 2
        for box in boxes:
            box.x = 2 + index * (BOX_WIDTH + _COLUMN_GAP)
            box.y = y
            y += box.height + _ROW_GAP
    return columns[-1][0].x + BOX_WIDTH + 2, _TOP_MARGIN + max(heights)


def _get_left_anchor(box: Box) -> tuple[float, float]:
    return box.x, box.y + box.height / 2


def _get_right_anchor(box: Box) -> tuple[float, float]:
    return box.x + BOX_WIDTH, box.y + box.height / 2
