"""Writes .glb files. Everything is in glTF's axes: Y up, quaternions xyzw."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from followrig.formats.accessors import COMPONENTS
from followrig.formats.container import pack
from followrig.formats.document import Interpolation
from followrig.formats.extensions import POINTER
from followrig.formats.files import as_path, write_atomically

_TYPES = {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4", 16: "MAT4"}
_COMPONENT_TYPES = {dtype: code for code, dtype in COMPONENTS.items()}
VERTICES, INDICES = 34962, 34963


class GltfBuilder:
    """Each `add_` method returns the glTF index of what it made. `json` may be edited freely.

    builder = GltfBuilder()
    lift = builder.add_node("Lift", mesh=builder.add_box((2, 0.2, 2)), extras={"mass": 50})
    builder.add_channel(builder.add_clip("Up"), lift, "translation", [0, 2], [(0, 0, 0), (0, 3, 0)])
    builder.save("lift.glb")
    """

    def __init__(self, json: dict[str, Any] | None = None) -> None:
        self.json = json or {"asset": {"version": "2.0", "generator": "followrig"}}
        self._binary = bytearray()
        self._inputs: dict[bytes, int] = {}

    def add(self, kind: str, item: Mapping[str, Any]) -> int:
        """Appends to one of the file's top-level lists, leaving out what is None."""
        items = self.json.setdefault(kind, [])
        items.append({key: value for key, value in item.items() if value is not None})
        return len(items) - 1

    def use(self, extension: str) -> None:
        if extension not in self.json.setdefault("extensionsUsed", []):
            self.json["extensionsUsed"].append(extension)

    def add_bytes(self, data: bytes) -> int:
        """Appends to the one buffer, and returns the offset in it."""
        self._binary += bytes(-len(self._binary) % 4)
        self._binary += data
        return len(self._binary) - len(data)

    def add_view(self, data: bytes, target: int | None = None) -> int:
        view = {"buffer": 0, "byteOffset": self.add_bytes(data), "byteLength": len(data)}
        return self.add("bufferViews", {**view, "target": target})

    def add_accessor(
        self,
        values: ArrayLike,
        dtype: DTypeLike = "<f4",
        *,
        bounds: bool = False,
        target: int | None = None,
    ) -> int:
        """`values` is (count,) or (count, width)."""
        array = np.asarray(values, dtype)
        array = array.reshape(len(array), -1)
        accessor = {
            "bufferView": self.add_view(array.tobytes(), target),
            "componentType": _COMPONENT_TYPES[array.dtype],
            "count": len(array),
            "type": _TYPES[array.shape[1]],
        }
        if bounds:
            accessor |= {"min": array.min(axis=0).tolist(), "max": array.max(axis=0).tolist()}
        return self.add("accessors", accessor)

    def add_node(
        self,
        name: str | None = None,
        *,
        parent: int | None = None,
        translation: ArrayLike | None = None,
        rotation: ArrayLike | None = None,
        scale: ArrayLike | None = None,
        matrix: ArrayLike | None = None,
        mesh: int | None = None,
        skin: int | None = None,
        extras: Mapping[str, Any] | None = None,
    ) -> int:
        """`matrix` is 4x4, for column vectors: its last column is the translation."""
        node: dict[str, Any] = {"name": name, "mesh": mesh, "skin": skin}
        columns = None if matrix is None else np.transpose(matrix)
        pose = {"translation": translation, "rotation": rotation, "scale": scale, "matrix": columns}
        for key, value in pose.items():
            if value is not None:
                node[key] = np.asarray(value, float).ravel().tolist()
        index = self.add("nodes", {**node, "extras": dict(extras) if extras else None})
        if parent is None:
            scenes = self.json.setdefault("scenes", [{}])
            scenes[self.json.setdefault("scene", 0)].setdefault("nodes", []).append(index)
        else:
            self.json["nodes"][parent].setdefault("children", []).append(index)
        return index

    def add_material(
        self,
        color: Sequence[float] = (1, 1, 1),
        *,
        name: str | None = None,
        roughness: float = 0.8,
        emissive: Sequence[float] | None = None,
    ) -> int:
        """`color` is linear RGB, or RGBA for a see-through material."""
        rgba = [*map(float, color), 1.0][:4]
        pbr = {"baseColorFactor": rgba, "metallicFactor": 0.0, "roughnessFactor": roughness}
        material = {
            "name": name,
            "pbrMetallicRoughness": pbr,
            "emissiveFactor": None if emissive is None else list(map(float, emissive)),
            "alphaMode": "BLEND" if rgba[3] < 1 else None,
        }
        return self.add("materials", material)

    def add_mesh(
        self,
        positions: ArrayLike,
        triangles: ArrayLike | None = None,
        *,
        normals: ArrayLike | None = None,
        colors: ArrayLike | None = None,
        uvs: ArrayLike | None = None,
        joints: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        material: int | None = None,
        name: str | None = None,
        extend: int | None = None,
    ) -> int:
        """`joints` and `weights` are (vertices, 4). `extend` adds a primitive to that mesh."""
        attributes = {"POSITION": self.add_accessor(positions, bounds=True, target=VERTICES)}
        for key, values, dtype in (
            ("NORMAL", normals, "<f4"),
            ("COLOR_0", colors, "<f4"),
            ("TEXCOORD_0", uvs, "<f4"),
            ("JOINTS_0", joints, "<u2"),
            ("WEIGHTS_0", weights, "<f4"),
        ):
            if values is not None:
                attributes[key] = self.add_accessor(values, dtype, target=VERTICES)
        primitive: dict[str, Any] = {"attributes": attributes}
        if triangles is not None:
            indices = np.ravel(triangles)
            dtype = "<u2" if indices.max() < 0xFFFF else "<u4"
            primitive["indices"] = self.add_accessor(indices, dtype, target=INDICES)
        if material is not None:
            primitive["material"] = material
        mesh = self.add("meshes", {"name": name, "primitives": []}) if extend is None else extend
        self.json["meshes"][mesh]["primitives"].append(primitive)
        return mesh

    def add_box(
        self,
        size: ArrayLike = (1, 1, 1),
        center: ArrayLike = (0, 0, 0),
        *,
        material: int | None = None,
    ) -> int:
        """A mesh: a box of these full extents, with flat faces."""
        normals = np.repeat(np.vstack([np.eye(3), -np.eye(3)]), 4, axis=0)
        across = np.roll(normals, 1, axis=1)
        u, v = np.tile([(-1, -1), (1, -1), (1, 1), (-1, 1)], (6, 1)).T[:, :, None]
        corners = normals + u * across + v * np.cross(normals, across)
        triangles = np.arange(0, 24, 4)[:, None] + (0, 1, 2, 0, 2, 3)
        positions = corners * np.asarray(size) / 2 + np.asarray(center)
        return self.add_mesh(positions, triangles, normals=normals, material=material)

    def add_skin(self, joints: Sequence[int], inverse_binds: ArrayLike | None = None) -> int:
        """`inverse_binds` is (joints, 4, 4), for column vectors."""
        skin: dict[str, Any] = {"joints": list(map(int, joints))}
        if inverse_binds is not None:
            skin["inverseBindMatrices"] = self.add_accessor(np.transpose(inverse_binds, (0, 2, 1)))
        return self.add("skins", skin)

    def add_clip(self, name: str | None = None) -> int:
        return self.add("animations", {"name": name, "channels": [], "samplers": []})

    def add_channel(
        self,
        clip: int,
        node: int,
        path: str,
        times: ArrayLike,
        values: ArrayLike,
        interpolation: Interpolation = "LINEAR",
        *,
        pointer: bool = False,
    ) -> int:
        """Keys "translation", "rotation", "scale" or "extras/NAME" of a node.

        `values` is (keys, width), or for CUBICSPLINE (keys, 3, width): in-tangent, value,
        out-tangent. Extras, and any path with `pointer`, go through KHR_animation_pointer.
        """
        seconds = np.asarray(times, "<f4")
        if seconds.tobytes() not in self._inputs:
            self._inputs[seconds.tobytes()] = self.add_accessor(seconds, bounds=True)
        rows = len(seconds) * (3 if interpolation == "CUBICSPLINE" else 1)
        sampler = {
            "input": self._inputs[seconds.tobytes()],
            "output": self.add_accessor(np.reshape(values, (rows, -1))),
            "interpolation": interpolation,
        }
        target: dict[str, Any] = {"node": node, "path": path}
        if pointer or path.startswith("extras/"):
            extension = {POINTER: {"pointer": f"/nodes/{node}/{path}"}}
            target = {"path": "pointer", "extensions": extension}
            self.use(POINTER)
        animation = self.json["animations"][clip]
        animation["channels"].append({"sampler": len(animation["samplers"]), "target": target})
        animation["samplers"].append(sampler)
        return len(animation["channels"]) - 1

    def to_bytes(self) -> bytes:
        buffers = {"buffers": [{"byteLength": len(self._binary)}]} if self._binary else {}
        return pack(self.json | buffers, bytes(self._binary))

    def save(self, path: Any) -> Path:
        """Writes a .glb file atomically, and returns its path."""
        file = as_path(path)
        write_atomically(file, self.to_bytes())
        return file
