import math

import gltf
import numpy as np
import pytest
from direct.actor.Actor import Actor
from panda3d.core import Filename, LPoint3f, NodePath
from support.actors import (  # noqa: F401
    chain_file,
    joint_matrices,
    panda,
    panda_file,
    tick,
    two_parts,
)
from support.ragdolls import DT, Trial, astronaut, rms
from support.scenes import box, floor, marker, position, spin, velocity
from support.skinning import cloud_distance, drawn_vertices

from followrig import (
    Drive,
    FloatingFollow,
    FollowRigError,
    Ragdoll,
    RagdollSetup,
    load_actor,
    model_path,
)


@pytest.fixture(scope="module")
def original():
    actor = astronaut()
    return actor, RagdollSetup.fit(actor)


@pytest.fixture
def start(tick, original):  # noqa: F811
    trials = []

    def start(clip="Walk", *, actor=None, ground=False, **options):
        setup = None if actor else original[1]
        trials.append(Trial(tick, actor or Actor(other=original[0]), clip, setup, **options))
        if ground:
            floor(trials[-1].world)
        return trials[-1]

    yield start
    for trial in trials:
        trial.world.close()


def momentum(ragdoll):
    """Linear, and angular about the origin. Every part's inertia is the same about all axes."""
    total = np.zeros((2, 3))
    for body in ragdoll.bodies.values():
        linear = body.node().get_mass() * velocity(body)
        own = body.node().get_inertia()[0] * spin(body)
        total += linear, np.cross(position(body), linear) + own
    return total


def bend(actor, upper="Thigh.L", lower="Shin.L"):
    a, b = joint_matrices(actor, [upper, lower])[:, 2, :3]
    return math.degrees(math.acos(min(a @ b, 1)))


def test_the_driver_is_hidden_and_the_visible_skin_matches_it(start):
    trial = start("Cheer")
    ragdoll = trial.ragdoll
    assert trial.actor.is_hidden()
    assert not ragdoll.visible.is_hidden()
    assert ragdoll.actor is trial.actor
    for _ in range(2):  # before any step, and after one
        trial.actor.update(force=True)
        shown, acted = drawn_vertices(ragdoll.visible), drawn_vertices(trial.actor)
        assert np.abs(shown - acted).max() < 0.005
        trial.world.step()
    ragdoll.remove()
    assert not trial.actor.is_hidden()
    assert ragdoll.visible.is_empty()


@pytest.mark.sweep(1)
@pytest.mark.parametrize("fps", [20, 144])
def test_it_keeps_to_a_driver_that_strides_over_a_floor(start, fps):
    trial, gaps = start(ground=True), []
    for _ in range(fps):
        trial.tick(1 / fps)
        trial.actor.set_y(trial.actor, -1 / fps)
        trial.actor.set_h(trial.actor, 30 / fps)
        trial.world.advance(1 / fps)
        gaps.append(trial.gaps())
    assert rms(gaps) < 0.015


def test_a_driver_placed_before_the_first_step_is_not_chased(start):
    trial = start()
    trial.actor.set_pos(30, 0, 0)
    assert trial.run(0.1, trial.gaps).max() < 0.02


def test_with_muscles_alone_it_falls_and_still_acts(start):
    trial = start()
    trial.ragdoll.pin = 0
    knees = trial.run(1, lambda: (bend(trial.ragdoll.visible), bend(trial.actor)))
    assert momentum(trial.ragdoll)[0] == pytest.approx((0, 0, -70 * 9.81), abs=0.1)
    assert np.ptp(knees[:, 0]) > 30
    assert rms(knees[:, 0] - knees[:, 1]) < 3


def test_muscles_add_no_momentum(start):
    trial = start("Cheer", gravity=(0, 0, 0))
    trial.ragdoll.pin = 0
    linear, angular = trial.run(1.2, lambda: momentum(trial.ragdoll)).swapaxes(0, 1)
    assert np.abs(linear).max() < 0.01
    assert np.abs(angular).max() < 0.25  # kg m^2/s; one swinging arm has ten times as much


