"""What lies, slides or is pressed on a level is as still as on one solid box."""

import math

import numpy as np
import pytest
from panda3d import bullet
from support.levels import CUBE, add, add_level, box_triangles, hull, launch, terrain, to_world
from support.scenes import G, box, floor, marker, run, velocity

from followrig import Drive, FloatingFollow, Joint, World

rates = pytest.mark.parametrize("rate", [60, 120])

SLIDERS = {
    "box": lambda: bullet.BulletBoxShape(0.25),
    "ball": lambda: bullet.BulletSphereShape(0.25),
    "log": lambda: bullet.BulletCapsuleShape(0.25, 0.5, bullet.Y_up),
    "puck": lambda: bullet.BulletCylinderShape(0.3, 0.5),
    "hull": lambda: hull(CUBE * 0.248),
}


def lay_tiles(world, form):
    """Each is a body, with a gap of 1 mm round it. Every other one is 0.2 mm low."""
    half = np.array([0.9995, 0.9995, 0.1])
    for i, j in np.ndindex(9, 3):
        at = np.array([2 * i - 8, 2 * j - 2, -2e-4 * (i % 2) - 0.1])
        if form == "sheets":
            cells = 1 + (i + j) % 3
            add_level(world, np.add(terrain(cells, 1.999 / cells), (0, 0, 0.1)), at=at)
        elif form == "slabs":
            add_level(
                world, box_triangles(half, np.random.default_rng(i)), at=at, hpr=(90 * j, 0, 0)
            )
        else:
            shape = (
                bullet.BulletBoxShape(tuple(half))
                if form == "boxes"
                else hull(CUBE * (half - 0.002))
            )
            add(world, shape, at, mass=0)


@pytest.mark.sweep(3)
@rates
@pytest.mark.parametrize("form", ["sheets", "slabs", "boxes", "hulls"])
@pytest.mark.parametrize("kind", SLIDERS)
def test_nothing_loses_speed_over_a_kit_s_tiles(rate, form, kind):
    with World(rate=rate) as world:
        lay_tiles(world, form)
        starts = [(-7.3, -2.3, 0), (-6.3, 1, 25), (-8.1, -0.9, 50)]
        bodies = [add(world, SLIDERS[kind](), (x, y, 0.25), (h, 0, 0), 1, 0) for x, y, h in starts]
        for body in bodies:
            launch(body, (6, 0.5, 0))
        heights = run(world, 2, lambda: [body.get_z() for body in bodies])
        assert np.abs(heights - 0.25).max() < 0.002
        assert [velocity(body)[0] for body in bodies] == pytest.approx([6] * 3, rel=0.01)


