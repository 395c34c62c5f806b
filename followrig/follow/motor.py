"""Six velocity motors in Bullet's solver, between a body and the world or its holder."""

from operator import sub
from typing import Final

from panda3d.bullet import (
    BulletConstraint,
    BulletGenericConstraint,
    BulletWorld,
)
from panda3d.core import LPoint3f, LQuaternionf, LVecBase3f, LVector3f, NodePath, TransformState

from followrig.base.spatial import Array
from followrig.bullet.bodies import Body
from followrig.bullet.versions import motor_limit_per_impulse
from followrig.follow.law.drive_motor import Effort

_CFM: Final = BulletConstraint.CP_cfm
_UNSCALED, _NOWHERE = LVecBase3f(1), TransformState.make_identity()
_FINE = 10_000
"""The motor's axes are the world's to one part in so many."""


class DriveMotor:
    """Its constraint is attached for one step at a time, so it never outlives a body."""

    def __init__(self, body: Body, holder: Body | None, h: float) -> None:
        self._body, self.holder = body, holder
        self._limit_per_impulse = motor_limit_per_impulse(h)
        self._cfm = [-1.0] * 6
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

    def attach(self, bullet: BulletWorld, effort: Effort, base: Array) -> None:
        """For one step. `base` is (2, 3): the velocity of any holder, at the body's centre."""
        self._aim(effort, base)
        bullet.attach_constraint(self._constraint)
        if effort.min_inertia:
            self._body.raise_inertia(LVecBase3f(effort.min_inertia))

    def detach(self, bullet: BulletWorld) -> None:
        bullet.remove(self._constraint)
        self._body.restore_inertia()

    def _aim(self, effort: Effort, base: Array) -> None:
        (x, y, z, about_x, about_y, about_z), constraint = effort.speed, self._constraint
        pose = self._body.path.get_net_transform()
        if self.holder is None:
            # Only the frames' axes matter to a motor, so they are set again only if the body turns.
            q = pose.get_quat() * _FINE
            key = round(q[0]), round(q[1]), round(q[2]), round(q[3]), effort.offset
            if key != self._framed:
                self._framed, back = key, LQuaternionf(-key[0], key[1], key[2], key[3])
                frame = effort.offset, back / back.length(), _UNSCALED
                constraint.set_frames(_NOWHERE, TransformState.make_pos_quat_scale(*frame))
        else:
            velocity, spin = (LVector3f(*row) for row in base.tolist())
            arm = pose.get_norm_quat().xform(effort.offset)
            point = LPoint3f(pose.get_pos() + arm)
            x, y, z = LVector3f(x, y, z) - velocity - spin.cross(arm)
            about_x, about_y, about_z = map(sub, effort.speed[3:], spin)
            constraint.set_frames(_within(self.holder.path, point), _within(self._body.path, point))
        # Bullet's speeds are the first body's, as seen from the second.
        linear, (first, second, third), bound = self._linear, self._angular, effort.max_impulse
        linear.set_target_velocity((-x, -y, -z))
        first.set_target_velocity(-about_x)
        second.set_target_velocity(-about_y)
        third.set_target_velocity(-about_z)
        scale = self._limit_per_impulse
        linear.set_max_motor_force((bound[0] * scale, bound[1] * scale, bound[2] * scale))
        first.set_max_motor_force(bound[3] * scale)
        second.set_max_motor_force(bound[4] * scale)
        third.set_max_motor_force(bound[5] * scale)
        known, self._cfm = self._cfm, effort.cfm
        for axis in range(6) if known != effort.cfm else ():
            if known[axis] != effort.cfm[axis]:
                constraint.set_param(_CFM, effort.cfm[axis], axis)


def _within(body: NodePath, point: LPoint3f) -> TransformState:
    """A world-aligned frame at a point, as seen from a body with no scale."""
    pose = body.get_net_transform()
    back = pose.get_norm_quat().conjugate()
    return TransformState.make_pos_quat_scale(back.xform(point - pose.get_pos()), back, _UNSCALED)
