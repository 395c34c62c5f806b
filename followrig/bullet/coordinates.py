"""The axes that the game has chosen."""

from functools import cache

from panda3d.core import Vec3, get_default_coordinate_system

from followrig.base.axes import ALL_AXES, Axes


def game_axes() -> Axes:
    """Panda3D's `coordinate-system`. Ask when an object is made, never at import: a game may
    set it after importing us, as Ursina does."""
    return _axes_of(get_default_coordinate_system())


@cache
def _axes_of(system: int) -> Axes:
    directions = tuple(Vec3.forward(system)), tuple(Vec3.up(system))  # type: ignore[arg-type]
    return next(axes for axes in ALL_AXES if (axes.forward, axes.up) == directions)
