"""Keeps a heavy body from pressing a light one into the level.

Each of the solver's iterations passes only a light body's worth of momentum between the two, so
the level's push would never reach the heavy one. For that step, the solver therefore sees the light
body as heavier. Its weight stays the same.
"""

from collections import defaultdict
from collections.abc import Container
from itertools import chain, starmap
from typing import Any, NamedTuple

from panda3d.bullet import BulletManifoldPoint, BulletPersistentManifold, BulletRigidBodyNode
from panda3d.core import LVector3f

from followrig.bullet.contacts import ContactGraph, Manifolds
from followrig.bullet.queries import is_dynamic, is_solid
from followrig.collision.narrow_phase.contact import ContactPoint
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
    pusher: Node
    direction: LVector3f
    mass: float
    """That the body is to have, if the push is blocked."""
    least_share: float


class Squeezes:
    def __init__(self, manifolds: Manifolds, step: float) -> None:
        self._manifolds, self._step = manifolds, step
        self._own: list[tuple[Node, float, LVector3f, LVector3f]] = []
        """The mass, inertia and gravity of each body that is heavier for this step."""
        self.heavier: dict[Any, float] = {}
        """The masses that the solver saw for them in the last step. A snapshot leaves out the
        impulses of these bodies, which suit no other mass."""

    def before_step(self, pairs: list[Pair], dynamic: Container[Any]) -> None:
        """`pairs` have this step's contacts with the level. The manifolds have the last step's."""
        before, self.heavier = self.heavier, {}
        self._make_heavier(pairs, dynamic)
        if before:
            self._scale_impulses({body: body.get_mass() / mass for body, mass in before.items()})

    def after_step(self) -> None:
        while self._own:
            body, mass, inertia, gravity = self._own.pop()
            body.set_mass(mass)
            body.set_inertia(inertia)
            body.set_gravity(gravity)

    def _make_heavier(self, pairs: list[Pair], dynamic: Container[Any]) -> None:
        graph = self._manifolds.graph()
        # Only a body that touches something can be blocked.
        touching = graph.keys() | {pair.body for pair in pairs}
        near: Any = (
            one for one in self._manifolds.among(dynamic) if not touching.isdisjoint(one[:2])
        )
        if not (pushes := list(chain.from_iterable(starmap(self._pushes, near)))):
            return
        masses: dict[Node, float] = {}
        by_body = defaultdict[Node, list[ContactPoint]](list)
        for pair in pairs:
            by_body[pair.body] += pair.contacts
        for push in pushes:
            for body in _blocked_chain(push.body, push, graph, by_body, {push.pusher}):
                masses[body] = max(masses.get(body, 0.0), push.mass)
        for body, mass in masses.items():
            own, inertia = body.get_mass(), LVector3f(body.get_inertia())
            self._own.append((body, own, inertia, gravity := LVector3f(body.get_gravity())))
            body.set_mass(mass)
            body.set_inertia(inertia * (mass / own))
            body.set_gravity(gravity * (own / mass))
            self.heavier[body] = body.get_mass()

    def _scale_impulses(self, shares: dict[Any, float]) -> None:
        """The solver starts from the last step's impulses, which would launch a body that is
        light again. `shares` has each body's present mass over its last."""
        for a, b, manifold in self._manifolds.pairs():
            share = min(shares.get(a, 1.0), shares.get(b, 1.0))
            for point in manifold.get_manifold_points() if share < 1 else ():
                point.set_applied_impulse(point.get_applied_impulse() * share)
                point.set_applied_impulse_lateral1(0)
                point.set_applied_impulse_lateral2(0)

    def _pushes(self, a: Node, b: Node, manifold: BulletPersistentManifold) -> list[_Push]:
        """On a body that a far heavier one pushes, or that any other is about to sink deep into."""
        first, second = a.get_mass(), b.get_mass()
        uneven = first > MAX_RATIO * second or second > MAX_RATIO * first
        closing = b.get_linear_velocity() - a.get_linear_velocity()
        if not (uneven or closing.length() * self._step > DEEP):
            return []
        if points := manifold.get_manifold_points():
            toward_a = points[0].get_normal_world_on_b()
            overlap = -min(map(BulletManifoldPoint.get_distance, points))
        elif closing.length() > LANDING:
            toward_a, overlap = closing.normalized(), 0.0
        else:
            return []
        deep, pushes = overlap + max(closing.dot(toward_a), 0.0) * self._step > DEEP, []
        for body, pusher, direction in ((a, b, toward_a), (b, a, -toward_a)):
            own, mass = body.get_mass(), pusher.get_mass()
            if mass > MAX_RATIO * own:
                pushes.append(_Push(body, pusher, direction, mass / MAX_RATIO, BLOCKED))
            if deep and mass * MAX_RATIO > own:
                pushes.append(
                    _Push(body, pusher, direction, min(mass * MAX_RATIO, MAX_MASS), HEAD_ON)
                )
        moving = (a.is_active() or b.is_active()) and is_dynamic(a) and is_dynamic(b)
        return pushes if moving and is_solid(a) and is_solid(b) else []


def _blocked_chain(
    body: Any,
    push: _Push,
    graph: ContactGraph,
    level: dict[Node, list[ContactPoint]],
    seen: set[Node],
) -> list[Node]:
    """The light bodies that pass a push on from this one to the level, if any do."""
    seen.add(body)
    inward, least = -push.direction, push.least_share
    blocked = any(inward.dot(LVector3f(*one.normal)) > least for one in level.get(body, ()))
    beyond: list[Node] = []
    for other, sign, manifold in graph.get(body, ()):
        if other in seen:
            continue
        normals = map(BulletManifoldPoint.get_normal_world_on_b, manifold.get_manifold_points())
        if max(map((inward * sign).dot, normals), default=0.0) <= least:
            continue
        if not is_dynamic(other):
            blocked = blocked or is_solid(other)
        elif other.get_mass() < push.mass and is_solid(other):
            beyond += _blocked_chain(other, push, graph, level, seen)
    return [body, *beyond] if blocked or beyond else []
