"""Where followrig's own data is: models, demos and shaders."""

import sys
from pathlib import Path

from panda3d.core import Filename

from followrig.formats.files import as_path


def package_folder() -> Path:
    """In a game that `build_apps` has frozen, it is the folder "followrig" among its files."""
    if getattr(sys, "frozen", False):
        return as_path(Filename.expand_from("$MAIN_DIR")) / "followrig"
    return Path(__file__).resolve().parents[1]
