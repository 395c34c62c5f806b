"""The Verlet step that VRMC_springBone describes, from the roots down.

There only tips collide, so a thin arm passes between two joints, and a fast one passes anywhere.
The result here is the specification's, unless one of those could happen.
"""

from __future__ import annotations

from math import inf
from typing import Any

from followrig.base.indices import Index
from followrig.base.turns import Quaternion, arc, normalised
from followrig.base.vectors import Vector, along, as_vector, scaled, unit
from followrig.skeleton.joint_array import JointArray
from followrig.skeleton.springs.colliding import CollidingSolver
from followrig.skeleton.springs.obstacle import Obstacle
from followrig.skeleton.springs.solver import SpringBone

VRM_RATE = 60.0
"""The spec's drag is for each frame, of no stated length. At this many a second we match it."""


class VrmSolver(CollidingSolver):
    def __init__(self, group: Any, solid: Any) -> None:
        CollidingSolver.__init__(self, group, solid)
        vrm = group.vrm
        self._stiffnesses, self._drags = vrm.stiffness.tolist(), vrm.drag.tolist()
        self._gravities, self._centres = list(map(as_vector, vrm.gravity.T)), vrm.centre.tolist()

    def solve(
        self, before: JointArray, after: JointArray, h: float, gravity: Vector, jumped: object
    ) -> None:
        tips: list[Vector] = []
        for bone in self.bones:
            tip = bone.last_tip
            centre: Index = self._centres[bone.number]
            if centre >= 0 and not jumped:  # The space that it is in takes it along.
                tip = after.point(centre, before.local_point(centre, tip))
                swing = before.local_direction(centre, bone.last_swing)
                bone.last_swing = after.direction(centre, swing)
            tips.append(tip)
        self._verlet(tips, h, gravity, True)
        pieces = self.look_round(before, h)
        if pieces > 1 and not jumped:
            self._verlet(tips, h, gravity, False)
            self.sweep(before, pieces)
        else:
            self.collide(False)
        for bone in self.bones:
            bone.swing = along(bone.tip, tips[bone.number], -1.0)
            bone.turn = _beside(bone.turn, self.turns.get_turn(bone.number))

    def aim(self, bone: SpringBone, aim: Vector) -> None:
        """It turns from where the bone above has turned it."""
        bone.hang()
        above = normalised(1.0, 0.0, 0.0, 0.0) if bone.above is None else bone.above.turn
        bone.aim, bone.turn = aim, above.then(arc(above.of(bone.keyed_aim), aim))
        bone.tip = along(bone.head, aim, bone.length)

    def shaft_margin(self, bone: SpringBone, obstacle: Obstacle) -> float:
        """A file's colliders were sized for tips. So the rest of a bone may touch them, and one
        that grows from inside, as hair does from a head, is left alone."""
        if not obstacle.fitted:
            return inf
        return 0.0 if obstacle.gap(bone.head) > 0 else -inf

    def _verlet(self, tips: list[Vector], h: float, gravity: Vector, colliding: object) -> None:
        """From these tips. Each collider pushes once, in the file's order."""
        for bone in self.bones:
            number = bone.number
            # At any other rate, a tip keeps the same share of its speed, and drifts as fast.
            drag: float = max(self._drags[number], 1e-6)
            kept = (1 - drag) ** (VRM_RATE * h)
            pull = scaled(self.pull(bone, gravity), 1 / VRM_RATE)
            pull = along(pull, self._gravities[number], bone.scale)
            rest = bone.keyed_aim if bone.above is None else bone.above.turn.of(bone.keyed_aim)
            pull = along(pull, rest, self._stiffnesses[number] * bone.scale * bone.strength)
            bone.hang()
            tip = along(tips[number], bone.last_swing, kept)
            _point_at(bone, along(tip, pull, h * (1 - kept) / drag))
            if colliding:
                for obstacle in bone.obstacles:
                    depth = bone.local_radius * bone.scale - obstacle.gap(bone.tip)
                    if depth > 0:
                        _point_at(bone, along(bone.tip, obstacle.normal(bone.tip), depth))
            bone.free = bone.aim
            self.aim(bone, bone.aim)


def _point_at(bone: SpringBone, point: Vector) -> None:
    bone.aim = unit(along(point, bone.head, -1.0), 0.0)
    bone.tip = along(bone.head, bone.aim, bone.length)


def _beside(turn: Quaternion, last: Quaternion) -> Quaternion:
    """Of a turn's two quaternions, the one that can be blended with the last."""
    if turn.w * last.w + turn.x * last.x + turn.y * last.y + turn.z * last.z >= 0:
        return turn
    return normalised(-turn.w, -turn.x, -turn.y, -turn.z)
