"""How polled targets move, worked out from their readings, for all of them at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter

import numpy as np
from numpy import count_nonzero as count

from followrig.base.compiled import COMPILED
from followrig.base.spatial import (
    IDENTITY,
    Array,
    displacement,
    length,
    moved,
    rigid,
    turn_between,
    turned,
)
from followrig.base.teleports import teleported
from followrig.targets.target import JUMP_SPEED, JUMP_SURGE, Binding

SURGE = np.array([1.0, 4.0])[:, None, None]
"""Times a binding's surge, this gives a target's margins for `teleported`, in m/s and rad/s."""

LEAST_SURGE = 1e-3
"""A target that gains no more than this has not jumped, so its own surge is not looked up."""

NUDGE = 0.4
"""m/s. The default surge up or down under a rider: it throws one by v^2 / 2g, under 1 cm."""

JOINT_SURGE = np.array([10.0, 30.0])[:, None, None]
JOINT_LEAP = np.array([0.15, 0.8])[:, None, None]
"""Limbs do start that suddenly. They may surge by this speed, or this distance between readings."""

FIRST_SPEED = np.array([6.5, 18.0])[:, None, None]
"""Taken for the last speed of a new target, which may well be under way."""


@dataclass(slots=True)
class Readings:
    """The last axis counts targets. The game moves them by frames, and the clock by steps."""

    pose: Array
    """(4, 3, n) `raw`, made rigid."""
    raw: Array
    """As last read. Both are replaced, never changed in place."""
    velocity: Array
    speed: Array
    """(2, 1, n) as measured, jumps included."""
    travel: Array
    """Motion from the end of the last step to the last reading, jumps left out."""
    clock_velocity: Array
    clock_speed: Array
    clocked: Array
    """Motion by the world's clock since the last step."""
    sudden: Array
    """(n,) 1 for a target that may start as suddenly as a limb does."""

    @classmethod
    def first(cls, raw: Array, sudden: Sequence[bool]) -> "Readings":
        rest = np.zeros((2, 3, raw.shape[-1]))
        speed = rest[:, :1] + FIRST_SPEED
        motion = map(np.copy, (rest, speed, rest, rest, speed, rest))
        return cls(rigid(raw), raw, *motion, sudden=np.array(sudden, float))  # type: ignore[misc]


def compare(raw: Array, last: Array) -> tuple[bool, bool]:
    """Whether a reading differs from the `last`, which is finite; and whether it is finite too."""
    differs = bool(count(raw != last))
    return differs, not differs or count(np.isfinite(raw)) == raw.size


def take(readings: Readings, raw: Array, pose: Array) -> Array:
    """Take up a new reading. Gives the (2, 3, n) move since the last."""
    move: Array = displacement(readings.pose, pose) * (raw != readings.raw).any((0, 1))
    readings.raw, readings.pose = raw, pose
    return move


def add_clocked(readings: Readings, move: Array) -> None:
    clocked = readings.clocked
    if count(clocked[1]) and count(move[1]):  # Turns about different axes do not add.
        clocked[1] = turn_between(IDENTITY, turned(turned(IDENTITY[:3], clocked[1]), move[1]))
        clocked[0] += move[0]
    else:
        clocked += move


def add_frame(readings: Readings, move: Array, dt: float, bindings: list[Binding]) -> None:
    _judge(move, dt, readings.velocity, readings.speed, readings.sudden, bindings)
    readings.travel += readings.velocity * dt


def step(readings: Readings, left: float, h: float, bindings: list[Binding]) -> tuple[Array, bool]:
    """The motion of a step that ends `left` seconds before the last reading: see `Feed.motion`.
    And whether all have come to rest, so that this holds for later steps too."""
    r = readings
    if clocked := count(r.clocked) or count(r.clock_speed):
        _judge(r.clocked, h, r.clock_velocity, r.clock_speed, r.sudden, bindings)
        r.travel += r.clock_velocity * h
        r.clocked[:] = 0
    ahead = r.velocity * left
    pose = moved(r.pose, -ahead) if left > 1e-9 and count(ahead) else r.pose
    motion = np.concatenate([pose, (r.travel - ahead) / h])
    still = not (clocked or count(r.speed) or count(r.travel))
    r.travel = ahead
    return motion, still


def _judge(
    move: Array, dt: float, last: Array, last_speed: Array, sudden: Array, bindings: list[Binding]
) -> None:
    """Bring a velocity and a measured speed up to date. Over a jump, the velocity stands."""
    velocity = move / dt
    speed = length(velocity)
    if count(teleported(speed, last_speed, SURGE * LEAST_SURGE, JUMP_SPEED)):
        surge = SURGE * np.fromiter(map(attrgetter("surge"), bindings), float)
        surge = np.maximum(surge, np.minimum(JOINT_LEAP / dt, JOINT_SURGE) * sudden)
        for column, binding in enumerate(bindings):
            down = binding.down
            if down is not None and abs(velocity[0, :, column] @ tuple(down)) > NUDGE:
                surge[0, 0, column] *= NUDGE / JUMP_SURGE
        jumps = teleported(speed, last_speed, surge, JUMP_SPEED).any(0)
        velocity = np.where(jumps, last, velocity)
    last[:], last_speed[:] = velocity, speed


if COMPILED:
    from followrig.targets._readings import (  # noqa: F401
        add_clocked,
        add_frame,
        compare,
        step,
        take,
    )
