"""The velocity of a body or a trigger that the game moves by setting its transform."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from panda3d.core import LQuaternionf, LVector3f, TransformState

from followrig.base.saved import saved
from followrig.base.teleports import teleported

SURGE = 10.0, 30.0
LEAP = 0.15, 0.5
"""A move is a teleport if it departs from the pace so far by SURGE (m/s, rad/s), and by at least
LEAP (m, rad). A thing that keeps up such a pace is fast, and moves from the second time on."""


@saved("move")
class Move(NamedTuple):
    """In world space. Also serves for a velocity."""

    shift: LVector3f
    turn: LVector3f
    """The axis times radians."""

    @staticmethod
    def none() -> "Move":
        return Move(LVector3f(), LVector3f())

    @staticmethod
    def between(start: TransformState, end: TransformState) -> "Move":
        q = start.get_norm_quat().conjugate() * end.get_norm_quat()
        axis = LVector3f(q[1], q[2], q[3]) * math.copysign(1, q[0])
        sine = axis.length()
        turn = axis * (2 * math.atan2(sine, abs(q[0])) / sine) if sine else axis
        return Move(end.get_pos() - start.get_pos(), turn)

    def plus(self, other: "Move") -> "Move":
        return Move(self.shift + other.shift, self.turn + other.turn)

    def times(self, factor: float) -> "Move":
        return Move(self.shift * factor, self.turn * factor)

    def any(self) -> bool:
        return bool(self.shift.length_squared() or self.turn.length_squared())

    def applied(self, pose: TransformState) -> TransformState:
        """Without any scale."""
        angle = self.turn.length()
        x, y, z = self.turn * (math.sin(angle / 2) / angle if angle else 0.0)
        rotation = pose.get_norm_quat() * LQuaternionf(math.cos(angle / 2), x, y, z)
        return TransformState.make_pos_quat_scale(pose.get_pos() + self.shift, rotation, (1, 1, 1))


@saved("pace")
@dataclass(slots=True)
class Pace:
    velocity: Move = field(default_factory=Move.none)
    """Teleports left out."""
    measured: Move = field(default_factory=Move.none)

    def jumped(self, move: Move, dt: float) -> bool:
        """Take in a move of `dt` seconds. Across a teleport, `velocity` stays as it was."""
        measured = move.times(1 / dt)
        # Stopping, or going on at either known velocity, is no surprise. The rest is judged as
        # a start from rest, so that a sudden change of direction counts too.
        surprises = (
            min(now.length(), (now - kept).length(), (now - last).length())
            for now, kept, last in zip(measured, self.velocity, self.measured, strict=True)
        )
        jumped = any(
            teleported(surprise, 0.0, max(surge, leap / dt))
            for surprise, surge, leap in zip(surprises, SURGE, LEAP, strict=True)
        )
        self.measured = measured
        if not jumped:
            self.velocity = measured
        return jumped
