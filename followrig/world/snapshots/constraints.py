"""The order in which Bullet solves constraints. A whipping chain goes another way in another."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from panda3d.bullet import BulletConstraint

from followrig.base.spatial import Indices
from followrig.world.simulation import Simulation

Key = tuple[int, int, int]
"""The places of a constraint's two bodies, and how many of theirs were made before it."""


def read_order(sim: Simulation, places: Mapping[Any, int]) -> Indices:
    """(n, 3) keys. The game's own constraints are left out."""
    return np.array(list(_in_order(sim, places)), np.intp).reshape(-1, 3)


def put_in_order(sim: Simulation, nodes: Sequence[Any], order: Indices) -> None:
    """A joint that was mended has gone last."""
    present = _in_order(sim, {node: place for place, node in enumerate(nodes) if node})
    wanted = [(a, b, nth) for a, b, nth in order.tolist() if (a, b, nth) in present]
    if wanted != list(present):
        for key in wanted:  # All go first, since Bullet fills each gap with its last one.
            sim.bullet.remove(present[key])
        for key in wanted:
            sim.bullet.attach_constraint(present[key], sim.bodies.links[present[key]])


def _in_order(sim: Simulation, places: Mapping[Any, int]) -> dict[Key, BulletConstraint]:
    made, keys = Counter[tuple[int, int]](), {}
    for one in sim.bodies.links:
        pair = places.get(one.get_rigid_body_a(), -1), places.get(one.get_rigid_body_b(), -1)
        keys[one] = *pair, made[pair]
        made[pair] += 1
    return {keys[one]: one for one in sim.bullet.get_constraints() if one in keys}
