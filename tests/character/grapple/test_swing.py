import math

import numpy as np
import pytest
from panda3d.core import NodePath
from support.scenes import G, box, floor, position, run
from support.walkers import RATES, ceiling, heard, hooked, player_at, until, wait

from followrig import DebugView, PendulumRope, World, spin_angle

ROPES = pytest.mark.parametrize("rope", ["rigid", "spring", "arcade"])
PLANES = pytest.mark.parametrize("plane", [None, (0, 1, 0)])


def roofed(rate=120, gravity=G):
    world = World(rate=rate, gravity=(0, 0, -gravity))
    ceiling(world)
    return world


def energy(player):
    """Per kg. Bullet's velocity is half a step behind its position."""
    height = player.body.get_z() - player.velocity.z / (2 * player._impl.sim.rate)
    return player.velocity.length_squared() / 2 + G * height


def outward(player):
    return (player.body.get_pos() - player.hook_point).normalized()


@pytest.mark.sweep(1)
@pytest.mark.parametrize(("rate", "plane"), [(60, None), (120, (0, 1, 0)), (240, None)])
def test_a_rigid_rope_keeps_energy_and_length(rate, plane):
    world = roofed(rate)
    player = hooked(world, (-6, 0, 2), plane=plane)
    wait(world, 0.1)
    seen = run(world, 4, lambda: (energy(player), player.tether.span))
    assert np.ptp(seen[:, 0]) < 0.005 * G * 2
    assert seen[:, 1] == pytest.approx(10, abs=0.01)


@pytest.mark.sweep(1)
@RATES
def test_a_spring_rope_sags_and_bounces_by_its_stiffness_and_damping(rate):
    world, k, c, m = roofed(rate), 3000, 60, 75
    player = hooked(world, (0, 0, 5), rope="spring", spring_stiffness=k, spring_damping=c)
    player.velocity = (0, 0, 0)
    stretch = run(world, 3, lambda: player.tether.span) - player.tether.paid_out
    t, decay = np.arange(1, len(stretch) + 1) / rate, c / (2 * m)
    w = math.sqrt(k / m - decay**2)
    exact = m * G / k * (1 - np.exp(-decay * t) * (np.cos(w * t) + decay / w * np.sin(w * t)))
    assert stretch == pytest.approx(exact, abs=1.5 / rate)


@RATES
@pytest.mark.parametrize(("rising", "after"), [(-4, 2), (0.5, 0.5)])
def test_an_arcade_rope_replaces_only_the_speed_away_from_the_hook(rate, rising, after):
    world = roofed(rate, 0)
    player = hooked(world, (0, 0, 0), rope="arcade", return_speed=2)
    player.velocity = (3, 1, rising)
    world.step()
    assert player.velocity.almost_equal((3, 1, after), 1e-3)


@pytest.mark.sweep(2)
@ROPES
@pytest.mark.parametrize(("rate", "gravity"), [(60, G), (120, 0), (240, G)])
def test_reeling_arrives_from_an_orbit_and_stays(rate, rope, gravity):
    world = World(rate=rate, gravity=(0, 0, -gravity))
    knob = box(world, (0, 0, 10), (0.1, 0.1, 0.1), mass=0)
    knob.node().set_into_collide_mask(1)
    player = hooked(world, (-8, 0, 4), velocity=(0, 14, 0), rope=rope, wrap=False)
    player.body.set_collide_mask(2)
    player.reel(1)
    sag = 75 * gravity / 1500 if rope == "spring" else 0
    until(world, lambda: player.tether.span < 0.35 + sag, 2.5)
    wait(world, 3 if rope == "spring" else 1)
    assert player.tether.span == pytest.approx(0.3 + sag, abs=0.06)
    assert player.velocity.length() < 0.5


@pytest.mark.sweep(1)
@ROPES
@pytest.mark.parametrize(("anchor", "reach"), [((0, 0, 10), 0.7), ((10, 0, 5), 0.3)])
def test_reeling_ends_at_rest_against_a_ceiling_or_a_wall(rope, anchor, reach):
    world = roofed()
    floor(world)
    box(world, (10.5, 0, 5), (1, 30, 10), mass=0)
    player = hooked(world, (-3, 2, 1), anchor, rope=rope, spring_stiffness=2e4, spring_damping=1e3)
    player.reel(1)
    wait(world, 3)
    assert player.tether.span == pytest.approx(reach, abs=0.15)
    assert np.ptp(run(world, 0.5, lambda: position(player.body)), axis=0).max() < 0.03


@pytest.mark.sweep(2)
@RATES
@ROPES
def test_reeling_out_goes_at_its_speed_and_stops_at_the_range(rate, rope):
    world = roofed(rate)
    options = {"spring_stiffness": 1e5, "spring_damping": 3e3}
    player = hooked(world, (0, 0, 5), rope=rope, hook_range=9, reel_speed=2, **options)
    player.reel(-1)
    wait(world, 0.5)
    assert run(world, 1, lambda: player.velocity.z).mean() == pytest.approx(-2, abs=0.05)
    stretch = 75 * G / 1e5 + 2 * math.sqrt(75 / 1e5) if rope == "spring" else 0
    assert 8.99 < run(world, 0.8, lambda: player.tether.span).max() < 9.01 + stretch


