"""Nothing that a follower is, presses or throws passes through anything."""

import math

import numpy as np
import pytest
from support.rates import assert_rate, seed_counts
from support.scenes import box, box_mesh, floor, marker, position, run, velocity

from followrig import Drive, FloatingFollow, World


def ease(share):
    share = min(max(share, 0), 1)
    return share * share * (3 - 2 * share)


def blade_at_a_post(world, drive, kind, distance, heading):
    """A 1 m blade on a hand at the origin, and a 5 cm post."""
    blade = world.add_body(box_mesh((1, 0.02, 0.06), centre=(0.5, 0, 0)), mass=1.5)
    place = distance * np.array([math.cos(heading), math.sin(heading), 0])
    world.add_body(box_mesh((0.05, 0.05, 2), place), mass=0, shape=kind)
    return FloatingFollow(world, blade, marker(world), drive), place


def swing(world, follower, fps, each):
    world.on_step.connect(lambda _: each())
    for frame in range(fps):
        follower.target.set_h(130 * ease((frame / fps - 0.1) / 0.15))
        world.advance(1 / fps)


@pytest.mark.sweep(1)
@seed_counts(6, 40)
@pytest.mark.parametrize("kind", ["box", "mesh"])
@pytest.mark.parametrize(("rate", "drive"), [(120, Drive()), (60, Drive.preset("hand"))])
def test_a_swung_blade_never_crosses_a_post(rate, drive, kind, count):
    def strike(random):
        seen = []
        with World(rate=rate) as world:
            where = random.uniform(0.4, 0.9), random.uniform(0.7, 1.6)
            follower, post = blade_at_a_post(world, drive, kind, *where)

            def look():
                along, to_post = (
                    follower.body.get_quat().get_right(),
                    post - position(follower.body),
                )
                seen.append((np.dot(along, to_post), np.cross(along, to_post)[2]))

            swing(world, follower, 144, look)
        x, y = np.array(seen).T
        crossed = np.flatnonzero((y[:-1] > 0) & (y[1:] <= 0))
        # It may be levered round the post by its tip, but not through it.
        assert (np.maximum(abs(x[crossed]), abs(x[crossed + 1])) > 0.5).all()
        assert np.abs(y).min() < 0.05

    assert_rate(strike, count)


@pytest.mark.sweep(1)
@seed_counts(6, 60)
@pytest.mark.parametrize("rate", [60, 120])
def test_a_blade_that_has_struck_a_mesh_post_can_be_drawn_back(rate, count):
    def strike(random):
        distance, heading, twist = random.uniform((0.4, 0.7, 0), (0.9, 1.6, 90))
        with World(rate=rate) as world:
            size = (1, random.choice([0.01, 0.02, 0.04]), 0.06)
            blade = world.add_body(box_mesh(size, centre=(0.5, 0, 0)), mass=1.5)
            post = box_mesh((0.05, 0.05, 2))
            post.set_pos_hpr(
                distance * math.cos(heading), distance * math.sin(heading), 0, twist, 0, 0
            )
            world.add_body(post, mass=0, shape="mesh")
            follower = FloatingFollow(world, blade, marker(world), Drive.preset("hand"))
            for frame in range(150):
                time = frame / 60
                follower.target.set_h(130 * (ease((time - 0.1) / 0.15) - ease((time - 1) / 0.4)))
                world.advance(1 / 60)
            assert follower.error < 0.001
            assert abs(follower.body.get_h()) < 1

    assert_rate(strike, count)


@pytest.mark.sweep(5)
@pytest.mark.parametrize("rate", [60, 120])
@pytest.mark.parametrize("fps", [30, 144])
@pytest.mark.parametrize("heading", [0.6, 1.1, 1.5])
def test_a_hand_keeps_its_grip_on_a_blocked_blade(rate, fps, heading):
    with World(rate=rate) as world:
        follower, _ = blade_at_a_post(world, Drive.preset("hand"), "box", 0.5, heading)
        errors = []
        swing(world, follower, fps, lambda: errors.append(follower.error))
        assert max(errors) < 0.1
        assert follower.blocked


