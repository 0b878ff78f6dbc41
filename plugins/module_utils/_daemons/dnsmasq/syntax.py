"""Parses dnsmasq's options from its command line and from every file that it would read."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from ..._addresses import is_in_network, is_in_range, normalize_address, normalize_network
from ..._parsing.source import ConfigError, ConfigFiles, SourceFile, SourceLocation, Token, check_depth

DEFAULT_CONFIG = "/etc/dnsmasq.conf"
# A '#' starts a comment only at the start of a line or after white space: server=192.0.2.1#5353 has no comment.
TOKENS = re.compile(
    r"(?P<space>[\s\ufeff]+)|(?P<comment>#[^\n]*)"
    r'|(?P<option>(?:"(?:[^"\\\n]|\\.)*"|[^\s"]|[ \t]+(?=[^\s#]))+)'
)
COMMAND_LINE = SourceLocation("dnsmasq's command line")
_SHORT_WITH_VALUE = {
    "C": "conf-file", "7": "conf-dir", "F": "dhcp-range", "G": "dhcp-host", "O": "dhcp-option", "A": "address",
    "S": "server", "s": "domain", "p": "port", "H": "addn-hosts", "i": "interface", "I": "except-interface",
    "a": "listen-address", "l": "dhcp-leasefile", "x": "pid-file", "u": "user", "g": "group", "r": "resolv-file",
    "2": "no-dhcp-interface", "8": "log-facility", "6": "dhcp-script", "c": "cache-size", "M": "dhcp-boot",
}  # fmt: skip
_SHORT_FLAGS = {"h": "no-hosts", "E": "expand-hosts", "Z": "read-ethers", "R": "no-resolv"}
# Options that name files of bare values, each with the option name that those files imply.
_VALUE_FILES = {"dhcp-hostsfile": "dhcp-host", "dhcp-optsfile": "dhcp-option"}
_VALUE_DIRECTORIES = {"dhcp-hostsdir": "dhcp-host", "dhcp-optsdir": "dhcp-option"}


@dataclass(eq=False)
class Option:
    name: str
    value: str
    location: SourceLocation
    token: Token | None = None
    # From a file such as dhcp-hostsfile, whose lines have no option name. dnsmasq skips an invalid line there.
    is_bare_value: bool = False

    @cached_property
    def fields(self) -> list[str]:
        parts = re.findall(r'(?:^|,)((?:"(?:[^"\\]|\\.)*"|[^,"])*)', self.value)
        return [part.strip().replace('"', "") for part in parts] if self.value else []


def parse_options(source: SourceFile, implied_name: str = "") -> list[Option]:
    options = []
    for token in source.iter_tokens(TOKENS):
        if token.kind == "option":
            if implied_name:
                name = implied_name
                value = token.text
            else:
                name, _, value = token.text.partition("=")
            options.append(Option(name.strip(), value.strip(), source.locate_token(token), token, bool(implied_name)))
    return options


def parse_arguments(arguments: list[str]) -> list[Option]:
    options = []
    remaining = iter(arguments)
    for argument in remaining:
        if argument.startswith("--"):
            name, equals, value = argument[2:].partition("=")
            if not equals and name in _SHORT_WITH_VALUE.values() and name not in ("conf-file", "pid-file"):
                value = next(remaining, "")
            options.append(Option(name, value, COMMAND_LINE))
        elif argument.startswith("-"):
            for index, letter in enumerate(argument[1:], 2):
                if letter in _SHORT_WITH_VALUE:
                    value = argument[index:] or next(remaining, "")
                    options.append(Option(_SHORT_WITH_VALUE[letter], value, COMMAND_LINE))
                    break
                options.append(Option(_SHORT_FLAGS.get(letter, letter), "", COMMAND_LINE))
    return options


def load_options(files: ConfigFiles, arguments: list[str]) -> list[Option]:
    options = parse_arguments(arguments)
    if all(option.name != "conf-file" for option in options) and os.path.exists(files.get_host_path(DEFAULT_CONFIG)):
        options.append(Option("conf-file", DEFAULT_CONFIG, COMMAND_LINE))
    # dnsmasq reads the files of bare values after all others.
    return sorted(_expand_includes(files, options, set(), 0), key=lambda option: option.is_bare_value)


def _expand_includes(files: ConfigFiles, options: list[Option], loaded_paths: set[str], depth: int) -> Iterator[Option]:
    for option in options:
        yield option
        implied_name = _VALUE_FILES.get(option.name) or _VALUE_DIRECTORIES.get(option.name, "")
        for path in _list_included_files(files, option):
            # dnsmasq reads a file once, however often it is included.
            real_path = os.path.realpath(files.get_host_path(path))
            if real_path not in loaded_paths:
                loaded_paths.add(real_path)
                check_depth(depth, option.location)
                source = files.read_file(path, option.location if option.token else None)
                yield from _expand_includes(files, parse_options(source, implied_name), loaded_paths, depth + 1)


def _list_included_files(files: ConfigFiles, option: Option) -> list[str]:
    if not option.fields:
        return []
    path = option.fields[0]
    if option.name == "conf-file":
        return [path]
    if option.name == "conf-dir":
        required_suffixes = tuple(suffix[1:] for suffix in option.fields[1:] if suffix.startswith("*"))
        excluded_suffixes = tuple(suffix for suffix in option.fields[1:] if suffix and not suffix.startswith("*"))
        paths = list_directory_files(files, path, option.location)
        return [
            name for name in paths if name.endswith(required_suffixes or "") and not name.endswith(excluded_suffixes)
        ]
    if option.name in _VALUE_FILES or option.name in _VALUE_DIRECTORIES:
        return list_data_files(files, path, option.location)
    return []


def list_data_files(files: ConfigFiles, path: str, referenced_at: SourceLocation) -> list[str]:
    """Return `path`, or its files if it is a directory. dnsmasq ignores a missing `path`."""
    try:
        os.stat(files.get_host_path(path))
    except FileNotFoundError:
        return []
    except OSError:
        return [path]
    return list_directory_files(files, path, referenced_at) if os.path.isdir(files.get_host_path(path)) else [path]


def list_directory_files(files: ConfigFiles, directory: str, referenced_at: SourceLocation) -> list[str]:
    return [
        path
        for path in files.list_files(directory, referenced_at)
        if not re.fullmatch(r"\..*|.*~|#.*#", os.path.basename(path))
    ]


def is_in_domain_range(fields: list[str], address: str) -> bool:
    """Return whether the `domain` option with `fields` applies to `address`."""
    if len(fields) < 2:
        return bool(fields) and fields[0] != "#"
    if len(fields) > 2 and normalize_address(fields[1]) and normalize_address(fields[2]):
        return is_in_range(address, normalize_address(fields[1]) or "", normalize_address(fields[2]) or "")
    return bool(normalize_network(fields[1])) and is_in_network(address, fields[1])


def is_dns_enabled(options: list[Option]) -> bool:
    return not any(option.name == "port" and option.value == "0" for option in options)


def make_syntax_error(option: Option, cause: str) -> ConfigError:
    return ConfigError(option.location, f"{option.name} {cause}")
