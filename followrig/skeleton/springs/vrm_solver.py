"""The Verlet step that VRMC_springBone describes, from the roots down. Only tips collide."""

from __future__ import annotations

from typing import Any

from followrig.base.turns import Quaternion, arc, normalised
from followrig.base.vectors import Vector, along, as_vector, scaled, unit
from followrig.skeleton.joint_array import Index, JointArray
from followrig.skeleton.springs.solver import Solver, SpringBone

VRM_RATE = 60.0
"""The spec's drag is for each frame, of no stated length. At this many a second we match it."""


class VrmSolver(Solver):
    def __init__(self, group: Any, solid: Any) -> None:
        Solver.__init__(self, group, solid)
        vrm = group.vrm
        self._stiffnesses, self._drags = vrm.stiffness.tolist(), vrm.drag.tolist()
        self._gravities, self._centres = list(map(as_vector, vrm.gravity.T)), vrm.centre.tolist()

    def solve(
        self, before: JointArray, after: JointArray, h: float, gravity: Vector, jumped: object
    ) -> None:
        for bone in self.bones:
            number = bone.number
            tip, swing = bone.last_tip, bone.last_swing
            centre: Index = self._centres[number]
            if centre >= 0 and not jumped:  # The space that it is in takes it along.
                tip = after.point(centre, before.local_point(centre, tip))
                swing = after.direction(centre, before.local_direction(centre, swing))
            # At any other rate, a tip keeps the same share of its speed, and drifts as fast.
            drag: float = max(self._drags[number], 1e-6)
            kept = (1 - drag) ** (VRM_RATE * h)
            pull = scaled(self.pull(bone, gravity), 1 / VRM_RATE)
            pull = along(pull, self._gravities[number], bone.scale)
            above = normalised(1.0, 0.0, 0.0, 0.0) if bone.above is None else bone.above.turn
            rest = above.of(bone.keyed_aim)
            pull = along(pull, rest, self._stiffnesses[number] * bone.scale * bone.strength)
            bone.hang()
            self._constrain(bone, along(along(tip, swing, kept), pull, h * (1 - kept) / drag))
            bone.swing = along(bone.tip, tip, -1.0)
            bone.turn = _beside(above.then(arc(rest, bone.aim)), self.turns.get_turn(number))

    def _constrain(self, bone: SpringBone, tip: Vector) -> None:
        """Give it its length. Each collider pushes once, in the file's order."""
        _point_at(bone, tip)
        for obstacle in bone.obstacles:
            depth = bone.local_radius * bone.scale - obstacle.gap(bone.tip)
            if depth > 0:
                _point_at(bone, along(bone.tip, obstacle.normal(bone.tip), depth))


def _point_at(bone: SpringBone, point: Vector) -> None:
    bone.aim = unit(along(point, bone.head, -1.0), 0.0)
    bone.tip = along(bone.head, bone.aim, bone.length)


def _beside(turn: Quaternion, last: Quaternion) -> Quaternion:
    """Of a turn's two quaternions, the one that can be blended with the last."""
    if turn.w * last.w + turn.x * last.x + turn.y * last.y + turn.z * last.z >= 0:
        return turn
    return normalised(-turn.w, -turn.x, -turn.y, -turn.z)
