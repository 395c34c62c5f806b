"""The scenes that `followrig soak` plays."""

import math
from collections.abc import Callable
from itertools import product
from typing import Any

from panda3d.bullet import (
    BulletBoxShape,
    BulletHeightfieldShape,
    BulletShape,
    BulletSphereShape,
    Z_up,
)
from panda3d.core import NodePath, PNMImage

from followrig.app.demo.hero import DAZED, Hero
from followrig.app.package import model_path
from followrig.character.grapple.player import GrapplePlayer
from followrig.follow.drive import Drive
from followrig.follow.floating_follow import FloatingFollow
from followrig.joints.joint import Joint
from followrig.ragdoll.ragdoll import Ragdoll
from followrig.rig.rig import load_rig
from followrig.skeleton.actor_loader import load_actor
from followrig.skeleton.limbs.limbs import Limbs
from followrig.world.snapshots.rewind import Rewind
from followrig.world.trigger import Trigger
from followrig.world.world import World

ROUND = 7.0
"""Seconds in which the player runs, swings, crashes, and gets up."""


def follow() -> World:
    world = World()
    load_rig(world, model_path("follow.glb")).play(loop=True)
    return world


def everything() -> World:
    """The machines' yard, with a physical player who holds a ball, a sideshow on a heightfield, and
    time that runs back."""
    world = World()
    sideshow = _sideshow(world)
    yard = load_rig(world, model_path("machines.glb"))
    yard.play(loop=True)
    hero, start = Hero(world), (-4.0, -4.0, 0.0)
    player = GrapplePlayer(world, start, model=hero.actor)

    def knock_down(*details: object) -> None:
        hero.ragdoll.enabled = True
        hero.ragdoll.knock_down(DAZED)

    # Not `hero.animate`: Panda3D sums blended clips in the order of their addresses in memory,
    # so their last bit does not repeat.
    hero.actor.setControlEffect("idle", 0)
    hero.actor.setControlEffect("run", 1)
    hero.actor.loop("run")
    player.on_crashed.connect(knock_down)
    hand, model = (world.root.attach_new_node(name) for name in ("hand", "ball"))
    hand.reparent_to(player.body)
    hand.set_pos(0.8, 0, 0)
    model.set_pos(hand.get_pos(world.root))
    ball = world.add_body(model, shape=BulletSphereShape(0.15))
    held = FloatingFollow(world, ball, hand, Drive.preset("hand"), holder=player.body)
    zone = Trigger(world, world.root.attach_new_node("zone"), shape=BulletSphereShape(4))
    for event in (zone.on_entered, world.on_contact, held.on_hit):
        event.connect(lambda *details: None)
    rewind, rounds = Rewind(world, 1, interval=0.25), [0]

    def act(world: World) -> None:
        step = round(world.time * world.rate) % round(ROUND * world.rate)
        player.move((math.cos(world.time * 3), math.sin(world.time * 3), 0))
        player.crouch(40 <= step < 80)
        sideshow(step)
        if step == 0:
            player.teleport(start)
        elif step == 100:
            player.jump()
            player.fire(yard.body("Jib").get_pos(world.root))
        elif step == 250:
            player.release()
            player.velocity = (0, 0, -25)
        elif step == 600 and rounds[0] <= world.time // ROUND:
            rounds[0] += 1
            rewind.back(0.5)

    world.on_step.connect(act)
    return world


def _sideshow(world: World) -> Callable[[int], None]:
    """Crates that come and go on a belt, and a bystander with a pack, who is shoved and falls.

    Returns what to call after each step of a round.
    """
    place = world.root.attach_new_node("sideshow")
    place.set_x(100)

    def add(at: tuple[float, float, float], shape: BulletShape, mass: float) -> "NodePath[Any]":
        model = world.root.attach_new_node("sideshow")
        model.set_pos(place, at)
        return world.add_body(model, mass=mass, shape=shape)

    @world.spawner
    def crate(world: World) -> NodePath:
        return add((-4, 3, 1), BulletBoxShape((0.2, 0.2, 0.2)), 2)

    image = PNMImage(33, 33, 1, 65535)
    for x, y in product(range(33), repeat=2):
        image.set_gray(x, y, 0.5 + math.sin(x - 16) * math.sin(y - 16) / 2)
    add((0, 0, 0), BulletHeightfieldShape(image, 0.1, Z_up), 0)
    add((-3, 3, 0.3), BulletBoxShape((2, 0.5, 0.1)), 0).node().set_linear_velocity((2, 0, 0))
    actor = world.sync(load_actor(model_path("astronaut.glb")))
    actor.reparent_to(place)
    actor.loop("Idle")
    limbs = Limbs(world, actor)
    ragdoll = Ragdoll(world, limbs)
    Joint.fixed(
        world, add((0, 0.4, 1.1), BulletBoxShape((0.1, 0.1, 0.1)), 3), ragdoll.bodies["Chest"]
    )

    def act(step: int) -> None:
        if step % 140 == 0:
            for old in world.spawned("crate")[:-2]:
                world.despawn(old)
            limbs.look_at(world.spawn("crate"))
        if step == 0:
            actor.set_pos_hpr((0, 0, 0), (0, 0, 0))
            ragdoll.teleport()
        elif step in (30, 330):
            ragdoll.hit("Chest", (0, -100 if step == 30 else -300, 0))

    return act


SCENES = {"follow": follow, "everything": everything}
