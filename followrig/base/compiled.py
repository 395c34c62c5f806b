"""Whether the compiled part is in use.

A module with a compiled twin ends by importing the twin's functions over its own. The twin of
`x.py` is `_x`, built from `_x.pyx`, or from `x.py` itself where that is plain scalar code.
"""

import os


def _usable() -> bool:
    try:
        import followrig.base._spatial  # type: ignore  # noqa: F401
    except ImportError:
        return False
    return not os.environ.get("FOLLOWRIG_PLAIN")


COMPILED = _usable()
