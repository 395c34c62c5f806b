"""A character's model: it turns toward the way of travel, and leans along a rope."""

from __future__ import annotations

import math
from dataclasses import dataclass

from panda3d.core import LQuaternionf, LVector3f

from followrig.base import vectors
from followrig.base.saved import saved
from followrig.base.vectors import (
    ZERO,
    Vector,
    across,
    along,
    cross,
    distance,
    dot,
    norm,
    scaled,
    turn_toward,
    unit,
)

STILL = 0.3
"""m/s. Slower travel than this does not turn the model."""

UPSIDE_DOWN = -0.95
"""The cosine of a tilt too near to straight down to have a steady axis."""


@saved("walker.facing")
@dataclass(slots=True)
class Facing:
    forward: Vector
    heading: Vector
    """The level unit vectors that it looks along, and is turning to."""
    upright: Vector
    """From the feet to the head."""

    def turn(self, travel: Vector, wish: Vector, up: Vector, hand: float, share: float) -> None:
        """Go a share of the way toward facing the travel, or else the wish. `hand` is the
        handedness of the game's axes."""
        forward, heading = unit(across(self.forward, up)), unit(across(travel, up), STILL)
        if forward is ZERO:
            forward = vectors.level_axes(up)[1]
        if heading is not ZERO or wish.any():
            self.heading = wish if heading is ZERO else heading
        self.forward = turn_toward(forward, self.heading, scaled(up, hand), share)

    def lean(self, toward: Vector, up: Vector, share: float) -> None:
        """Go a share of the way toward having the head along a unit vector."""
        if distance(self.upright, toward) > 0:
            toward = toward if dot(toward, up) > UPSIDE_DOWN else up
            upright = unit(along(self.upright, toward - self.upright, share))
            self.upright = upright if distance(upright, toward) > vectors.NOTHING else toward

    def swivel(self, angle: float, up: Vector) -> None:
        """Turn about up by so many radians, as the ground has."""
        self.forward = vectors.turned_about(self.forward, up, angle)
        self.heading = vectors.turned_about(self.heading, up, angle)

    def tilt(self, up: Vector) -> LQuaternionf:
        """From standing straight to leaning as it does."""
        tilt, axis = LQuaternionf(LQuaternionf.ident_quat()), cross(up, self.upright)
        if unit(axis).any():
            angle = math.atan2(norm(axis), dot(up, self.upright))
            tilt.set_from_axis_angle_rad(angle, LVector3f(*unit(axis)))
        return tilt
