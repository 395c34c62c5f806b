"""Things come and go, and a restore never gives one thing's state to another."""

import numpy as np
import pytest
from panda3d.bullet import BulletSphereShape
from panda3d.core import LVector3f, NodePath
from support import spawners
from support.ragdolls import astronaut
from support.scenes import box, floor, marker, position, run
from support.spawners import Game

from followrig import (
    DrawnRope,
    Drive,
    FloatingFollow,
    FollowRigError,
    FollowRigWarning,
    Joint,
    JointTarget,
    Rewind,
    Snapshot,
    Tether,
    Trigger,
    Walker,
    World,
)

KINDS = "crate", "coin", "walker", "player", "ragdoll", "person", "lamp", "vine", "machine"


@pytest.fixture
def game(world, tmp_path):
    return Game(world, tmp_path)


@pytest.fixture
def later(tmp_path):
    with World() as world:
        yield Game(world, tmp_path)


def stored(world, extra=None):
    return Snapshot.from_bytes(world.snapshot(extra).to_bytes())


def census(world):
    bullet, ties = world.bullet, (world.followers, world.joints, world.tethers)
    nodes = world.root.find_all_matches("**").get_num_paths()
    return bullet.get_num_rigid_bodies(), bullet.get_num_constraints(), nodes, *map(len, ties)


@pytest.mark.parametrize("kind", KINDS)
def test_despawn_removes_all_that_was_made_and_a_restore_makes_it_again(game, later, kind):
    world = game.world
    world.step()
    empty, bare = world.snapshot(), census(world)
    thing = world.spawn(kind, at=(8, 8, 1))
    assert world.spawned(kind) == (thing,)
    run(world, 0.1)
    snapshot, then = stored(world), game.read()
    world.despawn(thing)
    world.despawn(thing)
    assert census(world) == bare
    for one in (game, later):
        one.world.restore(snapshot)
        assert one.read() == then
        one.world.restore(empty)
        assert census(one.world) == bare


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (LVector3f(), "{} must be plain data.*LVector3f"),
        ([1, {"to": NodePath()}], r"{}\[1\]\['to'\] must be plain data"),
        ({(1, 2): 3}, "keys of {}"),
        (np.zeros(3), "ndarray"),
        (print, "{} must be"),
    ],
)
def test_what_is_not_plain_is_refused_by_name(game, value, words):
    before = census(game.world)
    with pytest.raises(FollowRigError, match=words.format("at")):
        game.world.spawn("crate", at=value)
    with pytest.raises(FollowRigError, match=words.format("extra")):
        game.world.snapshot(extra=value)
    assert census(game.world) == before


def test_values_and_extra_come_back_as_they_were_given(world):
    @world.spawner
    def note(world, **values):
        return values

    data = {"$": ["tuple", (1, 2.0, True, None)], "array": {7: "é\ud800", "shape": [-np.inf]}}
    given = [data]
    world.spawn("note", name=given, matrix=2**80)["name"].clear()
    snapshot = world.snapshot(extra=given)
    given.clear()
    world.despawn(*world.spawned())
    world.restore(loaded := Snapshot.from_bytes(snapshot.to_bytes()))
    assert repr(world.spawned()) == repr(({"matrix": 2**80, "name": [data]},))
    assert repr(snapshot.extra) == repr(loaded.extra) == repr([data])


def test_misuse_is_named(game):
    world = game.world
    with pytest.raises(FollowRigError, match=r"no spawner named 'crat'.*'crate'"):
        world.spawn("crat")
    with pytest.raises(FollowRigError, match=r"what world\.spawn returned"):
        world.despawn(game.crates[0])
    with pytest.raises(FollowRigError, match="has a name"):
        world.spawner(lambda world: None)


def test_a_crate_that_replaces_another_does_not_get_its_state(game):
    world = game.world
    first = world.spawn("crate", at=(5, 5, 1))
    first.node().set_linear_velocity((3, 0, 0))
    snapshot = world.snapshot()
    world.despawn(first)
    second = world.spawn("crate", at=(5, 5, 1))
    second.set_python_tag("second", True)
    world.restore(snapshot)
    (again,) = world.spawned()
    assert not again.has_python_tag("second") and not second.has_parent()
    assert again.node().get_linear_velocity() == (3, 0, 0)


