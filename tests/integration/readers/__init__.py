"""Compares the models that the readers build from a server's files with the real server's behaviour."""
