"""Pushing, towing and standing firm; facing, crouching, and pauses."""

import numpy as np
import pytest
from panda3d.core import NodePath
from support.axes import every_system, using
from support.scenes import G, box, floor, run, velocity
from support.state import differences, state_of
from support.walkers import RATES, block, ceiling, heard, wait

from followrig import (
    FollowRigError,
    GrapplePlayer,
    GrappleSettings,
    Tether,
    Walker,
    WalkerSettings,
    World,
)


def standing(world, kind=Walker, **settings):
    ground, walker = floor(world), kind(world, settings=GrappleSettings(**settings))
    wait(world, 0.1)
    return ground, walker


@RATES
@pytest.mark.parametrize("tows", [False, True])
@pytest.mark.parametrize("force", [None, 300])
def test_a_load_takes_its_push_force(rate, tows, force):
    with World(rate=rate) as world:
        _, walker = standing(world, push_force=force)
        sled = box(world, (-3 if tows else 1.32, 0, 1), (2, 2, 2), mass=1000)
        sled.node().set_friction(0)
        if tows:
            Tether(world, sled, walker.body)
        walker.move((1, 0, 0))
        wait(world, 0.4)
        before = velocity(sled)[0]
        wait(world, 0.5)
        assert (velocity(sled)[0] - before) * 2000 == pytest.approx(force or 1.1 * 75 * G, rel=0.05)


@pytest.mark.parametrize("how", ["tapping", "jumping"])
def test_there_is_no_trick_that_moves_a_tonne(world, how):
    _, walker = standing(world)
    locker = box(world, (1.3, 0, 2), (2, 2, 4), mass=1000)
    for step in range(240):
        walker.move((how != "tapping" or step % 4 < 2, 0, 0))
        if how == "jumping":
            walker.jump()
        world.step()
    assert locker.get_x() < 1.31


@RATES
@pytest.mark.parametrize("pull", [20, 750, 2000])
def test_it_stands_firm_under_a_pull_that_it_can_bear(rate, pull):
    with World(rate=rate) as world:
        _, walker = standing(world, push_force=800)
        world.before_step.connect(lambda _: walker.body.node().apply_central_force((0, pull, 0)))
        wait(world, 0.2)
        start, speed = walker.position.y, walker.velocity.y
        wait(world, 0.5)
        if pull < 800:
            assert abs(walker.position.y - start) < 1e-4 and abs(start) < 0.005
        else:
            assert walker.velocity.y - speed == pytest.approx(0.5 * (pull - 1600) / 75, rel=0.02)


def test_it_does_not_lean_on_what_it_has_stopped_pushing(world):
    _, walker = standing(world)
    locker = box(world, (1.3, 0, 1), (2, 2, 2), mass=1000)
    walker.move((1, 0, 0))
    wait(world, 0.3)
    walker.move((0, 0, 0))
    wait(world, 0.1)
    locker.node().set_friction(0)
    locker.node().set_active(True)
    wait(world, 0.5)
    assert abs(velocity(locker)[0]) < 0.002


def test_weakness_does_not_change_its_running_along_a_wall():
    paths = []
    for force in (50, np.inf):
        with World() as world:
            _, walker = standing(world, push_force=force)
            box(world, (1, 0, 1), (4, 1, 2), mass=0).set_y(1)
            walker.move((1, 1, 0))
            paths.append(run(world, 1.2, lambda walker=walker: tuple(walker.position)))
    assert paths[0][-1, 1] > 1 and paths[0] == pytest.approx(paths[1], abs=1e-4)


def test_it_strafes(world):
    _, walker = standing(world)
    walker.face((0, -3, 1))
    walker.move((1, 0, 0))
    wait(world, 0.7)
    walker.face((0, 0, 1))
    wait(world, 0.1)
    assert walker.facing.almost_equal((0, -1, 0), 0.01) and walker.velocity.x > 6.99
    walker.face(None)
    wait(world, 0.6)
    assert walker.facing.almost_equal((1, 0, 0), 0.01)


