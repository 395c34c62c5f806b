import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared_gltf():
    """The folder of real glTF files with known answers."""
    folder = os.environ.get("FOLLOWRIG_GLTF")
    if not folder:
        pytest.skip("set FOLLOWRIG_GLTF to the folder of reference glTF files")
    return Path(folder).resolve()


@pytest.fixture
def world():
    from followrig import World

    with World() as world:
        yield world
