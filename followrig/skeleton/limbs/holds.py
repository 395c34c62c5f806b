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
MOST_LEAN = 0.8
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
    """The rope runs to the capsule's `centre`. The body leans back until its face is clear."""
    share *= eased(state.hanging)
    way, arm = unit(state.pivot - centre), layout.arms[0].length(joints)
    front = unit(across(joints.direction(layout.base, layout.forward), way), 0.0)
    legs = [leg.start(joints) for leg in layout.legs] or [centre]
    hips, lean = sum(legs[1:], legs[0]) / len(legs), 0.0
    gap = HAND * arm / 2 + dot(hips - centre, front)
    for local in layout.face if layout.head is not None else ():
        point = joints.point(layout.head or 0, local) - hips
        ahead, above = dot(point, front), dot(point, way)
        lean = max(lean, atan2(ahead, above) + asin(min(max(gap / hypot(ahead, above), -1), 1)))
    joints.turn(layout.body, hips, about(cross(front, way), min(lean, MOST_LEAN) * share))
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
