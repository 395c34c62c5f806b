"""A shoved character catches itself by steps, whatever its build and its ground."""

import math
import os
from pathlib import Path

import numpy as np
import pytest
from support.actors import chain_file, joint_matrices
from support.axes import every_system, using
from support.characters import figure
from support.ragdolls import astronaut, centre_of_mass, ground, mean_velocity, play, worst_gap
from support.scenes import box, floor, position, run
from support.shoves import SIDES, Subject, record, slope, stairs

from followrig import FollowRigError, Limbs, Ragdoll, Snapshot, World, load_actor
from followrig.base.axes import BLENDER


def file_of(request, name):
    if name == "Knight":
        if not (folder := os.environ.get("FOLLOWRIG_CHARACTERS")):
            pytest.skip("set FOLLOWRIG_CHARACTERS to the folder that holds Knight.glb")
        return Path(folder, "Knight.glb")
    if name in ("Fox", "RiggedFigure"):
        return request.getfixturevalue("shared_gltf") / "khronos" / f"{name}.glb"
    return None


@pytest.fixture
def subject(world):
    floor(world)
    return Subject(world)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "speed", "assist", "least"),
    [("astronaut", 2, None, 8), ("astronaut", 1.5, 0, 8)]
    + [(name, 1.5, None, 7) for name in ("hero", "Knight", "Fox", "RiggedFigure")],
)
def test_it_catches_shoves_from_eight_sides(request, world, name, speed, assist, least):
    floor(world)
    subject = Subject(world, name, file_of(request, name))
    outcomes = [subject.shove(speed, side, assist) for side in SIDES]
    assert sum(outcome.caught for outcome in outcomes) >= least
    assert np.median([outcome.seconds for outcome in outcomes]) < 2
    if name == "astronaut":
        assert np.median([outcome.slide for outcome in outcomes]) < 0.1


def test_its_feet_bear_it_and_the_pins_take_over_where_it_stands_with_no_pop(subject):
    world, ragdoll = subject.world, subject.ragdoll
    outcome = subject.shove(1.5, 135)
    assert outcome.caught and not ragdoll.down
    assert np.mean(outcome.loads) == pytest.approx(1, abs=0.05)
    assert outcome.slide < 0.1
    assert position(subject.actor) == pytest.approx([*subject.centre[:2], 0], abs=0.06)
    assert np.linalg.norm(subject.centre[:2]) > 0.5
    joints = play(world, 1, lambda: joint_matrices(ragdoll.visible, ragdoll.bodies)[:, 3, :3])
    assert np.linalg.norm(np.diff(joints, axis=0), axis=2).max() < 0.03
    assert worst_gap(ragdoll) < 0.01


def test_a_light_hit_and_a_tough_character_only_flinch(subject):
    assert subject.shove(0.25, seconds=0.3).events == []
    subject.ragdoll.toughness = math.inf
    subject.push(4)
    play(subject.world, 0.5)
    assert subject.events == []


@pytest.mark.parametrize("assist", [0, 0.15])
def test_on_ice_only_the_help_slows_it(world, assist):
    floor(world).node().set_friction(0)
    subject = Subject(world)
    subject.ragdoll.assist = assist
    subject.push(1.5, 90)
    velocities = run(world, 0.3, lambda: mean_velocity(subject.ragdoll)[:2])
    slowing = np.linalg.norm(np.diff(velocities, axis=0), axis=1) * world.rate / 9.81
    assert slowing.max() == pytest.approx(assist, abs=0.002)


def mesh_floor(world):
    ground(world, "mesh")


@pytest.mark.sweep(1)
@pytest.mark.parametrize(
    ("level", "rate", "scale"),
    [(slope, 120, 1), (stairs, 120, 1), (mesh_floor, 60, 1), (floor, 120, 0.5), (floor, 120, 3)],
)
def test_it_catches_itself_on_other_ground_and_at_other_sizes(level, rate, scale):
    with World(rate=rate) as world:
        level(world)
        subject = Subject(world, scale=scale)
        subject.ragdoll.toughness *= scale**0.5
        caught = [subject.shove(1.2 * scale**0.5, side).caught for side in (0, 100, 180, 290)]
        assert sum(caught) >= 4 - (level is stairs)


@pytest.mark.sweep(1)
@pytest.mark.parametrize("loose_feet", [False, True])
def test_another_build_needs_no_set_up(world, tmp_path, loose_feet):
    floor(world)
    ragdoll = Ragdoll(world, figure(tmp_path, loose_feet=loose_feet))
    events = record(ragdoll)
    ragdoll.hit("Ribs", (60, 85, 0))
    play(world, 2.5)
    assert events == ["stumbled", "steadied"]


@pytest.mark.sweep(1)
@every_system
def test_it_stumbles_under_any_axes(axes):
    to = BLENDER.to(axes)
    with using(axes), World(gravity=to.vector((0, 0, -9.81))) as world:
        box(world, to.vector((0, 0, -1)), to.size((20, 20, 2)), mass=0)
        ragdoll = Ragdoll(world, actor := astronaut())
        events = record(ragdoll)
        ragdoll.hit("Chest", to.vector((0, -90, 0)))
        play(world, 2)
        assert events == ["stumbled", "steadied"]
        assert axes.to(BLENDER).vector(position(actor)) == pytest.approx((0, -0.9, 0), abs=0.4)


