"""Gives pairs of bodies the friction and bounce that their materials' combine rules ask for.

Bullet multiplies a factor of each body. With one material, or one rule of "multiply", fixed factors
do that. Otherwise each moving body's factor is chosen before each step, to suit what it touches or
is about to: Bullet pairs bodies up a step before they meet.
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

LEAST_FACTOR = 0.3
"""Of a static body whose rule lets the other side raise the result: 0 times anything is 0."""

Node = BulletRigidBodyNode


class Materials(System):
    feature = Feature.RIGS

    def __init__(self, sim: Simulation) -> None:
        self._bullet = sim.bullet
        self._kinds = {
            "friction": _Factors(Node.get_friction, Node.set_friction, _load),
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
    """`need` ranks pairs, for a body that touches two materials at once can suit only one."""

    def __init__(
        self,
        read: Callable[[Node], float],
        write: Callable[[Node, float], None],
        need: Callable[[Any], float],
    ) -> None:
        self._read, self._write, self._need = read, write, need
        self._bodies: dict[Node, Coefficient] = {}
        self._written: dict[Node, float] = {}
        self.current = False
        """Whether these caches are up to date."""
        self._static: dict[Node, float] = {}
        self._moving: dict[Node, float] = {}
        """Empty unless materials are mixed. Each with its factor while it touches nothing."""

    def add(self, node: Node, coefficient: Coefficient) -> None:
        self._bodies[node], self._written[node], self.current = coefficient, self._read(node), False
        self._set(node, _own_factor(coefficient))

    def discard(self, node: Node) -> None:
        if self._bodies.pop(node, None):
            del self._written[node]
            self.current = False

    def update(self, bullet: BulletWorld) -> None:
        if not self.current:
            self._arrange()
        if not any(map(Node.is_active, self._moving)):
            return
        bodies, chosen = self._bodies, dict[Any, float]()
        pairs: list[Any] = [(m, m.get_node0(), m.get_node1()) for m in bullet.get_manifolds()]
        pairs = [pair for pair in pairs if pair[1] in bodies and pair[2] in bodies]
        for _, a, b in sorted(pairs, key=lambda pair: -self._need(pair[0])):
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

    def _arrange(self) -> None:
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
            self.discard(node)  # The game has set its own.
        elif node in self._bodies:
            self._write(node, factor)
            self._written[node] = self._read(node)


def _own_factor(coefficient: Coefficient) -> float:
    return math.sqrt(coefficient.against(coefficient))


def _static_factor(coefficient: Coefficient) -> float:
    return max(_own_factor(coefficient), LEAST_FACTOR)


def _load(manifold: BulletPersistentManifold) -> float:
    return sum(point.get_applied_impulse() for point in manifold.get_manifold_points())


def _relative_speed(manifold: Any) -> float:
    a, b = manifold.get_node0(), manifold.get_node1()
    return float((a.get_linear_velocity() - b.get_linear_velocity()).length())
