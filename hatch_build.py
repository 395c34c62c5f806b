"""Builds the compiled twins, all or none: with no compiler the package installs without them."""

import os
import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from Cython.Build import cythonize
from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from setuptools import Distribution, Extension
from setuptools.errors import BaseError, CCompilerError

SCALAR = {"base/vectors.py": "_vectors.pyx", "kernel/drive_motor.py": "_drive_motor.pxi"}
"""Modules whose annotations are all that Cython needs: each is its own twin, or part of one."""

IN_C = {
    r"^from followrig.base.compiled import COMPILED": "",
    r"^from math import": "cimport cython\nfrom libc.math cimport",
    r"^Triple = .*": "ctypedef (double, double, double) Triple",
    r"^Column = .*": "ctypedef double* Column",
    r"^(\w+): float =": r"cdef double \1 =",
    r"^(\w+): int =": r"cdef Py_ssize_t \1 =",
    r": int\b": ": cython.Py_ssize_t",
    r"^class ": r"@cython.final\n@cython.freelist(32)\ncdef class ",
    r'__slots__ = \("x", "y", "z"\)': "cdef readonly double x, y, z",
    r'__slots__ = \("least_inertia", .*': (
        "cdef readonly double least_inertia\n    cdef readonly tuple offset\n"
        "    cdef readonly list most, softness, speed, trim, within"
    ),
    r"^( +self\.\w+): list\[float\] =": r"\1 =",
    r"^def (?=_|effort)": r"@cython.cfunc\ndef ",
    r"(?<!cfunc\n)^def (?=\w+\((?!\*))": r"@cython.ccall\ndef ",
}
"""Patterns in a scalar module, and what Cython is given in their place."""

DIRECTIVES = {"language_level": 3, "binding": False, "cpow": True}


class CompiledTwins(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = TemporaryDirectory()
        root, scratch = Path(self.root), Path(self._scratch.name)
        try:
            built = _build(root, scratch)
        except (BaseError, CCompilerError) as error:
            self.app.display_warning(f"followrig is installed as plain Python: {error}")
            built = []
        if version == "editable":
            for old in (*root.glob("followrig/**/_*.so"), *root.glob("followrig/**/_*.pyd")):
                old.unlink()
            for name in built:
                shutil.copy(scratch / "lib" / name, root / name)
        elif built:
            build_data.update(pure_python=False, infer_tag=True)
            build_data["force_include"] |= {str(scratch / "lib" / n): str(n) for n in built}


def as_twin(source: str) -> str:
    """A scalar module in Cython's terms, and less its import of its twin."""
    for python, c in IN_C.items():
        source = re.sub(python, c, source, flags=re.MULTILINE)
    return source.partition("\nif COMPILED:")[0]


def _build(root: Path, scratch: Path) -> list[Path]:
    """Gives each extension's place in the package."""
    package = shutil.copytree(root / "followrig", scratch / "followrig")
    for module, name in SCALAR.items():
        source = as_twin((package / module).read_text(encoding="utf-8"))
        (package / module).with_name(name).write_text(source, encoding="utf-8")
    checked = bool(os.environ.get("FOLLOWRIG_CHECKED"))
    extensions = []
    for source in sorted(package.rglob("_*.pyx")):
        scalar = not (root / source.relative_to(scratch)).exists()
        extension = Extension(
            ".".join(source.relative_to(scratch).with_suffix("").parts),
            [str(source)],
            include_dirs=[np.get_include()],
            define_macros=[("FOLLOWRIG_CHECKED", str(int(checked)))],
            # Fused multiply-adds would round differently from one processor to another.
            extra_compile_args=[] if os.name == "nt" else ["-O2", "-g0", "-ffp-contract=off"],
        )
        # As in numpy, a twin's division by zero is no exception.
        directives = DIRECTIVES | {"cdivision": not scalar, "infer_types": scalar or None}
        extensions += cythonize(
            extension, include_path=[str(scratch)], compiler_directives=directives, quiet=True
        )
    command = Distribution({"ext_modules": extensions}).get_command_obj("build_ext")
    command.build_lib, command.build_temp = str(scratch / "lib"), str(scratch / "temp")
    command.parallel = os.cpu_count()
    command.ensure_finalized()
    command.run()
    return [Path(path).relative_to(scratch / "lib") for path in command.get_outputs()]
