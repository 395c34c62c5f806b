"""Bullet's contacts: it cannot save them, but it can be made to find them again.

Its solver starts from the last step's impulses. Without those, a stack sags and rocks for a moment.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import compress
from operator import ne

import numpy as np
from numpy.typing import NDArray
from panda3d.bullet import BulletConstraint, BulletManifoldPoint
from panda3d.core import LVector3f, NodePath, PandaNode

from followrig.bullet.reading import is_dynamic
from followrig.bullet.transfer import run
from followrig.world.simulation import Simulation
from followrig.world.snapshots.bodies import BodyTable

PRESS = 0.001
"""Metres. Bullet finds only points that overlap, and at rest some just fail to."""


def read_impulses(
    sim: Simulation, places: dict[PandaNode, int]
) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """Of each point that pushed: (2, n) the two bodies, and (4, n) its place and impulse."""
    pairs, points, squeezed = [], [], sim.level.squeezed
    for a, b, manifold in sim.manifolds.pairs():
        if a in places and b in places and _awake(a, b) and not (a in squeezed or b in squeezed):
            for point in manifold.get_manifold_points():
                if impulse := point.get_applied_impulse():
                    pairs.append(sorted((places[a], places[b])))
                    points.append((*point.get_position_world_on_a(), impulse))
    return np.array(pairs, np.int32).reshape(-1, 2).T, np.array(points, np.float32).reshape(-1, 4).T


def find_again(
    sim: Simulation,
    nodes: Sequence[PandaNode | None],
    impulses: tuple[NDArray[np.int32], NDArray[np.float32]],
) -> None:
    """With the bodies back in place. Only a step finds contacts and updates what rays see, so one
    is taken, and all else that it does is undone."""
    bullet, bodies = sim.bullet, list(sim.bodies.attached)
    table, poses = BodyTable.read(bodies), list(map(PandaNode.get_transform, bodies))
    controllers = bullet.get_characters()
    run(map(bullet.remove, controllers))  # Nothing could undo their fall.
    constraints = list(filter(BulletConstraint.is_enabled, bullet.get_constraints()))
    for constraint in constraints:
        constraint.set_enabled(False)
    _press_together(
        [(nodes[a], nodes[b]) for a, b in dict.fromkeys(map(tuple, impulses[0].T.tolist()))], sim.up
    )
    for body in bodies:
        body.set_active(True)  # Sleepers need their manifolds too, to be woken through.
    bullet.do_physics(sim.step_size, 0)
    sim.manifolds.reset()
    for constraint in constraints:
        constraint.set_enabled(True)
    moved = list(map(ne, map(PandaNode.get_transform, bodies), poses))
    run(map(PandaNode.set_transform, compress(bodies, moved), compress(poses, moved)))
    run(map(bullet.attach, controllers))
    table.set_going(bodies)

    saved: dict[frozenset[PandaNode | None], list[list[float]]] = {}
    for (a, b), point in zip(impulses[0].T.tolist(), impulses[1].T.tolist(), strict=True):
        saved.setdefault(frozenset((nodes[a], nodes[b])), []).append(point)
    found: dict[frozenset[PandaNode | None], list[BulletManifoldPoint]] = {}
    for a, b, manifold in sim.manifolds.pairs():
        if frozenset((a, b)) in saved:
            found.setdefault(frozenset((a, b)), []).extend(manifold.get_manifold_points())
        elif _awake(a, b):
            manifold.clear_manifold()
    sim.manifolds.reset()
    for pair, points in found.items():
        places, shares = [tuple(p.get_position_world_on_a()) for p in points], [0.0] * len(points)
        for *place, impulse in saved[pair]:
            shares[min(range(len(places)), key=lambda i: math.dist(places[i], place))] += impulse
        for point, share in zip(points, shares, strict=True):
            point.set_applied_impulse(share)


def _awake(*nodes: PandaNode) -> bool:
    return any(is_dynamic(node) and node.is_active() for node in nodes)


def _press_together(pairs: list[tuple[PandaNode | None, ...]], up: LVector3f) -> None:
    """Sink each body a little farther than all that it rests on."""
    top, under = NodePath(), defaultdict[PandaNode, list[PandaNode]](list)
    for a, b in pairs:
        if a and b:
            under[a].append(b)
            under[b].append(a)
    paths = [NodePath.any_path(node) for node in under if is_dynamic(node)]
    depths: dict[PandaNode, float] = {}
    for path in sorted(paths, key=lambda path: path.get_pos(top).dot(up)):
        depth = PRESS + max(depths.get(other, 0.0) for other in under[path.node()])
        depths[path.node()] = depth
        path.set_pos(top, path.get_pos(top) - up * depth)