@pytest.mark.sweep(1)
@rates
@pytest.mark.parametrize("ground", ["mesh", "hills", "plane"])
def test_cubes_of_one_to_ten_centimetres_all_sleep(rate, ground):
    random = np.random.default_rng(2)
    with World(rate=rate) as world:
        if ground == "plane":
            add(world, bullet.BulletPlaneShape((0, 0, 1), 0), mass=0, friction=1)
        else:
            height = 0.05 * (ground == "hills")
            add_level(world, terrain(40, 0.25, lambda x, y: height * np.sin(2 * x) * np.cos(y)))
        cubes = []
        for index, size in enumerate(np.repeat([0.01, 0.02, 0.05, 0.1], 6)):
            place, angles = (index % 6 - 3, index // 6 - 2, 0.5), random.uniform(0, 90, 3)
            cubes.append(add(world, bullet.BulletBoxShape(size / 2), place, angles, 0.1))
        run(world, 5)
        assert not any(cube.node().is_active() for cube in cubes)
        assert min(cube.get_z() for cube in cubes) > -0.05


def tremble(world, body, half):
    """The mean speed of a box's corners over half a second, and where they end."""
    corners = run(world, 0.5, lambda: to_world(body, CUBE * half))
    return np.linalg.norm(np.diff(corners, axis=0), axis=-1).mean() * world.rate, corners[-1]


@pytest.mark.sweep(2)
@rates
@pytest.mark.parametrize("friction", [0, 0.5])
@pytest.mark.parametrize(
    ("heading", "torque"), [(0, (0, 0, 0)), (10, (3, -2, 4)), (-25, (-6, 5, 1))]
)
def test_a_box_that_is_pressed_into_a_corner_of_one_mesh_is_still(rate, friction, heading, torque):
    sheet, half = np.add(terrain(4, 1.3), (0.13, 0.13, 0)), (0.2, 0.15, 0.1)
    with World(rate=rate) as world:
        add_level(world, np.concatenate([sheet, sheet[..., [2, 1, 0]], sheet[..., [0, 2, 1]]]))
        body = add(
            world, bullet.BulletBoxShape(half), (-0.3, -0.3, 0.1), (heading, 0, 0), 2, friction
        )
        body.node().set_deactivation_enabled(False)
        world.before_step.connect(lambda _: body.node().apply_central_force((100, 80, -60)))
        world.before_step.connect(lambda _: body.node().apply_torque(torque))
        run(world, 2)
        speed, corners = tremble(world, body, half)
    assert speed < 0.003 and (corners * (1, 1, -1)).max() < 0.001


def spike(x, y):
    return 0.5 * (np.hypot(x, y) < 0.01)


@pytest.mark.parametrize(
    ("height", "shape"),
    [
        (lambda x, y: spike(x - 0.2, y) + spike(x + 0.2, abs(y) - 0.2), "plank"),
        (lambda x, y: 0.5 * (abs(abs(x) - 0.2) < 0.01), "plank"),
        (lambda x, y: 0.5 * (abs(abs(x) - 0.2) < 0.01), "rod"),
        (lambda x, y: 0.5 * (abs(abs(x) - 0.2) < 0.01), "disc"),
        (lambda x, y: 0.5 - 0.01 * np.maximum(abs(x) - 0.2, 0), "plank"),
    ],
)
def test_a_body_lies_still_across_spikes_and_ridges(world, height, shape):
    add_level(world, terrain(20, 0.2, height))
    shapes = {
        "plank": bullet.BulletBoxShape((0.4, 0.3, 0.05)),
        "rod": bullet.BulletCapsuleShape(0.05, 0.8, bullet.X_up),
        "disc": bullet.BulletCylinderShape(0.4, 0.1),
    }
    body = add(world, shapes[shape], (0.01, 0.02, 0.6), friction=0.8)
    run(world, 0.5)
    assert tremble(world, body, (0.4, 0.3, 0.05))[0] < 0.001
    assert body.get_z() == pytest.approx(0.55, abs=5e-4)


def test_a_crate_that_scrapes_along_a_wall_has_the_friction_of_both(world):
    sheet = terrain(4, 3)
    add_level(world, np.concatenate([sheet, sheet[..., [2, 1, 0]]]))
    body = add(world, bullet.BulletBoxShape((0.2, 0.2, 0.1)), (-0.2, -3, 0.1))
    world.gravity = (G, 0, -G)
    run(world, 0.25)
    launch(body, (0, 4, 0))
    run(world, 1)
    assert body.get_y() + 3 == pytest.approx(4**2 / (2 * 0.5 * 2 * G), rel=0.03)


def stick_turning(rate, drive, roll):
    """Degrees that a stick turns in a second, in all and from start to end, long after a hand has
    pressed it on a mesh."""
    with World(rate=rate) as world:
        add_level(world, terrain(8, 2.5), friction=0.5)
        hand = box(world, (4, 1, 0.6), (0.1, 0.1, 0.1), 1)
        stick = box(world, (4.45, 1, 0.6), (0.8, 0.04, 0.04), 0.5)
        Joint.fixed(world, stick, hand)
        target = FloatingFollow(world, hand, marker(world, hand.get_pos()), drive).target
        for s in np.linspace(0, 1, rate):
            target.set_pos_hpr((4, 1, 0.6 - 0.7 * s), (20 * s, 10 * s, roll * s))
            world.step()
        run(world, 5)
        turns = np.diff(run(world, 1, lambda: tuple(stick.get_hpr())), axis=0)
        assert min(hand.get_z(), stick.get_z()) > 0.015
        return np.abs(turns).sum(0).max(), np.abs(turns.sum(0)).max()


@pytest.mark.slow
@rates
@pytest.mark.parametrize("drive", [Drive(), Drive.preset("hand")], ids=["default", "hand"])
def test_a_jointed_stick_that_is_pressed_on_a_mesh_comes_to_rest_at_any_angle(rate, drive):
    """A hand that is nearly balanced on an edge may still be rolling off it, but it never rocks."""
    turned, net = np.transpose([stick_turning(rate, drive, roll) for roll in range(-87, 90, 14)])
    assert (turned - net).max() < 2
    assert np.count_nonzero(turned > 2) <= 1


def test_a_pressed_stick_does_not_rock_with_the_default_drive():
    assert stick_turning(60, Drive(), 0)[0] < 2


@pytest.mark.sweep(1)
@rates
@pytest.mark.parametrize("wall", ["box", "mesh"])
@pytest.mark.parametrize(
    ("mass", "speed", "gap", "count"),
    [(500, 1.5, 0.1, 1), (500, 5, 0, 1), (5000, 1, 0.3, 1), (500, 1.5, 0.1, 2), (100, 10, 1, 1)],
)
def test_a_heavy_follower_presses_no_crate_into_a_wall(rate, wall, mass, speed, gap, count):
    with World(rate=rate) as world:
        floor(world)
        half = 0.5, 20, 20
        if wall == "mesh":
            add_level(world, box_triangles(half), at=(2.5, 0, 0))
        else:
            add(world, bullet.BulletBoxShape(half), (2.5, 0, 0), mass=0)
        crates = [box(world, (1.75 - gap - i / 2, 0, 0.25)) for i in range(count)]
        start, node = 1.3 - gap - count / 2, crates[0].node()
        own = node.get_mass(), *node.get_inertia(), *node.get_gravity()
        ram = box(world, (start, 0, 0.51), (1, 2, 1), mass)
        drive = Drive(jump_speed=math.inf)
        target = FloatingFollow(world, ram, marker(world, ram.get_pos()), drive).target
        world.before_step.connect(lambda _: target.set_x(min(start + speed * world.time, 2)))
        assert run(world, 3, crates[0].get_x).max() < 1.75 + 0.01
        assert ram.get_x() == pytest.approx(1.5 - count / 2, abs=0.02)
        assert (node.get_mass(), *node.get_inertia(), *node.get_gravity()) == pytest.approx(own)


@rates
def test_a_heavy_block_that_is_dropped_on_a_crate_does_not_drive_it_into_the_floor(rate):
    with World(rate=rate) as world:
        add_level(world, terrain(4, 2))
        crate, block = box(world, (0.3, 0.2, 0.25)), box(world, (0.3, 0.2, 2), (1, 1, 1), 500)
        assert run(world, 2, crate.get_z).min() > 0.245
        assert block.get_z() == pytest.approx(1, abs=0.01)


@rates
@pytest.mark.parametrize("seed", [3, 4, 5])
def test_marbles_that_slip_out_from_under_a_heavy_ram_are_not_shot_away(rate, seed):
    """The ram moves at 0.5 m/s, and its slanted face wedges them out a few times as fast."""
    with World(rate=rate) as world:
        dice, shape = np.random.default_rng(seed), bullet.BulletSphereShape(0.05)
        floor(world), box(world, (1, 0, 1), (1, 9, 2), mass=0)
        spots = [(0.44 - 0.11 * i, dice.uniform(-0.03, 0.03), 0.05) for i in range(4)]
        marbles = [add(world, shape, spot, mass=0.1) for spot in spots]
        ram, target = box(world, (-0.5, 0, 0.26), (1, 0.5, 0.5), 1e5), marker(world)
        ram.set_h(dice.uniform(5, 30))
        target.set_transform(ram.get_transform())
        FloatingFollow(world, ram, target)
        world.before_step.connect(lambda _: target.set_x(min(-0.5 + 0.5 * world.time, -0.1)))
        assert np.abs(run(world, 1.2, lambda: list(map(velocity, marbles)))).max() < 4
