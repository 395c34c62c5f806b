"""Pick things up, stack and throw them, and swing a sword at posts and a ragdoll.

What you hold is a follower of the green hand. Each hit shows its impulse. Crates are spawned, so a
saved game has those that you made, and not those that you broke.
"""

import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from panda3d.core import (
    LineSegs,
    LPlanef,
    LPoint3f,
    LVector3f,
    NodePath,
    TextNode,
    TransparencyAttrib,
)

from followrig import (
    Contact,
    Drive,
    FloatingFollow,
    FollowRigError,
    Limbs,
    Ragdoll,
    Snapshot,
    Stage,
    World,
    load_actor,
    load_rig,
    model_path,
    run_demo,
)

HAND = Drive.preset("hand", max_force=900, when_lost="release", lost_distance=1.5, lost_time=0.5)
LOW, HIGH = LPoint3f(-3.9, -2.9, 0.05), LPoint3f(3.9, 2.9, 2.4)  # the hand's reach
SWING, SWING_TIME = 130, 0.2  # degrees and seconds
FAINTEST, SHOWN = 1.0, 0.8  # the least N s that is shown, and for how many seconds
SIDE, THIN = 0.34, 0.12  # a crate's size in metres, and a board's thickness as a share of that
BURST, MAX_BOARDS = 1.5, 30  # the m/s at which boards fly apart, and how many may lie about
SAVE = Path("hands.save")


def ease(share: float) -> float:
    share = min(max(share, 0), 1)
    return share * share * (3 - 2 * share)


