"""The stage, offscreen and in a window. Each test has a process of its own."""

import ast

import numpy as np
import pytest
from PIL import Image
from support.programs import python, run_source
from support.xvfb import play

# A white floor, and a red card 2 m above its middle, seen from straight above at 10 pixels a metre.
CARDS = """
from panda3d.core import CardMaker
from followrig import FollowRigError, Stage

def card(stage, half, height, color):
    maker = CardMaker("card")
    maker.set_frame(-half, half, -half, half)
    maker.set_has_normals(True)
    card = stage.root.attach_new_node(maker.generate())
    card.set_pos_hpr((0, 0, height), (0, -90, 0))
    card.set_color(color)
    return card

def make(**options):
    stage = Stage(size=(160, 120), **options)
    card(stage, 5, 0, (1, 1, 1, 1))
    stage.orthographic((0, 0, 0), 12, pitch=-90)
    return stage, card(stage, 0.55, 2, (1, 0, 0, 1))
"""


def pixel(path, x, y):
    return np.array(Image.open(path).convert("RGB"), float)[round(60 - 10 * y), round(80 + 10 * x)]


def test_importing_opens_nothing_and_changes_no_setting():
    run_source("""
        import sys
        from panda3d.core import ConfigPageManager
        pages = ConfigPageManager.get_global_ptr().get_num_explicit_pages
        before = pages()
        import followrig, followrig.app.cli
        assert "direct.showbase.ShowBase" not in sys.modules
        assert pages() == before
    """)


@pytest.mark.sweep(1)
@pytest.mark.parametrize("software", [False, True])
def test_with_no_display_the_scene_is_drawn_offscreen(tmp_path, software):
    shaders = run_source(
        CARDS
        + f"stage, _ = make(software={software})\n"
        + "assert stage.headless\n"
        + "stage.run(0.05, screenshot='a.png')\n"
        + "print(stage.base.win.get_gsg().supports_glsl)",
        tmp_path,
    )
    picture = tmp_path / "a.png"
    assert Image.open(picture).size == (160, 120)
    red, floor, sky = pixel(picture, 0, 0), pixel(picture, -3, 0), pixel(picture, -7, 0)
    assert red[0] > 180 and red[1:].max() < 40
    assert floor.min() > 180
    assert sky[2] > sky[0] + 30
    if ast.literal_eval(shaders):
        from followrig.app.stage.lighting import TO_SUN

        x, y, _ = -TO_SUN * (2 / TO_SUN.z)
        assert pixel(picture, x, y)[0] < 0.75 * floor[0]
        assert pixel(picture, -x, -y) == pytest.approx(floor, abs=2)
        assert red[1] + 20 < pixel(picture, 0.5, 0)[1] < floor[1] - 20, "a smooth edge"


@pytest.mark.slow
def test_a_display_that_is_not_there_falls_back_too(tmp_path):
    source = CARDS + "stage, _ = make(); stage.run(0.05, screenshot='a.png')"
    result = python("-c", source, cwd=tmp_path, DISPLAY="no such display")
    assert result.returncode == 0, result.stderr
    assert pixel(tmp_path / "a.png", 0, 0)[0] > 180


def test_a_recording_plays_at_true_speed_and_intervals_keep_its_time(tmp_path):
    run_source(
        CARDS
        + "stage, red = make(software=True)\n"
        + "red.posInterval(1, (4, 0, 2)).start()\n"
        + "times = []\n"
        + "stage.each_frame(times.append)\n"
        + "stage.run(1, record='a.gif')\n"
        + "assert times == [1 / 60] * 60",
        tmp_path,
    )
    gif, start = Image.open(tmp_path / "a.gif"), 0.0
    for frame in range(gif.n_frames):
        gif.seek(frame)
        red, green, _ = np.array(gif.convert("RGB"), float)[60].T
        x = (np.flatnonzero(red > green + 100).mean() - 79.5) / 10
        assert x == pytest.approx(4 * start, abs=0.3)
        start += gif.info["duration"] / 1000
    assert start == pytest.approx(1)


def test_the_chase_camera_swings_round_behind_its_subject():
    run_source(
        CARDS
        + "stage, red = make(software=True)\n"
        + "stage.chase(red, 8)\n"
        + "stage.each_frame(lambda dt: red.set_x(red.get_x() + 10 * dt))\n"
        + "stage.run(6)\n"
        + "behind = stage.camera.get_pos() - red.get_pos()\n"
        + "assert behind.x < -7 and abs(behind.y) < 0.1, behind\n"
        + "red.remove_node()\n"
        + "stage._callbacks.clear()\n"
        + "stage.run(0.1)"
    )


@pytest.mark.sweep(1)
@pytest.mark.parametrize("software", [False, True])
def test_a_far_rope_is_a_pixel_wide(tmp_path, software):
    run_source(
        CARDS
        + f"stage, _ = make(software={software})\n"
        + "from followrig import DrawnRope, World\n"
        + "rope = DrawnRope(World(stage.root), radius=0.002, color=(0, 0, 0))\n"
        + "rope.draw([(2.03, -4, 1), (2.03, 4, 1)])\n"
        + "stage.run(0.02, screenshot='a.png')",
        tmp_path,
    )
    rows = np.array(Image.open(tmp_path / "a.png").convert("L"), float)[25:95, 97:104]
    assert ((1 - rows / rows.max()).sum(1) > 0.6).all()


def test_bad_calls_name_the_value():
    printed = run_source(
        CARDS
        + """
stage, _ = make(software=True)
for call in (
    lambda: stage.bind("spacebar", print),
    lambda: stage.orbit((0, 0, 0), -3),
    lambda: stage.run(),
    lambda: stage.run(1, screenshot="a.txt"),
    lambda: Stage(),
    lambda: (stage.close(), stage.run(1)),
):
    try:
        call()
    except FollowRigError as error:
        print(error)
Stage(size=(32, 32), software=True).run(0.1)
"""
    )
    words = ["'spacebar'", "-3", "seconds", "'a.txt'", "already running", "closed"]
    for word, line in zip(words, printed.splitlines(), strict=True):
        assert word in line


@pytest.mark.slow
def test_keys_buttons_and_the_cursor_ray_in_a_window(tmp_path):
    source = """
        log = []
        stage.orbit((0, 0, 0), 10, heading=30, pitch=-40)
        stage.bind("w", lambda: log.append("down"), "go", released=lambda: log.append("up"))

        def on_floor():
            near, far = stage.cursor_ray()
            return tuple(near + (far - near) * (near.z / (near.z - far.z)))
    """
    with play(source, tmp_path, software=False) as game:
        game.key_down("shift")
        game.key_down("w")
        game.wait_until("stage.held('w') and stage.held('shift')")
        game.key_up("w")
        game.wait_until("log == ['down', 'up']")

        game.move(*game.ask("on_screen((1, 2, 0))"))
        assert game.ask("on_floor()") == pytest.approx((1, 2, 0), abs=0.1)

        game.click(4)
        game.wait_until("stage.camera.get_pos().length() < 9.5")
        game.move(0, 0)
        game.button_down(3)
        game.wait_until("stage.held('mouse3')")
        game.move(0.5, 0)
        game.wait_until("abs(stage.camera.get_h() + 30) < 2")

        game.key("Escape")
        assert game.process.wait(60) == 0
