"""`DebugView`: draws what the followers of a world are doing."""

from collections.abc import Sequence

from panda3d.core import (
    BitMask32,
    GeomNode,
    LineSegs,
    LMatrix4f,
    LPoint3f,
    LVecBase3f,
    LVector3f,
    NodePath,
    TextNode,
)

from followrig.base.checks import number, vector
from followrig.base.events import event
from followrig.debug.colliders import ColliderWireframes
from followrig.debug.joints import Color, joint_lines
from followrig.follow.floating_follow import FloatingFollow
from followrig.joints.system import Joints
from followrig.world.simulation import Simulation
from followrig.world.system import Feature, System
from followrig.world.world import World, simulation_of

AXIS_COLORS: tuple[Color, ...] = ((1.0, 0.25, 0.25), (0.2, 0.9, 0.3), (0.25, 0.5, 1.0))
FREE: Color = (0.1, 0.85, 1.0)
SATURATED: Color = (1.0, 0.7, 0.0)
BLOCKED: Color = (1.0, 0.1, 0.6)
IDLE: Color = (0.55, 0.55, 0.55)
MAX_LABELS = 24
"""More labels than this would hide the scene."""


class DebugView:
    """Targets, error lines, joints, colliders and saturated limits, drawn over the scene.

    A target that is being chased is a set of axes. The line from a body to it is cyan while the
    body is free, amber while a limit holds it back, pink while blocked, and grey while not driven.

        view = DebugView(world, colliders=False)
        view.on_draw.connect(lambda view: view.line((0, 0, 0), crate.get_pos()))
        base.accept("f1", view.toggle)
    """

    on_draw = event()
    """Each time that the view is drawn anew: the place to add lines of your own with `line`."""

    def __init__(
        self,
        world: World,
        *,
        enabled: bool = True,
        targets: bool = True,
        errors: bool = True,
        colliders: bool = True,
        saturation: bool = True,
        joints: bool = True,
        size: float = 0.5,
    ) -> None:
        self._impl = _Drawing(simulation_of(world), self, number("size", size, positive=True))
        self.enabled, self.targets, self.errors = enabled, targets, errors
        self.colliders, self.saturation, self.joints = colliders, saturation, joints

    def toggle(self) -> None:
        """Turn the whole view on or off."""
        self.enabled = not self.enabled

    def line(
        self,
        start: Sequence[float] | LVecBase3f,
        end: Sequence[float] | LVecBase3f,
        color: Sequence[float] = (1, 1, 1),
    ) -> None:
        """Show a line between two world points for one frame. `color` is RGB, from 0 to 1."""
        a, b = LPoint3f(*vector("start", start)), LPoint3f(*vector("end", end))
        red, green, blue = vector("color", color)
        if self.enabled and not self._impl.root.is_empty():
            self._impl.line(a, b, (red, green, blue))

    def remove(self) -> None:
        """Take the view out of the scene for good. Closing its world does this too."""
        self._impl.remove()


class _Drawing(System):
    feature = Feature.DRAWING

    def __init__(self, sim: Simulation, view: DebugView, size: float) -> None:
        self._sim, self._view, self._size, self.root = sim, view, size, _overlay(sim.root)
        self._segments = LineSegs()
        self._segments.set_thickness(2.5)
        self._labels: list[NodePath[TextNode]] = []
        self._lines = self.root.attach_new_node(GeomNode("lines"))
        self._wireframes, self._joints = (
            ColliderWireframes(sim.bullet, self.root),
            sim.shared(Joints),
        )
        sim.add(self)

    def remove(self) -> None:
        if not self.root.is_empty():
            self._sim.discard(self)
            self._wireframes.remove()
            del self._view
            self.root.remove_node()

    def draw(self) -> None:
        view, labels = self._view, []
        self._wireframes.show(view.enabled and view.colliders)
        self._lines.node().remove_all_geoms()
        if view.enabled:
            self.root.set_mat(NodePath(), LMatrix4f.ident_mat())
            # A body may be gone already: the world notices `remove_node()` only at its next step.
            for follower in (f for f in self._sim.followers.values() if not f.body.is_empty()):
                point = self._draw_follower(follower)
                if view.saturation and follower.saturated:
                    labels.append((point, ", ".join(follower.saturated)))
            for joint in self._joints.joints if view.joints else ():
                for line in joint_lines(joint, self._size):
                    self.line(*line)
            self._sim.events.post(view.on_draw, view)
            self._sim.events.defer(self._finish)
        self._show_labels(labels[:MAX_LABELS])

    def _finish(self) -> None:
        """Make the lines into geometry, after `on_draw` callbacks have added theirs."""
        if not self.root.is_empty():
            self._segments.create(self._lines.node(), dynamic=True)

    def _draw_follower(self, follower: FloatingFollow) -> LPoint3f:
        """Draw a follower's target and error, and return the position of its control point."""
        point = LPoint3f(follower.body.get_mat(NodePath()).xform_point(follower.control_point))
        target = target_matrix(follower)
        if target is None:
            return point
        position = target.get_row3(3)
        if self._view.targets and follower.active:
            for axis, color in enumerate(AXIS_COLORS):
                direction = LVector3f(target.get_row3(axis)).normalized()
                self.line(position, position + direction * self._size, color)
        if self._view.errors:
            color = SATURATED if self._view.saturation and follower.saturated else FREE
            color = BLOCKED if follower.blocked else color
            self.line(point, position, color if follower.active else IDLE)
        return point

    def line(self, start: LVecBase3f, end: LVecBase3f, color: Color) -> None:
        self._segments.set_color(*color)
        self._segments.move_to(start)
        self._segments.draw_to(end)

    def _show_labels(self, labels: list[tuple[LPoint3f, str]]) -> None:
        while len(self._labels) > len(labels):
            self._labels.pop().remove_node()
        while len(self._labels) < len(labels):
            self._labels.append(_label(self.root, 0.6 * self._size))
        for label, (point, text) in zip(self._labels, labels, strict=True):
            label.set_pos(point + self._sim.up * (2 * self._size))
            if label.node().text != text:
                label.node().text = text


def target_matrix(follower: FloatingFollow) -> LMatrix4f | None:
    """The pose of a follower's target, or None if that is gone or is not a pose."""
    target = follower.target
    if target is None or (
        target.is_empty() if isinstance(target, NodePath) else not target._impl.alive
    ):
        return None
    matrix = target.get_mat(NodePath()) if isinstance(target, NodePath) else target.matrix
    return None if matrix.is_nan() else follower._impl.goal(matrix)


def _overlay(parent: NodePath) -> NodePath:
    """A node whose children are unlit, drawn over all else, and cast no shadows."""
    node = parent.attach_new_node("debug view")
    for turn_off in (node.set_light_off, node.set_shader_off, node.set_fog_off):
        turn_off(1)
    node.set_material_off(1)
    node.set_depth_test(False)
    node.set_depth_write(False)
    node.set_bin("fixed", 100)
    # Only cameras with bit 0 draw it. Bit 31 is left out, as that would hide it from every camera.
    node.hide(~BitMask32.bit(0) & BitMask32.lower_on(31))
    return node


def _label(parent: NodePath, scale: float) -> "NodePath[TextNode]":
    text = TextNode("saturated")
    text.set_align(TextNode.A_center)
    text.set_text_color(*SATURATED, 1)
    text.set_card_color(0.05, 0.07, 0.12, 0.8)
    text.set_card_as_margin(0.25, 0.25, 0.1, 0.1)
    label = parent.attach_new_node(text)
    label.set_scale(scale)
    label.set_billboard_point_eye()
    return label
