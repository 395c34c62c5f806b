"""What saving and restoring cost, in steps of the same world with everything awake."""

from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory

from benchmarks import levels
from benchmarks.timing import ratio
from followrig import World


@contextmanager
def _level() -> Iterator[World]:
    with World() as world, TemporaryDirectory() as folder:
        levels.floor(world)
        scripts = levels.large(world, folder)
        for node in world.bullet.get_rigid_bodies():
            node.set_deactivation_enabled(False)
        for frame in range(60):
            for script in scripts:
                script(frame)
            world.advance(levels.DT)
        yield world


def taking() -> float:
    with _level() as world:
        return ratio(world.snapshot, world.step)


def restoring() -> float:
    with _level() as world:
        snapshot = world.snapshot()
        return ratio(lambda: world.restore(snapshot), world.step, prepare=world.step)


def size() -> float:
    with _level() as world:
        return len(world.snapshot().to_bytes()) / world.bullet.get_num_rigid_bodies()
