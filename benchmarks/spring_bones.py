"""Twenty characters with thirty spring bones each, against five ragdolls."""

import math
import tempfile
from collections.abc import Callable
from pathlib import Path

from direct.actor.Actor import Actor
from panda3d.bullet import BulletBoxShape

from benchmarks.timing import Work, ratio
from followrig import Ragdoll, SpringBones, World, load_actor, model_path
from models import astronaut

CHAINS, BONES, DT = 6, 5, 1 / 60
ROOTS = [f"Hair{chain}.0" for chain in range(CHAINS)]


def haired(folder: Path) -> Path:
    """The astronaut, with chains that hang from the back of its helmet and rest on its pack."""
    model = astronaut.build()
    head = next(i for i, node in enumerate(model.builder.json["nodes"]) if node["name"] == "Head")
    for chain in range(CHAINS):
        angle = math.pi * (chain + 1) / (CHAINS + 1)
        node, at = head, (0.3 * math.cos(angle), 0.3 * math.sin(angle), 0.25)
        for bone in range(BONES):
            node, at = model.node(f"Hair{chain}.{bone}", None, at, parent=node), (0, 0, -0.06)
        model.node(f"Hair{chain}.end", None, at, parent=node)
    return model.save(folder / "haired.glb")


def walking(path: Path, count: int, make: Callable[[World, Actor], object]) -> Work:
    """One frame of two steps: the drivers are moved and read, and every visible joint is posed."""
    world = World()
    floor = world.root.attach_new_node("floor")
    floor.set_z(-0.5)
    world.add_body(floor, mass=0, shape=BulletBoxShape((200, 200, 0.5)))
    actors = [world.sync(load_actor(path)) for _ in range(count)]
    for number, actor in enumerate(actors):
        actor.reparent_to(world.root)
        actor.set_pos(number % 5 * 2, number // 5 * 2, 0)
        actor.pose("Walk", 12 * number)
        actor.loop("Walk", restart=False)
        make(world, actor)

    def frame() -> None:
        for actor in actors:
            actor.set_y(actor, -DT)
        world.advance(DT)

    for _ in range(30):
        frame()
    return frame


def scenes() -> tuple[Work, Work]:
    with tempfile.TemporaryDirectory() as folder:
        springs = walking(haired(Path(folder)), 20, lambda w, actor: SpringBones(w, actor, *ROOTS))
    return springs, walking(model_path("astronaut.glb"), 5, Ragdoll)


def measure() -> float:
    return ratio(*scenes())


if __name__ == "__main__":
    print(f"{measure():.2f} x five ragdolls")
