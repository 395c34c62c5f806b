"""The walker, its course, and the grapple player."""
