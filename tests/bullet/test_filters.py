"""Masks and pairs, under each of Bullet's filter algorithms."""

import pytest
from panda3d.bullet import BulletBoxShape, BulletCapsuleShape, BulletCharacterControllerNode
from panda3d.core import BitMask32, PythonCallbackObject, load_prc_file_data, unload_prc_file
from support.scenes import box, floor, marker, position, run

from followrig import FollowRigError, FollowRigWarning, World


def filtered_world(algorithm):
    page = load_prc_file_data("", f"bullet-filter-algorithm {algorithm}")
    world = World()
    unload_prc_file(page)
    if algorithm == "callback":
        world.bullet.set_filter_callback(PythonCallbackObject(lambda pair: pair.set_collide(True)))
    return world


@pytest.fixture(params=["mask", "groups-mask", "callback"])
def any_world(request):
    with filtered_world(request.param) as world:
        yield world


def masked(world, at, mask, mass=1, half=0.25):
    return world.add_body(marker(world, at), mass=mass, shape=BulletBoxShape(half), mask=mask)


@pytest.mark.parametrize("seconds", [0, 0.5, 3])
def test_a_pair_parts_and_meets_again_at_once(any_world, seconds):
    world = any_world
    ground, crate, other = floor(world), box(world, (0, 0, 0.25)), box(world, (2, 0, 0.25))
    run(world, seconds)
    world.set_colliding(crate, ground, False)
    world.set_colliding(ground, crate, False)
    run(world, 0.15)
    assert (crate.get_z(), other.get_z()) == pytest.approx((0.25 - 0.1165, 0.25), abs=2e-3)
    world.set_colliding(ground, crate, True)
    run(world, 1)
    assert crate.get_z() == pytest.approx(0.25, abs=2e-3)
    assert world.bullet.get_num_constraints() == 0


def test_bodies_collide_if_their_masks_share_a_bit(any_world):
    world = any_world
    early = masked(world, (0, 0, 0.25), BitMask32.bit(2))
    masked(world, (0, 0, -3), 0b011, mass=0, half=3)
    late, held = masked(world, (1, 0, 0.25), 0), masked(world, (2, 0, 0.25), 0b110)
    run(world, 0.5)
    heights = [body.get_z() for body in (early, late, held)]
    assert heights == pytest.approx([-0.997, -0.997, 0.25], abs=2e-3)


def test_a_parted_pair_is_forgotten_with_either_body(world):
    a, b = box(world), box(world)
    world.set_colliding(a, b, False)
    world.remove_body(b)
    world.step()
    assert world.bullet.get_num_constraints() == 0


@pytest.mark.parametrize("algorithm", ["mask", "groups-mask"])
@pytest.mark.parametrize("layers", [None, 0b1, 0b11])
def test_a_body_can_pass_through_a_controller_and_both_stay_on_the_floor(algorithm, layers):
    with filtered_world(algorithm) as world:
        ground = masked(world, (0, 0, -5), layers, mass=0, half=5)
        node = BulletCharacterControllerNode(BulletCapsuleShape(0.4, 1), 0.4)
        player = world.root.attach_new_node(node)
        player.set_z(0.9)
        world.bullet.attach(node)
        crate, own = box(world, (0.1, 0, 0.25)), ground.node().get_into_collide_mask()
        world.set_colliding(player, crate, False)
        rider = masked(world, (0, 3, 0.75), layers)
        run(world, 0.1)
        assert position(player) == pytest.approx((0, 0, 0.9), abs=0.05)
        assert position(crate) == pytest.approx((0.1, 0, 0.25), abs=0.005)
        crate.set_y(3)
        run(world, 0.5)
        assert rider.get_z() == pytest.approx(0.75, abs=0.005)
        world.set_colliding(player, crate, True)
        world.step()
        assert world.bullet.filter_test(node, crate.node())
        masks = [path.node().get_into_collide_mask() for path in (ground, crate, player)]
        assert masks == [own, BitMask32.all_on(), BitMask32.all_on()]


def test_bad_input_is_named(world):
    a, b = masked(world, (0, 0, 0), 1), masked(world, (0, 0, 0), 2)
    for call, words in [
        (lambda: world.set_colliding(a, a, False), "two bodies"),
        (lambda: world.set_colliding(a, marker(world), False), "b must be a rigid body"),
        (lambda: world.set_colliding(a, b, "no"), "flag"),
        (lambda: masked(world, (0, 0, 0), -1), "mask.*-1"),
        (lambda: masked(world, (0, 0, 0), True), "mask.*True"),
    ]:
        with pytest.raises(FollowRigError, match=words):
            call()
    assert world.bullet.get_num_rigid_bodies() == 2
    with pytest.warns(FollowRigWarning, match="still do not collide"):
        world.set_colliding(a, b, True)
