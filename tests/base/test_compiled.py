"""The compiled twins give what plain Python gives, and refuse arrays that do not fit."""

import os
import shutil

import numpy as np
import pytest
from panda3d.bullet import get_bullet_version
from support import both_ways
from support.programs import REPO, followrig, python

from followrig.base import spatial
from followrig.base.compiled import COMPILED
from followrig.bullet import transfer
from followrig.follow.law import drive_law
from followrig.follow.law.drive_table import HEIGHT, Features, Rows

compiled = pytest.mark.skipif(not COMPILED, reason="needs the compiled part")


@compiled
def test_both_ways_give_the_same_motion(tmp_path):
    paths = os.pathsep.join(map(str, (REPO, REPO / "tests")))
    arguments = "-m", "support.both_ways", tmp_path / "plain.npz"
    result = python(*arguments, FOLLOWRIG_PLAIN="1", PYTHONPATH=paths)
    assert result.returncode == 0, result.stderr
    plain = np.load(tmp_path / "plain.npz")
    gaps = {name: np.abs(own - plain[name]) for name, own in both_ways.results().items()}
    assert gaps.pop("maths").max() < 1e-6
    # The two read a pose with different rounding, which a heavy load's tremble then magnifies.
    contacts = gaps.pop("contacts")
    assert contacts[:20].max() < 1e-4
    assert contacts.max() < 2e-3
    assert max(gap.max() for gap in gaps.values()) < 1e-4


def test_the_version_says_which_is_in_use():
    version = followrig("--version").stdout
    assert ("compiled)" in version) == COMPILED
    assert f"Bullet {get_bullet_version() / 100:.2f}" in version
    assert "plain Python)" in followrig("--version", FOLLOWRIG_PLAIN="1").stdout


def compiled_modules():
    """As dotted names. A twin goes by the name of the module that imports it."""
    files = [*REPO.glob("followrig/**/*.pyx"), *REPO.glob("followrig/**/[!_]*.pxd")]
    parts = (path.relative_to(REPO).with_name(path.stem.lstrip("_")).parts for path in files)
    return {".".join(names) for names in parts}


def test_every_compiled_module_is_loaded_first():
    lines = (REPO / "followrig" / "_loading.py").read_text(encoding="utf-8").splitlines()
    listed = {
        line.split()[1].replace("._c_", ".")
        for line in lines
        if line.startswith("    import followrig")
    }
    assert listed == compiled_modules()
    assert sum("._c_" in line for line in lines) == len([*REPO.glob("followrig/**/[!_]*.pxd")])


@pytest.mark.sweep(1)
@compiled
@pytest.mark.parametrize("damaged", ["_c_vectors", "_transfer", "_tracking"])
def test_a_compiled_module_that_cannot_load_leaves_all_as_plain_python(damaged, tmp_path):
    package = shutil.copytree(REPO / "followrig", tmp_path / "followrig")
    (library,) = (path for path in package.rglob(f"{damaged}.*.*") if path.suffix != ".pyc")
    library.write_bytes(b"not a library")
    program = (
        "import sys, followrig; followrig.World().step()\n"
        "print({m.__file__[-3:] for n, m in sys.modules.items() if n.startswith('followrig')})"
    )
    result = python("-c", program, cwd=tmp_path, PYTHONPATH=str(tmp_path))
    assert result.stdout.strip() == "{'.py'}", result.stderr
    assert result.stderr.count("runs as plain Python") == 1


@compiled
def test_arrays_of_any_wrong_shape_or_type_are_refused_or_handled():
    """A build with FOLLOWRIG_CHECKED aborts here if an index ever leaves its array."""
    random, rows = np.random.default_rng(0), Rows(np.ones((HEIGHT, 3)))
    pairs = spatial.dot, spatial.cross, spatial.to_world, spatial.compose, spatial.turned
    pairs += spatial.within, spatial.relative, spatial.moved
    pairs += spatial.displacement, lambda a, b: transfer.write_poses(a)
    pairs += (lambda a, b: drive_law.solve(rows, Features(rows), a, b, a, None, None, 0.01),)
    outcomes = set()
    for _ in range(3000):
        shapes = (random.choice([0, 1, 2, 3, 3, 3, 4, 4], random.integers(5)) for _ in range(2))
        a, b = (np.ones(shape, random.choice(["f8", "f8", "f4", "i1"])) for shape in shapes)
        try:
            pairs[random.integers(len(pairs))](a, b)
            outcomes.add("handled")
        except (TypeError, ValueError):
            outcomes.add("refused")
    assert outcomes == {"handled", "refused"}
