"""Where a model's vertices are drawn, and where the glTF specification says they belong."""

import numpy as np
from panda3d.core import GeomVertexReader, NodePath, Thread

TO_PANDA = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]], float)


def drawn_vertices(model, column="vertex", visible_only=False):
    """Every drawn corner of `model`, skinned, in world space."""
    points = []
    for path in model.find_all_matches("**/+GeomNode"):
        if visible_only and path.is_hidden():
            continue
        matrix = path.get_mat(NodePath())
        move = matrix.xform_point if column == "vertex" else matrix.xform_vec
        for geom in path.node().get_geoms():
            data = geom.get_vertex_data().animate_vertices(True, Thread.get_current_thread())
            reader = GeomVertexReader(data, column)
            for primitive in geom.get_primitives():
                for row in primitive.get_vertex_list():
                    reader.set_row(row)
                    points.append(tuple(move(reader.get_data3())))
    return np.array(points).reshape(-1, 3)


def rest_matrices(document):
    """(nodes, 4, 4) in the file's space: glTF's axes, column vectors."""
    matrices = np.tile(np.eye(4), (len(document.names), 1, 1))
    for node in np.argsort(document.depths):
        x, y, z, w = document.rotations[node]
        cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
        local = np.eye(4)
        local[:3, :3] = (np.eye(3) + 2 * w * cross + 2 * cross @ cross) * document.scales[node]
        local[:3, 3] = document.translations[node]
        parent = document.parents[node]
        above = matrices[parent] if parent >= 0 else np.eye(4)
        matrices[node] = above @ document.matrices.get(node, local)
    return matrices


def specified_vertices(document, matrices, skinned_only=False):
    """The specification's skinning formula, in Panda3D's axes."""
    read, points = document.accessors.read, [np.zeros((0, 4))]
    for index, node in enumerate(document.json["nodes"]):
        if "mesh" not in node or not document.in_scene[index]:
            continue
        for primitive in document.json["meshes"][node["mesh"]]["primitives"]:
            columns = {key: read(i) for key, i in primitive["attributes"].items()}
            own = np.column_stack([columns["POSITION"], np.ones(len(columns["POSITION"]))])
            if "indices" in primitive:
                rows = np.unique(read(primitive["indices"]))
            else:
                rows = np.arange(len(own))
            if "skin" in node:
                skin = document.json["skins"][node["skin"]]
                joints = matrices[skin["joints"]]
                if "inverseBindMatrices" in skin:
                    binds = read(skin["inverseBindMatrices"]).reshape(-1, 4, 4)[: len(joints)]
                    joints = joints @ binds.transpose(0, 2, 1)
                weights = columns["WEIGHTS_0"] / columns["WEIGHTS_0"].sum(axis=1, keepdims=True)
                moved = np.einsum("vk,vkij,vj->vi", weights, joints[columns["JOINTS_0"]], own)
                points.append(moved[rows])
            elif not skinned_only:
                points.append(own[rows] @ matrices[index].T)
    return np.vstack(points)[:, :3] @ TO_PANDA


def cloud_distance(a, b):
    """The farthest that a point of either cloud lies from the other cloud."""
    a, b = np.unique(a, axis=0), np.unique(b, axis=0)
    gaps = np.linalg.norm(a[:, None] - b[None], axis=2)
    return max(gaps.min(axis=0).max(), gaps.min(axis=1).max())
