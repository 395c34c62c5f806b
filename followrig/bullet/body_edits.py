"""Changes to a body that is already in a world."""

from collections.abc import Mapping
from typing import Any

from panda3d.bullet import BulletRigidBodyNode
from panda3d.core import LVector3f

from followrig.bullet.bodies import Body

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
        moments = body.node.get_inertia() / body.node.get_mass()
        body.node.set_mass(max(settings["mass"], MIN_MASS))  # It guesses the inertia anew.
        body.node.set_inertia(moments * body.node.get_mass())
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
