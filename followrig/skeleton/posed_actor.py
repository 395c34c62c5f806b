"""The visible Actor: a copy of the driver, with every joint under our control."""

import numpy as np
from panda3d.core import (
    BoundingSphere,
    CharacterJoint,
    LMatrix4f,
    LPoint3f,
    NodePath,
    PandaNode,
    PartGroup,
)

from followrig.bullet.transfer import read_poses
from followrig.skeleton.skeleton import Skeleton

BOUNDS = 3.0
"""Sizes from the root part that no limb can pass, even stretched out from a curled rest pose."""


class PosedActor:
    def __init__(self, driver: Skeleton, root: NodePath, centre: LPoint3f, size: float) -> None:
        self._driver, self._was_hidden = driver.actor, driver.actor.is_hidden()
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
        self.matrix = LMatrix4f(self.path.get_mat(NodePath()))
        self.anchor = self.path.get_relative_point(NodePath(), centre)
        """The point of the Actor that stays on the root part's joint, which is now at `centre`."""
        self._enclose(size)

    def _enclose(self, size: float) -> None:
        """Panda3D's own bounds stay around the rest pose, wherever the joints take the skin."""
        for path in self._characters:
            scales = np.linalg.svd(np.array(path.get_mat(NodePath()))[:3, :3], compute_uv=False)
            radius = BOUNDS * size / float(scales.min())
            path.node().set_bounds(
                BoundingSphere(path.get_relative_point(self.path, self.anchor), radius)
            )
            path.node().set_final(True)

    def close(self) -> None:
        if not self.actor.is_empty():
            self.actor.cleanup()
        self.path.detach_node()
        for bundle in self._stepped:
            bundle.set_frame_blend_flag(False)
        if not (self._driver.is_empty() or self._was_hidden):
            self._driver.show()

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
