"""Recognises a humanoid by its build, whatever its joints are called, and gives human ranges.

A humanoid has two pairs of like limbs, and its legs go on in the line of its spine.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations, permutations

import numpy as np

from followrig.base.axes import BLENDER
from followrig.base.spatial import TINY, Array, turned
from followrig.ragdoll.setup.colliders import principal

# Degrees, near the usual clinical ranges: forward, back, outward, inward, and twist either way.
HIP = (110, 20, 45, 20, 35)
SHOULDER = (130, 45, 130, 0, 45)
ANKLE = (20, 40, 15, 15, 15)
WRIST = (40, 40, 50, 50, 40)
SPINE = (60, 25, 30, 30, 35)
NECK = (45, 50, 35, 35, 60)
"""A spine's or a neck's range is shared among its joints."""
HINGE = 140
"""Degrees from straight that a knee or an elbow bends."""

SHORTEST_LIMB = 0.15
"""Sizes."""
ALIKE = 0.15
"""The share by which the lengths of a pair of limbs may differ."""
IN_LINE = 0.8
"""The least cosine between the legs and the spine."""
GIRDLE = 0.7
"""A limb's first bone is a collar or hip bone if it is under this share of the next one."""
MIDWAY = 0.45
"""Of the way to a limb's tip, where its knee or elbow is."""
TELLING = 0.02
"""Sizes by which a knee or a toe must stick out, to show which way the figure faces."""


@dataclass(frozen=True)
class HumanRange:
    extremes: Array
    """(samples, 3, 3) the joint's axes at the ends of its range, with its parent at rest."""
    hinge: bool = False
    """If so, the first sample is straight and the last is fully bent."""


@dataclass(frozen=True)
class _Limb:
    ball: int
    hinge: int
    end: int | None
    tip: Array
    length: float
    volume: float


