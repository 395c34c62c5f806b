"""What a character's clips say of its walk: their pace, and when and where each foot comes down."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from panda3d.core import AnimControl

from followrig.base.spatial import TINY, Array, Flags
from followrig.base.vectors import ZERO, Vector, along, as_vector
from followrig.skeleton.limbs.anatomy import Anatomy
from followrig.skeleton.limbs.state import StanceState
from followrig.skeleton.skeleton import Skeleton
from followrig.skeleton.survey import Survey

LOW = 0.06
"""Of a leg's length. A sole that is higher is off the ground."""
LOOSE = 0.03
"""Likewise. A planted sole that is higher is leaving or landing, and need not be held exactly."""
SWINGING = 0.65
"""Of the body's speed over the ground. A low foot that goes along faster than this is swinging."""
CREEP = 0.2
"""Legs' lengths a second that a planted foot may move besides."""
SLIP = 2
"""Samples. A low foot that moves for up to twice as many has only slipped."""
COMMITTED = 0.12
"""Seconds before landing, from which a foot keeps to its foothold."""
RISER, HOP_RATE = 0.4, 4.0
"""Of a leg's length: a stair's height, and how far in a second a foot can be lifted for one."""
OUTLINE = np.radians([-85, -30, 30, 85])
"""From straight down, the ways in which the corners of a foot's outline lie."""


class Landing(NamedTuple):
    """When a foot next comes down, and where its ankle then is."""

    time: float
    place: Vector
    back: float
    front: float
    """How far ahead of that the sole goes, at least and at most, while it cannot be lifted over a
    stair. These and the next are shares of the leg's length."""
    roll: float
    """How far the ankle goes on, until the foot is flat."""
    rolled: float
    """And until it leaves."""
    ahead: float
    """Of the hip, as it lands."""
    stay: float
    """For how long it is down."""
    spring: float
    """The ankle's greatest speed while the sole is planted."""


class FootPose(NamedTuple):
    hip: Vector
    ankle: Vector
    outline: list[Vector]
    """Of its underside, from the ankle."""
    height: float
    """Of that over the floor."""
    roll: float | None
    """How far ahead the ankle has gone since it landed, if the sole does not slip. None in a swing.
    These two are shares of the leg's length."""


@dataclass(frozen=True, slots=True)
class ClipGait:
    """Of one clip, in a survey's terms. Time is counted in plays of the whole clip."""

    pace: Vector
    """The usual velocity of a planted foot."""
    spread: float
    """How far its speed strays from that, in a clip whose feet slip."""
    landings: list[list[list[Landing | None]]]
    """By leg, by direction of play, and by sample. None while the foot is down."""
    poses: list[list[FootPose]]
    """By leg and by sample."""


def read_gaits(measured: Survey, anatomy: Anatomy) -> dict[str, ClipGait]:
    clips = {name: measured.poses[own] for name, own in measured.clips.items()}
    return {
        name: _gait(poses, anatomy, measured.durations[name])
        for name, poses in clips.items()
        if len(poses) > 2 and anatomy.legs
    }


def _gait(poses: Array, anatomy: Anatomy, duration: float) -> ClipGait:
    up, count = anatomy.up, len(poses) - 1

    def velocity(paths: Array) -> Array:
        moves: Array = np.diff(paths, axis=0) * count
        return moves - (moves @ up)[..., None] * up

    lifts, speeds, prints, outlines = [], [], [], []
    ways = np.outer(np.sin(OUTLINE), anatomy.forward) - np.outer(np.cos(OUTLINE), up)
    for leg in anatomy.legs:
        sole = np.stack([_path(poses, anatomy, *point) for point in leg.sole], 1)
        lowest = np.arange(count), (sole[:-1] @ up).argmin(1)
        lifts.append((sole[lowest] @ up - anatomy.floor) / leg.length)
        speeds.append(velocity(sole)[lowest])
        ankle = _path(poses, anatomy, leg.last, leg.tip)
        ahead = (sole - ankle[:, None]) @ anatomy.forward / leg.length
        heights = (sole @ up - anatomy.floor) / leg.length
        leads = (ankle - poses[:, 3, :, leg.upper]) @ anatomy.forward / leg.length
        prints.append((ankle, leads, ahead, heights, -np.diff(ahead, axis=0)[lowest]))
        corners = np.take_along_axis(sole, (sole @ ways.T).argmax(1)[..., None], 1) - ankle[:, None]
        outlines.append((poses[:, 3, :, leg.upper], ankle, corners, lifts[-1]))
    low, speed = np.array(lifts) < LOW, np.array(speeds)
    pace = np.median(speed[low], axis=0) if low.any() else np.zeros(3)
    body = velocity(poses[:, 3][..., [leg.upper for leg in anatomy.legs]].mean(-1)) - pace
    travel = np.linalg.norm(body, axis=1)
    onward, stray = body / (travel[:, None] + TINY), speed - pace
    ahead = stray - onward * np.minimum((stray * onward).sum(-1, keepdims=True), 0)
    creep = CREEP * anatomy.legs[0].length * duration
    planted = low & (np.linalg.norm(ahead, axis=-1) < SWINGING * travel + creep)
    for mend in np.logical_or, np.logical_and:
        planted = mend.reduce([np.roll(planted, n, 1) for n in range(-SLIP, SLIP + 1)])
    planted &= low
    spread = np.percentile(np.linalg.norm(stray[planted], axis=-1), 75) if planted.any() else 0.0
    skids = np.where(planted, 0.0, stray @ anatomy.forward / count)
    for leg, (*_, gone), skid in zip(anatomy.legs, prints, skids, strict=True):
        gone += skid / leg.length  # A foot that is not yet planted goes on as it was keyed to.
    landings = [
        [_landings(down, *own, duration / count, way) for way in (1, -1)]
        for down, own in zip(planted, prints, strict=True)
    ]
    feet = [
        _foot_poses(down, own[-1], *outline)
        for down, own, outline in zip(planted, prints, outlines, strict=True)
    ]
    return ClipGait(as_vector(pace), float(spread), landings, feet)


