"""Builds the compiled modules, all or none: with no compiler the package installs without them."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from Cython.Build import cythonize
from Cython.Compiler.Options import get_directive_defaults
from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from setuptools import Distribution, Extension
from setuptools.errors import BaseError, CCompilerError

DIRECTIVES = {"language_level": 3, "binding": False, "cpow": True, "auto_pickle": False}

UNCOLLECTED = ("base", "collision")
"""The folders whose compiled classes are hidden from Python's collector, since their small objects
come and go by the thousand. Those must make no reference cycles."""


class CompiledModules(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = TemporaryDirectory()
        root, scratch = Path(self.root), Path(self._scratch.name)
        try:
            built = _build(root, scratch)
        except (BaseError, CCompilerError) as error:
            self.app.display_warning(f"followrig is installed as plain Python: {error}")
            built = []
        if version == "editable":
            for old in (*root.glob("followrig/**/*.so"), *root.glob("followrig/**/*.pyd")):
                old.unlink()
            for name in built:
                shutil.copy(scratch / "lib" / name, root / name)
        elif built:
            build_data.update(pure_python=False, infer_tag=True)
            build_data["force_include"] |= {str(scratch / "lib" / n): str(n) for n in built}


def _sources(package: Path) -> list[Path]:
    """Each twin, and each Python module that has a `.pxd` file beside it."""
    typed = [path for path in package.rglob("*.py") if path.with_suffix(".pxd").exists()]
    return sorted([*package.rglob("*.pyx"), *typed])


def _build(root: Path, scratch: Path) -> list[Path]:
    """Returns each extension's place in the package."""
    package = shutil.copytree(root / "followrig", scratch / "followrig", dirs_exist_ok=True)
    get_directive_defaults().update(no_gc=False, freelist=0)  # or `cythonize` would refuse them
    first, *rest = _sources(package)
    built = [_compile(_translate(first, scratch), scratch)]  # With no compiler, this fails at once.
    # Cython is not safe in threads, so it goes on here while the compiler works beside it.
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        jobs = [pool.submit(_compile, _translate(source, scratch), scratch) for source in rest]
    return built + [job.result() for job in jobs]


def _translate(source: Path, scratch: Path) -> Extension:
    """To C."""
    checked = bool(os.environ.get("FOLLOWRIG_CHECKED"))
    extension = Extension(
        ".".join(source.relative_to(scratch).with_suffix("").parts),
        [str(source)],
        include_dirs=[np.get_include()],
        define_macros=[("FOLLOWRIG_CHECKED", str(int(checked)))],
        # Fused multiply-adds would round differently from one processor to another.
        extra_compile_args=[] if os.name == "nt" else ["-O2", "-g0", "-ffp-contract=off"],
    )
    if source.suffix == ".pyx":
        directives = {"cdivision": True}  # As in numpy, dividing by zero is no exception.
    else:
        # Cython ignores directives for classes in a `.pxd` file, so they are given for the module.
        directives = {"infer_types": True, "nonecheck": checked, "freelist": 64}
        directives["no_gc"] = source.relative_to(scratch).parts[1] in UNCOLLECTED
    return cythonize(
        extension,
        include_path=[str(scratch)],
        compiler_directives=DIRECTIVES | directives,
        quiet=True,
    )[0]


def _compile(extension: Extension, scratch: Path) -> Path:
    command = Distribution({"ext_modules": [extension]}).get_command_obj("build_ext")
    command.build_lib, command.build_temp = str(scratch / "lib"), str(scratch / "temp")
    command.ensure_finalized()
    command.run()
    library = Path(command.get_outputs()[0])
    if not library.name.startswith("_"):  # It is no twin. See `PREFIX` in base/compiled.py.
        library = library.rename(library.with_name(f"_c_{library.name}"))
    return library.relative_to(scratch / "lib")
