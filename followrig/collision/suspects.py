"""Which bodies may have passed through something in the last step. Only those are swept."""

from __future__ import annotations

from math import inf
from typing import Any

from followrig.base.vectors import Vector, along, norm
from followrig.bullet.queries import ALL, blocks
from followrig.bullet.reading import (
    inertia_of,
    is_dynamic,
    is_solid,
    least_gap,
    position_of,
    speed_of,
    spin_rate_of,
    velocity_of,
)
from followrig.collision.outline import MIN_THICKNESS, SAFE_SHARE, Outline, measure_outline


class _Measured:
    def __init__(self, inertia: Vector, form: object, outline: Outline) -> None:
        self.inertia, self.outline = inertia, outline
        self.form = form
        """The body's shapes, and its size."""
        self.safe_travel, self.radius = SAFE_SHARE * outline.thickness, outline.radius


class Suspects:
    """All that it keeps is a cache."""

    def __init__(self, bullet: Any, step: float) -> None:
        self._bullet, self._step = bullet, step
        self._measured: dict[Any, _Measured] = {}
        self._safe_speeds: dict[Any, float] = {}
        """At which a body's centre cannot get through anything. It is measured once it moves."""

    def keep_only(self, nodes: Any) -> None:
        self._measured = {n: known for n, known in self._measured.items() if n in nodes}
        self._safe_speeds = {n: known for n, known in self._safe_speeds.items() if n in nodes}

    def outline(self, node: Any) -> Any:
        """Of a body that `moved_far` has given."""
        measured: _Measured = self._measured[node]
        return measured.outline

    def crossing(self, awake: list[Any], driven: Any) -> list[Any]:
        """The fast bodies whose centres this step took into something, or nearly."""
        found, slow = [], SAFE_SHARE * MIN_THICKNESS / self._step
        for node in awake:
            speed = speed_of(node)
            if not slow < speed < inf or node in driven or not is_dynamic(node):
                continue
            if node not in self._safe_speeds:
                self._safe_speeds[node] = SAFE_SHARE * measure_outline(node).thickness / self._step
            safe: float = self._safe_speeds[node]
            if speed > safe and self._centre_met_something(node, safe):
                found.append(node)
        return found

    def moved_far(self, nodes: Any, contacts: dict[Any, Any]) -> dict[Any, float]:
        """Those that were fast or deep enough, each with the metres that it could safely move."""
        found = {}
        for node in nodes:
            if not is_solid(node):
                continue
            measured, overlap = self._measure(node), depth(node, contacts)
            room = measured.safe_travel - overlap
            speed = speed_of(node) + spin_rate_of(node) * measured.radius
            # Beyond its velocity, Bullet moves it only to undo an overlap.
            if not speed * self._step + overlap < room / 2:
                found[node] = max(room, 0.0)
        return found

    def _centre_met_something(self, node: Any, safe_speed: float) -> bool:
        end, velocity = position_of(node), velocity_of(node)
        a = along(end, velocity, -self._step)
        b = along(end, velocity, safe_speed * self._step / norm(velocity))
        hits = self._bullet.ray_test_all((a.x, a.y, a.z), (b.x, b.y, b.z), ALL)
        for hit in hits.get_hits():
            other = hit.get_node()
            if other != node and is_solid(other) and blocks(self._bullet, node)(other):
                return True
        return False

    def _measure(self, node: Any) -> _Measured:
        """A change of shape shows in the inertia, which is the quickest to compare. But features
        change that too."""
        known: _Measured | None = self._measured.get(node)
        now = inertia_of(node)
        if known is not None:
            old = known.inertia
            if old.x == now.x and old.y == now.y and old.z == now.z:
                return known
        form = node.get_shapes(), node.get_shape_bounds().get_radius()
        outline = measure_outline(node) if known is None or known.form != form else known.outline
        known = self._measured[node] = _Measured(now, form, outline)
        return known


def depth(node: Any, contacts: dict[Any, Any]) -> float:
    """Metres that a body was inside anything, as the last step began."""
    deepest = 0.0
    for touch in contacts.get(node, ()):
        deepest = max(deepest, -least_gap(touch[2]))
    return deepest


def touched_by(nodes: list[Any], contacts: dict[Any, Any]) -> list[Any]:
    """These, and all the dynamic bodies that they touch, through each other too. Farthest first."""
    seen = set(nodes)
    for node in nodes:  # The list grows as it goes.
        for touch in contacts.get(node, ()):
            other = touch[0]
            if is_dynamic(other) and other not in seen:
                seen.add(other)
                nodes.append(other)
    return nodes[::-1]
