"""What a follower's motor may do: the drive's part that is solved with contacts and joints.

The law's change of velocity is right for a free body. A body that touches or is joined also gets
a motor in Bullet's solver, which holds it to that same velocity with a bounded impulse along and
about each world axis. The bound covers the weight and inertia of what it carries, and a little
more. What only blocks it does not count, so it carries any load and leans on no wall the harder.

Few followers have a motor at once, so this works on plain numbers, not on arrays.
"""

import math
from operator import add, sub
from typing import NamedTuple

from followrig.base.spatial import TINY
from followrig.kernel.drive_table import BEHIND, UNLIMITED

Triple = list[float]

SPARE = (77.0, 400.0)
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


class Half(NamedTuple):
    """The linear or the angular half of one follower, once the law is solved. See `Solution`."""

    change: Triple
    chase: Triple
    kick: Triple
    error: Triple
    outside: Triple
    gained: Triple
    last: Triple
    expected: Triple
    trim: Triple
    gain: Triple
    moments: Triple
    fall: Triple
    load_share: float
    max_impulse: float
    kept: float
    catch_up_change: float
    yields: float
    weight: Triple
    """The impulse of its load's weight in a step, or the moment of that."""
    carried: float
    """Its load's mass, or moment of inertia."""


class Effort(NamedTuple):
    """Along, or about, the world's axes at the control point."""

    speed: Triple
    most: Triple
    """The impulse that it may use, either way."""
    softness: Triple
    """Bullet's CFM: what it leaves unresisted, over what it resists."""
    trim: Triple
    within: float
    """The share of its bound that the force or torque limit lets through."""


def efforts(
    move: Half,
    turn: Half,
    axes: list[Triple],
    arm: Triple,
    moment: float,
    h: float,
    *,
    touching: bool,
    alone: bool,
) -> tuple[Effort, Effort]:
    """`moment` is the most that the load's could be. If `alone`, the motor makes the law's change
    too, and no velocity is set."""
    # Held up from below, it has no use for the strength to bear its load, and would crush with it.
    sunk = _dot(move.error, move.fall) > BEHIND / 5 * math.hypot(*move.fall)
    bears = not (sunk and _dot(move.outside, move.fall) < 0)
    pushed = [x * move.moments[0] / move.kept for x in move.change]
    twisted = [x / turn.kept for x in _momentum(axes, turn.moments, turn.change)]
    a, b, c = turn.moments
    inertia = [a * x * x + b * y * y + c * z * z for x, y, z in zip(*axes, strict=True)]
    linear, shared = _effort(move, move.moments, pushed, SPARE[0] * h, 0.0, bears)
    moment += shared * math.sqrt(turn.carried / (move.carried + TINY))  # at its radius of gyration
    angular, _ = _effort(turn, inertia, twisted, SPARE[1] * h, moment, bears)

    # Spin that was refused in the last step would only be asked of the control point instead.
    spin = [
        speed - min(max(-outside, min(chase, 0.0)), max(chase, 0.0))
        for speed, outside, chase in zip(angular.speed, turn.outside, turn.chase, strict=True)
    ]
    linear.speed[:] = map(add, linear.speed, _cross(spin, arm))
    if not (alone or move.yields):
        return linear, angular

    if alone:
        own = pushed, list(map(sub, twisted, _cross(arm, pushed)))
        for half, effort, impulse in zip((move, turn), (linear, angular), own, strict=True):
            effort.most[:] = [
                most + abs(x) * (gain > 0)
                for most, x, gain in zip(effort.most, impulse, half.gain, strict=True)
            ]
    if move.yields:
        _keep_grip(move, turn, axes, arm, linear.most, angular.most, touching)
    for half, effort, spent in ((move, linear, pushed), (turn, angular, twisted)):
        left = max(half.max_impulse - math.hypot(*spent) * (not alone), 0.0)
        scale = min(left / (math.hypot(*effort.most) + TINY), 1.0)
        effort.most[:], effort.softness[:] = [x * scale for x in effort.most], [0.0] * 3
    return linear, angular


