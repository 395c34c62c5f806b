"""A snapshot's bytes: a header, then one zlib stream of JSON and the arrays that it describes.

The header is MAGIC, and three little-endian 32-bit numbers: the version, the length of the JSON,
and the length of all that the stream holds. zlib's checksum tells damage.
"""

import json
import math
import struct
import zlib
from typing import Any

import numpy as np
from panda3d.core import LMatrix4f, LQuaternionf, TransformState

from followrig.base.errors import FollowRigError
from followrig.base.saved import TAG
from followrig.base.settings import Settings
from followrig.world.snapshots.packing import Packer

MAGIC, VERSION = b"followrig snapshot\n", 2

MAX_BYTES = 128_000_000
"""Of the file, and of all that it holds once it is unpacked."""
MAX_TEXT = 32_000_000
"""Bytes of that which are JSON."""
MAX_VALUES = 2_000_000
"""In the JSON. Each may become a Python object of 60 bytes or so."""
MAX_NESTING = 64

_HEADER = struct.Struct(f"<{len(MAGIC)}sIII")
HEADER_SIZE = _HEADER.size
_TYPES = ("<f8", "<f4", "<i8", "<i4", "|b1", "|i1", "|u1")
_CHUNK = 4096
"""Bytes that are inflated at a time. zlib makes up to 1,032 of each."""
_NOT_PUNCTUATION = bytes(set(range(256)).difference(b'"[]{},'))
_DEPTH_CHANGE = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)], np.int8)
_MARKS = 2**18
"""Punctuation marks that are counted at a time."""
_DAMAGE = (struct.error, zlib.error, ValueError, TypeError, LookupError, OverflowError)


def encode(tree: Any) -> bytes:
    arrays: list[bytes] = []

    def plain(leaf: Any) -> dict[str, Any]:
        if isinstance(leaf, np.ndarray):
            array = np.ascontiguousarray(leaf, leaf.dtype.newbyteorder("<"))
            # Like bytes of each number side by side: exponents and zeros then compress well.
            arrays.append(array.reshape(-1, 1).view(np.uint8).T.tobytes())
            return {"array": array.dtype.str, "shape": leaf.shape}
        return Packer({}, {}).record(leaf) if isinstance(leaf, Settings) else _plain_transform(leaf)

    text = json.dumps(tree, default=plain, separators=(",", ":")).encode()
    content = b"".join([text, *arrays])
    # What could not be opened again must not replace an earlier save.
    _check_sizes(len(text), len(content))
    _check_structure(text)
    data = _HEADER.pack(MAGIC, VERSION, len(text), len(content)) + zlib.compress(content, 3)
    check_size(len(data))
    return data


def decode(data: bytes | memoryview) -> tuple[int, Any]:
    """The version, and the tree."""
    if not data or not MAGIC.startswith(data[: len(MAGIC)]):
        start = bytes(data[:20])
        raise FollowRigError(f"this is not a followrig snapshot: it starts with {start!r}")
    check_size(len(data))
    try:
        _, version, text_size, size = _HEADER.unpack_from(data)
        if not 1 <= version <= VERSION:
            raise FollowRigError(
                f"this snapshot is of version {version}, and this followrig reads 1 to {VERSION}"
            )
        _check_sizes(text_size, size)
        stream = _Stream(memoryview(data)[HEADER_SIZE:], size)
        _check_structure(text := stream.read(text_size))
        tree = json.loads(text.decode(), object_hook=stream.leaf)
        stream.check_end()
    except _DAMAGE as error:
        raise FollowRigError(f"this snapshot is damaged or cut short: {error}") from None
    return version, tree


def check_size(size: int) -> None:
    _check_limit("bytes", size, MAX_BYTES)


def _check_sizes(text_size: int, size: int) -> None:
    check_size(size)
    _check_limit("bytes of text", text_size, MAX_TEXT)


