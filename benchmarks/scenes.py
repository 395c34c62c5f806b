"""The scenes that are timed: boxes that fly a turning figure-eight, 6 m by 4 m in 4 s."""

import math
from collections.abc import Callable
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from panda3d.bullet import BulletBoxShape, BulletRigidBodyNode
from panda3d.core import LPoint3f, LQuaternionf, NodePath, TransformState

from followrig import ClassicDrive, Drive, FloatingFollow, World, load_rig
from followrig.formats.builder import GltfBuilder

H = 1 / 120
SPACING = 2.0
Step = Callable[[], object]

folder = TemporaryDirectory()


def eight(time: float) -> tuple[LPoint3f, LQuaternionf]:
    phase = time * math.pi / 2
    place = LPoint3f(3 * math.sin(phase), 2 * math.sin(2 * phase), 0)
    return place, LQuaternionf(math.cos(phase / 2), 0, 0, math.sin(phase / 2))


def home(index: int) -> LPoint3f:
    """Places on a grid. Layers of four share a rig, so rigs at different times never meet."""
    return LPoint3f(index % 4 * SPACING + index // 400 * 20, 0, index // 4 % 100 * SPACING)


@cache
def clip_file(count: int, *, keys: int = 97, still: bool = False) -> Path:
    """`count` Empties, each with position and rotation keys of its own."""
    builder = GltfBuilder()
    clip, times = builder.add_clip("Fly"), np.linspace(0, 4, keys)
    places, turns = (np.array(part) for part in zip(*map(eight, times * (not still)), strict=True))
    for index in range(count):
        node = builder.add_node(f"T{index}")
        x, y, z = (places + np.array(home(index))).T
        builder.add_channel(clip, node, "translation", times, np.stack([x, z, -y], 1))
        builder.add_channel(clip, node, "rotation", times, turns[:, [1, 3, 2, 0]])
    return builder.save(Path(folder.name) / f"{count}-{keys}-{still}.glb")


def add_boxes(world: World, count: int, first: int = 0) -> "list[NodePath[BulletRigidBodyNode]]":
    bodies = []
    for index in range(first, first + count):
        model = world.root.attach_new_node("box")
        model.set_pos(home(index))
        bodies.append(world.add_body(model, shape=BulletBoxShape((0.2, 0.2, 0.2))))
    return bodies


def drift(bodies: "list[NodePath[BulletRigidBodyNode]]") -> None:
    """Set bodies going at the figure-eight's mean speed and spin, with nothing to drive them."""
    for body in bodies:
        body.node().set_gravity((0, 0, 0))
        body.node().set_linear_velocity((3.2, 3.8, 0))
        body.node().set_angular_velocity((0, 0, math.pi / 2))
        body.node().set_deactivation_enabled(False)


def bullet_step(world: World) -> None:
    world.bullet.do_physics(H, 0)
    TransformState.garbage_collect()


def bare(count: int) -> Step:
    world = World()
    drift(add_boxes(world, count))
    return lambda: bullet_step(world)


def one_rig(
    count: int, drive: Drive | ClassicDrive | None = None, *, keys: int = 97, still: bool = False
) -> World:
    world = World()
    rig = load_rig(world, clip_file(count, keys=keys, still=still), visuals=False)
    for index, body in enumerate(add_boxes(world, count)):
        FloatingFollow(world, body, rig.target(index), drive)
    rig.play(loop=True)
    return world


def lift() -> World:
    """One follower that carries a crate up and down."""
    builder, times, world = GltfBuilder(), np.linspace(0, 4, 97), World()
    keys = np.outer(1 - np.cos(times * math.pi / 2), (0, 1, 0))
    builder.add_channel(builder.add_clip("Lift"), builder.add_node("T"), "translation", times, keys)
    rig = load_rig(world, builder.save(Path(folder.name) / "lift.glb"), visuals=False)
    deck, crate = add_boxes(world, 2)
    crate.set_pos(0, 0, 0.4)
    FloatingFollow(world, deck, rig.target(0))
    rig.play(loop=True)
    return world


def many_rigs(count: int) -> World:
    world = World()
    for first in range(0, count, 4):
        rig = load_rig(world, clip_file(4), visuals=False)
        rig.root.set_pos(home(first))
        rig.play(loop=True)
        rig.seek(first * 0.618 % 4)
        for index, body in enumerate(add_boxes(world, 4, first)):
            FloatingFollow(world, body, rig.target(index)).teleport()
    return world


def node_paths(count: int) -> tuple[World, Step]:
    """Also gives what moves the targets: that is the game's work, and is not timed."""
    world = World()
    targets = [world.root.attach_new_node("target") for _ in range(count)]
    homes = list(map(home, range(count)))

    def move(ahead: float = H) -> None:
        place, turn = eight(world.time + ahead)
        for target, start in zip(targets, homes, strict=True):
            target.set_pos_quat(start + place, turn)
        TransformState.garbage_collect()

    move(0)
    for body, target in zip(add_boxes(world, count), targets, strict=True):
        FloatingFollow(world, body, target)
    return world, move


def churning(world: World) -> Step:
    """A step in which one follower is removed and another is added."""
    followers = list(world.followers)

    def step() -> None:
        old = followers.pop(0)
        body, target = old.body, old.target
        assert target is not None
        old.remove()
        followers.append(FloatingFollow(world, body, target))
        world.step()

    return step
