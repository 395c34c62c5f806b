"""A player's hands, on the rope that it hangs from and on the ledge that it climbs."""

from math import asin, atan2, hypot, sqrt

from panda3d.core import LPoint3f

from followrig.base.turns import about
from followrig.base.vectors import Vector, across, along, as_vector, cross, dot, norm, unit
from followrig.bullet.queries import ray
from followrig.character.character import Character
from followrig.character.ledge import INSETS
from followrig.skeleton.joint_array import JointArray
from followrig.skeleton.limbs.goals import eased, reach
from followrig.skeleton.limbs.layout import LimbLayout
from followrig.skeleton.limbs.state import HoldState

GRAB_TIME, LETTING_GO_TIME = 0.12, 0.2
"""Seconds."""
# These lengths are shares of an arm's.
STRETCH = 0.92
"""How far the upper hand reaches up a rope."""
HAND = 0.2
"""A hand's breadth."""
ARMS_OUT = 0.85
"""The most that a shoulder is from the rope."""
MOST_LEAN, MOST_NOD = 0.25, 0.5
"""Radians."""


def update_hold(state: HoldState, player: Character, dt: float) -> None:
    pivot, ledge = None if player.grounded else player.rope_pivot(), player.state.ledge
    if pivot is not None:
        state.pivot = pivot
    if ledge and ledge.top.body.alive:
        top, up = ledge.top.position, player.capsule.up
        under = top - up * 0.05
        start = LPoint3f(*under - ledge.inward * 2 * INSETS[-1])
        wall = ray(player.sim.bullet, start, LPoint3f(*under), accept=ledge.top.body.node.__eq__)
        state.edge = as_vector(wall.point) + up * 0.05 if wall else top - ledge.inward * INSETS[0]
        state.inward = ledge.inward
    state.hanging = _eased_on(state.hanging, pivot is not None, dt)
    state.climbing = _eased_on(state.climbing, ledge is not None, dt)


def _eased_on(progress: float, wanted: bool, dt: float) -> float:
    return min(progress + dt / GRAB_TIME, 1) if wanted else max(progress - dt / LETTING_GO_TIME, 0)


def hold_rope(
    joints: JointArray, layout: LimbLayout, state: HoldState, centre: Vector, share: float
) -> None:
    """The rope runs to the capsule's `centre`. The body hangs behind it."""
    share *= eased(state.hanging)
    way, arm = unit(state.pivot - centre), layout.arms[0].length(joints)
    front = unit(across(joints.direction(layout.base, layout.forward), way), 0.0)
    if layout.head is not None:
        _clear_face(joints, layout, along(centre, front, -HAND * arm / 2), way, front, share)
    for chain, side in zip(layout.arms, layout.sides, strict=True):
        shoulder, hand = chain.start(joints) - centre, chain.end(joints)
        aside = norm(across(shoulder, way))
        highest = sqrt(max((STRETCH * arm) ** 2 - aside**2, 0.0))
        height = highest - HAND * arm * (side > 0)
        # A clip that has raised the hand, as to climb, keeps its own say in how high.
        raised = dot(hand - centre - shoulder, way)
        height += (min(raised, highest) - height) * min(max(raised / (HAND * arm), 0), 1)
        grip = along(centre, way, min(dot(shoulder, way) + height, norm(state.pivot - centre)))
        reach(joints, chain, hand, grip, share, front)


def _clear_face(
    joints: JointArray, layout: LimbLayout, limit: Vector, way: Vector, front: Vector, share: float
) -> None:
    """Take the face behind a `limit`. The body goes back as far as its arms allow. For a head that
    is larger still, the body leans a little, and then the head tips back."""
    head, arm = layout.head or 0, layout.arms[0].length(joints)

    def face() -> list[Vector]:
        return [joints.point(head, local) for local in layout.face]

    def tip_back(turned: list[int], pivot: Vector, most: float) -> None:
        angle, gap = 0.0, dot(pivot - limit, front)
        for point in face():
            ahead, above = dot(point - pivot, front), dot(point - pivot, way)
            sine = min(max(gap / (hypot(ahead, above) + 1e-30), -1), 1)
            angle = max(angle, atan2(ahead, above) + asin(sine))
        joints.turn(turned, pivot, about(cross(front, way), min(angle, most) * share))

    first, last = layout.arms[0].start(joints), layout.arms[-1].start(joints)
    shoulders, aside = (first + last) / 2, norm(first - last) / 2
    room = sqrt(max((ARMS_OUT * arm) ** 2 - aside**2, 0.0)) + dot(shoulders - limit, front)
    needed = max([dot(point - limit, front) for point in face()], default=0.0)
    back = front * (-max(min(needed, room - HAND * arm / 2), 0.0) * share)
    joints.shift(layout.body, back)
    tip_back(layout.body, shoulders + back, MOST_LEAN)
    if layout.looking:
        tip_back(layout.looking[-1][1], joints.place(head), MOST_NOD)


def hold_ledge(
    joints: JointArray, layout: LimbLayout, state: HoldState, up: Vector, share: float
) -> None:
    """Each hand is on the edge, in front of its shoulder, until the body has gone past."""
    along_edge = cross(state.inward, up)
    for chain in layout.arms:
        shoulder, arm = chain.start(joints), chain.length(joints)
        grip = along(state.edge, along_edge, dot(shoulder - state.edge, along_edge))
        grip = along(grip, up, HAND * arm / 4)
        passed = min(max(dot(shoulder - grip, up) / arm - 1, 0) * 2, 1)
        weight = share * eased(state.climbing) * eased(1 - passed)
        reach(joints, chain, chain.end(joints), grip, weight, state.inward)
