"""One ragdoll's bodies, joints and numbers, as built from a set-up."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
from panda3d.bullet import BulletConvexHullShape, BulletRigidBodyNode
from panda3d.core import CollideMask, LPoint3f, LVecBase3f, NodePath, TransformState

from followrig.base.errors import FollowRigError
from followrig.base.spatial import TINY, Array, length, rigid, to_world, within
from followrig.base.vectors import ZERO, Vector, as_vector
from followrig.bullet.bodies import Body
from followrig.bullet.constraints import Link
from followrig.bullet.queries import blocks, ray
from followrig.bullet.transfer import net_poses, read_poses, to_matrix, write_velocities
from followrig.collision.barriers import Hull, escape_shift
from followrig.ragdoll.balance.measuring import measure
from followrig.ragdoll.ball_joint import BallJoint
from followrig.ragdoll.driver import Driver
from followrig.ragdoll.muscles import WEIGHT
from followrig.ragdoll.setup.colliders import bulk
from followrig.ragdoll.setup.parts import Blueprint
from followrig.ragdoll.state import PIN, WEAK, JointState, PartSettings, PartState, RagdollState
from followrig.skeleton.limbs.anatomy import anatomy_of
from followrig.skeleton.posing import Modifier, Posing
from followrig.skeleton.skeleton import Skeleton
from followrig.skeleton.survey import scale_of
from followrig.world import ursina
from followrig.world.belonging.system import Belonging
from followrig.world.belonging.teleports import taking_along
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
BUMP_HARM = 0.2
"""The most weakness from a bump, which the pins hold against."""
FLINCH = 3.0
"""For a moment a hit takes this many times its weakness. Else pins would leave no flinch to see."""


class Articulation:
    """Parts are numbered as in the set-up, parents first."""

    def __init__(
        self,
        sim: Simulation,
        handle: "Ragdoll",
        skeleton: Skeleton,
        setup: Blueprint,
        system: Modifier,
        mask: CollideMask | None,
    ) -> None:
        self.sim, self._handle, self.skeleton, self._system = sim, handle, skeleton, system
        self.size, self.mass, self.front = setup.size, setup.mass, np.asarray(setup.front)
        self.entity = ursina.entity_of(skeleton.actor)
        """Destroying it takes the ragdoll along."""
        self.names = [part.joint for part in setup.parts]
        self.joint_numbers = [skeleton.index(name) for name in self.names]
        self.parents = [-1, *(self.names.index(str(part.parent)) for part in setup.parts[1:])]
        skeleton.latest = read_poses(skeleton.read())
        joints, poses = skeleton.latest.copy(), self.driver_poses()
        if not np.isfinite(joints).all():
            raise FollowRigError("the Actor has a joint whose pose is not finite")
        anatomy = anatomy_of(skeleton)
        parts = PartState.initial(within(poses, poses[..., self.parents])[3])
        self.state = RagdollState(parts, JointState(joints))

        bulks = [bulk(part.points, part.radius) for part in setup.parts]
        self.settings = self._settings(setup, np.array([centre for centre, _, _ in bulks]).T)
        self.stack = sim.shared(Posing).add(skeleton, system)
        self.stack.anchor(self.joint_numbers[0], self.size)
        self.bodies: list[Body] = []
        self.hulls: list[Hull] = []
        self.inertias: list[float] = []
        for part, (centre, _, moment) in zip(setup.parts, bulks, strict=True):
            points, inertia = part.points - centre, part.mass * moment * INERTIA_GAIN
            self.inertias.append(float(inertia))
            self.hulls.append(Hull(points, part.radius))
            node = _rigid_body(part.joint, self.hulls[-1], part.mass, inertia)
            if mask is not None:
                node.set_into_collide_mask(mask)  # Bullet filters pairs as it takes a body in.
            self.bodies.append(sim.bodies.attach(sim.root.attach_new_node(node)))
            self.bodies[-1].depend(self._assign_owners)
            if mask is not None:
                sim.filters.enforce_mask(self.bodies[-1])
        self.nodes = [body.node for body in self.bodies]
        self.joints: dict[int, BallJoint] = {}
        self._join(setup)
        self.belonging = sim.shared(Belonging)
        self.tied: list[int] = []
        """The parts that keep to the driver's pose while it is switched off."""
        self.driver = Driver(sim, skeleton, self.state.carrier, self._driver_gone)
        self._assign_owners()
        self.physique = measure(self, anatomy, scale_of(skeleton))
        """None if it has no legs."""
        parts.target[:4] = poses
        self.place(self.acted())
        self.bind()
        self.strength_changed()

    def poses(self) -> Array:
        """(4, 3, parts) of the bodies."""
        return net_poses(body.path for body in self.bodies)

    def driver_poses(self) -> Array:
        """(4, 3, parts) of the driver's joints, as last read."""
        return rigid(self.skeleton.latest.take(self.joint_numbers, -1))

    def acted(self) -> Array:
        """(4, 3, parts) where the driver would have the bodies now."""
        self.skeleton.update()
        self.skeleton.latest = self.skeleton.sample()
        return self.centred(self.driver_poses())

    def centred(self, joints: Array) -> Array:
        """The poses of the bodies, for these poses of their joints."""
        return np.concatenate([joints[:3], joints[3:] + to_world(self.settings.centre, joints)])

    @property
    def can_rise(self) -> bool:
        """Whether it has legs, and all its parts, and gravity to stand up against."""
        whole = all(body.alive for body in self.bodies)
        return bool(self.physique and whole and self.sim.gravity.length_squared() > 0)

    @property
    def can_balance(self) -> bool:
        """Whether the game has also left it the strength to."""
        if not (self.physique and self.can_rise):
            return False
        pin, muscle = self.state.parts.strength
        legs = [self.physique.segments.index(leg.uppers[0]) for leg in self.physique.legs]
        return bool(pin @ self.weights > WEAK and muscle[legs].min() > WEAK)

    @property
    def up(self) -> Array:
        return np.array(self.sim.up, float)

    def lowest(self, poses: Array, up: Array | None = None) -> float:
        """The height of the lowest point of the colliders, at `poses`."""
        up = self.up if up is None else up
        heights = zip(self.hulls, (poses.swapaxes(1, 2) @ up).T, strict=True)
        return float(min((hull.points @ h[:3]).min() + h[3] - hull.radius for hull, h in heights))

    def ground_below(self, point: Array, reach: float) -> float | None:
        """The height of what the body would rest on, if that is within `reach` of a point."""
        start, bullet = LPoint3f(*point), self.sim.bullet
        if not (alive := [body.node for body in self.bodies if body.alive]):
            return None
        stops = blocks(bullet, alive[0])
        hit = ray(bullet, start, start - self.sim.up * reach, ignore=self.nodes, accept=stops)
        return None if hit is None else hit.point.dot(self.sim.up)

    def place(self, poses: Array) -> None:
        if np.isfinite(poses).all():
            self.state.parts.before[:] = poses
            self.put(range(len(self.bodies)), poses)

    def put(self, parts: Iterable[int], poses: Array) -> None:
        """Some of the bodies, given the poses of all."""
        for part in parts:
            # Not as a matrix, whose rounding would stay with the body as a scale and a shear.
            pose = TransformState.make_mat(to_matrix(poses[..., part]))
            pose = TransformState.make_pos_quat_scale(pose.pos, pose.get_norm_quat(), LVecBase3f(1))
            self.bodies[part].path.set_transform(NodePath(), pose)

    def begin(self) -> None:
        """Before the first step since it was made or teleported."""
        state, poses = self.state, self.poses()
        if state.parts.power[PIN].min() == state.parts.strength[PIN].min() == 1:
            # A driver that was placed or started meanwhile is not chased.
            poses = self.centred(self.driver_poses())
        poses[3] += escape_shift(self.sim.bullet, self.bodies, self.parents, self.hulls, poses)[
            :, None
        ]
        with taking_along(self.sim, self.bodies, halts=False):
            self.place(poses)
        state.fresh = False

    def go_to_driver(self) -> None:
        """The bodies alone, at rest."""
        parts = self.state.parts
        self.place(self.acted())
        parts.target[:4], self.state.fresh = self.driver_poses(), True
        write_velocities(self.nodes, np.zeros((2, 3, len(self.bodies))))
        parts.level[:] = parts.strength
        parts.weakness[:] = parts.flinch[:] = self.state.carrier.velocity[:] = 0
        self.state.clip = self.state.resume = None
        self.state.resting = False
        self._interrupt()
        self.bind()
        self.stack.show_driver()

    def bind(self) -> None:
        """Follow the driver from where it is now, and under whatever it now hangs."""
        if self.driver.rehomed:
            acted = self.acted()
            self.driver.settle_in(self.bodies, acted[3, :, 0], self.lowest(acted), self.size)
        names = self.names if self.state.enabled else [self.names[p] for p in self.tied]
        self.driver.bind(names, in_world=not self.state.enabled)
        self._system.drop_caches()

    def strength_changed(self) -> None:
        """Only a body with no strength at all may sleep. A motor wakes nothing."""
        state = self.state
        state.parts.strength *= state.driven
        state.waiting_clips = None
        if not self.can_balance:
            state.stumble = None
        if state.may_sleep == state.parts.strength.any():
            state.may_sleep = not state.may_sleep
            self.set_sleep_speeds()
            for node in self.nodes:
                node.set_deactivation_time(0)
                node.set_active(state.enabled, True)

    def set_sleep_speeds(self) -> None:
        speed = REST_SPEED * math.sqrt(self.sim.gravity.length() * self.size)
        for node in self.nodes:
            node.set_linear_sleep_threshold(speed * self.state.may_sleep)
            node.set_angular_sleep_threshold(speed / (0.1 * self.size))

    def hit(self, point: Array, impulse: Array) -> None:
        nearness, size = self._nearness(point), math.hypot(*impulse)
        self._push(nearness, impulse)
        self._shove(impulse)
        self._unbalance(as_vector(impulse) / self.mass, bumped=False)
        harm = np.minimum(nearness * self._harm(size), MAX_WEAKNESS)
        self._weaken(int(nearness.argmax()), size, harm, self.state.parts.weakness + harm)

    def struck(self, part: int | None, point: Array, impulse: Array) -> None:
        """By a contact with a part, or with its walker's capsule. The other one is pushed too."""
        size = math.hypot(*impulse)
        if self._harm(size) < MIN_HARM:
            return
        nearness = self._nearness(point)
        # The greater harm counts, not the sum: a scrape makes new contacts at every step.
        harm = np.minimum(nearness * self._harm(size), MAX_WEAKNESS)
        if (harm - self.state.parts.weakness).max() >= MIN_HARM:
            if part is None:
                self._push(nearness, impulse)
            self._shove(impulse * (part is not None))
            self._weaken(int(nearness.argmax()) if part is None else part, size, harm, harm)
        self._unbalance(as_vector(impulse) / self.mass, bumped=False)

    def bumped(self, part: int | None, point: Array, impulse: Array, push: Vector) -> None:
        """By someone who comes on at the velocity `push`, or by its own walking into something."""
        size = math.hypot(*impulse)
        nearness = self._nearness(point)
        harm = nearness * min(self._harm(size), BUMP_HARM)
        if (harm - self.state.parts.weakness).max() >= MIN_HARM:
            self._weaken(int(nearness.argmax()) if part is None else part, size, harm, harm)
        if push.any() and not self.state.shove.any():
            self._unbalance(push, bumped=True)

    def stun(self, seconds: float) -> None:
        parts = self.state.parts
        self._interrupt()
        np.maximum(parts.weakness, 1 + seconds * parts.healing, out=parts.weakness)

    def set_down(self, down: bool) -> None:
        if down != self.state.parts.down[0]:
            self.state.parts.down[:] = down
            self.post("on_knocked_down" if down else "on_recovered")

    def post(self, event: str) -> None:
        self.sim.events.post(getattr(self._handle, event), self._handle)

    def close(self) -> None:
        self._interrupt()
        self.driver.move_out()
        self.driver.bind(())
        for body in self.bodies:
            body.undepend(self._assign_owners)
        self.sim.bodies.remove(*reversed(self.bodies))
        self.sim.shared(Posing).discard(self.stack, self._system)
        self._system.drop_caches()
        self.sim.saved.retired.add(self._handle)
        del self._handle, self.driver.gone

    def _push(self, nearness: Array, impulse: Array) -> None:
        """Shared among the near parts: all of it on a hand would send that through a wall."""
        shares = nearness**2 * self.weights
        for node, share in zip(self.nodes, shares / (shares.sum() + TINY), strict=True):
            node.set_active(True)
            node.apply_central_impulse(LVecBase3f(*impulse * share))

    def _interrupt(self) -> None:
        """End any stumble, fall or rise."""
        state = self.state
        state.stumble = state.rise = state.waiting_clips = None
        state.shove = ZERO

    def _shove(self, impulse: Array) -> None:
        if (character := self.driver.character) and not character.down:
            character.shove(as_vector(impulse) / character.capsule.mass)

    def _unbalance(self, change: Vector, *, bumped: bool) -> None:
        if self.physique:
            self.state.shove, self.state.bumped = self.state.shove + change, bumped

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
        np.maximum(np.minimum(weakness, MAX_WEAKNESS), parts.weakness, out=parts.weakness)
        np.clip(FLINCH * harm, parts.flinch, 1, out=parts.flinch)
        parts.lying[:] = 0
        self.sim.events.post(self._handle.on_hit, self._handle, self.names[part], impulse)

    def _driver_gone(self) -> None:
        self.state.driven = False
        self.driver.leave_carrier()
        self.belonging.note_change()
        self.bind()
        self.strength_changed()

    def _assign_owners(self) -> None:
        masses: Array = self.settings.mass * [body.alive for body in self.bodies] + 1e-12
        self.weights = masses / float(masses.sum())
        """Each part's share of the mass that is left."""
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
        held = within(self.skeleton.latest, carriers)
        self.state.joints.held[:] = np.nan_to_num(held, posinf=0, neginf=0)
        self.belonging.note_change()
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
