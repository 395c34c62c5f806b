"""What a follower's motor may do: the drive's part that is solved with contacts and joints.

The law's change of velocity is right for a free body. A body that touches or is joined also gets
a motor in Bullet's solver, which holds it to that same velocity with a bounded impulse along and
about each world axis. The bound covers the weight and inertia of what it carries, and a little
more. What only blocks it does not count, so it carries any load and leans on no wall the harder.

Few followers have a motor at once, so this works on lists of numbers: a follower's `column` of the
table, its column of `Solution.solved`, and its `load`, which is a column of the loads.
"""

from math import sqrt

from followrig.base import spatial
from followrig.base.compiled import COMPILED
from followrig.kernel.drive_table import BEHIND, STARTS, UNLIMITED

Triple = tuple[float, float, float]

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

_CHANGE: int = 0
_CHASE: int = 6
_KICK: int = 12
_ERROR: int = 18
_OUTSIDE: int = 24
_GAINED: int = 30
_GAIN: int = STARTS["gain"]
_FALL: int = STARTS["fall"]
_INERTIA: int = STARTS["inertia"]
_OFFSET: int = STARTS["offset"]
_LAST: int = STARTS["last"]
_EXPECTED: int = STARTS["expected"]
_TRIM: int = STARTS["trim"]
_KEPT: int = STARTS["kept"]
_LOAD_SHARE: int = STARTS["load_share"]
_MAX_IMPULSE: int = STARTS["max_impulse"]
_YIELDS: int = STARTS["yields"]
_CATCH_UP_CHANGE: int = STARTS["catch_up_change"]
_SUNK: float = BEHIND / 5
TINY: float = spatial.TINY


class Effort:
    """Along the world's axes, and then about them, at the control point."""

    __slots__ = ("most", "softness", "speed", "trim", "within")

    def __init__(self) -> None:
        self.speed: list[float] = []
        self.most: list[float] = []
        """The impulse that it may use, either way."""
        self.softness: list[float] = []
        """Bullet's CFM: what it leaves unresisted, over what it resists."""
        self.trim: list[float] = []
        self.within: list[float] = []
        """For each half that is resisted, the share that the force or torque limit lets through."""


def effort(
    column: list[float],
    solved: list[float],
    pose: list[float],
    load: list[float],
    h: float,
    touching: bool,
    alone: bool,
) -> Effort:
    """`pose` is flattened. If `alone`, the motor makes the law's change too, in its place."""
    error, fall = _at(solved, _ERROR), _at(column, _FALL)
    # Held up from below, it has no use for the strength to bear its load, and would crush with it.
    sunk = _dot(error, fall) > _SUNK * _length(fall)
    bears = float(not (sunk and _dot(_at(solved, _OUTSIDE), fall) < 0))
    mass: float = column[_INERTIA]
    moments, arm = _at(column, _INERTIA + 3), _to_world(pose, _at(column, _OFFSET))
    pushed = _times(_at(solved, _CHANGE), mass / column[_KEPT])
    twisted = _times(_momentum(pose, moments, _at(solved, _CHANGE + 3)), 1 / column[_KEPT + 1])
    x, y, z = _at(pose, 0), _at(pose, 3), _at(pose, 6)
    inertia = _plus(_times(_each(x, x), moments[0]), _times(_each(y, y), moments[1]))
    inertia = _plus(inertia, _times(_each(z, z), moments[2]))
    out = Effort()
    shared = _half(out, 0, column, solved, load, (mass, mass, mass), pushed, 0.0, bears, h)
    moment: float = load[9] + shared * sqrt(load[1] / (load[0] + TINY))  # at its radius of gyration
    _half(out, 1, column, solved, load, inertia, twisted, moment, bears, h)

    speed, most = out.speed, out.most
    if _dot(arm, arm):
        # Spin that was refused in the last step would only be asked of the control point instead.
        spin = [0.0] * 3
        for axis in range(3):
            chase: float = solved[_CHASE + 3 + axis]
            refused = _clip(-solved[_OUTSIDE + 3 + axis], min(chase, 0.0), max(chase, 0.0))
            spin[axis] = speed[3 + axis] - refused
        speed[:3] = _plus(_at(speed, 0), _cross(_at(spin, 0), arm))
    if alone:
        _allow(most, 0, pushed, _at(column, _GAIN))
        _allow(most, 3, _plus(twisted, _cross(pushed, arm)), _at(column, _GAIN + 3))
    if column[_YIELDS]:
        _keep_grip(column, pose, arm, most, touching)
    if alone or column[_YIELDS]:
        _limit(most, 0, column[_MAX_IMPULSE] - _length(pushed) * (not alone))
        _limit(most, 3, column[_MAX_IMPULSE + 1] - _length(twisted) * (not alone))
        out.softness[:] = [0.0] * 6
    return out


