"""`followrig view`: its session with no window, then the command, then real keys and mouse."""

import math

import pytest
from panda3d.core import LPoint3f
from PIL import Image
from support.axes import every_system, using
from support.optimisers import sign
from support.programs import followrig, refusal
from support.xvfb import play

from followrig import Drive, FollowRigError, World, load_rig
from followrig.app.viewer.gizmos import MAX_BALLS, Gizmos
from followrig.app.viewer.mouse_drag import MouseDrag
from followrig.app.viewer.session import POLL, Session
from followrig.app.viewer.tuning import SETTINGS, properties_text
from models.kit import Model
from models.palette import BLUE, SAND, WOOD
from models.shapes import box


def export(path, height=3.0, wired=True, **properties):
    """A lift that rises in 2 s or slides in 4 s, a cart with a clip of its own, and a crate."""
    model = Model()

    def node(name, shape, at, **extras):
        return model.node(name, shape, at, extras=extras if wired else None)

    node("Floor", box((12, 8, 1), SAND), (0, 0, -0.5), mass=0)
    node("Crate", box(1, WOOD), (-3, 0, 0.5), mass=5)
    lift = node("Lift", box(1, BLUE), (0, 0, 1), mass=20, follow_target="self", **properties)
    cart = node("Cart", box(1, BLUE), (3, 2, 1), mass=20, follow_target="self")
    model.key("Rise", lift, [0, 2], at=[(0, 0, 1), (0, 0, 1 + height)])
    model.key("Slide", lift, [0, 4], at=[(0, 0, 1), (0, 2, 1)])
    model.key("Roll", cart, [0, 2], at=[(3, 2, 1), (3, 0, 1)])
    return model.save(path)


@pytest.fixture
def session(tmp_path):
    with Session(export(tmp_path / "lift.glb")) as session:
        yield session


def run(session, seconds):
    for _ in range(round(seconds * 60)):
        session.advance(1 / 60)


def place(session, name):
    return tuple(session.rig.body(name).get_pos())


def test_scrubbing_puts_the_followers_at_that_time(session):
    run(session, 0.1)
    session.playback.paused = True
    for seconds, height in [(1.5, 3.25), (0.5, 1.75), (99, 4 - 1.5 / 120), (-1, 1)]:
        session.scrub(seconds)
        run(session, 0.2)
        assert place(session, "Lift") == pytest.approx((0, 0, height), abs=1e-3)


def shover(path):
    """A ram that reaches a crate after 0.5 s of its 2, and pushes it to x = 3."""
    model = Model()
    model.node("Floor", box((12, 8, 1), SAND), (0, 0, -0.5), extras={"mass": 0, "friction": 2})
    model.node("Crate", box(1, WOOD), (1.5, 0, 0.5), extras={"mass": 1})
    ram = model.node("Ram", box(1, BLUE), (0, 0, 0.6), extras={"mass": 50, "follow_target": "self"})
    model.key("Push", ram, [0, 2], at=[(0, 0, 0.6), (2, 0, 0.6)])
    return model.save(path)


def test_free_bodies_go_both_ways_with_the_timeline(tmp_path):
    with Session(shover(tmp_path / "a.glb")) as session:
        run(session, 0.8)
        session.rig.paused = True  # The world runs on, as after a push.
        run(session, 0.7)
        session.playback.paused = True
        for seconds, x in [(1.5, 2.5), (0.7, 1.7), (1.25, 2.25), (0.25, 1.5), (0, 1.5)]:
            session.scrub(seconds)
            run(session, 0.1)
            assert session.playback.time == pytest.approx(seconds)
            assert place(session, "Crate")[0] == pytest.approx(x, abs=0.01)


def test_a_setting_changed_at_a_frame_plays_on_from_there_and_outlasts_scrubbing(tmp_path):
    with Session(shover(tmp_path / "a.glb")) as session:
        run(session, 1.5)
        session.scrub(1)
        session.tune(SETTINGS[0], 0)  # strength
        run(session, 0.8)
        assert 2 < place(session, "Crate")[0] < 2.25  # It coasts, and is not pushed on to 2.8.
        session.scrub(0.25)
        assert session.follower.strength == 0
        assert place(session, "Crate")[0] == pytest.approx(1.5, abs=1e-3)


def test_scrubbing_stays_in_the_present_pass_of_a_loop(tmp_path):
    with Session(shover(tmp_path / "a.glb")) as session:
        run(session, 2.9)
        session.scrub(0.05)
        assert (session.playback.time, session.world.time) == pytest.approx((0.05, 2.05))
        assert place(session, "Crate")[0] > 2.9


