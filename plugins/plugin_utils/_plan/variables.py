"""Parses and validates the preflight_* variables, including the string forms that -e and AWX surveys pass."""

from __future__ import annotations

import difflib
import os
import re
from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Callable
from urllib.parse import quote

import yaml

from ...module_utils._addresses import (
    normalize_address,
    normalize_host,
    normalize_mac,
    normalize_resolver,
    remove_duplicates,
)
from ...module_utils._editing.module import split_command
from ...module_utils._install.ignition import is_plain_url
from ...module_utils._module import BadArgumentError
from ...module_utils._probes.ovn import OvnAccess
from ...module_utils._redaction import format_value_safely
from .._errors import InputError
from . import images
from .model import PHASES
from .steps import STEPS

_MAX_PATH_LENGTH = 400
_PATH_VARIABLES = ("install_config", "nodes_config", "ca_file", "evidence", "report_dir", "disk_path")


def is_unset(value: Any) -> bool:
    return value is None or value == [] or (isinstance(value, str) and not value.strip())


def format_suggestion(word: str, known: Sequence[str]) -> str:
    matches = difflib.get_close_matches(word, known, n=4, cutoff=0.6)
    return f"Did you mean {' or '.join(matches)}?" if matches else f"Known: {', '.join(known)}."


def parse_yaml_value(name: str, text: str) -> Any:
    try:
        return yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        raise InputError(
            f"{name} is not a valid YAML or JSON list. On the command line, pass it as -e @file.yml."
        ) from None


def parse_list(name: str, value: Any) -> list[str]:
    if is_unset(value):
        return []
    if isinstance(value, str):
        is_literal = value.strip().startswith("[") and not normalize_resolver(value.partition(",")[0])
        value = parse_yaml_value(name, value) if is_literal else re.split(r"[,\n]", value)
    if isinstance(value, (int, float)):
        value = [value]
    if not isinstance(value, Sequence) or any(isinstance(element, (Mapping, list)) for element in value):
        raise InputError(f"{name} must be a list of scalars, or one comma-separated string.")
    return remove_duplicates(str(element).strip() for element in value if not is_unset(element))


def parse_paths(name: str, value: Any) -> list[str]:
    """Parse `value` as a list of paths. If it is file content, as from lookup('file'), raise without echoing it."""
    texts = list(map(str, value)) if isinstance(value, list) else [str(value or "")]
    for text in texts:
        if not text.lstrip().startswith("[") and not os.path.exists(text) and _is_file_content(text):
            raise InputError(f"{name} must be a path, but looks like file content, which is not shown.")
    return parse_list(name, value)


def _is_file_content(text: str) -> bool:
    if "\n" in text.strip() and re.search(r"\S[ \t=]+\S", text):
        return True
    return any(len(line) > _MAX_PATH_LENGTH or re.search(r'["{};]|: ', line) for line in re.split("[,\n]", text))


def restore_base_60_mac(value: Any) -> Any:
    """Convert `value` back to a MAC if YAML 1.1 read an unquoted 52:54:00:12:34:56 as a base 60 integer."""
    if isinstance(value, int) and 10 * 60**5 <= value < 100 * 60**5:
        return ":".join(f"{value // 60**exponent % (60 if exponent < 5 else 100):02}" for exponent in range(5, -1, -1))
    return value


def parse_values(name: str, value: Any, parse: Callable[[str], str | None], kind: str) -> list[str]:
    words = [word for text in parse_list(name, value) for word in text.split()]
    for word in words:
        if not parse(word):
            raise InputError(f"{name}: {format_value_safely(word)} is not {kind}.")
    return remove_duplicates(parse(word) or "" for word in words)


