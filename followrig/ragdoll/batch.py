"""One step of many ragdolls, in one pass over arrays of all their parts."""

from collections.abc import Sequence
from typing import TypeGuard

import numpy as np
from panda3d.bullet import BulletManifoldPoint, BulletRigidBodyNode
from panda3d.core import LVector3f, NodePath, PandaNode

from followrig.base.spatial import TINY, Array, rigid
from followrig.base.vectors import as_vector
from followrig.bullet.pose_reader import PoseReader
from followrig.bullet.reading import Manifold, least_gap, with_either
from followrig.bullet.surface_motion import is_conveyor
from followrig.bullet.transfer import read_rigid_poses, read_velocities, write_velocities
from followrig.collision.barriers import is_barrier
from followrig.ragdoll import muscles, tracking
from followrig.ragdoll.articulation import Articulation
from followrig.ragdoll.balance import footing, rising, shoves
from followrig.ragdoll.balance.grip import Grips
from followrig.ragdoll.ball_joint import Motors
from followrig.ragdoll.getting_up import playing
from followrig.ragdoll.impacts import Touch, take_touches
from followrig.ragdoll.posing import PhysicalPose
from followrig.ragdoll.settling import settle, unsettle
from followrig.ragdoll.state import MUSCLE, PIN, WEAK, RagdollState
from followrig.ragdoll.unsticking import FAR, unstick
from followrig.skeleton.columns import joined, renumber, shared
from followrig.skeleton.posing import PoseStack
from followrig.targets.system import Targets
from followrig.world.simulation import Simulation

DOWN, UP = 0.08, 0.025
"""Sizes, rms over the mass. A weak body this far from its driver is down; this near, up again."""
HELD, FULL = 0.16, 0.999
"""A player need only be so many sizes near, once its mean pin is above this."""

Member = tuple[Articulation, slice]
"""A ragdoll, and its parts' place among all."""
Touches = dict[Articulation, list[Touch]]


