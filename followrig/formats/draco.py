"""Primitives that are compressed with KHR_draco_mesh_compression."""

import io
from collections.abc import Callable
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from followrig.base.errors import FollowRigError
from followrig.base.extra import meshes_extra
from followrig.formats.fields import JsonObject
from followrig.formats.limits import MAX_ELEMENTS

DRACO = "KHR_draco_mesh_compression"

_SIGNATURE = b"DRACO\x02\x02\x01"
"""Version 2.2 of the bitstream, holding triangles: the only kind that glTF allows."""
_HAS_METADATA = 0x80


class DracoStream:
    """One primitive's compressed bytes. They are decoded once, when first asked for."""

    def __init__(
        self, place: str, data: Callable[[], memoryview], vertices: int, corners: int
    ) -> None:
        """The counts are those of the primitive's accessors."""
        self._place, self._data, self._vertices, self._corners = place, data, vertices, corners

    def indices(self) -> NDArray[Any]:
        corners: NDArray[Any] = self._mesh.faces.reshape(-1, 1)
        return corners

    def attribute(self, unique_id: int) -> NDArray[Any]:
        for attribute in self._mesh.attributes:
            if attribute["unique_id"] == unique_id and attribute["data"] is not None:
                values: NDArray[Any] = attribute["data"]
                return values
        raise self._damaged(f"it has no attribute {unique_id}")

    @cached_property
    def _mesh(self) -> Any:
        with meshes_extra(f"{self._place} is compressed with Draco ({DRACO})"):
            import DracoPy
        data = bytes(self._data())
        try:
            vertices, triangles = _claimed_counts(io.BytesIO(data))
        except (IndexError, ValueError):
            raise self._damaged("its header is not that of a Draco 2.2 mesh") from None
        # The decoder takes memory for what the header claims, before it looks at the rest.
        if vertices > self._vertices or 3 * triangles > self._corners:
            raise self._damaged(
                f"it claims {vertices:,} vertices and {3 * triangles:,} indices, and its"
                f" accessors have {self._vertices:,} and {self._corners:,}"
            )
        if (elements := vertices + 3 * triangles) > MAX_ELEMENTS:
            raise self._damaged(f"it claims {elements:,} elements; the limit is {MAX_ELEMENTS:,}")
        try:
            mesh = DracoPy.decode(data)
        except Exception as error:  # DracoPy passes on whatever C++ throws
            raise self._damaged(str(error)) from None
        if not isinstance(mesh, DracoPy.DracoMesh) or not len(mesh.faces):
            raise self._damaged("it has no triangles")
        return mesh

    def _damaged(self, cause: str) -> FollowRigError:
        return FollowRigError(f"{self._place} has a damaged Draco stream: {cause}")


def draco_extension(primitive: JsonObject) -> JsonObject | None:
    extensions = primitive.child("extensions")
    return extensions.child(DRACO) if DRACO in extensions else None


def _claimed_counts(stream: io.BytesIO) -> tuple[int, int]:
    """Vertices and triangles."""
    if stream.read(len(_SIGNATURE)) != _SIGNATURE:
        raise ValueError
    edgebreaker, _, flags = stream.read(3)
    if flags & _HAS_METADATA:
        for _ in range(_varint(stream)):
            _varint(stream)
            _skip_metadata(stream)
        _skip_metadata(stream)
    if not edgebreaker:
        triangles = _varint(stream)
        return _varint(stream), triangles
    stream.read(1)
    return _varint(stream), _varint(stream)


def _skip_metadata(stream: io.BytesIO, depth: int = 0) -> None:
    if depth > 100:
        raise ValueError
    for _ in range(_varint(stream)):
        stream.read(stream.read(1)[0])
        stream.read(_varint(stream))
    for _ in range(_varint(stream)):
        stream.read(stream.read(1)[0])
        _skip_metadata(stream, depth + 1)


def _varint(stream: io.BytesIO) -> int:
    value = 0
    for shift in range(0, 35, 7):
        byte = stream.read(1)[0]
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value
    raise ValueError
