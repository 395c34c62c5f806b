"""A drawbridge on chains, a crane with a swinging load, and a digger that scoops.

machines.glb holds every body, joint and rope, so nothing is wired here. Each machine has one keyed
part: the red arms, the jib and the bucket. Physics moves the rest.
"""

from functools import partial

from panda3d.core import NodePath

from followrig import DebugView, Rewind, Stage, World, load_rig, model_path, run_demo

VIEWS = {  # centre, distance, heading, pitch
    "all": ((-0.4, 0, 2.9), 25, 4, -17),
    "drawbridge": ((-8, -0.2, 3.5), 16, 20, -12),
    "crane": ((0.2, 2.2, 4.2), 18, 25, -10),
    "digger": ((6.4, -2, 1.4), 11, 22, -27),
}


class Scene:
    def __init__(self, root: NodePath | None = None) -> None:
        self.world = World(root)
        self.rig = load_rig(self.world, model_path("machines.glb"))
        self.rig.play(loop=True)


def show(stage: Stage) -> Scene:
    scene = Scene(stage.root)
    debug = DebugView(scene.world, enabled=False, colliders=False)
    rewind = Rewind(scene.world, 14)
    stage.orbit(*VIEWS["all"])
    stage.status = "The red arms, the jib and the bucket are keyed. Physics moves the rest."

    def pause() -> None:
        scene.rig.paused = not scene.rig.paused

    for key, (name, view) in zip("1234", VIEWS.items(), strict=True):
        stage.bind(key, partial(stage.orbit, *view), name)
    stage.help("Right drag", "look")
    stage.bind("d", debug.toggle, "joints")
    stage.bind("space", pause, "stop the keys")
    stage.help("Backspace", "rewind")

    def frame(dt: float) -> None:
        if stage.held("backspace"):
            rewind.back(dt)
        else:
            scene.world.advance(dt)

    stage.each_frame(frame)
    return scene


if __name__ == "__main__":
    run_demo(show, seconds=5.4)
