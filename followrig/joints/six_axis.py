"""Bullet's six-axis constraint, which is under every joint. It costs no Python in a step."""

import math
from collections.abc import Mapping

from panda3d.bullet import BulletConstraint, BulletGenericConstraint, BulletWorld
from panda3d.core import TransformState

from followrig.bullet.bodies import Body
from followrig.bullet.constraints import Link

NO_CAP = 1e30
FREE = (1.0, -1.0)
"""Low above high frees an axis."""
LOCKED = (0.0, 0.0)


class SixAxis(Link):
    """Holds a frame on `b` to a frame on `a`, or on the world.

    `ranges` has the axes that are not free, in metres and radians. Those from 3 to 5 are Euler
    angles, of which the middle one must stay under a quarter turn.
    """

    def __init__(
        self,
        bullet: BulletWorld,
        a: Body | None,
        b: Body,
        frames: tuple[TransformState, TransformState],
        ranges: Mapping[int, tuple[float, float]],
        *,
        collide: bool = False,
    ) -> None:
        if a:
            constraint = BulletGenericConstraint(a.node, b.node, *frames, True)
        else:
            constraint = BulletGenericConstraint(b.node, frames[1], True)
            constraint.set_frames(*frames)
        for axis in range(3):
            constraint.set_linear_limit(axis, *ranges.get(axis, FREE))
            # Bullet measures the first body's turn from the second.
            low, high = ranges.get(axis + 3, FREE)
            constraint.set_angular_limit(axis, -math.degrees(high), -math.degrees(low))
        # Unless the axis has a motor, Bullet leaves out a lock that is met exactly, and the body
        # falls for a step.
        linear = constraint.get_translational_limit_motor()
        linear.set_max_motor_force((NO_CAP,) * 3)
        for axis in [axis for axis, (low, high) in ranges.items() if low == high]:
            if axis < 3:
                linear.set_motor_enabled(axis, True)
            else:
                angular = constraint.get_rotational_limit_motor(axis - 3)
                angular.set_motor_enabled(True)
                angular.set_max_motor_force(NO_CAP)
        constraint.set_debug_draw_size(0)
        constraint.enable_feedback(True)
        self.constraint = constraint
        super().__init__(bullet, a, b, [constraint], collide=collide)

    def soften(self, axis: int, erp: float, cfm: float = 0.0) -> None:
        """`erp` is the share of an excess that a step undoes.

        `cfm` is the speed that the row gives up under an impulse, as a share of the speed that the
        same impulse would give to free bodies.
        The solver converges only while that is under 1.
        """
        self.constraint.set_param(BulletConstraint.CP_stop_erp, erp, axis)
        self.constraint.set_param(BulletConstraint.CP_stop_cfm, cfm, axis)

    def cap(self, impulse: float) -> None:
        """Bound the impulse of each axis. Bullet turns the constraint off if that is reached."""
        self.constraint.set_breaking_threshold(min(max(impulse, 0.0), NO_CAP))
        self.constraint.set_enabled(True)

    @property
    def impulse(self) -> float:
        """On `b` in the last step, if only one axis is held: Bullet keeps only its last row's."""
        return -self.constraint.get_applied_impulse()
