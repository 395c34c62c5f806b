"""Thin wrappers of Panda3D's Bullet: bodies, queries, manifolds and bulk transfer."""
