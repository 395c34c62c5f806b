"""Chooses a ragdoll's parts, colliders, masses and limits from a survey of its Actor."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from followrig.base.errors import FollowRigError
from followrig.base.spatial import Array, Flags
from followrig.ragdoll.setup.colliders import bulk, hull_points, overlaps, principal
from followrig.ragdoll.setup.details import find_details
from followrig.ragdoll.setup.limits import fit_range
from followrig.ragdoll.setup.parts import PartSetup
from followrig.skeleton.limbs.anatomy import read_anatomy
from followrig.skeleton.limbs.ranges import natural_ranges
from followrig.skeleton.survey import Survey

# These lengths are shares of the rig's size: its longest side at rest.
TINY_BONE = 0.07
"""A bone that, with its vertices, spans less than this merges into its parent."""
ROUNDING = 0.009
"""The radius of a hull's corners."""
BONE_RADIUS = 0.035
"""Of the capsules on a skeleton with no mesh."""
NEAR = 0.004
"""Parts that come this close in any pose count as overlapping."""

LIGHTEST = 0.5
"""Of an equal share of the mass, the least that a part gets. Bullet's joints stretch when a light
body carries a heavy one."""
MARGIN, MARGIN_WITHOUT_CLIPS = 5.0, 30.0
"""Degrees."""
OVERLAP_SAMPLES = 200

Overrides = Mapping[int, Mapping[str, Any]]


