"""The floor under each group of chains, as a plane."""

from collections.abc import Sequence

import numpy as np
from panda3d.core import LPoint3f, PandaNode

from followrig.base.spatial import Array, Indices
from followrig.bullet.queries import is_dynamic, is_rigid, ray
from followrig.skeleton.springs.group import NO_FLOOR, REST_TIME, Group, SpringGroupState
from followrig.skeleton.springs.solver import Solver, Step
from followrig.world.simulation import Simulation

WAIT = 0.125
"""Seconds between looks for a floor that no tip can reach so soon, or that a sleeper lies on."""
NEAR, RAY = 0.1, 2.0
"""Sizes."""
RISE, TILT = 2e-4, 5e-3
"""Sizes and radians. Bullet's rays are not exact, and a shivering floor allows no sleep."""


def find_floors(
    sim: Simulation,
    groups: Sequence[Group],
    state: SpringGroupState,
    own: Indices,
    solver: Solver,
    step: Step,
    sizes: Array,
) -> None:
    """Cast a ray down through the middle of a group's tips, from as high as its highest root."""
    bones, up = solver.state, np.array(tuple(sim.up))
    counts = np.diff([*solver.starts, bones.tip.shape[-1]])
    point, normal = np.repeat(state.floor[..., own], counts, -1)
    heights = ((bones.tip - point) * normal).sum(0) + np.minimum(
        up @ bones.keyed_velocity, 0
    ) * WAIT
    near = np.minimum.reduceat(heights, solver.starts) < NEAR * sizes
    due = near & (state.quiet[own] < REST_TIME) | (state.floor_due[own] <= sim.time)
    if not due.any():
        return
    before, roots = (frames[3].take(solver.roots, -1) for frames in (step.before, step.frames))
    middles = np.add.reduceat(bones.tip + roots - before, solver.starts, 1) / counts
    tops = np.maximum.reduceat(up @ roots, solver.starts)
    starts = middles + up[:, None] * (tops - up @ middles)
    rays = np.stack([starts, starts - up[:, None] * RAY * sizes]).transpose(2, 0, 1)[due].tolist()
    own = own[due]
    casts = zip(own.tolist(), rays, strict=True)
    found = np.array([_cast(sim, groups[number], *ends) for number, ends in casts]).transpose(
        1, 2, 0
    )
    point, normal = state.floor[..., own]
    risen = np.abs(((found[0] - point) * normal).sum(0)) > RISE * sizes[due]
    changed = risen | (np.abs(found[1] - normal).max(0) > TILT)
    state.floor[..., own[changed]], state.quiet[own[changed]] = found[..., changed], 0
    state.floor_due[own] = sim.time + WAIT


def _cast(
    sim: Simulation, group: Group, start: list[float], end: list[float]
) -> Sequence[Sequence[float]]:
    """Loose bodies, such as a ragdoll's or a walker's, are no floor."""

    def is_floor(node: PandaNode) -> bool:
        return is_rigid(node) and (not is_dynamic(node) or sim.bodies.find(node) in sim.followers)

    ends = LPoint3f(*start), LPoint3f(*end)
    hit = group.finds_floor and ray(sim.bullet, *ends, accept=is_floor)
    return (tuple(hit.point), tuple(hit.normal)) if hit else NO_FLOOR
