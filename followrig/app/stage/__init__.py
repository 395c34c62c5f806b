"""A lit window with a camera, key help and input."""
