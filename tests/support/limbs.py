"""Characters that walk over known ground, and measures of their feet. It works in any axes."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from panda3d.core import LPoint3f, LVector3f
from support.scenes import box_mesh

from followrig import Limbs, Walker, WalkerSettings, World, load_actor, model_path
from followrig.bullet.coordinates import game_axes
from followrig.bullet.transfer import read_poses
from followrig.skeleton.skeleton import Skeleton
from followrig.skeleton.skin import clouds

CAST = {  # the folder's variable, the file, its scale, and its heading to face forward
    "astronaut": (None, "astronaut.glb", 1, 180),
    "hero": (None, "hero.glb", 1, 0),
    "fox": ("FOLLOWRIG_GLTF", "khronos/Fox.glb", 0.01, 180),
    "figure": ("FOLLOWRIG_GLTF", "khronos/RiggedFigure.glb", 1, 180),
    "knight": ("FOLLOWRIG_CHARACTERS", "Knight.glb", 1, 180),
}
PACES = {  # m/s, as the clips' planted feet go
    ("astronaut", "Walk"): 1.0,
    ("hero", "run"): 6.0,
    ("fox", "Walk"): 1.1,
    ("fox", "Run"): 1.3,
    ("knight", "Walking_A"): 0.76,
    ("knight", "Running_A"): 4.5,
}


def character(world, name, clip=None, scale=1.0, sync=True):
    variable, file, own_scale, heading = CAST.get(name, (None, name, 1, 180))
    if variable and not os.environ.get(variable):
        pytest.skip(f"set {variable}")
    path = (
        Path(os.environ[variable]) / file
        if variable
        else model_path(file)
        if name in CAST
        else file
    )
    actor = load_actor(path)
    actor.reparent_to(world.root)
    actor.set_scale(own_scale * scale)
    actor.set_h(heading)
    if sync:
        world.sync(actor)
    if clip:
        actor.loop(clip)
    return actor


@dataclass(frozen=True)
class Ground:
    """Level up to `start` metres ahead, and then a slope or stairs: down, with a negative rise."""

    rise: float = 0.0
    tread: float | None = None
    """With None it is a slope, which rises so much in each metre."""
    start: float = 0.6
    length: float = 18.0

    def height(self, ahead):
        ahead = np.clip(np.asarray(ahead) - self.start, 0, self.length)
        return self.rise * (np.ceil(ahead / self.tread) if self.tread else ahead)

    def ramp(self, ahead):
        """The line through the middles of the treads."""
        if not self.tread:
            return self.height(ahead)
        return self.rise * max((ahead - self.start) / self.tread + 0.5, 0)

    def build(self, world, shape="box"):
        def slab(middle, top, length, pitch=0.0):
            model = box_mesh(np.abs(LVector3f.rfu(6 + length, length, 1)), LVector3f.down() * 0.5)
            model.reparent_to(world.root)
            model.set_pos_hpr(LPoint3f.rfu(0, middle, top), (0, pitch, 0))
            world.add_body(model, mass=0, shape=shape)

        slab(self.start - 8, 0, 16)
        if self.tread:
            for middle in self.start + np.arange(0.5, self.length / self.tread) * self.tread:
                slab(middle, self.height(middle), self.tread)
        else:
            middle, pitch = self.start + self.length / 2, np.degrees(np.arctan(self.rise))
            slab(middle, self.height(middle), self.length * np.hypot(1, self.rise), pitch)
        return self


def poses(actor):
    """(4, 3, joints) as right, forward and up."""
    return np.einsum("ijn,kj->ikn", read_poses(_skeleton(actor).read()), game_axes().basis)


def place(actor, joint):
    return poses(actor)[3, :, _skeleton(actor).index(joint)]


def _skeleton(actor):
    return vars(actor).get("_read") or vars(actor).setdefault("_read", Skeleton(actor))


class Soles:
    """Every vertex of each foot, carried by the joint that weighs most on it."""

    def __init__(self, limbs):
        skeleton = _skeleton(limbs.actor)
        now, skin, self._feet = poses(limbs.actor), clouds(skeleton), []
        self.knees = [leg.knee.joint for leg in limbs._impl.layout.legs]
        self.ankles = list(map(skeleton.index, limbs.legs))
        for foot in self.ankles:
            joints = [j for j in range(len(skin)) if foot in skeleton.ancestors(j)]
            points = [skin[j] @ game_axes().basis.T - now[3, :, j] for j in joints]
            self._feet.append(
                [
                    (j, own @ np.linalg.inv(now[:3, :, j]))
                    for j, own in zip(joints, points, strict=True)
                ]
            )

    def at(self, pose):
        return [
            np.vstack([own @ pose[:3, :, j] + pose[3, :, j] for j, own in foot])
            for foot in self._feet
        ]


@dataclass
class Walk:
    gap: float
    """Of a planted sole from the ground, in 95% of frames."""
    skating: float
    jerk: float
    """The most that an ankle's correction changed in a 60th of a second."""
    knee: float
    """The same for a knee."""
    correction: float
    stretch: float
    sunk: float
    """The deepest that any sole was in the ground, in 99% of frames on it."""


