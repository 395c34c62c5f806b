"""The manual's game, with real Ursina in a real window."""

import importlib.util
import json
import re

import pytest
from support.programs import REPO, python
from support.xvfb import xvfb

PLAY = """
import json, ursina
from panda3d.core import ClockObject

clock = ClockObject.get_global_clock()
clock.mode, clock.dt = ClockObject.M_non_real_time, 1 / 30
app.win.set_active(False)  # Drawing with no GPU is slow.
point, seen = mouse.__class__, {}
point.x = point.y = 0


def play(seconds):
    for _ in range(round(seconds * 30)):
        app.step()


def head():
    return list(ragdoll.bodies["Head"].get_pos(scene))


play(2)
seen["gravity"] = list(world.gravity)
seen["crate"] = list(crate.world_position - platform.world_position)
seen["lift"] = platform.world_y, path.y
seen["standing"] = head()

app.input("p", True)
before = world.time, head(), astronaut.getCurrentFrame(), crate.world_y
play(0.5)
seen["paused"] = before, (world.time, head(), astronaut.getCurrentFrame(), crate.world_y)
app.input("p", True)
application.time_scale = 0.5
play(1)
seen["slowed"], application.time_scale = world.time - before[0], 1

hits = []
world.on_contact.connect(lambda _, contact: hits.append(contact.bodies))
for frame in range(12):
    point.x += 0.03
    play(1 / 30)
seen["hit"] = any(held.body in pair and set(pair) & {*ragdoll.bodies.values()} for pair in hits)
point.x, point.y = 0, 0.2
play(1.5)
seen["bat"] = list(bat.world_position)

count = world.bullet.get_num_rigid_bodies()
app.input("x", True)
play(0.1)
seen["destroyed"] = [count - world.bullet.get_num_rigid_bodies()]
destroy(bat)
destroy(astronaut.get_parent().get_python_tag("Entity"))
play(0.1)
seen["destroyed"] += [world.bullet.get_num_rigid_bodies(), len(world.followers)]
print(json.dumps(seen))
"""


@pytest.mark.skipif(not importlib.util.find_spec("ursina"), reason="needs Ursina")
def test_the_game_plays_pauses_and_destroys(tmp_path):
    page = (REPO / "docs" / "ursina.md").read_text(encoding="utf-8")
    game = re.search(r"```python\n(.*?)app\.run\(\)\n```", page, re.DOTALL)[1]
    program = tmp_path / "game.py"
    program.write_text(game + PLAY, encoding="utf-8")
    with xvfb() as display:
        result = python(program, cwd=tmp_path, DISPLAY=display)
    assert result.returncode == 0, result.stderr
    assert "FollowRigWarning" not in result.stderr
    seen = json.loads(result.stdout.splitlines()[-1])
    assert seen["gravity"] == pytest.approx([0, -9.81, 0])
    assert seen["crate"] == pytest.approx([0, 0.4, 0], abs=0.01)
    assert seen["lift"] == pytest.approx([1.716, 1.716], abs=0.05)
    assert seen["standing"] == pytest.approx([2, 1.6, 0], abs=0.25)
    assert seen["paused"][0] == seen["paused"][1]
    assert seen["slowed"] == pytest.approx(0.5, abs=0.01)
    assert seen["hit"]
    assert seen["bat"] == pytest.approx([0, 2.9, 0], abs=0.01)
    assert seen["destroyed"] == [1, 2, 1]