@pytest.mark.sweep(1)
@RATES
def test_a_gentle_pull_shortens_the_rope_steadily(rate):
    world = roofed(rate)
    player = hooked(world, (-4, 0, 2), pull_speed=0.5)
    start = player.tether.span
    wait(world, 3)
    assert player.tether.span == pytest.approx(start - 1.5, abs=0.02)


@pytest.mark.parametrize(("take_up", "length"), [(True, 10 - 25 / (2 * G)), (False, 10)])
def test_slack_is_taken_up_unless_that_is_turned_off(take_up, length):
    world = roofed()
    player = hooked(world, (0, 0, 0), velocity=(0, 0, 5), take_up_slack=take_up)
    wait(world, 1.5)
    assert player.tether.span == pytest.approx(length, abs=0.06)


@pytest.mark.sweep(5)
@RATES
@pytest.mark.parametrize(
    ("plane", "way"), [(None, (0.6, 0.8)), ((0, 1, 0), (1, 0)), ((0, 1, 0), (-1, 0))]
)
@pytest.mark.parametrize(("reel", "factor"), [(0, 1), (1, 0.25)])
def test_the_assist_pushes_along_the_tangent_of_the_swing_plane(rate, plane, way, reel, factor):
    world, way = roofed(rate, 0), np.array((*way, 0))
    options = {"swing_assist": 4, "reel_assist": 0.25, "reel_speed": 0, "plane": plane}
    player = hooked(world, (0, 0, 0), velocity=2 * way, **options)
    player.reel(reel)
    wait(world, 1)
    assert player.velocity.length() == pytest.approx(2 + 4 * factor, abs=0.02)
    assert position(player.body) @ way > 2
    assert np.cross(position(player.body), way)[2] == pytest.approx(0, abs=1e-3)


def test_the_assist_ends_when_the_swing_turns_back():
    world = roofed()
    player = hooked(world, (-3, 0, 2), velocity=(2, 0, 0), swing_assist=3)
    until(world, lambda: player.velocity.x < 0)
    assert np.ptp(run(world, 7, lambda: energy(player))) < 0.3


@pytest.mark.sweep(3)
@ROPES
@PLANES
@pytest.mark.parametrize("speed", [0, 3, -3])
def test_no_swing_at_attachment_gives_no_kick(rope, plane, speed):
    world = roofed()
    player = hooked(
        world, (0, 0, 0), velocity=(0, 0, speed), swing_assist=50, rope=rope, plane=plane
    )
    seen = run(world, 1.5, lambda: tuple(player.velocity))
    assert np.abs(seen[:, :2]).max() < 1e-2
    assert np.abs(seen[:, 2]).max() < 4


@RATES
@pytest.mark.parametrize("steering", ["plane", "direct"])
def test_input_pushes_across_the_rope(rate, steering):
    world = roofed(rate, 0)
    player = hooked(world, (0, 0, 0), steering=steering)
    player.move((0, 0.5, 0))
    wait(world, 0.4)
    assert player.velocity.almost_equal((0, 0.5 * 5 * 0.4, 0.02), 0.01)


@RATES
def test_the_steering_plane_outlasts_the_input_and_is_renewed_by_the_next(rate):
    world = roofed(rate, 0)
    player = hooked(world, (0, 0, 0), velocity=(0.5, 0, 0), steer_acceleration=0)
    for wish, before, after in (((1, 1, 0), 0, 45), ((1, -1, 0), 45 * (1 - 1 / math.e), -45)):
        player.move(wish)
        world.step()
        player.move((0, 0, 0))
        wait(world, 0.5 - 1 / rate)
        heading = math.degrees(math.atan2(player.velocity.y, player.velocity.x))
        assert heading == pytest.approx(after + (before - after) / math.e, abs=0.5)
    assert player.velocity.length() == pytest.approx(0.5, abs=0.005)


@pytest.mark.sweep(1)
@pytest.mark.parametrize(("rate", "rope"), [(60, "rigid"), (120, "spring"), (240, "arcade")])
def test_air_speed_is_capped_in_a_swing(rate, rope):
    world = roofed(rate)
    player = hooked(world, (-15, 0, 8), rope=rope, max_air_speed=9)
    assert run(world, 2, lambda: player.velocity.length()).max() == pytest.approx(9, abs=0.1)


@ROPES
def test_release_keeps_momentum(rope):
    world = roofed()
    player = hooked(world, (-6, 0, 2), rope=rope)
    wait(world, 1.5)
    before, released = player.velocity, heard(player.on_released)
    player.jump()
    wait(world, 0.5)
    assert player.velocity.almost_equal(before + world.gravity * 0.5, 1e-3)
    assert released == [("released",)]


@RATES
def test_a_release_boost_outlasts_the_cap(rate):
    world = roofed(rate, 0)
    player = hooked(world, (0, 0, 0), velocity=(10, 0, 0), max_air_speed=10, release_boost=4)
    player.release()
    speeds = run(world, 1, lambda: player.velocity.length())
    expected = np.maximum(14 - 8 * np.arange(1, rate + 1) / rate, 10)
    assert speeds == pytest.approx(expected, abs=1e-3)


