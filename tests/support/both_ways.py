"""Results that the compiled twins and plain Python must agree on. Run it to save them in a file."""

import sys

import numpy as np
from panda3d.core import LMatrix4f, LVector3f, NodePath
from support.ragdolls import astronaut
from support.scenes import box, floor, marker

from followrig import (
    ClassicDrive,
    Drive,
    FloatingFollow,
    GrapplePlayer,
    Joint,
    JointTarget,
    Ragdoll,
    Walker,
    World,
)
from followrig.base import spatial, vectors
from followrig.bullet import transfer
from followrig.joints.joint import join
from followrig.joints.settings import LINEAR, Limit, Motor
from followrig.rope import tube

DRIVES = [
    Drive(),
    Drive.preset("hand"),
    Drive(max_force=30, max_torque=2),
    Drive(max_speed=1, max_acceleration=20),
    Drive(dead_zone=0.2, feed_forward=0.5),
    Drive(rotation_weights=(0, 0, 0)),
    ClassicDrive(),
]


def maths():
    random = np.random.default_rng(0)
    a, b = random.normal(size=(2, 5, 3, 40)) * 1.5
    first, second = (spatial.local_poses(random.normal(size=(5, 10, 40))) for _ in range(2))
    start, end = spatial.rigid(first), spatial.rigid(second)
    half_turns = spatial.turned(start[:, :3], a * (np.pi - 1e-3) / spatial.length(a))
    results = [spatial.dot(a, b), spatial.cross(a, b[0]), spatial.compose(first, second), start]
    results += [spatial.to_world(a, first), spatial.to_local(a, end), half_turns]
    results += [spatial.turn_between(start, half_turns), spatial.displacement(start, end)]
    move = np.stack([a, b], 1)
    results += [spatial.displaced(move), spatial.moved(start[0], move[0])]
    results += [spatial.within(first[0], end[0]), spatial.relative(end[0], first[0]).clip(-9, 9)]
    results += [tube.vertices(a[0].T, b[0, :2, :6].T, 0.1)]
    nodes = [NodePath("node") for _ in range(40)]
    transfer.write_transforms([path.node() for path in nodes], start[0])
    results += [transfer.net_poses(nodes)]
    for u, v in zip(*(map(vectors.as_vector, x[0].T) for x in (a, b)), strict=True):
        up = vectors.unit(v)
        level = vectors.capped(vectors.across(u, up), 1)
        results += [vectors.turn_toward(level, vectors.perpendicular(up), up, 0.3) / 2 - u]
    return np.concatenate([np.ravel(result) for result in results])


def followers(world):
    targets = []
    for row, drive in enumerate(DRIVES * 2):
        body, offset = box(world, (0, 4 * row, 0), (0.3, 0.5, 0.8), 2), (0, 0, 0.2 * (row >= 7))
        body.node().set_linear_damping(0.1 * (row % 2))
        targets.append(marker(world, (0.3, 4 * row, 0.2)))
        FloatingFollow(world, body, targets[-1], drive, control_point=offset)

    def move(world):
        for target in targets:
            target.set_pos_hpr(target.get_pos() + LVector3f(0.01, 0, 0), (world.time * 90, 9, 0))
        body.node().apply_central_force((0, 3, 0))

    world.before_step.connect(move)


def contacts(world):
    target = marker(world, (0, 0, 0))
    FloatingFollow(world, box(world, (0, 0, 0), (2, 2, 0.2), 10), target)
    box(world, (0.4, 0, 0.35), mass=80)
    FloatingFollow(world, box(world, (5, 0, 0)), marker(world, (5.5, 0, 0)), Drive(max_force=90))
    box(world, (5.9, 0, 0), (1, 3, 3), mass=0)
    world.before_step.connect(lambda world: target.set_z(world.time**2 / 2))


def joints(world):
    """An arm with each kind of row, a closed loop, a body with locked axes, and a chain."""
    arm, hinges = [None], []
    for x in range(4):
        arm.append(box(world, (x + 0.5, 0, 0), (1, 0.2, 0.2), 1 + x))
        ends, axis = (arm[-1], arm[-2]), (0.2 * x, 1, 0)
        hinges.append(Joint.hinge(world, *ends, pivot=(x, 0, 0), axis=axis, limits=(-40, 10)))
    hinges[0].set_motor(-0.3, max_force=900)
    hinges[1].set_spring(4000, damping=300)
    hinges[2].set_spring(5)
    hinges[3].break_force = 1e4
    bar = box(world, (0, 4, -1), (2, 0.2, 0.2))
    for x in (-1, 1):
        Joint.hinge(world, bar, pivot=(x, 4.5, 0), axis=(1, 0, 0))
    flat = box(world, (1, 8, 0))
    flat.node().set_linear_factor((1, 0, 1))
    flat.node().set_angular_factor((0, 1, 0))
    Joint.ball(world, flat, pivot=(0, 8, 0), cone=30)
    frame, bob = LMatrix4f.translate_mat(0, 12, 0), box(world, (1, 12, 0), mass=7)
    springs = [Motor(axis, stiffness=900, damping=40, per_mass=True) for axis in (3, 4, 5)]
    held = world._impl.bodies.track("bob", bob)
    join(world._impl, held, None, frame, frame, [Limit(LINEAR, 0, 0)], springs)
    chain = [None]
    for z in range(5):
        chain.append(box(world, (0, 16, -0.2 * z - 0.1), (0.05, 0.05, 0.2), 20 if z == 4 else 0.3))
        Joint.ball(world, chain[-1], chain[-2], pivot=(0, 16, -0.2 * z))
    chain[-1].node().set_linear_velocity((0.3, 0, 0))


def ragdoll(world):
    actor = world.sync(astronaut())
    actor.reparent_to(world.root)
    actor.loop("Walk")
    doll = Ragdoll(world, actor)
    doll.set_strength("UpperArm.L", 0.5)
    doll.hit("Chest", (5, 0, 0))


def carried(world):
    """A ragdoll on a walker that turns, partly blended, with a prop in its hand."""
    actor = world.sync(astronaut())
    actor.loop("Walk")
    world.bullet.set_gravity(0, 0, -0.5)
    walker = Walker(world, model=actor)
    walker.move((1, 0.3, 0))
    doll = Ragdoll(world, actor, mask=0)
    doll.blend = 0.4
    prop = box(world, (0.4, 0, 1), (0.1, 0.1, 0.3))
    prop.set_collide_mask(0)
    FloatingFollow(world, prop, JointTarget(doll.visible, "Hand.R"))


def player(world):
    floor(world)
    box(world, (4, 0, 9), mass=0)
    hero = GrapplePlayer(world)
    hero.move((1, 0.2, 0))
    hero.jump()
    hero.fire((4, 0, 8.8))
    hero.reel(1)


def motion(scene):
    with World() as world:
        scene(world)
        frames = []
        for _ in range(40):
            world.advance(1 / 50)
            paths = map(NodePath.any_path, world.bullet.get_rigid_bodies())
            frames.append(transfer.net_poses(path.find("smoothed") or path for path in paths))
    return np.array(frames)


def results():
    scenes = followers, contacts, joints, ragdoll, carried, player
    return {"maths": maths()} | {scene.__name__: motion(scene) for scene in scenes}


if __name__ == "__main__":
    np.savez(sys.argv[1], **results())
