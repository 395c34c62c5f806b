"""Finds the contacts of a convex shape with the faces of a level, a step ahead.

A shape touches a surface in two ways: a corner of the shape meets a face, or an edge of the surface
meets the shape. A flat seam or a hollow is no edge, since the corners reach the faces first.

The solver takes a contact that has a gap for an endless plane, which would stop a fast body that
only passes close by. So such a contact is made only where the shape's path really leads to it.
"""

from __future__ import annotations

from followrig.base.vectors import (
    Vector,
    along,
    cross,
    distance,
    dot,
    height_over,
    norm,
    scaled,
    unit,
    xyz,
)
from followrig.collision.narrow_phase.contact import ContactPoint
from followrig.collision.narrow_phase.convex import Convex
from followrig.collision.narrow_phase.face import Face, Side, Span, nearest_share
from followrig.collision.narrow_phase.seams import adjoining_rise, exposed_normal, grazes
from followrig.collision.narrow_phase.separation import Separation
from followrig.collision.narrow_phase.space import RigidMotion
from followrig.collision.tolerances import LEAN, SLOP, WELD

LEVEL, GENTLE = 1e-4, 0.1
"""Sines of the angle at a ridge: up to which it is a flat seam, and up to which it is so gentle
that the shape can meet it only with the side that it turns to the face."""

FACE_ON = 0.9
"""The least dot product of a facet's normal and a contact's, for the facet to lie on the edge."""

FLUSH = 0.998
"""The least dot product of a facet's normal and a face's, for no other facet to matter."""

MAX_ADVANCES = 16


