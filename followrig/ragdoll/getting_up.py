"""Lines a driver up with its fallen body, and plays the clip that gets it up."""

import math
from collections.abc import Sequence

import numpy as np
from direct.actor.Actor import Actor
from panda3d.core import AnimControl, NodePath

from followrig.base.spatial import IDENTITY, Array, compose, cross, dot, to_world, turned
from followrig.bullet.queries import is_rigid
from followrig.bullet.transfer import read_poses, to_matrix
from followrig.ragdoll.articulation import Articulation
from followrig.ragdoll.player import stand_up, turn

FIRST_STRENGTH = 0.5
"""With which a get-up clip begins: enough to bear the body, which else would be left behind."""
STEP = 0.3
"""Sizes above or below the body at which it finds ground to stand up on."""
SAME_HEIGHT = 0.02
"""Sizes. A driver whose soles are this near to the ground is at the right height."""


def face_up(ragdoll: Articulation) -> bool:
    return bool(ragdoll.front @ ragdoll.poses()[:3, :, 0] @ ragdoll.up > 0)


def _alignment(ragdoll: Articulation) -> Array:
    """(4, 3, 1) the level slide and turn that best lay the driver on the body (least squares)."""
    up, weights = ragdoll.up[:, None], ragdoll.weights
    places = np.stack([ragdoll.acted()[3], ragdoll.poses()[3]])
    centres = (places @ weights)[..., None]
    start, end = (flat - up * dot(flat, up) for flat in places - centres)
    angle = math.atan2(dot(cross(start, end), up)[0] @ weights, dot(start, end)[0] @ weights)
    move = turned(IDENTITY, up * angle)
    slide = centres[1] - to_world(centres[0], move)
    move[3] = slide - up * dot(slide, up)
    return move


def move_driver(ragdoll: Articulation) -> None:
    """A walker's capsule is with the body already, and need only turn."""
    move, character = _alignment(ragdoll), ragdoll.driver.character
    if character is None:
        move_actor(ragdoll, move)
    elif character.down:
        turn(character, move[..., 0])
    ragdoll.bind()


def line_up(ragdoll: Articulation, clips: Sequence[str]) -> str | None:
    """Lay the driver on the body, at the start of the first clip that has the same side up, or
    else of the first one. Gives that clip, or None if its walker has no room to stand."""
    parts, character = ragdoll.state.parts, ragdoll.driver.character
    if character:
        character.face(character.state.facing.forward)  # which ends any lean
    lies = face_up(ragdoll)
    clip = next((clip for clip in clips if _starts_face_up(ragdoll, clip) == lies), clips[0])
    move = _plan(ragdoll, clip)
    if character is None:
        move_actor(ragdoll, move)
    elif not stand_up(ragdoll, character, move[..., 0]):
        return None
    ragdoll.bind()
    parts.weakness[:] = 0
    parts.level[:] = np.minimum(np.maximum(parts.level, FIRST_STRENGTH), parts.strength)
    return clip


def play_clip(ragdoll: Articulation, clip: str) -> None:
    ragdoll.skeleton.actor.play(clip)
    ragdoll.state.clip = clip


def playing(ragdoll: Articulation) -> bool:
    """Whether a get-up clip is still under way. After it, any clip that it broke into goes on."""
    state, skeleton = ragdoll.state, ragdoll.skeleton
    if state.clip is not None:
        controls = skeleton.actor.getAnimControls(state.clip) if skeleton.alive else []
        if not (any(control.is_playing() for control in controls) and state.parts.strength.any()):
            resume, state.clip, state.resume = state.resume, None, None
            if resume and controls and skeleton.actor.getCurrentAnim() is None:
                _take_over(skeleton.actor, resume)
                skeleton.actor.loop(resume)
    return state.clip is not None


def _starts_face_up(ragdoll: Articulation, clip: str) -> bool:
    for control in _take_over(ragdoll.skeleton.actor, clip):
        control.pose(0)
    return bool(ragdoll.front @ ragdoll.acted()[:3, :, 0] @ ragdoll.up > 0)


def _plan(ragdoll: Articulation, clip: str) -> Array:
    """The move of the driver that has `clip` begin on the body, and end with soles on the ground.

    It leaves the driver posed at the clip's start.
    """
    controls, up = _take_over(ragdoll.skeleton.actor, clip), ragdoll.up
    for control in controls:
        control.pose(control.get_num_frames() - 1)
    standing = ragdoll.acted()
    for control in controls:
        control.pose(0)
    move = _alignment(ragdoll)
    # A body that is curled must unfold, and its hips and its middle then share the sliding.
    off = ragdoll.poses()[3, :, 0] - compose(ragdoll.acted(), move)[3, :, 0]
    move[3, :, 0] += (off - up * (off @ up)) / 2

    lying, reach = ragdoll.lowest(ragdoll.poses()), STEP * ragdoll.size
    above = compose(standing, move)[3] @ ragdoll.weights
    ground = ragdoll.ground_below(above + up * (lying + reach - above @ up), 2 * reach)
    rise = (lying if ground is None else ground) - ragdoll.lowest(standing)
    if abs(rise) > SAME_HEIGHT * ragdoll.size:
        move[3, :, 0] += up * rise
    return move


def move_actor(ragdoll: Articulation, move: Array) -> None:
    """The Actor, or the character controller that it is the model of."""
    path: NodePath = ragdoll.skeleton.actor
    if (carrier := ragdoll.driver.carrier) and not is_rigid(carrier.node()):
        path = carrier
    moved = compose(read_poses([path.get_mat(NodePath())]), move)
    path.set_mat(NodePath(), to_matrix(moved[..., 0]))


def _take_over(actor: Actor, clip: str) -> list[AnimControl]:
    """An Actor that blends its clips shows only those that are given an effect."""
    controls: list[AnimControl] = actor.getAnimControls(clip, allowAsyncBind=False)
    if any(control.get_part().get_anim_blend_flag() for control in controls):
        for other in actor.getAnimNames():
            actor.setControlEffect(other, float(other == clip))
    return controls
