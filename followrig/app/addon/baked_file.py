"""Reads the motion in the file that `followrig bake` wrote.

Blender's importer would bring in a second copy of the scene, with bones of its own choosing.
"""

import json
import struct
from pathlib import Path
from typing import Any

import numpy as np
from mathutils import Matrix

from followrig.app.addon.tree import Y_UP, local_matrix

_PATHS = ("translation", "rotation", "scale")


class BakedFile:
    def __init__(self, path: Path) -> None:
        data = path.read_bytes()
        (length,) = struct.unpack_from("<I", data, 12)
        self._json, self._binary = json.loads(data[20 : 20 + length]), data[28 + length :]
        self._nodes = self._json["nodes"]
        self._parents = {c: i for i, n in enumerate(self._nodes) for c in n.get("children", ())}
        self._tracks = {}
        for clip in self._json.get("animations", ())[-1:]:
            for channel in clip["channels"]:
                target, sampler = channel["target"], clip["samplers"][channel["sampler"]]
                if target["path"] in _PATHS:
                    times, values = self._read(sampler["input"]), self._read(sampler["output"])
                    self._tracks[target["node"], target["path"]] = times[:, 0], values
        self._named: dict[str, list[int]] = {}
        for index, node in enumerate(self._nodes):
            self._named.setdefault(node.get("name", ""), []).append(index)

    def find(self, name: str, armature: int | None = None) -> int | None:
        """An object's node, or that of a bone under the node of its armature."""
        bones = {joint for skin in self._json.get("skins", ()) for joint in skin["joints"]}
        nodes = self._named.get(name, [])
        if armature is not None:
            nodes = [node for node in nodes if armature in self._line(node)[1:]]
        return min(
            nodes,
            key=lambda node: ((node in bones) == (armature is None), len(self._line(node))),
            default=None,
        )

    def world(self, node: int, time: float, *, bone: bool = False) -> Matrix:
        """In Blender's axes, at the key that is nearest to `time`."""
        matrix = Matrix()
        for above in self._line(node):
            matrix = local_matrix(*(self._value(above, path, time) for path in _PATHS)) @ matrix
        return Y_UP.inverted() @ matrix @ (Matrix() if bone else Y_UP)  # Bones keep their own axes.

    def _line(self, node: int) -> list[int]:
        return [node, *(self._line(self._parents[node]) if node in self._parents else ())]

    def _value(self, node: int, path: str, time: float) -> Any:
        if (node, path) not in self._tracks:
            return self._nodes[node].get(path)
        times, values = self._tracks[node, path]
        return values[min(int(times.searchsorted(time - 1e-3)), len(times) - 1)].tolist()

    def _read(self, index: int) -> Any:
        accessor = self._json["accessors"][index]
        view = self._json["bufferViews"][accessor["bufferView"]]
        width = {"SCALAR": 1, "VEC3": 3, "VEC4": 4}[accessor["type"]]
        start = view.get("byteOffset", 0) + accessor.get("byteOffset", 0)
        return np.frombuffer(self._binary, "<f4", accessor["count"] * width, start).reshape(
            -1, width
        )
