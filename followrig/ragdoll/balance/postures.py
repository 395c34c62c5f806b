"""The postures that a body passes through as it gets up with no clip, made from its build.

Each function sets the `turn` of every segment. Where the body then is, `rising.py` works out.
"""

import math
from collections.abc import Iterator

from followrig.base.turns import Quaternion, onto_axes, rotation_between, turn_by
from followrig.base.vectors import Vector, cross, dot, first_direction, norm, unit, xyz
from followrig.ragdoll.balance.physique import FORWARD, SIDE, Member, Physique

SITTING = 0.7
"""The least cosine between up and the trunk of a body that need not roll over first."""
ROLLED = 1.9
"""Radians. A body that must turn over by more than this curls up on its side on the way."""


def facing(body: Physique, normal: Vector) -> Quaternion:
    """The body's axes once it has stood up on ground with this normal. One that lies gets up toward
    its head."""
    forward = body.heading.of(FORWARD)
    if not body.biped:
        forward = body.trunk[0].turn.of(FORWARD)
    elif dot(body.trunk_up, body.up) < SITTING:
        forward = body.trunk_up
    forward = first_direction(unit(body.level(forward)), body.heading.of(FORWARD))
    side = unit(cross(forward, normal))
    return onto_axes(side, cross(normal, side), normal)


def getting_up(body: Physique, frame: Quaternion) -> Iterator[tuple[float, bool]]:
    """Takes each posture in turn, facing as `frame` does. Gives the time that it takes to get
    there, in units of sqrt(height / g), and whether the feet are then where they will stay."""
    if not body.biped:
        if roll(body, frame):
            yield 1.1, False
        _crouch(body, frame, 0.5, 0.5)
        yield 1.4, False
        _crouch(body, frame, 0.5, 0.9)
        yield 1.1, True
        return
    if dot(body.trunk_up, body.up) < SITTING:
        if roll(body, _pitched(frame, math.pi / 2)):
            yield 1.1, False
        _kneel(body, frame, None)
        yield 1.25, False
        _kneel(body, frame, body.legs[0])
        yield 1.1, False
    _squat(body, frame)
    yield 1.1, True


def roll(body: Physique, goal: Quaternion) -> bool:
    """Curl up, half way to a pelvis that is turned as `goal`, unless that is near already."""
    start = body.trunk[0].turn
    if norm(rotation_between(start, goal)) < ROLLED:
        return False
    frame = start.then(start.undone().then(goal).part(0.5))
    _hold_trunk(body, frame, 0.0, 0.0)
    for leg in body.legs:
        _aim(leg, frame, xyz(0.0, 0.3 if body.biped else 0.0, -0.6))
    for arm in body.arms:
        _aim(arm, frame, xyz(0.0, 0.55, -0.15))
    return True


def _kneel(body: Physique, frame: Quaternion, forward_leg: Member | None) -> None:
    """On hands and knees, or with one foot brought up flat."""
    pitch = 1.3 if forward_leg is None else 0.6
    _hold_trunk(body, frame, pitch, 0.0 if forward_leg is None else 0.3)
    for leg in body.legs:
        thigh, shin = norm(leg.upper) / leg.length, norm(leg.lower) / leg.length
        if leg is forward_leg:
            _aim(leg, frame, xyz(0.0, 0.3, -thigh + 0.5 * norm(leg.end) / leg.length), flat=True)
        else:
            _aim(leg, frame, xyz(0.0, 0.25 * thigh - shin, -0.95 * thigh))
    for arm in body.arms:
        _aim(arm, frame, xyz(0.1 * arm.side, 0.2, -0.9))


def _squat(body: Physique, frame: Quaternion) -> None:
    _hold_trunk(body, frame, 0.45, 0.3)
    for leg in body.legs:
        _aim(leg, frame, xyz(0.0, 0.2, -0.62), flat=True)
    for arm in body.arms:
        _aim(arm, frame, xyz(0.2 * arm.side, 0.3, -0.8))


def _crouch(body: Physique, frame: Quaternion, hind: float, fore: float) -> None:
    """An animal, with its hind and fore legs stretched by these shares."""
    back, front = body.legs[0], body.legs[-1]
    rise = (fore - 1) * front.length - (hind - 1) * back.length
    _hold_trunk(body, frame, -math.atan2(rise, front.root.y - back.root.y), 0.0)
    for leg in body.legs:
        share = fore if leg.home.y > (back.home.y + front.home.y) / 2 else hind
        _aim(leg, frame, (leg.upper + leg.lower) * (share / leg.length), flat=True)


def _hold_trunk(body: Physique, frame: Quaternion, pitch: float, curl: float) -> None:
    """The pelvis is pitched forward, the back curls further, and the head looks up a little."""
    for segment in body.segments:
        if segment.parent is None:
            segment.turn = _pitched(frame, pitch)
        elif segment in body.trunk:
            segment.turn = _pitched(segment.parent.turn, curl / (len(body.trunk) - 1))
        elif segment in body.neck:
            segment.turn = _pitched(segment.parent.turn, -0.4 * (pitch + curl) / len(body.neck))
        else:
            segment.turn = segment.parent.turn


def _aim(member: Member, frame: Quaternion, reach: Vector, *, flat: bool = False) -> None:
    """`reach` is in the axes of `frame`, and in lengths of the limb."""
    member.solve(frame.of(reach) * member.length, frame)
    bones = member.uppers, member.lowers, member.ends
    goals = member.upper_goal, member.lower_goal, frame if flat else member.lower_goal
    for segments, goal in zip(bones, goals, strict=True):
        for segment in segments:
            segment.turn = goal


def _pitched(frame: Quaternion, angle: float) -> Quaternion:
    """With its up turned toward its forward."""
    return turn_by(SIDE * -angle).then(frame)
