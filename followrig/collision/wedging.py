"""Tells whether a body is wedged in the level, as a kit's door is in its frame, and in which parts.

A face is *at* a body if some of it lies in the box round one of the body's shapes.
"""

from collections.abc import Iterator
from itertools import combinations, product
from math import inf
from typing import Any, NamedTuple

from panda3d.bullet import BulletRigidBodyNode, BulletSphereShape, BulletWorld
from panda3d.core import LPoint3f, NodePath

from followrig.base.vectors import ZERO, Vector, as_vector, dot, height_over
from followrig.bullet.queries import blocks, contacts, is_static, last_contact
from followrig.bullet.reading import is_solid
from followrig.bullet.scene_graph import net_transform
from followrig.collision.level.static_body import Level, LevelIndex, Nearby
from followrig.collision.mover import Mover
from followrig.collision.narrow_phase.convex import Convex
from followrig.collision.narrow_phase.face import Face
from followrig.collision.narrow_phase.space import box_about, box_of
from followrig.collision.tolerances import NEAR, WELD

PLAY, MAX_PLAY = 0.05, 0.1
"""A body is wedged between two faces that leave it less than this share of its width, and less
than so many metres. A door with so little room jams as its corners swing out."""

OPPOSED, FLOOR = -0.9, 0.5
"""The cosines between two normals that are opposite, and between a floor's and up."""

SUNK = 0.1
"""Metres up to which a body is only sunk in what it stands on."""

JOIN = 0.05
"""Metres. Two pieces of a level that are this near are one piece to a door that passes through."""


class Wall(NamedTuple):
    """A face of the level that is opposite the middle of one side of a body."""

    normal: Vector
    gap: float
    is_mesh: bool
    is_low: bool = False
    """Whether it ends no higher than a floor that the body is sunk in."""


class Wedging(NamedTuple):
    frame: list[Any]
    """The static bodies that it is wedged in."""
    floors: list[Any]
    """Those that it stands on. They are in the frame too if it is sunk in them."""
    one_sided: bool
    """Whether nothing but a mesh on one side says that it is wedged."""


