"""The rope demo, played by its pilot and with real keys."""

import pytest
from support.programs import followrig
from support.scenes import run
from support.xvfb import play

from demos.rope import Pilot, Scene


@pytest.mark.slow
@pytest.mark.parametrize(("rate", "wait"), [(120, 0), (60, 3.5), (60, 7)])
def test_autoplay_crosses_on_every_rope_without_a_fall(rate, wait):
    scene, ridden = Scene(rate=rate), []
    for rope in scene.ropes:
        rope.on_grabbed.connect(lambda rope, rider: ridden.append(rope))
    run(scene.world, wait)  # The crane is then elsewhere.
    Pilot(scene)
    while scene.world.time < 45 and not scene.course.finished:
        scene.world.step()
    assert scene.course.finished
    assert scene.course.respawns == 0
    assert list(dict.fromkeys(ridden)) == scene.ropes
    assert {rope.settings.mode for rope in ridden} == {"scripted", "physical"}


def test_without_the_ropes_nobody_crosses():
    scene = Scene(rate=60)
    for rope in scene.ropes:
        rope.remove_rider(scene.player)
    Pilot(scene)
    run(scene.world, 7)
    assert scene.course.reached == 0
    assert scene.course.respawns >= 2


@pytest.mark.slow
def test_the_command_draws_it(tmp_path):
    options = ["--autoplay", "--seconds", 1.8, "--size", "320x180"]
    assert followrig("demo", "rope", *options, cwd=tmp_path).returncode == 0
    assert (tmp_path / "followrig-rope.png").stat().st_size > 5000


@pytest.mark.slow
def test_keys_pump_climb_and_let_go(tmp_path):
    source = """
    from demos.rope import show
    scene = show(stage)
    rope = scene.ropes[1]
    scene.player.teleport(rope.tip)
    """
    with play(source, tmp_path) as game:
        game.wait_until("rope.rider is scene.player")
        game.key_down("w")
        game.wait_until("rope.distance < 7")
        game.key_up("w")
        game.key_down("d")
        game.wait_until("rope.angle > 10 and rope.tip.x > rope.pivot.x")
        game.key("space")
        game.wait_until("rope.rider is None")
