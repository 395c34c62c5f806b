"""Staying upright without pins: stumbling, breaking a fall, and rising again."""
