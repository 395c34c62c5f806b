"""The contacts of one body with things that it cannot move, solved by sequential impulses."""

import math
from dataclasses import dataclass

from panda3d.bullet import BulletRigidBodyNode
from panda3d.core import LVector3f

from followrig.bullet.dynamics import spin_response

SWEEPS = 20
SOLVED = 1e-4
"""Metres a second. A sweep that changes no speed by more than this is the last."""


@dataclass(slots=True)
class _Row:
    """An impulse along one direction at one point."""

    way: LVector3f
    arm: LVector3f
    """The lever's cross product with `way`."""
    linear: LVector3f
    angular: LVector3f
    """What a unit of it adds to the body's velocity and spin."""
    mass: float
    speed: float
    """That the point should have along `way`."""
    impulse: float = 0.0


class ContactSolver:
    """Works on its own `velocity` and `spin`, which start as the body's.

    A `steady` body is as hard to turn about every axis as about its hardest. A free rod would spin
    about its length at a touch, but one that is held does not.
    """

    def __init__(self, node: BulletRigidBodyNode, *, steady: bool = False) -> None:
        self._node, self._steady = node, steady
        self.velocity, self.spin = node.get_linear_velocity(), node.get_angular_velocity()
        self._free = LVector3f(self.velocity), LVector3f(self.spin)
        self._contacts: list[tuple[float, list[_Row]]] = []

    def apply(self, lever: LVector3f, impulse: LVector3f) -> None:
        """An outside impulse. These come before any contact is added."""
        row = self._row(lever, impulse, 0.0)
        self.velocity += row.linear
        self.spin += row.angular
        self._free = LVector3f(self.velocity), LVector3f(self.spin)

    def add(
        self,
        lever: LVector3f,
        normal: LVector3f,
        ground: LVector3f,
        *,
        parting: float,
        friction: float,
        restitution: float,
    ) -> None:
        """A point that must leave a surface of velocity `ground` at `parting` m/s or more."""
        moving = self._free[0] + self._free[1].cross(lever) - ground
        closing = -moving.dot(normal)
        slip = moving + normal * closing
        slip = slip.normalized() if slip.length() > SOLVED else square_to(normal)
        ways = normal, slip, normal.cross(slip)
        rows = [self._row(lever, way, ground.dot(way)) for way in ways[: 3 if friction else 1]]
        rows[0].speed += parting + restitution * max(closing, 0.0)
        self._contacts.append((friction, rows))

    def solve(self) -> None:
        velocity, spin = self.velocity, self.spin  # changed in place
        for _ in range(SWEEPS):
            most = 0.0
            for friction, rows in self._contacts:
                low, high = 0.0, math.inf
                for row in rows:
                    short = row.speed - row.way.dot(velocity) - row.arm.dot(spin)
                    change = min(max(row.impulse + short * row.mass, low), high) - row.impulse
                    if change:
                        row.impulse += change
                        velocity += row.linear * change
                        spin += row.angular * change
                        most = max(most, abs(change) / row.mass)
                    # Friction across the slip gets what friction along it leaves.
                    if row is rows[0]:
                        high = friction * row.impulse
                    else:
                        high = math.sqrt(max(high**2 - row.impulse**2, 0.0))
                    low = -high
            if most < SOLVED:
                break

    @property
    def impulse(self) -> float:
        """The sum of those along the normals."""
        return sum(rows[0].impulse for _, rows in self._contacts)

    def _row(self, lever: LVector3f, way: LVector3f, speed: float) -> _Row:
        linear, arm = way * self._node.get_inv_mass(), lever.cross(way)
        linear.componentwise_mult(self._node.get_linear_factor())
        angular = spin_response(self._node, arm)
        if self._steady:
            angular = arm * min(self._node.get_inv_inertia_diag_local())
            angular.componentwise_mult(self._node.get_angular_factor())
        give = linear.dot(way) + angular.dot(arm)
        # Locks may leave a body no way to move along this row.
        movable = give > 1e-4 * self._node.get_inv_mass()
        return _Row(way, arm, linear, angular, 1 / give if movable else 0.0, speed)


def square_to(way: LVector3f) -> LVector3f:
    """Some unit vector that is square to a unit vector."""
    return way.cross((1, 0, 0) if abs(way.x) < 0.7 else (0, 1, 0)).normalized()
