"""Which bodies touch."""

from collections.abc import Collection, Container, Iterator, Sequence

import numpy as np
from panda3d.bullet import (
    BulletManifoldPoint,
    BulletRigidBodyNode,
    BulletWorld,
)
from panda3d.core import LVector3f, PandaNode

from followrig.base.spatial import Array, Flags, Indices
from followrig.bullet.bodies import Body
from followrig.bullet.queries import last_contact
from followrig.bullet.reading import (
    ContactGraph,
    Pair,
    Scanner,
    contact_graph,
    least_gap,
    with_both,
    with_either,
    with_points,
)
from followrig.bullet.worlds import make_bullet_world

TOUCH = 0.001
"""Metres. Surfaces this near touch, and deeper in than this they overlap."""

Touch = tuple[PandaNode, PandaNode, int, Sequence[BulletManifoldPoint]]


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
    hit, count = last_contact(bullet, a.node, b.node)
    if hit is None or count == 1:
        return np.inf if hit is None else hit.distance
    # Only a manifold tells the deepest of several contacts, so copies meet in a world of their own.
    scratch = make_bullet_world("bullet-filter-algorithm mask")
    for body in (a, b):
        copy = BulletRigidBodyNode("copy")
        for index, shape in enumerate(body.node.get_shapes()):
            copy.add_shape(shape, body.node.get_shape_transform(index))
        copy.set_transform(body.path.get_net_transform())
        scratch.attach(copy)
        copy.set_active(True, True)
    scratch.do_physics(1e-6, 0)
    return min([hit.distance, *map(least_gap, scratch.get_manifolds())])


class Manifolds:
    """Bullet's contacts as of its last step, scanned only once.

    Keep nothing from here beyond a phase: it points into Bullet, and removing a body frees it.
    """

    def __init__(self, bullet: BulletWorld) -> None:
        self._bullet = bullet
        self.hidden: Collection[PandaNode] = ()
        """The ghosts of `collision/writing/spares.py`. Their manifolds are empty between steps."""
        self.hidden_count = 0
        """How many manifolds those have."""
        self.overflow: list[Pair] = []
        """The last step's contacts with the level that did not fit their pair's own manifold."""
        self.forget()

    def forget(self) -> None:
        """Let go of every body."""
        self._count = -1
        self._graph: ContactGraph | None = None
        self.reset()

    def reset(self) -> None:
        """Bullet has stepped, or a manifold was cleared."""
        # What the last step did not use is dropped, or it would keep removed bodies alive.
        if self._count < 0:
            self._scanner = Scanner()
        if self._graph is None:
            self._graphed: tuple[list[Pair], ContactGraph] = [], {}
        self._count = -1
        self._all: list[Pair] = []
        self._pairs: list[Pair] | None = None
        self._graph = None

    @property
    def count(self) -> int:
        """Of the manifolds between bodies, whether or not they have points."""
        return self._bullet.get_num_manifolds() - self.hidden_count

    def all(self) -> list[Pair]:
        """Every manifold that Bullet has, even if it is empty or hidden."""
        # Only a step makes manifolds, so while their number stands none has been freed.
        if (count := self._bullet.get_num_manifolds()) != self._count:
            self._count, self._all = count, self._scanner.scan(self._bullet)
            self._pairs = self._graph = None
        return self._all

    def involving(self, nodes: Container[PandaNode]) -> list[Pair]:
        """Those of `all` that have either body among some nodes."""
        return with_either(self.all(), nodes)

    def among(self, nodes: Container[PandaNode]) -> list[Pair]:
        """Those of `all` that have both."""
        return with_both(self.all(), nodes)

    def pairs(self) -> list[Pair]:
        """The manifolds that have points. A compound body has one for each shape that touches."""
        everything = self.all()
        if self._pairs is None:
            self._pairs = with_points(everything) + self.overflow
        return self._pairs

    def graph(self) -> ContactGraph:
        """For searches that go outward from a few bodies."""
        pairs = self.pairs()
        if self._graph is None:
            if pairs != self._graphed[0]:
                self._graphed = pairs, contact_graph(pairs)
            self._graph = self._graphed[1]
        return self._graph

    def near(self) -> list[tuple[PandaNode, PandaNode]]:
        """The pairs that Bullet keeps a manifold for, whether or not it has points."""
        return [(a, b) for a, b, _ in self.all() + self.overflow if a not in self.hidden]

    def of(self, among: Container[PandaNode]) -> Iterator[Touch]:
        """The contacts of any of `among`: who, with whom, a sign, and the points.

        The sign turns Bullet's normals toward the first of the two.
        """
        for a, b, manifold in with_either(self.pairs(), among):
            if a in among:
                yield a, b, 1, manifold.get_manifold_points()
            if b in among:
                yield b, a, -1, manifold.get_manifold_points()


def applied_impulse(point: BulletManifoldPoint) -> LVector3f:
    """On the first body of the pair, friction included."""
    return (
        point.get_normal_world_on_b() * point.get_applied_impulse()
        + point.get_lateral_friction_dir1() * point.get_applied_impulse_lateral1()
        + point.get_lateral_friction_dir2() * point.get_applied_impulse_lateral2()
    )
