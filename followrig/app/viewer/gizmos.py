"""What the viewer adds to one loaded scene: ghosts, a grid, the mouse drag, and thrown balls."""

import math
from collections import deque

import numpy as np
from panda3d.core import LineSegs, LMatrix4f, LPoint3f, LVector3f, NodePath, TransparencyAttrib

from followrig.app.package import model_path
from followrig.app.viewer.mouse_drag import MouseDrag
from followrig.base.spatial import Array, to_matrices
from followrig.bullet.coordinates import game_axes
from followrig.bullet.transfer import rigid_matrix
from followrig.debug.debug_view import AXIS_COLORS, DebugView, target_matrix
from followrig.follow.floating_follow import FloatingFollow
from followrig.formats.reader import read_gltf
from followrig.meshes.loader import load_meshes
from followrig.rig.rig import Rig
from followrig.targets.clip_player import ClipSource
from followrig.world.world import World

GHOST = (0.55, 0.9, 1.0, 0.35)
SELECTED_GHOST = (1.0, 0.8, 0.3, 0.45)
MAX_BALLS = 12
MAX_EMPTIES = 200
_FLIGHT = 0.45  # seconds from the camera to the middle of the scene, for a scene 5 m in radius


class Gizmos:
    def __init__(self, world: World, rig: Rig) -> None:
        self.world, self._scene = world, rig._impl
        self.center, self.radius, floor = _extent(world, rig)
        self.drag = MouseDrag(world)
        self.debug = DebugView(world, colliders=False, size=self.radius / 20)
        self.debug.on_draw.connect(self._draw)
        self.balls: deque[NodePath] = deque()
        self.ghost_root = world.root.attach_new_node("ghosts")
        self.ghosts = {follower: _ghost(follower, self.ghost_root) for follower in world.followers}
        _grid(world.root, self.center, self.radius, floor)

    def update(self, selected: FloatingFollow | None) -> None:
        for follower, ghost in self.ghosts.items():
            matrix = target_matrix(follower)
            # On its target, a body and its ghost would only flicker through each other.
            apart = follower.error > self.radius / 500 or follower.angle_error > 1
            ghost.hide()
            if matrix is not None and apart:
                ghost.show()
                centre = LMatrix4f.translate_mat(-follower.control_point)
                ghost.set_mat(centre * rigid_matrix(matrix))
                ghost.set_color(SELECTED_GHOST if follower is selected else GHOST, 1)

    def throw(self, near: LPoint3f, far: LPoint3f) -> None:
        """Throw a ball along a line of sight, aimed to cross it where the scene is."""
        radius = self.radius / 22
        masses = [follower.body.node().get_mass() for follower in self.ghosts] or [1.0]
        model = load_meshes(read_gltf(model_path("ball.glb"))).models[0]
        model.set_scale(radius)
        model.reparent_to(self.world.root)
        model.set_pos(near)
        ball = self.world.add_body(model, mass=float(np.median(masses)) / 2 or 1, shape="sphere")
        sight = (far - near).normalized()
        reach = max((self.center - near).dot(sight), self.radius)
        seconds = _FLIGHT * math.sqrt(self.radius / 5)  # The arc has one shape at any size.
        node = ball.node()
        node.set_linear_velocity(sight * (reach / seconds) - self.world.gravity * (seconds / 2))
        self.balls.append(ball)
        if len(self.balls) > MAX_BALLS:
            self.world.remove_body(self.balls.popleft())

    def clear_balls(self) -> None:
        while self.balls:
            self.world.remove_body(self.balls.pop())

    def _draw(self, view: DebugView) -> None:
        if self.drag.body is not None:
            view.line(self.drag.point, self.drag.goal)
        if not self.ghosts:
            # With no followers, the keyed nodes may be all that there is to see.
            keyed = self._scene.motion.keyed_nodes[:MAX_EMPTIES]
            for matrix in to_matrices(self._scene.player.poses()[..., keyed]):
                for axis, color in zip(matrix[:3, :3], AXIS_COLORS, strict=True):
                    tip = matrix[3, :3] + axis * self.radius / 20 / (np.linalg.norm(axis) or 1)
                    if np.isfinite(tip).all():
                        view.line(matrix[3, :3], tip, color)


