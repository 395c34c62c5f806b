"""A ragdoll and the walker that carries it, as one: the capsule leads until the body is knocked
down, and then goes with it."""

import numpy as np

from followrig.base.spatial import Array
from followrig.base.vectors import Vector, as_vector
from followrig.bullet.transfer import read_velocities, write_velocities
from followrig.character.character import Character
from followrig.ragdoll.articulation import Articulation
from followrig.ragdoll.muscles import mean_pin
from followrig.ragdoll.state import WEAK

HEALED = 0.1
"""The mean weakness below which a player that was knocked down gets up by itself."""


def hand_over(ragdoll: Articulation, character: Character) -> None:
    """Before a step: pass the lead from the capsule to the body, or back."""
    state, weights = ragdoll.state, ragdoll.weights
    parts, down = state.parts, bool(state.parts.down[0])
    pin = mean_pin(parts.strength, parts.weakness, weights)
    if character.down:
        healed = pin > WEAK and parts.weakness @ weights < HEALED
        if healed and not (state.resting or state.stumble):
            character.take_control(velocity_of(ragdoll))
    elif pin == 0:
        # With no strength it cannot have kept up, even with a launch made in this very frame.
        velocities = read_velocities(ragdoll.nodes)
        velocities[0] += (np.array(character.give_way()) - velocities[0] @ weights)[:, None]
        write_velocities(ragdoll.nodes, velocities)
        ragdoll.set_down(True)
    elif down and (pin < WEAK or state.resting):
        character.give_way()
    character.state.rising = down and not character.down
    character.state.stumbling = state.stumbling
    character.pose()


def bring_capsule(ragdoll: Articulation, character: Character) -> None:
    """Put the capsule where the body would stand: on the ground, or in flight around its middle."""
    poses, up, weights = ragdoll.poses(), ragdoll.up, ragdoll.weights
    centre, stature = poses[3] @ weights, character.capsule.stature
    soles = ragdoll.ground_below(centre, stature)
    if soles is None:
        soles = ragdoll.lowest(poses) if ragdoll.state.parts.depth.any() else centre @ up - stature
    character.go_with(as_vector(centre + up * (soles - centre @ up)), velocity_of(ragdoll))


def stand_up(ragdoll: Articulation, character: Character, move: Array) -> bool:
    """Have the capsule take over, with the slide and turn `move` (4, 3), if there is room."""
    capsule, velocity = character.capsule, velocity_of(ragdoll)
    if not character.down:
        character.give_way()
    beside = capsule.feet
    for feet in (as_vector(np.array(beside) @ move[:3] + move[3]), beside):
        character.go_with(feet, velocity)
        if character.take_control(velocity):
            turn(character, move)
            character.state.rising = True
            return True
    return False


def velocity_of(ragdoll: Articulation) -> Vector:
    return as_vector(read_velocities(ragdoll.nodes)[0] @ ragdoll.weights)


def turn(character: Character, move: Array) -> None:
    character.face(as_vector(np.array(character.state.facing.forward) @ move[:3]))
