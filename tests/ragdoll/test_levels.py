"""Ragdolls against the floors and walls of a level: thin, made of triangles, or leant on."""

import numpy as np
import pytest
from support.actors import panda, tick  # noqa: F401
from support.ragdolls import Trial, astronaut, ground, rms
from support.rates import assert_rate, seed_counts
from support.scenes import box, box_mesh, marker, mesh, position, run
from support.skinning import drawn_vertices

from followrig import load_actor

SCALES = {"Fox": 0.01, "RiggedFigure": 1, "panda": 0.002, "astronaut": 1}


@pytest.fixture
def stand(request, tick):  # noqa: F811
    """Makes a trial of a rig that holds the first frame of a clip, and closes the one before."""
    trials = []

    def make(name, factor=1, heading=0):
        while trials:
            trials.pop().world.close()
        if name in ("panda", "astronaut"):
            actor = panda() if name == "panda" else astronaut()
        else:
            actor = load_actor(request.getfixturevalue("shared_gltf") / "khronos" / f"{name}.glb")
        actor.set_scale(SCALES[name] * factor)
        actor.set_h(heading)
        actor.pose(max(actor.getAnimNames()), 0)
        trials.append(Trial(tick, actor))
        return trials[-1]

    yield make
    for trial in trials:
        trial.world.close()


def sheet(world, at, side, cells=1, roll=0):
    """A static square of triangles, with no thickness."""
    line = np.linspace(-side / 2, side / 2, cells + 1)
    points = [(x, y, 0) for x in line for y in line]
    corners = [x * (cells + 1) + y for x in range(cells) for y in range(cells)]
    halves = ((0, cells + 1, cells + 2), (0, cells + 2, 1))
    model = mesh(points, [np.add(corner, half) for corner in corners for half in halves])
    model.reparent_to(world.root)
    model.set_pos_hpr(at, (0, 0, roll))
    return world.add_body(model, mass=0, shape="mesh")


def centres(trial):
    return np.array([position(body) for body in trial.ragdoll.bodies.values()])


@pytest.mark.sweep(1)
@seed_counts(1, 12)
@pytest.mark.parametrize("name", SCALES)
def test_a_limp_body_stays_on_top_of_a_mesh_floor(stand, name, count):
    """Every one does. In about one fall in forty, the body has not yet come to rest."""
    clearances = []

    def fall(random):
        factor, cells = random.choice([0.25, 1]), random.choice([1, 40])
        height, trial = random.uniform(1, 10), stand(name, factor, random.uniform(0, 360))
        sheet(trial.world, (0.1, 0.2, -height), 8 * trial.size, cells)
        trial.ragdoll.strength = 0
        lowest = run(trial.world, 4, lambda: centres(trial)[:, 2].min())
        clearances.append(lowest.min() + height)
        assert trial.top_speed() < 0.2 * factor
        skin = drawn_vertices(trial.ragdoll.visible)[:, 2].min()
        assert skin == pytest.approx(-height, abs=0.015 * trial.size)

    assert_rate(fall, count, share=1.0 if count == 1 else 11 / 12)
    assert min(clearances) > 0


@seed_counts(2, 20)
def test_a_small_body_stays_on_top_of_a_thin_slab(stand, count):
    def fall(random):
        height, trial = random.uniform(0.3, 1), stand("RiggedFigure", 0.25, random.uniform(0, 360))
        slab = box_mesh((40, 40, 0.02), (0, 0, -height - 0.01))
        slab.reparent_to(trial.world.root)
        trial.world.add_body(slab, mass=0)
        trial.ragdoll.strength = 0
        assert run(trial.world, 2, lambda: centres(trial)[:, 2].min()).min() > -height

    assert_rate(fall, count)


@pytest.mark.sweep(1)
@pytest.mark.parametrize(("kind", "depth"), [("box", 0.2), ("mesh", 0.1), ("mesh", 0.5)])
@pytest.mark.parametrize("limp_at_once", [True, False])
def test_a_body_that_starts_sunk_comes_to_rest_on_top(stand, kind, depth, limp_at_once):
    trial = stand("astronaut")
    ground(trial.world, kind)
    trial.actor.set_z(-depth)
    trial.ragdoll.teleport()
    run(trial.world, 0 if limp_at_once else 0.3)
    trial.ragdoll.strength = 0
    run(trial.world, 3.5)
    assert centres(trial)[:, 2].min() > 0
    assert trial.top_speed() < 0.05


@pytest.mark.slow
def test_a_sleeping_body_falls_whichever_step_takes_its_floor_away(stand):
    trial = stand("astronaut")
    shelves = [box(trial.world, (0, 0, -0.05 - 0.3 * n), (9, 9, 0.1), mass=0) for n in range(11)]
    trial.ragdoll.strength = 0
    for number, shelf in enumerate(shelves[:-1]):
        while trial.ragdoll.bodies["Hips"].node().is_active() and trial.world.time < 40:
            trial.world.step()
        run(trial.world, number / trial.world.rate)
        height = centres(trial)[0, 2]
        trial.world.remove_body(shelf)
        run(trial.world, 0.2)
        assert centres(trial)[0, 2] < height - 0.15


