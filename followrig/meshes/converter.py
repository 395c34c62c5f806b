"""The only code that calls panda3d-gltf. It sees one checked piece of a file at a time, and
never a path, a node hierarchy, a skin or an animation: those it reads wrongly or unsafely."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from gltf._converter import Converter
from gltf._converter_maps import MAG_FILTER_MAP, MIN_FILTER_MAP, WRAP_MODE_MAP
from numpy.typing import NDArray
from panda3d.core import GeomNode, PNMImageHeader, StringStream

from followrig.base.errors import FollowRigError
from followrig.formats.document import Document
from followrig.formats.fields import Fields
from followrig.meshes.primitives import Primitive

MAX_PIXELS = 1 << 29
"""Of a scene's textures together: 32 images of 4096 x 4096."""

_FLOAT, _UNSIGNED = 5126, 5125
_SAMPLER = {
    "magFilter": MAG_FILTER_MAP,
    "minFilter": MIN_FILTER_MAP,
    "wrapS": WRAP_MODE_MAP,
    "wrapT": WRAP_MODE_MAP,
}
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
    """Makes a document's GeomNodes, and the materials and textures that they use."""

    def __init__(self, document: Document) -> None:
        self._document = document
        root = Fields(document.json)
        self._materials, self._textures = root.children("materials"), root.children("textures")
        self._samplers = root.children("samplers")
        self._converter = Converter("model.gltf")  # it opens nothing, so any name will do
        self._converter.load_material(-1, _NO_MATERIAL)
        self._pixels = 0

    def mesh(self, name: str, primitives: list[Primitive]) -> GeomNode:
        """One Geom for each primitive, with the same rows, in Panda3D's axes."""
        node = GeomNode(name)
        for primitive in primitives:
            material = self._material(primitive.material)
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
            "componentType": _FLOAT if values.dtype.kind == "f" else _UNSIGNED,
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
            with _blame(material.place):
                self._converter.load_material(index, clean)
        return index

    def _clean(self, source: Fields, form: dict[str, Any]) -> dict[str, Any]:
        """What `form` knows of `source`, checked, with its textures loaded."""
        clean: dict[str, Any] = {}
        for key, kind in form.items():
            if isinstance(kind, dict) and (key in source or kind is _PBR):
                child = source.child(key)
                clean[key] = self._clean(child, kind)
                if kind is _SLOT:
                    clean[key]["index"] = child.index("index", len(self._textures), "textures")
                    self._texture(clean[key]["index"])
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

    def _texture(self, index: int) -> None:
        if index in self._converter.textures:
            return
        texture = self._textures[index]
        if "source" not in texture:
            raise texture.wrong("source", "a PNG or JPEG image")
        place = f"images[{texture.data['source']}]"
        content = self._document.image_bytes(texture.data["source"])
        kind = "png" if content.startswith(b"\x89PNG") else "jpg"
        header = PNMImageHeader()
        signed = content.startswith((b"\x89PNG", b"\xff\xd8"))
        if not signed or not header.read_header(StringStream(content), f"image.{kind}"):
            raise FollowRigError(f"{place} is not a readable PNG or JPEG image")
        self._pixels += header.get_x_size() * header.get_y_size()
        if self._pixels > MAX_PIXELS:
            raise FollowRigError(
                f"{place} brings the textures to {self._pixels:,} pixels;"
                f" the limit is {MAX_PIXELS:,}"
            )
        sampler = self._samplers[texture.data["sampler"]] if "sampler" in texture else Fields({})
        # With no sampler glTF leaves the filters to us.
        filters = {"magFilter": 9729, "minFilter": 9987}
        filters |= {k: sampler.choice(k, known) for k, known in _SAMPLER.items() if k in sampler}
        data: dict[str, list[Any]] = {"bufferViews": [], "samplers": [filters]}
        data["images"] = [{"mimeType": f"image/{kind}", "bufferView": self._view(data, content)}]
        with _blame(place):
            self._converter.load_texture(index, {"source": 0, "sampler": 0}, data)
        if not self._converter.textures[index].has_ram_image():
            raise FollowRigError(f"{place} is cut short or damaged")


def _number(source: Fields, key: str) -> float:
    value = source.data[key]
    if type(value) not in (int, float) or not abs(value) < 1e30:
        raise source.wrong(key, "a finite number")
    return float(value)