@pytest.mark.parametrize("how", ["remove_body", "remove_node"])
def test_a_new_level_loses_what_had_been_destroyed(game, later, how):
    game.world.remove_body(game.crates[0]) if how == "remove_body" else game.crates[0].remove_node()
    game.vine.remove()
    game.walker.remove()
    game.world.spawn("crate", at=(9, 9, 9))
    later.world.restore(stored(game.world))
    assert census(later.world) == census(game.world)
    assert [crate.get_x() for crate in later.crates if crate.has_parent()] == [1, 2]


def test_a_prop_is_in_the_hand_again_and_ties_come_and_go(game, later):
    world = game.world
    before = world.snapshot()
    actor, prop = world.spawn("ragdoll", at=(8, 0, 0)).actor, world.spawn("crate", at=(8, 1, 1))
    held = FloatingFollow(world, prop, JointTarget(actor, "Hand.R"), Drive(max_force=300))
    Joint.hinge(world, *game.crates[:2], pivot=(0.5, -3, 0.25), axis=(0, 1, 0), limits=(-9, 9))
    DrawnRope(world, Tether(world, game.crates[2], game.hand, length=4))
    run(world, 0.3)
    snapshot, then = stored(world), game.read()
    world.despawn(prop)
    for tie in (*world.joints, *world.tethers):
        tie.remove()
    for one in (game, later):
        one.world.restore(snapshot)
        assert one.read() == then
        (follower,) = one.world.followers
        assert (follower.body, follower.drive) == (*one.world.spawned("crate"), held.drive)
        assert repr(follower.target) == "JointTarget('Hand.R')"
        one.world.restore(before)
        assert one.world.followers == one.world.joints == one.world.tethers == ()


def test_a_rope_s_riders_come_and_go(game, later):
    world = game.world
    before = world.snapshot()
    rope = world.spawn("vine", at=(0, 3))
    rope.add_rider(game.walker)
    game.vine.add_rider(world.spawn("crate", at=(3, 3, 2)))
    run(world, 0.1)
    later.world.restore(stored(world))
    assert later.walker.riding is later.world.spawned("vine")[0]
    assert later.vine.rider == later.world.spawned("crate")[0]
    for one in (game, later):
        run(one.world, 0.3)
    assert position(later.walker.body) == pytest.approx(position(game.walker.body), abs=1e-3)
    game.vine.add_rider(game.walker)
    world.restore(before)
    game.walker.teleport((3, 3, 1))
    run(world, 0.1)
    assert game.walker.riding is None


def test_what_cannot_be_matched_is_listed_and_nothing_changes(game, later):
    world = game.world

    @world.spawner
    def ghost(world):
        return box(world, (0, 9, 9))

    world.spawn("crate", at=(5, 5, 5)), world.spawn("ghost")
    snapshot = stored(world)
    later.world.spawn("lamp", at=(5, 0, 1))
    later.world.remove_body(later.crates[0])
    before = later.read()
    with pytest.raises(FollowRigError, match=r"'ghost' is not registered.*'box' is gone"):
        later.world.restore(snapshot)
    assert later.read() == before
    later.world.restore(snapshot, partial=True)
    assert [tuple(thing.get_pos()) for thing in later.world.spawned()] == [(5, 5, 5)]


