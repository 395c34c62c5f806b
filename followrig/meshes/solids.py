"""What colliders are fitted to: a node's triangles, read from the file with no material, so that
a scene collides the same with or without its pictures."""

from itertools import product

import numpy as np
from numpy.typing import ArrayLike
from panda3d.core import Geom, GeomNode, GeomTriangles, GeomVertexData, GeomVertexFormat

from followrig.base.spatial import Array
from followrig.bullet.coordinates import game_axes
from followrig.bullet.shapes.geometry import Geometry, joined
from followrig.formats.document import Document
from followrig.formats.fields import JsonObject, errors_in
from followrig.meshes.primitives import (
    TRIANGLES,
    MorphedMesh,
    check_size,
    read_primitives,
    shape_of,
)
from followrig.meshes.skins import Skin, posed_points, read_skin

_CORNERS = np.array(list(product((-1.0, 1.0), repeat=3)))
_QUADS = np.array(
    [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]
)


def read_solids(document: Document, nodes: list[int]) -> dict[int, Geometry]:
    """For each of these nodes whose mesh has any vertices, in the node's own frame."""
    with errors_in(f"cannot fit colliders to {document.path.name}"):
        shapes = {node: shape_of(document, node) for node in nodes}
        check_size(document, shapes.values())
        solids = {shape: read_solid(document, shape) for shape in set(shapes.values())}
    return {node: solids[shape] for node, shape in shapes.items() if len(solids[shape].points)}


def box(half: ArrayLike, centre: ArrayLike = (0, 0, 0)) -> Geometry:
    points = _CORNERS * np.asarray(half) + np.asarray(centre)
    return Geometry(points, _QUADS[:, (0, 1, 2, 0, 2, 3)].reshape(-1, 3))


def encloses(solid: Geometry, point: Array) -> bool:
    """By the winding number, so the air in a hollow thing or a room is not inside it."""
    a, b, c = (solid.points - point)[solid.triangles.T]
    la, lb, lc = np.linalg.norm([a, b, c], axis=2)
    below = la * lb * lc + (a * b).sum(1) * lc + (b * c).sum(1) * la + (c * a).sum(1) * lb
    # Van Oosterom and Strackee: half the solid angle of each triangle. A closed surface gives 2 pi.
    return bool(np.arctan2((a * np.cross(b, c)).sum(1), below).sum() > 1.5 * np.pi)


def to_geom_node(solid: Geometry) -> GeomNode:
    vertices = GeomVertexData("solid", GeomVertexFormat.get_v3(), Geom.UH_static)
    vertices.modify_array_handle(0).copy_data_from(np.ascontiguousarray(solid.points, np.float32))
    triangles = GeomTriangles(Geom.UH_static)
    triangles.set_index_type(Geom.NT_uint32)
    # In a left-handed system, Panda3D's front faces wind the other way.
    corners = np.ascontiguousarray(solid.triangles[:, :: int(game_axes().handedness)], np.uint32)
    triangles.modify_vertices().modify_handle().copy_data_from(corners)
    geom, node = Geom(vertices), GeomNode("solid")
    geom.add_primitive(triangles)
    node.add_geom(geom)
    return node


def read_skinned_solid(document: Document, node: int, matrices: Array) -> Geometry:
    """Where a node's skin puts its mesh, given every node's 4x4. Its own does not count."""
    with errors_in(f"cannot fit colliders to {document.path.name}"):
        index = document.json["nodes"][node]["skin"]
        skin = read_skin(document, JsonObject(document.json["skins"][index], f"skins[{index}]"))
        return read_solid(document, shape_of(document, node), (skin, matrices))


def read_solid(
    document: Document, shape: MorphedMesh, pose: tuple[Skin, Array] | None = None
) -> Geometry:
    check_size(document, [shape])
    parts = []
    for part in read_primitives(document, shape):
        points = posed_points(part, *pose) if pose else part.attributes["POSITION"].astype(float)
        corners = part.indices.astype(np.intp)
        # Points and lines become triangles with no area, so that hulls still reach them.
        triangles = (corners if part.mode == TRIANGLES else corners.repeat(3)).reshape(-1, 3)
        # Solids face outward by the cross product, in a left-handed game too.
        parts.append(Geometry(points, triangles[:, :: int(game_axes().handedness)]))
    return joined(parts)
