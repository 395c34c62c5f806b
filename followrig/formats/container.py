"""The outer layer of a file: .glb chunks or plain JSON, and the buffers that it names."""

import json
import struct
from pathlib import Path
from typing import Any

from followrig.base.errors import FollowRigError
from followrig.formats.fields import JsonObject, quote
from followrig.formats.files import FileSystem, read_uri
from followrig.formats.limits import MAX_BYTES, MAX_JSON_DEPTH, MAX_JSON_OBJECTS, MAX_JSON_VALUES
from followrig.formats.meshopt import meshopt_extension, placeholder_buffers

_LFS = b"version https://git-lfs"
_LFS_ADVICE = "a Git LFS pointer, not the real file: run `git lfs pull`"
_EXPORT = "export it with File > Export > glTF 2.0"
_OTHER_FORMATS = {
    _LFS: _LFS_ADVICE,
    b"BLENDER": f"a Blender .blend file, not glTF: {_EXPORT}",
    b"\x28\xb5\x2f\xfd": f"Zstandard data, such as a compressed Blender .blend file: {_EXPORT}",
    b"\x1f\x8b": f"gzip data, such as a compressed Blender .blend file: unpack it, or {_EXPORT}",
    b"Kaydara FBX": "an FBX file, not glTF",
    b"pbj\0": "a Panda3D .bam file, not glTF",
    b"PK\x03\x04": "a zip archive, not glTF: unpack it",
}
_OLD_VERSION = "this is glTF 1.0, and only glTF 2.0 is read: export it again"


def unpack(data: bytes) -> tuple[JsonObject, bytes | None]:
    """A file's JSON, and its binary chunk if it has one. The content decides, not the suffix."""
    if not data:
        raise FollowRigError("the file is empty")
    for magic, what in _OTHER_FORMATS.items():
        if data.startswith(magic):
            raise FollowRigError(f"this is {what}")
    text, binary = _split_glb(data) if data.startswith(b"glTF") else (data, None)
    root = JsonObject(_parse_json(text))
    _check_version(root)
    return root, binary


def pack(root: dict[str, Any], binary: bytes) -> bytes:
    """The bytes of a .glb file."""
    try:
        text = json.dumps(root, separators=(",", ":"), allow_nan=False).encode()
    except ValueError:
        raise FollowRigError("glTF cannot hold a NaN or an infinite number in its JSON") from None
    chunks = [(b"JSON", text + b" " * (-len(text) % 4))]
    if binary:
        chunks.append((b"BIN\0", binary + bytes(-len(binary) % 4)))
    body = b"".join(struct.pack("<I4s", len(chunk), kind) + chunk for kind, chunk in chunks)
    return struct.pack("<4sII", b"glTF", 2, 12 + len(body)) + body


def read_buffers(
    root: JsonObject, binary: bytes | None, files: FileSystem, path: Path
) -> tuple[bytes, ...]:
    """Each buffer's bytes. One that only stands in for meshopt-compressed data is empty."""
    buffers = []
    total = 0
    placeholders = placeholder_buffers(root)
    for index, buffer in enumerate(root.children("buffers")):
        length = buffer.integer("byteLength")
        total += length
        if total > MAX_BYTES:
            raise FollowRigError(
                f"{buffer.at('byteLength')} brings the buffers to {total:,} bytes;"
                f" the limit is {MAX_BYTES:,}"
            )
        if "uri" in buffer:
            max_bytes = max(length, len(_LFS))
            try:
                data = read_uri(files, path, buffer.text("uri"), buffer.at("uri"), max_bytes)
            except FollowRigError:
                if index not in placeholders:
                    raise
                buffers.append(b"")  # a plain copy need not be shipped
                continue
        elif index == 0 and binary is not None and not meshopt_extension(buffer):
            data = binary
        elif index in placeholders:
            buffers.append(b"")
            continue
        else:
            raise FollowRigError(f"{buffer.place} has no uri, and no binary chunk holds its data")
        if data.startswith(_LFS):
            raise FollowRigError(f"{buffer.place} {quote(buffer.data.get('uri'))} is {_LFS_ADVICE}")
        if len(data) < length:
            raise FollowRigError(
                f"{buffer.place} is cut short: it has {len(data):,} of {length:,} bytes"
            )
        buffers.append(data[:length])
    return tuple(buffers)


def _split_glb(data: bytes) -> tuple[bytes, bytes | None]:
    if len(data) < 20:
        raise FollowRigError(f"the .glb header is cut short: the file has {len(data)} bytes")
    version, length = struct.unpack_from("<II", data, 4)
    if version != 2:
        raise FollowRigError(
            _OLD_VERSION if version == 1 else f"the .glb header gives version {version}, not 2"
        )
    if length > len(data):
        raise FollowRigError(f"the file is cut short: it has {len(data):,} of {length:,} bytes")
    chunks: dict[bytes, bytes] = {}
    start = 12
    # JSON is the first chunk and the binary one the second; any others belong to extensions.
    for index in range(2):
        if start + 8 > length:
            break
        size, kind = struct.unpack_from("<I4s", data, start)
        start += 8 + size
        if start > length:
            raise FollowRigError(f".glb chunk {index} claims {size:,} bytes, past the file's end")
        chunks.setdefault(kind, data[start - size : start])
    if b"JSON" not in chunks:
        raise FollowRigError("the .glb file has no JSON chunk")
    return chunks[b"JSON"].rstrip(b"\0"), chunks.get(b"BIN\0")


def _parse_json(text: bytes) -> Any:
    for count, kind, limit in (
        (text.count(b","), "values", MAX_JSON_VALUES),
        (text.count(b"[") + text.count(b"{"), "objects and lists", MAX_JSON_OBJECTS),
    ):
        if count > limit:
            raise FollowRigError(f"the JSON has {count:,} {kind}; the limit is {limit:,}")
    too_deep = FollowRigError(f"the JSON nests deeper than the limit of {MAX_JSON_DEPTH} levels")
    try:
        root = json.loads(text)  # detects a byte-order mark, and UTF-16
    except RecursionError:
        raise too_deep from None
    except UnicodeDecodeError as error:
        raise FollowRigError(f"this is not glTF: byte {error.start} is not UTF-8 text") from None
    except ValueError as error:
        raise FollowRigError(f"this is not glTF, or its JSON is damaged: {error}") from None
    level = [root] if isinstance(root, dict | list) else []
    for _ in range(MAX_JSON_DEPTH):
        level = [
            value
            for parent in level
            for value in (parent.values() if type(parent) is dict else parent)
            if type(value) is dict or type(value) is list
        ]
    if level:
        raise too_deep
    return root


def _check_version(root: JsonObject) -> None:
    asset = root.child("asset")
    major = str(asset.data.get("version")).partition(".")[0]
    # glTF 1.0 keeps its nodes in an object, and may give no version.
    if major == "1" or (major != "2" and isinstance(root.data.get("nodes"), dict)):
        raise FollowRigError(_OLD_VERSION)
    if major != "2":
        raise asset.wrong("version", '"2.0" in a glTF file')
    # A later 2.x file can be read as 2.0, unless it says that it cannot.
    if "minVersion" in asset and str(asset.data["minVersion"]).strip() not in ("1.0", "2", "2.0"):
        raise FollowRigError(
            f"asset.minVersion is {quote(asset.data['minVersion'])}, and only glTF 2.0 is read:"
            " export it as 2.0"
        )
