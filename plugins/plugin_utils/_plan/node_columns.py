"""Finds the columns of a node list by their headings."""

from __future__ import annotations

import re
from dataclasses import dataclass

REQUIRED_KEYS = ("name", "role", "ip")
_MAX_HEADING_LENGTH = 80
_BMC_WORD = r"(?:i?drac|ilom?|ipmi|[ir]?bmc|irmc|xcc|imm|c?imc|oobm?|outofband|redfish|management|mgmt|mgt)\d?"
_FIELD_WORD = r"(?:mac|ip(?:v?[46])?|add?r(?:ess)?|host|name|fqdn|url|user|pass(?:word)?)"
_BMC_HEADING = re.compile(rf"\b{_FIELD_WORD}{{0,3}}{_BMC_WORD}{_FIELD_WORD}{{0,3}}\b")
_SECRET_HEADING = re.compile(r"pass|pwd|\bpw\b|secret|token|cred|login")
# Qualifiers with which a heading still refers to the node, and not to its BMC or another device.
_NODE_WORD = r"(?:node|host|server|machine|os|primary|data|cluster|network|net|static|optional|required)"
_PORT_WORD = r"(?:nic|lan|lom|eth|ethernet|en[ops]\d{1,3}(?:(?:s|f|np)\d{1,2}){0,3}|em|bond|port|interface|vlan|\d)"
_QUALIFIERS = rf"(?:{_NODE_WORD}|{_PORT_WORD}){{0,6}}"
_BOOT = rf"{_QUALIFIERS}(?:boot|pxe){{1,2}}{_QUALIFIERS}"
_ADDRESS = r"(?:add?r(?:ess(?:es)?)?)"
_IP = rf"(?:ips?(?:v?[46])?{_ADDRESS}?(?:(?:ip)?v[46])?)"
_MAC = rf"(?:mac{_ADDRESS}?)"
# Patterns of a heading's letters and digits, in order of preference.
_NODE_PATTERNS = {
    "name": ("fqdn", "(host|node)?name", "host|node|server", "(server|machine|vm)name"),
    "role": ("(node)?role", "(node)?type"),
    "ip": (rf"{_IP}|{_ADDRESS}", rf"{_QUALIFIERS}{_IP}{_QUALIFIERS}"),
    "mac": (rf"{_BOOT}{_MAC}{_QUALIFIERS}|{_QUALIFIERS}{_MAC}{_BOOT}", _MAC, rf"{_QUALIFIERS}{_MAC}{_QUALIFIERS}"),
}
_BMC_PATTERNS = {"address": "bmc(address|url)?", "username": "bmcuser(name)?", "password": "bmcpass(word)?"}
BMC_KEYS = tuple(_BMC_PATTERNS)


class AmbiguousHeaderError(Exception):
    pass


@dataclass
class Heading:
    index: int
    text: str
    # In lower case, with one space between words.
    words: str

    @property
    def label(self) -> str:
        return f"column {self.index + 1} ({self.text})"

    @property
    def is_bmc_column(self) -> bool:
        return bool(_BMC_HEADING.search(self.words.replace("out of band", "oob")))

    @property
    def is_secret(self) -> bool:
        return bool(_SECRET_HEADING.search(self.words))

    def matches(self, pattern: str, ignore_parentheses: bool = False) -> bool:
        text = re.sub(r"\(.*\)", "", self.text) if ignore_parentheses else self.text
        return bool(re.fullmatch(pattern, re.sub(r"[^a-z0-9]", "", text.lower())))


def parse_headings(cells: list[str]) -> list[Heading]:
    texts = (" ".join(cell[:_MAX_HEADING_LENGTH].split()) for cell in cells)
    return [Heading(index, text, " ".join(re.findall("[a-z0-9]+", text.lower()))) for index, text in enumerate(texts)]


def find_candidates(headings: list[Heading], key: str) -> list[Heading]:
    """Return the headings that fit the node's `key` best. A BMC's column is never among them."""
    node_headings = [heading for heading in headings if not heading.is_bmc_column]
    # A remark in parentheses could name a BMC that is not known here, and only the MAC column is optional.
    parenthesis_modes = (False,) if key == "mac" else (False, True)
    for ignore_parentheses in parenthesis_modes:
        for pattern in _NODE_PATTERNS[key]:
            candidates = [heading for heading in node_headings if heading.matches(pattern, ignore_parentheses)]
            if candidates:
                return candidates
    return []


def is_header(headings: list[Heading]) -> bool:
    return all(find_candidates(headings, key) for key in REQUIRED_KEYS)


def select_columns(headings: list[Heading]) -> dict[str, list[Heading]]:
    """Return the columns of each key; only `ip` can have two. Raises AmbiguousHeaderError."""
    columns = {key: _require_single(key, find_candidates(headings, key)) for key in ("name", "role", "mac")}
    ipv6_headings = [heading for heading in headings if re.search(r"v6\b|\bip ?6\b", heading.words)]
    other_headings = [heading for heading in headings if heading not in ipv6_headings]
    columns["ip"] = [
        *_require_single("ip", find_candidates(other_headings, "ip")),
        *_require_single("ip", find_candidates(ipv6_headings, "ip")),
    ]
    for key, pattern in _BMC_PATTERNS.items():
        candidates = [heading for heading in headings if heading.matches(pattern, ignore_parentheses=True)]
        columns[key] = _require_single(f"BMC {key}", candidates)
    unclear_macs = [
        heading
        for heading in headings
        if re.search(r"\bmac(?!hine)|mac\b", heading.words) and not heading.is_bmc_column
    ]
    if unclear_macs and not columns["mac"]:
        raise AmbiguousHeaderError(
            f"it is not clear whether {unclear_macs[0].label} contains the MAC of the node's NIC. "
            "If it does, rename it to MAC; if not, add a column named MAC, which may be empty."
        )
    return columns


def _require_single(key: str, candidates: list[Heading]) -> list[Heading]:
    if len(candidates) > 1:
        labels = " and ".join(heading.label for heading in candidates)
        advice = "Name the one on the machine network Boot MAC." if key == "mac" else "Rename all but one."
        raise AmbiguousHeaderError(f"several columns could contain the {key}: {labels}. {advice}")
    return candidates
