"""Builds what was planned in a world, and keeps it in step with the rig's timeline."""
