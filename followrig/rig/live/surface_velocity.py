"""`follow_surface_velocity`: a conveyor's velocity, along its node's own axes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from followrig.base.axes import BLENDER
from followrig.base.spatial import TINY, Array
from followrig.bullet.coordinates import game_axes
from followrig.rig.live.rig_body import RigBody
from followrig.rig.plan.schema import AXES, SURFACE_VELOCITY

KEYS = tuple(SURFACE_VELOCITY + axis for axis in AXES)

STILL = 1e-4
"""Metres a second. A slower component is only rounding, left by turning the velocity to and fro."""


def read(built: RigBody, whole: RigBody) -> Array:
    """A static body's velocity along the axes of `whole`, which it is or is a part of."""
    velocity: Array = np.array(built.body.node.get_linear_velocity()) @ np.linalg.pinv(_axes(whole))
    return velocity


def write(built: RigBody, whole: RigBody, velocity: Array) -> None:
    """The inverse of `read`."""
    kept = np.where(np.abs(velocity) < STILL, 0.0, velocity)
    built.body.node.set_linear_velocity(tuple(kept @ _axes(whole)))


def apply(built: RigBody, whole: RigBody, settings: Mapping[str, Any]) -> None:
    """Set those components that are given. Their keys already name the game's axes."""
    velocity, signs = read(built, whole), BLENDER.to(game_axes()).vector((1, 1, 1))
    for axis, key in enumerate(KEYS):
        if key in settings:
            velocity[axis] = settings[key] * signs[axis]
    built.body.node.set_kinematic(False)  # Bullet would take its velocity from its moves.
    write(built, whole, velocity)


def _axes(built: RigBody) -> Array:
    """The node's axes in world space, as unit rows. A mirror is kept, and a scale is not."""
    axes = built.carried(built.plan.matrix)[:3, :3]
    unit: Array = axes / (np.linalg.norm(axes, axis=1, keepdims=True) + TINY)
    return unit
