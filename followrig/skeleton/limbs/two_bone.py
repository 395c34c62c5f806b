"""Inverse kinematics of two bones and a hinge, by the law of cosines."""

from __future__ import annotations

from math import sqrt

from followrig.base.turns import Quaternion, arc
from followrig.base.vectors import (
    ZERO,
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

STRAIGHT = 0.01
"""Of a limb's length. A knee that sticks out by less does not show which way it bends."""
KNEE_SHARE = 0.95
"""A leg with a hock straightens its knee only so far, and then its hock."""
KNEE_FOLD = 0.6
"""Nor does it fold its knee to less than this share of the clip's span, or the knee would whirl."""


def hinge_place(start: Vector, goal: Vector, upper: float, lower: float, outward: Vector) -> Vector:
    """Where the knee goes, for bones of these lengths to reach from `start` to `goal`.

    It sticks out toward `outward`. If the goal is out of reach, the limb points at it.
    """
    line = along(goal, start, -1.0)
    span = min(max(norm(line), abs(upper - lower), 1e-9 * upper), upper + lower)
    way = unit(line, 0.0)
    if not norm(way):
        way = perpendicular(outward)
    side = unit(across(outward, way), 0.0)
    if not norm(side) or abs(dot(side, way)) > 1e-6:
        side = perpendicular(way)
    ahead = (span * span + upper * upper - lower * lower) / (2 * span)
    out = sqrt(max(upper * upper - ahead * ahead, 0.0))
    return along(along(start, way, ahead), side, out)


def midway(start: Vector, end: Vector, front: Vector) -> Vector:
    """Between two unit directions. From down to up, a limb goes by way of the `front`."""
    return along(along(start, end, 1.0), front, (1 - dot(start, end)) / 2)


def _hock_span(thigh: Vector, line: Vector, third: Vector, reach: float) -> float:
    """How far from the hip a hock is to be, for its leg to have a new reach.

    `line` is from the hip to the hock, and `third` is the bone below. A hock shares the folding
    with the knee as far as it is bent already, since a straight one could go either way.
    """
    way, size = unit(line, 0.0), norm(third)
    out = norm(across(third, way))
    rigid = sqrt(max(reach * reach - out * out, 0.0)) - dot(third, way)
    shared = norm(line) * reach / (norm(along(line, third, 1.0)) + 1e-30)
    span = rigid + (shared - rigid) * out / (size + 1e-30)
    span = max(span, abs(reach - size), min(KNEE_FOLD * norm(line), reach + size))
    return min(span, max(KNEE_SHARE * (norm(thigh) + distance(thigh, line)), norm(line)))


class Hinge:
    """A knee, an elbow or a hock, in a limb that turns about the joint `top`."""

    __slots__ = ("above", "below", "joint", "outward", "top")

    def __init__(
        self, top: int, joint: int, above: list[int], below: list[int], outward: Vector
    ) -> None:
        """`above` and `below` are the joints that go with each bone. `outward` is the way that
        the hinge sticks out, in the frame of `top`."""
        self.top, self.joint, self.above, self.below = top, joint, above, below
        self.outward = outward

    def bend(self, joints: JointArray, tip: Vector, goal: Vector, front: Vector) -> Quaternion:
        """Take a point that goes with the lower bone to a goal. Returns that bone's turn."""
        start, hinge = joints.place(self.top), joints.place(self.joint)
        bone, lower = along(hinge, start, -1.0), along(tip, hinge, -1.0)
        line = along(goal, start, -1.0)
        upper_turn = self.swing(joints, bone, lower, line, front)
        placed = along(start, upper_turn.of(bone), 1.0)
        lower_turn = upper_turn.then(arc(upper_turn.of(lower), along(goal, placed, -1.0)))
        joints.turn(self.above, start, upper_turn)
        joints.carry(self.below, hinge, lower_turn, placed)
        return lower_turn

    def swing(
        self, joints: JointArray, bone: Vector, lower: Vector, line: Vector, front: Vector
    ) -> Quaternion:
        """The turn of the upper bone, for it and the lower one to add up to a new line."""
        way, new_way = unit(along(bone, lower, 1.0), 0.0), unit(line, 0.0)
        if not norm(bone) * norm(lower):
            return arc(way, way)
        out = across(bone, way)
        usual = unit(across(joints.direction(self.top, self.outward), way), 0.0)
        least = STRAIGHT * (norm(bone) + norm(lower))
        if -3 * least < dot(out, usual) < least:
            out = along(out, usual, least - dot(out, usual))
        middle = midway(way, new_way, front)
        swing = arc(way, middle).then(arc(middle, new_way))
        placed = hinge_place(ZERO, line, norm(bone), norm(lower), swing.of(out))
        return swing.then(arc(swing.of(bone), placed))


class LimbChain:
    """One limb's joints, and how to bend them."""

    __slots__ = ("ends", "hock", "knee", "last", "tip")

    def __init__(
        self, knee: Hinge, hock: Hinge | None, last: int, tip: Vector, ends: list[int]
    ) -> None:
        """The limb ends at `tip`, in the frame of the joint `last`. `ends` are the joints of its
        hand or foot, of which there may be none."""
        self.knee, self.hock, self.last, self.tip, self.ends = knee, hock, last, tip, ends

    def start(self, joints: JointArray) -> Vector:
        return joints.place(self.knee.top)

    def end(self, joints: JointArray) -> Vector:
        return joints.point(self.last, self.tip)

    def length(self, joints: JointArray) -> float:
        knee = joints.place(self.knee.joint)
        hock = knee if self.hock is None else joints.place(self.hock.joint)
        upper = distance(self.start(joints), knee)
        return upper + distance(knee, hock) + distance(hock, self.end(joints))

    def reach(self, joints: JointArray, point: Vector, goal: Vector, front: Vector) -> Quaternion:
        """Take a point that goes with the hand or foot to a goal. Returns the turn of that."""
        if self.hock is None:
            return self.knee.bend(joints, point, goal, front)
        start, knee = self.start(joints), joints.place(self.knee.joint)
        hock = joints.place(self.hock.joint)
        line, third = along(hock, start, -1.0), along(point, hock, -1.0)
        span = _hock_span(along(knee, start, -1.0), line, third, distance(start, goal))
        turned = self.knee.bend(joints, hock, along(start, unit(line, 0.0), span), front)
        hock = joints.place(self.hock.joint)
        joints.turn(self.hock.below, hock, turned.undone())
        return self.hock.bend(joints, along(hock, third, 1.0), goal, front)

    def thigh(self, joints: JointArray, line: Vector) -> Vector:
        """From the hip to the knee, if the limb were to span a new line."""
        start, end = self.start(joints), self.end(joints)
        knee = joints.place(self.knee.joint)
        bone = along(knee, start, -1.0)
        if self.hock is None:
            return self.knee.swing(joints, bone, along(end, knee, -1.0), line, ZERO).of(bone)
        hock = joints.place(self.hock.joint)
        upper, third = along(hock, start, -1.0), along(end, hock, -1.0)
        upper = scaled(unit(upper, 0.0), _hock_span(bone, upper, third, norm(line)))
        bone = self.knee.swing(joints, bone, along(hock, knee, -1.0), upper, ZERO).of(bone)
        return self.hock.swing(joints, upper, third, line, ZERO).of(bone)

    def put(self, joints: JointArray, goal: Vector, turn: Quaternion, front: Vector) -> None:
        """Take the limb's end to a goal, and turn the hand or foot by just so much."""
        turned = self.reach(joints, self.end(joints), goal, front)
        joints.turn(self.ends, self.end(joints), turned.undone().then(turn))
