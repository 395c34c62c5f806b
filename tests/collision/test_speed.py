"""Fast bodies: they are stopped by what is in their way and by nothing else, and bounce truly."""

import numpy as np
import pytest
from panda3d import bullet
from support.levels import (
    CUBE,
    KINDS,
    add,
    add_level,
    box_triangles,
    hull,
    launch,
    random_shape,
    terrain,
)
from support.scenes import G, position, run, velocity

from followrig import World

SOLIDS = {
    "box": lambda half: bullet.BulletBoxShape(half),
    "hull": lambda half: hull(CUBE * np.subtract(half, 0.002)),
}
rates = pytest.mark.parametrize("rate", [60, 120])
forms = pytest.mark.parametrize("form", ["box", "hull", "mesh"])


def block(world, form, half, at=(0, 0, 0)):
    if form == "mesh":
        return add_level(world, box_triangles(half), at=at)
    return add(world, SOLIDS[form](half), at, mass=0, friction=1)


@rates
@forms
@pytest.mark.parametrize("start", [0.12, 2])
def test_fast_balls_do_not_pass_a_thin_wall_even_in_their_first_step(rate, form, start):
    with World(rate=rate) as world:
        block(world, form, (0.05, 9, 9))
        places = [(-start - i / 40, i * 0.3 - 3, 0) for i in range(20)]
        balls = [add(world, bullet.BulletSphereShape(0.05), place) for place in places]
        speeds = []
        world.on_contact.connect(lambda _, hit: speeds.append(hit.speed))
        for ball in balls:
            launch(ball, (60, 0, 0))
        assert run(world, 0.2, lambda: [ball.get_x() for ball in balls]).max() < -0.099
        assert speeds == pytest.approx([60] * 20, rel=0.01)


@rates
@forms
@pytest.mark.parametrize("kind", ["ball", "box", "capsule", "cylinder"])
def test_a_near_miss_is_not_stopped(rate, form, kind):
    shape = {
        "ball": bullet.BulletSphereShape(0.05),
        "box": bullet.BulletBoxShape(0.05),
        "capsule": bullet.BulletCapsuleShape(0.05, 0.2, bullet.Y_up),
        "cylinder": bullet.BulletCylinderShape(0.05, 0.2, bullet.Y_up),
    }[kind]
    with World(rate=rate, gravity=(0, 0, 0)) as world:
        block(world, form, (0.2, 20, 1), (-0.2, 0, -1))  # with an edge along the Y axis
        shots = []
        for index, angle in enumerate(np.radians(np.linspace(0, 90, 30))):
            way, clear = np.array([np.cos(angle), 0, -np.sin(angle)]), np.sin(angle) + np.cos(angle)
            beside = np.array([-way[2], 0, way[0]]) * (
                0.005 + 0.05 * (clear if kind == "box" else 1)
            )
            place = beside - way * (1 + index / 60) + (0, index - 15, 0)
            shots.append((add(world, shape, place), way * 30))
            launch(*shots[-1])
        run(world, 0.1)
        assert max(np.abs(velocity(body) - shot).max() for body, shot in shots) < 0.01


def thrown_through(seed, rate):
    """How many of 49 that are thrown down at 30 m/s end up under rough ground."""
    random = np.random.default_rng(seed)
    with World(rate=rate) as world:
        add_level(world, terrain(60, 1, lambda x, y: random.uniform(-0.25, 0.25, x.shape)))
        bodies = []
        for x, y in np.ndindex(7, 7):
            shapes, _ = random_shape(random, KINDS[x], random.uniform(0.02, 0.3))
            bodies.append(add(world, shapes, (2 * x - 6, 2 * y - 6, 2), random.uniform(0, 90, 3)))
            launch(bodies[-1], (*random.uniform(-8, 8, 2), -30), random.uniform(-15, 15, 3))
        run(world, 0.6)
        return sum(body.get_z() < -0.3 for body in bodies)


@pytest.mark.sweep(1)
@rates
@pytest.mark.parametrize("seeds", [range(2), pytest.param(range(2, 32), marks=pytest.mark.slow)])
def test_what_is_thrown_at_rough_ground_stays_on_top(rate, seeds):
    assert sum(thrown_through(seed, rate) for seed in seeds) <= 0.002 * 49 * len(seeds)


