"""Draws the pictures of the demos and the viewer: `python -m docs.plots.demo_pictures`."""

from pathlib import Path

from matplotlib import font_manager
from panda3d.core import LPoint2f, LPoint3f
from PIL import Image, ImageDraw, ImageFont

from demos import crowd, follow, grapple, grapple2d, hands, machines, ragdoll
from followrig import Stage, model_path
from followrig.app.viewer.controls import Viewer
from followrig.app.viewer.session import Session

IMAGES = Path(__file__).parents[1] / "images"
INK = (22, 28, 44)


def shoot(stage, seconds, name):
    stage.run(seconds, screenshot=IMAGES / name)
    return Image.open(IMAGES / name).convert("RGB")


def save(image, name):
    """At half the size that it was drawn at, which smooths it."""
    image.reduce(2).save(IMAGES / name, optimize=True)


def point_out(image, stage, point, offset, text):
    """A label `offset` pixels away from a point of the scene, with a line to it."""
    seen = LPoint2f()
    local = stage.camera.get_relative_point(stage.root, LPoint3f(*point))
    stage.camera.node().get_lens().project(local, seen)
    x, y = (1 + seen.x) * image.width / 2, (1 - seen.y) * image.height / 2
    at, draw = (x + offset[0], y + offset[1]), ImageDraw.Draw(image)
    font = ImageFont.truetype(font_manager.findfont("DejaVu Sans:bold"), 34)
    left, top, right, bottom = draw.textbbox(at, text, font, "mm", align="center", spacing=8)
    draw.line([(x, y), at], INK, 4)
    draw.ellipse([x - 8, y - 8, x + 8, y + 8], INK)
    draw.rounded_rectangle([left - 24, top - 18, right + 24, bottom + 18], 18, INK)
    draw.multiline_text(at, text, "white", font, "mm", align="center", spacing=8)


def draw_follow():
    with Stage(size=(2560, 1280), headless=True) as stage:
        scene = follow.Scene(stage.root)
        stage.each_frame(scene.world.advance)
        stage.orbit((1.3, -1.2, 1.45), 13.9, heading=17, pitch=-20)
        stage.run(1.8)
        # Like a double exposure: where the chaser stood while the wall held it.
        ghost = scene.body.get_child(0).copy_to(stage.root)
        ghost.set_transform(scene.body.get_transform())
        ghost.set_transparency(True)
        ghost.set_alpha_scale(0.7)
        image = shoot(stage, 2.37, "follow.png")
        up = LPoint3f(0, 0, 1)
        for point, offset, text in [
            (ghost.get_pos() - up * 0.55, (-20, 300), "A wall can hold it up"),
            (scene.body.get_pos() + up * 0.6, (130, -215), "A rigid body gives chase"),
            (scene.keyed.matrix.get_row3(3) - up * 1.05, (170, 200), "The keyframed target"),
        ]:
            point_out(image, stage, point, offset, text)
        save(image, "follow.png")


def draw_debug_view():
    with Stage(size=(960, 540), headless=True) as stage:
        follow.show(stage)
        stage.base.messenger.send("d")
        stage.orbit((-2.6, -1.2, 1.3), 10.5, heading=16, pitch=-20)
        shoot(stage, 2.3, "debug.png")


def draw_crowd():
    with Stage(size=(1600, 900), headless=True) as stage:
        crowd.show(stage)
        stage.each_frame(lambda dt: setattr(stage, "status", ""))  # the cost varies by machine
        save(shoot(stage, 3.4, "crowd.png"), "crowd.png")


def draw_machines():
    with Stage(size=(1920, 1080), headless=True) as stage:
        machines.show(stage)
        save(shoot(stage, 5.4, "machines.png"), "machines.png")


def draw_characters():
    for demo, name, seconds in (hands, "hands.png", 6.0), (ragdoll, "ragdoll.png", 1.6):
        with Stage(size=(1600, 900), headless=True) as stage:
            demo.show(stage, autoplay=True)
            save(shoot(stage, seconds, name), name)


def draw_stumbles():
    """The player climbs the stairs, bumps one bystander and shoves two."""
    with Stage(size=(512, 240), headless=True) as stage:
        scene = ragdoll.Scene(stage.root)
        player, (top, middle, bottom) = scene.player, scene.bystanders
        player.teleport((3.3, -8, 0))
        plan = [(bottom, 0), (middle, ragdoll.SHOVE), (top, ragdoll.HARD_SHOVE)]

        def act(world):
            player.move((0, 0, 0))
            if plan:
                other, speed = plan[0]
                way = other.bodies["Chest"].get_pos(world.root) - player.position
                player.move((*way.xy.normalized(), 0))
                if speed and way.xy.length() < 0.85:
                    scene.shove(speed)
                if other.stumbling or other.down:
                    plan.pop(0)

        scene.world.before_step.connect(act)
        stage.each_frame(scene.world.advance)
        stage.base.render2d.hide()
        stage.orbit((0.6, -6.5, 1.05), 8, heading=8, pitch=-12)
        stage.run(0.3)
        stage.run(5.5, record=IMAGES / "stumble.gif")


def draw_grapple():
    for demo, name, seconds in (grapple, "grapple.png", 1.55), (grapple2d, "grapple2d.png", 9.3):
        with Stage(size=(1600, 900), headless=True) as stage:
            demo.show(stage, autoplay=True)
            save(shoot(stage, seconds, name), name)
    with Stage(size=(512, 288), headless=True) as stage:
        scene = grapple.show(stage, autoplay=True)
        stage.base.render2d.hide()
        stage.chase(scene.player.body.get_child(0), 8, pitch=-8)
        stage.run(13.6)
        stage.run(7, record=IMAGES / "grapple.gif")


def draw_viewer():
    with (
        Session(model_path("follow.glb")) as session,
        Stage(size=(1100, 620), headless=True) as stage,
    ):
        Viewer(stage, session)
        stage.orbit((-1.6, -1, 1.0), 13, heading=14, pitch=-22)
        shoot(stage, 2.3, "viewer.png")


if __name__ == "__main__":
    for draw in [value for name, value in globals().items() if name.startswith("draw_")]:
        draw()
