"""Things removed, broken or misused, at any time and in any order."""

import contextlib
import gc
import itertools
import math
import random
import warnings
import weakref

import numpy as np
import pytest
from panda3d.bullet import BulletRigidBodyNode, BulletSphereShape, BulletSphericalConstraint
from panda3d.core import LMatrix4f, NodePath
from support.scenes import box, box_mesh, figure_eight, floor, marker, position, run, velocity

from followrig import (
    ClassicDrive,
    Drive,
    FloatingFollow,
    FollowRigError,
    FollowRigWarning,
    Trigger,
    World,
    load_rig,
)


@pytest.fixture
def bystander(world, tmp_path):
    """A follower far away, which must track exactly whatever the test does."""
    rig = load_rig(world, figure_eight(tmp_path / "far.glb"))
    rig.root.set_y(30)
    follower = FloatingFollow(world, box(world, (0, 30, 0)), rig.target("Target"))
    rig.play(loop=True)
    errors = []
    world.on_step.connect(lambda _: errors.append(follower.error))
    yield follower
    assert max(errors) < 1e-4


@pytest.mark.sweep(1)
@pytest.mark.parametrize("how", ["remove", "copy", "parent", "detach", "rig", "rig root", "body"])
def test_a_follower_whose_target_is_gone_lets_go_and_says_so(world, bystander, tmp_path, how):
    parent = box(world, (0, 0, 9), mass=0) if how == "body" else marker(world)
    rig = load_rig(world, figure_eight(tmp_path / "a.glb"))
    target = rig.target("Target") if "rig" in how else parent.attach_new_node("target")
    follower = FloatingFollow(world, box(world), target, Drive(catch_up_speed=0))
    told = []
    follower.on_released.connect(lambda *details: told.append(details))
    run(world, 1)
    {
        "remove": lambda: target.remove_node(),
        "copy": lambda: NodePath(target).remove_node(),
        "detach": lambda: target.detach_node(),
        "parent": parent.remove_node,
        "rig": rig.close,
        "rig root": rig.root.remove_node,
        "body": lambda: world.remove_body(parent),
    }[how]()
    run(world, 1)
    assert told == [(follower, "target gone")]
    assert follower.target is None
    assert follower.body.get_z() < -4.8
    follower.target, follower.drive = marker(world), Drive()
    run(world, 3)
    assert follower.error < 1e-3


def test_with_no_listener_it_warns_and_a_target_that_is_only_moved_is_kept(world):
    target = NodePath("loose")
    follower = FloatingFollow(world, box(world), target)
    for parent in (marker(world, (1, 0, 0)), world.root):
        target.reparent_to(parent)
        world.step()
    assert follower.target is target
    target.remove_node()
    with pytest.warns(FollowRigWarning, match="target is gone"):
        world.step()


@pytest.mark.parametrize("how", ["remove_body", "remove_node", "bullet", "swap"])
@pytest.mark.parametrize("in_callback", [False, True])
def test_a_body_can_go_in_any_way(world, bystander, how, in_callback):
    body, neighbour = world.add_body(box_mesh()), box(world, (0, 0, -2))
    world.bullet.attach(BulletSphericalConstraint(body.node(), neighbour.node(), 0, (0, 0, 2)))
    follower = FloatingFollow(world, body, marker(world))
    told = []
    follower.on_released.connect(lambda _, why: told.append(why))
    world.advance(0.1)

    def remove(_=None):
        world.on_step.disconnect(remove)
        if how == "remove_body":
            world.remove_body(body)
            world.remove_body(body)
        elif how == "remove_node":
            body.remove_node()
        else:
            world.bullet.remove(body.node())
        if how == "swap":
            world.bullet.attach(BulletRigidBodyNode("other"))

    world.on_step.connect(remove) if in_callback else remove()
    for _ in range(5):
        world.advance(0.1)
    assert told == ["body gone"]
    assert world.followers == (bystander,)
    assert world.bullet.get_num_rigid_bodies() == 2 + (how == "swap")
    assert neighbour.get_z() < -3
    with pytest.raises(FollowRigError, match="removed"):
        follower.strength = 0.5


def test_what_slept_on_a_removed_body_falls(world):
    ground, crate = floor(world), box(world, (0, 0, 0.25))
    run(world, 3)
    assert not crate.node().is_active()
    world.remove_body(ground)
    run(world, 1)
    assert crate.get_z() < -4