def test_muscles_lift_a_joint_off_its_limit(start, tmp_path):
    """A motor in the limit's own constraint would stay switched off there."""
    actor = load_actor(chain_file(tmp_path / "chain.glb"))
    actor.set_p(90)
    actor.pose("Swing", 120)
    trial = start(None, actor=actor)
    trial.ragdoll.set_strength("Middle", 0)
    trial.run(1.5)
    assert bend(trial.ragdoll.visible, "Top", "Middle") == pytest.approx(5, abs=1)  # the margin
    trial.ragdoll.set_strength("Middle", muscle=1)
    trial.run(1.5)
    assert bend(trial.ragdoll.visible, "Top", "Middle") == pytest.approx(60, abs=1)


def test_a_limp_body_with_stiff_joints_does_not_stay_standing(tick, original):  # noqa: F811
    stiff = {joint: {"limits": 0} for joint in original[1].limits}
    setup = RagdollSetup.fit(original[0], joints=stiff)
    trial = Trial(tick, Actor(other=original[0]), setup=setup)
    with trial.world:
        floor(trial.world)
        trial.ragdoll.strength = 0
        trial.run(3)
        assert trial.shown(["Head"])[0, 2] < 0.4
        assert trial.top_speed() < 0.05


def test_a_limp_body_in_flight_keeps_its_spin(start):
    trial = start()
    trial.ragdoll.strength = 0
    trial.ragdoll.hit("Head", (100, 0, 0))
    about_y = trial.run(2.5, lambda: spin(trial.ragdoll.bodies["Chest"])[1])
    assert momentum(trial.ragdoll)[0] == pytest.approx((100, 0, -70 * 9.81 * 2.5), abs=0.5)
    assert about_y[-30:].mean() == pytest.approx(about_y[30:60].mean(), rel=0.5)


def test_feet_that_come_down_in_the_wrong_place_slide_home(start):
    trial = start(None, ground=True)
    trial.actor.pose("Idle", 0)
    trial.ragdoll.teleport()
    trial.run(0.1)
    for _ in range(30):  # the driver backs away, and would leave its heels dug in
        trial.actor.set_y(trial.actor, 0.01)
        trial.run(DT)
    trial.run(0.5)
    assert trial.gaps(["Foot.L", "Foot.R"]).max() < 0.01


def test_a_limp_limb_hangs_while_the_rest_acts(start):
    trial = start(None)
    trial.actor.pose("Cheer", 270)
    trial.ragdoll.teleport()
    trial.ragdoll.set_strength("UpperArm.L", 0)
    trial.run(1.5)
    assert trial.ragdoll.strength_at("Hand.L") == (0, 0)
    assert trial.ragdoll.strength_at("Hand.R") == (1, 1)
    hand, shoulder = trial.shown(["Hand.L", "UpperArm.L"])
    assert hand[2] < shoulder[2] - 0.3
    assert trial.gaps(["Head", "Hand.R", "Foot.L"]).max() < 0.005


def test_a_hit_weakens_what_is_near_in_proportion_and_it_heals(start):
    lost = []
    for impulse in (7, 14):
        trial, hits = start(gravity=(0, 0, 0)), []
        ragdoll = trial.ragdoll
        ragdoll.on_hit.connect(lambda _, *details, hits=hits: hits.append(details))
        ragdoll.hit("Head", (impulse, 0, 0))
        assert momentum(ragdoll)[0] == pytest.approx((impulse, 0, 0), abs=1e-3)
        lost.append([1 - ragdoll.strength_at(joint)[0] for joint in ("Head", "Chest", "Foot.L")])
        trial.run(0.15)
        assert 1 - ragdoll.strength_at("Head")[0] == pytest.approx(lost[-1][0] - 0.15 / 1.5)
        assert hits == [("Head", impulse)]
    assert lost[0][0] == pytest.approx(7 / (70 * ragdoll.toughness))
    assert lost[0][0] > lost[0][1] > 10 * lost[0][2]
    assert lost[1] == pytest.approx(2 * np.array(lost[0]))
    trial.run(0.6)
    assert ragdoll.strength_at("Head") == (1, 1)
    assert trial.events == []


def test_a_light_hit_is_seen_as_a_flinch(start):
    trial = start(ground=True)
    trial.run(0.2)
    trial.ragdoll.hit("Head", (15, 0, 0))
    head = trial.ragdoll.bodies["Head"]
    rest = position(head)
    away = np.linalg.norm(trial.run(1, lambda: position(head)) - rest, axis=1)
    assert away.max() > 0.01 and away[-1] < 0.001
    assert trial.events == []


