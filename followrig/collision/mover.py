"""One dynamic body against the level: which pairs we take from Bullet, and their contacts.

Every pair with a mesh, a heightfield or a plane is ours. Bullet keeps a static box or hull while it
does well there, over the middle of one face: for a ball that is not landing, and for a slow box on
a box, if neither bounces. Otherwise it finds contacts late, or one point at a time.
"""

from __future__ import annotations

from typing import Any

from panda3d.core import NodePath

from followrig.base.compiled import COMPILED
from followrig.base.indices import Index
from followrig.base.poses import Pose, pose_of
from followrig.base.vectors import (
    Vector,
    along,
    distance,
    dot,
    height_over,
    norm,
    scaled,
    unit,
    xyz,
)
from followrig.bullet.reading import (
    body_pose,
    gravity_of,
    position_of,
    restitution_of,
    speed_of,
    spin_of,
    spin_rate_of,
    velocity_of,
)
from followrig.bullet.shapes.readback import bullet_transform
from followrig.collision.level.shapes import moving_parts
from followrig.collision.level.static_body import Level, LevelIndex, Nearby
from followrig.collision.narrow_phase.contact import ContactPoint, reduce_contacts
from followrig.collision.narrow_phase.convex import Convex
from followrig.collision.narrow_phase.face import Face
from followrig.collision.narrow_phase.search import Search
from followrig.collision.narrow_phase.space import Box, RigidMotion, box_about
from followrig.collision.pair import Pair, PairFilter
from followrig.collision.tolerances import FLAT, LANDING, NEAR

BULLET_REACH = 0.02
"""Of a body's size. Bullet makes contacts within this gap, so we must look at least as far."""

SINKING, MAX_SINKING = 0.06, 0.03
"""Of a box's thickness, and in metres: how far Bullet may let it into a box before it notices."""

ROAM, LEAST_ROAM = 0.3, 0.03
"""Metres that a body may move before we look again whether it is still clear of the level: in the
open, and where the level is too near for that."""

PATIENCE = 8
"""Steps for which a body that is too near for either does not try again."""

MAX_TRAVEL = 1000.0
"""Metres in a step. A faster body, or one whose motion is not finite, is left to Bullet."""


