import itertools
import math

import numpy as np
import pytest
from panda3d import bullet
from panda3d.core import LPoint3f, NodePath, PNMImage
from support.axes import every_system, using
from support.scenes import G, box, box_mesh, floor, mesh, position, run, spin, velocity

from followrig import FloatingFollow, Joint, World


def hull(half):
    shape = bullet.BulletConvexHullShape()
    shape.set_margin(0.002)
    for corner in itertools.product((0.002 - half, half - 0.002), repeat=3):
        shape.add_point(LPoint3f(*corner))
    return shape


SHAPES = {
    "ball": (lambda: bullet.BulletSphereShape(0.25), 0.25),
    "box": (lambda: bullet.BulletBoxShape(0.25), 0.25),
    "die": (lambda: bullet.BulletBoxShape(0.05), 0.05),
    "blade": (lambda: bullet.BulletBoxShape((0.5, 0.02, 0.02)), 0.02),
    "hull": (lambda: hull(0.25), 0.25),
    "puck": (lambda: bullet.BulletCylinderShape(0.3, 0.3), 0.15),
    "barrel": (lambda: bullet.BulletCylinderShape(0.3, 0.8, bullet.Y_up), 0.3),
    "log": (lambda: bullet.BulletCapsuleShape(0.2, 0.6, bullet.Y_up), 0.2),
}
"""Each with the height of its centre at rest."""


def grid(cell, height=lambda x, y: 0 * x, low=(-8, -2), high=(8, 2)):
    counts = [round((b - a) / cell) + 1 for a, b in zip(low, high, strict=True)]
    x, y = np.meshgrid(*map(np.linspace, low, high, counts), indexing="ij")
    n, faces = counts[1], []
    for a in (i * n + j for i, j in np.ndindex(counts[0] - 1, n - 1)):
        faces += [(a, a + n, a + n + 1), (a, a + n + 1, a + 1)]
    return mesh(np.stack([x, y, height(x, y)], -1).reshape(-1, 3), faces)


def level(world, *arguments, **options):
    return world.add_body(grid(*arguments, **options), mass=0, shape="mesh")


def put(world, kind, at=(-7, -0.7, 0), friction=0.0):
    make, height = SHAPES[kind]
    model = world.root.attach_new_node(kind)
    model.set_pos(at[0], at[1], at[2] + height)
    body = world.add_body(model, mass=10, shape=make())
    body.node().set_friction(friction)
    body.node().set_deactivation_enabled(False)
    return body


def slide(world, *bodies, seconds=1.5):
    """The highest hop."""
    rest = [body.get_z() for body in bodies]
    run(world, 0.1)
    for body in bodies:
        body.node().set_linear_velocity((6, 0.8, 0))
    return (run(world, seconds, lambda: [body.get_z() for body in bodies]) - rest).max()


@pytest.mark.sweep(7)
@pytest.mark.parametrize(("rate", "cell"), [(60, 2), (60, 0.25), (120, 0.5)])
@pytest.mark.parametrize("kind", SHAPES)
def test_nothing_trips_on_seams(kind, rate, cell):
    with World(rate=rate) as world:
        level(world, cell)
        body = put(world, kind)
        assert slide(world, body) < 0.002
        assert velocity(body)[:2] == pytest.approx((6, 0.8), abs=0.1)


@pytest.mark.parametrize(("kind", "share"), [("ball", 5 / 7), ("barrel", 2 / 3)])
def test_what_skids_goes_on_rolling_at_the_speed_of_the_formula(kind, share):
    with World(rate=60) as world:
        level(world, 0.5).node().set_friction(1)
        body = put(world, kind, friction=0.5)
        assert slide(world, body) < 0.005
        assert velocity(body)[0] == pytest.approx(6 * share, rel=0.03)


def test_friction_stops_a_crate_where_the_formula_says(world):
    level(world, 0.5).node().set_friction(1)
    body = put(world, "box", friction=0.4)
    slide(world, body, seconds=2)
    gone = np.linalg.norm(position(body)[:2] - (-7, -0.7))
    assert gone == pytest.approx((6**2 + 0.8**2) / (2 * 0.4 * G), rel=0.02)


@pytest.mark.sweep(3)
@pytest.mark.parametrize("rate", [60, 120])
@pytest.mark.parametrize("kind", ["ball", "die", "hull"])
def test_a_body_follows_gentle_hills_and_keeps_its_energy(kind, rate):
    def height(x, y):
        return 0.2 * (1 - np.cos((x + 7) / 3))

    with World(rate=rate) as world:
        level(world, 0.25, height)
        body = put(world, kind, (-7, 0.1, 0.001))
        run(world, 0.1)
        body.node().set_linear_velocity((5, 0, 0))
        x, y, z = run(world, 2.5, lambda: position(body)).T
        assert np.ptp(z - height(x, y)) < 0.005
        assert velocity(body)[0] ** 2 == pytest.approx(25 - 2 * G * (z[-1] - z[0]), rel=0.02)


