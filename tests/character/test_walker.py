import math

import numpy as np
import pytest
from panda3d.bullet import BulletBoxShape, BulletGhostNode
from panda3d.core import BitMask32, LVector3f, NodePath
from support.scenes import G, box, floor, marker, run
from support.walkers import RATES, block, heard, ramp, until, wait

from followrig import FloatingFollow, FollowRigError, Walker, WalkerSettings, World

DEFAULT = WalkerSettings()


def standing(rate=120, at=(0, 0, 0), **settings):
    world = World(rate=rate)
    floor(world)
    walker = Walker(world, at, WalkerSettings(**settings))
    wait(world, 0.1)
    return world, walker


def heights(world, walker, seconds):
    return run(world, seconds, lambda: walker.position.z)


@RATES
def test_it_stands_still(rate):
    world, walker = standing(rate, (3, 7, 0))
    places = run(world, 1, lambda: tuple(walker.position))
    assert walker.grounded
    assert np.abs(places - (3, 7, 0)).max() < 0.002


@RATES
def test_it_starts_and_stops_at_the_ground_acceleration(rate):
    world, walker = standing(rate)
    walker.move((3, 4, 9))
    wait(world, 0.1)
    assert tuple(walker.velocity) == pytest.approx((3.6, 4.8, 0), abs=0.03)
    wait(world, 0.4)
    assert walker.velocity.length() == pytest.approx(7, abs=0.01)
    walker.move((0, 0, 0))
    assert until(world, lambda: walker.velocity.length() < 0.02) == pytest.approx(7 / 60, abs=0.017)


@pytest.mark.parametrize("pitch", [0, -40, -90])
def test_running_is_relative_to_the_camera(pitch):
    _, walker = standing()
    camera = NodePath("camera")
    camera.set_hpr(90, pitch, 0)
    walker.move((0, 1), camera)
    assert tuple(walker.wish) == pytest.approx((-1, 0, 0), abs=1e-5)
    walker.move((0.5, 0), camera)
    assert tuple(walker.wish) == pytest.approx((0, 0.5, 0), abs=1e-5)


@RATES
def test_the_model_turns_smoothly_toward_travel(rate):
    world, model = World(rate=rate), NodePath("model")
    floor(world)
    walker = Walker(world, settings=WalkerSettings(turn_time=0.2), model=model)
    walker.move((1, 0, 0))
    wait(world, 0.2)
    assert model.get_h(world.root) == pytest.approx(-90 * (1 - 1 / math.e), abs=0.1)
    assert model.get_pos(world.root).almost_equal(walker.position, 1e-4)


@RATES
def test_air_control_has_its_own_rate_and_adds_nothing_to_a_fast_flight(rate):
    world = World(rate=rate)
    walker = Walker(world)
    walker.move((1, 0, 0))
    wait(world, 0.2)
    assert walker.velocity.x == pytest.approx(18 * 0.2, abs=1e-3)
    walker.velocity = (15, 0, 0)
    walker.move((1, 1, 0))
    wait(world, 0.5)
    assert walker.velocity.xy.length() <= 15.001
    assert walker.velocity.y > 4


@RATES
def test_a_jump_reaches_its_height_and_lands_once(rate):
    world, walker = standing(rate)
    jumps, landings = heard(walker.on_jumped), heard(walker.on_landed)
    walker.jump()
    path = heights(world, walker, 1.5)
    assert (path.max(), path.min()) == pytest.approx((1.5, 0), abs=0.003)
    assert len(jumps) == len(landings) == 1
    assert landings[0][0] == pytest.approx(math.sqrt(2 * G * 1.5), abs=0.2)


@RATES
def test_a_cut_jump_keeps_a_share_of_its_speed(rate):
    world, walker = standing(rate)
    walker.jump()
    wait(world, 0.1)
    walker.end_jump()
    speed = math.sqrt(2 * G * 1.5)
    expected = speed * 0.1 - G * 0.005 + (0.5 * (speed - G * 0.1)) ** 2 / (2 * G)
    assert heights(world, walker, 1).max() == pytest.approx(expected, abs=0.015)


