import math

import numpy as np
import pytest
from panda3d.core import (
    BitMask32,
    Camera,
    LPoint2f,
    LPoint3f,
    NodePath,
    OrthographicLens,
    PerspectiveLens,
)
from support.scenes import box, floor, keyed_file
from support.walkers import RATES, ceiling, heard, hooked, player_at, until, wait

from followrig import (
    FloatingFollow,
    FollowRigError,
    GrapplePlayer,
    GrappleSettings,
    World,
    load_rig,
)
from followrig.bullet.shapes.geometry import read_geometry

LENSES = pytest.mark.parametrize("lens", [PerspectiveLens, OrthographicLens])
ROPES = pytest.mark.parametrize("rope", ["rigid", "spring", "arcade"])


def weightless(rate=120, **options):
    world = World(rate=rate, gravity=(0, 0, 0))
    return world, player_at(world, (0, 0, 0), **options)


def wall(world, x, thickness=0.2, mass=0):
    return box(world, (x + thickness / 2, 0, 0), (thickness, 8, 8), mass=mass)


def camera_at(world, place, lens):
    lens = lens()
    lens.set_film_size(40, 30)
    camera = world.root.attach_new_node(Camera("camera", lens))
    camera.set_pos(place)
    camera.look_at(0, 0, 0)
    return camera


def on_screen(camera, point):
    cursor = LPoint2f()
    camera.node().get_lens().project(camera.get_relative_point(NodePath(), point), cursor)
    return cursor


@LENSES
def test_the_camera_picks_and_the_player_s_own_ray_decides(lens):
    world, player = weightless()
    wall(world, 10)
    camera = camera_at(world, (-20, -30, 10), lens)
    point = player.pick(camera, on_screen(camera, (10, 1, 2)))
    assert point.almost_equal((10, 1, 2), 0.02)
    post = box(world, (5, 0.5, 1), mass=0)
    assert player.pick(camera, on_screen(camera, (10, 1, 2))).almost_equal(point)
    aim = player.aim(point)
    assert (aim.body, aim.holds) == (post, True)
    assert aim.point.x == pytest.approx(4.75, abs=0.01)


@LENSES
def test_a_cursor_on_the_sky_still_gives_a_point_under_it(lens):
    world, player = weightless()
    camera = camera_at(world, (0, -30, 10), lens)
    point = player.pick(camera, (0.3, 0.4))
    assert on_screen(camera, point).almost_equal((0.3, 0.4), 1e-3)
    assert player.aim(point).body is None


@LENSES
def test_in_side_view_the_cursor_picks_in_the_plane(lens):
    world, player = weightless(plane=(0, 1, 0))
    box(world, (0, -5, 0), (50, 1, 50), mass=0)
    holder = world.root.attach_new_node("camera")
    camera = camera_at(world, (3, -30, 4), lens)
    camera.reparent_to(holder)
    assert player.pick(holder, on_screen(camera, (4, 0, 6))).almost_equal((4, 0, 6), 1e-3)


def test_the_marker_shows_whether_a_shot_would_hold():
    world, player = weightless()
    wall(world, 19.9)
    box(world, (-20.6, 0, 0), (1, 8, 8), mass=0)
    assert player.aim((1, 0, 0)).holds
    assert player.marker.get_pos().almost_equal((19.9, 0, 0), 0.01)
    assert player.marker.get_color().y > player.marker.get_color().x
    assert not player.aim((-30, 0, 0)).holds
    assert player.marker.get_pos().almost_equal((-20, 0, 0), 0.01)
    assert player.marker.get_color().y < player.marker.get_color().x
    assert player.aim(None) is None and player.marker.is_stashed()