class Mover:
    def __init__(self, body: Any, step: float) -> None:
        self.body, self._path, self._step = body, NodePath.any_path(body), step
        self.parts: list[Convex] = []
        self._shapes: object = None
        self._scale: Any = None
        self._parent: object = None
        """The transform of its parent, when it was last looked at."""
        self._local_box = Box()
        self._size = self._arm = 0.0
        """Metres from its origin to its farthest point, and to the farthest that turning moves."""
        self._only_boxes = self._only_balls = False
        self._slow, self._down = 0.0, xyz(0.0, 0.0, 0.0)
        """Below so many m/s, its boxes are left to Bullet on a box that is under them."""
        self._near_in: LevelIndex | None = None
        self._near_box = Box()
        self._near_static: list[Level] = []
        self._nearby: dict[Level, Nearby] = {}
        """A cache: that index's static levels that reach into that box, and their polygons."""
        self._clear_in: LevelIndex | None = None
        self._clear_box, self._wait = Box(), 0
        self._turned = 0.0
        self._reaches: list[float] = []
        self._floors: list[Face] = []
        self._floor_levels: list[Level] = []
        """A cache. In that index, while its origin is in that box, only these faces are near. Each
        matters only within its reach of the origin, which grows by the metres `_turned` since."""

    def pairs(self, index: LevelIndex, filters: PairFilter) -> list[Pair]:
        """Those that we take in this step."""
        body, step = self.body, self._step
        velocity, spin = velocity_of(body), spin_of(body)
        self._clear_in, state = None, self._path.get_net_transform()
        if not (norm(velocity) + norm(spin)) * step < MAX_TRAVEL:
            return []
        pose = self.locate(state)
        if not self.parts:
            return []
        motion, gravity = RigidMotion(pose.origin, velocity, spin), gravity_of(body)
        self._down = unit(gravity)
        margin = NEAR + norm(gravity) * step * step
        pairs = self._find(index, filters, pose, motion, margin, False)
        deflected = _deflected(pairs, motion, step)
        if deflected is not None:
            # A hit turns a body aside and sets it spinning, toward faces that were not in its way.
            margin += distance(deflected.velocity, velocity) * step
            pairs = _merged(pairs, self._find(index, filters, pose, deflected, margin, True))
        for pair in pairs:
            pair.begin(motion, gravity, step)
            pair.contacts = reduce_contacts(pair.contacts, pose.origin, self._size)
        self._wait -= 1
        if self._wait < 0 and not pairs:
            clear = self._note_if_clear(index, pose, margin, ROAM)
            if not (clear or self._note_if_clear(index, pose, margin, LEAST_ROAM)):
                self._wait = PATIENCE
        return pairs

    def locate(self, state: Any) -> Pose:
        """Bring `parts` up to date, and return the body's pose. `state` is its net transform."""
        body = self.body
        shapes, scale = body.get_shapes(), state.get_scale()
        if shapes != self._shapes or not scale.almost_equal(self._scale, 1e-4):
            self._shapes, self._scale = shapes, scale * 1
            self._measure(moving_parts(body, scale))
        if COMPILED:
            return body_pose(body)  # This is Bullet's own.
        pose = pose_of(state)
        if state != body.get_transform():
            # Moving a body's parent moves only its picture, until Bullet next steps.
            parent = self._path.get_parent().get_net_transform()
            if parent != self._parent:
                self._parent, true = parent, pose_of(bullet_transform(body))
                if distance(true.origin, pose.origin) + distance(true.x, pose.x) > 10 * FLAT:
                    return true
        return pose

    def _measure(self, parts: list[Convex]) -> None:
        self.parts, self._local_box, self._size, self._arm = parts, Box(), FLAT, 0.0
        self._only_balls = self._only_boxes = True
        self._slow = MAX_SINKING / self._step
        for part in parts:
            self._local_box.add_box(part.local_box.grown(part.radius))
            self._size, self._arm = (
                max(self._size, part.arm + part.radius),
                max(self._arm, part.arm),
            )
            self._only_balls = self._only_balls and len(part.points) == 1
            self._only_boxes = self._only_boxes and part.is_box
            half = part.local_box.half_size()
            self._slow = min(self._slow, 2 * SINKING * min(half.x, half.y, half.z) / self._step)

    def _find(
        self,
        index: LevelIndex,
        filters: PairFilter,
        pose: Pose,
        motion: RigidMotion,
        margin: float,
        hit: bool,
    ) -> list[Pair]:
        """With `hit`, nothing that is near is left to Bullet."""
        step, bounds = self._step, self._local_box.placed(pose)
        box = self._swept(bounds, motion, margin)
        faces: list[Face] = []
        pairs: list[Pair] = []
        found: list[Pair] = []
        for level in self._levels_near(index, box):
            nearby: Nearby | None = self._nearby.get(level)
            if nearby is None:
                nearby = self._nearby[level] = Nearby()
            relative = motion.relative_to(level.motion) if level.moves else motion
            reached = self._swept(bounds, relative, margin) if level.moves else box
            near = level.faces_in(reached, nearby)
            if near:
                found.append(Pair(self.body, level, pose, relative, near))
                if hit or not self._suits_bullet(level, near, box, pose.origin):
                    pairs.append(found[-1])
        if not pairs:
            return pairs
        for pair in found:
            if filters.may_take(self.body, pair.level.body):
                faces += pair.faces
            elif pair in pairs:
                pairs.remove(pair)
        if not pairs:
            return pairs
        for part in self.parts:
            part.place(pose)
            for pair in pairs:
                search = Search(part, pair.motion, faces, step, margin, pair.contacts)
                for face in pair.faces:
                    search.against(face)
        # A body that is behind all of a solid's faces is inside it, which Bullet puts right.
        return [pair for pair in pairs if pair.contacts or _any_faces(pair.faces, pose.origin)]

    def _levels_near(self, index: LevelIndex, box: Box) -> list[Level]:
        if self._near_in is not index or not self._near_box.contains(box):
            self._near_in, self._near_box = index, box.grown(ROAM)
            self._near_static = index.static_near(self._near_box)
            known = self._nearby
            self._nearby = {one: known[one] for one in self._near_static if one in known}
        return index.near_among(self._near_static, box)

    def _swept(self, bounds: Box, motion: RigidMotion, margin: float) -> Box:
        swing = min(norm(motion.spin) * self._step, 2.0) * self._arm
        move = scaled(motion.velocity, self._step)
        return bounds.swept(move, margin + swing + BULLET_REACH * self._size)

    def _suits_bullet(self, level: Level, near: list[Face], box: Box, centre: Vector) -> bool:
        floors: list[Face] = []
        if not (self._only_balls or self._only_boxes):
            return False
        if not self._find_floors(level, near, box, centre, floors):
            return False
        swing = spin_rate_of(self.body) * self._arm
        for floor in floors:
            if not self._is_calm(level, floor, speed_of(self.body) + swing, swing):
                return False
        return True

    def _find_floors(
        self, level: Level, near: list[Face], box: Box, centre: Vector, floors: list[Face]
    ) -> bool:
        """Add each near solid's face that the whole box lies over. Returns whether all have one."""
        if level.has_mesh or level.conveys:
            return False
        first = len(floors)
        for face in near:
            if face.normal_toward(centre) is face.normal and _lies_over(box, face):
                floors.append(face)
        for face in near:  # noqa: SIM110, since Cython compiles a loop far better
            if not _has_solid(floors, first, face):
                return False
        return True

    def _is_calm(self, level: Level, floor: Face, speed: float, swing: float) -> bool:
        """`speed` is the most that any point has, of which `swing` is from the spin."""
        if self._only_balls:
            calm = swing - dot(velocity_of(self.body), floor.normal) < LANDING
        else:
            # What meets a wall may have been pushed there, and would be pressed in.
            calm = speed < LANDING or (speed < self._slow and dot(floor.normal, self._down) < -0.5)
            calm = calm and self._only_boxes and level.only_boxes
        return calm and not (restitution_of(self.body) and restitution_of(level.body))

    def _note_if_clear(self, index: LevelIndex, pose: Pose, margin: float, roam: float) -> bool:
        """Says whether it is, for a move of `roam` metres along each axis."""
        origin, margin = pose.origin, margin + 2 * BULLET_REACH * self._size
        reach = roam + margin + self._size
        box, self._floors, self._floor_levels = box_about(origin, reach, reach, reach), [], []
        for level in index.near(box):
            if level.has_mesh and level.has_faces_in(box):
                return False
            near = level.faces_in(box, Nearby())
            if near and not self._find_floors(level, near, box, origin, self._floors):
                return False
            if not level.only_boxes and len(near) > len(self._floors) - len(self._floor_levels):
                return False  # A hull's other faces could come to matter as the body moves.
            self._floor_levels += [level] * (len(self._floors) - len(self._floor_levels))
        self._clear_in, self._clear_box = index, box_about(origin, roam, roam, roam)
        self._turned = 0.0
        bounds, self._reaches = self._local_box.placed(pose), []
        for floor in self._floors:
            centre = height_over(origin, bounds.centre(), floor.normal)
            self._reaches.append(centre + bounds.reach_along(floor.normal) + margin + floor.margin)
        return True

    def is_clear(self, index: LevelIndex) -> bool:
        """Whether it is known, with no search, to have no pairs in this step."""
        if self._clear_in is not index:
            return False
        swing = spin_rate_of(self.body) * self._arm
        speed, origin = speed_of(self.body) + swing, position_of(self.body, self._path)
        travel = speed * self._step
        self._turned += swing * self._step
        if not self._clear_box.holds(origin, -travel):
            return False
        if index.kinematic:
            box = self._clear_box.grown(2 * self._size + ROAM)
            for level in index.kinematic:
                if level.overlaps(box):
                    return False
        for place in range(len(self._floors)):
            floor: Face = self._floors[place]
            reach: float = self._reaches[place]
            near = height_over(origin, floor.origin, floor.normal) < reach + self._turned + travel
            if near and not self._is_calm(self._floor_levels[place], floor, speed, swing):
                return False
        return True


