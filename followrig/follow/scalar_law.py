"""A shortcut for a few followers in free motion.

For one follower, numpy's fixed cost is more than Bullet's step for a hundred bodies. So while a
few are cruising (see `law.solve`), that one case of the law is worked out with Panda3D's vectors.
The moment that any strays, the step goes back to the arrays, which handle everything.
"""

import math
from itertools import starmap
from typing import Any

from panda3d.bullet import BulletRigidBodyNode
from panda3d.core import LQuaternionf, LVecBase3f, LVector3f, NodePath

from followrig.base.spatial import Array
from followrig.kernel.drive_table import Features, Rows

MOST = 6
"""Beyond this many followers the arrays are faster."""


class _Cruiser:
    """One column of the table, as Python values."""

    def __init__(
        self, path: "NodePath[Any]", column: int, rows: Rows, uses: Features, place: int
    ) -> None:
        def numbers(field: Array) -> list[float]:
            return list(field[..., place].ravel().tolist())

        def vectors(field: Array) -> list[LVector3f]:
            return [LVector3f(*half) for half in field[..., place].tolist()]

        self.path, self.column = path, column
        self.node: BulletRigidBodyNode = path.node()
        self.pull, self.drag = numbers(rows.pull)[0], numbers(rows.drag)[0]
        self.feed, self.kept = numbers(rows.feed)[0], numbers(rows.kept)
        self.bounds = [numbers(uses.cruise[:, half]) for half in (0, 1)]
        self.weight, self.fall = vectors(uses.weight), vectors(rows.fall)
        self.fed, self.expected = vectors(rows.fed), vectors(rows.expected)
        self.offset = vectors(rows.offset)[0] if uses.offsets else None
        self.moments = vectors(rows.inertia)[1] if uses.uneven_inertia else None

    def plan(self, target: list[list[float]], h: float) -> list[tuple[Any, ...]] | None:
        """For each half: the velocity to set, the one fed, and the one expected. None if astray."""
        node = self.node
        state = node.get_transform()
        if self.path.get_net_transform() != state:
            return None
        x, y, z, origin, move, turn = starmap(LVector3f, target)
        rotation = state.get_norm_quat()
        velocity = node.get_linear_velocity(), node.get_angular_velocity()
        fed = [move * self.feed, turn * self.feed]
        right, forward, up = rotation.get_right(), rotation.get_forward(), rotation.get_up()
        sine = (right.cross(x) + forward.cross(y) + up.cross(z)) * 0.5
        size = sine.length()
        if size > 0.5 or right.dot(x) < 0 or up.dot(z) < 0:
            return None
        gap = [origin - state.get_pos(), sine * (math.asin(size) / size if size else 1)]
        if self.offset is not None:
            arm = rotation.xform(self.offset)
            swung = _turned(arm, (velocity[1] + fed[1] - self.fed[1]) * h)
            gap[0] -= swung
            fed[0] -= (swung - arm) / h

        plans = []
        for half, now in enumerate(velocity):
            error, slip = gap[half] - fed[half] * h, now - self.fed[half]
            most = self.bounds[half]
            if not (
                error.length_squared() <= most[0]
                and slip.length_squared() <= most[1]
                and (now - self.expected[half]).length_squared() <= most[2]
                and (fed[half] - self.fed[half]).length_squared() <= most[3]
                and fed[half].length_squared() <= most[4]
            ):
                return None
            reached = fed[half] + slip * (1 - self.drag) + error * self.pull - self.weight[half]
            before = reached
            if half and self.moments is not None:
                before = reached - _gyration(self.moments, rotation, now) * h
            plans.append((before / self.kept[half], fed[half], reached + self.fall[half]))
        return plans


def _gyration(moments: LVector3f, rotation: LQuaternionf, spin: LVector3f) -> LVecBase3f:
    """Euler's equations: the angular acceleration of a free body."""
    (a, b, c), (x, y, z) = moments, rotation.conjugate().xform(spin)
    return rotation.xform(LVector3f((b - c) * y * z / a, (c - a) * z * x / b, (a - b) * x * y / c))


def _turned(vector: LVecBase3f, turn: LVector3f) -> LVecBase3f:
    angle = turn.length() + 1e-30
    rotation = LQuaternionf(math.cos(angle / 2), turn * (math.sin(angle / 2) / angle))
    return rotation.xform(vector)


class Few:
    def __init__(
        self, paths: list[NodePath], columns: list[int], rows: Rows, uses: Features
    ) -> None:
        self._rows = rows
        self._cruisers = [_Cruiser(p, columns[i], rows, uses, i) for i, p in enumerate(paths)]

    @staticmethod
    def suits(count: int, uses: Features) -> bool:
        return count <= MOST and not (uses.gains or uses.dead_zones or uses.classic)

    def drive(self, motion: Array, h: float) -> bool:
        """Set every velocity and say so, or change nothing."""
        plans = []
        for cruiser in self._cruisers:
            plan = cruiser.plan(motion[:, :, cruiser.column].tolist(), h)
            if plan is None:
                return False
            plans.append(plan)
        for cruiser, (linear, angular) in zip(self._cruisers, plans, strict=True):
            cruiser.node.set_linear_velocity(linear[0])
            cruiser.node.set_angular_velocity(angular[0])
            cruiser.fed, cruiser.expected = [linear[1], angular[1]], [linear[2], angular[2]]
        return True

    def resting(self) -> bool:
        """Whether any has a still target, and so might sleep."""
        return any(c.fed[0].length() + c.fed[1].length() < 1e-5 for c in self._cruisers)

    def hand_back(self) -> None:
        """Put the running state back in the table."""
        for place, cruiser in enumerate(self._cruisers):
            self._rows.fed[..., place] = [tuple(half) for half in cruiser.fed]
            self._rows.expected[..., place] = [tuple(half) for half in cruiser.expected]
