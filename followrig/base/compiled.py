"""Whether the compiled part is in use, and how it is found.

Modules are compiled in two ways. One with a `.pxd` file beside it is compiled as it stands, and is
imported in place of its source. A numpy kernel `x.py` has a *twin*, `_x.pyx`, and ends by importing
the twin's functions over its own.
"""

import os
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import FrozenImporter, ModuleSpec, PathFinder
from importlib.util import find_spec, spec_from_file_location
from pathlib import Path

PREFIX = "_c_"
"""The library of `x.py` is named `_c_x`. Of two modules with one name, Panda3D's `build_apps` would
ship only the source."""

COMPILED = not os.environ.get("FOLLOWRIG_PLAIN") and bool(find_spec("followrig.base._spatial"))


class _LibraryFinder:
    """Imports a module from its library, if it has one. Importing `_c_x` imports `x`."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        if not name.startswith("followrig."):
            return None
        package, _, module = name.rpartition(".")
        if module.startswith(PREFIX):
            import_module(f"{package}.{module.removeprefix(PREFIX)}")
            return ModuleSpec(name, None, is_package=True)
        library = _library(f"{package}.{PREFIX}{module}", path)
        return None if library is None else spec_from_file_location(name, library)


def _library(name: str, path: Sequence[str] | None) -> str | Path | None:
    if not FrozenImporter.find_spec(name):
        found = PathFinder.find_spec(name, path or ())
        return found.origin if found else None
    # `build_apps` puts libraries beside the program, or on macOS in the first folder of the path.
    file = name + (".pyd" if os.name == "nt" else ".so")
    places = (Path(folder, file) for folder in (str(Path(sys.executable).parent), *sys.path[:1]))
    return next(filter(Path.exists, places), None)


_FINDER = _LibraryFinder()


def use_plain_python() -> None:
    """Have every module that is imported from now on run as plain Python."""
    global COMPILED
    COMPILED = False
    sys.meta_path.remove(_FINDER)


if COMPILED:
    sys.meta_path.insert(0, _FINDER)
