"""Parses the input chains from the output of `nft --json list ruleset`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .._models.firewall import (
    ACCEPT,
    DIVERT,
    DROP,
    GOTO,
    JUMP,
    RETURN,
    FilterRule,
    FilterTable,
    PacketMatch,
    make_syn_match,
)

_FAMILIES = {"ip": [4], "ip6": [6], "inet": [4, 6]}
_META = {
    "l4proto": "protocol",
    "iifname": "interface",
    "iif": "interface",
    "nfproto": "family",
    "pkttype": "packet_type",
}
_PAYLOAD = {"dport": "port", "saddr": "source", "daddr": "destination", "protocol": "protocol", "nexthdr": "protocol"}
_VERDICTS = {
    "accept": ACCEPT,
    "drop": DROP,
    "reject": DROP,
    "return": RETURN,
    "jump": JUMP,
    "goto": GOTO,
    "queue": DIVERT,
}
_NO_EFFECT = ("counter", "log", "comment", "mangle")
_TCP_FLAGS = {"payload": {"protocol": "tcp", "field": "flags"}}
_UNKNOWN = PacketMatch("", [])


def parse_ruleset(ruleset: dict[str, Any]) -> list[FilterTable]:
    tables: dict[tuple[str, str], FilterTable] = {}
    sets: dict[tuple[str, str], dict[str, list[Any]]] = {}
    objects = [(kind, body) for entry in ruleset.get("nftables", []) for kind, body in entry.items()]
    for kind, body in sorted(objects, key=lambda entry: entry[0] == "rule"):
        key = (body.get("family", ""), body.get("table") or body.get("name", ""))
        if kind == "table" and key[0] in _FAMILIES and "dormant" not in body.get("flags", ""):
            tables[key] = FilterTable("nftables", " ".join(key), _FAMILIES[key[0]])
        elif key not in tables:
            continue
        elif kind in ("set", "map"):
            sets.setdefault(key, {})[f"@{body['name']}"] = body.get("elem", [])
        elif kind == "chain":
            tables[key].chains[body["name"]] = []
            if body.get("hook") in ("input", "prerouting") and body.get("type") == "filter":
                tables[key].policies[body["name"]] = DROP if body.get("policy") == "drop" else ACCEPT
        elif kind == "rule":
            tables[key].chains[body["chain"]] += _iter_rules(body, sets.get(key, {}))
    return list(tables.values())


def _iter_rules(body: dict[str, Any], sets: dict[str, list[Any]]) -> Iterator[FilterRule]:
    # A set of concatenations expands to one rule per element.
    alternatives: list[list[PacketMatch]] = [[]]
    label = f"chain {body['chain']}, handle {body.get('handle')}"
    for statement in body.get("expr", []):
        kind, value = next(iter(statement.items()))
        if kind == "match":
            is_concatenation = "concat" in value["left"] and value["op"] == "==" and len(alternatives) == 1
            rights = _expand_elements(value["right"], sets) if is_concatenation else [value["right"]]
            alternatives = [
                [*matches, *_parse_matches(value["left"], right, value["op"], sets)]
                for matches in alternatives
                for right in rights
            ]
        elif kind == "vmap":
            for key, verdict in _expand_elements(value["data"], sets):
                action, target = next(iter(verdict.items()))
                for matches in alternatives:
                    yield from _iter_verdict_rules(
                        [*matches, *_parse_matches(value["key"], key, "==", sets)], action, target, label
                    )
        elif kind in _VERDICTS or (kind == "xt" and isinstance(value, dict) and value.get("name") == "REJECT"):
            for matches in alternatives:
                yield from _iter_verdict_rules(matches, kind if kind in _VERDICTS else "reject", value, label)
        elif kind not in _NO_EFFECT:
            alternatives = [[*matches, _UNKNOWN] for matches in alternatives]


def _iter_verdict_rules(matches: list[PacketMatch], kind: str, value: Any, label: str) -> Iterator[FilterRule]:
    if kind in _VERDICTS:
        yield FilterRule(matches, _VERDICTS[kind], value["target"] if kind in ("jump", "goto") else "", label)


def _parse_matches(left: Any, right: Any, operator: str, sets: dict[str, list[Any]]) -> list[PacketMatch]:
    operand = right["elem"]["val"] if isinstance(right, dict) and "elem" in right else right
    if "concat" in left and operator == "==" and isinstance(operand, dict) and "concat" in operand:
        return [
            match for part in zip(left["concat"], operand["concat"]) for match in _parse_matches(*part, operator, sets)
        ]
    if "&" in left:
        masked = left["&"][0]
        mask = left["&"][1:]
    else:
        masked = left
        mask = right if operator == "in" else "syn"
    if masked == _TCP_FLAGS and operator in ("==", "!=", "in") and not (isinstance(right, dict) and "set" in right):
        required_flags = _parse_flags(right) if operator != "in" else {"syn"}
        if all(flag.isalpha() for flag in _parse_flags(mask) | required_flags):
            return [make_syn_match(_parse_flags(mask), required_flags, operator == "!=")]
    payload = left.get("payload", {}) if isinstance(left, dict) else {}
    protocol = payload.get("protocol", "")
    implied = []
    if protocol in ("ip", "ip6"):
        implied = [PacketMatch("family", ["6" if protocol == "ip6" else "4"])]
    elif protocol and protocol not in ("th", "ether"):
        implied = [PacketMatch("protocol", [protocol])]
    name = _get_field_name(left) if protocol != "ether" else ""
    values = [_format_value(name, element) for element in _expand_elements(right, sets)]
    if not name or operator not in ("==", "!=", "in") or None in values:
        return [*implied, _UNKNOWN]
    return [*implied, PacketMatch(name, [str(value) for value in values], operator == "!=")]


def _parse_flags(value: Any) -> set[str]:
    if isinstance(value, (dict, list)):
        parts = value.values() if isinstance(value, dict) else value
        return {flag for part in parts for flag in _parse_flags(part)}
    return {str(value)} - {"0"}


def _get_field_name(left: Any) -> str:
    if not isinstance(left, dict):
        return ""
    if left.get("fib", {}).get("result") == "type" and "daddr" in left["fib"].get("flags", ()):
        return "address_type"
    if left.get("ct", {}).get("key") == "state":
        return "state"
    return _META.get(left.get("meta", {}).get("key")) or _PAYLOAD.get(left.get("payload", {}).get("field"), "")


def _expand_elements(value: Any, sets: dict[str, list[Any]]) -> list[Any]:
    if isinstance(value, str) and value in sets:
        return sets[value]
    value = value["set"] if isinstance(value, dict) and "set" in value else value
    return value if isinstance(value, list) else [value]


def _format_value(name: str, element: Any) -> str | None:
    if not isinstance(element, dict):
        text = str(element).removeprefix("ipv") if name == "family" else str(element)
        return f"{text}-{text}" if name == "port" else text
    if "elem" in element:
        return _format_value(name, element["elem"]["val"])
    if "prefix" in element:
        return f"{element['prefix']['addr']}/{element['prefix']['len']}"
    return "-".join(map(str, element["range"])) if "range" in element else None
