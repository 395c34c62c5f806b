"""Lifts a body that starts with its centre under a mesh floor.

A triangle has no thickness, so Bullet pushes a body out on the side that its centre is on.
"""

from collections.abc import Callable, Collection

from panda3d.bullet import BulletRigidBodyNode, BulletTriangleMeshShape, BulletWorld
from panda3d.core import LPoint3f, LVector3f, NodePath

from followrig.bullet.contacts import TOUCH
from followrig.bullet.geometry import Geometry
from followrig.bullet.queries import blocks
from followrig.bullet.scene_graph import net_transform
from followrig.bullet.supports import lowest_points

SLIGHT, DEEPEST = 0.05, 0.25
"""Metres from a centre up to a floor: at which any body is sunk, and one that still cuts it."""
STEEPEST = 0.5
"""The least share of a floor's normal that points up."""


def lift_if_sunk(
    bullet: BulletWorld,
    node: BulletRigidBodyNode,
    meshes: Collection[BulletRigidBodyNode],
    up: LVector3f,
    geometry_of: Callable[[BulletTriangleMeshShape], Geometry],
) -> None:
    path = NodePath.any_path(node)
    centre = LPoint3f(path.get_pos(NodePath()))
    stops = blocks(bullet, node)
    for hit in bullet.ray_test_all(centre - up * TOUCH, centre + up * DEEPEST).get_hits():
        mesh, depth = hit.get_node(), hit.get_hit_fraction() * DEEPEST
        if not (isinstance(mesh, BulletRigidBodyNode) and mesh in meshes and stops(mesh)):
            continue
        heights = [(point - centre).dot(up) for point in lowest_points(bullet, node, (up, -up))]
        under = heights and depth < max(*heights, SLIGHT)
        if under and _is_floor(mesh, hit.get_triangle_index(), hit.get_hit_pos(), up, geometry_of):
            path.set_pos(NodePath(), centre + up * (depth - min(heights)))
            return


def _is_floor(
    mesh: BulletRigidBodyNode,
    triangle: int,
    point: LPoint3f,
    up: LVector3f,
    geometry_of: Callable[[BulletTriangleMeshShape], Geometry],
) -> bool:
    """Whether a triangle's front faces up. Bullet tells neither that nor which shape has it."""
    placement = net_transform(mesh)
    for index, shape in enumerate(mesh.get_shapes()):
        if isinstance(shape, BulletTriangleMeshShape):
            geometry = geometry_of(shape)
            if 0 <= triangle < len(geometry.triangles):
                frame = placement.compose(mesh.get_shape_transform(index))
                local = geometry.points[geometry.triangles[triangle]].tolist()
                a, b, c = (frame.get_mat().xform_point(corner) for corner in map(tuple, local))
                front = (b - a).cross(c - a).normalized()
                if abs(front.dot(point - a)) < TOUCH:
                    return front.dot(up) > STEEPEST
    return False
