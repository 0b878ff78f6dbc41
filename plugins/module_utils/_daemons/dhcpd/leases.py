"""Parses dhcpd.leases, in which a later entry supersedes an earlier one."""

from __future__ import annotations

import calendar
import re

from ..._addresses import normalize_address, normalize_mac
from ..._models.dhcp import DhcpLease, DhcpSettings, Reservation
from ..._parsing.source import SourceFile, SourceLocation

_LEASE = re.compile(r"^[ \t]*(?:lease|iaaddr) (\S+) \{((?:\"(?:[^\"\\\n]|\\.)*\"|[^{}\"])*)[{}]", re.M)
_HOST = re.compile(r'^[ \t]*host "?([^\s"]+)"? \{((?:"(?:[^"\\\n]|\\.)*"|[^{}"])*)[{}]', re.M)
_MAC = re.compile(r"hardware ethernet (\S+);")


def parse_omapi_hosts(source: SourceFile) -> list[Reservation]:
    matches_by_name = {match[1]: match for match in _HOST.finditer(source.text)}
    reservations = []
    for name, match in matches_by_name.items():
        body = match[2]
        if re.search(r"^[ \t]*deleted;", body, re.M):
            continue
        macs = list(filter(None, map(normalize_mac, _MAC.findall(body))))
        address_words = " ".join(re.findall(r"fixed-address (.+);", body)).replace(",", " ").split()
        addresses = list(filter(None, map(normalize_address, address_words)))
        location = SourceLocation(source.path, source.text.count("\n", 0, match.start()) + 1)
        reservations.append(Reservation(name, macs, addresses, location, DhcpSettings()))
    return reservations


def parse_active_leases(text: str, now: float) -> list[DhcpLease]:
    leases = []
    for address, body in dict(_LEASE.findall(text)).items():
        is_active = re.search(r"^[ \t]*binding state active;", body, re.M)
        if normalize_address(address) and is_active and _parse_end_time(body) > now:
            mac_match = _MAC.search(body)
            leases.append(DhcpLease(address, mac_match[1] if mac_match else ""))
    return leases


def _parse_end_time(body: str) -> float:
    match = re.search(r"ends (?:epoch (\d+)|\d ([1-9]\d{3}/(?:0[1-9]|1[0-2])/\d\d \d\d:\d\d:\d\d))", body)
    if not match:
        return float("inf")
    epoch_seconds, utc_time = match.groups()
    if epoch_seconds:
        return int(epoch_seconds)
    return calendar.timegm(tuple(map(int, re.findall(r"\d+", utc_time))))
