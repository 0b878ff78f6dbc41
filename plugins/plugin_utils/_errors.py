"""The one error that ends a run."""

from __future__ import annotations


class InputError(Exception):
    """The user's input cannot be used. The message is complete, and contains no secret."""
