"""Keeping feet on the real ground."""