class Search:
    """One shape's search through one step. `found` collects the contacts.

    `motion` is relative to the level. `faces` are all that are near, of any level. Contacts within
    `margin` metres are kept even if they are not closing.
    """

    def __init__(
        self,
        shape: Convex,
        motion: RigidMotion,
        faces: list[Face],
        step: float,
        margin: float,
        found: list[ContactPoint],
    ) -> None:
        self._shape, self._motion, self._faces, self._found = shape, motion, faces, found
        self._step, self._margin = step, margin
        self._move = scaled(motion.velocity, step)
        self._swing = norm(motion.spin) * shape.arm * step
        """Metres that turning can move any point of the core in this step."""
        self._travel = norm(self._move) + self._swing
        self._box = shape.box.swept(self._move, shape.radius + margin + self._swing)
        self._span, self._separation, self._visit = Span(), Separation(), object()
        self._facet: Face | None = None

    def against(self, face: Face) -> None:
        shape = self._shape
        if not (face.margin or self._box.overlaps(face)):
            return
        normal = face.normal_toward(shape.centre)
        if face.solid is not None and normal is face.back:
            return
        reach = self._margin + self._swing + max(-dot(self._move, normal), 0.0)
        gap = self._corners_against(face, normal, reach)
        if gap < reach:
            for side in face.sides:
                rise = side.rise if normal is face.normal else side.back_rise
                if rise <= -LEVEL:
                    self._side_against(side, rise, face, normal, gap)

    def _corners_against(self, face: Face, normal: Vector, reach: float) -> float:
        """Returns the gap between the shape and the face's plane."""
        shape = self._shape
        x, y, z, least = normal.x, normal.y, normal.z, 1e300
        offset, radius = dot(face.origin, normal), shape.radius + face.margin
        leeway = 2 * WELD + self._travel
        for corner in shape.corners(normal):
            height = corner.x * x + corner.y * y + corner.z * z - offset
            gap = height - radius
            if gap < least:
                least = gap
            if gap > reach:
                continue
            if height < -WELD:
                self._corner_behind(corner, face, normal, height)
                continue
            # The face can be met only within its bounds, and a corner can only go so far.
            if not face.holds(corner, height + leeway):
                continue
            velocity = self._motion.velocity_at(corner)
            closing = -dot(velocity, normal) * self._step
            if gap > self._margin + max(closing, 0.0):
                continue
            time = self._step * gap / closing if closing > gap > SLOP else 0.0
            arrival = along(corner, velocity, time) if time else corner
            if self._lands_on(face, normal, arrival, time):
                self._add(corner, normal, gap)
        return least

    def _corner_behind(self, corner: Vector, face: Face, normal: Vector, height: float) -> None:
        """A corner that is behind a face's plane counts if the shape goes through the face."""
        shape = self._shape
        share = height / (height - height_over(shape.centre, face.origin, normal))
        if face.holds(corner, share * shape.extent + WELD):
            crossing = along(corner, along(shape.centre, corner, -1.0), share)
            if face.inset(crossing) >= -1e-9:
                self._add(corner, normal, height - (shape.radius + face.margin))

    def _lands_on(self, face: Face, normal: Vector, corner: Vector, time: float) -> bool:
        """Whether a corner is over a face, `time` seconds into the step."""
        inset = face.inset(corner)
        if abs(inset) > WELD:
            return inset > 0
        point = along(corner, normal, -height_over(corner, face.origin, normal))
        move = scaled(self._motion.velocity, time)
        return face.holds(point, WELD) and not grazes(
            self._shape, move, point, normal, face, self._faces
        )

    def _side_against(
        self, side: Side, rise: float, face: Face, normal: Vector, gap: float
    ) -> None:
        edge, span = side.edge, self._span
        if edge is None or edge.last_visit is self._visit:
            return
        box = self._box.grown(face.margin) if face.margin else self._box
        if not span.clip_to_box(side.start, side.end, box):
            return
        if rise < -GENTLE:
            rise = max(rise, adjoining_rise(side, span, face, normal, self._faces))
            if rise > -LEVEL:
                return
        edge.last_visit = self._visit
        start, end = span.point(span.first), span.point(span.last)
        # Over a ridge, a rounded corner is on neither face for its radius times the angle.
        if rise > -GENTLE and -rise * (self._shape.radius + face.margin) < WELD:
            facet = self._facet_toward(normal)
            if facet is not None:
                self._facet_against_ridge(facet, start, end, side, face, normal, rise, gap)
                return
        self._against_edge(start, end, side, face, normal)

    def _facet_toward(self, normal: Vector) -> Face | None:
        """The side that the shape turns to a face. One that lies nearly flat serves for many."""
        if self._facet is None or dot(self._facet.back, normal) < FLUSH:
            self._facet = self._shape.facet(scaled(normal, -1.0))
        return self._facet

    def _facet_against_ridge(
        self,
        facet: Face,
        start: Vector,
        end: Vector,
        side: Side,
        face: Face,
        normal: Vector,
        rise: float,
        gap: float,
    ) -> None:
        """The contacts are at the ends of the stretch of a gentle ridge that is under the facet."""
        span, closing = self._span, -dot(self._move, normal)
        share = gap / closing if closing > gap > SLOP else 0.0
        from_start, from_end = along(start, self._move, -share), along(end, self._move, -share)
        if not span.clip_to_face(from_start, from_end, facet):
            return
        run, slope = along(end, start, -1.0), LEAN - 2 * rise
        flush = dot(facet.back, normal) > 1 - slope * slope / 2
        for which in range(2):
            rim = span.last_side if which else span.first_side
            direction = facet.back if flush else None
            if rim is not None:
                # Where two edges cross, the normal is square to both, if that is over the ridge.
                crossing = unit(cross(along(rim.end, rim.start, -1.0), run), 1e-12)
                crossing = crossing if dot(crossing, normal) > 0 else scaled(crossing, -1.0)
                lean = dot(crossing, side.inward)
                if rise - LEAN < lean < LEAN and dot(crossing, normal) > FACE_ON:
                    direction = unit(along(crossing, side.inward, min(max(lean, rise), 0.0) - lean))
            if direction is not None:
                under = span.point(span.last if which else span.first)
                point = along(under, facet.normal, -height_over(under, facet.origin, facet.normal))
                height = height_over(point, along(under, self._move, share), direction)
                self._add(point, direction, height - self._shape.radius - face.margin)

    def _against_edge(
        self, start: Vector, end: Vector, side: Side, face: Face, normal: Vector
    ) -> None:
        shape, motion, nearest = self._shape, self._motion, self._separation
        margin, inset = face.margin, xyz(0.0, 0.0, 0.0)
        if face.solid is not None and face.solid.rounding and not shape.is_box:
            # A rounded edge is a line within the box, which is grown by its radius.
            margin = face.solid.rounding
            inset = scaled(along(side.inward, normal, -1.0), margin)
            start = along(_off_corners(start, side, margin), inset, 1.0)
            end = along(_off_corners(end, side, margin), inset, 1.0)
        guesses: list[Vector] = [normal, scaled(side.inward, -1.0)]
        nearest.measure(shape, start, end, guesses)
        gap = nearest.gap - shape.radius - margin
        if gap > self._margin + self._swing + max(-dot(self._move, nearest.normal), 0.0):
            return
        time = self._time_of_impact(start, end, margin, guesses)
        if time < 0:  # It will pass by.
            if gap > self._margin:
                return
            nearest.measure(shape, start, end, guesses)
            if -dot(motion.velocity_at(nearest.on_core), nearest.normal) * self._step > gap:
                return
            time = 0.0
        direction = _over_edge(motion.turned(nearest.normal, time), side)
        if direction is None:
            return
        run, move = along(end, start, -1.0), scaled(motion.velocity, time)
        point: Vector
        share: float
        for point, share in self._touching(motion.undone(start, time), motion.undone(end, time)):
            on_edge = along(start, run, share)
            on_rim = _on_rim(along(on_edge, inset, -1.0), direction, side, margin - face.margin)
            exposed = exposed_normal(on_rim, direction, face, self._faces)
            if exposed is not None and not grazes(shape, move, on_rim, exposed, face, self._faces):
                self._add(
                    point, exposed, height_over(point, on_edge, exposed) - shape.radius - margin
                )

    def _time_of_impact(
        self, start: Vector, end: Vector, margin: float, guesses: list[Vector]
    ) -> float:
        """Seconds until the shape meets an edge, or -1 if it does not in this step.

        This is conservative advancement: the shape goes on by as much as surely cannot close the
        gap, again and again. It begins from the present separation, and leaves that of the impact.
        """
        shape, motion, nearest, time = self._shape, self._motion, self._separation, 0.0
        for _ in range(MAX_ADVANCES):
            gap = nearest.gap - shape.radius - margin
            if gap < SLOP:
                return time
            normal = motion.turned(nearest.normal, time)
            speed = norm(cross(motion.spin, normal)) * shape.arm - dot(motion.velocity, normal)
            if speed * (self._step - time) <= gap:
                return -1.0
            time += gap / speed
            nearest.measure(shape, motion.undone(start, time), motion.undone(end, time), guesses)
        closing = -dot(motion.velocity_at(nearest.on_core), nearest.normal) * (self._step - time)
        return time if closing > nearest.gap - shape.radius - margin else -1.0

    def _touching(self, start: Vector, end: Vector) -> list[Touch]:
        """Where the core lies on the edge that was last measured, or is about to."""
        shape, nearest, span = self._shape, self._separation, self._span
        touches: list[Touch] = []
        downward = scaled(nearest.normal, -1.0)
        facet = shape.facet(downward)
        share: float
        if facet is None:
            spine = shape.spine(downward)
            if len(spine) == 2 and _parallel(spine[0], spine[1], start, end):
                for tip in spine:
                    share = nearest_share(tip, start, end)
                    on_edge = along(start, along(end, start, -1.0), share)
                    length = nearest_share(on_edge, spine[0], spine[1])
                    touches.append((along(spine[0], spine[1] - spine[0], length), share))
        elif dot(facet.normal, downward) > FACE_ON and span.clip_to_face(start, end, facet):
            for share in (span.first, span.last):
                under = span.point(share)
                height = height_over(under, facet.origin, facet.normal)
                touches.append((along(under, facet.normal, -height), share))
        touches.append((nearest.on_core, nearest.share))
        return touches

    def _add(self, on_core: Vector, normal: Vector, gap: float) -> None:
        closing = -dot(self._motion.velocity_at(on_core), normal) * self._step
        if gap < self._margin + max(closing, 0.0):
            point = along(on_core, normal, -self._shape.radius)
            self._found.append(ContactPoint(point, normal, gap, closing))


