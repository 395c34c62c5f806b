"""What belongs to whom, and the features that ask."""

import os
from pathlib import Path

import pytest
from panda3d.bullet import BulletBoxShape
from panda3d.core import Camera
from support.belongings import Person, apart, heard
from support.ragdolls import astronaut, ground, play
from support.scenes import box, box_mesh, marker

from followrig import (
    FloatingFollow,
    FollowRigError,
    GrapplePlayer,
    Joint,
    JointTarget,
    Ragdoll,
    RagdollSetup,
    Snapshot,
    Tether,
    Trigger,
    Walker,
    World,
    load_actor,
)
from followrig.app.stage.chase import Chase

KINDS = ["player", "ragdoll", "both", "off"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_character_owns_its_bodies_and_what_it_holds_or_wears(world, kind):
    level, hero = ground(world, "box"), Person(world, kind)
    grip, (pack, strap) = hero.hold(), hero.wear()
    charm, crate, door = (box(world, (x, 0, 1)) for x in (1, 2, 3))
    Joint.fixed(world, charm, grip.body)
    Tether(world, crate, pack)
    Joint.fixed(world, door), Joint.fixed(world, door, pack)
    assert world.owner(pack) is world.owner(door) is None  # The world holds both.
    world.remove_body(door)
    own = [*(hero.ragdoll.bodies.values() if hero.ragdoll else [hero.player.body])]
    assert {world.owner(body) for body in (*own, grip.body, charm, pack)} == {hero.owner}
    assert world.owner(level) is world.owner(crate) is world.owner(door) is None
    grip.strength = 0
    strap.remove()
    assert {world.owner(body) for body in (grip.body, charm, pack)} == {None}


def test_the_order_of_making_does_not_matter_and_a_removed_player_leaves_its_ragdoll(world):
    ground(world, "box")
    hero = Person(world, "ragdoll")
    grip, chest = hero.hold(), hero.ragdoll.bodies["Chest"]
    player = Walker(world, model=hero.actor)
    assert world.owner(grip.body) is world.owner(chest) is player
    play(world, 0.1)
    player.remove()
    hero.ragdoll.strength = 0
    play(world, 1.5)
    assert world.owner(grip.body) is world.owner(chest) is hero.ragdoll
    assert world.root.is_ancestor_of(hero.seen) and hero.joint("Head").get_z(world.root) < 0.6
    assert grip.error < 0.1


def test_a_prop_is_dropped_when_its_player_is_removed_with_its_model(world):
    hero = Person(world, "player")
    grip = hero.hold()
    released = heard(grip.on_released)
    world.step()
    hero.player.remove()
    world.step()
    assert released == [("target gone",)]


def test_a_dragged_ragdoll_stays_its_own(world):
    hero, other = Person(world, "player"), Person(world, "ragdoll", (0.6, 0, 0))
    hand, chest = other.ragdoll.bodies["Hand.L"], other.ragdoll.bodies["Chest"]
    FloatingFollow(world, hand, JointTarget(hero.actor, "Hand.R"))
    world.step()
    assert world.owner(hand) is other.ragdoll
    assert not chest.node().check_collision_with(hero.player.body.node())


@pytest.mark.parametrize("kind", ["both", "off"])
def test_it_comes_through_spawning_and_a_restore_in_another_world(kind):
    def level():
        world = World()
        ground(world, "box")

        @world.spawner
        def knight(world):
            hero = Person(world, kind, clip="Walk")
            hero.grip, hero.pack = hero.hold(holder=hero.player.body), hero.wear("ball")[0]
            return hero

        return world

    with level() as world, level() as later:
        hero = world.spawn("knight")
        hero.player.move((1, 0, 0))
        play(world, 0.3, fps=50)
        later.restore(Snapshot.from_bytes(world.snapshot().to_bytes()))
        (twin,) = later.spawned()
        assert later.owner(twin.grip.body) is later.owner(twin.pack) is twin.player
        for each, one in ((world, hero), (later, twin)):
            one.player.move((-1, 0, 0))
            play(each, 0.2, fps=50)
        assert max(apart(hero.pack, twin.pack), apart(hero.grip.body, twin.grip.body)) < 2e-3
        later.despawn(twin)
        later.step()
        assert later.bullet.get_num_constraints() == 0


def test_a_hook_and_the_feet_pass_through_what_their_player_wears(world):
    ground(world, "box")
    wall, player = box(world, (6, 0, 2), (1, 9, 4), mass=0), GrapplePlayer(world)
    for place in ((0.6, 0, 1.1), (0, 0, 0.15)):
        Joint.fixed(world, box(world, place, (0.2, 0.6, 0.2), mass=0.5), player.body)
    attached = heard(player.on_attached)
    play(world, 0.3)
    assert abs(player.position.z) < 0.01
    player.fire((6, 0, 1.1))
    play(world, 0.3)
    assert attached == [(wall,)]


def test_the_chase_camera_sees_through_what_its_subject_owns(world):
    player, camera = Walker(world), world.root.attach_new_node(Camera("camera"))
    wings = box(world, (0, -1, 1.5), (3, 0.1, 3))

    def distance():
        Chase(player.body, 6, 0, -10, mouse_look=True).apply(camera, world.root, 1.5, 0)
        return (player.body.get_pos() - camera.get_pos()).y

    world.step()
    assert distance() < 4
    Joint.fixed(world, wings, player.body)
    assert distance() > 5


@pytest.mark.parametrize("length", [0.02, 2])
def test_a_trigger_by_owner_reports_a_character_once(world, length):
    ground(world, "box")
    hero, crate = Person(world, clip="Walk"), box(world, (1.5, 2.5, 0.3))
    hero.hold(), hero.wear()
    gate = Trigger(
        world, marker(world, (0, 2.5, 1)), shape=BulletBoxShape((2, length / 2, 1)), by_owner=True
    )
    aura = Trigger(
        world, hero.actor.attach_new_node("aura"), shape=BulletBoxShape(0.6), by_owner=True
    )
    entered, exited, own = heard(gate.on_entered), heard(gate.on_exited), heard(aura.on_entered)
    hero.player.move((0, 1, 0))
    seen = set()
    play(world, 0.8, lambda: seen.add(len(gate.bodies)))
    assert (entered, exited, own) == ([(crate,), (hero.player,)], [(hero.player,)], [])
    assert max(seen) == 2


def test_a_trigger_by_owner_follows_picking_up_and_a_restore(world):
    ground(world, "box")
    hero = Person(world, "player")
    zone = Trigger(world, marker(world), shape=BulletBoxShape(3), by_owner=True)
    grip = hero.hold()
    world.step()
    saved, entered = world.snapshot(), heard(zone.on_entered)
    grip.remove()
    world.step()
    assert zone.bodies == (hero.player, grip.body)
    world.restore(saved)
    assert zone.bodies == (hero.player,)
    world.step()
    assert entered == [(grip.body,)]


@pytest.mark.parametrize("speed", [0.2, 1])
def test_a_thin_plate_feels_feet_on_it_and_not_over_it(world, speed):
    ground(world, "mesh")
    plate = Trigger(world, marker(world, (1.5, 0, 0.01)), shape=BulletBoxShape((0.3, 1, 0.01)))
    player, entered, exited = Walker(world), heard(plate.on_entered), heard(plate.on_exited)
    player.move((speed, 0, 0))
    play(world, 0.5 / speed)
    assert entered == exited == [(player.body,)]
    world.gravity = (0, 0, -1e-3)
    player.teleport((1.5, 0, 0.6))
    world.step()
    assert plate.bodies == ()


def test_a_second_ragdoll_is_refused_until_the_first_is_removed(world):
    first = Ragdoll(world, actor := astronaut())
    for again in (actor, first.visible):
        with pytest.raises(FollowRigError, match="already has a ragdoll"):
            Ragdoll(world, again)
    assert world.bullet.get_num_rigid_bodies() == len(first.bodies)
    first.remove()
    assert Ragdoll(world, actor).bodies


@pytest.mark.parametrize("gone", ["Hips", "Chest", "Hand.R", "Foot.L"])
def test_removing_a_part_leaves_the_rest_working(world, gone):
    ground(world, "box")
    hero = Person(world)
    hero.hold(), hero.wear()
    world.step()
    world.remove_body(hero.ragdoll.bodies[gone])
    calls = [hero.ragdoll.knock_down, hero.ragdoll.get_up, lambda: hero.teleport((9, 0, 0))]
    for call in calls:
        call()
        play(world, 0.15)
    assert max(apart(body, hero.player.body) for body in hero.ragdoll.bodies.values()) < 1.3


def test_a_hidden_mesh_gives_no_collider_and_no_mass():
    def masses(how):
        actor = astronaut()
        shield = actor.exposeJoint(None, "modelRoot", "Hand.R").attach_new_node("shield")
        box_mesh((0.5, 0.5, 0.1)).reparent_to(shield)
        actor.hide()
        getattr(shield, how)()
        return RagdollSetup.fit(actor).masses

    assert masses("hide") == pytest.approx(masses("detach_node"))
    assert masses("show")["Hand.R"] > 1.5 * masses("hide")["Hand.R"]


@pytest.mark.slow
def test_the_knight_weighs_the_same_with_his_weapons_hidden_as_with_none():
    if not (folder := os.environ.get("FOLLOWRIG_CHARACTERS")):
        pytest.skip("set FOLLOWRIG_CHARACTERS to the folder that holds Knight.glb")

    def masses(how):
        actor = load_actor(Path(folder, "Knight.glb"))
        weapons = [*actor.find_all_matches("**/*Sword*"), *actor.find_all_matches("**/*Shield*")]
        assert weapons
        for weapon in weapons:
            getattr(weapon, how)()
        return RagdollSetup.fit(actor).masses

    assert masses("hide") == pytest.approx(masses("stash"))
