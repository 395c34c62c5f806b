"""Which bodies touch."""

from collections.abc import Container, Iterator, Sequence
from itertools import compress

import numpy as np
from panda3d.bullet import BulletManifoldPoint, BulletPersistentManifold, BulletWorld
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


def manifolds(
    bullet: BulletWorld, among: Container[PandaNode]
) -> Iterator[tuple[PandaNode, PandaNode, int, Sequence[BulletManifoldPoint]]]:
    """The last step's contacts of any of `among`: who, with whom, a sign, and the points.

    The sign turns Bullet's normals toward the first of the two. The points last for a step.
    """
    found = bullet.get_manifolds()  # The indexed getters leak.
    for manifold in compress(found, map(BulletPersistentManifold.get_num_manifold_points, found)):
        a, b = manifold.get_node0(), manifold.get_node1()
        if a in among:
            yield a, b, 1, manifold.get_manifold_points()
        if b in among:
            yield b, a, -1, manifold.get_manifold_points()
