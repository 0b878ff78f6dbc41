"""The host that a module runs on: its network, processes and commands."""
