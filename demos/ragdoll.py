"""Steer an astronaut through bags and over a deck, and shove the bystanders on the stairs.

A Walker carries an ordinary Actor, unseen. A Ragdoll follows that, and is what you see.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any

from direct.actor.Actor import Actor
from panda3d.bullet import BulletSphericalConstraint
from panda3d.core import Filename, LPoint3f, LVector3f, NodePath

from followrig import (
    DebugView,
    FollowRigError,
    Limbs,
    PlayerControls,
    Ragdoll,
    Rewind,
    SpringBones,
    Stage,
    Walker,
    WalkerSettings,
    World,
    load_actor,
    load_rig,
    model_path,
    run_demo,
)

Point = tuple[float, float, float]
Colour = tuple[float, float, float, float]

TRACK, SPEED, SIZE = 3.2, 1.0, 1.7  # the track's radius, the walk clip's m/s, the figure's metres
WALKING = WalkerSettings(radius=0.2, run_speed=1.7, turn_time=0.15, jump_height=0.6)
GET_UP = ("GetUpFaceUp", "GetUpFaceDown")
BALLS, BALL_MASS, BALL_SPEED = 12, 7.0, 16.0
SHOVE, HARD_SHOVE, ARM = 1.5, 4.0, 1.3  # the m/s that each gives, and how many metres they reach
MASS = 70  # kg
# Where each bystander stands, its heading, and its tint.
BYSTANDERS = [
    ((0.3, -7.4, 0.75), 80, (0.5, 0.9, 2.4, 1)),
    ((2.06, -6.7, 0.3), 90, (0.45, 1.5, 0.9, 1)),
    ((3.6, -6.7, 0), 20, (1, 0.6, 1.6, 1)),
]


def load_character(path: Path) -> Actor:
    """Any skinned model, scaled to the track and stood on the ground. It should face -Y."""
    if {".egg", ".bam"}.isdisjoint(path.suffixes):
        actor = load_actor(path)
    else:
        try:
            actor = Actor(Filename.from_os_specific(str(path.resolve())))
        except OSError as error:
            raise FollowRigError(str(error)) from None
    low, high = actor.get_tight_bounds() or (LPoint3f(), LPoint3f(SIZE))
    scale = SIZE / max(*(high - low), 1e-6)
    actor.set_scale(scale)
    actor.set_z(-low.z * scale)
    return actor


class Scene:
    def __init__(self, root: NodePath | None = None, model: str | None = None) -> None:
        self.world = World(root)
        self.course = load_rig(self.world, model_path("ragdoll.glb"))
        self.course.play(loop=True)
        for name in self.course.nodes:
            if name.startswith("Bag"):
                bag: NodePath[Any] = self.course.body(name)
                hook = self.course.model(name).get_pos(bag)
                self.world.bullet.attach(BulletSphericalConstraint(bag.node(), hook))
        self.ball = self.course.model("Ball")
        self.ball.detach_node()
        self.balls: list[tuple[float, NodePath[Any]]] = []  # each with when it was thrown

        self.actor = load_character(Path(model) if model else model_path("astronaut.glb"))
        self.actor.set_h(180)  # A walker's model faces +Y.
        self.world.sync(self.actor)
        self.player = Walker(self.world, (0, -TRACK, 0), settings=WALKING, model=self.actor)
        self.ragdoll = self.make_physical(self.actor)
        self.bystanders = [self.add_bystander(*each) for each in BYSTANDERS]
        if self.actor.getJoints(jointName="Antenna"):
            SpringBones(self.world, self.ragdoll, "Antenna", frequency=3, damping_ratio=0.15)
        self.world.before_step.connect(self.think)

    def make_physical(self, actor: Actor) -> Ragdoll:
        with suppress(FollowRigError):  # A model of your own may have no limbs.
            Limbs(self.world, actor)
        ragdoll = Ragdoll(self.world, actor, mass=MASS)
        ragdoll.get_up_clips = [clip for clip in GET_UP if clip in actor.getAnimNames()]
        return ragdoll

    def add_bystander(self, place: Point, heading: float, tint: Colour) -> Ragdoll:
        actor = self.world.sync(load_actor(model_path("astronaut.glb")))
        actor.reparent_to(self.world.root)
        actor.set_pos_hpr(place, (heading, 0, 0))
        actor.loop("Idle")
        ragdoll = self.make_physical(actor)
        ragdoll.get_up_clips = []  # Those were made for level ground.
        ragdoll.visible.set_color_scale(tint)
        return ragdoll

    def shove(self, speed: float) -> None:
        """Someone who is within reach, in front of the player."""
        hands = self.player.position + LVector3f(0, 0, 1.2)
        for other in self.bystanders if not self.ragdoll.down else ():
            way = other.bodies["Chest"].get_pos(self.world.root) - hands
            if way.length() < ARM and way.dot(self.player.facing) > 0:
                other.hit("Chest", LVector3f(way.xy, 0).normalized() * (speed * MASS))
                return

    def think(self, world: World) -> None:
        # All that it goes by is in the world, so a rewind takes it back too.
        wanted = "walk" if self.player.action == "run" else "idle"
        clip = max(self.actor.getAnimNames(), key=lambda name: wanted in name.lower(), default=None)
        if clip and not self.ragdoll.down:
            self.actor.setPlayRate(self.player.pace / SPEED if wanted == "walk" else 1, clip)
            if self.actor.getCurrentAnim() != clip:
                self.actor.loop(clip)

    def fall(self, muscle: float) -> None:
        self.ragdoll.pin, self.ragdoll.muscle = 0, muscle

    def power(self) -> tuple[float, float]:
        """The pin and muscle that act on the root part."""
        return self.ragdoll.strength_at(next(iter(self.ragdoll.bodies)))

    def get_up(self) -> None:
        self.ragdoll.strength = 1

    def throw(self, start: LPoint3f, direction: LVector3f) -> None:
        if len(self.balls) == BALLS:
            self.world.remove_body(self.balls.pop(0)[1])
        model = self.ball.copy_to(self.world.root)
        model.set_pos(start)
        ball = self.world.add_body(model, mass=BALL_MASS, shape="sphere")
        self.balls.append((self.world.time, ball))
        # Aim high, so that it falls back to the line of sight as it reaches the character.
        flight = (self.player.position - start).length() / BALL_SPEED
        velocity = direction.normalized() * BALL_SPEED - self.world.gravity * (flight / 2)
        ball.node().set_linear_velocity(velocity)
        ball.node().set_angular_damping(0.6)

    def take_back_balls(self) -> None:
        """A rewind leaves what the game has added, so remove those that are yet to be thrown."""
        while self.balls and self.balls[-1][0] >= self.world.time:
            self.world.remove_body(self.balls.pop()[1])


class Pilot:
    """Steers for a point further round the track, from wherever it last got up."""

    def __init__(self, scene: Scene) -> None:
        self.player = scene.player
        scene.world.before_step.connect(self.think)

    def think(self, world: World) -> None:
        here = LVector3f(self.player.position.xy, 0)
        goal = LVector3f(here.x - 0.3 * here.y, here.y + 0.3 * here.x, 0).normalized() * TRACK
        self.player.move((goal - here).normalized())


def show(stage: Stage, model: str | None = None, autoplay: bool = False) -> Scene:
    scene = Scene(stage.root, model)
    if autoplay or stage.headless:
        Pilot(scene)
    else:
        PlayerControls(scene.player, stage.base)
    debug, rewind = DebugView(scene.world, enabled=False), Rewind(scene.world, 10)
    focus = stage.root.attach_new_node("focus")
    focus.set_pos(0, -TRACK, 1.1)
    stage.orbit(focus, 6.5, heading=100, pitch=-16)

    def throw() -> None:
        if ray := stage.cursor_ray():
            scene.throw(ray[0], ray[1] - ray[0])

    stage.help("W A S D", "walk")
    stage.help("Space", "jump")
    stage.bind("mouse1", throw, "throw a ball")
    stage.bind("f", lambda: scene.shove(SHOVE), "shove")
    stage.bind("r", lambda: scene.shove(HARD_SHOVE), "shove hard")
    stage.bind("l", lambda: scene.fall(0), "go limp")
    stage.bind("m", lambda: scene.fall(1), "muscles only")
    stage.bind("g", scene.get_up, "get up")
    stage.help("Backspace", "rewind")
    stage.help("Right drag", "look")
    stage.bind("v", debug.toggle, "debug view")

    def frame(dt: float) -> None:
        if stage.held("backspace"):
            rewind.back(dt)
            scene.take_back_balls()
        else:
            scene.world.advance(dt)
        ahead = scene.player.position + LVector3f(0, 0, 1.1) - focus.get_pos()
        focus.set_pos(focus.get_pos() + ahead * min(3 * dt, 1))
        state = "Down" if scene.ragdoll.down else "Stumbling" if scene.ragdoll.stumbling else "Up"
        pin, muscle = scene.power()
        stage.status = f"{state}: pin {pin:.0%}, muscle {muscle:.0%}"

    stage.each_frame(frame)
    return scene


if __name__ == "__main__":
    flags = {"--model FILE": "your own character: glTF, egg or bam", "--autoplay": "walk by itself"}
    run_demo(show, seconds=1.2, flags=flags)