class Fitting:
    """`overrides` holds checked choices by joint number, in the axes and units of the survey."""

    def __init__(self, survey: Survey, overrides: Overrides) -> None:
        self._poses, self._overrides = survey.poses, overrides
        self._names, self._parents, self._rest = survey.names, survey.parents, survey.poses[0]
        self._children: list[list[int]] = [[] for _ in self._parents]
        for joint, parent in enumerate(self._parents):
            if parent >= 0:
                self._children[parent].append(joint)
        self._order = [joint for joint, parent in enumerate(self._parents) if parent < 0]
        for joint in self._order:  # grows as it goes
            self._order += self._children[joint]

        self._meshed = any(len(cloud) for cloud in survey.clouds)
        self._clouds = list(survey.clouds) if self._meshed else self._bones()
        whole = np.vstack(self._clouds)
        self._box = whole.min(0), whole.max(0)
        self.size = float(np.ptp(whole, axis=0).max())
        if not self.size > 1e-9:
            raise FollowRigError(
                "the Actor has nothing to fit a ragdoll to: no skinned mesh, and its joints"
                f" ({', '.join(map(repr, self._names[:10]))}) are all at one point"
            )
        self._above = self._choose_parts()
        """Each part's joint, and its parent part's joint or -1. Parents come first."""
        self._colliders = {joint: self._collider(joint) for joint in self._above}
        for joint, chosen in overrides.items():
            if joint not in self._above and set(chosen) - {"body"}:
                raise FollowRigError(f"{self._names[joint]!r} has no body to apply {chosen!r} to")
        anatomy = read_anatomy(survey)
        self._volumes = {joint: bulk(*shape)[1] for joint, shape in self._colliders.items()}
        # What hangs from a hand is held, as a shield is, and its bulk is not the body's.
        hands = [arm.end for arm in anatomy.arms if arm.end is not None]
        held = [child for hand in hands for child in self._children[hand]]
        for joint in held:  # grows as it goes
            held += self._children[joint]
            self._volumes[joint] = 0.0
        natural = natural_ranges(anatomy, self._above)
        upright = np.ptp(whole, axis=0).argmax() == 2
        # With no legs it faces as glTF has characters face, or if it is long has its belly below.
        self._front = -np.eye(3)[1 if upright else 2]
        if anatomy.legs:
            self._front = anatomy.forward if anatomy.upright else -anatomy.up
        self._ranges = {
            joint: fit_range(self._relative(self._poses, joint), natural.get(joint), axes)
            for joint, parent in self._above.items()
            for axes in [self._rest[:3, :, parent]]
        }
        self._overlaps = self._overlapping(self._poses[:: 1 + len(self._poses) // OVERLAP_SAMPLES])

    def parts(self, present: Array, mass: float, margin: float | None) -> tuple[PartSetup, ...]:
        """Quick, as all that does not depend on the (4, 3, joints) `present` pose is done."""
        masses, passes = self._masses(mass), self._passes(present)
        return tuple(
            PartSetup(
                self._names[joint],
                self._names[parent] if parent >= 0 else None,
                masses[joint],
                *self._colliders[joint],
                *self._limits(joint, present, self._chosen(joint, "margin", margin)),
                passes[joint],
            )
            for joint, parent in self._above.items()
        )

    def front(self, joint: str) -> Array:
        """The way that the belly faces, in a joint's frame."""
        front: Array = self._rest[:3, :, self._names.index(joint)] @ self._front
        return front

    def _chosen(self, joint: int, key: str, default: Any = None) -> Any:
        return self._overrides.get(joint, {}).get(key, default)

    def _bones(self) -> list[Array]:
        """In place of vertices: each joint's own place, and its children's."""
        places = self._rest[3].T
        clouds = [places[[joint, *children]] for joint, children in enumerate(self._children)]
        # Joints that only lead from the origin to the hips are no part of the body.
        forks = [joint for joint in self._order if len(self._children[joint]) > 1]
        hips = max(forks, key=lambda joint: self._limb_count(joint) > 1, default=-1)
        if hips >= 0 and self._limb_count(hips) > 1:
            body = [hips]
            for joint in body:
                body += self._children[joint]
            for joint in set(self._order).difference(body):
                turns = np.ptp(self._poses[:, :3, :, joint], axis=0).max() > 1e-3
                if not turns:
                    clouds[joint] = np.empty((0, 3))
        return clouds

    def _limb_count(self, joint: int) -> int:
        return sum(bool(self._children[child]) for child in self._children[joint])

    def _choose_parts(self) -> dict[int, int]:
        kept: set[int] = set()
        details, wires = find_details(
            self._names, self._children, self._order, self._clouds, self.size
        )
        inner = {-1: False}  # whether it, or a joint above it, has vertices
        for joint in self._order:
            inner[joint] = inner[self._parents[joint]] or len(self._clouds[joint]) > 0
        for joint in reversed(self._order):
            cloud, parent = self._clouds[joint], self._parents[joint]
            ends = [child for child in self._children[joint] if child in kept and inner[joint]]
            bone = np.vstack([cloud, self._rest[3].T[[joint, *ends] if ends else []]])
            large = len(bone) > 0 and 2 * principal(bone)[2].max() >= TINY_BONE * self.size
            asked = set(self._overrides.get(joint, ())) - {"body"}
            if self._chosen(joint, "body", (large and joint not in details) or bool(asked)):
                kept.add(joint)
            elif parent >= 0 and joint not in wires:
                self._clouds[parent] = np.vstack([self._clouds[parent], cloud])
        if not kept:
            raise FollowRigError(
                "no joint has vertices or a bone to fit a body to; the Actor has"
                f" {len(self._names)} joints, such as {', '.join(map(repr, self._names[:10]))}"
            )
        nearest: dict[int, int] = {-1: -1}
        for joint in self._order:
            nearest[joint] = joint if joint in kept else nearest[self._parents[joint]]
        above = {joint: nearest[self._parents[joint]] for joint in self._order if joint in kept}
        # Several roots would fall apart, so the others hang on the biggest, or on a part of it
        # that is much nearer: the feet of a rig made for inverse kinematics hang on its shins.
        roots = [joint for joint, parent in above.items() if parent < 0]
        main = max(roots, key=lambda joint: (joint in above.values(), len(self._clouds[joint])))
        strays = [self._clouds[j] for j in self._order if self._parents[j] < 0 and j not in kept]
        self._clouds[main] = np.vstack([self._clouds[main], *strays])
        tree = {main: -1}
        for root in sorted(roots, key=lambda joint: joint != main):
            place = self._rest[3, :, root]
            gaps = {
                j: np.linalg.norm(self._clouds[j] - place, axis=1).min(initial=1e30) for j in tree
            }
            gaps[main] /= 2
            tree.setdefault(root, min(gaps, key=gaps.__getitem__))
            for joint, parent in above.items():
                if parent in tree:
                    tree.setdefault(joint, parent)
        return tree

    def _collider(self, joint: int) -> tuple[Array, float]:
        axes, origin = self._rest[:3, :, joint], self._rest[3, :, joint]
        cloud = self._clouds[joint] if len(self._clouds[joint]) else origin[None]
        if self._meshed:
            # A coarse mesh may give a bone one flat ring of vertices, so add the bone's own ends.
            ends = self._rest[3].T[[joint, *(j for j, p in self._above.items() if p == joint)]]
            centre, _, half = principal(cloud)
            near = np.linalg.norm(ends - centre, axis=1) < 2 * np.linalg.norm(half)
            thin = half.max() < TINY_BONE * self.size / 2
            cloud = np.vstack([cloud, ends[near | thin]])
        radius = self.size * (ROUNDING if self._meshed else BONE_RADIUS)
        rounding = self._chosen(joint, "radius", radius)
        fitted = hull_points((cloud - origin) @ axes.T, radius, inset=self._meshed)
        if self._meshed:
            # Rounding must not reach past the soles, or the character stands above its floor.
            low, high = self._box
            room = np.minimum(radius, (high - low) / 2)
            fitted = (np.clip(fitted @ axes + origin, low + room, high - room) - origin) @ axes.T
        return self._chosen(joint, "points", fitted), rounding

    def _masses(self, total: float) -> dict[int, float]:
        given = {j: self._chosen(j, "mass") for j in self._above if self._chosen(j, "mass")}
        others = [joint for joint in self._above if joint not in given]
        left = total - sum(given.values())
        if not others:
            return given
        if left <= 0:
            raise FollowRigError(
                f"the joints' own masses come to {total - left:g} kg,"
                f" which leaves nothing of the total of {total:g} kg for the other parts"
            )
        volumes = np.array([self._volumes[joint] for joint in others])
        shares = np.maximum(volumes / (volumes.sum() or 1), LIGHTEST / len(others))
        return given | dict(zip(others, (left * shares / shares.sum()).tolist(), strict=True))

    def _relative(self, poses: Array, joint: int) -> Array:
        """(..., 3, 3) a part's axes in the frame of its parent."""
        axes: Array = poses[..., :3, :, joint] @ poses[..., :3, :, self._above[joint]].swapaxes(
            -1, -2
        )
        return axes

    def _limits(
        self, joint: int, present: Array, margin: float | None
    ) -> tuple[Array, Array, Array]:
        if self._above[joint] < 0:
            return np.eye(3), np.eye(3), np.zeros((3, 2))
        if given := self._chosen(joint, "limits"):
            axes, limits = given
            return axes @ self._relative(self._rest, joint), axes, limits
        fitted = self._ranges[joint]
        if margin is None:
            known = len(self._poses) > 1 or fitted.natural is not None
            margin = MARGIN if known else MARGIN_WITHOUT_CLIPS
        limits = fitted.limits(self._relative(present, joint), margin)
        return fitted.on_parent, fitted.on_child, limits

    def _overlapping(self, poses: Array) -> Flags:
        colliders = list(self._colliders.values())
        return overlaps(colliders, poses[..., list(self._above)], NEAR * self.size)

    def _passes(self, present: Array) -> dict[int, tuple[str, ...]]:
        """For each part, the earlier parts that it passes through, besides its parent."""
        joints, through = list(self._above), self._overlaps | self._overlapping(present[None])
        for a, joint in enumerate(joints):
            for other, collides in self._chosen(joint, "collides", {}).items():
                pair = f"{self._names[joint]!r} and {self._names[other]!r}"
                if other not in self._above:
                    raise FollowRigError(f"collides names {pair}, but the second has no body")
                if collides and (self._above[joint] == other or self._above[other] == joint):
                    raise FollowRigError(f"{pair} are joined, so they cannot collide")
                b = joints.index(other)
                through[a, b] = through[b, a] = not collides
        return {
            joint: tuple(
                self._names[other]
                for b, other in enumerate(joints[:a])
                if through[a, b] and other != self._above[joint]
            )
            for a, joint in enumerate(joints)
        }
