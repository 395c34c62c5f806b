"""What people would use instead. Each gives a step, and the first body's error in metres."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from panda3d.bullet import BulletGenericConstraint, BulletRigidBodyNode
from panda3d.core import LVector3f, TransformState

from benchmarks.scenes import H, Step, add_boxes, bullet_step, eight, home, one_rig
from followrig import ClassicDrive, Drive, World

Rival = tuple[Step, Callable[[], float]]


def ours(count: int, drive: Drive | ClassicDrive | None = None) -> Rival:
    world = one_rig(count, drive)
    first = world.followers[0]
    return world.step, lambda: first.error


def python_loop(count: int) -> Rival:
    """A critically damped 2.5 Hz spring for each body, with no limits and no clip to sample."""
    world, omega, time = World(), 2 * math.pi * 2.5, [0.0]
    bodies = [(body, body.node(), home(i)) for i, body in enumerate(add_boxes(world, count))]
    pull, keep, lift = omega**2 * H, 1 - 2 * omega * H, LVector3f(0, 0, 9.81 * H)

    def step() -> None:
        time[0] += H
        place, rotation = eight(time[0])
        for body, node, start in bodies:
            gap, turn = place + (start - body.get_pos()), body.get_quat().conjugate() * rotation
            twist = LVector3f(turn[1], turn[2], turn[3]) * math.copysign(2, turn[0])
            node.set_active(True)
            node.set_linear_velocity(
                node.get_linear_velocity() * keep + LVector3f(gap) * pull + lift
            )
            node.set_angular_velocity(node.get_angular_velocity() * keep + twist * pull)
        bullet_step(world)

    return step, lambda: (bodies[0][0].get_pos() - eight(time[0])[0]).length()


def weld(count: int) -> Rival:
    """Each body is welded to a kinematic one by a 6-DoF constraint."""
    world, time, same = World(), [0.0], TransformState.make_identity()
    bodies, handles = add_boxes(world, count), []
    for index, body in enumerate(bodies):
        node = BulletRigidBodyNode("handle")
        node.set_kinematic(True)
        handles.append((world.root.attach_new_node(node), home(index)))
        handles[-1][0].set_pos(home(index))
        world.bullet.attach(node)
        joint = BulletGenericConstraint(node, body.node(), same, same, True)
        for axis in range(3):
            joint.set_linear_limit(axis, 0, 0)
            joint.set_angular_limit(axis, 0, 0)
        world.bullet.attach_constraint(joint, True)
        body.node().set_deactivation_enabled(False)

    def step() -> None:
        time[0] += H
        place, rotation = eight(time[0])
        for handle, start in handles:
            handle.set_pos_quat(start + place, rotation)
        bullet_step(world)

    return step, lambda: (bodies[0].get_pos() - eight(time[0])[0]).length()


def mocap_weld(count: int) -> Rival:
    """MuJoCo's own way, at its default stiffness. Raises ImportError if it is not installed."""
    import mujoco

    homes = np.array([home(index) for index in range(count)])
    places = [" ".join(map(str, start)) for start in homes]
    bodies = "".join(
        f'<body name="m{i}" mocap="true" pos="{at}"/><body name="b{i}" pos="{at}">'
        '<freejoint/><geom type="box" size=".2 .2 .2" mass="1"/></body>'
        for i, at in enumerate(places)
    )
    welds = "".join(f'<weld body1="m{i}" body2="b{i}"/>' for i in range(count))
    model = mujoco.MjModel.from_xml_string(
        f'<mujoco><option timestep="{H}"/><size memory="1G"/>'
        f"<worldbody>{bodies}</worldbody><equality>{welds}</equality></mujoco>"
    )
    data = mujoco.MjData(model)

    def step() -> None:
        place, rotation = eight(data.time + H)
        data.mocap_pos[:], data.mocap_quat[:] = homes + np.array(place), np.array(rotation)
        mujoco.mj_step(model, data)

    return step, lambda: float(np.linalg.norm(data.qpos[:3] - np.array(eight(data.time)[0])))


RIVALS: dict[str, Callable[[int], Rival]] = {
    "Drive": ours,
    "ClassicDrive": partial(ours, drive=ClassicDrive()),
    "plain Python loop": python_loop,
    "kinematic body and 6-DoF weld": weld,
    "MuJoCo mocap weld": mocap_weld,
}


def tracking_error(make: Callable[[int], Rival]) -> float:
    """Metres rms over the second lap."""
    step, error = make(1)
    errors = [(step(), error())[1] for _ in range(960)]
    return float(np.sqrt(np.mean(np.square(errors[480:]))))
