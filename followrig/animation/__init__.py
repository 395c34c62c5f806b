"""Clips, sampling, hierarchy and the timeline."""
