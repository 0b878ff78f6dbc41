"""Reads preflight_files: local copies of the servers' configuration files, which are checked instead of the servers."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._addresses import normalize_host_name
from ...module_utils._redaction import format_value_safely
from .._errors import InputError
from .variables import Variables, format_suggestion, is_unset, parse_paths, parse_yaml_value

_VARIABLE_NAME = "preflight_files"
_KEYS = ("haproxy", "dhcpd", "kea", "dnsmasq", "named", "nginx", "zones")


@dataclass
class ZoneFile:
    path: str
    # Empty if the zone name must be read from the file.
    name: str = ""


@dataclass
class LocalFiles:
    haproxy: list[str] = field(default_factory=list)
    dhcpd: list[str] = field(default_factory=list)
    kea: list[str] = field(default_factory=list)
    dnsmasq: list[str] = field(default_factory=list)
    named: list[str] = field(default_factory=list)
    zones: list[ZoneFile] = field(default_factory=list)
    nginx: list[str] = field(default_factory=list)


def read_local_files(variables: Variables) -> LocalFiles:
    value = variables.values.get("files")
    if is_unset(value):
        return LocalFiles()
    paths_by_key = parse_yaml_value(_VARIABLE_NAME, value) if isinstance(value, str) else value
    if not isinstance(paths_by_key, Mapping):
        raise InputError(f"{_VARIABLE_NAME} must map {', '.join(_KEYS)} to paths.")
    for key in map(str, paths_by_key):
        if key not in _KEYS:
            raise InputError(
                f"{_VARIABLE_NAME} has the key {format_value_safely(key)}. {format_suggestion(key, _KEYS)}"
            )
    haproxy, dhcpd, kea, dnsmasq, named, nginx = (_resolve_paths(key, paths_by_key.get(key)) for key in _KEYS[:-1])
    if len(nginx) > 1 or (nginx and haproxy):
        raise InputError(f"{_VARIABLE_NAME} accepts one load balancer: either HAProxy's files or nginx's main file.")
    return LocalFiles(haproxy, dhcpd, kea, dnsmasq, named, _parse_zone_files(paths_by_key.get("zones")), nginx)


def _resolve_paths(key: str, value: Any) -> list[str]:
    paths = [os.path.abspath(os.path.expanduser(path)) for path in parse_paths(f"{_VARIABLE_NAME}.{key}", value)]
    for path in paths:
        if not os.path.exists(path):
            raise InputError(f"{_VARIABLE_NAME}.{key}: {path}: no such file.")
    return paths


def _parse_zone_files(value: Any) -> list[ZoneFile]:
    if not isinstance(value, Mapping):
        return [ZoneFile(path) for path in _resolve_paths("zones", value)]
    for name in map(str, value):
        if not normalize_host_name(name):
            raise InputError(f"{_VARIABLE_NAME}.zones: {format_value_safely(name)} is not the name of a zone.")
    return [
        ZoneFile(path, normalize_host_name(str(name)) or "")
        for name in value
        for path in _resolve_paths("zones", value[name])
    ]
