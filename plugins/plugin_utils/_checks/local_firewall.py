"""A vantage's probe of its own address bypasses its inbound firewall, so the rules are evaluated instead."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from ...module_utils._addresses import get_address_family
from ...module_utils._firewall.verdict import build_incoming_packet, evaluate_packet
from .._evidence.model import HostEvidence
from .._evidence.queries import ReadQuery
from .._site.site import Site
from .check import Requirements
from .finding import FAIL, PASS, Finding, format_list


def require_vantage_firewall(site: Site, addresses: Iterable[str]) -> Requirements:
    vantage = site.node_network.vantage
    if any(map(vantage.has_address, addresses)):
        yield vantage.name, ReadQuery.FIREWALL


def apply_local_firewall(
    site: Site, finding: Finding, host: HostEvidence, addresses: Iterable[str], port: int, protocol: str = "tcp"
) -> Finding:
    """Correct a passing `finding` if `host` probed one of its own `addresses`.

    Return a failure if the firewall of `host` blocks `port` for the nodes, and an uncertain pass if that is unknown.
    """
    address = next(filter(host.has_address, addresses), "")
    if finding.status != PASS or not address:
        return finding
    client = site.get_client_address(get_address_family(address))
    packet = build_incoming_packet(host.addresses, client, address, port, protocol)
    verdict = evaluate_packet(host.firewall, packet) if host.firewall and client else None
    if verdict and verdict.open:
        return finding
    if verdict and verdict.open is False and site.known_networks:
        return Finding(
            FAIL,
            finding.subject,
            f"The firewall of {host.name} closes {protocol.upper()} port {port} to the nodes.",
            expected=f"{port}/{protocol} open to {client}",
            observed=verdict.cause,
            remedy=f"On {host.name}, accept {port}/{protocol} from {format_list(site.networks)}.",
        )
    return replace(
        finding,
        uncertainty=f"{host.name} probed its own address {address}, and its firewall was not evaluated for "
        f"{port}/{protocol}. Run with --become, or probe from another host on the machine network (preflight_vantage).",
    )
