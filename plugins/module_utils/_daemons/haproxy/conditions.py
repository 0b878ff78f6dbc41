"""Parses ACLs and the rules that reference them."""

from __future__ import annotations

import re
from itertools import takewhile

from ..._models.balancer import AclTerm, AclTest, ProxyRule
from ..._parsing.source import ConfigError, ConfigFiles, SourceLocation, SourceMessage
from .syntax import Directive

_FETCHES = {
    "req.ssl_sni": "sni", "req_ssl_sni": "sni", "ssl_fc_sni": "tls_sni", "dst_port": "port", "dst": "destination",
    "src": "source", "req.ssl_hello_type": "hello", "req_ssl_hello_type": "hello", "always_true": "true",
    "always_false": "false", "wait_end": "content", "req.proto_http": "http", "req_proto_http": "http",
}  # fmt: skip
_FETCH_WITH_METHOD = re.compile(r"(?:(?:req\.)?hdr|ssl_fc_sni)(?:_(beg|end|sub|dom|reg))?(\(host\))?", re.I)
_IGNORED_CONVERTERS = re.compile(r"lower|field\(1,:\)|word\(1,:\)|host_only")
_MAP_LOOKUP = re.compile(r"%\[(.+),map(?:_(str|beg|end|sub|dom|reg))?\(([^,()]+)(?:,([^()]+))?\)\]")
_PREDEFINED_ACLS = {"TRUE": "true", "FALSE": "false", "WAIT_END": "content", "REQ_CONTENT": "content", "HTTP": "http"}


class ConditionParser:
    """Parses the conditions of one proxy. `acls` contains the ACLs that have been declared so far."""

    def __init__(self, files: ConfigFiles) -> None:
        self.files = files
        self.acls: dict[str, list[AclTest]] = {}
        # The rules that were generated from the entries of a map file.
        self.map_rules: list[ProxyRule] = []

    def declare_acl(self, directive: Directive) -> None:
        if len(directive.words) <= 2:
            return
        if directive.uncertainty:
            test = AclTest("", directive.location)
        else:
            test = self._parse_test(directive.words[2:], directive.location)
        self.acls.setdefault(directive.words[1], []).append(test)

    def parse_use_backend(self, directive: Directive) -> list[ProxyRule]:
        """Return the rule of `directive` or, if it looks the backend up in a map, one rule per map entry."""
        rule = self.parse_rule("use_backend", directive, 2)
        rule.backend = "".join(directive.words[1:2])
        if "%" not in rule.backend:
            return [rule]
        map_match = _MAP_LOOKUP.fullmatch(rule.backend)
        lines = self._read_pattern_file(map_match[3], directive.location) if map_match and not rule.condition else None
        if not map_match or lines is None:
            rule.uncertainty = SourceMessage(directive.location, "the backend's name is computed for each connection")
            return [rule]
        sample, method, _, default_backend = map_match.groups()
        rules = []
        entries = [line.split() for line in lines]
        if method == "beg":  # The longest prefix wins.
            entries.sort(key=lambda entry: -len(entry[0]))
        for key, *values in entries:
            term = AclTerm(False, [self._parse_test([sample, "-m", method or "str", "--", key], directive.location)])
            rules.append(ProxyRule("use_backend", directive.location, next(iter(values), ""), condition=[[term]]))
        # HAProxy tries no later rule, even if no entry matches.
        rules.append(ProxyRule("use_backend", directive.location, default_backend or ""))
        self.map_rules += rules
        return rules

    def parse_rule(self, action: str, directive: Directive, condition_index: int) -> ProxyRule:
        words = directive.words[condition_index:]
        rule = ProxyRule(action, directive.location, unless=words[:1] == ["unless"], uncertainty=directive.uncertainty)
        if words[:1] not in (["if"], ["unless"]):
            return rule
        rule.condition = [[]]
        is_negated = False
        remaining_words = iter(words[1:])
        for word in remaining_words:
            is_negated ^= (len(word) - len(word.lstrip("!"))) % 2 == 1
            word = word.lstrip("!")
            if word.lower() in ("or", "||"):
                rule.condition.append([])
            elif word:
                if word == "{":
                    acl_words = list(takewhile(lambda acl_word: acl_word != "}", remaining_words))
                    tests = [self._parse_test(acl_words, directive.location)]
                else:
                    tests = self.acls.get(word) or [AclTest(_PREDEFINED_ACLS.get(word, ""), directive.location)]
                rule.condition[-1].append(AclTerm(is_negated, tests))
                is_negated = False
        return rule

    def _parse_test(self, words: list[str], location: SourceLocation) -> AclTest:
        # Drop the patterns of an unevaluated sample fetch, because they can be tokens or passwords.
        unevaluated_test = AclTest("", location)
        sample, *converters = re.split(r",(?![^()]*\))", words[0] if words else "")
        test = AclTest(_FETCHES.get(sample, ""), location)
        fetch_match = _FETCH_WITH_METHOD.fullmatch(sample)
        if fetch_match and (fetch_match[2] or sample.startswith("ssl")):
            test.fetch = "host" if fetch_match[2] else "tls_sni"
            test.method = fetch_match[1] or "str"
        if not test.fetch or not all(map(_IGNORED_CONVERTERS.fullmatch, converters)):
            return unevaluated_test
        remaining_words = iter(words[1:])
        for word in remaining_words:
            if word == "-i":
                test.ignore_case = True
            elif word == "-m":
                test.method = next(remaining_words, "")
            elif word == "-f":
                lines = self._read_pattern_file(next(remaining_words, ""), location)
                if lines is None:
                    return unevaluated_test
                test.values += lines
            elif word == "-u":
                next(remaining_words, "")
            elif word == "--":
                test.values += remaining_words
            elif word not in ("-n", "-M"):
                test.values += [word, *remaining_words]
        return test

    def _read_pattern_file(self, path: str, referenced_at: SourceLocation) -> list[str] | None:
        try:
            lines = [
                line.strip() for line in self.files.read_file(path, referenced_at).text.lstrip("\ufeff").splitlines()
            ]
        except ConfigError:
            return None
        return [line for line in lines if line and not line.startswith("#")]
