import pytest
from support.blender import KINDS, started


@pytest.fixture(scope="session", params=KINDS)
def running_blender(request, tmp_path_factory):
    with started(request.param, tmp_path_factory.mktemp(request.param)) as blender:
        yield blender


@pytest.fixture
def blender(running_blender, tmp_path):
    """With an empty `scene` of 48 frames, and `glb`, a path to export to."""
    running_blender.run(
        """
        bpy.ops.wm.read_homefile(use_empty=True)
        scene, objects = bpy.context.scene, bpy.data.objects
        scene.frame_end = 48
        preferences = bpy.context.preferences.addons["followrig_blender"].preferences
        preferences.program = ""
        """,
        glb=tmp_path / "scene.glb",
        folder=tmp_path,
    )
    return running_blender
