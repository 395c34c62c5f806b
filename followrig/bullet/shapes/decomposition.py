"""Cuts a concave mesh into convex pieces with CoACD, and keeps them on disk."""

import contextlib
import hashlib
import zipfile
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from tempfile import NamedTemporaryFile

import numpy as np
from panda3d.core import ConfigVariableFilename, Filename

from followrig.base.errors import FollowRigError
from followrig.base.extra import meshes_extra
from followrig.base.spatial import Array
from followrig.base.text import printable
from followrig.bullet.shapes.geometry import Geometry, joined
from followrig.bullet.shapes.hulls import convex_hull, is_convex
from followrig.bullet.shapes.islands import GRID, facing, islands, welded

VERSION = 1
"""The version of the cached files and of the settings that made them. It is in their names."""

MAX_PARTS = 64
"""A mesh that has more separate parts than this is cut as a whole."""

_SETTINGS = {"threshold": 0.05, "mcts_nodes": 10, "mcts_iterations": 40, "mcts_max_depth": 2}
_BAR_STEPS = 20
_BAR_DELAY = 1.0
"""Seconds before the progress bar is shown."""


def convex_pieces(geometry: Geometry, name: str) -> list[Geometry]:
    """Convex solids that make up a mesh. Its separate convex parts are kept as they are."""
    if is_convex(geometry):
        return [geometry]
    convex: list[Geometry] = []
    concave: list[Geometry] = []
    for part in _separate_parts(geometry):
        (convex if is_convex(part) else concave).append(part)
    hulls = map(convex_hull, _cached_cut(joined(concave), name) if concave else ())
    if not (pieces := convex + [hull for hull in hulls if hull]):
        raise FollowRigError(f"the model {name} cannot be cut into convex pieces: use 'hull'")
    return pieces


def _separate_parts(geometry: Geometry) -> list[Geometry]:
    """A mesh's separate solids. With an open part it is not split, as others may close that."""
    parts = islands(geometry, MAX_PARTS)
    return parts if parts and all(map(facing, parts)) else [geometry]


def _cached_cut(geometry: Geometry, name: str) -> list[Array]:
    """The points of each convex piece, from the cache if they are there."""
    points, triangles = welded(geometry)
    triangles = triangles[(triangles != np.roll(triangles, 1, 1)).all(1)]
    digest = hashlib.sha256(np.concatenate([points, triangles]).astype("<i4").tobytes())
    path = _folder() / f"pieces-{VERSION}-{digest.hexdigest()[:32]}.npz"
    if not (pieces := _read(path)):
        pieces = _cut(Geometry(points / GRID, triangles), name)
        _write(path, pieces)
    low, size = geometry.points.min(0), np.ptp(geometry.points, axis=0).max()
    return [low + piece * size for piece in pieces]


def _cut(geometry: Geometry, name: str) -> list[Array]:
    with meshes_extra(f"the model {name} has the shape 'concave'"):
        import coacd
        from tqdm import tqdm
    coacd.set_log_level("error")
    mesh = coacd.Mesh(geometry.points, geometry.triangles)
    # CoACD does not say how far it has got, so the bar goes round until it is done.
    layout = "Cutting {desc} into convex pieces, once |{bar:20}| {elapsed}"
    bar = tqdm(
        desc=printable(name),
        total=_BAR_STEPS,
        bar_format=layout,
        delay=_BAR_DELAY,
        miniters=0,
        disable=None,
    )
    with ThreadPoolExecutor(1) as pool, bar:
        work = pool.submit(coacd.run_coacd, mesh, seed=0, **_SETTINGS)
        while wait([work], 0.25).not_done:
            bar.update(1 if bar.n < _BAR_STEPS else -bar.n)
        bar.n = _BAR_STEPS
    # CoACD's threads return the pieces in no fixed order, so they are sorted.
    return sorted((points for points, _ in work.result() if len(points)), key=np.ndarray.tolist)


def _folder() -> Path:
    """The cache is in Panda3D's model cache, or else in the user's folder for application data."""
    # The default must be given. Without one Panda3D logs a warning while it holds the lock on
    # all filename variables, and the log's first use waits for that same lock.
    cache = ConfigVariableFilename("model-cache-dir", Filename()).get_value()
    folder = Filename.get_user_appdata_directory() if cache.empty() else cache
    return Path(folder.to_os_specific()) / "followrig"


def _read(path: Path) -> list[Array]:
    """The cached pieces. A missing or damaged file gives none, and so is made again."""
    try:
        with np.load(path) as stored:
            return list(stored.values())
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        return []


def _write(path: Path, pieces: list[Array]) -> None:
    with contextlib.suppress(OSError):  # With no place to write, the work is done each time.
        path.parent.mkdir(parents=True, exist_ok=True)
        with NamedTemporaryFile(dir=path.parent, delete=False) as file:
            np.savez(file, *pieces)
        Path(file.name).replace(path)
