"""A shape that is in no world, so that nothing can hit it, and that tells which bodies it meets."""

from collections.abc import Iterator
from typing import Any

from panda3d.bullet import (
    BulletBodyNode,
    BulletRigidBodyNode,
    BulletShape,
    BulletSphereShape,
    BulletWorld,
)
from panda3d.core import LPoint3f, NodePath, TransformState

from followrig.bullet.queries import ALL, SHORTEST, last_contact
from followrig.bullet.shapes.fitting import make_body
from followrig.bullet.transfer import rigid_matrix

_DOT = BulletSphereShape(0.002)
_GRAZE = 0.002
"""Metres that a sweep must go in. Bullet's stops 1 mm short, where no overlap would be found."""


class Volume:
    """Fitted to a model as a dynamic body would be, since a triangle mesh has no inside."""

    def __init__(self, model: NodePath, shape: str | BulletShape) -> None:
        scratch, pose = NodePath("scratch"), model.get_net_transform()
        copy = model.copy_to(scratch)
        copy.set_transform(pose)
        for body in copy.find_all_matches("**/+BulletRigidBodyNode"):
            body.detach_node()
        path = make_body(scratch, copy, 1, shape)[0]
        self._node: BulletRigidBodyNode = path.node()
        self._node.remove_all_children()
        self.offset = rigid_pose(pose).invert_compose(path.get_transform())
        """From the model's frame to the shape's."""
        self.radius = reach(self._node)
        path.detach_node()

    def overlaps(self, bullet: BulletWorld, pose: TransformState, body: Any) -> bool:
        self._node.set_transform(pose)
        hit, count = last_contact(bullet, self._node, body)
        # Of several contacts only one can be read. Each is within a fiftieth of a shape's size.
        return hit is not None and (count > 1 or hit.distance <= 0)

    def crossed(
        self, empty: BulletWorld, body: Any, start: TransformState, end: TransformState
    ) -> bool:
        """Whether a body meets it between two poses in its frame. `empty` is a world to work in."""
        self._node.clear_transform()
        empty.attach(self._node)
        try:
            for shape, placement in _convex_parts(body):
                first, last = start.compose(placement), end.compose(placement)
                far = (last.get_pos() - first.get_pos()).length() > SHORTEST
                if far and empty.sweep_test_closest(shape, first, last, ALL, _GRAZE).has_hit():
                    return True
            return False
        finally:
            empty.remove(self._node)


def rigid_pose(pose: TransformState) -> TransformState:
    if pose.has_identity_scale() and not pose.has_nonzero_shear():
        return pose
    return TransformState.make_mat(rigid_matrix(pose.get_mat()))


def reach(body: Any) -> float:
    """From the origin of a body or a character controller, a distance that holds all of it."""
    shaped = body if isinstance(body, BulletBodyNode) else body.get_shape()
    bounds = shaped.get_shape_bounds()
    return float((bounds.get_center() - LPoint3f()).length() + bounds.get_radius())


def _convex_parts(body: Any) -> Iterator[tuple[BulletShape, TransformState]]:
    """Bullet sweeps only these. A point stands in for any other shape."""
    if not isinstance(body, BulletBodyNode):
        yield body.get_shape(), TransformState.make_identity()
        return
    for index, shape in enumerate(body.get_shapes()):
        yield shape if shape.is_convex() else _DOT, body.get_shape_transform(index)
