import numpy as np
import pytest
from panda3d.core import Filename, load_prc_file_data, unload_prc_file
from support.scenes import H, box, figure_eight, keyed_file, position, run, turns, velocity, y_up

from followrig import FloatingFollow, FollowRigError, FollowRigWarning, load_rig
from followrig.formats.builder import GltfBuilder


@pytest.fixture
def path(tmp_path):
    """A goes 3 m along X in "Walk", or 1 m along Y in "Side". Its child B rises in "Rise"."""
    builder = GltfBuilder()
    cube = builder.add_box()
    a = builder.add_node("A", mesh=cube)
    b = builder.add_node("B", parent=a, mesh=cube)
    builder.add_node("Twin")
    builder.add_node("Twin")
    for name, node, seconds, end in (
        ("Walk", a, 1, (3, 0, 0)),
        ("Side", a, 1, (0, 1, 0)),
        ("Rise", b, 0.5, (0, 0, 1)),
    ):
        clip = builder.add_clip(name)
        builder.add_channel(clip, node, "translation", [0, seconds], y_up([(0, 0, 0), end]))
    return builder.save(tmp_path / "two.glb")


@pytest.fixture
def rig(world, path):
    return load_rig(world, path)


def at(rig, node="A"):
    return np.array(rig.target(node).matrix)[3, :3]


def test_play_picks_the_clips_that_share_no_channel(world, rig):
    assert rig.clips == ("Walk", "Side", "Rise")
    rig.play()
    assert (rig.playing, rig.duration) == (("Walk", "Rise"), 1)
    run(world, 0.75)
    assert at(rig, "B") == pytest.approx((2.25, 0, 1))
    rig.play(1)
    assert at(rig, "B") == pytest.approx((0, 0, 0))


@pytest.mark.sweep(1)
@pytest.mark.parametrize(
    ("options", "clock"),
    [
        ({}, lambda t: np.minimum(t, 1)),
        ({"loop": True, "speed": 1.3}, lambda t: 1.3 * t % 1),
        ({"speed": -0.5}, lambda t: np.maximum(1 - t / 2, 0)),
        ({"loop": True, "speed": -0.7}, lambda t: -0.7 * t % 1),
        ({"ping_pong": True}, lambda t: np.maximum(1 - abs(t - 1), 0)),
        ({"ping_pong": True, "loop": True}, lambda t: 1 - abs(t % 2 - 1)),
        ({"loop": True, "root_motion": True, "speed": -2}, None),
    ],
)
def test_ways_to_play(world, rig, options, clock):
    rig.play("Walk", **options)
    t, shown, x = run(world, 3.5, lambda: (world.time, rig.time, at(rig)[0])).T
    assert x == pytest.approx(3 * clock(t) if clock else -6 * t, abs=1e-5)
    if clock:
        assert shown == pytest.approx(clock(t))


def test_pause_speed_and_seek_reach_the_follower_at_once(world, rig):
    body = box(world)
    FloatingFollow(world, body, rig.target("A"))
    rig.play("Walk")
    for name, value, speed in (("speed", 1, 3), ("paused", True, 0), ("speed", -0.5, 0)):
        setattr(rig, name, value)
        assert run(world, 0.3, lambda: velocity(body)[0]) == pytest.approx(speed, abs=1e-3)
    rig.paused = False
    assert run(world, 0.2, lambda: velocity(body)[0]) == pytest.approx(-1.5, abs=1e-3)
    assert rig.time == pytest.approx(0.2)
    rig.seek(0.9)
    assert at(rig)[0] == pytest.approx(2.7)


def test_a_cross_fade_is_smooth_even_when_interrupted(world, rig):
    follower = FloatingFollow(world, box(world), rig.target("B"))
    rig.play("Walk", "Rise", speed=0.4)
    run(world, 0.25)
    rig.play("Side", fade=0.5)
    first = run(world, 0.25, lambda: (*position(follower.body), follower.error))
    assert at(rig, "B") == pytest.approx((np.array([0.6, 0, 0.4]) + np.array([0, 0.25, 0])) / 2)
    rig.play("Rise", fade=0.5, speed=0.5)
    seen = np.vstack([first, run(world, 1, lambda: (*position(follower.body), follower.error))])
    assert np.abs(np.diff(seen[:, :3], 2, axis=0)).max() < 80 * H * H
    assert seen[:, 3].max() < 1e-4
    assert at(rig, "B") == pytest.approx((0, 0, 1))


