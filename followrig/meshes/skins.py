"""Skinning: which joints move which vertices. `load_rig` and `load_actor` share it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from panda3d.core import (
    Geom,
    GeomNode,
    GeomVertexAnimationSpec,
    GeomVertexArrayFormat,
    GeomVertexFormat,
    SparseArray,
    TransformBlend,
    TransformBlendTable,
    VertexTransform,
)

from followrig.base.axes import GLTF
from followrig.base.errors import FollowRigError
from followrig.base.spatial import Array, Indices
from followrig.bullet.coordinates import game_axes
from followrig.formats.document import Document
from followrig.formats.fields import JsonObject
from followrig.meshes.primitives import Primitive


@dataclass(frozen=True, eq=False)
class Skin:
    nodes: list[int]
    inverse_binds: NDArray[np.float64]
    """(joints, 4, 4) from a mesh's space to each joint's: the game's axes, row vectors."""


@dataclass(frozen=True, eq=False)
class SkinnedMesh:
    skin: int
    geometry: GeomNode
    """As bound, and not yet attached to any joint."""
    primitives: list[Primitive]

    def bind(self, transform: Callable[[int, int], VertexTransform]) -> GeomNode:
        """A copy whose vertices follow `transform(skin, joint)`."""
        node = GeomNode(self.geometry.name)
        for index, primitive in enumerate(self.primitives):
            geom = self.geometry.get_geom(index).make_copy()
            _add_blends(geom, primitive, lambda joint: transform(self.skin, joint))
            node.add_geom(geom, self.geometry.get_geom_state(index))
        return node


def read_skin(document: Document, skin: JsonObject) -> Skin:
    nodes = skin.array("joints")
    if "inverseBindMatrices" not in skin:
        return Skin(nodes, np.tile(np.eye(4), (len(nodes), 1, 1)))
    # Column-major for column vectors is row-major for row vectors.
    stored = document.accessors.read(skin.data["inverseBindMatrices"])[: len(nodes)]
    matrices = GLTF.to(game_axes()).transform(stored.reshape(-1, 4, 4))
    matrices[:, :, 3] = (0, 0, 0, 1)
    return Skin(nodes, matrices)


def check_joints(primitive: Primitive, skin: Skin) -> None:
    used = primitive.joints[primitive.weights > 0]
    if not primitive.joints.size:
        raise FollowRigError(f"{primitive.place} is skinned, but has no JOINTS_0 and WEIGHTS_0")
    wrong = used[(used < 0) | (used >= len(skin.nodes))]
    if len(wrong) or not skin.nodes:
        joint = wrong[0] if len(wrong) else 0
        raise FollowRigError(
            f"{primitive.place} uses joint {joint}, and its skin has {len(skin.nodes)} joints"
        )


def posed_points(primitive: Primitive, skin: Skin, matrices: Array) -> Array:
    """Where the skin puts the vertices, given every node's 4x4."""
    check_joints(primitive, skin)
    joints, weights = _influences(primitive)
    bones, points = skin.inverse_binds @ matrices[skin.nodes], primitive.attributes["POSITION"]
    posed = np.zeros(points.shape)
    for joint, weight in zip(joints.T, weights.T, strict=True):
        moved = np.einsum("vi,vij->vj", points, bones[joint, :3, :3]) + bones[joint, 3, :3]
        posed += weight[:, None] * moved
    return posed


def _influences(primitive: Primitive) -> tuple[Indices, Array]:
    """Each vertex's joints, and weights that add up to 1."""
    weights = np.maximum(primitive.weights, 0).astype(float)
    joints = np.where(weights > 0, primitive.joints, 0)
    weights[~weights.any(axis=1), 0] = 1  # a vertex with no weights goes with the first joint
    return joints, weights / weights.sum(axis=1, keepdims=True)


def _add_blends(
    geom: Geom, primitive: Primitive, transform: Callable[[int], VertexTransform]
) -> None:
    joints, weights = _influences(primitive)
    kinds, kind_of_vertex = np.unique(np.hstack([joints, weights]), axis=0, return_inverse=True)
    table, rows, width = TransformBlendTable(), [], joints.shape[1]
    for kind in kinds.tolist():
        blend = TransformBlend()
        for joint, weight in zip(kind[:width], kind[width:], strict=True):
            if weight:
                blend.add_transform(transform(int(joint)), weight)
        rows.append(table.add_blend(blend))
    table.set_rows(SparseArray.lower_on(len(joints)))

    layout = GeomVertexFormat(geom.get_vertex_data().get_format())
    array = GeomVertexArrayFormat()
    array.add_column("transform_blend", 1, Geom.NT_uint32, Geom.C_index)
    layout.add_array(array)
    animation = GeomVertexAnimationSpec()
    animation.set_panda()
    layout.set_animation(animation)
    data = geom.modify_vertex_data()
    data.set_format(GeomVertexFormat.register_format(layout))
    column = np.array(rows, np.uint32)[kind_of_vertex.ravel()]
    data.modify_array_handle(data.get_num_arrays() - 1).copy_data_from(column.tobytes())
    data.set_transform_blend_table(table)