def test_aim_assist_takes_a_near_anchor_that_suits_the_heading():
    world, player = weightless(aim_assist=3)
    player.anchors = left, right = [box(world, (x, 0, 8), mass=0) for x in (-2.5, 2.5)]
    camera = camera_at(world, (0, -30, 0), OrthographicLens)
    between, far_off = on_screen(camera, (0, 0, 8)), on_screen(camera, (7, 0, 8))
    for way, anchor in ((1, right), (-1, left)):
        player.velocity = (5 * way, 0, 0)
        assert player.pick(camera, between) == player.pick() == anchor.get_pos()
    assert player.pick(camera, on_screen(camera, (2.5, 0, 8))) == right.get_pos()
    assert player.pick(camera, far_off).almost_equal((7, 0, 8), 1e-3)
    assert player.pick(camera, between, assist=False).almost_equal((0, 0, 8), 1e-3)
    box(world, (-1.25, 0, 4), mass=0)
    assert player.pick(camera, between) != left.get_pos()
    player.settings = player.settings.replace(aim_assist=0)
    player.velocity = (5, 0, 0)
    assert player.pick(camera, between).almost_equal((0, 0, 8), 1e-3)


@RATES
def test_the_hook_takes_distance_over_speed_to_arrive(rate):
    world, player = weightless(rate, hook_speed=40)
    target = wall(world, 10)
    fired, attached = heard(player.on_fired), heard(player.on_attached)
    assert player.fire((1, 0, 0))
    took = until(world, lambda: player.hook_state == "attached")
    assert took == pytest.approx(0.25, abs=1.01 / rate)
    assert (fired, attached) == ([()], [(target,)])
    assert player.hook_point.almost_equal((10, 0, 0), 0.01)


@RATES
@pytest.mark.parametrize("speed", [30, 2000])
def test_the_tip_never_passes_a_thin_wall_even_one_that_comes_at_it(rate, speed):
    for start in np.linspace(9, 10, 7):
        world, player = weightless(rate, hook_speed=speed)
        thin = wall(world, start, 0.005, mass=1e3)
        thin.node().set_linear_velocity((-15, 0, 0))
        player.fire((1, 0, 0))
        until(world, lambda player=player: player.hook_state == "attached", 0.3)


@RATES
def test_a_miss_flies_to_full_range_then_retracts_and_bars_a_second_shot(rate):
    world, player = weightless(rate)
    fired, missed = heard(player.on_fired), heard(player.on_missed)
    player.fire((0, 0.5, 0))
    farthest = 0
    while player.hook_state != "ready":
        farthest = max(farthest, player.hook_point.y)
        assert not player.fire((1, 0, 0))
        world.step()
    assert farthest == pytest.approx(20)
    assert world.time == pytest.approx(20 / 80 + 20 / 120, abs=1.01 / rate)
    assert len(fired) == len(missed) == 1
    assert player.fire((1, 0, 0))


def test_masks_tell_what_holds_what_blocks_and_what_is_passed():
    world = World(gravity=(0, 0, 0))
    player = GrapplePlayer(world, (0, 0, -1), holds=BitMask32.bit(1), blocks=0b100)
    walls = [wall(world, x) for x in (3, 6, 9)]
    for bit, body in zip((3, 2, 1), walls, strict=True):
        body.set_collide_mask(BitMask32.bit(bit))
    missed = heard(player.on_missed)
    player.fire((1, 0, 0))
    until(world, lambda: missed)
    assert player.hook_point.x == pytest.approx(6, abs=0.01)
    assert not player.aim((1, 0, 0)).holds
    world.remove_body(walls[1])
    until(world, lambda: player.fire((1, 0, 0)))
    until(world, lambda: player.tether)
    assert player.hook_point.x == pytest.approx(9, abs=0.01)


@pytest.mark.sweep(1)
@ROPES
def test_a_hook_holds_on_a_keyframed_follower(rope, tmp_path):
    world = World()
    path = keyed_file(tmp_path / "a.glb", [0, 4], [(0, 0, 10), (16, 0, 10)])
    rig, anchor = load_rig(world, path), box(world, (0, 0, 10), mass=500)
    follower = FloatingFollow(world, anchor, rig.target("Target"))
    rig.play()
    player = player_at(world, (0, 0, 2), rope=rope, hook_speed=30)
    player.fire((0, 0, 10))
    until(world, lambda: player.tether)
    spot = anchor.get_relative_point(world.root, player.hook_point)
    wait(world, 3)
    assert anchor.get_relative_point(world.root, player.hook_point).almost_equal(spot, 1e-3)
    assert follower.error < 0.05
    assert player.position.x > 6 and player.tether.span < 10.5


