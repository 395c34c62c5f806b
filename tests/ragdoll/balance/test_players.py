"""Players that bump into things and people, and that are shoved as they run."""

import math
import os
from pathlib import Path

import numpy as np
import pytest
from support.ragdolls import astronaut, centre_of_mass, play
from support.scenes import box, floor
from support.shoves import record

from followrig import Ragdoll, Walker, WalkerSettings, load_actor


def person(world, at=(0, 0, 0), speed=7):
    actor = world.sync(astronaut())
    actor.set_h(180)
    actor.loop("Walk")
    return Walker(world, at, WalkerSettings(run_speed=speed), model=actor), Ragdoll(world, actor)


@pytest.mark.sweep(1)
@pytest.mark.parametrize(("speed", "aside"), [(1.4, 0), (2, 0.3), (7, 0.1)])
def test_walking_into_someone_floors_neither(world, speed, aside):
    floor(world)
    (_, other), (player, own) = person(world, (aside, 0, 0)), person(world, (0, -1, 0), speed)
    theirs, ours = record(other), record(own)
    player.move((0, 1, 0))
    play(world, 1.6)
    assert theirs[0] == "stumbled"
    assert "knocked_down" not in theirs + ours


def knight(world, clip):
    """His head is so large that it takes all of a push."""
    if not (folder := os.environ.get("FOLLOWRIG_CHARACTERS")):
        pytest.skip("set FOLLOWRIG_CHARACTERS to the folder that holds Knight.glb")
    actor = world.sync(load_actor(Path(folder, "Knight.glb")))
    for slot in actor.find_all_matches("**/*Sword*") + actor.find_all_matches("**/*Shield"):
        slot.hide()
    actor.set_scale(0.72)
    actor.set_h(180)
    actor.loop(clip)
    return actor


def test_a_steady_push_is_one_stumble_that_lasts_until_the_push_ends(world):
    floor(world)
    (_, other), (player, own) = person(world), person(world, (0, -0.8, 0), 3.5)
    theirs, ours = record(other), record(own)
    for _ in range(20):
        way = centre_of_mass(other) - tuple(player.position)
        player.move((*way[:2] / math.hypot(*way[:2]), 0))
        play(world, 0.1)
    assert theirs == ["stumbled"] and math.hypot(*centre_of_mass(other)[:2]) > 1
    player.move((0, 0, 0))
    play(world, 2)
    assert (theirs, ours) == (["stumbled", "steadied"], [])


@pytest.mark.slow
def test_one_who_is_pushed_off_a_ledge_falls(world):
    floor(world, -4)
    box(world, (0, -2, -0.5), (9, 4.6, 1), mass=0)
    (_, other), (player, _) = person(world), person(world, (0, -0.8, 0), 1.4)
    events = record(other)
    player.move((0, 1, 0))
    play(world, 3)
    assert events == ["stumbled", "knocked_down"]


@pytest.mark.slow
@pytest.mark.parametrize("walker", [True, False])
def test_one_who_is_run_into_steps_away_upright_and_the_runner_only_flinches(world, walker):
    """A runner that is no walker cannot be slowed, so it bends the other further."""
    floor(world)
    runner, standing = knight(world, "Running_A"), knight(world, "Idle")
    for actor in (runner, standing):
        actor.reparent_to(world.root)
    standing.set_pos_hpr((0, 1.7, 0), (0, 0, 0))
    player = Walker(world, model=runner) if walker else None
    own, other = Ragdoll(world, runner), Ragdoll(world, standing)
    ours, theirs, start, clean, leans = record(own), record(other), world.snapshot(), 0, []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        aside, speed, lean = rng.uniform(-0.3, 0.3), rng.uniform(1, 7 if walker else 3), 0
        world.restore(start)
        del ours[:], theirs[:]
        standing.set_x(aside)
        other.teleport()
        for frame in range(270):
            if player:
                player.move((0, speed / 7 * (frame < 150), 0))
            else:
                runner.set_y(runner.get_y() + speed / 60 * (frame < 150))
            world.advance(1 / 60)
            spine = other.bodies["head"].get_pos() - other.bodies["hips"].get_pos()
            lean = max(lean, spine.normalized().angle_deg((0, 0, 1)))
        assert theirs.count("stumbled") < 3 and "knocked_down" not in theirs + ours
        clean += (theirs, ours) == (["stumbled", "steadied"], [])
        leans.append(lean)
    assert clean >= (7 if walker else 5)
    assert np.median(leans) < (25 if walker else 55)


@pytest.mark.sweep(1)
@pytest.mark.parametrize(("mass", "walled"), [(10, False), (60, False), (30, True)])
def test_running_into_a_crate_is_a_flinch(world, mass, walled):
    floor(world)
    box(world, (0, 2, 0.5), (1, 1, 1), mass=mass)
    if walled:
        box(world, (0, 3, 1), (9, 1, 2), mass=0)
    player, ragdoll = person(world)
    events = record(ragdoll)
    player.move((0, 1, 0))
    play(world, 0.8)
    assert events == []


@pytest.mark.sweep(1)
@pytest.mark.parametrize("speed", [1.4, 7])
@pytest.mark.parametrize("push", [(105, 0, 0), (0, 105, 0), (0, -105, 0)])
def test_a_shoved_runner_stumbles_with_its_capsule_and_runs_on(world, speed, push):
    floor(world)
    player, ragdoll = person(world, speed=speed)
    events = record(ragdoll)
    player.move((0, 1, 0))
    play(world, 0.3)
    ragdoll.hit("Chest", push)
    play(world, 0.1)
    assert player.action == "stumble" and not ragdoll.down
    assert tuple(player.position.xy) == pytest.approx(centre_of_mass(ragdoll)[:2], abs=0.01)
    play(world, 1.9)
    assert events == ["stumbled", "steadied"]
    assert (player.action, player.velocity.y) == ("run", pytest.approx(speed, abs=0.1))


def test_input_steers_the_steps(world):
    floor(world)
    player, ragdoll = person(world)
    play(world, 0.1)
    start, ends = world.snapshot(), []
    for way in (-1, 1):
        world.restore(start)
        ragdoll.hit("Chest", (0, 150, 0))
        world.step()
        player.move((way, 0, 0))
        play(world, 0.8)
        assert ragdoll.stumbling
        ends.append(player.position.x)
    assert np.diff(ends) > 0.3