@every_system
def test_the_grid_lies_level_under_the_scene(tmp_path, axes):
    with using(axes), Session(export(tmp_path / "lift.glb")) as session:
        Gizmos(session.world, session.rig)
        ends = session.world.root.get_children()[-1].get_tight_bounds()
        assert [end.dot(axes.up) for end in ends] == pytest.approx([-1, -1], abs=0.03)


def test_clips_go_round_from_all_together_to_each_alone(session):
    seen = []
    for _ in range(5):
        seen.append((session.clip_label, session.rig.playing))
        session.next_clip()
    alone = [(name, (name,)) for name in ("Rise", "Slide", "Roll")]
    together = ("2 clips together", ("Rise", "Roll"))
    assert seen == [together, *alone, together]


def test_an_export_is_loaded_at_the_same_clip_time_and_selection(session):
    session.play([0])
    session.selected = "Cart"
    run(session, 1)
    session.rig.paused, old = True, session.world
    export(session.path, height=5)
    run(session, 3 * POLL)
    assert session.world is not old and not old.followers
    assert session.root.get_num_children() == 1
    assert (session.rig.playing, session.selected, session.rig.paused) == (("Rise",), "Cart", True)
    assert place(session, "Lift") == pytest.approx((0, 0, 3.5), abs=1e-3)


@pytest.mark.sweep(1)
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:300]), "lift.glb"),
        (lambda path: path.unlink(), "lift.glb"),
        (lambda path: export(path, follow_max_force="lots"), "lots"),
    ],
)
def test_a_bad_export_keeps_the_last_good_scene_and_is_told_once(session, spoil, cause, capsys):
    world = session.world
    spoil(session.path)
    run(session, 1.5)
    assert session.world is world and cause in session.problem
    assert place(session, "Lift")[2] == pytest.approx(3.25, abs=1e-3)
    assert len(capsys.readouterr().err.splitlines()) == 1
    export(session.path)
    run(session, 3 * POLL)
    assert session.world is not world and not session.problem


def test_a_file_that_is_still_being_written_is_left_alone(session):
    data = session.path.read_bytes()
    for size in range(100, 500, 100):
        session.path.write_bytes(data[:size])
        session.advance(POLL)
    assert not session.problem


def test_an_unknown_clip_is_refused_with_the_nearest(session):
    with pytest.raises(FollowRigError, match="nearest: 'Slide'"):
        Session(session.path, ["Slid"])


def test_the_printed_properties_give_back_the_tuned_follower(session, tmp_path):
    follower = session.follower
    for number, setting in enumerate(SETTINGS):
        setting.set(follower, 0.3 + 0.05 * number)
        assert setting.share(follower) == pytest.approx(0.3 + 0.05 * number, abs=0.01)
    SETTINGS[4].set(follower, 1.0)
    assert follower.drive.max_speed == math.inf
    printed = properties_text("Lift", follower).splitlines()[1:]
    properties = dict(line.strip().split(" = ") for line in printed)
    with World() as world:
        again = load_rig(world, export(tmp_path / "tuned.glb", **properties)).followers["Lift"]
        assert (again.drive, again.strength) == (follower.drive, follower.strength)


@pytest.mark.sweep(1)
@pytest.mark.parametrize("name", ["Crate", "Lift"])
def test_the_mouse_carries_a_body_by_its_corner(session, name):
    session.rig.paused = True
    drag, (x, y, _) = MouseDrag(session.world), place(session, name)
    assert drag.take(LPoint3f(5, -3, 9), LPoint3f(5, -3, -9)) is None  # the floor
    body = drag.take(LPoint3f(x + 0.4, y + 0.4, 9), LPoint3f(x + 0.4, y + 0.4, -9))
    assert body == session.rig.body(name)
    drag.goal = LPoint3f(x, -2, 3)
    run(session, 3)
    assert (drag.point - drag.goal).length() < (0.1 if name == "Crate" else 1)
    drag.body = None
    run(session, 3)
    assert place(session, name)[2] == pytest.approx(0.5 if name == "Crate" else 1, abs=0.01)


def test_a_ghost_stands_on_the_target_of_a_follower_that_is_behind(session):
    gizmos, follower = Gizmos(session.world, session.rig), session.rig.followers["Lift"]
    follower.drive = Drive(max_speed=0.1)
    run(session, 1)
    gizmos.update(follower)
    low, high = gizmos.ghosts[follower].get_tight_bounds()
    assert [*low, *high] == pytest.approx([-0.5, -0.5, 2, 0.5, 0.5, 3], abs=1e-3)
    assert [ghost.is_hidden() for ghost in gizmos.ghosts.values()] == [False, True]