def walk(name, clip, ground, *, pace=None, seconds=3.0, fps=60, scale=1.0, walker=True, **options):
    """`options` are `shape`, `rate`, and `dress(world, limbs)` to add other features."""
    pace = (pace or PACES[name, clip]) * scale
    with World(rate=options.get("rate", 120)) as world:
        ground.build(world, options.get("shape", "box"))
        actor = character(world, name, clip, scale)
        if walker:
            sizes = {"height": 1.7 * scale, "radius": 0.3 * scale, "step_height": 0.3 * scale}
            settings = WalkerSettings(run_speed=pace, **sizes)
            player = Walker(world, LPoint3f.rfu(0, -pace / 2, 0), settings, model=actor)
            player.move(LVector3f.forward())
            while player.facing.dot(LVector3f.forward()) < 0.9999 or world.time < 0.4:
                world.advance(1 / fps)
        limbs = Limbs(world, actor)
        kept = options.get("dress", lambda *_: None)(world, limbs)  # noqa: F841
        soles, frames = Soles(limbs), []
        for frame in range(round(seconds * fps)):
            if not walker:
                ahead = pace * frame / fps
                actor.set_pos(LPoint3f.rfu(0, ahead, ground.ramp(ahead)))
            world.advance(1 / fps)
            options.get("each", lambda *_: None)(world, limbs)
            origin = game_axes().basis @ np.array(actor.get_pos(world.root))
            frames.append((poses(actor), poses(limbs.visible), origin))
        return _measure(
            frames[fps // 5 :], soles, ground, _skeleton(actor).parents, pace, fps, scale
        )


def _measure(frames, soles, ground, parents, pace, fps, scale):
    keyed, shown, origins = map(np.array, zip(*frames, strict=True))
    gaps, skating, sunk = [], [], []
    there = (origins[:, 1] > ground.start) | (ground.rise == 0)
    for foot in range(len(soles.at(keyed[0]))):
        clip = np.array([soles.at(pose)[foot] for pose in keyed]) - origins[:, None]
        real = np.array([soles.at(pose)[foot] for pose in shown])
        lowest = np.arange(len(clip) - 1), clip[:-1, :, 2].argmin(1)
        # A foot is planted while the clip has it low, and going back at about the clip's pace.
        goes_back = np.abs(np.diff(clip, axis=0)[lowest][:, 1] * fps + pace) < pace / 2
        planted = (clip[:-1][lowest][:, 2] < 0.01 * scale) & goes_back & there[:-1]
        gap = (real[..., 2] - ground.height(real[..., 1])).min(1)
        gaps += [*np.abs(gap[:-1][planted])]
        slip = np.linalg.norm(np.diff(real, axis=0)[lowest][:, :2], axis=1) * fps
        skating += [*slip[planted & np.roll(planted, -1) & np.roll(planted, 1)]]
        sunk += [*-gap[there]]
    corrections = shown[:, 3] - keyed[:, 3]
    changes = np.linalg.norm(np.diff(corrections, axis=0), axis=1) * fps / 60 / scale
    children = np.flatnonzero(np.array(parents) >= 0)
    before, after = (
        np.linalg.norm(
            own[:, 3][..., children] - own[:, 3][..., np.array(parents)[children]], axis=1
        )
        for own in (keyed, shown)
    )
    return Walk(
        gap=np.percentile(gaps, 95) / scale,
        skating=np.mean(skating) / scale,
        jerk=changes[:, soles.ankles].max(),
        knee=changes[:, soles.knees].max(),
        correction=np.linalg.norm(corrections, axis=1).max() / scale,
        stretch=(np.abs(after - before) / np.maximum(before, 0.05 * scale)).max(),
        sunk=np.percentile(sunk, 99) / scale,
    )
