"""Six velocity motors in Bullet's solver, between a body and the world or its holder."""

from operator import sub
from typing import Final

from panda3d.bullet import (
    BulletConstraint,
    BulletGenericConstraint,
    BulletRigidBodyNode,
    BulletWorld,
)
from panda3d.core import LPoint3f, LQuaternionf, LVecBase3f, LVector3f, NodePath, TransformState

from followrig.bullet.bodies import Body
from followrig.bullet.dynamics import lever_arm, point_velocity
from followrig.bullet.impulses import Grip
from followrig.kernel.drive_motor import Effort

_CFM: Final = BulletConstraint.CP_cfm
_UNSCALED, _NOWHERE = LVecBase3f(1), TransformState.make_identity()
_FINE = 10_000
"""The motor's axes are the world's to one part in so many."""


class Motor:
    """Its constraint is attached for one step at a time, so it can outlive nothing."""

    def __init__(self, body: Body, holder: Body | None) -> None:
        self._body, self.holder = body, holder
        self._inertia: LVecBase3f | None = None
        self._softness: list[float] = []
        self._framed: object = None
        frame = TransformState.make_identity()
        if holder is None:
            self._constraint = BulletGenericConstraint(body.node, frame, True)
        else:
            self._constraint = BulletGenericConstraint(holder.node, body.node, frame, frame, True)
        self._constraint.set_debug_draw_size(0)
        self._linear = self._constraint.get_translational_limit_motor()
        self._angular = [self._constraint.get_rotational_limit_motor(axis) for axis in range(3)]
        for axis in range(3):
            self._constraint.set_linear_limit(axis, 1, -1)  # Low above high frees an axis.
            self._constraint.set_angular_limit(axis, 1, -1)
            self._linear.set_motor_enabled(axis, True)
            self._angular[axis].set_motor_enabled(True)

    def attach(self, bullet: BulletWorld, least_inertia: float) -> None:
        """For one step, in which the body's moments of inertia are at least `least_inertia`."""
        bullet.attach_constraint(self._constraint)
        if least_inertia and min(inertia := self._body.node.get_inertia()) > 0:
            self._inertia = LVecBase3f(inertia)
            self._body.node.set_inertia(inertia.fmax(LVecBase3f(least_inertia)))

    def detach(self, bullet: BulletWorld) -> None:
        bullet.remove(self._constraint)
        if self._inertia is not None:
            self._body.node.set_inertia(self._inertia)
            self._inertia = None

    def grip(self) -> tuple[BulletRigidBodyNode, Grip]:
        """While it is attached: its body, and how it holds it."""
        node, (point, asked) = self._body.node, self._aimed
        inertia = LVecBase3f(node.get_inertia())
        return node, Grip(point, asked.speed, asked.most, asked.softness, inertia)

    def aim(self, point: LPoint3f, offset: list[float], effort: Effort) -> None:
        """At the control point: in the world, and in metres along the body's axes."""
        (x, y, z, *turn), most, constraint = effort.speed, effort.most, self._constraint
        self._aimed = point, effort
        # Bullet's speeds are the first body's, as seen from the second. Its forces are impulses.
        move = LVector3f(-x, -y, -z)
        if self.holder is None:
            # The world's frame may be anywhere, so both last for as long as the body does not turn.
            pose = self._body.path.get_net_transform()
            q = pose.get_quat() * _FINE
            if (
                key := (round(q[0]), round(q[1]), round(q[2]), round(q[3]), offset)
            ) != self._framed:
                self._framed, back = key, LQuaternionf(-key[0], key[1], key[2], key[3])
                frame = LPoint3f(*offset), back / back.length(), _UNSCALED
                constraint.set_frames(_NOWHERE, TransformState.make_pos_quat_scale(*frame))
        else:
            node = self.holder.node
            move += point_velocity(node, lever_arm(node, point))
            turn = list(map(sub, turn, node.get_angular_velocity()))
            constraint.set_frames(_within(self.holder.path, point), _within(self._body.path, point))
        self._linear.set_target_velocity(move)
        self._linear.set_max_motor_force(LVector3f(most[0], most[1], most[2]))
        for axis, motor in enumerate(self._angular):
            motor.set_target_velocity(-turn[axis])
            motor.set_max_motor_force(most[3 + axis])
        if effort.softness != self._softness:
            self._softness = effort.softness
            for axis, softness in enumerate(effort.softness):
                constraint.set_param(_CFM, softness, axis)


def _within(body: NodePath, point: LPoint3f) -> TransformState:
    """A world-aligned frame at a point, as seen from a body with no scale."""
    pose = body.get_net_transform()
    back = pose.get_norm_quat().conjugate()
    return TransformState.make_pos_quat_scale(back.xform(point - pose.get_pos()), back, _UNSCALED)
