"""The tutorial, in real Blender."""

import shutil
import subprocess

import pytest
from support.programs import REPO
from support.scenes import run
from support.wired import where

from followrig import load_rig
from followrig.app import cli

pytestmark = pytest.mark.skipif(not shutil.which("blender"), reason="needs Blender")


def blender(*arguments):
    command = ["blender", "--background", "--factory-startup", "--python-exit-code", "1"]
    result = subprocess.run([*command, *arguments], capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def tutorial(path, *options):
    blender("--python", REPO / "docs/blender/door.py", "--", path, *options)
    return path


def test_the_door_opens_shoves_the_crate_and_closes(world, tmp_path):
    rig = load_rig(world, tutorial(tmp_path / "door.glb"))
    door = rig.followers["Door"]
    rig.play()
    assert run(world, 2.5, lambda: door.error).max() < 0.01
    assert rig.body("Door").get_h() == pytest.approx(100, abs=0.1)
    run(world, 3)
    assert rig.body("Door").get_h() == pytest.approx(0, abs=0.1)
    crate = where(rig, "Crate")
    assert crate[0] < 0

    assert cli.main(["bake", str(tmp_path / "door.glb"), "-o", str(tmp_path / "baked.glb")]) == 0
    script = (
        "import bpy, numpy\n"
        "vars(numpy).setdefault('bool', bool)\n"  # Blender 3.4's importer predates numpy 1.24.
        f"bpy.ops.import_scene.gltf(filepath={str(tmp_path / 'baked.glb')!r})\n"
        "bpy.context.scene.frame_set(121)\n"
        "print('crate at', *bpy.data.objects['Crate'].matrix_world.translation)"
    )
    printed = blender("--python-expr", script).partition("crate at")[2].split()[:3]
    assert list(map(float, printed)) == pytest.approx(crate, abs=1e-3)


def test_a_dial_lets_go_of_the_door(world, tmp_path):
    rig = load_rig(world, tutorial(tmp_path / "door.glb", "--dial"))
    rig.play()
    strengths = run(world, 3, lambda: rig.followers["Door"].strength)
    assert (strengths[:299] == 1).all()
    assert (strengths[306:] == 0).all()
