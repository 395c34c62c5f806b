"""Nothing sleeps on in the air, and what is supported does sleep."""

import pytest
from panda3d.bullet import BulletSphericalConstraint
from support.scenes import box, floor, marker, run

from followrig import Drive, FloatingFollow

CHANGES = {
    "teleport": lambda world, deck: deck.set_x(20),
    "lower": lambda world, deck: deck.set_z(0.1),
    "remove_body": lambda world, deck: world.remove_body(deck),
    "remove_node": lambda world, deck: deck.remove_node(),
    "bullet.remove": lambda world, deck: world.bullet.remove(deck.node()),
}


def stack_on(world, top):
    return [box(world, (0, 0, top + z)) for z in (0.25, 0.75)]


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("seconds", [1.97, 2.3])
def test_a_stack_falls_when_its_static_support_goes(world, change, seconds):
    floor(world)
    deck = box(world, (0, 0, 2), (3, 3, 0.2), mass=0)
    deck.set_y(0.1)
    crates = stack_on(world, 2.1)
    run(world, seconds)
    CHANGES[change](world, deck)
    run(world, 0.5)
    assert max(crate.get_z() for crate in crates) < 1.8


@pytest.mark.parametrize("how", ["teleport", "drop", "slide"])
@pytest.mark.parametrize("sleeps", [True, False])
def test_a_stack_falls_when_its_follower_leaves(world, how, sleeps):
    deck, target = box(world, (0, 0, 0), (1, 1, 0.2), mass=300), marker(world)
    deck.node().set_deactivation_enabled(sleeps)
    deck.node().set_friction(0)
    follower = FloatingFollow(world, deck, target, Drive.preset("rigid"))
    crates = stack_on(world, 0.1)
    run(world, 2.6)
    for step in range(1, 61):
        target.set_pos(*{"drop": (0, 0, -step / 4)}.get(how, (step / 4, 0, 0)))
        if how == "teleport":
            follower.teleport()
        world.step()
    assert max(crate.get_z() for crate in crates) < 0.4


def test_a_plank_tips_when_one_of_its_two_supports_is_moved(world):
    _, pier = (box(world, (x, 0, 0), mass=0) for x in (-2, 2))
    plank = box(world, (0, 0, 0.3), (4.5, 0.5, 0.1))
    run(world, 2.3)
    assert not plank.node().is_active()
    pier.set_y(5)
    run(world, 0.5)
    assert plank.get_z() < -0.2


def test_a_static_body_that_is_moved_into_a_sleeper_pushes_it_out(world):
    floor(world)
    crate, wall = box(world, (0, 0, 0.25)), box(world, (5, 0, 1), (1, 4, 2), mass=0)
    run(world, 2.3)
    wall.set_x(0.65)
    run(world, 0.5)
    assert crate.get_x() < -0.095


@pytest.mark.parametrize("seconds", [1.99, 2.3])
def test_gravity_that_is_set_on_the_bullet_world_reaches_sleepers(world, seconds):
    floor(world)
    crate = box(world, (0, 0, 0.25))
    run(world, seconds)
    world.bullet.set_gravity(0, 0, 4)
    run(world, 1)
    assert crate.get_z() == pytest.approx(0.25 + 4 / 2, abs=0.02)


def test_what_is_stacked_hung_weightless_or_put_to_sleep_stays_asleep(world):
    floor(world)
    hung, weightless, parked = (box(world, (x, 0, 5)) for x in (2, 4, 6))
    world.bullet.attach(BulletSphericalConstraint(hung.node(), (0, 0, 1)))
    weightless.node().set_gravity((0, 0, 0))
    parked.node().set_active(False)
    bodies = [*stack_on(world, 0), hung, weightless, parked]
    run(world, 2.1)
    assert not run(world, 0.3, lambda: [body.node().is_active() for body in bodies]).any()
    assert parked.get_z() == 5
