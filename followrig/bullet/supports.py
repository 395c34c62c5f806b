"""The point of a convex shape that lies farthest along a direction. Bullet finds it for a plane."""

from collections.abc import Iterable, Iterator

from panda3d.bullet import BulletPlaneShape, BulletRigidBodyNode, BulletSphereShape, BulletWorld
from panda3d.core import LPoint3f, LVector3f, TransformState

from followrig.bullet.queries import last_contact
from followrig.bullet.scene_graph import net_transform


def lowest_points(
    bullet: BulletWorld,
    node: BulletRigidBodyNode,
    ups: Iterable[LVector3f],
    parts: Iterable[int] | None = None,
) -> Iterator[LPoint3f]:
    """In the world: for each way up, the lowest point of each of a body's shapes, or of some."""
    pose = net_transform(node)
    probes, bounds = list(_parts(node, pose, parts)), node.get_shape_bounds()
    above = bounds.get_center().length() + bounds.get_radius()
    for up in ups:
        plane = BulletRigidBodyNode("plane")
        plane.add_shape(BulletPlaneShape(up, up.normalized().dot(pose.get_pos()) + above))
        for probe in probes:
            # All of a test's contacts share one point, so each shape needs a test of its own.
            for contact in bullet.contact_test_pair(probe, plane).get_contacts()[-1:]:
                point, first = contact.get_manifold_point(), contact.get_node0() == probe
                yield point.get_position_world_on_a() if first else point.get_position_world_on_b()


def surface_normal(
    bullet: BulletWorld, node: BulletRigidBodyNode, point: LPoint3f, reach: float
) -> LVector3f | None:
    """Out of a body, where it is nearest to a point that is within `reach` of it."""
    probe = BulletRigidBodyNode("ball")
    probe.add_shape(BulletSphereShape(reach))
    probe.set_transform(TransformState.make_pos(point))
    hit = last_contact(bullet, probe, node)[0]
    return hit.normal if hit else None


def _parts(
    node: BulletRigidBodyNode, pose: TransformState, parts: Iterable[int] | None
) -> Iterator[BulletRigidBodyNode]:
    count = node.get_num_shapes()
    # A shape that is added to another body takes that body's scale, in this one too.
    if count == 1 or not pose.get_scale().almost_equal((1, 1, 1), 1e-4):
        yield node
        return
    for index in range(count) if parts is None else parts:
        if 0 <= index < count:
            probe = BulletRigidBodyNode("part")
            probe.add_shape(node.get_shape(index))
            probe.set_transform(pose.compose(node.get_shape_transform(index)))
            yield probe
