"""The only code that calls panda3d-gltf. It sees one checked piece of a file at a time, and
never a path, a node hierarchy, a skin or an animation: those it reads wrongly or unsafely."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from gltf._converter import Converter, GltfSettings
from numpy.typing import NDArray
from panda3d.core import CS_zup_right, GeomNode, LMatrix4f

from followrig.base.errors import FollowRigError
from followrig.formats.accessors import FLOAT, UNSIGNED
from followrig.formats.document import Document
from followrig.formats.fields import JsonObject
from followrig.meshes.primitives import Primitive
from followrig.meshes.textures import Textures

# What it reads of a material; it checks none of it.
# A whole number here stands for a list of that many numbers.
_PLACEMENT = {"offset": 2, "scale": 2, "rotation": float, "texCoord": range(8)}
_SLOT = {"texCoord": range(8), "extensions": {"KHR_texture_transform": _PLACEMENT}}
_PBR = {
    "baseColorFactor": 4,
    "metallicFactor": float,
    "roughnessFactor": float,
    "baseColorTexture": _SLOT,
    "metallicRoughnessTexture": _SLOT,
}
_MATERIAL = {
    "name": str,
    "pbrMetallicRoughness": _PBR,
    "normalTexture": _SLOT,
    "emissiveTexture": _SLOT,
    "emissiveFactor": 3,
    "alphaMode": ("OPAQUE", "MASK", "BLEND"),
    "alphaCutoff": float,
    "doubleSided": bool,
    "extensions": {"KHR_materials_ior": {"ior": float}},
}
_COLORS = ("baseColorTexture", "emissiveTexture")
_NO_MATERIAL = {"name": "default", "pbrMetallicRoughness": {"metallicFactor": 0.0}}


@contextmanager
def _blame(place: str) -> Iterator[None]:
    try:
        yield
    except FollowRigError:
        raise
    except Exception as error:  # panda3d-gltf checks nothing, so any kind can come
        raise FollowRigError(f"{place} is damaged: {type(error).__name__}: {error}") from None


class MeshConverter:
    """Makes a document's GeomNodes, and the materials that they use."""

    def __init__(self, document: Document, *, materials: bool) -> None:
        self._document, self._painted = document, materials
        root = JsonObject(document.json)
        self._materials, self._textures = root.children("materials"), root.children("textures")
        self._images, self._tried = Textures(document), set[int]()
        # It opens nothing, so any name will do.
        self._converter = Converter("model.gltf", GltfSettings(no_srgb=True))
        # Primitives come converted. It would turn their tangents to Z-up in any game.
        self._converter.csxform, self._converter.compose_cs = LMatrix4f.ident_mat(), CS_zup_right
        self._converter.load_material(-1, _NO_MATERIAL)

    def mesh(self, name: str, primitives: list[Primitive]) -> GeomNode:
        """One Geom for each primitive, with the same rows."""
        node = GeomNode(name)
        for primitive in primitives:
            material = self._material(primitive.material if self._painted else None)
            data: dict[str, list[Any]] = {"accessors": [], "bufferViews": []}
            columns = {k: self._accessor(data, v) for k, v in primitive.attributes.items()}
            clean = {
                "attributes": columns,
                "indices": self._accessor(data, primitive.indices[:, None]),
                "mode": primitive.mode,
                "material": material,
            }
            with _blame(primitive.place):
                self._converter.load_primitive(node, clean, {}, data)
        return node

    def _view(self, data: dict[str, list[Any]], content: bytes) -> int:
        index = len(data["bufferViews"])
        self._converter.buffers[index] = content
        data["bufferViews"].append({"buffer": index, "byteLength": len(content)})
        return index

    def _accessor(self, data: dict[str, list[Any]], values: NDArray[Any]) -> int:
        count, width = values.shape
        accessor = {
            "bufferView": self._view(data, values.tobytes()),
            "componentType": FLOAT if values.dtype.kind == "f" else UNSIGNED,
            "count": count,
            "type": f"VEC{width}" if width > 1 else "SCALAR",
        }
        data["accessors"].append(accessor)
        return len(data["accessors"]) - 1

    def _material(self, index: int | None) -> int:
        if index is None:
            return -1
        if index not in self._converter.mat_states:
            material = self._materials[index]
            clean = self._clean(material, _MATERIAL)
            # Panda3D aborts on a cutoff outside 0 to 1.
            clean["alphaCutoff"] = min(max(clean.get("alphaCutoff", 0.5), 0.0), 1.0)
            # Plain lights ignore the texture, and draw the default factor of 1 as black metal.
            pbr = clean["pbrMetallicRoughness"]
            if slot := pbr.get("metallicRoughnessTexture"):
                blue = self._converter.textures[slot["index"]].get_ram_image_as("B")
                pbr |= {} if np.frombuffer(blue, np.uint8).any() else {"metallicFactor": 0.0}
            with _blame(material.place):
                self._converter.load_material(index, clean)
        return index

    def _clean(self, source: JsonObject, form: dict[str, Any]) -> dict[str, Any]:
        """What `form` knows of `source`, checked, with its textures loaded."""
        clean: dict[str, Any] = {}
        for key, kind in form.items():
            if isinstance(kind, dict) and (key in source or kind is _PBR):
                child = source.child(key)
                if kind is not _SLOT:
                    clean[key] = self._clean(child, kind)
                elif self._has_texture(child, color=key in _COLORS):
                    clean[key] = self._clean(child, kind) | {"index": child.data["index"]}
            elif key not in source:
                continue
            elif isinstance(kind, int):
                clean[key] = source.numbers(key, kind)
            elif kind is float:
                clean[key] = _number(source, key)
            elif kind is str:
                clean[key] = source.text(key)
            elif kind is bool:
                clean[key] = source.flag(key)
            else:
                clean[key] = source.choice(key, kind)
        return clean

    def _has_texture(self, slot: JsonObject, color: bool) -> bool:
        """Loads a slot's texture. One that cannot be read is left out, with a warning."""
        try:
            index = slot.index("index", len(self._textures), "textures")
            if index not in self._tried:
                self._tried.add(index)
                self._converter.textures[index] = self._images.texture(self._textures[index], color)
        except FollowRigError as error:
            self._document.warn(f"{error}; its texture is left out")
            return False
        return index in self._converter.textures


def _number(source: JsonObject, key: str) -> float:
    value = source.data[key]
    if type(value) not in (int, float) or not abs(value) < 1e30:
        raise source.wrong(key, "a finite number")
    return float(value)
