"""How a character and the body that it holds on to share what a rope does between them."""

from panda3d.core import LPoint3f, LVector3f, NodePath

from followrig.base.vectors import Vector, norm, unit
from followrig.bullet.queries import is_dynamic
from followrig.character.capsule import Capsule
from followrig.character.ground import lever_arm


def felt_mass(capsule: Capsule, other: NodePath, point: Vector, way: Vector) -> float:
    """kg. The impulse along the unit `way` that parts the capsule from a body's point at 1 m/s."""
    if not is_dynamic(node := other.node()):
        return capsule.mass
    along = LVector3f(*way)
    twist = lever_arm(node, point).cross(along)
    move, turn = along / node.get_mass(), node.get_inv_inertia_tensor_world().xform(twist)
    move.componentwise_mult(node.get_linear_factor())
    turn.componentwise_mult(node.get_angular_factor())
    return 1 / (1 / capsule.mass + move.dot(along) + turn.dot(twist))


def push_against(capsule: Capsule, other: NodePath, point: Vector, change: Vector) -> Vector:
    """The capsule's part of a `change` of velocity relative to a body's point.

    A body that can move takes the rest, even a follower: else the character could lift them both
    by pulling itself against it.
    """
    if not (is_dynamic(node := other.node()) and norm(change)):
        return change
    impulse = change * felt_mass(capsule, other, point, unit(change))
    node.set_active(True)
    node.apply_impulse(LVector3f(*-impulse), LPoint3f(lever_arm(node, point)))
    return impulse / capsule.mass
