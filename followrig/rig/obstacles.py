"""Bodies and characters that are left out of a simulation: they play their keys, and nothing can
push them, but they are still in the way."""

from collections.abc import Collection, Iterable, Iterator

import numpy as np
from panda3d.bullet import BulletRigidBodyNode
from panda3d.core import LVector3f, NodePath, TransformState

from followrig.base.errors import FollowRigError, nearest
from followrig.base.spatial import Array, displacement, rigid, to_matrices
from followrig.bullet import body_edits
from followrig.bullet.bodies import Body
from followrig.bullet.transfer import write_velocities
from followrig.ragdoll.ragdoll import Ragdoll
from followrig.rig.live.characters import RigCharacter
from followrig.rig.live.colliders import to_panda
from followrig.rig.live.scene import RigScene
from followrig.rig.plan.dialects import IMMOVABLE
from followrig.world.system import Feature, System

_ALL_BUT_LOCKED = LVector3f(1e-9)
"""A tether takes a body that cannot turn for one that does not spin, and would miss its swing."""


def all_but(scene: RigScene, chosen: Iterable[int]) -> set[int]:
    """The bodies and bones that are not chosen. A node that is no body stands for all under it."""
    bodies, simulated = scene.wiring.by_collider, set[int]()
    every = {node for node, built in scene.bodies.items() if not built.plan.static}
    every.update(*(_bones(scene, character) for character in scene.shown.characters))
    for node in chosen:
        under = {*scene.motion.with_descendants(np.array([node])).tolist()}
        found = every & ({bodies[node].plan.node} if node in bodies else under)
        if not found:
            others = nearest(scene.label(node), map(scene.label, every))
            raise FollowRigError(f"physics does not move {scene.label(node)!r}; it moves {others}")
        simulated |= found
    for character in scene.shown.characters:
        if not simulated.isdisjoint(bones := _bones(scene, character)):
            simulated |= bones
    return every - simulated


def ragdoll_parts(scene: RigScene) -> Iterator[tuple[Ragdoll, RigCharacter, dict[int, NodePath]]]:
    """Each ragdoll, its character, and its bodies by the node of their bone."""
    for ragdoll in scene.ragdolls.values():
        character = next(one for one in scene.shown.characters if one.actor == ragdoll.actor)
        nodes = {character.joint_name(node): node for node in character.moved.tolist()}
        yield ragdoll, character, {nodes[name]: path for name, path in ragdoll.bodies.items()}


class KeyedObstacles(System):
    """Takes some of a rig's nodes out of the simulation. Make it before the first step.

    Each stays a dynamic body, so that joints, tethers and smoothing treat it as before. But it is
    very heavy, its axes are locked, and in each step it gets the velocity that its keys ask for.
    """

    feature = Feature.RIGS

    def __init__(self, scene: RigScene, nodes: Collection[int]) -> None:
        self._scene, self._sim = scene, scene.sim
        self._bodies: dict[int, Body] = {}
        self._offsets: list[Array] = []
        """Of each body, as a 4x4 in the frame of its node."""
        for node, built in scene.bodies.items():
            if node in nodes and not built.plan.static and built.plan.welded_to is None:
                if built.follower:
                    built.follower.remove()
                built.follower, built.plan.launch, built.plan.kinematic = None, None, True
                self._add(node, built.body, np.array(built.frame.get_mat(NodePath())))
        held = [one for one in scene.shown.characters if not _bones(scene, one).isdisjoint(nodes)]
        for modifiers in (scene.limbs, scene.springs):
            for node in [node for node in modifiers if any(node in one.nodes for one in held)]:
                modifiers.pop(node).remove()
        for ragdoll, character, parts in ragdoll_parts(scene):
            if character in held:
                self._replace(ragdoll, character, parts)
        self._cut_idle_links()
        self._sim.add(scene.own(self))

    def prepare(self) -> None:
        if not self._bodies:
            return
        h, bodies = self._sim.step_size, self._bodies.values()
        offsets = np.array(self._offsets)
        now, soon = (offsets @ self._frames([*self._bodies], self._sim.time + t) for t in (0, h))
        for body, matrix in zip(bodies, now, strict=True):
            # In every step, since keyed settings may change any of this.
            body_edits.tune(body, {"mass": IMMOVABLE, "linear_damping": 0, "angular_damping": 0})
            body.node.set_linear_factor((0, 0, 0))
            body.node.set_angular_factor(_ALL_BUT_LOCKED)
            pose = TransformState.make_mat(to_panda(matrix))
            body.path.set_pos_quat(NodePath(), pose.get_pos(), pose.get_norm_quat())
        moves = displacement(*(matrices[..., :3].transpose(1, 2, 0) for matrices in (now, soon)))
        write_velocities([body.node for body in bodies], moves / h)

    def remove(self) -> None:
        self._sim.discard(self)

    def _add(self, node: int, body: Body, frame: Array) -> None:
        self._bodies[node] = body
        self._offsets.append(np.array(body.path.get_mat(NodePath())) @ np.linalg.inv(frame))
        body.node.set_inertia(LVector3f(body.node.get_mass()))  # Equal moments do not wobble.

    def _replace(
        self, ragdoll: Ragdoll, character: RigCharacter, parts: dict[int, NodePath]
    ) -> None:
        """Put a copy of each part's shape on its bone."""
        scene, sim = self._scene, self._sim
        passing = [
            built.body
            for node, built in scene.bodies.items()
            if built.follower and (node in character.nodes or built.plan.target in character.nodes)
        ]
        frames = self._frames([*parts], sim.time)
        for (node, part), frame in zip(parts.items(), frames, strict=True):
            copy = BulletRigidBodyNode(part.name)
            copy.add_shape(part.node().get_shape(0))  # type: ignore[attr-defined]
            copy.set_mass(IMMOVABLE)
            path = sim.root.attach_new_node(copy)
            path.set_transform(part.get_transform(sim.root))
            body = sim.bodies.attach(path)
            for other in passing:
                sim.filters.exclude(other, copy)
            passing.append(body)
            self._add(node, body, frame)
        ragdoll.enabled = False

    def _cut_idle_links(self) -> None:
        """A joint or a tether that can move neither of its ends has nothing to solve."""
        scene = self._scene
        for links, ends in ((scene.joints, scene.joined), (scene.tethers, scene.tied)):
            for node in list(links):
                plans = [scene.bodies[end].plan for end in ends[node] if end is not None]
                if all(plan.static or plan.kinematic for plan in plans):
                    links.pop(node).remove()

    def _frames(self, nodes: list[int], time: float) -> Array:
        """(nodes, 4, 4): where the clips put these nodes in the world, with no scale."""
        poses = rigid(self._scene.player.poses(time)[..., nodes])
        frames: Array = to_matrices(poses) @ self._scene.wiring.placement
        return frames


def _bones(scene: RigScene, character: RigCharacter) -> set[int]:
    return {*character.moved.tolist()} - scene.bodies.keys()
