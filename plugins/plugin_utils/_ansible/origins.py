"""The file and line from which Ansible has loaded a value."""

from __future__ import annotations

from typing import Any

from ...module_utils._parsing.source import SourceLocation

try:
    from ansible._internal._datatag._tags import Origin
except ImportError:  # Before ansible-core 2.19, values have the attribute ansible_pos.
    Origin = None


def get_item_origins(value: Any) -> list[SourceLocation]:
    """Return the origin of each item of `value`, which must not be templated yet. JSON files give no line."""
    return list(map(_get_origin, value)) if isinstance(value, list) else []


def _get_origin(value: Any) -> SourceLocation:
    origin = Origin.get_tag(value) if Origin else None
    path, line, *_ = (origin.path, origin.line_num) if origin else getattr(value, "ansible_pos", ("", 0))
    return SourceLocation(path, line or 0) if str(path).startswith("/") else SourceLocation()
