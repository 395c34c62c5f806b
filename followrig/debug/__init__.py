"""The debug view."""
