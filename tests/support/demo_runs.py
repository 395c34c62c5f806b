"""Plays each demo's scene with no window, and hashes how every body moved.

`python tests/support/demo_runs.py` prints the hashes. A change that should alter no motion
leaves them as they were, on one machine.
"""

import hashlib
import runpy
from pathlib import Path

from panda3d.core import ClockObject, LPoint3f, LVector3f

DEMOS = Path(__file__).resolve().parents[2] / "demos"
SECONDS = {
    "follow": 8,
    "crowd": 1.5,
    "ragdoll": 9,
    "rope": 17,
    "grapple": 20,
    "grapple2d": 20,
    "hands": 9,
    "machines": 14,
}
FRAME = 1 / 50  # not a whole number of steps


def trajectory_hash(name, seconds=None, each_step=None):
    demo = runpy.run_path(str(DEMOS / f"{name}.py"))
    digest, clock = hashlib.sha256(), ClockObject.get_global_clock()

    def note(world):
        for body in world.bullet.get_rigid_bodies():
            state = body.get_transform()
            digest.update(repr((*state.get_pos(), *state.get_quat())).encode())

    mode, clock.mode = clock.mode, ClockObject.M_slave
    clock.frame_time = 0
    try:
        scene = demo["Scene"]()
        with scene.world as world:
            if "Pilot" in demo:
                demo["Pilot"](scene)
            tour = demo["tour"](scene) if "tour" in demo else iter(())
            if each_step:
                world.on_step.connect(each_step)
            for frame in range(round((seconds or SECONDS[name]) / FRAME)):
                clock.frame_time += FRAME
                clock.frame_count += 1
                if name == "ragdoll" and frame in (40, 45, 50):
                    scene.throw(scene.actor.get_pos() + LPoint3f(0, -3, 1.3), LVector3f(0, 1, 0))
                next(tour, None)
                getattr(scene, "advance", world.advance)(FRAME)
                note(world)
    finally:
        clock.mode = mode
    return digest.hexdigest()[:16]


if __name__ == "__main__":
    for path in sorted(DEMOS.glob("[!_]*.py")):
        print(f"{path.stem:<10} {trajectory_hash(path.stem)}")
