"""The rows of a `RowLayout` as arrays: their directions, and how bodies answer an impulse."""

import numpy as np
from panda3d.bullet import BulletRigidBodyNode as Node
from panda3d.core import NodePath, TransformState

from followrig.base.spatial import Array, Indices, compose, cross, to_local, to_world, within
from followrig.bullet.transfer import MOTION, read_rigid_poses, read_vectors, run, write_vectors
from followrig.joints.layout import RowLayout
from followrig.joints.settings import ANGULAR

_PROPERTIES = (
    *MOTION,
    Node.get_gravity,
    Node.get_inv_inertia_diag_local,
    Node.get_linear_factor,
    Node.get_angular_factor,
)
_WORLD = TransformState.make_identity()


class Jacobians:
    """In each step, call `read_bodies`, `place_rows` and then `apply`."""

    def __init__(self, layout: RowLayout) -> None:
        self._layout, self._ends, bodies = layout, layout.ends, layout.bodies
        self._paths = [body.path for body in bodies]
        self._nodes = [*(body.node for body in bodies), Node("world")]
        self.dynamic = np.array([*(body.dynamic for body in bodies), False])
        self._lock_owners = layout.owners[layout.is_lock]
        self._lock_axes = layout.axes[layout.is_lock] % 3
        self._angular_ends = np.tile(layout.axes >= ANGULAR[0], 2) * 1.0
        self._body_slots = (self._ends + len(self._nodes) * np.arange(6)[:, None]).ravel()

    def read_bodies(self, h: float) -> None:
        self._poses = read_rigid_poses([*map(NodePath.get_net_transform, self._paths), _WORLD])
        values = read_vectors(*(map(get, self._nodes) for get in _PROPERTIES))
        self._velocities, self._factors = values[:2], values[6:]
        force, torque, gravity, self._inverse_inertias = values[2:6] * self.dynamic
        self._inverse_masses = np.array(list(map(Node.get_inv_mass, self._nodes))) * self.dynamic
        accelerations = (
            force * self._inverse_masses + gravity * self._factors[0],
            _spin(torque, self._inverse_inertias, self._poses),
        )
        self._free_velocities = self._velocities + np.array(accelerations) * h
        limited = (self._factors != 1).any((0, 1)) | (self._inverse_inertias == 0).any(0)
        self.restrained = limited & self.dynamic
        """Which bodies have an axis of their own that is locked."""

    def place_rows(self, directions: Array, points: Array) -> Array:
        """The arguments are those of the aimed rows. Gives each lock's error."""
        layout, ends, owners = self._layout, self._ends, self._lock_owners
        frames = compose(layout.frames, self._poses.take(layout.frame_bodies, -1))
        count = len(layout.joints)
        first, second = frames[..., :count], frames[..., count:]
        directions = np.concatenate([first[self._lock_axes, :, owners].T, directions], 1)
        points = np.concatenate([first[3][:, owners], points, second[3][:, owners], points], 1)
        poses = self._poses.take(ends, -1)
        signed = np.concatenate([-directions, directions], 1)
        twists = signed * self._angular_ends
        pushes = signed - twists
        self.impulses = np.array([pushes, twists + cross(points - poses[3], pushes)])
        """(2, 3, ends): the linear and the angular impulse on each end, for a unit of its row's."""
        masses, inertias = self._inverse_masses.take(ends), self._inverse_inertias.take(ends, -1)

        def response(impulses: Array) -> Array:
            return np.array([impulses[0] * masses, _spin(impulses[1], inertias, poses)])

        self.responses = response(self.impulses)
        """(2, 3, ends): the changes of velocity that those make."""
        self.inverse_masses = self._speeds(self.responses)
        """The inverse mass of each row by itself. As in Bullet, a body's locked axes are
        ignored."""
        if self.restrained.any():
            factors = self._factors.take(ends, -1)
            self.responses = response(self.impulses * factors) * factors
        self._offsets = within(second, first)
        vector, component, sign = layout.error_terms
        errors: Array = self._offsets[vector, component, owners] * sign
        return errors

    def angles(self) -> Array:
        """Radians about each hinge, from -pi to pi."""
        (owner, u, v), offsets = self._layout.hinges, self._offsets
        sines = offsets[u, v, owner] - offsets[v, u, owner]
        return np.arctan2(sines, offsets[u, u, owner] + offsets[v, v, owner])

    def speeds(self) -> Array:
        """The present speed along each row."""
        return self._speeds(self._velocities.take(self._ends, -1))

    def free_speeds(self) -> Array:
        """The speed along each row after a step of gravity and applied forces alone."""
        return self._speeds(self._free_velocities.take(self._ends, -1))

    def apply(self, impulses: Array, h: float) -> None:
        """Apply the rows' impulses to the bodies.

        The linear part is a force, since Bullet would take a body that starts a step by rising for
        one that hits its load, and bounce it. The angular part cannot be a torque, which Bullet's
        friction leaves out of account, so that a load would creep.
        """
        nodes, on_ends = self._nodes, np.concatenate([impulses, impulses])
        parts = np.array([self.impulses[0] / h, self.responses[1]]) * on_ends
        parts[..., on_ends == 0] = 0  # Panda3D refuses the NaN that a faulty body would make.
        forces, spins = sum_into(self._body_slots, parts, 6 * len(nodes)).reshape(2, 3, -1)
        run(map(Node.apply_central_force, nodes, iter(write_vectors(forces * self.dynamic))))
        run(map(Node.set_angular_velocity, nodes, iter(write_vectors(self._velocities[1] + spins))))

    def _speeds(self, velocities: Array) -> Array:
        speeds: Array = (self.impulses * velocities).reshape(12, -1).sum(0)
        return speeds


def sum_into(slots: Indices, values: Array, size: int) -> Array:
    """An array of `size` zeros, with each value added at its slot."""
    return np.asarray(np.bincount(slots, values.ravel(), size), np.float64)


def _spin(torques: Array, inverse_inertias: Array, poses: Array) -> Array:
    return to_world(to_local(torques, poses) * inverse_inertias, poses)