class Scene:
    def __init__(self, root: NodePath | None = None, rate: float = 120) -> None:
        world = self.world = World(root, rate=rate)
        self.room = load_rig(world, model_path("hands.glb"))
        self.sword = self.room.body("Sword")
        actor = load_actor(model_path("astronaut.glb"))
        actor.reparent_to(world.root)
        actor.set_pos_hpr((2.4, 0.5, 0), (-30, 0, 0))
        actor.loop("Idle")
        world.sync(actor)
        self.ragdoll = Ragdoll(world, Limbs(world, actor))
        self.hand = world.root.attach_new_node("hand")
        self.room.model("Hand").reparent_to(self.hand)
        self.hand.get_child(0).clear_transform()
        self.hand.hide()
        self.grip: FloatingFollow | None = None
        self.heading, self.swung_at, self.way = 0.0, -math.inf, 1
        self.hits: list[tuple[float, NodePath]] = []
        world.on_contact.connect(self.show_hit)
        self.broken = 0
        self.crate_model = self.room.model("Crate 0").copy_to(NodePath())
        world.spawner(self.crate)
        world.spawner(self.board)
        # What the file made could not come back once it was broken, so spawn its crates instead.
        for body in [self.room.body(name) for name in self.room.nodes if name.startswith("Crate")]:
            world.remove_body(body)
            world.spawn("crate", at=tuple(body.get_pos()))

    def crate(self, world: World, at: tuple[float, float, float]) -> NodePath:
        model = self.crate_model.copy_to(world.root)
        model.name = "Crate"
        model.set_pos(at)
        body = world.add_body(model, mass=2, shape="box")
        body.node().set_friction(0.8)
        return body

    def board(self, world: World, axis: int) -> NodePath:
        """One side of a crate. Whoever spawns it puts it in place, as a restore does."""
        model = self.crate_model.copy_to(world.root)
        model.name = "Board"
        model.set_scale(*(THIN if own == axis else 1 - 2 * THIN for own in range(3)))
        return world.add_body(model, mass=0.3, shape="box")

    def smash(self, crate: "NodePath[Any] | None") -> None:
        """If it is a crate, break it into its six sides."""
        if crate is None or crate not in self.world.spawned("crate"):
            return
        if self.grip and self.grip.body == crate:
            self.let_go()
        for axis, sign in [(axis, sign) for axis in range(3) for sign in (-1, 1)]:
            out = crate.get_quat().xform(LVector3f(*(sign * (own == axis) for own in range(3))))
            board = self.world.spawn("board", axis=axis)
            board.set_pos_quat(crate.get_pos() + out * SIDE * (1 - THIN) / 2, crate.get_quat())
            board.node().set_linear_velocity(crate.node().get_linear_velocity() + out * BURST)
        self.world.despawn(crate)
        self.broken += 1
        for board in self.world.spawned("board")[:-MAX_BOARDS]:
            if not (self.grip and self.grip.body == board):
                self.world.despawn(board)

    def save(self, path: Path) -> None:
        own = self.broken, self.heading, self.swung_at, self.way
        self.world.snapshot(extra=own).save(path)

    def load(self, path: Path) -> None:
        snapshot = Snapshot.load(path)
        self.world.restore(snapshot)
        self.broken, self.heading, self.swung_at, self.way = snapshot.extra
        self.grip = next((one for one in self.world.followers if one.target == self.hand), None)
        self.hand.show() if self.grip else self.hand.hide()
        while self.hits:
            self.hits.pop()[1].remove_node()

    def take(self, body: "NodePath[Any]", point: LPoint3f) -> None:
        """Hold a body by a world point, or the sword by its grip."""
        self.let_go()
        local = None if body == self.sword else body.get_relative_point(self.world.root, point)
        self.grip = FloatingFollow(self.world, body, self.hand, HAND, control_point=local)
        self.hand.set_pos_hpr(body, self.grip.control_point, (0, 0, 0))
        self.heading = -SWING / 2 if body == self.sword else self.hand.get_h()
        self.swung_at, self.way = -math.inf, 1
        self.grip.target = self.hand  # anew, so that putting the hand there is not a move
        self.hand.show()

    def let_go(self) -> None:
        """What was held keeps its velocity, so a flick throws it."""
        if self.grip:
            self.grip.remove()
        self.grip = None
        self.hand.hide()

    def swing(self) -> None:
        if self.grip and self.world.time > self.swung_at + SWING_TIME:
            self.heading += self.way * SWING
            self.swung_at, self.way = self.world.time, -self.way

    def advance(self, dt: float) -> None:
        now = self.world.time + dt
        if self.grip and self.grip.body == self.sword:
            to_come = 1 - ease((now - self.swung_at) / SWING_TIME)
            self.hand.set_hpr(self.heading + self.way * SWING * to_come, 0, 0)
        elif self.grip:
            self.hand.set_h(self.heading)
        self.world.advance(dt)
        for born, mark in self.hits:
            mark.set_alpha_scale(1 - ease((now - born) / SHOWN))
        while self.hits and now > self.hits[0][0] + SHOWN:
            self.hits.pop(0)[1].remove_node()

    def show_hit(self, world: World, contact: Contact) -> None:
        """A star, larger and redder for a harder hit."""
        own = all(body in self.ragdoll.bodies.values() for body in contact.bodies)
        if own or contact.impulse < FAINTEST or contact.speed < 1:
            return
        size, lines = 0.06 * math.sqrt(min(contact.impulse, 60)), LineSegs()
        lines.set_thickness(3)
        for ray in range(10):
            x, z = math.sin(ray * math.tau / 10) * size, math.cos(ray * math.tau / 10) * size
            lines.move_to(x / 2, 0, z / 2)
            lines.draw_to(x, 0, z)
        mark = world.root.attach_new_node("hit")
        star = mark.attach_new_node(lines.create())
        star.set_color(0.95, max(0.6 - contact.impulse / 30, 0.05), 0.05, 1, 1)
        if contact.impulse > 5 * FAINTEST:
            text = TextNode("impulse")
            text.text, text.align = f"{contact.impulse:.0f} N s", TextNode.A_center
            text.set_card_color(0.05, 0.07, 0.12, 0.8)
            text.set_card_as_margin(0.2, 0.2, 0, 0)
            label = mark.attach_new_node(text)
            label.set_z(size + 0.08)
            label.set_scale(0.17)
        mark.set_pos(contact.point)
        mark.set_billboard_point_eye()
        mark.set_shader_off(1)
        mark.set_light_off(1)
        mark.set_transparency(TransparencyAttrib.M_alpha)
        mark.set_depth_test(False)
        mark.set_bin("fixed", 50)
        self.hits.append((world.time, mark))


