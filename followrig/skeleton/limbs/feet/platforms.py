"""Static ground that the game moves by hand. It has no velocity, so its pose is watched."""

from collections.abc import Sequence

from panda3d.core import LMatrix4f, LPoint3f, LVector3f, NodePath, PandaNode

from followrig.base.vectors import ZERO, Vector, angle_about, as_vector, level_axes, norm
from followrig.bullet.bodies import Bodies
from followrig.bullet.queries import is_static
from followrig.skeleton.limbs.state import PlantingState
from followrig.targets.target import JUMP_SPEED

STILL = ZERO, 0.0


def watch(bodies: Bodies, feet: Sequence[PlantingState], grounds: list[PandaNode | None]) -> None:
    """Note what is under each foot, and where that is."""
    for foot, node in zip(feet, grounds, strict=True):
        if node is None or not is_static(node):
            foot.platform = foot.platform_pose = None
        elif foot.platform is None or foot.platform.node != node:
            foot.platform = bodies.find(node) or bodies.track("ground", NodePath.any_path(node))
            foot.platform_pose = LMatrix4f(foot.platform.path.get_net_transform().get_mat())


def drift(foot: PlantingState, up: Vector, dt: float) -> tuple[Vector, float]:
    """The velocity at which a foot's platform has since moved under it, and its yaw in radians."""
    platform, before = foot.platform, foot.platform_pose
    if platform is None or before is None or not platform.alive or platform.path.is_empty():
        foot.platform = None
        return STILL
    transform = platform.path.get_net_transform()
    if before.compare_to(transform.get_mat(), 1e-9) == 0:
        return STILL
    foot.platform_pose, move = LMatrix4f(transform.get_mat()), LMatrix4f()
    if not (dt and move.invert_from(before)):
        return STILL
    move *= foot.platform_pose
    point, side = LPoint3f(*foot.held), level_axes(up)[0]
    velocity = as_vector(move.xform_point(point) - point) / dt
    yaw = angle_about(side, as_vector(move.xform_vec(LVector3f(*side))), up)
    return (velocity, yaw) if norm(velocity) < JUMP_SPEED else STILL
