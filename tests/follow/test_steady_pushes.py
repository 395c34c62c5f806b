"""A steady push is cancelled, whether the game gives it as a force or as impulses."""

import numpy as np
import pytest
from support.scenes import H, box, marker, position, run

from followrig import Drive, FloatingFollow

MASS, PUSH, ARM = 2.0, np.array([32.0, -24.0, 0.0]), (0, 0, 0.05)


def pushed(world, fps, as_force, drive=None, loaded=False):
    """A follower after 1.5 s of an off-centre push, given once in each frame."""
    follower = FloatingFollow(world, box(world, mass=MASS), marker(world), drive)
    node = follower.body.node()
    if loaded:
        box(world, (0, 0, 0.35), (0.2, 0.2, 0.2), mass=5).node().set_friction(9)
    for _ in range(round(1.5 * fps)):
        node.set_active(True)
        if as_force:
            node.apply_force(tuple(PUSH), ARM)
        else:
            node.apply_impulse(tuple(PUSH / fps), ARM)
        world.advance(1 / fps)
    return follower


@pytest.mark.parametrize("loaded", [False, True])
@pytest.mark.parametrize("fps", [30, 60, 120, 144, 300])
def test_an_impulse_in_each_frame_is_cancelled(world, fps, loaded):
    follower = pushed(world, fps, as_force=False, loaded=loaded)
    assert follower.error < 1e-3  # The spring alone would hold it 81 mm off.
    assert follower.angle_error < 0.1


@pytest.mark.parametrize("drive", [Drive(load_compensation=0.5), Drive(max_force=30)])
def test_impulses_are_resisted_no_harder_than_the_force(drive, world):
    by_force = pushed(world, 120, as_force=True, drive=drive)
    expected = position(by_force.body)
    world.remove_body(by_force.body)
    by_impulses = pushed(world, 120, as_force=False, drive=drive)
    assert np.linalg.norm(expected) > 0.03
    # The first few impulses count as blows, which shows for good once the limit is passed.
    assert np.linalg.norm(position(by_impulses.body) - expected) < 0.1 * np.linalg.norm(expected)


def test_blows_a_second_apart_move_it_alike(world):
    follower = FloatingFollow(world, box(world, mass=MASS), marker(world))
    farthest = []
    for _ in range(3):
        follower.body.node().apply_central_impulse((4, 0, 0))
        farthest.append(run(world, 1, lambda: follower.error).max())
    assert farthest == pytest.approx([farthest[0]] * 3, rel=1e-3)
    assert farthest[0] > 0.03


def test_a_snapshot_remembers_the_push(world):
    follower = pushed(world, 120, as_force=False)
    world.before_step.connect(lambda _: follower.body.node().apply_impulse(tuple(PUSH * H), ARM))
    snapshot = world.snapshot()
    first = run(world, 0.1, lambda: position(follower.body))
    world.restore(type(snapshot).from_bytes(snapshot.to_bytes()))
    assert run(world, 0.1, lambda: position(follower.body)) == pytest.approx(first, abs=1e-6)