Touch = tuple[Vector, float]
"""A point of the core, and how far along an edge it touches, from 0 to 1."""


def _off_corners(point: Vector, side: Side, clearance: float) -> Vector:
    """The nearest point of a side that is so far from both of its ends."""
    run, length = along(side.end, side.start, -1.0), distance(side.start, side.end)
    least = min(clearance / length, 0.5)
    share = min(max(nearest_share(point, side.start, side.end), least), 1 - least)
    return along(side.start, run, share)


def _on_rim(point: Vector, normal: Vector, side: Side, rounding: float) -> Vector:
    """Where a touch from `normal` would be if a side were not rounded: at a corner, or as it is."""
    if rounding:
        lean = height_over(side.end, side.start, normal) / distance(side.start, side.end)
        corner = side.end if lean > 0 else side.start
        if abs(lean) > LEAN / 10 and distance(point, corner) < rounding + SLOP:
            return corner
    return point


def _over_edge(normal: Vector, side: Side) -> Vector | None:
    """`exposed_normal`, for just the faces that share the side. Most normals fail this already."""
    edge = side.edge
    if edge is not None:
        wing: Vector
        for wing in edge.wings:
            lean = dot(normal, wing)
            if lean > LEAN:
                return None
            if lean > 0:
                normal = unit(along(normal, wing, -lean), 0.0)
    return normal


def _parallel(a: Vector, b: Vector, start: Vector, end: Vector) -> bool:
    first, second = unit(along(b, a, -1.0), 0.0), unit(along(end, start, -1.0), 0.0)
    return norm(cross(first, second)) < GENTLE
