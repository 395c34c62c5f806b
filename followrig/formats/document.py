"""What a glTF file holds, as checked arrays in glTF's own axes (Y up, quaternions xyzw)."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Interpolation = Literal["STEP", "LINEAR", "CUBICSPLINE"]
Property = Literal["translation", "rotation", "scale", "extras"]


@dataclass(frozen=True, eq=False)
class Channel:
    """The keys of one property of one node."""

    node: int
    property: Property
    interpolation: Interpolation
    times: NDArray[np.float32]
    """(keys,) seconds, in order. Channels that share an input accessor share this array."""
    values: NDArray[np.float32]
    """(keys, width), or for CUBICSPLINE (keys, 3, width): in-tangent, value, out-tangent."""
    key: str = ""
    """For "extras": the name of the custom property. Its width is 1."""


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
    json: dict[str, Any]
    """The file's JSON, to be read only."""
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
