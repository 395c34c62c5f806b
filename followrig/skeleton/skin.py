"""The vertices that each joint of an Actor carries."""

import json
from typing import cast

import numpy as np
from panda3d.core import (
    CharacterJoint,
    GeomNode,
    GeomVertexData,
    GeomVertexReader,
    JointVertexTransform,
    LMatrix4f,
    NodePath,
    Thread,
    TransformBlendTable,
)

from followrig.base.spatial import Array, Indices
from followrig.bullet.transfer import read_vectors
from followrig.skeleton.actor_loader import BONES_TAG
from followrig.skeleton.skeleton import Skeleton

SHARED_WEIGHT = 0.8
"""A vertex also counts for a joint whose weight is at least this share of the greatest."""


def clouds(skeleton: Skeleton) -> list[Array]:
    """(count, 3) for each joint, in world space and the present pose."""
    numbers = {joint: index for index, joint in enumerate(skeleton.joints)}
    pieces: list[list[Array]] = [[np.empty((0, 3))] for _ in numbers]
    bones = armature_bones(skeleton)
    for path in meshes(skeleton):
        matrix, carrier = np.array(path.get_mat(NodePath()), float), skeleton.carrier(path)
        while carrier >= 0 and not bones[carrier]:
            carrier = skeleton.parents[carrier]
        for geom in cast(GeomNode, path.node()).get_geoms():
            data = geom.get_vertex_data()
            if not (data.get_num_rows() and data.has_column("vertex")):
                continue
            # Geoms may share one array of vertices, and use only some of it.
            rows = np.unique([r for p in geom.get_primitives() for r in p.get_vertex_list()])
            rows = rows.astype(np.intp)
            points, table = _positions(data)[rows], data.get_transform_blend_table()
            if table is not None and data.has_column("transform_blend"):
                blends = _blend_rows(data)[rows]
                points = _skinned(points, blends, table) @ matrix[:3, :3] + matrix[3, :3]
                for joint, own in _blends_of_joints(table, numbers).items():
                    pieces[joint].append(points[np.isin(blends, own)])
            elif carrier >= 0:
                pieces[carrier].append(points @ matrix[:3, :3] + matrix[3, :3])
    return [np.unique(c[np.isfinite(c).all(1)], axis=0) for c in map(np.vstack, pieces)]


def armature_bones(skeleton: Skeleton) -> list[bool]:
    """`load_actor` makes a joint of every node. Beside an armature, the others are scenery."""
    bones = []
    for part in skeleton.parts:
        names = json.loads(part.character.get_tag(BONES_TAG) or "null")
        bones += [names is None or joint.name in names for joint in part.joints]
    return bones


def _positions(data: GeomVertexData) -> Array:
    """With morphs, and before skinning."""
    morphed = GeomVertexData(data)
    morphed.clear_transform_blend_table()
    reader = GeomVertexReader(morphed.animate_vertices(True, Thread.get_current_thread()), "vertex")
    return np.transpose(read_vectors(reader.get_data3() for _ in range(data.get_num_rows()))[0])


def _skinned(points: Array, blends: Indices, table: TransformBlendTable) -> Array:
    """Panda3D sums a blend in the order of addresses, so its last bit changes from run to run."""
    matrices, joint = np.tile(np.eye(4), (table.get_num_blends(), 1, 1)), LMatrix4f()
    for row, blend in enumerate(table.get_blends()):
        terms = []
        for slot in range(blend.get_num_transforms()):
            blend.get_transform(slot).get_matrix(joint)
            terms.append(blend.get_weight(slot) * np.array(joint, float))
        if terms:
            matrices[row] = np.sort(terms, axis=0).sum(0)
    skinned: Array = np.einsum("ni,nij->nj", points, matrices[blends, :3, :3])
    return skinned + matrices[blends, 3, :3]


def _blend_rows(data: GeomVertexData) -> Indices:
    reader = GeomVertexReader(data, "transform_blend")
    return np.array([reader.get_data1i() for _ in range(data.get_num_rows())], np.intp)


def _blends_of_joints(
    table: TransformBlendTable, numbers: dict[CharacterJoint, int]
) -> dict[int, list[int]]:
    """For each joint, the rows of the table that it mostly moves."""
    rows: dict[int, list[int]] = {}
    for row, blend in enumerate(table.get_blends()):
        weights = [blend.get_weight(i) for i in range(blend.get_num_transforms())]
        for slot, weight in enumerate(weights):
            transform = blend.get_transform(slot)
            joint = transform.get_joint() if isinstance(transform, JointVertexTransform) else None
            if joint in numbers and weight >= SHARED_WEIGHT * max(weights):
                rows.setdefault(numbers[joint], []).append(row)
    return rows


def meshes(skeleton: Skeleton) -> list[NodePath]:
    """Those that are seen when the Actor is. A driver is itself hidden."""
    paths = (path for p in skeleton.parts for path in p.character.find_all_matches("**/+GeomNode"))
    depth = skeleton.actor.get_num_nodes()

    def is_hidden(path: NodePath) -> bool:
        return any(node.is_overall_hidden() for node in path.get_nodes()[:-depth])

    return [path for path in dict.fromkeys(paths) if not is_hidden(path)]
