"""Which of a rig's meshes are shown."""

import pytest
from support.wired import Scene

from followrig import FollowRigWarning, load_actor, load_rig
from followrig.app import cli

VISIBILITY = "KHR_node_visibility"


def shown(root):
    meshes = root.find_all_matches("**/+GeomNode")
    return sorted(mesh.get_parent().name for mesh in meshes if not mesh.is_hidden())


@pytest.fixture
def blinking(tmp_path):
    """Lamp is hidden at rest and from 1 s to 2 s, and with it Bulb, which is a body."""
    scene = Scene()
    scene.box("Post", (9, 0, 0))
    lamp = scene.box("Lamp")
    scene.box("Bulb", (3, 0, 0), parent=lamp, mass=1)
    scene.json["nodes"][lamp]["extensions"] = {VISIBILITY: {"visible": False}}
    scene.json["extensionsUsed"] = [VISIBILITY]
    path = f"extensions/{VISIBILITY}/visible"
    scene.add_channel(scene.add_clip(), lamp, path, [0, 1, 2], [1, 0, 1], "STEP", pointer=True)
    scene.json["animations"][0]["samplers"][0]["output"] = scene.add_accessor([1, 0, 1], "u1")
    return scene.save(tmp_path / "a.glb")


@pytest.mark.parametrize("baked", [False, True])
def test_visibility_hides_a_branch_at_rest_and_by_its_keys(world, blinking, baked):
    path = blinking.with_name("out.glb") if baked else blinking
    assert not baked or cli.main(["bake", str(blinking), "-o", str(path), "--fps", "5"]) == 0
    rig = load_rig(world, path)
    seen = [shown(world.root)]
    rig.play()
    for _ in range(3):
        for _ in range(42):
            world.advance(1 / 60)
        seen.append(shown(world.root))
    assert seen == [["Post"], ["Bulb", "Lamp", "Post"]] * 2


def test_a_targets_mesh_stays_hidden_in_a_baked_file(world, tmp_path):
    scene = Scene()
    ghost = scene.move(scene.box("Ghost"), [0, 1], [(0, 0, 0), (1, 0, 0)])
    scene.box("Flag", (0, 0, 3), parent=ghost)
    scene.box("Chaser", mass=1, follow_target="Ghost")
    source, output = scene.save(tmp_path / "a.glb"), tmp_path / "out.glb"
    assert cli.main(["bake", str(source), "-o", str(output), "--fps", "5"]) == 0
    for path in (source, output):
        rig = load_rig(world, path)
        assert shown(world.root) == ["Chaser", "Flag"]
        rig.close()


def test_an_actor_takes_the_visibility_at_rest_and_says_so(blinking):
    for _ in range(2):
        with pytest.warns(FollowRigWarning, match=VISIBILITY):
            assert shown(load_actor(blinking)) == ["Post"]
