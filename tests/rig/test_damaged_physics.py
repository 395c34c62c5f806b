"""Whatever is wrong in a file's physics, loading raises nothing raw and leaves nothing behind."""

import copy
import json
import os
import warnings

import numpy as np
import pytest
from support.gltf_samples import ODD_VALUES, places, put, save_gltf, split
from support.khr import HINGE_Y, KHR, PhysicsScene

from followrig import FollowRigError, FollowRigWarning, World, load_rig

ROUNDS = int(os.environ.get("FOLLOWRIG_ROUNDS", 150))


def machine():
    scene = PhysicsScene()
    rubber = {"dynamicFriction": 1, "restitution": 0.5, "frictionCombine": "maximum"}
    scene.ground(material=rubber, filter={"collisionSystems": ["a"], "collideWithSystems": ["b"]})
    motion = {
        "mass": 2,
        "centerOfMass": [0, 0.1, 0],
        "inertiaDiagonal": [1, 2, 2],
        "inertiaOrientation": [0, 0, 0, 1],
        "linearVelocity": [1, 0, 0],
        "gravityFactor": 0.5,
    }
    cart = scene.solid("Cart", (0, 0, 1), motion=motion, follow_ignore="Ground")
    rod = scene.geometry("capsule", height=1, radiusTop=0.1, radiusBottom=0.1)
    scene.physics(scene.add_node("Rod", parent=cart, scale=(1, 1, 1)), collider={"geometry": rod})
    wheel = scene.box("Wheel", (2, 0, 1), scale=(1, 1, 1), follow_tether="Ground")
    hull = {"geometry": {"node": wheel, "convexHull": True}}
    scene.physics(wheel, motion={"isKinematic": False}, collider=hull)
    drive = {"type": "angular", "mode": "force", "axis": 2, "velocityTarget": 1, "damping": 1}
    limits = [*HINGE_Y, {"angularAxes": [2], "max": 1, "stiffness": 9}]
    scene.joint("Axle", cart, (2, 0, 0), wheel, (0, 0, 0), limits, [drive])
    bell = {"geometry": scene.geometry("cylinder", height=1)}
    scene.physics(scene.add_node("Bell", parent=cart, scale=(1, 1, 1)), trigger=bell)
    return scene


def as_omi(root):
    for node in root["nodes"]:
        if joint := node.get("extensions", {}).get(KHR, {}).pop("joint", None):
            node["extensions"]["OMI_physics_joint"] = joint
    root["extensions"]["OMI_physics_joint"] = {
        "physicsJoints": root["extensions"][KHR].pop("physicsJoints")
    }
    text = json.dumps(root).replace(KHR, "OMI_physics_body")
    return json.loads(text.replace("KHR_implicit_shapes", "OMI_physics_shape"))


@pytest.mark.slow
@pytest.mark.parametrize("spell", [dict, as_omi])
def test_odd_values(tmp_path, spell):
    root, binary = split(machine())
    root, root["buffers"][0]["uri"] = spell(root), "data.bin"
    (tmp_path / "data.bin").write_bytes(binary)
    every = [place for place in places(root) if place[0] in ("nodes", "extensions")]
    rng, escaped, refused = np.random.default_rng(5), [], 0
    for _ in range(ROUNDS):
        changed = copy.deepcopy(root)
        damage = every[rng.integers(len(every))], ODD_VALUES[rng.integers(len(ODD_VALUES))]
        put(changed, *damage)
        with warnings.catch_warnings(), World() as world:
            warnings.simplefilter("error")
            warnings.simplefilter("ignore", FollowRigWarning)
            try:
                load_rig(world, save_gltf(tmp_path / "a.gltf", changed), visuals=False)
                world.advance(0.02)
            except FollowRigError:
                refused += 1
                assert not world.bullet.get_num_rigid_bodies() + world.root.get_num_children()
            except Exception as error:
                escaped.append(f"{damage}: {error!r}")
    assert not escaped, "\n".join(escaped)
    assert 0 < refused < ROUNDS
