"""Ties that lead from a character back to itself must not let it tow itself along."""

import pytest
from support.belongings import Person, apart, heard, top_speed
from support.ragdolls import ground
from support.scenes import box, run

from followrig import FloatingFollow, Joint, JointTarget


def part(hero, name):
    return hero.player.body if name == "capsule" else hero.ragdoll.bodies[name]


def crate(world):
    return box(world, (0.5, 0.3, 1), (0.2, 0.2, 0.2), mass=3)


@pytest.mark.sweep(2)
@pytest.mark.parametrize(
    ("kind", "joined", "holder"),
    [
        ("ragdoll", "Hand.R", None),
        ("both", "Chest", "capsule"),
        ("both", "Forearm.R", None),
        ("both", "Hand.L", None),
        ("both", "capsule", "capsule"),
    ],
)
def test_a_thing_in_the_hand_that_is_also_joined_does_not_drag_its_character(
    world, kind, joined, holder
):
    ground(world, "box")
    hero, thing = Person(world, kind), crate(world)
    Joint.fixed(world, thing, part(hero, joined))
    hand = JointTarget(hero.seen, "Hand.R")
    FloatingFollow(world, thing, hand, holder=holder and part(hero, holder))
    assert run(world, 0.5, lambda: top_speed(world)).max() < 1


@pytest.mark.sweep(1)
@pytest.mark.parametrize("welded", [True, False])
def test_a_player_is_not_towed_by_a_follower_of_its_own_hand(world, welded):
    ground(world, "box")
    hero = Person(world)
    body = crate(world) if welded else hero.player.body
    if welded:
        Joint.fixed(world, body, hero.player.body)
    FloatingFollow(world, body, JointTarget(hero.seen, "Hand.R"), keep_offset=welded)
    hero.player.move((0.2, -0.3, 0))
    assert run(world, 0.6, lambda: hero.player.body.node().linear_velocity.length()).max() < 3


def test_it_goes_to_the_hand_once_the_joint_is_gone(world):
    ground(world, "box")
    hero, thing = Person(world), crate(world)
    strap = Joint.fixed(world, thing, part(hero, "Chest"))
    grip = FloatingFollow(world, thing, JointTarget(hero.seen, "Hand.R"))
    run(world, 0.2)
    assert grip.active and apart(thing, hero.joint("Hand.R")) > 0.1
    strap.remove()
    run(world, 0.6)
    assert apart(thing, hero.joint("Hand.R")) < 0.02


@pytest.mark.sweep(1)
@pytest.mark.parametrize("kind", ["ragdoll", "both"])
def test_a_limp_part_that_follows_its_own_hand_just_falls(world, kind):
    ground(world, "box")
    hero = Person(world, kind)
    FloatingFollow(world, part(hero, "Chest"), JointTarget(hero.seen, "Hand.R"))
    hero.ragdoll.strength = 0
    assert run(world, 0.8, lambda: top_speed(world)).max() < 5


def test_a_limp_ragdoll_may_follow_its_driver_which_it_cannot_move(world):
    ground(world, "box")
    hero = Person(world, "ragdoll")
    head = part(hero, "Head")
    FloatingFollow(world, head, JointTarget(hero.actor, "Head"), keep_offset=True)
    height, hero.ragdoll.strength = head.get_z(), 0
    run(world, 0.6)
    assert head.get_z() == pytest.approx(height, abs=0.05)


def test_a_joint_from_a_part_to_its_own_capsule_breaks(world):
    ground(world, "box")
    hero = Person(world)
    broken = heard(Joint.fixed(world, part(hero, "Hand.L"), hero.player.body).on_broken)
    hero.player.move((0.2, -0.3, 0))
    run(world, 0.8)
    assert len(broken) == 1 and top_speed(world) < 3
