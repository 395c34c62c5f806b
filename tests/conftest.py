import gc
import os
from pathlib import Path

import pytest
from support.axes import forget_transforms


def pytest_collection_finish():
    gc.collect()
    gc.freeze()  # so that a collection before each test is quick


def pytest_runtest_setup():
    """Panda3D shares nearly equal transforms, so one test's leftovers would nudge the next."""
    gc.collect()
    forget_transforms()


@pytest.fixture(scope="session")
def shared_gltf():
    """The folder of real glTF files with known answers."""
    folder = os.environ.get("FOLLOWRIG_GLTF")
    if not folder:
        pytest.skip("set FOLLOWRIG_GLTF to the folder of reference glTF files")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def shared_physics():
    """The folder of public files that carry physics."""
    folder = os.environ.get("FOLLOWRIG_PHYSICS")
    if not folder:
        pytest.skip("set FOLLOWRIG_PHYSICS to the folder that holds khr/, omi/ and vrm/")
    return Path(folder).resolve()


@pytest.fixture
def world():
    from followrig import World

    with World() as world:
        yield world
