import math
import warnings

import pytest
from panda3d.bullet import BulletRigidBodyNode
from support.scenes import box, floor, marker, position, run, velocity

from followrig import FloatingFollow, FollowRigWarning

FAULTS = {
    "velocity": lambda node: node.set_linear_velocity((math.inf, 0, 0)),
    "huge": lambda node: node.set_linear_velocity((1e15, 0, 0)),
    "spin": lambda node: node.set_angular_velocity((0, math.inf, 0)),
    "force": lambda node: node.apply_central_force((0, 0, math.inf)),
    "mass": lambda node: node.set_mass(math.nan),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("scene", ["alone", "under a crate", "follower"])
def test_a_body_that_is_not_finite_is_set_aside_alone_with_one_warning(world, fault, scene):
    bad, far, rider = box(world, (0, 0, 0.25)), box(world, (9, 0, 50)), box(world, (0, 0, 0.75))
    if scene == "under a crate":
        floor(world)
    else:
        rider.set_y(5)
    if scene == "follower":
        FloatingFollow(world, bad, marker(world, (0, 0, 0.25)))
    world.advance(0.1)
    place = position(bad)
    FAULTS[fault](bad.node())
    with pytest.warns(FollowRigWarning, match="world/box is not finite") as caught:
        for _ in range(10):
            world.advance(0.1)
    assert len(caught) == 1
    assert position(bad) == pytest.approx(place, abs=1e-6)
    attached = world.bullet.get_rigid_bodies()
    assert (bad.node() in attached, rider.node() in attached, world.followers) == (False, True, ())
    assert velocity(far)[2] == pytest.approx(-9.81 * 1.1, rel=1e-4)
    if scene == "under a crate":
        assert position(rider) == pytest.approx((0, 0, 0.25), abs=0.02)
    bad.node().set_mass(1)
    bad.set_pos(0, -5, 9)
    world.bullet.attach(bad.node())
    run(world, 0.5)
    assert velocity(bad) == pytest.approx((0, 0, -9.81 / 2), abs=1e-3)


def test_the_heaviest_mass_that_is_not_warned_of_is_held_up(world):
    floor(world)
    ship = box(world, (0, 0, 1), (2, 2, 2), mass=8e6)
    ship.node().set_linear_factor((0, 0, 1))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        run(world, 1)
    assert ship.get_z() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("how", ["add_body", "set_mass", "own"])
def test_a_heavier_one_is_warned_of_once(world, how):
    floor(world)
    with pytest.warns(FollowRigWarning, match=r"2e\+07 kg") as caught:
        node = box(world, (0, 0, 0.25), mass=2e7 if how == "add_body" else 1).node()
        if how == "own":
            shape, node = node.get_shape(0), BulletRigidBodyNode("ship")
            node.add_shape(shape)
            world.bullet.attach(node)
        node.set_mass(2e7)
        run(world, 1)
    assert len(caught) == 1
