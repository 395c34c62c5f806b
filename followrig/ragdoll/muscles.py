"""What pins and muscles ask for in one step, for all parts at once."""

import numpy as np

from followrig.base.compiled import COMPILED
from followrig.base.spatial import (
    TINY,
    Array,
    Indices,
    cross,
    displacement,
    dot,
    length,
    to_local,
    to_world,
    turn_between,
)
from followrig.ragdoll.state import PIN, PartSettings, PartState

WEIGHT = 9.81
"""m/s^2. Strength is measured against weight on Earth, whatever the world's gravity."""

CLOSING_RATE = 30.0
"""At full strength, a gap closes at this many times its size each second."""
CATCH_UP_SPEED, CATCH_UP_SPIN = 0.6, 4.0
"""Sizes and radians a second, on top of the driver's own. These set the pace of getting up."""
HASTE = 8.0
"""Just after its driver jumped, a body that is not down catches up this much faster."""
HASTE_SIZES, HASTE_RATE = 200.0, 2.0
"""Meanwhile its pins gain so many sizes/s^2, and close a gap so many times as fast."""
FAR_RATE = 1.5
"""The catch-up speed grows by this many times the gap, so no distance takes long."""

PIN_WEIGHTS, PIN_SIZES, PIN_SPIN = 6.0, 40.0, 400.0
"""A full pin's acceleration is so many times gravity, plus so many sizes/s^2; and rad/s^2."""

RISE_TIME = 0.8
"""Seconds for strength to go from 0 to 1, however suddenly it is set."""
FLINCH_TIME = 0.25
"""Seconds in which the deepest flinch passes."""


def recover(parts: PartState, h: float) -> None:
    np.minimum(parts.strength, parts.level + h / RISE_TIME, out=parts.level)
    np.maximum(parts.weakness - parts.healing * h, 0, out=parts.weakness)
    np.maximum(parts.flinch - h / FLINCH_TIME, 0, out=parts.flinch)


def powers(parts: PartState, alive: Array) -> tuple[Array, Array, Array]:
    """`parts.power` of those that are `alive`; then the pins and muscles, less any flinch."""
    power = parts.power * alive
    pin, muscle = power * (1 - parts.flinch)
    return power, pin, muscle


def mean_pin(strength: Array, weakness: Array, weights: Array) -> float:
    """Over one ragdoll's mass: what its weakness leaves of the pins of a (2, n) strength."""
    return float(strength[PIN] * np.maximum(1 - weakness, 0) @ weights)


def body_targets(joints: Array, centre: Array, h: float) -> Array:
    """The joints' motion, moved to the centres of mass."""
    target = joints.copy()
    arm = to_world(centre, target)
    swing = cross(target[5], arm)
    target[3] += arm
    target[4] += swing - cross(target[5], swing) * (h / 2)  # along the chord, not the tangent
    return target


def pinned(
    settings: PartSettings,
    parts: PartState,
    pin: Array,
    velocity: Array,
    target: Array,
    gravity: Array,
    surge: Array,
    h: float,
) -> Array:
    """(2, 3, n) to set before the step. With a pin of 0 they are `velocity` as it is.

    `surge` is the acceleration of what carries the driver, which costs a pin no strength.
    """
    size, pace = settings.size, _pace(parts)
    # Cubed, so that the pin lets go of the part's weight near 0.4 and half strength looks it.
    max_acceleration = np.empty((2, 1, len(pin)))
    max_acceleration[0] = PIN_WEIGHTS * max(WEIGHT, float(length(gravity)[0, 0])) + PIN_SIZES * size
    max_acceleration[0] += HASTE_SIZES * size * (pace > 1)
    max_acceleration[1] = PIN_SPIN
    max_acceleration = (max_acceleration + surge) * pin**3

    gap = displacement(parts.before, target[:4]) - target[4:] * h
    distance = length(gap) + TINY
    top = np.sqrt(max_acceleration * distance)  # it can stop from this with half of its strength
    top[0] = np.minimum(top[0], CATCH_UP_SPEED * pace * size + FAR_RATE * distance[0])
    top[1] = np.minimum(top[1], CATCH_UP_SPIN * pace)
    change = target[4:] + gap * np.minimum(_rate(pin, pace, h), top / distance) - velocity
    change[0] -= gravity * h
    result: Array = velocity + change * np.minimum(
        max_acceleration * h / (length(change) + TINY), 1.0
    )
    return result


def motors(
    settings: PartSettings,
    parts: PartState,
    muscle: Array,
    own: Indices,
    parents: Indices,
    h: float,
) -> tuple[Array, Array]:
    """For the joints between parts `own` and `parents`: each motor's speed, and their impulse."""
    child, parent = parts.before[:3].take(own, -1), parts.before[:3].take(parents, -1)
    child_goal, parent_goal = parts.target.take(own, -1), parts.target.take(parents, -1)
    # All in the parent's frame, so that it does not matter how the body lies.
    now, goal = to_local(child, parent), to_local(child_goal[:3], parent_goal)
    goal_spin = to_local(child_goal[5] - parent_goal[5], parent_goal)
    gap = turn_between(now, goal) - goal_spin * h
    pace, muscle = _pace(parts)[own], muscle[own]
    top = CATCH_UP_SPIN * pace
    spin = goal_spin + gap * np.minimum(_rate(muscle, pace, h), top / (length(gap) + TINY))

    # Bullet's motor axes: Y is across the child's X and the parent's Z, and the others across Y.
    x, z = to_world(settings.own_x.take(own, -1), now), settings.parent_z.take(own, -1)
    y = cross(z, x)
    axes = np.array([cross(y, z), y, cross(x, y)]) / (length(y) + TINY)
    active, friction = settings.torque[own] * muscle**3, settings.friction[own]
    # Friction is a motor that asks for no motion, so a fading muscle hands over to it.
    speeds = dot(axes, spin)[:, 0] * np.minimum(active / friction, 1.0)
    return speeds, np.maximum(active, friction) * h


def _pace(parts: PartState) -> Array:
    return np.where((parts.haste > 0) & (parts.down == 0), HASTE, 1.0)


def _rate(strength: Array, pace: Array, h: float) -> Array:
    return np.minimum(CLOSING_RATE * strength * np.minimum(pace, HASTE_RATE), 0.5 / h)


def liveliness(parts: PartState) -> Array:
    """How far a part's bodiless joints and its pivot go on with the clip: not at all when limp."""
    result: Array = np.minimum(parts.power.max(0) * 1.5, 1.0) ** 3
    return result


if COMPILED:
    from followrig.ragdoll._muscles import (  # noqa: F401
        body_targets,
        liveliness,
        mean_pin,
        motors,
        pinned,
        powers,
        recover,
    )