def _check_structure(text: bytes | bytearray) -> None:
    """Count values and nesting from the punctuation alone, before any object is made."""
    bare = text.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _NOT_PUNCTUATION)
    marks = np.frombuffer(bare, np.uint8)
    values, depth, quoted = 0, 0, False
    for start in range(0, len(marks), _MARKS):
        some = marks[start : start + _MARKS]
        inside = np.logical_xor.accumulate(some == ord('"')) ^ quoted
        some, quoted = some[~inside], inside[-1]
        steps = _DEPTH_CHANGE[some]
        values += int(np.count_nonzero(steps > 0) + np.count_nonzero(some == ord(",")))
        depths = depth + np.cumsum(steps)
        _check_limit("levels of nesting", int(depths.max(initial=0)), MAX_NESTING)
        depth += int(steps.sum())
    _check_limit("values", values, MAX_VALUES)


def _check_limit(what: str, count: int, limit: int) -> None:
    if count > limit:
        raise FollowRigError(f"this snapshot has {count:,} {what}; the limit is {limit:,}")


class _Stream:
    """Inflates only as much as is read, and never more than the `size` that the header gave."""

    def __init__(self, data: memoryview, size: int) -> None:
        self._data, self._left = data, size
        self._zlib, self._ready = zlib.decompressobj(), bytearray()

    def read(self, size: int) -> bytearray:
        if size <= self._left:
            self._inflate(size)
        if not size <= min(self._left, len(self._ready)):
            raise ValueError("it is not as long as it says")
        self._left -= size
        if size > len(self._ready) // 2:  # Copy the smaller part.
            result, self._ready = self._ready, self._ready[size:]
            del result[size:]
        else:
            result = self._ready[:size]
            del self._ready[:size]
        return result

    def check_end(self) -> None:
        self._inflate(1)
        if self._left or self._ready or self._data or self._zlib.unused_data or not self._zlib.eof:
            raise ValueError("it is not as long as it says")

    def leaf(self, value: dict[str, Any]) -> Any:
        """An array or a transform, or else a record as it is."""
        if TAG in value:
            return value
        if "array" in value:
            return self._array(np.dtype(_TYPES[_TYPES.index(value["array"])]), value["shape"])
        return _transform(value) if "matrix" in value or "parts" in value else value

    def _inflate(self, size: int) -> None:
        while len(self._ready) < size and self._data and not self._zlib.eof:
            self._ready += self._zlib.decompress(self._data[:_CHUNK])
            self._data = self._data[_CHUNK:]

    def _array(self, kind: np.dtype[Any], shape: list[int]) -> Any:
        if len(shape) > 8 or not all(type(side) is int and side >= 0 for side in shape):
            raise ValueError("an array's shape is not a few whole numbers")
        # An empty array takes no bytes, but its other sides still cost whoever loops over them.
        if not math.prod(shape):
            _check_limit("values", math.prod(filter(None, shape)), MAX_VALUES)
        planes = np.frombuffer(self.read(math.prod(shape) * kind.itemsize), np.uint8)
        return planes.reshape(kind.itemsize, -1).T.copy().view(kind).reshape(shape)


def _plain_transform(pose: TransformState) -> dict[str, Any]:
    """In the form that it was given in, which alone comes back exactly."""
    if not pose.components_given():
        return {"matrix": [x for row in pose.get_mat() for x in row]}
    rotation = pose.get_quat() if pose.quat_given() else pose.get_hpr()
    return {
        "parts": [list(v) for v in (pose.get_pos(), rotation, pose.get_scale(), pose.get_shear())]
    }


def _transform(plain: dict[str, Any]) -> TransformState:
    if not np.isfinite(np.hstack(plain.get("matrix") or plain["parts"])).all():
        raise ValueError("a transform is not finite")
    if "matrix" in plain:
        return TransformState.make_mat(LMatrix4f(*plain["matrix"]))
    place, rotation, scale, shear = map(tuple, plain["parts"])
    if len(rotation) == 4:
        return TransformState.make_pos_quat_scale_shear(
            place, LQuaternionf(*rotation), scale, shear
        )
    return TransformState.make_pos_hpr_scale_shear(place, rotation, scale, shear)
