"""One step of many ragdolls, in one pass over arrays of all their parts."""

from collections.abc import Sequence
from typing import TypeGuard

import numpy as np
from panda3d.bullet import BulletManifoldPoint, BulletRigidBodyNode
from panda3d.core import PandaNode

from followrig.base.spatial import TINY, Array, dot, length, to_local
from followrig.bullet.barriers import is_barrier, put_back
from followrig.bullet.transfer import net_poses, read_velocities, write_velocities
from followrig.ragdoll import muscles
from followrig.ragdoll.articulation import Articulation
from followrig.ragdoll.ball_joint import Motors
from followrig.ragdoll.getting_up import playing
from followrig.ragdoll.impacts import Touch, take_touches
from followrig.ragdoll.posing import PhysicalPose
from followrig.ragdoll.settling import Settling
from followrig.ragdoll.state import PIN, WEAK
from followrig.ragdoll.unsticking import FAR, unstick
from followrig.skeleton.columns import joined, renumber, shared
from followrig.targets.system import Targets
from followrig.world.simulation import Simulation

RISE_TIME = 0.8
"""Seconds for strength to go from 0 to 1, however suddenly it is set."""
FLINCH_TIME = 0.25
"""Seconds in which the deepest flinch passes."""
PIVOT_SLACK = 5e-4
"""Sizes that a clip may move a pivot before Bullet is told."""
DOWN, UP = 0.08, 0.025
"""Sizes, rms over the mass. A weak body this far from its driver is down; this near, up again."""
JUMP, HASTE_TIME = 0.02, 0.3
"""A driver's joint that lands so many sizes off its course has jumped, as when a clip is changed.
For so many seconds the body hurries after it."""
GRIP, PINNED_GRIP = 0.8, 0.15
"""Friction. A pinned foot must slide, or the pins above it wedge it wherever it came down."""
SAFE = 0.7
"""Of a part's core. One whose depth in a barrier and move in a step sum to less crossed nothing."""
DEPTH_MARGIN, DEPTH_MEMORY = 0.5, 0.9
"""Bullet understates a deep contact, and may drop it for a step. So a touch counts as deeper by
this share of the safe distance, and this share of a depth is still assumed a step later."""