class RagdollBatch:
    """A cache: ragdolls side by side in one set of arrays, of which their own state is a view."""

    def __init__(self, sim: Simulation, ragdolls: Sequence[Articulation]) -> None:
        self._sim, self.ragdolls = sim, ragdolls
        self._settings = settings = joined([each.settings for each in ragdolls])
        self._parts = shared([each.state.parts for each in ragdolls])
        counts = [len(each.bodies) for each in ragdolls]
        self._starts = np.cumsum([0, *counts[:-1]])
        self._places = [(each, part) for each in ragdolls for part in range(len(each.bodies))]
        bodies = [body for each in ragdolls for body in each.bodies]
        self._nodes = [body.node for body in bodies]
        self._reader = PoseReader([body.path for body in bodies], simulated=True)
        self._indices: dict[PandaNode, int] = {node: i for i, node in enumerate(self._nodes)}

        self._members = list(
            zip(ragdolls, map(slice, self._starts, self._starts + counts), strict=True)
        )
        self._carried = [
            (r, own) for r, own in self._members if r.driver.carrier and r.driver.bindings
        ]
        walkers = ((each.driver.character, each) for each in ragdolls)
        self._capsules: dict[PandaNode, Articulation] = {c.capsule.node: r for c, r in walkers if c}
        self._alive = np.array([body.alive for body in bodies], np.float64)
        self._weights = np.concatenate([each.weights for each in ragdolls])

        held = [{p: joint for p, joint in each.joints.items() if joint.alive} for each in ragdolls]
        self._joints = [joint for joints in held for joint in joints.values()]
        self._children = renumber([list(joints) for joints in held], counts)
        self._parents = renumber([each.parents for each in ragdolls], counts)[self._children]
        parents = np.full(len(bodies), -1)
        parents[self._children] = self._parents
        self._motors = Motors(self._joints, self._sim.step_size)
        self.physical = PhysicalPose(ragdolls, settings.centre, self._parts, parents)

        self._bindings = [binding for each in ragdolls for binding in each.driver.bindings]
        self._bound = renumber([range(len(each.driver.bindings)) for each in ragdolls], counts)
        self._targets, self._feed_layout, self._columns = sim.shared(Targets), -1, self._bound
        self._surge = np.zeros((2, 1, len(bodies)))
        """The acceleration that carriers give the targets in this step."""
        self._looked = -1
        self._any_limp = True
        self.grips = Grips(sim.bullet, sim.step_size)
        self._pull, self._gravity = LVector3f(), np.zeros((3, 1))

    def drive(self) -> None:
        settings, parts, h = self._settings, self._parts, self._sim.step_size
        special = [(r, own) for r, own in self._members if _is_special(r.state)]
        self._read_targets(special, h)
        for ragdoll, _ in special:
            if ragdoll.state.fresh:
                ragdoll.begin()
        muscles.recover(parts, h)
        stumbles = self._release_pins(special)
        power, pin, muscle = muscles.powers(parts, self._alive)
        pose = parts.before[:] = self._poses()
        target = muscles.body_targets(parts.target, settings.centre, h)
        gaps, lags = tracking.lags(
            settings.size, parts, power, target, self._weights, self._starts, h
        )
        if (pull := self._sim.bullet.get_gravity()) != self._pull:
            self._pull, self._gravity = pull, np.array([[pull.x], [pull.y], [pull.z]])
        squared, pinned, widest = lags.tolist()
        gravity, velocity = self._gravity, read_velocities(self._nodes)
        if min(pinned) == 0 or self._any_limp:
            self._settle(power, pinned, velocity, h)
        if max(pinned) > 0:
            surge = self._surge
            velocity = muscles.pinned(settings, parts, pin, velocity, target, gravity, surge, h)
        for part in tracking.regrip(parts, power):
            self._nodes[part].set_friction(float(parts.grip[part]))
        if self._joints:
            pairs = self._children, self._parents
            for _, own in stumbles:
                np.maximum(muscle[own], shoves.TONE * parts.strength[MUSCLE, own], out=muscle[own])
            speeds, impulses = muscles.motors(settings, parts, muscle, *pairs, h)
            for ragdoll, own in stumbles:
                first = int(np.searchsorted(self._children, own.start))
                joints = slice(first, first + len(ragdoll.joints))
                motors = speeds[:, joints], impulses[joints]
                shoves.step(ragdoll, self.grips, pose[..., own], velocity[..., own], *motors)
            self._motors.set(speeds, impulses)
            for joint in tracking.move_pivots(settings, parts, *pairs):
                child, parent = self._children[joint], self._parents[joint]
                self._joints[joint].move_pivot(parts.pivot[:, child] - settings.centre[:, parent])
        write_velocities(self._nodes, velocity)
        for number, (ragdoll, own) in enumerate(self._members):
            state = ragdoll.state
            if pinned[number] < WEAK or state.clip or state.parts.down[0]:
                _notice_fall(ragdoll, squared[number], pinned[number])
            if widest[number] > FAR or state.escape:
                unstick(ragdoll, gaps[own], target[:4, :, own])

    def collect(self) -> None:
        """Note how deep parts are in barriers, and weaken those near any that was struck."""
        self.grips.release()
        touches: Touches = {}
        self._parts.depth.fill(0)
        self._parts.ground.fill(0)
        indices, places = self._indices, self._places
        for a, b, manifold in with_either(self._sim.manifolds.pairs(), indices):
            first, second = indices.get(a), indices.get(b)
            if first is not None:
                if second is not None and places[first][0] is places[second][0]:
                    continue
                self._note_contact(first, b, 1, manifold, touches)
            if second is not None:
                self._note_contact(second, a, -1, manifold, touches)
        for own, other, sign, points in (
            self._sim.manifolds.of(self._capsules) if self._capsules else ()
        ):
            if _moves(other):
                touch = self._touch(None, other, sign, points)
                touches.setdefault(self._capsules[own], []).append(touch)
        for ragdoll, own_touches in touches.items():
            take_touches(ragdoll, own_touches)

    def modify(self, stacks: list[PoseStack], joints: Array, behind: float) -> Array:
        """See `Modifier`. Stacks of ragdolls that are switched off are left as they are."""
        # From the nodes, which a restore brings back to the bit, as it does not Bullet's matrices.
        bodies = read_rigid_poses(map(NodePath.get_net_transform, self._reader.paths))
        if stacks == self.physical.stacks:
            return self.physical.joints(joints, bodies, behind)
        given = _by_stack(stacks, joints)
        driver = np.concatenate([given.get(s, s.driver) for s in self.physical.stacks], -1)
        shown = _by_stack(self.physical.stacks, self.physical.joints(driver, bodies, behind))
        for stack in given.keys() & shown.keys():
            given[stack][:] = shown[stack]
        return joints

    def _poses(self) -> Array:
        if self._looked != self._sim.disturbances:
            self._looked = self._sim.disturbances
            self._reader.rehomed()
        poses = self._reader.read()
        return poses if self._reader.rigid else rigid(poses)

    def _note_contact(
        self, index: int, other: PandaNode, sign: int, manifold: Manifold, touches: Touches
    ) -> None:
        """Of a part with something that is not of its own ragdoll."""
        (ragdoll, part), depth = self._places[index], self._parts.depth
        if is_barrier(other):
            depth[index] = max(depth[index], -least_gap(manifold), TINY)
        if stumble := ragdoll.state.stumble:
            points = manifold.get_manifold_points()
            footing.note_contact(ragdoll, stumble, part, other, sign, points)
        if _moves(other):
            touch = self._touch(part, other, sign, manifold.get_manifold_points())
            touches.setdefault(ragdoll, []).append(touch)

    def _touch(
        self,
        part: int | None,
        other: BulletRigidBodyNode,
        sign: int,
        points: Sequence[BulletManifoldPoint],
    ) -> Touch:
        index = self._indices.get(other)
        return Touch(part, other, sign, points, None if index is None else self._places[index][0])

    def _release_pins(self, special: list[Member]) -> list[Member]:
        """Of those that rest or keep their own balance. Gives the latter."""
        for ragdoll, _ in self._carried:
            if ragdoll.driver.character and ragdoll.driver.character.down:
                ragdoll.state.parts.level[PIN] = 0  # Pins would hang it from its own capsule.
        stumbles = []
        for ragdoll, own in special:
            if ragdoll.state.stumble:
                ragdoll.state.parts.level[PIN] = 0
                stumbles.append((ragdoll, own))
            elif ragdoll.state.resting:
                ragdoll.state.parts.level[:] = 0
        return stumbles

    def _read_targets(self, special: list[Member], h: float) -> None:
        feeds, parts = self._targets, self._parts
        if self._feed_layout != (layout := feeds.layout):
            self._feed_layout, self._columns = layout, feeds.columns(self._bindings)
        target = motion = feeds.motion.take(self._columns, -1)
        if len(self._bound) < len(self._alive):
            target = parts.target.copy()
            target[..., self._bound] = motion
        for ragdoll, own in self._carried:
            if carrier := ragdoll.driver.carrier:
                ragdoll.driver.carry(carrier, target[..., own], self._surge[..., own])
        for ragdoll, own in special:
            if rise := ragdoll.state.rise:
                target[..., own] = rising.lead(ragdoll, rise, target[..., own])
        tracking.retarget(self._settings.size, parts, target, self._starts, h)

    def _settle(self, power: Array, pinned: list[float], velocity: Array, h: float) -> None:
        gravity, self._any_limp = as_vector(self._pull), False
        for (ragdoll, own), pin in zip(self._members, pinned, strict=True):
            if pin == 0 and gravity.any() and not np.count_nonzero(power[MUSCLE, own]):
                self._any_limp = True
                settle(ragdoll, velocity[..., own], gravity, h)
            elif ragdoll.state.parts.limp[0]:
                unsettle(ragdoll.state.parts)


