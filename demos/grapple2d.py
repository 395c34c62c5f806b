"""The grapple player in side view: left click dashes, and right click hooks.

The rope wraps round the corners of the brick blocks. The hook does not hold on glass.
"""

from collections.abc import Callable, Iterator

from panda3d.core import BitMask32, LVector3f, NodePath

from followrig import (
    Course,
    DebugView,
    GrapplePlayer,
    GrappleSettings,
    Hero,
    PlayerControls,
    Stage,
    World,
    load_rig,
    model_path,
    run_demo,
)

HOLDS = BitMask32.bit(1)
SETTINGS = GrappleSettings(
    run_speed=8,
    jump_height=1.8,
    air_brake=6,
    fall_gravity=1.15,
    apex_gravity=0.7,
    slide_deceleration=35,
    ledge_reach=1.6,
    hook_range=16,
    aim_assist=2,
    pull_speed=0.5,
    swing_assist=4,
    steer_acceleration=5,
    swing_catch=0.5,
    reel_spin=4,
    release_boost=2,
    dash_speed=7.5,
)
BINDINGS = {
    "dash": ["mouse1", "gamepad-face_x"],
    "fire": ["mouse3", "gamepad-right_trigger+"],
    "reel_in": ["w", "arrow_up", "gamepad-rshoulder"],
    "reel_out": ["s", "arrow_down", "gamepad-lshoulder"],
}
KEYS = {"A D": "run", "Space": "jump", "Left click": "dash", "Right button": "hook", "W S": "reel"}
HINTS = [
    "Jump, and hold the hook on the golden ball",
    "Two swings in a row",
    "The rope wraps round the block, and flings you up",
    "Glass does not hold. Jump, then dash",
    "Hook the ball, and reel in",
    "One last swing",
    "Finished! R starts again",
]


class Scene:
    def __init__(self, root: NodePath | None = None, rate: float = 120) -> None:
        self.world = World(root, rate=rate, gravity=(0, 0, -18))
        self.level = load_rig(self.world, model_path("grapple2d.glb"))
        self.level.body("Glass 1").set_collide_mask(~HOLDS)
        self.level.play(loop=True)
        self.hero = Hero(self.world)
        self.player = GrapplePlayer(
            self.world,
            settings=SETTINGS,
            model=self.hero.actor,
            plane=(0, 1, 0),
            holds=HOLDS,
            anchors=[self.level.body(f"Anchor {n}") for n in range(1, 7)],
        )
        self.hero.animate(self.player)
        pads = (self.level.model(f"Checkpoint {n}") for n in range(7))
        self.course = Course(self.player, [pad.get_pos(self.world.root) for pad in pads], radius=5)


class Pilot:
    """Plays through a person's intents. From each checkpoint it follows a short script."""

    def __init__(self, scene: Scene) -> None:
        self.player, self.course = scene.player, scene.course
        self.attempt: tuple[int, int] | None = None
        self.script: Iterator[None] = iter(())
        scene.world.before_step.connect(self.think)

    def think(self, world: World) -> None:
        attempt = self.course.reached, self.course.respawns
        if attempt != self.attempt:
            self.attempt, self.script = attempt, self.leg(self.course.reached)
        next(self.script, None)

    def leg(self, number: int) -> Iterator[None]:
        player = self.player
        player.release()
        player.reel(0)
        if not self.course.finished:
            yield from self.leap({0: 11.5, 1: 37.5, 2: 79.5, 3: 105.5, 4: 123, 5: 136.5}[number])
        if number == 3:
            player.dash(player.position + LVector3f(10, 0, 6))
        elif number == 4:
            yield from self.hook(4)
            player.reel(1)
            yield from self.until(lambda: player.position.z > 11.3)
            player.release()
        elif not self.course.finished:
            for anchor in {0: [0], 1: [1, 2], 2: [3], 5: [5]}[number]:
                yield from self.hook(anchor)
                yield from self.until(lambda: player.velocity.z > 0.7 * player.velocity.x > 0)
                player.release()
        goal = self.course.checkpoints[min(number + 1, 6)]
        while True:
            player.move((goal.x - player.position.x - player.velocity.x / 3, 0, 0))
            yield

    def until(self, condition: Callable[[], bool]) -> Iterator[None]:
        while not condition():
            self.player.move((1, 0, 0))
            yield

    def leap(self, x: float) -> Iterator[None]:
        yield from self.until(lambda: self.player.position.x > x)
        self.player.jump()
        yield from self.until(lambda: not self.player.grounded)

    def hook(self, number: int) -> Iterator[None]:
        """From the top of the flight, once the shot is clear."""
        player, anchor = self.player, self.player.anchors[number]

        def clear() -> bool:
            aim = player.aim(anchor.get_pos())
            return player.velocity.z < 1 and aim is not None and aim.body == anchor

        yield from self.until(lambda: clear() and player.fire(anchor.get_pos()))
        player.aim(None)
        yield from self.until(lambda: player.tether is not None)


def show(stage: Stage, autoplay: bool = False) -> Scene:
    scene = Scene(stage.root)
    player, course = scene.player, scene.course
    if autoplay:
        Pilot(scene)
    else:
        PlayerControls(player, stage.base, BINDINGS)
        for keys, text in KEYS.items():
            stage.help(keys, text)
    debug = DebugView(scene.world, enabled=False, colliders=False)
    debug.on_draw.connect(player.draw_debug)
    focus = player.body.get_child(0).attach_new_node("focus")  # under the smoothed picture
    focus.set_pos(5, 0, 4.5)
    stage.orthographic(focus, 22, pitch=-7)
    stage.bind("r", course.restart, "restart")
    stage.bind("g", debug.toggle, "debug")
    flags = [scene.level.model(f"Flag {n}") for n in range(7)]

    def frame(dt: float) -> None:
        scene.world.advance(dt)
        for flag in flags:
            flag.hide()
        for flag in flags[: course.reached + 1]:
            flag.show()
        stage.status = f"{course.time:.2f} s\n{HINTS[course.reached]}"

    stage.each_frame(frame)
    return scene


if __name__ == "__main__":
    run_demo(show, seconds=22, flags={"--autoplay": "finish the course by itself"})
