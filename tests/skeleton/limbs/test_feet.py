"""Planted feet, measured by their skin against ground whose height is known."""

import numpy as np
import pytest
from support.actors import held_clock
from support.axes import every_system, using
from support.limbs import PACES, Ground, Soles, character, place, poses, walk
from support.mixamo import PACE, mixamo
from support.scenes import box, floor, marker, run
from support.walkers import ramp

from followrig import (
    FloatingFollow,
    Limbs,
    Ragdoll,
    SpringBones,
    Walker,
    WalkerSettings,
    World,
)

UP, DOWN = Ground(0.364, length=8), Ground(-0.364, length=8)
UPSTAIRS, DOWNSTAIRS = Ground(0.17, 0.3, length=4), Ground(-0.17, 0.3, length=4)
GENTLE_UP, GENTLE_DOWN = Ground(0.15, 0.35), Ground(-0.15, 0.35)
slow = pytest.mark.slow


def check(result, gap=0.02):
    assert result.gap < gap
    assert result.skating < 0.1
    assert result.jerk < 0.06
    assert result.stretch < 1e-3


@pytest.mark.parametrize(
    ("name", "clip", "ground", "walker"),
    [
        ("astronaut", "Walk", UPSTAIRS, False),
        ("astronaut", "Walk", DOWNSTAIRS, False),
        ("astronaut", "Walk", Ground(0.7), False),
        ("astronaut", "Walk", DOWN, True),
        ("hero", "run", Ground(0.364), True),
        ("hero", "run", GENTLE_UP, False),
        ("hero", "run", GENTLE_DOWN, True),
        pytest.param("hero", "run", GENTLE_UP, True, marks=slow),
        pytest.param("hero", "run", GENTLE_DOWN, False, marks=slow),
        pytest.param("fox", "Run", GENTLE_DOWN, True, marks=slow),
        pytest.param("knight", "Walking_A", DOWN, False, marks=slow),
        pytest.param("knight", "Running_A", GENTLE_UP, True, marks=slow),
        pytest.param("hero", "run", Ground(-0.364), False, marks=slow),
        ("fox", "Walk", UP, True),
        pytest.param("fox", "Walk", DOWNSTAIRS, False, marks=slow),
        pytest.param("knight", "Walking_A", UP, True, marks=slow),
        pytest.param("knight", "Walking_A", UPSTAIRS, False, marks=slow),
        pytest.param("knight", "Running_A", Ground(-0.364), True, marks=slow),
    ],
)
def test_it_walks_on_slopes_and_stairs(name, clip, ground, walker):
    check(walk(name, clip, ground, walker=walker, seconds=2.5))


@pytest.mark.sweep(2)
@pytest.mark.parametrize("stairs", [(-0.17, 0.3), (0.17, 0.3), (-0.15, 0.35), (0.15, 0.35)])
@pytest.mark.parametrize(("name", "clip"), PACES)
def test_on_stairs_at_any_offset_knees_do_not_pop_and_feet_clear_the_steps(name, clip, stairs):
    random = np.random.default_rng([*f"{name} {clip} {stairs}".encode()])
    for walker in (True, False):
        ground = Ground(
            *stairs, start=random.uniform(0.6, 0.95), length=3 + 2.5 * PACES[name, clip]
        )
        result = walk(name, clip, ground, walker=walker, seconds=2.5)
        # The looser bounds are the misses that the manual states.
        check(result, gap=0.03 if clip == "Walking_A" and abs(stairs[0]) > 0.15 else 0.02)
        assert result.knee < (0.06 if name == "astronaut" else 0.09)
        assert result.sunk < (0.08 if name == "knight" else 0.03)


@pytest.mark.sweep(1)
@pytest.mark.parametrize(("fps", "walker"), [(144, True), (50, True), (30, False)])
def test_a_foot_that_is_longer_than_a_tread_stays_put_at_any_frame_rate(fps, walker):
    result = walk("knight", "Running_A", Ground(-0.17, 0.3), fps=fps, walker=walker, seconds=2)
    assert result.gap < 0.02
    assert result.skating < 0.1


