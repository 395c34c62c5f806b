"""When, within a step, a moving and turning body first ran into something.

Bullet's own continuous collision does nothing for compound or offset shapes, ignores turning and
masks, and slows jointed neighbours. Its convex sweep does turn the shape, so this builds on that.
"""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple, Self

from panda3d.bullet import BulletRigidBodyNode, BulletWorld
from panda3d.core import CollideMask, LQuaternionf, LVecBase3f, NodePath, PandaNode, TransformState

from followrig.bullet.queries import ALL, blocks
from followrig.bullet.reading import is_solid
from followrig.collision.outline import Outline, Probe

DEEP = 0.3
"""Of a shape's thickness, how far it may end a step inside another. At 0.5 its centre crosses."""

CORE_DEEP = 0.1
"""The same, for the ball in its middle."""

SHALLOW, MAX_SHALLOW = 0.1, 0.004
"""Of its thickness, and in metres: how deep an impact leaves it, so that Bullet sees a contact."""

MAX_PIECES = 32


class Path(NamedTuple):
    """A body's way through one step: two poses in world space, with no scale."""

    start: TransformState
    end: TransformState

    @classmethod
    def of(cls, node: BulletRigidBodyNode, h: float) -> Self:
        """The last step's, as its velocities tell it."""
        end, spin, back = placement(node), node.get_angular_velocity(), LQuaternionf()
        if spin.length() * h > 1e-6:
            back.set_from_axis_angle_rad(-min(spin.length() * h, math.pi / 4), spin.normalized())
        place = end.get_pos() - node.get_linear_velocity() * h
        return cls(_pose(place, end.get_norm_quat() * back), end)

    @property
    def turn(self) -> float:
        """Radians."""
        between = self.start.get_norm_quat().conjugate() * self.end.get_norm_quat()
        return 2 * math.atan2(math.hypot(between[1], between[2], between[3]), abs(between[0]))

    @property
    def distance(self) -> float:
        return (self.end.get_pos() - self.start.get_pos()).length()

    def at(self, share: float) -> TransformState:
        if not 0 < share < 1:
            return self.end if share else self.start
        a, b = self.start.get_norm_quat(), self.end.get_norm_quat()
        rotation = LQuaternionf(a * (1 - share) + b * math.copysign(share, a.dot(b)))
        rotation.normalize()
        return _pose(self.start.get_pos() * (1 - share) + self.end.get_pos() * share, rotation)

    def seen_from(self, other: "Path") -> "Path":
        """As it would have been, had `other` stood at its end throughout."""
        return Path(other.end.compose(other.start.invert_compose(self.start)), self.end)


def placement(node: PandaNode, local: TransformState | None = None) -> TransformState:
    """In world space: now, or when it had that local transform."""
    path = NodePath.any_path(node)
    if local and path.has_parent():
        pose = path.get_parent().get_net_transform().compose(local)
    else:
        pose = local or path.get_net_transform()
    return pose if pose.has_identity_scale() else _pose(pose.get_pos(), pose.get_norm_quat())


def _pose(place: LVecBase3f, rotation: LQuaternionf) -> TransformState:
    return TransformState.make_pos_quat_scale(place, rotation, (1, 1, 1))


def least_share(outline: Outline, path: Path, overlap: float) -> float:
    """The share of `path` that a body can always go, if it starts `overlap` metres inside things.

    Backing off from a glancing hit may reach the start of the path. A body that stayed there would
    never touch, so no contact would ever turn it aside.
    """
    room = min(SHALLOW * outline.thickness, MAX_SHALLOW) - overlap
    return min(room / max(path.distance + path.turn * outline.radius, 1e-9), 1.0)


def time_of_impact(
    bullet: BulletWorld,
    node: BulletRigidBodyNode,
    outline: Outline,
    path: Path,
    counts: Callable[[PandaNode], bool],
) -> float:
    """The share of `path` after which a body overlaps what `counts`, or 1 if it never goes deep."""
    # Against a mesh, Bullet looks only where the shape would pass if it kept its last rotation.
    pieces = min(math.ceil(path.turn * outline.radius / outline.thickness + 1e-6), MAX_PIECES)
    hidden: list[tuple[PandaNode, CollideMask]] = []
    stops = blocks(bullet, node)

    def impact(probe: Probe, depth: float, low: float, high: float) -> float:
        """The share of the path at which a shape hits, looking from `low` to `high`."""
        start, end = (path.at(share).compose(probe.placement) for share in (low, high))
        _hide(node, hidden)
        while (hit := bullet.sweep_test_closest(probe.shape, start, end, ALL, depth)).has_hit():
            other, share = hit.get_node(), hit.get_hit_fraction()
            _unhide(hidden, 1)  # The filter reads its mask.
            if is_solid(other) and stops(other) and counts(other):
                frame = path.at(low + (high - low) * share).compose(probe.placement)
                own = frame.get_inverse().get_mat().xform_point(hit.get_hit_pos())
                moved = start.get_mat().xform_point(own) - end.get_mat().xform_point(own)
                if (closing := moved.dot(hit.get_hit_normal())) > 0:
                    excess = depth - min(SHALLOW * probe.thickness, MAX_SHALLOW)
                    _unhide(hidden)
                    return max(low + (high - low) * (share - max(excess, 0) / closing), 0.0)
            _hide(other, hidden)  # Bullet reports only the nearest hit.
            _hide(node, hidden)
        _unhide(hidden)
        return 1.0

    try:
        # A shape that starts deep, and spins, can slip past its own sweep. Its middle cannot.
        found = min(impact(core, CORE_DEEP * core.thickness, 0, 1) for core in outline.cores)
        for low, high in pairwise(piece / pieces for piece in range(pieces + 1)):
            for probe in outline.convex if low < found else ():
                found = min(found, impact(probe, DEEP * probe.thickness, low, high))
        return found
    finally:
        _unhide(hidden)


def _hide(node: PandaNode, hidden: list[tuple[PandaNode, CollideMask]]) -> None:
    hidden.append((node, CollideMask(node.get_into_collide_mask())))
    node.set_into_collide_mask(CollideMask.all_off())


def _unhide(hidden: list[tuple[PandaNode, CollideMask]], count: int | None = None) -> None:
    for _ in range(count or len(hidden)):
        node, mask = hidden.pop()
        node.set_into_collide_mask(mask)
