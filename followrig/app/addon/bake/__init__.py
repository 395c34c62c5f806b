"""Bake: the simulated motion, shown on the objects of the scene."""
