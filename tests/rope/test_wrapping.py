"""A tether round the edges of bodies."""

import itertools
import math
from itertools import pairwise, product

import numpy as np
import pytest
from panda3d.bullet import BulletCylinderShape, BulletGhostNode, BulletSphereShape, Y_up
from support.rates import assert_rate, seed_counts
from support.scenes import G, H, box, box_mesh, floor, marker, position, run, velocity
from support.swings import ball, energies, hanging

from followrig import FloatingFollow, Tether, World
from followrig.rope.edges import CLEARANCE

SHAPES = ["box", "hull", "mesh"]
CORNERS = list(product((-0.5, 0.5), repeat=3))


def block(world, shape, at, size, hpr=(0, 0, 0)):
    model = box_mesh(size)
    model.reparent_to(world.root)
    model.set_pos_hpr(tuple(at), tuple(hpr))
    return world.add_body(model, mass=0, shape=shape)


def depth(tether, body, size):
    """How far the rope reaches into a box, from the box's own equations."""
    corners = np.array([tuple(body.get_relative_point(body.get_top(), p)) for p in tether.points])
    line = np.concatenate([np.linspace(a, b, 200) for a, b in pairwise(corners)])
    return (np.array(size) / 2 - np.abs(line)).min(1).max()


def watch(world, tether, seconds, obstacle, size):
    seen = run(
        world,
        seconds,
        lambda: [
            *position(tether.body),
            tether.span,
            len(tether.points) - 2,
            depth(tether, obstacle, size),
        ],
    )
    return seen[:, :3], *seen[:, 3:].T


@pytest.mark.sweep(1)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("flat", [True, False])
def test_galileos_pendulum_rises_as_high_beyond_the_edge(shape, flat):
    world, size = World(), (2, 30, 1)
    peg = block(world, shape, (-1, 0, -2), size, (0, 0, 0) if flat else (25, 8, 0))
    body = ball(world, hanging(6, 50), velocity=(0, 0 if flat else 1.5, 0))
    if flat:
        body.node().set_linear_factor((1, 0, 1))
    tether = Tether(world, body, (0, 0, 0), 6, wrap=True)
    points, spans, bends, depths = watch(world, tether, 12, peg, size)
    assert np.count_nonzero(np.diff(bends > 0)) >= 5
    assert spans == pytest.approx(6, rel=1e-3)
    assert depths.max() < 0.02
    energy = energies(points, H) + 6 * G
    assert energy == pytest.approx(energy[0], rel=0.01)
    if flat:
        assert points[points[:, 0] < 0, 2].max() == pytest.approx(points[0, 2], abs=0.01)
        assert points[:, 0].min() == pytest.approx(-math.sqrt(3.5**2 - 1.357**2), abs=0.06)


@pytest.mark.slow
@pytest.mark.parametrize("shape", SHAPES)
def test_it_winds_twice_round_a_post_and_unwinds(shape):
    world, size = World(gravity=(0, 0, 0)), (0.6, 0.6, 20)
    post = block(world, shape, (0, 0, 0), size)
    body = ball(world, (8, -1, 0), velocity=(0, 12, 0), radius=0.1)
    tether = Tether(world, body, (-1, -1, 0), 9, wrap=True)
    points, spans, bends, depths = watch(world, tether, 6, post, size)
    assert np.unwrap(np.arctan2(points[:, 1], points[:, 0]))[-1] > 2 * math.tau - 1
    assert np.linalg.norm(velocity(body)) == pytest.approx(12, rel=0.01)
    body.node().set_linear_velocity(-body.node().get_linear_velocity())
    back = watch(world, tether, 6, post, size)
    assert bends[-1] >= 8
    assert back[2][-1] == 0
    assert [*spans, *back[1]] == pytest.approx([9] * 1440, rel=2e-3)
    assert max(depths.max(), back[3].max()) < 0.04


@pytest.mark.sweep(1)
@pytest.mark.parametrize("shape", [BulletCylinderShape(1, 8, Y_up), BulletSphereShape(1)])
def test_it_lies_round_a_drum_or_a_ball(shape):
    world = World()
    world.add_body(marker(world, (-1.2, 0, -2)), mass=0, shape=shape)
    body = ball(world, hanging(7, 65))
    tether = Tether(world, body, (0, 0, 0), 7, wrap=True)
    seen = run(
        world, 6, lambda: [*position(body), tether.span, math.dist(tether.pivot, (-1.2, 0, -2))]
    )
    assert seen[:, 3] == pytest.approx(7, rel=2e-3)
    assert seen[:, 4].min() == pytest.approx(1 + CLEARANCE, abs=0.01)
    energy = energies(seen[:, :3], H) + 7 * G
    assert energy == pytest.approx(energy[0], rel=5e-3)


