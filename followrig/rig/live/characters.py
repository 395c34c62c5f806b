"""A skeleton within a rig, as an Actor that ragdolls and spring bones can be put on."""

from collections.abc import Collection

import numpy as np
from panda3d.core import NodePath

from followrig.animation.motion import Motion
from followrig.base.spatial import Array, Indices
from followrig.formats.document import Document
from followrig.formats.fields import JsonObject
from followrig.meshes.loader import load_meshes
from followrig.skeleton.actor_loader import Prototype
from followrig.skeleton.posing import Posing
from followrig.skeleton.skeleton import Skeleton
from followrig.targets.clip_player import ClipPlayer
from followrig.world.simulation import Simulation


class RigCharacter:
    """A hidden Actor that the rig's timeline poses, and that ragdolls and spring bones then change.

    The rig's own meshes show the result. The Actor has meshes only for colliders to be fitted to.
    """

    def __init__(
        self,
        sim: Simulation,
        document: Document,
        player: ClipPlayer,
        tops: list[int],
        apart: Collection[int],
    ) -> None:
        """The meshes of the nodes `apart` are no part of its body."""
        self._sim, self._player, self._posing = sim, player, sim.shared(Posing)
        motion = player.timeline.motion
        self.nodes, skinned = _members(document, motion, tops)
        """Its bones, and all that hangs from them."""
        meshes = load_meshes(document, {*self.nodes.tolist()}.difference(apart).union(skinned))
        prototype = Prototype(document, motion, meshes, np.union1d(self.nodes, skinned).astype(int))
        bones = [node for skin in meshes.bindings.values() for node in skin.nodes]
        holders = set(motion.with_ancestors(np.array(bones, np.intp)).tolist())
        still = holders.difference(bones, meshes.models, apart).union(skinned)
        self.moved = np.setdiff1d(self.nodes, np.array([*still], np.intp))
        """The nodes that physics may move. The armature stays put, and the root bone falls."""
        self.actor, self._names = prototype.actor(), prototype.names
        self.actor.reparent_to(player.root.path)
        self.actor.hide()
        skeleton = Skeleton(self.actor)
        self._joints = np.array([skeleton.index(self._names[n]) for n in self.moved.tolist()])
        self._sources = np.array(sorted(self._names, key=lambda n: skeleton.index(self._names[n])))
        self._frozen = np.empty(0, np.intp)
        """The nodes whose keys it ignores, as it rides on a body that has taken their place."""
        self.showing = False
        """Whether its pose is now being read to be shown, and not to be simulated."""
        self._posing.set_source(self.actor, self._keyed)

    def ride(self, node: int, model: NodePath) -> None:
        """Be carried by the body of a node above it, which must be at rest."""
        self._frozen = self._player.timeline.motion.with_ancestors(np.array([node]))
        self.actor.wrt_reparent_to(model)

    def joint_name(self, node: int) -> str:
        return self._names[node]

    def shown(self) -> Array | None:
        """The world poses of the `moved` nodes, or None if it has no ragdoll or spring bones."""
        stack = self._posing.stack_of(self.actor)
        if stack is None:
            return None
        stack.visible.hide()
        return stack.shown[..., self._joints]

    def close(self) -> None:
        self.actor.cleanup()

    def _keyed(self, time: float) -> Array:
        timeline = self._player.timeline
        # An Actor's clock runs to the frame's end, but the rest of the rig is shown a step late.
        time = self._sim.display_time if self.showing else time
        locals_ = self._player.locals(max(time, timeline.started))
        if len(self._frozen):
            locals_ = locals_.copy()
            locals_[:, self._frozen] = timeline.motion.rest[:, self._frozen]
        return timeline.motion.exact_poses(locals_)[..., self._sources]


def _members(document: Document, motion: Motion, tops: list[int]) -> tuple[Indices, list[int]]:
    """The nodes under `tops`, with all bones of their skins; and the nodes with those skins."""
    root, nodes = JsonObject(document.json), motion.with_descendants(np.array(tops))
    bones = [set(skin.array("joints")) for skin in root.children("skins")]
    skinned = {i: n.data["skin"] for i, n in enumerate(root.children("nodes")) if "skin" in n}
    inside = set(nodes.tolist())
    skins = {skin for node, skin in skinned.items() if node in inside or bones[skin] & inside}
    roots = np.array([*tops, *(bone for skin in skins for bone in bones[skin])])
    return motion.with_descendants(roots), [node for node in skinned if skinned[node] in skins]
