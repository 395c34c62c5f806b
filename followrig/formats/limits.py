"""How much a glTF file may ask for. Each is checked before the memory is taken."""

MAX_BYTES = 1 << 30
"""Of the file and its buffers together."""
MAX_INFLATED = 1 << 29
"""Bytes that all meshopt streams decode to."""
MAX_JSON_VALUES = 8_000_000
"""Counted as commas, which is quick and bounds the parser's memory."""
MAX_JSON_OBJECTS = 1_000_000
"""Objects and lists, counted as opening brackets."""
MAX_JSON_DEPTH = 100
MAX_NODES = 100_000
MAX_DEPTH = 1_000
"""Ancestors of one node."""
MAX_KEYS = 20_000_000
"""Summed over all channels, so an accessor counts each time that it is used."""
MAX_ELEMENTS = 30_000_000
"""Vertices, indices and morphed vertices in a scene's meshes; an accessor counts at each use."""
MAX_CLAIMED = 64_000_000
"""Numbers in one accessor that has no buffer view, as Draco's and sparse morphs' have none."""
MAX_UNBACKED = 6_000_000
"""Numbers that are decoded from all such accessors. They cost the file nothing."""
