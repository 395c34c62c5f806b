"""Turns the colliders of KHR and OMI physics into pieces, in the game's axes."""

import math

import numpy as np

from followrig.base.axes import GLTF
from followrig.base.spatial import Array, Indices
from followrig.bullet.coordinates import game_axes
from followrig.bullet.shapes.geometry import Geometry, joined, moved
from followrig.bullet.shapes.hulls import is_convex
from followrig.formats.fields import errors_in
from followrig.formats.physics import Collider, Shape
from followrig.meshes import primitives, solids
from followrig.rig.plan.pieces import FARTHEST, Piece, convex_cuts
from followrig.rig.plan.survey import FileSurvey

WIDEST_PLANE = 200.0
"""Metres. A plane with no end is cut to this, unless Bullet's own endless one will do."""

MAX_POINTS = 20_000_000
"""The most points in all colliders together. A mesh counts each time that it is used."""


class FileShapes:
    def __init__(self, survey: FileSurvey) -> None:
        self._survey = survey
        self._solids: dict[tuple[Shape, int | None], Geometry] = {}
        self._cuts: dict[tuple[Shape, int | None], list[Geometry]] = {}
        self._points = 0

    def piece(
        self, node: int, collider: Collider, mobility: str | None, fit: str | None = None
    ) -> Piece | None:
        """None for a collider that is scaled to nothing, which switches it off.

        `mobility` says whether its body is "static", "kinematic" or "dynamic". `fit` is a kind of
        shape to fit round the collider, in place of its own.
        """
        shape, matrix = collider.shape, self._survey.matrices[node]
        if not matrix[:3, :3].any():
            return None
        sources = self._sources(node, shape)
        # Colliders share a solid, unless a skin or morph weights of their own may tell them apart.
        data = self._survey.document.json["nodes"]
        own = any(map(self._bones, sources)) or (sources == [node] and "weights" in data[node])
        key = shape, node if own else None
        if key not in self._solids:
            made = _tessellated(shape) if shape.size else self._meshes(node, shape, sources)
            self._solids[key] = made
        solid = self._solids[key]
        self._points += len(solid.points)
        if not len(solid.points):
            raise self._survey.error(node, "has a collider whose mesh has no vertices")
        if self._points > MAX_POINTS:
            raise self._survey.error(node, f"takes the colliders past {MAX_POINTS:,} points")
        kind = fit or self._kind(node, shape, solid, mobility)
        exact = not fit and kind in ("box", "sphere", "capsule", "cylinder")
        if kind == "concave" and key not in self._cuts:
            self._cuts[key] = convex_cuts(self._survey, node, solid)
        cuts = [moved(one, matrix) for one in self._cuts[key]] if kind == "concave" else []
        solid = moved(solid, matrix)
        return Piece(node, kind, solid, matrix, exact, collider.material, collider.filter, cuts)

    def _kind(self, node: int, shape: Shape, solid: Geometry, mobility: str | None) -> str:
        static = mobility == "static"
        if shape.kind in ("capsule", "cylinder") and shape.size[1] != shape.size[2]:
            return "hull"
        if shape.kind == "mesh" and mobility == "dynamic":
            return "concave"
        if shape.kind == "mesh" and mobility == "kinematic":
            # Nothing moves it, so it can keep its triangles. Cutting would fill a screw's thread.
            return "hull" if np.abs(solid.points).max() < FARTHEST and is_convex(solid) else "mesh"
        if shape.kind != "plane":
            return shape.kind
        if static and min(shape.size) == math.inf and not shape.double_sided:
            return "plane"
        if max(shape.size) == math.inf:
            self._survey.warn(node, f"has a plane with no end, which is cut to {WIDEST_PLANE:g} m")
        elif not shape.double_sided:
            self._survey.warn(node, "has a one-sided plane, but both of its sides will collide")
        return "mesh" if static else "box"

    def _sources(self, node: int, shape: Shape) -> list[int]:
        """The nodes whose meshes make up the shape of a collider, with their weights and skins."""
        data = self._survey.document.json["nodes"]
        if shape.node is None:
            return [node] if shape.mesh is not None and data[node].get("mesh") == shape.mesh else []
        nodes = [shape.node]
        for part in nodes:
            nodes += data[part].get("children") or ()
        return [part for part in nodes if data[part].get("mesh") is not None]

    def _meshes(self, node: int, shape: Shape, sources: list[int]) -> Geometry:
        """In the frame of the collider's node. The named node's own transform does not count."""
        document, matrices = self._survey.document, self._survey.matrices
        if shape.mesh is not None and not sources:
            with errors_in(f"cannot fit colliders to {document.path.name}"):
                return solids.read_solid(document, primitives.shape_of_mesh(document, shape.mesh))
        top = node if shape.node is None else shape.node
        into_top, into_node = np.linalg.pinv(np.nan_to_num(matrices[[top, node]]))
        rigid = [part for part in sources if not self._bones(part)]
        parts = [
            solid if part == top else moved(solid, matrices[part] @ into_top)
            for part, solid in solids.read_solids(document, rigid).items()
        ]
        for part in filter(self._bones, sources):
            parts.append(moved(solids.read_skinned_solid(document, part, matrices), into_node))
            carriers = self._survey.keyed_above
            if any(carriers.get(bone) != carriers.get(node) for bone in self._bones(part)):
                self._survey.warn(node, "has a skinned collider, which does not bend with its keys")
        return joined(parts)

    def _bones(self, node: int) -> list[int]:
        data = self._survey.document.json
        skin = data["nodes"][node].get("skin")
        return [] if skin is None else data["skins"][skin].get("joints") or []


def _tessellated(shape: Shape) -> Geometry:
    """Triangles for an implicit shape. Their bounds are exact, so Bullet's own shape fits them."""
    convert = GLTF.to(game_axes())
    if shape.kind == "box":
        return solids.box(convert.size(shape.size) / 2)
    if shape.kind == "plane":
        x, z = (edge / 2 if edge < math.inf else WIDEST_PLANE / 2 for edge in shape.size)
        points = np.array([(-x, 0, -z), (-x, 0, z), (x, 0, z), (x, 0, -z)])
        triangles = np.array([(0, 1, 2), (0, 2, 3)])
    else:
        height, bottom, top = (0, *shape.size * 2) if shape.kind == "sphere" else shape.size
        if shape.kind == "cylinder":
            outline = np.array([(0, -1), (bottom, -1), (top, 1), (0, 1)]) * (1, height / 2)
        else:
            turns = np.linspace(0, math.pi / 2, 7)
            arc = np.column_stack([np.sin(turns), -np.cos(turns)])
            ends = arc * bottom - (0, height / 2), arc[::-1] * (top, -top) + (0, height / 2)
            outline = np.concatenate(ends)
        points, triangles = _revolved(outline, 48 if shape.kind == "cylinder" else 20)
    return Geometry(convert.vector(points), triangles[:, :: int(convert.handedness)])


def _revolved(outline: Array, sides: int) -> tuple[Array, Indices]:
    """An outline of (radius, y), from the bottom up, turned about Y."""
    turns, (radii, heights) = np.arange(sides) * math.tau / sides, outline.T[..., None]
    rings = np.broadcast_arrays(radii * np.sin(turns), heights, radii * np.cos(turns))
    a = np.arange(sides * (len(outline) - 1)).reshape(-1, sides)
    b = np.roll(a, -1, 1)
    corners = np.stack([a, b, b + sides, a, b + sides, a + sides], -1)
    return np.stack(rings, -1).reshape(-1, 3), corners.reshape(-1, 3)
