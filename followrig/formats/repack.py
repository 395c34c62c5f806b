"""A document as one self-contained .glb in the making, with everything but its animations."""

import copy
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import quote as percent_encode

import numpy as np

from followrig.base.errors import FollowRigError
from followrig.formats.accessors import FLOAT
from followrig.formats.builder import INDICES, VERTICES, GltfBuilder
from followrig.formats.document import Document
from followrig.formats.draco import DRACO
from followrig.formats.fields import errors_in
from followrig.formats.files import is_embedded, resolve_uri
from followrig.formats.meshopt import MESHOPT

_ROUNDING = 2e-7
_IMAGE_TYPES = {
    b"\x89PNG": "image/png",
    b"\xff\xd8": "image/jpeg",
    b"RIFF": "image/webp",
    b"\xabKTX": "image/ktx2",
}


def source_files(document: Document) -> list[Path]:
    """The file, and those beside it that it is made of."""
    files = [document.path]
    for kind in ("buffers", "images"):
        for item in document.json.get(kind) or ():
            try:
                if item.get("uri") and not is_embedded(item["uri"]):
                    files.append(resolve_uri(document.files, document.path, item["uri"], kind))
            except FollowRigError:
                continue
    return files


def repack(document: Document, output: Path) -> GltfBuilder:
    """Indices of nodes, meshes and accessors stay as they are. `output` is where it will go."""
    root = {k: v for k, v in document.json.items() if k not in ("animations", "buffers")}
    builder = GltfBuilder(copy.deepcopy({k: v for k, v in root.items() if v not in (None, [])}))
    with errors_in(document.path.name):
        _merge_buffers(document, builder)
        _store_computed(document, builder)
    _embed_images(document, builder, output)
    _normalize_weights(document, builder)
    return builder


def _is_inside(document: Document, path: Path) -> bool:
    return path.is_relative_to(document.files.find(document.path.parent))


def _merge_buffers(document: Document, builder: GltfBuilder) -> None:
    """Into one, with each view decoded."""
    for index, buffer in enumerate(document.json.get("buffers") or ()):
        uri, place = buffer.get("uri"), f"buffers[{index}].uri"
        if uri and not is_embedded(uri) and document.buffers[index]:
            path = resolve_uri(document.files, document.path, uri, place)
            if not _is_inside(document, path):
                raise FollowRigError(
                    f"{place} names {uri!r}, outside the model's folder, and"
                    " such a file is never embedded: move it beside the model"
                )
    starts = [builder.add_bytes(data) for data in document.buffers]
    for index, view in enumerate(builder.json.get("bufferViews", ())):
        view["byteOffset"] = (view.get("byteOffset") or 0) + starts[view["buffer"]]
        if not document.buffers[view["buffer"]]:
            view["byteOffset"] = builder.add_bytes(bytes(document.accessors.view_bytes(index)))
        view["buffer"] = 0
        drop_extensions(view, MESHOPT)


def _store_computed(document: Document, builder: GltfBuilder) -> None:
    """Gives a view to each accessor that was decoded from Draco, or dequantized."""
    primitives = [p for m in builder.json.get("meshes", ()) for p in m.get("primitives") or ()]
    indices = {primitive.get("indices") for primitive in primitives}
    positions = {
        source.get("POSITION")
        for primitive in primitives
        for source in (primitive.get("attributes") or {}, *(primitive.get("targets") or ()))
    }
    for index in sorted(document.accessors.computed):
        accessor, values = builder.json["accessors"][index], document.accessors.stored(index)
        for key in ("byteOffset", "sparse", "min", "max"):
            accessor.pop(key, None)
        if index in positions:
            accessor |= {"min": values.min(0).tolist(), "max": values.max(0).tolist()}
        if index in indices:
            accessor["bufferView"] = builder.add_view(values.tobytes(), INDICES)
            continue
        rows = values.view(np.uint8).reshape(len(values), -1)
        rows = np.pad(rows, ((0, 0), (0, -rows.shape[1] % 4)))  # vertices start on 4-byte bounds
        accessor["bufferView"] = builder.add_view(rows.tobytes(), VERTICES)
        builder.json["bufferViews"][-1]["byteStride"] = rows.shape[1]
    for primitive in primitives:
        drop_extensions(primitive, [DRACO])


def drop_extensions(owner: dict[str, Any], names: Iterable[str]) -> None:
    if isinstance(extensions := owner.get("extensions"), dict):
        for name in names:
            extensions.pop(name, None)
        if not extensions:
            del owner["extensions"]


def _normalize_weights(document: Document, builder: GltfBuilder) -> None:
    """Some exporters write skin weights that do not add up to 1, which glTF forbids."""
    meshes = builder.json.get("meshes", ())
    sources = [p.get("attributes") or {} for mesh in meshes for p in mesh.get("primitives") or ()]
    for index in sorted(
        {s["WEIGHTS_0"] for s in sources if "WEIGHTS_0" in s and "WEIGHTS_1" not in s}
    ):
        accessor = builder.json["accessors"][index]
        if accessor["componentType"] != FLOAT or accessor.get("bufferView") is None:
            continue
        weights = document.accessors.read(index).astype(np.float64)
        sums = weights.sum(axis=1, keepdims=True)
        if sums.min() > 0 and np.abs(sums - 1).max() > _ROUNDING:
            data = (weights / sums).astype("<f4").tobytes()
            kept = {key: accessor[key] for key in ("componentType", "count", "type")}
            builder.json["accessors"][index] = kept | {"bufferView": builder.add_view(data)}


def _embed_images(document: Document, builder: GltfBuilder, output: Path) -> None:
    kept: dict[int, int] = {}
    for index, image in enumerate(builder.json.pop("images", ())):
        try:
            if image.get("bufferView") is None:
                image = _moved_image(document, index, image, builder, output)
        except FollowRigError as error:
            document.warn(f"{error}; its texture is left out")
        else:
            kept[index] = builder.add("images", image)

    empty = set()
    for index, texture in enumerate(builder.json.get("textures", ())):
        extensions = texture.get("extensions")
        owners = [texture, *(extensions.values() if isinstance(extensions, dict) else ())]
        owners = [o for o in owners if isinstance(o, dict) and type(o.get("source")) is int]
        for owner in owners:
            source = owner.pop("source")
            if source in kept:
                owner["source"] = kept[source]
        if not any("source" in owner for owner in owners):
            empty.add(index)
    for material in builder.json.get("materials", ()):
        _drop_textures(material, empty)


def _moved_image(
    document: Document, index: int, image: dict[str, Any], builder: GltfBuilder, output: Path
) -> dict[str, Any]:
    path = document.image_path(index)
    if path is not None and not _is_inside(document, path):
        document.warn(f"{image['uri']!r} is outside the model's folder: linked, not embedded")
        try:
            relative = os.path.relpath(path, output.parent.resolve())
        except ValueError:
            raise FollowRigError(f"{image['uri']!r} is on another drive than the output") from None
        return image | {"uri": percent_encode(Path(relative).as_posix())}
    data = document.image_bytes(index)
    for magic, kind in _IMAGE_TYPES.items():
        if data.startswith(magic):
            return image | {"uri": None, "mimeType": kind, "bufferView": builder.add_view(data)}
    raise FollowRigError(f"images[{index}] is not a PNG, JPEG, WebP or KTX2 image")


def _drop_textures(owner: dict[str, Any], textures: set[int]) -> None:
    for key, value in list(owner.items()):
        if isinstance(value, dict) and key != "extras":
            index = value.get("index")
            if key.endswith("Texture") and type(index) is int and index in textures:
                del owner[key]
            else:
                _drop_textures(value, textures)