@pytest.mark.parametrize("shape", ["box", "mesh"])
@pytest.mark.parametrize(("height", "fits"), [(1.05, True), (0.98, False), (1.68, True)])
def test_it_crouches_through_a_duct(world, shape, height, fits):
    ground, walker = standing(world)
    block(world, (3, 0, height + 0.5), (4, 4, 1), shape=shape)
    walker.crouch(True)
    walker.move((1, 0, 0))
    wait(world, 0.5)
    assert (walker.position.x > 2) == fits and walker.ground == ground
    walker.crouch(False)
    world.step()
    assert walker.crouching or not fits
    assert np.abs(run(world, 0.6, lambda: walker.position.z)).max() < 0.005
    assert walker.crouching != (fits or walker.position.x < 0.71)


@every_system
def test_the_top_of_its_head_in_any_axes(axes):
    with using(axes), World() as world:
        world.gravity, up = world.gravity * 1e-9, world.up
        walker = Walker(world, settings=WalkerSettings(height=2))

        def top():
            world.step()
            return world.bullet.ray_test_closest(up * 3, up * 0).get_hit_pos().dot(up)

        walker.crouch(True)
        assert top() == pytest.approx(1.2, abs=0.01)
        walker.settings = walker.settings.replace(crouch_height=1.5)
        assert top() == pytest.approx(1.5, abs=0.01)
        walker.crouch(False)
        assert top() == pytest.approx(2, abs=0.01)
        with pytest.raises(FollowRigError, match="crouch_height"):
            walker.settings.replace(crouch_height=0.5)


def test_a_snapshot_keeps_a_crouch_an_aim_and_a_push():
    def scene(world):
        box(world, (1.3, 0, 0.5), (2, 2, 1), mass=300)
        return standing(world)[1]

    with World() as world, World() as fresh:
        walker = scene(world)
        walker.crouch(True)
        walker.face((0, -1, 0))
        walker.move((1, 0, 0))
        wait(world, 0.3)
        snapshot, state = world.snapshot(), state_of(world)
        walker.crouch(False)
        walker.face(None)
        wait(world, 0.1)
        world.restore(snapshot)
        assert differences(state_of(world), state) == []
        twin = scene(fresh)
        fresh.restore(type(snapshot).from_bytes(snapshot.to_bytes()))
        wait(fresh, 0.3)
        assert twin.crouching and twin.facing.y < -0.99
        assert not fresh.bullet.ray_test_closest((-1, 0, 1.1), (1, 0, 1.1)).has_hit()


def test_its_ground(world):
    ground, walker = standing(world)
    crate = box(world, (3, 0, 0.25), mass=5)
    assert walker.ground == ground
    walker.teleport((3, 0, 0.8))
    assert walker.ground is None
    wait(world, 0.5)
    assert walker.ground == crate
    world.remove_body(crate)
    assert walker.ground is None


@RATES
def test_running_while_hooked_is_running(rate):
    with World(rate=rate) as world:
        _, player = standing(world, GrapplePlayer, run_speed=4.5)
        box(world, (0, -10, 8.2), (6, 0.5, 0.5), mass=0)
        landings = heard(player.on_landed)
        player.fire((0, -10, 8.2))
        player.move((-1, 0, 0))
        assert set(run(world, 1.5, lambda: player.action)[3:]) == {"run"}
        assert player.hook_state == "attached" and not landings


def test_a_pause_takes_no_presses_and_shows_a_teleport(world):
    floor(world)
    ceiling(world)
    player = GrapplePlayer(world, model=(model := NodePath("model")))
    player.move((1, 0, 0))
    world.advance(0.0987)
    world.paused = True
    player.jump()
    assert not player.dash((9, 0, 1)) and not player.fire((0, 0, 10))
    player.move((0, 0, 0))
    player.teleport((5, 5, 0))
    assert model.get_pos(world.root).almost_equal((5, 5, 0), 1e-5)
    world.advance(0.02)
    world.paused = False
    for _ in range(20):
        world.advance(0.003)
        assert model.get_pos(world.root).almost_equal((5, 5, 0), 0.002)
    world.paused = True
    world.before_step.connect(lambda _: player.jump())
    world.step()
    assert player.velocity.z > 4
