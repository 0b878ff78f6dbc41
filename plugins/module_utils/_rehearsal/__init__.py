"""Stands in for nodes that do not exist yet. All that it makes hangs on file descriptors, and goes with them."""
