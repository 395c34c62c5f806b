"""Motorised ball joints with limits."""

import math
from collections.abc import Sequence

import numpy as np
from panda3d.bullet import BulletRotationalLimitMotor, BulletWorld
from panda3d.core import TransformState

from followrig.base.spatial import Array
from followrig.bullet.bodies import Body
from followrig.bullet.transfer import run, to_matrix
from followrig.bullet.versions import motor_limit_per_impulse
from followrig.joints.six_axis import LOCKED, SixAxis

PIVOT_ERP = 0.5
"""The share of a gap at a joint's pivot that one step closes."""

LIMIT_ERP, LIMIT_CFM = 0.1, 0.003
"""The same for a limit, and its softness (Bullet's CFM). A limit acts only while it is exceeded, so
a rigid one under load lets go each time that it has closed its gap, and the limb chatters."""


class BallJoint(SixAxis):
    """Frames are (4, 3) poses on each body. `limits` is (3, 2) degrees, right-handed."""

    def __init__(
        self, bullet: BulletWorld, a: Body, b: Body, on_a: Array, on_b: Array, limits: Array
    ) -> None:
        self._on_a, self._on_b = on_a.copy(), TransformState.make_mat(to_matrix(on_b))
        frames = TransformState.make_mat(to_matrix(on_a)), self._on_b
        # Bullet switches a motor off while its axis is at a limit, where gravity would then hold
        # it for good. So one constraint has the motors, and another the pivot and the limits.
        self._muscle = SixAxis(bullet, a, b, frames, {})
        self.motors = [self._muscle.constraint.get_rotational_limit_motor(i) for i in range(3)]
        ranges = dict.fromkeys(range(3), LOCKED)
        for axis, (low, high) in enumerate(np.radians(limits).tolist(), 3):
            if high - low < math.tau:
                ranges[axis] = low, high
        super().__init__(bullet, a, b, frames, ranges)
        for axis in range(3):
            self.soften(axis, PIVOT_ERP)
            self.soften(3 + axis, LIMIT_ERP, LIMIT_CFM)
            self.motors[axis].set_motor_enabled(True)

    def move_pivot(self, point: Array) -> None:
        """To this point of the first body."""
        self._on_a[3] = point
        self.constraint.set_frames(TransformState.make_mat(to_matrix(self._on_a)), self._on_b)

    def set_enabled(self, enabled: bool) -> None:
        self._muscle.constraint.set_enabled(enabled)
        self.constraint.set_enabled(enabled)

    def remove(self) -> None:
        self._muscle.remove()
        super().remove()


class Motors:
    """Drives the motors of many joints at once."""

    def __init__(self, joints: Sequence[BallJoint], h: float) -> None:
        self._limit_per_impulse = motor_limit_per_impulse(h)
        self._motors = [joint.motors[axis] for axis in range(3) for joint in joints]
        self._max_impulses = b""

    def set(self, speeds: Array, max_impulses: Array) -> None:
        """`speeds` (3, joints) is the second body's spin from the first, about each motor's axis.

        `max_impulses` (joints,) bounds the angular impulse of each joint's motors in a step.
        """
        values = (-speeds).ravel().tolist()
        run(map(BulletRotationalLimitMotor.set_target_velocity, self._motors, values))
        if (packed := max_impulses.tobytes()) != self._max_impulses:
            self._max_impulses, limits = packed, (max_impulses * self._limit_per_impulse).tolist()
            run(map(BulletRotationalLimitMotor.set_max_motor_force, self._motors, limits * 3))
