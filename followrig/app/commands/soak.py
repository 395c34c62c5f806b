"""`followrig soak`: checks on this machine that long runs neither leak nor wander."""

import argparse
import hashlib
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from panda3d.core import RenderState, TransformState

from followrig.app.commands.soak_scenes import SCENES
from followrig.app.console import positive
from followrig.world.world import World

MAX_GROWTH = 10.0
"""MB"""

WARM_UP = 20
"""Seconds of the scene, or cycles, that fill the caches before memory is first measured."""

REPEATED = 20.0
"""Seconds of the scene that are compared between processes."""

_IN_A_NEW_PROCESS = "from followrig.app.commands.soak import fingerprint; print(fingerprint{})"


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "soak",
        help="check that long runs leak no memory and repeat exactly",
        description=__doc__,
        epilog="example: followrig soak --seconds 60 --cycles 50",
    )
    add = parser.add_argument
    add("--seconds", type=positive, default=3600, help="of the scene (default: an hour)")
    add("--cycles", type=positive, default=1000, help="of loading and closing it (default: 1000)")
    add("--scene", choices=SCENES, default="follow", help="`everything` uses every feature")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    seconds, cycles = max(round(arguments.seconds), 1), max(round(arguments.cycles), 1)
    scene = arguments.scene
    with SCENES[scene]() as world:
        grown = _growth(lambda: _play(world, 1), seconds)
    results = [_tell(f"{seconds} s of the scene {scene!r}", *grown)]
    grown = _growth(lambda: _cycle(scene), cycles)
    results.append(_tell(f"{cycles} cycles of load and close", *grown))

    span = min(seconds, REPEATED)
    home = str(Path(__file__).resolve().parents[3])
    paths = os.pathsep.join(filter(None, [home, os.environ.get("PYTHONPATH")]))
    other = subprocess.run(
        [sys.executable, "-c", _IN_A_NEW_PROCESS.format((span, scene))],
        capture_output=True,
        text=True,
        env=os.environ | {"PYTHONPATH": paths},
    )
    same = other.stdout.strip() == fingerprint(span, scene)
    outcome = "the same, bit for bit" if same else f"different {other.stderr[-200:]}".strip()
    results.append(_tell(f"{span:g} s again in a new process", same, outcome))
    return int(not all(results))


def fingerprint(seconds: float, scene: str = "follow") -> str:
    """A hash of every body's pose at every step of the scene."""
    digest = hashlib.sha256()

    def note(world: World) -> None:
        for body in world.bullet.get_rigid_bodies():
            state = body.get_transform()
            digest.update(repr((*state.get_pos(), *state.get_quat())).encode())

    with SCENES[scene]() as world:
        world.on_step.connect(note)
        _play(world, seconds)
    return digest.hexdigest()


def _play(world: World, seconds: float) -> None:
    for _ in range(round(seconds * 60)):
        world.advance(1 / 60)


def _cycle(scene: str) -> None:
    with SCENES[scene]() as world:
        _play(world, 0.05)


def _growth(work: Callable[[], None], repeats: int) -> tuple[bool, str]:
    for _ in range(min(WARM_UP, 2 * repeats)):
        work()
    before = _memory()
    if before is None:
        return True, "skipped: this system does not tell a process's memory"
    for _ in range(repeats):
        work()
    grown = (_memory() or 0.0) - before
    return grown < MAX_GROWTH, f"memory grew by {grown:.1f} MB (limit {MAX_GROWTH:g})"


def _memory() -> float | None:
    """MB that this process holds: resident on Linux, and at its peak on macOS."""
    RenderState.garbage_collect()
    TransformState.garbage_collect()
    if sys.platform == "linux":
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 1e6
    elif sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    else:
        return None


def _tell(what: str, passed: bool, outcome: str) -> bool:
    print(f"{'ok  ' if passed else 'FAIL'} {what}: {outcome}", flush=True)
    return passed
