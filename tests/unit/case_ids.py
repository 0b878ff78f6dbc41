"""Readable pytest IDs for tables of config overrides."""

import re

_MAX_VALUE_LENGTH = 40


def format_case_id(parameter):
    """Return the last override in the dict `parameter` as key=value, or None for pytest's default ID."""
    if isinstance(parameter, tuple):
        return "-".join(map(str, parameter))
    if not isinstance(parameter, dict):
        return None
    if not parameter:
        return "empty"
    key, value = list(parameter.items())[-1]
    text = re.sub(r"['\s]", "", str(value))
    # Long values include generated certificates, which would change the ID in each run.
    return f"{key}={text}" if len(text) <= _MAX_VALUE_LENGTH else key
