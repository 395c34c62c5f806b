"""One file gives the same scene under each of Panda3D's coordinate systems."""

import numpy as np
import pytest
from support.axes import every_system, using
from support.gltf_samples import sample
from support.optimisers import sign
from support.programs import run_source
from support.skinning import drawn_vertices
from support.wired import Scene

from followrig import JointTarget, World, load_actor, load_rig
from followrig.app import cli
from followrig.base.axes import BLENDER
from followrig.formats.reader import read_gltf
from followrig.meshes.solids import encloses, read_solids


def in_both(axes, look):
    """What `look` returns in Z-up and in `axes`."""
    wanted = look()
    with using(axes):
        return wanted, look()


@every_system
def test_clips_meshes_and_skins(axes, tmp_path):
    builder = sample()
    sheared = np.eye(4)
    sheared[:3] = [(1, 0.3, 0, 1), (0, 2, 0.5, 2), (0.2, 0, 3, 3)]
    builder.add_node("Sheared", matrix=sheared, mesh=0)
    builder.add_channel(0, 0, "rotation", [0, 2], [(0, 0, 0, 1), (0.2, 0.4, 0.4, 0.8)])
    path = builder.save(tmp_path / "a.glb")

    def look():
        with World() as world:
            rig, actor = load_rig(world, path), load_actor(path)
            rig.seek(0.75)
            actor.pose("Move", 0.75 * actor.getFrameRate("Move"))
            actor.update(force=True)
            matrices = [rig.target(name).matrix for name in rig.nodes]
            matrices += [JointTarget(actor, name).matrix for name in rig.nodes]
            columns = ("vertex", "normal")
            drawn = [drawn_vertices(m, c) for m in (rig.root, actor) for c in columns]
            return np.array(matrices), np.vstack(drawn)

    wanted, found = in_both(axes, look)
    assert found[0] == pytest.approx(BLENDER.to(axes).transform(wanted[0]), abs=1e-4)
    assert found[1] == pytest.approx(BLENDER.to(axes).vector(wanted[1]), abs=1e-4)


@every_system
def test_root_motion_turns_about_the_games_up(axes, tmp_path):
    scene = Scene()
    node = scene.move(scene.empty("Walker"), [0, 1], [(0, 0, 0), (3, 0, 1)])
    scene.turn(node, [0, 1], [0, 90])
    path = scene.save(tmp_path / "a.glb")
    with using(axes), World() as world:
        rig = load_rig(world, path)
        rig.play(loop=True, root_motion=True)
        rig.seek(2.5)
        found = axes.to(BLENDER).vector(rig.target("Walker").matrix.get_row3(3))
    assert found == pytest.approx((1.5, 3, 2.5), abs=1e-4)


@every_system
def test_solids_face_outward(axes, tmp_path):
    scene = Scene()
    scene.add_node(mesh=scene.add_box(center=(1, 2, 3)))
    with using(axes):
        solid = read_solids(read_gltf(scene.save(tmp_path / "a.glb")), [0])[0]
    assert encloses(solid, BLENDER.to(axes).vector((1, -3, 2)))


@every_system
def test_a_bake_writes_the_same_motion(axes, tmp_path):
    scene = Scene()
    arm = scene.turn(scene.empty("Arm", (0, 0, 2)), [0, 1], [0, 120])
    scene.box("Ram", (2, 1, 0), (1, 0.5, 0.2), parent=arm, mass=5, follow_target="self")
    scene.box("Crate", (-5, 1, 3), mass=1)
    source, output = scene.save(tmp_path / "a.glb"), tmp_path / "out.glb"

    def baked():
        assert cli.main(["bake", str(source), "-o", str(output), "--fps", "10"]) == 0
        document = read_gltf(output)
        with using(BLENDER), World() as world:
            rig = load_rig(world, output)
            rig.seek(0.9)
            return np.array([rig.target(name).matrix for name in document.names])

    wanted, found = in_both(axes, baked)
    assert wanted[2, 3, 2] < 0
    assert found == pytest.approx(wanted, abs=1e-3)


@pytest.mark.sweep(1)
@every_system
def test_the_software_renderer_draws_the_front_of_a_textured_sign(axes, tmp_path):
    sign().save(tmp_path / "sign.glb")
    source = f"""
        from panda3d.core import PNMImage, Vec3, load_prc_file_data
        load_prc_file_data("", '''coordinate-system {axes.name}
            load-display p3tinydisplay TinyOffscreenGraphicsPipe
            win-size 64 64
            audio-library-name null''')
        from direct.showbase.ShowBase import ShowBase
        from followrig import World, load_rig
        base = ShowBase(windowType="offscreen")
        rig = load_rig(World(base.render), "sign.glb")
        rig.seek(0.25)
        base.cam.set_pos(Vec3.back() * 6)
        base.graphicsEngine.render_frame()
        image = PNMImage()
        base.win.get_screenshot(image)
        print(*(image.get_xel_val(x, y)[c] for x, y in ((50, 20), (50, 44)) for c in range(3)))
    """
    colors = list(map(int, run_source(source, tmp_path).split()))
    assert colors == pytest.approx([200, 40, 40, 40, 40, 200], abs=10)
