"""Keeps a heavy body from pressing a light one into the level.

Each of the solver's iterations passes only a light body's worth of momentum between the two, so
the level's push would never reach the heavy one. For that step, the solver therefore sees the light
body as heavier. Its weight stays the same.
"""

from __future__ import annotations

from typing import Any

from panda3d.core import LVector3f

from followrig.base.vectors import Vector, along, as_vector, dot, norm, scaled, unit
from followrig.bullet.contacts import Manifolds
from followrig.bullet.reading import (
    is_awake,
    is_dynamic,
    is_solid,
    least_gap,
    mass_of,
    most_along,
    speed_of,
    velocity_of,
)
from followrig.collision.narrow_phase.contact import ContactPoint
from followrig.collision.pair import Pair
from followrig.collision.tolerances import LANDING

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


class _Push:
    """`inward` goes from the body toward its pusher. If more than `least_share` of the push goes
    into a surface, the body is to have `mass`."""

    def __init__(
        self, body: Any, pusher: Any, inward: Vector, mass: float, least_share: float
    ) -> None:
        self.body, self.pusher, self.inward = body, pusher, inward
        self.mass, self.least_share = mass, least_share


class Squeezes:
    def __init__(self, manifolds: Manifolds, step: float) -> None:
        self._manifolds, self._step = manifolds, step
        self._own: list[tuple[Any, float, LVector3f, LVector3f]] = []
        """The mass, inertia and gravity of each body that is heavier for this step."""
        self.heavier: dict[Any, float] = {}
        """The masses that the solver saw for them in the last step. A snapshot leaves out the
        impulses of these bodies, which suit no other mass."""

    def before_step(self, pairs: list[Pair]) -> None:
        """`pairs` have this step's contacts with the level. The manifolds have the last step's."""
        before, self.heavier = self.heavier, {}
        self._make_heavier(pairs)
        if before:
            self._scale_impulses({body: mass_of(body) / mass for body, mass in before.items()})

    def after_step(self) -> None:
        while self._own:
            body, mass, inertia, gravity = self._own.pop()
            body.set_mass(mass)
            body.set_inertia(inertia)
            body.set_gravity(gravity)

    def _make_heavier(self, pairs: list[Pair]) -> None:
        pushes: list[_Push] = []
        for a, b, manifold in self._manifolds.all():
            if is_dynamic(a) and is_dynamic(b) and (is_awake(a) or is_awake(b)):
                self._add_pushes(pushes, a, b, manifold)
        if not pushes:
            return
        graph, masses = self._manifolds.graph(), dict[Any, float]()
        by_body: dict[Any, list[ContactPoint]] = {}
        for pair in pairs:
            by_body.setdefault(pair.body, []).extend(pair.contacts)
        for push in pushes:
            for body in _blocked_chain(push.body, push, graph, by_body, {push.pusher}):
                masses[body] = max(masses.get(body, 0.0), push.mass)
        for body, mass in masses.items():
            own, inertia = body.get_mass(), LVector3f(body.get_inertia())
            gravity = LVector3f(body.get_gravity())
            self._own.append((body, own, inertia, gravity))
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

    def _add_pushes(self, pushes: list[_Push], a: Any, b: Any, manifold: Any) -> None:
        """On a body that a far heavier one pushes, or that any other is about to sink deep into."""
        first, second = mass_of(a), mass_of(b)
        uneven = first > MAX_RATIO * second or second > MAX_RATIO * first
        if not (uneven or (speed_of(a) + speed_of(b)) * self._step > DEEP):
            return
        closing = along(velocity_of(b), velocity_of(a), -1.0)
        if not ((uneven or norm(closing) * self._step > DEEP) and is_solid(a) and is_solid(b)):
            return
        if manifold.get_num_manifold_points():
            toward_a = as_vector(manifold.get_manifold_points()[0].get_normal_world_on_b())
            overlap = -least_gap(manifold)
        elif norm(closing) > LANDING:
            toward_a, overlap = unit(closing), 0.0
        else:
            return
        deep = overlap + max(dot(closing, toward_a), 0.0) * self._step > DEEP
        _add_pushes_on(pushes, a, b, scaled(toward_a, -1.0), deep)
        _add_pushes_on(pushes, b, a, toward_a, deep)


def _add_pushes_on(pushes: list[_Push], body: Any, pusher: Any, inward: Vector, deep: bool) -> None:
    own, mass = mass_of(body), mass_of(pusher)
    if mass > MAX_RATIO * own:
        pushes.append(_Push(body, pusher, inward, mass / MAX_RATIO, BLOCKED))
    if deep and mass * MAX_RATIO > own:
        pushes.append(_Push(body, pusher, inward, min(mass * MAX_RATIO, MAX_MASS), HEAD_ON))


def _blocked_chain(
    body: Any, push: _Push, graph: dict[Any, Any], level: dict[Any, Any], seen: set[Any]
) -> list[Any]:
    """The light bodies that pass a push on from this one to the level, if any do."""
    seen.add(body)
    blocked, beyond = False, []
    contact: ContactPoint
    for contact in level.get(body, ()):
        blocked = blocked or dot(push.inward, contact.normal) > push.least_share
    for other, sign, manifold in graph.get(body, ()):
        if other in seen or most_along(manifold, scaled(push.inward, sign)) <= push.least_share:
            continue
        if not is_dynamic(other):
            blocked = blocked or is_solid(other)
        elif mass_of(other) < push.mass and is_solid(other):
            beyond += _blocked_chain(other, push, graph, level, seen)
    return [body, *beyond] if blocked or beyond else []