@pytest.mark.sweep(1)
@ROPES
def test_a_hook_drags_a_light_crate(rope):
    world = World()
    floor(world)
    crate = box(world, (10, 0, 0.5), (1, 1, 1), mass=5)
    player = hooked(world, (0, 0, 1), (10, 0, 0.5), rope=rope)
    player.move((-0.5, 0, 0))
    wait(world, 1)
    assert crate.get_x() < 8
    player.move((0, 0, 0))
    start = player.position
    player.reel(1)
    wait(world, 2)
    assert (crate.get_pos() - player.position).length() < 2.5
    assert (player.position - start).length() < 1


@pytest.mark.parametrize("how", ["remove_body", "remove_node", "bullet"])
@pytest.mark.parametrize("mass", [0, 1e6])
def test_it_lets_go_when_its_object_is_removed(how, mass):
    world, player = weightless()
    target, released = wall(world, 5, mass=mass), heard(player.on_released)
    player.fire((1, 0, 0))
    until(world, lambda: player.tether)
    ways = {"remove_node": target.remove_node, "bullet": lambda: world.bullet.remove(target.node())}
    ways.get(how, lambda: world.remove_body(target))()
    wait(world, 0.2)
    assert released == [("anchor gone",)]
    assert (player.hook_state, player.tether, player.hook_point) == ("ready", None, None)


def test_a_shot_from_a_swing_lets_go_and_a_release_recalls_a_shot():
    world = World()
    ceiling(world)
    player = hooked(world, (0, 0, 0))
    player.settings = player.settings.replace(hook_speed=20)
    released, attached = heard(player.on_released), heard(player.on_attached)
    assert player.fire((5, 0, 10))
    wait(world, 0.1)
    player.release()
    assert player.hook_state == "retracting"
    wait(world, 1)
    assert (released, attached, player.hook_state) == ([("released",)], [], "ready")


def test_the_rope_runs_from_hand_to_tip_and_its_wave_dies_when_taut():
    world, model = World(), NodePath("model")
    hand = model.attach_new_node("Hand")
    hand.set_pos(0.3, 0, 1.4)
    ceiling(world, 15)
    player = player_at(world, (0, 0, 0), model=model, hook_speed=50)

    def widest():
        frame = player.rope.path.get_mat(NodePath())
        points = read_geometry(player.rope.path, frame).points + frame.get_row3(3)
        start, end = np.array(hand.get_pos(world.root)), np.array(player.hook_point)
        for place in (start, end):
            assert np.linalg.norm(points - place, axis=1).min() < 0.06
        way = (end - start) / math.dist(start, end)
        return np.linalg.norm(np.cross(points - start, way), axis=1).max()

    player.fire((0, 0, 15))
    wait(world, 0.2)
    assert widest() > 0.3
    wait(world, 0.6)
    assert widest() < 0.05
    player.release()
    wait(world, 0.3)
    assert player.rope.path.node().get_num_geoms() == 0


@pytest.mark.parametrize(
    ("act", "words"),
    [
        (lambda p: p.fire((math.nan, 0, 0)), "point"),
        (lambda p: p.dash("left"), "point"),
        (lambda p: p.reel(None), "rate"),
        (lambda p: p.pick(NodePath("empty"), (0, 0)), "Camera"),
        (lambda p: p.pick(None, (0, 0)), "camera"),
        (lambda p: setattr(p, "anchors", [(1, 2, 3)]), "anchor"),
        (lambda p: GrapplePlayer(World(), holds="walls"), "holds"),
        (lambda p: GrappleSettings(rope="chain"), "'rigid', 'spring', 'arcade'"),
        (lambda p: GrappleSettings(min_length=30), "hook_range"),
        (lambda p: GrappleSettings(wrap="no"), "wrap"),
    ],
)
def test_bad_input(act, words):
    _, player = weightless()
    with pytest.raises(FollowRigError, match=words):
        act(player)
    assert player.hook_state == "ready" and player.velocity == (0, 0, 0)


def test_a_shot_at_the_player_itself_goes_ahead():
    world, player = weightless()
    player.fire(LPoint3f(player.body.get_pos()))
    world.step()
    assert player.hook_point.normalized().almost_equal(player.facing)
