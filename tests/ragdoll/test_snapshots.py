"""A ragdoll comes back from a snapshot, whatever it was doing then and has done since."""

import numpy as np
import pytest
from support.actors import joint_matrices
from support.ragdolls import astronaut, centre_of_mass, ground, play, worst_gap
from support.rates import assert_rate, seed_counts
from support.state import differences, state_of

from followrig import FollowRigError, Ragdoll, Snapshot, SpringBones, Walker, World

CLIPS = ("GetUpFaceUp", "GetUpFaceDown")


class Game:
    def __init__(self, world, player):
        self.world, self.events, actor = world, [], world.sync(astronaut())
        ground(world, "box")
        actor.reparent_to(world.root)
        actor.loop("Walk")
        self.ragdoll = Ragdoll(world, actor)  # Before its walker, so it has yet to find that.
        self.walker = Walker(world, model=actor) if player else None
        SpringBones(world, self.ragdoll, "Antenna")
        self.ragdoll.on_knocked_down.connect(lambda _: self.events.append("down"))
        self.ragdoll.on_recovered.connect(lambda _: self.events.append("up"))

    def shown(self):
        return joint_matrices(self.ragdoll.visible, ["Head", "Hand.L", "Foot.R", "Antenna"])

    def replay(self, seconds):
        self.events.clear()
        return play(self.world, seconds, self.shown, fps=25)[..., 3, :3], list(self.events)


def stagger(game):
    game.ragdoll.hit("Chest", (15, 0, 0))


def fly(game):
    game.ragdoll.hit("Hips", (0, 0, 900))
    game.ragdoll.knock_down(3)


def rise(game):
    game.ragdoll.strength = 0
    play(game.world, 1.6, fps=10)
    game.ragdoll.get_up(*CLIPS)
    play(game.world, 1.8, fps=10)


def switch_off(game):
    game.ragdoll.enabled = False


@pytest.mark.sweep(1)
@pytest.mark.parametrize("player", [False, True])
@pytest.mark.parametrize("act", [stagger, fly, rise, switch_off])
def test_it_comes_back_exactly_and_replays(world, act, player):
    game = Game(world, player)
    play(world, 0.1)
    act(game)
    play(world, 0.2, fps=50)
    snapshot, state, shown = world.snapshot(), state_of(world), game.shown()
    first, events = game.replay(0.8)
    assert events == ["up"] * (act is rise)

    game.ragdoll.enabled = not game.ragdoll.enabled
    if game.ragdoll.enabled:
        game.ragdoll.strength = 0
    play(world, 0.1)
    world.restore(snapshot)
    assert not (left := differences(state_of(world), state)), "\n".join(left)
    assert game.shown() == pytest.approx(shown, abs=1e-6)
    with World() as other:
        twin = Game(other, player)
        other.restore(Snapshot.from_bytes(snapshot.to_bytes()))
        replays, heard = zip(game.replay(0.8), twin.replay(0.8), strict=True)
    gaps = np.abs(np.array(replays) - first)
    assert heard == (events, events)
    assert gaps[:, -1].max() < 1e-3
    assert gaps.max() < 1e-3


@pytest.mark.slow
@seed_counts(1, 16)
def test_a_body_that_drags_a_foot_as_it_gets_up_replays(count):
    def replay(random):
        with World() as world:
            game = Game(world, player=False)
            game.ragdoll.actor.set_h(random.uniform(0, 360))
            play(world, random.uniform(0.1, 1))
            rise(game)
            play(world, random.uniform(0, 0.3))
            snapshot, (first, _) = world.snapshot(), game.replay(0.8)
            world.restore(snapshot)
            gaps = np.abs(game.replay(0.8)[0] - first)
        assert gaps.max() < 1e-3

    assert_rate(replay, count)


def test_a_player_that_waits_for_its_crash_has_no_physics_and_then_keeps_its_speed(world):
    game = Game(world, player=True)
    ragdoll, walker = game.ragdoll, game.walker
    ragdoll.enabled = False
    walker.move((0, 1, 0))
    assert play(world, 0.5, lambda: worst_gap(ragdoll)).max() < 1e-5
    assert not any(body.node().is_active() for body in ragdoll.bodies.values())
    with pytest.raises(FollowRigError, match="not enabled"):
        ragdoll.knock_down()

    ragdoll.enabled = True
    ragdoll.knock_down(9)
    start = walker.position.y
    play(world, 0.2)
    assert centre_of_mass(ragdoll)[1] - start == pytest.approx(7 * 0.2, abs=0.15)
    play(world, 1)
    assert ragdoll.down
    ragdoll.enabled = False
    play(world, 0.5)
    assert not ragdoll.down
    assert walker.velocity.y == pytest.approx(7, abs=0.1)


def test_a_ragdoll_that_was_removed_is_named(world):
    game = Game(world, player=False)
    other = Ragdoll(world, astronaut())
    snapshot, hips = world.snapshot(), game.ragdoll.bodies["Hips"].get_pos()
    other.remove()
    game.ragdoll.strength = 0
    play(world, 0.2)
    with pytest.raises(FollowRigError, match=r"the ragdoll of .* is gone"):
        world.restore(snapshot)
    world.restore(snapshot, partial=True)
    assert (game.ragdoll.strength, game.ragdoll.bodies["Hips"].get_pos()) == (1, hips)