def test_if_a_spawner_raises_nothing_changes(game):
    world, faults = game.world, []

    @world.spawner
    def bomb(world):
        game.crates[0].set_z(4 * len(faults) + 0.25)
        made = spawners.lamp(world, (7, 7, 1))
        if faults:
            raise faults[0]
        return made

    things = [world.spawn("walker", at=(5, 5, 0)), world.spawn("bomb")]
    snapshot = world.snapshot()
    for thing in things:
        world.despawn(thing)
    kept = world.spawn("crate", at=(9, 9, 9))
    run(world, 0.1)
    before = game.read()
    faults.append(OSError("no model"))
    with pytest.raises(FollowRigError, match=r"'bomb' raised OSError\('no model'\)"):
        world.restore(snapshot)
    assert (game.read(), world.spawned()) == (before, (kept,))
    with pytest.raises(OSError, match="no model"):
        world.spawn("bomb")
    assert world.spawned() == (kept,)
    with pytest.warns(FollowRigWarning, match="'bomb' raised"):
        world.restore(snapshot, partial=True)
    assert list(map(type, world.spawned())) == [Walker]


def test_a_rewind_brings_back_what_a_callback_despawned(game):
    world, rewind = game.world, Rewind(game.world)
    coin = world.spawn("coin", at=(9, 9, 1))
    coin.zone.on_entered.connect(lambda zone, body: world.despawn(coin))
    world.spawn("crate", at=(9, 9, 2.5))
    run(world, 0.5)
    assert not world.spawned("coin")
    rewind.back(0.4)
    assert len(world.spawned("coin")) == 1


def test_a_save_s_size_depends_on_what_is_alive(game):
    world, sizes = game.world, []
    for turn in range(300):
        crate = world.spawn("crate", at=(turn, 9, 1))
        FloatingFollow(world, crate, game.hand), Tether(world, crate, (0, 0, 5))
        world.despawn(crate) if turn % 2 else world.remove_body(crate)
        if turn % 100 == 0:
            world.spawn("player", at=(9, 9, 0)).remove()
            sizes.append(len(world.snapshot().to_bytes()))
    assert world.spawned() == ()
    assert max(sizes) - min(sizes) < 20


@pytest.mark.parametrize("kind", ["body", "target", "trigger", "anchor", "actor", "rig"])
def test_a_snapshot_taken_just_after_remove_node_restores(game, kind):
    world, node = game.world, marker(game.world, (9, 9, 3))
    for x in range(100):  # So many that each step looks at only some.
        box(world, (x, 20, 0), mass=0)
    if kind == "body":
        node = box(world, mass=0)
    elif kind == "target":
        FloatingFollow(world, game.crates[0], node).on_released.connect(print)
    elif kind == "trigger":
        Trigger(world, node, shape=BulletSphereShape(1))
    elif kind == "anchor":
        Tether(world, game.crates[0], node).on_released.connect(print)
    elif kind == "actor":
        node = world.sync(astronaut())
    else:
        node = world.spawn("machine", at=(9, 9, 2)).root
    world.step()
    node.cleanup() if kind == "actor" else None
    node.remove_node()
    snapshot, then = world.snapshot(), game.read()
    run(world, 0.3)
    world.restore(snapshot)
    assert game.read() == then


@pytest.mark.parametrize("steps", range(3))
def test_a_trigger_that_is_newer_than_the_snapshot_goes_on_working(world, steps):
    floor(world)
    crate, zone, entered = box(world, (2, 0, 0.25)), marker(world), []
    snapshot = world.snapshot()
    trigger = Trigger(world, zone, shape=BulletSphereShape(1))
    trigger.on_entered.connect(lambda _, body: entered.append(body))
    run(world, steps / 120)
    world.restore(snapshot)
    run(world, 0.2, lambda: zone.set_x(zone.get_x() + 0.05))
    assert crate in entered


def test_a_drawn_rope_goes_with_its_tether_s_body(world):
    crate = box(world)
    rope = DrawnRope(world, Tether(world, crate, (0, 0, 3)))
    world.step()
    world.remove_body(crate)
    assert rope.path.is_empty() and not world.root.get_num_children()


def test_a_rider_does_not_go_back_to_a_target_that_was_despawned(game):
    world, crate = game.world, game.crates[0]
    hook = world.spawn("lamp", at=(9, 9, 1))
    follower = FloatingFollow(world, crate, hook)
    crate.set_pos(3, 3, 2)
    game.vine.add_rider(crate)
    world.step()
    assert game.vine.rider == crate
    world.despawn(hook)
    game.vine.release()
    assert follower.target is None
