"""A glTF mesh's primitives, checked and put in the one form that panda3d-gltf always reads right:
dense floats in the game's axes, and indexed lists of points, lines or triangles."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from followrig.base.axes import GLTF
from followrig.base.errors import FollowRigError
from followrig.bullet.coordinates import game_axes
from followrig.formats.document import Document
from followrig.formats.fields import JsonObject
from followrig.formats.limits import MAX_ELEMENTS

POINTS, LINES, LINE_LOOP, LINE_STRIP, TRIANGLES, TRIANGLE_STRIP, TRIANGLE_FAN = range(7)

_WIDTHS = {
    "POSITION": (3,),
    "NORMAL": (3,),
    "TANGENT": (4,),
    "COLOR_0": (3, 4),
    "TEXCOORD": (2,),
    "JOINTS": (4,),
    "WEIGHTS": (4,),
}
_NUMBERED = re.compile(r"(TEXCOORD|JOINTS|WEIGHTS)_[0-7]")


class MorphedMesh(NamedTuple):
    """A mesh with its morph targets applied. Nodes of one shape share their geometry."""

    mesh: int
    weights: tuple[float, ...] = ()

    def source(self, document: Document) -> JsonObject:
        return JsonObject(document.json["meshes"][self.mesh], f"meshes[{self.mesh}]")


@dataclass(frozen=True, eq=False)
class Primitive:
    place: str
    mode: int
    indices: NDArray[np.uint32]
    attributes: dict[str, NDArray[np.float32]]
    material: int | None
    joints: NDArray[np.intp]
    """(vertices, influences) into a skin's joints. With no skinning data there are 0 columns."""
    weights: NDArray[np.float32]


def shape_of(document: Document, node: int) -> MorphedMesh:
    """For a node that has a mesh. Its own morph weights replace the mesh's."""
    owner = JsonObject(document.json["nodes"][node], f"nodes[{node}]")
    mesh = owner.data["mesh"]
    return _morphed(mesh, owner) if "weights" in owner else shape_of_mesh(document, mesh)


def shape_of_mesh(document: Document, mesh: int) -> MorphedMesh:
    return _morphed(mesh, MorphedMesh(mesh).source(document))


def _morphed(mesh: int, owner: JsonObject) -> MorphedMesh:
    count = len(owner.array("weights"))
    return MorphedMesh(mesh, tuple(owner.numbers("weights", count)) if count else ())


def check_size(document: Document, shapes: Iterable[MorphedMesh]) -> None:
    """Refuses what would take too much memory, before any of it is decoded."""
    total = 0
    for shape in shapes:
        for primitive in shape.source(document).children("primitives"):
            sources = (primitive.child("attributes"), *primitive.children("targets"))
            used = [source.data.get("POSITION") for source in sources]
            used.append(primitive.data.get("indices"))
            total += sum(document.accessors.shape(i)[0] for i in used if i is not None)
            if total > MAX_ELEMENTS:
                raise FollowRigError(
                    f"{primitive.place} brings the meshes to {total:,} vertices and indices;"
                    f" the limit is {MAX_ELEMENTS:,}"
                )


def read_primitives(document: Document, shape: MorphedMesh) -> list[Primitive]:
    """Those that draw something."""
    primitives = [
        _read(document, primitive, shape.weights)
        for primitive in shape.source(document).children("primitives")
        if "POSITION" in primitive.child("attributes")
    ]
    return [primitive for primitive in primitives if len(primitive.indices)]


def _read(document: Document, primitive: JsonObject, morphs: tuple[float, ...]) -> Primitive:
    sources = primitive.child("attributes")
    count = document.accessors.shape(sources.data["POSITION"])[0]

    def column(owner: JsonObject, key: str, widths: tuple[int, ...]) -> NDArray[np.float32]:
        rows, width = document.accessors.shape(owner.data[key])
        if rows != count or width not in widths:
            raise FollowRigError(
                f"{owner.at(key)} must hold {count:,} elements of {widths[0]} numbers,"
                f" not {rows:,} of {width}"
            )
        return document.accessors.read(owner.data[key]).astype(np.float32)

    columns = {}
    for key in sources.data:
        numbered = _NUMBERED.fullmatch(key)
        if numbered or key in ("POSITION", "NORMAL", "TANGENT", "COLOR_0"):
            columns[key] = column(sources, key, _WIDTHS[numbered[1] if numbered else key])
    for weight, target in zip(morphs, primitive.children("targets"), strict=False):
        for key in ("POSITION", "NORMAL"):
            if weight and key in target and key in columns:
                with np.errstate(over="ignore"):
                    columns[key] += weight * column(target, key, (3,))
                if not np.isfinite(columns[key]).all():
                    raise FollowRigError(f"{target.at(key)} overflows at a weight of {weight:g}")

    mode, indices = _as_list(
        primitive.choice("mode", range(7), TRIANGLES), _indices(document, primitive, count)
    )
    flat = mode == TRIANGLES and "NORMAL" not in columns
    if flat:  # each corner needs a normal of its own
        rows, indices = indices, np.arange(len(indices))
    else:  # primitives may share one big array of vertices
        rows, indices = np.unique(indices, return_inverse=True)
    columns = {key: values[rows] for key, values in columns.items()}
    if flat:
        a, b, c = columns["POSITION"].astype(float).reshape(-1, 3, 3).transpose(1, 0, 2)
        columns["NORMAL"] = np.repeat(_unit(np.cross(b - a, c - a)), 3, axis=0)
    if "TANGENT" not in columns:
        columns["TANGENT"] = _tangents(columns, indices if mode == TRIANGLES else indices[:0])
    _convert(columns)

    sets = [n for n in range(8) if f"JOINTS_{n}" in columns and f"WEIGHTS_{n}" in columns]
    none = np.zeros((len(rows), 0), np.float32)
    joints = np.hstack([none, *(columns[f"JOINTS_{n}"] for n in sets)])
    weights = np.hstack([none, *(columns[f"WEIGHTS_{n}"] for n in sets)])
    drawn = {k: v for k, v in columns.items() if not k.startswith(("JOINTS", "WEIGHTS"))}
    return Primitive(
        primitive.place,
        mode,
        indices.astype(np.uint32),
        drawn,
        primitive.data.get("material"),
        np.clip(joints, -1, 1 << 30).astype(np.intp),
        weights,
    )


