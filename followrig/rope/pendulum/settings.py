"""A pendulum rope's settings, and the laws of its swing."""

import math
from dataclasses import dataclass
from functools import partial

from followrig.base.checks import choice
from followrig.base.saved import saved
from followrig.base.settings import Settings, amount, setting
from followrig.base.vectors import ZERO, Vector, across, capped, dot, norm, unit
from followrig.rope.tether_system import optional

REST = 1e-4
"""Radians, and rad/s. A loose rope this near to rest is at rest."""

SLOWEST = 0.5
"""rad/s. With little or no gravity, a loose rope is damped as if it swung at this rate."""

CLIMB_BRAKE = 5.0
"""A climber's speed falls at most as this power of the rope's length. 1.5 just holds an angle."""


@dataclass(frozen=True, kw_only=True)
class RopeSettings(Settings):
    """How a `PendulumRope` swings.

    settings = RopeSettings(mode="physical", lift=2)
    rope = PendulumRope(world, (0, 0, 8), 7, settings)
    rope.settings = settings.replace(climb_speed=4)
    """

    mode: str = setting("scripted", partial(choice, choices=("scripted", "physical")))
    amplitude: float = amount(40.0, 180)
    """Degrees, of a scripted swing."""
    rate: float | None = optional(high=100, positive=True)
    """rad/s, of a scripted swing. None is the rope's natural rate, sqrt(g / length)."""

    pump_acceleration: float = amount(3.0, 1e4)
    """m/s^2, of pumping and steering a physical swing."""
    max_angle: float = amount(65.0, 180)
    """Degrees. Pumping and climbing raise a swing no higher."""
    climb_speed: float = amount(2.5, 1e3)
    """m/s"""

    boost: float = amount(0.0, 1e3)
    """m/s that a jump adds along the swing."""
    lift: float = amount(0.0, 1e3)
    """m/s that a jump adds upward."""
    cooldown: float = amount(0.5)
    """Seconds after letting go in which that rider cannot grab again."""
    damping_ratio: float = amount(0.5, 100)
    """Of the rope with no rider: 1 settles soonest, and 0 never."""


def scripted_way(angle: float, along: Vector, up: Vector) -> Vector:
    """The unit vector from the pivot, `angle` radians from straight down."""
    return along * math.sin(angle) - up * math.cos(angle)


def pumped(
    velocity: Vector, offset: Vector, push: Vector, gravity: Vector, max_angle: float
) -> Vector:
    """`velocity` with `push` added across the rope, but no speed that would pass `max_angle`."""
    way = unit(offset)
    swing = across(velocity, way)
    fastest = max(_fastest(offset, gravity, max_angle), norm(swing))
    return velocity - swing + capped(swing + across(push, way), fastest)


def climbed(
    velocity: Vector, offset: Vector, gravity: Vector, max_angle: float, h: float
) -> Vector:
    """`velocity`, less the speed by which a step of climbing would swing it past `max_angle`.

    A shortening rope keeps angular momentum, which would whirl the climber over the pivot. The
    brake goes by the rope gained, so a swing that was too high already is not stopped with a jolt.
    """
    way = unit(offset)
    swing, gained = across(velocity, way), -dot(velocity, way) * h
    if not 0 < gained < norm(offset):
        return velocity
    slowest = norm(swing) * (1 - gained / norm(offset)) ** CLIMB_BRAKE
    fastest = max(_fastest(offset - way * gained, gravity, max_angle), slowest)
    return velocity - swing + capped(swing, fastest)


def _fastest(offset: Vector, gravity: Vector, max_angle: float) -> float:
    """The speed that just reaches `max_angle`: v^2 = 2 g r (cos(angle) - cos(max_angle))."""
    spare = dot(gravity, offset) - norm(gravity) * norm(offset) * math.cos(max_angle)
    return math.sqrt(2 * max(spare, 0.0))


@saved
@dataclass(slots=True)
class LooseRope:
    """A rope with no rider, as a damped rod: omega^2 = 3 g / (2 length)."""

    length: float
    way: Vector
    last_way: Vector
    """Unit, from the pivot: now, and one step ago."""
    turning: Vector
    """The rate of change of `way`."""

    def hold(self, way: Vector, turning: Vector) -> None:
        """Take this step's state from a rider."""
        self.last_way, self.way, self.turning = self.way, way, across(turning, way)

    def swing(self, gravity: Vector, jolt: Vector, damping_ratio: float, h: float) -> None:
        """Take a step, in which the pivot's velocity changed by `jolt`."""
        down = unit(gravity)
        if norm(self.way - down) < REST and norm(self.turning) < REST and not jolt.any():
            self.hold(down, ZERO)
            return
        rate = max(math.sqrt(1.5 * norm(gravity) / self.length), SLOWEST)
        turning = self.turning + across(gravity * h - jolt, self.way) * (1.5 / self.length)
        turning = turning * math.exp(-2 * damping_ratio * rate * h)
        self.hold(unit(self.way + turning * h), turning)