class Surroundings:
    """The static bodies round a body, where it now stands."""

    def __init__(self, bullet: BulletWorld, index: LevelIndex, mover: Mover) -> None:
        self._bullet, self._index, self._mover = bullet, index, mover
        self._pose = mover.locate(net_transform(mover.body))
        self._stops = blocks(bullet, mover.body)
        self.size = max((part.arm + part.radius for part in mover.parts), default=0.0)
        """Metres from its centre to its farthest point."""

    def levels(self, reach: float) -> list[Level]:
        """The static levels whose bounds are within so many metres of the body's."""
        half = self.size + reach
        near = self._index.near(box_about(self._pose.origin, half, half, half))
        return [level for level in near if not level.body.is_kinematic()]

    def places(self, level: Level, reach: float) -> list[list[Vector]]:
        """The parts of a level's faces that are within about so many metres of the body."""
        found = []
        for part in self._mover.parts:
            part.place(self._pose)
            # The box is turned, so its margin may reach farther along one of the world's axes.
            box, margin = part.box, 2 * (reach + part.radius)
            low = Vector(box.low_x - margin, box.low_y - margin, box.low_z - margin)
            high = Vector(box.high_x + margin, box.high_y + margin, box.high_z + margin)
            for face in level.faces_in(box_of([low, high]), Nearby()):
                found.append(self._clipped(face, part, (1.0, 1.0, 1.0), (reach, reach, reach)))
        return list(filter(None, found))

    def adjoins(self, polygon: list[Vector], frame: list[Any], reach: float) -> bool:
        """Whether the middle of a polygon is in, or next to, one of some bodies."""
        middle = sum(polygon, ZERO) / len(polygon)
        return any(self._meets(middle, JOIN + reach, body) for body in frame)

    def wedging(self, up: Vector) -> Wedging | None:
        """None if it is free, or merely stands on a floor, or is a little sunk in one."""
        levels = [level for level in self.levels(MAX_PLAY) if self._stops(level.body)]
        levels = [level for level in levels if is_solid(level.body)]
        rounded = self._rounded({level.body for level in levels})
        if not (self._mover.parts and (levels or rounded)):
            return None
        for part in self._mover.parts:
            part.place(self._pose)
        bottom = -self._reach_along(-up)
        ankle = bottom + SUNK
        walls = [*rounded.values(), *(w for one in levels for w in self._walls(one, up, ankle))]
        if any(wall.gap < NEAR and dot(wall.normal, up) > FLOOR for wall in walls):
            # The hidden sides of a floor's tiles are no walls.
            walls = [wall for wall in walls if not wall.is_low or dot(wall.normal, up) > FLOOR]
        # The hull of a whole doorway has no opening.
        inside = self._pose.origin + up * max(ankle, 0.0)
        solids = (level.body for level in levels if not level.has_mesh)
        buried = [body for body in solids if self._meets(inside, WELD, body)]
        cutting = [w for w in walls if w.gap < -NEAR / 2 and dot(w.normal, up) < FLOOR]
        held = bool(buried) or any(self._pinch(*pair) for pair in combinations(walls, 2))
        if not (held or cutting):
            return None
        frame = buried + [body for body, wall in rounded.items() if dot(wall.normal, up) < FLOOR]
        floors = []
        for level in levels:
            places = self.places(level, MAX_PLAY / 2)
            tops = [max(self._height(point, up) for point in polygon) for polygon in places]
            if min(tops, default=inf) < ankle and self._is_under(level, up):
                floors.append(level.body)
            if max(tops, default=-inf) > bottom + WELD and level.body not in frame:
                frame.append(level.body)
        return Wedging(frame, floors, not held and all(wall.is_mesh for wall in cutting))

    def _walls(self, level: Level, up: Vector, ankle: float) -> Iterator[Wall]:
        pose = self._pose
        for face, part in product(self._faces(level, MAX_PLAY), self._mover.parts):
            is_low = max(self._height(corner, up) for corner in face.corners) < ankle
            # A thin body may be sunk past its centre.
            normal = face.normal_toward(pose.origin + up * max(ankle, 0.0))
            if face.solid is not None and normal is not face.normal:
                continue
            x, y, z = map(abs, pose.local_direction(normal))
            square = [x >= max(y, z), y > x and y >= z, z > max(x, y)]
            shares: Any = [1.0 if facing else 0.5 for facing in square]
            if self._clipped(face, part, shares, [MAX_PLAY * s for s in square]):
                gap = height_over(part.support(-normal), face.origin, normal)
                yield Wall(normal, gap - part.radius - face.margin, face.solid is None, is_low)

    def _rounded(self, levels: set[Any]) -> dict[Any, Wall]:
        """The static balls, capsules and cylinders that touch it. They have no faces."""
        return {
            hit.node: Wall(as_vector(hit.normal), hit.distance, False)
            for hit in contacts(self._bullet, self._mover.body, within=NEAR)
            if hit.node not in levels and is_static(hit.node)
        }

    def _pinch(self, first: Wall, second: Wall) -> bool:
        if dot(first.normal, second.normal) > OPPOSED:
            return False
        return first.gap + second.gap < min(PLAY * self._width(first.normal), MAX_PLAY)

    def _is_under(self, level: Level, up: Vector) -> bool:
        origin = self._pose.origin
        return any(
            dot(face.normal_toward(origin), up) > FLOOR and face.inset(origin) > -WELD
            for face in self._faces(level, MAX_PLAY)
        )

    def _meets(self, centre: Vector, radius: float, body: Any) -> bool:
        probe = BulletRigidBodyNode("probe")
        probe.add_shape(BulletSphereShape(radius))
        NodePath(probe).set_pos(LPoint3f(*centre))
        hit, count = last_contact(self._bullet, probe, body)
        return hit is not None and (hit.distance < 0 or count > 1)

    def _faces(self, level: Level, reach: float) -> list[Face]:
        half = self.size + reach
        return level.faces_in(box_about(self._pose.origin, half, half, half), Nearby())

    def _clipped(self, face: Face, part: Convex, shares: Any, margins: Any) -> list[Vector]:
        """What is left of a face in a shape's box, each side of which is scaled and moved out."""
        box, points = part.local_box, [self._pose.local_point(c) for c in face.corners]
        spans = (box.low_x, box.high_x), (box.low_y, box.high_y), (box.low_z, box.high_z)
        for axis, (low, high) in enumerate(spans):
            half = ((high - low) / 2 + part.radius) * shares[axis] + margins[axis]
            for sign in (1, -1):
                depths = [half - sign * (point[axis] - (low + high) / 2) for point in points]
                points = _cut(points, depths)
        return [self._pose.point(point) for point in points]

    def _height(self, point: Vector, up: Vector) -> float:
        return height_over(point, self._pose.origin, up)

    def _reach_along(self, direction: Vector) -> float:
        parts = self._mover.parts
        return max(self._height(part.support(direction), direction) + part.radius for part in parts)

    def _width(self, direction: Vector) -> float:
        return self._reach_along(direction) + self._reach_along(-direction)


def _cut(points: list[Vector], depths: list[float]) -> list[Vector]:
    """The part of a convex polygon in which a linear measure, given at its corners, is positive."""
    kept = []
    for place, (point, depth) in enumerate(zip(points, depths, strict=True)):
        previous, last = points[place - 1], depths[place - 1]
        if (depth < 0) != (last < 0):
            kept.append(previous + (point - previous) * (last / (last - depth)))
        if depth >= 0:
            kept.append(point)
    return kept