@RATES
@pytest.mark.parametrize(("late", "works"), [(0.08, True), (0.15, False)])
def test_coyote_time(rate, late, works):
    world = World(rate=rate)
    box(world, (0, 0, -0.5), (4, 4, 1), mass=0)
    walker = Walker(world)
    walker.move((1, 0, 0))
    wait(world, 0.1)
    until(world, lambda: not walker.grounded)
    wait(world, late)
    walker.jump()
    world.step()
    assert (walker.velocity.z > 4) == works


@RATES
@pytest.mark.parametrize(("early", "works"), [(0.09, True), (0.16, False)])
def test_jump_buffer(rate, early, works):
    world, walker = standing(rate, (0, 0, 2))
    jumps = heard(walker.on_jumped)
    wait(world, math.sqrt(2 * 2 / G) - early - world.time)
    walker.jump()
    wait(world, 0.4)
    assert len(jumps) == works


def test_there_is_no_second_jump_in_the_air():
    world, walker = standing()
    jumps = heard(walker.on_jumped)
    run(world, 0.6, walker.jump)
    assert len(jumps) == 1


@pytest.mark.sweep(2)
@RATES
@pytest.mark.parametrize(("shape", "degrees"), [("box", 45), ("mesh", 20)])
def test_it_runs_up_stands_on_and_runs_down_a_slope(rate, shape, degrees):
    world, walker = standing(rate)
    ramp(world, degrees, shape=shape)
    walker.move((1, 0, 0))
    assert run(world, 1.3, lambda: walker.grounded).all()
    assert walker.velocity.length() == pytest.approx(7, abs=0.1)
    walker.move((0, 0, 0))
    wait(world, 0.3)
    start = walker.position
    wait(world, 0.5)
    assert (walker.position - start).length() < 0.002
    assert start.z == pytest.approx((start.x - 2) * math.tan(math.radians(degrees)), abs=0.01)
    walker.move((-1, 0, 0))
    assert run(world, 1.5, lambda: walker.grounded).all()
    assert walker.position.z == pytest.approx(0, abs=0.01)


@pytest.mark.sweep(2)
@RATES
def test_it_cannot_climb_a_steep_slope(rate):
    world, walker = standing(rate)
    ramp(world, 58)
    walker.move((1, 0, 0))
    assert heights(world, walker, 2).max() < 0.15
    walker.teleport((4, 0, 3.6))
    wait(world, 2)
    assert walker.position.z < 0.05


@pytest.mark.sweep(6)
@RATES
@pytest.mark.parametrize(("height", "climbs"), [(0.1, True), (0.3, True), (0.4, False)])
@pytest.mark.parametrize(("pace", "shape"), [(0.2, "box"), (1, "mesh")])
def test_steps(rate, shape, height, climbs, pace):
    world, walker = standing(rate)
    block(world, (11, 0, height / 2), (20, 4, height), shape=shape)
    walker.move((pace, 0, 0))
    assert run(world, 1.1, lambda: walker.grounded).all()
    assert walker.position.z == pytest.approx(height * climbs, abs=0.01)
    assert (walker.position.x > 1.3) == climbs


@RATES
def test_stairs_are_taken_at_a_run_both_ways(rate):
    world, walker = standing(rate)
    for step in range(10):
        block(world, (6 + 0.3 * step, 0, 0.09 + 0.18 * step), (10, 4, 0.18))
    for way, top in ((1, 1.8), (-1, 0)):
        walker.move((way, 0, 0))
        assert run(world, 1.1 - 0.2 * way, lambda: walker.grounded).all()
        assert (walker.position.z, walker.velocity.x) == pytest.approx((top, 7 * way), abs=0.02)


