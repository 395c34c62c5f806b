"""Worlds for characters to run and swing in."""

import math

import pytest
from support.scenes import box, box_mesh

from followrig import GrapplePlayer, GrappleSettings

RATES = pytest.mark.parametrize("rate", [60, 120, 240])


def block(world, at, size, hpr=(0, 0, 0), shape="box", mass=0):
    model = box_mesh(size)
    model.reparent_to(world.root)
    model.set_pos_hpr(at, hpr)
    return world.add_body(model, mass=mass, shape=shape)


def ramp(world, degrees, x=2.0, length=20.0, shape="box"):
    """Rises along +X from (x, 0, 0)."""
    c, s = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    centre = (x + c * length / 2 + s / 2, 0, s * length / 2 - c / 2)
    return block(world, centre, (length, 8, 1), (0, 0, -degrees), shape)


def ceiling(world, height=10.0):
    return box(world, (0, 0, height + 0.5), (60, 60, 1), mass=0)


def wait(world, seconds):
    """As `run`, but quicker, since it draws only a few frames. It ends on the true state."""
    steps = round(seconds * world.rate) - 1
    for first in range(0, steps, 12):
        world.advance(min(12, steps - first) / world.rate)
    world.step()


def until(world, condition, seconds=5.0):
    """Step until a condition holds, and return the seconds that it took."""
    start = world.time
    while not condition():
        assert world.time - start < seconds, "it never happened"
        world.step()
    return world.time - start


def heard(event):
    """A list that gathers the details of each firing of an event."""
    calls = []
    event.connect(lambda owner, *details: calls.append(details))
    return calls


def player_at(world, centre, *, plane=None, model=None, **settings):
    """A player with its centre at a point. The swing is unassisted unless settings say so."""
    feet = (centre[0], centre[1], centre[2] - 1)
    settings = GrappleSettings(**{"swing_assist": 0} | settings)
    return GrapplePlayer(world, feet, settings, plane=plane, model=model)


def hooked(world, centre, anchor=(0, 0, 10), velocity=(0, 0, 0), **options):
    """A player at `centre` with this velocity, at the moment that its hook takes hold."""
    player = player_at(world, centre, hook_speed=1e4, **options)
    player.velocity = velocity
    player.fire(anchor)
    world.step()
    assert player.hook_state == "attached"
    return player
