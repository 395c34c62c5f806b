"""Friction for a planted foot, as motors in Bullet's solver.

Bullet gives a contact friction along one line only, which it takes from the velocity before the
solver runs. A foot that is pressed hard then skates across that line.
"""

from panda3d.bullet import BulletGenericConstraint, BulletRigidBodyNode, BulletWorld
from panda3d.core import LQuaternionf, LVecBase3f, TransformState

from followrig.base.turns import Quaternion
from followrig.base.vectors import Vector
from followrig.bullet.versions import motor_limit_per_impulse
from followrig.joints.six_axis import FREE
from followrig.ragdoll.balance.physique import Segment

_UNSCALED = LVecBase3f(1)


class Grips:
    """Each is attached for one step at a time, so it never outlives a body, nor is it state."""

    def __init__(self, bullet: BulletWorld, step: float) -> None:
        self._bullet, self._limit_per_force = bullet, motor_limit_per_impulse(step) * step
        self._made: dict[BulletRigidBodyNode, BulletGenericConstraint] = {}
        self._attached: list[BulletGenericConstraint] = []

    def hold(
        self,
        node: BulletRigidBodyNode,
        segment: Segment,
        point: Vector,
        ground: Quaternion,
        velocity: Vector,
        force: float,
        torque: float,
    ) -> None:
        """Keep a point of a body at the `velocity` of the ground, whose X and Y axes lie in it, and
        the body from turning about its Z, with at most so much force and torque."""
        constraint = self._made.get(node) or self._make(node)
        into = segment.axes.undone()
        on_body = _frame(into.of(point - segment.place), ground.then(into))
        constraint.set_frames(_frame(point, ground), on_body)
        along, limit = ground.undone().of(velocity), force * self._limit_per_force
        sliding = constraint.get_translational_limit_motor()
        sliding.set_target_velocity((-along.x, -along.y, 0))  # the world's, as the body sees it
        sliding.set_max_motor_force((limit, limit, 0))
        constraint.get_rotational_limit_motor(2).set_max_motor_force(torque * self._limit_per_force)
        self._bullet.attach_constraint(constraint)
        self._attached.append(constraint)

    def release(self) -> None:
        """After the step."""
        while self._attached:
            self._bullet.remove(self._attached.pop())

    def _make(self, node: BulletRigidBodyNode) -> BulletGenericConstraint:
        constraint = BulletGenericConstraint(node, TransformState.make_identity(), True)
        constraint.set_debug_draw_size(0)
        for axis in range(3):
            constraint.set_linear_limit(axis, *FREE)
            constraint.set_angular_limit(axis, *FREE)
            constraint.get_translational_limit_motor().set_motor_enabled(axis, axis < 2)
        constraint.get_rotational_limit_motor(2).set_motor_enabled(True)
        self._made[node] = constraint
        return constraint


def _frame(place: Vector, turn: Quaternion) -> TransformState:
    rotation = LQuaternionf(turn.w, turn.x, turn.y, turn.z)
    return TransformState.make_pos_quat_scale((place.x, place.y, place.z), rotation, _UNSCALED)
