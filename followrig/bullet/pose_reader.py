"""Reads the world poses of many NodePaths, and notices when any is moved within the graph.

A net transform costs three times what a local one does, and most nodes share their parent. So
each parent is looked at once, and tells by its list of children whether any has come or gone.
"""

from collections.abc import Iterable, Sequence
from itertools import compress

import numpy as np
from panda3d.core import NodePath, PandaNode, TransformState

from followrig.base.compiled import COMPILED
from followrig.base.spatial import IDENTITY, Array, Indices, compose
from followrig.bullet.scene_graph import CHECK_STEPS
from followrig.bullet.transfer import (
    UNKNOWN,
    read_body_poses,
    read_poses,
    read_rigid_poses,
    reordered,
)

_NO_POSES = np.empty((4, 3, 0))


class PoseReader:
    def __init__(self, paths: Sequence[NodePath] = (), *, simulated: bool = False) -> None:
        self._simulated = simulated
        """Moving a rigid body's parent moves only its picture, until Bullet's next step."""
        self._in_bullet = simulated and COMPILED
        """Whether Bullet's own poses are read, to which the graph makes no difference."""
        self.paths: list[NodePath] = []
        self.nodes: list[PandaNode] = []
        self._families: Indices = np.empty(0, np.intp)
        """Each path's place in `_parents`, or -1 for one that has no parent."""
        self._parents: list[NodePath] = []
        self._loose: list[NodePath] = []
        self._marks: list[tuple[object, ...]] = []
        self._frames: list[TransformState] = []
        self._frame_poses: Array | None = None
        """(4, 3, paths) of their parents, or None if all are the identity."""
        self._locals: list[TransformState] = []
        self._poses = _NO_POSES
        self._looks = 0
        self.rigid = True
        """Whether the poses that were last read are known to have no scale or shear."""
        self.rearrange(paths, np.arange(len(paths)))

    def rearrange(self, new: Sequence[NodePath], order: Indices) -> None:
        """Add paths at the end, then keep those at the places `order`, in that order."""
        known = len(self.paths)
        self.paths = reordered([*self.paths, *new], order)
        self.nodes = reordered([*self.nodes, *map(NodePath.node, new)], order)
        self._families = np.append(self._families, np.full(len(new), -1))[order]
        self._adopt(np.flatnonzero(order >= known).tolist())

    def rehomed(self) -> list[int]:
        """The places of the paths that have had a change of ancestors since the last call."""
        if self._in_bullet:
            return []
        marks = list(map(_mark, self._parents))
        self._looks += 1
        # Marks can miss a swap of children of different sort orders, so now and then look at all.
        thorough = self._looks % (8 * CHECK_STEPS) == 0
        if marks == self._marks and not thorough and not any(map(NodePath.has_parent, self._loose)):
            return []
        shaken = [new[0] != old[0] for new, old in zip(marks, self._marks, strict=True)] + [False]
        parents, self._marks = [*self._parents, NodePath()], marks
        changed = [
            place
            for place, family in enumerate(self._families.tolist())
            if shaken[family] or self.paths[place].get_parent() != parents[family]
        ]
        if changed:
            self._adopt(changed)
        return changed

    def read(self) -> Array:
        """(4, 3, paths), NaN where a transform is broken. Unless they are simulated, it is the same
        array while none moves."""
        if self._in_bullet:
            return read_body_poses(self.nodes)  # type: ignore[arg-type]
        states = map(PandaNode.get_transform, self.nodes)
        if self._simulated:
            poses = self._convert(states, plain=True)
            self._read_frames()
            return poses
        self._read_frames()
        if (listed := list(states)) != self._locals:
            poses = self._convert(listed, plain=_are_plain(listed))
            # Holding on to states keeps Panda3D from recycling them, so only still ones are kept.
            still = np.array_equal(poses, self._poses)
            self._locals, self._poses = (listed, self._poses) if still else ([], poses)
        return self._poses

    def _read_frames(self) -> None:
        frames = list(map(_frame, self._parents))
        if frames != self._frames:
            self._set_frames(frames)

    def _convert(self, states: Iterable[TransformState], *, plain: bool) -> Array:
        self.rigid = plain and self._frame_poses is None
        poses = (
            read_rigid_poses(states) if plain else read_poses(map(TransformState.get_mat, states))
        )
        if self._frame_poses is None:
            return poses
        with np.errstate(invalid="ignore"):
            return compose(poses, self._frame_poses)

    def _adopt(self, places: Sequence[int]) -> None:
        """Find these paths' parents, and forget the parents that have no path left."""
        known = {parent: family for family, parent in enumerate(self._parents)}
        for place in places:
            parent = self.paths[place].get_parent()
            if parent.is_empty():
                self._families[place] = -1
                continue
            self._families[place] = family = known.setdefault(parent, len(known))
            if family == len(self._parents):
                self._parents.append(parent)
                self._marks.append(_mark(parent))
                self._frames.append(_frame(parent))
        used = np.bincount(self._families + 1, minlength=len(self._parents) + 1)[1:] > 0
        self._families = np.append(np.cumsum(used) - 1, -1)[self._families]
        self._parents = list(compress(self._parents, used))
        self._marks = list(compress(self._marks, used))
        self._loose = [self.paths[place] for place in np.flatnonzero(self._families < 0)]
        self._set_frames(list(compress(self._frames, used)))
        self._poses = _NO_POSES

    def _set_frames(self, frames: list[TransformState]) -> None:
        self._frames, self._locals, self._frame_poses = frames, [], None
        if not all(frame.is_identity() for frame in frames):
            poses = read_poses(
                UNKNOWN if frame.is_invalid() else frame.get_mat() for frame in frames
            )
            self._frame_poses = np.concatenate([poses, IDENTITY], -1).take(self._families, -1)


def _are_plain(states: list[TransformState]) -> bool:
    """Whether position and rotation are all there is to each."""
    return (
        all(map(TransformState.components_given, states))
        and all(map(TransformState.has_identity_scale, states))
        and not any(map(TransformState.has_nonzero_shear, states))
    )


def _mark(parent: NodePath) -> tuple[object, ...]:
    """Changes when the parent joins another graph, or its children change: new ones go last."""
    count = parent.get_num_children()
    return parent.get_top(), count, parent.get_child(count - 1) if count else parent


def _frame(parent: NodePath) -> TransformState:
    try:
        return parent.get_net_transform()
    except AssertionError:  # Panda3D has met NaN.
        return TransformState.make_invalid()
