"""Twenty characters that walk up a slope with their feet planted, against twenty ragdolls."""

import math
from collections.abc import Callable

from direct.actor.Actor import Actor
from panda3d.bullet import BulletBoxShape

from benchmarks.timing import Work, ratio
from followrig import Limbs, Ragdoll, World, load_actor, model_path

COUNT, DT, SLOPE = 20, 1 / 60, 20


def walking(make: Callable[[World, Actor], object], degrees: float) -> Work:
    """One frame of two steps: the drivers are moved and read, and every visible joint is posed."""
    world, rise = World(), math.tan(math.radians(degrees))
    floor = world.root.attach_new_node("floor")
    floor.set_p(-degrees)
    floor.set_z(floor, -0.5)
    world.add_body(floor, mass=0, shape=BulletBoxShape((60, 60, 0.5)))
    actors = [world.sync(load_actor(model_path("astronaut.glb"))) for _ in range(COUNT)]
    for number, actor in enumerate(actors):
        actor.reparent_to(world.root)
        actor.set_pos(number * 2, 0, 0)
        actor.pose("Walk", 12 * number)
        actor.loop("Walk", restart=False)
        make(world, actor)

    def frame() -> None:
        for actor in actors:
            actor.set_pos(actor, 0, -DT, rise * DT)
        world.advance(DT)

    for _ in range(30):
        frame()
    return frame


def measure() -> float:
    """The ragdolls walk on the level, where their feet do not drag."""
    return ratio(walking(Limbs, SLOPE), walking(Ragdoll, 0))


if __name__ == "__main__":
    print(f"{measure():.2f} x as many ragdolls")
