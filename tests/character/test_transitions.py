"""Hollows, ceilings, platforms, ledges, and the settings that shape a jump."""

import math

import numpy as np
import pytest
from support.rates import assert_rate, seed_counts
from support.scenes import G, box, floor, marker, run
from support.walkers import block, heard, hooked, until, wait

from followrig import FloatingFollow, GrapplePlayer, Walker, WalkerSettings, World

KINDS = pytest.mark.parametrize("world, shape", [(60, "mesh"), (120, "box")], indirect=["world"])


@pytest.fixture
def world(request):
    with World(rate=getattr(request, "param", 120)) as world:
        yield world


def jump_rise(world, walker):
    rest = walker.position.z
    walker.jump()
    return run(world, 0.7, lambda: walker.position.z).max() - rest


@pytest.mark.sweep(4)
@KINDS
@pytest.mark.parametrize("headings", [(20, 200), (0, 120, 240), (10, 100, 190, 280)])
@pytest.mark.parametrize("slope", [55, 78])
def test_it_jumps_out_of_a_trench_or_a_pit(world, shape, headings, slope):
    c, s = math.cos(math.radians(slope)), math.sin(math.radians(slope))
    for heading in headings:
        out, a = 2 * c + 0.2 * s, math.radians(heading)
        at = out * math.cos(a), out * math.sin(a), 2 * s - 0.2 * c
        block(world, at, (4, 9, 0.4), (heading, 0, -slope), shape)
    walker = Walker(world, (0.02, 0.01, 2))
    wait(world, 1.5)
    assert walker.grounded and walker.velocity.length() < 0.05
    assert jump_rise(world, walker) == pytest.approx(1.5, abs=0.1)


@KINDS
@pytest.mark.parametrize("gap", [0.45, 0.5, 0.57])
def test_it_jumps_out_of_a_gap_that_is_narrower_than_itself(world, shape, gap):
    for side in (-1, 1):
        block(world, (side * (1 + gap / 2), 0, -3), (2, 9, 6), shape=shape)
    walker = Walker(world, (0, 0, 0.5))
    wait(world, 1.2)
    assert jump_rise(world, walker) == pytest.approx(1.5, abs=0.1)


