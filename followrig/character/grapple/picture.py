"""What is seen of the hook: its rope, its tip, the aiming marker, and the debug lines."""

import math
from itertools import pairwise

import numpy as np
from panda3d.core import LineSegs, LPoint3f, LVector3f, NodePath

from followrig.base.vectors import Vector, cross, norm, unit
from followrig.bullet.coordinates import game_axes
from followrig.character.grapple.aiming import Aim
from followrig.character.grapple.hook import Hook
from followrig.character.grapple.swing import Swing
from followrig.character.grapple.swing_law import tangent
from followrig.debug.debug_view import DebugView
from followrig.rope.drawn_rope import DrawnRope
from followrig.rope.tube import Tube
from followrig.world.simulation import Simulation

ROPE_COLOR, TIP_COLOR = (0.16, 0.18, 0.25), (1.0, 0.78, 0.2)
HOLDS, FAILS = (0.1, 1.0, 0.35, 1), (1.0, 0.25, 0.2, 1)
MARKER_RADIUS = 0.55
WHIP = 0.7
"""Metres. The height of the wave in a rope that has just been fired."""

DEBUG_ROPE, DEBUG_TANGENT, DEBUG_VELOCITY = (1.0, 0.2, 0.2), (0.1, 0.9, 0.2), (1.0, 0.8, 0.0)
DEBUG_PLANE, DEBUG_STEERING = (0.2, 0.5, 1.0), (0.8, 0.3, 1.0)
DEBUG_ARROW, DEBUG_SECONDS = 2.0, 0.25


class Picture:
    def __init__(self, sim: Simulation, hand: NodePath) -> None:
        self._sim, self.hand = sim, hand
        self.rope = DrawnRope(sim.world, radius=0.045, color=ROPE_COLOR)
        sim.saved.unlist(self.rope._impl)  # It is saved with its player.
        self._root = sim.root.attach_new_node("grapple")
        self.tip = self._root.attach_new_node("hook")
        barb = Tube("barb")
        barb.shape(np.outer((-0.3, 0.05), game_axes().forward).tolist(), 0.11)
        self.tip.attach_new_node(barb.node).set_color(*TIP_COLOR)
        self.tip.stash()
        self._shown: object = None
        """What placed the tip, and the net transform that it got. None while the hook is home."""
        self.marker = self._root.attach_new_node("marker")
        self.marker.set_light_off(1)
        self.marker.set_shader_off(1)
        self.marker.set_depth_test(False)
        self.marker.set_depth_write(False)
        self.marker.set_bin("fixed", 90)
        self.marker.attach_new_node(_ring().create()).set_billboard_point_eye()
        self.marker.stash()

    def mark(self, aim: Aim | None) -> None:
        if aim is None:
            self.marker.stash()
        else:
            self.marker.unstash()
            self.marker.set_pos(NodePath(), aim.point)
            self.marker.set_color(*(HOLDS if aim.holds else FAILS), priority=1)

    def show(self, hook: Hook | None, swing: Swing | None, grip: LPoint3f | None) -> None:
        if hook is None:
            if self._shown is not None or self.rope._impl.state.line is not None:
                self.rope.hide()
                self.tip.stash()
                self._shown = None
            return
        sim, hand = self._sim, self.hand.get_pos(NodePath()) if grip is None else grip
        if swing is None:
            points = [LPoint3f(*hook.tip + (hook.last_tip - hook.tip) * sim.behind), hand]
            self.rope._impl.show(points, 0.0, taut=False)
        else:
            points, slack = [*swing.rope.shown_way(), hand], swing.rope.slack()
            self.rope._impl.show(points, slack, taut=slack < 0.1)
        if (points[0], hook.direction, self.tip.get_net_transform()) != self._shown:
            self.tip.unstash()
            self.tip.set_pos(NodePath(), points[0])
            self.tip.look_at(NodePath(), points[0] + LVector3f(*hook.direction), sim.up)
            self._shown = points[0], hook.direction, self.tip.get_net_transform()

    def remove(self) -> None:
        self.rope.remove()
        self._root.detach_node()


def draw_debug(view: DebugView, centre: Vector, velocity: Vector, swing: Swing | None) -> None:
    def line(start: Vector, end: Vector, color: tuple[float, float, float]) -> None:
        view.line(tuple(start), tuple(end), color)

    line(centre, centre + velocity * DEBUG_SECONDS, DEBUG_VELOCITY)
    if swing is None:
        return
    state, outward, pivot = swing.state, swing.outward, swing.rope.pivot()
    line(centre, centre - outward * DEBUG_ARROW, DEBUG_ROPE)
    line(centre, centre + tangent(state.plane, outward) * DEBUG_ARROW, DEBUG_TANGENT)
    for plane, color in ((state.plane, DEBUG_PLANE), (state.steering_plane, DEBUG_STEERING)):
        direction = tangent(plane, outward)
        if direction.any():
            out, radius = unit(cross(direction, plane)), norm(centre - pivot)
            angles = np.linspace(-0.8, 0.8, 13)
            fan = [pivot + (out * math.cos(a) + direction * math.sin(a)) * radius for a in angles]
            for start, end in pairwise([pivot, *fan, pivot]):
                line(start, end, color)


def _ring() -> LineSegs:
    lines = LineSegs("ring")
    lines.set_thickness(3)
    for quarter in range(4):
        for index, degrees in enumerate(range(90 * quarter + 15, 90 * quarter + 76, 15)):
            x, z = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
            (lines.draw_to if index else lines.move_to)(LPoint3f.rfu(x, 0, z) * MARKER_RADIUS)
    return lines
