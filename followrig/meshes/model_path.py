"""Finds a model as Panda3D's own loader would."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from panda3d.core import Filename, get_model_path

from followrig.formats.files import as_path


def find_model(path: Any) -> Path:
    """The path itself or, if it is relative and leads nowhere, where the model-path has it."""
    given = as_path(path)
    with suppress(OSError, ValueError):  # The reader words these.
        if not given.is_absolute() and not given.exists():
            found = get_model_path().find_file(Filename.from_os_specific(str(given)))
            if not found.empty():
                return as_path(found)
    return given
