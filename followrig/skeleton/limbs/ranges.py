"""How far the joints of a person, or of a four-legged animal, naturally turn."""

from collections.abc import Container
from dataclasses import dataclass

import numpy as np

from followrig.base.spatial import Array, turned
from followrig.skeleton.limbs.anatomy import Anatomy, Limb
from followrig.skeleton.limbs.build import unit

# Degrees, near the usual clinical ranges: forward, back, outward, inward, and twist either way.
HIP = (110, 20, 45, 30, 35)
SHOULDER = (130, 45, 130, 0, 45)
ANKLE = (20, 40, 15, 15, 15)
WRIST = (40, 40, 50, 50, 40)
SPINE = (60, 25, 30, 30, 35)
NECK = (45, 50, 35, 35, 60)
"""A spine's or a neck's range is shared among its joints."""
ANIMAL_HIP = (40, 40, 40, 40, 15)
ANIMAL_ANKLE = (40, 40, 40, 40, 15)
"""These two are about the leg's rest pose."""
HINGE, ANIMAL_HINGE = 140, 100
"""Degrees from straight that a knee or an elbow bends."""


@dataclass(frozen=True)
class NaturalRange:
    extremes: Array
    """(samples, 3, 3) the joint's axes at the ends of its range, with its parent at rest."""
    hinge: bool = False
    """If so, the first sample is straight and the last is fully bent."""


def natural_ranges(anatomy: Anatomy, moving: Container[int]) -> dict[int, NaturalRange]:
    """By joint. The range of a spine or a neck is shared among those of its joints that move."""
    up, forward, ranges = anatomy.up, anatomy.forward, dict[int, NaturalRange]()
    for leg in anatomy.legs:
        if anatomy.upright:
            ranges |= _limb(anatomy, leg, HIP, HINGE, ANKLE, -up)
        else:
            ranges |= _limb(anatomy, leg, ANIMAL_HIP, ANIMAL_HINGE, ANIMAL_ANKLE, None)
    if anatomy.upright and anatomy.arms:
        for arm in anatomy.arms:
            ranges |= _limb(anatomy, arm, SHOULDER, HINGE, WRIST, -up)
        for joints, whole in ((anatomy.spine, SPINE), (anatomy.neck, NECK)):
            own = [joint for joint in joints if joint in moving]
            for joint in own:
                share = tuple(degrees / len(own) for degrees in whole)
                axes = anatomy.rest[:3, :, joint]
                ranges[joint] = _ball(axes, up, up, forward, np.cross(forward, up), share)
    return ranges


def _limb(
    anatomy: Anatomy,
    limb: Limb,
    ball: tuple[float, ...],
    hinge: float,
    end: tuple[float, ...],
    neutral: Array | None,
) -> dict[int, NaturalRange]:
    """The upper bone's range is about `neutral`, or with None about its own rest pose."""
    axes, places, forward = np.moveaxis(anatomy.rest[:3], -1, 0), anatomy.rest[3].T, anatomy.forward
    out = np.cross(forward, anatomy.up) * limb.side
    upper = unit(places[limb.hinge] - places[limb.upper])
    lower = unit((limb.tip if limb.hock is None else places[limb.hock]) - places[limb.hinge])
    middle = upper if neutral is None else neutral
    bends = np.radians(np.linspace(0, hinge, 3))[:, None] * (limb.axis @ axes[limb.upper])
    straight = _aimed(axes[limb.hinge], lower, upper)
    ranges = {
        limb.upper: _ball(axes[limb.upper], upper, middle, forward, out, ball),
        limb.hinge: NaturalRange(_each_turn(straight, bends), hinge=True),
    }
    for joint in (limb.hock, limb.end):
        if joint is not None:
            side = np.cross(upper, forward)
            ranges[joint] = _ball(axes[joint], upper, upper, forward, side, end)
    return ranges


def _ball(
    axes: Array, bone: Array, neutral: Array, forward: Array, out: Array, degrees: tuple[float, ...]
) -> NaturalRange:
    ways = np.array([forward, -forward, out, -out])
    angles = np.radians(degrees)[:, None]
    aims = neutral * np.cos(angles[:4]) + ways * np.sin(angles[:4])
    swings = [_aimed(axes, bone, unit(aim)) for aim in aims]
    twists = _each_turn(_aimed(axes, bone, neutral), [[1], [-1]] * angles[4] * neutral)
    return NaturalRange(np.concatenate([swings, twists]))


def _aimed(axes: Array, bone: Array, aim: Array) -> Array:
    """A joint's axes, turned by the short way so that `bone` points along `aim`."""
    turn = unit(np.cross(bone, aim)) * np.arccos(np.clip(bone @ aim, -1, 1))
    aimed: Array = _each_turn(axes, turn[None])[0]
    return aimed


def _each_turn(axes: Array, turns: Array) -> Array:
    """(turns, 3, 3) for one frame, and rotation vectors as rows."""
    return np.moveaxis(turned(axes[..., None], turns.T), -1, 0)
