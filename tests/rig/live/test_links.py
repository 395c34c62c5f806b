"""Properties that name other nodes (tethers, ignored bodies, instances, duplicates); triggers."""

import numpy as np
import pytest
from support.axes import every_system, using
from support.khr import PhysicsScene
from support.scenes import run
from support.wired import Scene, in_file, run_for, where

from followrig import FollowRigError, FollowRigWarning, World, load_rig
from followrig.rig.plan.schema import drive_properties

pytestmark = pytest.mark.filterwarnings("error")
approx = pytest.approx


def test_another_tools_properties_keep_no_meaning(load):
    scene = Scene()
    scene.box("Crate", mass=1, trigger="alarm", ignore=True, spring=3, ragdoll="no", tether=[])
    assert load(scene).triggers == {}


@pytest.mark.parametrize("typed", ["A, B", ["A", "B"], "['A', 'B']", [{"name": "A"}, "b"]])
def test_bodies_that_ignore_each_other(world, load, typed):
    scene = Scene()
    scene.floor()
    scene.box("A", (0, 0, 0.5), mass=1), scene.box("B", (0, 0, 1.5), mass=0)
    scene.box("Ghost", (0, 0, 3), mass=1, follow_ignore=typed)
    rig = load(scene)
    run(world, 2)
    assert rig.body("Ghost").get_z() == approx(0.5, abs=0.01)


def test_ignoring_what_is_no_body_is_told(load):
    scene = Scene()
    scene.box("Paint"), scene.box("Crate", mass=1, follow_ignore="Paint")
    with pytest.warns(FollowRigWarning, match="'Crate' has follow_ignore, but 'Paint' is not a"):
        load(scene)


@pytest.mark.sweep(1)
@pytest.mark.parametrize("carried", [False, True])
@pytest.mark.parametrize("scale", [1, 2])
def test_a_load_hangs_from_a_keyed_hook(world, load, carried, scale):
    scene = Scene()
    jib = scene.box("Jib", (0, 0, 5), **({"mass": 500, "follow_target": "self"} if carried else {}))
    scene.move(jib, [0, 1], [(0, 0, 5), (1, 0, 5)])
    scene.empty("Hook", (2, 0, 0), parent=jib)
    crate = scene.box("Crate", (2, 0, 1.5), mass=20)
    scene.empty("Eye", (0, 0, 0.5), parent=crate, follow_tether="Hook")
    rig = load(scene)
    rig.root.set_pos_hpr_scale((7, 0, 0), (0, 0, 0), scale)
    rig.play()
    for time in run_for(world, 2):
        eye = rig.body("Crate").get_mat().xform_point((0, 0, 0.5 * scale))
        hook = np.array([7, 0, 0]) + np.array([2 + min(time, 1), 0, 5]) * scale
        if carried:
            hook = np.array(rig.body("Jib").get_mat().xform_point((2 * scale, 0, 0)))
        assert np.linalg.norm(hook - eye) == approx(3 * scale, abs=0.01)
    assert world.root.find("**/rope")
    rig.close()
    assert world.root.get_num_children() == 0


@pytest.mark.parametrize("on_the_hook", [False, True])
def test_a_keyed_winch(world, load, on_the_hook):
    scene = Scene()
    scene.dial("Winch", [0, 1], [3, 1], "LINEAR")
    rope = {"follow_tether": "Crate" if on_the_hook else "Hook", "follow_tether_length": "Winch"}
    scene.empty("Hook", (0, 0, 5), **(rope if on_the_hook else {}))
    scene.box("Crate", (0, 0, 2), mass=20, **({} if on_the_hook else rope))
    rig = load(scene, visuals=False)
    rig.play()
    run(world, 2)
    assert rig.body("Crate").get_z() == approx(4, abs=0.02)


def test_a_tether_needs_something_to_hold(load):
    scene = Scene()
    scene.empty("Hook"), scene.box("Crate", follow_tether="Hook")
    with pytest.raises(FollowRigError, match=r"'Crate' has a follow_tether .* no mass"):
        load(scene)


def watch(world, trigger):
    times = []
    for event in (trigger.on_entered, trigger.on_exited):
        event.connect(lambda *_: times.append(world.time))
    return times


@pytest.mark.parametrize("visuals", [False, True])
@pytest.mark.parametrize("kind", ["mesh", "empty", "khr"])
def test_a_trigger_tells_of_what_falls_through(world, load, kind, visuals):
    scene = PhysicsScene()
    scene.box("Crate", (0, 0, 4), mass=1)
    if kind == "khr":
        scene.physics(scene.empty("Zone"), trigger={"geometry": scene.geometry("sphere", radius=1)})
    elif kind == "empty":
        scene.empty("Zone", follow_trigger=True)
    else:
        scene.box("Zone", size=(2, 2, 2), follow_trigger="yes")
    rig = load(scene, visuals=visuals, physical=True)
    rig.root.set_x(9)
    times = watch(world, rig.triggers["Zone"])
    run(world, 1.5)
    assert times == approx(np.sqrt(2 * np.array([2.5, 5.5]) / 9.81), abs=0.012)
    shown = [path for path in world.root.find_all_matches("**/+GeomNode") if not path.is_hidden()]
    assert len(shown) == visuals


