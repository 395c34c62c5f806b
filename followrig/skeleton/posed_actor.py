"""The visible Actor: a copy of the driver, with every joint under our control."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, compress, count
from typing import cast

import numpy as np
from panda3d.core import (
    AnimChannelMatrixDynamic,
    BoundingSphere,
    CharacterJoint,
    LMatrix4f,
    LPoint3f,
    NodePath,
    PandaNode,
    PartBundle,
    PartGroup,
)

from followrig.base.compiled import COMPILED
from followrig.base.spatial import Array, Indices, compose, relative
from followrig.bullet.pictures import is_finite
from followrig.bullet.transfer import UNKNOWN, net_matrix, read_poses, run, write_poses
from followrig.skeleton.skeleton import Skeleton

BOUNDS = 3.0
"""Sizes from the anchor that no limb can pass, even stretched out from a curled rest pose."""
UNMOVED = 1e-9
"""A joint that changes by less is not written again."""
_TOP = NodePath()


class PosedActor:
    def __init__(self, driver: Skeleton, root: NodePath) -> None:
        self.driver = driver
        self._was_hidden = driver.actor.is_hidden()
        self.actor = driver.copy_actor()
        # Beside the driver it has the same lights and shaders.
        self.actor.reparent_to(driver.actor.get_parent() if driver.actor.has_parent() else root)
        self.actor.set_transform(NodePath(), driver.actor.get_net_transform())
        self.actor.show()
        driver.actor.hide()
        # Unseen, it need not keep to whole frames, which saves updating it twice.
        self._stepped = [p.bundle for p in driver.parts if not p.bundle.get_frame_blend_flag()]
        for bundle in self._stepped:
            bundle.set_frame_blend_flag(True)
        self.path = NodePath(self.actor)
        self._skeleton = Skeleton(self.actor)
        self.channels: list[tuple[int, AnimChannelMatrixDynamic]] = []
        """What each joint takes its local matrix from, at every level of detail."""
        parts = [p for level in self.actor.getPartBundleDict().values() for p in level.values()]
        self._characters: list[NodePath] = [part.partBundleNP for part in parts]
        self._free_parts()
        self.bundles = list(dict.fromkeys(part.getBundle() for part in parts))
        self._control()
        self.sliders = [
            pair
            for theirs, ours in zip(driver.parts, self._skeleton.parts, strict=True)
            for pair in zip(theirs.sliders, ours.sliders, strict=True)
        ]
        """The driver's morph sliders, each with its copy."""
        self.bases = read_poses(self._base(part) for part in driver.tops.values())
        """(4, 3, top joints) what each top joint hangs from, in the Actor's frame."""
        self.anchored: tuple[int, LPoint3f] | None = None
        """A joint, and the point of the Actor that stays on it. Else it is on the driver."""
        for path in self._characters:
            bounds = BoundingSphere()
            bounds.extend_by(cast(BoundingSphere, path.node().get_bounds()))
            if not (bounds.is_empty() or bounds.is_infinite()):
                # A node's own bounds are given before its transform, and read after it.
                bounds.xform(path.get_transform().get_inverse().get_mat())
                _enclose(path, bounds.get_center(), BOUNDS * bounds.get_radius())

    def anchor(self, joint: int, centre: LPoint3f, size: float) -> None:
        """The joint is now at `centre`."""
        point = self.driver.actor.get_relative_point(NodePath(), centre)
        self.anchored = joint, point
        self.path.set_transform(NodePath(), self.driver.actor.get_net_transform())
        for path in self._characters:
            scales = np.linalg.svd(np.array(path.get_mat(NodePath()))[:3, :3], compute_uv=False)
            radius = BOUNDS * size / float(scales.min())
            _enclose(path, path.get_relative_point(self.path, point), radius)

    def close(self) -> None:
        if not self.actor.is_empty():
            self.actor.cleanup()
        self.path.detach_node()
        for bundle in self._stepped:
            bundle.set_frame_blend_flag(False)
        if not (self.driver.actor.is_empty() or self._was_hidden):
            self.driver.actor.show()

    def _free_parts(self) -> None:
        """A part that is attached to a joint of another would be moved twice."""
        for path in self._characters:
            outer = [other for other in self._characters if other.is_ancestor_of(path)]
            if len(outer) > 1:
                path.wrt_reparent_to(min(outer, key=NodePath.get_num_nodes).get_parent())

    def _control(self) -> None:
        numbers = count()
        for part in self._skeleton.parts:
            own = list(zip(part.joints, numbers, strict=False))
            self.channels += [(number, _channel(joint)) for joint, number in own]
            levels = self.actor.getPartBundleDict().values()
            bundles = (level[part.name].getBundle() for level in levels if part.name in level)
            for bundle in dict.fromkeys(bundles):
                for joint, number in own if bundle != part.bundle else ():
                    twin: PartGroup = bundle.find_child(joint.name)
                    if isinstance(twin, CharacterJoint):
                        self.channels.append((number, _channel(twin)))

    def place(self, anchor: list[float]) -> LMatrix4f:
        """Move its own node, which takes its bounds along, given where its anchor joint is."""
        matrix = net_matrix(self.driver.actor) if self.driver.alive else UNKNOWN
        if not is_finite(matrix):
            matrix = LMatrix4f(net_matrix(self.path))
        if self.anchored:
            matrix.set_row(3, LPoint3f(*anchor) - matrix.xform_vec(self.anchored[1]))
        self.path.set_mat(_TOP, matrix)
        return matrix

    def _base(self, index: int) -> LMatrix4f:
        part = self._skeleton.parts[index]
        return part.bundle.get_root_xform() * part.character.get_mat(self.path)


