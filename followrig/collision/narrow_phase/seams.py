"""Tells a seam from an edge, by the faces that lie round it.

It goes by geometry alone, so the faces may be unwelded, and may belong to different bodies.
"""

from __future__ import annotations

from followrig.base.vectors import Vector, across, along, dot, height_over, scaled, unit
from followrig.collision.narrow_phase.convex import Convex
from followrig.collision.narrow_phase.face import SHEER, Face, Side, Span
from followrig.collision.tolerances import LEAN, WELD

PARALLEL = 0.7
"""Two normals with a greater dot product than this belong to one surface, and not to a corner."""


def adjoining_rise(side: Side, span: Span, face: Face, normal: Vector, faces: list[Face]) -> float:
    """`Side.rise` for a span of a side, from any faces that lie nearly level with it."""
    rise = 1.0
    share: float
    for share in (0.5, 0.1, 0.9):
        point, here = span.point(span.first + (span.last - span.first) * share), SHEER
        for other in faces:
            if other is face or not other.holds(point, WELD + face.margin + other.margin):
                continue
            # Margins round both rims, and so part two solids that are meant to meet.
            beyond = along(point, side.inward, -WELD - face.margin - other.margin)
            facing = dot(other.normal, normal)
            if abs(facing) > PARALLEL and other.inset(beyond) >= -1e-9:
                level = along(point, normal, face.margin - other.margin)
                if abs(height_over(level, other.origin, other.normal)) < WELD:
                    here = max(here, dot(side.inward, other.normal if facing > 0 else other.back))
        if here == SHEER:
            return SHEER
        rise = min(rise, here)
    return rise


def exposed_normal(point: Vector, normal: Vector, face: Face, faces: list[Face]) -> Vector | None:
    """The normal of a contact at a point on an edge of `face`, or None if it is hidden.

    An edge can be touched from a direction only if no face goes on from it in that direction. A
    normal that leans over a face only slightly is stood up straight.
    """
    for other in faces:
        slack = WELD + face.margin + other.margin
        if other.touches(point, slack):
            for onward in _directions_onto(other, point, normal, slack):
                lean = dot(normal, onward)
                if lean > LEAN:
                    return None
                if lean > 0:
                    normal = unit(along(normal, onward, -lean), 0.0)
    return normal


def _directions_onto(face: Face, point: Vector, normal: Vector, slack: float) -> list[Vector]:
    """Unit directions in which a face goes on from a point that touches it."""
    # A neighbour may stand a little proud of the point. Only its slope counts.
    foot = along(point, face.normal, -height_over(point, face.origin, face.normal))
    directions: list[Vector] = []
    for side in face.sides:
        if dot(foot, side.inward) - side.offset > slack:
            continue
        run = unit(along(side.end, side.start, -1.0), 0.0)
        ahead, behind = height_over(side.end, foot, run), height_over(foot, side.start, run)
        if ahead > slack:
            directions.append(run)
        if behind > slack:
            directions.append(scaled(run, -1.0))
        if face.inset(along(foot, side.inward, slack)) > -1e-9:
            directions.append(side.inward)
    if face.inset(foot) > slack:
        directions.append(unit(across(normal, face.normal)))
    return directions


def grazes(
    shape: Convex, move: Vector, point: Vector, normal: Vector, face: Face, faces: list[Face]
) -> bool:
    """Whether a shape that has made a move only skims the rim of `face`, where it meets `point`.

    That is so if it all but clears a surface round the corner. The sides of a floor tile are such
    faces, and a crate that slides over the tiles must not catch on them.
    """
    for surface in faces:
        if not surface.touches(point, WELD + face.margin + surface.margin):
            continue
        up = surface.normal_toward(shape.centre)
        if dot(up, normal) > PARALLEL:
            continue
        lowest = along(shape.support(scaled(up, -1.0)), move, 1.0)
        clearance = height_over(lowest, surface.origin, up) - shape.radius - surface.margin
        if clearance > -WELD and _lies_under(face, surface.origin, up):
            return True
    return False


def _lies_under(face: Face, origin: Vector, up: Vector) -> bool:
    highest = -1e300
    for corner in face.corners:
        highest = max(highest, height_over(corner, origin, up))
    return highest < WELD
