"""What a follower's motor may do: the part of the drive that is solved with contacts and joints.

The law's change of velocity is right for a free body. A body that touches or is joined also gets
a motor in Bullet's solver, which holds it to that same velocity with a bounded impulse along and
about each world axis. The bound covers the weight and inertia of what it carries, and a little
more. What only blocks it does not count, so it carries any load but presses no harder on a wall.

Few followers have a motor at once, so this takes one at a time: a follower's `column` of the table,
its column of `Solution.solved`, and its `load`, which is a column of the loads.
"""

from __future__ import annotations

from math import sqrt

from followrig.base import spatial
from followrig.base.indices import Index
from followrig.base.vectors import Vector, along, cross, dot, norm, scaled, xyz
from followrig.follow.law import drive_table
from followrig.follow.law.drive_table import STARTS

Column = list[float]

SPARE = (77.0, 400.0)
"""m/s^2 and rad/s^2, times the body's own inertia: for friction, and whatever else resists."""

RANGE: float = 0.15
"""Metres or radians of error. A follower that is held farther off than this has met an obstacle, so
SPARE fades."""

COMPLIANCE: float = 0.04
"""The share of such resistance that is left to the spring. With none, a follower would press its
hardest for the smallest error."""

MAX_CFM: float = 0.8
"""Bullet's iterations diverge from a CFM of 1. So a motor that is to resist less than half of a
load gets no more than that share of its weight, and nothing to spare."""

TRIM_RATE: float = 0.2
MAX_TRIM: float = 0.5
"""Bullet's iterations leave a light body short of its motor's speed under a heavy load. So each
step asks for this share of the last shortfall more, up to this share of what the load could do."""

YIELD: float = 0.5
"""A yielding follower's torque is at most this share of the moment that its grip can resist."""

INERTIA_RATIO: float = 8.0
"""Bullet's iterations cannot hold a body that turns far more easily than its load, as a hand on a
stick does, or about one axis than another, as a blade does. So the solver sees no greater ratio."""

SAG: float = drive_table.BEHIND / 5
"""Metres or radians. A follower that is farther than this from its target is being held back."""

TINY: float = spatial.TINY
UNLIMITED: float = drive_table.UNLIMITED
_NONE = xyz(0.0, 0.0, 0.0)

# Where each field starts in `solved`, in `column` and in `load`.
_CHANGE, _CHASE, _KICK, _ERROR, _OUTSIDE, _GAINED = 0, 6, 12, 18, 24, 30
_GAIN, _FREE, _FALL = STARTS["gain"], STARTS["free"], STARTS["fall"]
_INERTIA, _OFFSET, _KEPT = STARTS["inertia"], STARTS["offset"], STARTS["kept"]
_LAST, _EXPECTED, _TRIM = STARTS["last"], STARTS["expected"], STARTS["trim"]
_LOAD_SHARE, _MAX_IMPULSE = STARTS["load_share"], STARTS["max_impulse"]
_YIELDS, _CATCH_UP_CHANGE = STARTS["yields"], STARTS["catch_up_change"]
_MASS, _WEIGHT, _TENSOR = drive_table.LOAD_MASS, drive_table.LOAD_WEIGHT, drive_table.LOAD_TENSOR
_MOMENT_OF_INERTIA, _MAX_MOMENT = drive_table.LOAD_INERTIA, drive_table.LOAD_MAX_MOMENT


class Effort:
    """Its lists go along the world's axes, and then about them, at the control point."""

    __slots__ = ("cfm", "force_scales", "max_impulse", "min_inertia", "offset", "speed", "trim")

    def __init__(self, offset: Vector) -> None:
        self.offset = offset
        """The control point, in metres along the body's axes."""
        self.speed = [0.0, 0.0, 0.0, 0.0, 0.0, 0.0]
        self.max_impulse = [0.0, 0.0, 0.0, 0.0, 0.0, 0.0]
        self.cfm = [0.0, 0.0, 0.0, 0.0, 0.0, 0.0]
        """What the motor leaves unresisted, over what it resists."""
        self.trim = [0.0, 0.0, 0.0, 0.0, 0.0, 0.0]
        self.force_scales = [1.0, 1.0]
        """For each half that is resisted, the share that the force or torque limit lets through."""
        self.min_inertia = 0.0
        """The solver is to see at least this about each axis. At 0 it sees the body's own."""


