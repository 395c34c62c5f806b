"""The drive law: from where bodies and targets are, to the velocities to set for one step.

Velocities and errors are (2, 3, n): linear, then angular. See `drive_table` for the settings.
"""

from typing import NamedTuple

import numpy as np

from followrig.base.compiled import COMPILED
from followrig.base.spatial import (
    TINY,
    Array,
    Indices,
    displacement,
    dot,
    gyroscopic_torque,
    length,
    to_local,
    to_world,
    turned,
)
from followrig.follow.law.drive_table import (
    BRAKING_SHARE,
    LOAD_RIDES,
    LOAD_WEIGHT,
    SLACK,
    Features,
    Rows,
)

NO_HEADING = 1e-3
"""Metres or radians. The direction of a smaller error is mostly rounding, so it is faded out."""

OVERASK = 1.5
"""The spring may ask for this many times the acceleration that is available."""

OVERLOADED_SHARE = 0.8
"""If a force limit cannot hold the weight, this share of it goes on weight, and the rest on the
chase toward the target."""

RIDER_SHARE = 0.9
"""A deck that catches up drops at no more than this share of gravity, so its riders stay on."""

STEADY_TURN = 0.4
"""Radians in a step. Bullet linearises the gyroscopic effect, so beyond this its size is a guess,
and cancelling it would feed the spin. It is faded out by twice this."""


class Solution(NamedTuple):
    velocity: Array
    """To set on the bodies."""
    solved: Array
    """(12, 3, n), of which these are pairs of rows:

    change   all that the drive adds to the velocity
    chase    the part of that which is not for holding up weight or cancelling drift
    kick     the change of the target's velocity
    error    from body to target, on the driven axes
    outside  the change of velocity that outside forces caused in the last step
    gained   the whole change of velocity in the last step
    """
    scales: Array
    """(3, 2, n): for each of LIMITS, the share of what was wanted that it let through."""

    @property
    def error(self) -> Array:
        return self.solved[6:8]

    @property
    def outside(self) -> Array:
        return self.solved[8:10]


class _Approach(NamedTuple):
    heading: Array
    """Toward the target."""
    distance: Array
    thrust: Array
    """The most that the speed along `heading` can grow in a step."""
    braking: Array
    """Twice the deceleration to plan on."""


def start(rows: Rows, velocity: Array, target: Array) -> None:
    """Set the running state of followers that begin, or wake, at this velocity."""
    rows.expected[:] = rows.last[:] = velocity
    # A body that already moves with its target is fed only the difference in velocity.
    own, fed = velocity * rows.driven, target[4:] * rows.feed
    rows.fed[:] = own * (length(own - fed) < length(fed))


def solve(
    rows: Rows,
    uses: Features,
    pose: Array,
    velocity: Array,
    target: Array,
    forces: Array | None,
    loads: Array | None,
    h: float,
) -> Solution:
    """One step for all followers. Updates the running state in `rows`.

    `target` is (6, 3, n): each target's rigid pose at the end of the step, then its velocity.
    `forces` are those that the game has applied for this step, if any.
    """
    driven = velocity * rows.driven if uses.gains else velocity
    error, fed, relative = _aim(rows, uses, pose, velocity, target, h)
    changes = fed - rows.fed, error, velocity - rows.expected, velocity - rows.last
    rows.fed[:], rows.last[:] = fed, velocity
    distance, scales = length(error), np.ones((3, 2, 1, error.shape[-1]))

    drift, cancelled = _drift(rows, uses, pose, velocity, forces, h)
    heading = error / np.maximum(distance, NO_HEADING)
    thrust = np.minimum(rows.catch_up_change, rows.max_change)
    approach = _Approach(heading, distance, thrust, rows.braking)
    if uses.impulse_limits:
        budget = _Budget(rows, pose, -cancelled * rows.driven, loads)
        approach = budget.narrowed(approach, h)
    wanted = rows.fed + relative + _spring(rows, error, relative, approach, loads, h)
    scales[0] = _share(wanted, rows.max_speed)
    chase = wanted * scales[0] - driven
    if uses.change_limits:
        scales[1] = _share(chase, rows.max_change)
        chase *= scales[1]
    if uses.impulse_limits:
        change, chase, scales[2] = budget.spend(chase)
    else:
        change = chase - cancelled
    if uses.classic:
        classic = _classic_change(rows, pose, velocity[0], target) * rows.kept[0]
        change[0] = np.where(rows.classic_step[0] >= 0, classic, change[0])
    if uses.gains:
        change *= rows.gain
    if uses.swinging.size:
        _swing(rows, uses.swinging, pose, change)
    np.add(velocity + change, drift, rows.expected)
    # A Bullet step damps the velocity that we set, then adds gravity and forces.
    to_set = velocity + (change / rows.kept if uses.damping else change)
    return Solution(to_set, np.concatenate([change, chase, *changes]), scales[:, :, 0])


