"""Times pieces of work side by side, so that their ratio survives a busy machine."""

import gc
import statistics
import time
from collections.abc import Callable
from typing import NamedTuple

from panda3d.bullet import BulletWorld
from panda3d.core import TransformState, load_prc_file_data, unload_prc_file

Work = Callable[[], object]

SECONDS = 3.0
"""Of processor time for each ratio."""


class Timed(NamedTuple):
    """A ratio, and the processor time of the work that is its numerator."""

    ratio: float
    seconds: float


def ratio(work: Work, baseline: Work, *, burst: int = 8, prepare: Work | None = None) -> float:
    """The median of work / baseline over alternating bursts. `prepare` is not timed."""

    def cost(call: Work, before: Work | None) -> float:
        total = 0.0
        for repeat in range(-2, burst):  # The first two warm the caches.
            if before:
                before()
            start = time.process_time()
            call()
            total += (time.process_time() - start) * (repeat >= 0)
        return total

    gc.collect()
    while TransformState.garbage_collect():
        pass
    ratios, end = list[float](), time.process_time() + SECONDS
    while len(ratios) < 5 or time.process_time() < end:
        ratios.append(cost(work, prepare) / cost(baseline, None))
    return statistics.median(ratios)


class TimedBullet(BulletWorld):
    seconds = 0.0

    def do_physics(self, dt: float, max_substeps: int = 1, stepsize: float = 1 / 60) -> int:
        start = time.process_time()
        steps = super().do_physics(dt, max_substeps, stepsize)
        self.seconds += time.process_time() - start
        return steps


def timed_bullet() -> TimedBullet:
    """With the settings that a World gives its own."""
    page = load_prc_file_data("", "bullet-solver-iterations 50\nbullet-split-impulse true")
    bullet = TimedBullet()
    unload_prc_file(page)
    return bullet
