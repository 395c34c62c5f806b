"""What must hold for any rig at any size, with no set-up."""

import numpy as np
import pytest
from panda3d.core import LVector3f
from support.actors import joint_matrices, panda, tick  # noqa: F401
from support.ragdolls import Trial, astronaut, play, rms
from support.scenes import box, floor, position
from support.skinning import drawn_vertices

from followrig import Ragdoll, World, load_actor

# The clip, the usual scale, and the joints at the top and the end of one arm.
RIGS = {
    "Fox": ("Walk", 0.01, "b_LeftUpperArm_09", "b_LeftHand_011"),
    "RiggedFigure": ("animation_0", 1, "node13", "node15"),
    "panda": ("walk", 0.002, "Bone_lf_clavicle", "Bone_lf_foot"),
    "astronaut": ("Walk", 1, "UpperArm.L", "Hand.L"),
}


@pytest.fixture(params=[(rig, k) for rig in RIGS for k in (1, 0.25, 4)], ids="{0[0]}x{0[1]}".format)
def trial(request, tick):  # noqa: F811
    name, factor = request.param
    if name in ("panda", "astronaut"):
        actor = panda() if name == "panda" else astronaut()
    else:
        actor = load_actor(request.getfixturevalue("shared_gltf") / "khronos" / f"{name}.glb")
    clip, scale, *arm = RIGS[name]
    actor.set_scale(scale * factor)
    actor.setBlend(frameBlend=True)  # so that the tests read the driver between frames too
    trial = Trial(tick, actor, clip)
    trial.factor, trial.clip, trial.arm = factor, clip, arm
    with trial.world:
        yield trial


def below(joint):
    return [joint, *(other for child in joint.get_children() for other in below(child))]


@pytest.mark.sweep(1)
def test_it_walks_lies_still_when_limp_and_gets_up_again(trial):
    ragdoll, size, names = trial.ragdoll, trial.size, trial.names
    pairs = [(j.name, child.name) for j in trial.actor.getJoints() for child in j.get_children()]
    first, second = np.array([[names.index(name) for name in pair] for pair in pairs]).T

    def measure():
        shown, acted = trial.shown(), trial.acted()
        lengths = [np.linalg.norm(at[first] - at[second], axis=1) for at in (shown, acted)]
        # Bones join two parts; a joint above the root part has no length to keep.
        bones = [b in ragdoll.bodies and b != next(iter(ragdoll.bodies)) for _, b in pairs]
        stretch = np.abs(lengths[0] - lengths[1]) / np.maximum(lengths[1], 0.02 * size)
        return rms(np.linalg.norm(shown - acted, axis=1)) / size, stretch[bones].max()

    errors, stretches = trial.run(1.5, measure).T
    assert rms(errors) < 0.015
    assert stretches.max() < 0.01

    top = drawn_vertices(ragdoll.visible)[:, 2].min() - 0.3 * size
    box(trial.world, (0, 0, top - 1), (100, 100, 2), mass=0)
    ragdoll.strength = 0
    trial.run(4)
    assert trial.top_speed() < 0.2 * min(trial.factor, 1)
    assert trial.events == ["down"]
    assert trial.shown(list(ragdoll.bodies))[:, 2].min() > top
    assert drawn_vertices(ragdoll.visible)[:, 2].min() == pytest.approx(top, abs=0.01 * size)
    lying = trial.run(0.25, trial.shown)  # the driver walks on
    assert np.ptp(lying, axis=0).max() < 0.001 * size

    ragdoll.strength = 1
    rising = trial.run(2.5 * max(trial.factor, 1) ** 0.5, lambda: trial.shown(list(ragdoll.bodies)))
    hips = np.linalg.norm(np.diff(rising[:, 0], axis=0), axis=1)
    assert hips.max() < 0.03 * size  # in a frame: no snap
    assert trial.events == ["down", "up"]
    assert rms(trial.run(1.25, trial.gaps)) < 0.015


@pytest.mark.sweep(1)
def test_it_tracks_on_a_floor_at_its_soles_across_the_loop_seam(trial):
    box(trial.world, (0, 0, -1), (100, 100, 2), mass=0)
    trial.run(0.25)
    bodies = list(trial.ragdoll.bodies)
    assert rms(trial.run(1.25, lambda: trial.gaps(bodies))) < 0.015
    assert trial.events == []