def test_seams_between_separate_meshes_are_no_worse(world):
    for x in range(-8, 8, 2):
        level(world, 2, low=(x, -2), high=(x + 2, 2))
    assert slide(world, put(world, "hull")) < 0.002


@pytest.mark.parametrize("kind", ["mesh", "heightfield"])
def test_a_games_own_level_is_as_smooth_and_left_as_it_was(kind):
    own, ground = bullet.BulletWorld(), NodePath(bullet.BulletRigidBodyNode("ground"))
    triangles = bullet.BulletTriangleMesh()
    triangles.add_geom(grid(1).node().get_geom(0))
    if kind == "mesh":
        ground.node().add_shape(bullet.BulletTriangleMeshShape(triangles, dynamic=False))
    else:
        ground.node().add_shape(bullet.BulletHeightfieldShape(PNMImage(17, 17), 2))
        ground.set_z(1)
    own.attach(ground.node())
    threshold = ground.node().get_contact_processing_threshold()
    with World(bullet=own, gravity=(0, 0, -G)) as world:
        assert slide(world, put(world, "box")) < 0.002
    assert ground.node().get_contact_processing_threshold() == threshold


@pytest.mark.parametrize("kind", ["ball", "box", "hull"])
def test_joined_bodies_do_not_trip(world, kind):
    level(world, 0.5)
    pair = put(world, kind), put(world, kind, (-6, -0.7, 0))
    Joint.ball(world, *pair, pivot=(-6.5, -0.7, 0.25))
    assert slide(world, *pair) < 0.005


@pytest.mark.parametrize("kind", ["box", "hull"])
def test_a_kerb_in_the_same_mesh_still_stops_a_crate(world, kind):
    street = grid(0.5)
    box_mesh((1, 4, 0.06), (-5, 0, 0.03)).reparent_to(street)
    world.add_body(street, mass=0, shape="mesh")
    body = put(world, kind)
    body.node().set_linear_velocity((1, 0, 0))
    assert run(world, 2, body.get_x).max() == pytest.approx(-5.75, abs=0.02)


def test_a_crate_tips_off_the_edge_of_a_mesh_only_past_its_middle(world):
    level(world, 0.5)
    safe, doomed = (put(world, "box", at, 0.5) for at in ((7.97, -1, 0), (8.03, 1, 0)))
    run(world, 2)
    assert safe.get_z() == pytest.approx(0.25, abs=1e-3) and doomed.get_z() < -1


@pytest.mark.sweep(8)
@pytest.mark.parametrize(("rate", "weights"), [(60, 1), (120, 1), (120, 8)])
@pytest.mark.parametrize("kind", ["box", "die", "blade", "hull", "puck"])
def test_what_lies_or_is_pressed_on_a_large_triangle_is_still(kind, rate, weights):
    with World(rate=rate) as world:
        level(world, 20, low=(-10, -10), high=(10, 10))
        body = put(world, kind, (4, 0, 0.02), 0.5)
        body.set_hpr(20, 3, 2)
        body.node().set_gravity((0, 0, -G * weights))
        run(world, 1)
        assert run(world, 0.5, lambda: np.linalg.norm(spin(body))).mean() < math.radians(5)
        assert body.get_z() == pytest.approx(SHAPES[kind][1], abs=1e-3)


@pytest.mark.sweep(1)
@pytest.mark.parametrize(
    ("size", "depth"),
    [((1, 0.04, 0.04), depth) for depth in (0.3, 0.5)]
    + [((0.3, 0.1, 0.2), depth) for depth in (0.05, 0.1, 0.15)],
)
def test_what_is_held_askew_into_a_large_triangle_comes_to_rest(world, size, depth):
    level(world, 20, low=(-10, -10), high=(10, 10))
    held, hand = box(world, (4, 0, 0.6), size), world.root.attach_new_node("hand")
    hand.set_pos(4, 0, 0.6)
    FloatingFollow(world, held, hand)
    for s in np.linspace(0, 1, 120):
        hand.set_pos_hpr((4, 0, 0.6 - (0.6 + depth) * s), (20 * s, 35 * s, 25 * s))
        world.step()
    run(world, 5)
    turns = np.diff(run(world, 1, lambda: tuple(held.get_hpr())), axis=0)
    assert np.abs(turns).sum(0).max() < 2
    assert np.ptp(turns.cumsum(0), axis=0).max() < 0.5
    assert min(size) / 2 - 0.005 < held.get_z() < sorted(size)[1] / 2 + 0.02


@pytest.mark.sweep(2)
@pytest.mark.parametrize(("rate", "cell"), [(60, 0.25), (120, 2)])
@pytest.mark.parametrize("size", [0.02, 0.05])
def test_small_things_that_are_dropped_stay_on_top_and_lie_still(size, rate, cell):
    random = np.random.default_rng(0)
    with World(rate=rate) as world:
        level(world, cell)
        dice = [box(world, (x, 0.3, random.uniform(0.1, 1)), [size] * 3, 0.05) for x in range(8)]
        for die in dice:
            die.set_hpr(*random.uniform(0, 360, 3))
            die.node().set_deactivation_enabled(False)
        run(world, 2.5)
        heights = run(world, 0.5, lambda: [die.get_z() for die in dice])
        assert np.ptp(heights, axis=0).max() < 1e-4
        assert heights[-1] == pytest.approx(size / 2, abs=3e-4)


