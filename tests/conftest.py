import gc
import os
import zlib
from collections import defaultdict
from pathlib import Path

import pytest
from support.axes import forget_transforms


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Of a test that is marked `sweep(keep)`, all but `keep` of the cases are slow."""
    sweeps = defaultdict(list)
    for item in items:
        if item.get_closest_marker("sweep") and not item.get_closest_marker("slow"):
            sweeps[item.parent, item.originalname].append(item)
    for cases in sweeps.values():
        keep = cases[0].get_closest_marker("sweep").args[0]
        # Ordered by a hash, so that the sample varies in every parameter, and alike in every run.
        for item in sorted(cases, key=lambda item: zlib.crc32(item.name.encode()))[keep:]:
            item.add_marker(pytest.mark.slow)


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