def test_a_pause_holds_a_cross_fade_where_it_is(world, rig):
    rig.play("Walk")
    run(world, 0.5)
    rig.play("Side", fade=0.5)
    run(world, 0.25)
    halfway, rig.paused = at(rig), True
    assert run(world, 1, lambda: at(rig)) == pytest.approx(np.tile(halfway, (120, 1)))
    rig.paused = False
    world.step()
    assert at(rig) == pytest.approx(halfway, abs=0.1)
    run(world, 0.25 - H)
    assert at(rig) == pytest.approx((0, 0.5, 0))


def test_root_motion_goes_on_over_loops_and_from_clip_to_clip(world, rig):
    follower = FloatingFollow(world, box(world), rig.target("A"))
    rig.play("Walk", loop=True, root_motion=True)
    errors = [*run(world, 2.5, lambda: follower.error)]
    assert at(rig) == pytest.approx((7.5, 0, 0), abs=1e-6)
    rig.play("Side", root_motion=True)
    rig.on_finished.connect(lambda rig: rig.play("Rise", root_motion=True))
    errors += [*run(world, 1.25, lambda: follower.error)]
    assert at(rig, "B") == pytest.approx((7.5, 1, 0.5))
    assert max(errors) < 1e-4


@pytest.mark.parametrize("chained", [False, True])
def test_root_motion_that_turns_walks_round_a_square(world, tmp_path, chained):
    path = keyed_file(tmp_path / "a.glb", [0, 1], [(1, 1, 0), (4, 1, 1)], turns([0, np.pi / 2]))
    rig = load_rig(world, path)
    rig.play(loop=not chained, root_motion=True)
    rig.on_finished.connect(lambda rig: rig.play(root_motion=True))
    corners = run(world, 4, lambda: at(rig, "Target"))[119::120]
    assert corners == pytest.approx(
        np.array([(4, 1, 1), (4, 4, 2), (1, 4, 3), (1, 1, 4)]), abs=1e-4
    )


def test_a_rolling_ball_goes_straight_on_and_keeps_rolling(world, tmp_path):
    path = keyed_file(tmp_path / "a.glb", [0, 1], [(0, 0, 0), (1, 0, 0)], turns([0, 2], (0, 1, 0)))
    rig = load_rig(world, path)
    rig.play(loop=True, root_motion=True)
    rig.seek(3.5)
    matrix = np.array(rig.target("Target").matrix)
    assert matrix[3, :3] == pytest.approx((3.5, 0, 0), abs=1e-5)
    assert matrix[0, :3] == pytest.approx((np.cos(7), 0, -np.sin(7)), abs=1e-5)


def test_copies_of_a_rig_are_placed_and_timed_on_their_own(world, tmp_path):
    path, followers = figure_eight(tmp_path / "a.glb"), []
    for index in range(5):
        rig = load_rig(world, path)
        rig.root.set_pos_hpr_scale((0, 0, 30 * index), (70 * index, 20, 0), 1 + index / 4)
        rig.play(loop=True, speed=1 - index / 3)
        rig.seek(index / 2)
        followers.append(FloatingFollow(world, box(world), rig.target("Target")))
        followers[-1].teleport()
        world.step()
    assert run(world, 2, lambda: [f.error for f in followers]).max() < 1e-4
    phase = (2 - (2 + H) / 3) * np.pi / 2
    expected = world.root.get_relative_point(
        rig.root, (3 * np.sin(phase), 2 * np.sin(2 * phase), 0)
    )
    assert position(followers[-1].body) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("fps", [20, 144])
def test_a_rig_that_is_moved_each_frame_is_followed_smoothly(world, rig, fps):
    body, speeds = box(world), []
    FloatingFollow(world, body, rig.target("A"))
    rig.play("Side", speed=0.25)
    world.on_step.connect(lambda _: speeds.append(velocity(body)))
    for frame in range(1, 2 * fps):
        rig.root.set_x(2 * frame / fps)
        world.advance(1 / fps)
    assert np.array(speeds[90:]) - (2, 0.25, 0) == pytest.approx(0, abs=0.02)


@pytest.mark.sweep(6)
@pytest.mark.parametrize("dt", [H, 0.25])
@pytest.mark.parametrize(
    ("options", "heard"),
    [
        ({}, "smex"),
        ({"loop": True}, "smesmesm"),
        ({"loop": True, "speed": 300}, "sme" * 750 + "s"),
        ({"speed": -1}, "emsx"),
        ({"loop": True, "speed": -1}, "emsemse"),
        ({"ping_pong": True}, "smemsx"),
        ({"ping_pong": True, "loop": True}, "smemsm"),
    ],
)
def test_markers_fire_once_a_pass(world, rig, options, heard, dt):
    log = []
    for name, time in {"e": 1, "s": 0, "m": 0.3, "never": 2}.items():
        rig.add_marker(time, lambda _, name=name: log.append(name))
    rig.on_finished.connect(lambda _: log.append("x"))
    rig.play("Walk", **options)
    for _ in range(round(2.5 / dt)):
        world.advance(dt)
    assert "".join(log) == heard


