"""A ragdoll under a body or a controller, and on ground that moves."""

import numpy as np
import pytest
from panda3d.bullet import BulletCapsuleShape, BulletCharacterControllerNode
from panda3d.core import BitMask32
from support.ragdolls import astronaut, centre_of_mass, ground, play, worst_gap
from support.scenes import box, position

from followrig import FloatingFollow, FollowRigError, Ragdoll


def idle(world, parent):
    actor = astronaut()
    actor.reparent_to(parent)
    world.sync(actor)
    actor.loop("Idle")
    return actor


@pytest.mark.sweep(1)
@pytest.mark.parametrize("late", [False, True])
def test_a_controller_walks_as_it_does_with_no_ragdoll(world, late):
    ground(world, "box")
    node = BulletCharacterControllerNode(BulletCapsuleShape(0.4, 0.95), 0.4)
    player = world.root.attach_new_node(node)
    player.set_z(0.875)
    actor = idle(world, player)
    actor.set_z(-0.835)
    ragdoll = Ragdoll(world, actor) if late else None
    world.bullet.attach(node)
    ragdoll = ragdoll or Ragdoll(world, actor)
    node.set_linear_movement((3, 0, 0), False)
    play(world, 1)
    assert position(player) == pytest.approx((3, 0, 0.86), abs=0.05)
    assert worst_gap(ragdoll) < 0.02
    ragdoll.strength = 0
    play(world, 1.5)
    assert 0 < centre_of_mass(ragdoll)[2] < 0.4


def test_it_passes_through_its_own_body_until_it_is_taken_off(world):
    ground(world, "box")
    crate = box(world, (0, 0, 0.9), (0.8, 0.8, 1.8), mass=80)
    actor = idle(world, world.root)
    actor.wrt_reparent_to(crate)
    ragdoll = Ragdoll(world, actor)
    play(world, 0.5)
    assert position(crate) == pytest.approx((0, 0, 0.9), abs=0.002)
    assert worst_gap(ragdoll) < 0.01
    actor.wrt_reparent_to(world.root)
    world.step()
    assert ragdoll.bodies["Hips"].node().check_collision_with(crate.node())


@pytest.mark.sweep(1)
@pytest.mark.parametrize("kind", ["kinematic", "follower"])
def test_a_moving_deck_is_ground_to_stand_lie_and_get_up_on(world, kind):
    deck = box(world, (0, 0, -0.2), (8, 8, 0.4), mass=2000 * (kind == "follower"))
    deck.node().set_friction(1)
    mover = world.root.attach_new_node("target") if kind == "follower" else deck
    mover.set_z(-0.2)
    FloatingFollow(world, deck, mover) if kind == "follower" else deck.node().set_kinematic(True)
    actor, hits = idle(world, world.root), []
    actor.wrt_reparent_to(deck)
    ragdoll = Ragdoll(world, actor)
    ragdoll.on_hit.connect(lambda *details: hits.append(details))

    def move():
        time = world.time
        mover.set_pos(3 * (time - np.tanh(time)), 0, 0.3 * (1 - np.cos(time)) - 0.2)

    play(world, 1.5, move)
    ragdoll.strength = 0
    play(world, 3, move)
    assert 0.2 < centre_of_mass(ragdoll)[2] - deck.get_z() < 0.6
    ragdoll.get_up("GetUpFaceUp", "GetUpFaceDown")
    play(world, 2.8, move)
    assert (hits, ragdoll.down) == ([], False)
    assert worst_gap(ragdoll) < 0.03


def test_a_follower_is_a_wall_while_still_and_a_blow_when_it_moves(world):
    ground(world, "box")
    wall, target = box(world, (1, 0, 1.2), (1, 4, 2), mass=500), world.root.attach_new_node("to")
    target.set_pos(wall.get_pos())
    FloatingFollow(world, wall, target)
    ragdoll, hits = Ragdoll(world, idle(world, world.root)), []
    ragdoll.on_hit.connect(lambda *details: hits.append(details))
    play(world, 0.3, lambda: ragdoll.actor.set_x(ragdoll.actor, 0.02))
    play(world, 0.5)
    assert hits == []
    play(world, 0.3, lambda: target.set_x(target, -0.06))
    assert hits


def test_a_mask_is_on_every_part_from_the_start(world):
    ground(world, "box").set_collide_mask(BitMask32.bit(2))
    ragdoll = Ragdoll(world, idle(world, world.root), mask=BitMask32.bit(1))
    ragdoll.strength = 0
    play(world, 1)
    assert max(body.get_z() for body in ragdoll.bodies.values()) < -3
    with pytest.raises(FollowRigError, match="mask must be"):
        Ragdoll(world, astronaut(), mask="all")
