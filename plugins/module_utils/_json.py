"""Converts dataclasses to plain JSON values, and back.

A dataclass whose field name differs from its stored key maps the one to the other in the class attribute `JSON_KEYS`.
"""

from __future__ import annotations

import dataclasses
from functools import cache
from typing import Any, Callable, TypeVar, Union, cast, get_args, get_origin, get_type_hints

T = TypeVar("T")
Converter = Callable[[Any], Any]


@cache
def get_json_keys(dataclass_type: Any) -> dict[str, str]:
    """Return the JSON key of each field of `dataclass_type`, by the field's name."""
    renamed = getattr(dataclass_type, "JSON_KEYS", {})
    return {field.name: renamed.get(field.name, field.name) for field in dataclasses.fields(dataclass_type)}


def get_field_name(dataclass_type: Any, json_key: str) -> str:
    """Return the name of the field of `dataclass_type` that is stored as `json_key`. Raises KeyError."""
    return {key: name for name, key in get_json_keys(dataclass_type).items()}[json_key]


def to_json(value: Any) -> Any:
    if isinstance(value, str):
        # Surrogate escapes from a file that is not UTF-8 cannot be encoded as JSON.
        return value if value.isascii() else value.encode("utf-8", "replace").decode()
    if value is None or isinstance(value, (int, float)):
        return value
    if hasattr(value, "__dataclass_fields__"):
        return {key: to_json(getattr(value, name)) for name, key in get_json_keys(cast(Any, type(value))).items()}
    if isinstance(value, (list, tuple)):
        return list(map(to_json, value))
    if isinstance(value, dict):
        return {to_json(key): to_json(member) for key, member in value.items()}
    return value


def from_json(value_type: type[T], value: Any) -> T:
    """Convert the JSON `value` to `value_type`. Raises TypeError if it does not match."""
    return cast(T, _build_converter(cast(Any, value_type))(value))


@cache
def _build_converter(value_type: Any) -> Converter:
    origin = get_origin(value_type)
    arguments = get_args(value_type)
    if value_type is Any:
        return lambda value: value
    convert_element = None
    if origin in (Union, list, dict):
        convert_element = _build_converter(arguments[1 if origin is dict else 0])
    if convert_element and origin is Union:
        return lambda value: None if value is None else convert_element(value)
    is_dataclass = dataclasses.is_dataclass(value_type)
    json_type: Any = origin or value_type
    if is_dataclass and not origin:
        json_type = dict
    elif value_type is float:
        json_type = (int, float)

    def convert(value: Any) -> Any:
        if not isinstance(value, json_type):
            raise TypeError(
                f"expected {getattr(origin or value_type, '__name__', value_type)}, got {type(value).__name__}"
            )
        if is_dataclass:
            return value_type(
                **{
                    name: convert_field(value[key])
                    for name, key, convert_field in _build_field_converters(value_type)
                    if key in value
                }
            )
        if not convert_element:
            return value
        return (
            list(map(convert_element, value))
            if origin is list
            else {key: convert_element(member) for key, member in value.items()}
        )

    return convert


@cache
def _build_field_converters(dataclass_type: type) -> list[tuple[str, str, Converter]]:
    """Return the name, JSON key and converter of each field of `dataclass_type`.

    Called on the first conversion, because eager evaluation recurses without end on a self-referential type.
    """
    hints = get_type_hints(dataclass_type)
    return [
        (name, key, _build_converter(hints[name])) for name, key in get_json_keys(cast(Any, dataclass_type)).items()
    ]
