"""What a joint does on each of its six axes.

Axes 0 to 2 are along the X, Y and Z of the joint's frame on its first body, and 3 to 5 about them.
They measure the second body's frame from the first's, in metres and radians.
"""

import math
from dataclasses import dataclass

from followrig.base.saved import saved

LINEAR, ANGULAR = (0, 1, 2), (3, 4, 5)


@saved("joint.limit")
@dataclass(frozen=True)
class Limit:
    """Keeps a measure between `low` and `high`.

    Of one axis, it is the offset or the twist. Of two, it is the distance from the third axis, or
    the angle that the third swings through. Of three, it is the whole distance or angle.
    """

    axes: tuple[int, ...]
    low: float = -math.inf
    high: float = math.inf
    stiffness: float = math.inf
    """If finite, a spring acts beyond the limit instead of a stop."""
    damping: float = 0.0
    cone_axis: tuple[float, float, float] | None = None
    """For two angular axes: a unit vector in the frames, whose swing is measured instead."""

    @property
    def locks(self) -> bool:
        """Whether it holds each of its axes rigidly at 0."""
        closed = self.low == 0 or (self.low < 0 and len(self.axes) > 1)
        return closed and self.high == 0 and self.stiffness == math.inf


@saved("joint.motor")
@dataclass(frozen=True)
class Motor:
    """Pushes along one axis with stiffness * (position - x) + damping * (speed - v)."""

    axis: int
    position: float = 0.0
    speed: float = 0.0
    stiffness: float = 0.0
    damping: float = 0.0
    """If infinite, it holds `speed` for as long as `max_force` allows."""
    max_force: float = math.inf
    per_mass: bool = False
    """Whether stiffness and damping give an acceleration, and not a force."""
