import numpy as np
import pytest
from support.scenes import box, position, run
from support.state import differences, state_of

from followrig import Joint, Snapshot, World


def machine(world):
    """A wheel with a motor, a sprung slider, and a chain that swings a heavy load."""
    wheel, ram = box(world, (5, 0, 0)), box(world, (9, 0, 0))
    joints = [Joint.hinge(world, wheel, pivot=(5.1, 0, 0), axis=(0, 1, 0))]
    joints.append(Joint.slider(world, ram, axis=(0, 0, 1), limits=(-2, 2)))
    joints[0].set_motor(20, max_force=5)
    joints[1].set_spring(30)
    bodies = [None] + [box(world, (0.6 * i + 0.3, 3, 0), mass=1 + 49 * (i == 4)) for i in range(5)]
    for i in range(5):
        joints.append(Joint.ball(world, bodies[i + 1], bodies[i], pivot=(0.6 * i, 3, 0)))
    return [wheel, ram, *bodies[1:]], joints


def readings(joints):
    return [(j.position, j.force, j.torque, j.broken, j.break_force) for j in joints]


def places(world, bodies, seconds=2):
    return run(world, seconds, lambda: [position(body) for body in bodies])


def test_joints_are_whole_again_and_read_and_move_as_they_did(world):
    bodies, joints = machine(world)
    run(world, 0.7)
    snapshot, state, before = world.snapshot(), state_of(world), readings(joints)
    assert before[0][0] > 360
    first, broken = places(world, bodies), []
    world.restore(snapshot)
    assert np.abs(places(world, bodies) - first).max() < 1e-3
    joints[0].set_spring(3)
    joints[1].relax()
    joints[4].break_force = 1
    joints[4].on_broken.connect(broken.append)
    run(world, 0.5)
    later = world.snapshot()

    world.restore(snapshot)
    assert readings(joints) == before
    assert [path for path in differences(state_of(world), state) if "_poses" not in path] == []
    assert np.abs(places(world, bodies) - first).max() < 1e-3
    world.restore(later)
    run(world, 0.5)
    assert (joints[4].broken, joints[4].force, broken) == (True, 0, [joints[4]])

    with World() as other:
        bodies, joints = machine(other)
        other.restore(Snapshot.from_bytes(snapshot.to_bytes()))
        assert readings(joints) == before
        assert np.abs(places(other, bodies) - first).max() < 1e-3


def test_a_joint_that_sleeps_still_reads_its_load():
    data = None
    for _ in range(2):
        with World() as world:
            body = box(world, (0, 0, 0), mass=3)
            joint = Joint.fixed(world, body)
            if data:
                world.restore(Snapshot.from_bytes(data))
            run(world, 3)
            data = world.snapshot().to_bytes()
            assert not body.node().is_active()
            assert joint.force == pytest.approx(3 * world.gravity.length(), rel=1e-3)


def test_a_restore_undoes_the_adding_and_removing_of_joints(world):
    body = box(world, (0, 0, 0))
    joint, snapshot = Joint.fixed(world, body), world.snapshot()
    joint.remove()
    Joint.ball(world, body, pivot=(1, 0, 0))
    world.restore(snapshot)
    assert world.joints == (joint,)
    assert np.abs(places(world, [body], 0.5)).max() < 1e-4
