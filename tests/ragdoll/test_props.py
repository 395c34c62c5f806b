"""A body that follows a joint of a walker's model, or of a ragdoll."""

import pytest
from support.belongings import top_speed
from support.ragdolls import astronaut, ground, play
from support.scenes import box

from followrig import Drive, FloatingFollow, Joint, JointTarget, Ragdoll, Snapshot, Walker, World


def armed(world, kind, floor="box", joint="Hand.R", *, walking=True, held=True):
    """`kind` is None for no ragdoll, or which of a ragdoll's Actors to follow."""
    ground(world, floor)
    actor = astronaut()
    actor.set_h(180)
    world.sync(actor)
    actor.loop("Walk")
    walker = Walker(world, model=actor) if walking else None
    ragdoll = kind and Ragdoll(world, actor)
    target = JointTarget(getattr(ragdoll, kind) if kind else actor, joint)
    prop = box(world, target.matrix.get_row3(3), (0.25, 0.25, 0.25), mass=1)
    holder = walker.body if walker and held else None
    return walker, ragdoll, FloatingFollow(world, prop, target, Drive.preset("hand"), holder=holder)


def struck(grip):
    names = []
    grip.on_hit.connect(lambda _, contact: names.append(contact.bodies[1].name))
    return names


@pytest.mark.sweep(1)
@pytest.mark.parametrize("kind", [None, "actor", "visible"])
@pytest.mark.parametrize(
    ("floor", "rate", "fps", "held"), [("box", 120, 30, True), ("mesh", 60, 144, False)]
)
def test_a_prop_does_not_shove_the_player_that_holds_it(kind, floor, rate, fps, held):
    with World(rate=rate) as world:
        walker, ragdoll, grip = armed(world, kind, floor, held=held)
        hits = struck(grip)
        play(world, 0.5, fps=fps)
        assert play(world, 1.5, lambda: grip.error, fps).max() < 0.02
        assert walker.position.length() < 0.02
        assert not hits and not (ragdoll and ragdoll.down)


@pytest.mark.slow
def test_a_prop_stays_in_the_hand_through_a_fall(world):
    _, ragdoll, grip = armed(world, "visible")
    play(world, 0.5)
    ragdoll.strength = 0
    play(world, 4)
    hand = JointTarget(ragdoll.visible, "Hand.R").matrix.get_row3(3)
    assert hand.z < 0.5
    assert (grip.body.get_pos() - hand).length() < 0.25  # The floor holds it off by its own size.


def test_a_prop_that_is_also_joined_to_the_other_hand_does_not_fling_a_fallen_body(world):
    _, ragdoll, grip = armed(world, "visible", walking=False)
    other = ragdoll.bodies["Hand.L"]
    Joint.ball(world, grip.body, other, pivot=other.get_pos())
    ragdoll.strength = 0
    assert play(world, 2, lambda: top_speed(world)).max() < 7 and top_speed(world) < 0.5
    world.joints[0].remove()
    assert play(world, 0.5, lambda: grip.error)[-1] < 0.25


def test_a_ragdoll_with_no_walker_holds_one_too_and_another_is_hit_by_it(world):
    _, ragdoll, grip = armed(world, "actor", walking=False)
    hits = struck(grip)
    play(world, 1)
    assert not hits and grip.error < 0.01
    Ragdoll(world, astronaut()).actor.set_pos(0.1, 0, 0)
    play(world, 0.5)
    assert set(hits) & set(ragdoll.bodies)


def test_one_that_is_let_go_falls_freely_until_clear_and_then_collides(world):
    walker, _, grip = armed(world, "actor", joint="Chest")
    prop = grip.body
    play(world, 0.5)
    grip.remove()
    prop.node().set_linear_velocity((6, 0, 3))
    play(world, 0.3)
    assert tuple(prop.node().get_linear_velocity()) == pytest.approx(
        (6, 0, 3 - 9.81 * 0.3), abs=0.02
    )
    assert prop.node().check_collision_with(walker.body.node())


@pytest.mark.sweep(1)
@pytest.mark.parametrize("let_go", [False, True])
def test_a_snapshot_holds_which_props_pass_through(let_go):
    with World() as world, World() as later:
        grips = [armed(each, "actor", joint="Chest")[2] for each in (world, later)]
        play(world, 0.5)
        if let_go:
            grips[0].target = None
            world.step()
        later.restore(Snapshot.from_bytes(world.snapshot().to_bytes()))
        for each in (world, later):
            play(each, 0.3)
        assert (grips[0].body.get_pos() - grips[1].body.get_pos()).length() < 1e-3


def test_either_may_be_removed_while_it_is_held(world):
    walker, ragdoll, grip = armed(world, "actor")
    play(world, 0.2)
    ragdoll.remove()
    play(world, 0.2)
    assert not grip.body.node().check_collision_with(walker.body.node())
    world.remove_body(grip.body)
    play(world, 0.2)
    assert world.bullet.get_num_constraints() == 0
