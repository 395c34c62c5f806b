"""Bodies held together by motorised ball joints, as a ragdoll needs them."""

from collections.abc import Container, Sequence

import numpy as np
from panda3d.bullet import (
    BulletConstraint,
    BulletConvexHullShape,
    BulletGenericConstraint,
    BulletManifoldPoint,
    BulletRigidBodyNode,
    BulletRotationalLimitMotor,
    BulletWorld,
)
from panda3d.core import LPoint3f, LVecBase3f, LVector3f, NodePath, PandaNode, TransformState

from followrig.base.spatial import Array
from followrig.bullet.barriers import is_barrier
from followrig.bullet.bodies import Body
from followrig.bullet.constraints import Link
from followrig.bullet.contacts import manifolds
from followrig.bullet.transfer import (
    net_matrices,
    read_poses,
    read_velocities,
    run,
    to_matrix,
    write_velocities,
)

PIVOT_ERP = 0.5
"""The share of a gap at a joint's pivot that one step closes."""

LIMIT_ERP, LIMIT_GIVE = 0.1, 0.003
"""The same for a limit, and its softness (Bullet's CFM). A limit acts only while it is exceeded, so
a rigid one under load lets go each time that it has closed its gap, and the limb chatters."""

IMPACT_STEPS = 3
"""A contact is an impact for this many steps, and after that a push."""


def make_part(name: str, points: Array, radius: float, mass: float, inertia: float) -> NodePath:
    """A body shaped as the hull of `points` grown by `radius`."""
    shape = BulletConvexHullShape()
    shape.set_margin(radius)  # first, since each new point fixes the bounding box
    for point in points.tolist():
        shape.add_point(LPoint3f(*point))
    node = BulletRigidBodyNode(name)
    node.add_shape(shape)
    node.set_mass(mass)
    node.set_inertia(LVecBase3f(inertia))  # last, since add_shape and set_mass discard it
    return NodePath(node)


def allow_sleep(bodies: Sequence[Body], speed: float, spin: float) -> None:
    """Wake the bodies, and let them sleep only when slower than this. A motor wakes nothing."""
    for body in bodies:
        body.node.set_linear_sleep_threshold(speed)
        body.node.set_angular_sleep_threshold(spin)
        body.node.set_deactivation_time(0)
        body.node.set_active(True, True)


def hasten_sleep(bodies: Sequence[Body]) -> None:
    """Bullet waits for two seconds of slowness. This tells it that they are over."""
    for body in bodies:
        body.node.set_deactivation_time(3)


def strike(body: Body, impulse: Sequence[float]) -> None:
    body.node.set_active(True)
    body.node.set_deactivation_time(0)
    body.node.apply_central_impulse(LVecBase3f(*impulse))


class BallJoint(Link):
    """Frames are (4, 3) poses on each body. `limits` is (3, 2) degrees, right-handed."""

    def __init__(
        self, bullet: BulletWorld, a: Body, b: Body, on_a: Array, on_b: Array, limits: Array
    ) -> None:
        self._on_a, self._on_b = on_a.copy(), TransformState.make_mat(to_matrix(on_b))
        frame = TransformState.make_mat(to_matrix(on_a))
        # Bullet switches a motor off while its axis is at a limit, where gravity would then hold
        # it for good. So one constraint has the pivot and the limits, and another the motors.
        self._stops, muscle = (
            BulletGenericConstraint(a.node, b.node, frame, self._on_b, True) for _ in range(2)
        )
        self.motors = [muscle.get_rotational_limit_motor(axis) for axis in range(3)]
        for axis, (low, high) in enumerate(limits.tolist()):
            free = high - low >= 360
            # Bullet measures the first body's turn from the second; low > high means no limit.
            self._stops.set_angular_limit(axis, *((1, -1) if free else (-high, -low)))
            self._stops.set_param(BulletConstraint.CP_stop_erp, PIVOT_ERP, axis)
            self._stops.set_param(BulletConstraint.CP_stop_cfm, LIMIT_GIVE, 3 + axis)
            self._stops.set_param(BulletConstraint.CP_stop_erp, LIMIT_ERP, 3 + axis)
            muscle.set_linear_limit(axis, 1, -1)
            muscle.set_angular_limit(axis, 1, -1)
            self.motors[axis].set_motor_enabled(True)
        for constraint in (self._stops, muscle):
            constraint.set_debug_draw_size(0)
        super().__init__(bullet, a, b, [muscle, self._stops])

    def move_pivot(self, point: Array) -> None:
        """To this point of the first body."""
        self._on_a[3] = point
        self._stops.set_frames(TransformState.make_mat(to_matrix(self._on_a)), self._on_b)


class Assembly:
    """Reads and drives many bodies and joints at once."""

    def __init__(self, bodies: Sequence[Body], joints: Sequence[BallJoint]) -> None:
        self._paths, self._nodes = [body.path for body in bodies], [body.node for body in bodies]
        self._motors = [joint.motors[axis] for axis in range(3) for joint in joints]
        self._most = np.empty(0)

    def poses(self) -> Array:
        return read_poses(net_matrices(self._paths))

    def velocities(self) -> Array:
        return read_velocities(self._nodes)

    def speeds(self) -> Array:
        linear = map(BulletRigidBodyNode.get_linear_velocity, self._nodes)
        return np.fromiter(map(LVector3f.length, linear), float, len(self._nodes))

    def set_velocities(self, velocities: Array) -> None:
        write_velocities(self._nodes, velocities)

    def set_friction(self, body: int, friction: float) -> None:
        self._nodes[body].set_friction(friction)

    def set_motors(self, speeds: Array, most: Array) -> None:
        """`speeds` (3, joints) is the second body's spin from the first, about each motor's axis.

        `most` (joints,) is an angular impulse: Bullet's "force" limit is one for each step.
        """
        values = (-speeds).ravel().tolist()
        run(map(BulletRotationalLimitMotor.set_target_velocity, self._motors, values))
        if not np.array_equal(most, self._most):
            self._most = most
            values = most.tolist() * 3
            run(map(BulletRotationalLimitMotor.set_max_motor_force, self._motors, values))


Impact = tuple[PandaNode, PandaNode, float, Array]
"""Our body, the other one, the impulse and the place."""


def touches(
    bullet: BulletWorld, ours: Container[PandaNode]
) -> tuple[list[Impact], list[tuple[PandaNode, float]]]:
    """Of the last step: the new contacts between one of `ours` and anything that moves, and how
    deep ours were in barriers as it began."""
    impacts: list[Impact] = []
    depths = []
    for own, other, _, points in manifolds(bullet, ours):
        if not isinstance(other, BulletRigidBodyNode):
            continue
        if is_barrier(other):
            depths.append((own, -min(map(BulletManifoldPoint.get_distance, points))))
            if not other.is_kinematic():
                continue
        new = [point for point in points if point.get_life_time() <= IMPACT_STEPS]
        impulse = sum(point.get_applied_impulse() for point in new)
        if impulse > 0:
            impacts.append((own, other, impulse, np.array(new[0].get_position_world_on_a())))
    return impacts, depths
