"""What fitting makes of other people's characters."""

import random
import shutil

import numpy as np
import pytest
from direct.actor.Actor import Actor
from panda3d.core import JointVertexTransform
from support.actors import joint_matrices, panda
from support.characters import figure
from support.ragdolls import astronaut
from support.scenes import floor, run
from support.skinning import drawn_vertices

from followrig import Ragdoll, RagdollSetup, World, load_actor
from followrig.ragdoll.setup import setup as fitter
from followrig.ragdoll.setup.details import find_details
from followrig.skeleton.skeleton import Skeleton
from followrig.skeleton.skin import clouds


def test_meshes_on_bones_count_as_skinned_ones_do_and_scenery_does_not(tmp_path):
    whole = RagdollSetup.fit(figure(tmp_path)).masses
    robot = RagdollSetup.fit(figure(tmp_path, skinned={"PawL", "PawR"})).masses
    assert robot == pytest.approx(whole, rel=0.02)


def test_fingers_eyelids_lips_and_antennae_get_no_bodies_unless_asked(tmp_path):
    plain, detailed = figure(tmp_path), figure(tmp_path, details=True)
    assert set(RagdollSetup.fit(detailed).masses) == {
        *RagdollSetup.fit(plain).masses,
        "PawL",
        "PawR",
    }
    assert "Digit0L" in RagdollSetup.fit(detailed, joints={"Digit0L": {"body": True}}).masses
    assert not any("Antenna" in name for name in RagdollSetup.fit(astronaut()).masses)


def test_a_shield_in_the_hand_weighs_no_more_than_the_lightest_part(tmp_path):
    bare = RagdollSetup.fit(figure(tmp_path)).masses
    armed = figure(tmp_path, shield=True)
    masses = RagdollSetup.fit(armed).masses
    assert masses["Slot"] == min(masses.values())
    assert masses["Ribs"] == pytest.approx(bare["Ribs"], rel=0.1)
    assert RagdollSetup.fit(armed, joints={"Slot": {"mass": 6}}).masses["Slot"] == 6


def test_a_long_eyelid_on_a_large_head_is_a_detail_and_a_long_jaw_is_not():
    corners = np.array(list(np.ndindex(2, 2, 2))) - 0.5
    boxes = [corners * (0.4, 0.5, 0.45), corners * (0.25, 0.02, 0.1), corners * (0.3, 0.5, 0.1)]
    boxes[2] += (0, 0, -0.28)
    names = ["Head", "LeftEyeLid", "Jaw"]
    assert find_details(names, [[1, 2], [], []], [0, 1, 2], boxes, size=1)[0] == {1}


def test_the_skin_is_read_the_same_wherever_its_joints_lie_in_memory(shared_gltf, tmp_path):
    def skin(seed):
        joint = astronaut().get_joints()[0]
        holes = [JointVertexTransform(joint) for _ in range(200)]
        random.Random(seed).shuffle(holes)
        del holes
        path = shutil.copy(shared_gltf / "khronos" / "RiggedFigure.glb", tmp_path / f"{seed}.glb")
        actor = load_actor(path)  # A new name, so that it is built anew.
        return np.vstack(clouds(Skeleton(actor))).tobytes()

    assert len({skin(seed) for seed in range(4)}) == 1


def test_feet_that_hang_from_the_root_stay_on_their_legs(world, tmp_path):
    floor(world)
    ragdoll = Ragdoll(world, figure(tmp_path, walk=False, loose_feet=True))
    ragdoll.strength = 0
    ragdoll.hit("Ribs", (0, 100, 0))
    run(world, 2)
    boot, knee = joint_matrices(ragdoll.visible, ["BootL", "CalfL"])[:, 3, :3]
    assert np.linalg.norm(boot - knee) == pytest.approx(0.4, abs=0.01)
    assert drawn_vertices(ragdoll.visible)[:, 2].min() == pytest.approx(0, abs=0.02)


@pytest.mark.sweep(1)
@pytest.mark.parametrize(
    ("walk", "heading", "margin"), [(True, 0, None), (False, 180, None), (True, 70, 30)]
)
def test_a_humanoid_falls_loosely_and_no_knee_bends_backwards(tmp_path, walk, heading, margin):
    actor, knees = figure(tmp_path, walk=walk, heading=heading), []
    setup = RagdollSetup.fit(actor, margin=margin)
    for joint, least in (("CalfL", 135), ("LowerR", 135), ("FemurR", 125), ("UpperL", 125)):
        assert np.ptp(setup.limits[joint][0]) >= least
    for push in ((0, 150, 0), (0, -150, 0), (150, 0, 0)):
        with World() as world:
            floor(world)
            ragdoll = Ragdoll(world, actor, setup)
            ragdoll.strength = 0
            ragdoll.hit("Ribs", push)
            ragdoll.hit("CalfL", np.multiply(push, -0.2))
            bodies = ragdoll.bodies

            def bends(bodies=bodies):
                return [bodies[f"Calf{side}"].get_p(bodies[f"Femur{side}"]) for side in "LR"]

            knees.append(run(world, 1.5, bends))
            assert bodies["Pelvis"].get_z() < 0.45
    assert np.min(knees) > -8  # A limit gives a little on impact.
    assert np.max(knees) > 45


def test_an_animal_can_step_any_way_but_has_no_human_ranges():
    limits = RagdollSetup.fit(panda(), margin=0).limits
    assert max(np.ptp(ranges[0]) for ranges in limits.values()) < 135
    assert np.sort(np.ptp(limits["Bone_lr_leg_upper"], axis=1))[1] > 50


def test_a_rig_with_numbered_joints_is_known_for_a_humanoid(shared_gltf):
    limits = RagdollSetup.fit(load_actor(shared_gltf / "khronos" / "RiggedFigure.glb")).limits
    for knee_or_elbow in ("node4", "node8", "node14", "node17"):
        assert np.ptp(limits[knee_or_elbow][0]) >= 135


def test_a_second_character_is_not_measured_again_but_a_changed_one_is(monkeypatch, tmp_path):
    first, measured, survey = figure(tmp_path, heading=11), [], fitter.survey
    monkeypatch.setattr(fitter, "survey", lambda s: measured.append(1) or survey(s))
    RagdollSetup.fit(first).save(tmp_path / "first.json")
    second = Actor(other=first)
    second.set_pos_hpr_scale((5, 0, 0), (30, 0, 0), (2, 2, 2))
    second.pose("Walk", 9)
    assert sum(RagdollSetup.fit(second, mass=9, margin=1).masses.values()) == pytest.approx(9)
    RagdollSetup.fit(first).save(tmp_path / "again.json")
    assert len(measured) == 1
    assert (tmp_path / "first.json").read_text() == (tmp_path / "again.json").read_text()

    second.set_sx(1)
    RagdollSetup.fit(second)
    first.controlJoint(None, "modelRoot", "Skull").set_p(120)
    RagdollSetup.fit(first)
    assert len(measured) == 3
