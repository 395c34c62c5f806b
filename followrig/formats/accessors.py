"""Buffer views and accessors: checked against their buffers once, and decoded on demand."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from followrig.base.errors import FollowRigError
from followrig.formats.draco import DracoStream, draco_extension
from followrig.formats.fields import JsonObject
from followrig.formats.limits import MAX_CLAIMED, MAX_INFLATED, MAX_UNBACKED
from followrig.formats.meshopt import MeshoptStream

UNSIGNED, FLOAT = 5125, 5126
COMPONENTS: dict[int, np.dtype[Any]] = {
    5120: np.dtype("i1"),
    5121: np.dtype("u1"),
    5122: np.dtype("<i2"),
    5123: np.dtype("<u2"),
    UNSIGNED: np.dtype("<u4"),
    FLOAT: np.dtype("<f4"),
}
SHAPES = {  # columns, rows
    "SCALAR": (1, 1),
    "VEC2": (1, 2),
    "VEC3": (1, 3),
    "VEC4": (1, 4),
    "MAT2": (2, 2),
    "MAT3": (3, 3),
    "MAT4": (4, 4),
}


class _View(NamedTuple):
    buffer: int
    offset: int
    length: int
    stride: int
    stream: MeshoptStream | None
    """Where its bytes come from, if the file has no plain copy."""


class _Run(NamedTuple):
    """Where an array lies in a buffer view."""

    view: int
    offset: int
    dtype: np.dtype[Any]
    shape: tuple[int, int, int]
    strides: tuple[int, int, int]


class _Layout(NamedTuple):
    dtype: np.dtype[Any]
    shape: tuple[int, int]
    normalized: bool
    dense: _Run | None
    sparse: tuple[_Run, _Run] | None


class Accessors:
    """All of a file's accessors. Making this checks that each lies inside its buffer."""

    def __init__(self, root: JsonObject, buffers: tuple[bytes, ...]) -> None:
        self._buffers = buffers
        lengths = [buffer.integer("byteLength") for buffer in root.children("buffers")]
        self._views = [self._view(view, lengths) for view in root.children("bufferViews")]
        inflated = sum(view.stream.size for view in self._views if view.stream)
        if inflated > MAX_INFLATED:
            raise FollowRigError(
                f"the meshopt streams claim {inflated:,} bytes; the limit is {MAX_INFLATED:,}"
            )
        self._inflated: dict[int, bytes] = {}
        self._root = root
        self._layouts = [self._layout(accessor) for accessor in root.children("accessors")]
        self.computed: dict[int, Callable[[], NDArray[Any]]] = {}
        """The accessors whose numbers lie in no view: Draco's, and those that `scaled` made."""
        for mesh in root.children("meshes"):
            for primitive in mesh.children("primitives"):
                self._find_draco(primitive)
        self._unbacked: set[int] = set()
        self._unbacked_size = 0

    def __len__(self) -> int:
        return len(self._layouts)

    def shape(self, index: int) -> tuple[int, int]:
        """(count, width), without decoding anything."""
        return self._layouts[index].shape

    def read(self, index: int) -> NDArray[Any]:
        """A new dense (count, width) array: finite float32 if the accessor holds floats or is
        normalized, and otherwise its own integer type. Matrices are column after column."""
        values = self.stored(index)
        if values.dtype.kind == "f":
            finite = np.isfinite(values)
            if not finite.all():
                row, column = np.argwhere(~finite)[0]
                what = "NaN" if np.isnan(values[row, column]) else "an infinite number"
                raise FollowRigError(f"accessors[{index}] holds {what} in element {row}")
        elif self._layouts[index].normalized:
            values = np.maximum(values.astype(np.float32) / np.iinfo(values.dtype).max, -1)
        return values

    def stored(self, index: int) -> NDArray[Any]:
        """As `read`, but unchecked and always of the accessor's own type."""
        dtype, shape, _, dense, sparse = self._layouts[index]
        if dense is not None:
            values = self._decode(dense)
        elif index in self.computed:
            with np.errstate(all="ignore"):
                values = self.computed[index]().astype(dtype)
            if values.shape != shape:
                raise FollowRigError(
                    f"accessors[{index}] has {shape[0]:,} elements of {shape[1]} numbers, and its"
                    f" Draco stream has {len(values):,} of {values[:1].size}"
                )
        else:
            if index not in self._unbacked:
                size = self._unbacked_size + shape[0] * shape[1]
                self._unbacked_size = _check_unbacked(index, size)
                self._unbacked.add(index)
            values = np.zeros(shape, dtype)
        if sparse is not None:
            rows = self._decode(sparse[0])[:, 0]
            if rows.max() >= len(values):
                raise FollowRigError(
                    f"accessors[{index}].sparse.indices holds {rows.max()},"
                    f" past the accessor's {len(values)} elements"
                )
            values[rows] = self._decode(sparse[1])
        return values

    def scaled(self, source: int, scale: float, offset: ArrayLike = 0.0) -> int:
        """Adds an accessor to the file, of floats: those of a VEC3 one, scaled and then moved."""
        index, (count, width) = len(self), self.shape(source)
        if width != 3:
            raise FollowRigError(f"accessors[{source}] holds positions, so it must be a VEC3")
        self._root.data["accessors"].append(
            {"componentType": FLOAT, "count": count, "type": "VEC3"}
        )
        self._layouts.append(_Layout(COMPONENTS[FLOAT], (count, 3), False, None, None))
        self.computed[index] = lambda: self.read(source).astype(float) * scale + np.asarray(offset)
        return index

    def view_bytes(self, index: int) -> memoryview:
        """The bytes of a buffer view, such as an embedded image."""
        view = self._views[index]
        if view.stream is None:
            return memoryview(self._buffers[view.buffer])[view.offset : view.offset + view.length]
        if index not in self._inflated:
            self._inflated[index] = view.stream.decode()
        return memoryview(self._inflated[index])[: view.length]

    def _find_draco(self, primitive: JsonObject) -> None:
        extension, attributes = draco_extension(primitive), primitive.child("attributes")
        if extension is None:
            return
        view = extension.index("bufferView", len(self._views), "bufferViews")
        positions = attributes.index("POSITION", len(self), "accessors")
        indices = positions  # with none, there is a corner for each vertex
        if "indices" in primitive:
            indices = primitive.index("indices", len(self), "accessors")
        counts = self.shape(positions)[0], self.shape(indices)[0]
        stream = DracoStream(primitive.place, partial(self.view_bytes, view), *counts)
        found: dict[int, Callable[[], NDArray[Any]]] = {indices: stream.indices}
        ids = extension.child("attributes")
        for key in ids.data.keys() & attributes.data.keys():
            index = attributes.index(key, len(self), "accessors")
            found[index] = partial(stream.attribute, ids.integer(key))
        self.computed |= {i: read for i, read in found.items() if self._layouts[i].dense is None}

    def _decode(self, run: _Run) -> NDArray[Any]:
        data = self.view_bytes(run.view)
        array: NDArray[Any] = np.ndarray(run.shape, run.dtype, data, run.offset, run.strides)
        return array.copy().reshape(run.shape[0], -1)

    def _view(self, view: JsonObject, lengths: list[int]) -> _View:
        buffer = view.index("buffer", len(lengths), "buffers")
        offset, length = view.integer("byteOffset", 0), view.integer("byteLength")
        if offset + length > lengths[buffer]:
            raise FollowRigError(
                f"{view.place} ends at byte {offset + length:,},"
                f" past the {lengths[buffer]:,} of buffers[{buffer}]"
            )
        absent = len(self._buffers[buffer]) < lengths[buffer]
        stream = MeshoptStream(view, self._buffers) if absent else None
        return _View(buffer, offset, length, view.integer("byteStride", 0), stream)

    def _layout(self, accessor: JsonObject) -> _Layout:
        dtype = COMPONENTS[accessor.choice("componentType", COMPONENTS)]
        columns, rows = SHAPES[accessor.choice("type", SHAPES)]
        count = accessor.integer("count", low=1)
        dense = sparse = None
        if "bufferView" in accessor:
            dense = self._run(accessor, dtype, (count, columns, rows))
        elif count * columns * rows > MAX_CLAIMED:
            raise accessor.wrong("count", f"at most {MAX_CLAIMED // (columns * rows):,}")
        if "sparse" in accessor:
            patch = accessor.child("sparse")
            patched = patch.integer("count", low=1)
            if patched > count:
                raise patch.wrong("count", f"at most the accessor's count of {count}")
            indices = patch.child("indices")
            index_type = COMPONENTS[indices.choice("componentType", (5121, 5123, UNSIGNED))]
            sparse = (
                self._run(indices, index_type, (patched, 1, 1)),
                self._run(patch.child("values"), dtype, (patched, columns, rows)),
            )
        return _Layout(dtype, (count, columns * rows), accessor.flag("normalized"), dense, sparse)

    def _run(self, owner: JsonObject, dtype: np.dtype[Any], shape: tuple[int, int, int]) -> _Run:
        index = owner.index("bufferView", len(self._views), "bufferViews")
        view, offset = self._views[index], owner.integer("byteOffset", 0)
        count, columns, rows = shape
        column = rows * dtype.itemsize
        if columns > 1:
            column += -column % 4  # a matrix's columns start on 4-byte boundaries
        size = columns * column
        stride = view.stride or size
        if stride < size:
            raise FollowRigError(
                f"bufferViews[{index}].byteStride is {stride},"
                f" less than the {size} bytes of an element of {owner.place}"
            )
        end = offset + stride * (count - 1) + size
        if end > view.length:
            raise FollowRigError(
                f"{owner.place} has a count of {count:,}, which needs {end:,} bytes;"
                f" bufferViews[{index}] has {view.length:,}"
            )
        return _Run(index, offset, dtype, shape, (stride, column, dtype.itemsize))


def _check_unbacked(index: int, size: int) -> int:
    if size > MAX_UNBACKED:
        raise FollowRigError(
            f"accessors[{index}] brings those with no bufferView to {size:,} numbers;"
            f" the limit is {MAX_UNBACKED:,}"
        )
    return size
