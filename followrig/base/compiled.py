"""Whether the compiled part is in use, and how to do without it.

Modules are compiled in two ways. One with a `.pxd` file beside it is compiled as it stands, and
Python imports the result in its place. A numpy kernel `x.py` has a *twin*, `_x.pyx`, and ends by
importing the twin's functions over its own.
"""

import os
import sys
from collections.abc import Sequence
from importlib.machinery import FileFinder, ModuleSpec, SourceFileLoader
from importlib.util import find_spec

COMPILED = find_spec("followrig.base._spatial") is not None


class _SourceFinder:
    """Finds followrig's modules as Python source, passing over compiled ones of the same name."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        if not (path and name.startswith("followrig.")):
            return None
        return FileFinder(path[0], (SourceFileLoader, [".py"])).find_spec(name)


def use_plain_python() -> None:
    """Have every module that is imported from now on run as plain Python."""
    global COMPILED
    COMPILED = False
    sys.meta_path.insert(0, _SourceFinder())


if COMPILED and os.environ.get("FOLLOWRIG_PLAIN"):
    use_plain_python()
