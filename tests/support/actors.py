"""Actors for tests, and a clock that plays them with no ShowBase."""

from contextlib import contextmanager
from pathlib import Path

import numpy as np
import panda3d
from direct.actor.Actor import Actor
from panda3d.core import ClockObject, Filename, NodePath

MODELS = Path(panda3d.__file__).parent / "models"


def panda_file(name):
    return Filename.from_os_specific(str(MODELS / f"{name}.egg.pz"))


def panda():
    """Panda3D's own four-legged panda, an egg file with a 24 fps walk."""
    return Actor(panda_file("panda-model"), {"walk": panda_file("panda-walk4")})


@contextmanager
def held_clock():
    """Yields `tick(dt)`, the only thing that then moves Panda3D's clock."""
    clock = ClockObject.get_global_clock()
    mode, clock.mode = clock.mode, ClockObject.M_slave
    try:
        yield lambda dt: clock.set_frame_time(clock.get_frame_time() + dt)
    finally:
        clock.mode = mode


def joint_matrices(actor, names=None):
    """(joints, 4, 4) in world space, by Panda3D's own means."""
    actor.update(force=True)
    part = actor.getPart("modelRoot").get_mat(NodePath())
    bundle, matrices = actor.getPartBundle("modelRoot"), []
    for name in names or sorted(joint.name for joint in actor.getJoints()):
        matrix = panda3d.core.LMatrix4f()
        bundle.find_child(name).get_net_transform(matrix)
        matrices.append(np.array(matrix * part))
    return np.array(matrices, float)
