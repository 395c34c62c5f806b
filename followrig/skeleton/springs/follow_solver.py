"""The floating follow for bones: each is a pendulum on a spring.

A bone's direction u strays from its keyed direction d by e = u - d, and

    e'' = (pull - a - drag * v) / L  -  (2 z w + drag) e'  -  w^2 e,     |u| = 1

where a and v are of its keyed tip, and L is its chain's length. So the tip of a whole chain follows
its keys as one mass on a spring, however many bones it has, and steady travel leaves it alone.
"""

from __future__ import annotations

from math import ceil, cos, inf, pi, radians, sqrt
from typing import Any

from followrig.base.turns import arc
from followrig.base.vectors import (
    Vector,
    across,
    along,
    distance,
    dot,
    height_over,
    norm,
    perpendicular,
    scaled,
    unit,
    xyz,
)
from followrig.skeleton.joint_array import JointArray
from followrig.skeleton.springs.obstacle import Obstacle
from followrig.skeleton.springs.solver import Solver, SpringBone

TAPER = 0.25
"""w goes as (the share of the chain up to a bone's tip)^-TAPER. Being stiffer near its root, a
chain bends in a curve, and a swing runs along it as a wave."""
LIMP_DAMPING = 0.4
"""Of the full damping, which a bone keeps with no strength, so that it comes to rest."""
PASSES = 3
"""Each takes a bone out of one collider."""
SLOP = 1e-3
"""Of a bone's length: a depth that is not worth a further pass."""
MOST_PIECES = 256
"""Into which a step is cut, so that no collider moves by more than half its radius in one."""
FASTEST = 100.0
"""m/s. A collider that goes faster was put in its new place, and sweeps nothing aside."""