def _by_stack(stacks: list[PoseStack], joints: Array) -> dict[PoseStack, Array]:
    views, end = {}, 0
    for stack in stacks:
        start, end = end, end + len(stack.skeleton.joints)
        views[stack] = joints[..., start:end]
    return views


def _is_special(state: RagdollState) -> bool:
    """Whether it does anything but follow its driver."""
    return state.fresh or state.resting or state.stumble is not None or state.rise is not None


def _notice_fall(ragdoll: Articulation, squared: float, pinned: float) -> None:
    """Whether it has gone down, or is up again. `squared` is its mean square gap, in sizes."""
    state = ragdoll.state
    if state.stumble or state.rise:
        return
    in_clip, was = playing(ragdoll), state.parts.down[0] > 0
    # A player that something holds off its pose must get its intents back, to walk free.
    near = HELD if ragdoll.driver.character and pinned > FULL else UP
    stays, falls = squared > near**2 or pinned == 0 or in_clip, squared > DOWN**2 and pinned < WEAK
    if (down := stays if was else falls) != was:
        ragdoll.set_down(down)


def _moves(node: PandaNode) -> TypeGuard[BulletRigidBodyNode]:
    if not isinstance(node, BulletRigidBodyNode):
        return False
    return node.is_kinematic() or not node.is_static() or is_conveyor(node)
