"""Prints through Ansible's display, with the status colours of the user's configuration."""

from __future__ import annotations

from ansible import constants
from ansible.utils.color import stringc
from ansible.utils.display import Display

_COLOR_SETTING_BY_STATUS = {
    "fail": "COLOR_ERROR",
    "error": "COLOR_ERROR",
    "warn": "COLOR_CHANGED",
    "skip": "COLOR_SKIP",
    "pass": "COLOR_OK",
}


def apply_color(text: str, status: str) -> str:
    return str(stringc(text, getattr(constants, _COLOR_SETTING_BY_STATUS[status])))


def print_message(text: str) -> None:
    Display().display(text)


def print_warning(text: str) -> None:
    Display().warning(text)
