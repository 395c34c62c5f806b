"""A snapshot's bytes: a header, then one zlib stream of JSON and the arrays that it describes.

The header is MAGIC, and three little-endian 32-bit numbers: the version, the length of the JSON,
and the length of all that the stream holds. zlib's checksum tells damage.
"""

import dataclasses
import json
import math
import struct
import zlib
from typing import Any

import numpy as np
from panda3d.core import LMatrix4f, LQuaternionf, TransformState

from followrig.base.errors import FollowRigError
from followrig.base.saved import SAVED
from followrig.base.settings import Settings

MAGIC, VERSION = b"followrig snapshot\n", 1
LARGEST = 2**29
"""Bytes, unpacked: room for a million bodies."""

_HEADER = struct.Struct(f"<{len(MAGIC)}sIII")
_TYPES = ("<f8", "<f4", "<i8", "<i4", "|b1", "|i1", "|u1")


def encode(tree: Any) -> bytes:
    arrays: list[bytes] = []

    def plain(leaf: Any) -> dict[str, Any]:
        if isinstance(leaf, np.ndarray):
            array = np.ascontiguousarray(leaf, leaf.dtype.newbyteorder("<"))
            # Like bytes of each number side by side: exponents and zeros then compress well.
            arrays.append(array.reshape(-1, 1).view(np.uint8).T.tobytes())
            return {"array": array.dtype.str, "shape": leaf.shape}
        if isinstance(leaf, Settings):
            return {
                "settings": type(leaf).__name__,
                "values": list(dataclasses.asdict(leaf).items()),
            }
        return _plain_transform(leaf)

    text = json.dumps(tree, default=plain, separators=(",", ":")).encode()
    content = b"".join([text, *arrays])
    return _HEADER.pack(MAGIC, VERSION, len(text), len(content)) + zlib.compress(content, 3)


def decode(data: bytes) -> Any:
    if not data or not MAGIC.startswith(data[: len(MAGIC)]):
        raise FollowRigError(f"this is not a followrig snapshot: it starts with {data[:20]!r}")
    try:
        _, version, split, size = _HEADER.unpack_from(data)
        if version != VERSION:
            raise FollowRigError(
                f"this snapshot is of version {version}, and this followrig reads {VERSION}"
            )
        if not split <= size <= LARGEST:
            raise ValueError(f"it claims {size:,} bytes")
        stream = zlib.decompressobj()
        content = stream.decompress(data[_HEADER.size :], size + 1)
        if len(content) != size or not stream.eof or stream.unused_data:
            raise ValueError("it is not as long as it says")
        return _Reader(content, split).tree(json.loads(content[:split]))
    except (struct.error, zlib.error, ValueError, TypeError, LookupError, RecursionError) as error:
        raise FollowRigError(f"this snapshot is damaged or cut short: {error}") from None


class _Reader:
    def __init__(self, content: bytes, offset: int) -> None:
        self._content, self._offset = content, offset

    def tree(self, value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(self.tree, value))
        if not isinstance(value, dict):
            return value
        if "array" in value:
            return self._array(np.dtype(_TYPES[_TYPES.index(value["array"])]), value["shape"])
        if "settings" in value:
            if not issubclass(kind := SAVED[value["settings"]], Settings):
                raise ValueError(f"{value['settings']} is no kind of settings")
            return kind(**dict(self.tree(value["values"])))
        return _transform(value)

    def _array(self, kind: np.dtype[Any], shape: list[int]) -> Any:
        size = max(math.prod(shape), 0) * kind.itemsize
        planes = np.frombuffer(self._content, np.uint8, size, self._offset)
        self._offset += size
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
