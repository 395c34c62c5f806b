"""Clips, NodePaths and joints, as poses for a step."""
