"""The contacts of one body with things that it cannot move, solved by sequential impulses."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from panda3d.bullet import BulletRigidBodyNode
from panda3d.core import LVecBase3f, LVector3f, NodePath

SWEEPS = 20
SOLVED = 1e-4
"""Metres a second. A sweep that changes no speed by more than this is the last."""


_AXES = LVector3f(1, 0, 0), LVector3f(0, 1, 0), LVector3f(0, 0, 1)


class Grip(NamedTuple):
    """Six velocity motors on a body, as Bullet's solver had them: along, then about, world axes."""

    lever: LVector3f
    """From the centre of mass to where they act."""
    speed: Sequence[float]
    most: Sequence[float]
    """Impulse, either way."""
    softness: Sequence[float]
    inertia: LVecBase3f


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
    """Works on its own `velocity` and `spin`, which start as the body's."""

    def __init__(self, node: BulletRigidBodyNode, inertia: LVecBase3f) -> None:
        self._node, self._inertia = node, inertia
        self._turn = NodePath.any_path(node).get_quat(NodePath())
        self._give = LVecBase3f(*(1 / moment if moment else 0.0 for moment in inertia))
        self._motors: list[tuple[_Row, float, float]] = []
        self.velocity, self.spin = node.get_linear_velocity(), node.get_angular_velocity()
        self._free = LVector3f(self.velocity), LVector3f(self.spin)
        self._contacts: list[tuple[float, list[_Row]]] = []

    def apply(self, lever: LVector3f, impulse: LVector3f) -> None:
        """An outside impulse. These come before any contact is added."""
        row = self._row(impulse, lever.cross(impulse), 0.0)
        self.velocity += row.linear
        self.spin += row.angular
        self._free = LVector3f(self.velocity), LVector3f(self.spin)

    def hold(self, grip: Grip, velocity: LVector3f, spin: LVector3f) -> None:
        """Let motors answer the new contacts. Without them, it would have had these velocities."""
        lever, gained = grip.lever, self._turn.conjugate().xform(self.spin - spin)
        gained.componentwise_mult(self._inertia)
        push = (self.velocity - velocity) * self._node.get_mass()
        used = *push, *(self._turn.xform(gained) - lever.cross(push))
        ways = [(axis, lever.cross(axis)) for axis in _AXES] + [(LVector3f(), a) for a in _AXES]
        for axis, (way, arm) in enumerate(ways):
            row, most = self._row(way, arm, grip.speed[axis]), grip.most[axis]
            row.impulse = min(max(used[axis], -most), most)
            if row.mass:
                self._motors.append((row, most, grip.softness[axis]))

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
        rows = [self._row(w, lever.cross(w), ground.dot(w)) for w in ways[: 3 if friction else 1]]
        rows[0].speed += parting + restitution * max(closing, 0.0)
        self._contacts.append((friction, rows))

    def solve(self) -> None:
        velocity, spin = self.velocity, self.spin  # changed in place
        for _ in range(SWEEPS):
            most = 0.0
            for row, bound, softness in self._motors:
                short = row.speed - row.way.dot(velocity) - row.arm.dot(spin)
                wanted = row.impulse * (1 - softness) + short * row.mass
                if change := min(max(wanted, -bound), bound) - row.impulse:
                    row.impulse += change
                    velocity += row.linear * change
                    spin += row.angular * change
                    most = max(most, abs(change) / row.mass)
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

    def _row(self, way: LVector3f, arm: LVector3f, speed: float) -> _Row:
        linear = way * self._node.get_inv_mass()
        linear.componentwise_mult(self._node.get_linear_factor())
        own = self._turn.conjugate().xform(arm)
        own.componentwise_mult(self._give)
        angular = LVector3f(self._turn.xform(own))
        angular.componentwise_mult(self._node.get_angular_factor())
        give = linear.dot(way) + angular.dot(arm)
        # Locks may leave a body no way to move along this row.
        movable = give > 1e-4 * self._node.get_inv_mass()
        return _Row(way, arm, linear, angular, 1 / give if movable else 0.0, speed)


def square_to(way: LVector3f) -> LVector3f:
    """Some unit vector that is square to a unit vector."""
    return way.cross((1, 0, 0) if abs(way.x) < 0.7 else (0, 1, 0)).normalized()
