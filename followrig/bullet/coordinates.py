"""The axes that the game has chosen."""

from panda3d.core import Vec3

from followrig.base.axes import ALL_AXES, Axes


def game_axes() -> Axes:
    """Panda3D's `coordinate-system`. Ask when an object is made, never at import: a game may
    set it after importing us, as Ursina does."""
    directions = tuple(Vec3.forward()), tuple(Vec3.up())
    return next(axes for axes in ALL_AXES if (axes.forward, axes.up) == directions)
