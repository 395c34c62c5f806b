"""Saving, restoring and rewinding a running world."""
