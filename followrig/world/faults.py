"""Bodies that Bullet cannot simulate: those that are not finite, and those that are too heavy."""

import math
from collections.abc import Callable, Collection, Iterable
from itertools import chain

from panda3d.bullet import BulletRigidBodyNode, BulletWorld
from panda3d.core import LVector3f, NodePath

from followrig.bullet.bodies import Bodies
from followrig.bullet.reading import (
    heavier_among,
    is_dynamic,
    squared_loads,
    squared_speeds,
    total_inverse_mass,
)
from followrig.bullet.transfer import MOTION
from followrig.bullet.versions import HIDES_BAD_SPIN

MAX_MASS = 8e6
"""Kilograms. Bullet takes an inverse mass under 1.2e-7 for none, and then solves no contact."""

MAX_SPEED = 1e6
"""m/s or rad/s. Bullet stops simulating, in silence, a body that goes some 1,000 km in a step."""


def too_heavy(name: str, mass: float) -> str:
    return (
        f"the body {name!r} has a mass of {mass:g} kg. Above {MAX_MASS:g} kg Bullet may let it "
        "pass through static bodies: make it lighter, or static"
    )


class Faults:
    def __init__(self, bullet: BulletWorld, bodies: Bodies, warn: Callable[[str], None]) -> None:
        self._bullet, self._bodies, self._warn = bullet, bodies, warn
        self._changes = -1
        self.heavy: set[float] = set()
        """The ids of the bodies that have been warned of."""

    def check_motion(self, awake: list[BulletRigidBodyNode]) -> None:
        """After user code. In the step, NaN would spread to all that touches or is joined to it.

        A body that is far from all others can wait for `contain`.
        """
        bullet, known, self._changes = self._bullet, self._changes, self._bodies.changes
        if bullet.get_num_manifolds():
            self._warn_if_heavy(heavier_among(awake, MAX_MASS))
        crowded = 4 * bullet.get_num_manifolds() > len(awake) or bullet.get_num_constraints()
        bad_spin = HIDES_BAD_SPIN and not squared_speeds(awake) < MAX_SPEED**2
        if not (crowded or bad_spin) and known == self._changes:
            near = (node for m in bullet.get_manifolds() for node in (m.get_node0(), m.get_node1()))
            awake = list(filter(is_dynamic, dict.fromkeys(near)))
        self.check(awake)

    def check(self, nodes: list[BulletRigidBodyNode]) -> bool:
        """Set aside those that are not finite, and say if there were any."""
        if total_inverse_mass(nodes) + squared_speeds(nodes) + squared_loads(nodes) < MAX_SPEED**2:
            return False
        self._set_aside(faulty := [node for node in nodes if _runaway(node) or not _sound(node)])
        return bool(faulty)

    def contain(self, suspects: Iterable[BulletRigidBodyNode]) -> bool:
        """After Bullet's step: deal with those that are not finite, and say if there were any.

        Panda3D refuses such a pose, so each NodePath still has the last good one.
        """
        struck = [node for node in suspects if _runaway(node)]
        if not struck:
            return False
        causes = [node for node in struck if not _sound(node)] or struck
        for manifold in self._bullet.get_manifolds():
            if manifold.get_node0() in struck or manifold.get_node1() in struck:
                manifold.clear_manifold()
        for node in struck:
            _stop(node)
        self._set_aside(causes)
        return True

    def _warn_if_heavy(self, heavy: list[BulletRigidBodyNode]) -> None:
        for node in filter(is_dynamic, heavy):
            if (id := self._bodies.order(node)) not in self.heavy:
                self.heavy.add(id)
                self._warn(too_heavy(node.get_name(), node.get_mass()))

    def _set_aside(self, nodes: Collection[BulletRigidBodyNode]) -> None:
        if nodes:
            self._bodies.withdraw(nodes)
            for node in nodes:
                _stop(node)
            names = ", ".join(str(NodePath.any_path(node)) for node in nodes)
            self._warn(
                f"the motion of {names} is not finite (NaN): it is set aside where it last was, "
                "out of the simulation. Check the velocity, force or mass that it was given"
            )


def _runaway(node: BulletRigidBodyNode) -> bool:
    speed = node.get_linear_velocity().length()
    return not (speed < MAX_SPEED and all(math.isfinite(g(node).length_squared()) for g in MOTION))


def _sound(node: BulletRigidBodyNode) -> bool:
    vectors = node.get_inv_inertia_diag_local(), node.get_gravity()
    numbers = node.get_inv_mass(), node.get_linear_damping(), node.get_angular_damping()
    return all(map(math.isfinite, chain(numbers, *vectors, [node.get_friction()])))


def _stop(node: BulletRigidBodyNode) -> None:
    node.clear_forces()
    node.set_linear_velocity(LVector3f())
    node.set_angular_velocity(LVector3f())
    if not node.is_active():
        node.set_active(False, True)  # Only this ends Bullet's "disable simulation".
    node.set_transform_dirty()  # Bullet takes the NodePath's pose, and wakes the body.
