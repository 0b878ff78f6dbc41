"""The checks: pure functions from a site to findings."""
