"""`followrig bake` on a part of a scene: from a time, in motion, for some nodes, with few keys."""

import numpy as np
import pytest
from support.axes import every_system, using
from support.khr import HINGE_Y, PhysicsScene
from support.programs import REPO
from support.skinning import drawn_vertices
from support.wired import Scene

from followrig import World, load_rig
from followrig.app import cli
from followrig.base.axes import BLENDER
from followrig.formats.reader import read_gltf
from followrig.formats.repack import repack


def bake(source, *options, status=0):
    output = source.with_name("out.glb")
    assert cli.main(["bake", str(source), "-o", str(output), *map(str, options)]) == status
    return output


def places(path, name, times):
    with World() as world:
        rig, found = load_rig(world, path, visuals=False), []
        for time in times:
            rig.seek(time)
            found.append(rig.target(name).matrix.get_row3(3))
        return np.array(found)


def test_the_simulation_and_the_clip_begin_at_the_start(tmp_path, capsys):
    scene = Scene()
    door = scene.box("Door", (0, 0, 1), mass=1, follow_target="self")
    scene.move(door, [40, 43], [(0, 0, 1), (3, 0, 1)])
    scene.box("Ball", (0, 5, 0), mass=1, parent=door)
    scene.add_channel(0, door, "weights", [40, 43], [0, 3])
    source = scene.save(tmp_path / "a.glb")
    output = bake(source, "--start", 41)
    baked = read_gltf(output)
    assert baked.clips[0].duration == 2
    assert places(output, "Door", (0, 1))[:, 0] == pytest.approx([1, 2], abs=1e-3)
    fallen = np.array([(1, 5, 1), (1, 5, 1 - 9.81 / 2)])
    assert places(output, "Ball", (0, 1)) == pytest.approx(fallen, abs=0.05)
    weights = baked.json["animations"][0]["samplers"][-1]["output"]
    assert baked.accessors.read(weights)[:, 0] == pytest.approx([1, 3])
    bake(source, "--start", 43, status=1)
    assert "past the clips' end" in capsys.readouterr().err


@pytest.mark.parametrize("only", [[], ["--only", "Cargo", "--only", "Top", "--only", "Lamp"]])
def test_after_a_pre_roll_a_load_is_at_the_speed_of_what_carries_it(tmp_path, only):
    scene = Scene()
    scene.floor()
    truck = scene.box("Truck", (0, 0, 1), (4, 2, 0.2), mass=2000, follow_target="self")
    scene.move(truck, [0, 2], [(0, 0, 1), (40, 0, 1)])
    scene.box("Cargo", (0, 0, 1.3), (0.4, 0.4, 0.4), mass=10)
    scene.box("Top", (0, 0, 1.7), (0.2, 0.2, 0.2), mass=2)
    scene.empty("Hook", (0, 2, 2), parent=truck)
    scene.box("Lamp", (0, 2, 2), (0.2, 0.2, 0.2), mass=1, follow_tether="Hook")
    scene.box("Bin", (0, -3, 0.5), mass=1)
    output = bake(scene.save(tmp_path / "a.glb"), "--pre-roll", 1, "--seconds", 1, *only)
    for name, speed in {"Truck": 20, "Cargo": 20, "Top": 20, "Lamp": 20, "Bin": 0}.items():
        moved = np.diff(places(output, name, (0, 1)), axis=0)[0]
        assert moved == pytest.approx((speed, 0, 0), abs=0.02), name


@pytest.mark.parametrize("pre_roll", [0, 1])
def test_a_starting_velocity_holds_from_the_first_key(tmp_path, pre_roll):
    scene = Scene()
    scene.box("Ball", (0, 0, 5), mass=1, follow_start_velocity=[1, 2, 3])
    output = bake(scene.save(tmp_path / "a.glb"), "--pre-roll", pre_roll, "--seconds", 1)
    flight = np.array([(0, 0, 5), (1, 2, 8 - 9.81 / 2)])
    assert places(output, "Ball", (0, 1)) == pytest.approx(flight, abs=0.05)


def test_what_is_not_chosen_keeps_its_keys_and_is_in_the_way(tmp_path, capsys):
    scene = Scene()
    scene.floor()
    ram = scene.box("Ram", (-2, 0, 0.6), mass=0.1, follow_target="self", follow_max_force=0.1)
    scene.move(ram, [0, 2], [(-2, 0, 0.6), (2, 0, 0.6)])
    scene.box("Crate", (0, 0, 0.5), mass=50)
    scene.box("Balloon", (0, 5, 5), mass=1, follow_tether="Ram")
    source = scene.save(tmp_path / "a.glb")
    output = bake(source, "--only", "Crate")
    assert places(output, "Ram", (0.5, 1, 2))[:, 0] == pytest.approx([-1, 0, 2], abs=1e-3)
    assert places(output, "Crate", [2])[0, 0] > 2.95
    assert places(output, "Balloon", [2])[0] == pytest.approx((0, 5, 5), abs=1e-5)
    for name, said in ("Floor", "physics does not move 'Floor'"), ("Crat", "Crate"):
        bake(source, "--only", name, status=1)
        assert said in capsys.readouterr().err


