"""Reaching for a target, and looking at one."""

from math import atan2, cos, hypot, radians, sin

from followrig.base.turns import about, arc
from followrig.base.vectors import (
    Vector,
    across,
    along,
    angle_about,
    cross,
    distance,
    dot,
    easing,
    norm,
    unit,
)
from followrig.skeleton.joint_array import JointArray
from followrig.skeleton.limbs.layout import LimbLayout
from followrig.skeleton.limbs.ranges import NECK, SPINE
from followrig.skeleton.limbs.two_bone import LimbChain, midway

MOST_YAW = radians(NECK[4] + SPINE[4] / 2)
MOST_DOWN, MOST_UP = radians(NECK[0] + SPINE[0] / 4), radians(NECK[1] + SPINE[1] / 4)
GAZE_TIME, GAZE_RATE = 0.05, 6.0
"""The seconds in which a gaze goes 63% of the way to its target, and its most rad/s."""


def eased(progress: float) -> float:
    return progress * progress * (3 - 2 * progress)


def reach(
    joints: JointArray, chain: LimbChain, point: Vector, goal: Vector, share: float, front: Vector
) -> None:
    """Take a point of the hand a share of the way to a goal, in a curve round the shoulder."""
    start = chain.start(joints)
    line, new_line = point - start, goal - start
    if share < 1:
        way, new_way = unit(line, 0.0), unit(new_line, 0.0)
        bent = way * (1 - share) ** 2 + new_way * share**2
        bent = along(bent, midway(way, new_way, front), share * (1 - share))
        farthest = chain.length(joints) + distance(point, chain.end(joints))
        span = norm(line) + (min(norm(new_line), farthest) - norm(line)) * share
        goal = along(start, unit(bent, 0.0), span)
    chain.reach(joints, point, goal, front)


def orient(
    joints: JointArray,
    chain: LimbChain,
    joint: int,
    axes: tuple[Vector, Vector],
    share: float,
    front: Vector,
) -> None:
    """Turn a hand, so that one of its joints stays where it is and gets these Y and Z axes."""
    y, z = unit(axes[0], 0.0), axes[1]
    swing = arc(joints.row(joint, 1), y)
    twist = angle_about(unit(across(swing.of(joints.row(joint, 2)), y), 0.0), z, y)
    turn, place = swing.then(about(y, twist)).part(share), joints.place(joint)
    chain.put(joints, place + turn.of(chain.end(joints) - place), turn, front)


def turn_gaze(
    joints: JointArray, layout: LimbLayout, gaze: tuple[float, float], target: Vector, dt: float
) -> tuple[float, float]:
    """A gaze, after it has had `dt` seconds to turn to a target."""
    assert layout.head is not None
    yaw, pitch = _bearing(joints, layout, target - joints.place(layout.head))
    if abs(yaw) > 2 * MOST_YAW:  # Near dead behind, it keeps to the shoulder that it looks over.
        yaw = abs(yaw) if gaze[0] >= 0 else -abs(yaw)
    yaw = min(max(yaw, -MOST_YAW), MOST_YAW) - gaze[0]
    pitch = min(max(pitch, -MOST_DOWN), MOST_UP) - gaze[1]
    share = min(easing(dt, GAZE_TIME), GAZE_RATE * dt / (hypot(yaw, pitch) + 1e-9)) if dt else 1.0
    return gaze[0] + yaw * share, gaze[1] + pitch * share


def look(joints: JointArray, layout: LimbLayout, gaze: tuple[float, float], share: float) -> None:
    assert layout.head is not None
    forward, left, up = _trunk(joints, layout)
    yaw, pitch = _bearing(joints, layout, joints.direction(layout.head, layout.facing))
    nod = about(cross(forward * cos(yaw) + left * sin(yaw), up), gaze[1] - pitch)
    turn = nod.then(about(up, gaze[0] - yaw))
    for joint, below, own in layout.looking:
        joints.turn(below, joints.place(joint), turn.part(own * share))


def _trunk(joints: JointArray, layout: LimbLayout) -> tuple[Vector, Vector, Vector]:
    forward, up = (unit(joints.direction(layout.trunk, axis), 0.0) for axis in layout.trunk_axes)
    forward = unit(across(forward, up))
    return forward, cross(up, forward), up


def _bearing(joints: JointArray, layout: LimbLayout, way: Vector) -> tuple[float, float]:
    x, y, z = (dot(way, axis) for axis in _trunk(joints, layout))
    return atan2(y, x), atan2(z, hypot(x, y))
