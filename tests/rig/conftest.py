import pytest

from followrig import load_rig


@pytest.fixture
def load(world, tmp_path):
    return lambda scene, **options: load_rig(world, scene.save(tmp_path / "scene.glb"), **options)
