"""One ragdoll's bodies, joints and numbers, as built from a set-up."""

import math
from typing import TYPE_CHECKING

import numpy as np
from panda3d.bullet import BulletConvexHullShape, BulletRigidBodyNode
from panda3d.core import LPoint3f, LVecBase3f, NodePath

from followrig.base.errors import FollowRigError
from followrig.base.spatial import (
    TINY,
    Array,
    cross,
    dot,
    length,
    rigid,
    to_world,
    turned,
)
from followrig.bullet.barriers import Hull
from followrig.bullet.bodies import Body
from followrig.bullet.constraints import Link
from followrig.bullet.transfer import net_matrices, read_poses, to_matrix, write_velocities
from followrig.joints.ball_joint import BallJoint
from followrig.ragdoll.muscles import WEIGHT
from followrig.ragdoll.setup.colliders import bulk, core
from followrig.ragdoll.setup.parts import Blueprint
from followrig.ragdoll.setup.survey import within
from followrig.ragdoll.state import PIN, JointState, PartSettings, PartState, RagdollState
from followrig.skeleton.joint_target import JointSource
from followrig.skeleton.posing import Modifier, Posing
from followrig.skeleton.skeleton import Skeleton
from followrig.targets.system import Targets
from followrig.targets.target import Binding, Target
from followrig.world.simulation import Simulation

if TYPE_CHECKING:
    from followrig import Ragdoll

MUSCLE_WEIGHTS, MUSCLE_SPIN = 4.0, 60.0
"""A muscle can hold out its limb so many times over, and swing it at so many rad/s^2 as well."""
FRICTION = 0.05
"""Of the torque that holds a limb out. It brings a limp body to rest."""
INERTIA_GAIN = 4.0
"""Parts turn as if they were balls, and this much harder, which keeps chains of joints stiff."""
REST_SPEED = 0.06
"""Of sqrt(gravity * size). A limp body may sleep while all its parts are slower than this."""
HIT_REACH = 0.25
"""Sizes. A hit's effect falls off as exp(-(distance / reach)^2)."""
MAX_WEAKNESS = 1.5
"""Above 1 a part is stunned: it takes a while before any strength comes back."""
MIN_HARM = 0.05
"""The least new weakness that makes a contact a hit."""
FLINCH = 3.0
"""For a moment a hit takes this many times its weakness. Else pins would leave no flinch to see."""


