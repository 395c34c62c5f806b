"""The one rule that tells a teleport from a move, for all that the game places by hand."""

import math
from typing import Any, overload

from followrig.base.spatial import Array, Flags

SPEED_GAIN = 1.25
"""What is already under way may speed up by this factor between readings, besides its margin."""

ROUNDING = 1.001
"""Poses are in single precision, so a start at just the margin may be measured a little over it."""


@overload
def teleported(speed: float, last_speed: float, margin: float, limit: float = ...) -> bool: ...
@overload
def teleported(
    speed: Array, last_speed: Array, margin: Array | float, limit: float = ...
) -> Flags: ...
def teleported(speed: Any, last_speed: Any, margin: Any, limit: float = math.inf) -> Any:
    """Whether a thing was put somewhere else, and did not travel there.

    It was if its speed since the last reading outruns its last speed by more than `margin`, or is
    above `limit`. All are in one unit, such as m/s or rad/s. `last_speed` is as it was measured,
    teleports included, so a thing that keeps up its new speed is moving from the next reading on.
    """
    return (speed > SPEED_GAIN * last_speed + ROUNDING * margin) | (speed > limit)
