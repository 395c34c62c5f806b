"""Command line, viewer and recorder: the only code that opens a window."""