def test_markers_ignore_seeks_pauses_and_the_past(world, rig):
    log = []
    rig.play("Walk")
    run(world, 0.25)
    for time in (0.1, 0.25 + H, 0.5, 0.8):
        rig.add_marker(time, lambda _, time=time: log.append(time))
    world.step()
    rig.paused = True
    run(world, 0.1)
    rig.paused = False
    world.step()
    rig.seek(0.8)
    run(world, 1)
    assert log == [0.25 + H, 0.8]


def test_meshes_move_with_the_timeline_until_a_body_takes_them(world, rig):
    rig.root.set_z(5)
    rig.play()
    for _ in range(30):
        world.advance(1 / 144)
        t = world.display_time
        assert position(rig.model("B")) == pytest.approx((3 * t, 0, 5 + 2 * t), abs=1e-5)
    world.step()
    body = world.add_body(rig.model("B"))
    FloatingFollow(world, body, rig.target("B"))
    FloatingFollow(world, box(world, (0, 9, 0)), rig.target("A"))
    body.set_collide_mask(0)
    run(world, 0.5)
    assert position(rig.model("B")) == pytest.approx(at(rig, "B"), abs=1e-4)
    assert not rig.model("B").find("**/+GeomNode").is_hidden()
    assert rig.model("A").find("**/+GeomNode").is_hidden()


def test_the_meshes_of_many_rigs_keep_their_own_times(world, path):
    rigs = [load_rig(world, path) for _ in range(4)]
    for speed, rig in enumerate(rigs):
        rig.play("Walk", speed=speed / 2, loop=speed == 3)
    for frame in range(90):
        world.advance(1 / 50)
        if frame == 20:
            rigs.pop(1).close()
        if frame == 30:
            world.on_step.connect(lambda _: rigs[0].seek(0.5))
    t = world.display_time
    shown = [position(rig.model("B"))[0] for rig in rigs]
    assert shown == pytest.approx([1.5, 3, 3 * (1.5 * t % 1)], abs=1e-5)


def test_meshes_that_cannot_load_leave_the_targets_working(world, tmp_path):
    builder = GltfBuilder()
    material = builder.add_material()
    texture = builder.add("textures", {"source": builder.add("images", {"uri": "lost.png"})})
    builder.json["materials"][0]["pbrMetallicRoughness"]["baseColorTexture"] = {"index": texture}
    builder.add_node("A", mesh=builder.add_box(material=material), translation=(1, 0, 0))
    with pytest.warns(FollowRigWarning, match=r"lost\.png"):
        rig = load_rig(world, builder.save(tmp_path / "a.glb"))
    assert at(rig) == pytest.approx((1, 0, 0))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda rig: rig.play("walk"), "nearest: 'Walk'"),
        (lambda rig: rig.play(7), "no clip 7"),
        (lambda rig: rig.play(speed=np.nan), "nan"),
        (lambda rig: rig.target("b"), "nearest: 'B'"),
        (lambda rig: rig.target("Twin"), r"\[2, 3\]"),
        (lambda rig: rig.model(2), "no mesh"),
        (lambda rig: rig.seek(np.inf), "inf"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(rig, call, words):
    rig.play("Side")
    with pytest.raises(FollowRigError, match=words):
        call(rig)
    assert rig.playing == ("Side",)


def test_a_relative_path_is_found_on_the_model_path(world, path):
    page = load_prc_file_data("", f"model-path {Filename.from_os_specific(str(path.parent))}")
    try:
        assert load_rig(world, path.name).clips == ("Walk", "Side", "Rise")
    finally:
        unload_prc_file(page)
    with pytest.raises(FollowRigError, match=r"two\.glb"):
        load_rig(world, path.name)


@pytest.mark.sweep(1)
@pytest.mark.parametrize(("fade", "gap"), [(1, 1), (1, 6), (0.2, 2), (3, 12)])
def test_fades_in_quick_succession_never_pop(world, tmp_path, fade, gap):
    builder = GltfBuilder()
    node = builder.add_node("Target")
    for x in (0, 1, -1):
        builder.add_channel(builder.add_clip(), node, "translation", [0], [(x, 0, 0)])
    rig = load_rig(world, builder.save(tmp_path / "a.glb"))
    target = rig.target("Target")
    rig.play(0)
    for turn in range(70):
        before = target.matrix.get_row3(3)
        rig.play(1 + turn % 2, fade=fade)
        assert (target.matrix.get_row3(3) - before).length() < 1e-5
        for _ in range(gap):
            world.step()
    assert len(rig._impl.timeline.layers) < 65
