"""Each figure that the toolkit is held to."""

import gc
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from benchmarks import demos, levels, limbs, meshes, ragdolls, scenes, snapshots, spring_bones
from benchmarks.timing import Timed, ratio
from followrig import FloatingFollow, World, load_rig


@dataclass(frozen=True)
class Figure:
    work: str
    measure: Callable[[], float | Timed]
    at_most: float
    unit: str = "x bare"


def clips(count: int) -> float:
    return ratio(scenes.one_rig(count).step, scenes.bare(count))


def rigs() -> float:
    return ratio(scenes.many_rigs(1000).step, scenes.bare(1000))


def node_paths() -> float:
    world, move = scenes.node_paths(1000)
    return ratio(world.step, scenes.bare(1000), prepare=move)


def smoothed() -> float:
    return ratio(partial(scenes.one_rig(1000).advance, 1 / 60), scenes.bare(1000)) / 2


def single() -> float:
    world = scenes.one_rig(1)
    scenes.drift(scenes.add_boxes(world, 99, first=4))
    return ratio(world.step, scenes.bare(100), burst=256)


def single_in_contact() -> float:
    world = scenes.lift()
    scenes.drift(scenes.add_boxes(world, 98, first=4))
    return ratio(world.step, scenes.bare(100), burst=256)


def resting() -> float:
    world = scenes.one_rig(1000, still=True)
    for _ in range(240):
        world.step()
    return ratio(world.step, scenes.one_rig(1000).step)


def churn() -> float:
    world = scenes.one_rig(1000)
    return ratio(scenes.churning(world), world.step)


def memory() -> float:
    """kB a follower that Python and numpy hold for a running scene with next to no keys."""
    path = scenes.clip_file(10_000, keys=2)
    tracemalloc.start()
    world = World()
    rig = load_rig(world, path, visuals=False)
    for index, body in enumerate(scenes.add_boxes(world, 10_000)):
        FloatingFollow(world, body, rig.target(index))
    rig.play(loop=True)
    for _ in range(10):
        world.advance(1 / 60)
    gc.collect()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return held / 10_000 / 1000


def set_up() -> float:
    """The cost a node of loading, adding bodies and followers, and the first step."""

    def seconds(count: int) -> float:
        scenes.clip_file(count, keys=50, still=False)
        start = time.process_time()
        scenes.one_rig(count, keys=50).step()
        return (time.process_time() - start) / count

    return seconds(10_000) / seconds(1000)


def level_figures(name: str, over_bullet: float) -> dict[str, Figure]:
    level = getattr(levels, name)
    cost, worst = partial(levels.over_bullet, level), partial(levels.worst_frame, level)
    return {
        name: Figure(f"advance(1/60), a {name} level", cost, over_bullet, "x Bullet"),
        f"{name}-worst": Figure("  its worst frame", worst, 2, "x median"),
        f"{name}-mesh": Figure(
            "  on a mesh floor", partial(levels.mesh_over_box, level), 1.5, "x on a box"
        ),
    }


def demo_figure(name: str, at_most: float) -> Figure:
    measure = partial(demos.over_bullet, name)
    return Figure(f"advance(1/60), the {name} demo", measure, at_most, "x Bullet")


def sliding_figure(ground: str, side: float, height: float) -> Figure:
    return Figure(f"50 boxes slide on {ground}", partial(meshes.sliding, side, height), 4)


FIGURES = {
    **level_figures("small", 3.5),
    **level_figures("large", 2.8),
    "machines": demo_figure("machines", 3.5),
    "hands": demo_figure("hands", 4.5),
    "ragdoll": demo_figure("ragdoll", 4.5),
    "flat": sliding_figure("200,000 flat triangles", 0.3, 0),
    "hills": sliding_figure("200,000 hilly triangles", 0.3, 0.1),
    "fine": sliding_figure("hilly triangles of 3 cm", 0.03, 0.003),
    "clips": Figure("step(), 1,000 clip-driven followers", partial(clips, 1000), 1.6),
    "clips10k": Figure("step(), 10,000 clip-driven followers", partial(clips, 10_000), 1.4),
    "rigs": Figure("the 1,000 as 250 rigs, each at its own time", rigs, 2.2),
    "paths": Figure("1,000 NodePath targets", node_paths, 2.5),
    "smoothed": Figure("advance(1/60), 1,000 smoothed models", smoothed, 2.5),
    "single": Figure("1 follower among 100 bodies", single, 1.5),
    "contact": Figure("1 follower in contact among 100 bodies", single_in_contact, 1.8),
    "resting": Figure("1,000 resting on still targets", resting, 0.2, "x moving"),
    "ragdolls": Figure("20 walking ragdolls, skins posed", ragdolls.measure, 1.6, "x Bullet"),
    "limbs": Figure("20 characters with limbs, on a slope", limbs.measure, 0.5, "x 20 ragdolls"),
    "stumbling": Figure("20 stumbling ragdolls", ragdolls.stumbling, 2.0, "x pinned"),
    "springs": Figure(
        "20 characters with 30 spring bones each", spring_bones.measure, 1.0, "x 5 ragdolls"
    ),
    "snapshot": Figure("a snapshot of the large level", snapshots.taking, 5, "x a step"),
    "restore": Figure("restoring it", snapshots.restoring, 5, "x a step"),
    "bytes": Figure("its bytes", snapshots.size, 500, "a body"),
    "churn": Figure("adding and removing one each step", churn, 1.2, "x steady"),
    "memory": Figure("memory of our own", memory, 4.0, "kB each"),
    "setup": Figure("set-up a node: 10,000 nodes, 1,000,000 keys", set_up, 1.5, "x at 1,000"),
}
