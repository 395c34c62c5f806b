"""Frees a body that starts with its centre under a mesh floor.

A triangle has no inside, so its contacts push a body out on the side that its centre is on.
"""

from collections.abc import Callable
from typing import Any

from panda3d.core import LPoint3f, NodePath

from followrig.base.vectors import Vector, dot, height_over
from followrig.bullet.scene_graph import net_transform
from followrig.collision.level.static_body import LevelIndex, Nearby
from followrig.collision.mover import Mover
from followrig.collision.narrow_phase.space import box_of
from followrig.collision.tolerances import SLOP

SLIGHT, DEEPEST = 0.05, 0.25
"""Metres from a centre up to a floor. Within the first, any body is sunk in that floor. Within the
second, one is if the floor still cuts it."""

STEEPEST = 0.5
"""The least share of a floor's normal that points up."""


def lift_if_sunk(
    mover: Mover, index: LevelIndex, up: Vector, collides: Callable[[Any, Any], bool]
) -> None:
    body = mover.body
    centre = Vector(*net_transform(body).get_pos())
    above = box_of([centre - up * SLOP, centre + up * DEEPEST])
    floors = [
        (face, -height_over(centre, face.origin, face.normal) / dot(face.normal, up))
        for level in index.near(above)
        if level.has_mesh and collides(body, level.body)
        for face in level.faces_in(above, Nearby())
        if face.solid is None and dot(face.normal, up) > STEEPEST
    ]
    for face, depth in sorted(floors, key=lambda floor: floor[1]):
        if not (-SLOP < depth < DEEPEST and face.touches(centre + up * depth, SLOP)):
            continue
        pose, heights = mover.locate(net_transform(body)), []
        for part in mover.parts:
            part.place(pose)
            for sign in (1, -1):
                heights.append(
                    height_over(part.support(up * sign), centre, up) + sign * part.radius
                )
        if heights and depth < max(*heights, SLIGHT):
            lifted = centre + up * (depth - min(heights))
            NodePath.any_path(body).set_pos(NodePath(), LPoint3f(*lifted))
            return
