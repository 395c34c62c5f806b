"""The game's `BulletVehicle`s. Each points at its chassis without keeping it alive."""

from collections.abc import Iterator

from panda3d.bullet import BulletRigidBodyNode, BulletVehicle, BulletWorld
from panda3d.core import LMatrix4f, NodePath

WheelState = dict[str, float | LMatrix4f]
_WHEEL_STATE = (
    *("steering", "engine_force", "brake", "rotation", "delta_rotation"),
    *("skid_info", "wheels_suspension_force", "world_transform"),
)
"""The rest is a setting, or is found anew in each step."""


class Vehicles:
    def __init__(self, bullet: BulletWorld) -> None:
        self._bullet = bullet
        self._removed: list[tuple[BulletVehicle, BulletRigidBodyNode]] = []
        """With their chassis, for as long as the game may still use them."""

    def remove_from(self, chassis: BulletRigidBodyNode, *, attached: bool) -> bool:
        """Take out the vehicles of a body, and so the body too. Says if it had any."""
        found = [v for v in self._bullet.get_vehicles() if v.get_chassis() == chassis]
        for vehicle in found:
            if not attached:
                self._bullet.attach(chassis)  # or Panda3D would complain that it is not there
            self._bullet.remove(vehicle)
            attached = False
        if found:
            self._removed = [*self._in_use(), *((vehicle, chassis) for vehicle in found)]
        return bool(found)

    def save(self) -> list[tuple[BulletRigidBodyNode, list[WheelState]]]:
        return [
            (
                v.get_chassis(),
                [{key: getattr(w, key) for key in _WHEEL_STATE} for w in v.get_wheels()],
            )
            for v in self._bullet.get_vehicles()
        ]

    def load(self, state: list[tuple[BulletRigidBodyNode, list[WheelState]]]) -> None:
        saved = dict(state)
        for vehicle in self._bullet.get_vehicles():
            rows = saved.get(vehicle.get_chassis(), ())
            for wheel, values in zip(vehicle.get_wheels(), rows, strict=False):
                for key in filter(values.__contains__, _WHEEL_STATE):
                    setattr(wheel, key, values[key])
            for model, matrix in wheels(vehicle):
                model.set_mat(NodePath(), matrix)

    def close(self) -> None:
        """No call tells when the game drops a vehicle, so its bare chassis is never freed."""
        for _, chassis in self._in_use():
            if not chassis.get_num_parents():
                chassis.remove_all_children()
            chassis.ref()
        self._removed = []

    def _in_use(self) -> list[tuple[BulletVehicle, BulletRigidBodyNode]]:
        return [pair for pair in self._removed if pair[0].get_ref_count() > 1]


def wheels(vehicle: BulletVehicle) -> Iterator[tuple[NodePath, LMatrix4f]]:
    """Each wheel's model, and where the last step left it in world space."""
    for wheel in vehicle.get_wheels():
        if (node := wheel.get_node()) is not None:
            yield NodePath.any_path(node), wheel.get_world_transform()
