"""A level's frame against the first release's, which is taken from the git history.

Each release plays in a process of its own, and they take turns, so that both see the same load.
"""

import os
import shutil
import statistics
import subprocess
import sys
from contextlib import closing
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import levels

COMMIT, BURST = "affb881", 30
ROOT = Path(__file__).parents[1]


def frame_ratio(level: str, *, plain: bool = False) -> float:
    with TemporaryDirectory() as folder:
        archive = Path(folder, "release.tar")
        subprocess.run(["git", "archive", "-o", archive, COMMIT], cwd=ROOT, check=True)
        shutil.unpack_archive(archive, folder)
        shutil.copytree(ROOT / "benchmarks", Path(folder, "benchmarks"), dirs_exist_ok=True)
        with _start(level, ROOT, plain) as ours, _start(level, Path(folder), plain) as first:
            turns = range(levels.FRAMES // BURST)
            return statistics.median(_burst(ours) / _burst(first) for _ in turns)


def _start(level: str, root: Path, plain: bool) -> subprocess.Popen[str]:
    settings = {"PYTHONPATH": str(root)} | ({"FOLLOWRIG_PLAIN": "1"} if plain else {})
    return subprocess.Popen(
        [sys.executable, "-m", "benchmarks.first_release", level],
        cwd=root,
        env=os.environ | settings,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def _burst(player: subprocess.Popen[str]) -> float:
    assert player.stdin and player.stdout
    print(file=player.stdin, flush=True)
    return float(player.stdout.readline())


if __name__ == "__main__":
    with closing(levels.play(getattr(levels, sys.argv[1]))) as frames:
        for _ in sys.stdin:
            print(sum(cost.frame for cost in islice(frames, BURST)), flush=True)
