"""Conveyors: static bodies with a velocity, which stay put and carry what touches them.

Bullet's solver reads the velocity only of a body that has a mass or is kinematic, and it moves only
bodies that are not flagged as static. So for the length of Bullet's step, a conveyor has both a
mass and that flag. Friction then drags its load along, in the same solve as everything else.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import compress

from panda3d.bullet import BulletRigidBodyNode
from panda3d.core import LVector3f

from followrig.bullet.bodies import Bodies
from followrig.bullet.contacts import Manifolds
from followrig.bullet.reading import is_dynamic, is_solid, squared_speeds, static_among
from followrig.bullet.surface_motion import is_conveyor

SOLVER_MASS = 1e20
"""Kilograms. It is so great that a conveyor adds nothing to a contact's inverse mass."""


class Conveyors:
    def __init__(self, bodies: Bodies, manifolds: Manifolds) -> None:
        self._bodies, self._manifolds = bodies, manifolds
        self.running: list[BulletRigidBodyNode] = []
        """A cache: the velocity of each body is all the state that there is."""
        self._static: list[BulletRigidBodyNode] = []
        self._newest = -1
        """The static bodies, and the id of the last body, when they were last looked at."""

    def find(self) -> None:
        """Call this whenever a static body's velocity may have been set."""
        attached, were_static, newest = self._bodies.attached, self._static, self._newest
        self._static, self._newest = static_among(attached), next(reversed(attached.values()), -1)
        if not squared_speeds(self._static):
            self.running = []
            return
        if self._static != were_static:
            # Bullet leaves a body its velocity when the game freezes it. That is not a conveyor.
            for node in set(self._static).difference(were_static):
                if attached[node] <= newest and is_conveyor(node):
                    node.set_linear_velocity(LVector3f())
                    node.set_angular_velocity(LVector3f())
        self.running = [n for n in self._static if squared_speeds([n]) and is_conveyor(n)]

    def reset(self) -> None:
        """Forget all bodies. The next `find` takes each velocity as it stands."""
        self.running, self._static, self._newest = [], [], -1

    def loads(self) -> list[BulletRigidBodyNode]:
        """The bodies to keep awake. Bullet would let them sleep on a slow belt."""
        self.running = [node for node in self.running if node in self._bodies.attached]
        graph = self._manifolds.graph()
        touches = (
            touch for node in filter(is_solid, self.running) for touch in graph.get(node, ())
        )
        return [other for other, _, _ in touches if is_dynamic(other)]

    @contextmanager
    def in_solver(self) -> Iterator[None]:
        """Bullet's step goes inside this."""
        factors = [LVector3f(node.get_linear_factor()) for node in self.running]
        asleep = [not node.is_active() for node in self.running]
        for node in self.running:
            node.set_mass(SOLVER_MASS)
            node.set_static(True)
            node.set_inertia((0, 0, 0))  # Panda3D takes zero for infinite.
            node.set_linear_factor((0, 0, 0))
            node.set_active(True, True)  # Bullet finds no contacts between two that sleep.
        try:
            yield
        finally:
            for node, factor in zip(self.running, factors, strict=True):
                node.set_mass(0)
                node.set_linear_factor(factor)
            for node in compress(self.running, asleep):
                node.set_active(False)
