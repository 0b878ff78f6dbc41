"""Parses a proxy's health check: `option httpchk` and similar options, `http-check` and `tcp-check`."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from ..._models.balancer import ProbeExpectation, ProbeStep
from ..._node_services import parse_request
from ..._parsing.source import SourceMessage
from .syntax import Directive

HTTP = "httpchk"
TCP = "tcp-check"
HELLO = "ssl-hello-chk"
_UNEVALUATED_KINDS = (
    "smtpchk",
    "ldap-check",
    "mysql-check",
    "pgsql-check",
    "redis-check",
    "spop-check",
    "external-check",
)
_KINDS = (HTTP, TCP, HELLO, *_UNEVALUATED_KINDS)
_EXPECT_OPTIONS = (
    "min-recv", "comment", "ok-status", "error-status", "tout-status", "on-success", "on-error", "status-code",
)  # fmt: skip
_IGNORED_ACTIONS = ("comment", "set-var", "unset-var", "send-state", "disable-on-404")
# The number of values of each option.
_SEND_OPTIONS = {"meth": 1, "uri": 1, "ver": 1, "hdr": 2, "body": 1, "comment": 1}
_CONNECT_OPTIONS = {"default": 0, "ssl": 0, "send-proxy": 0, "linger": 0, "port": 1, "sni": 1, "comment": 1}


class _NotEvaluatedError(Exception):
    pass


def is_health_check_directive(directive: Directive) -> bool:
    words = directive.words
    return words[0] in ("http-check", "tcp-check") or (words[0] == "option" and "".join(words[1:2]) in _KINDS)


@dataclass
class HealthCheckConfig:
    """The health check directives that apply to a section, including inherited ones."""

    option: Directive | None = None
    directives: list[Directive] = field(default_factory=list)

    @property
    def kind(self) -> str:
        return self.option.words[1] if self.option else ""

    def apply_overrides(self, directives: list[Directive]) -> HealthCheckConfig:
        """Return the configuration of a section that inherits this one and has the health check `directives`."""
        if not directives:
            return self
        options = [directive for directive in directives if directive.words[0] == "option"]
        config = HealthCheckConfig(options[-1] if options else self.option)
        keyword = "http-check" if config.kind == HTTP else config.kind
        rules = [directive for directive in directives if directive.words[0] == keyword and not _is_ignored(directive)]
        if not rules and (not options or config.kind == self.kind == TCP):
            return self
        config.directives = [
            directive
            for directive in directives
            if directive in rules or (directive is config.option and config.kind == HTTP)
        ]
        return config

    def build_steps(self) -> tuple[list[ProbeStep], SourceMessage | None]:
        """Return the steps of the health check and, if they may be incomplete, the reason."""
        if not self.option:
            return [], None
        first_step = ProbeStep(self.option.location, sends_tls_hello=self.kind == HELLO)
        if self.kind in _UNEVALUATED_KINDS:
            return [first_step], SourceMessage(self.option.location, f"option {self.kind} is not evaluated")
        builder = _StepBuilder(first_step, self.option, is_option_inherited=self.option not in self.directives)
        for directive in self.directives:
            try:
                builder.add_directive(directive)
            except _NotEvaluatedError:
                return builder.steps, SourceMessage(
                    directive.location, "this part of the health check is not evaluated"
                )
        return builder.steps, builder.find_uncertainty()


def _is_ignored(directive: Directive) -> bool:
    return "".join(directive.words[1:2]).startswith(_IGNORED_ACTIONS)


def _parse_options(words: list[str], value_counts: dict[str, int]) -> dict[str, str]:
    """Map each option in `words` to its value. The key of a header is its lower-case name and a colon."""
    options = {}
    remaining_words = iter(words)
    for word in remaining_words:
        if word not in value_counts:
            raise _NotEvaluatedError
        values = [next(remaining_words, "") for _ in range(value_counts[word])]
        key = f"{values[0].lower()}:" if word == "hdr" else word
        options[key] = "".join(values[-1:])
    return options


def _unescape_newlines(text: str) -> str:
    return text.replace("\\r", "\r").replace("\\n", "\n")


class _StepBuilder:
    def __init__(self, first_step: ProbeStep, option: Directive, is_option_inherited: bool) -> None:
        self.steps = [first_step]
        self.option = option
        self.is_option_inherited = is_option_inherited
        self.has_connect = False
        # `option httpchk` and `http-check send` both contribute to the first step's request.
        self.first_request_options: dict[str, str] = {}
        self.raw_request = ""

    def add_directive(self, directive: Directive) -> None:
        action = "".join(directive.words[1:2])
        arguments = directive.words[2:]
        if directive is self.option:
            self._add_httpchk(directive, arguments)
        elif action == "connect":
            self._add_connect(directive, _parse_options(arguments, _CONNECT_OPTIONS))
        elif action == "send" and directive.words[0] == TCP:
            self._add_raw_send(directive, next(iter(arguments), ""))
        elif action == "send":
            self._add_send(directive, self.steps[-1], _parse_options(arguments, _SEND_OPTIONS))
        elif action == "expect":
            self._add_expect(directive, arguments)
        else:
            raise _NotEvaluatedError

    def find_uncertainty(self) -> SourceMessage | None:
        if self.option.words[1] == HTTP and self.is_option_inherited and not self.steps[0].request:
            message = "whether a pool's http-check rules discard this inherited request depends on the HAProxy release"
            return SourceMessage(self.option.location, message)
        if self.raw_request and not self.raw_request.endswith("\r\n\r\n"):
            return SourceMessage(self.steps[-1].location, "an incomplete HTTP request is not evaluated")
        for step in self.steps:
            if step.expectations and not step.request:
                return SourceMessage(step.location, "an expect rule without a request is not evaluated")
        return None

    def _add_httpchk(self, directive: Directive, arguments: list[str]) -> None:
        """Set the request of the first step, regardless of the position of `directive`."""
        names = ("uri",) if len(arguments) == 1 else ("meth", "uri", "ver")
        options = dict(zip(names, arguments))
        # Before HAProxy 2.2, headers were appended to the version.
        version, *headers = _unescape_newlines(options.get("ver", "")).splitlines() or [""]
        for header in headers:
            name, _, value = header.partition(":")
            options[f"{name.lower()}:"] = value
        if version:
            options["ver"] = version
        self._build_request(directive, self.steps[0], options)

    def _add_connect(self, directive: Directive, options: dict[str, str]) -> None:
        port = options.get("port", "0")
        if not port.isdecimal():
            raise _NotEvaluatedError
        # The first connect rule applies to the request of `option httpchk`, and so starts no new step.
        if self.has_connect or self._has_rules(self.steps[0]):
            self.steps.append(ProbeStep(directive.location))
            self.first_request_options = {}
            self.raw_request = ""
        self.has_connect = True
        step = self.steps[-1]
        step.uses_server_options = "default" in options
        step.port = int(port) or None
        step.tls = "ssl" in options
        step.sends_proxy_protocol = "send-proxy" in options
        step.connect_location = directive.location

    def _has_rules(self, step: ProbeStep) -> bool:
        """Return whether `step` already has an expect rule or a send rule."""
        return bool(step.expectations or (step.request and step.location != self.option.location))

    def _add_send(self, directive: Directive, step: ProbeStep, options: dict[str, str]) -> None:
        if self._has_rules(step):
            raise _NotEvaluatedError
        self._build_request(directive, step, options)

    def _build_request(self, directive: Directive, step: ProbeStep, options: dict[str, str]) -> None:
        if step is self.steps[0]:
            self.first_request_options.update(options)
            options = self.first_request_options
        request_line = f"{options.get('meth', 'OPTIONS')} {options.get('uri', '/')} {options.get('ver', 'HTTP/1.0')}\n"
        headers = "".join(f"{name}{value}\n" for name, value in options.items() if name.endswith(":"))
        self._set_request(directive, step, request_line + headers)

    def _add_raw_send(self, directive: Directive, text: str) -> None:
        step = self.steps[-1]
        self.raw_request += _unescape_newlines(text)
        if step.expectations or not re.match(r"[A-Z]+ /", self.raw_request):
            raise _NotEvaluatedError
        first_send_location = step.location if step.request else directive.location
        step.is_raw = True
        self._set_request(directive, step, self.raw_request)
        step.location = first_send_location

    def _set_request(self, directive: Directive, step: ProbeStep, request_text: str) -> None:
        step.request = parse_request(request_text)
        step.location = directive.location
        step.has_route_host = bool(re.search(r"(?im)^host:.*(\.apps\.|%)", request_text))
        if re.search(r"(?im)^authorization:", request_text):
            raise _NotEvaluatedError

    def _add_expect(self, directive: Directive, arguments: list[str]) -> None:
        while arguments and arguments[0] in _EXPECT_OPTIONS:
            arguments = arguments[2:]
        is_negated = arguments[:1] == ["!"]
        operands = [word for word in arguments if word != "!"]
        kind = next(iter(operands), "")
        pattern = "".join(operands[1:2]) if kind in ("status", "rstatus", "string", "rstring") else ""
        self.steps[-1].expectations.append(ProbeExpectation(kind, pattern, directive.location, is_negated))
