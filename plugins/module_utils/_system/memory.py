"""Garbage collector tuning for short-lived processes."""

from __future__ import annotations

import gc

_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def raise_gc_threshold() -> None:
    """Make garbage collection rare.

    With the defaults it takes a third of the time to parse a large file, and after a fork it copies the parent's pages.
    """
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