def _extent(world: World, rig: Rig) -> tuple[LPoint3f, float, float]:
    """A centre and radius that take in what moves, throughout the clips; and the lowest height."""
    # Looks ahead without seeking: before the first step, a seek would take the bodies along.
    paused, rig.paused = rig.paused, False
    times = world.time + np.linspace(0, rig.duration, 24, endpoint=False)
    paths = np.array([rig._impl.player.poses(time)[3].T for time in times])  # (time, node, xyz)
    rig.paused = paused
    moving = [] if world.followers else [paths[:, rig._impl.motion.keyed_nodes]]
    for follower in world.followers:
        source, body = getattr(follower.target, "_impl", None), follower.body
        path = paths[:, source.node] if isinstance(source, ClipSource) else np.array(body.get_pos())
        ends = (end - follower.control_point for end in body.get_tight_bounds(body) or ())
        reach = 0.6 * max((end.length() for end in ends), default=0.0)
        moving += [path - reach, path + reach]
    joined = {node for pair in rig._impl.joined.values() for node in pair}
    bodies = [built for node, built in rig._impl.bodies.items() if node in joined]
    moving += [built.plan.solid.points for built in bodies if not built.plan.static]
    everything = _finite([*moving, np.array(world.root.get_tight_bounds() or ())])
    center, radius = _sphere(everything)
    action = _sphere(_finite(moving))
    if world.followers and radius > 2 * action[1]:  # a wide floor must not make a speck of the rest
        center, radius = action[0], 1.1 * action[1]
    return center, radius, float((everything @ np.array(game_axes().up)).min())


def _finite(arrays: list[Array]) -> Array:
    """All their finite points, or else the origin."""
    points = np.concatenate([array.reshape(-1, 3) for array in arrays])
    points = points[np.isfinite(points).all(axis=1)]
    return points if len(points) else np.zeros((1, 3))


def _sphere(points: Array) -> tuple[LPoint3f, float]:
    low, high = points.min(axis=0), points.max(axis=0)
    return LPoint3f(*(low + high) / 2), float(np.linalg.norm(high - low)) / 2 or 1.0


def _ghost(follower: FloatingFollow, parent: NodePath) -> NodePath:
    """A see-through copy of a body's model, in the body's frame."""
    ghost = parent.attach_new_node("ghost")
    for part in follower.body.find_all_matches("**/+GeomNode"):
        if not part.is_hidden():
            copy = ghost.attach_new_node(part.node().make_copy())
            copy.set_transform(part.get_transform(follower.body))
    for turn_off in (ghost.set_material_off, ghost.set_texture_off):
        turn_off(1)
    ghost.set_transparency(TransparencyAttrib.M_alpha, 1)
    ghost.set_depth_write(False, 1)
    ghost.set_depth_offset(1, 1)
    return ghost


def _grid(parent: NodePath, center: LPoint3f, radius: float, height: float) -> None:
    """Lines under the scene, at a round spacing. They are a picture: nothing rests on them."""
    spacing = 10.0 ** math.floor(math.log10(radius / 1.5))
    count = math.ceil(1.3 * radius / spacing)
    right, forward, lines = LVector3f.right(), LVector3f.forward(), LineSegs()
    lines.set_color(1, 1, 1, 0.3)
    for across in range(-count, count + 1):
        for side, along in (right, forward), (forward, right):
            lines.move_to(side * across - along * count)
            lines.draw_to(side * across + along * count)
    grid = parent.attach_new_node(lines.create())
    x, y = (axis * (round(center.dot(axis) / spacing) * spacing) for axis in (right, forward))
    grid.set_pos(x + y + LVector3f.up() * (height - radius / 500))
    grid.set_scale(spacing)
    grid.set_shader_off(1)
    grid.set_light_off(1)
    grid.set_transparency(TransparencyAttrib.M_alpha)
    grid.set_depth_write(False)
