"""The parts of `followrig view`."""
