"""Measures an Actor for fitting: the poses that it takes, and the vertices on each joint."""

from dataclasses import dataclass
from typing import cast

import numpy as np
from panda3d.core import (
    CharacterJoint,
    GeomNode,
    GeomVertexData,
    GeomVertexReader,
    JointVertexTransform,
    NodePath,
    Thread,
    TransformBlendTable,
)

from followrig.base.errors import FollowRigError
from followrig.base.spatial import Array, Indices, rigid, to_local
from followrig.bullet.transfer import read_poses, read_vectors, to_matrix
from followrig.skeleton.skeleton import Skeleton

SAMPLES_PER_SECOND = 60
MAX_SAMPLES = 4000
"""Over all clips. Longer ones are sampled more thinly."""

SHARED_WEIGHT = 0.8
"""A vertex also counts for a joint whose weight is at least this share of the greatest."""


@dataclass(frozen=True, eq=False)
class Survey:
    """In metres, with the Actor at the origin and unturned."""

    skeleton: Skeleton
    poses: Array
    """(samples, 4, 3, joints), rigid: the rest pose, the present one, then the clips."""
    clouds: list[Array]
    """Each joint's vertices at rest, (count, 3). With no mesh they are all empty."""

    @property
    def has_clips(self) -> bool:
        return len(self.poses) > 2


def within(poses: Array, frames: Array) -> Array:
    """`poses` as seen from rigid `frames`."""
    return to_local(np.concatenate([poses[:3], poses[3:] - frames[3]]), frames)


def scale_of(skeleton: Skeleton) -> float:
    """Metres for each of the model's units."""
    axes = np.array(skeleton.parts[0].character.get_mat(NodePath()), float)
    scale = float(np.cbrt(abs(np.linalg.det(axes[:3, :3])))) if np.isfinite(axes).all() else 0.0
    if not scale > 0:
        raise FollowRigError(f"the Actor's transform is flat or not finite: {axes[:, :3].tolist()}")
    return scale


def survey(skeleton: Skeleton) -> Survey:
    """Works on a copy, so the user's Actor plays on undisturbed."""
    placed = read_poses([skeleton.actor.get_mat(NodePath())])
    frame = rigid(placed)
    present = within(read_poses(skeleton.read()), frame)
    copy = skeleton.copy_actor()
    try:
        copy.set_mat(to_matrix(within(placed, frame)[..., 0]))
        double = Skeleton(copy)
        for part in double.parts:
            part.bundle.set_anim_blend_flag(False)
            part.bundle.set_frame_blend_flag(True)
            part.bundle.clear_control_effects()
        rest = read_poses(double.read())
        clouds = _clouds(double)
        poses = np.array([rest, present, *_clip_poses(double)])
    finally:
        copy.cleanup()
    if not np.isfinite(poses).all():
        joint = int(np.isfinite(poses).all((0, 1, 2)).argmin())
        raise FollowRigError(f"the joint {skeleton.names[joint]!r} has a pose that is not finite")
    return Survey(skeleton, rigid(poses), clouds)


def _clip_poses(skeleton: Skeleton) -> list[Array]:
    actor = skeleton.actor
    clips = [actor.getAnimControls(name, allowAsyncBind=False) for name in actor.getAnimNames()]
    clips = [controls for controls in clips if controls]
    poses = []
    for controls in clips:
        frames = max(control.get_num_frames() for control in controls)
        stride = max(1, int(controls[0].get_frame_rate() // SAMPLES_PER_SECOND))
        count = min(-(-(frames - 1) // stride) + 1, max(MAX_SAMPLES // len(clips), 8))
        for share in np.linspace(0, 1, count).tolist():
            for control in controls:
                control.pose(share * (control.get_num_frames() - 1))
            poses.append(read_poses(skeleton.read()))
    return poses


def _clouds(skeleton: Skeleton) -> list[Array]:
    numbers = {joint: index for index, joint in enumerate(skeleton.joints)}
    skinned: dict[int, list[Array]] = {}
    carried: dict[int, list[Array]] = {}
    paths = {path for p in skeleton.parts for path in p.character.find_all_matches("**/+GeomNode")}
    for path in sorted(paths, key=str):
        matrix, carrier = np.array(path.get_mat(NodePath()), float), skeleton.carrier(path)
        for geom in cast(GeomNode, path.node()).get_geoms():
            data = geom.get_vertex_data()
            if not (data.get_num_rows() and data.has_column("vertex")):
                continue
            # Geoms may share one array of vertices, and use only some of it.
            rows = np.unique([r for p in geom.get_primitives() for r in p.get_vertex_list()])
            rows = rows.astype(np.intp)
            points = _positions(data)[rows] @ matrix[:3, :3] + matrix[3, :3]
            table = data.get_transform_blend_table()
            if table is not None and data.has_column("transform_blend"):
                blends = _blend_rows(data)[rows]
                for joint, own in _blends_of_joints(table, numbers).items():
                    skinned.setdefault(joint, []).append(points[np.isin(blends, own)])
            elif carrier >= 0:
                carried.setdefault(carrier, []).append(points)
    for joint, pieces in carried.items():
        above = joint
        while above >= 0 and above not in skinned:
            above = skeleton.parents[above]
        # Beside a skin, an unskinned mesh that rides on none of its joints is scenery.
        if above < 0 and skinned:
            pieces.clear()
    none = np.empty((0, 3))
    clouds = [np.vstack([none, *skinned.get(j, ()), *carried.get(j, ())]) for j in numbers.values()]
    return [np.unique(cloud[np.isfinite(cloud).all(1)], axis=0) for cloud in clouds]


def _positions(data: GeomVertexData) -> Array:
    reader = GeomVertexReader(data.animate_vertices(True, Thread.get_current_thread()), "vertex")
    return np.transpose(read_vectors(reader.get_data3() for _ in range(data.get_num_rows()))[0])


def _blend_rows(data: GeomVertexData) -> Indices:
    reader = GeomVertexReader(data, "transform_blend")
    return np.array([reader.get_data1i() for _ in range(data.get_num_rows())], np.intp)


def _blends_of_joints(
    table: TransformBlendTable, numbers: dict[CharacterJoint, int]
) -> dict[int, list[int]]:
    """For each joint, the rows of the table that it mostly moves."""
    rows: dict[int, list[int]] = {}
    for row, blend in enumerate(table.get_blends()):
        weights = [blend.get_weight(i) for i in range(blend.get_num_transforms())]
        for slot, weight in enumerate(weights):
            transform = blend.get_transform(slot)
            joint = transform.get_joint() if isinstance(transform, JointVertexTransform) else None
            if joint in numbers and weight >= SHARED_WEIGHT * max(weights):
                rows.setdefault(numbers[joint], []).append(row)
    return rows