@RATES
def test_it_does_not_stick_to_a_wall(rate):
    world = World(rate=rate)
    box(world, (0.8, 0, 0), (1, 20, 40), mass=0).node().set_friction(5)
    walker = Walker(world)
    walker.move((1, 0, 0))
    wait(world, 1)
    assert walker.velocity.z == pytest.approx(-G, abs=0.02)


@pytest.mark.sweep(1)
@RATES
@pytest.mark.parametrize("kinematic", [False, True])
def test_it_rides_a_moving_turning_platform(rate, kinematic):
    world = World(rate=rate)
    platform, target = box(world, size=(6, 6, 0.4), mass=200), marker(world)
    if kinematic:
        platform.node().set_kinematic(True)
        target = platform
    else:
        FloatingFollow(world, platform, target)
    walker = Walker(world, (2, 0, 0.2))

    def frame():
        t = world.time
        target.set_pos(2 - 2 * math.cos(1.5 * t), 0, 1 - math.cos(2 * t))
        target.set_h(90 * (t - 1 + math.exp(-t)))
        return (*platform.get_relative_point(world.root, walker.position), walker.grounded)

    seen = run(world, 4.5, frame)
    assert seen[:, 3].all()
    assert np.abs(seen[:, :3] - (2, 0, 0.2)).max() < 0.15 * 60 / rate


def test_a_jump_from_a_moving_platform_comes_down_on_the_same_spot():
    world = World()
    platform, target = box(world, size=(3, 3, 0.4), mass=200), marker(world)
    FloatingFollow(world, platform, target)
    world.on_step.connect(lambda world: target.set_x(4 * world.time))
    walker = Walker(world, (0, 0, 0.2))
    run(world, 1)
    before = walker.position.x - platform.get_x()
    walker.jump()
    run(world, 1.5)
    assert walker.position.x - platform.get_x() == pytest.approx(before, abs=0.03)


def test_its_weight_rests_on_what_it_stands_on():
    world = World()
    raft = box(world, size=(3, 3, 0.4), mass=100)
    world.before_step.connect(lambda _: raft.node().apply_central_force((0, 0, 175 * G)))
    Walker(world, (0, 0, 0.2))
    wait(world, 1)
    assert abs(raft.get_z()) < 0.02


def test_it_stands_on_a_light_crate_and_pushes_a_tall_one():
    world, walker = standing(at=(0.1, 0, 0.6))
    crate, tall = box(world, (0, 0, 0.25)), box(world, (3, 0, 0.5), (1, 1, 1), mass=10)
    wait(world, 2)
    assert walker.position.z == pytest.approx(0.5, abs=0.01)
    assert crate.get_pos().xy.length() < 0.02
    walker.move((0.5, 0, 0))
    wait(world, 2)
    assert tall.get_x() > 4


def test_ghosts_and_masked_bodies_are_no_ground():
    world = World()
    ghost = BulletGhostNode("ghost")
    ghost.add_shape(BulletBoxShape((5, 5, 0.1)))
    world.bullet.attach(ghost)
    floor(world, -1).set_collide_mask(BitMask32.bit(1))
    floor(world, -2)
    walker = Walker(world, (0, 0, 0.5))
    walker.body.set_collide_mask(BitMask32.bit(0))
    wait(world, 1)
    assert walker.position.z == pytest.approx(-2, abs=0.002)


def test_a_push_from_outside_lifts_it_off():
    world, walker = standing()
    walker.body.node().apply_central_impulse((0, 0, 75 * 4))
    assert heights(world, walker, 1).max() == pytest.approx(16 / (2 * G), abs=0.03)


@RATES
def test_a_long_fall_is_capped_and_stopped_by_a_thin_floor(rate):
    world = World(rate=rate)
    box(world, (0, 0, -0.01), (9, 9, 0.02), mass=0)
    walker = Walker(world, (0, 0, 80))
    seen = run(world, 4.5, lambda: (walker.velocity.length(), walker.position.z))
    assert (seen[:, 0].max(), seen[:, 1].min()) == pytest.approx((30, 0), abs=0.01)


