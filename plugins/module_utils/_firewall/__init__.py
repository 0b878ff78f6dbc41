"""A host's packet filter and SELinux state."""
