"""Each demo's scene, saved at seeded moments of its play."""

import runpy

import numpy as np
import pytest
from support.demo_runs import DEMOS, FRAME
from support.state import differences, state_of

from followrig import Snapshot
from followrig.base.events import callbacks_of

LONGEST = {
    "crowd": 0.4,
    "follow": 5,
    "hands": 1,
    "machines": 4,
    "ragdoll": 3,
    "rope": 12,
    "grapple": 7,
    "grapple2d": 7,
}
"""Seconds of play."""
TUMBLING = 0.3
"""rad/s. Such a body in contact, and all that touches it, depends on Bullet's contact caches."""


def frames(world, seconds):
    for _ in range(round(seconds / FRAME)):
        world.advance(FRAME)
        yield [tuple(node.get_transform().get_pos()) for node in world.bullet.get_rigid_bodies()]


def replay(world):
    """Two seconds of places, and which bodies were caught up in a tumble meanwhile."""
    tumbled, nodes = set(), list(world.bullet.get_rigid_bodies())

    @world.on_step.connect
    def note_tumbles(world):  # A hit may last only one step.
        nonlocal tumbled
        touching = [
            (m.get_node0(), m.get_node1())
            for m in world.bullet.get_manifolds()
            if m.get_num_manifold_points()
        ]
        joined = [
            (c.get_rigid_body_a(), c.get_rigid_body_b()) for c in world.bullet.get_constraints()
        ]
        tumbled |= {
            n for pair in touching for n in pair if n.get_angular_velocity().length() > TUMBLING
        }
        tumbled |= {
            n
            for pair in touching + joined
            if tumbled.intersection(pair)
            for n in pair
            if n and not n.is_static()
        }

    places = list(frames(world, 2))
    world.on_step.disconnect(note_tumbles)
    return np.array(places), np.array([node in tumbled for node in nodes])


@pytest.mark.sweep(1)
@pytest.mark.parametrize("name", sorted(path.stem for path in DEMOS.glob("[a-z]*.py")))
def test_a_demo_comes_back_whole(name, seed=0):
    demo = runpy.run_path(str(DEMOS / f"{name}.py"))
    random, build = np.random.default_rng([seed, len(name)]), demo["Scene"]
    scene, taken = build(), []
    with scene.world as world:
        if "Pilot" in demo:
            demo["Pilot"](scene)
        for seconds in random.uniform(0.1, LONGEST[name] / 3, 3):
            list(frames(world, seconds))
            taken.append((world.snapshot(), state_of(world)))
        snapshot = taken[-1][0]

        # A script's progress is the game's to save.
        for callback in callbacks_of(world.before_step):
            world.before_step.disconnect(callback)
        first, tumbled = replay(world)
        world.restore(snapshot)
        again, also = replay(world)
        assert np.abs(again - first)[:, ~(tumbled | also)].max() < 1e-3

        for earlier, state in taken:
            world.restore(earlier)
            # A rope is drawn anew from the posed hand, whose clips blend in no fixed order.
            assert [
                path for path in differences(state_of(world), state) if ".line[" not in path
            ] == []

    runs = []
    for given in (snapshot, Snapshot.from_bytes(snapshot.to_bytes())):
        with build().world as world:
            world.restore(given)
            runs.append(np.array(list(frames(world, 0.3))))
    assert (runs[0] == runs[1]).all()
    assert np.abs(runs[0] - first[: len(runs[0])])[:, ~(tumbled | also)].max() < 1e-3
