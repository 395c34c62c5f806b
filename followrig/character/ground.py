"""Finds the ground under a capsule, and how that ground moves."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations
from math import cos, pi
from typing import Any

from panda3d.bullet import BulletSphereShape
from panda3d.core import LMatrix4f, LPoint3f, LVector3f, NodePath, PandaNode

from followrig.base import vectors
from followrig.base.saved import saved
from followrig.base.vectors import (
    ZERO,
    Vector,
    across,
    along,
    as_vector,
    cross,
    dot,
    height_over,
    norm,
    unit,
)
from followrig.bullet.bodies import Body
from followrig.bullet.dynamics import lever_arm
from followrig.bullet.feeler import Impact, impact_of
from followrig.bullet.queries import Hit, is_rigid, is_static, ray, ray_all
from followrig.bullet.reading import is_dynamic, speed_of, spin_of, spin_rate_of
from followrig.bullet.surface_motion import surface_velocity
from followrig.character.capsule import Capsule
from followrig.follow.system import Followers
from followrig.targets.target import JUMP_SPEED
from followrig.world.belonging.system import Belonging

DEGREE = pi / 180

FOOT_SHARE = 0.8
"""Of the capsule's radius. A narrower foot does not catch on a wall that the capsule touches."""

TOE = 0.06
"""Metres past an edge at which the surface behind it is read: beyond a box's rounded margin."""

SAME_SLOPE, FLAT = cos(5 * DEGREE), 1 - 1e-4
"""Cosines."""

RAY_ERROR = 0.005
"""Metres."""

MAX_WEIGHT = 10.0
"""Times its own mass, the most that a body is pressed with. More would squeeze it out."""

LITTER = 0.25
"""Of the character's mass. A loose body that is lighter holds the feet up, and no more."""

HAULED = 10.0
"""The same, for a loose body that its rope could lift. Stepping onto that, it would lift itself."""

HEAP = 3.0
"""Metres down through litter that the real ground is looked for."""


@dataclass
class GroundHit:
    gap: float
    """Metres from the feet down to the ground. Negative if the ground is above them."""
    point: Vector
    normal: Vector
    node: Any
    bank: Vector | None = None
    """The normal of a slope at the toes that is too steep to walk and too high to step on."""
    body: Body | None = None
    dynamic: bool = False
    """These two are set by `stand_on`."""


@saved("spot")
@dataclass(frozen=True, slots=True)
class Spot:
    """A point in a body's own frame."""

    body: Body
    point: LPoint3f

    @property
    def position(self) -> Vector:
        return as_vector(NodePath().get_relative_point(self.body.path, self.point))


@dataclass
class Support:
    platform: Body | None = None
    """What carries the feet."""
    pose: LMatrix4f | None = None
    """Where that was in the last step, if it is static."""
    yaw: float = 0.0
    """Radians about up by which it turned."""
    ground: Body | None = None
    """What they stood on: the same, or litter on it."""
    hooked: Body | None = None
    """What the character holds on a rope."""


saved("walker.support")(Support)


