"""Tethers, ropes, walkers and hooks, saved in the middle of all that they do."""

import random
from types import SimpleNamespace

import numpy as np
import pytest
from support.scenes import box, floor, marker, position, run
from support.state import differences, state_of
from support.walkers import block, heard, hooked, until, wait

from followrig import (
    Course,
    DrawnRope,
    FloatingFollow,
    FollowRigError,
    GrapplePlayer,
    GrappleSettings,
    PendulumRope,
    Snapshot,
    Tether,
    Walker,
    World,
)


def wrapped_swing(world):
    """A weight that swings under a keyed hook, round a beam, until its rope breaks."""
    hook, weight = marker(world, (0, 0, 10)), box(world, (-6, 0, 10), mass=10)
    block(world, (0.3, 0, 7), (0.4, 4, 0.4))
    world.before_step.connect(lambda world: hook.set_y(0.3 * np.sin(world.time)))
    tether = Tether(world, weight, hook, wrap=True)
    return tether, weight, DrawnRope(world, tether, tail=1)


def test_a_tether_is_whole_and_wrapped_again_here_and_in_a_fresh_world(world):
    tether, weight, rope = wrapped_swing(world)
    until(world, lambda: len(tether.points) > 2)
    snapshot, state = world.snapshot(), state_of(world)
    readings, bounds = (tether.points, tether.tension, tether.span), rope.path.get_tight_bounds()
    first = run(world, 1.5, lambda: position(weight))
    tether.length, tether.break_tension, broken = 1, 1, heard(tether.on_broken)
    until(world, lambda: not tether.attached)

    world.restore(snapshot)
    assert differences(state_of(world), state) == []
    assert (tether.points, tether.tension, tether.span) == readings
    assert rope.path.get_tight_bounds() == bounds
    assert run(world, 1.5, lambda: position(weight)) == pytest.approx(first, abs=1e-4)
    assert tether.attached and len(broken) == 1
    with World() as fresh:
        _, weight, _ = wrapped_swing(fresh)
        fresh.restore(Snapshot.from_bytes(snapshot.to_bytes()))
        assert run(fresh, 1.5, lambda: position(weight)) == pytest.approx(first, abs=1e-4)


def test_a_tether_that_had_broken_is_broken_in_a_fresh_world(world):
    tether, *_ = wrapped_swing(world)
    tether.break_tension = 50
    until(world, lambda: not tether.attached)
    with World() as fresh:
        tether, *_ = wrapped_swing(fresh)
        fresh.restore(world.snapshot())
        wait(fresh, 1.5)
        assert not tether.attached and tether.span > 10


def test_what_the_game_added_or_removed_is_named(world):
    _, weight, _ = wrapped_swing(world)
    rope, other = PendulumRope(world, (9, 0, 5), 4), PendulumRope(world, (19, 0, 5), 3)
    rope.add_rider(own := SimpleNamespace(body=weight, riding=None))
    snapshot = world.snapshot()
    other.remove()
    rope.remove_rider(own)
    Walker(world)
    with pytest.raises(FollowRigError) as error:
        world.restore(snapshot)
    for words in ("rope of 3 m is gone", "a walker is new", "rider 'box' of the pendulum"):
        assert words in str(error.value)


def test_a_hook_is_back_on_its_anchor_and_fires_no_event(world):
    beam = block(world, (0, 0, 10.5), (1, 1, 1))
    player = hooked(world, (-5, 0, 6))
    wait(world, 0.3)
    snapshot, point = world.snapshot(), player.hook_point
    player.release()
    wait(world, 0.3)
    events = heard(player.on_attached), heard(player.on_released)
    world.restore(snapshot)
    world.step()
    assert player.hook_point == point and player.tether.taut and events == ([], [])
    world.remove_body(beam)
    world.restore(snapshot, partial=True)
    world.step()
    assert player.hook_state == "ready"


@pytest.mark.parametrize("follows", [False, True])
def test_a_crate_goes_back_onto_and_off_a_scripted_rope(world, follows):
    crate, rope = box(world, (0.2, 0, 4)), PendulumRope(world, (0, 0, 8), 5)
    follower = follows and FloatingFollow(world, crate, target := marker(world, (0.2, 0, 4)))
    rope.add_rider(crate)
    off = world.snapshot()
    wait(world, 0.4)
    on, first = world.snapshot(), run(world, 0.5, lambda: position(crate))
    world.restore(off)
    assert rope.rider is None and (not follower or follower.target == target)
    world.restore(on)
    assert run(world, 0.5, lambda: position(crate)) == pytest.approx(first, abs=1e-5)
    rope.release()
    assert follower.target == target if follower else crate.node().is_deactivation_enabled()


class Playground:
    """Its input is a function of the step, so it repeats after a restore."""

    def __init__(self, seed):
        self.seed, self.world = seed, World(rate=60 * (1 + seed % 2))
        world = self.world
        floor(world)
        self.blocks = [block(world, (x, 0, 9), (2, 6, 1)) for x in (-6, 0, 6)]
        self.blocks += [block(world, (x, 0, 1), (2, 6, 2), shape="mesh") for x in (-8, 8)]
        settings = GrappleSettings(ledge_reach=1.5, slide_deceleration=9, hook_speed=40)
        self.player = GrapplePlayer(world, settings=settings, plane=(0, 1, 0))
        self.course = Course(self.player, [(0, 0, 0), (5, 0, 0), (50, 0, 0)], radius=1)
        for x, mode in ((-3, "scripted"), (2, "physical"), (4, "scripted")):
            PendulumRope(world, (x, 0, 7), 5, mode=mode).add_rider(self.player)
        world.before_step.connect(self.act)

    def act(self, world):
        dice, player = random.Random(f"{self.seed} {world.time}"), self.player
        if dice.random() < 6 / world.rate:
            way = dice.choice((-1, 1)) - player.position.x / 8
            dice.choice(
                [
                    lambda: player.move((way, 0, 0)),
                    lambda: player.fire(dice.choice(self.blocks).get_pos()),
                    lambda: player.reel(dice.choice((-1, 0, 1))),
                    lambda: player.dash(player.position + (way, 0, 2)),  # noqa: RUF005
                    player.jump,
                    player.jump,
                    player.release,
                ]
            )()

    def readings(self):
        player, course = self.player, self.course
        rope = player.hook_state, player.riding and player.riding.settings.mode, player.hook_point
        return *rope, player.action, player.pace, player.facing, course.time, course.reached

    def play(self, seconds):
        return run(self.world, seconds, lambda: [*self.player.position])


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_random_play_goes_on_the_same_from_any_moment(seed):
    game, fresh = Playground(seed), Playground(seed)
    with game.world, fresh.world:
        moments = [(game.world.snapshot(), game.readings(), game.play(0.5)) for _ in range(20)]
        assert {"scripted", "physical"} & {readings[1] for _, readings, _ in moments}
        assert "attached" in {readings[0] for _, readings, _ in moments}
        random.Random(seed).shuffle(moments)
        for (snapshot, readings, path), other in zip(moments, [game, fresh] * 10, strict=True):
            other.world.restore(Snapshot.from_bytes(snapshot.to_bytes()))
            assert other.readings() == readings
            assert other.play(0.5) == pytest.approx(path, abs=1e-3)
