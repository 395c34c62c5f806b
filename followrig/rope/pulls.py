"""Solves one step's pulls of some ropes together, as if nothing touched their bodies."""

from math import inf, tau
from typing import Any, NamedTuple

import numpy as np
from panda3d.core import LVector3f

from followrig.base.spatial import Array
from followrig.base.vectors import ZERO, Vector, as_vector, cross, dot, norm
from followrig.bullet.dynamics import lever_arm, point_velocity
from followrig.bullet.reading import is_dynamic, mass_of, spin_of, velocity_of
from followrig.bullet.surface_motion import travels
from followrig.joints.bounded import solve_bounded
from followrig.joints.coupling import Coupling
from followrig.rope.hoist import Hoist

ROUNDS, CLOSE = 8, 1e-4
"""The solve is repeated, as each pull swings the other ropes, until none is off by so many m/s."""

SHAKE = np.array([1.0, 0.5])
"""Radians in a step. Tension shakes a light body from side to side, and about its knots. One that
would shake faster than these, which no step could follow, answers as if it were heavier."""

LEEWAY = 0.01
"""The share by which such a mass may be off."""

SLACK = 1e-9
"""The compliance of a rigid row, as a share of its inverse mass. Two may do the same work."""


class Wrench(NamedTuple):
    """What a row does to one body, for each newton."""

    node: Any
    force: Vector
    torque: Vector
    sideways: float = 0.0
    twisting: float = 0.0
    """The stiffness with which it brings the body back from a move aside, and from a turn."""


class Pulls:
    """A row for each rope, and then for each lock of the joints that pass their pull on.

    Each body has six numbers: three linear, and three angular.
    """

    def __init__(self, ropes: list[Hoist], joints: list[Coupling], h: float) -> None:
        self._ropes, self._h = ropes, h
        self.lock_impulses: list[float] = []
        locks = [lock for joint in joints for lock in _locks(joint)]
        rows = [*map(_rope_loads, ropes), *(loads for loads, _ in locks)]
        rows = [[load for load in loads if is_dynamic(load.node)] for loads in rows]
        self._nodes = list(dict.fromkeys(load.node for loads in rows for load in loads))
        tied = {end.node for rope in ropes for end in (rope.solver.body, rope.solver.anchor)}
        table = np.zeros((len(rows), len(self._nodes), 8))
        for row, loads in enumerate(rows):
            for node, force, torque, *stiffness in loads:
                table[row, self._nodes.index(node)] += *force, *torque, *stiffness
        table[:, [node not in tied for node in self._nodes], 6:] = 0  # The joints steady those.
        wrenches, flat = table[..., :6], (len(rows), -1)
        mobility = np.array(list(map(_mobility, self._nodes))).reshape(-1, 6, 6)
        self._wrenches = wrenches.reshape(flat)
        self._free = np.einsum("bij,rbj->rbi", mobility, wrenches).reshape(flat)
        lightness = mobility.diagonal(0, 1, 2).reshape(-1, 2, 3).max(2)
        self._shakes = (table[..., 6:] * lightness * (h / SHAKE**2)).repeat(3, 2).reshape(flat)
        self._start = np.array([x for n in self._nodes for x in (*velocity_of(n), *spin_of(n))])
        self._rest = np.array([*_rest_velocity(ropes, self._nodes), 0, 0, 0] * len(self._nodes))
        speeds = np.array([speed for _, speed in locks])
        if locks:
            gains = np.array([x * h for node in self._nodes for x in _acceleration(node)])
            speeds -= self._wrenches[len(ropes) :] @ gains
        self._locks = [(speed, 0.0, -inf, inf) for speed in speeds.tolist()]

    def solve(self) -> bool:
        """Apply the impulses, and tell each rope its own. Returns whether there are any."""
        ropes, count = self._ropes, len(self._ropes)
        holding, motion = [not rope.winding for rope in ropes], self._start
        impulses = np.zeros(len(self._wrenches))
        self._before = self._heaviness(np.array([rope.solver.state.impulse for rope in ropes]))
        self._weigh(self._before)
        for attempt in range(ROUNDS):
            rows = np.array(list(map(self._row, ropes, holding)) + self._locks).T
            # A rope's speed was measured with the bodies at `motion`.
            rows[0, :count] += self._wrenches[:count] @ motion
            found = self._solve_linear(rows)
            after = self._base + found @ self._responses
            off = np.abs(self._wrenches @ (after - motion)).max()
            if not off < inf or (off < CLOSE and (attempt or not found.any())):
                break
            impulses, motion = found, after
            self._set_motion(motion)
            for row, (rope, pull) in enumerate(zip(ropes, impulses.tolist(), strict=False)):
                winched = min(pull, rope.strongest_wound) if rope.winding else 0.0
                rope.solver.start_from(pull, winched)
                rope.measure_again()
                if not holding[row] and pull >= rope.strongest_wound:
                    holding[row] = rope.solver.excess(rope.reach) > CLOSE
        self.lock_impulses = impulses[count:].tolist()
        return bool(impulses.any())

    def _solve_linear(self, rows: Array) -> Array:
        """See `_row`. Here the speeds are those with all bodies at rest."""
        speeds, compliance, low, high = rows[:, None]
        for attempt in range(ROUNDS):
            slack, change = SLACK * self._matrix.diagonal() + 1e-30, speeds - self._base_speeds
            problem = self._matrix[None], compliance, slack[None], change, low, high
            found: Array = solve_bounded(*problem, redundant=False)[0]
            needed = self._heaviness(np.abs(found))
            if attempt == ROUNDS - 1 or np.abs(needed / self._heavier - 1).max() < LEEWAY:
                break
            self._weigh(needed)
        return found

    def _weigh(self, heavier: Array) -> None:
        """Take the bodies to be so many times heavier."""
        self._heavier, self._responses = heavier, self._free / heavier
        self._matrix = self._wrenches @ self._responses.T
        # What a body has gained was at rest, so it brings no energy with it.
        kept = np.minimum(self._before / heavier, 1.0)
        self._base = self._rest + (self._start - self._rest) * kept
        self._base_speeds = self._wrenches @ self._base

    def _heaviness(self, impulses: Array) -> Array:
        """The factors on the bodies' masses under the first rows' impulses: see `SHAKE`."""
        return np.asarray(np.maximum(impulses @ self._shakes[: len(impulses)], 1.0))

    def _row(self, rope: Hoist, holding: bool) -> tuple[float, float, float, float]:
        """The speed to take away, the compliance, and the least and the most impulse."""
        solver, h = rope.solver, self._h
        if rope.spring_mass:
            turn = tau * rope.bounce() * h
            if rope.stretch <= 0 or not turn:
                return 0.0, 0.0, 0.0, 0.0
            # As in `spring_pull`. A spring that is too stiff for a light end is partly implicit.
            stiffness = rope.spring_mass * turn * turn
            drag = 2 * rope.settings.damping_ratio * turn * rope.spring_mass
            drag = max(drag, stiffness - solver.mass, 1e-6 * stiffness)
            excess = solver.rate + rope.feed + stiffness * rope.stretch / h / drag
            return excess, 1 / drag, 0.0, rope.strongest
        if holding:
            least = rope.strongest_wound if rope.winding else 0.0
            return solver.excess(rope.reach), 0.0, least, rope.strongest
        return solver.excess(rope.wound_reach), 0.0, 0.0, rope.strongest_wound

    def _set_motion(self, motion: Array) -> None:
        for node, (x, y, z, *spin) in zip(self._nodes, motion.reshape(-1, 6).tolist(), strict=True):
            node.set_linear_velocity((x, y, z))
            node.set_angular_velocity(tuple(spin))


