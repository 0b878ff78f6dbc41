"""Builds the plan of the intended cluster from the user's files and variables, without network access."""
