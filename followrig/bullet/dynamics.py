"""How a point of a rigid body moves, and how it answers an impulse. All is in world axes."""

from collections.abc import Iterable

from panda3d.bullet import BulletRigidBodyNode
from panda3d.core import LPoint3f, LVector3f, NodePath, PandaNode

from followrig.bullet.reading import is_dynamic


def lever_arm(node: PandaNode, point: Iterable[float]) -> LVector3f:
    """From a body's centre of mass to a world point."""
    return LPoint3f(*point) - NodePath.any_path(node).get_pos(NodePath())


def point_velocity(node: PandaNode, lever: LVector3f) -> LVector3f:
    """Of the part of a body that is at the end of `lever`."""
    if not isinstance(node, BulletRigidBodyNode):
        return LVector3f()
    return node.get_linear_velocity() + node.get_angular_velocity().cross(lever)


def spin_response(node: BulletRigidBodyNode, angular_impulse: LVector3f) -> LVector3f:
    """The change of a body's spin. A locked axis has none."""
    spin = LVector3f(node.get_inv_inertia_tensor_world().xform(angular_impulse))
    spin.componentwise_mult(node.get_angular_factor())
    return spin


def response(node: PandaNode, lever: LVector3f, impulse: LVector3f) -> tuple[LVector3f, LVector3f]:
    """What an impulse at the end of `lever` adds to the velocity there, and to the body's spin."""
    if not is_dynamic(node):
        return LVector3f(), LVector3f()
    change = impulse / node.get_mass()
    change.componentwise_mult(node.get_linear_factor())
    if not lever.length_squared():
        return change, LVector3f()
    spin = spin_response(node, lever.cross(impulse))
    return change + spin.cross(lever), spin


def inverse_mass(node: PandaNode, lever: LVector3f, direction: LVector3f) -> float:
    """1 / the effective mass along a unit direction: 1/m + (r x n) . I^-1 (r x n), less locks."""
    return response(node, lever, direction)[0].dot(direction)
