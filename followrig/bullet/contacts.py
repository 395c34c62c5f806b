"""Which bodies touch, and pairs that are told to pass through each other."""

from collections.abc import Callable, Container, Iterator

import numpy as np
from panda3d.bullet import BulletSphericalConstraint, BulletWorld
from panda3d.core import PandaNode

from followrig.base.spatial import Array, Flags, Indices
from followrig.bullet.bodies import Body

TOUCH = 0.001
"""Metres. Surfaces this near touch, and deeper in than this they overlap."""


def near_pairs(lows: Array, highs: Array, moves: Flags) -> Iterator[tuple[int, Indices]]:
    """Each of some (n, 3) boxes, with the others that it touches and that were not yet given.

    Two boxes that do not move are no pair. Bullet's own broad phase would not do: it learns where
    a body was put only at the next step.
    """
    if not len(lows):
        return
    axis = int(np.argmax(np.std(lows, axis=0)))
    order = np.argsort(lows[:, axis], kind="stable")
    lows, highs, moves = lows[order], highs[order] + TOUCH, moves[order]
    ends = np.searchsorted(lows[:, axis], highs[:, axis], "right").tolist()
    for first, end in enumerate(ends):
        if end > first + 1:
            rest = slice(first + 1, end)
            near = ((lows[rest] <= highs[first]) & (highs[rest] >= lows[first])).all(1)
            yield int(order[first]), order[rest][near & (moves[rest] | moves[first])]


def gap(bullet: BulletWorld, a: Body, b: Body) -> float:
    """Metres between two bodies: below 0 if they overlap, and infinite if they are not close."""
    contacts = bullet.contact_test_pair(a.node, b.node).get_contacts()
    return min(
        (contact.get_manifold_point().get_distance() for contact in contacts), default=np.inf
    )


def pushes(
    bullet: BulletWorld, among: Container[PandaNode]
) -> Iterator[tuple[PandaNode, PandaNode, Array, Array]]:
    """The last step's contacts that pushed any of `among`: who, by whom, where and which way."""
    for manifold in bullet.get_manifolds():  # The indexed getters leak.
        a, b = manifold.get_node0(), manifold.get_node1()
        if a in among or b in among:
            for point in manifold.get_manifold_points():
                if point.get_applied_impulse() > 0:
                    place = np.array(point.get_position_world_on_a())
                    normal = np.array(point.get_normal_world_on_b())
                    if a in among:
                        yield a, b, place, normal
                    if b in among:
                        yield b, a, place, -normal


def ignore_each_other(bullet: BulletWorld, a: Body, b: Body) -> Callable[[], None]:
    """Until either goes, or what this returns is called.

    Masks cannot single out a pair, but a constraint can, even one that is switched off.
    """
    constraint = BulletSphericalConstraint(a.node, b.node, (0, 0, 0), (0, 0, 0))
    constraint.set_enabled(False)
    constraint.set_debug_draw_size(0)
    bullet.attach_constraint(constraint, True)

    def release() -> None:
        if release in a.dependents or release in b.dependents:
            a.undepend(release)
            b.undepend(release)
            bullet.remove(constraint)

    a.depend(release)
    b.depend(release)
    return release
