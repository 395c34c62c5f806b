"""Where the cursor points, what a shot there would hit, and which anchor was meant."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from panda3d.core import LensNode, LPoint2f, LPoint3f, NodePath

from followrig.base.checks import vector
from followrig.base.errors import FollowRigError
from followrig.base.vectors import Vector, across, as_vector, dot, norm, unit
from followrig.bullet.queries import ALL, Hit, is_rigid, ray
from followrig.bullet.scene_graph import checked_path
from followrig.character.capsule import Capsule
from followrig.character.grapple.swing_law import anchor_cost
from followrig.world.belonging.system import Belonging

SIGHT = 2000.0
"""Metres. A lens may see to infinity, but Bullet's rays lose their precision."""

WORST_COST = 1.2
"""Aim assist leaves alone an anchor that suits worse: one dead behind must be hit dead on."""

Line = tuple[Vector, Vector]
"""A start, and an end."""


@dataclass(frozen=True, slots=True)
class Aim:
    """What a shot would do, if it were fired now."""

    point: LPoint3f
    """Where it would hit, or the end of its range."""
    holds: bool
    body: NodePath | None
    """What it would hit."""


class Aimer:
    def __init__(self, capsule: Capsule) -> None:
        self._capsule, self.holds, self.blocks = capsule, ALL, ALL

    def cast(self, start: Vector, end: Vector) -> Hit | None:
        """The first thing that stops a hook."""
        capsule, mask = self._capsule, self.holds | self.blocks
        ends = LPoint3f(*start), LPoint3f(*end)
        own = capsule.sim.shared(Belonging).carried_by(capsule.node)
        return ray(capsule.sim.bullet, *ends, mask=mask, ignore=own)

    def grips(self, hit: Hit) -> bool:
        return is_rigid(hit.node) and not (hit.node.get_into_collide_mask() & self.holds).is_zero()

    def toward(self, point: Vector) -> Vector:
        """The direction from the player, within its plane; zero if the point is at the player."""
        return unit(across(point - self._capsule.centre, self._capsule.plane), 1e-3)

    def aim(self, direction: Vector, reach: float) -> Aim:
        start = self._capsule.centre
        hit = self.cast(start, start + direction * reach)
        if hit is None:
            return Aim(LPoint3f(*start + direction * reach), False, None)
        return Aim(hit.point, self.grips(hit), hit.body)

    def pick(self, line: Line, reach: float, *, parallel: bool) -> Vector:
        """The point that a line of sight stands for. `parallel` is for an orthographic lens."""
        centre, plane = self._capsule.centre, self._capsule.plane
        start, direction = line[0], unit(line[1] - line[0])
        slant = dot(direction, plane)
        if abs(slant) > 1e-3 and (depth := dot(centre - start, plane) / slant) > 0:
            return start + direction * depth
        if hit := self.cast(*line):
            return as_vector(hit.point)
        # Nothing is there. Seen in perspective the sky is far off; otherwise depth means nothing.
        nearest = start + direction * max(dot(centre - start, direction), 0.0)
        return nearest if parallel else nearest + direction * reach

    def assist(
        self,
        anchors: Iterable[NodePath],
        line: Line | None,
        slack: float,
        heading: Vector,
        reach: float,
    ) -> Vector | None:
        """The anchor that best suits `heading`, of those within `slack` metres of a line of sight.

        With no line, an anchor counts as missed by how far it is from ahead and up, at 45 degrees.
        """
        centre, up = self._capsule.centre, self._capsule.up
        ranked = []
        for anchor in filter(None, anchors):
            place = as_vector(anchor.get_pos(NodePath()))
            if line is None:
                miss = norm(unit(place - centre) - unit(heading + up))
            else:
                miss = norm(across(place - line[0], unit(line[1] - line[0]))) / slack
            cost = anchor_cost(miss, place - centre, heading, up)
            if miss <= 1 and cost <= WORST_COST + 1e-3:
                ranked.append((cost, anchor, place))
        for _, anchor, place in sorted(ranked, key=lambda entry: entry[0]):
            aim = self.aim(self.toward(place), reach)
            if aim.holds and aim.body is not None and aim.body.is_ancestor_of(anchor):
                return place
        return None


def find_lens(camera: object) -> "NodePath[Any]":
    """The camera itself, or one under it: ShowBase's `camera` is the parent of its `cam`."""
    path = checked_path("camera", camera)
    eye = path if isinstance(path.node(), LensNode) else path.find("**/+LensNode")
    if eye.is_empty():
        raise FollowRigError(f"camera must hold a Camera, but {camera} has none")
    return eye


def line_of_sight(camera: object, cursor: object) -> tuple[Line, bool]:
    """The line through a cursor in world space, and whether all such lines are parallel."""
    x, y = vector("cursor", cursor, 2)
    eye = find_lens(camera)
    lens, near, far = eye.node().get_lens(), LPoint3f(), LPoint3f()
    seen = lens.extrude(LPoint2f(x, y), near, far)
    to_world = eye.get_mat(NodePath())
    start = as_vector(to_world.xform_point(near))
    if not (seen and norm(start) < float("inf")):
        raise FollowRigError(f"the camera {camera} has no line of sight through {cursor!r}")
    # A far point is the less exact, the farther it is: in perspective, the eye gives the way.
    direction = near - lens.get_nodal_point() if lens.is_perspective() else far - near
    length = min(lens.get_far() - lens.get_near(), SIGHT)
    end = start + unit(as_vector(to_world.xform_vec(direction))) * length
    return (start, end), lens.is_orthographic()
