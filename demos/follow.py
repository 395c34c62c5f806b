"""A green body chases a keyframed target into a wall and through crates.

Custom properties in follow.glb make every body and follower. Here, keys swap the chaser's drive
for the classic one or for none, and the mouse takes its target.
"""

from functools import partial

from panda3d.core import LPlanef, LPoint3f, NodePath

from followrig import ClassicDrive, DebugView, Rewind, Stage, World, load_rig, model_path, run_demo

REMARKS = {
    "Drive": "exact when free; pushes, yields and catches up",
    "ClassicDrive": "loose and floaty; never quite there",
    "Kinematic": "nothing can stop it, not even the wall",
}
POINTER_PLANE = LPlanef((0, 0, 1), (0, 0, 0.9))


class Scene:
    def __init__(self, root: NodePath | None = None) -> None:
        self.world = World(root)
        self.rig = load_rig(self.world, model_path("follow.glb"))
        self.rig.play(loop=True)
        self.body = self.rig.body("Chaser")
        self.follower = self.rig.followers["Chaser"]
        self.keyed, self.drive = self.rig.target("Target"), self.follower.drive

        self.mode = "Drive"
        self.pointer = self.world.root.attach_new_node("pointer")
        self.pointer.set_h(180)  # toward the viewer
        self.rig.model("Marker").copy_to(self.pointer).clear_transform()
        self.pointer.hide()
        self.world.before_step.connect(self.move_kinematic)

    def set_mode(self, mode: str) -> None:
        self.mode = mode
        self.body.node().set_kinematic(mode == "Kinematic")
        self.follower.strength = 0 if mode == "Kinematic" else 1
        if mode == "ClassicDrive":
            self.follower.drive = ClassicDrive(max_velocity=0.5)
        elif self.taken:  # a hand is less patient than a clip
            self.follower.drive = self.drive.replace(catch_up_speed=15)
        else:
            self.follower.drive = self.drive

    def move_kinematic(self, world: World) -> None:
        """What a game does without a drive: put the body where the target is."""
        if self.mode == "Kinematic":
            self.body.set_mat(self.pointer.get_mat() if self.taken else self.keyed.matrix)

    @property
    def taken(self) -> bool:
        return not self.pointer.is_hidden()

    def point_at(self, point: LPoint3f) -> None:
        """Take the target off its path, and put it at `point`."""
        self.pointer.set_pos(point.fmax((-10, -7, 0)).fmin((10, 7, 5)))
        if not self.taken:
            self.follower.target = self.pointer
            self.pointer.show()
            self.rig.model("Marker").hide()
            self.set_mode(self.mode)

    def let_go(self) -> None:
        self.follower.target = self.keyed
        self.pointer.hide()
        self.rig.model("Marker").show()
        self.set_mode(self.mode)


def show(stage: Stage) -> Scene:
    scene = Scene(stage.root)
    debug, rewind = DebugView(scene.world, enabled=False), Rewind(scene.world, 12)
    stage.orbit((0.7, -0.7, 1.45), 17.5, heading=17, pitch=-21)

    def pause() -> None:
        scene.world.paused = not scene.world.paused

    def slow() -> None:
        scene.world.time_scale = 0.2 if scene.world.time_scale == 1 else 1

    for key, mode in zip("123", REMARKS, strict=True):
        stage.bind(key, partial(scene.set_mode, mode), mode)
    stage.help("Drag", "take the target")
    stage.help("Right drag", "look")
    stage.bind("d", debug.toggle, "debug view")
    stage.bind("s", slow, "slow motion")
    stage.bind("space", pause, "pause")
    stage.help("Backspace", "rewind")

    def frame(dt: float) -> None:
        ray, point = stage.cursor_ray(), LPoint3f()
        if not stage.held("mouse1"):
            if scene.taken:
                scene.let_go()
        elif ray and POINTER_PLANE.intersects_line(point, *ray):
            scene.point_at(point)
        rewind.back(dt) if stage.held("backspace") else scene.world.advance(dt)
        state = "blocked, " if scene.follower.blocked else ""
        error = scene.follower.error
        gap = f"{error:.2f} m" if error > 0.1 else f"{1000 * error:.1f} mm"
        stage.status = f"{scene.mode}: {REMARKS[scene.mode]}\n{state}{gap} from its target"

    stage.each_frame(frame)
    return scene


if __name__ == "__main__":
    run_demo(show, seconds=4.17)
