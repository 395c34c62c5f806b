"""The visible Actor: a copy of the driver, with every joint under our control."""

from collections.abc import Sequence
from itertools import accumulate, compress
from typing import cast

import numpy as np
from panda3d.core import (
    BoundingSphere,
    CharacterJoint,
    LMatrix4f,
    LPoint3f,
    NodePath,
    PandaNode,
    PartBundle,
    PartGroup,
)

from followrig.base.spatial import Array, compose, relative, to_world
from followrig.bullet.transfer import net_matrix, read_poses, run, write_poses, write_transforms
from followrig.skeleton.skeleton import Skeleton

BOUNDS = 3.0
"""Sizes from the anchor that no limb can pass, even stretched out from a curled rest pose."""
_UNMOVED = 1e-9
"""A joint that changes by less is not written again."""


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
        self.handles = [PandaNode(name) for name in driver.names]
        """A joint takes its local transform from its handle."""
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
        handles = iter(self.handles)
        for part in self._skeleton.parts:
            own = list(zip(part.joints, handles, strict=False))
            for joint, handle in own:
                joint.apply_control(handle)
            for level in self.actor.getPartBundleDict().values():
                bundle = level[part.name].getBundle() if part.name in level else part.bundle
                for joint, handle in own if bundle != part.bundle else ():
                    twin: PartGroup = bundle.find_child(joint.name)
                    if isinstance(twin, CharacterJoint):
                        twin.apply_control(handle)

    def _base(self, index: int) -> LMatrix4f:
        part = self._skeleton.parts[index]
        return part.bundle.get_root_xform() * part.character.get_mat(self.path)


class PoseWriter:
    """Poses some visible Actors in one pass, and leaves alone what has not moved."""

    def __init__(self, actors: Sequence[PosedActor]) -> None:
        self._actors = actors
        self._starts = [0, *accumulate(len(actor.handles) for actor in actors)][:-1]
        each = list(zip(self._starts, actors, strict=True))
        self._parents = np.concatenate([np.add(a.driver.parents, start) for start, a in each])
        self._tops = [start + top for start, actor in each for top in actor.driver.tops]
        self._top_actors = np.repeat(range(len(actors)), [len(a.driver.tops) for a in actors])
        self._bases = np.concatenate([actor.bases for actor in actors], -1)
        self._handles = [handle for actor in actors for handle in actor.handles]
        anchors = {n: (start, *a.anchored) for n, (start, a) in enumerate(each) if a.anchored}
        self._anchored = list(anchors)
        self._anchor_joints = [start + joint for start, joint, _ in anchors.values()]
        self._anchor_points = np.array([tuple(point) for _, _, point in anchors.values()]).T
        self._local = np.full((4, 3, len(self._handles)), np.inf)

    def write(self, joints: Array) -> None:
        """`joints` is (4, 3, n) in world space."""
        frames = self._place(joints)
        above = joints.take(self._parents, -1)
        above[..., self._tops] = compose(self._bases, frames.take(self._top_actors, -1))
        local = relative(joints, above)
        moved = np.abs(local - self._local).max((0, 1)) > _UNMOVED
        np.copyto(self._local, local, where=moved)
        write_transforms(list(compress(self._handles, moved.tolist())), local.compress(moved, -1))
        posed = np.logical_or.reduceat(moved, self._starts).tolist()
        for actor, changed in zip(self._actors, posed, strict=True):
            for slider, copy in actor.sliders:
                copy.apply_freeze_scalar(slider.get_value())
            if changed or actor.sliders:
                run(map(PartBundle.force_update, actor.bundles))

    def _place(self, joints: Array) -> Array:
        """Move each Actor's own node, which takes its bounds along. Returns (4, 3, actors)."""
        drivers = (
            actor.driver.actor if actor.driver.alive else actor.path for actor in self._actors
        )
        frames = read_poses(map(net_matrix, drivers))
        for number in np.flatnonzero(~np.isfinite(frames).all((0, 1))).tolist():
            frames[..., [number]] = read_poses([net_matrix(self._actors[number].path)])
        if self._anchored:
            offsets = to_world(self._anchor_points, frames[..., self._anchored])
            frames[3][:, self._anchored] = joints[3].take(self._anchor_joints, -1) - offsets
        top = NodePath()
        for actor, matrix in zip(self._actors, write_poses(frames), strict=True):
            actor.path.set_mat(top, matrix)
        return frames


def _enclose(character: NodePath, centre: LPoint3f, radius: float) -> None:
    """Panda3D's own bounds stay around the rest pose, wherever the joints take the skin."""
    character.node().set_bounds(BoundingSphere(centre, radius))
    character.node().set_final(True)
