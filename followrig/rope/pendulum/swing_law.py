"""The laws of a pendulum rope's swing: scripted, pumped, climbed, and with no rider."""

import math
from dataclasses import dataclass

from followrig.base.saved import saved
from followrig.base.vectors import ZERO, Vector, across, capped, dot, norm, unit

REST = 1e-4
"""Radians, and rad/s. A loose rope this near to rest is at rest."""

SLOWEST = 0.5
"""rad/s. With little or no gravity, a loose rope is damped as if it swung at this rate."""

CLIMB_BRAKE = 5.0
"""Braking slows a climber's swing at most in proportion to the rope's length to this power. A power
of 1.5 would just keep the swing's angle the same."""


def scripted_direction(angle: float, along: Vector, up: Vector) -> Vector:
    """The unit vector from the pivot, `angle` radians from straight down."""
    return along * math.sin(angle) - up * math.cos(angle)


def pumped(
    velocity: Vector, offset: Vector, push: Vector, gravity: Vector, max_angle: float
) -> Vector:
    """`velocity` with `push` added across the rope, but no speed that would pass `max_angle`."""
    direction = unit(offset)
    swing = across(velocity, direction)
    fastest = max(_fastest(offset, gravity, max_angle), norm(swing))
    return velocity - swing + capped(swing + across(push, direction), fastest)


def climbed(
    velocity: Vector, offset: Vector, gravity: Vector, max_angle: float, h: float
) -> Vector:
    """`velocity`, less the speed by which a step of climbing would swing it past `max_angle`.

    A shortening rope keeps angular momentum, which would whirl the climber over the pivot. The
    brake goes by the rope gained, so a swing that was too high already is not stopped with a jolt.
    """
    direction = unit(offset)
    swing, gained = across(velocity, direction), -dot(velocity, direction) * h
    if not 0 < gained < norm(offset):
        return velocity
    slowest = norm(swing) * (1 - gained / norm(offset)) ** CLIMB_BRAKE
    fastest = max(_fastest(offset - direction * gained, gravity, max_angle), slowest)
    return velocity - swing + capped(swing, fastest)


def _fastest(offset: Vector, gravity: Vector, max_angle: float) -> float:
    """The speed that just reaches `max_angle`: v^2 = 2 g r (cos(angle) - cos(max_angle))."""
    spare = dot(gravity, offset) - norm(gravity) * norm(offset) * math.cos(max_angle)
    return math.sqrt(2 * max(spare, 0.0))


@saved("pendulum.loose", way="direction", last_way="last_direction")
@dataclass(slots=True)
class LooseRope:
    """A rope with no rider, as a damped rod: omega^2 = 3 g / (2 length)."""

    length: float
    direction: Vector
    last_direction: Vector
    """Unit vectors from the pivot along the rope: now, and one step ago."""
    turning: Vector
    """The rate of change of `direction`."""

    def hold(self, direction: Vector, turning: Vector) -> None:
        """Take this step's state from a rider."""
        self.last_direction, self.direction = self.direction, direction
        self.turning = across(turning, direction)

    def swing(self, gravity: Vector, jolt: Vector, damping_ratio: float, h: float) -> None:
        """Take a step, in which the pivot's velocity changed by `jolt`."""
        down = unit(gravity)
        if norm(self.direction - down) < REST and norm(self.turning) < REST and not jolt.any():
            self.hold(down, ZERO)
            return
        rate = max(math.sqrt(1.5 * norm(gravity) / self.length), SLOWEST)
        turning = self.turning + across(gravity * h - jolt, self.direction) * (1.5 / self.length)
        turning = turning * math.exp(-2 * damping_ratio * rate * h)
        self.hold(unit(self.direction + turning * h), turning)
