"""What a glTF file holds, as checked arrays in glTF's own axes (Y up, quaternions xyzw)."""

import hashlib
import os
import warnings
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from followrig.base.errors import FollowRigError, FollowRigWarning
from followrig.formats.accessors import Accessors
from followrig.formats.fields import JsonObject
from followrig.formats.files import FileSystem, is_embedded, read_uri, resolve_uri

Interpolation = Literal["STEP", "LINEAR", "CUBICSPLINE"]
INTERPOLATIONS: tuple[Interpolation, ...] = ("STEP", "LINEAR", "CUBICSPLINE")
Property = Literal["translation", "rotation", "scale", "extras"]

VISIBLE = "/visible"
"""The `key` of a channel of KHR_node_visibility, which plays as a custom property would."""


@dataclass(frozen=True, eq=False)
class Channel:
    """The keys of one property of one node."""

    node: int
    property: Property
    interpolation: Interpolation
    times: NDArray[np.float32]
    """(keys,) seconds, increasing. Channels that share an input accessor share this array."""
    values: NDArray[np.float32]
    """(keys, width), or for CUBICSPLINE (keys, 3, width): in-tangent, value, out-tangent.
    STEP and LINEAR rotations are unit quaternions."""
    key: str = ""
    """For "extras": the name of the custom property. Its width is 1, so a keyed vector comes as
    one channel a component, named "name/0", "name/1" and so on."""


@dataclass(frozen=True, eq=False)
class Clip:
    name: str
    """As in the file, or "animation_N" for an unnamed one."""
    channels: tuple[Channel, ...]
    duration: float
    """Time of the last key, in seconds."""


@dataclass(frozen=True, eq=False)
class Document:
    path: Path
    files: FileSystem
    """Where it was read from, and so where its URIs lead."""
    checksum: bytes
    """Of the file's own bytes."""
    json: dict[str, Any]
    """The file's JSON, as `optimisers` leaves it, to be read only."""
    buffers: tuple[bytes, ...]
    names: tuple[str, ...]
    """Of the nodes: as in the file, or "" for an unnamed one."""
    parents: NDArray[np.intp]
    """(nodes,) index of each node's parent, or -1."""
    depths: NDArray[np.intp]
    """(nodes,) number of ancestors."""
    translations: NDArray[np.float64]
    """(nodes, 3) at rest. A `matrix` node is decomposed into these three."""
    rotations: NDArray[np.float64]
    """(nodes, 4) unit quaternions."""
    scales: NDArray[np.float64]
    """(nodes, 3)"""
    matrices: dict[int, NDArray[np.float64]]
    """The exact 4x4 (for column vectors) of each node given by `matrix`, shear included."""
    clips: tuple[Clip, ...]
    in_scene: NDArray[np.bool_]
    """(nodes,) whether each is in the default scene. With no scenes, all are."""
    invisible: frozenset[int]
    """The nodes that KHR_node_visibility hides at rest, each with all that is under it."""
    recentred: frozenset[int]
    """The nodes whose origin quantizing may have moved to the middle of their mesh."""
    accessors: Accessors
    """`accessors.read(index)` gives a checked, dense array."""
    remarks: list[str] = field(default_factory=list)
    """What `warn` has said of it."""

    def digest(self, *, images: bool = False) -> bytes:
        """The same for a file of the same name and content, with or without its image files."""
        digest = hashlib.sha256(os.fsencode(self.path.name) + self.checksum)
        for buffer in self.buffers:
            digest.update(buffer)
        for index in range(len(self.json.get("images") or ()) if images else 0):
            with suppress(FollowRigError):
                digest.update(self.image_bytes(index))
        return digest.digest()

    def warn(self, message: str) -> None:
        self.remarks.append(message)
        warnings.warn(f"{self.path.name}: {message}", FollowRigWarning, stacklevel=3)

    def extras(self, node: int) -> dict[str, Any]:
        """A node's custom properties."""
        extras = self.json["nodes"][node].get("extras")
        return extras if isinstance(extras, dict) else {}

    def image_path(self, index: int) -> Path | None:
        """The regular file that holds an image, or None if it is embedded."""
        image = self._image(index)
        if "bufferView" in image or is_embedded(image.text("uri")):
            return None
        return resolve_uri(self.files, self.path, image.text("uri"), image.at("uri"))

    def image_bytes(self, index: int) -> bytes:
        """An image's encoded bytes, wherever they are kept."""
        image = self._image(index)
        if "bufferView" in image:
            return bytes(self.accessors.view_bytes(image.data["bufferView"]))
        return read_uri(self.files, self.path, image.text("uri"), image.at("uri"))

    def _image(self, index: int) -> JsonObject:
        return JsonObject(self.json["images"][index], f"images[{index}]")
