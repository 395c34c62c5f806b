"""What a follower's motor may do: the drive's part that is solved with contacts and joints.

The law's change of velocity is right for a free body. A body that touches or is joined also gets
a motor in Bullet's solver, which holds it to that same velocity with a bounded impulse along and
about each world axis. The bound covers the weight and inertia of what it carries, and a little
more. What only blocks it does not count, so it carries any load and leans on no wall the harder.

Few followers have a motor at once, so this takes one at a time: a follower's `column` of the table,
its column of `Solution.solved`, and its `load`, which is a column of the loads.
"""

from math import sqrt

from followrig.base import spatial
from followrig.kernel import drive_table
from followrig.kernel.drive_table import BEHIND, STARTS

Triple = tuple[float, float, float]
Column = list[float]
Index = int
"""Cython takes `int` for a Python object. Under this name, the `.pxd` file gives it a C type."""

SPARE = (77.0, 400.0)
"""m/s^2 and rad/s^2, times the body's own inertia: for friction, and whatever else resists."""

RANGE: float = 0.15
"""Metres or radians of error. Farther off, what resists is an obstacle, and SPARE fades."""

GIVE: float = 0.04
"""The share of such resistance that is left to the spring. With none, a follower would press its
hardest for the least error."""

SOFTEST: float = 0.8
"""Bullet's iterations diverge from a softness of 1. So a motor that is to resist less than half of
a load gets no more than that share of its weight, and nothing to spare."""

TRIM_RATE: float = 0.2
MOST_TRIM: float = 0.5
"""Bullet's iterations leave a light body short of its motor's speed under a heavy load. So each
step asks for this share of the last shortfall more, up to this share of what the load could do."""

YIELD: float = 0.5
"""Of the moment that a yielding follower's grip can resist, the most that it turns with."""

INERTIA_RATIO: float = 8.0
"""Bullet's iterations cannot hold a body that turns far more easily than its load, as a hand on a
stick does, or about one axis than another, as a blade does. So the solver sees no greater ratio."""

_CHANGE = 0
_CHASE = 6
_KICK = 12
_ERROR = 18
_OUTSIDE = 24
_GAINED = 30
_GAIN = STARTS["gain"]
_FREE = STARTS["free"]
_FALL = STARTS["fall"]
_INERTIA = STARTS["inertia"]
_OFFSET = STARTS["offset"]
_LAST = STARTS["last"]
_EXPECTED = STARTS["expected"]
_TRIM = STARTS["trim"]
_KEPT = STARTS["kept"]
_LOAD_SHARE = STARTS["load_share"]
_MAX_IMPULSE = STARTS["max_impulse"]
_YIELDS = STARTS["yields"]
_CATCH_UP_CHANGE = STARTS["catch_up_change"]
_SUNK: float = BEHIND / 5
TINY: float = spatial.TINY
UNLIMITED: float = drive_table.UNLIMITED