def impulse_of(rows: Rows, pose: Array, change: Array) -> Array:
    """The linear and angular impulse that makes a change of velocity."""
    spin = to_world(to_local(change[1], pose) * rows.inertia[1], pose)
    return np.stack([change[0] * rows.inertia[0], spin])


def _change_from(rows: Rows, pose: Array, impulse: Array) -> Array:
    """The inverse of `impulse_of`. No impulse turns a body about an axis with no inertia."""
    inverse = (rows.inertia > TINY) / rows.inertia
    spin = to_world(to_local(impulse[1], pose) * inverse[1], pose)
    return np.stack([impulse[0] * inverse[0], spin])


def _aim(
    rows: Rows, uses: Features, pose: Array, velocity: Array, target: Array, h: float
) -> tuple[Array, Array, Array]:
    """Gives the error, the velocity that is fed forward, and the body's velocity beyond that.

    The error is the gap that would be left after a step at the velocity that is fed forward.
    """
    gap = displacement(pose, target[:4])
    fed = target[4:] * rows.feed
    if uses.gains:
        gap[1] *= rows.driven[1]
        fed[1] *= rows.driven[1]
    if uses.offsets:
        # The control point is predicted from the spin that the body will really have, and not from
        # its target's. That keeps a blocked door on its hinge.
        ahead = _relative(rows, gap - fed * h, fed, velocity * rows.driven)[1]
        spin = velocity[1] + (fed[1] + ahead - velocity[1]) * rows.gain[1]
        arm = to_world(rows.offset[0], pose)
        swung = turned(arm[None], spin * h)[0]
        gap[0] -= swung
        fed[0] -= (swung - arm) / h
    if uses.gains:
        gap, fed, velocity = gap * rows.driven, fed * rows.driven, velocity * rows.driven
    if uses.dead_zones:
        size = length(gap)
        excess = np.maximum(size - rows.dead_zone, 0)
        heading = gap / (size + TINY)
        dragged = heading * np.clip(dot(fed, heading), 0, excess / h)
        gap, fed = heading * excess, np.where(rows.dead_zone > 0, dragged, fed)
    error = gap - fed * h
    return error, fed, _relative(rows, error, fed, velocity)


def _relative(rows: Rows, error: Array, fed: Array, velocity: Array) -> Array:
    """The velocity beyond the target's, once the target's change of velocity is passed on.

    That goes only as far as it helps: a body held by a wall must not bounce back because its
    target stopped.
    """
    relative, kick, distance = velocity - rows.fed, fed - rows.fed, length(error) + TINY
    top_speed = np.minimum(np.sqrt(rows.braking * distance), rows.catch_up_speed)
    ideal = error * np.minimum(rows.closing_rate, top_speed / distance)
    size = length(kick) + TINY
    useless = (dot(relative - ideal, kick) / size - SLACK) / size
    return relative - kick * _within_one(useless)


def _spring(
    rows: Rows, error: Array, relative: Array, approach: _Approach, loads: Array | None, h: float
) -> Array:
    """The change of velocity that closes the gap, within the catch-up limits."""
    heading, distance, thrust, braking = approach
    if loads is not None:
        # A rider is not attached, so on the way up the follower must brake no harder than gravity
        # does.
        weight = length(rows.fall) + TINY
        down = rows.fall * (loads[LOAD_RIDES] / weight)
        rise = np.maximum(-dot(heading, down), 0) * h + TINY
        braking = np.minimum(braking, (2 * BRAKING_SHARE * weight + TINY**0.5) / rise)
    # It approaches no faster than it can stop from (v^2 = 2 a d), so limits cause no overshoot.
    crossing = rows.crossing * (braking / rows.braking) ** 2
    top_speed = np.minimum(np.sqrt(braking * distance + crossing + SLACK**2), rows.catch_up_speed)

    spring: Array = rows.position_gain * error - rows.velocity_gain * relative
    # Far off, the spring would take all that the limits allow, and leave nothing to stop a drift to
    # the side. So it asks for little more than it can have.
    limit = np.minimum(top_speed - dot(relative, heading), OVERASK * thrust)
    spring -= heading * np.maximum(dot(spring, heading) - limit, 0.0)
    spring *= _share(spring, rows.catch_up_change)
    if loads is not None:
        spring -= down * np.maximum(dot(spring, down) - RIDER_SHARE * weight, 0.0)
    return spring


def _share(vector: Array, limit: Array) -> Array:
    """The factor, at most 1, that brings a vector within a limit."""
    share: Array = limit / np.maximum(length(vector), limit)
    return share


def _within_one(share: Array) -> Array:
    """`np.clip(share, 0, 1)`, which takes three times as long."""
    return np.minimum(np.maximum(share, 0.0), 1.0)


