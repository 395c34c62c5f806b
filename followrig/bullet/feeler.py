"""The sweeps and contact tests that one body makes in every step, in plain numbers."""

from __future__ import annotations

from dataclasses import dataclass
from math import inf
from typing import Any

from panda3d.bullet import BulletRigidBodyNode, BulletShape, BulletWorld
from panda3d.core import CollideMask, TransformState

from followrig.base.vectors import Vector, as_vector, distance
from followrig.bullet.queries import ALL, SHORTEST, Accept, Hit, last_contact
from followrig.bullet.reading import is_solid

MEMORY = 256
"""Queries after which it forgets what it passes through, since that may have gone far away."""

_NONE, _place = CollideMask.all_off(), TransformState.make_pos


@dataclass
class Impact:
    """A `Hit` in double precision."""

    point: Vector
    normal: Vector
    distance: float
    node: Any


def impact_of(hit: Hit) -> Impact:
    return Impact(as_vector(hit.point), as_vector(hit.normal), hit.distance, hit.node)


class Feeler:
    """It feels only what would stop its body.

    A query of Bullet's can leave a body out only by its mask, and takes ten times as long over one
    that it starts inside. So the body, and what it lately passed through, are hidden meanwhile.
    """

    def __init__(self, bullet: BulletWorld, body: BulletRigidBodyNode) -> None:
        self._bullet, self._body, self._age = bullet, body, 0
        self._passed: list[Any] = []

    def stopped_by(self, node: Any) -> bool:
        """By masks, groups and joints."""
        body = self._body
        if node == body or not body.check_collision_with(node):
            return False
        return self._bullet.filter_test(body, node)

    def sweep(
        self, shape: BulletShape, start: Vector, end: Vector, accept: Accept | None
    ) -> Impact | None:
        """The first thing that an unturned convex shape meets, and that `accept` does."""
        return self.sweep_past([], shape, start, end, accept)

    def sweep_past(
        self,
        ignored: list[Any],
        shape: BulletShape,
        start: Vector,
        end: Vector,
        accept: Accept | None,
    ) -> Impact | None:
        length = distance(start, end)
        if not SHORTEST < length < inf:
            return None
        first, last = _place((start.x, start.y, start.z)), _place((end.x, end.y, end.z))
        hidden = [self._body, *ignored, *self._still_passed()]
        while True:
            masks = _hide(hidden)
            try:
                found = self._bullet.sweep_test_closest(shape, first, last, ALL, 0.0)
            finally:
                _show(hidden, masks)
            if not found.has_hit():
                return None
            node = found.get_node()
            if self._passes(node):
                self._passed.append(node)
            elif self._bullet.filter_test(self._body, node) and (accept is None or accept(node)):
                point, normal = found.get_hit_pos(), found.get_hit_normal().normalized()
                travel = found.get_hit_fraction() * length
                return Impact(as_vector(point), as_vector(normal), travel, node)
            hidden.append(node)

    def contacts(self) -> list[Impact]:
        """One for each thing that touches the body now, or is within about 0.01 m."""
        body, hidden = self._body, self._still_passed()
        masks = _hide(hidden)
        try:
            found = self._bullet.contact_test(body, True)
        finally:
            _show(hidden, masks)
        impacts: list[Impact] = []
        others = []
        for contact in found.get_contacts() if found.get_num_contacts() else ():
            other = contact.get_node1() if contact.get_node0() == body else contact.get_node0()
            if other not in others:
                others.append(other)
                if self._passes(other):
                    self._passed.append(other)
                elif hit := last_contact(self._bullet, body, other)[0]:
                    impacts.append(impact_of(hit))
        return impacts

    def _passes(self, node: Any) -> bool:
        """Whatever their masks. Unlike Bullet's filter, this may be asked of one that has gone."""
        return not (is_solid(node) and self._body.check_collision_with(node))

    def _still_passed(self) -> list[Any]:
        if self._passed:
            self._age = (self._age + 1) % MEMORY
            self._passed = [node for node in self._passed if self._age and self._passes(node)]
        return self._passed


def _hide(nodes: list[Any]) -> list[CollideMask]:
    masks = []
    for node in nodes:
        masks.append(node.get_into_collide_mask())
        node.set_into_collide_mask(_NONE)
    return masks


def _show(nodes: list[Any], masks: list[CollideMask]) -> None:
    """In reverse, so that a node that was hidden twice gets its own mask back."""
    while masks:
        mask = masks.pop()
        nodes[len(masks)].set_into_collide_mask(mask)
