"""Finds the ground under a foot, and a place for it that is clear of a stair's edges."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from panda3d.core import LPoint3f, NodePath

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
    scaled,
    unit,
)
from followrig.bullet.queries import ray

STEEPEST = 0.72
"""The cosine of the steepest ground that a foot is tilted to."""
CREASE = 0.2
"""The most by which the slope from heel to toe may differ from the ground's own. More is a step."""
GRAZE = 0.1
"""Of a foot's length. With less than this over a stair, it is against the riser, not on it."""
MARGIN, ASIDE = 0.025, 0.3
"""Of a leg's length: what a foot keeps from a riser, and the most that it is moved to fit."""
BY_TOE, BY_HEEL = 1 / 4, 1 / 2
"""The least of a foot's length that it stands on, with its other end over a drop."""
HALVINGS = 5
"""Of a foot's length, in the search for an edge."""


class GroundPatch:
    """A piece of ground, taken as a plane."""

    __slots__ = ("blocked", "node", "normal", "overhang", "point")

    def __init__(self, point: Vector, normal: Vector, node: Any) -> None:
        self.point, self.normal, self.node = point, normal, node
        self.overhang = self.blocked = 0.0
        """The end of a foot on it that is over a drop, and the end that is in a riser: 1 for the
        toe, -1 for the heel, or 0."""

    def under(self, place: Vector, up: Vector) -> Vector:
        """The plane's point that is straight below or above a place."""
        return along(place, up, -height_over(place, self.point, self.normal) / dot(self.normal, up))

    def spin(self) -> Vector:
        return as_vector(self.node.get_angular_velocity())

    def velocity(self, point: Vector, dt: float) -> Vector:
        """Of a point that it carries, over the last `dt` seconds."""
        velocity, spin = as_vector(self.node.get_linear_velocity()), self.spin()
        if not norm(spin):
            return velocity
        centre = as_vector(NodePath.any_path(self.node).get_pos(NodePath()))
        swing = cross(spin, along(point, centre, -1.0))
        return along(along(velocity, swing, 1.0), cross(spin, swing), -dt / 2)


