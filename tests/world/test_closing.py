"""A closed world is freed at once: Python's collector does not know how large a BulletWorld is."""

import runpy

import pytest
from panda3d.bullet import BulletSphereShape
from support.cycles import cycles_left_by
from support.demo_runs import DEMOS
from support.ragdolls import astronaut
from support.scenes import box, floor, keyed_file, marker, run
from support.stored_scenes import SCENES

import followrig
from followrig import DebugView, FollowRigError, Rewind, World
from followrig.app.commands import soak_scenes


@pytest.mark.parametrize("name", SCENES)
@pytest.mark.slow
def test_a_scene_that_was_played_and_restored_leaves_no_cycle(tmp_path, name):
    def level():
        with World() as world:
            DebugView(world), Rewind(world, interval=1)
            play, _ = SCENES[name](world, tmp_path)
            start = world.snapshot()
            play()
            world.restore(start, partial=True)
            world.advance(0.02)

    assert cycles_left_by(level) == {}


@pytest.mark.parametrize("name", ["everything", "grapple", "hands", "ragdoll", "rope"])
def test_a_demo_leaves_no_cycle(name):
    demo = None if name == "everything" else runpy.run_path(str(DEMOS / f"{name}.py"))

    def level():
        with demo["Scene"]().world if demo else soak_scenes.everything() as world:
            world.advance(0.05)

    assert cycles_left_by(level) == {}


class Game:
    """It holds each handle, and each handle's events hold it."""

    def __init__(self, folder):
        world = self.world = World()
        floor(world)
        walker = followrig.GrapplePlayer(world)
        actor = astronaut()
        actor.reparent_to(world.root)
        self.rig = followrig.load_rig(world, keyed_file(folder / "a.glb", [0, 1], [(0, 0, 1)] * 2))
        self.things = [
            followrig.Course(walker, [(0, 0, 0), (9, 0, 0)]),
            followrig.FloatingFollow(world, box(world, (2, 0, 1)), self.rig.target("Target")),
            followrig.Joint.fixed(world, box(world, (4, 0, 1))),
            followrig.PendulumRope(world, (0, 0, 4), 3),
            followrig.Ragdoll(world, actor),
            followrig.Tether(world, box(world, (6, 0, 1)), marker(world, (6, 0, 3))),
            followrig.Trigger(world, marker(world), shape=BulletSphereShape(1)),
            walker,
        ]
        for thing in (world, self.rig, *self.things):
            for name in [name for name in dir(thing) if name.startswith("on_")]:
                getattr(thing, name).connect(self.hear)
        self.rig.add_marker(0.5, self.hear)
        world.spawner(self.hear)
        run(world, 0.05)

    def hear(self, *details):
        pass


@pytest.mark.parametrize("removed_first", [False, True])
def test_a_game_s_own_callbacks_do_not_keep_it(tmp_path, removed_first):
    def level():
        game = Game(tmp_path)
        for thing in game.things if removed_first else ():
            thing.remove()
        game.world.close()

    assert cycles_left_by(level) == {}


def test_handles_that_outlive_it_can_be_read_and_removed(tmp_path):
    game = Game(tmp_path)
    game.world.close()
    for thing in (game.world, game.rig, *game.things):
        for name in [name for name in dir(thing) if not name.startswith("_")]:
            try:
                getattr(thing, name)
            except FollowRigError as error:
                assert "removed" in str(error) or "closed" in str(error)
    for thing in game.things:
        thing.remove()
    assert game.world.bullet.get_num_rigid_bodies() == 0