class FollowSolver(Solver):
    def __init__(self, group: Any, solid: Any) -> None:
        Solver.__init__(self, group, solid)
        settings = self.settings
        self._omega, self._ratio = 2 * pi * settings.frequency, settings.damping_ratio
        self._drag, self._least_cosine = settings.drag, cos(radians(settings.max_angle))
        self._guessed = settings.radius is None
        self._roots: list[SpringBone] = [bone for bone in self.bones if bone.above is None]

    def solve(
        self, before: JointArray, after: JointArray, h: float, gravity: Vector, jumped: object
    ) -> None:
        pieces, within = 1.0, self._within_reach(before)
        for bone in self.bones:
            self._swing(bone, h, gravity)
            self._aim(bone, bone.free)
            pieces = max(pieces, self._look_round(bone, within[bone.root], h))
        if pieces > 1 and not jumped:
            self._sweep(before, min(ceil(pieces), MOST_PIECES))
        else:
            self._collide()
        for bone in self.bones:
            if bone.aim is not bone.free:
                bone.swing = _stopped(bone.swing, along(bone.aim, bone.free, -1.0))

    def _within_reach(self, before: JointArray) -> dict[int, list[Obstacle]]:
        """By each chain's root, the colliders that the chain could meet at full stretch."""
        heads: list[float] = []
        reaches: dict[int, float] = {}
        for bone in self.bones:
            above, along_chain = bone.above, 0.0
            if above is not None:
                along_chain = heads[above.number] + distance(bone.keyed_head, above.keyed_head)
            heads.append(along_chain)
            reach = along_chain + bone.length + bone.local_radius * bone.scale
            reaches[bone.root] = max(reaches.get(bone.root, 0.0), reach)
        centre, radius = self.bones[0].keyed_head, 0.0
        travel = _head_move(self.bones[0], before)
        for bone in self._roots:
            apart = distance(bone.keyed_head, centre) + distance(_head_move(bone, before), travel)
            radius = max(radius, apart + reaches[bone.root])
        for obstacle in self.obstacles:
            obstacle.aloof = obstacle.gap(centre) - obstacle.closing(travel) >= radius
        within: dict[int, list[Obstacle]] = {}
        for bone in self._roots:
            move, reach = _head_move(bone, before), reaches[bone.root]
            within[bone.root] = []
            for obstacle in bone.obstacles:
                if (
                    not obstacle.aloof
                    and obstacle.gap(bone.keyed_head) - obstacle.closing(move) < reach
                ):
                    within[bone.root].append(obstacle)
        return within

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
        bone.free = _within_cone(free, keyed, self._least_cosine)
        bone.swing = swing if bone.free is free else _stopped(swing, along(bone.free, free, -1.0))

    def _aim(self, bone: SpringBone, aim: Vector) -> None:
        bone.hang()
        bone.aim, bone.turn = aim, arc(bone.keyed_aim, aim)
        bone.tip = along(bone.head, aim, bone.length)

    def _look_round(self, bone: SpringBone, within: list[Obstacle], h: float) -> float:
        """Note the colliders that it may meet. Returns how many pieces the step needs for them."""
        bone.near, bone.touched = [], False
        if not within:
            return 1.0
        move, radius = along(bone.tip, bone.last_tip, -1.0), bone.local_radius * bone.scale
        middle, pieces = along(bone.head, bone.aim, bone.length / 2), 1.0
        for obstacle in within:
            closing = obstacle.closing(move) if obstacle.shape else 0.0
            if closing > FASTEST * h:
                closing = 0.0
            gap = obstacle.gap(middle) - radius - closing - bone.length / 2
            # The bones above may be pushed too, and take it along.
            if gap < bone.length or not obstacle.shape:
                bone.near.append(obstacle)
            if gap < 0:
                own = radius / 8 if self._guessed or obstacle.fitted else radius  # See `_allowed`.
                pieces = max(pieces, 2 * closing / (obstacle.radius + own + 1e-30))
        return pieces

    def _sweep(self, before: JointArray, pieces: float) -> None:
        """Take bones and colliders through the step together, a piece at a time."""
        heads = [bone.keyed_head for bone in self.bones]
        turns = [along(bone.free, bone.last_aim, -1.0) for bone in self.bones]
        moves = [_head_move(bone, before) for bone in self.bones]
        for bone in self.bones:
            bone.aim = bone.last_aim
        for piece in range(1, int(pieces) + 1):
            left = 1 - piece / pieces
            for obstacle in self.obstacles:
                obstacle.rewind(left)
            for bone in self.bones:
                bone.keyed_head = along(heads[bone.number], moves[bone.number], -left)
                aim = along(bone.aim, turns[bone.number], 1 / pieces)
                aim = unit(aim, 0.0) if norm(aim) else bone.free
                self._aim(bone, aim)
            self._collide()
        for bone in self.bones:  # One that met nothing has swung just as it would have.
            if not bone.touched:
                bone.aim = bone.free
            self._aim(bone, bone.aim)

    def _collide(self) -> None:
        """From the roots down, since a bone that is turned moves all below it."""
        moved = False
        for bone in self.bones:
            if moved:
                self._aim(bone, bone.aim)
            for done in range(PASSES):
                if not self._push_out(bone, SLOP if done else 1e-6):
                    break
                moved = bone.touched = True
        if moved:  # A bone may have drawn the one above it aside.
            for bone in self.bones:
                self._aim(bone, bone.aim)

    def _push_out(self, bone: SpringBone, slop: float) -> bool:
        """Turn it out of the collider that it is deepest in, if any."""
        radius, line = bone.local_radius * bone.scale, scaled(bone.aim, bone.length)
        deepest, where = slop * bone.length, 1.0
        found: Obstacle | None = None
        for obstacle in bone.near:
            gap = obstacle.gap(bone.tip)
            if radius - gap > deepest:
                depth = min(radius, self._allowed(obstacle, obstacle.gap(bone.keyed_tip))) - gap
                if depth > deepest:
                    found, deepest, where = obstacle, depth, 1.0
            if obstacle.shape and gap - bone.length < radius:
                share = obstacle.nearest_along(bone.head, line)
                gap = obstacle.gap(along(bone.head, line, share))
                if 0 < share < 1 and radius - gap > deepest:
                    # Turning it can take it no further out than its head is.
                    allowed = self._allowed(obstacle, _keyed_gap(bone, obstacle))
                    depth = min(radius, allowed, obstacle.gap(bone.head)) - gap
                    if depth > deepest:
                        found, deepest, where = obstacle, depth, share
        if found is None:
            return False
        normal, above = found.normal(along(bone.head, line, where)), bone.above
        if above is not None and where < 1:
            # Both ends give way, each as far as the contact is near to it.
            spread = where * where + (1 - where) * (1 - where)
            head = bone.head
            self._turn_toward(above, normal, deepest * min((1 - where) / spread, 1.0))
            above.touched = True
            bone.hang()
            deepest = max(deepest - dot(along(bone.head, head, -1.0), normal), 0.0)
        self._turn_toward(bone, normal, min(deepest / where, bone.length if where < 1 else inf))
        return True

    def _turn_toward(self, bone: SpringBone, normal: Vector, metres: float) -> None:
        """So that its tip goes so far along a normal."""
        cosine = dot(bone.aim, normal) + metres / bone.length
        self._aim(bone, _within_cone(bone.aim, normal, cosine) if norm(normal) else bone.aim)

    def _allowed(self, obstacle: Obstacle, keyed_gap: float) -> float:
        """Sizes that we guessed give way to the keyed pose, or it could never be reached."""
        if obstacle.fitted:
            return keyed_gap
        if not self._guessed:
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


def _head_move(bone: SpringBone, before: JointArray) -> Vector:
    """In this step, as it is keyed."""
    return along(bone.keyed_head, before.place(bone.joint), -1.0)


def _keyed_gap(bone: SpringBone, obstacle: Obstacle) -> float:
    """Of a capsule from any part of a bone, as that is keyed."""
    line = scaled(bone.keyed_aim, bone.length)
    return obstacle.gap(along(bone.keyed_head, line, obstacle.nearest_along(bone.keyed_head, line)))


def _within_cone(aim: Vector, axis: Vector, least_cosine: float) -> Vector:
    """The nearest direction to `aim` that has at least this cosine with `axis`."""
    if dot(aim, axis) >= least_cosine:
        return aim
    cosine, aside = min(least_cosine, 1.0), unit(across(aim, axis), 1e-10)
    if not norm(aside):
        aside = perpendicular(axis)
    return along(scaled(axis, cosine), aside, sqrt(1 - cosine * cosine))


def _stopped(rate: Vector, push: Vector) -> Vector:
    """`rate` without its part against `push`."""
    return along(rate, push, -min(dot(rate, push), 0.0) / (dot(push, push) + 1e-30))
