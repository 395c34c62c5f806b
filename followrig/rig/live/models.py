"""A rig's meshes: a copy of the file's hierarchy that moves with the timeline."""

import numpy as np
from panda3d.core import CullFaceAttrib, NodePath

from followrig.animation.keys import SCALE
from followrig.animation.motion import levels
from followrig.base.spatial import Array, Indices, length, local_poses, to_matrices
from followrig.bullet.transfer import run, write_poses
from followrig.meshes.loader import Meshes
from followrig.rig.plan.survey import SMALLEST
from followrig.targets.clip_player import ClipPlayer


class RigModels:
    def __init__(self, player: ClipPlayer, meshes: Meshes, names: tuple[str, ...]) -> None:
        self._player, self._meshes = player, meshes
        self.timeline, self.skinned = player.timeline, meshes.skins is not None
        motion, root = player.timeline.motion, player.root.path
        nodes = motion.with_ancestors(np.array(list(meshes.models), np.intp))
        self.paths: dict[int, NodePath] = {}
        """A NodePath for each node that has a mesh at or under it."""
        self._parents: dict[int, NodePath] = {}
        mirrored = {-1: False}
        flips = np.linalg.det(motion.rest_poses[:3].transpose(2, 0, 1)) < 0
        for level in levels(motion.depths[nodes]):
            for node in nodes[level].tolist():
                above = int(motion.parents[node])
                self._parents[node] = self.paths.get(above, root)
                self.paths[node] = self._parents[node].attach_new_node(names[node] or f"node{node}")
                mirrored[node] = mirrored[above] != flips[node]
        _place([self.paths[node] for node in nodes.tolist()], motion.rest_poses[..., nodes])

        self._geometry: dict[int, NodePath] = {}
        for node, model in meshes.models.items():
            self._geometry[node] = model.get_child(0)
            self._geometry[node].reparent_to(self.paths[node])
            if mirrored[node]:
                self._geometry[node].set_attrib(CullFaceAttrib.make_reverse())
        if meshes.skins is not None:
            meshes.skins.reparent_to(root)
            self._geometry |= zip(meshes.skinned, meshes.skins.get_children(), strict=True)
        self._keyed = np.intersect1d(nodes, motion.keyed_nodes)
        self.followed: set[int] = set()
        """The nodes that followers chase, or that mark out triggers. `bake` hides these too."""
        self._hidden_targets: set[int] = set()
        self._invisible: set[int] = set()
        self._set_invisible(motion.hidden(motion.rest))
        self.joints = {node for skin in meshes.bindings.values() for node in skin.nodes}
        self.simulated = False
        """Whether physics moves any bone, so that `ShownPose` poses the skins."""

    @property
    def has_unbatched(self) -> bool:
        """Whether it has skins or keyed visibility, which `ModelBatch` cannot do for many rigs."""
        return self.skinned or self.timeline.motion.keys_visibility

    def hide(self, node: int) -> None:
        """Hide a node's own rigid mesh, unless a body carries it."""
        self.followed.add(node)
        if node in self._meshes.models and self._player.root.path.is_ancestor_of(self.paths[node]):
            self._hidden_targets.add(node)
            self._geometry[node].hide()

    def unclaimed(self, nodes: Indices | None = None) -> Indices:
        """Those of `nodes`, or of all keyed nodes, whose models no body has taken over."""
        nodes = self._keyed if nodes is None else nodes
        ours = [
            (path := self.paths.get(node)) and path.get_parent() == self._parents[node]
            for node in nodes.tolist()
        ]
        return nodes.compress(list(map(bool, ours)))

    def show(self, time: float) -> None:
        """Pose this rig's meshes for a world time, without waiting for `ModelBatch`."""
        time, nodes = max(time, self.timeline.started), self.unclaimed()
        if nodes.size:
            paths = [self.paths[node] for node in nodes.tolist()]
            place_locals(paths, self._player.locals(time)[:, nodes])
        self.show_unbatched(time)

    def show_unbatched(self, time: float) -> None:
        """Pose the skins, and apply keyed visibility."""
        if self.skinned and not self.simulated:
            self._meshes.pose(to_matrices(self._player.poses(time)))
        if self.timeline.motion.keys_visibility:
            self._set_invisible(self.timeline.motion.hidden(self._player.locals(time)))

    def show_poses(self, poses: Array, nodes: Indices) -> None:
        """Pose the skins, and the rigid meshes on `nodes`, from all poses in the rig's space."""
        self._meshes.pose(to_matrices(poses))
        if (nodes := self.unclaimed(nodes)).size:
            matrices = np.concatenate([to_matrices(poses), np.eye(4)[None]])
            above = matrices[self.timeline.motion.parents[nodes]]
            own = (matrices[nodes] @ np.linalg.pinv(above))[..., :3]
            _place([self.paths[node] for node in nodes.tolist()], np.moveaxis(own, 0, -1))

    def _set_invisible(self, nodes: set[int]) -> None:
        for node in (nodes ^ self._invisible).intersection(self._geometry) - self._hidden_targets:
            (NodePath.hide if node in nodes else NodePath.show)(self._geometry[node])
        self._invisible = nodes


def place_locals(paths: list[NodePath], locals_: Array) -> None:
    locals_[SCALE] = np.copysign(np.maximum(abs(locals_[SCALE]), SMALLEST), locals_[SCALE])
    _place(paths, local_poses(locals_))


def _place(paths: list[NodePath], poses: Array) -> None:
    poses = poses.copy()
    poses[:3] += np.eye(3)[..., None] * SMALLEST * (length(poses[:3]) < SMALLEST / 2)
    run(map(NodePath.set_mat, paths, write_poses(poses)))