@pytest.mark.sweep(1)
@RATES
@pytest.mark.parametrize(("plane", "sideways"), [(None, 1.5), ((0, 1, 0), 0)])
def test_the_rope_wraps_and_unwraps_and_keeps_its_length(rate, plane, sideways):
    world = roofed(rate)
    box(world, (1.5, 0, 7), (2, 20, 2), mass=0)
    player = hooked(world, (-6, 0, 3), velocity=(0, sideways, 0), plane=plane)
    wait(world, 0.1)
    tether, length = player.tether, player.tether.span
    seen = run(world, 5, lambda: (len(tether.points), tether.span))
    assert seen[:, 1] == pytest.approx(length, rel=0.01)
    wrapped = seen[:, 0] > 2
    assert wrapped.any() and not wrapped[wrapped.argmax() :].all()


def test_wrapping_can_be_turned_off():
    world = roofed()
    box(world, (1.5, 0, 7), (2, 20, 2), mass=0)
    player = hooked(world, (-6, 0, 3), wrap=False)
    assert run(world, 3, lambda: len(player.tether.points)).max() == 2


@pytest.mark.parametrize("x", [-6, 6])
def test_in_side_view_the_model_tilts_along_the_rope(x):
    world, model = roofed(), NodePath("model")
    player = hooked(world, (x, 0, 2), plane=(0, 1, 0), model=model, turn_time=0)
    wait(world, 0.4)
    head = model.get_quat(world.root).get_up()
    assert head.almost_equal(-outward(player), 1e-3)
    angle = spin_angle(player.body.get_pos().xz, player.hook_point.xz)
    assert math.atan2(-head.x, head.z) % math.tau == pytest.approx(
        (angle + math.pi) % math.tau, abs=1e-3
    )
    player.release()
    world.step()
    assert model.get_quat(world.root).get_up().almost_equal((0, 0, 1), 1e-5)


@RATES
@pytest.mark.parametrize(("moving", "way", "ends"), [(1, -1, -1), (1, 1, 2)])
def test_a_dash_first_cancels_what_opposes_it(rate, moving, way, ends):
    world = World(rate=rate, gravity=(0, 0, 0))
    player = player_at(world, (0, 0, 0), dash_speed=1)
    player.velocity = (moving, 0, 0.5)
    assert player.dash((way * 30, 0, 0))
    wait(world, 0.1)
    assert player.velocity.almost_equal((ends, 0, 0.5), 1e-5)


@RATES
def test_a_dash_on_the_ground_lasts_its_time_and_then_cools_down(rate):
    world = World(rate=rate)
    floor(world)
    player = player_at(world, (0, 0, 1))
    world.step()
    dashes = heard(player.on_dashed)
    player.dash((3, 0, 0))
    wait(world, 0.2)
    assert player.position.almost_equal((2, 0, 0), 0.01)
    assert until(world, lambda: player.dash((0, 9, 0))) == pytest.approx(0.6)
    world.step()
    assert len(dashes) == 2


def test_air_dashes_come_back_with_the_rope():
    world = roofed(gravity=0)
    player = player_at(world, (0, 0, 0), dash_cooldown=0, dash_speed=1)
    assert [player.dash((1, 0, 0)) for _ in range(2)] == [True, False]
    player.fire((0, 0, 10))
    until(world, lambda: player.tether)
    player.release()
    assert [player.dash((9, 0, 0)) for _ in range(2)] == [True, False]


def test_it_lands_from_a_swing():
    world = roofed()
    box(world, (0, 0, -0.2), (30, 9, 1), mass=0)
    player = hooked(world, (-6, 0, 2))
    landed = heard(player.on_landed)
    assert run(world, 3, lambda: player.position.z).min() > 0.29
    assert len(landed) == 1 and player.grounded


def test_a_pendulum_rope_takes_over_from_the_hook_and_a_jump_leaves_it():
    world = roofed()
    rope = PendulumRope(world, (0, 0, 9), 9, mode="physical")
    player = hooked(world, (-6, 0, 4), (-1, 0, 10))
    rope.add_rider(player)
    until(world, lambda: player.riding)
    assert player.hook_state == "ready"
    wait(world, 0.3)
    player.jump()
    world.step()
    assert player.riding is None and player.velocity.x > 2


def test_debug_lines():
    world = roofed()
    player = hooked(world, (0, 0, 0), velocity=(4, 0, 0))
    view, lines = DebugView(world), []
    view.line = lambda start, end, color: lines.append((np.array(start), np.array(end)))
    player.draw_debug(view)
    velocity, rope, tangent = (end - start for start, end in lines[:3])
    assert velocity == pytest.approx(np.array(player.velocity) / 4, abs=1e-5)
    assert rope == pytest.approx(-2 * np.array(outward(player)), abs=1e-4)
    assert (tangent @ rope, tangent[0]) == pytest.approx((0, 2), abs=1e-3)
    assert len(lines) > 10 and np.abs(np.array(lines[3:])[..., 1]).max() < 1e-2
