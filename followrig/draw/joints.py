"""The lines that stand for a joint."""

import itertools
import math
from collections.abc import Iterator

from panda3d.core import LPoint3f, LVecBase3f, NodePath

from followrig.joints.coupling import Coupling

Color = tuple[float, float, float]

JOINT: Color = (0.75, 1.0, 0.2)
STRETCHED: Color = (1.0, 0.1, 0.1)
_ARM: Color = (0.4, 0.55, 0.15)
_NOTICEABLE = 0.005
"""Metres of stretch."""
_CIRCLE = [(math.cos(math.tau * i / 12), math.sin(math.tau * i / 12)) for i in range(13)]


def joint_lines(joint: Coupling, size: float) -> Iterator[tuple[LVecBase3f, LVecBase3f, Color]]:
    """A ring round each axis that it can turn about, a bar along each that it can slide on, and
    a line to the centre of each body that moves."""
    frames = joint.frames()
    here, there = (frame.get_row3(3) for frame in frames)
    axes = [frames[0].get_row3(axis) * size for axis in range(3)]
    free = joint.free
    color = STRETCHED if joint.stretch() > _NOTICEABLE else JOINT
    for axis in free:
        if axis >= 3:
            u, v = axes[axis - 5] * 0.3, axes[axis - 4] * 0.3
            ring = [here + u * cosine + v * sine for cosine, sine in _CIRCLE]
            yield from ((a, b, color) for a, b in itertools.pairwise(ring))
        if axis < 3 or len(free) == 1:
            yield here - axes[axis % 3], here + axes[axis % 3], color
    for way in () if free else axes:
        yield here - way * 0.3, here + way * 0.3, color
    yield here, there, color
    for place, body in zip((here, there), joint.bodies, strict=True):
        if body and body.dynamic and not body.path.is_empty():
            yield place, LPoint3f(body.path.get_pos(NodePath())), _ARM
