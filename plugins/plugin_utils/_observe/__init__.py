"""Sends the checks' queries to each host, and collects the results as evidence."""
