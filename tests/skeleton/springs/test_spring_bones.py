import numpy as np
import pytest
from direct.interval.IntervalGlobal import LerpFunc
from panda3d.core import NodePath
from support.actors import chain_file, joint_matrices, panda
from support.axes import every_system, using
from support.scenes import box, floor, marker, mesh, run, y_up
from support.state import differences, state_of

from followrig import FollowRigError, Ragdoll, Snapshot, SpringBones, World, load_actor, model_path
from followrig.base.axes import BLENDER
from followrig.formats.builder import GltfBuilder
from followrig.skeleton.posing import Posing

TAIL = ["b_Tail01_012", "b_Tail02_013", "b_Tail03_014"]


def places(actor, names):
    return joint_matrices(actor, names)[:, 3, :3]


def strays(springs, names):
    return places(springs.visible, names) - places(springs.actor, names)


def lengths(actor, names):
    return np.linalg.norm(np.diff(places(actor, names), axis=0), axis=1)


def flick(time, distance=0.3, seconds=0.25):
    return distance * (1 - np.cos(np.pi * np.clip(time / seconds, 0, 1))) / 2


@pytest.fixture
def tree(tmp_path):
    """Makes an Actor in a world from {joint: (parent, offset)}."""

    def make(world, joints):
        builder, nodes = GltfBuilder(), {}
        for name, (parent, offset) in joints.items():
            nodes[name] = builder.add_node(name, parent=nodes.get(parent), translation=y_up(offset))
        builder.add_channel(builder.add_clip("Rest"), 0, "scale", [0], [(1, 1, 1)])
        actor = load_actor(builder.save(tmp_path / "tree.glb"))
        actor.reparent_to(world.root)
        return actor

    return make


@pytest.fixture
def tail(tree):
    """Makes a level chain 1 m long, from B0 at the origin to `End` at +Y."""

    def make(world, bones=4, **settings):
        names = ["Body", *(f"B{i}" for i in range(bones)), "End"]
        offsets = [(0, -1, 0), (0, 1, 0), *[(0, 1 / bones, 0)] * bones]
        joints = dict(zip(names, zip([None, *names], offsets, strict=False), strict=True))
        return SpringBones(world, tree(world, joints), "B0", **settings)

    return make


def end(springs):
    return places(springs.visible, ["End"])[0]


