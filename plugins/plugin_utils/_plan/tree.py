"""Converts a parsed config file to plain data that has the location of each value and contains no secrets."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Optional

from ...module_utils._parsing.source import ConfigError, SourceLocation, SourceMessage
from . import bmc_address, schema
from .document import Field

WRONG_TYPE = "wrong_type"
DUPLICATE = "duplicate"
UNKNOWN = "unknown"
QUOTED = "quoted"
_BOOLEANS = {**dict.fromkeys(("true", "yes", "y", "on"), "true"), **dict.fromkeys(("false", "no", "n", "off"), "false")}
_MAX_TEXT_LENGTH = 20_000
_MAX_VIOLATIONS = 200


@dataclass
class Value:
    path: str = ""
    # An absent value has the location of its nearest present ancestor.
    location: SourceLocation = field(default_factory=SourceLocation)
    present: bool = False
    # config.syntax reports this.
    has_wrong_type: bool = False
    text: str = ""
    members: dict[str, Value] = field(default_factory=dict)
    items: list[Value] = field(default_factory=list)

    JSON_KEYS = {"location": "place", "has_wrong_type": "broken"}

    def __bool__(self) -> bool:
        return self.present

    @property
    def key(self) -> str:
        return self.path.rpartition(".")[2]

    def get(self, *keys: str) -> Value:
        """Return the value at the path `keys`, or an absent Value."""
        value = self
        for key in keys:
            member = value.members.get(key)
            if member is None:
                member = Value(f"{value.path}.{key}".lstrip("."), value.location, has_wrong_type=value.has_wrong_type)
            value = member
        return value

    def select(self, path: str) -> list[Value]:
        """Return the present, correctly typed values at `path`, in which a|b matches either key and a[] all items."""
        selected = [self]
        for segment in filter(None, path.split(".")):
            children: list[Value] = []
            for parent in selected:
                for key in segment.split("|"):
                    member = parent.members.get(key.removesuffix("[]"))
                    if member:
                        children += member.items if key.endswith("[]") else [member]
            selected = [child for child in children if child and not child.has_wrong_type]
        return selected

    def get_int(self, default: int) -> int:
        return int(self.text) if re.fullmatch(r"-?[0-9]{1,12}", self.text) else default

    def walk(self) -> Iterator[Value]:
        for child in (*self.members.values(), *self.items):
            yield child
            yield from child.walk()


@dataclass
class SchemaViolation:
    kind: str
    location: SourceLocation
    path: str
    # WRONG_TYPE: the expected type. DUPLICATE: the line of the first occurrence. UNKNOWN: the suggested key.
    detail: str = ""

    JSON_KEYS = {"location": "place"}

    @property
    def nmstate_path(self) -> str:
        """The path of the enclosing NMState, if any. Empty for a duplicate key, which the installer itself rejects."""
        match = re.match(r"(.*?\.(?:networkConfig|nodeNetwork\.config))\.", self.path)
        return match[1] if match and self.kind != DUPLICATE else ""


@dataclass
class ConfigFile:
    root: Value = field(default_factory=Value)
    violations: list[SchemaViolation] = field(default_factory=list)
    # The installer has consumed the file, and this is the converted copy, with defaults, from its state file.
    is_from_state_file: bool = False
    parse_error: Optional[SourceMessage] = None

    JSON_KEYS = {"violations": "flaws", "is_from_state_file": "recovered", "parse_error": "unreadable"}


def build_config_file(document: Field, file_schema: dict[str, Any], is_from_state_file: bool) -> ConfigFile:
    """Validate `document` against `file_schema`, and convert it. Raises ConfigError."""
    _reject_lost_indentation(document, file_schema)
    reader = _SchemaReader(file_schema)
    root = reader.read_value(document, file_schema, "", strict=True)
    return ConfigFile(root, reader.violations, is_from_state_file)


def _reject_lost_indentation(document: Field, file_schema: dict[str, Any]) -> None:
    """Raise one ConfigError if `document` lost its indentation, instead of reporting nearly every key as unknown."""
    entries = document.get_entries()
    unindented_entries = []
    for previous, entry in zip(entries, entries[1:]):
        section_schema = file_schema.get(previous.name)
        if not previous and isinstance(section_schema, dict) and entry.name in section_schema:
            unindented_entries.append(entry)
    if len(unindented_entries) > 1:
        message = "the indentation is missing from this line on; paste the file again"
        raise ConfigError(unindented_entries[0].location, message)


class _SchemaReader:
    def __init__(self, file_schema: dict[str, Any]) -> None:
        self.schema_paths = list(_iter_schema_paths(file_schema, ""))
        self.violations: list[SchemaViolation] = []

    def read_value(self, raw: Field, kind: Any, path: str, strict: bool) -> Value:
        """Convert `raw` to the schema type `kind`. Unless `strict`, wrong types and unknown keys are not recorded."""
        value = Value(path, raw.location, present=bool(raw))
        strict = strict and not isinstance(kind, schema.OpenMapping)
        if not raw or kind == schema.ANY:
            return value
        if isinstance(kind, dict) and raw.is_mapping:
            value.members = self._read_members(raw, kind, path, strict)
        elif isinstance(kind, list) and raw.is_list:
            for index, element in enumerate(raw.get_items()):
                value.items.append(self.read_value(element, kind[0], f"{path}[{index}]", strict))
            value.present = bool(value.items)
        elif isinstance(kind, str) and (text := _read_scalar(raw, kind)) is not None:
            value.text = "" if kind == schema.HIDDEN else text
            value.present = bool(text)
            if kind == schema.LOOSE_NUMBER and not raw.is_plain:
                self._add_violation(QUOTED, raw, path)
        else:
            value.has_wrong_type = True
            if strict:
                self._add_violation(WRONG_TYPE, raw, path, _describe_type(kind))
            # A scalar instead of a list is unambiguous, so the other checks can still use it.
            if kind == [schema.TEXT] and (text := _read_scalar(raw, schema.TEXT)):
                value.items = [Value(path, raw.location, True, text=text)]
        return value

    def _add_violation(self, kind: str, raw: Field, path: str, detail: str = "") -> None:
        if len(self.violations) < _MAX_VIOLATIONS:
            self.violations.append(SchemaViolation(kind, raw.location, path, detail))

    def _read_members(self, raw: Field, kinds: dict[str, Any], path: str, strict: bool) -> dict[str, Value]:
        first_lines: dict[str, int] = {}
        for entry in raw.get_entries():
            if entry.name in first_lines and entry.name != "<<":
                self._add_violation(DUPLICATE, entry, _format_key_path(path, entry), str(first_lines[entry.name]))
            first_lines.setdefault(entry.name, entry.location.line)
        members = {}
        names = {name.lower(): name for name in kinds}
        for lowercase_key, member in raw.get_members().items():
            name = names.get(lowercase_key)
            if name:
                members[name] = self.read_value(member, kinds[name], f"{path}.{name}".lstrip("."), strict)
            is_known = name == member.name if isinstance(kinds, schema.NmstateMapping) else name
            # The limit is tested here too, because finding a suggestion is slow.
            if not is_known and strict and len(self.violations) < _MAX_VIOLATIONS:
                suggestion = self._find_intended_key(lowercase_key, names, path)
                self._add_violation(UNKNOWN, member, _format_key_path(path, member), suggestion)
        return members

    def _find_intended_key(self, key: str, siblings: dict[str, str], path: str) -> str:
        """Return the path of `key` at another nesting level, or else the most similar of `siblings`."""
        similar_keys = difflib.get_close_matches(key[:100], siblings, n=1, cutoff=0.6)
        other_paths = [known for known in self.schema_paths if known.lower().rpartition(".")[2] == key]
        ancestors = set(re.sub(r"\[\d+\]", "", path).split("."))
        other_paths.sort(key=lambda known: (-len(ancestors.intersection(known.split("."))), known.count(".")))
        is_typo = similar_keys and difflib.SequenceMatcher(None, key[:100], similar_keys[0]).ratio() > 0.8
        if other_paths and not is_typo:
            return other_paths[0]
        return siblings[similar_keys[0]] if similar_keys else ""


def _describe_type(kind: Any) -> str:
    if isinstance(kind, dict):
        return "a mapping of keys to values"
    return "a list" if isinstance(kind, list) else str(kind)


def _iter_schema_paths(kind: Any, path: str) -> Iterator[str]:
    if isinstance(kind, list):
        kind = kind[0]
    if isinstance(kind, dict):
        for name, member_kind in kind.items():
            yield f"{path}.{name}".lstrip(".")
            yield from _iter_schema_paths(member_kind, f"{path}.{name}")


def _format_key_path(path: str, entry: Field) -> str:
    """Return the path of `entry` under `path`. A paste error can turn a secret into a key, so odd keys are masked."""
    is_flow_fragment = not entry and entry.parent and entry.parent.node.flow_style
    is_key = re.fullmatch(r"[A-Za-z_][A-Za-z_. -]{0,39}[0-9]?", entry.name)
    is_markup = len(entry.name) <= 100 and re.search(r"\{\{.+\}\}|\{%.+%\}|</?[a-zA-Z]+( [^<>]*)?>", entry.name)
    is_safe = is_key or (is_markup and not re.search(r"(?i)[\w+/=]{20}|passw|secret|auth", entry.name))
    return f"{path}.{entry.name if is_safe and not is_flow_fragment else '***'}".lstrip(".")


def _read_scalar(raw: Field, kind: str) -> str | None:
    """Return the sanitized text of `raw`, or None if it is not a `kind`. A number is valid text, but not vice versa."""
    text = raw.text
    if raw.is_mapping or raw.is_list:
        return None
    if kind in (schema.NUMBER, schema.LOOSE_NUMBER):
        may_be_number = raw.is_plain or kind == schema.LOOSE_NUMBER
        integer_match = re.fullmatch(r"([-+]?[0-9][0-9_]{0,11})(\.0*)?", text) if may_be_number else None
        return str(int(integer_match[1].replace("_", ""))) if integer_match else None
    if kind == schema.FLAG:
        return _BOOLEANS.get(text.lower()) if raw.is_plain else None
    if kind != schema.HIDDEN and (_has_continuation_line(raw) or len(text) > _MAX_TEXT_LENGTH):
        return "(several lines)"
    if kind == schema.BMC_URL:
        return bmc_address.mask_credentials(text).partition("?")[0]
    if kind == schema.URL:
        checksum = re.search(r"[?&](sha256=[0-9A-Za-z]{0,80})(&|$)", text)
        text = re.sub(r"(?s)^([\w+-]{1,30}://)?.*@", r"\1", text)
        return text.partition("?")[0] + (f"?{checksum[1]}" if checksum else "")
    return re.sub(r"[^\s,/]*:[^\s,]*@(?!sha256:)", "***@", text) if kind == schema.TEXT and "@" in text else text


def _has_continuation_line(raw: Field) -> bool:
    """Return whether an indentation error may have appended the next line, which may be a secret, to `raw`."""
    spans_lines = raw.node.start_mark.line != raw.node.end_mark.line
    return bool(spans_lines and re.search(r"[^\s,]\s+[^\s,]", raw.text) and raw.node.style != '"')