@dataclass
class Variables:
    """Typed access to `values`, which is keyed by variable name without `prefix`. Getters raise InputError."""

    values: Mapping[str, Any]
    prefix: str = "preflight_"
    # The cluster's name in the inventory, if it is one of a fleet.
    fleet_member: str = ""

    def override_values(self, **overrides: Any) -> Variables:
        return replace(self, values=ChainMap(overrides, self.values))  # type: ignore[arg-type]

    def get_strings(self, key: str) -> list[str]:
        return parse_list(self.prefix + key, self.values.get(key))

    def get_paths(self, key: str) -> list[str]:
        return parse_paths(self.prefix + key, self.values.get(key))

    def get_take_over_identifiers(self) -> list[str]:
        def parse_identifier(text: str) -> str | None:
            if text.startswith("/"):
                return os.path.normpath(text)
            name = normalize_host(text.removeprefix("*."))
            return normalize_mac(text) or (name and ("*." if text.startswith("*.") else "") + name)

        value = self.values.get("take_over")
        value = list(map(restore_base_60_mac, value)) if isinstance(value, list) else restore_base_60_mac(value)
        return parse_values(
            self.prefix + "take_over", value, parse_identifier, "a name, an address, a MAC or an absolute path"
        )

    def get_addresses(self, key: str) -> list[str]:
        return parse_values(self.prefix + key, self.values.get(key), normalize_address, "an IP address")

    def get_resolvers(self) -> list[str]:
        return parse_values(
            self.prefix + "resolvers", self.values.get("resolvers"), normalize_resolver, "an IP address"
        )

    def get_time_servers(self) -> list[str]:
        return parse_values(
            self.prefix + "ntp_servers", self.values.get("ntp_servers"), normalize_host, "a name or an address"
        )

    def get_release_image(self) -> str:
        text = self.get_text("release_image")
        if text and not images.parse_image_name(text):
            raise InputError("preflight_release_image must look like registry/repository:tag, or end in @sha256:...")
        return text

    def get_fingerprints(self) -> list[str]:
        def parse_fingerprint(text: str) -> str | None:
            digits = re.sub(r"(?i)^sha256[:=]|:", "", text)
            return bytes.fromhex(digits).hex(":").upper() if re.fullmatch(r"[0-9A-Fa-f]{64}", digits) else None

        name = self.prefix + "vsphere_fingerprints"
        return parse_values(name, self.values.get("vsphere_fingerprints"), parse_fingerprint, "a SHA-256 fingerprint")

    def get_ovn_access(self) -> OvnAccess:
        try:
            prefix = split_command(self.values.get("ovn_command_prefix"))
        except BadArgumentError as error:
            raise InputError(f"{self.prefix}ovn_command_prefix: {error}") from None
        return OvnAccess(prefix, self.get_text("ovn_northbound"), self.get_text("ovn_southbound"))

    def get_ignition_url(self) -> str:
        text = self.get_text("ignition_url")
        if text and not is_plain_url(text):
            raise InputError(
                "preflight_ignition_url must be an http or https URL, without credentials or a query string."
            )
        return text

    def get_text(self, key: str) -> str:
        value = self.values.get(key)
        if isinstance(value, (Mapping, list)) and value:
            raise InputError(f"{self.prefix}{key} must be a single value.")
        if key in _PATH_VARIABLES:
            self.get_paths(key)
        if "\n" in str(value).strip():
            raise InputError(f"{self.prefix}{key} must be a single value, but has several lines.")
        return "" if is_unset(value) else str(value).strip()

    def get_path(self, key: str, default: str) -> str:
        return os.path.abspath(os.path.expanduser(self.get_text(key) or default))

    def get_report_root(self) -> str:
        return self.get_path("report_dir", "preflight-report")

    def get_cluster_directory(self, root: str) -> str:
        """Return `root`, or in a fleet the cluster's subdirectory of it, whose name is percent-encoded."""
        if not self.fleet_member:
            return root
        return os.path.join(root, re.sub(r"^\.", "%2E", quote(self.fleet_member, safe="")))

    def get_choice(self, key: str, choices: Sequence[str], default: str = "") -> str:
        value = self.get_text(key).lower()
        if value and value not in choices:
            raise InputError(
                f"{self.prefix}{key} is {format_value_safely(value)}, but must be one of: {', '.join(choices)}."
            )
        return value or default

    def get_bool(self, key: str) -> bool:
        true_words = ("true", "yes", "on", "1")
        false_words = ("false", "no", "off", "0")
        return self.get_choice(key, true_words + false_words) in true_words

    def get_seconds(self, key: str, default: float, maximum: float) -> float:
        text = self.get_text(key) or str(default)
        if not re.fullmatch(r"[0-9]*\.?[0-9]+", text) or not 0 < float(text) <= maximum:
            raise InputError(
                f"{self.prefix}{key} is {format_value_safely(text)}, "
                f"but must be a number of seconds above 0, up to {maximum}."
            )
        return float(text)

    def get_phase(self) -> str:
        return self.get_choice("phase", PHASES, "before")

    def get_boot_method(self) -> str:
        return self.get_choice("boot", ("pxe", "iso"))

    def get_failure_threshold(self) -> str:
        return self.get_choice("fail_on", ("fail", "incomplete", "warn", "never"), "incomplete")

    def get_required_steps(self) -> list[str]:
        requested = [word.lower() for text in self.get_strings("require") for word in text.split()]
        for name in requested:
            if name not in (*STEPS, "all"):
                steps = ", ".join(STEPS)
                raise InputError(
                    f"{self.prefix}require: there is no step {format_value_safely(name)}. Use all, or some of: {steps}."
                )
        return [name for name in STEPS if name in requested or "all" in requested]

    def get_timeout(self) -> float:
        return self.get_seconds("timeout", 3, 600)

    def get_probe_seconds(self) -> float:
        return self.get_seconds("probe_seconds", 10, 60)

    def get_version(self) -> str:
        text = self.get_text("version")
        match = re.fullmatch(r"v?([4-9]\.(\d+)(?:[.-][\w.+-]*)?)", text)
        if text and not match:
            raise InputError(
                f'preflight_version is {format_value_safely(text)}, but must look like "4.16" or "4.16.3".'
            )
        if match and match[1].startswith("4") and int(match[2]) < 5:
            raise InputError(
                f"preflight_version is {text}, older than 4.5. YAML reads an unquoted 4.{match[2]}0 as 4.{match[2]}: "
                f'write "4.{match[2]}0" in quotes.'
            )
        return match[1] if match else ""

    def expand_check_ids(self, key: str, known: list[str]) -> list[str]:
        """Return the IDs among `known` that the variable `key` selects by ID or by area."""
        names = [*remove_duplicates(check.partition(".")[0] for check in known), *known]
        requested = [word.lower() for text in self.get_strings(key) for word in text.split()]
        for name in requested:
            if name not in names:
                suggestion = format_suggestion(name, names)
                raise InputError(
                    f"{self.prefix}{key}: {format_value_safely(name)} is not a check ID or area. {suggestion}"
                )
        return [check for check in known if check in requested or check.partition(".")[0] in requested]

    def select_checks(self, known: list[str]) -> list[str]:
        skipped = self.expand_check_ids("skip", known)
        selected = [check for check in self.expand_check_ids("only", known) or known if check not in skipped]
        if not selected:
            raise InputError("preflight_only and preflight_skip leave no check to run.")
        return selected

    def validate(self, known_checks: list[str]) -> None:
        """Raise InputError for any invalid variable that can be validated without install-config."""
        self.select_checks(known_checks)
        self.get_phase()
        self.get_failure_threshold()
        self.get_timeout()
        self.get_version()
        self.get_resolvers()
        self.get_time_servers()
        self.get_release_image()
        self.get_ignition_url()
        self.get_fingerprints()
        self.get_ovn_access()
        for key in _PATH_VARIABLES:
            self.get_text(key)
        self.get_paths("logs")
        self.get_boot_method()
        self.get_take_over_identifiers()
        self.get_required_steps()
        self.expand_check_ids("fix", known_checks)
        self.get_bool("offline")
        self.get_bool("rehearse")
        self.get_bool("start_services")
        self.get_probe_seconds()