def _effort(
    half: Half, inertia: Triple, spent: Triple, spare: float, moment: float, bears: bool
) -> tuple[Effort, float]:
    """Also gives the impulse with which the load may be made to share the chase."""
    near = (RANGE / max(math.hypot(*half.error), RANGE)) ** 2
    spare *= near * _per_axis(half)
    shares = [gain * half.load_share for gain in half.gain]
    # The load shares all that is keyed, and all that slows it. Of the rest, only what it gained in
    # the last step, which is nothing while it is blocked.
    shared = [
        half.carried * share * min(abs(chase), max(abs(kick) * near, gained * way, -last * way))
        for share, chase, kick, gained, last in zip(
            shares, half.chase, half.kick, half.gained, half.last, strict=True
        )
        for way in [math.copysign(1.0, chase)]
    ]
    borne = [
        x + abs(weight) * share * bears
        for x, weight, share in zip(shared, half.weight, shares, strict=True)
    ]
    extra = [
        (own * spare + moment * bears) * max(2 * share - 1, 0.0)
        for own, share in zip(inertia, shares, strict=True)
    ]
    most, within = list(map(add, borne, extra)), 1.0
    if half.max_impulse < UNLIMITED:
        used = list(map(abs, spent))
        firm = _fit(used, borne, half.max_impulse)
        within = _fit(
            [u + x * firm for u, x in zip(used, borne, strict=True)], extra, half.max_impulse
        )
        most = [x * firm + y * within for x, y in zip(borne, extra, strict=True)]

    reach = MOST_TRIM * (math.hypot(*borne) + moment) * bears
    trim, softness = [], []
    for old, outside, own, share in zip(half.trim, half.outside, inertia, shares, strict=True):
        limit = reach / own * (share == 1)
        trim.append(min(max(old - outside * TRIM_RATE, -limit), limit))
        softness.append(min(max(GIVE / (1 + half.carried / own), 1 / (share + TINY) - 1), SOFTEST))
    speed = list(map(add, half.expected, trim))
    return Effort(speed, most, softness, trim, within), math.hypot(*shared)


def _keep_grip(
    move: Half,
    turn: Half,
    axes: list[Triple],
    arm: Triple,
    grip: Triple,
    wrist: Triple,
    touching: bool,
) -> None:
    """Change the bounds so that no obstacle levers the control point away."""
    mass = move.moments[0]
    lever = max(math.hypot(*arm), math.sqrt(max(turn.moments) / mass))
    # It has its catch-up strength ready at all times, and what it takes to stop its own spin.
    ready = move.catch_up_change * mass * _per_axis(move)
    spinning = math.hypot(*_momentum(axes, turn.moments, turn.last)) / lever
    spinning += mass * math.hypot(*_cross(turn.last, arm))
    grip[:] = [
        max(most, (ready + spinning) * gain) for most, gain in zip(grip, move.gain, strict=True)
    ]
    if touching:
        wrist[:] = [min(most, YIELD * lever * ready * max(move.gain)) for most in wrist]


def _per_axis(half: Half) -> float:
    """Of a bound on the whole, what each driven axis may have."""
    return 1 / math.sqrt(max(3 - half.gain.count(0.0), 1))


def _fit(spent: Triple, more: Triple, limit: float) -> float:
    """The largest s, up to 1, for which |spent + s * more| is within the limit."""
    square, along = _dot(more, more) + TINY, _dot(spent, more)
    left = max(limit * limit - _dot(spent, spent), 0.0)
    return min((math.sqrt(along * along + square * left) - along) / square, 1.0)


def _momentum(axes: list[Triple], moments: Triple, spin: Triple) -> Triple:
    a, b, c = (moment * _dot(axis, spin) for axis, moment in zip(axes, moments, strict=True))
    return [a * x + b * y + c * z for x, y, z in zip(*axes, strict=True)]


def _dot(a: Triple, b: Triple) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def _cross(a: Triple, b: Triple) -> Triple:
    return [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