@pytest.mark.sweep(1)
@pytest.mark.parametrize(("clip", "fps"), [("Walk", 60), ("Run", 30), ("Survey", 144)])
def test_the_fox_is_drawn_on_its_driver(world, shared_gltf, clip, fps):
    fox = load_actor(shared_gltf / "khronos" / "Fox.glb")
    fox.set_scale(0.01)
    world.sync(fox)
    fox.loop(clip)
    ragdoll, size = Ragdoll(world, fox), np.ptp(drawn_vertices(fox), axis=0).max()

    def gaps():
        return np.linalg.norm((joint_matrices(ragdoll.visible) - joint_matrices(fox))[:, 3], axis=1)

    assert rms(play(world, 1.2, gaps, fps)) < 0.001 * size


@pytest.mark.parametrize(
    ("impulse", "within"), [(20, 0.002), (40, 0.05)], ids=["flinch", "stumble"]
)
def test_a_synced_ragdoll_moves_alike_at_any_frame_rate(impulse, within):
    """A stumble magnifies the rounding of the clip's time."""

    def places(fps):
        with World() as world:
            floor(world)
            actor = astronaut()
            world.sync(actor)
            actor.loop("Walk")
            ragdoll = Ragdoll(world, actor)
            ragdoll.hit("Chest", (impulse, 0, 0))
            play(world, 1, fps=fps)
            return np.array([position(body) for body in ragdoll.bodies.values()])

    assert places(30) == pytest.approx(places(144), abs=within)


def test_a_standing_character_does_not_float_on_its_rounded_colliders(tick):  # noqa: F811
    trial = Trial(tick, astronaut())
    soles = drawn_vertices(trial.actor)[:, 2].min()
    box(trial.world, (0, 0, soles - 1), (100, 100, 2), mass=0)
    trial.run(1)
    assert drawn_vertices(trial.ragdoll.visible)[:, 2].min() == pytest.approx(soles, abs=0.001)


@pytest.mark.sweep(1)
def test_an_arm_stops_at_a_wall_and_the_rest_goes_on(trial):
    actor, size, (shoulder, hand) = trial.actor, trial.size, trial.arm
    frames = np.linspace(0, actor.getNumFrames(trial.clip) - 1, 30)
    path = []
    for frame in frames:
        actor.pose(trial.clip, frame)
        path.append(joint_matrices(actor, [hand])[0, 3, :3])
    apart = np.linalg.norm(np.array(path)[:, None] - path, axis=2)
    # Of the two ends of the swing, the wall takes the one that is higher or farther forward.
    start, end = sorted(divmod(apart.argmax(), 30), key=lambda i: path[i][2] - path[i][1])
    along = (path[end] - path[start]) / apart.max()
    actor.pose(trial.clip, frames[start])
    trial.ragdoll.teleport()
    actor.loop(trial.clip, restart=False)
    depth = 0.25 * apart.max()
    wall = box(
        trial.world,
        path[end] + along * (0.1 * size - depth),
        [0.1 * size, 0.2 * size, 0.15 * size],
        0,
    )
    # The margin that a real wall has. Bullet's contacts flicker when two margins sum to under 1 cm.
    wall.node().get_shape(0).set_margin(min(0.04, 0.04 * size))
    wall.look_at(wall.get_pos() + LVector3f(*along))

    arm = {joint.name for joint in below(actor.getJoints(jointName=shoulder)[0])}
    rest = [name for name in trial.names if name not in arm]
    bodies = [body.node() for name, body in trial.ragdoll.bodies.items() if name in arm]

    def measure():
        tests = [trial.world.bullet.contact_test_pair(wall.node(), body) for body in bodies]
        inside = [-c.get_manifold_point().get_distance() for t in tests for c in t.get_contacts()]
        return max(inside, default=0) / size, trial.gaps([hand])[0], rms(trial.gaps(rest))

    inside, held, others = trial.run(actor.getDuration(trial.clip), measure).T
    assert inside.max() < 0.02  # Bullet sees a contact up to a step late
    assert np.median(inside[held > held.max() / 2]) < 0.005
    assert held.max() > 0.8 * depth / size
    assert rms(others) < 0.015
    assert trial.events == []