@pytest.mark.parametrize("fps", [30, 60, 144])
@pytest.mark.parametrize("carrier", ["node", "holder"])
def test_a_flick_is_motion_to_a_hand(world, fps, carrier):
    camera, prop = marker(world), box(world, (0, 2, 0), mass=2)
    hold = camera.attach_new_node("hold")
    hold.set_y(2)
    holder = box(world, mass=1e4) if carrier == "holder" else None
    world.gravity = (0, 0, 0)
    follower = FloatingFollow(world, prop, hold, Drive.preset("hand"), holder=holder)
    for frame in range(-10, fps // 2):
        camera.set_h(60 * ease(frame / fps / 0.15))
        world.advance(1 / fps)
        assert follower.error < 0.05


@pytest.mark.sweep(5)
@pytest.mark.parametrize("rate", [60, 120])
@pytest.mark.parametrize(("thickness", "speed"), [(0.02, 3), (0.04, 10), (0.1, 15), (0.02, 40)])
def test_two_thin_followers_never_swap_sides(rate, thickness, speed):
    for start in (1, 1.013, 1.06):
        with World(rate=rate) as world:
            plates = [box(world, (side * start, 0, 0), (thickness, 1, 1), 10) for side in (-1, 1)]
            drive = Drive(jump_speed=math.inf)
            targets = [
                FloatingFollow(world, p, marker(world, p.get_pos()), drive).target for p in plates
            ]
            while world.time < start / speed + 0.4:
                for side, target in zip((-1, 1), targets, strict=True):
                    target.set_x(side * max(start - speed * world.time, -1))
                world.step()
                assert plates[0].get_x() < plates[1].get_x()


@pytest.mark.sweep(3)
@pytest.mark.parametrize("rate", [60, 120])
@pytest.mark.parametrize("wall", ["box", "mesh"])
@pytest.mark.parametrize(("speed", "gap"), [(30, 0.1), (30, 3), (1.5, 0.1)])
def test_what_a_follower_throws_or_presses_stays_on_its_side_of_a_wall(rate, wall, speed, gap):
    with World(rate=rate) as world:
        floor(world)
        world.add_body(box_mesh((0.01, 40, 40), (2 + gap, 0.3, 0)), mass=0, shape=wall)
        crate = box(world, (1.9, 0, 0.1), (0.2, 0.2, 0.2), mass=1)
        pusher = box(world, (0.8, 0, 0.51), (1, 2, 1), mass=50)
        drive = Drive(jump_speed=math.inf, max_force=1000 if speed < 2 else math.inf)
        target = FloatingFollow(world, pusher, marker(world, pusher.get_pos()), drive).target
        world.before_step.connect(lambda _: target.set_x(min(0.8 + speed * world.time, 2.5)))
        assert run(world, 2, crate.get_x).max() < 2 + gap
        assert position(crate)[2] > 0


@pytest.mark.parametrize("speed", [2, 10, 20, 45])
@pytest.mark.parametrize("bounce", [0, 1])
def test_a_hit_passes_on_its_whole_momentum_however_fast(speed, bounce):
    with World(gravity=(0, 0, 0)) as world:
        blade = box(world, size=(0.04, 0.8, 0.8), mass=3)
        struck = box(world, (2.03, 0, 0), (0.1, 0.5, 0.5), mass=6)
        for body in (blade, struck):
            body.node().set_restitution(bounce)
        target = FloatingFollow(world, blade, marker(world), Drive(jump_speed=math.inf)).target
        while not velocity(struck).any():
            target.set_x(target.get_x() + speed * world.step_size)
            world.step()
        assert velocity(struck)[0] == pytest.approx((1 + bounce) * speed * 3 / 9, rel=0.15)