def _half(
    out: Effort,
    side: int,
    column: list[float],
    solved: list[float],
    load: list[float],
    inertia: Triple,
    spent: Triple,
    moment: float,
    bears: float,
    h: float,
) -> float:
    """Adds the linear or the angular half to `out`. `moment` is the most that the load's could be.

    Gives the impulse with which the load may be made to share the chase.
    """
    at: int = 3 * side
    error, outside = _at(solved, _ERROR + at), _at(solved, _OUTSIDE + at)
    gain, carried = _at(column, _GAIN + at), float(load[side])
    shares = _times(gain, column[_LOAD_SHARE + side])
    near: float = (RANGE / max(_length(error), RANGE)) ** 2
    spare: float = SPARE[side] * h * near * _per_axis(gain)
    chase, kick = _at(solved, _CHASE + at), _times(_at(solved, _KICK + at), near)
    gained, last = _at(solved, _GAINED + at), _at(column, _LAST + at)
    weight = _times(_at(load, 2 + at), bears)
    shared = (
        carried * shares[0] * _shared(chase[0], kick[0], gained[0], last[0]),
        carried * shares[1] * _shared(chase[1], kick[1], gained[1], last[1]),
        carried * shares[2] * _shared(chase[2], kick[2], gained[2], last[2]),
    )
    borne = _plus(shared, _each(_sizes(weight), shares))
    moment *= bears
    firmness = (
        max(2 * shares[0] - 1, 0.0),
        max(2 * shares[1] - 1, 0.0),
        max(2 * shares[2] - 1, 0.0),
    )
    extra = _each(_plus(_times(inertia, spare), (moment, moment, moment)), firmness)
    limit: float = column[_MAX_IMPULSE + side]
    firm, within = 1.0, 1.0
    if limit < UNLIMITED:
        firm = _fit(_sizes(spent), borne, limit)
        within = _fit(_plus(_sizes(spent), _times(borne, firm)), extra, limit)
    out.most.extend(_plus(_times(borne, firm), _times(extra, within)))
    resisted = _length(error) > _SUNK and _dot(outside, error) < 0
    out.within.append(within if resisted else 1.0)

    reach: float = MOST_TRIM * (_length(borne) * bears + moment)
    asked = _plus(_at(column, _TRIM + at), _times(outside, -TRIM_RATE))
    trim = (
        _trim(asked[0], reach / inertia[0], shares[0]),
        _trim(asked[1], reach / inertia[1], shares[1]),
        _trim(asked[2], reach / inertia[2], shares[2]),
    )
    out.trim.extend(trim)
    out.speed.extend(_plus(_at(column, _EXPECTED + at), trim))
    out.softness.extend(
        (
            _softness(carried / inertia[0], shares[0]),
            _softness(carried / inertia[1], shares[1]),
            _softness(carried / inertia[2], shares[2]),
        )
    )
    return _length(shared)


def _shared(chase: float, kick: float, gained: float, last: float) -> float:
    """The load shares all that is keyed, and all that slows it. Of the rest, only what it gained in
    the last step, which is nothing while it is blocked."""
    way = 1.0 if chase > 0 else -1.0
    return min(abs(chase), max(abs(kick), gained * way, -last * way))


def _trim(asked: float, limit: float, share: float) -> float:
    return _clip(asked, -limit, limit) if share == 1 else 0.0


def _softness(heaviness: float, share: float) -> float:
    """`heaviness` is the load's inertia over the body's own."""
    return _clip(GIVE / (1 + heaviness), 1 / (share + TINY) - 1, SOFTEST)


def _keep_grip(
    column: list[float],
    pose: list[float],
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


def _allow(most: list[float], at: int, impulse: Triple, gain: Triple) -> None:
    driven = float(gain[0] > 0), float(gain[1] > 0), float(gain[2] > 0)
    most[at : at + 3] = _plus(_at(most, at), _each(_sizes(impulse), driven))


def _limit(most: list[float], at: int, left: float) -> None:
    bounds = _at(most, at)
    most[at : at + 3] = _times(bounds, _clip(left / (_length(bounds) + TINY), 0.0, 1.0))


def _per_axis(gain: Triple) -> float:
    """Of a bound on the whole, what each driven axis may have."""
    return 1 / sqrt(max((gain[0] != 0) + (gain[1] != 0) + (gain[2] != 0), 1))


def _fit(spent: Triple, more: Triple, limit: float) -> float:
    """The largest s, up to 1, for which |spent + s * more| is within the limit."""
    square, along = _dot(more, more) + TINY, _dot(spent, more)
    left = max(limit * limit - _dot(spent, spent), 0.0)
    return _clip((sqrt(along * along + square * left) - along) / square, 0.0, 1.0)


def _momentum(pose: list[float], moments: Triple, spin: Triple) -> Triple:
    local = _dot(_at(pose, 0), spin), _dot(_at(pose, 3), spin), _dot(_at(pose, 6), spin)
    return _to_world(pose, _each(local, moments))


def _to_world(pose: list[float], v: Triple) -> Triple:
    x, y, z = _at(pose, 0), _at(pose, 3), _at(pose, 6)
    return (
        v[0] * x[0] + v[1] * y[0] + v[2] * z[0],
        v[0] * x[1] + v[1] * y[1] + v[2] * z[1],
        v[0] * x[2] + v[1] * y[2] + v[2] * z[2],
    )


def _at(values: list[float], start: int) -> Triple:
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


if COMPILED:
    from followrig.kernel._drive_motor import effort  # noqa: F401
