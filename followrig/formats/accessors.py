"""Buffer views and accessors: checked against their buffers once, and decoded on demand."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from followrig.base.errors import FollowRigError
from followrig.formats.container import meshopt_extension
from followrig.formats.fields import Fields
from followrig.formats.limits import MAX_CLAIMED, MAX_UNBACKED

COMPONENTS: dict[int, np.dtype[Any]] = {
    5120: np.dtype("i1"),
    5121: np.dtype("u1"),
    5122: np.dtype("<i2"),
    5123: np.dtype("<u2"),
    5125: np.dtype("<u4"),
    5126: np.dtype("<f4"),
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
    compression: str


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

    def __init__(self, root: Fields, buffers: tuple[bytes, ...]) -> None:
        self._buffers = buffers
        lengths = [buffer.integer("byteLength") for buffer in root.children("buffers")]
        self._views = [self._view(view, lengths) for view in root.children("bufferViews")]
        self._layouts = [self._layout(accessor) for accessor in root.children("accessors")]
        # Draco's accessors have no view either, so only those that get decoded are counted.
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
        dtype, shape, normalized, dense, sparse = self._layouts[index]
        if dense is None and index not in self._unbacked:
            self._unbacked_size = _check_unbacked(index, self._unbacked_size + shape[0] * shape[1])
            self._unbacked.add(index)
        values = np.zeros(shape, dtype) if dense is None else self._decode(dense)
        if sparse is not None:
            rows = self._decode(sparse[0])[:, 0]
            if rows.max() >= len(values):
                raise FollowRigError(
                    f"accessors[{index}].sparse.indices holds {rows.max()},"
                    f" past the accessor's {len(values)} elements"
                )
            values[rows] = self._decode(sparse[1])
        if dtype.kind == "f":
            finite = np.isfinite(values)
            if not finite.all():
                row, column = np.argwhere(~finite)[0]
                what = "NaN" if np.isnan(values[row, column]) else "an infinite number"
                raise FollowRigError(f"accessors[{index}] holds {what} in element {row}")
        elif normalized:
            values = np.maximum(values.astype(np.float32) / np.iinfo(dtype).max, -1)
        return values

    def view_bytes(self, index: int) -> memoryview:
        """The bytes of a buffer view, such as an embedded image."""
        view = self._views[index]
        if view.compression:
            raise FollowRigError(
                f"bufferViews[{index}] is compressed with {view.compression}, which is not"
                " supported: export the file without compression"
            )
        return memoryview(self._buffers[view.buffer])[view.offset : view.offset + view.length]

    def _decode(self, run: _Run) -> NDArray[Any]:
        data = self.view_bytes(run.view)
        array: NDArray[Any] = np.ndarray(run.shape, run.dtype, data, run.offset, run.strides)
        return array.copy().reshape(run.shape[0], -1)

    def _view(self, view: Fields, lengths: list[int]) -> _View:
        buffer = view.index("buffer", len(lengths), "buffers")
        offset, length = view.integer("byteOffset", 0), view.integer("byteLength")
        if offset + length > lengths[buffer]:
            raise FollowRigError(
                f"{view.place} ends at byte {offset + length:,},"
                f" past the {lengths[buffer]:,} of buffers[{buffer}]"
            )
        absent = len(self._buffers[buffer]) < lengths[buffer]
        compression = (meshopt_extension(view) or "EXT_meshopt_compression") if absent else ""
        return _View(buffer, offset, length, view.integer("byteStride", 0), compression)

    def _layout(self, accessor: Fields) -> _Layout:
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
            index_type = COMPONENTS[indices.choice("componentType", (5121, 5123, 5125))]
            sparse = (
                self._run(indices, index_type, (patched, 1, 1)),
                self._run(patch.child("values"), dtype, (patched, columns, rows)),
            )
        return _Layout(dtype, (count, columns * rows), accessor.flag("normalized"), dense, sparse)

    def _run(self, owner: Fields, dtype: np.dtype[Any], shape: tuple[int, int, int]) -> _Run:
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
