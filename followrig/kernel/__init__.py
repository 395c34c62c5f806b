"""Per-step arithmetic on arrays: the drive law, and the sampling of keys."""
