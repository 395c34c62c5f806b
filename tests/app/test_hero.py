import numpy as np
import pytest
from support.actors import joint_matrices
from support.scenes import box, floor, run

from followrig import FollowRigError, GrapplePlayer, GrappleSettings, Hero, Walker


@pytest.fixture
def dressed(world):
    floor(world)
    hero = Hero(world)
    player = GrapplePlayer(
        world, settings=GrappleSettings(run_speed=8, crash_speed=14), model=hero.actor
    )
    hero.animate(player)
    return hero, player


def places(hero, *joints):
    return joint_matrices(hero.scarf.visible, joints)[:, 3, :3]


def test_its_feet_match_its_speed_and_its_scarf_streams(world, dressed):
    hero, player = dressed
    run(world, 0.3)
    hanging = places(hero, "Scarf.5")[0, 2]
    player.move((1, 0, 0))
    run(world, 0.8)
    foot, scarf = run(world, 0.7, lambda: places(hero, "Foot.L", "Scarf.5")).transpose(1, 0, 2)
    down = foot[:, 2] < foot[:, 2].min() + 0.005
    down &= np.roll(down, 1) & np.roll(down, -1)  # less the steps in which it lands and lifts
    slip = np.diff(foot[:, 0])[down[1:] & down[:-1]] * world.rate
    assert len(slip) > 5
    assert np.abs(slip).max() < 0.05 * 8
    assert scarf[:, 2].mean() > hanging + 0.3


def test_it_hangs_with_both_hands_on_the_rope(world, dressed):
    hero, player = dressed
    box(world, (3, 0, 12), mass=0)
    player.teleport((0, 0, 5))
    player.fire((3, 0, 12))
    run(world, 1.2)
    assert player.action == "hang"
    hands = places(hero, "Palm.L", "Palm.R") - player.hook_point
    rope = np.array(player.body.get_pos() - player.hook_point)
    assert np.linalg.norm(np.cross(hands, rope / np.linalg.norm(rope)), axis=1).max() < 0.1


def test_a_crash_knocks_it_down_and_it_gets_up(world, dressed):
    hero, player = dressed
    box(world, (4, 0, 3), (1, 9, 6), mass=0)
    player.teleport((0, 0, 1))
    player.velocity = (22, 0, 2)
    heads = run(world, 1.5, lambda: places(hero, "Head")[0, 2])
    assert hero.ragdoll.down
    assert player.action == "down"
    assert heads.min() < 0.6
    fallen = world.snapshot()
    run(world, 2.5)
    assert (hero.ragdoll.enabled, player.action) == (False, "idle")
    assert places(hero, "Head")[0, 2] > 1.1
    world.restore(fallen)
    assert places(hero, "Head")[0, 2] == pytest.approx(heads[-1], abs=1e-5)
    hero.remove()
    world.step()
    assert world.bullet.get_num_rigid_bodies() == 3


def test_it_takes_only_its_own_player(world):
    with pytest.raises(FollowRigError, match="whose model is"):
        Hero(world).animate(Walker(world))
