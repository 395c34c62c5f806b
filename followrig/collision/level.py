"""A static or kinematic body, as the faces that things can meet."""

from __future__ import annotations

from typing import Any

from followrig.base.vectors import Vector, along, dot, norm, xyz
from followrig.collision.face import Edge, Face, polygon_normal
from followrig.collision.space import Box, Motion, Pose, box_of
from followrig.collision.tree import Group, Node

MAX_FACES = 50_000
"""Of one level, that are kept ready. Each takes about a kilobyte."""


class Polygon(Node):
    """A face in its level's frame. See `Face` for `margin` and `solid`."""

    def __init__(self, corners: list[Vector], margin: float, solid: object) -> None:
        Node.__init__(self, box_of(corners).swept(xyz(0.0, 0.0, 0.0), margin), True)
        self.corners, self.margin, self.solid = corners, margin, solid
        self.face: Face | None = None
        """In world space. None if it has no area."""
        self.placing = -1
        """Of which of its level's poses `face` is."""


class Level(Node):
    """`parts` hold its polygons. `body` is its Bullet node, and `order` sorts it among others."""

    def __init__(self, body: Any, order: Any, parts: list[Node], pose: Pose) -> None:
        Node.__init__(self, Box(), True)
        self.body, self.order = body, order
        self.has_mesh = False
        """Whether it has a mesh, a heightfield or a plane, and not just solids."""
        self.only_boxes = False
        self.conveys = False
        self._tree: Node = Group(parts)
        self._placing = self._faces = 0
        self._edges: dict[tuple[float, ...], Edge] = {}
        still = xyz(0.0, 0.0, 0.0)
        self.place(pose, Motion(pose.origin, still, still), 0.0)

    def place(self, pose: Pose, motion: Motion, step: float) -> None:
        """Give its pose as a step begins, and its motion through that step."""
        self.pose, self.motion, self._inverse = pose, motion, pose.inverse()
        self.moves = dot(motion.velocity, motion.velocity) + dot(motion.spin, motion.spin) > 0
        self.box = self._tree.box.placed(pose)
        if self.moves:
            arm = norm(along(self.box.centre(), pose.origin, -1.0)) + norm(self.box.half_size())
            move = along(xyz(0.0, 0.0, 0.0), motion.velocity, step)
            self.box = self.box.swept(move, norm(motion.spin) * arm * step)
        self._placing, self._edges = self._placing + 1, {}

    def faces_in(self, box: Box) -> list[Face]:
        """Those whose bounds overlap a box in world space."""
        if self._faces > MAX_FACES:
            self._tree.prune()
            self._placing, self._faces, self._edges = self._placing + 1, 0, {}
        leaves: list[Node] = []
        self._tree.collect(box.placed(self._inverse), leaves)
        faces: list[Face] = []
        polygon: Polygon
        for polygon in leaves:  # type: ignore[assignment]
            if polygon.placing != self._placing:
                self._faces += polygon.placing < 0
                polygon.face, polygon.placing = self._face_of(polygon), self._placing
            if polygon.face is not None:
                faces.append(polygon.face)
        return faces

    def _face_of(self, polygon: Polygon) -> Face | None:
        corners: list[Vector] = [self.pose.point(corner) for corner in polygon.corners]
        normal = polygon_normal(corners)
        if not dot(normal, normal):
            return None
        face = Face(corners, normal)
        face.margin, face.solid = polygon.margin, polygon.solid
        for side in face.sides:
            a, b = side.start, side.end
            if a.x > b.x or (a.x == b.x and (a.y > b.y or (a.y == b.y and a.z > b.z))):
                a, b = b, a
            ends: Any = a.x, a.y, a.z, b.x, b.y, b.z
            edge: Edge | None = self._edges.get(ends)
            if edge is None:
                edge = self._edges[ends] = Edge()
            edge.wings.append(side.inward)
            side.edge = edge
        return face


class LevelIndex:
    """Finds the levels that are near a place. A new one is made whenever a static one changes."""

    def __init__(self, static: list[Node], kinematic: list[Level]) -> None:
        self._static: Node = Group(static)
        self.kinematic = kinematic

    def near(self, box: Box) -> list[Level]:
        found: Any = []
        self._static.collect(box, found)
        for level in self.kinematic:
            if level.box.overlaps(box):
                found.append(level)
        if len(found) > 1:
            found.sort(key=_order)
        return found  # type: ignore[no-any-return]


def _order(level: Level) -> Any:
    return level.order
