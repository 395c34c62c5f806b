"""Hooks and feet on bodies that give way. Nothing may drive itself along, or be flung."""

import numpy as np
import pytest
from panda3d.bullet import BulletSphereShape
from support.scenes import G, box, floor, marker, run, velocity
from support.walkers import RATES, hooked, wait

from followrig import FloatingFollow, Walker, World

ROPES = pytest.mark.parametrize("rope", ["rigid", "spring", "arcade"])


def hovering(world, mass):
    """A follower whose underside is at 5.7 m."""
    return FloatingFollow(world, box(world, (0, 0, 6), (2, 2, 0.6), mass), marker(world, (0, 0, 6)))


@pytest.mark.sweep(1)
@ROPES
@pytest.mark.parametrize(("mass", "x"), [(20, 0), (100, 0.8), (1000, 0.8)])
def test_a_player_reeled_up_to_a_follower_hangs_still_under_it(world, rope, mass, x):
    follower = hovering(world, mass)
    player = hooked(world, (-2, 0, 1), (x, 0, 5.7), rope=rope)
    player.reel(1)
    wait(world, 6)
    assert follower.error < 0.005 and follower.angle_error < 1
    assert player.tether.span < 0.85 and player.velocity.length() < 0.2


@pytest.mark.sweep(1)
@pytest.mark.parametrize("mass", [20, 100, 1e5])
def test_a_spring_rope_is_as_stiff_whatever_the_mass_of_its_anchor(world, mass):
    hovering(world, mass)
    player = hooked(world, (0, 0, 2), (0, 0, 6), rope="spring", take_up_slack=False)
    wait(world, 10)
    stretch = player.tether.span - player.tether.paid_out
    assert stretch == pytest.approx(75 * G / player.settings.spring_stiffness, rel=0.01)


@pytest.mark.sweep(1)
@ROPES
@pytest.mark.parametrize(("mass", "size"), [(1, 0.24), (2, 0.6), (50, 1)])
def test_a_reeled_crate_comes_to_rest_by_the_player(world, rope, mass, size):
    floor(world)
    crate = box(world, (8, 0, size / 2), (size,) * 3, mass)
    player = hooked(world, (0, 0, 1), crate.get_pos(), rope=rope)
    player.reel(1)
    speeds = run(world, 7, lambda: np.linalg.norm(velocity(crate)))
    assert speeds.max() < 1.2 * player.settings.reel_speed and speeds[-60:].max() < 0.2
    assert player.tether.span < 0.8 and player.position.length() < 0.3


@pytest.mark.sweep(2)
@ROPES
@pytest.mark.parametrize("spot", [(0, 0, 0.3), (1.5, 0, 0.3)])
def test_reeling_does_not_move_the_slab_underfoot(world, rope, spot):
    floor(world)
    slab = box(world, (0, 0, 0.15), (4, 4, 0.3), mass=25)
    player = hooked(world, (0, 0, 1.3), spot, rope=rope)
    player.reel(1)
    wait(world, 2)
    assert slab.get_pos().almost_equal((0, 0, 0.15), 0.01)


@pytest.mark.sweep(1)
@RATES
def test_loose_balls_do_not_sweep_a_walker_along(rate):
    world, random = World(rate=rate), np.random.default_rng(0)
    floor(world)
    for index in range(12):
        radius = random.uniform(0.08, 0.22)
        ball = marker(world, (1 + index / 2, random.uniform(-0.3, 0.3), radius))
        world.add_body(ball, mass=random.choice([0.5, 3, 10]), shape=BulletSphereShape(radius))
    walker = Walker(world)
    walker.move((0.3, 0, 0))
    speeds = run(world, 3, lambda: walker.velocity.x)
    assert speeds.max() < 1.05 * 0.3 * walker.settings.run_speed


def test_a_walker_on_a_light_crate_goes_with_the_platform_under_both(world):
    target = marker(world)
    FloatingFollow(world, box(world, size=(4, 4, 0.2), mass=500), target)
    crate = box(world, (0, 0, 0.35), mass=5)
    walker = Walker(world, (0, 0, 0.6))
    world.on_step.connect(lambda _: target.set_x(world.time**2 / 2))
    run(world, 2)
    assert crate.get_x() == pytest.approx(2, abs=0.05)
    assert walker.position.almost_equal((crate.get_x(), 0, 0.6), 0.03)


def test_a_walker_turns_with_its_platform(world):
    target = marker(world)
    platform = box(world, size=(8, 8, 0.2), mass=200)
    FloatingFollow(world, platform, target)
    walker = Walker(world, (3, 0, 0.1))
    world.on_step.connect(lambda _: target.set_h(60 * world.time))
    run(world, 2)
    assert platform.get_h() == pytest.approx(120, abs=1)
    assert walker.facing.almost_equal(platform.get_quat().get_forward(), 0.02)


@pytest.mark.sweep(1)
@ROPES
@pytest.mark.parametrize("mass", [2, 30])
def test_a_crate_is_hauled_over_a_ledge_and_the_player_stays_on_it(world, rope, mass):
    floor(world)
    box(world, (-3, 0, 3), (6, 6, 6), mass=0)
    crate = box(world, (4, 0, 0.3), (0.6,) * 3, mass)
    player = hooked(world, (-0.3, 0, 7), (4, 0, 0.5), rope=rope)
    player.reel(1)
    heights = run(world, 5, lambda: player.position.z)
    assert heights.min() > 5.9 and heights.max() < 7.5
    assert crate.get_z() > 5.5


@pytest.mark.sweep(1)
@ROPES
def test_a_player_cannot_fly_on_the_pallet_that_it_has_hooked(world, rope):
    floor(world)
    box(world, (0, 0, 0.25), (2, 2, 0.5), mass=40)
    player = hooked(world, (0, 0, 1.5), (0.8, 0, 0.5), rope=rope)
    player.reel(1)
    wait(world, 0.5)
    player.jump()
    assert run(world, 3, lambda: player.position.z).max() < 0.5 + player.settings.jump_height


def test_a_walker_held_between_a_lift_and_a_ceiling_is_at_rest(world):
    target = marker(world)
    FloatingFollow(world, box(world, size=(4, 4, 0.2), mass=100), target)
    box(world, (0, 0, 3), (8, 8, 0.2), mass=0)
    walker = Walker(world, (0, 0, 0.1))
    world.on_step.connect(lambda _: target.set_z(min(world.time, 1.3)))
    run(world, 2)
    assert run(world, 0.2, lambda: walker.velocity.length()).max() < 0.1
