"""Gives pairs of bodies the friction and bounce that their materials' combine rules ask for.

Bullet always multiplies a factor of one body by a factor of the other. If all bodies have one
material, or all use the rule "multiply", fixed factors give the right products. Otherwise each
moving body's factor is chosen before each step, to suit what it touches. Bullet makes a manifold
for a pair a step before they meet, so the factor is ready for the first contact.
"""

import math
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

from panda3d.bullet import BulletPersistentManifold, BulletRigidBodyNode, BulletWorld

from followrig.bullet.bodies import Body
from followrig.formats.physics import Coefficient
from followrig.world.simulation import Simulation
from followrig.world.system import Feature, System

MIN_STATIC_FACTOR = 0.3
"""The least factor of a static body. At 0, no factor on the other body could raise the product."""

Node = BulletRigidBodyNode


class Materials(System):
    feature = Feature.RIGS

    def __init__(self, sim: Simulation) -> None:
        self._bullet = sim.bullet
        self._kinds = {
            "friction": _Factors(Node.get_friction, Node.set_friction, _impulse),
            "restitution": _Factors(Node.get_restitution, Node.set_restitution, _relative_speed),
        }

    def add(self, body: Body, kind: str, coefficient: Coefficient) -> None:
        self._kinds[kind].add(body.node, coefficient)
        body.depend(partial(self._kinds[kind].discard, body.node))

    def constrain(self) -> None:
        for factors in self._kinds.values():
            factors.update(self._bullet)

    def drop_caches(self) -> None:
        for factors in self._kinds.values():
            factors.current = False


class _Factors:
    """The friction factors, or the restitution factors, of all bodies that have a material.

    A body that touches two materials can suit only one: that of the pair with higher `priority`.
    """

    def __init__(
        self,
        read: Callable[[Node], float],
        write: Callable[[Node, float], None],
        priority: Callable[[Any], float],
    ) -> None:
        self._read, self._write, self._priority = read, write, priority
        self._bodies: dict[Node, Coefficient] = {}
        self._written: dict[Node, float] = {}
        self.current = False
        """Whether the two tables below are up to date."""
        self._static: dict[Node, float] = {}
        self._moving: dict[Node, float] = {}
        """Each moving body's factor while it touches nothing. Empty if fixed factors will do."""

    def add(self, node: Node, coefficient: Coefficient) -> None:
        self._bodies[node], self._written[node], self.current = coefficient, self._read(node), False
        self._set(node, _own_factor(coefficient))

    def discard(self, node: Node) -> None:
        if self._bodies.pop(node, None):
            del self._written[node]
            self.current = False

    def update(self, bullet: BulletWorld) -> None:
        if not self.current:
            self._rebuild()
        if not any(map(Node.is_active, self._moving)):
            return
        bodies, chosen = self._bodies, dict[Any, float]()
        pairs: list[Any] = [(m, m.get_node0(), m.get_node1()) for m in bullet.get_manifolds()]
        pairs = [pair for pair in pairs if pair[1] in bodies and pair[2] in bodies]
        for _, a, b in sorted(pairs, key=lambda pair: -self._priority(pair[0])):
            if b in self._static or b in chosen:
                a, b = b, a
            if b in self._moving and b not in chosen:
                wanted = bodies[a].against(bodies[b])
                given = self._static.get(a)
                if given is None:
                    given = chosen.setdefault(a, math.sqrt(wanted))
                chosen[b] = wanted / given if given else self._moving[b]
        for node, resting in self._moving.items():
            self._set(node, chosen.get(node, resting))

    def _rebuild(self) -> None:
        self.current, self._static, self._moving = True, {}, {}
        kinds = set(self._bodies.values())
        multiplied = {kind.rule == "multiply" for kind in kinds}
        if multiplied == {True} or (len(multiplied) == 1 == len({kind.value for kind in kinds})):
            for node, coefficient in list(self._bodies.items()):
                self._set(node, _own_factor(coefficient))
            return
        grounds = Counter(c for node, c in self._bodies.items() if not node.get_mass())
        for node, coefficient in list(self._bodies.items()):
            if not node.get_mass():
                self._static[node] = _static_factor(coefficient)
                self._set(node, self._static[node])
            elif grounds:
                ground = grounds.most_common(1)[0][0]
                self._moving[node] = coefficient.against(ground) / _static_factor(ground)
            else:
                self._moving[node] = _own_factor(coefficient)

    def _set(self, node: Node, factor: float) -> None:
        if node in self._bodies and self._read(node) != self._written[node]:
            self.discard(node)  # The game has set a value of its own, which is left alone.
        elif node in self._bodies:
            self._write(node, factor)
            self._written[node] = self._read(node)


def _own_factor(coefficient: Coefficient) -> float:
    return math.sqrt(coefficient.against(coefficient))


def _static_factor(coefficient: Coefficient) -> float:
    return max(_own_factor(coefficient), MIN_STATIC_FACTOR)


def _impulse(manifold: BulletPersistentManifold) -> float:
    return sum(point.get_applied_impulse() for point in manifold.get_manifold_points())


def _relative_speed(manifold: Any) -> float:
    a, b = manifold.get_node0(), manifold.get_node1()
    return float((a.get_linear_velocity() - b.get_linear_velocity()).length())