def _rest_velocity(ropes: list[Hoist], nodes: list[Any]) -> Vector:
    """That of what they hang from, or else of their centre of mass."""
    for rope in ropes:
        if not rope.solver.anchor.mass:
            return rope.solver.anchor.velocity
    momentum = sum((velocity_of(node) * mass_of(node) for node in nodes), ZERO)
    return momentum / sum(map(mass_of, nodes))


def _rope_loads(rope: Hoist) -> list[Wrench]:
    solver = rope.solver
    sideways, ends = 1 / max(solver.span, 0.01), (solver.body, solver.anchor)
    stiffness = [Wrench(end.node, ZERO, ZERO, sideways, norm(end.lever)) for end in ends]
    return [*(Wrench(*load) for load in solver.loads()), *stiffness]


def _locks(joint: Coupling) -> list[tuple[list[Wrench], float]]:
    """Each one's loads, and the speed at which a kinematic body would pull it apart."""
    frame, rows = joint.world_frames()[0], []
    ends = [(sign, body.node) for sign, body in zip((-1, 1), joint.bodies, strict=True) if body]
    levers = [lever_arm(node, frame.position) for _, node in ends]
    for axis in joint.locks:
        direction, loads, speed = as_vector(frame.axis(axis % 3)), [], 0.0
        for (sign, node), arm in zip(ends, levers, strict=True):
            push, lever = direction * sign, as_vector(arm)
            turns = axis >= 3
            loads.append(
                Wrench(node, ZERO, push)
                if turns
                else Wrench(node, push, cross(lever, push), 0.0, norm(lever))
            )
            if not is_dynamic(node) and travels(node):
                speed -= dot(push, spin_of(node) if turns else as_vector(point_velocity(node, arm)))
        rows.append((loads, speed))
    return rows


def _acceleration(node: Any) -> list[float]:
    pull = LVector3f(node.get_gravity() + node.get_total_force() * node.get_inv_mass())
    pull.componentwise_mult(node.get_linear_factor())
    return [*pull, 0.0, 0.0, 0.0]


def _mobility(node: Any) -> Array:
    """(6, 6): the change of a body's motion for each unit of impulse."""
    mobility = np.diag([*(node.get_linear_factor() * node.get_inv_mass()), 0, 0, 0])
    turning = np.asarray(node.get_inv_inertia_tensor_world())
    mobility[3:, 3:] = turning * np.asarray(node.get_angular_factor())[:, None]
    return mobility
