"""One scene of followers, under each coordinate system."""

import numpy as np
import pytest
from support.axes import every_system, using
from support.scenes import box, keyed_file, marker, position, run, turns

from followrig import Drive, FloatingFollow, World, load_rig
from followrig.base.axes import BLENDER


def motion(axes, folder):
    """A turning lift with a rider, and a load that swings from its corner, in Blender's axes."""
    into, times = BLENDER.to(axes), np.linspace(0, 2, 49)
    path = np.outer(1 - np.cos(times * np.pi / 2), (0.2, 0.3, 0.5))
    with using(axes), World() as world:
        rig = load_rig(world, keyed_file(folder / "a.glb", times, path, turns(times**2 / 4)))
        deck = box(world, size=into.size((2, 2, 0.2)), mass=10)
        rider = box(world, into.vector((0.4, 0.2, 0.35)), mass=100)
        rider.node().set_friction(2)
        FloatingFollow(world, deck, rig.target("Target"))
        hung, corner = box(world, into.vector((5, 0, 0))), into.vector((0.25, 0.1, 0.25))
        hook, loose = marker(world, position(hung) + corner), Drive(rotation_weights=(0, 0, 0))
        FloatingFollow(world, hung, hook, loose, control_point=tuple(corner))
        rig.play()
        places = run(world, 2, lambda: [position(body) for body in (deck, rider, hung)])
    return axes.to(BLENDER).vector(places)


@pytest.mark.sweep(1)
@every_system
def test_followers_move_the_same_in_any_axes(axes, tmp_path):
    assert motion(axes, tmp_path) == pytest.approx(motion(BLENDER, tmp_path), abs=0.01)