@pytest.mark.parametrize("carried", [False, True])
def test_a_trigger_goes_with_keys_or_with_its_body(world, load, carried):
    scene = Scene()
    scene.floor(), scene.box("Crate", (5, 0, 0.5), mass=1)
    cart = scene.box("Cart", (0, 0, 3), **({"follow_target": "self"} if carried else {}))
    scene.move(cart, [0, 1], [(0, 0, 3), (10, 0, 3)])
    scene.box("Beam", (0, 0, -1), (1, 1, 3), parent=cart, follow_trigger=1)
    rig = load(scene)
    rig.play()
    times = watch(world, rig.triggers["Beam"])
    run(world, 1)
    assert times == approx([0.4, 0.6], abs=0.012)


def test_a_triggers_filter(world, load):
    scene = PhysicsScene()
    for name, x in (("Player", -1), ("Rock", 1)):
        scene.solid(name, (x, 0, 0), motion={}, filter={"collisionSystems": [name]})
    only = scene.entry("collisionFilters", {"collideWithSystems": ["Player"]})
    zone = {"geometry": scene.geometry("sphere", radius=3), "collisionFilter": only}
    scene.physics(scene.empty("Zone"), trigger=zone)
    rig = load(scene)
    world.step()
    assert rig.triggers["Zone"].bodies == (rig.body("Player"),)


def test_each_instance_finds_its_own_nodes(world, load):
    scene, doors = Scene(), []
    for x in (0, 5, 10):
        kit = scene.empty(f"Kit{x}", (x, 0, 0)) if x else None
        scene.move(scene.empty("Hinge", parent=kit), [0, 1], [(0, 0, 0), (0, x, 1)])
        frame = scene.empty("Frame", parent=kit)
        doors.append(scene.box("Door", parent=frame, follow_target="Hinge"))
    rig = load(scene)
    rig.play()
    run(world, 1.2)
    assert [where(rig, door) for door in doors] == approx(
        np.array([(x, x, 1) for x in (0, 5, 10)]), abs=1e-3
    )


@pytest.mark.parametrize(("spare", "message"), [(True, "'Hinge.001' is nearer"), (False, "both")])
def test_a_duplicate_that_follows_the_originals_target(world, load, spare, message):
    scene = Scene()
    scene.empty("Hinge"), scene.box("Door", follow_target="Hinge")
    scene.box("Door.001", (3, 0, 0), follow_target="Hinge")
    if spare:
        scene.empty("Hinge.001", (3, 0, 0))
    with pytest.warns(FollowRigWarning, match=f"'Door.001' has follow_target = 'Hinge'.*{message}"):
        rig = load(scene)
    assert rig.followers["Door.001"].error == approx(3)


def test_a_duplicate_that_was_mended_is_not_warned_of(load):
    scene = Scene()
    for suffix, x in (("", 0), (".001", 3)):
        scene.empty(f"Hinge{suffix}", (x, 0, 0))
        scene.box(f"Door{suffix}", (x, 0.2, 0), follow_target=f"Hinge{suffix}")
    scene.empty("Hinge.002", (9, 0, 0))
    assert len(load(scene).followers) == 2


@every_system
def test_vectors_are_along_blenders_axes_in_any_game(axes, tmp_path):
    scene = Scene()
    scene.dial("Brake", [0, 0.5], [0, 1])
    scene.box("Locked", mass=1, follow_lock_position=[0, 0, 1])
    scene.box("Braked", (3, 0, 0), mass=1, follow_lock_position_z="Brake")
    loose = scene.box("Loose", (6, 0, 0), follow_target="self", follow_position_weights=[1, 1, 0])
    scene.move(loose, [0, 1], [(6, 0, 0), (6, 2, 0)])
    keyed = scene.box("Keyed", (9, 0, 0), follow_target="self")
    scene.key(keyed, "extras/follow_position_weights/2", [0, 0.5], [1, 0], "STEP")
    with using(axes), World() as world:
        rig = load_rig(world, scene.save(tmp_path / "a.glb"))
        rig.play()
        run(world, 1)
        places = [in_file(rig, name)[3, :3] for name in ("Locked", "Braked", "Loose", "Keyed")]
        expected = [(0, 0, 0), (3, -9.81 / 8, 0), (6, -9.81 / 2, -2), (9, -9.81 / 8, 0)]
        assert np.array(places) == approx(np.array(expected), abs=0.07)
        stored = drive_properties(rig.followers["Loose"].drive)
        assert stored == {"follow_position_weights": (1, 1, 0)}
