"""Makes a ragdoll's `Physique`, from its skeleton's anatomy and its own parts."""

from typing import Protocol

import numpy as np

from followrig.base.axes import BLENDER
from followrig.base.spatial import Array, to_matrices
from followrig.base.turns import onto_axes
from followrig.base.vectors import as_vector, xyz
from followrig.bullet.coordinates import game_axes
from followrig.collision.barriers import Hull
from followrig.ragdoll.balance.physique import Member, Physique, Segment
from followrig.ragdoll.state import PartSettings
from followrig.skeleton.limbs.anatomy import Anatomy, Limb

SOLE = 0.04
"""Legs above a foot's lowest point, within which its collider counts as sole."""


class Built(Protocol):
    """What is read of an `Articulation`."""

    names: list[str]
    parents: list[int]
    joint_numbers: list[int]
    owners: list[int]
    settings: PartSettings
    hulls: list[Hull]
    inertias: list[float]


def measure(ragdoll: Built, anatomy: Anatomy, scale: float) -> Physique | None:
    """None unless it has legs to stand on, each with a part for its thigh and one for its shin."""
    return _Measuring(ragdoll, anatomy, scale).physique() if len(anatomy.legs) > 1 else None


class _Measuring:
    def __init__(self, ragdoll: Built, anatomy: Anatomy, scale: float) -> None:
        self._ragdoll, self._anatomy, self._scale = ragdoll, anatomy, scale
        self._to_game = to = BLENDER.to(game_axes())
        forward, up = to.vector(anatomy.forward), to.vector(anatomy.up)
        self._to_body = np.array([np.cross(forward, up), forward, up]).T
        rest = to.transform(to_matrices(anatomy.rest))[..., :3] @ self._to_body
        self._axes: Array = rest[ragdoll.joint_numbers, :3]
        self._joints: Array = rest[ragdoll.joint_numbers, 3] * scale
        self._centres = self._joints + np.einsum("in,nij->nj", ragdoll.settings.centre, self._axes)
        self._segments: list[Segment] = []
        for part in range(len(ragdoll.names)):
            self._segments.append(self._segment(part))

    def physique(self) -> Physique | None:
        anatomy, segments, masses = self._anatomy, self._segments, self._ragdoll.settings.mass
        legs = [leg for limb in anatomy.legs if (leg := self._member(limb, stands=True))]
        if len(legs) < len(anatomy.legs):
            return None
        arms = [arm for limb in anatomy.arms if (arm := self._member(limb, stands=False))]
        tops = [segments.index(member.uppers[0]) for member in legs + arms]
        trunk = sorted({part for top in tops for part in self._path(top)[:-1]})
        head = [] if anatomy.head is None else self._path(self._ragdoll.owners[anatomy.head])
        neck = [segments[part] for part in head if part not in trunk]
        body = Physique(segments, legs, arms, [segments[part] for part in trunk], neck)

        centre, soles = masses @ self._centres / body.mass, np.array([[*leg.tip] for leg in legs])
        body.leg = float(np.mean([leg.root.z - leg.tip.z for leg in legs]))
        body.height = float(centre[2] - soles[:, 2].mean())
        if min(body.leg, body.height) <= 0:
            return None
        above = [p for p in range(len(segments)) if not set(self._path(p)) & {*tops[: len(legs)]}]
        spread = np.square(self._centres[above] - centre).sum(1)
        body.inertia = float(masses[above] @ spread + sum(segments[p].inertia for p in above))
        middle = soles.mean(0) if body.biped else centre
        for number, (leg, home) in enumerate(zip(legs, soles - middle, strict=True)):
            leg.home = xyz(home[0], 0.0 if body.biped else home[1], 0.0)
            leg.group = (number + number // 2) % 2  # An animal trots.
            for segment in leg.ends or leg.lowers:
                segment.leg = number
        for arm in arms:
            for segment in arm.uppers + arm.lowers + arm.ends:
                segment.arm = True
        for member in legs + arms:
            member.side = 1.0 if member.root.x > soles[:, 0].mean() else -1.0
        return body

    def _segment(self, part: int) -> Segment:
        ragdoll, settings, axes = self._ragdoll, self._ragdoll.settings, self._axes
        parent = ragdoll.parents[part]
        segment = Segment(
            self._segments[parent] if part else None,
            float(settings.mass[part]),
            ragdoll.inertias[part],
            onto_axes(*map(as_vector, axes[part])),
            as_vector(settings.centre[:, part]),
        )
        segment.own_x = as_vector(settings.own_x[:, part] @ axes[part])
        segment.parent_z = as_vector(settings.parent_z[:, part] @ axes[parent])
        return segment

    def _member(self, limb: Limb, *, stands: bool) -> Member | None:
        ragdoll, joints = self._ragdoll, self._joints
        upper, hinge, last = (ragdoll.owners[j] for j in (limb.upper, limb.hinge, limb.last))
        path = self._path(last)
        if not (upper in path[1:] and hinge in path and upper != hinge):
            return None
        beyond = [part for part in range(len(joints)) if last in self._path(part)]
        tip = self._in_body(limb.tip) * self._scale
        sole, half_length = self._sole(beyond, joints[upper, 2]) if stands else (tip, 0.0)
        if last == hinge:
            lowers, ends, ankle = beyond, [], sole
        else:
            lowers, ends, ankle = path[path.index(hinge) : -1], beyond, joints[last]
        uppers = path[path.index(upper) : path.index(hinge)]
        bones = [[self._segments[part] for part in bone] for bone in (uppers, lowers, ends)]
        if not stands:
            bones[2] = bones[2][:1]  # What a hand holds goes on with the clip.
        places = joints[upper], joints[hinge], ankle, sole if stands else ankle
        axis = self._to_game.spin(limb.axis @ self._anatomy.rest[:3, :, limb.upper]) @ self._to_body
        member = Member(bones[0], bones[1], bones[2], [*map(as_vector, places)], as_vector(axis))
        member.half_length = half_length
        return member

    def _sole(self, parts: list[int], hip: float) -> tuple[Array, float]:
        """The middle of the underside of a foot's colliders, and half of its length."""
        hulls = [(self._ragdoll.hulls[part], part) for part in parts]
        points = np.vstack(
            [h.points @ self._axes[p] + self._centres[p] - (0, 0, h.radius) for h, p in hulls]
        )
        floor = points[:, 2].min()
        sole = points[points[:, 2] <= floor + SOLE * abs(hip - floor)]
        middle = (sole.min(0) + sole.max(0)) / 2
        return np.array([middle[0], middle[1], floor]), float(np.ptp(sole[:, 1])) / 2

    def _in_body(self, point: Array) -> Array:
        placed: Array = self._to_game.vector(point) @ self._to_body
        return placed

    def _path(self, part: int) -> list[int]:
        """From the root part to this one."""
        return [*self._path(self._ragdoll.parents[part]), part] if part >= 0 else []
