"""The demos' player character, put together from public parts."""

import math
from itertools import product

from followrig.app.package import model_path
from followrig.base.errors import FollowRigError
from followrig.character.walker import Walker
from followrig.ragdoll.ragdoll import Ragdoll
from followrig.ragdoll.setup.setup import RagdollSetup
from followrig.skeleton.actor_loader import load_actor
from followrig.skeleton.limbs.limbs import Limbs
from followrig.skeleton.springs.spring_bones import SpringBones
from followrig.world.world import World, simulation_of

SPEEDS = {"run": 6.0, "climb": 1.2}
"""By clip, the speed in m/s at which its feet do not slip on the ground, or its hands on a rope."""
MAX_PLAY_RATE = 2.5
"""A clip plays at most this many times faster than it was made. Beyond that, limbs are a blur."""
ONCE = ("jump", "land", "ledge")
"""The clips that play once. All others loop."""
FADE_TIME = 0.04
"""Seconds in which a clip that has ended loses 63% of its weight."""
RUNNING_LANDING_SPEED, SLIDE_TIME = 2.0, 0.2
"""A hero that lands at more than this many m/s shows the run clip. If the landing lasts for more
than this many seconds, it is a slide, and shows the landing clip after all."""
DAZED, RECOVERY_TIME = 0.8, 0.4
"""The seconds for which a crash leaves the hero limp, and those in which its strength returns."""
CHEST = {"points": list(product((-0.17, 0.17), (-0.33, 0.1), (0.08, 0.28))), "radius": 0.1}
"""The collider of the chest. One that was fitted to the mesh would enclose the scarf too."""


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
        self._limbs = Limbs(world, self.actor)
        self.ragdoll = Ragdoll(world, self.actor, setup)
        """It is enabled only from a crash until the hero is up again."""
        self.ragdoll.enabled, self.ragdoll.recovery_time = False, RECOVERY_TIME
        self.ragdoll.on_recovered.connect(self._stand)
        self.scarf = SpringBones(
            world, self.ragdoll, "Scarf", frequency=0.7, gravity=0.7, drag=9, max_angle=150
        )

    def animate(self, player: Walker) -> None:
        is_own = isinstance(player, Walker) and player.body.is_ancestor_of(self.actor)
        if self._player or not is_own:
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
        self._limbs.remove()
        self.actor.cleanup()

    def _blend(self, world: World) -> None:
        actor, player = self.actor, self._player
        if player is None or actor.is_empty() or not player.body.is_ancestor_of(actor):
            return
        clip = "idle" if player.action in ("stumble", "down") else player.action
        running = player.pace > RUNNING_LANDING_SPEED and player.action_time <= SLIDE_TIME
        if clip == "land" and running:
            clip = "run"
        playing = self._controls[clip]
        if clip in SPEEDS:
            actor.setPlayRate(
                min(max(player.pace / SPEEDS[clip], -MAX_PLAY_RATE), MAX_PLAY_RATE), clip
            )
        if clip in ONCE and player.action_time == 0:
            actor.play(clip)
        elif clip not in ONCE and not playing.is_playing():
            actor.loop(clip)
        kept, bundle = math.exp(-world.step_size / FADE_TIME), playing.get_part()
        for control in self._controls.values():
            weight = bundle.get_control_effect(control) * kept
            if control is playing:
                weight += 1 - kept
            # A weight that has almost faded is set to zero, so that Panda3D skips its clip.
            bundle.set_control_effect(control, weight if weight > 0.01 * (1 - kept) else 0.0)

    def _knock_down(self, player: Walker, speed: float) -> None:
        self.ragdoll.enabled = True
        self.ragdoll.knock_down(DAZED)

    def _stand(self, ragdoll: Ragdoll) -> None:
        ragdoll.enabled = False