def test_a_fast_rope_does_not_step_over_a_thin_pole():
    world = World(gravity=(0, 0, 0))
    world.add_body(marker(world, (4, 0, 2)), mass=0, shape=BulletCylinderShape(0.02, 9, Y_up))
    body = ball(world, (7, 0, 0), velocity=(0, 0, 40), radius=0.05)
    tether = Tether(world, body, (0, 0, 0), 7, wrap=True)
    run(world, 0.2)
    assert math.dist(tether.pivot, (4, 0, 2)) < 0.07
    x, _, z = position(body) - (4, 0, 2)
    wound = (math.atan2(z, x) - math.atan2(2, 4)) * (0.02 + CLEARANCE)
    assert math.hypot(x, z) == pytest.approx(7 - 20**0.5 - wound, abs=0.015)


@pytest.mark.sweep(1)
@pytest.mark.parametrize("shape", SHAPES)
def test_a_hook_on_top_of_a_ledge_hangs_the_body_from_its_edge(shape):
    world, size = World(), (4, 10, 1)
    ledge = block(world, shape, (-2, 0, -0.5), size)
    body = ball(world, (3, 0, 1))
    body.node().set_linear_damping(0.8)
    tether = Tether(world, body, (-2, 0, 0), 6, wrap=True)
    depths = watch(world, tether, 10, ledge, size)[3]
    assert depths.max() < 0.03
    assert position(body) == pytest.approx((0, 0, -4), abs=0.06)
    assert tether.tension == pytest.approx(80 * G, rel=0.01)
    tether.length = 0.5
    run(world, 4)
    assert math.dist(position(body), (-2, 0, 0)) < 0.51


@pytest.mark.parametrize("shape", SHAPES)
def test_it_slides_off_the_end_of_a_beam(shape):
    world, size = World(), (1, 2, 1)
    beam = block(world, shape, (-0.5, 0, -2), size)
    body = ball(world, hanging(7, 30), velocity=(-2, 0, 0))
    tether = Tether(world, body, (0, 0, 0), 7, wrap=True)
    run(world, 1.2)
    assert len(tether.points) > 2
    body.node().apply_central_impulse((0, 80 * 6, 0))
    points, spans, bends, depths = watch(world, tether, 1, beam, size)
    assert bends[-1] == 0
    assert depths.max() < 0.04
    assert spans.max() < 7.03
    assert energies(points, H).max() < energies(points, H)[0] + 0.3


@seed_counts(2, 45)
def test_among_tilted_blocks_it_never_lengthens_gains_energy_or_cuts_through(count):
    wrapped, shapes = [], itertools.cycle(SHAPES)

    def swing(random):
        with World() as world:
            size, at = random.uniform(0.05, 3, 3), (*random.uniform(-1, 1, 2), -3)
            obstacle = block(world, next(shapes), at, size, random.uniform(-40, 40, 3))
            body = ball(world, hanging(8, 70), velocity=(0, random.uniform(-2, 2), 0))
            tether = Tether(world, body, (0, 0, 0), 8, wrap=True)
            points, spans, bends, depths = watch(world, tether, 6, obstacle, size)
        wrapped.append(bends.max() > 0)
        assert spans.max() < 8 * 1.01
        assert depths.max() < 0.005
        assert energies(points, H).max() < energies(points, H)[0] + 0.01 * 8 * G

    assert_rate(swing, count)
    assert np.mean(wrapped) >= 0.5  # The others miss the block.


@pytest.mark.sweep(1)
@pytest.mark.parametrize("rate", [60, 120])
@pytest.mark.parametrize("kind", ["kinematic", "follower"])
@pytest.mark.parametrize("speed", [1, 6])
def test_a_moving_bar_takes_the_rope_along_and_lets_it_go(kind, speed, rate):
    world, size = World(rate=rate), (0.3, 4, 0.3)
    bar = mover = box(world, (-1, 0, -3), size, mass=0 if kind == "kinematic" else 500)
    if kind == "kinematic":
        bar.node().set_kinematic(True)
    else:
        FloatingFollow(world, bar, mover := marker(world, (-1, 0, -3)))
    body = ball(world, (0, 0, -8))
    body.node().set_linear_damping(0.9)
    tether = Tether(world, body, (0, 0, 0), 8, wrap=True)
    goal = [2.0]
    world.before_step.connect(
        lambda _: mover.set_x(
            mover.get_x() + np.clip(goal[0] - mover.get_x(), -1, 1) * speed / rate
        )
    )
    points, spans, bends, depths = watch(world, tether, 7, bar, size)
    assert depths.max() < 0.005 and spans.max() < 8.04 and bends[-1] > 0
    corner = np.array([2.15 + CLEARANCE, 0, -2.85 + CLEARANCE])
    assert points[-1, 2] == pytest.approx(corner[2] - (8 - np.linalg.norm(corner)), abs=0.05)
    goal[0] = -2
    assert watch(world, tether, 4, bar, size)[2][-1] == 0


