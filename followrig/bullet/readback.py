"""Reads back the points of a hull and the triangles of a mesh.

Panda3D has no getters for these, so the shape is written to a bam stream, which is then parsed.
"""

import struct

import numpy as np
from panda3d.bullet import BulletConvexHullShape, BulletShape, BulletTriangleMeshShape
from panda3d.core import Datagram, DatagramIterator

from followrig.base.spatial import Array
from followrig.bullet.geometry import Geometry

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
