"""Reaching, looking, a player's holds, and a `Limbs`' lifetime."""

import numpy as np
import pytest
from panda3d.core import NodePath
from support.cycles import cycles_left_by
from support.limbs import Ground, character, place, poses
from support.scenes import box, floor, marker, run
from support.state import differences, state_of
from support.walkers import ceiling, hooked, until

from followrig import (
    FloatingFollow,
    FollowRigError,
    JointTarget,
    Limbs,
    PendulumRope,
    Ragdoll,
    Walker,
    World,
)

approx = pytest.approx


def matrix(limbs, joint):
    return np.array(JointTarget(limbs.visible, joint).matrix)


def bone_lengths(actor):
    return np.linalg.norm(
        np.diff([place(actor, f"{j}.L") for j in ("UpperArm", "Forearm", "Hand")], axis=0), axis=1
    )


@pytest.mark.sweep(2)
@pytest.mark.parametrize("name", ["astronaut", "hero", "figure", "fox"])
def test_an_end_eases_to_goals_all_round_and_back(world, name):
    limbs, random = Limbs(world, character(world, name)), np.random.default_rng(1)
    joint, chain = (
        (limbs.arms or limbs.legs)[0],
        (limbs._impl.layout.arms or limbs._impl.layout.legs)[0],
    )
    keyed = place(limbs.actor, joint)
    start = poses(limbs.actor)[3, :, chain.knee.top]
    span = np.linalg.norm(keyed - start)
    for _ in range(5):
        way = random.normal((0, 1, 0))
        goal = start + way / np.linalg.norm(way) * span * random.uniform(0.6, 0.95)
        limbs.reach(joint, goal)
        path = run(world, 0.5, lambda: place(limbs.visible, joint))
        assert path[-1] == approx(goal, abs=1e-3)
        assert np.linalg.norm(np.diff(path, axis=0), axis=1).max() < 0.06
    limbs.release(joint)
    run(world, 0.5)
    assert poses(limbs.visible) == approx(poses(limbs.actor), abs=1e-4)


def test_a_hand_keeps_to_a_moving_node_and_points_when_that_is_too_far(world):
    limbs, knob = Limbs(world, character(world, "astronaut", "Walk")), marker(world, (0, 0.3, 1.2))
    limbs.reach("Hand.L", knob, rotation=True)
    run(world, 0.5)
    for frame in range(20):
        knob.set_pos_hpr(-0.01 * frame, 0.3, 1.2, 5 * frame, 30, 0)
        world.advance(1 / 47)
        assert matrix(limbs, "Hand.L") == approx(np.array(knob.get_mat()), abs=1e-3)
    knob.set_y(9)
    world.step()
    shoulder, hand = (place(limbs.visible, joint) for joint in ("UpperArm.L", "Hand.L"))
    assert np.cross(hand - shoulder, knob.get_pos() - tuple(shoulder)) == approx(0, abs=0.01)
    assert bone_lengths(limbs.visible) == approx(bone_lengths(limbs.actor), rel=1e-4)
    knob.remove_node()
    run(world, 0.5)
    assert place(limbs.visible, "Hand.L") == approx(place(limbs.actor, "Hand.L"), abs=1e-4)


def test_a_second_hand_holds_a_prop_that_the_first_carries(world):
    floor(world)
    actor = character(world, "astronaut", "Walk")
    player, limbs = Walker(world, model=actor), Limbs(world, actor)
    limbs.reach("Hand.R", front := actor.attach_new_node("front"))
    front.set_pos(-0.1, -0.3, 1.1)
    run(world, 0.5)
    model = marker(world, place(limbs.visible, "Hand.R"))
    prop = world.add_body(
        model, mass=1, shape=box(world, (0, 0, 50), (0.1,) * 3).node().get_shape(0)
    )
    FloatingFollow(world, prop, JointTarget(actor, "Hand.R"))
    run(world, 0.5)
    grip = model.attach_new_node("grip")
    grip.set_pos(actor, 0.08, -0.3, 1.1)
    limbs.reach("Hand.L", grip)
    player.move((0, 0.3, 0))
    gaps = []
    for _ in range(70):
        world.advance(1 / 50)
        gaps.append(np.linalg.norm(place(limbs.visible, "Hand.L") - grip.get_pos(NodePath())))
    assert max(gaps[30:]) < 0.005


@pytest.mark.parametrize("name", ["astronaut", "fox"])
def test_the_head_looks_at_a_target_within_limits(world, name):
    limbs = Limbs(world, character(world, name))
    local = np.linalg.inv(matrix(limbs, limbs.head)[:3, :3])[1]

    def gaze(target):
        limbs.look_at(target)
        run(world, 0.8)
        way = local @ matrix(limbs, limbs.head)[:3, :3]
        return way / np.linalg.norm(way)

    way, line = gaze((1, 2, 1.8)), (1, 2, 1.8) - place(limbs.visible, limbs.head)
    assert way == approx(line / np.linalg.norm(line), abs=0.01)
    assert gaze((3, -3, 1))[1] == approx(np.cos(np.radians(77.5)), abs=0.05)
    assert gaze(None) == approx((0, 1, 0), abs=1e-3)


