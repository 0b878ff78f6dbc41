"""Declarative validation rules: the path of a value, its constraint, and the releases and installs it applies to."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from typing import Callable

from ....module_utils._addresses import normalize_address
from ..._plan import versions
from ..._plan.schema import SUBDOMAIN
from ..._plan.tree import UNKNOWN, Value
from ..._site.config import ConfigView
from ..finding import FAIL, WARN, Finding, format_list
from .common import make_config_finding

# Yields each invalid value with its constraint, worded to follow "must be".
Validator = Callable[[Value, ConfigView], Iterable[tuple[Value, str]]]
# The constraint of a required value that is missing.
_SET = "set"


@dataclass(frozen=True)
class ValidationRule:
    # Space-separated paths in the syntax of Value.select. An empty string selects the root.
    paths: str
    validator: Validator
    releases: Container[int] = versions.ALWAYS
    when: Callable[[ConfigView], object] = lambda config: True
    # Only warn if the release is unknown, because the rule differs between releases in use.
    needs_version: bool = False


def evaluate_rules(
    config: ConfigView, root: Value, rules: Iterable[ValidationRule], validator_label: str = ""
) -> list[Finding]:
    """Apply `rules` to `root`, and return at most one finding per value. `validator_label` names who enforces them."""
    findings: dict[str, Finding] = {}
    for rule in rules:
        if not config.is_version_in(rule.releases) or not rule.when(config):
            continue
        status = WARN if rule.needs_version and config.is_unknown_release else FAIL
        label = validator_label or config.validator_label
        if rule.releases != versions.ALWAYS:
            label += f" of {config.release}"
        for value, expected in _apply_rule(config, root, rule):
            if value or expected != _SET:
                finding = make_config_finding(status, value, f"For {label}, {value.path} must be {expected}.", expected)
            else:
                summary = f"{value.path} is missing, and {label} requires it."
                remedy = f"Set {value.path}.{_format_typo_hint(config, value)}"
                finding = make_config_finding(status, value, summary, "a value", remedy)
            findings.setdefault(f"{value.location} {value.path}", finding)
    return list(findings.values())


def _apply_rule(config: ConfigView, root: Value, rule: ValidationRule) -> Iterator[tuple[Value, str]]:
    for path in rule.paths.split() or [""]:
        for value in root.select(path):
            yield from rule.validator(value, config)


def _format_typo_hint(config: ConfigView, value: Value) -> str:
    """Return a sentence that names the lines of unknown keys that resemble the missing `value`, if there are any."""
    violations = [violation for file in config.inputs.files for violation in file.violations]
    lines = [
        f"line {violation.location.line}"
        for violation in violations
        if violation.kind == UNKNOWN
        and violation.detail in (value.path, value.key)
        and violation.location.file == value.location.file
    ]
    return f" Check the spelling and indentation of {format_list(lines)}." if lines else ""


def expect_condition(expected: str, is_valid: Callable[[Value, ConfigView], object]) -> Validator:
    return lambda value, config: [] if is_valid(value, config) else [(value, expected)]


def expect_text(expected: str, is_valid: Callable[[str], object]) -> Validator:
    """Validate a value's text with `is_valid`. Empty text passes, because saved evidence may omit it."""
    return expect_condition(expected, lambda value, config: not value.text or is_valid(value.text))


def expect_one_of(choices: str) -> Validator:
    return expect_text(" or ".join(choices.split()), lambda text: text in choices.split())


def expect_pattern(pattern: str, expected: str) -> Validator:
    return expect_text(expected, lambda text: re.fullmatch(pattern, text))


def expect_range(minimum: int, maximum: int = 2**31) -> Validator:
    expected = f"a number from {minimum} to {maximum}" if maximum < 2**31 else f"a number of at least {minimum}"
    return expect_text(expected, lambda text: re.fullmatch(r"-?[0-9]{1,12}", text) and minimum <= int(text) <= maximum)


def expect_max_items(count: int) -> Validator:
    return expect_condition(f"a list with a length of at most {count}", lambda value, config: len(value.items) <= count)


def reject_value(expected: str) -> Validator:
    return expect_condition(expected, lambda value, config: False)


def expect_keys(keys: str) -> Validator:
    def validate(section: Value, config: ConfigView) -> Iterator[tuple[Value, str]]:
        values = (section.get(*key.split(".")) for key in keys.split())
        return ((value, _SET) for value in values if not value and not value.has_wrong_type)

    return validate


def apply_if(key: str, required_text: str, validator: Validator) -> Validator:
    """Apply `validator` only if `key` is present and, unless `required_text` is empty, has that text."""

    def validate(section: Value, config: ConfigView) -> Iterable[tuple[Value, str]]:
        value = section.get(*key.split("."))
        return validator(section, config) if value and required_text in ("", value.text) else []

    return validate


def apply_at_path(path: str, validator: Validator) -> Validator:
    return lambda section, config: [
        violation for value in section.select(path) for violation in validator(value, config)
    ]


def expect_unique(*paths: str) -> Validator:
    """Require that the combination of values at `paths` is unique among a list's items."""

    def validate(section: Value, config: ConfigView) -> Iterator[tuple[Value, str]]:
        first_values: dict[tuple[str, ...], Value] = {}
        for entry in section.items:
            values = [entry.get(*filter(None, path.split("."))) for path in paths]
            key = tuple(value.text for value in values)
            if all(key) and first_values.setdefault(key, values[0]) is not values[0]:
                yield values[0], f"different from the value on line {first_values[key].location.line}"

    return validate


ADDRESS = expect_text("an IP address", normalize_address)
HOST = expect_text(
    "a lower-case hostname or an IP address, without a scheme or port",
    lambda text: normalize_address(text) or SUBDOMAIN.fullmatch(text.removesuffix(".")),
)
MAC = expect_pattern(
    r"(?i)[0-9a-f][02468ace](([:-][0-9a-f]{2}){5}|[0-9a-f]{2}(\.[0-9a-f]{4}){2})", "a unicast MAC address"
)
URL = expect_pattern(r"[A-Za-z][\w+.-]*:\S*", "a URL with a scheme")
UUID = expect_pattern(r"(?i)[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", "a UUID")
