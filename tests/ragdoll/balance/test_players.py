"""Players that bump into things and people, and that are shoved as they run."""

import numpy as np
import pytest
from support.ragdolls import astronaut, centre_of_mass, play
from support.scenes import box, floor
from support.shoves import record

from followrig import Ragdoll, Walker, WalkerSettings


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
