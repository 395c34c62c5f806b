"""Six velocity motors in Bullet's solver, between a body and the world or its holder."""

from __future__ import annotations

from math import floor
from typing import Any, Final

from panda3d.bullet import (
    BulletConstraint,
    BulletGenericConstraint,
    BulletWorld,
)
from panda3d.core import LPoint3f, LQuaternionf, LVecBase3f, LVector3f, NodePath, TransformState

from followrig.base.indices import Index
from followrig.base.poses import Pose
from followrig.base.spatial import Array
from followrig.base.turns import onto_axes
from followrig.base.vectors import Vector
from followrig.bullet.bodies import Body
from followrig.bullet.reading import body_pose
from followrig.bullet.versions import motor_limit_per_impulse
from followrig.follow.law.drive_motor import Effort

_CFM: Final = BulletConstraint.CP_cfm
_UNSCALED, _NOWHERE = LVecBase3f(1), TransformState.make_identity()
_FINE = 10_000.0
"""The motor's axes are the world's to one part in so many."""


class DriveMotor:
    """Its constraint is attached for one step at a time, so it never outlives a body."""

    def __init__(self, body: Body, holder: Body | None, h: float) -> None:
        self._body, self._node, self.holder = body, body.node, holder
        self._limit_per_impulse = motor_limit_per_impulse(h)
        self._cfm = [-1.0] * 6
        self._framed: tuple[float, ...] = ()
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

    def attach(self, bullet: BulletWorld, effort: Effort, base: Array, place: Index) -> None:
        """For one step. `base[..., place]` is the velocity of any holder, at the body's centre."""
        if self.holder is None:
            self._align_with_world(effort.offset)
        else:
            self._align_on_holder(effort, base[..., place])
        self._aim(effort)
        bullet.attach_constraint(self._constraint)
        if effort.min_inertia:
            self._body.raise_inertia(LVecBase3f(effort.min_inertia))

    def detach(self, bullet: BulletWorld) -> None:
        bullet.remove(self._constraint)
        if self._body.true_inertia is not None:
            self._body.restore_inertia()

    def _align_with_world(self, offset: Vector) -> None:
        """Only the frames' axes matter to a motor, so they are set again only if the body turns."""
        pose: Pose = body_pose(self._node)
        q = onto_axes(pose.x, pose.y, pose.z)
        w, x, y, z = _rounded(q.w), _rounded(q.x), _rounded(q.y), _rounded(q.z)
        key = w, x, y, z, offset.x, offset.y, offset.z
        if key != self._framed:
            self._framed, back = key, LQuaternionf(-w, x, y, z)
            point = offset.x, offset.y, offset.z
            frame = TransformState.make_pos_quat_scale(point, back / back.length(), _UNSCALED)
            self._constraint.set_frames(_NOWHERE, frame)

    def _align_on_holder(self, effort: Effort, base: Array) -> None:
        """This also changes the effort's speeds to those that the holder sees."""
        holder: Any = self.holder
        own, offset = self._body.path, effort.offset
        pose, (velocity, spin) = own.get_net_transform(), base.tolist()
        arm = pose.get_norm_quat().xform((offset.x, offset.y, offset.z))
        point = LPoint3f(pose.get_pos() + arm)
        self._constraint.set_frames(_within(holder.path, point), _within(own, point))
        swing = LVector3f(*spin).cross(arm)
        for axis in range(3):
            effort.speed[axis] -= velocity[axis] + swing[axis]
            effort.speed[3 + axis] -= spin[axis]

    def _aim(self, effort: Effort) -> None:
        # Bullet's speeds are the first body's, as seen from the second.
        speed, bound, scale = effort.speed, effort.max_impulse, self._limit_per_impulse
        self._linear.set_target_velocity((-speed[0], -speed[1], -speed[2]))
        self._linear.set_max_motor_force((bound[0] * scale, bound[1] * scale, bound[2] * scale))
        for axis in range(3):
            motor = self._angular[axis]
            motor.set_target_velocity(-speed[3 + axis])
            motor.set_max_motor_force(bound[3 + axis] * scale)
        for axis in range(6):
            if self._cfm[axis] != effort.cfm[axis]:
                self._cfm[axis] = effort.cfm[axis]
                self._constraint.set_param(_CFM, effort.cfm[axis], axis)


def _rounded(part: float) -> float:
    return floor(part * _FINE + 0.5)


def _within(body: NodePath, point: LPoint3f) -> TransformState:
    """A world-aligned frame at a point, as seen from a body with no scale."""
    pose = body.get_net_transform()
    back = pose.get_norm_quat().conjugate()
    return TransformState.make_pos_quat_scale(back.xform(point - pose.get_pos()), back, _UNSCALED)
