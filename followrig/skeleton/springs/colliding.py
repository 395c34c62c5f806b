"""Keeps bones out of colliders along their whole length, however fast those move."""

from __future__ import annotations

from math import ceil, inf, sqrt
from typing import Any

from followrig.base.turns import arc
from followrig.base.vectors import (
    Vector,
    across,
    along,
    distance,
    dot,
    norm,
    perpendicular,
    scaled,
    unit,
)
from followrig.skeleton.joint_array import JointArray
from followrig.skeleton.springs.obstacle import Obstacle
from followrig.skeleton.springs.solver import Solver, SpringBone

PASSES = 3
"""Each takes a bone out of one collider."""
SLOP = 1e-3
"""Of a bone's length: a depth that is not worth a further pass."""
MOST_PIECES = 256
"""Into which a step is cut, so that no collider moves by more than half its radius in one."""
FASTEST = 100.0
"""m/s. A collider that goes faster was put in its new place, and sweeps nothing aside."""


class CollidingSolver(Solver):
    """Its law gives each bone a `free` direction and aims it there. Then it may be pushed aside."""

    def __init__(self, group: Any, solid: Any) -> None:
        Solver.__init__(self, group, solid)
        self.guessed = False
        """Whether the bones' radii give way to their keyed pose."""
        self._roots: list[SpringBone] = [bone for bone in self.bones if bone.above is None]

    def tip_margin(self, bone: SpringBone, obstacle: Obstacle) -> float:
        """The gap that a bone's tip keeps, if that is less than its radius."""
        return inf

    def shaft_margin(self, bone: SpringBone, obstacle: Obstacle) -> float:
        """Likewise for the rest of it."""
        return inf

    def look_round(self, before: JointArray, h: float) -> float:
        """Note the colliders that each bone may meet. Returns how many pieces the step needs."""
        pieces, within = 1.0, self._within_reach(before)
        for bone in self.bones:
            pieces = max(pieces, self._look_round(bone, within[bone.root], h))
        return min(ceil(pieces), MOST_PIECES)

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

    def aim(self, bone: SpringBone, aim: Vector) -> None:
        bone.hang()
        bone.aim, bone.turn = aim, arc(bone.keyed_aim, aim)
        bone.tip = along(bone.head, aim, bone.length)

    def _look_round(self, bone: SpringBone, within: list[Obstacle], h: float) -> float:
        """The same, for one bone and the colliders that its chain can reach."""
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
                own = radius / 8 if self.guessed or obstacle.fitted else radius
                pieces = max(pieces, 2 * closing / (obstacle.radius + own + 1e-30))
        return pieces

    def sweep(self, before: JointArray, pieces: float) -> None:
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
                self.aim(bone, aim)
            self.collide(True)
        for bone in self.bones:  # One that met nothing has swung just as it would have.
            if not bone.touched:
                bone.aim = bone.free
            self.aim(bone, bone.aim)

    def collide(self, tips: object) -> None:
        """From the roots down, since a bone that is turned moves all below it.

        If not `tips`, those are taken to be outside already, until a bone is turned.
        """
        moved = False
        for bone in self.bones:
            if moved:
                self.aim(bone, bone.aim)
            for done in range(PASSES):
                if not self._push_out(bone, SLOP if done else 1e-6, tips or moved):
                    break
                moved = bone.touched = True
        if moved:  # A bone may have drawn the one above it aside.
            for bone in self.bones:
                self.aim(bone, bone.aim)

    def _push_out(self, bone: SpringBone, slop: float, tip: object) -> bool:
        """Turn it out of the collider that it is deepest in, if any."""
        radius, line = bone.local_radius * bone.scale, scaled(bone.aim, bone.length)
        deepest, where = slop * bone.length, 1.0
        found: Obstacle | None = None
        for obstacle in bone.near:
            gap = obstacle.gap(bone.tip)
            if tip and radius - gap > deepest:
                depth = min(radius, self.tip_margin(bone, obstacle)) - gap
                if depth > deepest:
                    found, deepest, where = obstacle, depth, 1.0
            if obstacle.shape and gap - bone.length < radius:
                share = obstacle.nearest_along(bone.head, line)
                gap = obstacle.gap(along(bone.head, line, share))
                if 0 < share < 1 and radius - gap > deepest:
                    # Turning it can take it no further out than its head is.
                    allowed = self.shaft_margin(bone, obstacle)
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
        self.aim(bone, within_cone(bone.aim, normal, cosine) if norm(normal) else bone.aim)


def _head_move(bone: SpringBone, before: JointArray) -> Vector:
    """In this step, as it is keyed."""
    return along(bone.keyed_head, before.place(bone.joint), -1.0)


def within_cone(aim: Vector, axis: Vector, least_cosine: float) -> Vector:
    """The nearest direction to `aim` that has at least this cosine with `axis`."""
    if dot(aim, axis) >= least_cosine:
        return aim
    cosine, aside = min(least_cosine, 1.0), unit(across(aim, axis), 1e-10)
    if not norm(aside):
        aside = perpendicular(axis)
    return along(scaled(axis, cosine), aside, sqrt(1 - cosine * cosine))
