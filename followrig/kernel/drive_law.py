"""The drive law: from where bodies and targets are, to the velocities to set for one step.

Velocities and errors are (2, 3, n): linear, then angular. See `rows` for the settings.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from followrig.base.spatial import (
    TINY,
    Array,
    cross,
    displacement,
    dot,
    gyroscopic_torque,
    length,
    to_local,
    to_world,
    turned,
)
from followrig.kernel import loads
from followrig.kernel.drive_table import BRAKING_SHARE, SLACK, Features, Rows

NO_HEADING = 1e-3
"""Metres or radians. The direction of a smaller error is mostly rounding, so it is faded out."""

OVERASK = 1.5
"""How many times the available acceleration the pull toward the target may ask for."""

OVERLOADED_SHARE = 0.8
"""Of a force limit too low to hold the weight, the part spent trying. The chase gets the rest."""


@dataclass(slots=True)
class Solution:
    velocity: Array
    """To set on the bodies."""
    error: Array
    """From body to target, on the driven axes."""
    touch: Array
    """The change of velocity that outside forces caused in the last step."""
    cruising: bool
    """Whether every body is on its target, untouched, and clear of every limit."""
    farthest: float = 0.0
    """The largest error, unless cruising."""
    scales: dict[str, Array] = field(default_factory=dict)
    """By kind of limit, the share of what was wanted that it let through."""


class _Approach(NamedTuple):
    heading: Array
    """Toward the target."""
    thrust: Array
    """The most that the speed along `heading` can grow in a step."""
    braking: Array
    """Twice the deceleration to plan on."""


def start(rows: Rows, velocity: Array, target: Array) -> None:
    """Set the running state of followers that begin, or wake, at this velocity."""
    rows.expected[:] = velocity - rows.load
    # One that already keeps pace with its target need only make up the difference.
    own, fed = velocity * rows.driven, target[4:] * rows.feed
    rows.fed[:] = own * (length(own - fed) < length(fed))


def solve(
    rows: Rows, uses: Features, pose: Array, velocity: Array, target: Array, h: float
) -> Solution:
    """One step for all followers. Updates the running state in `rows`.

    `target` is (6, 3, n): each target's rigid pose at the end of the step, then its velocity.
    """
    terms = np.empty((5, *velocity.shape))
    error, slip, touch, kick, fed = terms
    gap, fed[:] = _aim(rows, uses, pose, velocity, target, h)
    driven = velocity * rows.driven if uses.gains else velocity
    np.subtract(gap, fed * h, error)  # What is left if the body moves at the velocity fed forward.
    np.subtract(driven, rows.fed, slip)
    np.subtract(velocity, rows.expected, touch)
    np.subtract(fed, rows.fed, kick)
    rows.fed[:] = fed
    squares = dot(terms, terms)
    cruising = bool((squares <= uses.cruise).all())
    out = Solution(velocity, error, touch, cruising)

    drift = _drift(rows, uses, pose, velocity, h)
    own = uses.weight if drift is None else uses.weight + drift
    if cruising:
        # The rest of the law comes to exactly this when no clamp acts, at a third of the cost.
        rows.load[:] = rows.felt[:] = 0
        change = fed + slip + (rows.pull * error - rows.drag * slip) - driven - own
    else:
        change = _limited_change(rows, uses, out, terms, np.sqrt(squares), pose, driven, own, h)
    if uses.classic:
        classic = _classic_change(rows, pose, velocity[0], target) * rows.kept[0]
        change[0] = np.where(rows.classic_step[0] >= 0, classic, change[0])
    if uses.gains:
        change *= rows.gain

    # A Bullet step damps the velocity that we set, then adds gravity.
    out.velocity = reached = velocity + change
    if uses.damping:
        out.velocity = velocity + change / rows.kept
    np.add(reached, rows.fall if drift is None else rows.fall + drift, rows.expected)
    return out


def _limited_change(
    rows: Rows,
    uses: Features,
    out: Solution,
    terms: Array,
    sizes: Array,
    pose: Array,
    velocity: Array,
    own: Array,
    h: float,
) -> Array:
    """The chase, plus what cancels the body's `own` drift and its load, within every limit."""
    distance = sizes[0]
    out.farthest = distance.max()
    loads.estimate(rows, out.touch, distance, sizes[2])
    load = rows.load * rows.load_share
    heading = out.error / np.maximum(distance, NO_HEADING)
    thrust = np.minimum(rows.catch_up_change, rows.max_change)
    leverage = _leverage(rows, uses, pose, heading[1]) if uses.hinges else 1.0
    if not uses.impulse_limits:
        approach = _Approach(heading, thrust, rows.braking * leverage)
        return _chase(rows, uses, out, terms, sizes, approach, velocity) - own - load
    carried = loads.along_gravity(rows, load)
    budget = _Budget(rows, pose, -(own + carried) * rows.driven)
    stopping = budget.room(-heading) * rows.gain.max(1, keepdims=True)
    braking = np.minimum(rows.braking, stopping * (2 * BRAKING_SHARE / h)) * leverage
    approach = _Approach(heading, np.minimum(thrust, budget.room(heading)), braking)
    chase = _chase(rows, uses, out, terms, sizes, approach, velocity)
    change, out.scales["force"] = budget.spend(chase - (load - carried) * rows.driven)
    return change


