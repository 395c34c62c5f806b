"""Tethers in series, through links that are far lighter than their load."""

import math

import numpy as np
import pytest
from support.scenes import G, H, box, floor, position, run, velocity
from support.state import differences, state_of
from support.swings import ball, energies, exact_period, hanging, period

from followrig import Joint, Tether, World

ORIGIN, LOAD = (0, 0, 0), 100


def chain(world, link_mass, links=1, degrees=0, **lowest):
    """4 m long in all. Returns the load, and the tethers from the top down."""
    above, tethers = ORIGIN, []
    for number in range(1, links + 2):
        last = number > links
        place = hanging(4 * number / (links + 1), degrees)
        body = ball(world, place, LOAD if last else link_mass, radius=0.1)
        tethers.append(Tether(world, body, above, **(lowest if last else {})))
        above = body
    return above, tethers


def stretch(tethers):
    return max(tether.span - tether.length for tether in tethers)


@pytest.mark.sweep(1)
@pytest.mark.parametrize(("link_mass", "links"), [(0.1, 1), (1, 1), (0.001, 1), (0.1, 4)])
@pytest.mark.parametrize("rate", [120, 60])
def test_a_load_swings_on_light_links_as_on_one_rope(link_mass, links, rate):
    world = World(rate=rate)
    load, tethers = chain(world, link_mass, links, 50)
    seen = run(world, 10, lambda: [*position(load), stretch(tethers)])
    assert seen[:, 3].max() < 1e-4
    assert period(seen[:, 0], 1 / rate) == pytest.approx(exact_period(4, 50), rel=0.01)
    start = G * (4 + hanging(4, 50)[2])
    assert energies(seen[:, :3], 1 / rate) + 4 * G == pytest.approx(start, rel=2.5 / rate)


@pytest.mark.sweep(1)
@pytest.mark.parametrize("link_mass", [2, 0.05])
def test_links_that_are_tied_at_their_rims_keep_a_swing_its_energy(world, link_mass):
    above, rim = ORIGIN, np.array(hanging(0.05, 50))
    for number in (1, 2, 3):
        body = ball(world, hanging(number, 50), LOAD if number == 3 else link_mass, radius=0.06)
        Tether(world, body, above, point=tuple(-rim), anchor_point=tuple(rim * (number > 1)))
        above = body
    energy = energies(run(world, 2, lambda: position(body)), H) + 3 * G
    assert energy == pytest.approx(G * (3 + hanging(3, 50)[2]), rel=0.03)


def test_at_rest_each_rope_bears_what_hangs_below_and_the_link_keeps_its_mass(world):
    _, tethers = chain(world, 1)
    link = tethers[0].body.node()
    inertia = tuple(link.get_inertia())
    run(world, 0.3)
    assert [t.tension for t in tethers] == pytest.approx([101 * G, 100 * G], rel=1e-3)
    assert (link.get_mass(), *link.get_inertia()) == pytest.approx((1, *inertia), rel=1e-5)
    assert tuple(link.get_gravity()) == pytest.approx((0, 0, -G))


@pytest.mark.sweep(1)
@pytest.mark.parametrize("seed", range(8))
def test_a_load_that_is_dropped_on_a_light_link_gains_no_energy(seed):
    random, world = np.random.default_rng(seed), World()
    load, tethers = chain(world, 10 ** random.uniform(-2, 0.5))
    load.set_pos(*random.uniform(-0.8, 0.8, 2), random.uniform(-3.5, -2.5))
    seen = run(world, 1.5, lambda: [*position(load), stretch(tethers)])
    energy = energies(seen[:, :3], H)
    assert seen[:, 3].max() < 3e-3
    assert energy.max() < energy[0] + 0.01 * G


def test_a_winch_on_a_light_link_lifts_the_load(world):
    load, (top, _) = chain(world, 0.1)
    top.length = 1
    run(world, 1)
    assert position(load)[2] == pytest.approx(-3, abs=1e-3)


def test_a_weak_winch_on_a_light_link_holds_the_load(world):
    load, (top, _) = chain(world, 0.1)
    top.length, top.winch_force = 1, 500
    run(world, 0.5)
    assert position(load)[2] == pytest.approx(-4, abs=1e-3)


@pytest.mark.parametrize(("share", "holds"), [(1.02, True), (0.98, False)])
def test_a_rope_in_series_breaks_at_its_tension(world, share, holds):
    _, (_, lowest) = chain(world, 0.1, break_tension=share * LOAD * G)
    run(world, 0.1)
    assert lowest.attached == holds


@pytest.mark.sweep(1)
@pytest.mark.parametrize("link_mass", [0.1, 100])
def test_an_elastic_rope_on_a_link_sags_by_its_frequency(world, link_mass):
    load, _ = chain(world, link_mass, frequency=3, damping_ratio=0.7)
    run(world, 1)
    assert -4 - position(load)[2] == pytest.approx(G / (3 * math.tau) ** 2, rel=0.01)


def test_a_crate_is_towed_against_friction_through_a_light_shackle(world):
    floor(world)
    crate, shackle = box(world, (6, 0, 0.25), mass=LOAD), ball(world, (3, 0, 0.25), 0.1, 0.05)
    top, tow = Tether(world, shackle, (0, 0, 0.25), winch_speed=1), Tether(world, crate, shackle)
    top.length = 0.5
    seen = run(world, 1, lambda: [velocity(crate)[0], tow.tension, stretch([tow])])
    assert seen[60:, :2].mean(0) == pytest.approx((-1, 0.25 * LOAD * G), rel=0.05)
    assert seen[:, 2].max() < 1e-3


@pytest.mark.sweep(1)
@pytest.mark.parametrize("kind", ["ball", "hinge", "fixed"])
def test_a_light_hook_carries_a_load_that_is_joined_to_it(world, kind):
    hook, load = ball(world, hanging(3, 30), 0.5, 0.1), ball(world, hanging(4, 30), LOAD)
    where = {"pivot": hanging(3, 30)} if kind != "fixed" else {}
    joint = getattr(Joint, kind)(
        world, load, hook, **where, **({"axis": (0, 1, 0)} if kind == "hinge" else {})
    )
    tether = Tether(world, hook, ORIGIN)
    seen = run(world, 1.1, lambda: [stretch([tether]), tether.tension, joint.force])
    assert seen[:, 0].max() < 1e-3
    lowest = LOAD * G * (3 - 2 * math.cos(math.radians(30)))
    assert seen[:, 1:].max(0) == pytest.approx(lowest, rel=0.05)


def test_ropes_in_series_go_on_alike_from_a_snapshot(world):
    load, _ = chain(world, 0.1, 2, 40)
    run(world, 0.1)
    snapshot, state = world.snapshot(), state_of(world)
    first = run(world, 0.1, lambda: position(load))
    world.restore(snapshot)
    assert differences(state_of(world), state) == []
    assert run(world, 0.1, lambda: position(load)) == pytest.approx(first, abs=1e-5)
