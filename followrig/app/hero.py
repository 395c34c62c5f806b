"""The demos' player character, put together from public parts."""

import math
from itertools import product

from followrig.app.commands.demo import model_path
from followrig.base.errors import FollowRigError
from followrig.character.walker import Walker
from followrig.ragdoll.ragdoll import Ragdoll
from followrig.ragdoll.setup.setup import RagdollSetup
from followrig.skeleton.actor_loader import load_actor
from followrig.skeleton.springs.spring_bones import SpringBones
from followrig.world.world import World, simulation_of

SPEEDS = {"run": 6.0, "climb": 1.2}
"""m/s at which a clip's feet keep to the ground, or its hands to the rope."""
FASTEST = 2.5
"""Times a clip's own rate. Any faster, limbs are a blur."""
ONCE = ("jump", "land", "ledge")
FADE = 0.04
"""Seconds in which a clip that has ended loses 63% of its weight."""
STUMBLE = 2.0, 0.2
"""Over so many m/s it runs out of a landing, unless that lasts so many seconds, as a slide does."""
DAZED, RECOVERY = 0.8, 0.4
"""Seconds for which a crash leaves it limp, and in which its strength then returns."""
CHEST = {"points": list(product((-0.17, 0.17), (-0.33, 0.1), (0.08, 0.28))), "radius": 0.1}
"""Its collider, which would otherwise hold the scarf too."""


class Hero:
    """The robot of the demos. Its clips follow a player's `action`, and a crash knocks it down.

    hero = Hero(world)
    player = GrapplePlayer(world, model=hero.actor)
    hero.animate(player)
    """

    def __init__(self, world: World) -> None:
        simulation_of(world)
        self._world = world
        self._player: Walker | None = None
        self.actor = world.sync(load_actor(model_path("hero.glb")))
        """The model to give a `Walker` or `GrapplePlayer`."""
        self.scarf: SpringBones | None = None
        self.ragdoll: Ragdoll | None = None
        """From a crash until it is up again."""
        loose = {joint.name: {"body": False} for joint in self.actor.getJoints(jointName="Scarf*")}
        self._setup = RagdollSetup.fit(self.actor, joints={**loose, "Chest": CHEST})
        self.actor.enableBlend()
        self.actor.setControlEffect("idle", 1)
        self.actor.loop("idle")

    def animate(self, player: Walker) -> None:
        if self.scarf or not (
            isinstance(player, Walker) and player.body.is_ancestor_of(self.actor)
        ):
            raise FollowRigError("animate takes, once, the player whose model is this hero's actor")
        self._player = player
        self.scarf = SpringBones(
            self._world, self.actor, "Scarf", frequency=0.7, gravity=0.7, drag=9, max_angle=150
        )
        self._world.on_step.connect(self._blend)
        player.on_crashed.connect(self._knock_down)

    def remove(self) -> None:
        self._world.on_step.disconnect(self._blend)
        if self._player:
            self._player.on_crashed.disconnect(self._knock_down)
        for part in filter(None, (self.ragdoll, self.scarf)):
            part.remove()
        self.actor.cleanup()

    def _blend(self, world: World) -> None:
        actor, player = self.actor, self._player
        if player is None or actor.is_empty() or not player.body.is_ancestor_of(actor):
            return
        clip = "idle" if player.action == "down" else player.action
        if clip == "land" and player.pace > STUMBLE[0] and player.action_time <= STUMBLE[1]:
            clip = "run"
        if clip in SPEEDS:
            actor.setPlayRate(min(max(player.pace / SPEEDS[clip], -FASTEST), FASTEST), clip)
        if clip in ONCE and player.action_time == 0:
            actor.play(clip)
        elif clip not in ONCE and not actor.getAnimControl(clip).is_playing():
            actor.loop(clip)
        kept = math.exp(-world.step_size / FADE)
        bundle = actor.getPartBundle("modelRoot")
        for name in actor.getAnimNames():
            control = actor.getAnimControl(name)
            weight = bundle.get_control_effect(control) * kept + (name == clip) * (1 - kept)
            bundle.set_control_effect(control, weight * (weight > 0.01 * (1 - kept)))

    def _knock_down(self, player: Walker, speed: float) -> None:
        if self.ragdoll is None:
            self.ragdoll = Ragdoll(self._world, self.actor, self._setup)
            self.ragdoll.on_recovered.connect(self._stand)
            self.ragdoll.recovery_time = RECOVERY
            self.ragdoll.knock_down(DAZED)

    def _stand(self, ragdoll: Ragdoll) -> None:
        ragdoll.remove()
        self.ragdoll = None
