"""A stored snapshot of each version goes on opening. Neither the scene nor a file may change."""

import json
from pathlib import Path

import numpy as np
import pytest
from panda3d.bullet import BulletSphereShape
from support.ragdolls import astronaut
from support.scenes import box, floor, keyed_file, marker, position, run

from followrig import (
    Course,
    FloatingFollow,
    GrapplePlayer,
    Joint,
    PendulumRope,
    Ragdoll,
    Snapshot,
    SpringBones,
    Tether,
    Trigger,
    Walker,
    load_rig,
)

HERE = Path(__file__).parent


def scene(world, folder):
    """One of each kind of thing. Gives those whose motion repeats."""
    floor(world)
    rig = load_rig(world, keyed_file(folder / "lift.glb", [0, 4], [(0, 0, 1), (0, 0, 3)]))
    rig.play(loop=True)
    lift, crate = box(world, (0, 0, 1), (2, 2, 0.2), 20), box(world, (0.3, 0, 1.35))
    FloatingFollow(world, lift, rig.target("Target"))
    chaser, target = box(world, (0, 5, 2)), marker(world, (0, 5, 2))
    FloatingFollow(world, chaser, target)
    world.sync(target.posInterval(4, (4, 5, 2))).start()
    rod, weight = box(world, (6, 0, 3)), box(world, (12, 0, 3))
    Joint.hinge(world, rod, pivot=(5, 0, 3), axis=(0, 1, 0))
    Tether(world, weight, (10, 0, 4))
    Trigger(world, marker(world, (5, 0, 2)), shape=BulletSphereShape(1))
    world.on_contact.connect(lambda *details: None)
    box(world, (-7, 0, 12), mass=0)
    player, rider = GrapplePlayer(world, (-10, 0, 5)), Walker(world, (20, 0, 3))
    player.fire((-7, 0, 11.8))
    Course(rider, [(20, 0, 3), (40, 0, 0)])
    PendulumRope(world, (20, 0, 9), 6).add_rider(rider)
    actor = world.sync(astronaut())
    actor.reparent_to(world.root)
    actor.set_pos(0, -9, 0.3)
    actor.loop("Walk")
    ragdoll = Ragdoll(world, actor)
    SpringBones(world, ragdoll, "Antenna")
    return lift, crate, chaser, rod, weight, player.body, rider.body, ragdoll.bodies["Head"]


@pytest.mark.parametrize("version", [1])
def test_it_opens_and_goes_on_as_it_did(world, tmp_path, version):
    bodies = scene(world, tmp_path)
    then, later = json.loads((HERE / f"version_{version}_places.json").read_text(encoding="utf-8"))
    world.restore(Snapshot.from_bytes((HERE / f"version_{version}.snapshot").read_bytes()))
    assert world.time == 0.5
    assert np.abs([*map(position, bodies)] - np.array(then)).max() < 1e-6
    run(world, 0.5)
    assert np.abs([*map(position, bodies)] - np.array(later)).max() < 1e-3
