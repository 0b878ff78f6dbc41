"""Identifies the cause of a failed install from its logs. The YAML files in this package contain the signatures."""
