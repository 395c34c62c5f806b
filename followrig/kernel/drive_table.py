"""Followers as the drive law sees them: one column of numbers each, in one table.

Position and rotation obey the same law, so every field has two halves: linear, then angular.
Accelerations and forces are stored per step, as changes of velocity and as impulses.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate

import numpy as np

from followrig.base.spatial import TINY, Array
from followrig.follow.drive import ClassicDrive, Drive

Vector = tuple[float, ...]

UNLIMITED = 1e30
"""Stands for "no limit": infinity would turn a clamp into NaN."""

BRAKING_SHARE = 0.75
"""Of the available deceleration, the part that an approach plans on. The rest is margin."""

MAX_LOAD = (80.0, 400.0)
"""The most outside load that is cancelled, in m/s^2 and rad/s^2: eight times a body's weight."""

LOAD_SLOWNESS = 0.15
"""The load estimate's time constant, in units of 1/omega. It must be short: the estimate also
cancels a rider's inertia, without which an 80 kg rider at a 50 kg lift's edge rocks it for good."""

SLACK = 0.02
"""m/s or rad/s. Speeds this small are left to the spring, which keeps the law linear there."""

FAINT = 1e-4
"""m/s or rad/s in a step. A smaller unexplained change of velocity is rounding, not load."""

BEHIND = 0.05
"""Metres or radians of error at which a follower has fallen behind."""

_SAFE_SPLIT = (0.85, 0.15)
"""The shares of a body's safe travel that moving and turning may use while cruising."""

_SETTINGS = (
    *("pull", "drag", "closing_rate", "braking", "crossing"),
    *("catch_up_speed", "catch_up_change"),
    *("max_speed", "max_change", "max_impulse", "feed", "load_share", "load_rate", "max_load"),
    *("dead_zone", "classic_step", "lost", "gravity_share"),
)
_WIDTHS = {
    **dict.fromkeys(_SETTINGS, 1),
    **{"kept": 1, "reach": 1},
    **dict.fromkeys(("gain", "driven", "fall", "inertia", "offset"), 3),
    "cruise": 5,
    **dict.fromkeys(("load", "expected", "fed"), 3),
    "felt": 1,
    "status": 3,
}
HEIGHT = 2 * sum(_WIDTHS.values())
_STARTS = dict(
    zip(_WIDTHS, accumulate(2 * width for width in (0, *_WIDTHS.values())), strict=False)
)
CONSTANTS = _STARTS["load"]
"""A column's entries before this one come from `constants`; the rest is running state."""


@dataclass(frozen=True, slots=True)
class BodyTraits:
    """What the law must know of a body."""

    mass: float
    inertia: Vector
    gravity: Vector
    damping: Vector
    """Linear and angular: the share of velocity lost in a second."""
    factors: Vector
    """Three linear and three angular: 0 locks an axis."""
    safe_travel: float
    """Metres that it can move in a step with no risk of passing through anything."""
    radius: float
    """Metres from the centre of mass to its farthest shape's centre."""


