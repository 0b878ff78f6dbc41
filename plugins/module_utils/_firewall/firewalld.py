"""Parses firewalld's runtime zones from the output of firewall-cmd."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import Callable
from xml.etree import ElementTree

from .._models.firewall import (
    ACCEPT,
    DIVERT,
    DROP,
    FilterRule,
    Firewalld,
    FirewalldZone,
    PacketMatch,
    normalize_port_range,
)

_SERVICE_DIRECTORIES = ("/etc/firewalld/services", "/usr/lib/firewalld/services")
_TCP = PacketMatch("protocol", ["tcp"])
# Returns a service's ports as range/protocol, such as "80-80/tcp".
ServicePorts = Callable[[str], "list[str] | None"]


def read_service_ports(name: str, depth: int = 0) -> list[str] | None:
    """Read the ports of the service `name` from its XML file, because each firewall-cmd call takes about 0.3 s."""
    for directory in _SERVICE_DIRECTORIES:
        try:
            service = ElementTree.parse(os.path.join(directory, f"{name}.xml")).getroot()
        except (OSError, ElementTree.ParseError):
            continue
        ports = [
            f"{normalize_port_range(port.get('port') or '0-65535')}/{port.get('protocol')}"
            for port in service.iter("port")
        ]
        if depth < 8:
            for included in service.iter("include"):
                ports += read_service_ports(included.get("service", ""), depth + 1) or []
        return ports
    return {"http": ["80-80/tcp"], "https": ["443-443/tcp"], "ssh": ["22-22/tcp"]}.get(name)


def parse_zones(
    output: str, default_zone: str, get_service_ports: ServicePorts = read_service_ports, policies: str = ""
) -> Firewalld:
    """Parse the `output` of --list-all-zones and the `policies` of --list-all-policies. Inactive zones are omitted."""
    zones = []
    for name, fields, lines in _iter_blocks(output):
        zone = FirewalldZone(name, "".join(fields.get("target", [])) or "default")
        zone.interfaces = fields.get("interfaces", [])
        zone.sources = fields.get("sources", [])
        zone.priority = _get_priority(fields, "ingress-priority")
        if zone.interfaces or zone.sources or zone.name == default_zone:
            policy_rules = list(_iter_policy_rules(policies, name, get_service_ports))
            zone.rules = [rule for priority, rule in policy_rules if priority < 0]
            zone.rules += [
                *_iter_rules(fields, lines, get_service_ports),
                *(rule for priority, rule in policy_rules if priority >= 0),
            ]
            zones.append(zone)
    return Firewalld(default_zone, zones)


def _iter_blocks(output: str) -> Iterator[tuple[str, dict[str, list[str]], list[str]]]:
    for block in re.split(r"\n(?=\S)", output.strip()):
        name, *lines = [line.strip() for line in block.splitlines()] or [""]
        fields = {key: value.split() for key, _, value in (line.partition(":") for line in lines)}
        yield name.partition(" ")[0], fields, lines


def _get_priority(fields: dict[str, list[str]], key: str) -> int:
    text = "".join(fields.get(key, []))
    return int(text) if re.fullmatch(r"-?\d+", text) else 0


def _iter_policy_rules(policies: str, zone: str, get_service_ports: ServicePorts) -> Iterator[tuple[int, FilterRule]]:
    """Yield the priority and rule of each rule in the `policies` that apply to traffic from `zone` to the host."""
    for name, fields, lines in sorted(_iter_blocks(policies), key=lambda block: _get_priority(block[1], "priority")):
        applies = {zone, "ANY"} & set(fields.get("ingress-zones", [])) and "HOST" in fields.get("egress-zones", [])
        if applies and fields.get("disable") != ["yes"]:
            target = "".join(fields.get("target", []))
            rules = list(_iter_rules(fields, lines, get_service_ports))
            if target != "CONTINUE":
                rules.append(FilterRule([], ACCEPT if target == "ACCEPT" else DROP, label=target))
            for rule in rules:
                rule.label = f"policy {name}, {rule.label}"
                yield _get_priority(fields, "priority"), rule


def _iter_rules(
    fields: dict[str, list[str]], lines: list[str], get_service_ports: ServicePorts
) -> Iterator[FilterRule]:
    for port in re.findall(r"(?<![\w-])port=([\d-]+):proto=tcp", "\n".join(lines)):
        yield FilterRule(
            [_TCP, PacketMatch("port", [normalize_port_range(port)])], DIVERT, label=f"forward-port {port}"
        )
    rich_rules = sorted(
        filter(None, (_parse_rich_rule(line, get_service_ports) for line in lines if line.startswith("rule "))),
        key=_get_sort_key,
    )
    yield from (rule for priority, rule in rich_rules if priority <= 0)
    for protocol in ("tcp", "udp"):
        protocol_match = PacketMatch("protocol", [protocol])
        for service in fields.get("services", []):
            yield FilterRule(
                [protocol_match, _make_service_match(service, get_service_ports, protocol)],
                ACCEPT,
                label=f"service {service}",
            )
        ports = [normalize_port_range(port[:-4]) for port in fields.get("ports", []) if port.endswith(f"/{protocol}")]
        yield FilterRule([protocol_match, PacketMatch("port", ports)], ACCEPT, label="ports")
    yield FilterRule([PacketMatch("protocol", fields.get("protocols", []))], ACCEPT, label="protocols")
    yield from (rule for priority, rule in rich_rules if priority > 0)


def _get_sort_key(prioritized_rule: tuple[int, FilterRule]) -> tuple[int, bool]:
    return prioritized_rule[0], prioritized_rule[1].verdict == ACCEPT  # At one priority, denials come first.


def _make_service_match(name: str, get_service_ports: ServicePorts, protocol: str = "") -> PacketMatch:
    ports = get_service_ports(name)
    return (
        PacketMatch("", [])
        if ports is None
        else PacketMatch("port", [port[:-4] for port in ports if port.endswith(protocol)])
    )


def _parse_rich_rule(text: str, get_service_ports: ServicePorts) -> tuple[int, FilterRule] | None:
    action = re.search(r"\b(accept|reject|drop|forward-port)\b", re.sub(r'"[^"]*"', "", text))
    if not action or re.search(r"\bicmp-(block|type)\b", text):
        return None
    matches = [PacketMatch("family", [family]) for family in re.findall(r'family="ipv(\d)"', text)]
    for side, negated, kind, value in re.findall(r'(source|destination) (?:(NOT|not) )?(\w+)="([^"]*)"', text):
        matches.append(PacketMatch(side if kind == "address" else "", [value], bool(negated)))
    for kind, port, protocol in re.findall(r'([\w-]*port) port="([^"]*)" protocol="([^"]*)"', text):
        matches += [
            PacketMatch("protocol", [protocol]),
            PacketMatch("" if kind == "source-port" else "port", [normalize_port_range(port)]),
        ]
    matches += [_make_service_match(name, get_service_ports) for name in re.findall(r'service name="([^"]*)"', text)]
    matches += [PacketMatch("protocol", [name]) for name in re.findall(r'protocol value="([^"]*)"', text)]
    verdict = {"accept": ACCEPT, "forward-port": DIVERT}.get(action[1], DROP)
    priority = re.search(r'priority="(-?\d+)"', text)
    return int(priority[1]) if priority else 0, FilterRule(matches, verdict, label=text)
