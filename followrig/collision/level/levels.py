"""Keeps the levels of a world up to date with its static and kinematic bodies."""

from collections.abc import Collection
from itertools import compress
from operator import ne
from typing import Any, NamedTuple

from panda3d.bullet import BulletBoxShape, BulletPlaneShape, BulletRigidBodyNode
from panda3d.core import LVecBase3f, TransformState

from followrig.base.poses import Pose, pose_of
from followrig.base.vectors import ZERO, as_vector
from followrig.bullet.bodies import Bodies
from followrig.bullet.scene_graph import net_transform
from followrig.bullet.shapes.readback import bullet_transform
from followrig.collision.level.shapes import SOLIDS, SURFACES, level_parts
from followrig.collision.level.static_body import Level, LevelIndex
from followrig.collision.narrow_phase.space import RigidMotion

Node = BulletRigidBodyNode


class _Form(NamedTuple):
    """What a level was made from."""

    shapes: Any
    scale: tuple[float, ...]
    kinematic: bool


class Levels:
    """A body is a level if it has a surface, or if it is static and all of boxes and hulls."""

    def __init__(self, bodies: Bodies, step: float) -> None:
        self._bodies, self._step = bodies, step
        self._levels: dict[Node, Level] = {}
        self._forms: dict[Node, _Form] = {}
        self._transforms: dict[Node, TransformState] = {}
        """These two are of every body that is not dynamic, as it was last looked at."""
        self._static: dict[Node, TransformState] = {}
        """The static levels, with their local transforms."""
        self._conveyors: Collection[Node] = []
        self._index: LevelIndex | None = None
        self.planes: dict[Node, None] = {}
        """The bodies that have no bounds."""

    def __bool__(self) -> bool:
        return bool(self._levels)

    @property
    def index(self) -> LevelIndex:
        if self._index is None:
            forms, levels = self._forms, self._levels
            kinematic = [level for body, level in levels.items() if forms[body].kinematic]
            static: Any = [level for body, level in levels.items() if not forms[body].kinematic]
            self._index = LevelIndex(static, kinematic)
        return self._index

    def refresh(self, body: Node) -> None:
        """Take in a static or kinematic body that is new, or that may have changed."""
        transform, shapes = net_transform(body), body.get_shapes()
        scale = LVecBase3f(transform.get_scale())
        form = _Form(shapes, tuple(round(factor, 5) for factor in scale), body.is_kinematic())
        if form != self._forms.get(body):
            self.discard(body)
            self._forms[body] = form
            self._add(body, form, scale)
        if (level := self._levels.get(body)) is None:
            return
        if form.kinematic:
            if level.moves or transform != self._transforms.get(body):
                self._place_kinematic(level, pose_of(transform))
        elif transform != self._transforms.get(body):
            pose, self._index = pose_of(bullet_transform(body)), None
            level.place(pose, RigidMotion(pose.origin, ZERO, ZERO), self._step)
        self._transforms[body] = transform
        if not form.kinematic:
            self._static[body] = body.get_transform()

    def look_for_moves(self) -> None:
        """Find the static levels that were moved and yet are asleep, as attaching leaves them."""
        moved = map(ne, map(Node.get_transform, self._static), self._static.values())
        for body in list(compress(self._static, moved)):
            self.refresh(body)

    def discard(self, body: Node) -> None:
        self._forms.pop(body, None)
        self._transforms.pop(body, None)
        self._static.pop(body, None)
        self.planes.pop(body, None)
        if self._levels.pop(body, None) is not None:
            self._index = None

    def discard_departed(self) -> None:
        attached = self._bodies.attached
        for body in [body for body in self._forms if body not in attached]:
            self.discard(body)

    def set_conveyors(self, conveyors: Collection[Node]) -> None:
        if conveyors != self._conveyors:
            self._conveyors, self._index = conveyors, None
            for body, level in self._levels.items():
                level.conveys = body in conveyors

    def _add(self, body: Node, form: _Form, scale: LVecBase3f) -> None:
        has_mesh = any(isinstance(shape, SURFACES) for shape in form.shapes)
        all_solid = all(isinstance(shape, SOLIDS) for shape in form.shapes) and not form.kinematic
        if not (has_mesh or all_solid) or not (parts := level_parts(body, scale)):
            return
        if any(isinstance(shape, BulletPlaneShape) for shape in form.shapes):
            self.planes[body] = None
        pose = pose_of(TransformState.make_identity())
        level = self._levels[body] = Level(body, self._bodies.attached[body], parts, pose)
        level.has_mesh, level.conveys = has_mesh, body in self._conveyors
        level.only_boxes = all(isinstance(shape, BulletBoxShape) for shape in form.shapes)
        self._index = None

    def _place_kinematic(self, level: Level, end: Pose) -> None:
        """A kinematic body already stands where the step ends, and has that step's velocity."""
        velocity, spin = level.body.get_linear_velocity(), level.body.get_angular_velocity()
        origin = end.origin - as_vector(velocity) * self._step
        motion = RigidMotion(origin, as_vector(velocity), as_vector(spin))
        x, y, z = (motion.turned(axis, -self._step) for axis in (end.x, end.y, end.z))
        level.place(Pose(x, y, z, origin), motion, self._step)
