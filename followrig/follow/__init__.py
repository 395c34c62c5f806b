"""`FloatingFollow` and its drives."""
