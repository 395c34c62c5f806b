"""The node hierarchy and its rest pose."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from followrig.base.errors import FollowRigError
from followrig.base.spatial import Array
from followrig.base.transforms import decompose
from followrig.formats.fields import JsonObject
from followrig.formats.limits import MAX_DEPTH

SHORTEST_QUATERNION = 1e-6
"""Below this length a quaternion gives no direction to normalize to."""


class Hierarchy(NamedTuple):
    parents: NDArray[np.intp]
    depths: NDArray[np.intp]
    in_scene: NDArray[np.bool_]


class RestPose(NamedTuple):
    translations: Array
    rotations: Array
    scales: Array
    matrices: dict[int, Array]


def read_hierarchy(root: JsonObject, nodes: list[JsonObject]) -> Hierarchy:
    count = len(nodes)
    children = [node.indices("children", count, "nodes") for node in nodes]
    parents = [-1] * count
    for parent, own in enumerate(children):
        for child in own:
            if parents[child] >= 0:
                raise FollowRigError(
                    f"nodes[{child}] is listed as a child twice, by nodes[{parents[child]}] and"
                    f" nodes[{parent}]: nodes must form trees, with no cycle or shared child"
                )
            parents[child] = parent

    order = [index for index in range(count) if parents[index] < 0]
    in_scene = [False] * count
    for index in _scene_roots(root, count) if root.array("scenes") else order:
        in_scene[index] = True
    depths = [0] * count
    for parent in order:  # grows as it goes: breadth first
        for child in children[parent]:
            depths[child] = depths[parent] + 1
            in_scene[child] |= in_scene[parent]
            order.append(child)
        if depths[parent] > MAX_DEPTH:
            raise FollowRigError(f"nodes[{parent}] is nested past the depth limit of {MAX_DEPTH:,}")
    if len(order) < count:
        node = min(set(range(count)).difference(order))
        for _ in range(count):  # it may only hang from the cycle
            node = parents[node]
        raise FollowRigError(f"nodes[{node}] is its own ancestor: the nodes form a cycle")
    return Hierarchy(
        np.array(parents, np.intp), np.array(depths, np.intp), np.array(in_scene, bool)
    )


def _scene_roots(root: JsonObject, count: int) -> list[int]:
    scenes = [scene.indices("nodes", count, "nodes") for scene in root.children("scenes")]
    return scenes[root.index("scene", len(scenes), "scenes") if "scene" in root else 0]


def read_rest_pose(nodes: list[JsonObject]) -> RestPose:
    translations = np.zeros((len(nodes), 3))
    rotations = np.tile([0.0, 0.0, 0.0, 1.0], (len(nodes), 1))
    scales = np.ones((len(nodes), 3))
    matrices = {}
    parts = (("translation", translations), ("rotation", rotations), ("scale", scales))
    for index, node in enumerate(nodes):
        for key, array in parts:
            if key in node:
                array[index] = node.numbers(key, array.shape[1])
        if "matrix" in node:
            matrix = np.array(node.numbers("matrix", 16), np.float64).reshape(4, 4).T
            if np.abs(matrix[3] - (0, 0, 0, 1)).max() > 1e-4:
                raise node.wrong("matrix", "affine and column-major, with a last row of 0, 0, 0, 1")
            # Some exporters write an identity matrix beside the real translation and rotation.
            if not any(key in node for key, _ in parts) or (matrix != np.eye(4)).any():
                matrices[index] = matrix
    if matrices:
        rows = list(matrices)
        translations[rows], rotations[rows], scales[rows] = decompose(
            np.array(list(matrices.values()))
        )
    lengths = np.linalg.norm(rotations, axis=1, keepdims=True)
    if (lengths < SHORTEST_QUATERNION).any():
        raise nodes[int(lengths.argmin())].wrong("rotation", "a unit quaternion")
    return RestPose(translations, rotations / lengths, scales, matrices)
