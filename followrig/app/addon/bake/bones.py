"""The take of an armature: what physics adds to the pose of each bone.

A bone's stand-in turns and moves it from its own pose, so the animator's later keys and NLA layers
show on top of the bake. That fails where a bone's own pose depends on others that physics moved,
as with IK. Such a bone is *pinned*: its stand-in replaces its pose.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from mathutils import Matrix

from followrig.app.addon.bake import muting, showing
from followrig.app.addon.bake.result import Outcome
from followrig.app.addon.bake.stand_ins import keys_of, stand_in
from followrig.app.addon.jobs import Headway, Work
from followrig.app.addon.shot.matrices import (
    STILL,
    blended,
    inverse,
    parts,
    sizes,
    turned,
)
from followrig.app.addon.shot.sampling import Numbers, Samples
from followrig.base.thinning import Lever, distance, thin
from followrig.base.transforms import Track, compose, unflipped

_FLESH = 0.1
"""Metres of skin that a bone is taken to carry beyond its tail."""
_UNMOVED = 5e-5
"""Metres. Less is the rounding of the way through the file."""


class BakedBones:
    def __init__(self, obj: Any, outcome: Outcome) -> None:
        self._obj, self._outcome, self._name = obj, outcome, obj.name_full
        bones = (bone for bone in obj.pose.bones if (self._name, bone.name) in outcome)
        self._bones = sorted(bones, key=lambda bone: len(bone.parent_recursive))
        self._wanted: dict[Any, Track] = {}
        """By bone, its pose relative to its parent and its rest pose."""
        self._changes: dict[Any, Track] = {}
        """The same less its own pose, for the bones that physics moved."""
        self._pinned: set[Any] = set()
        self._levers = self._measure()

    def solve(self) -> Work[None]:
        outcome, poses, reached = self._outcome, self._simulated_poses(), dict[Any, Numbers]()
        for done, bone in enumerate(self._bones):
            own = local_track(bone, outcome.keyed)
            pose, above = poses[bone], reached.get(bone.parent)
            wanted = _bone_parts(_converted(bone, pose, above, invert=True))
            if bone.bone.use_connect:
                wanted = own[0], wanted[1], wanted[2]
            if distance(wanted, own, self._levers[bone]).max() > _UNMOVED:
                # Its children make up for any shear that it cannot have.
                pose = _converted(bone, compose(*wanted), above, invert=False)
                wanted = blended(own, wanted, outcome.weights)
                turns = unflipped(turned(own[1] * (-1, -1, -1, 1), wanted[1]))
                scales = np.divide(wanted[2], own[2], out=np.ones_like(own[2]), where=own[2] != 0)
                self._changes[bone] = self._cleaned(bone, (wanted[0] - own[0], turns, scales))
            reached[bone], self._wanted[bone] = pose, wanted
            yield Headway("Keying", done / len(self._bones))

    def points(self) -> dict[str, Numbers]:
        """Of each bone that shapes the skin or that physics moved, (4, n) in its own space: its
        head, and its tail unless that is another's head."""
        return {
            bone.name: np.array([(0, 0, 0, 1), (0, bone.bone.length * (not child), 0, 1)]).T
            for bone in self._bones
            for child in [_connected(bone)]
            if bone.bone.use_deform or (bone in self._changes and not child)
        }

    def take(self, scene: Any, tolerance: float) -> showing.Take:
        frames, when, pauses = self._outcome.frames, self._outcome.when, []
        chains = dict(ik_chains(self._obj))
        while touched := [c for c in chains if chains[c] & {*self._changes, *self._pinned}]:
            for bone, constraint in touched:
                self._pinned |= chains.pop((bone, constraint)) & self._wanted.keys()
                pauses.append(showing.Pause(bone.name, constraint.name, when))
        tracks = {
            bone: self._wanted[bone] if bone in self._pinned else self._changes[bone]
            for bone in self._bones
            if bone in self._pinned or bone in self._changes
        }
        parents = {b: next((p for p in b.parent_recursive if p in tracks), None) for b in tracks}
        kept = thin(frames, tracks, parents, self._levers, tolerance, slerp=False, rest=STILL)
        overrides = []
        for bone, track in tracks.items():
            rows, adds = kept[bone], bone not in self._pinned
            if len(rows) or not adds:
                keys = keys_of(track, rows) if len(rows) else STILL
                holder = stand_in(scene, f"{self._obj.name} {bone.name}", frames[rows], keys)
                overrides.append(showing.Override(bone.name, holder, when, adds))
        return showing.Take(overrides, pauses)

    def pin(self, astray: list[str], shown: Samples, tolerance: float) -> bool:
        """Pins the bones, at or above those named, that are off by their own doing. Any?"""
        bones = (self._obj.pose.bones[name] for name in astray)
        suspects = {above for bone in bones for above in (bone, *bone.parent_recursive)}
        before = len(self._pinned)
        for bone in suspects & self._wanted.keys() - self._pinned:
            found = local_track(bone, shown)
            if distance(self._wanted[bone], found, self._levers[bone]).max() > tolerance + _UNMOVED:
                self._pinned.add(bone)
        return len(self._pinned) > before

    def _simulated_poses(self) -> dict[Any, Numbers]:
        """In the armature's space. Blender holds a Connected bone on its parent's tail, so that
        parent stretches to meet it, or if it has no skin, goes along."""
        inward = inverse(self._outcome.world((self._name, "")))
        poses = {b: inward @ self._outcome.world((self._name, b.name)) for b in self._bones}
        for bone in reversed(self._bones):
            if (child := _connected(bone)) in poses:
                pose, length = poses[bone], bone.bone.length
                gap = poses[child][..., 3] - pose @ (0, length, 0, 1)
                if bone.bone.use_deform:
                    pose[..., 1] += gap / length
                else:
                    pose[..., 3] += gap
        return poses

    def _cleaned(self, bone: Any, change: Track) -> Track:
        """Rounding needs no curves."""
        lever, kept = self._levers[bone], list(change)
        for part, metres in (0, lever.unit), (2, lever.reach):
            if abs(change[part] - STILL[part]).max() * metres < _UNMOVED / 2:
                kept[part] = STILL[part].repeat(len(change[part]), 0)
        return kept[0], kept[1], kept[2]

    def _measure(self) -> dict[Any, Lever]:
        unit, keyed = self._outcome.unit, self._outcome.keyed
        worlds = {bone: keyed.world((self._name, bone.name)) * unit for bone in self._bones}
        scales = {bone: float(sizes(world).max()) for bone, world in worlds.items()}
        reaches = {bone: bone.bone.length * scales[bone] + _FLESH for bone in self._bones}
        for bone in reversed(self._bones):
            if bone.parent in worlds:
                arm = np.linalg.norm((worlds[bone] - worlds[bone.parent])[:, :3, 3], axis=1).max()
                reaches[bone.parent] = max(reaches[bone.parent], float(arm) + reaches[bone])
        top = float(sizes(keyed.worlds[self._name]).max()) * unit
        return {bone: Lever(scales.get(bone.parent, top), reaches[bone]) for bone in self._bones}


