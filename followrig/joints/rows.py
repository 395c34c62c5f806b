"""One row in Bullet's solver that is aimed anew each step: a stop, a spring, a motor or a tie.

Bullet's own limits act only once they are passed, so they bounce, and it has no springs. But a
limit that is always passed by 1 asks for a speed of erp / h, and erp may be any number.
"""

import math
from dataclasses import dataclass

from panda3d.bullet import BulletWorld
from panda3d.core import LPoint3f, LQuaternionf, LVector3f, TransformState

from followrig.bullet.bodies import Body
from followrig.bullet.dynamics import inverse_mass, point_velocity, spin_response
from followrig.joints.six_axis import SixAxis

ERP = 0.5
"""The share of a joint's error that one step undoes."""

SOFTEST = 0.8
"""The largest CFM that the solver is given. A softer spring is a plain impulse."""

_OUT_OF_REACH = 1e6
"""A speed that a row never gets to, so that it applies all the force that it may."""
_UNSCALED = (1, 1, 1)
_X = LVector3f(1, 0, 0)


@dataclass(slots=True)
class Frame:
    """A place and a rotation."""

    place: LPoint3f
    turn: LQuaternionf

    @classmethod
    def of(cls, body: Body | None) -> "Frame":
        if body is None:
            return cls(LPoint3f(), LQuaternionf())
        state = body.path.get_net_transform()
        return cls(LPoint3f(state.get_pos()), LQuaternionf(state.get_norm_quat()))

    def on(self, parent: "Frame") -> "Frame":
        """In the world, if this is in `parent`."""
        place = LPoint3f(parent.place + parent.turn.xform(self.place))
        return Frame(place, self.turn * parent.turn)

    def within(self, parent: "Frame") -> "Frame":
        """In `parent`, if this is in the world."""
        back = parent.turn.conjugate()
        return Frame(LPoint3f(back.xform(self.place - parent.place)), self.turn * back)

    def axis(self, index: int) -> LVector3f:
        return LVector3f(self.turn.xform(LVector3f(index == 0, index == 1, index == 2)))

    def transform(self) -> TransformState:
        return TransformState.make_pos_quat_scale(self.place, self.turn, _UNSCALED)


class Row:
    """Acts between two bodies, of which either may be the world. `place` it, then give it a task.

    A `one_way` row only pushes the second body along its direction, and never pulls it back.
    """

    def __init__(
        self, bullet: BulletWorld, a: Body | None, b: Body | None, *, angular: bool, one_way: bool
    ) -> None:
        self._bodies, self._angular, self._one_way = (a, b), angular, one_way
        self._axis, self._swapped = 3 * angular, b is None
        first, second = (a, b) if b else (None, a)
        assert second
        nowhere = TransformState.make_identity()
        ranges = {self._axis: (1.0, 2.0 if one_way else 1.0)}
        self._link = SixAxis(bullet, first, second, (nowhere, nowhere), ranges, collide=True)
        self._levers: list[LVector3f] = []
        self._way = LVector3f()
        self.rest()

    def place(self, poses: tuple[Frame, Frame], point: LPoint3f, way: LVector3f) -> None:
        """At a point, and along or about a unit vector. `poses` are those of the two bodies."""
        self._way, self._levers = way, [point - pose.place for pose in poses]
        frame = Frame(point, turn_x_to(-way if self._swapped else way))
        frames = [frame.within(pose).transform() for pose in poses]
        self._link.constraint.set_frames(*(frames[::-1] if self._swapped else frames))

    def hold(self, speed: float, most: float, h: float, cfm: float = 0.0) -> None:
        """For a step of `h` seconds, ask for this speed, with a force of at most `most`."""
        self._link.soften(self._axis, speed * h, cfm)
        self._link.cap(most * h)

    def spring(self, force: float, stiffness: float, damping: float, most: float, h: float) -> None:
        """Apply `force`, less `stiffness` times the way gone and `damping` times the speed."""
        resistance = damping + stiffness * h
        if self.inverse_mass() * resistance * h * SOFTEST > 1:
            # Too stiff to be worked out before the step, so it is solved for the speed after it.
            self.hold(force / resistance, most, h, 1 / (self.inverse_mass() * resistance * h))
        else:
            force -= damping * self.speed()
            size = max(force, 0.0) if self._one_way else abs(force)
            self.hold(math.copysign(_OUT_OF_REACH, force), min(size, most), h)

    def rest(self) -> None:
        self._way = LVector3f()
        self._link.cap(0.0)

    def speed(self) -> float:
        """Of the second body from the first."""
        first, second = (
            self._way.dot(self._velocity(body, lever)) if body else 0.0
            for body, lever in zip(self._bodies, self._levers, strict=True)
        )
        return second - first

    def inverse_mass(self) -> float:
        """The speed that a unit of impulse makes, if nothing else holds the bodies."""
        way = self._way
        return sum(
            spin_response(body.node, way).dot(way)
            if self._angular
            else inverse_mass(body.node, lever, way)
            for body, lever in zip(self._bodies, self._levers, strict=True)
            if body and body.dynamic
        )

    @property
    def impulse(self) -> LVector3f:
        """On the second body in the last step."""
        return self._way * self._link.impulse

    def remove(self) -> None:
        self._link.remove()

    def _velocity(self, body: Body, lever: LVector3f) -> LVector3f:
        node = body.node
        return node.get_angular_velocity() if self._angular else point_velocity(node, lever)


def closing(gap: float, h: float) -> float:
    """The speed at which a stop may be neared. Negative, it backs out of one that was passed."""
    return (gap if gap > 0 else ERP * gap) / h


def turn_x_to(way: LVector3f) -> LQuaternionf:
    """Half a turn about the bisector, taken from -X where that from +X would lose precision."""
    flipped = way.x < 0
    turn = LQuaternionf(0, *(way - _X if flipped else way + _X).normalized())
    return LQuaternionf(0, 0, 0, 1) * turn if flipped else turn