class Articulation:
    """Parts are numbered as in the set-up, parents first. `changed` drops their system's cache."""

    def __init__(
        self,
        sim: Simulation,
        handle: "Ragdoll",
        skeleton: Skeleton,
        setup: Blueprint,
        system: Modifier,
    ) -> None:
        self.sim, self._handle, self.skeleton, self._system = sim, handle, skeleton, system
        self.size, self.mass = setup.size, setup.mass
        self.names = [part.joint for part in setup.parts]
        self.joint_numbers = [skeleton.index(name) for name in self.names]
        self.parents = [-1, *(self.names.index(str(part.parent)) for part in setup.parts[1:])]
        skeleton.latest = skeleton.read()
        joints, poses = read_poses(skeleton.latest), self.driver_poses()
        if not np.isfinite(joints).all():
            raise FollowRigError("the Actor has a joint whose pose is not finite")
        parts = PartState.initial(within(poses, poses[..., self.parents])[3])
        self.state = RagdollState(parts, JointState(joints))

        bulks = [bulk(part.points, part.radius) for part in setup.parts]
        self.settings = self._settings(setup, np.array([centre for centre, _, _ in bulks]).T)
        self.stack = sim.shared(Posing).add(skeleton, system)
        self.stack.anchor(self.joint_numbers[0], self.size)
        self.bodies: list[Body] = []
        self.hulls: list[Hull] = []
        for part, (centre, _, moment) in zip(setup.parts, bulks, strict=True):
            points, inertia = part.points - centre, part.mass * moment * INERTIA_GAIN
            self.hulls.append(Hull(points, part.radius, core(points, part.radius)))
            node = _rigid_body(part.joint, self.hulls[-1], part.mass, inertia)
            self.bodies.append(sim.bodies.attach(sim.root.attach_new_node(node)))
            self.bodies[-1].depend(self._assign_owners)
        self.nodes = [body.node for body in self.bodies]
        self.joints: dict[int, BallJoint] = {}
        self._join(setup)
        self.bindings: list[Binding] = []
        self._assign_owners()
        self.place()
        self.bind()
        self.strength_changed()

    def poses(self) -> Array:
        """(4, 3, parts) of the bodies."""
        return read_poses(net_matrices(body.path for body in self.bodies))

    def driver_poses(self) -> Array:
        """(4, 3, parts) of the driver's joints, as last read."""
        return rigid(read_poses([self.skeleton.latest[joint] for joint in self.joint_numbers]))

    def place(self) -> None:
        """Put the bodies where the driver was last read."""
        poses = self.driver_poses()
        if np.isfinite(poses).all():
            self.state.parts.target[:4] = poses
            poses[3] += to_world(self.settings.centre, poses)
            self.state.parts.before[:] = poses
            for index, body in enumerate(self.bodies):
                body.path.set_mat(NodePath(), to_matrix(poses[..., index]))

    def begin(self) -> None:
        """Before the first step, a driver that was placed or started meanwhile is not chased."""
        state = self.state
        if state.fresh and state.parts.power[PIN].min() == state.parts.strength[PIN].min() == 1:
            self.place()
        state.fresh = False

    def move_driver(self) -> None:
        self.skeleton.latest = self.skeleton.read()
        acted, up = self.driver_poses(), np.array(tuple(self.sim.up))[:, None]
        places = np.stack([acted[3] + to_world(self.settings.centre, acted), self.poses()[3]])
        weights = self.settings.mass * [body.alive for body in self.bodies] + 1e-12
        centres = (places @ weights / weights.sum())[..., None]
        # The turn about `up` that best lays the driver's parts on the body's (least squares).
        start, end = (flat - up * dot(flat, up) for flat in places - centres)
        angle = math.atan2(dot(cross(start, end), up)[0] @ weights, dot(start, end)[0] @ weights)
        pose = read_poses([self.skeleton.actor.get_mat(NodePath())])
        pose[3] -= centres[0]
        pose = turned(pose, up * angle)
        pose[3] += centres[1] - up * dot(centres[1] - centres[0], up)
        self.skeleton.actor.set_mat(NodePath(), to_matrix(pose[..., 0]))
        self.skeleton.latest = self.skeleton.read()
        self.bind()

    def teleport(self) -> None:
        self.skeleton.latest, parts = self.skeleton.read(), self.state.parts
        self.place()
        write_velocities(self.nodes, np.zeros((2, 3, len(self.bodies))))
        parts.level[:] = parts.strength
        parts.weakness[:] = parts.flinch[:] = 0
        self.bind()
        self.stack.show_driver()

    def bind(self) -> None:
        """Follow the driver from where it is now, so that no move before now counts as speed."""
        self.release()
        targets = self.sim.shared(Targets)
        for name in self.names if self.skeleton.alive else ():
            target = Target(JointSource(self.skeleton, name))
            self.bindings.append(targets.bind("the driver", target, self._target_gone))

    def release(self) -> None:
        for binding in self.bindings:
            binding.release()
        self.bindings = []
        self._system.drop_caches()

    def strength_changed(self) -> None:
        """Only a body with no strength at all may sleep. A motor wakes nothing."""
        state = self.state
        state.parts.strength *= state.driven
        if state.may_sleep == state.parts.strength.any():
            state.may_sleep = not state.may_sleep
            speed = REST_SPEED * math.sqrt(self.sim.gravity.length() * self.size)
            for node in self.nodes:
                node.set_linear_sleep_threshold(speed * state.may_sleep)
                node.set_angular_sleep_threshold(speed / (0.1 * self.size))
                node.set_deactivation_time(0)
                node.set_active(True, True)

    def hit(self, point: Array, impulse: Array) -> None:
        """Shared among the near parts: all of it on a hand would send that through a wall."""
        nearness, size = self._nearness(point), math.hypot(*impulse)
        shares = nearness**2 * self.settings.mass * [body.alive for body in self.bodies]
        for node, share in zip(self.nodes, shares / (shares.sum() + TINY), strict=True):
            node.set_active(True)
            node.set_deactivation_time(0)
            node.apply_central_impulse(LVecBase3f(*impulse * share))
        harm = np.minimum(nearness * self._harm(size), MAX_WEAKNESS)
        self._weaken(int(nearness.argmax()), size, harm, self.state.parts.weakness + harm)

    def struck(self, part: int, impulse: float, point: Array) -> None:
        """By a contact. The greater harm counts, not the sum: a scrape is new at every step."""
        if self._harm(impulse) >= MIN_HARM:
            harm = np.minimum(self._nearness(point) * self._harm(impulse), MAX_WEAKNESS)
            if (harm - self.state.parts.weakness).max() >= MIN_HARM:
                self._weaken(part, impulse, harm, harm)

    def report_down(self, down: bool) -> None:
        self.state.parts.down[:], handle = down, self._handle
        self.sim.events.post(handle.on_knocked_down if down else handle.on_recovered, handle)

    def close(self) -> None:
        self.release()
        for body in reversed(self.bodies):
            body.undepend(self._assign_owners)
            self.sim.bodies.remove(body)
        self.sim.shared(Posing).discard(self.stack, self._system)

    def _nearness(self, point: Array) -> Array:
        """For each part, the share of a hit at `point` that reaches it: 1 for the nearest."""
        distances = length(self.poses()[3] - point[:, None])[0]
        result: Array = np.exp(-(((distances - distances.min()) / (HIT_REACH * self.size)) ** 2))
        return result

    def _harm(self, impulse: float) -> float:
        """The weakness that a hit gives the nearest part."""
        return min(impulse / self.mass / self.state.toughness, 1 / TINY)

    def _weaken(self, part: int, impulse: float, harm: Array, weakness: Array) -> None:
        parts = self.state.parts
        np.clip(weakness, parts.weakness, MAX_WEAKNESS, out=parts.weakness)
        np.clip(FLINCH * harm, parts.flinch, 1, out=parts.flinch)
        parts.lying[:] = 0
        self.sim.events.post(self._handle.on_hit, self._handle, self.names[part], impulse)

    def _target_gone(self) -> None:
        self.state.driven = False
        self.release()
        self.strength_changed()

    def _assign_owners(self) -> None:
        parts = {joint: part for part, joint in enumerate(self.joint_numbers)}
        self.owners: list[int] = []
        """For each joint of the skeleton, the part that carries it."""
        for joint in range(len(self.skeleton.joints)):
            while joint >= 0 and joint not in parts:
                joint = self.skeleton.parents[joint]
            part = heir = parts.get(joint, 0)
            while heir >= 0 and not self.bodies[heir].alive:
                heir = self.parents[heir]
            self.owners.append(part if heir < 0 else heir)
        carriers = self.driver_poses()[..., self.owners]
        held = within(read_poses(self.skeleton.latest), carriers)
        self.state.joints.held[:] = np.nan_to_num(held, posinf=0, neginf=0)
        self._system.drop_caches()

    def _settings(self, setup: Blueprint, centre: Array) -> PartSettings:
        count, pivot = len(self.names), self.state.parts.pivot
        mass = np.array([part.mass for part in setup.parts])
        # Sums over each limb, held out straight: mass, and its first and second moments.
        limb, reach = mass.copy(), length(centre)[0] + 0.03 * self.size
        first, second = mass * reach, mass * reach**2
        for part in range(count - 1, 0, -1):
            parent, bone = self.parents[part], float(np.linalg.norm(pivot[:, part]))
            second[parent] += second[part] + 2 * bone * first[part] + bone**2 * limb[part]
            first[parent] += first[part] + bone * limb[part]
            limb[parent] += limb[part]
        return PartSettings(
            mass=mass,
            size=np.full(count, self.size),
            centre=centre,
            torque=MUSCLE_WEIGHTS * WEIGHT * first + MUSCLE_SPIN * second,
            friction=FRICTION * WEIGHT * first,
            parent_z=np.array([part.parent_axes[2] for part in setup.parts]).T,
            own_x=np.array([part.axes[0] for part in setup.parts]).T,
        )

    def _join(self, setup: Blueprint) -> None:
        bullet, centre = self.sim.bullet, self.settings.centre.T
        for index, (part, parent) in enumerate(zip(setup.parts, self.parents, strict=True)):
            body = self.bodies[index]
            if parent >= 0:
                pivot = self.state.parts.pivot[:, index] - centre[parent]
                ends = np.vstack([part.parent_axes, pivot]), np.vstack([part.axes, -centre[index]])
                pair = self.bodies[parent], body
                self.joints[index] = BallJoint(bullet, *pair, *ends, part.limits)
            for other in part.passes_through:
                Link(bullet, self.bodies[self.names.index(other)], body)


def _rigid_body(name: str, hull: Hull, mass: float, inertia: float) -> BulletRigidBodyNode:
    shape = BulletConvexHullShape()
    shape.set_margin(hull.radius)  # first, since each new point fixes the bounding box
    for point in hull.points.tolist():
        shape.add_point(LPoint3f(*point))
    node = BulletRigidBodyNode(name)
    node.add_shape(shape)
    node.set_mass(mass)
    node.set_inertia(LVecBase3f(inertia))  # last, since add_shape and set_mass discard it
    return node
