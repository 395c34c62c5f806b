"""Hands our contacts to Bullet's solver."""