class GroundProbe:
    def __init__(self, capsule: Capsule, state: Support) -> None:
        self._capsule, self._sim, self.state = capsule, capsule.sim, state
        self._radius = FOOT_SHARE * capsule.radius
        self._foot = BulletSphereShape(self._radius)

    def find(
        self, above: float, below: float, max_slope: float, touching: list[Impact]
    ) -> GroundHit | None:
        """Ground from `above` the feet to `below` them, no steeper than `max_slope` degrees."""
        level = least_upness(max_slope)
        found = self._under_feet(above, below, level)
        return found if found is not None or len(touching) < 2 else self._wedged(touching, level)

    def spot(self, hit: Hit) -> Spot | None:
        body = self._record(hit.node)
        return Spot(body, hit.body.get_relative_point(NodePath(), hit.point)) if body else None

    def stand_on(self, ground: GroundHit | None, within: float) -> None:
        """Note what carries the feet in this step. It bears them from `within` so many metres."""
        state = self.state
        platform = None
        if ground is not None:
            ground.body, ground.dynamic = self._record(ground.node), is_dynamic(ground.node)
            platform = self._find_platform(ground) if ground.dynamic else ground.body
            if ground.dynamic and ground.gap <= within:
                self._sim.shared(Followers).loads.note(ground.node, self._capsule.node)
        if platform is not state.platform:
            state.platform, state.pose = platform, None
        state.ground = None

    def velocity(self) -> Vector:
        """The velocity that keeps the feet on their spot."""
        platform, capsule, h = self.state.platform, self._capsule, self._capsule.step_size
        self.state.yaw = 0.0
        if platform is None or not (speed_of(platform.node) or spin_rate_of(platform.node)):
            return ZERO
        if platform.dynamic and self._sim.faults.check([platform.node]):
            self.state.platform = None
            return ZERO
        self.state.yaw = dot(spin_of(platform.node), capsule.up) * h
        # A dynamic one's velocity is that of the last step, so the feet are a step behind it.
        return as_vector(surface_velocity(platform.node, LPoint3f(*capsule.feet), h, stepped=True))

    def shift(self) -> Vector:
        """Metres by which a static platform was put elsewhere. It takes the feet, at no speed."""
        state, up = self.state, self._capsule.up
        if state.platform is None:
            return ZERO
        before, transform = state.pose, state.platform.path.get_net_transform()
        if before is not None and before.compare_to(transform.get_mat(), 1e-9) == 0:
            return ZERO
        if not is_static(state.platform.node):
            return ZERO
        state.pose = LMatrix4f(transform.get_mat())
        if before is None:
            return ZERO
        before.invert_in_place()
        move, side = before * state.pose, vectors.level_axes(up)[0]
        feet = LPoint3f(*self._capsule.feet)
        state.yaw = vectors.angle_about(side, as_vector(move.xform_vec(LVector3f(*side))), up)
        shift = across(as_vector(move.xform_point(feet) - feet), up)
        return shift if norm(shift) * self._sim.rate < JUMP_SPEED else ZERO

    def press(self, ground: GroundHit) -> None:
        """Put one step's weight on ground that can move."""
        node, capsule, self.state.ground = ground.node, self._capsule, ground.body
        if ground.dynamic and is_dynamic(node):
            mass = min(capsule.mass, MAX_WEIGHT * node.get_mass())
            weight = LVector3f(*capsule.gravity * (mass * self._sim.step_size))
            node.set_active(True)
            node.apply_impulse(weight, LPoint3f(lever_arm(node, ground.point)))

    def is_loose(self, node: PandaNode, share: float) -> bool:
        """Whether nothing drives a body, and it has less than this share of the capsule's mass."""
        if not (is_dynamic(node) and node.get_mass() < share * self._capsule.mass):
            return False
        record = self._sim.bodies.find(node)
        follower = record and self._sim.followers.get(record)
        return not (follower and follower.active)

    def is_firm(self, node: PandaNode) -> bool:
        """Whether a body would stop the head, and is too heavy to be butted aside."""
        return self._capsule.stopped_by(node) and not self.is_loose(node, HAULED)

    def _wedged(self, touching: list[Impact], level: float) -> GroundHit | None:
        """Whatever holds the capsule up is ground: the sides of a trench, a pit or a gap."""
        up, plane = self._capsule.up, self._capsule.plane
        normals = [unit(across(hit.normal, plane)) for hit in touching]
        normal = unit(up + _slide(-up, normals))
        # One face alone is an edge or a slope that it is sliding off.
        if dot(normal, up) < level or any(dot(normal, one) > SAME_SLOPE for one in normals):
            return None
        hit = max(touching, key=lambda hit: dot(hit.normal, up))
        return GroundHit(max(hit.distance, 0.0), hit.point, normal, hit.node)

    def _under_feet(self, above: float, below: float, level: float) -> GroundHit | None:
        capsule = self._capsule
        up = capsule.up
        feet: Vector = capsule.feet
        centre = along(feet, up, capsule.stature - capsule.drop)
        end = along(feet, up, self._radius - below)
        hit = capsule.feeler.sweep(self._foot, centre, end, self._may_bear)
        if hit is None:
            return None
        face = _walkable(self._surface(hit, feet), feet, up, above, below, level)
        if face is not None and dot(face.normal, up) > FLAT:
            return face
        # At the foot of a slope or a high step, there is floor under the middle, now or in a step.
        ahead = across(capsule.velocity, up) * self._sim.step_size if face else ZERO
        ends = LPoint3f(*centre + ahead), LPoint3f(*feet + ahead - up * below)
        floors = ray_all(self._sim.bullet, *ends, accept=self._bears)
        found = None
        for floor in floors:
            found = found or _walkable(impact_of(floor), feet, up, above, below, level)
        if face:
            higher = found and dot(found.point - face.point, face.normal) > RAY_ERROR
            return found if higher else face
        if found and dot(hit.point - found.point, found.normal) > TOE:
            knee, toward = feet + up * above, unit(across(-hit.normal, up))
            if bank := self._ray(knee, knee + toward * (capsule.radius + above)):
                found.bank = bank.normal
        return found

    def _record(self, node: PandaNode) -> Body | None:
        body = self._sim.bodies.find(node)
        if body is None and is_rigid(node):
            return self._sim.bodies.track("ground", NodePath.any_path(node))
        return body

    def _find_platform(self, ground: GroundHit) -> Body | None:
        """Feet do not push back, so litter would throw them about. What it lies on carries them."""
        if not self.is_loose(ground.node, LITTER):
            return ground.body
        start = LPoint3f(*ground.point)
        end = start - LVector3f(*self._capsule.up) * HEAP
        hit = ray(self._sim.bullet, start, end, accept=self._carries)
        return self._record(hit.node) if hit else None

    def _carries(self, node: PandaNode) -> bool:
        return self._capsule.stopped_by(node) and not self.is_loose(node, LITTER)

    def _bears(self, node: PandaNode) -> bool:
        return self._capsule.stopped_by(node) and self._may_bear(node)

    def _may_bear(self, node: Any) -> bool:
        """Of a body that would stop the capsule."""
        if not is_dynamic(node):
            return True
        hooked = self.state.hooked
        hauled = hooked and hooked is not self.state.ground and node == hooked.node
        if hauled and self.is_loose(node, HAULED):
            return False
        figure = self._sim.shared(Belonging).figure_at(node)
        return not (figure and figure.stumbling)  # Else it would climb the legs of one it pushes.

    def _surface(self, hit: Impact, feet: Vector) -> Impact:
        """On an edge, a sweep's normal points at the foot. What counts is the face behind it."""
        up = self._capsule.up
        if dot(hit.normal, up) > FLAT:
            return hit
        toe = along(hit.point, unit(across(hit.point - feet, up)), TOE)
        face = self._ray(along(toe, up, 3 * TOE), along(toe, up, -3 * TOE))
        # A ray is the less exact of the two, so it only stands in where they disagree.
        return hit if face is None or dot(face.normal, hit.normal) > SAME_SLOPE else face

    def _ray(self, start: Vector, end: Vector) -> Impact | None:
        hit = ray(self._sim.bullet, LPoint3f(*start), LPoint3f(*end), accept=self._bears)
        return None if hit is None else impact_of(hit)


def least_upness(max_slope: float) -> float:
    """The least part along up that the normal of walkable ground has. The slope is in degrees."""
    return cos(max_slope * DEGREE) - 1e-3


def _walkable(
    hit: Impact, feet: Vector, up: Vector, above: float, below: float, level: float
) -> GroundHit | None:
    point, normal = hit.point, hit.normal
    if dot(normal, up) < level:
        return None
    gap = height_over(feet, point, normal) / dot(up, normal)
    return GroundHit(gap, point, normal, hit.node) if -above <= gap <= below else None


def _slide(pull: Vector, normals: list[Vector]) -> Vector:
    """What frictionless faces leave of a pull: all, a part along a face or a crease, or none."""
    creases = (unit(cross(a, b)) for a, b in combinations(normals, 2))
    slides = [pull, *(across(pull, n) for n in normals), *(c * dot(pull, c) for c in creases), ZERO]
    return max((slide for slide in slides if all(dot(slide, n) > -1e-6 for n in normals)), key=norm)
