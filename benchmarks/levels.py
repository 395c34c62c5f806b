"""Two levels such as games have: a whole frame's cost, against Bullet's own share of it."""

import math
import random
import time
from collections.abc import Callable, Generator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from panda3d.bullet import BulletBoxShape
from panda3d.core import ClockObject, NodePath

from benchmarks.meshes import ground
from benchmarks.timing import Timed, timed_bullet
from followrig import (
    FloatingFollow,
    GrapplePlayer,
    Ragdoll,
    RagdollSetup,
    Tether,
    Walker,
    World,
    load_actor,
    load_rig,
    model_path,
)
from followrig.formats.builder import GltfBuilder

FRAMES, WARM_UP, DT = 480, 120, 1 / 60

Script = Callable[[int], object]
"""What the game does before a frame, given its number."""

Level = Callable[[World, str], list[Script]]


class Cost(NamedTuple):
    """Seconds of processor time."""

    frame: float
    bullet: float


def _box(world: World, at: Any, half: Any, mass: float) -> "NodePath[Any]":
    model = world.root.attach_new_node("box")
    model.set_pos(at)
    return world.add_body(model, mass=mass, shape=BulletBoxShape(half))


def _followers(world: World, folder: str, kinds: list[str]) -> None:
    builder, times = GltfBuilder(), np.linspace(0, 4, 97)
    clip, wave = builder.add_clip("Move"), 1 - np.cos(times * math.pi / 2)
    for number, kind in enumerate(kinds):
        x, z = 4.0 * (number % 10) - 18, -10.0 - 6 * (number // 10)  # in glTF's axes
        sway = {"flying": (1, 0.5, 0.5), "carrying": (0, 1, 0), "blocked": (0, 0, 1)}.get(
            kind, (0, 0, 0)
        )
        keys = np.array([x, 1.5, z]) + np.outer(wave + 0.5 * (kind == "blocked"), sway)
        builder.add_channel(clip, builder.add_node(str(number)), "translation", times, keys)
    rig = load_rig(world, builder.save(Path(folder, "level.glb")), visuals=False)
    for number, kind in enumerate(kinds):
        x, y = 4.0 * (number % 10) - 18, 10.0 + 6 * (number // 10)
        FloatingFollow(world, _box(world, (x, y, 1.5), (0.8, 0.8, 0.1), 50), rig.target(number))
        if kind == "carrying":
            _box(world, (x + 0.2, y, 1.85), (0.25, 0.25, 0.25), 20)
        elif kind == "blocked":
            _box(world, (x, y - 1, 1.5), (1.5, 0.2, 1.5), 0)
    rig.play(loop=True)


def _props(world: World, count: int, kicked: int) -> Script:
    props = [
        _box(world, (2 * (i % 10) - 9, -12 - 2 * (i // 10), 0.25), (0.25,) * 3, 5)
        for i in range(count)
    ]

    dice = random.Random(1)

    def kick(frame: int) -> None:
        for prop in dice.sample(props, kicked) if frame % 30 == 0 else ():
            prop.node().set_active(True)
            prop.node().apply_impulse((math.cos(frame), math.sin(frame), 10), (0.05, 0, 0))

    return kick


def floor(world: World, *, mesh: bool = False) -> None:
    """120 m square. As a mesh it is 28,800 triangles."""
    if mesh:
        world.add_body(world.root.attach_new_node("floor"), mass=0, shape=ground(1, 0, 120))
    else:
        _box(world, (0, 0, -0.5), (60, 60, 0.5), 0)


def small(world: World, folder: str) -> list[Script]:
    _followers(world, folder, ["carrying"] + ["flying"] * 4)
    walker = Walker(world)

    def run(frame: int) -> None:
        walker.move((math.cos(frame / 30), math.sin(frame / 30), 0))
        if frame % 90 == 0:
            walker.jump()

    return [run, _props(world, 20, 1)]


def large(world: World, folder: str) -> list[Script]:
    kinds = ["flying"] * 16 + ["carrying"] * 8 + ["blocked"] * 6 + ["resting"] * 10
    _followers(world, folder, kinds)
    actors = [load_actor(model_path("astronaut.glb")) for _ in range(3)]
    setup, ragdolls = RagdollSetup.fit(actors[0]), []
    for number, actor in enumerate(actors):
        actor.reparent_to(world.root)
        actor.set_pos(30 + 3 * number, 0, 0)
        actor.loop("Walk")
        ragdolls.append(Ragdoll(world, actor, setup))
    _box(world, (-30, 0, 15), (1, 1, 0.5), 0)
    player = GrapplePlayer(world, (-36, 0, 8))
    player.fire((-30, 0, 15))
    for x in (0, 6):
        Tether(world, _box(world, (x + 2, -5, 4), (0.25,) * 3, 5), (x, -5, 7))

    def act(frame: int) -> None:
        for actor in actors:
            actor.set_y(actor, -DT)
        if frame % 120 == 0:
            ragdolls[0].hit("Chest", (15, 0, 0))

    return [act, _props(world, 100, 3)]


def play(level: Level, *, mesh: bool = False) -> Generator[Cost, None, None]:
    """Each frame's cost, after the warm-up."""
    bullet, clock = timed_bullet(), ClockObject.get_global_clock()
    clock.mode = ClockObject.M_slave
    with World(bullet=bullet, gravity=(0, 0, -9.81)) as world, TemporaryDirectory() as folder:
        floor(world, mesh=mesh)
        scripts = level(world, folder)
        for frame in range(-WARM_UP, FRAMES):
            clock.frame_time += DT
            for script in scripts:
                script(frame)
            bullet.seconds, start = 0.0, time.process_time()
            world.advance(DT)
            if frame >= 0:
                yield Cost(time.process_time() - start, bullet.seconds)


def over_bullet(level: Level) -> Timed:
    frame, bullet = np.mean(list(play(level)), axis=0)
    return Timed(frame / bullet, frame)


def mesh_over_box(level: Level) -> Timed:
    """The two floors take turns, twice, and the quicker run of each counts."""
    runs = [[np.mean(list(play(level, mesh=m)), axis=0)[0] for m in (False, True)] for _ in (1, 2)]
    box, mesh = np.min(runs, axis=0)
    return Timed(mesh / box, mesh)


def worst_frame(level: Level) -> float:
    """The frame that only one in a hundred exceeds, over the median."""
    worst, median = np.percentile([cost.frame for cost in play(level)], (99, 50))
    return float(worst / median)
