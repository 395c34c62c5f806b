"""The rows of many joints as arrays: their directions, and how their bodies answer an impulse.

Arrays of rows have all the locks first, and then the rows that are aimed. Each row has two ends.
Arrays of ends have all the first ones, and then all the second ones.
"""

from collections.abc import Sequence

import numpy as np
from panda3d.bullet import BulletRigidBodyNode as Node
from panda3d.core import NodePath, TransformState

from followrig.base.spatial import Array, Indices, compose, cross, to_local, to_world, within
from followrig.bullet.transfer import MOTION, read_rigid_poses, read_vectors, run, write_vectors
from followrig.joints.coupling import Coupling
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
    """The Jacobians of some joints' rows.

    It is valid until their frames or rows change, or a body becomes or ceases to be dynamic. In
    each step, call `read_bodies`, `place_rows` and then `apply`.
    """

    def __init__(self, joints: Sequence[Coupling]) -> None:
        self.bodies = list(dict.fromkeys(body for one in joints for body in one.anchors if body))
        self._paths = [body.path for body in self.bodies]
        # The world is the last body.
        self._nodes = [*(body.node for body in self.bodies), Node("world")]
        self.dynamic = np.array([*(body.dynamic for body in self.bodies), False])
        places = {body: place for place, body in enumerate([*self.bodies, None])}

        # As in Bullet, a lock measures from the world even where that is the joint's second end.
        swapped = np.array([joint.anchors[1] is None for joint in joints])
        sides = [(joint, end ^ (joint.anchors[1] is None)) for end in (0, 1) for joint in joints]
        self._frames = read_rigid_poses(
            [joint.anchor_frames[side].transform() for joint, side in sides]
        )
        self._frame_bodies = np.array([places[joint.anchors[side]] for joint, side in sides])

        locks = [(n, axis) for n, joint in enumerate(joints) for axis in joint.locks]
        aimed = [(n, 3 * row.angular) for n, joint in enumerate(joints) for row in joint.rows]
        self.owners, axes = np.array(locks + aimed, np.intp).reshape(-1, 2).T
        """The place of each row's joint."""
        self.is_lock, self.angular = np.arange(len(axes)) < len(locks), axes >= ANGULAR[0]
        ends, swapped = self._frame_bodies.reshape(2, -1)[:, self.owners], swapped[self.owners]
        self.ends = np.where(swapped & ~self.is_lock, ends[::-1], ends).ravel()
        """The place of each end's body."""
        self._lock_owners, self._lock_axes = self.owners[self.is_lock], axes[self.is_lock] % 3
        terms = [_error_term(axis, joints[n].hinge) for n, axis in locks]
        self._error_terms = np.array(terms, np.intp).reshape(-1, 3).T

        self._angular_ends = np.tile(self.angular, 2) * 1.0
        self._body_slots = (self.ends + len(places) * np.arange(6)[:, None]).ravel()
        self._joint_count = len(joints)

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
        ends, owners, count = self.ends, self._lock_owners, self._joint_count
        frames = compose(self._frames, self._poses.take(self._frame_bodies, -1))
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
        vector, component, sign = self._error_terms
        errors: Array = within(second, first)[vector, component, owners] * sign
        return errors

    def speeds(self) -> Array:
        """The present speed along each row."""
        return self._speeds(self._velocities.take(self.ends, -1))

    def free_speeds(self) -> Array:
        """The speed along each row after a step of gravity and applied forces alone."""
        return self._speeds(self._free_velocities.take(self.ends, -1))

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


def _error_term(axis: int, hinge: int | None) -> tuple[int, int, int]:
    """A lock's error is one entry of the second frame as seen from the first. This gives its
    vector, component and sign. A hinge must be judged by its own axis, as the other two turn."""
    if axis not in ANGULAR:
        return 3, axis, 1
    following, last = (axis + 1) % 3, (axis + 2) % 3
    return (last, following, -1) if hinge == 3 + last else (following, last, 1)
