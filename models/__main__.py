"""Remakes the models: `python -m models [NAME ...]`.

Every script in this folder that has a `build()` makes the .glb file of its own name.
"""

import importlib
import sys
from pathlib import Path

folder = Path(__file__).parent
for name in sys.argv[1:] or sorted(script.stem for script in folder.glob("[!_]*.py")):
    module = importlib.import_module(f"{__package__}.{name}")
    if hasattr(module, "build"):
        path = module.build().save(folder / f"{name}.glb")
        print(f"{path.name}: {path.stat().st_size / 1000:.0f} kB")
