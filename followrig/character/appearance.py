"""What a character's model shows: the way that it faces and leans, and what it is doing."""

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
from followrig.character.locomotion import Locomotion

STILL = 0.3
"""m/s. Slower travel than this does not turn the model."""

UPSIDE_DOWN = -0.95
"""The cosine of a tilt too near to straight down to have a steady axis."""

LAND_SPEED, LAND_TIME = 2.0, 0.2
"""A landing at over so many m/s is shown as one, for so many seconds."""


@dataclass
class Facing:
    """It turns toward the way of travel, and leans along a rope."""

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
        if heading is not ZERO or norm(wish):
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


@dataclass
class Action:
    """For picking a clip."""

    name: str = "idle"
    time: float = 0.0
    """Seconds since the name changed."""
    pace: float = 0.0
    """m/s over the ground, or up the rope."""
    rope_length: float | None = None

    def moving(self, motion: Locomotion, travel: Vector, up: Vector) -> str:
        """The name for one that is on no rope."""
        if not motion.grounded:
            return "jump" if dot(travel, up) > 0 else "fall"
        landing = self.name == "land" and self.time < LAND_TIME
        if motion.sliding or landing or (motion.landed or 0.0) > LAND_SPEED:
            return "land"
        return "run" if norm(travel) > STILL else "idle"

    def update(self, name: str, travel: Vector, rope_length: float, climb: float, h: float) -> None:
        """After a step. A "hang" is a "climb" while the rope's length goes the way asked for."""
        rise = ((self.rope_length or rope_length) - rope_length) / h if rope_length else 0.0
        climbs = name == "hang" and climb * rise > 0 and abs(rise) > STILL
        name, self.pace = ("climb", rise) if climbs else (name, norm(travel))
        self.time = self.time + h if name == self.name else 0.0
        self.name, self.rope_length = name, rope_length or None


saved("walker.facing")(Facing)
saved("walker.action")(Action)
