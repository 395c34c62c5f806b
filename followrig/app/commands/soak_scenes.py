"""The scenes that `followrig soak` plays."""

import math

from panda3d.bullet import BulletSphereShape

from followrig.app.demo.hero import DAZED, Hero
from followrig.app.package import model_path
from followrig.character.grapple.player import GrapplePlayer
from followrig.follow.drive import Drive
from followrig.follow.floating_follow import FloatingFollow
from followrig.rig.rig import load_rig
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
    """The machines' yard, with a physical player who holds a ball, and time that runs back."""
    world = World()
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


SCENES = {"follow": follow, "everything": everything}