@pytest.mark.sweep(2)
@rates
@pytest.mark.parametrize("form", ["box", "hull", "mesh", "plane"])
@pytest.mark.parametrize("kind", ["ball", "box"])
def test_a_bounce_keeps_restitution_squared_of_its_height(rate, form, kind):
    shape = bullet.BulletSphereShape(0.1) if kind == "ball" else bullet.BulletBoxShape(0.1)
    drops = [(e, height) for e in (0.3, 0.5, 0.8, 0.95, 1) for height in (0.3, 1.37, 1.4, 1.43, 4)]
    with World(rate=rate) as world:
        if form == "plane":
            ground = add(world, bullet.BulletPlaneShape((0, 0, 1), 0), mass=0)
        else:
            ground = block(world, form, (20, 2, 0.5), (0, 0, -0.5))
        ground.node().set_restitution(1)
        bodies = [add(world, shape, (i - 12, 0.3, drop[1] + 0.1)) for i, drop in enumerate(drops)]
        for body, (e, _) in zip(bodies, drops, strict=True):
            body.node().set_restitution(e)
        heights = run(world, 2, lambda: [body.get_z() - 0.1 for body in bodies])
    for own, (e, height) in zip(heights.T, drops, strict=True):
        top = own[np.argmax(np.diff(own) > 0) :].max()
        assert top == pytest.approx(e * e * height, rel=0.05)
        assert top < height + 1e-4


def test_a_bouncing_ball_comes_to_rest_and_sleeps(world):
    block(world, "mesh", (2, 2, 0.5), (0, 0, -0.5)).node().set_restitution(1)
    ball = add(world, bullet.BulletSphereShape(0.1), (0, 0, 0.6))
    ball.node().set_restitution(0.8)
    run(world, 6)
    assert not ball.node().is_active() and ball.get_z() == pytest.approx(0.1, abs=1e-4)


def test_a_bounce_survives_a_snapshot_at_any_step(world):
    block(world, "mesh", (2, 2, 0.5), (0, 0, -0.5)).node().set_restitution(1)
    ball = add(world, bullet.BulletSphereShape(0.1), (0, 0, 0.62))
    ball.node().set_restitution(0.9)
    run(world, 0.28)
    snapshots = [(world.step(), world.snapshot())[1] for _ in range(12)]
    run(world, 0.2)
    end, height = world.time, ball.get_z()
    for snapshot in snapshots:
        world.restore(type(snapshot).from_bytes(snapshot.to_bytes()))
        run(world, end - world.time)
        assert ball.get_z() == pytest.approx(height, abs=1e-4)


@rates
def test_a_hull_that_lands_flat_stays_where_it_fell(rate):
    with World(rate=rate) as world:
        block(world, "box", (9, 9, 0.1), (0, 0, -0.1))
        hulls = [add(world, hull(CUBE / 4), (i, i / 3, 0.3 + i / 2)) for i in range(6)]
        run(world, 1.5)
        for i, body in enumerate(hulls):
            assert position(body) == pytest.approx((i, i / 3, 0.252), abs=0.002)


@pytest.mark.parametrize("compound", [False, True])
@pytest.mark.parametrize("plate", ["dynamic", "kinematic"])
def test_a_fast_body_needs_no_ccd_against_a_moving_one(compound, plate):
    for start in np.linspace(2, 2.5, 6):
        with World(gravity=(0, 0, 0)) as world:
            target = add(world, bullet.BulletBoxShape((0.02, 1, 1)), mass=50 * (plate == "dynamic"))
            target.node().set_kinematic(plate == "kinematic")
            place = (0, 0.001 * compound, 0)
            shot = add(world, [(bullet.BulletSphereShape(0.05), place)], (-start, 0, 0))
            launch(shot, (60, 0, 0))
            assert run(world, 0.2, lambda: target.get_x() - shot.get_x()).min() > 0  # noqa: B023


@forms
def test_what_a_free_body_knocks_at_a_thin_wall_stays_on_its_side(world, form):
    world.gravity = (0, 0, 0)
    block(world, form, (0.005, 3, 3))
    for index in range(10):
        pebble = add(world, bullet.BulletSphereShape(0.03), (-0.08 - index / 100, index / 2 - 2, 0))
        hammer = add(world, bullet.BulletSphereShape(0.1), pebble.get_pos() - (1, 0, 0), mass=5)
        for body in (pebble, hammer):
            body.node().set_restitution(1)
        launch(hammer, (15, 0, 0))
        assert run(world, 0.2, pebble.get_x).max() < 0


@pytest.mark.parametrize("threshold", [1e18, 0])
def test_a_free_fall_is_exact_until_it_lands(world, threshold):
    floor_and_ceiling = np.concatenate([terrain(2, 2), np.add(terrain(2, 2), (0, 0, 9))])
    add_level(world, floor_and_ceiling).node().set_contact_processing_threshold(threshold)
    ball, steps = add(world, bullet.BulletSphereShape(0.1), (0, 0, 5.1)), np.arange(1, 131)
    expected = np.maximum(5.1 - G * steps * (steps + 1) / 2 / 120**2, 0.1)
    assert run(world, 130 / 120, ball.get_z) == pytest.approx(expected, abs=1e-4)
