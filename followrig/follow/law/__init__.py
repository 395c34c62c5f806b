"""The arithmetic of the drive, on arrays and plain numbers."""
