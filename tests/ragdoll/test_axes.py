"""Ragdolls under each of Panda3D's coordinate systems."""

from pathlib import Path

import numpy as np
import pytest
from support.actors import chain_file
from support.axes import every_system, using
from support.ragdolls import astronaut
from support.scenes import box, position, run

from followrig import Ragdoll, RagdollSetup, Walker, World, load_actor
from followrig.base.axes import ALL_AXES, BLENDER

STORED = Path(__file__).with_name("setup")


def slump(axes, file=None):
    """Where the parts go, in Blender's axes, as it is struck, and then as it folds up.

    Once it lands, rounding decides how it tumbles.
    """
    to = BLENDER.to(axes)
    with using(axes), World(gravity=to.vector((0, 0, -9.81))) as world:
        box(world, to.vector((0, 0, -1)), to.size((20, 20, 2)), mass=0)
        actor = astronaut()
        actor.pose("Cheer", 60)
        ragdoll = Ragdoll(world, actor, file and RagdollSetup.load(file))

        def places():
            return [position(body) for body in ragdoll.bodies.values()]

        ragdoll.hit("Head", to.vector((20, 5, 0)))
        struck = run(world, 0.5, places)
        ragdoll.strength = 0
        return axes.to(BLENDER).vector(np.concatenate([struck, run(world, 0.24, places)]))


@pytest.mark.sweep(1)
@every_system
def test_it_moves_alike_whether_fitted_here_or_under_another_system(axes, tmp_path):
    with using(ALL_AXES[ALL_AXES.index(axes) - 1]):
        actor = astronaut()
        actor.pose("Cheer", 60)
        RagdollSetup.fit(actor).save(tmp_path / "other.json")
    expected = slump(BLENDER)
    assert np.ptp(expected[:, 0, 2]) > 0.1
    assert slump(axes) == pytest.approx(expected, abs=0.01)
    assert slump(axes, tmp_path / "other.json") == pytest.approx(expected, abs=0.01)


@pytest.mark.sweep(2)
@every_system
@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_file_means_the_same_under_any(axes, version, tmp_path):
    """Laid on its side, the chain's middle link droops to its limit of 15 degrees."""
    to = BLENDER.to(axes)
    with using(axes), World(gravity=to.vector((0, -9.81, 0))) as world:
        chain = load_actor(chain_file(tmp_path / "chain.glb"))
        ragdoll = Ragdoll(
            world, chain, RagdollSetup.load(STORED / f"ragdoll_setup_v{version}.json")
        )
        ragdoll.set_strength("Middle", 0)
        run(world, 2)
        middle = axes.to(BLENDER).vector(position(ragdoll.bodies["Middle"]))
    droop = np.radians(15)
    assert middle == pytest.approx((0, -np.sin(droop) / 2, -1 - np.cos(droop) / 2), abs=0.015)


@pytest.mark.slow
@every_system
def test_a_player_is_knocked_on_its_back_and_gets_up_there(axes):
    to = BLENDER.to(axes)
    with using(axes), World() as world:
        box(world, to.vector((0, 0, -1)), to.size((20, 20, 2)), mass=0)
        world.sync(actor := astronaut())
        walker, ragdoll = Walker(world, model=actor), Ragdoll(world, actor)
        ragdoll.hit("Chest", to.vector((0, 250, 0)))
        ragdoll.strength = 0
        run(world, 2)
        assert ragdoll.face_up
        ragdoll.get_up("GetUpFaceUp", "GetUpFaceDown")
        run(world, 2.6)
        assert not ragdoll.down
        assert axes.to(BLENDER).vector(walker.position) == pytest.approx((0, 1, 0), abs=0.4)
