"""Clips, hierarchy and the timeline."""
