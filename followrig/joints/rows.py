"""One row in Bullet's solver that is aimed anew each step: a stop, a spring, a motor or a rope.

Bullet's own limits act only once they are passed, so they bounce, and it has neither springs nor a
distance constraint. But a limit that is always passed by 1 asks for a speed of erp / h, and erp may
be any number. The constraint's breaking threshold caps its impulse.
"""

from __future__ import annotations

from typing import Any, Final

from panda3d.bullet import BulletConstraint, BulletWorld
from panda3d.core import LVector3f, TransformState

from followrig.base.poses import Pose, pose_of
from followrig.base.turns import Quaternion, arc, onto_axes
from followrig.base.vectors import ZERO, Vector, along, cross, dot, scaled, xyz
from followrig.bullet.bodies import Body
from followrig.bullet.reading import spin_of, velocity_of
from followrig.joints.six_axis import NO_CAP, SixAxis

ERP = 0.5
"""The share of a joint's error that one step undoes."""

_PASSED_BELOW, _PASSED_ABOVE = (1.0, 2.0), (-2.0, -1.0)
"""Ranges that a coordinate of 0 misses by 1. The first pushes it forward, and the second back."""

_WORLD, _UNSCALED = pose_of(TransformState.make_identity()), LVector3f(1)
_ERP: Final = BulletConstraint.CP_stop_erp
_CFM: Final = BulletConstraint.CP_stop_cfm


class Row:
    """Pushes the second of two bodies along or about a direction. Either may be the world.

    A `reversible` row can also pull it back. That takes a second constraint, as Bullet has no other
    way to give the two directions different caps.
    """

    def __init__(
        self,
        bullet: BulletWorld,
        a: Body | None,
        b: Body | None,
        *,
        angular: bool = False,
        reversible: bool = False,
    ) -> None:
        self.angular, self._axis, self._swapped = angular, 3 * angular, b is None
        self._bodies = a, b
        first, second = (a, b) if b else (None, a)
        assert second
        frames = (TransformState.make_identity(),) * 2
        self._links = [
            SixAxis(bullet, first, second, frames, {self._axis: span}, collide=True)
            for span in (_PASSED_BELOW, _PASSED_ABOVE)[: 1 + reversible]
        ]
        self._constraints = [link.constraint for link in self._links]
        self._levers = ZERO, ZERO
        self.rest()

    def place(self, a: Pose, b: Pose, point: Vector, direction: Vector) -> None:
        """Place the row at a point, along or about a unit vector. `a` and `b` are the poses of its
        two bodies."""
        self._direction = direction
        self._levers = along(point, a.origin, -1.0), along(point, b.origin, -1.0)
        if self._swapped:
            a, b, direction = b, a, scaled(direction, -1.0)
        rotation = arc(xyz(1.0, 0.0, 0.0), direction)
        self.set_frames(_frame_on(a, point, rotation), _frame_on(b, point, rotation))

    def set_frames(self, first: Any, second: Any) -> None:
        """In place of `place`. The row is along the first's X axis, on which both frames lie."""
        for constraint in self._constraints:
            constraint.set_frames(first, second)

    def hold(
        self,
        travel: float,
        max_push: float,
        max_pull: float = 0.0,
        cfm: float = 0.0,
        warm_start: float = 0.0,
    ) -> None:
        """Ask for `travel` metres or radians in this step, within two impulses. Those are on top
        of `warm_start`, the impulse that was applied for it beforehand."""
        self.warm_start = warm_start
        cap = max_push
        for constraint in self._constraints:  # See `SixAxis.soften` and `cap`.
            constraint.set_param(_ERP, travel, self._axis)
            constraint.set_param(_CFM, cfm, self._axis)
            constraint.set_breaking_threshold(min(max(cap, 0.0), NO_CAP))
            constraint.set_enabled(True)
            travel, cap = -travel, max_pull

    def rest(self) -> None:
        """Do nothing until it is placed and held again."""
        self._direction, self.warm_start = ZERO, 0.0
        for constraint in self._constraints:
            constraint.set_enabled(False)

    @property
    def impulse(self) -> Vector:
        """The impulse on the second body in the last step."""
        return scaled(self._direction, self.warm_start + self.push)

    @property
    def push(self) -> float:
        """The part of that which Bullet gave, along the row."""
        size = 0.0
        for constraint in self._constraints:
            size -= constraint.get_applied_impulse()
        return size

    @property
    def saturated(self) -> bool:
        """Whether it was at a bound in the last step, where Bullet turns a constraint off."""
        on = [one for one in self._constraints if one.is_enabled()]
        # A side that had no impulse to spend is always off, even if the other side has acted.
        return not on or (len(on) < len(self._constraints) and not on[0].get_applied_impulse())

    def speed(self) -> float:
        """The second body's speed relative to the first, where the row was last placed."""
        speed = 0.0
        for side, body in enumerate(self._bodies):
            if body is not None:
                motion = spin_of(body.node)
                if not self.angular:
                    motion = along(velocity_of(body.node), cross(motion, self._levers[side]), 1.0)
                speed += dot(self._direction, motion) * (1 if side else -1)
        return speed

    def remove(self) -> None:
        for link in self._links:
            link.remove()


def pose_of_body(body: Body | None) -> Pose:
    """None is the world."""
    return _WORLD if body is None else pose_of(body.path.get_net_transform())


def closing_speed(gap: float, h: float) -> float:
    """The speed at which a stop may be neared. Negative, it backs out of one that was passed."""
    return (gap if gap > 0 else ERP * gap) / h


def _frame_on(pose: Pose, point: Vector, rotation: Quaternion) -> Any:
    """A frame in the world, as a body at `pose` sees it."""
    at, turn = pose.local_point(point), rotation.then(onto_axes(pose.x, pose.y, pose.z).undone())
    place, quaternion = (at.x, at.y, at.z), (turn.w, turn.x, turn.y, turn.z)
    return TransformState.make_pos_quat_scale(place, quaternion, _UNSCALED)