def _convert(columns: dict[str, NDArray[np.float32]]) -> None:
    """Triangles keep their order: a left-handed game mirrors its picture as well."""
    convert = GLTF.to(game_axes())
    for key in {"POSITION", "NORMAL", "TANGENT"}.intersection(columns):
        columns[key][:, :3] = convert.vector(columns[key][:, :3])
    columns["TANGENT"][:, 3] *= convert.handedness


def _indices(document: Document, primitive: JsonObject, count: int) -> NDArray[Any]:
    if "indices" not in primitive:
        return np.arange(count)
    indices = document.accessors.read(primitive.data["indices"])
    if indices.shape[1] != 1 or indices.dtype.kind != "u":
        raise primitive.wrong("indices", "an accessor of unsigned whole numbers")
    if indices.max() >= count:
        raise FollowRigError(
            f"{primitive.at('indices')} holds {indices.max()}, past the {count:,} vertices"
        )
    return indices[:, 0]


def _as_list(mode: int, indices: NDArray[Any]) -> tuple[int, NDArray[Any]]:
    """Strips, loops and fans as plain lists. An unfinished last line or triangle is dropped."""
    if mode in (LINE_LOOP, LINE_STRIP):
        pairs = np.stack([indices, np.roll(indices, -1)], axis=1)
        return LINES, pairs[: len(pairs) - (mode == LINE_STRIP)].ravel()
    if mode in (TRIANGLE_STRIP, TRIANGLE_FAN):
        i = np.arange(max(len(indices) - 2, 0))
        fan = mode == TRIANGLE_FAN
        corners = (i + 1, i + 2, 0 * i) if fan else (i, i + 1 + i % 2, i + 2 - i % 2)
        return TRIANGLES, indices[np.stack(corners, axis=1)].ravel()
    corners_each = {POINTS: 1, LINES: 2, TRIANGLES: 3}[mode]
    return mode, indices[: len(indices) - len(indices) % corners_each]


def _tangents(
    columns: dict[str, NDArray[np.float32]], triangles: NDArray[Any]
) -> NDArray[np.float32]:
    """Along +U. panda3d-gltf finds them vertex by vertex in Python, and raises on lines."""
    count = len(columns["POSITION"])
    normals = columns.get("NORMAL", np.zeros((count, 3))).astype(float)
    along, across = np.zeros((2, count, 3))
    if "TEXCOORD_0" in columns:
        corners = triangles.reshape(-1, 3)
        edges = np.diff(columns["POSITION"][corners].astype(float), axis=1)
        steps = np.diff(columns["TEXCOORD_0"][corners].astype(float), axis=1)
        (u0, u1), (v0, v1) = steps.transpose(2, 1, 0)[..., None]
        sign = np.sign(u0 * v1 - u1 * v0)
        np.add.at(along, corners, (sign * (edges[:, 0] * v1 - edges[:, 1] * v0))[:, None])
        np.add.at(across, corners, (sign * (edges[:, 1] * u0 - edges[:, 0] * u1))[:, None])
    along -= normals * (normals * along).sum(axis=1, keepdims=True)
    missing = ~along.any(axis=1)
    along[missing] = np.cross(normals[missing], (0.36, 0.48, 0.8))  # any perpendicular will do
    # glTF's V runs down the image, and its bitangent up.
    handed = np.where((np.cross(normals, along) * across).sum(axis=1) > 0, -1, 1)
    return np.column_stack([_unit(along), handed]).astype(np.float32)


def _unit(vectors: NDArray[Any]) -> NDArray[np.float32]:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    unit: NDArray[np.float32] = (vectors / np.where(lengths > 0, lengths, 1)).astype(np.float32)
    return unit
