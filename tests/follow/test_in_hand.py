"""What a hand holds is drawn in that hand, and a target on a moving body is not read late."""

import numpy as np
import pytest
from panda3d.core import LVector3f
from support.belongings import Person, apart, drawn
from support.ragdolls import ground, play
from support.scenes import H, box, marker, run, velocity

from followrig import Drive, FloatingFollow, Limbs, World

HAND = Drive.preset("hand")


@pytest.mark.parametrize(
    ("kind", "drive", "options", "rate", "fps"),
    [
        ("player", None, {}, 120, 144),
        ("player", None, {"holder": True}, 60, 24),
        ("player", HAND, {"control_point": (0, 0, -0.15), "holder": True}, 120, 50),
        ("both", None, {}, 60, 144),
        ("both", HAND, {"holder": True}, 120, 30),
        ("both", None, {"actor": True}, 120, 75),
        ("off", Drive(rotation_weights=(0, 0, 0)), {}, 120, 50),
    ],
)
@pytest.mark.slow
def test_it_is_drawn_in_the_hand_up_stairs_in_a_turn_and_in_a_jump(kind, drive, options, rate, fps):
    with World(rate=rate) as world:
        ground(world, "box")
        for step in range(5):
            box(world, (0, 12 + 0.4 * step, 0.09 + 0.18 * step), (6, 20, 0.18), mass=0)
        hero = Person(world, kind, clip="Walk")
        given = {"holder": hero.player.body, "actor": hero.actor}
        grip = hero.hold(drive, **{key: given.get(key, value) for key, value in options.items()})
        hand, handle = hero.joint("Hand.R"), drawn(grip.body).attach_new_node("handle")
        handle.set_pos(grip.control_point)
        play(world, 0.1, fps=fps)
        for way, jumps in ((1, False), (-1, False), (1, True)):
            hero.player.move((0, way, 0))
            jumps and hero.player.jump()
            assert play(world, 0.65, lambda: apart(handle, hand), fps).max() < 0.02


def test_so_is_one_in_the_hand_of_an_actor_that_the_game_moves(world):
    hero = Person(world, "ragdoll", clip="Walk")
    hero.ragdoll.remove()
    hero.seen = hero.actor
    grip, hand = hero.hold(), hero.joint("Hand.R")
    world.sync(hero.actor.posInterval(1, (0, 6, 0), blendType="easeIn")).start()
    assert play(world, 0.9, lambda: apart(drawn(grip.body), hand), 50).max() < 0.002


@pytest.mark.parametrize("jump", ["clip", "turn", "teleport with limbs"])
def test_it_is_drawn_in_a_hand_that_jumps(world, jump):
    ground(world, "box")
    hero = Person(world, "player", clip="Walk")
    hero.player.settings = hero.player.settings.replace(turn_time=0)
    if "limbs" in jump:
        limbs = Limbs(world, hero.actor)
        limbs.reach("Hand.R", marker(world, (0, 0, 9)))
        hero.seen = limbs.visible
    grip, hand = hero.hold(), hero.joint("Hand.R")
    hero.player.move((0, 1, 0))
    play(world, 0.4, fps=50)
    if jump == "clip":
        hero.actor.pose("GetUpFaceUp", 300)
    else:
        hero.player.move((0, -1, 0)) if jump == "turn" else hero.teleport((9, 0, 0))
    seen, true = play(world, 0.6, lambda: (apart(drawn(grip.body), hand), grip.error), 50).T
    assert seen.max() < 0.02 and true.max() > 0.2 and true[-1] < 0.02


def test_one_that_a_wall_stops_is_drawn_at_the_wall(world):
    ground(world, "box")
    hero = Person(world, "player")
    grip = hero.hold(size=(0.2, 0.2, 0.2))
    world.set_colliding(box(world, (0, 1.5, 1), (3, 1, 2), mass=0), hero.player.body, False)
    hero.player.move((0, 0.3, 0))
    depths = play(world, 0.75, lambda: drawn(grip.body).get_y(world.root) + 0.1 - 1, 50)
    assert grip.error > 0.2 and depths.max() < 0.03 and depths[-1] == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize("gravity", [0, -9.81])
@pytest.mark.parametrize("under", ["body", "model"])
def test_a_target_under_a_fast_spinning_body_is_kept_up_with(world, gravity, under):
    world.gravity = (0, 0, gravity)
    car, trailer = box(world), box(world, (0, -2, 0))
    car.node().set_linear_velocity((20, 0, 0))
    car.node().set_angular_velocity((0, 0, 3))
    hitch = (car if under == "body" else drawn(car)).attach_new_node("hitch")
    hitch.set_y(-2)
    FloatingFollow(world, trailer, hitch)
    gaps = play(world, 1, lambda: (trailer.get_pos(car) - (0, -2, 0)).length(), 50)
    assert gaps.max() < 0.002


def test_a_body_that_is_put_elsewhere_flings_nothing_and_one_that_is_struck_little(world):
    world.gravity = (0, 0, 0)
    car, trailer = box(world), box(world, (0, -2, 0))
    hitch = car.attach_new_node("hitch")
    hitch.set_y(-2)
    FloatingFollow(world, trailer, hitch, Drive(catch_up_speed=1))
    run(world, 0.1)
    car.set_x(0.3)
    assert np.abs(run(world, 1.5, lambda: velocity(trailer))).max() < 1.1
    car.node().apply_central_impulse(LVector3f(5, 0, 0))
    assert run(world, 0.2, lambda: velocity(trailer)[0]).max() < 1.51 * 5
    assert abs(trailer.get_x() - car.get_x()) < 0.05 * 5 * H


def test_a_target_that_is_put_under_a_body_later_is_led_too(world):
    world.gravity = (0, 0, 0)
    car, trailer, hitch = box(world), box(world, (0, -2, 0)), world.root.attach_new_node("hitch")
    hitch.set_y(-2)
    FloatingFollow(world, trailer, hitch)
    run(world, 0.1)
    hitch.wrt_reparent_to(car)
    car.node().set_linear_velocity((20, 0, 0))
    assert play(world, 0.5, lambda: abs(trailer.get_x() - car.get_x()), 30).max() < 0.002