def _leverage(rows: Rows, uses: Features, pose: Array, axis: Array) -> Array:
    """The share of a braking that a body would show if it were hinged at its control point.

    By the parallel axis theorem that is I / (I + m r^2): a quarter, for a door.
    """
    axis = to_local(axis, pose)
    own, swing = dot(axis * rows.inertia[1], axis) + TINY, cross(axis, rows.offset[0])
    share = own / (own + rows.inertia[0, :1] * dot(swing, swing) * uses.hinged)
    return np.stack([np.ones_like(share), share])


def _aim(
    rows: Rows, uses: Features, pose: Array, velocity: Array, target: Array, h: float
) -> tuple[Array, Array]:
    """From each body to where it should be after this step, and the velocity to feed forward."""
    gap = displacement(pose, target[:4])
    fed = target[4:] * rows.feed
    if uses.offsets:
        # The arm swings with the spin that the body has, not the one it should have, so that a
        # blocked door stays on its hinge.
        arm = to_world(rows.offset[0], pose)
        spin = velocity[1] + (fed[1] - rows.fed[1]) * rows.gain[1]
        swung = turned(arm[None], spin * h)[0]
        gap[0] -= swung
        fed[0] -= (swung - arm) / h
    if uses.gains:
        gap *= rows.driven
        fed *= rows.driven
    if uses.dead_zones:
        size = length(gap)
        excess = np.maximum(size - rows.dead_zone, 0)
        heading = gap / (size + TINY)
        dragged = heading * np.clip(dot(fed, heading), 0, excess / h)
        gap, fed = heading * excess, np.where(rows.dead_zone > 0, dragged, fed)
    return gap, fed


def _chase(
    rows: Rows,
    uses: Features,
    out: Solution,
    terms: Array,
    sizes: Array,
    approach: _Approach,
    velocity: Array,
) -> Array:
    """The change of velocity that follows the target, within the speed and acceleration limits."""
    (error, slip, _, kick, fed), (distance, _, _, kick_size, _) = terms, sizes
    heading, thrust, braking = approach
    # v^2 = 2 a d: no faster than it can stop from, so that limits cause no overshoot.
    top = np.minimum(np.sqrt(braking * distance + rows.crossing), rows.catch_up_speed)

    # Pass on the target's change of velocity, but only as far as it helps: a body held by a wall
    # must not bounce back because its target stopped.
    ideal = heading * np.minimum(rows.closing_rate * distance, top)
    useless = (dot(slip - ideal, kick) / (kick_size + TINY) - SLACK) / (kick_size + TINY)
    relative = slip - kick * np.minimum(np.maximum(useless, 0.0), 1.0)

    burden = loads.burden(rows)
    spring = rows.pull * np.sqrt(burden) * error - rows.drag * burden * relative
    # Far off, the pull would take all that the limits allow, and leave nothing to stop a drift to
    # the side. So it asks for little more than it can have.
    most = np.minimum(top - dot(relative, heading), OVERASK * thrust)
    spring -= heading * np.maximum(dot(spring, heading) - most, 0.0)
    wanted = fed + relative + spring * _share(spring, rows.catch_up_change)

    out.scales["speed"] = scale = _share(wanted, rows.max_speed)
    change: Array = wanted * scale - velocity
    if uses.change_limits:
        out.scales["acceleration"] = scale = _share(change, rows.max_change)
        change *= scale
    return change


def _share(vector: Array, limit: Array) -> Array:
    """The factor, at most 1, that brings a vector within a limit."""
    share: Array = limit / np.maximum(length(vector), limit)
    return share


def _drift(rows: Rows, uses: Features, pose: Array, velocity: Array, h: float) -> Array | None:
    """What damping and the gyroscopic effect will do to the velocity in this step, if anything."""
    if not (uses.damping or uses.uneven_inertia):
        return None
    drift = velocity * (rows.kept - 1)
    if uses.uneven_inertia:
        spin, moments = to_local(velocity[1], pose), rows.inertia[1]
        drift[1] += to_world(gyroscopic_torque(moments, spin) * (h / moments), pose)
    return drift


class _Budget:
    """Shares a force or torque limit between holding weight, which comes first, and the rest."""

    def __init__(self, rows: Rows, pose: Array, hold: Array) -> None:
        self._rows, self._pose = rows, pose
        impulse = self._impulse(hold)
        fits = _share(impulse, rows.max_impulse)
        self._held = np.where(fits < 1, OVERLOADED_SHARE * fits, 1.0)
        self._hold, self._spent = hold * self._held, impulse * self._held

    def room(self, change: Array) -> Array:
        """The largest s for which |spent + s * impulse(change)| is within the limit."""
        impulse = self._impulse(change)
        square, along = dot(impulse, impulse) + TINY, dot(self._spent, impulse)
        left = np.maximum(self._rows.max_impulse**2 - dot(self._spent, self._spent), 0.0)
        return (np.sqrt(along**2 + square * left) - along) / square

    def spend(self, change: Array) -> tuple[Array, Array]:
        """The whole change of velocity that the limit allows, and the share it let through."""
        scale = np.minimum(self.room(change), 1.0)
        return self._hold + change * scale, scale * self._held

    def _impulse(self, change: Array) -> Array:
        local = change.copy()
        local[1] = to_local(change[1], self._pose)
        return local * self._rows.inertia / self._rows.kept


def _classic_change(rows: Rows, pose: Array, velocity: Array, target: Array) -> Array:
    """ClassicDrive's change of linear velocity."""
    gap = target[3] - pose[3] - to_world(rows.offset[0], pose)
    most = np.maximum(rows.classic_step[0], TINY)
    cancel = velocity * _share(velocity, most) * (dot(velocity, gap) < 0)
    change: Array = (gap * _share(gap, most) - cancel) * (length(gap) >= rows.dead_zone[0])
    return change
