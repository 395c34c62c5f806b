"""The points of a hull and the triangles of a mesh. Panda3D tells them only to a bam file."""

import struct

import numpy as np
from panda3d.bullet import BulletConvexHullShape, BulletShape, BulletTriangleMeshShape
from panda3d.core import Datagram, DatagramIterator

from followrig.base.spatial import Array
from followrig.bullet.geometry import Geometry

_MAGIC = 6
"""Bytes before the first datagram, which is the file's header."""


def hull_points(shape: BulletConvexHullShape) -> Array:
    """(n, 3), without the margin."""
    real, record = _last_record(shape)
    return np.frombuffer(record, real, offset=real.itemsize + 4).reshape(-1, 3).astype(float)


def mesh_geometry(shape: BulletTriangleMeshShape) -> Geometry:
    real, record = _last_record(shape)
    layout = struct.Struct(f"<{real.char}3i?")  # welding distance, meshes, counts, index width
    count = layout.unpack_from(record)[2]
    points = np.frombuffer(record, real, 3 * count, layout.size)
    corners = np.frombuffer(record, "<i4", offset=layout.size + points.nbytes)
    return Geometry(points.reshape(-1, 3).astype(float), corners.reshape(-1, 3).astype(np.intp))


def _last_record(shape: BulletShape) -> tuple["np.dtype[np.floating]", bytes]:
    """The type of the stream's reals, and the fields of the last object that it holds."""
    data = Datagram(shape.encode_to_bam_stream()[_MAGIC:])
    stream, records = DatagramIterator(data), []
    while stream.get_remaining_size():
        records.append(stream.get_blob32())
    header, *objects, _ = records
    known: set[int] = set()
    for record in objects:
        data = Datagram(record[1:])
        fields = DatagramIterator(data)
        _skip_type(fields, known)
        fields.get_uint16()  # the object's id
    return np.dtype("<f8" if header[-1] else "<f4"), fields.get_remaining_bytes()


def _skip_type(fields: DatagramIterator, known: set[int]) -> None:
    """A type is an index, followed the first time by its name and its parents."""
    if (index := fields.get_uint16()) not in known:
        known.add(index)
        fields.get_string()
        for _ in range(fields.get_uint8()):
            _skip_type(fields, known)