class Rows:
    """Named views of a table of shape (HEIGHT, followers). Each is (2, 1 or 3, followers)."""

    pull: Array
    """The spring's change of velocity per unit of error."""
    drag: Array
    """The share of relative velocity that the spring removes in a step."""
    closing_rate: Array
    """The speed at which the spring closes a gap, per unit of gap."""
    braking: Array
    """Twice the deceleration that an approach plans on."""
    crossing: Array
    """The square of the speed at which it may pass the target: small, unless it is to swing."""
    catch_up_speed: Array
    catch_up_change: Array
    max_speed: Array
    max_change: Array
    max_impulse: Array
    feed: Array
    load_share: Array
    load_rate: Array
    max_load: Array
    dead_zone: Array
    classic_step: Array
    """A ClassicDrive's max_velocity, or -1 for a Drive."""
    lost: Array
    """The distance, and in the second half the time, after which a follower is lost."""
    gravity_share: Array
    kept: Array
    """The share of velocity that the body's damping leaves after a step."""
    reach: Array
    """How much of the body's safe travel a step uses, per unit of speed."""
    gain: Array
    """Strength times weight times the body's factor, by axis."""
    driven: Array
    """1 on the axes that have any gain."""
    fall: Array
    """Gravity's change of velocity in a step."""
    inertia: Array
    """The mass, and the moments about the body's axes."""
    offset: Array
    """The control point."""
    cruise: Array
    """Five pairs: the squares of error, slip, touch, kick and fed under which no clamp acts."""
    load: Array
    """Running estimate of the change of velocity that outside load causes in a step."""
    expected: Array
    """The velocity after the last step, had nothing touched the body."""
    fed: Array
    """The target's velocity, as fed forward in the last step."""
    felt: Array
    """The size of the last step's change of velocity by outside forces."""
    status: Array
    """Flags and timers: see the module `status`."""

    def __init__(self, table: Array) -> None:
        self.table = table
        for name, width in _WIDTHS.items():
            block = table[_STARTS[name] : _STARTS[name] + 2 * width]
            setattr(self, name, block.reshape(2, width, table.shape[1]))


class Features:
    """Which parts of the law any follower needs. The others are skipped."""

    def __init__(self, rows: Rows) -> None:
        self.classic = bool((rows.classic_step >= 0).any())
        self.offsets = bool(rows.offset.any())
        self.hinged = rows.offset[0].any(0) & ~rows.driven[0].any(0)
        """Who leaves the place of an offset control point to something else, such as a hinge."""
        self.hinges = bool(self.hinged.any())
        self.dead_zones = bool(rows.dead_zone.any())
        self.gains = bool((rows.gain != 1).any())
        self.damping = bool((rows.kept != 1).any())
        self.change_limits = bool((rows.max_change < UNLIMITED).any())
        self.impulse_limits = bool((rows.max_impulse < UNLIMITED).any())
        moments = rows.inertia[1]
        self.uneven_inertia = bool((np.ptp(moments, 0) > 1e-5 * moments[0]).any())
        self.notable = float(rows.lost[0].min(initial=BEHIND))
        """The least error that changes any follower's status."""
        self.weight = rows.fall * rows.gravity_share
        self.cruise = rows.cruise.reshape(5, 2, 1, rows.table.shape[1])


def constants(
    drive: Drive | ClassicDrive, strength: float, body: BodyTraits, offset: Vector, h: float
) -> list[float]:
    """The first CONSTANTS entries of a follower's column, for steps of `h` seconds."""
    weights = (
        (1.0, 1.0, 1.0, 0.0, 0.0, 0.0)
        if isinstance(drive, ClassicDrive)
        else drive.position_weights + drive.rotation_weights
    )
    gain = [strength * w * (f != 0) for w, f in zip(weights, body.factors, strict=True)]
    column = list(_settings(drive, h))
    for half in (0, 1):
        weakest = min(filter(None, gain[3 * half : 3 * half + 3]), default=1.0)
        column[_STARTS["braking"] + half] *= weakest
    column += [max((1 - damping) ** h, 0.01) for damping in body.damping]
    column += [h / body.safe_travel, h * body.radius / body.safe_travel]
    column += gain
    column += [float(value > 0) for value in gain]
    column += [g * f * h for g, f in zip(body.gravity, body.factors, strict=False)] + [0.0] * 3
    column += [body.mass] * 3 + [max(moment, TINY) for moment in body.inertia]
    column += [*offset, 0.0, 0.0, 0.0]
    halves = _cruise_bounds(column, 0, h), _cruise_bounds(column, 1, h)
    return column + [bound for pair in zip(*halves, strict=True) for bound in pair]


