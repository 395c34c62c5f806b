import gc
import random
import weakref

import numpy as np
import pytest
from direct.actor.Actor import Actor
from panda3d.core import LMatrix4f
from support.actors import chain_file, joint_matrices, tick  # noqa: F401
from support.ragdolls import Trial, astronaut, rms
from support.scenes import floor, position, run

from followrig import FollowRigError, FollowRigWarning, Ragdoll, RagdollSetup, World, load_actor
from followrig.world.system import Feature, System


class Last(System):
    feature = Feature.DRAWING

    def __init__(self, call):
        self.call = call

    def constrain(self):
        self.call()


@pytest.fixture(scope="module")
def kinds(tmp_path_factory):
    chain = load_actor(chain_file(tmp_path_factory.mktemp("chain") / "c.glb", tuple("ABCDE"), 170))
    return [(actor, RagdollSetup.fit(actor)) for actor in (astronaut(), chain)]


def check(world):
    attached = set(world.bullet.get_rigid_bodies())
    for constraint in world.bullet.get_constraints():
        ends = {constraint.get_rigid_body_a(), constraint.get_rigid_body_b()}
        assert ends - {None} <= attached  # None is the world, which feet grip.
    for node in attached:
        assert node.get_linear_velocity().length() < 500


@pytest.mark.sweep(1)
@pytest.mark.parametrize("seed", range(8))
def test_random_sequences_never_crash_or_leave_a_constraint_behind(seed, kinds, tick):  # noqa: F811
    chance, world, ragdolls = random.Random(seed), World(), []
    floor(world)
    world._impl.add(Last(lambda: check(world)))  # what Bullet is about to be given

    def create():
        original, setup = chance.choice(kinds)
        actor = Actor(other=original)
        actor.reparent_to(world.root)
        actor.set_pos(chance.uniform(-1, 1), 0, 0 if original is kinds[0][0] else 4)
        actor.loop(chance.choice(actor.getAnimNames()))
        ragdolls.append(Ragdoll(world, actor, setup))
        for event in (ragdolls[-1].on_hit, ragdolls[-1].on_knocked_down):
            event.connect(lambda *_: chance.random() < 0.3 and act())

    def act():
        if not ragdolls or chance.random() < 0.12:
            return create()
        ragdoll = chance.choice(ragdolls)
        bodies = [(name, body) for name, body in ragdoll.bodies.items() if not body.is_empty()]
        name, body = chance.choice(bodies or [(None, None)])
        try:
            match chance.randrange(13):
                case 0 | 1 if body:
                    ragdoll.hit(name, [chance.uniform(-150, 150) for _ in range(3)])
                case 2 | 3:
                    ragdoll.set_strength(name, chance.choice([0, 0.4, 1]))
                case 4:
                    ragdoll.strength, ragdoll.blend = chance.choice([0, 1]), chance.random()
                case 5 if body:
                    world.remove_body(body)
                case 6 if body and body.node() in world.bullet.get_rigid_bodies():
                    world.bullet.remove(body.node())
                case 7 if body:
                    body.remove_node()
                case 8:
                    ragdoll.remove()
                case 9:
                    chance.choice([ragdoll.actor, ragdoll.visible]).cleanup()
                case 10:
                    ragdoll.move_driver()
                case 11:
                    ragdoll.teleport()
        except FollowRigError as error:
            assert "removed" in str(error)
        if not ragdoll.bodies and chance.random() < 0.5:
            ragdolls.remove(ragdoll)

    for _ in range(70):
        act()
        if chance.random() < 0.6:
            tick(1 / 60)
            world.advance(1 / 60) if chance.random() < 0.5 else world.step()
    for ragdoll in ragdolls:
        assert ragdoll.visible.is_empty() or np.isfinite(joint_matrices(ragdoll.visible)).all()
    if seed % 2:
        world.on_step.connect(World.close)
        world.advance(0.1)
    world.close()
    assert world.bullet.get_num_constraints() == world.bullet.get_num_rigid_bodies() == 0
    assert not any(ragdoll.bodies for ragdoll in ragdolls)


def test_removing_a_part_or_another_ragdoll_disturbs_nothing_else(tick, kinds):  # noqa: F811
    trial = Trial(tick, Actor(other=kinds[0][0]), "Walk", kinds[0][1])
    with trial.world as world:
        neighbour = Actor(other=kinds[1][0])
        neighbour.set_x(5)
        other = Ragdoll(world, neighbour, kinds[1][1])
        trial.run(0.2)
        world.remove_body(trial.ragdoll.bodies["Forearm.L"])
        other.remove()
        assert "Forearm.L" not in trial.ragdoll.bodies
        assert rms(trial.run(0.5, trial.gaps)) < 0.015
        assert world.bullet.get_num_rigid_bodies() == 15


def test_adding_and_removing_a_ragdoll_changes_nothing_in_another(kinds):
    def fall(disturbed):
        with World() as world:
            floor(world)
            ragdoll = Ragdoll(world, Actor(other=kinds[0][0]), kinds[0][1])
            ragdoll.strength = 0
            while ragdoll.bodies["Hips"].node().is_active() and world.time < 6:
                run(world, 0.25)
                if disturbed:
                    far = Actor(other=kinds[1][0])
                    far.set_pos(50, 0, 50)
                    Ragdoll(world, far, kinds[1][1]).remove()
            return world.time, joint_matrices(ragdoll.visible)

    (slept, pose), (slept_disturbed, pose_disturbed) = fall(False), fall(True)
    assert slept == slept_disturbed < 6
    assert np.array_equal(pose, pose_disturbed)


def test_it_goes_limp_when_its_driver_is_cleaned_up(world, kinds):
    ragdoll = Ragdoll(world, Actor(other=kinds[0][0]), kinds[0][1])
    world.step()
    ragdoll.actor.cleanup()
    run(world, 1)
    assert ragdoll.strength == 0
    assert joint_matrices(ragdoll.visible, ["Hips"])[0, 3, 2] == pytest.approx(0.88 - 4.9, abs=0.1)


def test_a_driver_that_turns_nan_leaves_the_body_where_it_was(world, kinds):
    ragdoll = Ragdoll(world, Actor(other=kinds[0][0]), kinds[0][1])
    world.step()
    head = position(ragdoll.bodies["Head"])
    ragdoll.actor.getPartBundle("modelRoot").set_root_xform(LMatrix4f(*[float("nan")] * 16))
    with pytest.warns(FollowRigWarning, match="not finite"):
        run(world, 0.2)
    assert position(ragdoll.bodies["Head"]) == pytest.approx(head, abs=0.005)
    assert np.isfinite(joint_matrices(ragdoll.visible)).all()


def test_a_removed_ragdoll_is_freed(world, kinds):
    ragdoll = Ragdoll(world, Actor(other=kinds[1][0]), kinds[1][1])
    world.step()
    watched = [weakref.ref(ragdoll), weakref.ref(ragdoll._impl)]
    ragdoll.remove()
    del ragdoll
    world.step()
    gc.collect()
    assert [ref() for ref in watched] == [None, None]


def test_a_scene_repeats_exactly(kinds):
    def play():
        with World() as world:
            floor(world)
            ragdoll = Ragdoll(world, Actor(other=kinds[0][0]))
            ragdoll.hit("Head", (200, 30, 0))
            run(world, 1)
            return joint_matrices(ragdoll.visible)

    assert np.array_equal(play(), play())
