"""HAProxy: its files, and its runtime socket."""