def test_frames_between_steps_leave_the_steps_alone(monkeypatch):
    def end(fps):
        with World() as world:
            UPSTAIRS.build(world)
            actor = character(world, "astronaut", "Walk")
            player = Walker(world, (0, 0, 0), WalkerSettings(run_speed=1), model=actor)
            player.move((0, 1, 0))
            stance, seen = Limbs(world, actor)._impl.state.stance, []
            world.on_step.connect(lambda *_: seen.append([*stance.feet[0].shift, stance.lift]))
            for _ in range(round(1.5 * fps)):
                world.advance(1 / fps)
            return np.array(seen[:170])

    drawn_anew = end(50)
    monkeypatch.setattr("followrig.skeleton.limbs.bender.SLIVER", np.inf)
    assert (end(50) == drawn_anew).all()


@slow
def test_on_stairs_of_any_size():
    for scale in (0.1, 10):
        stairs = Ground(-0.17 * scale, 0.3 * scale, start=0.6 * scale, length=4 * scale)
        result = walk(
            "astronaut", "Walk", stairs, scale=scale, walker=False, seconds=2, shape="mesh"
        )
        assert result.gap < 0.02
        assert result.skating < 0.1
        assert result.jerk * min(scale, 1) < 0.06


@pytest.mark.sweep(1)
@pytest.mark.parametrize("start", [0.7, 0.6, 0.8, 0.9])
def test_a_player_that_turns_and_stops_on_stairs_stands_on_them(world, start):
    stairs = Ground(-0.15, 0.35, start=start, length=6).build(world)
    actor = character(world, "astronaut", "Walk")
    player = Walker(world, (0, 0, 0), WalkerSettings(run_speed=1), model=actor)
    limbs, gaps = Limbs(world, actor), []
    soles = Soles(limbs)
    for heading in np.linspace(0, np.pi, 300):
        player.move((np.sin(heading * (heading > 1)), np.cos(heading * (heading > 1)), 0))
        world.advance(1 / 60)
        feet = soles.at(poses(limbs.visible))
        gaps.append([(foot[:, 2] - stairs.height(foot[:, 1])).min() for foot in feet])
    assert np.percentile(np.abs(np.min(gaps[60:], axis=1)), 90) < 0.02
    player.move((0, 0, 0))
    actor.loop("Idle")
    run(world, 1)
    for foot in soles.at(poses(limbs.visible)):
        assert abs((foot[:, 2] - stairs.height(foot[:, 1])).min()) < 0.02


@pytest.mark.sweep(1)
@pytest.mark.parametrize("options", [{"fps": 30}, {"fps": 144, "rate": 60}, {"shape": "mesh"}])
def test_at_any_rate_and_on_a_mesh(options):
    check(walk("astronaut", "Walk", UP, seconds=2, **options))


@pytest.mark.sweep(1)
@pytest.mark.parametrize("scale", [0.1, 10])
def test_at_any_scale(scale):
    slope = Ground(0.364, start=0.6 * scale, length=4 * scale)
    check(walk("astronaut", "Walk", slope, scale=scale, walker=False, seconds=2))


@pytest.mark.sweep(2)
@every_system
def test_in_any_axes(axes):
    with using(axes):
        check(walk("astronaut", "Walk", UPSTAIRS, walker=False, seconds=1.8))


def test_a_rig_in_centimetres_with_twist_bones(tmp_path):
    path = mixamo(tmp_path / "m.glb", twist=True)
    check(walk(path, "Walk", UPSTAIRS, pace=PACE, walker=False, seconds=2))


def test_a_ragdoll_and_spring_bones_go_on_top():
    def dress(world, limbs):
        return SpringBones(world, Ragdoll(world, limbs), "Antenna")

    result = walk("astronaut", "Walk", UP, dress=dress, seconds=2)
    assert result.gap < 0.02
    assert result.skating < 0.1


@pytest.mark.parametrize(("name", "clip"), [("astronaut", "Walk"), ("hero", "run"), ("fox", "Run")])
def test_on_the_level_at_its_own_pace_the_pose_is_the_clips(name, clip):
    assert walk(name, clip, Ground(), seconds=1.5).correction < 0.005


def test_at_another_pace_feet_do_not_skate():
    assert walk("astronaut", "Walk", Ground(), pace=1.25, seconds=2).skating < 0.05


@pytest.mark.parametrize("name", ["hero", "figure", "fox"])
def test_standing_across_a_slope_soles_lie_on_it(world, name):
    ramp(world, 30, x=-3)
    actor = character(world, name)
    actor.set_pos_hpr(0, 0, 3 * np.tan(np.radians(30)), 40, 0, 0)
    limbs = Limbs(world, actor)
    soles, normal = Soles(limbs), (-0.5, 0, np.sqrt(0.75))
    run(world, 0.5)
    for keyed, shown in zip(soles.at(poses(actor)), soles.at(poses(limbs.visible)), strict=True):
        assert (shown - (-3, 0, 0)) @ normal == pytest.approx(keyed[:, 2] - actor.get_z(), abs=0.01)


