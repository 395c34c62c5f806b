"""Shares a change of relative velocity between a character and what it holds on to."""

from panda3d.core import LVector3f, NodePath

from followrig.control.vectors import Vector
from followrig.physics.capsule import Capsule
from followrig.physics.legs import is_dynamic


def push_against(capsule: Capsule, other: NodePath | None, change: Vector) -> Vector:
    """The capsule's part of `change`. A loose body takes the rest, so that momentum is kept."""
    if other is None or not is_dynamic(node := other.node()):
        return change
    record = capsule.world._bodies.find(node)
    follower = record and capsule.world._followers.of(record)
    if follower and follower.active:
        return change
    share: float = node.get_mass() / (node.get_mass() + capsule.mass)
    node.set_active(True)
    node.apply_central_impulse(LVector3f(*change * (-share * capsule.mass)))
    return change * share
