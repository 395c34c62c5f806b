"""A character's model: it turns toward the way of travel, and leans along a rope."""

import math
from dataclasses import dataclass

from panda3d.core import LQuaternionf, LVector3f

from followrig.base import vectors
from followrig.base.saved import saved
from followrig.base.vectors import Vector, across, cross, dot, first_direction, norm, unit
from followrig.bullet.coordinates import game_axes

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

    def turn(self, travel: Vector, wish: Vector, lean: Vector, up: Vector, share: float) -> None:
        """Go a share of the way toward facing the travel, with the head along `lean`."""
        forward = unit(across(self.forward, up))
        forward = forward if forward.any() else vectors.level_axes(up)[1]
        self.heading = first_direction(unit(across(travel, up), STILL), wish, self.heading)
        self.forward = vectors.turn_toward(
            forward, self.heading, up * game_axes().handedness, share
        )
        lean = lean if dot(lean, up) > UPSIDE_DOWN else up
        self.upright = unit(self.upright + (lean - self.upright) * share)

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
