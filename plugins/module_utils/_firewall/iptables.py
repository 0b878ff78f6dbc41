"""Parses the filter table from the output of iptables-save."""

from __future__ import annotations

import re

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
    normalize_port_range,
)

_FIELDS = {
    "-p": "protocol", "-s": "source", "-d": "destination", "-i": "interface", "--dport": "port", "--dports": "port",
    "--state": "state", "--ctstate": "state", "--src-range": "source", "--dst-range": "destination",
    "--dst-type": "address_type", "--pkt-type": "packet_type",
}  # fmt: skip
_VERDICTS = {"ACCEPT": ACCEPT, "DROP": DROP, "REJECT": DROP, "RETURN": RETURN, "NFQUEUE": DIVERT, "QUEUE": DIVERT}
# Fragments and routing headers, which a node's SYN never has. ufw has a rule that drops the latter.
_NEVER_MATCHING_OPTIONS = ("-f", "--rt-type")
_WORD = re.compile(r'"(?:[^"\\]|\\.)*"|\S+')


def parse_filter_table(output: str, tool: str, family: int) -> FilterTable:
    table = FilterTable(tool, "filter", [family])
    for line in output.partition("*filter\n")[2].partition("\nCOMMIT")[0].splitlines():
        words = _WORD.findall(line)
        if line.startswith(":") and len(words) > 1:
            name = words[0][1:]
            policy = words[1]
            table.chains[name] = []
            if name == "INPUT":
                table.policies[name] = _VERDICTS.get(policy, ACCEPT)
        elif line.startswith("-A ") and len(words) > 1:
            rule = _parse_rule(words[2:], table)
            if rule:
                rule.label = line.partition(" -m comment")[0]
                table.chains.setdefault(words[1], []).append(rule)
    return table


def _parse_rule(words: list[str], table: FilterTable) -> FilterRule | None:
    matches: list[PacketMatch] = []
    negated = False
    remaining = iter(words)
    for word in remaining:
        if word in ("-j", "-g"):
            target = next(remaining, "")
            if target in table.chains:
                return FilterRule(matches, JUMP if word == "-j" else GOTO, target)
            return FilterRule(matches, _VERDICTS[target]) if target in _VERDICTS else None
        if word in ("-m", "--comment"):
            next(remaining, "")
        elif word in _FIELDS:
            values = next(remaining, "").split(",")
            name = _FIELDS[word]
            if name == "port":
                values = [normalize_port_range(value) for value in values]
            elif name == "interface":
                values = [value.replace("+", "*") for value in values]
            else:
                values = [value.lower() for value in values]
            matches.append(PacketMatch(name, values, negated))
        elif word == "--tcp-flags":
            mask, required_flags = (set(next(remaining, "").lower().split(",")) - {"none"} for _ in range(2))
            matches.append(make_syn_match(mask, required_flags, negated))
        elif word in _NEVER_MATCHING_OPTIONS:
            matches.append(PacketMatch("syn", [], negated))
        elif word.startswith("-"):
            matches.append(PacketMatch("", []))
        negated = word == "!"
    return None
