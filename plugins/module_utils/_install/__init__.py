"""The install directory."""
