"""Running and jumping: the settings, and the laws."""

import math
from dataclasses import dataclass

from followrig.base.errors import FollowRigError
from followrig.base.settings import Settings, amount
from followrig.base.vectors import (
    Vector,
    across,
    angle_about,
    capped,
    dot,
    norm,
    turned_about,
    unit,
)

BODY_SETTINGS = ("height", "radius", "mass", "step_height")
"""These shape the capsule, so they cannot change once it is made."""


@dataclass(frozen=True, kw_only=True)
class WalkerSettings(Settings):
    """How a `Walker` is built and moves. All is per second, so the world's rate does not matter."""

    height: float = amount(1.7, 100, positive=True)
    """Metres, from the feet to the top of the head."""
    radius: float = amount(0.3, 100, positive=True)
    """Metres."""
    mass: float = amount(75.0, 1e9, positive=True)
    """kg"""
    step_height: float = amount(0.3, 100, positive=True)
    """Metres. The highest step that is walked up, or followed down."""
    max_slope: float = amount(50.0, 80)
    """Degrees. Steeper ground is a wall."""

    run_speed: float = amount(7.0, 1e3)
    """m/s, along the ground and relative to it."""
    ground_acceleration: float = amount(60.0, 1e6)
    """m/s^2, of starting, turning and stopping."""
    air_acceleration: float = amount(18.0, 1e6)
    """m/s^2. It steers and brakes at any speed, but gains none beyond `run_speed`."""
    turn_time: float = amount(0.08)
    """Seconds in which the model makes 63% of a turn toward its way of travel."""

    jump_height: float = amount(1.5, 1e3)
    """Metres."""
    jump_cut: float = amount(0.5, 1)
    """The share of a jump's rising speed that `end_jump` leaves."""
    coyote_time: float = amount(0.12)
    """Seconds after leaving the ground in which a jump still works."""
    jump_buffer: float = amount(0.12)
    """Seconds for which an early jump waits for the ground."""

    max_air_speed: float = amount(30.0, positive=True, infinite=True)
    """m/s"""
    boost_fade: float = amount(8.0, positive=True)
    """m/s^2 at which speed that a boost or a dash gave beyond `max_air_speed` is lost."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.height < self.step_height + 2 * self.radius:
            raise FollowRigError(
                f"height must be at least step_height + 2 * radius, "
                f"{self.step_height + 2 * self.radius:g}, not {self.height!r}"
            )


def run(own: Vector, wish: Vector, normal: Vector, up: Vector, speed: float, gain: float) -> Vector:
    """The velocity over the ground, brought up to `gain` nearer to `speed` times the wish."""
    goal = unit(on_slope(wish, normal, up)) * (speed * norm(wish))
    return on_slope(own + capped(across(goal - own, up), gain), normal, up)


def on_slope(v: Vector, normal: Vector, up: Vector) -> Vector:
    """`v`, raised or lowered to lie in a slope. Seen from above, it is the same."""
    return v - up * (dot(v, normal) / dot(up, normal))


def steer_in_air(velocity: Vector, wish: Vector, up: Vector, speed: float, gain: float) -> Vector:
    """Add `gain` toward the wish, but no level speed beyond `speed` or what there was."""
    level = across(velocity, up)
    return velocity - level + capped(level + wish * gain, max(norm(level), speed * norm(wish)))


def jump_speed(height: float, gravity: float, h: float) -> float:
    """sqrt(2 g H), plus the half step of gravity that Bullet's integrator takes too early."""
    return math.sqrt(2 * gravity * height) + gravity * h / 2 if height else 0.0


def closing(dt: float, time: float) -> float:
    """The share of a gap that closes in `dt`, if 63% closes in `time`."""
    return -math.expm1(-dt / time) if time else 1.0


def turn_toward(facing: Vector, goal: Vector, up: Vector, share: float) -> Vector:
    """A level unit vector, turned about `up` by a share of its angle to `goal`."""
    return turned_about(facing, up, share * angle_about(facing, goal, up))
