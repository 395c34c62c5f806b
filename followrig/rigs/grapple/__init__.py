"""The grapple-swing player."""
