"""Keeps a heavy body from pressing a light one into the level.

Each of the solver's iterations passes only a light body's worth of momentum between the two, so
the level's push would never reach the heavy one. For that step, the solver therefore sees the light
body as heavier. Its weight stays the same.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from panda3d.bullet import BulletRigidBodyNode
from panda3d.core import LVector3f

from followrig.bullet.contacts import ContactGraph, Manifolds
from followrig.bullet.queries import is_dynamic, is_solid
from followrig.collision.pair import Pair
from followrig.collision.tolerances import LANDING

Node = BulletRigidBodyNode

MAX_RATIO = 16.0
"""Of the masses in a squeeze. Fifty iterations leave 4% of the momentum at this ratio."""

BLOCKED, HEAD_ON = 0.5, 0.95
"""Shares of a push that go into a surface: at which the surface blocks it, and at which the body
cannot slide away either."""

MAX_MASS = 1e6
"""Kilograms. From about ten times this, Bullet lets a body fall through static ones."""

DEEP = 0.03
"""Metres. From 0.04, Bullet undoes an overlap by moving the two bodies apart, each by the other's
share of their mass, and without regard to the level. So in a deep one, the light body is made by
far the heavier."""


class _Push(NamedTuple):
    body: Node
    direction: LVector3f
    mass: float
    """That the body is to have, if the push is blocked."""
    least_share: float


class Squeezes:
    def __init__(self, manifolds: Manifolds, step: float) -> None:
        self._manifolds, self._step = manifolds, step
        self._own: list[tuple[Node, float, LVector3f, LVector3f]] = []
        """The mass, inertia and gravity of each body that is heavier for this step."""

    def before_step(self, pairs: list[Pair]) -> None:
        """`pairs` have this step's contacts with the level. The manifolds have the last step's."""
        masses: dict[Node, float] = {}
        for push in self._pushes():
            for body in _blocked_chain(push.body, push, self._manifolds.graph(), pairs, set()):
                masses[body] = max(masses.get(body, 0.0), push.mass)
        for body, mass in masses.items():
            own, inertia = body.get_mass(), LVector3f(body.get_inertia())
            self._own.append((body, own, inertia, gravity := LVector3f(body.get_gravity())))
            body.set_mass(mass)
            body.set_inertia(inertia * (mass / own))
            body.set_gravity(gravity * (own / mass))

    def after_step(self) -> None:
        while self._own:
            body, mass, inertia, gravity = self._own.pop()
            body.set_mass(mass)
            body.set_inertia(inertia)
            body.set_gravity(gravity)

    def _pushes(self) -> Iterator[_Push]:
        """On each body that a far heavier one pushes, or is about to."""
        for a, b, manifold in self._manifolds.between_bodies():
            first, second = a.get_mass(), b.get_mass()
            if not (first > MAX_RATIO * second or second > MAX_RATIO * first):
                continue
            heavy, light, sign = (a, b, -1) if first > second else (b, a, 1)
            if not (heavy.is_active() and all(is_dynamic(n) and is_solid(n) for n in (a, b))):
                continue
            closing, overlap = heavy.get_linear_velocity() - light.get_linear_velocity(), 0.0
            if points := manifold.get_manifold_points():
                direction = points[0].get_normal_world_on_b() * sign
                overlap = -min(point.get_distance() for point in points)
            elif closing.length() > LANDING:
                direction = closing.normalized()
            else:
                continue
            yield _Push(light, direction, heavy.get_mass() / MAX_RATIO, BLOCKED)
            if overlap + max(closing.dot(direction), 0.0) * self._step > DEEP:
                yield _Push(light, direction, min(heavy.get_mass() * MAX_RATIO, MAX_MASS), HEAD_ON)


def _blocked_chain(
    body: Any, push: _Push, graph: ContactGraph, pairs: list[Pair], seen: set[Node]
) -> list[Node]:
    """The light bodies that pass a push on from this one to the level, if any do."""
    seen.add(body)
    inward, least = -push.direction, push.least_share
    contacts = (contact for pair in pairs if pair.body == body for contact in pair.contacts)
    blocked = any(inward.dot(LVector3f(*contact.normal)) > least for contact in contacts)
    beyond: list[Node] = []
    for other, sign, manifold in graph.get(body, ()):
        normals = (point.get_normal_world_on_b() for point in manifold.get_manifold_points())
        if other in seen or not any(inward.dot(normal) * sign > least for normal in normals):
            continue
        if not is_dynamic(other):
            blocked = blocked or is_solid(other)
        elif other.get_mass() < push.mass and is_solid(other):
            beyond += _blocked_chain(other, push, graph, pairs, seen)
    return [body, *beyond] if blocked or beyond else []
