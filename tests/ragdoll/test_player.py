"""A ragdoll and a walker, as one."""

import numpy as np
import pytest
from support.ragdolls import astronaut, centre_of_mass, ground, mean_velocity, play, worst_gap
from support.scenes import box

from followrig import GrapplePlayer, Ragdoll, Walker, World

CLIPS = ("GetUpFaceUp", "GetUpFaceDown")


def player(world, kind=Walker, at=(0, 0, 0)):
    actor = astronaut()
    actor.set_h(180)
    world.sync(actor)
    actor.loop("Walk")
    walker = kind(world, position=at, model=actor)
    return walker, Ragdoll(world, actor)


@pytest.mark.sweep(1)
@pytest.mark.parametrize(("floor", "rate", "fps"), [("box", 120, 30), ("mesh", 60, 144)])
def test_the_body_keeps_to_a_player_that_runs_turns_and_jumps_unhindered(floor, rate, fps):
    def run(with_ragdoll):
        with World(rate=rate) as world:
            ground(world, floor)
            (walker, ragdoll), gaps = player(world), []
            if not with_ragdoll:
                ragdoll.remove()
            for way in ((0, 1), (1, 0), (-1, 0), (0, 0)):
                walker.move((*way, 0))
                gaps += list(play(world, 0.5, lambda: with_ragdoll and worst_gap(ragdoll), fps))
                walker.jump()
            return tuple(walker.position), max(gaps)

    (place, gap), (alone, _) = run(True), run(False)
    assert place == pytest.approx(alone, abs=1e-3)
    assert gap < 0.08


def test_it_runs_up_stairs_without_leaving_its_legs_behind(world):
    ground(world, "box")
    for step in range(1, 9):
        box(world, (0, 20 + 0.35 * step, 0), (4, 38, 0.4 * step), mass=0)
    walker, ragdoll = player(world)
    walker.move((0, 1, 0))
    assert play(world, 1.2, lambda: worst_gap(ragdoll)).max() < 0.45  # Toes meet the risers.
    assert walker.position.z == pytest.approx(1.6, abs=0.01)
    assert worst_gap(ragdoll) < 0.03


@pytest.mark.sweep(1)
@pytest.mark.parametrize("thrown", [False, True])
def test_a_hit_makes_it_stagger(world, thrown):
    ground(world, "box")
    (walker, ragdoll), hits = player(world), []
    ragdoll.toughness = 5
    ragdoll.on_hit.connect(lambda _, joint, impulse: hits.append(joint))
    play(world, 0.2)
    if thrown:
        box(world, (-0.6, 0, 1.2), (0.2, 0.2, 0.2), mass=15).node().set_linear_velocity((12, 0, 0))
    else:
        ragdoll.hit("Chest", (150, 0, 0))
    speeds = play(world, 1, lambda: walker.velocity.x)
    assert speeds.max() == pytest.approx(2, abs=0.4)
    assert 0.15 < walker.position.x < 0.5
    assert hits and not ragdoll.down
    assert worst_gap(ragdoll) < 0.02


@pytest.mark.slow
def test_the_capsule_goes_with_a_fallen_body_and_control_returns_where_it_gets_up(world):
    ground(world, "mesh")
    walker, ragdoll = player(world)
    walker.move((0, 1, 0))
    play(world, 0.5)
    ragdoll.strength = 0
    world.step()
    assert ragdoll.down
    assert mean_velocity(ragdoll)[1] == pytest.approx(7, abs=0.1)
    walker.move((1, 0, 0))
    apart = play(world, 3.5, lambda: (walker.position - centre_of_mass(ragdoll))[:2])
    assert np.abs(apart).max() < 0.01
    lying = centre_of_mass(ragdoll)
    assert lying[1] > 5

    ragdoll.get_up(*CLIPS)
    start = play(world, 0.3, lambda: centre_of_mass(ragdoll))
    assert np.linalg.norm(start - lying, axis=1).max() < 0.1
    stood = np.array(walker.position)
    play(world, 2.1)
    assert tuple(walker.position) == pytest.approx(stood, abs=0.01)
    play(world, 0.7)
    assert not ragdoll.down
    assert walker.velocity.x == pytest.approx(7, abs=0.1)


def test_after_a_blow_it_gets_up_by_itself(world):
    ground(world, "box")
    walker, ragdoll = player(world)
    ragdoll.hit("Chest", (300, 0, 0))
    assert play(world, 5, lambda: centre_of_mass(ragdoll)[2]).min() < 0.4
    assert not ragdoll.down
    assert walker.position.x > 1
    assert walker.grounded


@pytest.mark.slow
@pytest.mark.parametrize("clips", [False, True])
def test_it_stays_down_until_there_is_room(world, clips):
    ground(world, "box")
    walker, ragdoll = player(world)
    ragdoll.strength = 0
    play(world, 2.5)
    roof = box(world, (0, 0, 1.1), (9, 9, 0.2), mass=0)
    ragdoll.get_up(*CLIPS) if clips else setattr(ragdoll, "strength", 1)
    play(world, 1.5)
    assert ragdoll.down
    assert centre_of_mass(ragdoll)[2] < 0.5
    world.remove_body(roof)
    play(world, 3)
    assert not ragdoll.down
    assert walker.position.z == pytest.approx(0, abs=0.01)


@pytest.mark.slow
def test_it_keeps_its_speed_off_a_swing_and_back(world):
    box(world, (0, 8, 12), (2, 2, 1), mass=0)
    walker, ragdoll = player(world, GrapplePlayer)
    walker.fire((0, 8, 11.5))
    assert play(world, 1.3, lambda: worst_gap(ragdoll)).max() < 0.1
    swinging = np.array(walker.velocity)
    assert swinging[1] > 4
    ragdoll.strength = 0
    play(world, 0.5)
    assert mean_velocity(ragdoll) == pytest.approx(swinging - (0, 0, 9.81 / 2), abs=0.1)
    flying, ragdoll.strength = mean_velocity(ragdoll), 1
    world.step()
    assert tuple(walker.velocity) == pytest.approx(flying, abs=0.3)
    play(world, 1.5)
    assert not ragdoll.down


@pytest.mark.sweep(1)
@pytest.mark.parametrize("end", [Ragdoll.remove, lambda ragdoll: ragdoll.actor.cleanup()])
def test_a_respawn_or_the_end_of_the_ragdoll_returns_control(world, end):
    ground(world, "box")
    walker, ragdoll = player(world)
    ragdoll.knock_down(9)
    play(world, 1)
    walker.teleport((9, 9, 0))
    play(world, 0.1)
    assert not ragdoll.down
    assert worst_gap(ragdoll) < 0.02
    ragdoll.knock_down(9)
    play(world, 1)
    end(ragdoll)
    walker.move((1, 0, 0))
    play(world, 0.5)
    assert walker.velocity.x == pytest.approx(7, abs=0.1)


def test_the_body_outlives_its_walker(world):
    ground(world, "box")
    walker, ragdoll = player(world)
    ragdoll.knock_down(9)
    play(world, 0.5)
    walker.remove()
    play(world, 1.5)
    assert 0 < centre_of_mass(ragdoll)[2] < 0.5