@pytest.mark.sweep(1)
@pytest.mark.parametrize("bad", [math.nan, math.inf])
@pytest.mark.parametrize("kind", ["node", "rig"])
def test_a_target_that_is_not_finite_is_held_and_reported_once(
    world, bystander, tmp_path, bad, kind
):
    parent = marker(world)
    rig = load_rig(world, figure_eight(tmp_path / "a.glb"))
    path = rig.root if kind == "rig" else parent.attach_new_node("target")
    path.reparent_to(parent)
    follower = FloatingFollow(world, box(world), rig.target("Target") if kind == "rig" else path)
    world.step()
    # Panda3D refuses NaN, but makes it from infinity times zero.
    parent.set_scale(math.inf) if math.isnan(bad) else path.set_x(bad)
    with pytest.warns(FollowRigWarning, match="not finite") as caught:
        run(world, 1)
    assert len(caught) == 1
    assert position(follower.body) == pytest.approx((0, 0, 0), abs=1e-4)
    parent.clear_transform()
    path.set_mat(LMatrix4f.translate_mat(1, 0, 0))
    run(world, 2)
    assert follower.body.get_x() == pytest.approx(1, abs=1e-3)


def test_a_change_of_mass_is_taken_up(world):
    body = box(world, mass=1)
    follower = FloatingFollow(world, body, marker(world), Drive(max_force=15))
    run(world, 0.2)
    body.node().set_mass(0)
    run(world, 0.2)
    assert not follower.active
    body.node().set_mass(3)
    run(world, 1)
    assert velocity(body)[2] == pytest.approx(15 / 3 - 9.81, rel=0.02)


@pytest.mark.sweep(8)
@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda w, f: FloatingFollow(w, box(w, mass=0), f.target), "static"),
        (lambda w, f: FloatingFollow(w, NodePath(BulletRigidBodyNode("x")), f.target), "attached"),
        (lambda w, f: FloatingFollow(w, marker(w), f.target), "add_body"),
        (lambda w, f: FloatingFollow(w, f.body, marker(w)), "already has a follower"),
        (lambda w, f: FloatingFollow(w, box(w, (9, 0, 0)), (1, 2, 3)), r"\(1, 2, 3\)"),
        (lambda w, f: FloatingFollow(None, f.body, f.target), "World"),
        (lambda w, f: setattr(f, "target", NodePath()), "empty"),
        (lambda w, f: setattr(f, "target", f.body), "moves with the body"),
        (lambda w, f: setattr(f, "drive", "soft"), "'soft'"),
        (lambda w, f: setattr(f, "strength", 1.5), "1.5"),
        (lambda w, f: setattr(f, "strength", math.nan), "nan"),
        (lambda w, f: setattr(f, "control_point", (0, math.inf, 0)), "inf"),
        (lambda w, f: Drive(max_force=-3), "max_force.*-3"),
        (lambda w, f: Drive(max_speed=math.nan), "max_speed.*nan"),
        (lambda w, f: Drive(frequency=0), "frequency.*0"),
        (lambda w, f: Drive(position_weights=(1, 2, 1)), r"\(1, 2, 1\)"),
        (lambda w, f: Drive(when_lost="panic"), "'panic'"),
        (lambda w, f: Drive.preset("hard"), "'rigid'"),
        (lambda w, f: Drive().replace(max_sped=1), "'max_speed'"),
        (lambda w, f: ClassicDrive(max_velocity=-1), "-1"),
    ],
)
def test_a_bad_setting_is_named_and_changes_nothing(world, call, words):
    target = marker(world, (0, 0, 5))
    follower = FloatingFollow(world, box(world, (0, 0, 4)), target)
    with pytest.raises(FollowRigError, match=words):
        call(world, follower)
    run(world, 1.5)
    assert world.followers == (follower,)
    assert follower.target is target
    assert follower.error < 1e-3


def test_what_is_removed_is_freed(world, tmp_path):
    rig = load_rig(world, figure_eight(tmp_path / "a.glb"))
    follower = FloatingFollow(world, world.add_body(box_mesh()), rig.target("Target"))
    rig.play()
    world.advance(0.1)
    world.remove_body(follower.body)
    rig.close()
    world.advance(0.1)
    left = [weakref.ref(rig), weakref.ref(follower)]
    del rig, follower
    gc.collect()
    assert [ref() for ref in left] == [None, None]