class Effort:
    """Along the world's axes, and then about them, at the control point."""

    __slots__ = ("least_inertia", "most", "offset", "softness", "speed", "trim", "within")

    def __init__(self, offset: Triple) -> None:
        self.offset = offset
        """The control point, in metres along the body's axes."""
        self.speed: list[float] = []
        self.most: list[float] = []
        """The impulse that it may use, either way."""
        self.softness: list[float] = []
        """Bullet's CFM: what it leaves unresisted, over what it resists."""
        self.trim: list[float] = []
        self.within: list[float] = []
        """For each half that is resisted, the share that the force or torque limit lets through."""
        self.least_inertia = 0.0
        """That the solver is to see about any axis, or 0 for the body's own."""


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
    fall = _at(column, _FALL)
    # Held up from below, it has no use for the strength to bear its load, and would crush with it.
    sunk = _dot(_at(solved, _ERROR), fall) > _SUNK * _length(fall)
    bears = float(not (sunk and _dot(_at(solved, _OUTSIDE), fall) < 0))
    mass: float = column[_INERTIA]
    moments, offset = _at(column, _INERTIA + 3), _at(column, _OFFSET)
    pushed = twisted = (0.0, 0.0, 0.0)
    if alone or min(column[_MAX_IMPULSE], column[_MAX_IMPULSE + 1]) < UNLIMITED:
        pushed = _times(_at(solved, _CHANGE), mass / column[_KEPT])
        twisted = _times(_momentum(pose, moments, _at(solved, _CHANGE + 3)), 1 / column[_KEPT + 1])
    inertia = _about(pose, moments, 0), _about(pose, moments, 1), _about(pose, moments, 2)
    out = Effort(offset)
    shared = _half(out, 0, column, solved, load, (mass, mass, mass), pushed, 0.0, bears, h)
    moment: float = load[9] + shared * sqrt(load[1] / (load[0] + TINY))  # at its radius of gyration
    _half(out, 1, column, solved, load, inertia, twisted, moment, bears, h)

    speed, most, arm = out.speed, out.most, offset
    if offset[0] or offset[1] or offset[2]:
        # Spin that was refused in the last step would only be asked of the control point instead.
        arm, spin = _to_world(pose, offset), [0.0] * 3
        for axis in range(3):
            chase: float = solved[_CHASE + 3 + axis]
            refused = _clip(-solved[_OUTSIDE + 3 + axis], min(chase, 0.0), max(chase, 0.0))
            spin[axis] = speed[3 + axis] - refused
        speed[:3] = _plus(_of(speed, 0), _cross(_of(spin, 0), arm))
    if alone:
        _allow(most, 0, pushed, _at(column, _GAIN))
        _allow(most, 3, _plus(twisted, _cross(pushed, arm)), _at(column, _GAIN + 3))
    if column[_YIELDS]:
        _keep_grip(column, pose, arm, most, touching)
    if alone or column[_YIELDS]:
        _limit(most, 0, column[_MAX_IMPULSE] - _length(pushed) * (not alone))
        _limit(most, 3, column[_MAX_IMPULSE + 1] - _length(twisted) * (not alone))
        out.softness[:] = [0.0] * 6
    free: float = column[_FREE + 3] + column[_FREE + 4] + column[_FREE + 5]
    least: float = max(load[1], moments[0], moments[1], moments[2]) / INERTIA_RATIO
    if column[_MAX_IMPULSE + 1] >= UNLIMITED and not free:
        out.least_inertia = least * (least > min(moments[0], moments[1], moments[2]))
    return out


def _half(
    out: Effort,
    side: Index,
    column: Column,
    solved: Column,
    load: Column,
    inertia: Triple,
    spent: Triple,
    moment: float,
    bears: float,
    h: float,
) -> float:
    """Adds the linear or the angular half to `out`. `moment` is the most that the load's could be.

    Gives the impulse with which the load may be made to share the chase.
    """
    at = 3 * side
    error, gain, carried = _at(solved, _ERROR + at), _at(column, _GAIN + at), float(load[side])
    distance, shares = _length(error), _times(gain, column[_LOAD_SHARE + side])
    near: float = (RANGE / max(distance, RANGE)) ** 2
    spare: float = SPARE[side] * h * near * _per_axis(gain)
    shared = borne = (0.0, 0.0, 0.0)
    if carried:
        shared = (
            carried * shares[0] * _shared(column, solved, at, near),
            carried * shares[1] * _shared(column, solved, at + 1, near),
            carried * shares[2] * _shared(column, solved, at + 2, near),
        )
        borne = _plus(shared, _each(_sizes(_times(_at(load, 2 + at), bears)), shares))
    moment *= bears
    extra = (
        (inertia[0] * spare + moment) * (2 * shares[0] - 1 if shares[0] > 0.5 else 0.0),
        (inertia[1] * spare + moment) * (2 * shares[1] - 1 if shares[1] > 0.5 else 0.0),
        (inertia[2] * spare + moment) * (2 * shares[2] - 1 if shares[2] > 0.5 else 0.0),
    )
    limit: float = column[_MAX_IMPULSE + side]
    firm, within = 1.0, 1.0
    if limit < UNLIMITED:
        firm = _fit(_sizes(spent), borne, limit)
        within = _fit(_plus(_sizes(spent), _times(borne, firm)), extra, limit)
    resisted = within < 1 and distance > _SUNK and _dot(_at(solved, _OUTSIDE + at), error) < 0
    out.within.append(within if resisted else 1.0)

    reach: float = MOST_TRIM * (_length(borne) * bears + moment)
    for axis in range(3):
        own, share, trim = inertia[axis], shares[axis], 0.0
        if reach and share == 1:
            asked: float = column[_TRIM + at + axis] - solved[_OUTSIDE + at + axis] * TRIM_RATE
            trim = _clip(asked, -reach / own, reach / own)
        out.trim.append(trim)
        out.speed.append(column[_EXPECTED + at + axis] + trim)
        out.most.append(borne[axis] * firm + extra[axis] * within)
        out.softness.append(_clip(GIVE / (1 + carried / own), 1 / (share + TINY) - 1, SOFTEST))
    return _length(shared)