def test_an_actor_on_the_global_clock_holds_its_feet_and_lets_go_when_limp(world):
    UP.build(world)
    actor = character(world, "astronaut", "Walk", sync=False)
    limbs, gaps = Limbs(world, actor), []
    soles = Soles(limbs)
    with held_clock() as tick:
        for frame in range(60):
            tick(1 / 50)
            actor.set_pos(0, 1 + frame / 50, UP.height(1 + frame / 50))
            world.advance(1 / 50)
            skin = np.vstack(soles.at(poses(limbs.visible)))
            gaps.append((skin[:, 2] - UP.height(skin[:, 1])).min())
    assert np.abs(gaps).max() < 0.01
    Ragdoll(world, limbs).knock_down()
    run(world, 0.3)
    assert limbs._impl.state.stance.weight == 0


def test_a_pushed_character_keeps_its_feet_and_then_steps_after(world):
    floor(world)
    limbs = Limbs(world, character(world, "astronaut", "Idle"))
    feet = run(world, 0.1, lambda: place(limbs.visible, "Foot.L"))[-1]
    for frame in range(1, 91):
        limbs.actor.set_y(frame * 0.01)
        world.advance(1 / 60)
        if frame == 20:
            assert place(limbs.visible, "Foot.L") == pytest.approx(feet, abs=0.002)
    run(world, 1)
    assert abs(place(limbs.visible, "Foot.L")[1] - 0.9) < 0.42
    limbs.actor.set_x(20)
    world.advance(1 / 60)
    assert poses(limbs.visible) == pytest.approx(poses(limbs.actor), abs=1e-3)


def test_feet_ride_a_deck_that_slides_rises_and_turns(world):
    deck, target = box(world, (0, 0, -0.25), (6, 6, 0.5), mass=2000), marker(world, (0, 0, -0.25))
    FloatingFollow(world, deck, target)
    actor = character(world, "astronaut")
    Walker(world, (1, 0, 0), model=actor)
    limbs, worst = Limbs(world, actor), 0
    for frame in range(120):
        share = 1 - np.cos(frame / 30)
        target.set_pos_hpr(share, 0, share / 2 - 0.25, 30 * share, 0, 0)
        world.advance(1 / 50)
        worst = max(worst, np.abs(poses(limbs.visible)[3] - poses(actor)[3]).max())
    assert worst < 0.02


@pytest.mark.parametrize("walker", [False, True])
def test_feet_ride_a_static_platform_that_is_moved_by_hand(world, walker):
    deck, actor = box(world, (0, 0, -0.25), (6, 6, 0.5), mass=0), character(world, "astronaut")
    if walker:
        Walker(world, (1, 0, 0), model=actor)
    limbs = Limbs(world, actor)

    def ride(frames):
        for frame in frames:
            share = 1 - np.cos(frame / 30)
            deck.set_pos_hpr(share, 0, share / 4 - 0.25, 30 * share, 0, 0)
            if not walker:
                actor.set_pos_hpr(deck, 1, 0, 0.25, 180, 0, 0)
            world.advance(1 / 60)
            yield deck.get_relative_point(world.root, tuple(place(limbs.visible, "Foot.L")))

    run(world, 0.3)
    first, saved = list(ride(range(45))), world.snapshot()
    second = list(ride(range(45, 90)))
    assert np.ptp(first + second, axis=0).max() < 0.01
    world.restore(saved)
    assert np.array(list(ride(range(45, 90)))) == pytest.approx(np.array(second), abs=1e-5)


def test_planting_fades_in_the_air_and_when_switched_off(world):
    ramp(world, 30, x=-3)
    actor = character(world, "astronaut", "Idle")
    player, limbs = Walker(world, (0, 0, 1.8), model=actor), Limbs(world, actor)

    def bent():
        return np.abs(poses(limbs.visible)[3] - poses(actor)[3]).max()

    assert run(world, 0.6, bent)[-1] > 0.03
    player.jump()
    assert run(world, 0.3, bent)[-1] < 1e-4
    assert run(world, 1.2, bent)[-1] > 0.03
    limbs.plant_feet = False
    assert run(world, 0.3, bent)[-1] < 1e-4