def test_a_thrown_thing_knocks_it_down_and_it_recovers_by_itself(start):
    trial, hits = start("Idle", ground=True), []
    trial.ragdoll.on_hit.connect(lambda _, joint, impulse: hits.append((joint, impulse)))
    trial.run(0.2)
    assert hits == []  # standing on a floor is no hit
    crate = box(trial.world, (0, -1, 1.22), (0.2, 0.2, 0.2), mass=40)
    crate.node().set_linear_velocity((0, 14, 0))
    trial.run(0.6)
    assert hits[0][0] == "Chest"
    assert 60 < hits[0][1] < 40 * 14
    assert trial.ragdoll.down
    trial.world.remove_body(crate)
    trial.run(4)
    assert trial.events == ["down", "up"]
    assert not trial.ragdoll.down


def test_a_faster_sword_hits_harder(start):
    """Each is stopped by a body many times its mass, and so passes on most of its momentum."""
    for speed in (5, 15, 40):
        trial, hits = start(None, gravity=(0, 0, 0)), []
        trial.ragdoll.on_hit.connect(lambda _, joint, impulse, hits=hits: hits.append(impulse))
        sword = box(trial.world, (0, -speed / 4, 1.2), (0.3, 0.02, 0.05), mass=2)
        hand = marker(trial.world, position(sword))
        FloatingFollow(trial.world, sword, hand, Drive.preset("hand"))
        sword.node().set_linear_velocity((0, speed, 0))
        while not hits and trial.world.time < 0.4:
            hand.set_y(hand, speed * trial.world.step_size)
            trial.world.step()
        assert hits[0] > 0.7 * 2 * speed


@pytest.mark.parametrize("gravity", [(0, 0, -9.81), (0, -9.81, 0)])
def test_the_driver_moves_to_where_the_body_is(start, gravity):
    trial = start(None, gravity=gravity)
    up, ragdoll = np.array(trial.world.up), trial.ragdoll
    ragdoll.strength = 0
    mover = NodePath("mover")
    mover.set_pos(3, 4, 5)
    mover.set_hpr((100, 0, 0) if up[2] else (0, 0, 100))
    for body in ragdoll.bodies.values():
        body.set_mat(body.get_mat() * mover.get_mat())
    ragdoll.move_driver()
    assert position(trial.actor) == pytest.approx((3, 4, 5) * (1 - up), abs=1e-3)
    assert trial.actor.get_quat().almost_same_direction(mover.get_quat(), 1e-4)


def test_blend_mixes_the_two_poses(start):
    trial = start(ground=True)
    trial.ragdoll.strength = 0
    trial.run(1)
    trial.world.paused = True
    hips = {}
    for blend in (1, 0.5, 0):
        trial.ragdoll.blend = blend
        trial.world.advance(DT)
        hips[blend] = trial.shown(["Hips"])[0]
    assert trial.gaps().max() < 1e-4
    assert hips[1][2] < hips[0][2] - 0.3
    assert hips[0.5] == pytest.approx((hips[0] + hips[1]) / 2, abs=1e-4)


def test_the_visible_bounds_hold_the_skin_wherever_it_is_thrown(start):
    trial = start()
    trial.ragdoll.strength = 0
    trial.ragdoll.hit("Foot.L", (1500, 0, 600))
    trial.run(1)
    points, visible = drawn_vertices(trial.ragdoll.visible)[::50], trial.ragdoll.visible
    assert points[:, 0].min() > 15
    character = visible.getPart("modelRoot")
    assert character.node().is_final()
    for path in (visible, character):
        inside = (path.get_parent().get_relative_point(NodePath(), LPoint3f(*p)) for p in points)
        assert all(map(path.get_bounds().contains, inside))


def test_a_turned_mirrored_or_nested_actor_is_shown_as_it_acts(start):
    actor = astronaut()
    actor.getPart("modelRoot").set_pos_hpr_scale((1, 0, 0), (40, 0, 0), (0.5, 0.5, 0.5))
    actor.set_pos_hpr_scale((5, 6, 7), (70, 20, 10), (-3, 3, 3))
    trial = start(actor=actor)
    assert rms(trial.run(0.5, trial.gaps)) < 0.015
    shown, acted = (drawn_vertices(a)[::40] for a in (trial.ragdoll.visible, actor))
    assert cloud_distance(shown, acted) < 0.05