def _drift(
    rows: Rows, uses: Features, pose: Array, velocity: Array, forces: Array | None, h: float
) -> tuple[Array, Array]:
    """What this step would do to a free body's velocity, and the part that the drive cancels."""
    drift, cancelled = rows.fall, rows.fall * rows.gravity_share
    if uses.damping or uses.uneven_inertia:
        own = velocity * (rows.kept - 1)
        if uses.uneven_inertia:
            spin, moments = to_local(velocity[1], pose), rows.inertia[1]
            trust = _within_one(2 - length(spin) * (h / STEADY_TURN)) * (moments > TINY)
            own[1] += to_world(gyroscopic_torque(moments, spin) * (trust * h / moments), pose)
        drift, cancelled = drift + own, cancelled + own
    if forces is None:
        rows.pushed[:] = 0
        return drift, cancelled
    # A force that was there a step ago is a load. A new one is a blow, which the body yields to.
    steady = _within_one(dot(forces, rows.pushed) / (dot(forces, forces) + TINY))
    rows.pushed[:] = forces
    pushed = _change_from(rows, pose, forces * h)
    return drift + pushed, cancelled + pushed * (steady * rows.load_share)


def _swing(rows: Rows, places: Indices, pose: Array, change: Array) -> None:
    """Make these bodies' linear change by an impulse at the control point, so that they swing.

    Acting along the present arm keeps the energy, as for a tether. With r the arm and A the
    inverse inertia about the free axes, the impulse J solves J/m + (A (r x J)) x r = change.
    """
    eye, axes = np.eye(3), pose[:3].take(places, -1)
    driven, free = (eye * part[:, places].T[:, None] for part in (rows.driven[0], rows.free[1]))
    inertia = np.einsum("kin,kn,kjn->nij", axes, rows.inertia[1][:, places], axes)
    inverse = np.linalg.solve(free @ inertia @ free + eye - free, free)
    lever = np.cross(eye, to_world(rows.offset[0][:, places], axes).T[:, None])  # lever @ J = r x J
    mass = rows.inertia[0, 0, places, None, None]
    response = driven @ (eye / mass - lever @ inverse @ lever) @ driven + eye - driven
    impulse = np.linalg.solve(response, change[0][:, places].T[..., None])
    direct = (impulse / mass)[..., 0].T
    rows.fed[0][:, places] -= change[0][:, places] - direct  # Turning now gives this part.
    change[0][:, places] = direct
    change[1][:, places] += (inverse @ lever @ impulse)[..., 0].T


class _Budget:
    """Shares a force or torque limit between holding weight, which comes first, and the rest."""

    def __init__(self, rows: Rows, pose: Array, hold: Array, loads: Array | None) -> None:
        self._rows, self._pose, self._hold = rows, pose, hold
        self._carried = 0.0 if loads is None else loads[:LOAD_WEIGHT, None]
        impulse = self._impulse(hold)
        if loads is not None:
            weight = loads[LOAD_WEIGHT : LOAD_WEIGHT + 6].reshape(2, 3, -1)
            impulse -= weight * (rows.load_share * rows.driven)
        fits = _share(impulse, rows.max_impulse)
        self._held = np.where(fits < 1, OVERLOADED_SHARE * fits, 1.0)
        self._spent = impulse * self._held

    def narrowed(self, approach: _Approach, h: float) -> _Approach:
        """The approach, with no more thrust or braking than the limit leaves for body and load."""
        heading, distance, thrust, braking = approach
        own = dot(self._impulse(heading), heading) + TINY
        own_share = own / (own + self._carried * dot(heading, heading))
        stopping = self._room(-heading) * self._rows.gain.max(1, keepdims=True) * own_share
        braking = np.minimum(braking, stopping * (2 * BRAKING_SHARE / h))
        return _Approach(heading, distance, np.minimum(thrust, self._room(heading)), braking)

    def spend(self, chase: Array) -> tuple[Array, Array, Array]:
        """The whole change of velocity, the part that is chase, and the share let through."""
        scale = np.minimum(self._room(chase), 1.0)
        return self._hold * self._held + chase * scale, chase * scale, scale * self._held

    def _room(self, change: Array) -> Array:
        """The largest s for which |spent + s * impulse(change)| is within the limit."""
        impulse = self._impulse(change)
        square, along = dot(impulse, impulse) + TINY, dot(self._spent, impulse)
        left = np.maximum(self._rows.max_impulse**2 - dot(self._spent, self._spent), 0.0)
        return (np.sqrt(along**2 + square * left) - along) / square

    def _impulse(self, change: Array) -> Array:
        return impulse_of(self._rows, self._pose, change) / self._rows.kept


def _classic_change(rows: Rows, pose: Array, velocity: Array, target: Array) -> Array:
    """ClassicDrive's change of linear velocity."""
    gap = target[3] - pose[3] - to_world(rows.offset[0], pose)
    step = np.maximum(rows.classic_step[0], TINY)
    cancel = velocity * _share(velocity, step) * (dot(velocity, gap) < 0)
    change: Array = gap * _share(gap, step) * (length(gap) >= rows.dead_zone[0]) - cancel
    return change


if COMPILED:
    from followrig.follow.law._drive_law import solve  # noqa: F401
