"""Every kind of thing is spawned, tied, destroyed, saved and restored, in seeded random orders."""

import json
import random
from pathlib import Path

import pytest
from support.cycles import cycles_left_by
from support.programs import run_source
from support.spawners import Game

from followrig import Rewind, Snapshot, World

pytestmark = pytest.mark.filterwarnings("ignore::followrig.FollowRigWarning")


def resume(path):
    """What a new game shows once it has loaded a save, and again a moment later."""
    with World() as world:
        game = Game(world, path.parent)
        world.restore(Snapshot.load(path))
        loaded = game.read()
        world.advance(0.05)
        return [loaded, game.read()]


@pytest.mark.parametrize(
    "seeds", [range(2), pytest.param(range(2, 16), marks=pytest.mark.slow)], ids=str
)
def test_a_new_process_loads_what_was_saved_and_goes_on_in_the_same_way(tmp_path, seeds):
    paths, saved = [tmp_path / f"{seed}.save" for seed in seeds], []
    for seed, path in zip(seeds, paths, strict=True):
        with World() as world:
            snapshot, then = Game(world, tmp_path).play(random.Random(seed), 50)[-1]
            snapshot.save(path)
            saved.append(then)
    program = f"""
        import json, runpy, sys
        from pathlib import Path
        sys.path.insert(0, {str(Path(__file__).parents[2])!r})
        resume = runpy.run_path({__file__!r})["resume"]
        print(json.dumps([resume(Path(path)) for path in {list(map(str, paths))!r}]))
    """
    there = json.loads(run_source(program))
    assert [loaded for loaded, _ in there] == saved
    assert there == list(map(resume, paths))


@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_a_rewind_goes_back_through_all_of_it(world, tmp_path, seed):
    dice, game, seen = random.Random(seed), Game(world, tmp_path), {}
    rewind = Rewind(world, interval=0)
    for _ in range(30):
        game.act(dice)
        world.advance(1 / 60)
        seen[world.time] = game.read()
    for time in list(seen)[::-3]:
        rewind.seek(time)
        assert game.read() == seen[time]


@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_nothing_is_left_once_all_is_despawned(tmp_path, seed):
    def level():
        with World() as world:
            game = Game(world, tmp_path)
            bare = game.read()["scene"], world.bullet.get_num_rigid_bodies()
            game.play(random.Random(seed), 40)
            for thing in (*world.tethers, *world.joints, *world.followers):
                thing.remove()
            for thing in world.spawned():
                world.despawn(thing)
            world.step()
            assert world.bullet.get_num_rigid_bodies() == bare[1]
            assert set(game.read()["scene"]) == set(bare[0])

    assert cycles_left_by(level) == {}
