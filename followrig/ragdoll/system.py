"""All the ragdolls of one world, stepped together."""

from collections.abc import Sequence

import numpy as np
from panda3d.bullet import BulletManifoldPoint, BulletRigidBodyNode
from panda3d.core import LVector3f, PandaNode

from followrig.base.spatial import TINY, Array, dot, to_local
from followrig.bullet.barriers import is_barrier, put_back
from followrig.bullet.contacts import manifolds
from followrig.bullet.transfer import net_matrices, read_poses, read_velocities, write_velocities
from followrig.joints.ball_joint import Motors
from followrig.ragdoll import muscles
from followrig.ragdoll.articulation import Articulation
from followrig.ragdoll.posing import PhysicalPose
from followrig.ragdoll.settling import Settling
from followrig.ragdoll.state import PIN, joined, renumber, shared
from followrig.ragdoll.unsticking import FAR, unstick
from followrig.targets.system import Targets
from followrig.world.simulation import Simulation
from followrig.world.system import Feature, System

RISE_TIME = 0.8
"""Seconds for strength to go from 0 to 1, however suddenly it is set."""
FLINCH_TIME = 0.25
"""Seconds in which the deepest flinch passes."""
PIVOT_SLACK = 5e-4
"""Sizes that a clip may move a pivot before Bullet is told."""
DOWN, UP = 0.08, 0.025
"""Sizes, rms over the mass. A weak body this far from its driver is down; this near, up again."""
WEAK = 0.5
"""The mean pin below which a body can be down, rather than merely held back."""
JUMP, HASTE_TIME = 0.02, 0.3
"""A driver's joint that lands so many sizes off its course has jumped, as when a clip is changed.
For so many seconds the body hurries after it."""
GRIP, PINNED_GRIP = 0.8, 0.15
"""Friction. A pinned foot must slide, or the pins above it wedge it wherever it came down."""
IMPACT_STEPS = 3
"""A contact is an impact for this many steps, and after that a push."""
SAFE = 0.7
"""Of a part's core. One whose depth in a barrier and move in a step sum to less crossed nothing."""
DEPTH_MARGIN, DEPTH_MEMORY = 0.5, 0.9
"""Bullet understates a deep contact, and may drop it for a step. So a touch counts as deeper by
this share of the safe distance, and this share of a depth is still assumed a step later."""


class Ragdolls(System):
    feature = Feature.RAGDOLLS

    def __init__(self, sim: Simulation) -> None:
        self._sim = sim
        self.members: dict[Articulation, None] = {}
        self._batch: Batch | None = None

    def drive(self) -> None:
        if self.members:
            self._batched().drive()

    def collect(self) -> None:
        if self.members:
            self._batched().collect()

    def pose(self) -> None:
        if self.members:
            self._batched().physical.hold()

    def modify(self, joints: Array, behind: float) -> Array:
        return self._batched().modify(joints, behind)

    def drop_caches(self) -> None:
        self._batch = None

    def remove(self) -> None:
        for member in reversed(list(self.members)):
            self.discard(member)

    def discard(self, member: Articulation) -> None:
        if member in self.members:
            del self.members[member]
            member.close()

    def _batched(self) -> "Batch":
        self._batch = self._batch or Batch(self._sim, list(self.members))
        return self._batch


