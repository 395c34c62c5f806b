"""The manual's game, with real Ursina in a real window. CI runs these with 7 and with 8."""

import importlib.util
import json
import re

import pytest
from support.programs import REPO, python
from support.wired import Scene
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

LOOK = """
import json, numpy as np
from ursina import AmbientLight, DirectionalLight, Entity, Ursina, camera, destroy, scene
from followrig import Ragdoll, World, load_actor, load_rig, model_path

app = Ursina(development_mode=False, fullscreen=False, size=(320, 240))
camera.position = (0, 1, -5)
DirectionalLight(rotation=(40, 30, 0), shadows=False)
AmbientLight(color=(0.4, 0.4, 0.4, 1))


def actor(world, parent):
    astronaut = load_actor(model_path("astronaut.glb"))
    astronaut.reparent_to(parent)
    return astronaut


def ragdoll(world, parent):
    Ragdoll(world, actor(world, parent))


def rig(world, parent):
    load_rig(world, model_path("astronaut.glb")).root.reparent_to(parent)


def rig_with_bodies(world, parent):
    load_rig(world, "orange.glb")


seen = {}
for make in (actor, ragdoll, rig, rig_with_bodies):
    parent = Entity()
    with World(parent) as world:
        make(world, parent)
        world.step()
        app.step(), app.step()
        pixels = np.frombuffer(app.win.get_screenshot().get_ram_image_as("RGB"), np.uint8)
    red, green, _ = pixels.reshape(-1, 3).T.astype(int)
    seen[make.__name__] = int((red > green + 60).sum())
    destroy(parent)
print(json.dumps(seen))
"""

FAMILY = """
from ursina import Entity, Ursina, destroy, scene
from followrig import Ragdoll, World, load_actor, model_path

app = Ursina(window_type="none")
world, counts = World(scene), []
ursinas_own = len(scene.find_all_matches("**/+GeomNode;+s"))
old_level, level = Entity(), Entity()
room = Entity(parent=old_level)
cart = Entity(parent=room, model="cube")
crate = Entity(parent=cart, model="cube", y=3)
for entity in (crate, cart, Entity(model="cube", x=5)):
    world.add_body(entity, mass=1)
astronaut = load_actor(model_path("astronaut.glb"))
platform = Entity(parent=room, model="cube", x=9)
world.add_body(platform, mass=0)
astronaut.reparent_to(Entity(parent=platform, y=1))
parts = len(Ragdoll(world, astronaut).bodies)
room.parent, room.enabled = level, False
for entity in (old_level, level):
    destroy(entity)
    world.step()
    counts.append(world.bullet.get_num_rigid_bodies())
meshes = len(scene.find_all_matches("**/+GeomNode;+s")) - ursinas_own
print([counts[0] - parts, counts[1], meshes])
"""

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("ursina"), reason="needs Ursina")


def last_printed(source, folder):
    (folder / "game.py").write_text(source, encoding="utf-8")
    with xvfb() as display:
        result = python("game.py", cwd=folder, DISPLAY=display)
    assert result.returncode == 0, result.stderr
    assert "FollowRigWarning" not in result.stderr
    return json.loads(result.stdout.splitlines()[-1])


def test_models_keep_their_colours_under_an_entity(tmp_path):
    scene = Scene()
    scene.box("Crate", (0, 0, 1), mass=1)
    scene.json["materials"] = [{"pbrMetallicRoughness": {"baseColorFactor": [1, 0.3, 0, 1]}}]
    scene.json["meshes"][0]["primitives"][0]["material"] = 0
    scene.save(tmp_path / "orange.glb")
    orange_pixels = last_printed(LOOK, tmp_path)
    assert min(orange_pixels.values()) > 500, orange_pixels


def test_destroy_takes_the_bodies_of_all_that_is_under_the_entity_by_then(tmp_path):
    assert last_printed(FAMILY, tmp_path) == [4, 1, 1]


@pytest.mark.slow
def test_the_game_plays_pauses_and_destroys(tmp_path):
    page = (REPO / "docs" / "ursina.md").read_text(encoding="utf-8")
    game = re.search(r"```python\n(.*?)app\.run\(\)\n```", page, re.DOTALL)[1]
    seen = last_printed(game + PLAY, tmp_path)
    assert seen["gravity"] == pytest.approx([0, -9.81, 0])
    assert seen["crate"] == pytest.approx([0, 0.4, 0], abs=0.01)
    assert seen["lift"] == pytest.approx([1.716, 1.716], abs=0.05)
    assert seen["standing"] == pytest.approx([2, 1.6, 0], abs=0.25)
    assert seen["paused"][0] == seen["paused"][1]
    assert seen["slowed"] == pytest.approx(0.5, abs=0.01)
    assert seen["hit"]
    assert seen["bat"] == pytest.approx([0, 2.9, 0], abs=0.01)
    assert seen["destroyed"] == [1, 2, 1]
