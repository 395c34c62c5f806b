"""Draws every collider in a world."""

import itertools
import math

from panda3d.bullet import (
    BulletBoxShape,
    BulletCapsuleShape,
    BulletDebugNode,
    BulletRigidBodyNode,
    BulletShape,
    BulletSphereShape,
    BulletWorld,
)
from panda3d.core import GeomNode, LineSegs, LPoint3f, NodePath, TransparencyAttrib

from followrig.bullet.scene_graph import net_transform
from followrig.bullet.shapes.readback import up_axis

AWAKE = (0.5, 0.1, 1.0, 0.8)
ASLEEP = (0.1, 0.15, 0.3, 0.5)
"""Static bodies have this colour too."""


class ColliderWireframes:
    """The wireframes of all colliders.

    Bullet draws all shapes, but in hairlines that models hide and whose style cannot be set.
    So boxes, spheres and capsules, whose sizes can be read back, are also drawn boldly here.

    A BulletWorld has one debug node. A game's own is replaced only while this one shows.
    Bullet collects its lines when the node is drawn, so a hidden one costs nothing.
    """

    def __init__(self, bullet: BulletWorld, parent: NodePath) -> None:
        self._bullet = bullet
        self._games_node = bullet.get_debug_node() if bullet.has_debug_node() else None
        self._node = BulletDebugNode("hairlines")
        self._node.show_normals(False)
        self._node.show_constraints(False)
        # The node points at the world without owning it, and would crash if drawn after it.
        self._node.set_python_tag("world", bullet)
        self._root = parent.attach_new_node("colliders")
        self._root.set_transparency(TransparencyAttrib.M_alpha)
        self._hairlines = self._root.attach_new_node(self._node)
        self._wireframes: dict[tuple[BulletRigidBodyNode, tuple[BulletShape, ...]], NodePath] = {}
        self.show(False)

    def show(self, shown: bool) -> None:
        """Bring the drawing up to date, or hide it."""
        if shown:
            self._hairlines.show()
        else:
            self._hairlines.hide()
        self._bullet.set_debug_node(self._node if shown else self._games_node or self._node)
        old, self._wireframes = self._wireframes, {}
        for body in self._bullet.get_rigid_bodies() if shown else ():
            key = body, tuple(body.get_shapes())
            wireframe = old.pop(key) if key in old else self._root.attach_new_node(_wireframe(body))
            self._wireframes[key] = wireframe
            wireframe.set_transform(net_transform(body))
            wireframe.set_color(AWAKE if body.is_active() and not body.is_static() else ASLEEP, 1)
        for wireframe in old.values():
            wireframe.remove_node()

    def remove(self) -> None:
        self.show(False)
        if self._games_node is None:
            self._bullet.clear_debug_node()
        self._node.clear_python_tag("world")
        self._root.remove_node()


def _wireframe(body: BulletRigidBodyNode) -> GeomNode:
    """The bold wireframe of a body, in the body's own frame."""
    lines = LineSegs()
    lines.set_thickness(1.5)
    # A scaled body is skipped, because only some kinds of shape include scale in their size.
    scale = net_transform(body).get_scale()
    for index, shape in enumerate(body.get_shapes() if scale.almost_equal((1, 1, 1), 1e-3) else ()):
        placement = body.get_shape_transform(index).get_mat()
        for first, *rest in _polylines(shape):
            lines.move_to(placement.xform_point(first))
            for point in rest:
                lines.draw_to(placement.xform_point(point))
    return lines.create()


def _polylines(shape: BulletShape) -> list[list[LPoint3f]]:
    """The polylines that outline a box, a sphere or a capsule. Other shapes have none."""
    if isinstance(shape, BulletBoxShape):
        half = shape.get_half_extents_with_margin()
        corners = list(itertools.product(*((-size, size) for size in half)))
        # Two corners share an edge if their indices differ in exactly one bit.
        return [
            [LPoint3f(*corners[a]), LPoint3f(*corners[b])]
            for a, b in itertools.combinations(range(8), 2)
            if (a ^ b).bit_count() == 1
        ]
    if not isinstance(shape, BulletSphereShape | BulletCapsuleShape):
        return []
    cap_offset = [0.0, 0.0, 0.0]  # This runs from the middle to the centre of an end cap.
    if isinstance(shape, BulletCapsuleShape):
        cap_offset[up_axis(shape)] = shape.get_half_height()
    polylines = []
    for u, v in itertools.combinations(range(3), 2):
        polyline = []
        for step in range(33):
            angle, point = math.tau * (step + 0.5) / 32, LPoint3f()
            for axis, part in ((u, math.cos(angle)), (v, math.sin(angle))):
                point[axis] = shape.get_radius() * part + math.copysign(cap_offset[axis], part)
            polyline.append(point)
        polylines.append(polyline)
    return polylines