class GroundFinder:
    """Set `up` and the heights between which to look, and then ask."""

    __slots__ = ("_bullet", "_is_ground", "high", "lag", "low", "up")

    def __init__(self, bullet: Any, is_ground: Callable[[Any], bool]) -> None:
        self._bullet, self._is_ground = bullet, is_ground
        self.up, self.low, self.high = ZERO, 0.0, 0.0
        self.lag = 0.0
        """Seconds by which the character is drawn behind the bodies that rays meet."""

    def below(self, place: Vector) -> GroundPatch | None:
        height = dot(place, self.up)
        top = along(place, self.up, self.high - height)
        bottom = along(place, self.up, self.low - height)
        start, end = LPoint3f(top.x, top.y, top.z), LPoint3f(bottom.x, bottom.y, bottom.z)
        hit = self._bullet.ray_test_closest(start, end)
        if not hit.has_hit():
            return None
        node = hit.get_node()
        if self._is_ground(node):
            share: float = hit.get_hit_fraction()
            point = along(top, self.up, (self.low - self.high) * share)
            normal = unit(as_vector(hit.get_hit_normal()))
        else:
            found = ray(self._bullet, start, end, accept=self._is_ground)
            if found is None:
                return None
            point, normal, node = as_vector(found.point), as_vector(found.normal), found.node
        patch = GroundPatch(point, normal if dot(normal, self.up) > STEEPEST else self.up, node)
        if self.lag:
            patch.point = along(point, patch.velocity(point, 0.0), -self.lag)
        return patch

    def support(self, heel: Vector, toe: Vector) -> GroundPatch | None:
        """What a foot would lie on. Across a step, that is the higher tread."""
        return self._joined(self.below(heel), self.below(toe))

    def tread(self, heel: Vector, toe: Vector, meant: Vector | None) -> GroundPatch | None:
        """What a foot stands on. Across a step, that is the higher tread, unless it only grazes
        that. It may graze it more deeply if it was `meant` for a point that is lower."""
        behind, ahead = self.below(heel), self.below(toe)
        patch = self._joined(behind, ahead)
        if patch is None or behind is None or ahead is None:
            return patch
        if patch.point is not ahead.point and patch.point is not behind.point:
            return patch
        way, high, low = (1.0, toe, heel) if patch.point is ahead.point else (-1.0, heel, toe)
        lower = behind if way > 0 else ahead
        step = height_over(patch.point, lower.point, patch.normal)
        strayed = meant is not None and height_over(patch.point, meant, patch.normal) > step / 4
        inner = self.below(along(high, along(low, high, -1.0), GRAZE * (3 if strayed else 1)))
        if inner is not None and height_over(patch.point, inner.point, patch.normal) > step / 4:
            patch = GroundPatch(inner.point, patch.normal, inner.node)
            patch.blocked = way
        if height_over(patch.point, lower.point, patch.normal) > step / 4:
            patch.overhang = -way
        return patch

    def foothold(
        self, place: Vector, heel: Vector, toe: Vector, leg: float, farthest: float
    ) -> GroundPatch | None:
        """The ground near a place on which a foot fits. `heel` and `toe` are from the ankle.

        The patch's point is under the ankle. `leg` is the leg's length, and `farthest` the most
        that the foot could be held from the place.
        """
        way, margin = unit(along(toe, heel, -1.0), 0.0), MARGIN * leg
        back = along(along(place, heel, 1.0), way, -margin)
        front = along(along(place, toe, 1.0), way, margin)
        behind, ahead = self.below(back), self.below(front)
        patch = self._joined(behind, ahead)
        if patch is not None and behind is not None and ahead is not None:
            if patch.point is ahead.point:
                place = along(place, self._onto_tread(behind, ahead, leg, farthest, BY_TOE), 1.0)
            elif patch.point is behind.point:
                place = along(place, self._onto_tread(ahead, behind, leg, farthest, BY_HEEL), 1.0)
            patch = self.tread(along(place, heel, 1.0), along(place, toe, 1.0), None)
        if patch is not None:
            patch.point = patch.under(place, self.up)
        return patch

    def _joined(self, first: GroundPatch | None, second: GroundPatch | None) -> GroundPatch | None:
        """One plane through both. If a step lies between, it has the higher one's own point."""
        if first is None or second is None:
            return second if first is None else first
        up, chord = self.up, along(second.point, first.point, -1.0)
        normal, run = unit(along(first.normal, second.normal, 1.0)), norm(across(chord, up))
        if abs(dot(chord, normal)) < CREASE * run:
            tilted = unit(across(normal, unit(chord, 0.0)))
            # Over a brow, each end is below the other's plane, and the foot lies on their crease.
            near, far = -dot(chord, first.normal), dot(chord, second.normal)
            brow = near * far / (near + far) if near > 0 and far > 0 else 0.0
            middle = along(along(first.point, chord, 0.5), tilted, brow)
            return GroundPatch(middle, tilted, first.node)
        # Bullet rounds a box's edges, so the flatter of the two is the tread's own normal.
        flatter = first if dot(first.normal, up) > dot(second.normal, up) else second
        higher = second if dot(chord, up) > 0 else first
        return GroundPatch(higher.point, flatter.normal, higher.node)

    def _onto_tread(
        self, lower: GroundPatch, higher: GroundPatch, leg: float, farthest: float, least: float
    ) -> Vector:
        """The least move that puts a foot on one tread, where its ends have found two.

        With less than the share `least` of it on the higher one, it goes to the lower, if that is
        within `farthest` metres.
        """
        line = across(along(higher.point, lower.point, -1.0), self.up)
        margin, most = MARGIN * leg, ASIDE * leg / norm(line)
        edge = self._edge(lower.point, line, dot(higher.point, self.up) - margin)
        onto, off = min(edge - margin / 2 / norm(line), most), 1 - edge
        if off < min(edge, max(most, least), farthest / norm(line)):
            return scaled(line, -off)
        beyond = self.below(along(higher.point, line, onto))
        if beyond is not None and height_over(beyond.point, higher.point, self.up) > 2 * margin:
            # The tread is shorter than the foot, which stops at the next riser.
            height = dot(beyond.point, self.up) - margin
            onto *= self._edge(higher.point, scaled(line, onto), height)
        return scaled(line, onto)

    def _edge(self, start: Vector, line: Vector, height: float) -> float:
        """The share of the way along a line at which the ground steps up past a height."""
        near, far = 0.0, 1.0
        for _ in range(HALVINGS):
            patch = self.below(along(start, line, (near + far) / 2))
            if patch is not None and dot(patch.point, self.up) > height:
                far = (near + far) / 2
            else:
                near = (near + far) / 2
        return (near + far) / 2
