"""A character with things in its hand and on its back."""

from panda3d.core import NodePath, Vec3
from support.ragdolls import astronaut
from support.scenes import box

from followrig import FloatingFollow, Joint, JointTarget, Ragdoll, Walker


class Person:
    """`kind` is "player", "ragdoll", "both", or "off" for a player whose ragdoll is not enabled."""

    def __init__(self, world, kind="both", at=(0, 0, 0), clip="Idle", player=Walker):
        self.world, self.actor = world, world.sync(astronaut())
        self.actor.set_h(180)
        self.actor.loop(clip)
        self.player = None if kind == "ragdoll" else player(world, at, model=self.actor)
        if self.player is None:
            self.actor.reparent_to(world.root)
            self.actor.set_pos(at)
        self.ragdoll = None if kind == "player" else Ragdoll(world, self.actor)
        if kind == "off":
            self.ragdoll.enabled = False
        self.owner = self.player or self.ragdoll
        self.seen = self.ragdoll.visible if self.ragdoll else self.actor

    def hold(self, drive=None, actor=None, size=(0.06, 0.06, 0.4), **options):
        hand = JointTarget(actor or self.seen, "Hand.R")
        prop = box(self.world, hand.matrix.get_row3(3), size, mass=2)
        grip = FloatingFollow(self.world, prop, hand, drive, **options)
        grip.teleport()
        return grip

    def wear(self, kind="fixed"):
        back = self.ragdoll.bodies["Chest"] if self.ragdoll else self.player.body
        pack = box(self.world, back.get_pos() + Vec3(0, -0.4, 0), (0.2, 0.2, 0.2), mass=2)
        if kind == "fixed":
            return pack, Joint.fixed(self.world, pack, back)
        return pack, Joint.ball(self.world, pack, back, pivot=pack.get_pos() + Vec3(0, 0, 0.15))

    def teleport(self, place):
        if self.player:
            return self.player.teleport(place)
        self.actor.set_pos(place)
        self.ragdoll.teleport()

    def joint(self, name):
        """A node that is where the joint is drawn."""
        return self.seen.exposeJoint(None, "modelRoot", name)


def drawn(body):
    """The model that `box` gave to a body."""
    return body.find("**/smoothed/box")


def apart(a, b):
    return (a.get_pos(NodePath()) - b.get_pos(NodePath())).length()


def top_speed(world):
    return max(node.get_linear_velocity().length() for node in world.bullet.get_rigid_bodies())


def heard(event):
    calls = []
    event.connect(lambda _, *details: calls.append(details))
    return calls
