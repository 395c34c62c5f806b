"""The demos' scenes, played with no window: a frame's cost, against Bullet's own share of it."""

import runpy
import time
from collections.abc import Iterator
from unittest.mock import patch

import numpy as np
from panda3d.core import ClockObject

from benchmarks.levels import DT, FRAMES, WARM_UP
from benchmarks.timing import Timed, timed_bullet
from followrig.app.package import data_folder


def over_bullet(name: str) -> Timed:
    demo = runpy.run_path(str(data_folder("demos") / f"{name}.py"))
    bullet, clock = timed_bullet(), ClockObject.get_global_clock()
    clock.mode = ClockObject.M_slave
    with patch("followrig.world.simulation.make_bullet_world", return_value=bullet):
        scene = demo["Scene"]()
    costs = []
    with scene.world as world:
        if "Pilot" in demo:
            demo["Pilot"](scene)
        tour: Iterator[None] = demo["tour"](scene) if "tour" in demo else iter(())
        for _ in range(WARM_UP + FRAMES):
            clock.frame_time += DT
            clock.frame_count += 1
            next(tour, None)
            bullet.seconds, start = 0.0, time.process_time()
            getattr(scene, "advance", world.advance)(DT)
            costs.append((time.process_time() - start, bullet.seconds))
    frame, own = np.mean(costs[WARM_UP:], axis=0)
    return Timed(frame / own, frame)