class Batch:
    """A cache: ragdolls side by side in one set of arrays, of which their own state is a view."""

    def __init__(self, sim: Simulation, ragdolls: Sequence[Articulation]) -> None:
        self._sim, self._ragdolls = sim, ragdolls
        self._settings = settings = joined([each.settings for each in ragdolls])
        self._parts = shared([each.state.parts for each in ragdolls])
        self._counts = counts = [len(each.bodies) for each in ragdolls]
        self._starts = np.cumsum([0, *counts[:-1]])
        self._places = [(each, part) for each in ragdolls for part in range(len(each.bodies))]
        bodies = [body for each in ragdolls for body in each.bodies]
        self._nodes, self._paths = [b.node for b in bodies], [b.path for b in bodies]
        self._indices: dict[PandaNode, int] = {node: i for i, node in enumerate(self._nodes)}
        self._safe = SAFE * np.array([hull.core for each in ragdolls for hull in each.hulls])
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

        self._bindings = [binding for each in ragdolls for binding in each.bindings]
        self._bound = renumber([range(len(each.bindings)) for each in ragdolls], counts)
        self._feed_layout, self._columns = -1, self._bound
        self._settling = Settling(settings.size, self._parts, self._weights, self._starts)

    def drive(self) -> None:
        settings, parts, h = self._settings, self._parts, self._sim.step_size
        self._read_targets(h)
        for ragdoll in self._ragdolls:
            ragdoll.begin()
        np.minimum(parts.strength, parts.level + h / RISE_TIME, out=parts.level)
        np.maximum(parts.weakness - parts.healing * h, 0, out=parts.weakness)
        np.maximum(parts.flinch - h / FLINCH_TIME, 0, out=parts.flinch)
        power = parts.power * self._alive
        pin, muscle = power * (1 - parts.flinch)
        pose = parts.before[:] = read_poses(net_matrices(self._paths))
        target = muscles.body_targets(parts.target, settings.centre, h)
        gravity = np.array(tuple(self._sim.gravity))[:, None]
        velocity = read_velocities(self._nodes)
        for part in np.flatnonzero(self._settling.step(pose[3], velocity, gravity, h)).tolist():
            self._nodes[part].set_deactivation_time(3)  # Bullet waits for 2 s of slowness.
        if power[PIN].any():
            velocity = muscles.pinned(settings, parts, pin, velocity, target, gravity, h)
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
        for ragdoll, start, is_far in zip(self._ragdolls, self._starts, far, strict=True):
            if is_far or ragdoll.state.escape:
                own = slice(start, start + len(ragdoll.bodies))
                unstick(ragdoll, gaps[own], target[:4, :, own])

    def collect(self) -> None:
        """Put back what went through a barrier, and weaken the parts near any that was struck."""
        depth = self._parts.depth
        depth[:] = 0
        for own, other, _, points in manifolds(self._sim.bullet, self._indices):
            index = self._indices[own]
            if is_barrier(other):
                gap = min(map(BulletManifoldPoint.get_distance, points))
                depth[index] = max(depth[index], -gap, TINY)
                if not other.is_kinematic():
                    continue
            ragdoll, part = self._places[index]
            new = [point for point in points if point.get_life_time() <= IMPACT_STEPS]
            if new and isinstance(other, BulletRigidBodyNode) and other not in ragdoll.nodes:
                impulse = sum(point.get_applied_impulse() for point in new)
                ragdoll.struck(part, impulse, np.array(new[0].get_position_world_on_a()))
        self._confine()

    def modify(self, joints: Array, behind: float) -> Array:
        return self.physical.joints(joints, read_poses(net_matrices(self._paths)), behind)

    def _read_targets(self, h: float) -> None:
        feeds = self._sim.shared(Targets)
        if self._feed_layout != feeds.layout:
            self._feed_layout, self._columns = feeds.layout, feeds.columns(self._bindings)
        parts = self._parts
        course = parts.target[3] + parts.target[4] * h
        parts.target[..., self._bound] = feeds.motion.take(self._columns, -1)
        off = parts.target[3] - course
        jumped = np.add.reduceat(dot(off, off)[0] > (JUMP * self._settings.size) ** 2, self._starts)
        parts.haste[:] = np.where(np.repeat(jumped, self._counts), HASTE_TIME, parts.haste - h)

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

    def _confine(self) -> None:
        parts = self._parts
        deepest = parts.depth + DEPTH_MARGIN * self._safe * (parts.depth > 0)
        np.maximum(deepest, parts.assumed_depth * DEPTH_MEMORY, out=parts.assumed_depth)
        speeds = map(LVector3f.length, map(BulletRigidBodyNode.get_linear_velocity, self._nodes))
        reach = np.fromiter(speeds, float) * self._sim.step_size + parts.assumed_depth
        for index in np.flatnonzero((reach > self._safe) & self._alive).tolist():
            (ragdoll, part), start = self._places[index], parts.before[3, :, index]
            put_back(self._sim.bullet, ragdoll.bodies[part], start, ragdoll.hulls[part])

    def _notice_falls(self, gaps: Array, pin: Array) -> None:
        """Who has gone down, or is up again. `gaps` are in sizes, squared."""
        squared, pinned = np.add.reduceat(np.stack([gaps, pin]) * self._weights, self._starts, 1)
        stays = (squared > UP**2) | (pinned == 0)
        was = self._parts.down[self._starts] > 0
        down = np.where(was, stays, (squared > DOWN**2) & (pinned < WEAK))
        for number in np.flatnonzero(down != was).tolist():
            self._ragdolls[number].report_down(bool(down[number]))
