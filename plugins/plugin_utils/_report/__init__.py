"""Computes the verdict from the findings, and renders the reports."""
