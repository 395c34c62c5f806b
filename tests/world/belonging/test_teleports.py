"""What goes along in a teleport, what lets go, and what a switched-off ragdoll keeps."""

import pytest
from panda3d.bullet import BulletSphericalConstraint
from panda3d.core import BitMask32, Vec3
from support.belongings import Person, apart, drawn, heard, top_speed
from support.ragdolls import ground, play
from support.scenes import box, marker

from followrig import (
    Drive,
    FloatingFollow,
    GrapplePlayer,
    Joint,
    JointTarget,
    Ragdoll,
    Tether,
    Walker,
)

FAR = (30, -20, 0)


@pytest.mark.parametrize("kind", ["player", "ragdoll", "both", "off"])
def test_all_that_is_held_worn_joined_or_roped_comes_along_at_rest(world, kind):
    ground(world, "box")
    hero = Person(world, kind)
    grip, (pack, _) = hero.hold(), hero.wear()
    charm = box(world, grip.body.get_pos() + Vec3(0.2, 0, 0), (0.05,) * 3, mass=0.2)
    sledge, dog, kite = (box(world, (x, -2, 0.25)) for x in (-1, 0, 1))
    Joint.fixed(world, charm, grip.body)
    world.bullet.attach(BulletSphericalConstraint(sledge.node(), dog.node(), (1, 0, 0), (0, 0, 0)))
    ropes = [Tether(world, sledge, pack, 4), Tether(world, kite, JointTarget(hero.seen, "Head"), 4)]
    bodies = [grip.body, charm, pack, sledge, dog, kite]
    play(world, 0.3)
    before = [body.get_pos() for body in bodies]
    world.paused = True
    hero.teleport(FAR)
    world.advance(1 / 60)
    for body, place in zip(bodies, before, strict=True):
        assert (drawn(body).get_pos(world.root) - place - FAR).length() < 0.03
    assert apart(drawn(grip.body), hero.joint("Hand.R")) < 0.02
    world.paused = False
    assert play(world, 0.3, lambda: top_speed(world)).max() < 0.5
    assert all(rope.attached for rope in ropes) and not any(j.broken for j in world.joints)


def test_a_fallen_player_is_stood_up_with_its_things(world):
    ground(world, "mesh")
    hero = Person(world)
    grip, (pack, strap) = hero.hold(), hero.wear()
    chest = hero.ragdoll.bodies["Chest"]
    worn = pack.get_pos(chest)
    hero.ragdoll.knock_down(9)
    play(world, 1.2)
    hero.teleport(FAR)
    assert (pack.get_pos(chest) - worn).length() < 0.01 and pack.get_z() > 0.8
    assert play(world, 0.3, lambda: top_speed(world)).max() < 1
    assert grip.error < 0.01 and not strap.broken


def test_what_cannot_come_lets_go_with_its_event(world):
    ground(world, "box")
    hero, other = Person(world, "player"), GrapplePlayer(world, (4, 0, 0))
    body, (pack, strap) = hero.player.body, hero.wear()
    door, lift = box(world, (0, 1, 1)), box(world, (-1, 0, 1))
    hinge = Joint.hinge(world, door, pivot=(0, 1.3, 1), axis=(0, 0, 1))
    FloatingFollow(world, lift, marker(world, (-1, 0, 1)))
    grip = FloatingFollow(world, door, JointTarget(hero.actor, "Hand.R"), keep_offset=True)
    cuffs = [Joint.ball(world, body, lift, pivot=(-1, 0, 1)), Joint.fixed(world, body)]
    ropes = [Tether(world, pack, (0, 0, 5), 99), Tether(world, other.body, body, 9)]
    other.fire(body.get_pos())
    play(world, 0.3)
    broken = [heard(joint.on_broken) for joint in cuffs]
    released = [heard(one.on_released) for one in (grip, other, *ropes)]
    hero.teleport(FAR)
    assert play(world, 0.3, lambda: top_speed(world)).max() < 1
    assert broken == [[()]] * 2 and released == [[("teleported",)]] * 4
    assert not (hinge.broken or strap.broken) and apart(pack, body) < 0.5
    assert max(one.get_pos().length() for one in (door, lift, other.body)) < 5


def test_a_rope_s_load_that_would_arrive_under_the_floor_stays(world):
    ground(world, "mesh")
    box(world, (0, 0, 2.5), (1, 1, 5), mass=0)
    player, bucket = Walker(world, (0.3, 0, 5)), box(world, (0.8, 0, 3))
    released = heard(Tether(world, bucket, player.body).on_released)
    player.teleport(FAR)
    world.step()
    assert released == [("teleported",)] and bucket.get_z() > 2.9


