"""The far side of a rope: its anchor, and the bodies whose edges it goes round."""

from panda3d.bullet import BulletRigidBodyNode
from panda3d.core import LVector3f

from followrig.base.vectors import Vector
from followrig.bullet.dynamics import inverse_mass, point_velocity, spin_response
from followrig.bullet.reading import is_dynamic

Pull = tuple[BulletRigidBodyNode, LVector3f, LVector3f]
"""A body, a lever arm, and the force there for each newton of tension."""


class FarSide:
    """The bodies there that the rope can move, in one step."""

    def __init__(self, anchor: list[Pull], edges: list[Pull]) -> None:
        self.edges = edges
        self.loads: dict[BulletRigidBodyNode, tuple[LVector3f, LVector3f]] = {}
        """The force and the torque on each, for each newton of tension."""
        for node, lever, pull in anchor + edges:
            force, torque = self.loads.get(node) or (LVector3f(), LVector3f())
            self.loads[node] = force + pull, torque + lever.cross(pull)
        self.inverse_mass = 0.0
        for node, (force, torque) in self.loads.items():
            if is_dynamic(node):
                self.inverse_mass += inverse_mass(node, LVector3f(), force)
                self.inverse_mass += spin_response(node, torque).dot(torque)

    def pull(self, impulse: float) -> None:
        for node, (force, torque) in self.loads.items():
            node.set_active(True)
            node.apply_central_impulse(force * impulse)
            node.apply_torque_impulse(torque * impulse)

    def edge_feed(self) -> float:
        """m/s at which the edges' present motion gives the body more rope."""
        return sum(point_velocity(node, lever).dot(pull) for node, lever, pull in self.edges)


FIXED = FarSide([], [])


def single(v: Vector) -> LVector3f:
    """In Panda3D's single precision."""
    return LVector3f(v.x, v.y, v.z)
