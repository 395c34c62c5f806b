"""What a follower's motor may do: the drive's part that is solved with contacts and joints.

The law's change of velocity is right for a free body. A body that touches or is joined also gets
a motor in Bullet's solver, which holds it to that same velocity with a bounded impulse along and
about each world axis. The bound covers the weight and inertia of what it carries, and a little
more. What only blocks it does not count, so it carries any load and leans on no wall the harder.
"""

from typing import NamedTuple

import numpy as np

from followrig.base.spatial import TINY, Array, Flags, cross, dot, length, to_world
from followrig.kernel.drive_law import Solution, impulse_of, room
from followrig.kernel.drive_table import BEHIND, Loads, Rows

SPARE = np.array([77.0, 400.0])[:, None, None]
"""m/s^2 and rad/s^2, times the body's own inertia: for friction, and whatever else resists."""

RANGE = 0.15
"""Metres or radians of error. Farther off, what resists is an obstacle, and SPARE fades."""

GIVE = 0.04
"""The share of such resistance that is left to the spring. With none, a follower would press its
hardest for the least error."""

SOFTEST = 0.8
"""Bullet's iterations diverge from a softness of 1. So a motor that is to resist less than half of
a load gets no more than that share of its weight, and nothing to spare."""

TRIM_RATE, MOST_TRIM = 0.2, 0.5
"""Bullet's iterations leave a light body short of its motor's speed under a heavy load. So each
step asks for this share of the last shortfall more, up to this share of what the load could do."""

YIELD = 0.5
"""Of the moment that a yielding follower's grip can resist, the most that it turns with."""

_ANGULAR = np.array([0.0, 1.0])[:, None, None]


class Motors(NamedTuple):
    """Each is (2, 3, n), along and about the world's axes at the control point."""

    arm: Array
    """(3, n) from the centre of mass to the control point."""
    speed: Array
    """The control point's velocity and the spin, to be reached."""
    most: Array
    """The impulse that it may use, either way."""
    softness: Array
    """Bullet's CFM: what it leaves unresisted, over what it resists."""
    within: Array
    """(2, 1, n) the share of its bound that the force and torque limits let through."""


def motors(
    rows: Rows, pose: Array, out: Solution, loads: Loads, touching: Flags, alone: Array, h: float
) -> Motors:
    """For some columns of the table, which have just been solved. Updates their `trim`.

    Where `alone` (1, n) is 1, the motor makes the law's change too, and no velocity is set.
    """
    arm, mass = to_world(rows.offset[0], pose), rows.inertia[0]
    inertia = np.stack([mass, to_world(rows.inertia[1], pose**2)])
    per_axis = rows.driven / np.sqrt(np.maximum(rows.driven.sum(1, keepdims=True), 1))
    near = (RANGE / np.maximum(out.distance, RANGE)) ** 2
    share = rows.gain * rows.load_share

    # Held up from below, it has no use for the strength to bear its load, and would crush with it.
    down = rows.fall[0] / (length(rows.fall[0]) + TINY)
    propped = (dot(out.error[0], down) > BEHIND / 5) & (dot(out.outside[0], down) < 0)
    weight = np.abs(loads.weight) * share * ~propped
    borne = weight + loads.inertia * _shared_change(rows, out, near) * share
    spare = inertia * SPARE * h * near * per_axis
    spare[1] += loads.moment * ~propped + length(borne[0] - weight[0]) * _reach(loads)
    spare *= np.maximum(2 * share - 1, 0)

    spent = impulse_of(rows, pose, out.change / rows.kept)
    most = borne * np.minimum(room(np.abs(spent), borne, rows.max_impulse), 1.0)
    within = np.minimum(room(np.abs(spent) + most, spare, rows.max_impulse), 1.0)
    most += spare * within
    if alone.any() or rows.yields.any():
        own = np.abs(np.stack([spent[0], spent[1] - cross(arm, spent[0])])) * rows.driven * alone
        most = _with_grip(rows, pose, most + own, arm, per_axis, touching)
        left = np.maximum(rows.max_impulse - length(spent) * (1 - alone), 0)
        most *= np.where(alone + rows.yields > 0, np.minimum(left / (length(most) + TINY), 1), 1)

    limit = (
        MOST_TRIM * (length(borne) + loads.moment * _ANGULAR) / inertia * (share == 1) * ~propped
    )
    np.clip(rows.trim - out.outside * TRIM_RATE, -limit, limit, out=rows.trim)

    speed = rows.expected + rows.trim
    # Spin that was refused in the last step would only be asked of the control point instead.
    refused = np.clip(-out.outside[1], np.minimum(out.chase[1], 0), np.maximum(out.chase[1], 0))
    speed[0] += cross(speed[1] - refused, arm)
    give = np.maximum(GIVE / (1 + loads.inertia / inertia), 1 / np.maximum(share, 1e-3) - 1)
    softness = give * (1 - np.maximum(alone, rows.yields))
    return Motors(arm, speed, most, np.minimum(softness, SOFTEST), within)


def _shared_change(rows: Rows, out: Solution, near: Array) -> Array:
    """How much of the chase the load may be made to share, by axis.

    All that is keyed, and all that slows it. Of the rest, only what it gained in the last step,
    which is nothing while it is blocked.
    """
    way = np.sign(out.chase)
    reasons = np.abs(out.kick) * near, out.gained * way, -rows.last * way
    result: Array = np.minimum(np.abs(out.chase), np.maximum.reduce(reasons))
    return result


def _reach(loads: Loads) -> Array:
    """Metres from the control point to the load: its radius of gyration."""
    result: Array = np.sqrt(loads.inertia[1] / (loads.inertia[0] + TINY))
    return result


def _with_grip(
    rows: Rows, pose: Array, most: Array, arm: Array, per_axis: Array, touching: Flags
) -> Array:
    """The bounds of those whose rotation yields: no obstacle is to lever the control point away."""
    mass = rows.inertia[0, :1]
    lever = np.maximum(length(arm), np.sqrt(rows.inertia[1].max(0) / mass))
    # It has its catch-up strength ready at all times, and what it takes to stop its own spin.
    ready = rows.catch_up_change[0] * mass * per_axis[0] * rows.gain[0]
    turning = (
        length(impulse_of(rows, pose, rows.last)[1])
        + mass * length(cross(rows.last[1], arm)) * lever
    )
    grip = np.maximum(most[0], ready + turning / lever * rows.gain[0])
    wrist = np.minimum(most[1], np.where(touching, YIELD * lever * ready.max(0), np.inf))
    return np.where(rows.yields > 0, np.stack([grip, wrist]), most)
