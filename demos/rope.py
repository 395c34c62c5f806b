"""Run, jump, and cross a canyon on pendulum ropes, one of them hung from a keyframed crane.

Red ropes are scripted: the same swing every time. Blue ones are physical: pump and climb them.
"""

import math
from collections.abc import Iterator

from panda3d.core import NodePath

from followrig import (
    Course,
    Hero,
    PendulumRope,
    PlayerControls,
    RopeSettings,
    Stage,
    Walker,
    WalkerSettings,
    World,
    load_rig,
    model_path,
    run_demo,
)

GRAVITY = 18.0  # m/s^2: jumps and swings feel slow at the real figure
SETTINGS = WalkerSettings(
    run_speed=8,
    jump_height=1.7,
    air_brake=6,
    fall_gravity=1.15,
    apex_gravity=0.7,
    slide_deceleration=35,
    ledge_reach=1.6,
)
SCRIPTED = RopeSettings(amplitude=45, boost=1.5, lift=4.5)
PHYSICAL = SCRIPTED.replace(mode="physical", pump_acceleration=4.5, max_angle=60, climb_speed=3)
COLORS = {"scripted": (0.9, 0.12, 0.15), "physical": (0.1, 0.4, 0.95)}
ROPES = [SCRIPTED, PHYSICAL, SCRIPTED, SCRIPTED, PHYSICAL]
BINDINGS = {
    "reel_in": ["w", "arrow_up", "gamepad-rshoulder"],
    "reel_out": ["s", "arrow_down", "gamepad-lshoulder"],
}
HINTS = [
    "Jump at the rope to grab it, and jump again to let go",
    "A blue rope is a true pendulum: pump with A and D to swing higher",
    "From one rope to the next",
    "Wait for the crane, and ride it across",
    "Across! R starts again",
]


class Scene:
    def __init__(self, root: NodePath | None = None, rate: float = 120) -> None:
        world = self.world = World(root, rate=rate, gravity=(0, 0, -GRAVITY))
        level = self.level = load_rig(world, model_path("rope.glb"))
        level.play(loop=True)
        hero = self.hero = Hero(world)
        self.player = Walker(world, settings=SETTINGS, model=hero.actor, plane=(0, 1, 0))
        hero.animate(self.player)
        pads = [level.model(f"Checkpoint {n}").get_pos(world.root) for n in range(len(HINTS))]
        self.course = Course(self.player, pads, radius=5, depth=11)
        self.ropes = [
            PendulumRope(
                world, level.target(f"Pivot {n}"), 8.8, kind, radius=0.06, color=COLORS[kind.mode]
            )
            for n, kind in enumerate(ROPES)
        ]
        for rope in self.ropes:
            rope.add_rider(self.player, hand=hero.actor.find("**/Hand"))


class Pilot:
    """Plays through the same intents that a person has. Each `yield` waits for one step."""

    EDGES = (3.6, 22.6, 43.6, 69.6)  # where it takes off
    SHORES = (16.5, 38.0, 63.5, 90.0)  # where it means to land

    def __init__(self, scene: Scene) -> None:
        self.player, self.course, self.ropes = scene.player, scene.course, scene.ropes
        self.script, self.respawns = self.play(), 0
        scene.world.before_step.connect(self.think)

    def think(self, world: World) -> None:
        if self.course.respawns != self.respawns:
            self.script, self.respawns = self.play(), self.course.respawns
        next(self.script, None)

    def play(self) -> Iterator[None]:
        while not self.course.finished:
            leg = self.course.reached
            pad, crane = self.course.checkpoints[leg + 1], self.ropes[-1]
            while leg == 3 and not 0 < crane.tip.x - self.EDGES[leg] < 4.5:
                self.walk_to(self.EDGES[leg] - 2.5)
                yield
            self.player.move((1, 0, 0))
            while self.player.position.x < self.EDGES[leg]:
                yield
            self.player.jump()
            if leg == 2:
                yield from self.swing(self.ropes[3].tip.x, self.ropes[3].tip.z + 0.5)
            yield from self.swing(self.SHORES[leg], pad.z + 0.3)
            while self.course.reached == leg:
                self.walk_to(pad.x)
                yield
        while True:
            self.walk_to(self.course.checkpoints[-1].x)
            yield

    def walk_to(self, x: float) -> None:
        self.player.move((x - self.player.position.x, 0, 0))

    def swing(self, x: float, z: float) -> Iterator[None]:
        """Catch a rope, and pump in time until a jump would carry the feet to (x, z)."""
        while not self.player.riding:
            yield
        while True:
            feet, velocity = self.player.position, self.player.velocity
            self.player.move((math.copysign(1, velocity.x), 0, 0))
            leap = velocity + velocity.normalized() * SCRIPTED.boost + (0, 0, SCRIPTED.lift)
            spare = leap.z**2 + 2 * GRAVITY * (feet.z - z)
            rising = velocity.z > 0.35 * velocity.x > 0
            if rising and spare > 0 and feet.x + leap.x * (leap.z + math.sqrt(spare)) / GRAVITY > x:
                self.player.jump()
                return
            yield


def show(stage: Stage, autoplay: bool = False) -> Scene:
    scene = Scene(stage.root)
    player, course = scene.player, scene.course
    if autoplay:
        Pilot(scene)
    else:
        PlayerControls(player, stage.base, BINDINGS)
        stage.help("A D", "run, pump a blue rope")
        stage.help("Space", "jump, let go")
        stage.help("W S", "climb a blue rope")
    focus = stage.root.attach_new_node("focus")
    stage.orbit(focus, 29, heading=-14, pitch=-9)
    stage.bind("r", course.restart, "restart")
    flags = [scene.level.model(f"Flag {n}") for n in range(len(HINTS))]

    def frame(dt: float) -> None:
        scene.world.advance(dt)
        seen = player.body.get_child(0).get_pos(stage.root)  # the smoothed picture
        focus.set_pos(seen.x + 4, 0, 3.8 + 0.4 * seen.z)
        for number, flag in enumerate(flags):
            flag.show() if number <= course.reached else flag.hide()
        stage.status = f"{course.time:.2f} s\n{HINTS[course.reached]}"

    frame(0)
    stage.each_frame(frame)
    return scene


if __name__ == "__main__":
    run_demo(show, seconds=17, flags={"--autoplay": "cross by itself"})
