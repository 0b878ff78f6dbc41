"""Reads the proxy settings that apply to programs started by this host's user."""

from __future__ import annotations

import glob
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from string import Template

from .._system.processes import read_or_empty

_USER_PROFILE_FILES = (".profile", ".bash_profile", ".bashrc")


@dataclass
class ProxySettings:
    # host:port, without credentials.
    proxy: str = ""
    no_proxy: str = ""
    source: str = ""


def read_proxy_settings(include_login_files: bool) -> ProxySettings:
    """Read the environment and, if `include_login_files`, the shell profiles, which SSH and sudo sessions skip."""
    settings = _parse_settings(os.environ, "the environment")
    if settings.proxy or not include_login_files:
        return settings
    home = os.path.expanduser(f"~{os.environ.get('SUDO_USER', '')}")
    paths = [
        "/etc/environment",
        *sorted(glob.glob("/etc/profile.d/*.sh")),
        *(f"{home}/{name}" for name in _USER_PROFILE_FILES),
    ]
    values = {"HOME": home}
    source = ""
    for path in paths:
        for name, value in _iter_assignments(read_or_empty(path)):
            values[name] = Template(value).safe_substitute(values)
            if name.lower() in ("https_proxy", "no_proxy"):
                source = path
    return _parse_settings(values, source)


def _iter_assignments(script: str) -> Iterator[tuple[str, str]]:
    """Yield the unindented variable assignments in `script`. An indented one is probably conditional."""
    for line in re.findall(r"(?m)^(?:export\s|\w+=).*", script):
        with suppress(ValueError):
            pairs = (word.rstrip(";").partition("=") for word in shlex.split(line, comments=True))
            yield from ((name, value) for name, equals, value in pairs if equals)


def _parse_settings(values: Mapping[str, str], source: str) -> ProxySettings:
    """Extract the proxy settings from `values`. Like Go, prefer the upper-case variable names."""
    proxy, no_proxy = (values.get(name.upper()) or values.get(name, "") for name in ("https_proxy", "no_proxy"))
    match = re.fullmatch(r"(?:\w+://)?([\w.-]+|\[[\w:]+\])(:\d+)?/?", proxy.rpartition("@")[2])
    if match:
        proxy_endpoint = "".join(match.groups(""))
    elif proxy:
        proxy_endpoint = "a proxy"
    else:
        proxy_endpoint = ""
    return ProxySettings(proxy_endpoint, ",".join(entry for entry in no_proxy.split(",") if "@" not in entry), source)
