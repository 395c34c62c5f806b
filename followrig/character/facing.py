"""A character's model: it turns toward the way of travel, and leans along a rope."""

import math

from panda3d.core import LMatrix3f, LQuaternionf, LVector3f, NodePath

from followrig.base.vectors import (
    Vector,
    across,
    cross,
    dot,
    level_axes,
    norm,
    turned_about,
    unit,
)
from followrig.character.capsule import Capsule
from followrig.character.settings import turn_toward

STILL = 0.3
"""m/s. Slower travel than this does not turn the model."""

UPSIDE_DOWN = -0.95
"""The cosine of a tilt too near to straight down to have a steady axis."""


class Figure:
    def __init__(self, capsule: Capsule, model: NodePath | None) -> None:
        self._capsule = capsule
        up, plane = capsule.up, capsule.plane
        self.facing = self._heading = cross(plane, up) if plane.any() else level_axes(up)[1]
        self._upright = up
        self.pivot = capsule.picture.attach_new_node("facing")
        """At the capsule's centre, as it is drawn."""
        if model is not None:
            stand = self.pivot.attach_new_node("feet")
            stand.set_z(-capsule.stature)
            model.reparent_to(stand)
        self.show()

    def turn(self, travel: Vector, wish: Vector, lean: Vector, share: float) -> None:
        """Go a share of the way toward facing the travel, with the head along `lean`."""
        up = self._capsule.up
        goal, facing = unit(across(travel, up), STILL), unit(across(self.facing, up))
        facing = facing if facing.any() else level_axes(up)[1]
        self._heading = next(way for way in (goal, wish, self._heading) if way.any())
        self.facing = turn_toward(facing, self._heading, up, share)
        lean = lean if dot(lean, up) > UPSIDE_DOWN else up
        self._upright = unit(self._upright + (lean - self._upright) * share)

    def swivel(self, angle: float) -> None:
        """Turn about up by so many radians, as the ground has."""
        self.facing = turned_about(self.facing, self._capsule.up, angle)
        self._heading = turned_about(self._heading, self._capsule.up, angle)

    def show(self) -> None:
        up, rotation, tilt = self._capsule.up, LQuaternionf(), LQuaternionf()
        rotation.set_from_matrix(LMatrix3f(*cross(self.facing, up), *self.facing, *up))
        axis = cross(up, self._upright)
        if unit(axis).any():
            angle = math.atan2(norm(axis), dot(up, self._upright))
            tilt.set_from_axis_angle_rad(angle, LVector3f(*unit(axis)))
        self.pivot.set_quat(NodePath(), rotation * tilt)
