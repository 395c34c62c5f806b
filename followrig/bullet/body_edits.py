"""Changes to a body that is already in a world."""

from collections.abc import Mapping
from typing import Any

from panda3d.bullet import BulletRigidBodyNode, BulletWorld
from panda3d.core import CollideMask, LVector3f, NodePath

from followrig.bullet.bodies import Bodies, Body

MIN_MASS = 0.001
"""Kilograms. A keyed mass stops here: at 0 Bullet would take the body for a static one."""

_SETTERS = {
    "friction": BulletRigidBodyNode.set_friction,
    "restitution": BulletRigidBodyNode.set_restitution,
    "linear_damping": BulletRigidBodyNode.set_linear_damping,
    "angular_damping": BulletRigidBodyNode.set_angular_damping,
}


def tune(body: Body, settings: Mapping[str, Any]) -> None:
    """Sets those of mass, friction, restitution and the two dampings that are given."""
    if "mass" in settings and body.dynamic:
        body.node.set_mass(max(settings["mass"], MIN_MASS))
    for name in _SETTERS.keys() & settings.keys():
        _SETTERS[name](body.node, settings[name])
    wake(body)


def lock(body: Body, axis: int, locked: bool, *, angular: bool) -> None:
    """Stops, or frees, all motion along or about one of the world's axes."""
    node = body.node
    factor = LVector3f(node.get_angular_factor() if angular else node.get_linear_factor())
    velocity = LVector3f(node.get_angular_velocity() if angular else node.get_linear_velocity())
    factor[axis] = float(not locked)
    velocity[axis] *= factor[axis]  # A factor stops only changes of velocity.
    (node.set_angular_factor if angular else node.set_linear_factor)(factor)
    (node.set_angular_velocity if angular else node.set_linear_velocity)(velocity)
    wake(body)


def wake(body: Body) -> None:
    if body.dynamic:
        body.node.set_active(True)


def phantom(bodies: Bodies, root: NodePath, original: Body, mass: float) -> Body:
    """A copy of a body, for another world, that collides with nothing."""
    node = BulletRigidBodyNode(original.node.get_name())
    node.add_shape(original.node.get_shape(0))
    node.set_mass(mass)
    node.set_linear_damping(original.node.get_linear_damping())
    node.set_angular_damping(original.node.get_angular_damping())
    node.set_into_collide_mask(CollideMask.all_off())
    return bodies.attach(root.attach_new_node(node))


def take_shape(bullet: BulletWorld, body: Body, donor: Body) -> None:
    """Gives a body the shape, the place and the model's origin of another."""
    bullet.remove(body.node)  # Bullet keeps a routine for each pair, made for the old shape's type.
    for shape in body.node.get_shapes():
        body.node.remove_shape(shape)
    body.node.add_shape(donor.node.get_shape(0))
    body.path.set_transform(NodePath(), donor.path.get_net_transform())
    body.origin = donor.origin
    bullet.attach(body.node)
