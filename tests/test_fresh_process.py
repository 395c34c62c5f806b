"""Each command, collider and extra as a user first meets it: in a new process, with an empty
cache, Panda3D's default config and a time limit. Other tests inherit state that hides hangs."""

import os
import subprocess
import sys

import pytest
from support.khr import PhysicsScene
from support.optimisers import SAMPLES
from support.programs import environment
from support.wired import Scene

from followrig import model_path
from followrig.app import cli
from followrig.app.demo.runner import demos
from followrig.rig.plan.schema import PROPERTIES

TIME_LIMIT = 120  # seconds: only a hang takes this long
COLLIDERS = next(row.choices for row in PROPERTIES if row.key == "collider")
LIFT = model_path("lift.glb")
QUICK = ("--seconds", 0.1, "--size", "160x90")
COMMANDS = {
    "demo": (*QUICK, "--screenshot", "made.png"),
    "view": (LIFT, *QUICK, "--record", "made.gif"),
    "check": (LIFT, "--seconds", 0.1, "--plot", "made.png"),
    "bake": (LIFT, "--seconds", 0.1, "-o", "made.glb"),
    "addon": ("-o", "made.zip"),
    "soak": ("--seconds", 1, "--cycles", 1),
}


@pytest.fixture
def fresh(tmp_path):
    """Runs Python with some arguments, which must succeed, and gives what it printed."""

    def run(*arguments):
        folders = {f"XDG_{kind}_HOME": str(tmp_path / kind) for kind in ("CACHE", "CONFIG", "DATA")}
        variables = environment(**folders, PYTHONWARNINGS="error::UserWarning")
        result = subprocess.run(
            [sys.executable, *map(str, arguments)],
            cwd=tmp_path,
            env={k: v for k, v in variables.items() if not k.startswith(("PANDA_PRC", "PRC_"))},
            capture_output=True,
            text=True,
            timeout=TIME_LIMIT,
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run


def groove(scene):
    """The mesh of a block 2 m wide and 1 m high, with a V down to half its height."""
    outline = [(-1, 0), (1, 0), (1, 1), (0, 0.5), (-1, 1)]
    cap = [(3, 4, 0), (3, 0, 1), (3, 1, 2)]
    faces = cap + [(c + 5, b + 5, a + 5) for a, b, c in cap]
    for a, b in zip(range(5), (1, 2, 3, 4, 0), strict=True):
        faces += [(a, a + 5, b), (b, a + 5, b + 5)]
    points = [(x, y, z) for z in (1, -1) for x, y in outline]
    return scene.add_mesh(points, [corner for face in faces for corner in face])


HEIGHT = """
from followrig import World, load_rig
with World() as world:
    load_rig(world, "groove.glb")
    world.step()
    hit = world.bullet.ray_test_closest((0.1, 0, 5), (0.1, 0, -5))
    print(hit.get_hit_pos().z)
"""


@pytest.mark.sweep(1)
@pytest.mark.parametrize("command", cli.COMMANDS)
def test_a_command(fresh, tmp_path, command):
    printed = fresh("-m", "followrig", command, *COMMANDS[command])
    assert printed
    assert command == "soak" or (tmp_path / COMMANDS[command][-1]).stat().st_size


@pytest.mark.slow
@pytest.mark.parametrize("demo", demos())
def test_a_demo(fresh, demo):
    assert "Saved" in fresh("-m", "followrig", "demo", demo, *QUICK)


@pytest.mark.sweep(2)
@pytest.mark.parametrize("collider", [kind for kind in COLLIDERS if kind != "none"])
def test_a_collider(fresh, tmp_path, collider):
    scene = Scene()
    extras = {"mass": 0 if collider == "mesh" else 5, "collider": collider}
    scene.add_node("Groove", mesh=groove(scene), extras=extras)
    scene.save(tmp_path / "groove.glb")
    height = float(fresh("-c", HEIGHT))
    if collider in ("concave", "mesh"):
        assert height == pytest.approx(0.55, abs=0.07)
    else:
        assert height > 0.95


def test_a_moving_mesh_of_khr_is_cut_once_and_kept_in_the_cache(fresh, tmp_path):
    scene = PhysicsScene()
    collider = {"geometry": {"mesh": groove(scene)}}
    scene.physics(scene.empty("Groove"), collider=collider, motion={"mass": 5})
    scene.save(tmp_path / "groove.glb")
    height = float(fresh("-c", HEIGHT))
    assert height == pytest.approx(0.55, abs=0.07)
    assert float(fresh("-c", f"import sys; sys.modules['coacd'] = None{HEIGHT}")) == height


@pytest.mark.sweep(1)
@pytest.mark.parametrize("compression", ["draco", "meshopt"])
def test_a_compressed_file_with_a_webp_texture(fresh, compression):
    source = (
        "import sys; from followrig import World, load_rig\n"
        "print(load_rig(World(), sys.argv[1]).root.find_all_textures()[0].get_x_size())"
    )
    assert fresh("-c", source, SAMPLES / f"sign_{compression}.glb") == "16\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    "load",
    [
        "load_actor(model_path('astronaut.glb'))",
        "Ragdoll(World(), load_actor(model_path('astronaut.glb')))",
        f"load_rig(World(), {os.fspath(SAMPLES / 'sign_draco.glb')!r})",
    ],
    ids=["actor", "ragdoll", "textured rig"],
)
def test_a_program_with_no_window_goes_on_to_load_an_egg_and_ends_cleanly(fresh, load):
    egg = (
        "from direct.actor.Actor import Actor; print(Actor('models/panda-model').getNumChildren())"
    )
    assert int(fresh("-c", f"from followrig import *\n{load}\n{egg}")) > 0
