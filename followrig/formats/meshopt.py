"""Buffer views that are compressed with EXT_meshopt_compression or KHR_meshopt_compression."""

from typing import Any

from followrig.base.errors import FollowRigError
from followrig.base.extra import meshes_extra
from followrig.formats.fields import JsonObject

MESHOPT = ("EXT_meshopt_compression", "KHR_meshopt_compression")

_ROWS = range(4, 257, 4)
_MODES = ("ATTRIBUTES", "TRIANGLES", "INDICES")
_FILTERS = {
    "NONE": _ROWS,
    "OCTAHEDRAL": (4, 8),
    "QUATERNION": (8,),
    "EXPONENTIAL": _ROWS,
    "COLOR": (4, 8),
}
_BEST_RATIO = 1024
"""The format spends at least a byte on four bytes of each of 256 rows."""


def meshopt_extension(item: JsonObject) -> str:
    """The name of the meshopt extension on a buffer or a buffer view, or ""."""
    extensions = item.child("extensions")
    return next((name for name in MESHOPT if name in extensions), "")


def placeholder_buffers(root: JsonObject) -> set[int]:
    """The buffers that need no data: those that only compressed views use, tagged or not."""
    buffers, compressed, needed = root.children("buffers"), set(), set()
    for view in root.children("bufferViews"):
        holder = view
        if name := meshopt_extension(view):
            compressed.add(view.index("buffer", len(buffers), "buffers"))
            holder = view.child("extensions").child(name)
        needed.add(holder.index("buffer", len(buffers), "buffers"))
    tagged = {index for index, buffer in enumerate(buffers) if meshopt_extension(buffer)}
    return tagged | (compressed - needed)


class MeshoptStream:
    """One view's compressed bytes. Making this checks all that the JSON claims of them."""

    def __init__(self, view: JsonObject, buffers: tuple[bytes, ...]) -> None:
        self._name, self._place = meshopt_extension(view) or MESHOPT[0], view.place
        source = view.child("extensions").child(self._name)
        buffer = buffers[source.index("buffer", len(buffers), "buffers")]
        offset, length = source.integer("byteOffset", 0), source.integer("byteLength")
        if offset + length > len(buffer):
            raise source.wrong("byteLength", f"within the {len(buffer):,} bytes of its buffer")
        self._data = memoryview(buffer)[offset : offset + length]
        self._mode: Any = source.choice("mode", _MODES)
        rows = self._mode == "ATTRIBUTES"
        self._filter: Any = source.choice("filter", _FILTERS if rows else ("NONE",), "NONE")
        self._stride = source.choice("byteStride", _FILTERS[self._filter] if rows else (2, 4))
        self._count = source.integer("count", low=1)
        size = self._count * self._stride
        if size > length * _BEST_RATIO or size < view.integer("byteLength"):
            raise FollowRigError(
                f"{source.place} claims {size:,} bytes from a stream of {length:,},"
                f" for a view of {view.integer('byteLength'):,}"
            )
        self.size = size

    def decode(self) -> bytes:
        with meshes_extra(f"{self._place} is compressed with {self._name}"):
            import meshopt
        try:
            rows = meshopt.decode_gltf_buffer(
                bytes(self._data), self._count, self._stride, self._mode, self._filter
            )
        except (ValueError, RuntimeError) as error:
            raise FollowRigError(f"{self._place} has a damaged meshopt stream: {error}") from None
        return bytes(rows.tobytes())
