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
    distance,
    dot,
    height_over,
    norm,
    scaled,
    unit,
)
from followrig.bullet.reading import spin_of, velocity_of
from followrig.skeleton.limbs.feet.profile import Footprint, GroundProfile

STEEPEST = 0.72
"""The cosine of the steepest ground that a foot is tilted to."""
CREASE = 0.2
"""The most by which the slope from heel to toe may differ from the ground's own. More is a step."""
GRAZE = 0.1
"""Of a foot's length. With less than this over a stair, it is against the riser, not on it."""
ASTRAY = 0.7
"""Of a foot's length. With its middle so far from where it was to bear, it has missed that."""
SPACING, LEVEL = 0.3, 0.015
"""Of a leg's length: between the rays of a profile, and the least bump that shows in it."""
HALVINGS = 4
"""Of that spacing, in the search for an edge."""


class GroundPatch:
    """A piece of ground, taken as a plane."""

    __slots__ = ("ball", "blocked", "node", "normal", "overhang", "point", "tiptoe")

    def __init__(self, point: Vector, normal: Vector, node: Any) -> None:
        self.point, self.normal, self.node = point, normal, node
        self.overhang = self.blocked = 0.0
        """The end of a foot on it that is over a drop, and the end that is in a riser: 1 for the
        toe, -1 for the heel, or 0."""
        self.tiptoe = 0.0
        """Radians by which its heel is raised, to be over the step behind."""
        self.ball = point
        """Where a foot bears, that is only partly on it."""

    def under(self, place: Vector, up: Vector) -> Vector:
        """The plane's point that is straight below or above a place."""
        return along(place, up, -height_over(place, self.point, self.normal) / dot(self.normal, up))

    def has(self, other: GroundPatch | None, within: float) -> bool:
        """Whether another's point is within so many metres of this plane."""
        return other is not None and abs(height_over(other.point, self.point, self.normal)) < within

    def spin(self) -> Vector:
        return spin_of(self.node)

    def velocity(self, point: Vector, dt: float) -> Vector:
        """Of a point that it carries, over the last `dt` seconds."""
        velocity, spin = velocity_of(self.node), self.spin()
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
        if not self._is_ground(hit.get_node()):
            result, hit = self._bullet.ray_test_all(start, end), None
            for other in result.get_hits():
                nearer = hit is None or other.get_hit_fraction() < hit.get_hit_fraction()
                if nearer and self._is_ground(other.get_node()):
                    hit = other
            if hit is None:
                return None
        share: float = hit.get_hit_fraction()
        point, node = along(top, self.up, (self.low - self.high) * share), hit.get_node()
        normal = unit(as_vector(hit.get_hit_normal()))
        patch = GroundPatch(point, normal if dot(normal, self.up) > STEEPEST else self.up, node)
        if self.lag:
            patch.point = along(point, patch.velocity(point, 0.0), -self.lag)
        return patch

    def support(self, heel: Vector, toe: Vector) -> GroundPatch | None:
        """What a foot would lie on. Across a step, that is the higher tread."""
        return self._joined(self.below(heel), self.below(toe))

    def tread(self, heel: Vector, toe: Vector, plan: Any) -> GroundPatch | None:
        """What a foot stands on. Across a step, that is the higher tread, unless it only grazes
        that. It may graze it more deeply if its `plan` was for a lower one."""
        if plan is not None and (plan.tiptoe or plan.overhang):
            ball, size = self.below(plan.ball), distance(heel, toe)
            astray = across(along(plan.ball, along(heel, toe, 1.0), -0.5), self.up)
            if (
                ball is not None
                and norm(astray) < ASTRAY * size
                and distance(ball.point, plan.ball) < GRAZE * size
            ):
                ball = GroundPatch(ball.point, plan.normal, ball.node)
                ball.overhang, ball.tiptoe = plan.overhang, plan.tiptoe
                if not plan.tiptoe:  # The end that is not over the drop may have met a riser.
                    end = self.below(toe if plan.overhang < 0 else heel)
                    if end is not None and height_over(end.point, ball.point, self.up) > size / 4:
                        ball.blocked = -plan.overhang
                return ball
        behind, ahead = self.below(heel), self.below(toe)
        patch = self._joined(behind, ahead)
        if patch is None or behind is None or ahead is None:
            return patch
        if patch.point is not ahead.point and patch.point is not behind.point:
            return patch
        way, high, low = (1.0, toe, heel) if patch.point is ahead.point else (-1.0, heel, toe)
        lower = behind if way > 0 else ahead
        step = height_over(patch.point, lower.point, patch.normal)
        strayed = plan is not None and height_over(patch.point, plan.point, patch.normal) > step / 4
        inner = self.below(along(high, along(low, high, -1.0), GRAZE * (3 if strayed else 1)))
        if inner is not None and height_over(patch.point, inner.point, patch.normal) > step / 4:
            patch = GroundPatch(inner.point, patch.normal, inner.node)
            patch.blocked = way
        if height_over(patch.point, lower.point, patch.normal) > step / 4:
            patch.overhang = -way
        return patch

    def foothold(
        self, place: Vector, way: Vector, foot: Footprint, floor: GroundPatch
    ) -> GroundPatch | None:
        """The ground near a place on which a foot fits. The patch's point is under the ankle."""
        behind = self.below(along(place, way, foot.back))
        ahead = self.below(along(place, way, foot.front))
        patch, leg = self._joined(behind, ahead), foot.leg
        if patch is None:
            return None
        if not (floor.has(behind, LEVEL * leg) and floor.has(ahead, LEVEL * leg)):
            points: list[Vector] = []
            reach, at = leg + foot.toe - foot.heel, dot(place, way)
            # From the middle outward, since only there is the ground's height known.
            middle = (self.below(place) or patch).under(place, self.up)
            self.trace(points, middle, scaled(way, -1.0), reach, leg)
            points.reverse()
            self.trace(points, middle, way, reach, leg)
            profile = GroundProfile(points, way, self.up)
            ankle, bearing, overhang, tiptoe = profile.stand(at, foot)
            height, place = profile.height(bearing), along(place, way, ankle - at)
            ball = self._near(along(place, way, bearing - ankle), height, leg) or patch
            if overhang or tiptoe:
                patch = GroundPatch(ball.point, ball.normal, ball.node)
                patch.overhang, patch.tiptoe = overhang, tiptoe
            else:
                behind = self._near(along(place, way, foot.heel + foot.roll), height, leg)
                ahead = self._near(along(place, way, foot.toe + foot.roll), height, leg)
                patch = self._joined(behind, ahead) or ball
            aside = ZERO if tiptoe else self._off_riser(patch, place, way, foot)
            place, patch.point = (
                along(place, aside, 1.0),
                patch.under(along(patch.point, aside, 1.0), self.up),
            )
        patch.ball, patch.point = patch.point, patch.under(place, self.up)
        return patch

    def trace(
        self, points: list[Vector], start: Vector, way: Vector, far: float, leg: float
    ) -> None:
        """Go on with the points of a profile, from near a `start` to `far` metres along a way.

        Each is looked for within a leg's reach of the last, so a roof is not taken for ground.
        """
        if not points:
            points.append(self._sounding(start, dot(start, self.up), leg))
        while (gone := height_over(points[-1], start, way)) < far:
            last: Vector = points[-1]
            point = self._sounding(along(start, way, gone + SPACING * leg), dot(last, self.up), leg)
            if len(points) > 1 and self._off_line(points[-2], last, point) < LEVEL * leg:
                points[-1] = point
                continue
            near, beyond = last, point
            for _ in range(HALVINGS):
                middle = scaled(along(near, beyond, 1.0), 0.5)
                middle = self._sounding(middle, dot(last, self.up), leg)
                if self._off_line(near, beyond, middle) < LEVEL * leg:
                    break
                if abs(height_over(middle, near, self.up)) < abs(
                    height_over(middle, beyond, self.up)
                ):
                    near = middle
                else:
                    beyond = middle
            if near is not last:
                points.append(near)
            if beyond is not point:
                points.append(beyond)
            points.append(point)

    def _off_riser(self, patch: GroundPatch, place: Vector, way: Vector, foot: Footprint) -> Vector:
        """The move that takes a foot's side out of a riser that it goes along, or meets aslant."""
        height, right = dot(patch.point, self.up), scaled(cross(way, self.up), foot.side)
        for side, ahead in (1.0, foot.toe), (-1.0, foot.toe), (1.0, foot.heel), (-1.0, foot.heel):
            corner = self._near(along(along(place, way, ahead), right, side), height, foot.leg)
            if corner and height_over(corner.point, patch.point, patch.normal) > 0.1 * foot.leg:
                other = self._near(along(along(place, way, ahead), right, -side), height, foot.leg)
                if other and height_over(other.point, patch.point, patch.normal) < 0.1 * foot.leg:
                    return scaled(right, -side)
        return ZERO

    def _near(self, place: Vector, height: float, leg: float) -> GroundPatch | None:
        low, high, self.low, self.high = self.low, self.high, height - leg, height + leg
        patch, self.low, self.high = self.below(place), low, high
        return patch

    def _sounding(self, place: Vector, height: float, leg: float) -> Vector:
        """The ground's point at a place, near a height. With none, the profile goes on level."""
        patch = self._near(place, height, leg)
        if patch is None:
            return along(place, self.up, height - dot(place, self.up))
        return patch.point

    def _off_line(self, first: Vector, second: Vector, point: Vector) -> float:
        """How far a point is above or below the line through two others."""
        line = along(second, first, -1.0)
        run = across(line, self.up)
        share = height_over(point, first, run) / (dot(run, run) + 1e-30)
        return abs(height_over(point, first, self.up) - share * dot(line, self.up))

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
