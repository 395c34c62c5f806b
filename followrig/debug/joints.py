"""The lines with which the debug view draws a joint."""

import itertools
import math
from collections.abc import Iterator

from panda3d.core import LPoint3f, LVecBase3f, NodePath

from followrig.joints.coupling import Coupling

Color = tuple[float, float, float]

JOINT: Color = (0.75, 1.0, 0.2)
STRETCHED: Color = (1.0, 0.1, 0.1)
_LEVER_ARM: Color = (0.4, 0.55, 0.15)
_MAX_STRETCH = 0.005
"""Metres. A joint that is stretched by more than this is drawn in the colour `STRETCHED`."""
_CIRCLE = [(math.cos(math.tau * i / 12), math.sin(math.tau * i / 12)) for i in range(13)]


def joint_lines(joint: Coupling, size: float) -> Iterator[tuple[LVecBase3f, LVecBase3f, Color]]:
    """The start, end and colour of each line.

    There is a ring round each axis that the joint can turn about, a bar along each that it can
    slide on, and a line to the centre of each dynamic body. A fixed joint is a small cross.
    """
    frames = joint.frames()
    first_anchor, second_anchor = (frame.get_row3(3) for frame in frames)
    axes = [frames[0].get_row3(axis) * size for axis in range(3)]
    free = joint.free
    color = STRETCHED if joint.stretch() > _MAX_STRETCH else JOINT
    for axis in free:  # Axes 0 to 2 are linear, and 3 to 5 are angular.
        if axis >= 3:
            u, v = axes[axis - 5] * 0.3, axes[axis - 4] * 0.3
            ring = [first_anchor + u * cosine + v * sine for cosine, sine in _CIRCLE]
            yield from ((a, b, color) for a, b in itertools.pairwise(ring))
        if axis < 3 or len(free) == 1:
            yield first_anchor - axes[axis % 3], first_anchor + axes[axis % 3], color
    for direction in () if free else axes:
        yield first_anchor - direction * 0.3, first_anchor + direction * 0.3, color
    yield first_anchor, second_anchor, color
    for anchor, body in zip((first_anchor, second_anchor), joint.bodies, strict=True):
        if body and body.dynamic and not body.path.is_empty():
            yield anchor, LPoint3f(body.path.get_pos(NodePath())), _LEVER_ARM
