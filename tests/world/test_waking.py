"""Nothing sleeps on in the air, and what is supported does sleep."""

import pytest
from panda3d.bullet import BulletBoxShape, BulletRigidBodyNode, BulletSphericalConstraint
from panda3d.core import TransformState
from support.scenes import G, box, floor, marker, run
from support.wired import Scene

from followrig import Drive, FloatingFollow, load_rig

CHANGES = {
    "teleport": lambda world, deck: deck.set_x(20),
    "lower": lambda world, deck: deck.set_z(0.1),
    "remove_body": lambda world, deck: world.remove_body(deck),
    "remove_node": lambda world, deck: deck.remove_node(),
    "bullet.remove": lambda world, deck: world.bullet.remove(deck.node()),
    "both": lambda world, deck: (world.bullet.remove(deck.node()), deck.remove_node()),
}


def stack_on(world, top):
    return [box(world, (0, 0, top + z)) for z in (0.25, 0.75)]


@pytest.mark.sweep(6)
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


def take_out_and_put_back(world, deck):
    world.bullet.remove(deck.node())
    deck.set_x(20)
    world.bullet.attach(deck.node())


EDITS = {
    "out and in": take_out_and_put_back,
    "no response": lambda world, deck: deck.node().set_collision_response(False),
    "lose a shape": lambda world, deck: deck.node().remove_shape(deck.node().get_shape(0)),
    "shrink": lambda world, deck: deck.set_scale(0.1),
}


@pytest.mark.parametrize("edit", EDITS)
def test_a_sleeping_stack_falls_when_its_static_support_is_edited(world, edit):
    deck = world.root.attach_new_node(BulletRigidBodyNode("deck"))
    for x in (3, 6, 9):
        deck.node().add_shape(BulletBoxShape((1, 1, 0.1)), TransformState.make_pos((x, 0, 0)))
    world.bullet.attach(deck.node())
    deck.set_y(0.1)
    crates = [box(world, (3, 0, z)) for z in (0.35, 0.85)]
    run(world, 2.3)
    assert not crates[0].node().is_active()
    EDITS[edit](world, deck)
    run(world, 0.5)
    heights = [crate.get_z() for crate in crates]
    assert heights == pytest.approx([0.35 - G / 8, 0.85 - G / 8], abs=0.07)


def test_a_stack_falls_when_a_support_under_a_placed_parent_is_removed_as_games_do_it(world):
    shelf = marker(world, (30, 0, 0))
    deck = box(world, (30, 0, 0), mass=0)
    deck.wrt_reparent_to(shelf)
    crate = box(world, (30, 0, 0.5))
    run(world, 2.3)
    world.bullet.remove(deck.node())
    deck.remove_node()
    run(world, 0.5)
    assert crate.get_z() == pytest.approx(0.5 - G / 8, abs=0.03)


ROOT_MOVES = {
    "move": lambda root: root.set_x(20),
    "turn": lambda root: root.set_h(180),
    "shrink": lambda root: root.set_scale(0.2),
    "mirror": lambda root: root.set_sx(-1),
}


@pytest.mark.sweep(3)
@pytest.mark.parametrize("change", ROOT_MOVES)
@pytest.mark.parametrize("collider", ["box", "mesh"])
@pytest.mark.parametrize("restored", [False, True])
def test_a_stack_falls_when_its_rig_is_placed_elsewhere(
    world, tmp_path, change, collider, restored
):
    scene = Scene()
    scene.box("Deck", (3, 0, 0), (2, 2, 0.2), mass=0, collider=collider)
    rig = load_rig(world, scene.save(tmp_path / "deck.glb"))
    crates = [box(world, (3, 0, z)) for z in (0.35, 0.85)]
    run(world, 2.6)
    if restored:
        world.restore(world.snapshot())
    assert not crates[0].node().is_active()
    ROOT_MOVES[change](rig.root)
    run(world, 0.5)
    heights = [crate.get_z() for crate in crates]
    assert heights == pytest.approx([0.35 - G / 8, 0.85 - G / 8], abs=0.07)


def test_a_rig_that_is_moved_into_a_sleeper_pushes_it_out(world, tmp_path):
    scene = Scene()
    scene.box("Wall", (5, 0, 1), (1, 4, 2), mass=0)
    rig, _ = load_rig(world, scene.save(tmp_path / "wall.glb")), floor(world)
    crate = box(world, (0, 0, 0.25))
    run(world, 2.3)
    rig.root.set_x(0.65 - 5)
    run(world, 0.5)
    assert crate.get_x() < -0.095


def test_what_hangs_from_a_static_body_goes_with_it(world):
    hook, lamp = box(world, (0, 0, 5), mass=0), box(world, (0, 0, 3))
    world.bullet.attach(BulletSphericalConstraint(hook.node(), lamp.node(), (0, 0, 0), (0, 0, 2)))
    run(world, 2.3)
    assert not lamp.node().is_active()
    hook.set_z(4.9)
    run(world, 0.5)
    assert lamp.get_z() == pytest.approx(2.9, abs=0.005)


def test_a_stack_falls_when_its_sleeping_follower_is_lost_and_teleports(world):
    deck, target = box(world, (0, 0, 0), (1, 1, 0.2), mass=300), marker(world)
    FloatingFollow(world, deck, target, Drive(lost_distance=1, lost_time=0, when_lost="teleport"))
    crates = stack_on(world, 0.1)
    run(world, 2.6)
    assert not crates[0].node().is_active()
    target.set_x(20)
    run(world, 0.5)
    assert deck.get_x() == pytest.approx(20, abs=0.1)
    assert max(crate.get_z() for crate in crates) < 0


@pytest.mark.sweep(2)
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
