"""Twenty ragdolls: a frame of walking against Bullet's share, and stumbling against pinned."""

import statistics
import time

from panda3d.bullet import BulletBoxShape
from panda3d.core import ClockObject

from benchmarks.timing import timed_bullet
from followrig import Ragdoll, RagdollSetup, World, load_actor, model_path

COUNT, FRAMES, WARM_UP, DT = 20, 240, 30, 1 / 60


def frame_costs() -> tuple[float, float]:
    """Seconds of processor time in a frame: all of it, and inside Bullet's step.

    The frame moves the drivers, reads them, takes two steps and poses every visible joint.
    """
    bullet = timed_bullet()
    clock = ClockObject.get_global_clock()
    mode, clock.mode = clock.mode, ClockObject.M_slave
    try:
        with World(bullet=bullet, gravity=(0, 0, -9.81)) as world:
            floor = world.root.attach_new_node("floor")
            floor.set_z(-0.5)
            world.add_body(floor, mass=0, shape=BulletBoxShape((50, 50, 0.5)))
            actors = [load_actor(model_path("astronaut.glb")) for _ in range(COUNT)]
            setup = RagdollSetup.fit(actors[0])
            for number, actor in enumerate(actors):
                actor.reparent_to(world.root)
                actor.set_pos(number % 5 * 2, number // 5 * 2, 0)
                actor.loop("Walk")
                clock.frame_time += 1 / COUNT  # each at its own point in the stride
                Ragdoll(world, actor, setup)
            start = 0.0
            for frame in range(-WARM_UP, FRAMES):
                if frame == 0:
                    start, bullet.seconds = time.process_time(), 0.0
                clock.frame_time += DT
                for actor in actors:
                    actor.set_y(actor, -DT)
                world.advance(DT)
            return (time.process_time() - start) / FRAMES, bullet.seconds / FRAMES
    finally:
        clock.mode = mode


def measure() -> float:
    whole, bullet = frame_costs()
    return whole / bullet


def stumbling() -> float:
    """The first second after all are shoved at 2 m/s, against the same second with no shove."""
    with World() as world:
        floor = world.root.attach_new_node("floor")
        floor.set_z(-0.5)
        world.add_body(floor, mass=0, shape=BulletBoxShape((50, 50, 0.5)))
        ragdolls = []
        for number in range(COUNT):
            actor = world.sync(load_actor(model_path("astronaut.glb")))
            actor.reparent_to(world.root)
            actor.set_pos_hpr((number % 5 * 3, number // 5 * 3, 0), (360 * number / COUNT, 0, 0))
            actor.loop("Idle")
            ragdolls.append(Ragdoll(world, actor, mass=70))
        for _ in range(WARM_UP):
            world.advance(DT)
        standing = world.snapshot()

        def cost(speed: float) -> float:
            world.restore(standing)
            for ragdoll in ragdolls if speed else ():
                ragdoll.hit("Chest", (70 * speed, 0, 0))
            start = time.process_time()
            for _ in range(round(1 / DT)):
                world.advance(DT)
            return time.process_time() - start

        return statistics.median(cost(2) / cost(0) for _ in range(3))


if __name__ == "__main__":
    whole, bullet = frame_costs()
    print(f"{whole * 1000:.2f} ms a frame, {bullet * 1000:.2f} in Bullet: {whole / bullet:.2f} x")