def effort(
    column: Column,
    solved: Column,
    pose: Column,
    load: Column,
    h: float,
    touching: bool,
    alone: bool,
) -> Effort:
    """`pose` is flattened. If `alone`, the motor makes the law's change too, in its place."""
    # If something supports the follower above its target, the load's weight is left out of the
    # motor's bound, or it would crush the support.
    lifts = 0.0 if load[_MOMENT_OF_INERTIA] and _is_propped_up(column, solved) else 1.0
    mass: float = column[_INERTIA]
    moments, offset = _at(column, _INERTIA + 3), _at(column, _OFFSET)
    push = twist = _NONE  # These are the impulses that the law's change takes.
    if alone or min(column[_MAX_IMPULSE], column[_MAX_IMPULSE + 1]) < UNLIMITED:
        push = scaled(_at(solved, _CHANGE), mass / column[_KEPT])
        twist = scaled(_momentum(pose, moments, _at(solved, _CHANGE + 3)), 1 / column[_KEPT + 1])
    inertia = xyz(_about(pose, moments, 0), _about(pose, moments, 1), _about(pose, moments, 2))
    out = Effort(offset)
    shared = _add_half(out, 0, column, solved, load, xyz(mass, mass, mass), push, 0.0, lifts, h)
    gyration_radius = sqrt(load[_MOMENT_OF_INERTIA] / (load[_MASS] + TINY))
    max_moment: float = load[_MAX_MOMENT] + shared * gyration_radius
    _add_half(out, 1, column, solved, load, inertia, twist, max_moment, lifts, h)

    speed, bounds, arm = out.speed, out.max_impulse, offset
    if offset.x or offset.y or offset.z:
        # The control point moves with the body's spin, less any that was refused in the last step.
        arm = _to_world(pose, offset)
        spin = xyz(
            speed[3] - _refused(solved, 3),
            speed[4] - _refused(solved, 4),
            speed[5] - _refused(solved, 5),
        )
        _add(speed, 0, cross(spin, arm))
    if alone:
        _add(bounds, 0, _on_driven_axes(push, _at(column, _GAIN)))
        turning = along(twist, cross(push, arm), 1.0)
        _add(bounds, 3, _on_driven_axes(turning, _at(column, _GAIN + 3)))
    if column[_YIELDS]:
        _keep_grip(column, pose, arm, bounds, touching)
    if alone or column[_YIELDS]:
        _limit(bounds, 0, column[_MAX_IMPULSE] - norm(push) * (not alone))
        _limit(bounds, 3, column[_MAX_IMPULSE + 1] - norm(twist) * (not alone))
        for axis in range(6):
            out.cfm[axis] = 0.0
    turns_freely: float = column[_FREE + 3] + column[_FREE + 4] + column[_FREE + 5]
    floor: float = max(load[_MOMENT_OF_INERTIA], moments.x, moments.y, moments.z) / INERTIA_RATIO
    if column[_MAX_IMPULSE + 1] >= UNLIMITED and not turns_freely:
        out.min_inertia = floor * (floor > min(moments.x, moments.y, moments.z))
    return out


