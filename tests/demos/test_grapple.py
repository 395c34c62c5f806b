import math

import pytest
from support.programs import followrig
from support.walkers import heard, until, wait

from demos import grapple, grapple2d

LEVELS = pytest.mark.parametrize("demo", [grapple, grapple2d], ids=["grapple", "grapple2d"])


@pytest.mark.slow
@LEVELS
@pytest.mark.parametrize(("rate", "delay"), [(60, 5.1), (120, 0)])
def test_autoplay_finishes_without_a_fall(demo, rate, delay):
    """Each delay meets the moving parts at another moment."""
    scene = demo.Scene(rate=rate)
    wait(scene.world, delay)
    demo.Pilot(scene)
    holds, seen = heard(scene.player.on_attached), set()

    def finished():
        tether = scene.player.tether
        seen.add(
            "wrap" if tether and len(tether.points) > 2 else "ride" if scene.player.riding else ""
        )
        assert demo is grapple or abs(scene.player.position.y) < 0.001
        return scene.course.finished

    while not finished():
        assert scene.world.time < 40
        scene.world.advance(1 / 30)
    assert scene.course.respawns == 0
    assert len(holds) >= 4 and ("ride" if demo is grapple else "wrap") in seen


@pytest.mark.slow
@LEVELS
def test_the_same_play_without_firing_does_not_finish(demo):
    scene = demo.Scene(rate=60)
    scene.player.fire = lambda point: False
    demo.Pilot(scene)
    wait(scene.world, 25)
    assert scene.course.reached == 0 and scene.course.respawns > 2


@pytest.mark.slow
@LEVELS
def test_no_jump_and_dashes_can_reach_the_top_of_the_tower(demo):
    """The best there is: jump, dash upward at once, and again after the cooldown."""
    scene = demo.Scene(rate=60)
    player, below, top = scene.player, *scene.course.checkpoints[4:6]
    player.teleport(below)
    highest = -math.inf
    for dash_first in (True, False):
        until(scene.world, lambda: player.grounded and player.can_dash)
        player.jump()
        if not dash_first:
            scene.world.step()
        while True:
            player.dash(player.position + scene.world.up * 9)
            scene.world.step()
            highest = max(highest, player.position.z)
            if player.grounded:
                break
    assert below.z + 3 < highest < top.z - player.settings.step_height


@pytest.mark.sweep(1)
@pytest.mark.parametrize("name", ["grapple", "grapple2d"])
def test_the_command(name, tmp_path):
    options = "--seconds", 1, "--software", "--size", "160x90", "--screenshot", "shot.png"
    result = followrig("demo", name, "--autoplay", *options, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert (tmp_path / "shot.png").stat().st_size > 1000
