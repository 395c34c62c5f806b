"""One ragdoll's bodies, joints and numbers, as built from a set-up."""

import math
from collections.abc import Callable

import numpy as np
from panda3d.core import LPoint3f, NodePath

from followrig.base.errors import FollowRigError
from followrig.base.spatial import TINY, Array, length, rigid, to_local, to_world
from followrig.bullet.barriers import Hull
from followrig.bullet.bodies import Body
from followrig.bullet.constraints import Link
from followrig.bullet.transfer import net_matrices, read_poses, to_matrix
from followrig.joints.ball_joint import BallJoint, allow_sleep, make_part, strike
from followrig.ragdoll.muscles import WEIGHT
from followrig.ragdoll.setup.colliders import bulk, core
from followrig.ragdoll.setup.setup import RagdollSetup
from followrig.ragdoll.state import PIN, JointColumns, PartColumns
from followrig.skeleton.joint_target import JointSource
from followrig.skeleton.posed_actor import Puppet
from followrig.skeleton.skeleton import Skeleton
from followrig.targets.system import Targets
from followrig.targets.target import Binding, Target
from followrig.world.world import World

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
SHOCK = 3.0
"""For a moment a hit takes this many times its weakness. Else pins would leave no flinch to see."""


class Doll:
    """Parts are numbered as in the set-up, parents first."""

    def __init__(
        self, world: World, skeleton: Skeleton, setup: RagdollSetup, changed: Callable[[], object]
    ) -> None:
        self.world, self.skeleton, self.size, self._changed = world, skeleton, setup._size, changed
        self.names = [part.joint for part in setup._parts]
        self.joint_numbers = [skeleton.index(name) for name in self.names]
        self.parents = [
            self.names.index(p.parent) if p.parent is not None else -1 for p in setup._parts
        ]
        skeleton.latest = skeleton.read()
        if not np.isfinite(read_poses(skeleton.latest)).all():
            raise FollowRigError("the Actor has a joint whose pose is not finite")
        self.driven = self.fresh = True
        self.mass, self.toughness = sum(setup.masses.values()), 0.5
        self._awake = False

        bulks = [bulk(part.points, part.radius) for part in setup._parts]
        self.parts = self._columns(setup, np.array([centre for centre, _, _ in bulks]).T)
        root = LPoint3f(*self.driver_poses()[3, :, 0])
        self.puppet = Puppet(skeleton, world.root, root, self.size)
        self.bodies: list[Body] = []
        self.hulls: list[Hull] = []
        for part, (centre, _, moment) in zip(setup._parts, bulks, strict=True):
            points, inertia = part.points - centre, part.mass * moment * INERTIA_GAIN
            self.hulls.append(Hull(points, part.radius, core(points, part.radius)))
            path = make_part(part.joint, points, part.radius, part.mass, inertia)
            path.reparent_to(world.root)
            self.bodies.append(world._impl.bodies.attach(path))
            self.bodies[-1].depend(self._body_gone)
        self.joints: dict[int, BallJoint] = {}
        self._join(setup)
        self.bindings: list[Binding] = []
        self.joint_columns = JointColumns(np.empty((4, 3, len(skeleton.joints))))
        self.owners: list[int] = []
        """For each joint of the skeleton, the part that carries it."""
        self._assign_owners()
        self.place()
        self.bind()
        self.stir()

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
            self.parts.target[:4] = poses
            poses[3] += to_world(self.parts.centre, poses)
            self.parts.before[:] = poses
            for index, body in enumerate(self.bodies):
                body.path.set_mat(NodePath(), to_matrix(poses[..., index]))

    def begin(self) -> None:
        """Before the first step. A driver that was placed or started meanwhile is not chased."""
        self.fresh = False
        if self.parts.power[PIN].min() == 1 and self.parts.strength[PIN].min() == 1:
            self.place()

    def bind(self) -> None:
        """Follow the driver from where it is now, so that no move before now counts as speed."""
        self.release()
        for name in self.names if self.skeleton.alive else ():
            target = Target(JointSource(self.skeleton, name))
            self.bindings.append(
                self.world._impl.shared(Targets).bind("the driver", target, self._target_gone)
            )

    def release(self) -> None:
        for binding in self.bindings:
            binding.release()
        self.bindings = []
        self._changed()

    def stir(self) -> None:
        """After a change of strength: only a body with none at all may sleep."""
        if not self.driven:
            self.parts.strength[:] = 0
        awake = bool(self.parts.strength.any())
        if awake != self._awake:
            self._awake = awake
            speed = REST_SPEED * math.sqrt(self.world.gravity.length() * self.size)
            allow_sleep(self.bodies, 0.0 if awake else speed, speed / (0.1 * self.size))

    def nearness(self, point: Array) -> Array:
        """For each part, the share of a hit at `point` that reaches it: 1 for the nearest."""
        distances = length(self.poses()[3] - point[:, None])[0]
        result: Array = np.exp(-(((distances - distances.min()) / (HIT_REACH * self.size)) ** 2))
        return result

    def harm(self, impulse: float) -> float:
        """The weakness that a hit gives the nearest part."""
        return min(impulse / self.mass / self.toughness, 1 / TINY)

    def weakening(self, nearness: Array, impulse: float) -> Array:
        return np.minimum(nearness * self.harm(impulse), MAX_WEAKNESS)

    def startle(self, weakening: Array) -> None:
        np.clip(SHOCK * weakening, self.parts.shock, 1, out=self.parts.shock)

    def push(self, nearness: Array, impulse: Array) -> None:
        """Shared among the near parts: all of it on a hand would send that through a wall."""
        shares = nearness**2 * self.parts.mass * [body.alive for body in self.bodies]
        for body, share in zip(self.bodies, shares / (shares.sum() + TINY), strict=True):
            strike(body, (impulse * share).tolist())

    def close(self) -> None:
        self.release()
        for body in reversed(self.bodies):
            body.undepend(self._body_gone)
            self.world._impl.bodies.remove(body)
        self.puppet.close()

    def _target_gone(self) -> None:
        self.driven = False
        self.release()
        self.stir()

    def _body_gone(self) -> None:
        self._assign_owners()
        self._changed()

    def _assign_owners(self) -> None:
        parts = {joint: part for part, joint in enumerate(self.joint_numbers)}
        self.owners = []
        for joint in range(len(self.skeleton.joints)):
            while joint >= 0 and joint not in parts:
                joint = self.skeleton.parents[joint]
            part = heir = parts.get(joint, 0)
            while heir >= 0 and not self.bodies[heir].alive:
                heir = self.parents[heir]
            self.owners.append(part if heir < 0 else heir)
        carriers = self.driver_poses()[..., self.owners]
        held = within(read_poses(self.skeleton.latest), carriers)
        self.joint_columns.held[:] = np.nan_to_num(held, posinf=0, neginf=0)

    def _columns(self, setup: RagdollSetup, centre: Array) -> PartColumns:
        count, poses = len(self.names), self.driver_poses()
        mass = np.array([part.mass for part in setup._parts])
        pivot = within(poses, poses[..., self.parents])[3]
        # Sums over each limb, held out straight: mass, and its first and second moments.
        limb, reach = mass.copy(), length(centre)[0] + 0.03 * self.size
        first, second = mass * reach, mass * reach**2
        for part in range(count - 1, 0, -1):
            parent, bone = self.parents[part], float(np.linalg.norm(pivot[:, part]))
            second[parent] += second[part] + 2 * bone * first[part] + bone**2 * limb[part]
            first[parent] += first[part] + bone * limb[part]
            limb[parent] += limb[part]
        return PartColumns(
            mass=mass,
            size=np.full(count, self.size),
            centre=centre,
            torque=MUSCLE_WEIGHTS * WEIGHT * first + MUSCLE_SPIN * second,
            friction=FRICTION * WEIGHT * first,
            parent_z=np.array([part.parent_axes[2] for part in setup._parts]).T,
            own_x=np.array([part.axes[0] for part in setup._parts]).T,
            pivot=pivot,
            pivot_set=pivot.copy(),
            strength=np.ones((2, count)),
            level=np.ones((2, count)),
            weakness=np.zeros(count),
            shock=np.zeros(count),
            healing=np.ones(count),
            target=np.zeros((6, 3, count)),
            before=np.zeros((4, 3, count)),
            down=np.zeros(count),
            grip=np.zeros(count),
            lying=np.zeros(count),
            standing=np.zeros(count),
            haste=np.zeros(count),
            blend=np.ones(count),
        )

    def _join(self, setup: RagdollSetup) -> None:
        bullet, centre = self.world.bullet, self.parts.centre
        for index, (part, parent) in enumerate(zip(setup._parts, self.parents, strict=True)):
            body = self.bodies[index]
            if parent >= 0:
                pivot = self.parts.pivot[:, index] - centre[:, parent]
                frames = (
                    np.vstack([part.parent_axes, pivot]),
                    np.vstack([part.axes, -centre.T[index]]),
                )
                self.joints[index] = BallJoint(
                    bullet, self.bodies[parent], body, *frames, part.limits
                )
            for other in part.passes_through:
                Link(bullet, self.bodies[self.names.index(other)], body)


def within(poses: Array, frames: Array) -> Array:
    """`poses` as seen from rigid `frames`."""
    moved = poses.copy()
    moved[3] -= frames[3]
    return to_local(moved, frames)