class Batch:
    """A cache: ragdolls side by side in one set of arrays, of which their own state is a view."""

    def __init__(self, sim: Simulation, ragdolls: Sequence[Articulation]) -> None:
        self._sim, self.ragdolls = sim, ragdolls
        self._settings = settings = joined([each.settings for each in ragdolls])
        self._parts = shared([each.state.parts for each in ragdolls])
        self._counts = counts = [len(each.bodies) for each in ragdolls]
        self._starts = np.cumsum([0, *counts[:-1]])
        self._places = [(each, part) for each in ragdolls for part in range(len(each.bodies))]
        bodies = [body for each in ragdolls for body in each.bodies]
        self._nodes, self._paths = [b.node for b in bodies], [b.path for b in bodies]
        self._indices: dict[PandaNode, int] = {node: i for i, node in enumerate(self._nodes)}
        self._safe = SAFE * np.array([hull.core for each in ragdolls for hull in each.hulls])
        self._spans = list(map(slice, self._starts, self._starts + counts))
        spans = zip(ragdolls, self._spans, strict=True)
        self._carried = [(r, own) for r, own in spans if r.driver.carrier and r.driver.bindings]
        walkers = ((each.driver.character, each) for each in ragdolls)
        self._capsules: dict[PandaNode, Articulation] = {c.capsule.node: r for c, r in walkers if c}
        self._alive = np.array([body.alive for body in bodies])
        weights = settings.mass * self._alive + 1e-12
        self._weights = weights / np.repeat(np.add.reduceat(weights, self._starts), counts)

        held = [{p: joint for p, joint in each.joints.items() if joint.alive} for each in ragdolls]
        self._joints = [joint for joints in held for joint in joints.values()]
        self._children = renumber([list(joints) for joints in held], counts)
        self._parents = renumber([each.parents for each in ragdolls], counts)[self._children]
        parents = np.full(len(bodies), -1)
        parents[self._children] = self._parents
        self._motors = Motors(self._joints)
        self.physical = PhysicalPose(ragdolls, settings.centre, self._parts, parents)

        self._bindings = [binding for each in ragdolls for binding in each.driver.bindings]
        self._bound = renumber([range(len(each.driver.bindings)) for each in ragdolls], counts)
        self._feed_layout, self._columns = -1, self._bound
        self._settling = Settling(settings.size, self._parts, self._weights, self._starts)

    def drive(self) -> None:
        settings, parts, h = self._settings, self._parts, self._sim.step_size
        surge = self._read_targets(h)
        for ragdoll in self.ragdolls:
            if ragdoll.state.fresh:
                ragdoll.begin()
        np.minimum(parts.strength, parts.level + h / RISE_TIME, out=parts.level)
        for ragdoll, _ in self._carried:
            if ragdoll.driver.character and ragdoll.driver.character.down:
                ragdoll.state.parts.level[PIN] = 0  # Pins would hang it from its own capsule.
        np.maximum(parts.weakness - parts.healing * h, 0, out=parts.weakness)
        np.maximum(parts.flinch - h / FLINCH_TIME, 0, out=parts.flinch)
        power = parts.power * self._alive
        pin, muscle = power * (1 - parts.flinch)
        pose = parts.before[:] = net_poses(self._paths)
        target = muscles.body_targets(parts.target, settings.centre, h)
        gravity = np.array(tuple(self._sim.gravity))[:, None]
        velocity = read_velocities(self._nodes)
        if parts.still.any():  # What wakes must lie still anew, or it would sleep on in the air.
            parts.still *= list(map(BulletRigidBodyNode.is_active, self._nodes))
        for part in np.flatnonzero(self._settling.step(pose[3], velocity, gravity, h)).tolist():
            self._nodes[part].set_deactivation_time(3)  # Bullet waits for 2 s of slowness.
        if power[PIN].any():
            velocity = muscles.pinned(settings, parts, pin, velocity, target, gravity, surge, h)
        write_velocities(self._nodes, velocity)
        grip = np.where(power[PIN] > WEAK, PINNED_GRIP, GRIP)
        for part in np.flatnonzero(grip != parts.grip).tolist():
            parts.grip[part] = grip[part]
            self._nodes[part].set_friction(float(grip[part]))
        if self._joints:
            pairs = self._children, self._parents
            self._motors.set(*muscles.motors(settings, parts, muscle, *pairs, h))
            self._move_pivots(power)
        gap = target[3] - target[4] * h - pose[3]
        squared = dot(gap, gap)[0] / settings.size**2
        self._notice_falls(squared, power[PIN])
        gaps = np.sqrt(squared + TINY) * (power[PIN] > WEAK)
        far = np.maximum.reduceat(gaps, self._starts) > FAR
        for ragdoll, own, is_far in zip(self.ragdolls, self._spans, far, strict=True):
            if is_far or ragdoll.state.escape:
                unstick(ragdoll, gaps[own], target[:4, :, own])

    def collect(self) -> None:
        """Note how deep parts are in barriers, and weaken those near any that was struck."""
        depth, touches = self._parts.depth, dict[Articulation, list[Touch]]()
        depth[:] = self._parts.ground[:] = 0
        for own, other, sign, points in self._sim.manifolds.of(self._indices):
            ragdoll, part = self._places[index := self._indices[own]]
            if is_barrier(other):
                gap = min(map(BulletManifoldPoint.get_distance, points))
                depth[index] = max(depth[index], -gap, TINY)
            if _moves(other) and other not in ragdoll.nodes:
                touches.setdefault(ragdoll, []).append(Touch(part, other, sign, points))
        for own, other, sign, points in self._sim.manifolds.of(self._capsules):
            if _moves(other):
                touches.setdefault(self._capsules[own], []).append(Touch(None, other, sign, points))
        for ragdoll, own_touches in touches.items():
            take_touches(ragdoll, own_touches)

    def modify(self, joints: Array, behind: float) -> Array:
        return self.physical.joints(joints, net_poses(self._paths), behind)

    def _read_targets(self, h: float) -> Array:
        """Returns the (2, 1, n) acceleration that carriers give them."""
        feeds = self._sim.shared(Targets)
        if self._feed_layout != feeds.layout:
            self._feed_layout, self._columns = feeds.layout, feeds.columns(self._bindings)
        parts = self._parts
        course = parts.target[3] + parts.target[4] * h
        parts.target[..., self._bound] = feeds.motion.take(self._columns, -1)
        surge = np.zeros((2, 1, len(self._alive)))
        for ragdoll, own in self._carried:
            if ragdoll.driver.carrier:
                carried = ragdoll.driver.carry(ragdoll.driver.carrier, parts.target[..., own])
                parts.target[..., own], surge[..., own] = carried
        off = parts.target[3] - course
        jumped = np.add.reduceat(dot(off, off)[0] > (JUMP * self._settings.size) ** 2, self._starts)
        parts.haste[:] = np.where(np.repeat(jumped, self._counts), HASTE_TIME, parts.haste - h)
        return surge

    def _move_pivots(self, power: Array) -> None:
        """Clips that translate a joint, or turn a bodiless one, move a pivot on its parent."""
        parts, own, centre = self._parts, self._children, self._settings.centre
        parent = parts.target[:4].take(self._parents, -1)
        acted = to_local(parts.target[3].take(own, -1) - parent[3], parent)
        pivot = parts.pivot.take(own, -1)
        pivot += (acted - pivot) * muscles.liveliness(power)[own]
        parts.pivot[:, own] = pivot
        moved, slack = pivot - parts.pivot_set.take(own, -1), PIVOT_SLACK * self._settings.size[own]
        for joint in np.flatnonzero(dot(moved, moved) > slack**2):
            parts.pivot_set[:, own[joint]] = pivot[:, joint]
            self._joints[joint].move_pivot(pivot[:, joint] - centre[:, self._parents[joint]])

    def confine(self) -> None:
        """Put back what went through a barrier. Call it after mesh contacts are mended."""
        parts = self._parts
        deepest = parts.depth + DEPTH_MARGIN * self._safe * (parts.depth > 0)
        np.maximum(deepest, parts.assumed_depth * DEPTH_MEMORY, out=parts.assumed_depth)
        # Not by its speed: Bullet undoes an overlap by moving the body, and so does a mended mesh.
        reach = length(net_poses(self._paths)[3] - parts.before[3])[0] + parts.assumed_depth
        for index in np.flatnonzero((reach > self._safe) & self._alive).tolist():
            (ragdoll, part), start = self._places[index], parts.before[3, :, index]
            put_back(self._sim.bullet, ragdoll.bodies[part], start, ragdoll.hulls[part])

    def _notice_falls(self, gaps: Array, pin: Array) -> None:
        """Who has gone down, or is up again. `gaps` are in sizes, squared."""
        squared, pinned = np.add.reduceat(np.stack([gaps, pin]) * self._weights, self._starts, 1)
        stays = (squared > UP**2) | (pinned == 0) | list(map(playing, self.ragdolls))
        was = self._parts.down[self._starts] > 0
        down = np.where(was, stays, (squared > DOWN**2) & (pinned < WEAK))
        for number in np.flatnonzero(down != was).tolist():
            self.ragdolls[number].set_down(bool(down[number]))


def _moves(node: PandaNode) -> TypeGuard[BulletRigidBodyNode]:
    return isinstance(node, BulletRigidBodyNode) and (node.is_kinematic() or not node.is_static())
