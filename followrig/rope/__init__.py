"""Tethers, wrapping, drawn ropes and the pendulum rope."""
