"""A static or kinematic body, as the faces that things can meet."""

from __future__ import annotations

from struct import Struct
from typing import Any

from followrig.base.poses import Pose
from followrig.base.vectors import Vector, along, dot, norm, scaled, xyz
from followrig.collision.level.tree import Cluster, Node
from followrig.collision.narrow_phase.face import Edge, Face, Side, Solid, polygon_normal
from followrig.collision.narrow_phase.space import Box, RigidMotion, box_of

MAX_FACES = 50_000
"""Of one level, that are kept ready. Each takes about a kilobyte."""

ROOM = 0.25
"""Of the size of a box that is searched. So much more is searched, for the steps to come."""

_pack_ends = Struct("6d").pack
"""With bytes for keys, Python's collector has nothing to look through in a level's many sides."""


class Polygon(Node):
    """A face in its level's frame. See `Face` for `margin` and `solid`."""

    def __init__(self, corners: list[Vector], margin: float, solid: Solid | None) -> None:
        Node.__init__(self, box_of(corners).grown(margin), True)
        self.corners, self.margin, self.solid = tuple(corners), margin, solid
        self.face: Face | None = None
        """In world space. None if it has no area."""
        self.placing = -1
        """Of which of its level's poses `face` is."""


class Nearby:
    """The polygons of one level in a box of its frame, so that its tree is seldom searched."""

    def __init__(self) -> None:
        self.box, self.prunings = Box(), -1
        self.polygons: list[Node] = []


class Level(Node):
    """`parts` hold its polygons. `body` is its Bullet node, and `order` sorts it among others."""

    def __init__(self, body: Any, order: Any, parts: list[Node], pose: Pose) -> None:
        Node.__init__(self, Box(), True)
        self.body, self.order = body, order
        self.has_mesh = False
        """Whether it has a mesh, a heightfield or a plane, and not just solids."""
        self.only_boxes = False
        self.conveys = False
        self._tree: Node = Cluster(parts)
        self._placing = self._faces = self._prunings = 0
        self._sides: dict[Any, Any] = {}
        """By its two ends: the last side that was made there, for the present pose."""
        still = xyz(0.0, 0.0, 0.0)
        self.place(pose, RigidMotion(pose.origin, still, still), 0.0)

    def place(self, pose: Pose, motion: RigidMotion, step: float) -> None:
        """Give its pose as a step begins, and its motion through that step."""
        self.pose, self.motion, self._inverse = pose, motion, pose.inverse()
        self.moves = dot(motion.velocity, motion.velocity) + dot(motion.spin, motion.spin) > 0
        box = self._tree.placed(pose)
        if self.moves:
            arm = norm(along(box.centre(), pose.origin, -1.0)) + norm(box.half_size())
            box = box.swept(scaled(motion.velocity, step), norm(motion.spin) * arm * step)
        self.become(box)
        self._placing, self._sides = self._placing + 1, {}

    def faces_in(self, box: Box, nearby: Nearby) -> list[Face]:
        """Those whose bounds overlap a box in world space. `nearby` is the caller's own cache."""
        if self._faces > MAX_FACES:
            self._tree.prune()
            self._placing, self._faces, self._sides = self._placing + 1, 0, {}
            self._prunings += 1
        local = box.placed(self._inverse)
        if nearby.prunings != self._prunings or not nearby.box.contains(local):
            nearby.box = local.grown(ROOM * norm(local.half_size()))
            nearby.polygons, nearby.prunings = [], self._prunings
            self._tree.collect(nearby.box, nearby.polygons)
        faces: list[Face] = []
        polygon: Polygon
        for polygon in nearby.polygons:  # type: ignore[assignment]
            if not polygon.overlaps(local):
                continue
            if polygon.placing != self._placing:
                self._faces += polygon.placing < 0
                polygon.face, polygon.placing = self._face_of(polygon), self._placing
            if polygon.face is not None:
                faces.append(polygon.face)
        return faces

    def has_faces_in(self, box: Box) -> bool:
        return self._tree.reaches_into(box.placed(self._inverse))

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
            # Adding zero turns -0.0 into 0.0.
            ends = _pack_ends(a.x + 0.0, a.y + 0.0, a.z + 0.0, b.x + 0.0, b.y + 0.0, b.z + 0.0)
            other: Side | None = self._sides.get(ends)
            self._sides[ends], side.twin = side, other
            edge: Edge = Edge() if other is None else other.edge  # type: ignore[assignment]
            side.edge, edge.wings = edge, (*edge.wings, side.inward)
            while other is not None:
                other.adjoin(side)
                side.adjoin(other)
                other = other.twin
        return face


class LevelIndex:
    """Finds the levels that are near a place. A new one is made whenever a static one changes."""

    def __init__(self, static: list[Node], kinematic: list[Level]) -> None:
        self._static: Node = Cluster(static)
        self.kinematic = kinematic

    def near(self, box: Box) -> list[Level]:
        return self.near_among(self.static_near(box), box)

    def static_near(self, box: Box) -> list[Level]:
        found: Any = []
        self._static.collect(box, found)
        if len(found) > 1:
            found.sort(key=_order)
        return found  # type: ignore[no-any-return]

    def near_among(self, static: list[Level], box: Box) -> list[Level]:
        """`near`, given what `static_near` found for a larger box."""
        found = [level for level in static if level.overlaps(box)]
        for level in self.kinematic:
            if level.overlaps(box):
                found.append(level)
                found.sort(key=_order)
        return found


def _order(level: Level) -> Any:
    return level.order