def test_it_steps_on_a_moving_deck_as_on_the_ground(world):
    deck = box(world, (0, 0, -0.5), (20, 20, 1), mass=1e5)
    deck.node().set_gravity((0, 0, 0))
    deck.node().set_linear_factor((1, 1, 0))
    deck.node().set_angular_factor((0, 0, 0))
    deck.node().set_linear_velocity((3, 0, 0))
    actor = astronaut()
    actor.wrt_reparent_to(deck)
    events = record(ragdoll := Ragdoll(world, actor))
    play(world, 0.3)
    ragdoll.hit("Chest", (0, 105, 0))
    play(world, 2.5)
    assert events == ["stumbled", "steadied"]
    assert tuple(actor.get_pos(deck)) == pytest.approx((0, 1, 0.5), abs=0.5)
    assert worst_gap(ragdoll) < 0.02


def test_a_wall_stops_it(world):
    floor(world)
    box(world, (0, 1.2, 1), (9, 1, 4), mass=0)
    subject = Subject(world)
    assert subject.shove(2, 180).caught
    assert 0 < subject.centre[1] < 0.6


def test_a_ledge_does_not_and_it_gets_up_below(world):
    floor(world, -2)
    box(world, (0, 0, -1), (0.8, 0.8, 2), mass=0)
    subject = Subject(world)
    assert subject.shove(1.5, 180, seconds=5.5).events == ["stumbled", "knocked_down", "recovered"]
    assert subject.actor.get_z() == pytest.approx(-2, abs=0.02)


def test_with_limbs_it_ends_with_its_feet_on_a_slope(world):
    slope(world)
    actor = world.sync(astronaut())
    actor.loop("Idle")
    events = record(ragdoll := Ragdoll(world, Limbs(world, actor)))
    play(world, 0.4)
    ragdoll.hit("Chest", (0, 100, 0))
    play(world, 2.6)
    assert events == ["stumbled", "steadied"]
    for foot in joint_matrices(ragdoll.visible, ["Foot.L", "Foot.R"])[:, 3, :3]:
        assert foot[2] - foot[1] * math.tan(math.radians(20)) == pytest.approx(0.11, abs=0.03)


def test_with_no_legs_or_no_ground_the_pins_keep_it(world, tmp_path):
    floor(world, -5)
    chain = load_actor(chain_file(tmp_path / "chain.glb"))
    chain.set_x(5)
    for ragdoll in (Ragdoll(world, chain), Ragdoll(world, astronaut())):
        ragdoll.hit(next(iter(ragdoll.bodies)), (40, 0, 0))
        world.step()
        assert not ragdoll.stumbling


@pytest.mark.parametrize(
    "end",
    [
        lambda ragdoll: setattr(ragdoll, "strength", 0),
        lambda ragdoll: setattr(ragdoll, "enabled", False),
        lambda ragdoll: ragdoll._impl.sim.world.remove_body(ragdoll.bodies["Foot.L"]),
        lambda ragdoll: ragdoll.actor.cleanup(),
        Ragdoll.knock_down,
        Ragdoll.teleport,
        Ragdoll.remove,
    ],
)
def test_a_stumble_ends_with_the_strength_or_the_body(subject, end):
    subject.shove(1.5, seconds=0.1)
    end(subject.ragdoll)
    play(subject.world, 0.1)
    assert not subject.ragdoll.stumbling
    assert subject.events[0] == "stumbled" and "steadied" not in subject.events


@pytest.mark.sweep(1)
@pytest.mark.parametrize(("speed", "seconds"), [(1.5, 0.4), (4, 0.3), (4, 3)])
def test_a_stumble_a_fall_and_a_rise_go_on_from_a_snapshot(subject, speed, seconds):
    subject.shove(speed, 45, assist=0.1, seconds=seconds)
    stored = subject.world.snapshot().to_bytes()
    first = run(subject.world, 0.3, lambda: subject.centre)
    with World() as other:
        floor(other)
        twin = Subject(other)
        other.restore(Snapshot.from_bytes(stored))
        assert (twin.ragdoll.stumbling, twin.ragdoll.assist) == (speed < 4, 0.1)
        assert run(other, 0.3, lambda: centre_of_mass(twin.ragdoll)) == pytest.approx(
            first, abs=0.01
        )


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("assist", -0.1, "assist must be .* not -0.1"),
        ("get_up_clips", ["Idle", "Rise"], "no clip 'Rise'.*'GetUpFaceUp'"),
        ("get_up_clips", 3, "get_up_clips must be .* not 3"),
    ],
)
def test_bad_settings_are_named_and_change_nothing(world, name, value, message):
    ragdoll = Ragdoll(world, astronaut())
    with pytest.raises(FollowRigError, match=message):
        setattr(ragdoll, name, value)
    assert (ragdoll.assist, ragdoll.get_up_clips) == (0.15, ())
