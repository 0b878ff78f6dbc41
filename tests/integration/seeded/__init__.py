"""Seeded property tests on real daemons. `make soak` runs many seeds."""

import os


def list_seeds(in_ci):
    """Return the seeds that GROUNDCREW_SEEDS selects (COUNT or FIRST:LAST), by default the first `in_ci`."""
    return range(*map(int, os.environ.get("GROUNDCREW_SEEDS", str(in_ci)).split(":")))