def tour(scene: Scene) -> Iterator[None]:
    """Plays as a person would. Each `yield` waits for one frame."""

    def move(to: tuple[float, float, float], seconds: float) -> Iterator[None]:
        start, began = scene.hand.get_pos(), scene.world.time
        while scene.world.time < began + seconds:
            scene.hand.set_pos(
                start + (LPoint3f(to) - start) * ease((scene.world.time - began) / seconds)
            )
            yield

    def take(body: NodePath) -> None:
        scene.take(body, body.get_pos())

    take(scene.world.spawned("crate")[0])
    for place in ((-2.8, -0.5, 1.75), (-2.2, -0.35, 1.75), (-2.2, -0.35, 1.61)):
        yield from move(place, 0.45)
    yield from move(place, 0.2)
    take(scene.room.body("Ball 0"))
    yield from move((-1.3, -1.2, 1.3), 0.5)
    for _ in move((-2.0, 1.2, 0.9), 0.35):
        yield
        if scene.hand.get_y() > 0:
            break
    take(scene.sword)
    yield from move((-1.7, -1.1, 1.3), 0.5)
    for place in ((0.3, -0.35, 1.25), (2.4, -0.3, 1.25)):
        yield from move((place[0], -1.2, 1.25), 0.6)
        yield from move(place, 0.4)
        scene.swing()
        yield from move(place, 0.7)
        yield from move((place[0], -1.2, 1.25), 0.4)


def show(stage: Stage, autoplay: bool = False) -> Scene:
    scene = Scene(stage.root)
    script = tour(scene) if autoplay or stage.headless else None
    stage.orbit((0, 0.1, 0.8), 7.6, heading=0, pitch=-24)
    news = "Click on something to pick it up"
    lift = 0.0  # metres above the level on which it was picked up, where the cursor moves

    def pointed_at() -> "tuple[NodePath[Any] | None, LPoint3f]":
        ray = stage.cursor_ray()
        if ray and (hit := scene.world.bullet.ray_test_closest(*ray)).has_hit():
            return NodePath.any_path(hit.get_node()), hit.get_hit_pos()
        return None, LPoint3f()

    def take() -> None:
        body, point = pointed_at()
        if body and not body.node().is_static():
            scene.take(body, point)

    def make() -> None:
        inside = LVector3f(SIDE, SIDE, 0)
        above = (pointed_at()[1] + LVector3f(0, 0, 0.6)).fmax(LOW + inside).fmin(HIGH - inside)
        scene.world.spawn("crate", at=tuple(above))

    def smash() -> None:
        scene.smash(scene.grip.body if scene.grip else pointed_at()[0])

    def use_file(action: Callable[[Path], None], done: str) -> None:
        nonlocal news, lift
        try:
            action(SAVE)
            news, lift = f"{done} {SAVE}", 0.0
        except FollowRigError as error:
            news = str(error)

    stage.bind("mouse1", take, "hold; let go to throw", released=scene.let_go)
    stage.help("W S", "raise, lower")
    stage.help("A D", "turn")
    stage.bind("space", scene.swing, "swing the sword")
    stage.bind("c", make, "make a crate")
    stage.bind("x", smash, "break it")
    stage.bind("f5", lambda: use_file(scene.save, "Saved"), "save")
    stage.bind("f9", lambda: use_file(scene.load, "Loaded"), "load")
    stage.help("Right drag", "look")

    def frame(dt: float) -> None:
        nonlocal lift
        ray, point = stage.cursor_ray(), LPoint3f()
        level = LPlanef((0, 0, 1), (0, 0, scene.hand.get_z() - lift))
        if script:
            next(script, None)
        elif not scene.grip:
            lift = 0.0
        elif ray and level.intersects_line(point, *ray):
            scene.heading += 150 * dt * (stage.held("a") - stage.held("d"))
            lift += 1.5 * dt * (stage.held("w") - stage.held("s"))
            scene.hand.set_pos(LPoint3f(point.xy, point.z + lift).fmax(LOW).fmin(HIGH))
            lift = scene.hand.get_z() - point.z
        scene.advance(dt)
        held = scene.grip.body.name if scene.grip and scene.grip.active else None
        stage.status = f"Crates broken: {scene.broken}. " + (f"Holding: {held}" if held else news)

    stage.each_frame(frame)
    return scene


if __name__ == "__main__":
    run_demo(show, seconds=6.0, flags={"--autoplay": "show it all by itself"})
