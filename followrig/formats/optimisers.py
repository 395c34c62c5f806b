"""Undoes what optimisers do to the hierarchy, so that the rest of followrig sees a plain file.

It rewrites the JSON, and keeps every index that the file has. The picture stays the same.
"""

import copy
from collections import Counter
from typing import Any

import numpy as np

from followrig.base.errors import FollowRigError
from followrig.formats.accessors import FLOAT, Accessors
from followrig.formats.document import Clip
from followrig.formats.extensions import INSTANCING, QUANTIZATION
from followrig.formats.fields import JsonObject
from followrig.formats.limits import MAX_JSON_OBJECTS, MAX_NODES

_INSTANCE_PARTS = {"TRANSLATION": 3, "ROTATION": 4, "SCALE": 3}
_CARRIER_KEYS = {"mesh", "translation", "scale", "weights"}


def expand_instances(root: JsonObject, accessors: Accessors) -> None:
    """Each instance of EXT_mesh_gpu_instancing becomes a child node, after the file's own."""
    nodes = root.array("nodes")
    for node in root.children("nodes"):
        extensions = node.child("extensions")
        if INSTANCING not in extensions or "mesh" not in node:
            continue
        attributes = extensions.child(INSTANCING).child("attributes")
        sources = {k: attributes.index(k, len(accessors), "accessors") for k in attributes.data}
        if not sources:
            continue
        count = accessors.shape(next(iter(sources.values())))[0]
        if len(nodes) + count > MAX_NODES:
            raise FollowRigError(
                f"{attributes.place} brings the file to {len(nodes) + count:,} nodes and"
                f" instances; the limit is {MAX_NODES:,}"
            )
        columns = {}
        for key, width in _INSTANCE_PARTS.items():
            if key in sources:
                if accessors.shape(sources[key]) != (count, width):
                    raise attributes.wrong(key, f"an accessor of {count:,} times {width} numbers")
                columns[key.lower()] = accessors.read(sources[key]).astype(float).tolist()
        shown = {key: node.data.pop(key) for key in ("mesh", "skin", "weights") if key in node}
        node.data["children"] = [*node.array("children"), *range(len(nodes), len(nodes) + count)]
        nodes += [shown | {key: rows[i] for key, rows in columns.items()} for i in range(count)]
        del extensions.data[INSTANCING]
        if not extensions.data:
            del node.data["extensions"]


def dequantize(root: JsonObject, accessors: Accessors, clips: tuple[Clip, ...]) -> set[int]:
    """Quantized positions are whole numbers, which a node's transform takes back to metres. This
    moves that transform into the mesh: Panda3D cannot invert a scale of 0.00001, and a mesh
    belongs on the node that has the name and the properties.

    Returns the nodes whose origin the optimiser may have moved, with no record of where it was.
    """
    if QUANTIZATION not in (*root.array("extensionsUsed"), *root.array("extensionsRequired")):
        return set()
    nodes, meshes = root.children("nodes"), _ScaledMeshes(root, accessors)
    keyed = {(c.node, c.property) for clip in clips for c in clip.channels}
    pinned = {node for node, _ in keyed} | _aimed_at(root)
    pinned |= {joint for skin in root.children("skins") for joint in skin.array("joints")}
    leaves = {
        index: kind
        for index, node in enumerate(nodes)
        if "mesh" in node and "skin" not in node and not node.array("children")
        if "matrix" not in node and (kind := meshes.kinds[node.data["mesh"]])
    }
    # Both gltfpack and glTF-Transform put that transform on an unnamed child, the mesh's carrier.
    carriers = {
        child: parent
        for parent, node in enumerate(nodes)
        for child in node.array("children")
        if "mesh" not in node and child in leaves and child not in pinned
        if _is_carrier(nodes[child].data)
    }
    siblings, recentred = Counter(carriers.values()), set()
    for index, kind in leaves.items():
        node = nodes[index].data
        scale = np.array(node.get("scale") or (1.0, 1.0, 1.0), float)
        if index in carriers and siblings[carriers[index]] == 1:
            node["mesh"] = meshes.scaled(node["mesh"], scale[0], node.get("translation"))
            nodes[carriers[index]].data |= {k: node[k] for k in ("mesh", "weights") if k in node}
            node.clear()
        elif kind == "whole" and (index, "scale") not in keyed:
            unit = meshes.units.setdefault(node["mesh"], float(np.abs(scale).max()) or 1.0)
            node |= {"mesh": meshes.scaled(node["mesh"], unit), "scale": (scale / unit).tolist()}
        elif kind == "normalized" and index not in pinned:
            recentred.add(index)
    return recentred


def _is_carrier(node: dict[str, Any]) -> bool:
    x, y, z = node.get("scale") or (1, 1, 1)
    return {key for key in node if node[key] not in (None, "")} <= _CARRIER_KEYS and x == y == z > 0


def _aimed_at(root: JsonObject) -> set[int]:
    """The nodes that a plain channel of any kind is aimed at."""
    channels = (c for clip in root.children("animations") for c in clip.children("channels"))
    aims = (channel.child("target").data.get("node") for channel in channels)
    return {node for node in aims if type(node) is int}


class _ScaledMeshes:
    """Adds scaled copies of quantized meshes to the file."""

    def __init__(self, root: JsonObject, accessors: Accessors) -> None:
        self._root, self._accessors = root, accessors
        self.kinds = [self._kind(mesh) for mesh in root.children("meshes")]
        """How each mesh's positions are stored: "whole", "normalized", or "" for floats."""
        self.units: dict[int, float] = {}
        self._copies: dict[tuple[float, ...], int] = {}

    def scaled(self, mesh: int, scale: float, offset: list[float] | None = None) -> int:
        meshes, offset = self._root.array("meshes"), offset or [0.0, 0.0, 0.0]
        key = (mesh, scale, *offset)
        if key not in self._copies:
            self._copies[key] = len(meshes)
            meshes.append(copy.deepcopy(meshes[mesh]))
            for primitive in JsonObject(meshes[-1]).children("primitives"):
                self._scale(primitive.child("attributes"), scale, offset)
                for target in primitive.children("targets"):
                    self._scale(target, scale, [0.0, 0.0, 0.0])
        return self._copies[key]

    def _scale(self, attributes: JsonObject, scale: float, offset: list[float]) -> None:
        if len(self._accessors) > MAX_JSON_OBJECTS:
            raise FollowRigError(f"its quantized meshes need over {MAX_JSON_OBJECTS:,} accessors")
        if "POSITION" in attributes:
            source = attributes.data["POSITION"]
            attributes.data["POSITION"] = self._accessors.scaled(source, scale, offset)

    def _kind(self, mesh: JsonObject) -> str:
        for primitive in mesh.children("primitives"):
            if "POSITION" in primitive.child("attributes"):
                accessor = self._root.data["accessors"][primitive.data["attributes"]["POSITION"]]
                if accessor["componentType"] != FLOAT:
                    return "normalized" if accessor.get("normalized") else "whole"
        return ""
