"""Reads back what Panda3D has no getters for: a shape's geometry, and where Bullet has a body.

Most of it comes from writing the shape to a bam stream, which is then parsed.
"""

import struct

import numpy as np
from numpy.typing import NDArray
from panda3d.bullet import (
    BulletConvexHullShape,
    BulletGenericConstraint,
    BulletHeightfieldShape,
    BulletPlaneShape,
    BulletRigidBodyNode,
    BulletShape,
    BulletSphereShape,
    BulletTriangleMeshShape,
    BulletWorld,
)
from panda3d.core import Datagram, DatagramIterator, LVecBase3f, LVector3f, TransformState

from followrig.base.spatial import Array
from followrig.bullet.shapes.geometry import Geometry
from followrig.bullet.shapes.hulls import sphere_directions

_MAGIC_SIZE = 6
"""The bytes of a bam stream's magic number. The header's datagram comes next."""


def hull_points(shape: BulletConvexHullShape) -> Array:
    """The hull's (n, 3) points, which do not include its margin."""
    float_type, record = _last_record(shape)
    return (
        np.frombuffer(record, float_type, offset=float_type.itemsize + 4)
        .reshape(-1, 3)
        .astype(float)
    )


def mesh_geometry(shape: BulletTriangleMeshShape) -> Geometry:
    float_type, record = _last_record(shape)
    # These are the welding distance, the counts of meshes, points and triangles, and a flag for
    # 32-bit indices.
    layout = struct.Struct(f"<{float_type.char}3i?")
    count = layout.unpack_from(record)[2]
    points = np.frombuffer(record, float_type, 3 * count, layout.size)
    corners = np.frombuffer(record, "<i4", offset=layout.size + points.nbytes)
    return Geometry(points.reshape(-1, 3).astype(float), corners.reshape(-1, 3).astype(np.intp))


def heightfield(shape: BulletHeightfieldShape) -> tuple[NDArray[np.floating], Array]:
    """Its (rows, columns) heights, and the (4, 3) frame that takes (row, column, height, 1) to a
    point of the shape. Bullet centres a heightfield along all three axes."""
    float_type, record = _last_record(shape)
    layout = struct.Struct(f"<{float_type.char}b{float_type.char}2i")
    _, up, top, columns, rows = layout.unpack_from(record)
    heights = np.frombuffer(record, float_type, offset=layout.size).reshape(rows, columns)
    across, along = (axis for axis in range(3) if axis != up)
    axes = np.eye(3)[[along, across, up]]
    return heights, np.vstack([axes, np.array([rows - 1, columns - 1, top]) / -2 @ axes])


def has_diamonds(body: BulletRigidBodyNode, heights: NDArray[np.floating], frame: Array) -> bool:
    """Whether a heightfield was given `set_use_diamond_subdivision`, which has no getter.

    That cuts every other cell from its first corner to its last. So a small ball is tried on both
    diagonals of the most twisted such cell. `frame` is as `heightfield` gives it, in the body's.
    """
    cut, usual = (
        (heights[:-1, :-1] + heights[1:, 1:]) / 2,
        (heights[1:, :-1] + heights[:-1, 1:]) / 2,
    )
    twist = np.abs(cut - usual)
    twist[::2, 1::2] = twist[1::2, ::2] = 0
    row, column = np.unravel_index(twist.argmax(), twist.shape)
    ball, pose = BulletRigidBodyNode("probe"), bullet_transform(body)
    ball.add_shape(BulletSphereShape(0.001))
    gaps = []
    for middles in (cut, usual):
        place = np.array([row + 0.5, column + 0.5, middles[row, column], 1]) @ frame
        ball.set_transform(pose.compose(TransformState.make_pos(LVecBase3f(*place))))
        found = BulletWorld().contact_test_pair(ball, body).get_contacts()
        gaps.append(found[-1].get_manifold_point().get_distance() if found else np.inf)
    return gaps[0] < gaps[1]


def up_axis(shape: BulletShape) -> int:
    """Of a capsule, a cylinder or a cone: the axis that it lies along."""
    return _last_record(shape)[1][-1]


def probe_with(shape: BulletShape, scale: LVecBase3f) -> BulletRigidBodyNode:
    """A body in no world, with the shape of another body that has this scale.

    Panda3D gives a shape the scale of the last body that took it, for every body that has it.
    """
    probe = BulletRigidBodyNode("probe")
    probe.set_transform(TransformState.make_scale(scale))
    probe.add_shape(shape)
    return probe


def outline(shape: BulletShape, scale: LVecBase3f) -> Array:
    """(n, 3) points whose hull is nearly a convex shape: those that meet planes on all sides."""
    bullet, body, points = BulletWorld(), probe_with(shape, scale), []
    bounds = body.get_shape_bounds()
    beyond = bounds.get_center().length() + bounds.get_radius()
    for direction in sphere_directions().tolist():
        plane = BulletRigidBodyNode("plane")
        plane.add_shape(BulletPlaneShape(LVector3f(*direction), beyond))
        contact = bullet.contact_test_pair(body, plane).get_contacts()[-1]
        point, first = contact.get_manifold_point(), contact.get_node0() == body
        points.append(tuple(point.position_world_on_a if first else point.position_world_on_b))
    return np.array(points)


def bullet_transform(body: BulletRigidBodyNode) -> TransformState:
    """Where Bullet has a body. That is not its net transform if its parent has been moved."""
    return BulletGenericConstraint(body, TransformState.make_identity(), True).get_frame_a()


def _last_record(shape: BulletShape) -> tuple["np.dtype[np.floating]", bytes]:
    """The stream's floating-point type, and the fields of the last object that it holds."""
    data = Datagram(shape.encode_to_bam_stream()[_MAGIC_SIZE:])
    stream, records = DatagramIterator(data), []
    while stream.get_remaining_size():
        records.append(stream.get_blob32())
    header, *objects, _ = records
    known: set[int] = set()
    for record in objects:
        data = Datagram(record[1:])
        fields = DatagramIterator(data)
        _skip_type(fields, known)
        fields.get_uint16()  # Skip the object's id.
    return np.dtype("<f8" if header[-1] else "<f4"), fields.get_remaining_bytes()


def _skip_type(fields: DatagramIterator, known: set[int]) -> None:
    """A type is an index, followed the first time by its name and its parents."""
    if (index := fields.get_uint16()) not in known:
        known.add(index)
        fields.get_string()
        for _ in range(fields.get_uint8()):
            _skip_type(fields, known)