def find_pairs(movers: list[Mover], index: LevelIndex, filters: PairFilter) -> list[Pair]:
    pairs: list[Pair] = []
    for mover in movers:
        if not mover.is_clear(index):
            pairs += mover.pairs(index, filters)
    return pairs


def _lies_over(box: Box, face: Face) -> bool:
    centre = box.centre()
    for side in face.sides:
        if dot(centre, side.inward) - side.offset < box.reach_along(side.inward):
            return False
    return True


def _has_solid(floors: list[Face], first: Index, face: Face) -> bool:
    """Whether any of the floors, from the place `first`, is of the same solid as a face."""
    for place in range(first, len(floors)):
        floor: Face = floors[place]
        if floor.solid is face.solid:
            return True
    return False


def _any_faces(faces: list[Face], point: Vector) -> bool:
    for face in faces:  # noqa: SIM110, since Cython compiles a loop far better
        if face.solid is None or face.normal_toward(point) is face.normal:
            return True
    return False


def _deflected(pairs: list[Pair], motion: RigidMotion, step: float) -> RigidMotion | None:
    """The motion with the hardest hit of this step taken out of it, or None if there is no hit."""
    hardest: ContactPoint | None = None
    excess = NEAR
    for pair in pairs:
        for contact in pair.contacts:
            if contact.excess() > excess:
                hardest, excess = contact, contact.excess()
    if hardest is None:
        return None
    inward = max(-dot(motion.velocity, hardest.normal), 0.0)
    velocity = along(motion.velocity, hardest.normal, min(excess / step, inward))
    return RigidMotion(motion.centre, velocity, motion.spin)


def _merged(pairs: list[Pair], more: list[Pair]) -> list[Pair]:
    by_level = {pair.level: pair for pair in pairs}
    for pair in more:
        if pair.level in by_level:
            by_level[pair.level].contacts += pair.contacts
        else:
            pairs.append(pair)
    return pairs