def _add_half(
    out: Effort,
    side: Index,
    column: Column,
    solved: Column,
    load: Column,
    inertia: Vector,
    spent: Vector,
    max_moment: float,
    lifts: float,
    h: float,
) -> float:
    """Add the linear or the angular half to `out`. `max_moment` is the most that the load's can be.

    Gives the impulse with which the load may be made to share the chase.
    """
    at = 3 * side
    error, gain, carried = _at(solved, _ERROR + at), _at(column, _GAIN + at), load[_MASS + side]
    distance, shares = norm(error), scaled(gain, column[_LOAD_SHARE + side])
    nearness: float = (RANGE / max(distance, RANGE)) ** 2
    spare: float = SPARE[side] * h * nearness * _per_axis(gain)
    shared = borne = _NONE
    if carried:
        change = xyz(
            shares.x * _load_change(column, solved, at, nearness),
            shares.y * _load_change(column, solved, at + 1, nearness),
            shares.z * _load_change(column, solved, at + 2, nearness),
        )
        # With more than the load's true inertia, a follower that is pressed on something would
        # gain more in each step than in the last, and rock.
        shared = _sizes(_times_tensor(load, change) if side else scaled(change, carried))
        borne = xyz(
            shared.x + abs(load[_WEIGHT + at]) * lifts * shares.x,
            shared.y + abs(load[_WEIGHT + at + 1]) * lifts * shares.y,
            shared.z + abs(load[_WEIGHT + at + 2]) * lifts * shares.z,
        )
    max_moment *= lifts
    extra = xyz(
        (inertia.x * spare + max_moment) * (2 * shares.x - 1) * (shares.x > 0.5),
        (inertia.y * spare + max_moment) * (2 * shares.y - 1) * (shares.y > 0.5),
        (inertia.z * spare + max_moment) * (2 * shares.z - 1) * (shares.z > 0.5),
    )
    # A force limit goes first to the law's change, then to the load, and then to what is extra.
    limit: float = column[_MAX_IMPULSE + side]
    load_scale, extra_scale = 1.0, 1.0
    if limit < UNLIMITED:
        spent = _sizes(spent)
        load_scale = _fit(spent, borne, limit)
        extra_scale = _fit(along(spent, borne, load_scale), extra, limit)
    resisted = extra_scale < 1 and distance > SAG and dot(_at(solved, _OUTSIDE + at), error) < 0
    out.force_scales[side] = extra_scale if resisted else 1.0

    max_trim: float = MAX_TRIM * (norm(borne) * lifts + max_moment)
    bounds = along(scaled(borne, load_scale), extra, extra_scale)
    for part in range(3):
        axis, own, share, trim = at + part, _part(inertia, part), _part(shares, part), 0.0
        if max_trim and share == 1:
            asked: float = column[_TRIM + axis] - solved[_OUTSIDE + axis] * TRIM_RATE
            trim = _clip(asked, -max_trim / own, max_trim / own)
        out.trim[axis], out.speed[axis] = trim, column[_EXPECTED + axis] + trim
        out.max_impulse[axis] = _part(bounds, part)
        out.cfm[axis] = _clip(COMPLIANCE / (1 + carried / own), 1 / (share + TINY) - 1, MAX_CFM)
    return norm(shared)


def _is_propped_up(column: Column, solved: Column) -> bool:
    fall = _at(column, _FALL)
    above = dot(_at(solved, _ERROR), fall) > SAG * norm(fall)
    return above and dot(_at(solved, _OUTSIDE), fall) < 0


def _load_change(column: Column, solved: Column, axis: Index, nearness: float) -> float:
    """The change of speed to give the load: all keyed acceleration, and all braking. Of the rest of
    the chase it gets only what the follower gained in the last step, which is 0 while blocked."""
    chase: float = solved[_CHASE + axis]
    sign, keyed = 1.0 if chase > 0 else -1.0, abs(solved[_KICK + axis] * nearness)
    allowed = max(keyed, solved[_GAINED + axis] * sign, -column[_LAST + axis] * sign)
    return sign * min(abs(chase), allowed)


def _times_tensor(load: Column, spin: Vector) -> Vector:
    x, y, z = _at(load, _TENSOR), _at(load, _TENSOR + 3), _at(load, _TENSOR + 6)
    return xyz(dot(x, spin), dot(y, spin), dot(z, spin))


def _part(v: Vector, axis: Index) -> float:
    return v.x if axis == 0 else v.y if axis == 1 else v.z


