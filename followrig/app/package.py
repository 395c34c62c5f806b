"""Where followrig's own data is: models, demos and shaders."""

import sys
from pathlib import Path

from panda3d.core import Filename

from followrig.base.errors import FollowRigError, nearest
from followrig.formats.files import as_path


def package_folder() -> Path:
    """In a game that `build_apps` has frozen, it is the folder "followrig" among its files."""
    if getattr(sys, "frozen", False):
        return as_path(Filename.expand_from("$MAIN_DIR")) / "followrig"
    return Path(__file__).resolve().parents[1]


def data_folder(name: str) -> Path:
    """demos/ or models/: inside the package in a wheel, and beside it in a clone."""
    package = package_folder()
    return package / name if (package / name).is_dir() else package.parent / name


def model_path(name: str) -> Path:
    """The path of a model that comes with followrig, such as "follow.glb"."""
    models = {path.name: path for path in data_folder("models").glob("*.gl*")}
    if not models:
        raise FollowRigError("followrig's models were not shipped: add them to package_data_dirs")
    if name not in models:
        raise FollowRigError(f"no model named {name!r}; nearest: {nearest(str(name), models)}")
    return models[name]