@dataclass(frozen=True, slots=True)
class ChannelTable:
    """The channels of some Actors, side by side."""

    channels: list[AnimChannelMatrixDynamic]
    joints: Indices
    parents: Indices
    """Of each one's joint. That of a top joint is a base, and those count on from the joints."""
    owners: Indices
    """Each one's Actor."""
    written: Array
    """(4, 3, channels) the local poses that they were last given."""
    bases: Array
    base_owners: Indices


class PoseWriter:
    """Poses some visible Actors in one pass, and leaves alone what has not moved."""

    def __init__(self, actors: Sequence[PosedActor]) -> None:
        self._actors = actors
        *starts, end = 0, *accumulate(len(actor.driver.joints) for actor in actors)
        each = list(zip(starts, actors, strict=True))
        self._anchors = np.array([s + (a.anchored[0] if a.anchored else 0) for s, a in each])
        parents = np.concatenate([np.add(a.driver.parents, start) for start, a in each])
        tops = [start + top for start, actor in each for top in actor.driver.tops]
        parents[tops] = end + np.arange(len(tops))
        joints = np.array([start + joint for start, actor in each for joint, _ in actor.channels])
        self._table = ChannelTable(
            channels=[channel for actor in actors for _, channel in actor.channels],
            joints=joints,
            parents=parents[joints],
            owners=np.repeat(range(len(actors)), [len(actor.channels) for actor in actors]),
            written=np.full((4, 3, len(joints)), np.inf),
            bases=np.concatenate([actor.bases for actor in actors], -1),
            base_owners=np.repeat(range(len(actors)), [len(a.driver.tops) for a in actors]),
        )

    def write(self, joints: Array) -> None:
        """`joints` is (4, 3, n) in world space."""
        anchors = joints[3].take(self._anchors, -1).T.tolist()
        frames = read_poses(list(map(PosedActor.place, self._actors, anchors)))
        posed = write_moved(self._table, joints, frames)
        for number, actor in enumerate(self._actors):
            for slider, copy in actor.sliders:
                copy.apply_freeze_scalar(slider.get_value())
            if number in posed or actor.sliders:
                run(map(PartBundle.force_update, actor.bundles))


def write_moved(table: ChannelTable, joints: Array, frames: Array) -> set[int]:
    """Set the channels whose joints have moved on their parents, and give their Actors' numbers.
    `frames` are the poses of the Actors' own nodes."""
    bases = compose(table.bases, frames.take(table.base_owners, -1))
    above = np.concatenate([joints, bases], -1).take(table.parents, -1)
    local = relative(joints.take(table.joints, -1), above)
    change = local - table.written
    moved = np.einsum("ijn,ijn->n", change, change) > UNMOVED**2
    np.copyto(table.written, local, where=moved)
    channels = compress(table.channels, moved.tolist())
    run(map(AnimChannelMatrixDynamic.set_value, channels, write_poses(local.compress(moved, -1))))
    return set(table.owners[moved].tolist())


def _channel(joint: CharacterJoint) -> AnimChannelMatrixDynamic:
    """Take control of a joint. Once the channel is given a value, it ignores the node."""
    joint.apply_control(PandaNode(joint.name))
    return cast(AnimChannelMatrixDynamic, joint.get_forced_channel())


def _enclose(character: NodePath, centre: LPoint3f, radius: float) -> None:
    """Panda3D's own bounds stay around the rest pose, wherever the joints take the skin."""
    character.node().set_bounds(BoundingSphere(centre, radius))
    character.node().set_final(True)


if COMPILED:
    from followrig.skeleton._posed_actor import write_moved
