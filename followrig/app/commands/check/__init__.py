"""`followrig check`."""