def _sizes(v: Vector) -> Vector:
    return xyz(abs(v.x), abs(v.y), abs(v.z))


def _refused(solved: Column, axis: Index) -> float:
    """The part of the chase that outside forces undid in the last step."""
    chase: float = solved[_CHASE + axis]
    return _clip(-solved[_OUTSIDE + axis], min(chase, 0.0), max(chase, 0.0))


def _about(pose: Column, moments: Vector, axis: Index) -> float:
    """The moment of inertia about a world axis."""
    x, y, z = pose[axis], pose[3 + axis], pose[6 + axis]
    return x * x * moments.x + y * y * moments.y + z * z * moments.z


def _keep_grip(column: Column, pose: Column, arm: Vector, bounds: Column, touching: bool) -> None:
    """Change the bounds so that no obstacle levers the control point away."""
    mass: float = column[_INERTIA]
    moments, gain, spin = _at(column, _INERTIA + 3), _at(column, _GAIN), _at(column, _LAST + 3)
    lever = max(norm(arm), sqrt(max(moments.x, moments.y, moments.z) / mass))
    # The linear bound always covers its catch-up force, and the impulse that stopping its own spin
    # would take.
    ready = column[_CATCH_UP_CHANGE] * mass * _per_axis(gain)
    spinning = norm(_momentum(pose, moments, spin)) / lever + mass * norm(cross(spin, arm))
    max_twist: float = YIELD * lever * ready * max(gain.x, gain.y, gain.z)
    for axis in range(3):
        bounds[axis] = max(bounds[axis], (ready + spinning) * column[_GAIN + axis])
        if touching:
            bounds[3 + axis] = min(bounds[3 + axis], max_twist)


def _on_driven_axes(impulse: Vector, gain: Vector) -> Vector:
    x, y, z = abs(impulse.x), abs(impulse.y), abs(impulse.z)
    return xyz(x * (gain.x > 0), y * (gain.y > 0), z * (gain.z > 0))


def _add(values: Column, at: Index, more: Vector) -> None:
    values[at] += more.x
    values[at + 1] += more.y
    values[at + 2] += more.z


def _limit(bounds: Column, at: Index, limit: float) -> None:
    """Scale three bounds down, so that together they are within a limit."""
    whole = xyz(bounds[at], bounds[at + 1], bounds[at + 2])
    scale = _clip(limit / (norm(whole) + TINY), 0.0, 1.0)
    bounds[at], bounds[at + 1], bounds[at + 2] = whole.x * scale, whole.y * scale, whole.z * scale


def _per_axis(gain: Vector) -> float:
    """The share of a bound on the whole that each driven axis may have."""
    return 1 / sqrt(max((gain.x != 0) + (gain.y != 0) + (gain.z != 0), 1))


def _fit(spent: Vector, more: Vector, limit: float) -> float:
    """The largest s, up to 1, for which |spent + s * more| is within the limit."""
    square, aligned = dot(more, more) + TINY, dot(spent, more)
    left = max(limit * limit - dot(spent, spent), 0.0)
    return _clip((sqrt(aligned * aligned + square * left) - aligned) / square, 0.0, 1.0)


def _momentum(pose: Column, moments: Vector, spin: Vector) -> Vector:
    x, y, z = dot(_at(pose, 0), spin), dot(_at(pose, 3), spin), dot(_at(pose, 6), spin)
    return _to_world(pose, xyz(x * moments.x, y * moments.y, z * moments.z))


def _to_world(pose: Column, v: Vector) -> Vector:
    return xyz(
        v.x * pose[0] + v.y * pose[3] + v.z * pose[6],
        v.x * pose[1] + v.y * pose[4] + v.z * pose[7],
        v.x * pose[2] + v.y * pose[5] + v.z * pose[8],
    )


def _at(column: Column, start: Index) -> Vector:
    return xyz(column[start], column[start + 1], column[start + 2])


def _clip(value: float, low: float, high: float) -> float:
    value = low if value < low else value
    return high if value > high else value
