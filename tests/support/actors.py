"""Actors for tests, and a clock that plays them with no ShowBase."""

from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from direct.actor.Actor import Actor
from panda3d.core import AnimBundleNode, ClockObject, Filename, LMatrix4f, NodePath, get_model_path
from support.scenes import turns

from followrig import load_actor
from followrig.formats.builder import GltfBuilder

MODELS = Path(get_model_path().find_file("panda-model.egg.pz").to_os_specific()).parent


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
    for name in names or sorted(j.name for j in actor.getJoints() if j.is_character_joint()):
        matrix = LMatrix4f()
        bundle.find_child(name).get_net_transform(matrix)
        matrices.append(np.array(matrix * part))
    return np.array(matrices, float)


@pytest.fixture
def tick():
    """Holds Panda3D's clock for a test. `tick(dt)` moves it."""
    with held_clock() as advance:
        yield advance


def chain_file(path, names=("Top", "Middle", "End"), degrees=60):
    """Bones 1 m long down from the origin, with no mesh. "Swing" bends the second one in 1 s."""
    builder, node = GltfBuilder(), None
    for name in names:
        node = builder.add_node(name, parent=node, translation=(0, 0 if node is None else -1, 0))
    bends = turns(np.radians([0, degrees, 0]), (1, 0, 0))
    builder.add_channel(builder.add_clip("Swing"), 1, "rotation", [0, 0.5, 1], bends)
    return builder.save(path)


def two_parts(folder, arm_names=("Upper", "Lower", "Hand")):
    """An Actor whose part "arm" is attached to the end of its part "body"."""
    models, clips = {}, {}
    for part, names in (("body", ("Top", "Middle", "End")), ("arm", arm_names)):
        loaded = load_actor(chain_file(folder / f"{part}.glb", names))
        models[part] = loaded.getPart("modelRoot").copy_to(NodePath("model"))
        clips[part] = {
            "Swing": NodePath(AnimBundleNode("", loaded.getAnimControl("Swing").get_anim()))
        }
    actor = Actor(models, clips)
    actor.getPart("arm").reparent_to(actor.exposeJoint(None, "body", "End"))
    return actor