@pytest.mark.sweep(1)
@pytest.mark.parametrize("seed", range(6))
def test_it_never_cuts_the_tip_of_a_corner(seed):
    random, world, size = np.random.default_rng(seed), World(), (1, 1, 1)
    tip = block(world, SHAPES[seed % 3], (0, 0, -3), size, (45, 0, 0))
    tip.set_p(random.uniform(25, 45))
    reach = max(tip.get_mat().xform_point((x, y, z)).y for x, y, z in CORNERS)
    tip.set_y(-reach + random.uniform(0.01, 0.15))
    tether = Tether(world, ball(world, hanging(8, 60)), (0, 0, 0), 8, wrap=True)
    _, _, bends, depths = watch(world, tether, 3, tip, size)
    assert bends.max() > 0
    assert depths.max() < 0.005


def test_over_a_bar_two_weights_move_as_atwoods_machine():
    world = World()
    block(world, "box", (0, 0, 0), (2, 4, 0.4))
    light, heavy = ball(world, (-1.12, 0, 0.6), 30, 0.01), ball(world, (1.12, 0, 0.6), 50, 0.01)
    tether = Tether(world, heavy, light, 14, wrap=True)
    run(world, 1.35)
    before = velocity(heavy)[2]
    run(world, 0.5)
    assert (before - velocity(heavy)[2]) / 0.5 == pytest.approx(G * 20 / 80, rel=0.02)
    assert tether.tension == pytest.approx(2 * 30 * 50 / 80 * G, rel=0.02)
    assert tether.span == pytest.approx(14, rel=1e-3)


def test_a_jammed_light_anchor_holds_a_body_over_an_edge():
    world = World()
    floor(world)
    block(world, "box", (0, 0, 10), (4, 4, 1))
    crate = box(world, (-1.5, 0, 10.75), mass=2)
    crate.node().set_linear_factor((0, 0, 0))
    body = ball(world, (2.4, 0, 10.8))
    body.node().set_linear_damping(0.8)
    tether = Tether(world, body, crate, 7, wrap=True)
    run(world, 8)
    assert tether.span == pytest.approx(7, rel=0.01)
    assert tether.tension == pytest.approx(80 * G, rel=0.02)


@pytest.mark.parametrize("removed", [True, False])
def test_it_comes_free_when_the_edge_is_removed_or_wrapping_is_turned_off(removed):
    world = World()
    peg = block(world, "box", (-1, 0, -2), (2, 4, 1))
    tether = Tether(world, ball(world, hanging(6, 50)), (0, 0, 0), 6, wrap=True)
    run(world, 1.8)
    assert len(tether.points) > 2
    world.remove_body(peg) if removed else setattr(tether, "wrap", False)
    world.step()
    assert len(tether.points) == 2
    assert tether.paid_out == 6


def test_litter_and_what_would_not_stop_the_body_are_not_wrapped():
    world = World()
    box(world, (-1, 0, -1), (2, 4, 0.2)).node().set_gravity((0, 0, 0))
    block(world, "box", (-1, 0, -2), (2, 4, 0.2)).node().set_into_collide_mask(0)
    ghost = BulletGhostNode("zone")
    ghost.add_shape(BulletSphereShape(0.5))
    world.root.attach_new_node(ghost).set_z(-4)
    world.bullet.attach(ghost)
    tether = Tether(world, ball(world, hanging(6, 30)), (0, 0, 0), 6, wrap=True)
    assert run(world, 3, lambda: len(tether.points)).max() == 2


@pytest.mark.sweep(1)
@pytest.mark.parametrize("shape", SHAPES)
def test_an_anchor_inside_a_beam_swings_freely(shape):
    world = World()
    block(world, shape, (0, 0, 0), (0.6, 6, 0.6))
    body = ball(world, hanging(6, 70))
    Tether(world, body, (0, 0, 0), 6, wrap=True)
    energy = energies(run(world, 6, lambda: position(body)), H) + 6 * G
    assert energy == pytest.approx(energy[0], rel=0.01)
