"""The contacts of one body with one level in one step, and what the solver is to make of them."""

from __future__ import annotations

from math import sqrt
from typing import Any

from followrig.base.poses import Pose
from followrig.base.vectors import Vector, along, distance, dot, height_over, xyz
from followrig.bullet.reading import is_solid, restitution_of
from followrig.collision.level.static_body import Level
from followrig.collision.narrow_phase.contact import ContactPoint
from followrig.collision.narrow_phase.face import Face
from followrig.collision.narrow_phase.space import RigidMotion
from followrig.collision.tolerances import LANDING, NEAR

ALIKE = 0.9
"""An impulse of the last step is handed on only between normals with this dot product."""

SHORT_LANDING = 0.12
"""Of a step's travel. A body with less than this left to go bounces from where it is."""

MAX_FRICTION = 10.0
"""As in Bullet."""


class Pair:
    """`motion` is the body's, relative to the level's. `faces` are those that are near it."""

    def __init__(
        self, body: Any, level: Level, pose: Pose, motion: RigidMotion, faces: list[Face]
    ) -> None:
        self.body, self.level, self.pose, self.motion, self.faces = body, level, pose, motion, faces
        self.contacts: list[ContactPoint] = []
        self.friction = self.restitution = self._step = 0.0
        self._gravity = xyz(0.0, 0.0, 0.0)

    def begin(self, motion: RigidMotion, gravity: Vector, step: float) -> None:
        """Once the contacts are found. `motion` is the body's own."""
        level = self.level
        self.motion = motion.relative_to(level.motion) if level.moves else motion
        self._gravity, self._step = gravity, step
        friction: float = self.body.get_friction() * level.body.get_friction()
        self.friction = min(max(friction, -MAX_FRICTION), MAX_FRICTION)
        self.restitution = restitution_of(self.body) * restitution_of(level.body)

    def add_impulse(self, in_body: Vector, normal: Vector, impulse: float) -> None:
        nearest: ContactPoint | None = None
        point, least = self.pose.point(in_body), 1e300
        for contact in self.contacts:
            apart = distance(contact.point, point)
            if apart < least and dot(contact.normal, normal) > ALIKE:
                nearest, least = contact, apart
        if nearest is not None:
            nearest.impulse += impulse

    def is_hit(self) -> bool:
        for contact in self.contacts:  # noqa: SIM110, since Cython compiles a loop far better
            if contact.excess() > NEAR:
                return True
        return False

    def bounce(self, flight: RigidMotion | None) -> bool:
        """Set the contacts' restitution. Returns whether the body lands in this step.

        A bounce takes two steps. The first lands the body exactly, which uses up some of its speed.
        The second sends it off by `flight`, the motion that it had before it landed.
        """
        lands, step = False, self._step
        for contact in self.contacts:
            speed = -dot(self.motion.velocity_at(contact.point), contact.normal)
            pull = -dot(self._gravity, contact.normal)
            if speed < LANDING or contact.gap > (speed + pull * step) * step:
                continue
            if contact.gap > max(SHORT_LANDING * speed, 1.1 * LANDING) * step:
                lands = True
            elif self.restitution > 0 and (flight is not None or not contact.impulse):
                rebound = self._rebound(contact, self.motion if flight is None else flight, pull)
                if rebound > 0:
                    contact.gap, contact.restitution = 0.0, rebound / speed
        return lands

    def _rebound(self, contact: ContactPoint, flight: RigidMotion, pull: float) -> float:
        """The speed for this step that takes a body back up to restitution squared of its height.

        Bullet's velocity is half a step older than its position, hence the terms in `pull * step`.
        """
        step, normal, centre = self._step, contact.normal, self.motion.centre
        point = along(flight.centre, along(contact.point, centre, -1.0), 1.0)
        speed = -dot(flight.velocity_at(point), normal)
        fallen = 0.0 if self.level.moves else height_over(flight.centre, centre, normal)
        drop = fallen + contact.gap
        impact_squared = speed * (speed + pull * step) + 2 * pull * drop
        squared = self.restitution * self.restitution * impact_squared - 2 * pull * contact.gap
        return sqrt(max(squared, 0.0)) - pull * step / 2 if speed > 0 else 0.0


def set_bounces(pairs: list[Pair], flights: dict[Any, Any]) -> tuple[dict[Any, Any], list[Any]]:
    """`flights` are by body and level: see `Pair.bounce`. Returns those for the next step, and the
    bodies that hit a mesh in this one."""
    landing, struck = {}, []
    for pair in pairs:
        flight = flights.get((pair.body, pair.level.body)) if flights else None
        if pair.bounce(flight):
            landing[pair.body, pair.level.body] = flight or pair.motion
        if pair.level.has_mesh and pair.is_hit():
            struck.append(pair.body)
    return landing, struck


class PairFilter:
    """Says which bodies meet which levels, and which of those pairs we may take from Bullet."""

    def __init__(self, bullet: Any) -> None:
        self._bullet = bullet
        self._passed: set[Any] = set()
        self._passed_before: set[Any] = set()
        """The pairs that Bullet's filter let through. As in Bullet, it is asked as they meet."""
        self.refused: set[Any] = set()
        """The pairs that are near in this step, but that we may not take."""

    def next_step(self) -> None:
        self._passed_before, self._passed, self.refused = self._passed, set(), set()

    def may_take(self, body: Any, level: Any) -> bool:
        """Only Bullet's own narrow phase calls a game's contact callbacks."""
        notifies = body.notifies_collisions() or level.notifies_collisions()
        if notifies or body.is_static() or not self.collides(body, level):
            self.refused.add((body, level))
            return False
        return True

    def collides(self, body: Any, level: Any) -> bool:
        if not (is_solid(body) and is_solid(level) and body.check_collision_with(level)):
            return False
        ends = body, level
        if ends in self._passed_before or self._bullet.filter_test(body, level):
            self._passed.add(ends)
            return True
        return False
