"""Validates and normalizes values before they are written, so that user input cannot inject a directive.

Each function raises BadArgumentError for an invalid value.
"""

from __future__ import annotations

import re
from typing import Any

from .._addresses import normalize_address, normalize_mac, normalize_network, normalize_resolver, remove_duplicates
from .._module import BadArgumentError, parse_argument
from .._redaction import format_value_safely

_LABEL = r"[a-z0-9_]([a-z0-9_-]{0,61}[a-z0-9_])?"
_MAX_NAME_LENGTH = 253


def validate_name(value: Any, wildcard: bool = False) -> str:
    """Return `value` as a lower-case DNS name. With `wildcard`, allow a leading `*.`."""
    text = str(value).lower().removesuffix(".")
    prefix = r"(\*\.)?" if wildcard else ""
    if len(text) > _MAX_NAME_LENGTH or not re.fullmatch(rf"{prefix}{_LABEL}(\.{_LABEL})*", text):
        raise BadArgumentError(f"{format_value_safely(value)} is not a valid name, so nothing was written.")
    return text


def validate_names(values: list[Any] | None) -> list[str]:
    return remove_duplicates(map(validate_name, values or []))


def validate_address(value: Any) -> str:
    return parse_argument(str(value), normalize_address, "an IP address")


def validate_addresses(values: list[Any] | None) -> list[str]:
    return remove_duplicates(map(validate_address, values or []))


def validate_resolver(value: Any) -> str:
    return parse_argument(str(value), lambda text: None if "%" in text else normalize_resolver(text), "an IP address")


def validate_network(value: Any) -> str:
    return parse_argument(str(value), normalize_network, "a network")


def validate_mac(value: Any) -> str:
    return parse_argument(str(value), normalize_mac, "a MAC address (put it in quotes)")


def validate_host(value: Any) -> str:
    return normalize_address(str(value)) or validate_name(value)
