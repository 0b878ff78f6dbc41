"""Turns the fixes of findings into guarded, ordered plugin calls, and interprets their results."""
