"""Measures an Actor: the poses that it takes, and the vertices on each joint."""

import hashlib
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar, cast

import numpy as np
from panda3d.core import (
    AnimControl,
    GeomNode,
    NodePath,
)

from followrig.base.axes import BLENDER
from followrig.base.errors import FollowRigError
from followrig.base.spatial import Array, rigid, to_matrices, within
from followrig.bullet.coordinates import game_axes
from followrig.bullet.transfer import read_poses, to_matrix
from followrig.skeleton.skeleton import Skeleton
from followrig.skeleton.skin import clouds, meshes

SAMPLES_PER_SECOND = 60
MAX_SAMPLES = 4000
"""Over all clips. Longer ones are sampled more thinly."""

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Survey:
    """In the model's units and Blender's axes, with the Actor at the origin and unturned."""

    names: list[str]
    parents: list[int]
    poses: Array
    """(samples, 4, 3, joints), rigid: the rest pose, then the clips."""
    clouds: list[Array]
    """Each joint's vertices at rest, (count, 3). With no mesh they are all empty."""
    clips: dict[str, slice]
    """Each clip's samples, which are evenly spaced from its first frame to its last."""
    durations: dict[str, float]


def surveyed(skeleton: Skeleton, read: Callable[[Survey, Any], T], choices: Hashable) -> T:
    """`read(survey, choices)`, which is done once for all Actors that are alike."""
    likeness = fingerprint(skeleton)
    kept = [] if likeness is None else _slot(likeness, read, choices)
    if not kept:
        kept.append(read(survey(skeleton), choices))
    return cast(T, kept[0])


@lru_cache(maxsize=32)
def _slot(*key: Hashable) -> list[Any]:
    """Holds a result without keeping the Actor that it came from alive."""
    return []


def scale_of(skeleton: Skeleton) -> float:
    """Metres for each of the model's units."""
    axes = np.array(skeleton.parts[0].character.get_mat(NodePath()), float)
    scale = float(np.cbrt(abs(np.linalg.det(axes[:3, :3])))) if np.isfinite(axes).all() else 0.0
    if not scale > 0:
        raise FollowRigError(f"the Actor's transform is flat or not finite: {axes[:, :3].tolist()}")
    return scale


def present_pose(skeleton: Skeleton) -> Array:
    """(4, 3, joints), as a survey has its poses."""
    pose = within(read_poses(skeleton.read()), rigid(_placement(skeleton)))
    pose[3] /= scale_of(skeleton)
    return _in_survey_terms(skeleton, pose[None]).squeeze(0)


def fingerprint(skeleton: Skeleton) -> Hashable | None:
    """Equal for Actors whose surveys are, such as copies. None if the game controls a joint."""
    sliders = [slider for part in skeleton.parts for slider in part.sliders]
    if any(joint.get_forced_channel() for joint in (*skeleton.joints, *sliders)):
        return None
    digest = hashlib.sha256(_stretch(skeleton).tobytes())
    matrices = [joint.get_default_value() for joint in skeleton.joints]
    matrices += [part.bundle.get_root_xform() for part in skeleton.parts]
    carriers = []
    for path in meshes(skeleton):
        carriers.append(skeleton.carrier(path))
        for geom in cast(GeomNode, path.node()).get_geoms():
            for array in geom.get_vertex_data().get_arrays():
                digest.update(array.get_handle().get_data())
    exposed = {path.node() for joint in skeleton.joints for path in joint.get_net_transforms()}
    nodes = [path.node() for path in list(skeleton.actor.find_all_matches("**/*"))]
    states = tuple(node.get_transform() for node in nodes if node not in exposed)
    digest.update(read_poses(matrices).tobytes())
    digest.update(read_poses(state.get_mat() for state in states).tobytes())
    clips = tuple(control.get_anim() for own in _clips(skeleton).values() for control in own)
    return digest.digest(), clips, (*skeleton.names, *skeleton.parents, *carriers), game_axes()


def survey(skeleton: Skeleton) -> Survey:
    """Works on a copy, so the user's Actor plays on undisturbed."""
    copy = skeleton.copy_actor()
    try:
        copy.set_mat(to_matrix(_stretch(skeleton)))
        double = Skeleton(copy)
        for part in double.parts:
            part.bundle.set_anim_blend_flag(False)
            part.bundle.set_frame_blend_flag(True)
            part.bundle.clear_control_effects()
        rest = read_poses(double.read())
        vertices = list(map(game_axes().to(BLENDER).vector, clouds(double)))
        samples, clips, durations = [rest], {}, {}
        controls = _clips(double)
        for name, own in controls.items():
            start = len(samples)
            samples += _clip_poses(double, own, max(MAX_SAMPLES // len(controls), 8))
            clips[name] = slice(start, len(samples))
            durations[name] = own[0].get_num_frames() / (own[0].get_frame_rate() or 1)
    finally:
        copy.cleanup()
    poses = _in_survey_terms(skeleton, np.array(samples))
    return Survey(skeleton.names, skeleton.parents, poses, vertices, clips, durations)


def _placement(skeleton: Skeleton) -> Array:
    return read_poses([skeleton.actor.get_mat(NodePath())])


def _stretch(skeleton: Skeleton) -> Array:
    """(4, 3) what is left of the Actor's transform without its place, turn and mean scale. It is
    rounded, so that Actors which are alike get the same fit, whichever is fitted first."""
    placed = _placement(skeleton)
    return (within(placed, rigid(placed))[..., 0] / scale_of(skeleton)).round(4) + 0.0


def _in_survey_terms(skeleton: Skeleton, poses: Array) -> Array:
    if not np.isfinite(poses).all():
        joint = int(np.isfinite(poses).all((0, 1, 2)).argmin())
        raise FollowRigError(f"the joint {skeleton.names[joint]!r} has a pose that is not finite")
    matrices = game_axes().to(BLENDER).transform(to_matrices(rigid(poses)))
    return np.moveaxis(matrices[..., :3], -3, -1)


def _clips(skeleton: Skeleton) -> dict[str, list[AnimControl]]:
    actor = skeleton.actor
    clips = {n: actor.getAnimControls(n, allowAsyncBind=False) for n in actor.getAnimNames()}
    return {name: controls for name, controls in clips.items() if controls}


def _clip_poses(skeleton: Skeleton, controls: list[AnimControl], most: int) -> list[Array]:
    frames, poses = max(control.get_num_frames() for control in controls), []
    stride = max(1, int(controls[0].get_frame_rate() // SAMPLES_PER_SECOND))
    for share in np.linspace(0, 1, min(-(-(frames - 1) // stride) + 1, most)).tolist():
        for control in controls:
            control.pose(share * (control.get_num_frames() - 1))
        poses.append(read_poses(skeleton.read()))
    return poses