def _cruise_bounds(column: list[float], half: int, h: float) -> list[float]:
    def get(name: str) -> float:
        return column[_STARTS[name] + half]

    spare, fastest = _within_force(column, half, h)
    if spare <= 0:
        return [-1.0] * 5
    # The body's speed is at most fed + kick + slip.
    change = min(get("max_change"), spare, fastest / 2)
    speed = min(get("max_speed"), _SAFE_SPLIT[half] / (get("reach") + TINY), fastest / 2)
    slack = min(SLACK, get("catch_up_speed"), get("catch_up_change"), change) / 2
    error = min(slack / max(get("pull"), get("closing_rate")), column[_STARTS["lost"]], BEHIND)
    kick, fed = (max(limit - 2 * slack, 0.0) for limit in (change, speed))
    return [error**2, slack**2, FAINT**2, kick**2, fed**2]


def _within_force(column: list[float], half: int, h: float) -> tuple[float, float]:
    """A change of velocity that the force or torque limit surely allows, and up to what speed."""
    most, kept, share = (
        column[_STARTS[k] + half] for k in ("max_impulse", "kept", "gravity_share")
    )
    if most >= UNLIMITED:
        return UNLIMITED, UNLIMITED
    inertia, fall, driven = (
        column[_STARTS[k] + 3 * half :][:3] for k in ("inertia", "fall", "driven")
    )
    spare = most * kept / max(inertia) - share * math.hypot(*fall)
    uneven = max(inertia) / min(inertia) - 1
    if kept == 1 and not uneven:
        return spare, UNLIMITED
    if spare <= 0 or (uneven and not all(driven)):  # Nothing bounds the spin about a free axis.
        return 0.0, 0.0
    # A quarter each for damping, (1 - kept) v, and for the gyroscopic effect, uneven h v^2.
    fastest = min(spare / 4 / (1 - kept + TINY), math.sqrt(spare / 4 / (uneven * h + TINY)))
    return spare / 2, fastest


@lru_cache(maxsize=64)
def _settings(given: Drive | ClassicDrive, h: float) -> Vector:
    drive = given if isinstance(given, Drive) else Drive()
    omega = min(max(2 * math.pi * drive.frequency, 1e-6), 1e6)
    ratio = min(drive.damping_ratio, 1e6)
    # Implicit Euler on x'' = omega^2 e - 2 ratio omega x'. Both gains vanish as omega does; as it
    # grows, pull tends to 1/h and drag to 1, which closes the gap in one step and no faster.
    resistance = 2 * ratio * omega * h + (omega * h) ** 2
    acceleration = (drive.max_acceleration, drive.max_angular_acceleration)
    catch_up = (drive.catch_up_acceleration, drive.catch_up_angular_acceleration)

    def limits(values: Vector, scale: float = 1.0) -> Vector:
        return tuple(min(max(value * scale, TINY), UNLIMITED) for value in values)

    braking = limits(tuple(map(min, acceleration, catch_up)), 2 * BRAKING_SHARE)
    fields: dict[str, float | Vector] = {
        "pull": omega**2 * h / (1 + resistance),
        "drag": resistance / (1 + resistance),
        "closing_rate": omega / (max(2 * ratio, 1) + omega * h),
        "braking": braking,
        "crossing": tuple(max(1 - ratio**2, 0) * (b / 2 / omega) ** 2 + SLACK**2 for b in braking),
        "catch_up_speed": limits((drive.catch_up_speed, drive.catch_up_angular_speed)),
        "catch_up_change": limits(catch_up, h),
        "max_speed": limits((drive.max_speed, drive.max_angular_speed)),
        "max_change": limits(acceleration, h),
        "max_impulse": limits((drive.max_force, drive.max_torque), h),
        "feed": drive.feed_forward,
        "load_share": drive.load_compensation,
        "load_rate": min(omega * h / LOAD_SLOWNESS, 0.9),
        "max_load": limits(MAX_LOAD, h),
        "dead_zone": (given.dead_zone, 0.0),
        "classic_step": given.max_velocity if isinstance(given, ClassicDrive) else -1.0,
        "lost": (given.lost_distance, given.lost_time),
        "gravity_share": drive.gravity_compensation,
    }
    pairs = (fields[name] for name in _SETTINGS)
    return tuple(x for pair in pairs for x in (pair if isinstance(pair, tuple) else (pair, pair)))