@pytest.mark.parametrize(
    "name", ["astronaut", "hero", pytest.param("knight", marks=pytest.mark.slow)]
)
def test_a_hanging_player_has_its_hands_on_the_rope_and_its_head_off_it(world, name):
    ceiling(world)
    actor = character(world, name)
    player, limbs = hooked(world, (0, 2, 5), model=actor), Limbs(world, actor)
    run(world, 0.5)
    centre = np.array(player.body.get_pos(NodePath()))
    way = np.array(player._impl.rope_pivot()) - centre
    hands = [place(limbs.visible, hand) for hand in limbs.arms]
    off = np.cross([*hands, place(limbs.visible, limbs.head)] - centre, way / np.linalg.norm(way))
    assert np.linalg.norm(off[:2], axis=1).max() < 0.005
    assert np.linalg.norm(off[2]) > 0.15
    feet = np.mean([place(limbs.visible, foot) for foot in limbs.legs], axis=0)
    body = place(limbs.visible, limbs.head) - feet
    assert body @ way / np.linalg.norm(body) / np.linalg.norm(way) > np.cos(np.radians(20))
    assert np.array(player._impl.grip) == approx(hands[1], abs=1e-3)


def test_a_pendulum_rope_is_drawn_through_its_riders_hands(world):
    actor = character(world, "astronaut")
    player, limbs = Walker(world, (0, 0, 2), model=actor), Limbs(world, actor)
    rope = PendulumRope(world, (0, 0, 8), 6)
    rope.add_rider(player)
    until(world, lambda: player.riding)
    player.move((0, 1, 0))
    run(world, 0.7)
    upper, lower = (place(limbs.visible, hand) - (0, 0, 8) for hand in limbs.arms)
    assert np.array(rope._impl.rider.shown()) - (0, 0, 8) == approx(lower, abs=1e-3)
    assert np.linalg.norm(np.cross(upper, lower)) / np.linalg.norm(lower) < 0.005


def test_a_climbing_player_has_its_hands_on_the_ledge(world):
    floor(world)
    box(world, (0, 3, 1.25), (4, 4, 2.5), mass=0)
    actor = character(world, "astronaut")
    player, limbs = Walker(world, (0, 0.6, 0), model=actor), Limbs(world, actor)
    player.settings = player.settings.replace(ledge_reach=1.5, jump_height=1.2, ledge_speed=3)
    player.move((0, 1, 0))
    run(world, 0.3)
    player.jump()
    until(world, lambda: player.action == "ledge")
    hands = run(world, 0.3, lambda: [place(limbs.visible, hand) for hand in limbs.arms])
    assert np.linalg.norm(hands[..., 1:] - (1, 2.5), axis=-1).max(1).min() < 0.03


def scene(world):
    Ground(0.17, 0.3, start=0.3, length=3).build(world)
    actor = character(world, "astronaut", "Walk")
    player, limbs = Walker(world, model=actor), Limbs(world, actor)
    player.move((0, 0.2, 0))
    return limbs, marker(world, (0, 1, 1.5))


def test_a_snapshot_takes_it_back_in_mid_stride():
    def play(world, limbs):
        return [world.advance(1 / 50) or poses(limbs.visible) for _ in range(15)]

    with World() as world, World() as fresh:
        (limbs, knob), (twin, _) = scene(world), scene(fresh)
        play(world, limbs)
        limbs.reach("Hand.L", knob)
        limbs.look_at((3, 3, 3))
        play(world, limbs)
        snapshot, state = world.snapshot(), state_of(world)
        wanted = play(world, limbs)
        limbs.release("Hand.L")
        world.restore(snapshot)
        assert differences(state_of(world), state) == []
        assert np.array(play(world, limbs)) == approx(np.array(wanted), abs=1e-4)
        fresh.restore(type(snapshot).from_bytes(snapshot.to_bytes()))
        assert np.array(play(fresh, twin)) == approx(np.array(wanted), abs=1e-4)


def test_strength_removal_and_bad_arguments(world):
    limbs, knob = scene(world)
    ragdoll = Ragdoll(world, limbs)
    assert ragdoll.visible is limbs.visible
    ragdoll.remove()
    for call, message in (
        (lambda: limbs.reach("Chest", knob), "no part of a hand"),
        (lambda: limbs.reach("Hand.L", "knob"), "target must be"),
        (lambda: limbs.reach("Hand.L", (0, 0, 1), rotation=True), "no rotation"),
        (lambda: limbs.look_at((0, np.nan, 1)), "target"),
    ):
        with pytest.raises(FollowRigError, match=message):
            call()
    limbs.reach("Hand.L", knob)
    limbs.strength = 0
    run(world, 0.5)
    assert poses(limbs.visible) == approx(poses(limbs.actor), abs=1e-4)
    limbs.remove()
    assert not limbs.actor.is_hidden()
    Limbs(world, limbs.actor).actor.cleanup()
    run(world, 0.1)


def test_a_closed_world_leaves_no_cycles():
    def play():
        with World() as world:
            limbs, knob = scene(world)
            limbs.reach("Hand.L", knob)
            run(world, 0.2)

    assert not cycles_left_by(play)
