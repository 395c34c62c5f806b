"""The state of bodies and manifolds, as plain numbers.

A getter of Panda3D's costs about 0.1 us, and a step needs thousands of values. So the compiled twin
reads them where Bullet keeps them, at the offsets of `layout.py`. That is too cheap to be worth a
cache, so nothing here can be stale. A `.pxd` file cimports these from `followrig.bullet._reading`.
"""

import math
from collections.abc import Container, Iterable
from itertools import compress, filterfalse
from operator import itemgetter
from typing import Any, TypeGuard

from panda3d.bullet import (
    BulletBodyNode,
    BulletGhostNode,
    BulletManifoldPoint,
    BulletPersistentManifold,
    BulletRigidBodyNode,
    BulletWorld,
)
from panda3d.core import LVector3f, NodePath, PandaNode

from followrig.base.compiled import COMPILED
from followrig.base.poses import Pose, pose_of
from followrig.base.vectors import Vector
from followrig.bullet.layout import address as address

Node = BulletRigidBodyNode
Manifold = BulletPersistentManifold

Pair = tuple[PandaNode, PandaNode, Manifold]
ContactGraph = dict[PandaNode, list[tuple[PandaNode, int, Manifold]]]
"""By node: the other, a sign that turns Bullet's normals toward the first, and the manifold."""

_MANIFOLD = itemgetter(2)


# Any node


def is_solid(node: PandaNode) -> bool:
    if not isinstance(node, BulletBodyNode):
        return True
    return node.get_collision_response() and not isinstance(node, BulletGhostNode)


def is_dynamic(node: PandaNode | None) -> TypeGuard[Node]:
    return isinstance(node, Node) and node.get_mass() > 0 and not node.is_kinematic()


# One rigid body

is_awake, mass_of, restitution_of = Node.is_active, Node.get_mass, Node.get_restitution


def velocity_of(node: Node) -> Vector:
    v = node.get_linear_velocity()
    return Vector(v[0], v[1], v[2])


def spin_of(node: Node) -> Vector:
    v = node.get_angular_velocity()
    return Vector(v[0], v[1], v[2])


def speed_of(node: Node) -> float:
    return node.get_linear_velocity().length()


def spin_rate_of(node: Node) -> float:
    return node.get_angular_velocity().length()


def gravity_of(node: Node) -> Vector:
    v = node.get_gravity()
    return Vector(v[0], v[1], v[2])


def inertia_of(node: Node) -> Vector:
    """About its own axes. A moment of 0 is an infinite one."""
    v = node.get_inertia()
    return Vector(v[0], v[1], v[2])


def position_of(node: Node, path: NodePath | None = None) -> Vector:
    """See `body_pose`. Plain Python is twice as quick if it is given the body's `path`."""
    v = (path or NodePath.any_path(node)).get_net_transform().get_pos()
    return Vector(v[0], v[1], v[2])


def body_pose(node: Node) -> Pose:
    """In world space, with no scale. Bullet learns only in its next step that a kinematic body, or
    a body's parent, was moved. Until then this may be either pose."""
    return pose_of(NodePath.any_path(node).get_net_transform())


def settings_of(node: Node) -> object:
    """A value that changes with its mass, inertia, gravity, damping, factors or kind."""
    return hash(
        (
            *(node.get_mass(), node.get_inv_inertia_diag_local(), node.get_gravity()),
            *(node.get_linear_damping(), node.get_angular_damping(), node.is_kinematic()),
            *(node.get_linear_factor(), node.get_angular_factor()),
        )
    )


# Many rigid bodies


def awake_among(nodes: Iterable[Node]) -> list[Node]:
    return list(filter(Node.is_active, nodes))


def asleep_among(nodes: Iterable[Node]) -> list[Node]:
    return list(filterfalse(Node.is_active, nodes))


def kinematic_among(nodes: Iterable[Node]) -> list[Node]:
    return list(filter(Node.is_kinematic, nodes))


def static_among(nodes: Iterable[Node]) -> list[Node]:
    """Those that are flagged as static, and not as kinematic."""
    return list(filterfalse(Node.is_kinematic, filter(Node.is_static, nodes)))


def with_ccd(nodes: Iterable[Node]) -> list[Node]:
    return list(filter(Node.get_ccd_motion_threshold, nodes))


def heavier_among(nodes: list[Node], mass: float) -> list[Node]:
    return list(compress(nodes, map(mass.__lt__, map(Node.get_mass, nodes))))


def pose_marks(nodes: list[Node]) -> list[object]:
    """For each, a value that changes when it is moved."""
    return list(map(Node.get_transform, nodes))


def all_dynamic(nodes: list[Node]) -> bool:
    return all(map(Node.get_mass, nodes)) and not any(map(Node.is_kinematic, nodes))


def total_inverse_mass(nodes: list[Node]) -> float:
    return sum(map(Node.get_inv_mass, nodes))


def squared_speeds(nodes: list[Node]) -> float:
    """The sum of the squares of their velocities and spins."""
    return _squares(Node.get_linear_velocity, nodes) + _squares(Node.get_angular_velocity, nodes)


def squared_loads(nodes: list[Node]) -> float:
    """The sum of the squares of the forces and torques that wait for the next step."""
    return _squares(Node.get_total_force, nodes) + _squares(Node.get_total_torque, nodes)


def _squares(getter: Any, nodes: list[Node]) -> float:
    return sum(map(LVector3f.length_squared, map(getter, nodes)))


# Manifolds


def least_gap(manifold: Manifold) -> float:
    """Metres between its two bodies, below 0 in an overlap, and infinite if it has no points."""
    gaps = map(BulletManifoldPoint.get_distance, manifold.get_manifold_points())
    return min(gaps, default=math.inf)


def most_along(manifold: Manifold, direction: Vector) -> float:
    """The largest dot product of a direction with a normal of its points, or -1 if it has none."""
    normals = map(BulletManifoldPoint.get_normal_world_on_b, manifold.get_manifold_points())
    return max(map(LVector3f(direction.x, direction.y, direction.z).dot, normals), default=-1.0)


class Scanner:
    """Lists a world's manifolds. The twin reuses what has not changed since its last scan."""

    def scan(self, bullet: BulletWorld) -> list[Pair]:
        found = bullet.get_manifolds()  # The indexed getters leak.
        firsts, seconds = map(Manifold.get_node0, found), map(Manifold.get_node1, found)
        return list(zip(firsts, seconds, found, strict=True))


def with_points(pairs: list[Pair]) -> list[Pair]:
    return list(compress(pairs, map(Manifold.get_num_manifold_points, map(_MANIFOLD, pairs))))


def with_either(pairs: list[Pair], nodes: Container[Any]) -> list[Pair]:
    return [pair for pair in pairs if pair[0] in nodes or pair[1] in nodes]


def with_both(pairs: list[Pair], nodes: Container[Any]) -> list[Pair]:
    return [pair for pair in pairs if pair[0] in nodes and pair[1] in nodes]


def contact_graph(pairs: list[Pair]) -> ContactGraph:
    graph: ContactGraph = {}
    for a, b, manifold in pairs:
        graph.setdefault(a, []).append((b, 1, manifold))
        graph.setdefault(b, []).append((a, -1, manifold))
    return graph


if COMPILED:
    from followrig.bullet._reading import *  # noqa: F403