@RATES
def test_it_does_not_pass_through_a_thin_wall(rate):
    world = World(rate=rate)
    box(world, (5, 0, 0), (0.02, 20, 20), mass=0)
    walker = Walker(world)
    walker.velocity = (150, 0, 0)
    wait(world, 0.3)
    assert walker.position.x < 4.75


def test_up_is_against_gravity():
    world = World(gravity=(0, -G, 0))
    box(world, (0, -0.5, 0), (40, 1, 40), mass=0)
    walker = Walker(world, (0, 0.3, 0))
    walker.move((0, 0, 1))
    wait(world, 1)
    walker.jump()
    assert run(world, 1.5, lambda: walker.position.y).max() == pytest.approx(1.5, abs=0.005)
    assert walker.facing.almost_equal((0, 0, 1), 1e-3)


@pytest.mark.sweep(2)
@RATES
@pytest.mark.parametrize("normal", [(0, 1, 0), (0.6, 0.8, 0)])
def test_it_stays_in_its_plane_whatever_it_hits(rate, normal):
    world, normal = World(rate=rate), LVector3f(*normal)
    along = normal.cross((0, 0, 1))
    floor(world)
    wall = block(
        world, along * 4, (1, 12, 8), (along.signed_angle_deg((1, 0, 0), (0, 0, -1)) + 50, 0, 0)
    )
    ball = box(world, normal * 3 + along * 0.1 + (0, 0, 1.2), mass=300)
    ball.node().set_linear_velocity(normal * -25)
    walker = Walker(world, plane=normal)
    strays = list(run(world, 0.5, lambda: walker.position.dot(normal)))
    walker.move(along + normal * 0.3)
    strays += list(run(world, 2, lambda: walker.position.dot(normal)))
    assert np.abs(strays).max() < 0.001
    assert wall.get_relative_point(world.root, walker.body.get_pos()).x < -0.79


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda w: Walker(w, (0, 0)), "position"),
        (lambda w: Walker(w, (1e30, 0, 0)), "position"),
        (lambda w: Walker(w, plane=(0, 0, 1)), "square to up"),
        (lambda w: Walker(w, plane=(0, 0, 0)), "square to up"),
        (lambda w: Walker(w, model="hero.glb"), "NodePath"),
        (lambda w: Walker(w, settings={}), "WalkerSettings"),
        (lambda w: WalkerSettings(run_speed=-1), "run_speed"),
        (lambda w: WalkerSettings(height=0.5), "2 \\* radius"),
        (lambda w: DEFAULT.replace(run_sped=3), "run_speed"),
    ],
)
def test_bad_input_builds_nothing(make, words):
    world = World()
    with pytest.raises(FollowRigError, match=words):
        make(world)
    assert world.root.get_num_children() == world.bullet.get_num_rigid_bodies() == 0


def test_settings_can_change_but_not_the_body():
    world, walker = standing()
    walker.settings = DEFAULT.replace(run_speed=3)
    walker.move((1, 0, 0))
    wait(world, 0.5)
    assert walker.velocity.x == pytest.approx(3, abs=0.01)
    with pytest.raises(FollowRigError, match="radius"):
        walker.settings = DEFAULT.replace(radius=0.2)


@pytest.mark.parametrize("how", ["remove", "remove_body", "remove_node", "close"])
def test_every_way_of_going(how):
    world, walker = standing()
    ways = {"remove": walker.remove, "remove_node": walker.body.remove_node, "close": world.close}
    ways.get(how, lambda: world.remove_body(walker.body))()
    if how != "close":
        wait(world, 0.1)
        assert world.bullet.get_num_rigid_bodies() == 1
    walker.remove()
    with pytest.raises(FollowRigError, match="removed"):
        walker.jump()
