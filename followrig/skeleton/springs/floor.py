"""The floor under a group of chains, as a plane."""

from panda3d.core import LPoint3f, PandaNode

from followrig.base.vectors import Vector, as_vector, distance, height_over
from followrig.bullet.queries import is_rigid, ray
from followrig.bullet.reading import is_dynamic
from followrig.skeleton.joint_array import JointArray
from followrig.skeleton.springs.group import NO_FLOOR, Group
from followrig.skeleton.springs.solver import Solver
from followrig.world.simulation import Simulation

WAIT = 0.125
"""Seconds between looks for a floor that no tip can reach so soon, or that a sleeper lies on."""
NEAR, RAY = 0.1, 2.0
"""Sizes."""
RISE, TILT = 2e-4, 5e-3
"""Sizes and radians. Bullet's rays are not exact, and a shivering floor allows no sleep."""


def lay_floor(
    sim: Simulation, group: Group, solver: Solver, before: JointArray, after: JointArray
) -> None:
    """Cast a ray down through the middle of a group's tips, from as high as its highest root."""
    state, up, size = group.state.group, as_vector(sim.up), solver.size(after)
    point, normal = map(as_vector, state.floor[..., 0].tolist())
    near = not group.asleep and solver.clearance(point, normal, up, WAIT) < NEAR * size
    if group.finds_floor and (near or state.floor_due[0] <= sim.time):
        start = solver.overhead(before, after, up)
        found = _cast(sim, start, start - up * (RAY * size))
        state.floor_due[0] = sim.time + WAIT
        risen = abs(height_over(found[0], point, normal)) > RISE * size
        if risen or distance(found[1], normal) > TILT:
            point, normal = found
            state.floor[..., 0] = tuple(point), tuple(normal)
            group.wake()
    solver.floor.lay(point, normal)


def _cast(sim: Simulation, start: Vector, end: Vector) -> tuple[Vector, Vector]:
    """Loose bodies, such as a ragdoll's or a walker's, are no floor."""

    def is_floor(node: PandaNode) -> bool:
        return is_rigid(node) and (not is_dynamic(node) or sim.bodies.find(node) in sim.followers)

    hit = ray(sim.bullet, LPoint3f(*start), LPoint3f(*end), accept=is_floor)
    point, normal = (hit.point, hit.normal) if hit else NO_FLOOR
    return as_vector(point), as_vector(normal)
