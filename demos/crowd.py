"""1,000 followers fly a keyed formation, and a wrecking ball flies through it.

Every dart is a rigid body. Take the ball with the mouse, or cut the drives and let them all fall.
"""

import colorsys
import time

from panda3d.bullet import BulletSphereShape
from panda3d.core import LPlanef, LPoint3f, NodePath, RigidBodyCombiner

from followrig import Drive, FloatingFollow, Stage, World, load_rig, model_path, run_demo

COUNT, PER_RING = 1000, 40
DRIVE = Drive(
    frequency=1.0,
    catch_up_speed=6,
    catch_up_acceleration=12,
    load_compensation=0,
    when_lost="teleport",  # for any that end up under the floor
    lost_time=8,
)


class Scene:
    def __init__(self, root: NodePath | None = None) -> None:
        self.world = World(root, rate=60)
        self.rig = load_rig(self.world, model_path("crowd.glb"))
        self.rig.play(loop=True)
        self.rig.model("Dart").hide()

        # Under a combiner, all the darts of one colour are drawn in one call.
        self.swarm = self.world.root.attach_new_node(RigidBodyCombiner("swarm"))
        self.darts = [self.add_dart(number) for number in range(COUNT)]
        # It takes a node with no transform for a still one, so smoothing must have begun.
        self.world.advance(1.5 * self.world.step_size)
        self.swarm.node().collect()

        body = self.world.add_body(self.rig.model("Ball"), mass=2000, shape="sphere")
        self.ball = FloatingFollow(self.world, body, self.rig.target("Sweep"))
        self.ball.teleport()
        self.pointer = self.world.root.attach_new_node("pointer")

        self.step_cost = self.step_start = 0.0
        self.world.before_step.connect(self.start_clock)
        self.world.on_step.connect(self.stop_clock)

    def add_dart(self, number: int) -> FloatingFollow:
        model = self.rig.model("Dart").copy_to(self.world.root)
        model.show()
        model.set_material_off(1)
        hue = 0.50 + 0.62 * (number // PER_RING) * PER_RING / COUNT
        model.set_color(*colorsys.hsv_to_rgb(hue % 1, 0.78, 0.98))
        body = self.world.add_body(model, mass=1, shape=BulletSphereShape(0.19))
        body.node().set_friction(0.1)  # they slip past each other, and do not roll far
        body.node().set_angular_damping(0.99)
        body.wrt_reparent_to(self.swarm)
        follower = FloatingFollow(self.world, body, self.rig.target(f"Place {number}"), DRIVE)
        follower.teleport()
        return follower

    def set_strength(self, strength: float) -> None:
        for dart in self.darts:
            dart.strength = strength

    def steer_ball(self, point: LPoint3f | None) -> None:
        """Send the ball to `point`, or with None back to its keyed path."""
        if point is not None:
            self.pointer.set_pos(point.fmax((-30, -30, 2)).fmin((30, 30, 30)))
        if (point is None) == isinstance(self.ball.target, NodePath):
            self.ball.target = self.rig.target("Sweep") if point is None else self.pointer

    def start_clock(self, world: World) -> None:
        self.step_start = time.perf_counter()

    def stop_clock(self, world: World) -> None:
        share = max(0.02, world.step_size / world.time)  # a mean at first, then a running one
        self.step_cost += (time.perf_counter() - self.step_start - self.step_cost) * share


def show(stage: Stage) -> Scene:
    scene = Scene(stage.root)
    center = LPoint3f(0, 0, 8)
    stage.orbit(center, 42, pitch=-20)
    stage.help("Drag", "take the ball")
    stage.help("Right drag", "look")
    drop, fly = (lambda: scene.set_strength(0)), (lambda: scene.set_strength(1))
    stage.bind("space", drop, "hold to cut the drives", released=fly)

    def frame(dt: float) -> None:
        ray, point = stage.cursor_ray(), LPoint3f()
        facing = LPlanef(stage.camera.get_quat().get_forward(), center)
        taken = stage.held("mouse1") and ray and facing.intersects_line(point, *ray)
        scene.steer_ball(point if taken else None)
        scene.world.advance(min(dt, 1 / 30))  # a slow machine gets slow motion, not a slide show
        stage.status = (
            f"{COUNT:,} followers at {scene.world.rate:g} Hz\n"
            f"{1000 * scene.step_cost:.1f} ms a step, Bullet included"
        )

    stage.each_frame(frame)
    return scene


if __name__ == "__main__":
    run_demo(show, seconds=2.6)
