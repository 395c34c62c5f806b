"""The debug view, and tubes."""
