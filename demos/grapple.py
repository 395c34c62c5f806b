"""Swing round a course of floating islands on a grappling hook.

Hold the left button near a golden ball to swing from it, and let go to fly. The level's bodies,
moving anchors and ferry are wired by custom properties in grapple.glb.
"""

import math
from collections.abc import Iterator

from panda3d.core import BitMask32, LPoint3f, LVector3f, NodePath

from followrig import (
    Course,
    DebugView,
    GrapplePlayer,
    GrappleSettings,
    Hero,
    PendulumRope,
    PlayerControls,
    Stage,
    World,
    load_rig,
    model_path,
    run_demo,
)

GRAVITY = 18.0  # m/s^2: jumps and swings feel slow at the real figure
HOLDS = BitMask32.bit(1)
SETTINGS = GrappleSettings(
    run_speed=8,
    jump_height=1.7,
    air_brake=6,
    fall_gravity=1.15,
    apex_gravity=0.7,
    slide_deceleration=35,
    ledge_reach=1.6,
    hook_range=17,
    aim_assist=4,
    spring_stiffness=3000,
    spring_damping=250,
    pull_speed=0.8,
    swing_assist=3,
    steer_acceleration=5,
    swing_catch=0.5,
    reel_spin=4,
    release_boost=2,
    dash_speed=7.5,
)
NEXT_ROPE = {"rigid": "spring", "spring": "arcade", "arcade": "rigid"}
KEYS = {"W A S D": "run", "Space": "jump", "Left button": "hook", "Right click": "dash"}
KEYS |= {"E Q": "reel"}
HINTS = [
    "Run, jump, and hold the hook on the golden ball",
    "This one moves. Let go on the way up",
    "Ride the ferry",
    "Jump onto the rope, and jump off again",
    "Hook the ball over the tower, and reel in",
    "One last swing",
    "Finished! R starts again",
]


class Scene:
    def __init__(self, root: NodePath | None = None, rate: float = 120) -> None:
        world = self.world = World(root, rate=rate, gravity=(0, 0, -GRAVITY))
        level = self.level = load_rig(world, model_path("grapple.glb"))
        level.body("Glass 1").set_collide_mask(~HOLDS)
        self.anchors = [level.body(f"Anchor {n}") for n in range(1, 5)]
        hero = self.hero = Hero(world)
        self.player = GrapplePlayer(
            world, settings=SETTINGS, model=hero.actor, holds=HOLDS, anchors=self.anchors
        )
        hero.animate(self.player)
        pads = [level.model(f"Checkpoint {n}").get_pos(world.root) for n in range(7)]
        self.course = Course(self.player, pads)
        rope = PendulumRope(world, level.model("Rope").get_pos(world.root), 11.5, lift=4)
        rope.add_rider(self.player, hand=hero.actor.find("**/Hand"))
        level.play(loop=True)


