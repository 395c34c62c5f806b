"""The body of one node of a rig: its shapes, its settings, and the model that it carries."""

from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np
from panda3d.core import LMatrix4f, NodePath

from followrig.base.spatial import Array
from followrig.bullet import body_edits
from followrig.bullet.shapes.fitting import rigid_transform, set_shapes
from followrig.bullet.shapes.geometry import moved
from followrig.follow.drive import Drive
from followrig.follow.floating_follow import FloatingFollow
from followrig.rig.live import colliders
from followrig.rig.live.colliders import rigid, to_panda
from followrig.rig.live.materials import Materials
from followrig.rig.plan.body_plan import BodyPlan
from followrig.rig.plan.pieces import FARTHEST
from followrig.rig.plan.schema import AXES, changed_drive
from followrig.rig.plan.survey import SMALLEST
from followrig.world import ursina
from followrig.world.simulation import Simulation

RESIZE_STEP = 1e-3
"""Metres. Keyed scale refits a collider once any side of it would move this far."""


class RigBody:
    """Matrices are 4x4 arrays. `placement` takes the rig's space to the world's."""

    def __init__(
        self, sim: Simulation, plan: BodyPlan, name: str, model: NodePath, placement: Array
    ) -> None:
        self._sim, self.plan = sim, plan
        self.fitted = placement
        """The matrix that the plan's pieces were last fitted with, which sets the body's size."""
        self.follower: FloatingFollow | None = None
        mass = 0.0 if plan.static else max(plan.properties.settings["mass"], body_edits.MIN_MASS)
        self.frame = NodePath(name)
        """A child of the body that has the node's position and rotation, with no smoothing."""
        self.frame.set_mat(to_panda(rigid(plan.matrix @ placement)))
        self.body = sim.add_body(self.frame, mass, colliders.body_shapes(plan, placement, name))
        self.body.node.set_kinematic(plan.kinematic and plan.static)
        self.frame.reparent_to(self.body.path)
        self.frame.name = "origin"
        self.model = model
        """The node itself, with its scale. It holds the meshes, if they were loaded."""
        assert self.body.picture is not None
        model.reparent_to(self.body.picture)
        ursina.keep_materials(self.body.picture)
        self._place_node()

    def carried(self, matrix: Array) -> Array:
        """The world matrix of something fixed to this body, from its rest matrix in the rig."""
        rest = rigid(self.plan.matrix @ self.fitted)
        result: Array = matrix @ self.fitted @ np.linalg.inv(rest) @ self._frame_now()
        return result

    def put(self, matrix: Array) -> None:
        """Move the body so that its node stands at a world matrix."""
        centre = LMatrix4f()
        centre.invert_from(self.frame.get_mat())
        self.body.path.set_mat(NodePath(), centre * to_panda(rigid(matrix)))

    def refit(self, fitted: Array) -> None:
        """Fit the shapes again for another size. The node stays where it is."""
        self.fitted = fitted
        self._replace_shapes()
        self._place_node()
        if (follower := self.follower) and not follower._impl.removed:
            follower._impl.refresh()
            follower._impl.control_point = self.body.origin  # Any offset is still the origin's.
            follower._impl.owner.update(follower._impl)

    def resize(self, matrix: Array) -> bool:
        """Take on the scale of the node's keyed world matrix. Returns whether it had changed."""
        stretch, plan = _stretch_of(matrix), self.plan
        if stretch is None:
            return False
        old, new = (np.linalg.norm(m[:3, :3], axis=1) for m in (plan.matrix @ self.fitted, stretch))
        if (abs(new - old) * plan.reach).max() < RESIZE_STEP or not max(
            new * plan.reach
        ) < FARTHEST:
            return False
        for _, other, *_ in self._sim.manifolds.of({self.body.node}):
            other.set_active(True)  # type: ignore[attr-defined]
        self.refit(np.linalg.pinv(plan.matrix) @ stretch)
        return True

    def show(self, matrix: Array) -> None:
        """Give the model the scale, mirror and shear of a world matrix."""
        if (stretch := _stretch_of(matrix)) is not None:
            self.model.set_mat(to_panda(stretch) * self.frame.get_mat())

    def start(self, placement: Array) -> None:
        """Give it the settings, material and motion of its plan."""
        properties = self.plan.properties
        # Setting the mass again would discard the inertia.
        self.apply({key: value for key, value in properties.settings.items() if key != "mass"})
        for kind in ("friction", "restitution") if self.plan.material else ():
            if not properties.has(kind):
                self._sim.shared(Materials).add(self.body, kind, getattr(self.plan.material, kind))
        self.launch(placement)

    def launch(self, placement: Array) -> None:
        plan, node, axes = self.plan, self.body.node, placement[:3, :3]
        self.scale_gravity()
        if plan.launch is not None:
            spin = plan.launch[1] @ axes * np.sign(np.linalg.det(axes))
            node.set_linear_velocity(tuple(plan.launch[0] @ axes))
            node.set_angular_velocity(tuple(spin / colliders.scale_of(axes)))
            if plan.kinematic or not plan.gravity_factor:
                node.set_deactivation_enabled(False)  # Bullet would stop a slow drift.

    def scale_gravity(self) -> None:
        """Bullet gives a body the world's gravity whenever that is set, or the body is attached."""
        factor, node = self.plan.gravity_factor, self.body.node
        if factor != 1 and node.get_gravity().almost_equal(gravity := self._sim.gravity, 1e-4):
            node.set_gravity(gravity * factor)

    def apply(self, settings: Mapping[str, Any]) -> None:
        if not self.body.alive:
            return
        body_edits.tune(self.body, settings)
        for (axis, suffix), kind in product(enumerate(AXES), ("position", "rotation")):
            if (locked := settings.get(f"follow_lock_{kind}{suffix}")) is not None:
                body_edits.lock(self.body, axis, locked >= 0.5, angular=kind == "rotation")
        if (follower := self.follower) and not follower._impl.removed:
            follower._impl.refresh()
            follower.strength = settings.get("follow_strength", follower.strength)
            if (through := settings.get("follow_through_level")) is not None:
                follower.through_level = through >= 0.5
            drive = follower.drive
            if isinstance(drive, Drive) and (new := changed_drive(drive, settings)) is not drive:
                follower.drive = new

    def bounds(self) -> tuple[Array, Array]:
        """The corners of its bounding box, in world space."""
        points = moved(self.plan.solid, self.carried(np.eye(4))).points
        return points.min(0), points.max(0)

    def _frame_now(self) -> Array:
        return np.array(self.frame.get_mat(NodePath()), np.float64)

    def _replace_shapes(self) -> None:
        body, node, frame = self.body, self.body.node, self._frame_now()
        shapes = colliders.body_shapes(self.plan, self.fitted, node.name)
        # The body leaves the world meanwhile, because Bullet keeps a collision algorithm for each
        # pair of bodies that suits only the old shape's type.
        self._sim.bullet.remove(node)
        for shape in node.get_shapes():
            node.remove_shape(shape)
        set_shapes(node, shapes, node.get_mass())
        body.path.set_transform(NodePath(), rigid_transform(shapes.offset @ frame))
        body.origin = shapes.origin
        self._sim.bullet.attach(node)

    def _place_node(self) -> None:
        """Put `frame` and `model` at the node's origin, which is off the centre of mass."""
        if (axes := self.plan.spread.axes) is not None:
            self.frame.set_mat(to_panda(rigid(np.pad(axes.T, (0, 1)))))
        else:
            self.frame.clear_transform()
        self.frame.set_pos(self.body.origin)
        self.show(self.plan.matrix @ self.fitted)


def _stretch_of(matrix: Array) -> Array | None:
    """The scale, shear and mirror of a matrix, or None if it is too large or not finite."""
    if not np.abs(matrix).max() < FARTHEST:
        return None
    stretch: Array = matrix @ np.linalg.inv(rigid(matrix))
    stretch[:3, :3] += np.diag(SMALLEST * (np.linalg.norm(stretch[:3, :3], axis=1) < SMALLEST / 2))
    stretch[3, :3] = 0
    return stretch
