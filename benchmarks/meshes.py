"""Levels of triangles: what their contacts cost, against Bullet's own on the same mesh."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from panda3d import bullet
from panda3d.core import NodePath, PTA_int, PTA_LVecBase3f, TransformState

from benchmarks.timing import Timed, timed_bullet
from followrig import World
from followrig.base.spatial import Array

CELLS = 316
"""Along each side of the ground, which makes 199,712 triangles."""

BOXES, STEPS = 50, 240


def ground(side: float, height: float, cells: int = CELLS) -> bullet.BulletTriangleMeshShape:
    """Square cells of `side` metres, over waves that are `height` metres high and 20 cells long."""
    rows, columns = np.indices((cells + 1, cells + 1)) - cells / 2
    waves = height * np.sin(rows * np.pi / 10) * np.cos(columns * np.pi / 10)
    first = np.arange(rows.size).reshape(rows.shape)[:-1, :-1].reshape(-1, 1)
    quad = np.array([0, cells + 1, cells + 2, 0, cells + 2, 1])
    points, corners, mesh = PTA_LVecBase3f(), PTA_int(), bullet.BulletTriangleMesh()
    points.set_data(np.stack([rows * side, columns * side, waves], -1).astype("f4").tobytes())
    corners.set_data((first + quad).astype("i4").tobytes())
    mesh.add_array(points, corners)
    return bullet.BulletTriangleMeshShape(mesh, dynamic=False)


def sliding(side: float, height: float) -> Timed:
    """A step of boxes that slide over the ground, over that step in a bare BulletWorld."""
    shape, bare, root = ground(side, height), timed_bullet(), NodePath("bare")
    bare.set_gravity((0, 0, -9.81))

    def bare_step() -> None:
        bare.do_physics(1 / 120, 0)
        TransformState.garbage_collect()

    with World() as world:
        places = _fill(world.bullet, world.root, shape, side, height)
        _fill(bare, root, shape, side, height)
        costs = np.array([(_cost(world.step), _cost(bare_step)) for _ in range(STEPS)])
        heights = [body.get_transform().get_pos().z for body in world.bullet.get_rigid_bodies()]
        assert len(heights) > len(places) and min(heights) > -height - 0.01
    ours, plain = costs[STEPS // 4 :].mean(0)
    return Timed(ours / plain, ours)


def _cost(call: Callable[[], object]) -> float:
    start = time.process_time()
    call()
    return time.process_time() - start


def _fill(world: bullet.BulletWorld, root: NodePath, shape: Any, side: float, top: float) -> Array:
    """Attach the ground and the boxes. Returns where the boxes start."""
    level = bullet.BulletRigidBodyNode("ground")
    level.add_shape(shape)
    root.attach_new_node(level)
    world.attach(level)
    spacing, speed = min(side * CELLS / 12, 3.0), min(side * 20, 3.0)
    index = np.arange(BOXES)
    places = np.stack([index % 8 - 4.5, index // 8 - 3, 0 * index], 1) * spacing
    for number, (x, y, _) in enumerate(places.tolist()):
        box = bullet.BulletRigidBodyNode("box")
        box.add_shape(bullet.BulletBoxShape((0.2, 0.2, 0.2)))
        box.set_mass(1)
        box.set_friction(0.02)
        box.set_deactivation_enabled(False)
        root.attach_new_node(box).set_pos_hpr((x, y, top + 0.21), (7 * number, 0, 0))
        box.set_linear_velocity((speed, 0, 0))
        world.attach(box)
    return places