@KINDS
@pytest.mark.parametrize("slope", [5, 25, 60])
def test_it_stops_at_a_sloping_ceiling_without_sinking(world, shape, slope):
    block(world, (0, 0, -0.5), (40, 40, 1), shape=shape)
    block(world, (4, 0, 1.8), (6, 9, 0.2), (0, 0, slope), shape)
    walker = Walker(world)
    walker.move((1, 0, 0))
    x, _, z = run(world, 2, lambda: [*walker.position]).T
    assert z.min() > -0.01 and np.ptp(x[len(x) * 3 // 4 :]) < 0.01 and 2 < x[-1] < 5


@KINDS
@pytest.mark.parametrize("overlap", [0.02, 0.1, 0.2, 0.28])
def test_a_ceiling_s_edge_nudges_a_jump_aside(world, shape, overlap):
    floor(world)
    block(world, (2.3 - overlap, 0, 2.5), (4, 4, 1), shape=shape)
    walker = Walker(world)
    wait(world, 0.1)
    rise = jump_rise(world, walker)
    until(world, lambda: walker.grounded)
    assert abs(walker.position.x) < overlap + 0.05
    assert overlap > 0.1 or rise == pytest.approx(1.5, abs=0.05)


@seed_counts(6, 60)
@pytest.mark.parametrize(("shape", "rate"), [("box", 60), ("mesh", 60), ("mesh", 120)])
def test_an_edge_that_grazes_the_head_gives_a_jump_no_speed_aside(shape, rate, count):
    def jump(random):
        with World(rate=rate) as world:
            floor(world)
            overlap, height = random.uniform((0.004, 2.5), (0.1, 2.6))
            block(world, (2.3 - overlap, 0, height), (4, 4, 1), shape=shape)
            walker = Walker(world)
            wait(world, 0.05)
            walker.jump()
            run(world, 0.4)
            speeds.append(abs(walker.velocity.x))
            assert speeds[-1] < 0.02

    speeds = []
    assert_rate(jump, count, 0.95)
    assert max(speeds) < 0.1


def platform(world, kind):
    """A deck, and the node to move it by."""
    deck = box(world, (0, 0, -0.2), (80, 6, 0.4), mass=3000 if kind == "follower" else 0)
    deck.node().set_kinematic(kind == "kinematic")
    if kind != "follower":
        return deck, deck, None
    target = marker(world, (0, 0, -0.2))
    return deck, target, FloatingFollow(world, deck, target)


@pytest.mark.sweep(1)
@pytest.mark.parametrize("kind, fps", [("follower", 144), ("kinematic", 30)])
@pytest.mark.parametrize("way", [1, -1])
def test_a_running_jump_is_as_long_on_a_train(world, kind, fps, way):
    (deck, mover, _), walker, marks = platform(world, kind), Walker(world), []
    for event in (walker.on_jumped, walker.on_landed):
        event.connect(lambda *_: marks.append(walker.position.x - deck.get_x()))
    for frame in range(3 * fps):
        mover.set_x(mover.get_x() + min(12, 12 * frame / fps) / fps)
        walker.move((way * (frame > fps), 0, 0))
        if frame == 3 * fps // 2:
            walker.jump()
        world.advance(1 / fps)
    assert way * (marks[-1] - marks[-2]) == pytest.approx(7 * 2 * math.sqrt(3 / G), abs=0.45)


@pytest.mark.parametrize("kind", ["follower", "kinematic", "static"])
@pytest.mark.parametrize("shift", [(0.5, 0, 0), (0, 0, 0.2), (0, 0, -0.2)])
def test_a_platform_s_teleport_gives_no_speed(world, kind, shift):
    (deck, mover, follower), walker = platform(world, kind), Walker(world)
    wait(world, 0.2)
    mover.set_pos(mover.get_pos() + shift)
    if follower:
        follower.teleport()
    offsets = run(world, 0.6, lambda: [*walker.position - deck.get_pos()]) - (0, 0, 0.2)
    assert np.abs(offsets).max() < np.abs(shift).max() + 0.01
    assert walker.grounded and walker.velocity.length() < 0.01


@KINDS
@pytest.mark.parametrize(
    "reach, top, climbs", [(1.6, 2.8, True), (1.6, 3.3, False), (0, 2.8, False)]
)
def test_a_jump_climbs_a_ledge_within_reach(world, shape, reach, top, climbs):
    floor(world)
    block(world, (21, 0, top / 2), (40, 9, top), shape=shape)
    walker = Walker(world, settings=WalkerSettings(ledge_reach=reach))
    walker.move((1, 0.2, 0))
    walker.jump()
    actions = run(world, 1.6, lambda: walker.action)
    assert ("ledge" in actions) == climbs
    assert walker.position.z == pytest.approx(top * climbs, abs=0.02)


@KINDS
@pytest.mark.parametrize("roofed", [False, True])
def test_a_reeled_in_rope_climbs_a_ledge_that_has_room(world, shape, roofed):
    floor(world)
    block(world, (23, 0, 2.5), (40, 9, 5), shape=shape)
    block(world, (23, 0, 6.5 if roofed else 20), (40, 9, 1), shape=shape)
    player = GrapplePlayer(world)
    player.fire((3, 0, 4.9))
    player.reel(1)
    player.move((1, 0, 0))
    wait(world, 2)
    assert (player.grounded and player.position.z > 4.98) != roofed
    assert (player.hook_state == "attached") == roofed


def test_air_braking_and_heavier_falling(world):
    walker = Walker(world, (0, 0, 50), WalkerSettings(air_brake=6, fall_gravity=2))
    walker.velocity = (5, 0, -1)
    wait(world, 0.5)
    assert [*walker.velocity] == pytest.approx([5 - 6 * 0.5, 0, -1 - 2 * G * 0.5], abs=1e-3)


def test_a_hang_at_the_top_lengthens_a_jump_and_keeps_its_height(world):
    floor(world)
    walker = Walker(world, settings=WalkerSettings(apex_gravity=0.5, apex_speed=2))
    walker.jump()
    heights, speeds = run(world, 1.5, lambda: (walker.position.z, walker.velocity.z)).T
    assert heights.max() == pytest.approx(1.5, abs=0.03)
    hanging = (np.abs(speeds) < 2) & (heights > 0.5)
    assert hanging.sum() / world.rate == pytest.approx(2 * 2 / (0.5 * G), abs=0.03)


def test_a_fast_landing_slides_down_to_the_run_speed(world):
    floor(world)
    walker = Walker(world, (-40, 0, 0.2), WalkerSettings(slide_deceleration=10))
    walker.velocity = (15, 0, 0)
    until(world, lambda: walker.grounded)
    assert until(world, lambda: walker.velocity.x < 7.05) == pytest.approx(0.8, abs=0.03)
    assert until(world, lambda: walker.velocity.x < 0.01) == pytest.approx(7 / 60, abs=0.03)


@KINDS
@pytest.mark.parametrize("dip, wish", [(0.05, 0), (0.05, 1), (0.3, 1)])
def test_a_swing_that_brushes_the_ground_keeps_its_speed(world, shape, dip, wish):
    box(world, (0, 0, 10.02), (0.04, 0.04, 0.04), mass=0)
    player = hooked(world, (-8, 0, 3), (0, 0, 10.001), (7, 0, -8), steer_acceleration=0)
    player.move((wish, 0, 0))
    block(world, (0, 0, 10 - player.tether.span - 1 + dip - 1), (80, 9, 2), shape=shape)
    landings = heard(player.on_landed)
    until(world, lambda: player.position.x > 3.5)
    free = math.sqrt(7**2 + 8**2 + 2 * G * (3 - player.body.get_z()))
    assert landings and player.velocity.length() > 0.9 * free


@pytest.mark.parametrize("catch", [0, 0.5, 1])
def test_hooking_turns_a_share_of_a_fall_into_the_swing(world, catch):
    box(world, (0, 0, 10.02), (0.04, 0.04, 0.04), mass=0)
    player = hooked(world, (-6, 0, 4), (0, 0, 10.001), (0, 0, -15), swing_catch=catch)
    wait(world, 0.1)
    kept = (player.velocity.length() ** 2 - 2 * G * (4 - player.body.get_z())) / 15**2
    assert kept == pytest.approx(0.5 + catch / 2, abs=0.03)


@pytest.mark.parametrize("released", [False, True])
def test_a_shot_asked_for_while_the_hook_retracts_is_remembered(world, released):
    box(world, (0, 0, 10), mass=0)
    floor(world)
    player = GrapplePlayer(world)
    player.fire((30, 0, 10))
    until(world, lambda: player.hook_state == "retracting")
    player.fire((0, 0, 10))
    if released:
        player.release()
    wait(world, 0.5)
    assert player.hook_state == ("ready" if released else "attached")
