"""Running a test under each of Panda3D's coordinate systems."""

from contextlib import contextmanager

import pytest
from panda3d.core import TransformState, load_prc_file_data, unload_prc_file

from followrig.base.axes import ALL_AXES

every_system = pytest.mark.parametrize("axes", ALL_AXES, ids=lambda axes: axes.name)


@contextmanager
def using(axes):
    """Make and finish with all Panda3D objects inside: their angles depend on the setting."""
    page = load_prc_file_data("", f"coordinate-system {axes.name}")
    forget_transforms()
    try:
        yield axes
    finally:
        unload_prc_file(page)
        forget_transforms()


def forget_transforms():
    TransformState.clear_cache()
    while TransformState.garbage_collect():
        pass
