"""One row in Bullet's solver that is aimed anew each step: a stop, a spring, a motor or a rope.

Bullet's own limits act only once they are passed, so they bounce, and it has neither springs nor a
distance constraint. But a limit that is always passed by 1 asks for a speed of erp / h, and erp may
be any number. The constraint's breaking threshold caps its impulse.
"""

from typing import Any

from panda3d.bullet import BulletWorld
from panda3d.core import LPoint3f, LVector3f, TransformState

from followrig.bullet.bodies import Body
from followrig.bullet.dynamics import point_velocity
from followrig.joints.frames import Frame, turn_x_to
from followrig.joints.six_axis import SixAxis

ERP = 0.5
"""The share of a joint's error that one step undoes."""

_PASSED_BELOW, _PASSED_ABOVE = (1.0, 2.0), (-2.0, -1.0)
"""Ranges that a coordinate of 0 misses by 1. The first pushes it forward, and the second back."""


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
        self.rest()

    def place(self, poses: tuple[Frame, Frame], point: LPoint3f, direction: LVector3f) -> None:
        """Place the row at a point, along or about a unit vector. `poses` are those of the two
        bodies."""
        self._direction = direction
        self._levers = point - poses[0].position, point - poses[1].position
        frame = Frame(point, turn_x_to(-direction if self._swapped else direction))
        on_a, on_b = frame.within(poses[0]).transform(), frame.within(poses[1]).transform()
        self.set_frames(*((on_b, on_a) if self._swapped else (on_a, on_b)))

    def set_frames(self, first: Any, second: Any, direction: LVector3f | None = None) -> None:
        """In place of `place`. The row is along the first's X axis, on which both frames lie.
        `impulse` needs to know that `direction` in the world."""
        if direction is not None:
            self._direction = direction
        for link in self._links:
            link.constraint.set_frames(first, second)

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
        self._links[0].soften(self._axis, travel, cfm)
        self._links[0].cap(max_push)
        for link in self._links[1:]:
            link.soften(self._axis, -travel, cfm)
            link.cap(max_pull)

    def rest(self) -> None:
        """Do nothing until it is placed and held again."""
        self._direction, self.warm_start = LVector3f(), 0.0
        for link in self._links:
            link.constraint.set_enabled(False)

    @property
    def impulse(self) -> LVector3f:
        """The impulse on the second body in the last step."""
        return self._direction * sum((link.impulse for link in self._links), self.warm_start)

    @property
    def push(self) -> float:
        """The size of that impulse, for a row that is not reversible."""
        return self._links[0].impulse

    @property
    def saturated(self) -> bool:
        """Whether it was at a bound in the last step, where Bullet turns a constraint off."""
        off = [not link.constraint.is_enabled() for link in self._links]
        # A side that had no impulse to spend is always off, even if the other side has acted.
        return all(off) or (any(off) and not self._links[off.index(False)].impulse)

    def speed(self) -> float:
        """The second body's speed relative to the first, where the row was last placed."""
        speed = 0.0
        for sign, body, lever in zip((-1, 1), self._bodies, self._levers, strict=True):
            if body and self.angular:
                speed += sign * self._direction.dot(body.node.get_angular_velocity())
            elif body:
                speed += sign * self._direction.dot(point_velocity(body.node, lever))
        return speed

    def remove(self) -> None:
        for link in self._links:
            link.remove()


def closing_speed(gap: float, h: float) -> float:
    """The speed at which a stop may be neared. Negative, it backs out of one that was passed."""
    return (gap if gap > 0 else ERP * gap) / h
