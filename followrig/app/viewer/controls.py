"""The viewer's panel, keys and mouse."""

import textwrap
from functools import partial

from panda3d.core import LPlanef, LPoint3f

from followrig.app.console import show
from followrig.app.stage.overlay import MARGIN
from followrig.app.stage.stage import Stage
from followrig.app.viewer.cameras import CameraShot
from followrig.app.viewer.gizmos import Gizmos
from followrig.app.viewer.session import Session
from followrig.app.viewer.tuning import SETTINGS, properties_text
from followrig.app.viewer.widgets import ROW, Bar, Side
from followrig.base.text import printable
from followrig.meshes.textures import adapt_to_renderer

FRAME = 1 / 24  # seconds that an arrow key moves the timeline
PANEL_WIDTH = 0.72
_ARROW = 0.06  # the width of a button that steps through a choice


class Viewer:
    def __init__(self, stage: Stage, session: Session) -> None:
        self.stage, self.session = stage, session
        session.root.reparent_to(stage.root)
        adapt_to_renderer(session.root.find_all_textures())  # They were read before the window.
        self.gizmos = Gizmos(session.world, session.rig)
        self._dragged: Bar | None = None
        self._was_paused = False
        self._grip = LPlanef()
        self._make_bars()
        self._aim_camera()
        stage.bind("mouse1", self._press, released=self._release)
        stage.help("Drag", "push")
        stage.help("Right drag", "orbit")
        stage.bind("b", self._throw, "throw a ball")
        stage.bind("space", self._toggle_pause, "pause")
        for key, step in (("arrow_left", -FRAME), ("arrow_right", FRAME)):
            stage.bind(key, partial(self._step, step))
        stage.bind("c", session.next_clip, "clip")
        stage.bind("tab", session.next_follower, "follower")
        stage.bind("g", self._toggle_ghosts, "ghosts")
        stage.bind("d", self._toggle_colliders, "colliders")
        stage.bind("f", self._frame_scene, "frame")
        stage.bind("v", self._next_camera, "camera")
        stage.bind("r", partial(session.reload, restart=True), "restart")
        stage.each_frame(self._frame)

    def _make_bars(self) -> None:
        session, base = self.session, self.stage.base
        self._panel = base.a2dTopRight.attach_new_node("panel")
        in_panel = partial(Bar, self.stage._impl.overlay, self._panel)
        below = partial(Bar, self.stage._impl.overlay, base.a2dBottomLeft)
        self.timeline = below(lambda at: self._scrub(at * session.playback.duration), slider=True)
        self.bars = {
            "pause": below(lambda _: self._toggle_pause()),
            "last clip": below(lambda _: session.next_clip(-1)),
            "clip": below(lambda _: session.next_clip()),
            "timeline": self.timeline,
            "last follower": in_panel(lambda _: session.next_follower(-1)),
            "follower": in_panel(lambda _: session.next_follower()),
            **{s.name: in_panel(partial(session.tune, s), slider=True) for s in SETTINGS},
        }
        left, top = -0.03 - PANEL_WIDTH, -0.03 - ROW
        self.bars["last follower"].place(left, top, _ARROW)
        self.bars["follower"].place(left + _ARROW + 0.008, top, PANEL_WIDTH - _ARROW - 0.008)
        for row, setting in enumerate(SETTINGS, 1):
            self.bars[setting.name].place(left, top - row * ROW, PANEL_WIDTH)

    def _frame(self, dt: float) -> None:
        cursor, ray = self.stage.cursor, self.stage.cursor_ray()
        if self._dragged and cursor is not None:
            self._dragged.press(self._dragged.share_at(cursor))
        goal = LPoint3f()
        if ray and self._grip.intersects_line(goal, *ray):
            self.gizmos.drag.goal = goal
        self.session.advance(dt)
        if self.gizmos.world is not self.session.world:
            old, self.gizmos = self.gizmos, Gizmos(self.session.world, self.session.rig)
            self.gizmos.debug.colliders = old.debug.colliders
            if isinstance(self.stage._impl.shot, CameraShot):
                self._aim_camera()
            if not old.debug.targets:
                self._toggle_ghosts()
        self.gizmos.update(self.session.follower)
        self._show()

    def _show(self) -> None:
        session, playback, bars = self.session, self.session.playback, self.bars
        left, right = 0.03, 2 * max(self.stage.base.getAspectRatio(), 1) - 0.03
        bottom = self.stage._impl.overlay.help_height + MARGIN
        for name, width in (("pause", 0.15), ("last clip", _ARROW), ("clip", 0.5), ("timeline", 0)):
            bars[name].place(left, bottom, width or right - left)
            left += width + 0.008
        bars["pause"].show("Play" if playback.paused else "Pause")
        bars["last clip"].show("<")
        bars["clip"].show(session.clip_label, ">")
        time, duration = playback.time, playback.duration
        self.timeline.show(playback.label(time), playback.label(duration), time / duration)

        through = "" if session.camera is None else f", through {session.camera}"
        lines, follower = [session.path.name + through], session.follower
        self._panel.hide() if follower is None else self._panel.show()
        if follower is None:
            lines.append("no followers")
        else:
            bars["last follower"].show("<")
            bars["follower"].show(session.selected_label, ">", accent="left")
            for setting in SETTINGS:
                text, share = setting.text(follower), setting.share(follower)
                accent: Side | None = "right" if setting.name in follower.saturated else None
                bars[setting.name].show(setting.name, text, share, accent)
            error = follower.error
            distance = f"{error:.2f} m" if error > 0.1 else f"{1000 * error:.1f} mm"
            state = ", blocked" if follower.blocked else ""
            gap = f"{distance} and {follower.angle_error:.1f} degrees off"
            lines.append(f"{session.selected_label}: {gap}{state}")
        self.stage.status = "\n".join(map(printable, lines))
        problem = session.problem and f"Showing the last good scene. {session.problem}"
        self.stage._impl.overlay.problem = textwrap.fill(problem, 80)

    def _press(self) -> None:
        cursor, ray = self.stage.cursor, self.stage.cursor_ray()
        if cursor is None or ray is None:
            return
        for bar in self.bars.values():
            if bar.under(cursor):
                self._dragged = bar if bar.slider else None
                if bar is self.timeline:
                    self._was_paused = self.session.playback.paused
                    self.session.playback.paused = True
                bar.press(bar.share_at(cursor))
                return
        body = self.gizmos.drag.take(*ray)
        if body is not None:
            self.session.playback.stir()
        self._grip = LPlanef(self.stage.camera.get_quat().get_forward(), self.gizmos.drag.goal)
        for key, follower in self.session.rig.followers.items():
            if body is not None and follower.body.node() == body.node():
                self.session.selected = key

    def _release(self) -> None:
        bar, self._dragged, self.gizmos.drag.body = self._dragged, None, None
        session = self.session
        if bar is self.timeline:
            session.playback.paused = self._was_paused
        elif bar and session.follower:
            show(*properties_text(session.selected_label, session.follower).splitlines())

    def _scrub(self, seconds: float) -> None:
        self.gizmos.clear_balls()
        self.session.scrub(seconds)

    def _throw(self) -> None:
        eye = self.stage.camera.get_pos()
        self.session.playback.stir()
        self.gizmos.throw(*(self.stage.cursor_ray() or (eye, self.gizmos.center)))

    def _step(self, seconds: float) -> None:
        self.session.playback.paused = True
        self._scrub(self.session.playback.time + seconds)

    def _toggle_pause(self) -> None:
        self.session.playback.paused = not self.session.playback.paused

    def _toggle_ghosts(self) -> None:
        debug, ghosts = self.gizmos.debug, self.gizmos.ghost_root
        debug.targets = debug.errors = debug.joints = not debug.targets
        ghosts.show() if debug.targets else ghosts.hide()

    def _toggle_colliders(self) -> None:
        self.gizmos.debug.colliders = not self.gizmos.debug.colliders

    def _frame_scene(self) -> None:
        self.session.camera = None
        self._aim_camera()

    def _next_camera(self) -> None:
        if self.session.cameras:
            self.session.next_camera()
            self._aim_camera()

    def _aim_camera(self) -> None:
        session, center, distance = self.session, self.gizmos.center, 3.9 * self.gizmos.radius
        self.stage.orbit(center, distance, heading=30, pitch=-22)
        self.stage._impl.shot.highest_pitch = 30  # An animator may need to look from below.
        if session.camera is not None:
            camera, scene = session.cameras[session.camera], session.rig._impl
            self.stage._impl.shot = CameraShot(camera, scene, center, distance, self._frame_scene)