def test_a_dragged_ragdoll_comes_and_one_that_stands_does_not(world):
    ground(world, "box")
    hero, dead, alive = (
        Person(world, "player"),
        *(Person(world, "ragdoll", (x, 0, 0)) for x in (1, -1)),
    )
    dead.ragdoll.strength, hand = 0, JointTarget(hero.actor, "Hand.R")
    drive = Drive(rotation_weights=(0, 0, 0))
    grips = [
        FloatingFollow(world, one.ragdoll.bodies["Hand.L"], hand, drive, keep_offset=one is alive)
        for one in (dead, alive)
    ]
    play(world, 1.5)
    hero.teleport(FAR)
    assert play(world, 0.3, lambda: top_speed(world)).max() < 3  # Its legs swing under it.
    assert [grip.active for grip in grips] == [True, False]
    assert apart(dead.joint("Hips"), hero.player.body) < 2
    assert alive.joint("Hips").get_pos(world.root).length() < 2


def test_a_follower_s_teleport_takes_its_load_and_keeps_its_hinge(world):
    target, hook, load = marker(world), box(world), box(world, (0, 0, -1))
    follower, chain = FloatingFollow(world, hook, target), Joint.fixed(world, load, hook)
    target.set_pos_hpr(FAR, (90, 0, 0))
    follower.teleport()
    assert play(world, 0.1, lambda: top_speed(world)).max() < 0.1
    assert tuple(load.get_pos(hook)) == pytest.approx((0, 0, -1), abs=0.01) and not chain.broken
    hinge = Joint.hinge(world, hook, pivot=FAR, axis=(0, 0, 1))
    target.set_h(0)
    follower.teleport()
    assert not hinge.broken


@pytest.mark.parametrize(("kind", "fps"), [("fixed", 144), ("ball", 30)])
@pytest.mark.parametrize("joined", ["before", "after"])
def test_a_switched_off_ragdoll_keeps_its_backpack_on_the_drawn_pose(world, kind, fps, joined):
    ground(world, "box")
    hero = Person(world, "both" if joined == "before" else "off", clip="Walk")
    back, chest = hero.joint("Chest"), hero.ragdoll.bodies["Chest"]
    mass = chest.node().get_mass()
    hero.actor.set_y(0.2)
    play(world, 0.3, fps=fps)
    pack, strap = hero.wear(kind)
    pivot, on_back = drawn(pack).attach_new_node("pivot"), back.attach_new_node("strap")
    pivot.set_z(0.15)
    on_back.set_pos(pivot, 0, 0, 0)
    hero.ragdoll.enabled = False
    hero.player.move((0, 1, 0))
    play(world, 0.3, fps=fps)
    hero.player.move((0, -1, 0))
    gaps, speeds = play(world, 0.5, lambda: (apart(pivot, on_back), top_speed(world)), fps).T
    assert gaps.max() < 0.02 and speeds.max() < 25
    hero.ragdoll.enabled = True
    play(world, 0.2, fps=fps)
    assert chest.node().get_mass() == pytest.approx(mass) and not chest.node().is_kinematic()
    assert not strap.broken and not hero.ragdoll.down


def test_ropes_and_hooks_on_a_switched_off_ragdoll_stay_with_it(world):
    ground(world, "box")
    hero, other = Person(world, "ragdoll"), GrapplePlayer(world, (4, 0, 0))
    parts, crate = hero.ragdoll.bodies, box(world, (0, 2, 0.25))
    ropes = [Tether(world, crate, parts["Hand.R"], 3), Tether(world, parts["Head"], (0, 0, 3), 2)]
    other.fire(parts["Chest"].get_pos())
    play(world, 0.3)
    hero.ragdoll.enabled, released = False, heard(other.on_released)
    assert play(world, 0.3, lambda: top_speed(world)).max() < 1
    assert all(rope.attached for rope in ropes) and not released
    hero.actor.set_x(-20)  # with no call of teleport
    assert play(world, 0.3, lambda: top_speed(world)).max() < 1
    assert [rope.attached for rope in ropes] == [True, False] and released == [("teleported",)]
    assert crate.get_x() == pytest.approx(-20, abs=0.1)


def test_a_switched_off_part_does_not_tow_its_own_capsule(world):
    ground(world, "box")
    hero = Person(world, "off", clip="Walk")
    pack, strap = hero.wear()
    Joint.fixed(world, pack, hero.player.body)
    assert play(world, 0.3, lambda: top_speed(world)).max() < 1 and strap.broken


def test_rays_miss_a_switched_off_ragdoll_and_its_mask_comes_back(world):
    hero = Person(world, "player")
    ragdoll = Ragdoll(world, hero.actor, mask=0b110)
    hero.player.remove()
    for enabled in (False, True):
        ragdoll.enabled = enabled
        world.step()
        assert world.bullet.ray_test_closest((0, -5, 1), (0, 5, 1)).has_hit() == enabled
    assert ragdoll.bodies["Head"].node().get_into_collide_mask() == BitMask32(0b110)