@pytest.mark.parametrize("speed", [10, 40, 150])
def test_what_the_game_launches_hits_a_mesh_with_its_whole_momentum(world, speed):
    level(world, 2)
    hits, ball = [], put(world, "die", (0.3, 0.6, 3.1))
    world.on_contact.connect(lambda _, hit: hits.append(hit))
    ball.node().set_linear_velocity((0, 0, -speed))
    assert run(world, 0.5, ball.get_z).min() > 0
    assert hits[0].speed == pytest.approx(math.sqrt(speed**2 + 2 * G * 3.1), rel=0.02)


def test_a_stack_stands_on_a_large_triangle():
    with World(rate=60) as world:
        level(world, 20, low=(-10, -10), high=(10, 10))
        *_, top = (put(world, "box", (4, 0, 0.002 + 0.503 * i), 0.5) for i in range(4))
        run(world, 4)
        assert position(top) == pytest.approx((4, 0, 1.75), abs=0.03)


@pytest.mark.parametrize("y", [0.1, 0.45, -0.7])
@pytest.mark.parametrize("side", [-1, 1])
def test_a_crate_is_not_squeezed_through_either_face_of_a_wall(y, side):
    with World(rate=60) as world:
        floor(world)
        wall = mesh([(0, -5, -1), (0, 5, -1), (0, 5, 5), (0, -5, 5)], [(0, 1, 2), (0, 2, 3)])
        world.add_body(wall, mass=0, shape="mesh")
        crate, ram = (
            box(world, (0.3 * side, y, 0.25)),
            box(world, (1.1 * side, y, 0.5), (1, 4, 1), 50),
        )
        ram.node().set_angular_factor((0, 0, 0))
        world.before_step.connect(lambda _: ram.node().apply_central_force((-1000 * side, 0, 0)))
        assert run(world, 2, lambda: crate.get_x() * side).min() > 0.2
        assert (crate.get_x() * side, ram.get_x() * side) == pytest.approx((0.25, 1), abs=0.015)


@pytest.mark.parametrize("cell", [4, 0.25])
@pytest.mark.parametrize(
    ("kind", "depth"), [("ball", 0.3), ("box", 0.1), ("box", 0.3), ("hull", 0.2), ("die", 0.09)]
)
def test_what_starts_sunk_comes_out_on_top(world, kind, depth, cell):
    level(world, cell)
    body = put(world, kind, (1.1, 0.3, -depth), 0.5)
    assert run(world, 1.5, body.get_z).max() < SHAPES[kind][1] + 0.05
    assert body.get_z() == pytest.approx(SHAPES[kind][1], abs=1e-3)


def jammed_jib(world, width):
    """Among four posts that are 0.5 m apart, with a load on a free slider."""
    lattice = NodePath("lattice")
    for x, y in itertools.product((-0.3, 0.3), repeat=2):
        box_mesh((0.1, 0.1, 1), (x, y, 4.5)).reparent_to(lattice)
    world.add_body(lattice, mass=0, shape="mesh")
    jib = world.add_body(box_mesh((6, width, 0.6), (0, 0, 5)), mass=900, shape="hull")
    FloatingFollow(world, jib, world.root.attach_new_node("target"))
    load = box(world, (3, 0, 4))
    Joint.slider(world, load, jib, axis=(0, 0, 1))
    return jib, load


@pytest.mark.parametrize("width", [0.6, 0.61, 0.66])
def test_a_body_that_is_jammed_in_a_mesh_is_not_spun_up(world, width):
    jib, _ = jammed_jib(world, width)
    assert run(world, 0.5, lambda: jib.node().get_angular_velocity().length()).max() < 20


def test_a_body_that_is_jammed_in_a_mesh_does_not_freeze_what_hangs_from_it(world):
    _, load = jammed_jib(world, 0.65)
    run(world, 0.5)
    assert velocity(load)[2] == pytest.approx(-G * 0.5, rel=0.1)


@every_system
def test_a_floor_lifts_a_sunk_body_and_a_ceiling_does_not(axes):
    up, right, forward = (np.array(way, float) for way in (axes.up, axes.right, axes.forward))
    corners = [-5 * right - 5 * forward, 5 * right - 5 * forward, 5 * forward]  # anticlockwise
    for face, lifted in (((0, 1, 2), True), ((2, 1, 0), False)):
        with using(axes), World() as world:
            world.add_body(mesh(corners, [face]), mass=0, shape="mesh")
            body = box(world, -0.05 * up)
            run(world, 0.5)
            assert (position(body) @ up > 0.24) == lifted
