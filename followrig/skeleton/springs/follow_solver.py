"""The floating follow for bones: each is a pendulum on a spring.

A bone's direction u strays from its keyed direction d by e = u - d, and

    e'' = (pull - a - drag * v) / L  -  (2 z w + drag) e'  -  w^2 e,     |u| = 1

where a and v are of its keyed tip, and L is its chain's length. So the tip of a whole chain follows
its keys as one mass on a spring, however many bones it has, and steady travel leaves it alone.
"""

from __future__ import annotations

from math import cos, inf, pi, radians, sqrt
from typing import Any

from followrig.base.vectors import (
    Vector,
    along,
    dot,
    height_over,
    scaled,
    unit,
    xyz,
)
from followrig.skeleton.joint_array import JointArray
from followrig.skeleton.springs.colliding import CollidingSolver, within_cone
from followrig.skeleton.springs.obstacle import Obstacle
from followrig.skeleton.springs.solver import SpringBone

TAPER = 0.25
"""w goes as (the share of the chain up to a bone's tip)^-TAPER. Being stiffer near its root, a
chain bends in a curve, and a swing runs along it as a wave."""
LIMP_DAMPING = 0.4
"""Of the full damping, which a bone keeps with no strength, so that it comes to rest."""


class FollowSolver(CollidingSolver):
    def __init__(self, group: Any, solid: Any) -> None:
        CollidingSolver.__init__(self, group, solid)
        settings = self.settings
        self._omega, self._ratio = 2 * pi * settings.frequency, settings.damping_ratio
        self._drag, self._least_cosine = settings.drag, cos(radians(settings.max_angle))
        self.guessed = settings.radius is None

    def solve(
        self, before: JointArray, after: JointArray, h: float, gravity: Vector, jumped: object
    ) -> None:
        for bone in self.bones:
            self._swing(bone, h, gravity)
            self.aim(bone, bone.free)
        pieces = self.look_round(before, h)
        if pieces > 1 and not jumped:
            self.sweep(before, pieces)
        else:
            self.collide(True)
        for bone in self.bones:
            if bone.aim is not bone.free:
                bone.swing = _stopped(bone.swing, along(bone.aim, bone.free, -1.0))

    def _swing(self, bone: SpringBone, h: float, gravity: Vector) -> None:
        """Its `free` direction and its `swing`, after a step with nothing in the way."""
        aim, keyed, velocity = bone.last_aim, bone.keyed_aim, bone.keyed_velocity
        omega, reach = self._omega * bone.share**-TAPER, bone.reach * bone.length
        stiffness = omega * omega * bone.strength
        damping = 2 * self._ratio * omega * max(sqrt(bone.strength), LIMP_DAMPING) + self._drag
        rate = _sum(bone.last_swing, velocity, -1 / reach, bone.last_keyed_velocity, 1 / reach)
        rate = along(rate, aim, -dot(aim, rate) - height_over(keyed, bone.last_keyed_aim, aim) / h)
        stray = along(aim, bone.last_keyed_aim, -1.0)
        push = _sum(self.pull(bone, gravity), velocity, -self._drag, stray, -stiffness * reach)
        # The trapezoid rule neither gains nor loses energy, at any stiffness.
        implicit = damping * (h / 2) + stiffness * (h * h / 4)
        swing = _sum(rate, rate, -2 * implicit / (1 + implicit), push, h / reach / (1 + implicit))
        free = unit(_sum(along(keyed, stray, 1.0), rate, h / 2, swing, h / 2), 0.0)
        bone.free = within_cone(free, keyed, self._least_cosine)
        bone.swing = swing if bone.free is free else _stopped(swing, along(bone.free, free, -1.0))

    def tip_margin(self, bone: SpringBone, obstacle: Obstacle) -> float:
        return self._allowed(obstacle, obstacle.gap(bone.keyed_tip))

    def shaft_margin(self, bone: SpringBone, obstacle: Obstacle) -> float:
        return self._allowed(obstacle, _keyed_gap(bone, obstacle))

    def _allowed(self, obstacle: Obstacle, keyed_gap: float) -> float:
        """Sizes that we guessed give way to the keyed pose, or it could never be reached."""
        if obstacle.fitted:
            return keyed_gap
        if not self.guessed:
            return inf
        if obstacle.shape:  # One margin for all, or a joint's would turn its neighbour back in.
            for bone in self.bones:
                keyed_gap = min(keyed_gap, _keyed_gap(bone, obstacle))
        return max(keyed_gap, 0.0)


def _sum(start: Vector, a: Vector, of_a: float, b: Vector, of_b: float) -> Vector:
    """`start + a * of_a + b * of_b`, with no vector made on the way."""
    return xyz(
        start.x + a.x * of_a + b.x * of_b,
        start.y + a.y * of_a + b.y * of_b,
        start.z + a.z * of_a + b.z * of_b,
    )


def _keyed_gap(bone: SpringBone, obstacle: Obstacle) -> float:
    """Of a capsule from any part of a bone, as that is keyed."""
    line = scaled(bone.keyed_aim, bone.length)
    return obstacle.gap(along(bone.keyed_head, line, obstacle.nearest_along(bone.keyed_head, line)))


def _stopped(rate: Vector, push: Vector) -> Vector:
    """`rate` without its part against `push`."""
    return along(rate, push, -min(dot(rate, push), 0.0) / (dot(push, push) + 1e-30))
