"""A name for whole numbers that compiled code keeps as C integers."""

Index = int
"""Cython takes `int` for a Python object. Under this name, a `.pxd` file can give it a C type."""
