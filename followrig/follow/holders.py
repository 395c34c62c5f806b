"""Followers that have a holder, whose motor takes them along with every change of its velocity.

Their `base` is the holder's velocity as Bullet last left it. That is how the holder really moved,
whatever a walker or the game has set since.
"""

import math
from collections.abc import Container, Iterator

from panda3d.core import LVector3f

from followrig.base.poses import rows_of
from followrig.base.vectors import Vector, as_vector, cross
from followrig.bullet.bodies import Body
from followrig.bullet.reading import position_of, spin_of, velocity_of
from followrig.follow.drive import Drive
from followrig.follow.follower import Follower
from followrig.follow.table import Table


def take_hold(table: Table, followers: Container[Follower]) -> None:
    """For those that have just joined the table."""
    for place, follower, holder in _held(table):
        if follower in followers:
            table.rows.base[..., place] = rows_of(_velocity_at(follower, holder))


def pass_on_changes(table: Table) -> None:
    """Just before Bullet's step, share what was added to each holder's velocity with its load.

    A motor is bounded so as not to crush what is in its way, and alone it would lose its load in a
    jump. A drive with a limit of its own is meant to.
    """
    for place, follower, holder in _held(table):
        drive = follower.drive
        if isinstance(drive, Drive) and min(drive.max_force, drive.max_acceleration) == math.inf:
            change = _velocity_at(follower, holder)[0] - as_vector(table.rows.base[0, :, place])
            if not change.any():
                continue
            mass = 1 / (follower.body.node.get_inv_mass() + holder.node.get_inv_mass())
            x, y, z = table.rows.gain[0, :, place].tolist()
            impulse = LVector3f(change.x * x, change.y * y, change.z * z) * mass
            follower.body.node.apply_central_impulse(impulse)
            holder.node.apply_central_impulse(-impulse)


def note_changes(table: Table) -> None:
    """After Bullet's step: tell the law that the holder's change was no blow."""
    rows = table.rows
    for place, follower, holder in _held(table):
        now = rows_of(_velocity_at(follower, holder))
        change, rows.base[..., place] = now - rows.base[..., place], now
        rows.fed[..., place] += change * rows.driven[..., place]
        rows.expected[..., place] += change


def _held(table: Table) -> Iterator[tuple[int, Follower, Body]]:
    for place in table.held:
        follower = table.followers[place]
        if follower.holder and follower.holder.dynamic and follower in table.places:
            yield place, follower, follower.holder


def _velocity_at(follower: Follower, holder: Body) -> tuple[Vector, Vector]:
    """The holder's velocity at the centre of the follower's body, and its spin."""
    arm, spin = position_of(follower.body.node) - position_of(holder.node), spin_of(holder.node)
    return velocity_of(holder.node) + cross(spin, arm), spin
