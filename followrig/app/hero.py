"""The demos' player character, put together from public parts."""

import math
from itertools import product

from followrig.app.package import model_path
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
        self.actor.reparent_to(world.root)
        self.actor.enableBlend()
        self.actor.setControlEffect("idle", 1)
        self.actor.loop("idle")
        self._controls = {n: self.actor.getAnimControls(n)[0] for n in self.actor.getAnimNames()}
        loose = {joint.name: {"body": False} for joint in self.actor.getJoints(jointName="Scarf*")}
        setup = RagdollSetup.fit(self.actor, joints={**loose, "Chest": CHEST})
        self.ragdoll = Ragdoll(world, self.actor, setup)
        """Enabled from a crash until it is up again."""
        self.ragdoll.enabled, self.ragdoll.recovery_time = False, RECOVERY
        self.ragdoll.on_recovered.connect(self._stand)
        self.scarf = SpringBones(
            world, self.ragdoll, "Scarf", frequency=0.7, gravity=0.7, drag=9, max_angle=150
        )

    def animate(self, player: Walker) -> None:
        own = isinstance(player, Walker) and player.body.is_ancestor_of(self.actor)
        if self._player or not own:
            raise FollowRigError("animate takes, once, the player whose model is this hero's actor")
        self._player = player
        self._world.on_step.connect(self._blend)
        player.on_crashed.connect(self._knock_down)

    def remove(self) -> None:
        self._world.on_step.disconnect(self._blend)
        if self._player:
            self._player.on_crashed.disconnect(self._knock_down)
        self.scarf.remove()
        self.ragdoll.remove()
        self.actor.cleanup()

    def _blend(self, world: World) -> None:
        actor, player = self.actor, self._player
        if player is None or actor.is_empty() or not player.body.is_ancestor_of(actor):
            return
        clip = "idle" if player.action == "down" else player.action
        if clip == "land" and player.pace > STUMBLE[0] and player.action_time <= STUMBLE[1]:
            clip = "run"
        playing = self._controls[clip]
        if clip in SPEEDS:
            actor.setPlayRate(min(max(player.pace / SPEEDS[clip], -FASTEST), FASTEST), clip)
        if clip in ONCE and player.action_time == 0:
            actor.play(clip)
        elif clip not in ONCE and not playing.is_playing():
            actor.loop(clip)
        kept, bundle = math.exp(-world.step_size / FADE), playing.get_part()
        for control in self._controls.values():
            weight = bundle.get_control_effect(control) * kept + (control is playing) * (1 - kept)
            bundle.set_control_effect(control, weight * (weight > 0.01 * (1 - kept)))

    def _knock_down(self, player: Walker, speed: float) -> None:
        self.ragdoll.enabled = True
        self.ragdoll.knock_down(DAZED)

    def _stand(self, ragdoll: Ragdoll) -> None:
        ragdoll.enabled = False
