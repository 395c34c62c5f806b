"""Random shapes at random speeds in random rooms. The same room of solid boxes is the answer."""

import numpy as np
import pytest
from panda3d.bullet import BulletBoxShape
from panda3d.core import NodePath
from support.levels import (
    KINDS,
    add,
    add_level,
    box_triangles,
    configured,
    depth_in_box,
    launch,
    random_shape,
    to_world,
)
from support.scenes import G, position, run, spin, velocity

from followrig import World


def random_room(random):
    """Boxes, as (half size, place, angles): a floor, thin walls, a ceiling, and some clutter."""
    boxes = [((4, 4, 0.1), (0, 0, z), (0, 0, 0)) for z in (-0.1, 3.1)]
    boxes += [((0.02, 4, 2), (x, 0, 1.5), (0, 0, 0)) for x in (-2, 2)]
    boxes += [((4, 0.02, 2), (0, y, 1.5), (0, 0, 0)) for y in (-2, 2)]
    for _ in range(4):
        angles = random.uniform(-90, 90, 3) * (1, *[random.integers(2)] * 2)
        place = *random.uniform(-1.5, 1.5, 2), random.uniform(-0.1, 0.3)
        boxes.append((random.uniform(0.03, 0.7, 3), place, angles))
    return [(np.array(half), tuple(place), tuple(angles)) for half, place, angles in boxes]


def build(world, boxes, form, random):
    """Returns a NodePath at each box."""
    paths = [NodePath("box") for _ in boxes]
    for path, (_, place, angles) in zip(paths, boxes, strict=True):
        path.set_pos_hpr(place, angles)
    if form == "one mesh":
        pieces = zip(paths, boxes, strict=True)
        triangles = [to_world(path, box_triangles(box[0], random)) for path, box in pieces]
        add_level(world, np.concatenate(triangles))
    for half, place, angles in boxes if form != "one mesh" else ():
        if form == "solids":
            shape = BulletBoxShape(tuple(half))
            shape.set_margin(0.002)  # Bullet rounds its edges by so much.
            add(world, shape, place, angles, mass=0, friction=1)
        else:  # a unit cube, stretched as a kit's piece is
            add_level(
                world, box_triangles((1, 1, 1), random), at=place, hpr=angles, scale=tuple(half)
            )
    return paths


def throw(seed, form, rate, speed, friction=0.5):
    """Yields the body, and its depth in the room, after each step."""
    random = np.random.default_rng(seed)
    boxes = random_room(random)
    shapes, balls = random_shape(random, KINDS[seed % len(KINDS)], random.uniform(0.05, 0.35))
    place, angles = (*random.uniform(-1, 1, 2), 2.0), random.uniform(0, 360, 3)
    direction = random.normal(size=3) - (0, 0, 1)
    motion = direction / np.linalg.norm(direction) * speed, random.normal(size=3) * min(speed, 8)
    with World(rate=rate) as world:
        paths = build(world, boxes, form, random)
        body = add(world, shapes, place, angles, friction=friction)
        launch(body, *motion)
        while True:
            world.step()
            solids = zip(paths, boxes, strict=True)
            yield body, max(depth_in_box(body, balls, path, box[0]) for path, box in solids)


def energy(body):
    turning = np.array(body.get_quat().conjugate().xform(tuple(spin(body))))
    moving = velocity(body) @ velocity(body) + np.array(body.node().get_inertia()) @ turning**2
    return moving / 2 + G * body.get_z()


def check_throws(seeds, form, rate, speed):
    deepest, resting, gains = [], [], []
    for seed in seeds:
        depths, energies = [], []
        for _, (body, depth) in zip(range(2 * rate), throw(seed, form, rate, speed), strict=False):
            depths.append(depth)
            energies.append(energy(body))
            assert np.abs(position(body) - (0, 0, 1.5)).max() < 2, f"seed {seed} left the room"
        deepest.append(max(depths))
        resting.append(np.median(depths[-rate // 4 :]))
        gains.append((energies / np.minimum.accumulate(np.add(energies, 1))).max())
    return np.array(deepest), np.array(resting), np.array(gains)


FORMS = "one mesh", "stretched", "solids"


def seeds(few, many):
    """A few for every run, and many more for a long one."""
    return pytest.mark.parametrize(
        "seeds", [range(few), pytest.param(range(few, many), marks=pytest.mark.slow)], ids=str
    )


@pytest.mark.sweep(1)
@seeds(7, 56)
@pytest.mark.parametrize(("rate", "speed"), [(60, 3), (120, 10), (120, 30)])
@pytest.mark.parametrize("form", FORMS)
def test_nothing_leaves_the_room_sinks_in_or_gains_energy(form, rate, speed, seeds):
    deepest, resting, gains = check_throws(seeds, form, rate, speed)
    # The solver takes a corner's path for straight, so a fast spin swings it in for a moment.
    assert deepest.max() < 0.005 + speed / rate / 4
    assert np.median(deepest) < 0.003
    assert np.median(resting) < 0.0005
    assert gains.max() < 1.01


@pytest.mark.slow
@seeds(14, 112)
@pytest.mark.parametrize(("rate", "speed"), [(60, 4), (120, 20)])
@pytest.mark.parametrize("form", FORMS[:2])
def test_a_throw_goes_as_it_does_among_solid_boxes(form, rate, speed, seeds):
    def place(seed, form):
        """A quarter of a second after the first hit. Later, chaos has the last word."""
        steps = throw(seed, form, rate, speed, friction=0)
        next(body for body, depth in steps if depth > -0.001)
        return [position(next(steps)[0]) for _ in range(rate // 4)][-1]

    gaps = [np.linalg.norm(place(seed, form) - place(seed, "solids")) for seed in seeds]
    assert np.median(gaps) < 0.001
    assert np.mean(np.less(gaps, 0.01 * speed)) > 0.85


@pytest.mark.slow
@seeds(14, 112)
def test_a_body_comes_to_lie_on_a_mesh_as_bullet_has_it_lie_on_solid_boxes(seeds):
    """Bullet's own contacts bring it to rest. Ours must then hold it there."""
    moves = []
    for seed in seeds:
        random = np.random.default_rng(seed)
        boxes = random_room(random)
        shapes, _ = random_shape(random, KINDS[seed % len(KINDS)], random.uniform(0.1, 0.35))
        start = (*np.array(boxes[-1][1][:2]) * 0.9, 1.8), random.uniform(0, 360, 3)
        with configured("followrig-write-contacts false"), World(rate=240) as world:
            build(world, boxes, "solids", random)
            body = add(world, shapes, *start, friction=1)
            body.node().set_angular_damping(0.9)
            run(world, 4)
            rest = body.get_pos(), body.get_hpr()
            if np.linalg.norm(velocity(body)) > 0.001:
                continue
        with World() as world:
            build(world, boxes, "one mesh", random)
            body = add(world, shapes, *rest, friction=1)
            run(world, 0.5)
            moves.append(np.linalg.norm(position(body) - rest[0]))
    assert len(moves) > len(seeds) / 2
    assert np.median(moves) < 0.001
    assert np.mean(np.less(moves, 0.01)) > 0.85