def _foot_poses(
    planted: Flags, travel: Array, hips: Array, ankles: Array, corners: Array, heights: Array
) -> list[FootPose]:
    count = len(planted)
    rolls: list[float | None] = [None] * count
    for sample in (np.arange(count) + planted.argmin()) % count:
        if planted[sample]:
            last = rolls[sample - 1]
            rolls[sample] = 0.0 if last is None else last + float(travel[sample - 1])
    rows = zip(
        hips.tolist(), ankles.tolist(), corners.tolist(), heights.tolist(), rolls, strict=False
    )
    return [
        FootPose(Vector(*hip), Vector(*ankle), [Vector(*own) for own in outline], height, roll)
        for hip, ankle, outline, height, roll in rows
    ]


def _path(poses: Array, anatomy: Anatomy, joint: int, point: Array) -> Array:
    """(samples, 3) of a point that a joint carries."""
    rest = anatomy.rest[..., joint]
    path: Array = (point - rest[3]) @ rest[:3].T @ poses[:, :3, :, joint] + poses[:, 3, :, joint]
    return path


def _landings(
    planted: Flags,
    ankle: Array,
    leads: Array,
    sole: Array,
    heights: Array,
    travel: Array,
    dt: float,
    way: int,
) -> list[Landing | None]:
    """`sole` is how far ahead of the ankle its points are, and `travel` how far the ankle goes
    ahead from each sample to the next if the foot does not slip while it is planted."""
    count, flags = len(planted), planted.tolist()
    found: list[Landing | None] = [None] * count
    for start in range(count):
        if not flags[start] or flags[(start - way) % count]:
            continue
        down, early = (
            planted[(start + way * np.arange(count)) % count].argmin(),
            int(RISER / HOP_RATE / dt),
        )
        steps = np.arange(-early, down + early)
        samples = (start + way * steps) % count
        gone = np.cumsum([0, *travel[samples[:-1] - (way < 0)] * way])
        lifted = HOP_RATE * dt * np.maximum(np.maximum(-steps, steps - down), 0)
        low = heights[samples] + lifted[:, None] < RISER
        points = (sole[samples] + (gone - gone[early])[:, None])[low]
        stance = samples[early : early + down]
        flat = early + heights[stance].mean(1).argmin()
        spring = (
            np.abs(
                travel[stance]
                * (heights[np.roll(samples, -1)[early : early + down]].min(1) < LOOSE)
            ).max()
            * count
        )
        rolls = gone[[flat, early + down - 1]] - gone[early]
        sizes = np.array(
            [points.min(), points.max(), *rolls, leads[start], down / count, spring]
        ).tolist()
        for sample in range(start - way, start - way * count, -way):
            if flags[sample % count]:
                break
            when = (start - sample + sample % count + (way < 0)) / count
            found[sample % count] = Landing(when, as_vector(ankle[start]), *sizes)
    return found


class Playing:
    """Reads the gait of whatever an Actor is playing. Its values are a cache of the last `read`."""

    def __init__(self, skeleton: Skeleton, gaits: dict[str, ClipGait], hip: int) -> None:
        part = next(p for p in skeleton.parts if skeleton.joints[hip] in p.joints)
        self._bundle, number = part.bundle, part.joints.index(skeleton.joints[hip])
        self._clips: list[tuple[str, AnimControl, ClipGait]] = [
            (name, control, gait)
            for name, gait in gaits.items()
            for control in skeleton.actor.getAnimControls(name, allowAsyncBind=False)
            if control.get_part() == part.bundle and control.get_bound_joints().get_bit(number)
        ]
        self._named = {clip[0]: clip for clip in self._clips}
        self.drop_caches()

    def drop_caches(self) -> None:
        self.pace, self.spread = ZERO, 0.0
        """As in a `ClipGait`, but for each second."""
        self.gait: ClipGait | None = None
        self.phase = self.rate = 0.0
        """Of the clip that weighs most, in plays of it and plays a second."""

    def read(self, state: StanceState, dt: float) -> None:
        effect, last = self._bundle.get_control_effect, self._named.get(state.clip)
        if last and not self._bundle.anim_blend_flag and effect(last[1]):
            playing = [(1.0, last)]
        else:
            playing = [(weight, clip) for clip in self._clips if (weight := effect(clip[1]))]
        self.pace, self.spread, self.gait = ZERO, 0.0, None
        total, most = sum([weight for weight, _ in playing]), 0.0
        before, state.clip = (state.clip, state.frame), ""
        for weight, (name, control, gait) in playing:
            frames, frame = control.get_num_frames(), control.get_full_fframe()
            if name == before[0] and dt:  # The game may be posing it frame by frame.
                rate = ((frame - before[1] + frames / 2) % frames - frames / 2) / dt
            else:
                rate = control.get_frame_rate() * control.get_play_rate()
            rate /= frames - 1
            self.pace = along(self.pace, gait.pace, rate * weight / total)
            self.spread += gait.spread * abs(rate) * weight / total
            if weight > most:
                most, state.clip, state.frame = weight, name, frame
                self.gait, self.phase, self.rate = gait, frame % frames / (frames - 1), rate