def local_track(bone: Any, samples: Samples) -> Track:
    """Its pose relative to its parent and its rest pose."""
    name = bone.id_data.name_full
    above = bone.parent and samples.poses[name, bone.parent.name]
    return _bone_parts(_converted(bone, samples.poses[name, bone.name], above, invert=True))


def ik_chains(obj: Any) -> Iterator[tuple[tuple[Any, Any], set[Any]]]:
    """Each IK constraint that is on, with its bone, and the bones that it turns."""
    data = obj.animation_data
    for bone in obj.pose.bones:
        for constraint in bone.constraints:
            if constraint.type not in ("IK", "SPLINE_IK"):
                continue
            # A pause would replace the animator's own driver.
            driver = data and data.drivers.find(constraint.path_from_id("mute"))
            if muting.is_ours(driver) if driver else not constraint.mute:
                line = [bone, *bone.parent_recursive][not getattr(constraint, "use_tail", 1) :]
                yield (bone, constraint), {*line[: constraint.chain_count or None]}


def _connected(bone: Any) -> Any:
    return next((child for child in bone.children if child.bone.use_connect), None)


def _bone_parts(matrices: Numbers) -> Track:
    """Under a stretched parent a bone would need shear. It does without, but keeps its tail."""
    square = matrices.copy()
    x, y, z = (square[:, :3, axis] for axis in range(3))
    for axis, other in (x, y), (z, y), (z, x):
        axis -= other * ((axis * other).sum(1) / ((other**2).sum(1) + 1e-30))[:, None]
    return parts(square)


def _converted(bone: Any, matrices: Numbers, above: Numbers | None, *, invert: bool) -> Numbers:
    """From a bone's local space to its armature's, or back, given its parent's pose."""
    convert, rest, found = bone.bone.convert_local_to_pose, bone.bone.matrix_local, []
    for row, matrix in enumerate(matrices.tolist()):
        parent = {}
        if above is not None:
            parent["parent_matrix"] = Matrix(above[row].tolist())
            parent["parent_matrix_local"] = bone.parent.bone.matrix_local
        found.append([axis[:] for axis in convert(Matrix(matrix), rest, invert=invert, **parent)])
    return np.array(found)
