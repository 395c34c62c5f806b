import pytest
from support.scenes import box, keyed_file, marker, position, run

from followrig import Drive, FloatingFollow, load_rig
from followrig.formats.builder import GltfBuilder


@pytest.fixture
def asleep(world):
    follower = FloatingFollow(world, box(world, mass=5), marker(world, (0.3, 0, 0)))
    run(world, 3)
    assert not follower.body.node().is_active()
    assert follower.error < 3e-4
    return follower


def test_the_slowest_move_of_the_target_wakes_it(world, asleep):
    world.before_step.connect(lambda _: asleep.target.set_y(0.001 * (world.time - 3)))
    assert run(world, 4, lambda: asleep.error).max() < 3e-4


def test_a_touch_wakes_it_and_it_sleeps_again_under_the_load(world, asleep):
    crate = box(world, (0.3, 0, 1))
    assert run(world, 1, lambda: asleep.error).max() > 5e-3
    run(world, 6)
    assert not asleep.body.node().is_active()
    assert asleep.error < 3e-4
    assert crate.get_z() == pytest.approx(0.5, abs=2e-3)
    asleep.target.set_z(0.001)
    assert run(world, 1, lambda: asleep.error).max() < 2e-3


@pytest.mark.parametrize("poke", ["impulse", "move"])
def test_a_poke_wakes_it(world, asleep, poke):
    if poke == "impulse":
        asleep.body.node().apply_central_impulse((10, 0, 0))
    else:
        asleep.body.set_y(1)
    errors = run(world, 2, lambda: asleep.error)
    assert errors.max() > 0.02
    assert errors[-1] < 3e-4


@pytest.mark.parametrize("how", ["remove", "strength", "target", "drive"])
def test_letting_go_wakes_it(world, asleep, how):
    if how == "remove":
        asleep.remove()
    else:
        setattr(asleep, how, {"strength": 0, "target": None, "drive": Drive(max_force=0)}[how])
    run(world, 1)
    assert asleep.body.get_z() < -4.8


def test_a_clip_wakes_it_without_losing_a_step(world, asleep, tmp_path):
    rig = load_rig(world, keyed_file(tmp_path / "a.glb", [1, 2], [(0.3, 0, 0), (3, 0, 0)]))
    asleep.target = rig.target("Target")
    rig.play()
    errors, awake = run(world, 4, lambda: (asleep.error, asleep.body.node().is_active())).T
    assert errors.max() < 3e-4
    assert awake[[110, 130, -1]].tolist() == [0, 1, 0]


def test_new_gravity_reaches_it(world, asleep):
    world.gravity = (5, 0, 0)
    assert run(world, 1, lambda: asleep.error).max() < 3e-4
    asleep.remove()
    run(world, 1)
    assert position(asleep.body) == pytest.approx((2.8, 0, 0), abs=0.03)


def test_a_body_that_must_not_sleep_does_not(world):
    body = box(world)
    body.node().set_deactivation_enabled(False)
    follower = FloatingFollow(world, body, marker(world))
    run(world, 3)
    follower.remove()
    assert body.node().is_active()
    assert not body.node().is_deactivation_enabled()


def test_a_looping_clip_that_holds_one_pose_is_faded_to_slept_on_and_left(world, tmp_path):
    builder = GltfBuilder()
    node = builder.add_node("Target")
    for name, xs in (("Hold", (1, 1)), ("Go", (1, 3))):
        places = [(x, 0, 0) for x in xs]
        builder.add_channel(builder.add_clip(name), node, "translation", [0, 1], places)
    rig = load_rig(world, builder.save(tmp_path / "a.glb"))
    body, laps = box(world), []
    FloatingFollow(world, body, rig.target("Target"))
    rig.add_marker(0.5, laps.append)
    rig.play("Hold", loop=True, fade=1)
    run(world, 0.5)
    assert body.get_x() == pytest.approx(0.5, abs=1e-4)
    run(world, 2.5)
    assert not body.node().is_active()
    assert (body.get_x(), len(laps)) == (pytest.approx(1, abs=3e-4), 3)
    rig.play("Go")
    run(world, 0.5)
    assert body.get_x() == pytest.approx(2, abs=3e-4)