def test_a_chosen_body_hangs_by_its_joint_from_an_obstacle(tmp_path):
    scene = PhysicsScene()
    cart = scene.solid("Cart", (0, 0, 2), 0.1, motion={"mass": 1})
    scene.move(cart, [0, 1], [(0, 0, 2), (2, 0, 2)])
    bob = scene.solid("Bob", (0, 0, 1), 0.1, motion={"mass": 20})
    scene.joint("Pivot", cart, (0, 0, 0), bob, (0, 0, 1), HINGE_Y)
    output, times = bake(scene.save(tmp_path / "a.glb"), "--only", "Bob"), np.linspace(0, 1, 11)
    arms = places(output, "Bob", times) - places(output, "Cart", times)
    assert np.linalg.norm(arms, axis=1) == pytest.approx(1, abs=5e-3)
    assert arms[:, 0].min() < -0.3


def astronaut(folder, strength):
    document = read_gltf(REPO / "models/astronaut.glb")
    builder, hips = repack(document, folder / "a.glb"), document.names.index("Hips")
    extras = {"follow_ragdoll": 1, "follow_ragdoll_strength": strength}
    builder.json["nodes"][document.parents[hips]]["extras"] = extras
    builder.add_node(mesh=builder.add_box((9, 1, 9), (0, -0.5, 0)), extras={"mass": 0})
    return builder


def test_a_character_that_is_not_chosen_stands_firm(tmp_path):
    builder = astronaut(tmp_path, 0)
    extras = {"mass": 50, "follow_start_velocity": [0, 8, 0]}
    builder.add_node(
        "Ball", mesh=builder.add_box([0.3] * 3), translation=(0, 1.2, 1), extras=extras
    )
    output = bake(builder.save(tmp_path / "a.glb"), "--only", "Ball", "--seconds", 0.5)
    assert places(output, "Ball", [0.5])[0, 1] < 0
    assert places(output, "Hips", [0.5]) == pytest.approx(places(tmp_path / "a.glb", "Hips", [0.5]))


@pytest.mark.slow
def test_a_thinned_character_stays_within_the_tolerance(tmp_path, capsys):
    builder, skins, keys = astronaut(tmp_path, 0), [], []
    for bone in builder.json["skins"][0]["joints"]:  # As in Mixamo's files.
        builder.json["nodes"][bone]["scale"] = [1.0004, 0.9996, 1]
    source = builder.save(tmp_path / "a.glb")
    for tolerance in 0, 0.01:
        output = bake(source, "--seconds", 1.5, "--tolerance", tolerance)
        keys.append(sum(len(channel.times) for channel in read_gltf(output).clips[0].channels))
        with World() as world:
            rig = load_rig(world, output)
            skins.append([rig.seek(k / 60) or drawn_vertices(rig.root) for k in (19, 37, 58)])
    assert np.linalg.norm(np.subtract(*skins), axis=-1).max() < 0.01
    assert keys[1] < 0.6 * keys[0]
    assert "warning" not in capsys.readouterr().err


@every_system
def test_starting_velocities_are_along_blenders_axes_in_any_game(tmp_path, axes):
    scene = Scene()
    scene.box("Ball", mass=1, follow_start_velocity=[1, 2, 3], follow_start_spin="4 5 6")
    with using(axes), World() as world:
        node = load_rig(world, scene.save(tmp_path / "a.glb")).body("Ball").node()
        assert tuple(node.linear_velocity) == pytest.approx(BLENDER.to(axes).vector((1, 2, 3)))
        assert tuple(node.angular_velocity) == pytest.approx(BLENDER.to(axes).spin((4, 5, 6)))


def test_a_ragdoll_that_is_parented_to_a_body_rides_on_it_and_falls(tmp_path):
    builder, extras = astronaut(tmp_path, 0), {"mass": 900, "follow_start_velocity": [5, 0, 0]}
    nodes, roots = builder.json["nodes"], builder.json["scenes"][0]["nodes"]
    nodes[-1]["extras"]["friction"], nodes[-1]["translation"] = 0, [0, -0.2, 0]
    riders, roots[:] = roots[:-1], roots[-1:]
    sled = builder.add_node("Sled", mesh=builder.add_box((4, 0.2, 4), (0, -0.1, 0)), extras=extras)
    nodes[sled]["children"] = riders
    output = bake(builder.save(tmp_path / "a.glb"), "--pre-roll", 0.02, "--seconds", 0.7)
    start, end = places(output, "Hips", (0, 0.7))
    assert end[0] == pytest.approx(3.5, abs=0.3)
    assert end[2] < start[2] - 0.2


@pytest.mark.slow
def test_a_ragdoll_that_is_shoved_is_baked_stumbling(tmp_path):
    document = read_gltf(REPO / "models/astronaut.glb")
    builder = repack(document, tmp_path / "a.glb")
    armature = int(document.parents[document.names.index("Hips")])
    builder.json["nodes"][armature]["extras"] = {"follow_ragdoll": 1}
    builder.add_node(mesh=builder.add_box((19, 1, 19), (0, -0.5, 0)), extras={"mass": 0})
    extras = {"mass": 30, "follow_target": "self"}
    ram = builder.add_node("Ram", mesh=builder.add_box((0.3, 0.3, 0.3)), extras=extras)
    path = [(0, 1.2, -1), (0, 1.2, -0.1), (0, 1.2, -1), (0, 1.2, -1)]
    builder.add_channel(builder.add_clip(), ram, "translation", [0, 0.4, 0.8, 3], path)
    output = bake(builder.save(tmp_path / "a.glb"), "--fps", 10)
    hips = places(output, "Hips", np.linspace(0, 3, 16))
    assert hips[:, 2].min() > 0.6
    assert hips[-1, 1] < -0.3
    assert hips[-1] == pytest.approx([*hips[-2, :2], 0.88], abs=0.02)
