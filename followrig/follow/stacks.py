"""What rests on a body, and what that weighs."""

from __future__ import annotations

from typing import Any

from panda3d.core import NodePath

from followrig.base.poses import Pose, pose_of
from followrig.base.vectors import Vector, along, as_vector, cross, dot, norm, scaled, xyz
from followrig.bullet.queries import is_dynamic, is_solid

RESTING = 0.3
"""A body rests on another if the upward part of their normal is above this: a 72 degree slope."""

_any_path = NodePath.any_path


def touches_solid(node: Any, contacts: Any) -> bool:
    for touch in contacts.get(node, ()) if is_solid(node) else ():  # noqa: SIM110, for Cython
        if is_solid(touch[0]):
            return True
    return False


def riders(node: Any, contacts: Any, up: Any) -> list[Any]:
    """The dynamic bodies that rest on a body."""
    found: list[Any] = []
    sign: float
    for other, sign, manifold in contacts.get(node, ()):
        if is_dynamic(other) and other.get_collision_response() and node.get_collision_response():
            for point in manifold.get_manifold_points():
                if point.get_normal_world_on_b().dot(up) * sign < -RESTING:
                    found.append(other)
                    break
    return found


def carried(node: Any, links: Any, contacts: Any, up: Any, stops: Any) -> dict[Any, bool]:
    """The bodies that a body may hold up: True for each that is joined, False if it rests.

    `links` has the connections of each body besides its contacts. The search does not go on from
    `stops`, which hold up their own loads.
    """
    found, waiting = {node: True}, [node]
    for near in waiting:  # grows as it goes
        for other, joined, borne in links.get(near, ()):
            if borne and other not in found and is_dynamic(other):
                found[other] = joined and found[near]
                if other not in stops:
                    waiting.append(other)
        for other in riders(near, contacts, up) if near in contacts else ():
            if other not in found:
                found[other] = False
                if other not in stops:
                    waiting.append(other)
    del found[node]
    return found


def weigh(nodes: Any, point: Vector, h: float) -> list[float]:
    """The load that some dynamic bodies put on a world point over `h` seconds.

    The numbers are a column of loads, whose rows `drive_table.LOAD_HEIGHT` describes.
    """
    mass = inertia = max_moment = 0.0
    weight = moment = about_x = about_y = about_z = xyz(0.0, 0.0, 0.0)
    for node in nodes:
        body_mass: float = node.get_mass()
        pose, moments = pose_of(_any_path(node).get_net_transform()), as_vector(node.get_inertia())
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