def test_the_parts_of_a_multi_part_actor_are_one_ragdoll(world, tick, tmp_path):  # noqa: F811
    actor = two_parts(tmp_path)
    actor.loop("Swing")
    ragdoll = Ragdoll(world, actor)
    assert list(ragdoll.bodies) == ["Top", "Middle", "Upper", "Lower"]
    hands = [a.exposeJoint(None, "arm", "Hand") for a in (actor, ragdoll.visible)]
    for _ in range(50):
        tick(1 / 120)
        world.step()
    assert position(hands[0])[1] > 2
    assert position(hands[1]) == pytest.approx(position(hands[0]), abs=0.05)


@pytest.mark.sweep(1)
@pytest.mark.parametrize("merged", [True, False])
def test_every_level_of_detail_is_posed(world, merged):
    models = dict.fromkeys(("high", "low"), panda_file("panda-model"))
    actor = Actor(models, {"walk": panda_file("panda-walk4")}, mergeLODBundles=merged)
    actor.set_scale(0.002)
    ragdoll = Ragdoll(world, actor)
    ragdoll.strength = 0
    ragdoll.hit("Bone_skull", (100, 0, 0))
    for _ in range(30):
        world.step()
    far, near = (drawn_vertices(ragdoll.visible.getLOD(name)) for name in models)
    assert far == pytest.approx(near, abs=1e-4)
    assert np.abs(far - drawn_vertices(actor.getLOD("high"))).max() > 0.3


def test_an_actor_that_panda3d_gltf_loaded_works_too(start):
    file = Filename.from_os_specific(str(model_path("astronaut.glb")))
    trial = start(actor=Actor(NodePath(gltf.load_model(file))), ground=True)
    assert rms(trial.run(0.5, trial.gaps)) < 0.015
    trial.ragdoll.strength = 0
    trial.run(2)
    assert drawn_vertices(trial.ragdoll.visible)[:, 2].min() == pytest.approx(0, abs=0.02)


def test_morph_sliders_show_on_the_visible_actor(world):
    actor = Actor(panda_file("panda"), {"walk": panda_file("panda-walk")})
    slider = next(joint for joint in actor.getJoints() if not joint.is_character_joint())
    ragdoll = Ragdoll(world, actor)
    slider.apply_freeze_scalar(0.75)
    world.step()
    assert ragdoll.visible.getJoints(jointName=slider.name)[0].get_value() == 0.75


def test_a_skeleton_with_no_mesh_gets_capsules_on_its_bones(start):
    actor = astronaut()
    actor.find_all_matches("**/+GeomNode").detach()
    trial = start(actor=actor, ground=True)
    assert {"Hips", "Thigh.L", "Shin.R", "Forearm.L"} < set(trial.ragdoll.bodies)
    assert "Astronaut" not in trial.ragdoll.bodies
    assert rms(trial.run(0.5, trial.gaps)) < 0.015


@pytest.mark.sweep(4)
@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda r: setattr(r, "strength", 1.5), "strength must be .* not 1.5"),
        (lambda r: setattr(r, "pin", None), "pin must be .* not None"),
        (lambda r: setattr(r, "blend", math.nan), "blend must be .* not nan"),
        (lambda r: setattr(r, "toughness", 0), "toughness must be .* not 0"),
        (lambda r: setattr(r, "recovery_time", -1), "recovery_time must be .* not -1"),
        (lambda r: r.set_strength("Hips", pin=0, muscle=7), "muscle must be .* not 7"),
        (lambda r: r.set_strength("Arm", 0), "no joint named 'Arm'.*'UpperArm.L'"),
        (lambda r: r.hit("Head", (1, 2)), r"impulse must be .* not \(1, 2\)"),
        (lambda r: r.hit("Head", (1e30, 0, 0)), "impulse must be at most"),
        (lambda r: r.hit((0, 0, math.inf), (1, 0, 0)), "where must be"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(start, act, message):
    ragdoll = start().ragdoll
    with pytest.raises(FollowRigError, match=message):
        act(ragdoll)
    assert (ragdoll.strength, ragdoll.blend, ragdoll.strength_at("Head")) == (1, 1, (1, 1))