@pytest.mark.sweep(1)
@pytest.mark.parametrize("seed", range(12))
def test_random_sequences_never_crash_or_make_nan(tmp_path, seed):
    dice, path = random.Random(seed), figure_eight(tmp_path / "a.glb")
    world = World()
    floor(world, -2)
    rigs, markers, bodies = [load_rig(world, path)], [marker(world)], [box(world)]

    def spot():
        return tuple(dice.uniform(-3, 3) for _ in range(3))

    def pick(things):
        return dice.choice(things[-5:])

    def target():
        return dice.choice([lambda: pick(rigs).target(0), lambda: pick(markers + bodies[-2:])])()

    def on_follower(action):
        return lambda: world.followers and action(dice.choice(world.followers))

    def flags():
        return {name: dice.random() < 0.5 for name in ("loop", "ping_pong", "root_motion")}

    drives = [Drive(), ClassicDrive(), Drive(max_force=9, dead_zone=0.2), Drive.preset("rigid")]
    drives += [Drive(lost_distance=0.1, lost_time=0, when_lost=w) for w in ("release", "teleport")]
    actions = [
        *[lambda: bodies.append(world.add_body(box_mesh((0.3, 0.2, 0.1), spot())))] * 3,
        *[lambda: FloatingFollow(world, pick(bodies), target(), dice.choice(drives))] * 6,
        lambda: markers.append(marker(world, spot())),
        lambda: rigs.append(load_rig(world, path)),
        lambda: world.remove_body(pick(bodies)),
        lambda: pick(bodies + markers[-2:]).remove_node(),
        lambda: pick(rigs).close(),
        lambda: pick(rigs).play(speed=dice.uniform(-3, 3), fade=dice.choice([0, 0.2]), **flags()),
        lambda: pick(rigs).seek(dice.uniform(-9, 9)),
        lambda: pick(rigs).add_marker(dice.random(), act),
        lambda: setattr(pick(rigs), "paused", dice.random() < 0.3),
        lambda: (m := pick([*markers, rigs[-1].root])).is_empty() or m.set_pos(spot()),
        on_follower(FloatingFollow.remove),
        on_follower(FloatingFollow.teleport),
        on_follower(lambda f: setattr(f, "target", target())),
        on_follower(lambda f: setattr(f, "drive", dice.choice(drives))),
        on_follower(lambda f: setattr(f, "strength", dice.choice([0, 0.3, 1]))),
        on_follower(lambda f: (f.error, f.angle_error, f.saturated, f.blocked)),
        on_follower(lambda f: f.on_released.connect(act)),
    ]

    def act(*_):
        with contextlib.suppress(FollowRigError):
            dice.choice(actions)()

    for hook in (world.before_step, world.on_step, world.on_frame):
        hook.connect(lambda _: dice.random() < 0.1 and act())
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FollowRigWarning)
        warnings.simplefilter("error", RuntimeWarning)
        for _ in range(300):
            act()
            world.step() if dice.random() < 0.3 else world.advance(dice.uniform(0, 0.04))
            for node in world.bullet.get_rigid_bodies():
                assert np.isfinite([*node.get_linear_velocity(), *node.transform.get_pos()]).all()
    world.on_step.connect(World.close)
    world.advance(0.1)
    assert not world.bullet.get_num_rigid_bodies()


@pytest.mark.sweep(1)
@pytest.mark.parametrize("seed", range(6))
def test_only_what_has_begun_ends_and_triggers_alternate_whatever_is_done_to_the_bodies(seed):
    dice, world = random.Random(seed), World()
    bodies, open_pairs, count = [floor(world)], set(), itertools.count()

    def spot():
        return dice.uniform(-1, 1), dice.uniform(-1, 1), dice.uniform(0.2, 1.5)

    def pick():
        return dice.choice(bodies[-8:])

    def toggle(begun, *pair):
        # Two bodies that touch may hit again on another surface.
        if not begun or isinstance(pair[0], Trigger):
            assert (frozenset(pair) in open_pairs) != begun
        (open_pairs.add if begun else open_pairs.remove)(frozenset(pair))
        number = next(count)
        act(0.1 if number < 150 else 0)  # or new bodies would breed

    def add_trigger():
        model = pick().attach_new_node("aura") if dice.random() < 0.5 else marker(world, spot())
        trigger = Trigger(world, model, shape=BulletSphereShape(0.6))
        trigger.on_entered.connect(lambda t, body: toggle(True, t, body.node()))
        trigger.on_exited.connect(lambda t, body: toggle(False, t, body.node()))

    def add(mass):
        bodies.append(box(world, spot(), mass=mass))

    actions = [
        *[lambda: add(1)] * 4,
        lambda: add(0),
        add_trigger,
        lambda: world.remove_body(pick()),
        lambda: NodePath(pick()).remove_node(),
        lambda: pick().set_pos(spot()),
        lambda: pick().node().set_kinematic(dice.random() < 0.5),
        lambda: pick().node().set_linear_velocity((0, math.inf, 0)),
        lambda: world.set_colliding(pick(), pick(), dice.random() < 0.3),
        lambda: FloatingFollow(world, pick(), marker(world, spot())).on_hit.connect(lambda *_: 0),
    ]

    def act(chance):
        with contextlib.suppress(FollowRigError):
            if dice.random() < chance:
                dice.choice(actions)()

    world.on_contact.connect(lambda _, c: toggle(True, *(b.node() for b in c.bodies)))
    world.on_separated.connect(lambda _, c: toggle(False, *(b.node() for b in c.bodies)))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FollowRigWarning)
        for _ in range(100):
            act(0.6)
            world.advance(dice.uniform(0, 0.04))
    assert next(count) > 20
    world.close()
    assert world.bullet.get_num_rigid_bodies() == world.bullet.get_num_constraints() == 0
