"""A character walks through bags and crates. Throw balls at it, drop it, and get it up again.

An ordinary Actor walks round the track, unseen. A Ragdoll follows it, and is what you see.
"""

from pathlib import Path
from typing import Any

from direct.actor.Actor import Actor
from panda3d.bullet import BulletSphericalConstraint
from panda3d.core import Filename, LPoint3f, LVector3f, NodePath

from followrig import (
    DebugView,
    FollowRigError,
    Ragdoll,
    RagdollSetup,
    Stage,
    World,
    load_actor,
    load_rig,
    model_path,
    run_demo,
)

TRACK, SPEED, SIZE = 3.2, 1.0, 1.7  # the track's radius, the walk's m/s, the character's metres
BALLS, BALL_MASS, BALL_SPEED = 12, 5.0, 16.0
LIE_TIME = 1.8  # seconds on the ground after a knock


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
        for name in self.course.nodes:
            if name.startswith("Bag"):
                bag: NodePath[Any] = self.course.body(name)
                hook = self.course.model(name).get_pos(bag)
                self.world.bullet.attach(BulletSphericalConstraint(bag.node(), hook))
        self.ball = self.course.model("Ball")
        self.ball.detach_node()
        self.balls: list[NodePath[Any]] = []

        self.actor = load_character(Path(model) if model else model_path("astronaut.glb"))
        self.actor.reparent_to(self.world.root)
        self.actor.set_y(-TRACK)
        self.actor.set_h(90)
        clips = sorted(self.actor.getAnimNames(), key=lambda name: "walk" not in name.lower())
        if clips:
            self.actor.loop(clips[0])
        # A wide margin on the joints' limits makes for a floppier fall.
        self.ragdoll = Ragdoll(self.world, self.actor, RagdollSetup.fit(self.actor, margin=25))
        self.ragdoll.on_knocked_down.connect(self.knocked_down)
        self.rise_at: float | None = None

    def fall(self, muscle: float) -> None:
        self.ragdoll.pin, self.ragdoll.muscle, self.rise_at = 0, muscle, None

    def knocked_down(self, ragdoll: Ragdoll) -> None:
        if ragdoll.pin > 0:  # by a hit, not by a key
            self.fall(0)
            self.rise_at = self.world.time + LIE_TIME

    def get_up(self) -> None:
        if self.ragdoll.down:
            self.ragdoll.move_driver()
        self.ragdoll.strength, self.rise_at = 1, None

    def throw(self, start: LPoint3f, direction: LVector3f) -> None:
        if len(self.balls) == BALLS:
            self.world.remove_body(self.balls.pop(0))
        model = self.ball.copy_to(self.world.root)
        model.set_pos(start)
        self.balls.append(self.world.add_body(model, mass=BALL_MASS, shape="sphere"))
        # Aim high, so that it falls back to the line of sight as it reaches the character.
        flight = (self.ragdoll.visible.get_pos() - start).length() / BALL_SPEED
        velocity = direction.normalized() * BALL_SPEED - self.world.gravity * (flight / 2)
        self.balls[-1].node().set_linear_velocity(velocity)
        self.balls[-1].node().set_angular_damping(0.6)

    def advance(self, dt: float) -> None:
        if self.rise_at is not None and self.world.time > self.rise_at:
            self.get_up()
        if self.ragdoll.pin > 0 and not self.ragdoll.down:
            self.walk(dt)
        self.world.advance(dt)

    def walk(self, dt: float) -> None:
        """Steer for a point further round the track, from wherever it last got up."""
        here = LVector3f(self.actor.get_pos().xy, 0)
        goal = LVector3f(here.x - 0.4 * here.y, here.y + 0.4 * here.x, 0).normalized() * TRACK
        facing = -self.actor.get_quat().get_forward()
        turn = facing.signed_angle_deg((goal - here).normalized(), LVector3f(0, 0, 1))
        self.actor.set_h(self.actor.get_h() + max(-60, min(turn, 60)) * min(2 * dt, 1))
        self.actor.set_pos(self.actor.get_pos() + facing * SPEED * dt)


def show(stage: Stage, model: str | None = None) -> Scene:
    scene = Scene(stage.root, model)
    debug = DebugView(scene.world, enabled=False)
    focus = stage.root.attach_new_node("focus")
    focus.set_pos(0, -TRACK, 1.1)
    stage.orbit(focus, 6, heading=104, pitch=-12)

    def throw() -> None:
        if ray := stage.cursor_ray():
            scene.throw(ray[0], ray[1] - ray[0])

    stage.bind("mouse1", throw, "throw a ball")
    stage.bind("l", lambda: scene.fall(0), "go limp")
    stage.bind("m", lambda: scene.fall(1), "muscles only")
    stage.bind("g", scene.get_up, "get up")
    stage.help("Right drag", "look")
    stage.bind("d", debug.toggle, "debug view")

    def frame(dt: float) -> None:
        scene.advance(dt)
        ragdoll = scene.ragdoll
        joint, body = next(iter(ragdoll.bodies.items()))
        ahead = LPoint3f(body.get_pos().xy, 1.1) - focus.get_pos()
        focus.set_pos(focus.get_pos() + ahead * min(3 * dt, 1))
        pin, muscle = ragdoll.strength_at(joint)
        stage.status = (
            f"{'Down' if ragdoll.down else 'Walking'}: pin {pin:.0%}, muscle {muscle:.0%}"
        )

    stage.each_frame(frame)
    return scene


if __name__ == "__main__":
    run_demo(show, seconds=2.0, flags={"--model FILE": "your own character: glTF, egg or bam"})