class Figure:
    """`above` has each part's parent, or -1. The first of the `poses` is at rest."""

    def __init__(self, above: Mapping[int, int], poses: Array, clouds: list[Array], size: float):
        self._above, self._poses, self._clouds, self._size = above, poses, clouds, size
        self._places: Array = poses[0, 3].T
        self._below = {joint: [j for j in above if above[j] == joint] for joint in above}
        self.front: Array | None = None
        self.ranges: dict[int, HumanRange] = {}
        """By joint. Neither is found for anything but a humanoid."""
        pairs = sorted(self._pairs(), key=lambda pair: -pair[0].volume)
        for legs, arms in permutations(pairs, 2):
            hips, chest = (self._places[[a.ball, b.ball]].mean(0) for a, b in (legs, arms))
            up = _unit(chest - hips)
            if all(_unit(self._places[leg.ball] - leg.tip) @ up > IN_LINE for leg in legs):
                self.front, self.ranges = self._measure(legs, arms, up)
                break

    def _measure(
        self, legs: tuple[_Limb, _Limb], arms: tuple[_Limb, _Limb], up: Array
    ) -> tuple[Array, dict[int, HumanRange]]:
        places, ranges = self._places, {}
        across = _unit(places[legs[0].ball] - places[legs[1].ball])
        forward = _unit(np.cross(up, across))
        forward *= self._facing(legs[0], forward)
        for pair, ball, end, bend in ((legs, HIP, ANKLE, -1), (arms, SHOULDER, WRIST, 1)):
            for limb, other in (pair, pair[::-1]):
                out = _unit(places[limb.ball] - places[other.ball])
                upper = _unit(places[limb.hinge] - places[limb.ball])
                lower = (limb.tip if limb.end is None else places[limb.end]) - places[limb.hinge]
                ranges[limb.ball] = self._ball(limb.ball, upper, -up, forward, out, ball)
                bends = np.radians(np.linspace(0, HINGE, 3))[:, None]
                axis = _unit(np.cross(upper, bend * forward))
                straight = self._aimed(limb.hinge, _unit(lower), upper)
                ranges[limb.hinge] = HumanRange(_each_turn(straight, bends * axis), hinge=True)
                if limb.end is not None:
                    side = np.cross(upper, forward)
                    ranges[limb.end] = self._ball(limb.end, upper, upper, forward, side, end)

        to_arms = [self._path(arm.ball) for arm in arms]
        trunk = [joint for joint in to_arms[0] if joint in to_arms[1]]
        spine = [joint for joint in trunk if joint not in self._path(legs[0].ball)]
        heads = [j for j in self._below[trunk[0]] if j not in to_arms[0] + to_arms[1]]
        head = max(map(self._chain, heads), key=lambda chain: places[chain[-1]] @ up, default=[])
        neck = [joint for joint in head[:2] if (places[joint] - places[trunk[0]]) @ up > 0]
        for joints, whole in ((spine, SPINE), (neck, NECK)):
            for joint in joints:
                share = tuple(degrees / len(joints) for degrees in whole)
                ranges[joint] = self._ball(joint, up, up, forward, across, share)
        return forward, ranges

    def _facing(self, leg: _Limb, forward: Array) -> float:
        """1 if the figure faces `forward`, or -1: by its knee in the clips, or else its toes."""
        axes, places = self._poses[:, :3, :, leg.hinge], self._places
        shin = (leg.tip if leg.end is None else places[leg.end]) - places[leg.hinge]
        # The shin in each pose, as it would point with the thigh at rest.
        thigh = self._poses[:, :3, :, self._above[leg.hinge]]
        ahead = (shin @ axes[0].T @ axes @ thigh.swapaxes(1, 2) @ thigh[0] - shin) @ forward
        foot = self._clouds[leg.hinge if leg.end is None else leg.end]
        toes = (np.vstack([foot, leg.tip]) - places[leg.hinge] - shin) @ forward
        for sign in (-(ahead.max() + ahead.min()), toes.max() + toes.min()):
            if abs(sign) > TELLING * self._size:
                return float(np.sign(sign))
        return -1.0 if forward @ BLENDER.forward > 0 else 1.0  # as glTF has characters face

    def _ball(
        self,
        joint: int,
        bone: Array,
        neutral: Array,
        forward: Array,
        out: Array,
        degrees: tuple[float, ...],
    ) -> HumanRange:
        directions = np.array([forward, -forward, out, -out])
        angles = np.radians(degrees)[:, None]
        aims = neutral * np.cos(angles[:4]) + directions * np.sin(angles[:4])
        swings = [self._aimed(joint, bone, _unit(aim)) for aim in aims]
        twists = _each_turn(self._aimed(joint, bone, neutral), [[1], [-1]] * angles[4] * neutral)
        return HumanRange(np.concatenate([swings, twists]))

    def _aimed(self, joint: int, bone: Array, aim: Array) -> Array:
        """The joint's axes, turned by the short way so that `bone` points along `aim`."""
        turn = _unit(np.cross(bone, aim)) * np.arccos(np.clip(bone @ aim, -1, 1))
        axes: Array = _each_turn(self._poses[0, :3, :, joint], turn[None])[0]
        return axes

    def _pairs(self) -> Iterator[tuple[_Limb, _Limb]]:
        for children in self._below.values():
            limbs = [limb for child in children if (limb := self._limb(self._chain(child)))]
            for a, b in combinations(limbs, 2):
                mirrored = abs(a.volume - b.volume) < 2 * ALIKE * a.volume
                if mirrored and abs(a.length - b.length) < ALIKE * a.length:
                    yield a, b

    def _limb(self, chain: list[int]) -> _Limb | None:
        bones = np.linalg.norm(np.diff(self._places[chain], axis=0), axis=1)
        if len(bones) > 1 and bones[0] < GIRDLE * bones[1]:
            chain = chain[1:]
        ball, places = self._places[chain[0]], self._places[chain]
        cloud = np.vstack([places, *(self._clouds[joint] for joint in chain)])
        tip = cloud[np.linalg.norm(cloud - ball, axis=1).argmax()]
        length, reach = float(np.linalg.norm(tip - ball)), np.linalg.norm(places - ball, axis=1)
        if len(chain) < 2 or length < SHORTEST_LIMB * self._size:
            return None
        hinge = 1 + int(np.abs(reach[1:] - MIDWAY * length).argmin())
        ends = dict(
            zip(chain[hinge + 1 :], abs(reach[hinge + 1 :] - 2 * reach[hinge]), strict=True)
        )
        end = min(ends, key=ends.__getitem__, default=None)
        volume = float((principal(cloud)[2] + 0.01 * self._size).prod())
        return _Limb(chain[0], chain[hinge], end, tip, length, volume)

    def _chain(self, joint: int) -> list[int]:
        """The longest line of parts from this one down."""
        return [joint, *max(map(self._chain, self._below[joint]), key=len, default=[])]

    def _path(self, joint: int) -> list[int]:
        """From this part up to the root."""
        return [joint, *self._path(self._above[joint])] if joint >= 0 else []


def _unit(vector: Array) -> Array:
    return vector / (float(np.linalg.norm(vector)) + TINY)


def _each_turn(axes: Array, turns: Array) -> Array:
    """(turns, 3, 3) for one frame, and rotation vectors as rows."""
    return np.moveaxis(turned(axes[..., None], turns.T), -1, 0)