def test_a_ball_hits_what_it_is_thrown_at(session):
    gizmos, eye = Gizmos(session.world, session.rig), LPoint3f(-3, -15, 5)
    gizmos.throw(eye, LPoint3f(-3, 0, 0.5))
    run(session, 1.5)
    assert place(session, "Crate")[1] > 1
    bodies = session.world.bullet.get_num_rigid_bodies()
    for _ in range(MAX_BALLS + 3):
        gizmos.throw(eye, LPoint3f())
    assert session.world.bullet.get_num_rigid_bodies() == bodies - 1 + MAX_BALLS


@pytest.mark.slow
def test_a_file_with_no_properties_is_made_physical_and_says_so(tmp_path):
    export(tmp_path / "plain.glb", wired=False)
    options = ["--clip", "Slide", "--clip", "2", "--seconds", 0.2, "--size", "160x90"]
    result = followrig("view", "plain.glb", *options, "--record", "a.gif", cwd=tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    assert "made physical" in result.stdout
    assert Image.open(tmp_path / "a.gif").n_frames == 4


def test_an_empty_file_can_be_viewed(tmp_path):
    Model().save(tmp_path / "empty.glb")
    result = followrig("view", "empty.glb", "--software", "--size", "160x90", cwd=tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    assert (tmp_path / "followrig-empty.png").exists()


def test_the_software_renderer_draws_a_files_textures(tmp_path):
    sign().save(tmp_path / "sign.glb")
    options = "--headless", "--software", "--size", "320x240", "--seconds", "0.1"
    result = followrig("view", "sign.glb", *options, cwd=tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    pixels = Image.open(tmp_path / "followrig-sign.png").convert("RGB").tobytes()
    colours = zip(pixels[::3], pixels[1::3], pixels[2::3], strict=True)
    assert sum(red > 2 * max(green, blue) + 20 for red, green, blue in colours) > 200


@pytest.mark.slow
def test_a_bad_file_gets_one_line(tmp_path):
    (tmp_path / "bad.glb").write_text("not a model")
    assert "bad.glb" in refusal(followrig("view", "bad.glb", cwd=tmp_path))
    assert "missing.glb" in refusal(followrig("view", "missing.glb", cwd=tmp_path))


@pytest.mark.slow
def test_real_keys_and_mouse(tmp_path, capfd):
    path = export(tmp_path / "lift.glb")
    source = """
        from pathlib import Path
        from followrig.app.viewer.controls import Viewer
        from followrig.app.viewer.session import Session
        session = Session(Path("lift.glb"))
        viewer = Viewer(stage, session)

        def cursor_at(bar, share):
            track = viewer.bars[bar]._track
            return tuple(track.get_net_transform().get_mat().xform_point((share, 0, 0.5)).xz)
    """
    with play(source, tmp_path, size=(640, 360)) as game:

        def point_at(bar, share):
            game.move(*game.ask(f"cursor_at('{bar}', {share})"))

        game.key("space")
        game.wait_until("session.rig.paused")
        point_at("timeline", 0.1)
        game.button_down()
        game.wait_until("abs(session.rig.time - 0.2) < 0.02")
        point_at("timeline", 0.5)
        game.wait_until("abs(session.rig.body('Lift').get_z() - 2.5) < 0.03")
        game.button_up()

        point_at("strength", 0.5)
        game.click()
        game.wait_until("abs(session.rig.followers['Lift'].strength - 0.5) < 0.02")

        game.move(*game.ask("on_screen(session.rig.body('Cart').get_pos())"))
        game.button_down()
        game.wait_until("session.selected == 'Cart'")
        game.move(*game.ask("on_screen((3, 1, 3.5))"))
        game.wait_until("session.follower.error > 0.5")
        game.button_up()
        game.wait_until("session.follower.error < 0.001")

        game.key("b")
        game.wait_until("viewer.gizmos.balls")
        point_at("clip", 0.5)
        game.click()
        game.wait_until("session.rig.playing == ('Rise',)")
        for key in ("Tab", "g", "d", "f", "Right"):
            game.key(key)
        game.wait_until("session.selected == 'Lift' and session.rig.paused")

        path.write_text("half")
        game.wait_until("'last good scene' in stage._impl.overlay.problem")
        export(path, height=5)
        game.wait_until("not viewer.gizmos.balls and not stage._impl.overlay.problem")
        assert game.ask("viewer.gizmos.debug.colliders and viewer.gizmos.ghost_root.is_hidden()")
    assert "follow_strength = 0.5" in capfd.readouterr().out
