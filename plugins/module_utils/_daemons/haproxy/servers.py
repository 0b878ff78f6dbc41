"""Parses a server line together with the preceding `default-server` lines."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..._addresses import normalize_address
from ..._models.balancer import BackendServer, Proxy
from ..._parsing.source import ConfigError, SourceLocation, SourceMessage
from . import keywords
from .syntax import NOT_TCP, Directive, parse_milliseconds, split_address

# These tables map an option to its field of BackendServer.
_FLAG_FIELDS = {
    "backup": "backup", "disabled": "disabled", "ssl": "tls", "check": "check", "check-ssl": "check_tls",
    "check-send-proxy": "check_sends_proxy_protocol",
}  # fmt: skip
_INTEGER_FIELDS = {
    "rise": "rise",
    "fall": "fall",
    "port": "check_port",
    "weight": "weight",
    "maxconn": "max_connections",
}
_UNEVALUATED_CHECK_OPTIONS = ("addr", "check-alpn", "check-proto", "check-via-socks4")


def iter_server_options(directive: Directive) -> Iterator[tuple[str, str]]:
    """Yield each option of `directive` with its value, or with "" if it takes none."""
    remaining_words = iter(directive.words[3 if directive.words[0] == "server" else 1 :])
    for word in remaining_words:
        takes_value = word in keywords.SERVER_VALUES or word in keywords.OTHER_SERVER_VALUES
        yield word, next(remaining_words, "") if takes_value else ""


def add_server(proxy: Proxy, directive: Directive, defaults: list[Directive]) -> None:
    if len(directive.words) < 3:
        raise ConfigError(directive.location, "server needs a name and an address")
    if NOT_TCP.match(directive.words[2]):
        proxy.uncertainties.append(SourceMessage(directive.location, "a server at a non-TCP address is not evaluated"))
        return
    host, port = split_address(directive.words[2])
    if not re.fullmatch(r"([-+]?\d+)?", port):
        raise ConfigError(directive.location, f"'{port}' is not a port")
    server = BackendServer(directive.words[1], host, int(port) if port.isdecimal() else None, directive.location)
    server.port_offset = int(port) if port[:1] in ("+", "-") else 0
    server.addresses = [host] if normalize_address(host) else []
    options: dict[str, tuple[str, SourceLocation]] = {}
    for line in (*defaults, directive):
        for option, value in iter_server_options(line):
            options[option] = value, line.location
            _apply_option(server, option, value)
    server.disabled = server.disabled or not server.weight
    for option, (value, location) in options.items():
        if option in _UNEVALUATED_CHECK_OPTIONS and not (option == "addr" and normalize_address(value) == host):
            server.probe_uncertainty = SourceMessage(location, f"{option} is not evaluated")
        elif option not in (*keywords.SERVER_FLAGS, *keywords.SERVER_VALUES, "addr") and not server.disabled:
            is_known = option in keywords.OTHER_SERVER_FLAGS or option in keywords.OTHER_SERVER_VALUES
            name = option if is_known else "an option of this server"
            proxy.risks.setdefault(name, SourceMessage(location, f"{name} is not evaluated"))
    if options.get("verify", ("",))[0] != "none":
        server.ca_file_location = options["ca-file"][1] if "ca-file" in options else None
        server.is_ca_missing = "ca-file" not in options
    proxy.servers.append(server)


def _apply_option(server: BackendServer, option: str, value: str) -> None:
    name = "disabled" if option == "enabled" else option.removeprefix("no-")
    if name in _FLAG_FIELDS:
        setattr(server, _FLAG_FIELDS[name], name == option)
    elif name.startswith("send-proxy"):
        server.sends_proxy_protocol = name == option
    elif option == "track":
        server.check = True
        server.tracks = value
    elif option == "inter":
        server.interval_ms = parse_milliseconds(value) or server.interval_ms
    elif option == "resolvers":
        server.has_resolver = True
    elif option in _INTEGER_FIELDS and value.isdecimal():
        setattr(server, _INTEGER_FIELDS[option], int(value))