def _shared(column: Column, solved: Column, axis: Index, near: float) -> float:
    """The load shares all that is keyed, and all that slows it. Of the rest, only what it gained in
    the last step, which is nothing while it is blocked."""
    chase: float = solved[_CHASE + axis]
    way, keyed = 1.0 if chase > 0 else -1.0, abs(solved[_KICK + axis] * near)
    return min(abs(chase), max(keyed, solved[_GAINED + axis] * way, -column[_LAST + axis] * way))


def _about(pose: Column, moments: Triple, axis: Index) -> float:
    """The moment of inertia about a world axis."""
    x, y, z = pose[axis], pose[3 + axis], pose[6 + axis]
    return x * x * moments[0] + y * y * moments[1] + z * z * moments[2]


def _keep_grip(
    column: Column,
    pose: Column,
    arm: Triple,
    most: list[float],
    touching: bool,
) -> None:
    """Change the bounds so that no obstacle levers the control point away."""
    mass: float = column[_INERTIA]
    moments, gain, spin = _at(column, _INERTIA + 3), _at(column, _GAIN), _at(column, _LAST + 3)
    lever = max(_length(arm), sqrt(max(moments) / mass))
    # It has its catch-up strength ready at all times, and what it takes to stop its own spin.
    ready = column[_CATCH_UP_CHANGE] * mass * _per_axis(gain)
    spinning = _length(_momentum(pose, moments, spin)) / lever + mass * _length(_cross(spin, arm))
    for axis in range(3):
        most[axis] = max(most[axis], (ready + spinning) * column[_GAIN + axis])
        if touching:
            most[3 + axis] = min(most[3 + axis], YIELD * lever * ready * max(gain))


def _allow(most: list[float], at: Index, impulse: Triple, gain: Triple) -> None:
    driven = float(gain[0] > 0), float(gain[1] > 0), float(gain[2] > 0)
    most[at : at + 3] = _plus(_of(most, at), _each(_sizes(impulse), driven))


def _limit(most: list[float], at: Index, left: float) -> None:
    bounds = _of(most, at)
    most[at : at + 3] = _times(bounds, _clip(left / (_length(bounds) + TINY), 0.0, 1.0))


def _per_axis(gain: Triple) -> float:
    """Of a bound on the whole, what each driven axis may have."""
    return 1 / sqrt(max((gain[0] != 0) + (gain[1] != 0) + (gain[2] != 0), 1))


def _fit(spent: Triple, more: Triple, limit: float) -> float:
    """The largest s, up to 1, for which |spent + s * more| is within the limit."""
    square, along = _dot(more, more) + TINY, _dot(spent, more)
    left = max(limit * limit - _dot(spent, spent), 0.0)
    return _clip((sqrt(along * along + square * left) - along) / square, 0.0, 1.0)


def _momentum(pose: Column, moments: Triple, spin: Triple) -> Triple:
    local = _dot(_at(pose, 0), spin), _dot(_at(pose, 3), spin), _dot(_at(pose, 6), spin)
    return _to_world(pose, _each(local, moments))


def _to_world(pose: Column, v: Triple) -> Triple:
    x, y, z = _at(pose, 0), _at(pose, 3), _at(pose, 6)
    return (
        v[0] * x[0] + v[1] * y[0] + v[2] * z[0],
        v[0] * x[1] + v[1] * y[1] + v[2] * z[1],
        v[0] * x[2] + v[1] * y[2] + v[2] * z[2],
    )


def _at(column: Column, start: Index) -> Triple:
    return column[start], column[start + 1], column[start + 2]


def _of(values: list[float], start: Index) -> Triple:
    """`_at`, for what stays a list when this is compiled."""
    return values[start], values[start + 1], values[start + 2]


def _clip(value: float, low: float, high: float) -> float:
    value = low if value < low else value
    return high if value > high else value


def _plus(a: Triple, b: Triple) -> Triple:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


def _each(a: Triple, b: Triple) -> Triple:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


def _times(a: Triple, factor: float) -> Triple:
    return a[0] * factor, a[1] * factor, a[2] * factor


def _sizes(a: Triple) -> Triple:
    return abs(a[0]), abs(a[1]), abs(a[2])


def _dot(a: Triple, b: Triple) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def _length(a: Triple) -> float:
    return sqrt(a[0] * a[0] + a[1] * a[1] + a[2] * a[2])


def _cross(a: Triple, b: Triple) -> Triple:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]
