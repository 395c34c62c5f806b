import numpy as np
import pytest
from panda3d.bullet import BulletWorld
from support.scenes import G, box, position, run, spin, velocity

from followrig import Joint, World

LINK = 0.2


def chain(world, way, masses, anchor=None, hinged=False):
    """Bodies in a row from the origin, their joints, and a function that gives the stretch."""
    way, bodies, joints = np.array(way, float), [], []
    for index, mass in enumerate(masses):
        body = box(world, way * LINK * (index + 0.5), 0.06 + 0.12 * abs(way), mass)
        pair, pivot = (body, bodies[-1] if bodies else anchor), way * LINK * index
        if hinged:
            joints.append(Joint.hinge(world, *pair, pivot=pivot, axis=(0, 1, 0)))
        else:
            joints.append(Joint.ball(world, *pair, pivot=pivot))
        bodies.append(body)
    return bodies, joints, lambda: sum(j._impl.stretch() for j in joints) / (LINK * len(joints))


@pytest.mark.sweep(1)
@pytest.mark.parametrize(("rate", "hinged"), [(60, False), (120, False), (120, True)])
def test_twenty_links_swing_a_hundred_times_their_mass(rate, hinged):
    with World(rate=rate) as world:
        bodies, _, stretch = chain(world, (1, 0, 0), [1] * 20 + [100], hinged=hinged)
        seen = run(world, 6, lambda: (stretch(), *position(bodies[-1])))
    assert seen[:, 0].max() < 0.02
    assert np.linalg.norm(seen[:, 1:], axis=1).max() < 1.01 * 20.5 * LINK
    assert seen[:, 1].min() < -3.9  # It swings right over.


def test_a_loaded_chain_hangs_still_and_each_joint_feels_all_below_it(world):
    bodies, joints, stretch = chain(world, (0, 0, -1), [1] * 20 + [100])
    run(world, 1)
    assert run(world, 0.5, lambda: max(abs(velocity(b)).max() for b in bodies)).max() < 0.005
    assert stretch() < 0.006
    assert [j.force for j in joints] == pytest.approx(G * np.arange(120, 99, -1), rel=0.01)


def test_the_links_of_a_gently_swinging_chain_do_not_jitter(world):
    bodies, _, _ = chain(world, (0.2, 0, -(0.96**0.5)), [1] * 20 + [100])
    spins = run(world, 6, lambda: [spin(body)[1] for body in bodies[:-1]])
    assert abs(np.diff(spins, axis=0)).mean() < 0.05


def test_a_load_in_the_middle_of_a_chain_is_held_too(world):
    _, _, stretch = chain(world, (1, 0, 0), [1] * 10 + [100] + [1] * 5)
    assert run(world, 3, stretch).max() < 0.02


def test_a_chain_holds_its_length_with_bullets_own_ten_iterations():
    with World(bullet=BulletWorld(), gravity=(0, 0, -G)) as world:
        bodies, _, _ = chain(world, (1, 0, 0), [1] * 20 + [100])
        reach = run(world, 4, lambda: np.linalg.norm(position(bodies[-1])))
    assert reach.max() < 1.01 * 20.5 * LINK


def test_a_chain_breaks_at_its_weakest_joint_and_drops_its_load(world):
    bodies, joints, _ = chain(world, (0, 0, -1), [1] * 8 + [100])
    joints[4].break_force = 500
    run(world, 1)
    assert [joint.broken for joint in joints] == [index == 4 for index in range(9)]
    assert velocity(bodies[-1])[2] == pytest.approx(-G, rel=0.02)
    assert position(bodies[3])[2] == pytest.approx(-3.5 * LINK, abs=0.005)


def test_a_chain_between_two_free_bodies_keeps_their_momentum():
    with World(gravity=(0, 0, 0)) as world:
        tug = box(world, (-0.25, 0, 0), mass=200)
        bodies, _, stretch = chain(world, (1, 0, 0), [1] * 10 + [100], tug)
        tug.node().set_linear_velocity((-3.1, 0, 0))
        assert run(world, 1, stretch).max() < 0.02
        assert velocity(bodies[-1]) == pytest.approx((-2, 0, 0), abs=0.05)


@pytest.mark.sweep(1)
@pytest.mark.parametrize("hinged", [False, True])
def test_a_very_heavy_load_gains_no_height_as_it_swings(world, hinged):
    load = chain(world, (1, 0, 0), [1] * 20 + [1000], hinged=hinged)[0][-1]
    heights = run(world, 5, lambda: position(load)[2] + velocity(load) @ velocity(load) / (2 * G))
    assert abs(heights).max() < 0.05 * 20 * LINK
