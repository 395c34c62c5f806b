"""What rests on a body, and what that weighs."""

from __future__ import annotations

from typing import Any

from followrig.base.vectors import Vector, along, as_vector, cross, dot, norm, scaled, xyz
from followrig.bullet.queries import is_dynamic, is_solid
from followrig.bullet.scene_graph import net_transform
from followrig.collision.narrow_phase.space import Pose, pose_of

RESTING = 0.3
"""A body rests on another if the upward part of their normal is above this: a 72 degree slope."""


def riders(node: Any, contacts: Any, up: Any) -> list[Any]:
    """One entry for each solid contact of a body: the other body if it rests on this, or None."""
    found: list[Any] = []
    for other, sign, manifold in contacts.get(node, ()) if is_solid(node) else ():
        if is_solid(other):
            found.append(None)
            for point in manifold.get_manifold_points() if is_dynamic(other) else ():
                if point.get_normal_world_on_b().dot(up) * sign < -RESTING:
                    found[-1] = other
                    break
    return found


def weigh(nodes: Any, point: Vector, h: float) -> list[float]:
    """The load that some bodies put on a world point over `h` seconds.

    The numbers are a column of loads, whose rows `drive_table.LOAD_HEIGHT` describes.
    """
    mass = inertia = max_moment = 0.0
    weight = moment = about_x = about_y = about_z = xyz(0.0, 0.0, 0.0)
    for node in nodes:
        if not is_dynamic(node):
            continue
        body_mass: float = node.get_mass()
        pose, moments = pose_of(net_transform(node)), as_vector(node.get_inertia())
        lever = along(pose.origin, point, -1.0)
        impulse = scaled(as_vector(node.get_gravity()), body_mass * h)
        mass, weight = mass + body_mass, along(weight, impulse, 1.0)
        moment = along(moment, cross(lever, impulse), 1.0)
        inertia += body_mass * dot(lever, lever) + max(moments.x, moments.y, moments.z)
        max_moment += norm(lever) * norm(impulse)
        about_x = _add_momentum(about_x, xyz(1.0, 0.0, 0.0), pose, moments, lever, body_mass)
        about_y = _add_momentum(about_y, xyz(0.0, 1.0, 0.0), pose, moments, lever, body_mass)
        about_z = _add_momentum(about_z, xyz(0.0, 0.0, 1.0), pose, moments, lever, body_mass)
    only_resting = 0.0  # The caller knows what is joined, and sets this.
    return [mass, inertia, *weight, *moment, only_resting, max_moment, *about_x, *about_y, *about_z]


def _add_momentum(
    total: Vector, spin: Vector, pose: Pose, moments: Vector, lever: Vector, mass: float
) -> Vector:
    """Add the angular momentum that a body has when it spins about a point, `lever` from it."""
    local = pose.local_direction(spin)
    own = pose.direction(xyz(local.x * moments.x, local.y * moments.y, local.z * moments.z))
    return along(along(total, own, 1.0), cross(lever, cross(spin, lever)), mass)
