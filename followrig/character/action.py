"""What a character is seen to be doing, for picking its clip."""

from dataclasses import dataclass

from followrig.base.saved import saved
from followrig.base.vectors import Vector, dot, norm
from followrig.character.facing import STILL
from followrig.character.locomotion import Locomotion

LAND_SPEED, LAND_TIME = 2.0, 0.2
"""A landing at over so many m/s is shown as one, for so many seconds."""


@saved("walker.action")
@dataclass(slots=True)
class Action:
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

    def update(
        self, name: str, travel: Vector, rope_length: float | None, climb: float, h: float
    ) -> None:
        """After a step. A "hang" is a "climb" while the rope's length goes the way asked for."""
        rise = 0.0 if rope_length is None else ((self.rope_length or rope_length) - rope_length) / h
        climbs = name == "hang" and climb * rise > 0 and abs(rise) > STILL
        name, self.pace = ("climb", rise) if climbs else (name, norm(travel))
        self.time = self.time + h if name == self.name else 0.0
        self.name, self.rope_length = name, rope_length
