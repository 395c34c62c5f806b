import numpy as np
import pytest
from support.actors import joint_matrices

from followrig import load_actor, load_rig, model_path
from models import hero


@pytest.fixture(scope="module")
def actor():
    return load_actor(model_path("hero.glb"))


def track(actor, clip, joint, start=0.0, end=1.0):
    """Times, and a joint's places, over a share of a clip."""
    frames = np.linspace(start, end, 20) * (actor.getNumFrames(clip) - 1)
    places = []
    for frame in frames:
        actor.pose(clip, frame)
        places.append(joint_matrices(actor, [joint])[0, 3, :3])
    return frames / actor.getFrameRate(clip), np.array(places)


def test_it_still_serves_as_a_plain_model_with_a_hand(world):
    model = load_rig(world, model_path("hero.glb")).model("Hero")
    low, high = model.get_tight_bounds()
    assert (low.z, high.z) == pytest.approx((0, 1.9), abs=0.04)
    assert tuple(model.find("**/Hand").get_pos(model)) == pytest.approx(
        (0.58, 0.17, 1.38), abs=0.01
    )


def test_it_has_a_clip_for_each_action(actor):
    assert set(actor.getAnimNames()) == set("idle run jump fall land hang climb dash ledge".split())  # noqa: SIM905


@pytest.mark.parametrize(("foot", "start"), [("Foot.L", 0), ("Foot.R", 0.5)])
def test_a_foot_that_is_down_keeps_its_place_at_the_runs_speed(actor, foot, start):
    times, places = track(actor, "run", foot, start, start + 0.185)
    assert np.ptp(places[:, 1] + hero.RUN_SPEED * times) < 0.01
    assert places[:, 2] == pytest.approx(hero.ANKLE, abs=0.01)


def test_the_hands_keep_to_the_rope(actor):
    for hand, start in (("Palm.R", 0), ("Palm.L", 0.5)):
        assert np.abs(track(actor, "hang", hand)[1][:, :2]).max() < 0.01
        times, places = track(actor, "climb", hand, start, start + 0.5)
        assert np.abs(places[:, :2]).max() < 0.01
        assert np.ptp(places[:, 2] + hero.CLIMB_SPEED * times) < 0.01
