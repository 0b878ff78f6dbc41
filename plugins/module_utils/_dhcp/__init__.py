"""DHCP servers: their files, and their offers."""