class Pilot:
    """Plays through the same intents that a person has. Each `yield` waits for one step."""

    def __init__(self, scene: Scene) -> None:
        self.scene, self.player, self.course = scene, scene.player, scene.course
        self.script, self.respawns = self.play(), 0
        scene.world.before_step.connect(self.think)

    def think(self, world: World) -> None:
        if self.course.respawns != self.respawns:
            self.script, self.respawns = self.play(), self.course.respawns
        next(self.script, None)

    def play(self) -> Iterator[None]:
        anchors = self.scene.anchors
        while not self.course.finished:
            leg, goal = self.course.reached, self.course.checkpoints[self.course.reached + 1]
            self.player.reel(0)
            if leg == 2:
                yield from self.take_ferry(goal)
            elif leg == 3:
                yield from self.leap(goal, 4.2)
                yield from self.ride(goal)
            elif leg == 4:
                yield from self.hoist(anchors[2], goal)
            else:
                yield from self.leap(goal, 3.0 if leg == 5 else 4.3)
                yield from self.swing(anchors[min(leg, 3)], goal)
            yield from self.land(goal)
        while True:
            self.player.move(self.way(self.course.checkpoints[-1]))
            yield

    def way(self, goal: LPoint3f) -> LVector3f:
        return LVector3f((goal - self.player.position).xy, 0)

    def leap(self, goal: LPoint3f, run_up: float) -> Iterator[None]:
        start = self.course.checkpoints[self.course.reached]
        while (self.player.position - start).dot(self.way(goal).normalized()) < run_up:
            self.player.move(self.way(goal))
            yield
        self.player.jump()
        while self.player.grounded or self.player.velocity.z > 2:
            yield

    def hook(self, anchor: NodePath) -> Iterator[None]:
        while self.player.hook_state != "attached":
            aim = self.player.aim(anchor.get_pos())
            if aim and aim.body == anchor:
                self.player.fire(anchor.get_pos())
            yield
        self.player.aim(None)

    def swing(self, anchor: NodePath, goal: LPoint3f) -> Iterator[None]:
        yield from self.hook(anchor)
        while self.player.velocity.z < 5 and not self.player.grounded:
            self.player.move(self.way(goal))
            yield
        self.player.release()

    def ride(self, goal: LPoint3f) -> Iterator[None]:
        while not self.player.riding or self.way(goal).length() > 9:
            self.player.move(self.way(goal))
            yield
        self.player.jump()

    def hoist(self, anchor: NodePath, goal: LPoint3f) -> Iterator[None]:
        while self.way(goal).length() > 8.5:
            self.player.move(self.way(goal))
            yield
        self.player.jump()
        yield from self.hook(anchor)
        self.player.reel(1)
        while self.player.position.z < goal.z + 0.5 or self.way(goal).length() > 5:
            yield
        self.player.release()

    def take_ferry(self, goal: LPoint3f) -> Iterator[None]:
        ferry = self.scene.level.body("Ferry")
        quay = self.course.checkpoints[2] + LVector3f(0.5, 3.5, 0)
        while self.way(ferry.get_pos()).length() > 5.5:
            self.player.move(self.way(quay))
            yield
        self.player.jump()
        while self.way(goal).length() > 8.2:
            self.player.move(self.way(ferry.get_pos()) / 2)
            yield
        while self.way(goal).length() > 6.5:
            self.player.move(self.way(goal))
            yield
        self.player.jump()

    def land(self, goal: LPoint3f) -> Iterator[None]:
        """Steer for the level velocity that comes down on the goal."""
        while not (self.player.grounded and self.way(goal).length() < 2.5):
            velocity, drop = self.player.velocity, self.player.position.z - goal.z
            fall = velocity.z + math.sqrt(max(velocity.z**2 + 2 * GRAVITY * drop, 0))
            wanted = self.way(goal) / max(fall / GRAVITY, 0.2)
            self.player.move(wanted - velocity)
            yield


def show(stage: Stage, autoplay: bool = False) -> Scene:
    scene = Scene(stage.root)
    player, course = scene.player, scene.course
    if autoplay:
        Pilot(scene)
    else:
        PlayerControls(player, stage.base)
    debug = DebugView(scene.world, enabled=False, colliders=False)
    debug.on_draw.connect(player.draw_debug)
    chasing, looking = autoplay, False  # A newcomer first sees the whole course.

    def place_camera() -> None:
        ahead = course.checkpoints[min(course.reached + 1, 6)] - player.position
        heading = math.degrees(math.atan2(-ahead.x, ahead.y))
        if chasing:  # A body's first child is its smoothed picture.
            stage.chase(player.body.get_child(0), 13, heading, -5, mouse_look=looking)
        else:
            stage.orthographic((-1, 0, 7.5), 43, pitch=-30)

    def switch_camera() -> None:
        nonlocal chasing, looking
        chasing, looking = not chasing, False
        place_camera()

    def switch_mouse() -> None:
        nonlocal chasing, looking
        chasing, looking = True, not looking
        place_camera()

    def restart() -> None:
        course.restart()
        place_camera()

    def next_rope() -> None:
        player.settings = SETTINGS.replace(rope=NEXT_ROPE[player.settings.rope])

    if not autoplay:
        for keys, text in KEYS.items():
            stage.help(keys, text)
    place_camera()
    stage.bind("mouse3", lambda: None)  # the dash's button must not turn the camera too
    stage.bind("c", switch_camera, "camera")
    stage.bind("m", switch_mouse, "mouse look")
    stage.bind("t", next_rope, "rope")
    stage.bind("r", restart, "restart")
    stage.bind("g", debug.toggle, "debug")

    def frame(dt: float) -> None:
        scene.world.advance(dt)
        for n in range(7):
            flag = scene.level.model(f"Flag {n}")
            flag.show() if n <= course.reached else flag.hide()
        stage.status = f"{course.time:.2f} s, {player.settings.rope} rope\n{HINTS[course.reached]}"

    stage.each_frame(frame)
    return scene


if __name__ == "__main__":
    run_demo(show, seconds=25, flags={"--autoplay": "finish the course by itself"})
