"""How a fallen body lies, and gets up by a clip."""

import numpy as np
import pytest
from support.actors import panda
from support.ragdolls import astronaut, centre_of_mass, ground, play
from support.rates import assert_rate, seed_counts
from support.scenes import box, position

from followrig import FollowRigError, Ragdoll, RagdollSetup, World

CLIPS = ("GetUpFaceUp", "GetUpFaceDown")


def fallen(world, push, heading=0):
    actor = astronaut()
    actor.reparent_to(world.root)
    actor.set_h(heading)
    world.sync(actor)
    actor.loop("Idle")
    ragdoll = Ragdoll(world, actor)
    ragdoll.hit("Chest", actor.get_quat().xform(push))
    ragdoll.strength = 0
    play(world, 3)
    return ragdoll


@pytest.mark.sweep(1)
@seed_counts(1, 10)
@pytest.mark.parametrize(
    ("face_up", "floor", "rate", "fps"),
    [(True, "box", 120, 60), (False, "mesh", 60, 30), (True, "mesh", 120, 144)],
)
def test_it_gets_up_where_it_lies_by_the_clip_that_suits(face_up, floor, rate, fps, count):
    def trial(random):
        push, heading = random.uniform(200, 250) * (1 if face_up else -1), random.uniform(0, 360)
        with World(rate=rate) as world:
            ground(world, floor)
            ragdoll, recovered = fallen(world, (0, push, 0), heading), []
            ragdoll.on_recovered.connect(lambda _: recovered.append(world.time))
            assert ragdoll.face_up == face_up
            lying, began, actor = centre_of_mass(ragdoll), world.time, ragdoll.actor
            ragdoll.get_up(*CLIPS)
            assert actor.getCurrentAnim() == CLIPS[not face_up]
            assert actor.get_z() == 0
            start = play(world, 0.4, lambda: centre_of_mass(ragdoll), fps)
            assert np.linalg.norm(start - lying, axis=1).max() < 0.1  # neither hoisted nor slid
            feet = play(world, 2.6, lambda: position(ragdoll.bodies["Foot.L"]), fps)
            assert np.ptp(feet[-round(0.9 * fps) :], axis=0).max() < 0.05
            assert recovered == pytest.approx([began + 2.5], abs=0.05)
            assert position(ragdoll.bodies["Head"])[2] == pytest.approx(1.53, abs=0.03)

    assert_rate(trial, count)


def test_after_a_fall_from_a_ledge_it_gets_up_below(world):
    box(world, (0, 0, -3), (40, 40, 2), mass=0)
    box(world, (0, 0, -1), (0.4, 0.4, 2), mass=0)
    ragdoll = fallen(world, (0, 250, 0))
    ragdoll.actor.enableBlend()
    lying = centre_of_mass(ragdoll)[2]
    ragdoll.get_up(*CLIPS)
    assert ragdoll.actor.get_z() == pytest.approx(-2, abs=0.01)
    assert play(world, 0.3, lambda: centre_of_mass(ragdoll))[:, 2].max() < lying + 0.1
    play(world, 2.5)
    assert not ragdoll.down


def test_a_knock_down_lasts_as_long_as_asked(world):
    ground(world, "box")
    ragdoll = Ragdoll(world, astronaut())
    ragdoll.knock_down(1)
    play(world, 0.95)
    assert ragdoll.down
    assert ragdoll.strength_at("Hips") == (0, 0)
    play(world, 3)
    assert not ragdoll.down


@pytest.mark.parametrize("load", [astronaut, panda])
def test_face_up_is_belly_up_for_any_build_and_a_version_1_setup(world, load, tmp_path):
    actor, file = load(), tmp_path / "old.json"
    RagdollSetup.fit(actor).save(file)
    lines = file.read_text().replace('"version": 2', '"version": 1').splitlines()
    file.write_text("".join(x for x in lines if '"front"' not in x and "coordinate" not in x))
    ragdoll = Ragdoll(world, actor, RagdollSetup.load(file))
    for pitch, face_up in ((-80, True), (80, False)) if load is astronaut else ((0, 0), (180, 1)):
        actor.set_hpr(35, pitch, 0)
        ragdoll.teleport()
        assert ragdoll.face_up == face_up


def test_a_clip_that_it_lacks_is_named_and_changes_nothing(world):
    ragdoll = Ragdoll(world, astronaut())
    with pytest.raises(FollowRigError, match=r"no clip 'Rise'.*'GetUpFaceUp'"):
        ragdoll.get_up("Rise", CLIPS[1])
    assert not ragdoll.down