@pytest.mark.parametrize("rate", [60, 120])
@pytest.mark.parametrize(("frequency", "ratio"), [(2.5, 0.3), (1, 0.05), (2, 1.5)])
def test_one_bone_obeys_the_equation_of_a_damped_spring(tail, rate, frequency, ratio):
    with World(rate=rate) as world:
        springs, speed = tail(world, 1, frequency=frequency, damping_ratio=ratio), 0.2
        world.before_step.connect(lambda _: springs.actor.set_x(speed * (world.time + 1 / rate)))
        got = run(world, 1, lambda: strays(springs, ["End"])[0, 0])[:: rate // 60]
    time, omega = np.arange(1, 61) / 60 - 2 * (1 / 60 - 1 / rate), 2 * np.pi * frequency
    # At 120 Hz the bones take two steps as one, and are shown a step late.
    ringing = omega * np.sqrt(complex(1 - ratio**2))
    wanted = (-speed * np.exp(-ratio * omega * time) * np.sin(ringing * time) / ringing).real
    assert got == pytest.approx(wanted, abs=0.02 * np.abs(wanted).max())


@pytest.mark.sweep(1)
@pytest.mark.parametrize("scale", [0.01, 1])
def test_the_foxs_tail_swings_keeps_its_length_and_comes_back(world, shared_gltf, scale):
    fox = load_actor(shared_gltf / "khronos" / "Fox.glb")
    fox.reparent_to(world.root)
    fox.set_scale(scale)
    fox.pose("Survey", 0)
    floor(world)
    springs, keyed, seen = SpringBones(world, fox, TAIL[0]), lengths(fox, TAIL), []
    assert springs.joints == tuple(TAIL)
    for frame in range(240):
        fox.set_x(100 * scale * flick(frame / 60))
        world.advance(1 / 60)
        seen.append(strays(springs, TAIL)[-1] / (100 * scale))
        assert lengths(springs.visible, TAIL) == pytest.approx(keyed, rel=1e-4)
    sideways = np.array(seen)[:, 0]
    assert sideways[:8].min() < -0.02
    assert sideways.max() > 0.02
    assert np.abs(strays(springs, TAIL)).max() < 2e-3
    assert springs.asleep
    assert world.bullet.get_num_rigid_bodies() == 1


def swing(tail, fps=120, scale=1.0, bones=4, synced=False, axes=BLENDER):
    """The end's stray at every sixth of a second, in lengths of the chain."""
    with World() as world:
        springs, seen = tail(world, bones, drag=0.5), []
        springs.actor.set_scale(scale)
        run(world, 1 / 60)

        def move(time):
            springs.actor.set_x(scale * flick(time, seconds=0.5))

        if synced:
            world.sync(LerpFunc(move, 2, 0, 2)).start()
        for frame in range(1, fps + 1):
            if not synced:
                move(frame / fps)
            world.advance(1 / fps)
            if frame % (fps // 6) == 0:
                seen.append(strays(springs, ["End"])[0] / scale)
        return axes.to(BLENDER).vector(seen)


@pytest.mark.parametrize("fps", [30, 144])
def test_the_swing_is_the_same_at_any_frame_rate(tail, fps):
    wanted = swing(tail)
    assert np.abs(wanted).max() > 0.015
    assert swing(tail, fps) == pytest.approx(wanted, abs=0.03 * np.abs(wanted).max())
    assert swing(tail, fps, synced=True) == pytest.approx(wanted, abs=1e-5)


def test_the_swing_is_the_same_at_any_scale_and_much_the_same_with_more_bones(tail):
    wanted = swing(tail)
    for scale in (0.01, 100):
        assert swing(tail, scale=scale) == pytest.approx(wanted, abs=1e-5)
    assert swing(tail, bones=24) == pytest.approx(wanted, abs=0.3 * np.abs(wanted).max())


@pytest.mark.sweep(2)
@every_system
def test_the_swing_is_the_same_in_every_coordinate_system(tail, axes):
    wanted = swing(tail, 60)
    with using(axes):
        assert swing(tail, 60, axes=axes) == pytest.approx(wanted, abs=1e-5)


@pytest.mark.sweep(1)
@pytest.mark.parametrize("fps", [30, 60, 144])
@pytest.mark.parametrize("speed", [0, 8])
def test_steady_travel_and_teleports_leave_it_alone(world, tail, fps, speed):
    springs = tail(world)
    actor, worst = springs.actor, 0
    for frame in range(4 * fps):
        actor.set_x(actor, speed / fps)
        if frame == 3 * fps:
            actor.set_pos(actor, 3, 2, 1)
        if frame == 3.5 * fps:
            actor.set_h(130)
        world.advance(1 / fps)
        if frame > 2.9 * fps:
            worst = max(worst, np.abs(strays(springs, ["End"])).max())
    assert worst < 1e-3


@pytest.mark.sweep(1)
@pytest.mark.parametrize("fps", [30, 144])
def test_it_is_calm_on_a_smoothed_body(world, tail, fps):
    world.gravity = (0, 0, 0)
    springs, carrier = tail(world), box(world)
    springs.actor.reparent_to(carrier.get_child(0))
    carrier.node().set_linear_velocity((6, 0, 0))
    for frame in range(3 * fps):
        world.advance(1.013 / fps)
        assert frame < 2.5 * fps or np.abs(strays(springs, ["End"])).max() < 1e-3


@pytest.mark.sweep(1)
@pytest.mark.parametrize(
    ("settings", "speed", "push"),
    [
        ({"gravity": 2}, 0, (0, 0, -19.62)),
        ({"wind": (30, 0, 0)}, 0, (30, 0, 0)),
        ({"drag": 4}, 5, (-20, 0, 0)),
    ],
)
def test_gravity_wind_and_drag_bend_it_until_the_spring_balances_them(
    world, tail, settings, speed, push
):
    springs = tail(world, 1, frequency=1, damping_ratio=1, **settings)
    world.before_step.connect(lambda _: springs.actor.set_x(speed * world.time))
    run(world, 3)
    wanted = np.array([0, (2 * np.pi) ** 2, 0]) + push
    got = end(springs) - springs.actor.get_pos()
    assert got == pytest.approx(wanted / np.linalg.norm(wanted), abs=2e-3)


def test_it_keeps_within_its_angle(world, tail):
    springs = tail(world, 1, max_angle=20, wind=(500, 0, 0))
    angles = np.degrees(np.arccos(run(world, 1, lambda: min(end(springs)[1], 1))))
    assert angles.max() == pytest.approx(20, abs=0.01)
    assert angles[-1] == pytest.approx(20, abs=0.01)


def test_strength_lets_it_hang_and_blend_shows_the_keys(world, tail):
    springs = tail(world)
    springs.set_strength("B2", 0)
    assert springs.strength == 0.5
    run(world, 5)
    assert end(springs) == pytest.approx((0, 0.5, -0.5), abs=0.01)
    springs.blend = 0
    world.step()
    assert end(springs) == pytest.approx((0, 1, 0), abs=1e-5)
    springs.strength = springs.blend = 1
    run(world, 2)
    assert end(springs) == pytest.approx((0, 1, 0), abs=1e-3)


def test_branches_swing_each_in_its_own_way_and_keep_their_lengths(world, tree):
    joints = {"Body": (None, (0, 0, 0)), "Stem": ("Body", (0, 0, 1)), "Fork": ("Stem", (0, 0, 0.3))}
    joints |= {"A": ("Fork", (0.2, 0, 0.1)), "A1": ("A", (0.4, 0, 0)), "Here": ("A", (0, 0, 0))}
    joints |= {"B": ("Fork", (-0.1, 0, 0.1)), "B1": ("B", (0, 0, 0.2)), "B2": ("B1", (0, 0, 0.2))}
    actor = tree(world, joints)
    springs = SpringBones(world, actor, "Stem", wind=(0, 60, 0))
    assert set(springs.joints) == {"Stem", "Fork", "A", "B", "B1"}
    run(world, 0.2)
    for path in (["Stem", "Fork", "A", "A1"], ["Fork", "B", "B1", "B2"]):
        assert lengths(springs.visible, path) == pytest.approx(lengths(actor, path), rel=1e-5)
        assert np.diff(strays(springs, path)[:, 1]).min() > 0.01


COLLIDERS = {
    "sphere": (
        lambda s, holder: s.add_sphere(holder, 0.3, (0, 1.5, -0.5)),
        lambda p: np.linalg.norm(p - (0, 0.5, -0.5), axis=1) - 0.3,
    ),
    "capsule": (
        lambda s, holder: s.add_capsule(holder, 0.3, (-1, 1.5, -0.5), (1, 1.5, -0.5)),
        lambda p: np.linalg.norm(p[:, 1:] - (0.5, -0.5), axis=1) - 0.3,
    ),
    "plane": (
        lambda s, holder: s.add_plane(holder, (0, 3, 4), (0, 1, -0.2)),
        lambda p: (p - (0, 0, -0.2)) @ (0, 0.6, 0.8),
    ),
}


@pytest.mark.sweep(1)
@pytest.mark.parametrize("holder", ["joint", "node"])
@pytest.mark.parametrize("kind", COLLIDERS)
def test_it_keeps_out_of_colliders(world, tail, kind, holder):
    springs, (add, gaps) = tail(world, 8, radius=0.05, max_angle=170), COLLIDERS[kind]
    add(springs, "Body" if holder == "joint" else marker(world, (0, -1, 0)))
    springs.strength = 0
    names = [*springs.joints[1:], "End"]

    def least_gap():
        joints = places(springs.visible, names)
        return gaps(np.linspace(joints[:-1], joints[1:], 40).reshape(-1, 3)).min()

    assert run(world, 1.5, least_gap).min() == pytest.approx(0.05, abs=1e-3)


@pytest.mark.parametrize(("speed", "fps"), [(0.5, 60), (5, 30), (40, 60)])
@pytest.mark.parametrize("between", [0, 0.15, 0.3, 0.6, 0.85])
def test_a_thin_fast_bar_pushes_a_chain_wherever_it_meets_it(world, speed, fps, between):
    actor = world.sync(load_actor(model_path("hero.glb")))
    actor.reparent_to(world.root)
    actor.pose("idle", 0)
    scarf = SpringBones(world, actor, "Scarf", body=False)
    upper, lower = places(actor, ["Scarf.3", "Scarf.4"])
    way = np.cross((1, 0, 0), lower - upper) / np.linalg.norm(lower - upper)
    bar, pushed = marker(world), []
    scarf.add_capsule(bar, 0.01, (-0.5, 0, 0), (0.5, 0, 0))
    for frame in range(round(0.4 / speed * fps) + 4):
        travel = min(frame * speed / fps - 0.25, 0.15)
        bar.set_pos(*upper + (lower - upper) * between + way * travel)
        world.advance(1 / fps)
        pushed.append((places(scarf.visible, ["Scarf.4"])[0] - lower) @ way)
    assert max(pushed) > 0.15


@pytest.mark.sweep(1)
@pytest.mark.parametrize("kind", ["box", "mesh"])
def test_it_lies_on_the_floor_sleeps_and_falls_when_that_goes(world, tail, kind):
    if kind == "box":
        ground = floor(world, -0.3)
    else:
        sheet = mesh([(-9, -9, -0.3), (9, -9, -0.3), (0, 9, -0.3)], [(0, 1, 2)])
        sheet.reparent_to(world.root)
        ground = world.add_body(sheet, mass=0, shape="mesh")
    springs = tail(world, radius=0.02)
    springs.strength = 0
    lowest = run(world, 6, lambda: places(springs.visible, ["B1", "B2", "B3", "End"])[:, 2].min())
    assert lowest.min() == pytest.approx(-0.28, abs=1e-3)
    assert springs.asleep
    world.remove_body(ground)
    run(world, 1)
    assert end(springs)[2] < -0.9


def test_by_default_it_keeps_out_of_its_own_body(world, shared_gltf):
    nearest = {}
    for body in (True, False):
        fox = load_actor(shared_gltf / "khronos" / "Fox.glb")
        fox.set_scale(0.01)
        hip, neck, root = places(fox, ["b_Hip_01", "b_Neck_04", TAIL[0]])
        wind = (neck - root) * 3000
        springs = SpringBones(world, fox, TAIL[0], wind=wind, max_angle=170, body=body)
        run(world, 1)
        line, offsets = (
            (neck - hip) / np.linalg.norm(neck - hip),
            places(springs.visible, TAIL[2:]) - hip,
        )
        nearest[body] = np.linalg.norm(np.cross(offsets, line))
    assert nearest[True] > nearest[False] + 0.04


def astronaut(world):
    actor = world.sync(load_actor(model_path("astronaut.glb")))
    actor.reparent_to(world.root)
    actor.loop("Walk")
    return actor


@pytest.mark.sweep(1)
@pytest.mark.parametrize("ragdoll_first", [True, False])
def test_it_stacks_on_a_ragdoll_and_either_may_go_first(world, ragdoll_first):
    floor(world)
    actor, names = astronaut(world), ["Chest", "Antenna", "Antenna.1", "Antenna.2", "Antenna.3"]
    if ragdoll_first:
        springs = SpringBones(world, ragdoll := Ragdoll(world, actor), "Antenna")
    else:
        springs, ragdoll = SpringBones(world, actor, "Antenna"), Ragdoll(world, actor)
    assert springs.visible is ragdoll.visible
    ragdoll.strength, keyed, bends = 0, lengths(actor, names), []
    for _ in range(90):
        world.advance(1 / 60)
        points = places(springs.visible, names)
        bends.append(np.linalg.norm(points[-1] - points[0]))
        assert lengths(springs.visible, names) == pytest.approx(keyed, rel=1e-3)
    assert np.ptp(bends) > 0.01
    assert points[0, 2] < 0.5
    assert points[:, 2].min() > -1e-3
    stack = world._impl.shared(Posing).stack_of(actor)
    shown = stack.shown[3][:, list(map(stack.skeleton.index, names))].T
    assert shown == pytest.approx(points, abs=1e-5)
    first, second = (ragdoll, springs) if ragdoll_first else (springs, ragdoll)
    first.remove()
    world.advance(1 / 60)
    assert actor.is_hidden()
    second.remove()
    assert not actor.is_hidden()
    assert springs.visible.is_empty()


def test_no_neighbour_and_no_dropped_cache_changes_its_motion(tail):
    def motion(disturbed):
        with World() as world:
            floor(world, -0.1)
            springs, seen = tail(world, gravity=3), []
            for frame in range(60):
                springs.actor.set_x(flick(frame / 50))
                if disturbed and frame % 10 == 3:
                    other = tail(world, 7, wind=(9, 0, 0))
                elif disturbed and frame % 10 == 8:
                    other.remove()
                    world._impl.drop_caches()
                world.advance(1 / 50)
                seen.append(end(springs))
            return np.array(seen)

    assert motion(True) == pytest.approx(motion(False), abs=1e-6)


def test_an_egg_actors_head_lags_behind_its_clip(world):
    actor = world.sync(panda())
    actor.set_scale(0.005)
    actor.loop("walk")
    springs = SpringBones(world, actor, "Bone_neck", frequency=1)
    stray = run(world, 1, lambda: np.abs(strays(springs, springs.joints)).max())
    assert 0.005 < stray.max() < 0.5
    assert np.abs(strays(springs, ["Bone_lf_foot"])).max() < 1e-4


def test_a_broken_or_removed_actor_does_no_harm(world, tail):
    springs, other = tail(world), tail(world, gravity=1)
    springs.actor.set_scale(1e-20)
    run(world, 0.1)
    springs.actor.set_scale(1)
    run(world, 2)
    assert end(springs) == pytest.approx((0, 1, 0), abs=1e-3)
    springs.actor.cleanup()
    run(world, 0.1)
    assert springs.visible.is_empty()
    assert end(other)[2] < -0.01
    springs.remove()


def test_mistakes_are_named_and_leave_nothing_behind(world, tail, tmp_path):
    actor = load_actor(chain_file(tmp_path / "chain.glb"))
    for arguments, settings, message in [
        ((actor, "Midle"), {}, "no joint named 'Midle'.*'Middle'"),
        ((actor,), {}, "name the root of at least one chain"),
        ((actor, "Top"), {"frequency": 0}, "frequency must be"),
        ((actor, "Top"), {"wind": (1, 2)}, "wind must be 3"),
        ((NodePath("crate"), "Top"), {}, "'crate' is not an Actor"),
        (("fox", "Top"), {}, "must be an Actor"),
    ]:
        with pytest.raises(FollowRigError, match=message):
            SpringBones(world, *arguments, **settings)
        assert not actor.is_hidden()
    springs = tail(world)
    with pytest.raises(FollowRigError, match="'B2' is a spring bone already"):
        SpringBones(world, springs.actor, "B2")
    with pytest.raises(FollowRigError, match="max_angle must be"):
        springs.max_angle = 200
    with pytest.raises(FollowRigError, match="at or below 'End'"):
        springs.set_strength("End", 0)


def test_a_snapshot_takes_it_back_in_mid_swing():
    def build(world):
        floor(world)
        return SpringBones(world, astronaut(world), "Antenna", damping_ratio=0.1)

    def play(world, springs):
        for frame in range(12):
            springs.actor.set_x(springs.actor, 0.03 * (frame % 5))
            springs.frequency += 0.1
            world.advance(1 / 50)
            yield places(springs.visible, ["Antenna.3"]).tolist()

    with World() as world, World() as fresh:
        springs, twin = build(world), build(fresh)
        list(play(world, springs))
        snapshot, state = world.snapshot(), state_of(world)
        wanted = list(play(world, springs))
        world.restore(snapshot)
        assert differences(state_of(world), state) == []
        fresh.restore(Snapshot.from_bytes(snapshot.to_bytes()))
        assert list(play(world, springs)) == list(play(fresh, twin)) == wanted
