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
        table = np.zeros((len(rows), len(self._nodes), 8))
        for row, loads in enumerate(rows):
            for node, force, torque, *stiffness in loads:
                table[row, self._nodes.index(node)] += *force, *torque, *stiffness
        self._wrenches = table[..., :6]
        mobility = np.array(list(map(_mobility, self._nodes))).reshape(-1, 6, 6)
        self._responses = np.einsum("bij,rbj->rbi", mobility, self._wrenches)
        lightness = mobility.diagonal(0, 1, 2).reshape(-1, 2, 3).max(2)
        self._shakes = table[..., 6:] * lightness * (h / SHAKE**2)
        self._start = np.array([(*velocity_of(n), *spin_of(n)) for n in self._nodes]).reshape(-1, 6)
        self._rest = np.array([*_rest_velocity(ropes, self._nodes), 0, 0, 0])
        self._lock_speeds = np.array([speed for _, speed in locks])
        """What each lock would have to take away, if the bodies began the step at rest."""
        if locks:
            gains = np.array([_acceleration(node) for node in self._nodes]).reshape(-1, 6) * h
            self._lock_speeds -= np.einsum("rbi,bi->r", self._wrenches[len(ropes) :], gains)

    def solve(self) -> bool:
        """Apply the impulses, and tell each rope its own. Returns whether there are any."""
        ropes, count, wrenches = self._ropes, len(self._ropes), self._wrenches
        impulses, responses, motion = np.zeros(len(wrenches)), self._responses, self._start
        holding = [not rope.winding for rope in ropes]
        before = self._heaviness(np.array([rope.solver.state.impulse for rope in ropes]))
        for attempt in range(ROUNDS):
            matrix = np.einsum("rbi,sbi->rs", wrenches, responses)
            rows = [self._row(rope, holds) for rope, holds in zip(ropes, holding, strict=True)]
            rows += [(speed, 0.0, -inf, inf) for speed in self._lock_speeds]
            change, compliance, low, high = np.array(rows).T
            if len(impulses) > count:
                change[count:] -= np.einsum("rbi,bi->r", wrenches[count:], motion)
            change += matrix @ impulses
            problem = matrix, compliance, SLACK * matrix.diagonal() + 1e-30, change, low, high
            found = solve_bounded(*(part[None] for part in problem), redundant=False)[0]
            off = np.abs(matrix @ (found - impulses)).max()
            if not off < inf or (off < CLOSE and (attempt or not found.any())):
                break
            impulses = found
            responses = self._responses / self._heaviness(np.abs(impulses))
            # Mass that a body gains was at rest, so it brings no energy with it.
            kept = np.minimum(before / self._heaviness(impulses[:count]), 1.0)
            motion = self._rest + (self._start - self._rest) * kept
            motion += np.einsum("r,rbi->bi", impulses, responses)
            self._set_motion(motion)
            for row, (rope, pull) in enumerate(zip(ropes, impulses.tolist(), strict=False)):
                winched = min(pull, rope.strongest_wound) if rope.winding else 0.0
                rope.solver.start_from(pull, winched)
                rope.measure_again()
                if not holding[row] and pull >= rope.strongest_wound:
                    holding[row] = rope.solver.excess(rope.reach) > CLOSE
        self.lock_impulses = impulses[count:].tolist()
        return bool(impulses.any())

    def _heaviness(self, impulses: Array) -> Array:
        """(bodies, 6): the factors on their masses under the first rows' impulses. See `SHAKE`."""
        shakes = np.einsum("r,rbk->bk", impulses, self._shakes[: len(impulses)])
        return np.asarray(np.maximum(shakes, 1.0).repeat(3, 1))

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
        for node, (x, y, z, *spin) in zip(self._nodes, motion.tolist(), strict=True):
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