@seed_counts(2, 20)
def test_a_blast_throws_no_part_through_a_corner(stand, count):
    def blast(random):
        trial = stand("astronaut", heading=random.uniform(0, 360))
        sheet(trial.world, (0, 0, -0.1), 40)
        sheet(trial.world, (1, 0, 0), 40, roll=90)
        trial.ragdoll.strength = 0
        trial.ragdoll.hit("Hips", 70 * random.uniform((20, -5, -25), (35, 5, -10)))
        path = run(trial.world, 1, lambda: centres(trial))
        assert path[..., 0].max() < 1
        assert path[..., 2].min() > -0.1

    assert_rate(blast, count)


def test_a_mesh_that_its_mask_passes_does_not_stop_it(stand):
    trial = stand("astronaut")
    sheet(trial.world, (0, 0, -3), 40).set_collide_mask(2)
    for body in trial.ragdoll.bodies.values():
        body.set_collide_mask(1)
    trial.ragdoll.strength = 0
    run(trial.world, 1.5)
    assert centres(trial)[:, 2].max() < -5


@pytest.mark.sweep(1)
@pytest.mark.parametrize("height", [0.25, 0.9, 2.5])
def test_a_body_caught_under_a_floor_gets_back_to_its_driver(stand, height):
    trial = stand("astronaut")
    sheet(trial.world, (0, 0, height), 40)
    trial.actor.set_z(height + 0.01)
    trial.ragdoll.strength = 0
    trial.run(0.1)
    trial.ragdoll.strength = 1
    trial.run(3.5)
    assert rms(trial.gaps()) < 0.015
    trial.ragdoll.strength = 0  # and it is solid again
    trial.run(1.5)
    assert centres(trial)[:, 2].min() > height


@pytest.mark.sweep(1)
@pytest.mark.parametrize("thickness", [0, 3])
def test_a_wall_holds_the_body_until_its_driver_is_clear_of_it(stand, thickness):
    trial = stand("astronaut")
    if thickness:
        box(trial.world, (1 + thickness / 2, 0, 0), (thickness, 40, 40), mass=0)
    else:
        sheet(trial.world, (1, 0, 0), 40, roll=90)
    trial.run(0.1)
    trial.actor.set_x(1 + thickness / 2)
    assert trial.run(3, lambda: centres(trial)[:, 0].max()).max() < 1
    trial.actor.set_x(2 + thickness)
    trial.run(3.5)
    assert rms(trial.gaps()) < 0.015


@pytest.mark.slow
@seed_counts(2, 20)
@pytest.mark.parametrize("name", ["RiggedFigure", "astronaut"])
def test_an_arm_rests_on_a_wall_without_jitter(stand, name, count):
    def lean(random):
        factor, depth = random.choice([1, 4]), random.choice([0.05, 0.1])
        trial = stand(name, factor)
        face = drawn_vertices(trial.actor)[:, 0].max() + 0.05 * factor
        wall = box(trial.world, (face + 0.5, 0, 0), (1, 9, 19), mass=0)
        # Bullet picks its directions of friction by the world's axes, so turn the whole scene.
        room = marker(trial.world)
        room.set_h(random.uniform(0, 360))
        wall.set_transform(room, wall.get_transform())
        trial.actor.reparent_to(room)
        trial.ragdoll.teleport()
        for x in np.linspace(0, (0.05 + depth) * factor, random.integers(30, 120)):
            trial.actor.set_x(x)
            trial.world.step()
        run(trial.world, 2.5)
        assert trial.gaps().max() * trial.size > 0.5 * depth * factor
        assert run(trial.world, 0.5, trial.top_speed).max() < 0.05 * factor
        tremble = np.ptp(run(trial.world, 0.5, lambda: centres(trial)), axis=0).max() / factor
        trembles.append(tremble)

    trembles = []
    assert_rate(lean, count)
    assert max(trembles) < 0.0015  # as the manual says
    assert np.count_nonzero(np.greater(trembles, 0.0005)) <= 1 + count / 10


@pytest.mark.sweep(1)
@seed_counts(1, 12)
@pytest.mark.parametrize("name", ["RiggedFigure", "astronaut"])
def test_a_giant_that_lands_on_its_feet_is_at_rest_in_time(stand, name, count):
    def land(random):
        trial = stand(name, 4, random.uniform(0, 360))
        box(trial.world, (0, 0, -3), (100, 100, 2), mass=0)
        trial.ragdoll.strength = 0
        run(trial.world, 4)
        assert trial.top_speed() < 0.2

    assert_rate(land, count)
