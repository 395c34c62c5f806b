"""A drive's settings and a body's traits, as the numbers in a column of the law's table."""

import math
from functools import lru_cache

from followrig.base.spatial import TINY
from followrig.follow.drive import ClassicDrive, Drive
from followrig.follow.law.drive_table import (
    BRAKING_SHARE,
    SETTINGS,
    STARTS,
    UNLIMITED,
)
from followrig.follow.traits import BodyTraits

Numbers = tuple[float, ...]


def constants(
    drive: Drive | ClassicDrive, strength: float, body: BodyTraits, offset: Numbers, h: float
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
    column += [float(isinstance(drive, Drive) and drive.rotation_yields)] * 2
    column += gain
    column += [float(value > 0) for value in gain]
    column += [float(w == 0 and f != 0) for w, f in zip(weights, body.factors, strict=True)]
    column += [g * f * h for g, f in zip(body.gravity, body.factors, strict=False)] + [0.0] * 3
    column += [body.mass] * 3 + [max(moment, TINY) for moment in body.inertia]
    return [*column, *offset, 0.0, 0.0, 0.0]


def spring_gains(drive: Drive, h: float) -> tuple[float, float]:
    """A step's change of velocity for each unit of error, and of relative velocity.

    Implicit Euler on x'' = omega^2 e - 2 ratio omega x'. Both gains vanish as omega does; as it
    grows, they tend to 1/h and 1, which closes the gap in one step and no faster.
    """
    omega, ratio = _spring(drive)
    resistance = 2 * ratio * omega * h + (omega * h) ** 2
    return omega**2 * h / (1 + resistance), resistance / (1 + resistance)


def _spring(drive: Drive) -> tuple[float, float]:
    return min(max(2 * math.pi * drive.frequency, 1e-6), 1e6), min(drive.damping_ratio, 1e6)


@lru_cache(maxsize=64)
def _settings(given: Drive | ClassicDrive, h: float) -> Numbers:
    drive = given if isinstance(given, Drive) else Drive()
    omega, ratio = _spring(drive)
    position_gain, velocity_gain = spring_gains(drive, h)
    acceleration = (drive.max_acceleration, drive.max_angular_acceleration)
    catch_up = (drive.catch_up_acceleration, drive.catch_up_angular_acceleration)

    def limits(values: Numbers, scale: float = 1.0) -> Numbers:
        return tuple(min(max(value * scale, TINY), UNLIMITED) for value in values)

    braking = limits(tuple(map(min, acceleration, catch_up)), 2 * BRAKING_SHARE)
    fields: dict[str, float | Numbers] = {
        "position_gain": position_gain,
        "velocity_gain": velocity_gain,
        "closing_rate": omega / (max(2 * ratio, 1) + omega * h),
        "braking": braking,
        "crossing": tuple(max(1 - ratio**2, 0) * (b / 2 / omega) ** 2 for b in braking),
        "catch_up_speed": limits((drive.catch_up_speed, drive.catch_up_angular_speed)),
        "catch_up_change": limits(catch_up, h),
        "max_speed": limits((drive.max_speed, drive.max_angular_speed)),
        "max_change": limits(acceleration, h),
        "max_impulse": limits((drive.max_force, drive.max_torque), h),
        "feed": drive.feed_forward,
        "load_share": drive.load_compensation * (drive is given),
        "dead_zone": (given.dead_zone, 0.0),
        "classic_step": given.max_velocity if isinstance(given, ClassicDrive) else -1.0,
        "lost": (given.lost_distance, given.lost_time),
        "gravity_share": drive.gravity_compensation,
    }
    pairs = (fields[name] for name in SETTINGS)
    return tuple(x for pair in pairs for x in (pair if isinstance(pair, tuple) else (pair, pair)))
