"""Contacts with the level, the sweep for fast bodies, and freeing what starts inside something."""
