"""What a glTF file looks like: its meshes as Panda3D nodes, apart from any hierarchy."""

from collections.abc import Collection
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from panda3d.core import (
    BoundingBox,
    LMatrix4f,
    LPoint3f,
    NodePath,
    RenderState,
    UserVertexTransform,
)

from followrig.formats.document import Document
from followrig.formats.fields import JsonObject, errors_in
from followrig.meshes.converter import MeshConverter
from followrig.meshes.primitives import check_size, read_primitives, shape_of
from followrig.meshes.skins import Skin, SkinnedMesh, check_joints, read_skin


class Meshes:
    """The default scene's meshes, by glTF node, in the game's axes."""

    def __init__(self) -> None:
        self.models: dict[int, NodePath] = {}
        """Unskinned geometry: parentless, with no transform, in the node's own frame."""
        self.skinned: dict[int, SkinnedMesh] = {}
        self.bindings: dict[int, Skin] = {}
        """The skins that `skinned` uses, by glTF index."""
        self._transforms: dict[int, list[UserVertexTransform]] = {}

    @cached_property
    def skins(self) -> NodePath | None:
        """A child for each of `skinned`, in the file's space, as bound until `pose` is called."""
        if not self.skinned:
            return None
        for index, skin in self.bindings.items():
            self._transforms[index] = [UserVertexTransform(str(node)) for node in skin.nodes]
            for transform in self._transforms[index]:
                transform.set_matrix(LMatrix4f.ident_mat())
        root = NodePath("skins")
        for mesh in self.skinned.values():
            root.attach_new_node(mesh.bind(lambda skin, joint: self._transforms[skin][joint]))
        # A Geom's bounds do not follow its joints, so only the box that `pose` sets may cull.
        root.node().set_final(True)
        return root

    def pose(self, matrices: NDArray[Any]) -> None:
        """Poses `skins` from every node's (nodes, 4, 4) matrix in the file's space."""
        if self.skins is None:
            return
        for index, skin in self.bindings.items():
            rows = (skin.inverse_binds @ matrices[skin.nodes]).reshape(-1, 16).tolist()
            for transform, row in zip(self._transforms[index], rows, strict=True):
                transform.set_matrix(LMatrix4f(*row))
        self.skins.node().set_bounds(enclose(matrices, *self.skin_reach))

    @cached_property
    def skin_reach(self) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """The nodes that move vertices, and how far these lie from each, in its own frame."""
        reach: dict[int, float] = {}
        for mesh in self.skinned.values():
            skin = self.bindings[mesh.skin]
            farthest = np.full(len(skin.nodes), -1.0)
            for primitive in mesh.primitives:
                vertices, slots = np.nonzero(primitive.weights > 0)
                joints = primitive.joints[vertices, slots]
                points = np.insert(primitive.attributes["POSITION"][vertices], 3, 1, axis=1)
                local = np.einsum("ni,nij->nj", points, skin.inverse_binds[joints, :, :3])
                np.maximum.at(farthest, joints, np.linalg.norm(local, axis=1))
            for node, distance in zip(skin.nodes, farthest.tolist(), strict=True):
                if distance >= 0:
                    reach[node] = max(distance, reach.get(node, 0.0))
        return np.array(list(reach), np.intp), np.array(list(reach.values()))


def enclose(matrices: NDArray[Any], nodes: NDArray[np.intp], reach: NDArray[Any]) -> BoundingBox:
    """A box around a ball of radius `reach` on each of `nodes`, in (..., nodes, 4, 4) poses."""
    placed = matrices[..., nodes, :, :]
    spans = np.linalg.norm(placed[..., :3, :3], axis=-2) * reach[:, None]
    corners = np.stack([placed[..., 3, :3] - spans, placed[..., 3, :3] + spans]).reshape(-1, 3)
    if not corners.size or not (np.abs(corners) < 1e30).all():
        return BoundingBox()
    return BoundingBox(LPoint3f(*corners.min(axis=0)), LPoint3f(*corners.max(axis=0)))


def load_meshes(document: Document, only: Collection[int] | None = None) -> Meshes:
    """Raises a `FollowRigError` with the cause if a mesh cannot be loaded. A texture that
    cannot is left out, with a warning. Given `only` some nodes, it loads their bare shapes."""
    # With no ShowBase, nothing else frees the materials of meshes that were loaded before.
    RenderState.garbage_collect()
    with errors_in(f"cannot load the meshes of {document.path.name}"):
        return _load(document, only)


def _load(document: Document, only: Collection[int] | None) -> Meshes:
    root = JsonObject(document.json)
    nodes = {i: node for i, node in enumerate(root.children("nodes")) if document.in_scene[i]}
    nodes = {i: node for i, node in nodes.items() if only is None or i in only}
    skins = root.children("skins")
    shapes = {index: shape_of(document, index) for index, node in nodes.items() if "mesh" in node}
    used = sorted(set(shapes.values()))
    # A skinned mesh is built anew for each node that shows it.
    repeats = [shape for index, shape in shapes.items() if "skin" in nodes[index]]
    check_size(document, [*set(used).difference(repeats), *repeats])

    primitives = {shape: read_primitives(document, shape) for shape in used}
    converter = MeshConverter(document, materials=only is None)
    geometry = {
        shape: converter.mesh(shape.source(document).text("name", f"mesh{shape.mesh}"), parts)
        for shape, parts in primitives.items()
    }
    meshes = Meshes()
    for index, mesh in shapes.items():
        name, skin = document.names[index] or f"node{index}", nodes[index].data.get("skin")
        if not primitives[mesh]:
            continue
        if skin is None or not any(primitive.joints.size for primitive in primitives[mesh]):
            meshes.models[index] = NodePath(name)
            meshes.models[index].attach_new_node(geometry[mesh].make_copy())
            continue
        if skin not in meshes.bindings:
            meshes.bindings[skin] = read_skin(document, skins[skin])
        for primitive in primitives[mesh]:
            check_joints(primitive, meshes.bindings[skin])
        meshes.skinned[index] = SkinnedMesh(skin, geometry[mesh], primitives[mesh])
    return meshes
