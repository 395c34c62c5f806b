"""A drive's settings and a body's traits, as the numbers in a column of the law's table."""

import math
from functools import lru_cache

from followrig.base.spatial import TINY
from followrig.bullet.traits import BodyTraits
from followrig.follow.drive import ClassicDrive, Drive
from followrig.kernel.drive_table import (
    BEHIND,
    BRAKING_SHARE,
    FAINT,
    SETTINGS,
    SLACK,
    STARTS,
    UNLIMITED,
)

Vector = tuple[float, ...]

MAX_LOAD = (80.0, 400.0)
"""The most outside load that is cancelled, in m/s^2 and rad/s^2: eight times a body's weight."""

LOAD_SLOWNESS = 0.15
"""The load estimate's time constant, in units of 1/omega. It must be short: the estimate also
cancels a rider's inertia, without which an 80 kg rider at a 50 kg lift's edge rocks it for good."""

_SAFE_SPLIT = (0.85, 0.15)
"""The shares of a body's safe travel that moving and turning may use while cruising."""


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
        column[STARTS["braking"] + half] *= weakest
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
        return column[STARTS[name] + half]

    spare, fastest = _within_force(column, half, h)
    if spare <= 0:
        return [-1.0] * 5
    # The body's speed is at most fed + kick + slip.
    change = min(get("max_change"), spare, fastest / 2)
    speed = min(get("max_speed"), _SAFE_SPLIT[half] / (get("reach") + TINY), fastest / 2)
    slack = min(SLACK, get("catch_up_speed"), get("catch_up_change"), change) / 2
    error = min(slack / max(get("pull"), get("closing_rate")), column[STARTS["lost"]], BEHIND)
    kick, fed = (max(limit - 2 * slack, 0.0) for limit in (change, speed))
    return [error**2, slack**2, FAINT**2, kick**2, fed**2]


def _within_force(column: list[float], half: int, h: float) -> tuple[float, float]:
    """A change of velocity that the force or torque limit surely allows, and up to what speed."""
    most, kept, share = (column[STARTS[k] + half] for k in ("max_impulse", "kept", "gravity_share"))
    if most >= UNLIMITED:
        return UNLIMITED, UNLIMITED
    inertia, fall, driven = (
        column[STARTS[k] + 3 * half :][:3] for k in ("inertia", "fall", "driven")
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
    pairs = (fields[name] for name in SETTINGS)
    return tuple(x for pair in pairs for x in (pair if isinstance(pair, tuple) else (pair, pair)))
