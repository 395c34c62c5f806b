"""Actors, and a pose's way: read, modify, write."""
