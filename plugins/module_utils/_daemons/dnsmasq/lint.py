"""Detects, without running dnsmasq, common errors for which it rejects its configuration."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..._addresses import normalize_address
from ..._parsing import lint
from ..._parsing.source import SourceMessage
from ..._system.daemon import DaemonInstance
from . import reader, syntax
from .syntax import Option

_FLAG_OPTIONS = lint.make_word_set("""
    bind-dynamic bind-interfaces bogus-priv dhcp-authoritative dhcp-no-override domain-needed enable-ra expand-hosts
    localise-queries log-dhcp no-hosts no-negcache no-poll no-resolv read-ethers strict-order
""")
_NON_REPEATABLE_OPTIONS = lint.make_word_set("""
    auth-server cache-size dhcp-lease-max dhcp-leasefile dhcp-reply-delay dhcp-script group log-facility pid-file port
    user
""")
_VALUE_OPTIONS = (_NON_REPEATABLE_OPTIONS - {"pid-file"}) | lint.make_word_set("""
    addn-hosts address auth-server auth-zone cname conf-dir dhcp-boot dhcp-host dhcp-mac dhcp-match dhcp-option
    dhcp-option-force dhcp-range dhcp-reply-delay domain except-interface host-record interface listen-address local
    no-dhcp-interface ptr-record pxe-service server srv-host synth-domain tftp-root
""")
_KNOWN_OPTIONS = _FLAG_OPTIONS | _NON_REPEATABLE_OPTIONS | _VALUE_OPTIONS
_KNOWN_OPTIONS |= lint.make_word_set("conf-file enable-tftp log-queries resolv-file mx-host dhcp-pxe")
_ADDRESS = rf"(?:{lint.IPV4_ADDRESS_PATTERN}|[0-9a-fA-F:]*:[0-9a-fA-F:.]*(?:%\S+)?)"
_VALUE_PATTERNS = {
    "address": rf"/(?:[^/\s]*/)+(?:{_ADDRESS}|#|)", "listen-address": rf"{_ADDRESS}(?:\s*,\s*{_ADDRESS})*",
    "server": rf"(?:/(?:[^/\s]*/)+)?(?:(?:{_ADDRESS}|(?![\d.]+$)[\w.-]+)(?:[#@]\S+)?|#|)", "port": r"\d+",
    "cache-size": r"\d+", "dhcp-lease-max": r"\d+", **dict.fromkeys(("cname", "host-record", "dhcp-mac"), ".+,.+"),
}  # fmt: skip
_DHCP_OPTION_NAMES = lint.make_word_set(
    "router dns-server domain-name domain-search ntp-server netmask tftp-server nis-server"
)


def find_lint_errors(instance: DaemonInstance) -> Iterator[SourceMessage]:
    all_options = syntax.load_options(instance.files, instance.arguments)
    options = [option for option in all_options if option.token and not option.is_bare_value]
    for path in dict.fromkeys(option.location.file for option in options):
        source = instance.files.read_file(path)
        lines = source.text.split("\n")
        for error in lint.find_non_ascii_whitespace(source, syntax.TOKENS):
            if not _has_free_form_value(lines[error.location.line - 1]):
                yield error
    for option in options:
        yield from _check_name_and_value(option)
        yield from _check_fields(option)
    yield from _check_duplicates(options)
    reader.load_dhcp_config(instance, options)  # Raises ConfigError for a malformed DHCP option.


def _has_free_form_value(line: str) -> bool:
    name, separator, _ = line.partition("=")
    return bool(separator) and name.isascii() and name.strip() not in (*_VALUE_PATTERNS, "dhcp-range")


def _check_name_and_value(option: Option) -> Iterator[SourceMessage]:
    name = option.name
    location = option.location
    yield from lint.find_misspelling(name, _KNOWN_OPTIONS, location)
    has_value = bool(option.token and "=" in option.token.text)
    pattern = _VALUE_PATTERNS.get(name)
    if not re.fullmatch(r"[a-z][a-zA-Z0-9-]*", name):
        yield SourceMessage(location, "this line is neither an option (name=value) nor a comment (starting with #)")
    elif name in _FLAG_OPTIONS and has_value:
        yield SourceMessage(location, f"{name} takes no value")
    elif name in _VALUE_OPTIONS and not has_value:
        yield SourceMessage(location, f"{name} requires a value")
    elif pattern and option.value and not re.fullmatch(pattern, option.value.replace('"', "")):
        yield SourceMessage(location, f"{name} has an invalid value")


def _check_fields(option: Option) -> Iterator[SourceMessage]:
    for field in option.fields:
        if option.name in ("dhcp-option", "dhcp-option-force") and field.startswith("option:"):
            name = field.removeprefix("option:")
            yield from lint.find_misspelling(name.lower(), _DHCP_OPTION_NAMES, option.location)
            if not re.fullmatch(r"[\w-]+", name):
                yield SourceMessage(option.location, "a comma is missing after the option's name")
        elif option.name == "dhcp-range" and re.fullmatch(r"\d+(\.\d+){3}.*", field) and not normalize_address(field):
            yield SourceMessage(option.location, f"{field} is not an address")


def _check_duplicates(options: list[Option]) -> Iterator[SourceMessage]:
    # Each list has (key, label, location) entries for find_duplicates.
    names = []
    aliases = []
    reserved_addresses = []
    for option in options:
        if option.name in _NON_REPEATABLE_OPTIONS:
            names.append((option.name, option.name, option.location))
        elif option.name == "cname" and option.fields:
            alias = option.fields[0].lower()
            aliases.append((alias, f"the cname {alias}", option.location))
        elif option.name == "dhcp-host":
            addresses = [field for field in set(option.fields) if re.fullmatch(lint.IPV4_ADDRESS_PATTERN, field)]
            reserved_addresses += [(address, address, option.location) for address in addresses]
    for entries in (names, aliases, reserved_addresses):
        yield from lint.find_duplicates(entries)
