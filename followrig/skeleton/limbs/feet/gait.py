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
SWINGING = 0.65
"""Of the body's speed over the ground. A low foot that goes along faster than this is swinging."""
CREEP = 0.2
"""Legs' lengths a second that a planted foot may move besides."""
SKIM, SKIM_TIME = 0.14, 0.08
"""A landing foot that is lower than this share of a leg's length needs clear ground, for at most
this share of the clip. Earlier than that, it is lifted over what is in its way."""
RISER = 0.4
"""Of a leg's length. What is higher on a foot passes over a stair."""


class Landing(NamedTuple):
    """When a foot next comes down, and where its ankle then is."""

    time: float
    place: Vector
    heel: float
    toe: float
    """How far ahead of that the sole goes, at least and at most, until it is lifted again. These
    are shares of the leg's length."""


@dataclass(frozen=True, slots=True)
class ClipGait:
    """Of one clip, in a survey's terms. Time is counted in plays of the whole clip."""

    pace: Vector
    """The usual velocity of a planted foot."""
    spread: float
    """How far its speed strays from that, in a clip whose feet slip."""
    landings: list[list[list[Landing | None]]]
    """By leg, by direction of play, and by sample. None while the foot is down."""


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

    lifts, speeds, prints = [], [], []
    for leg in anatomy.legs:
        sole = np.stack([_path(poses, anatomy, *point) for point in leg.sole], 1)
        lowest = np.arange(count), (sole[:-1] @ up).argmin(1)
        lifts.append((sole[lowest] @ up - anatomy.floor) / leg.length)
        speeds.append(velocity(sole)[lowest])
        ankle = _path(poses, anatomy, leg.last, leg.tip)
        ahead = (sole - ankle[:, None]) @ anatomy.forward / leg.length
        heights = sole @ up
        near = heights - heights.min(1, keepdims=True) < RISER * leg.length
        prints.append((ankle, np.where(near, ahead, np.nan), -np.diff(ahead, axis=0)[lowest]))
    low, speed = np.array(lifts) < LOW, np.array(speeds)
    pace = np.median(speed[low], axis=0) if low.any() else np.zeros(3)
    body = velocity(poses[:, 3][..., [leg.upper for leg in anatomy.legs]].mean(-1)) - pace
    travel = np.linalg.norm(body, axis=1)
    onward, stray = body / (travel[:, None] + TINY), speed - pace
    ahead = stray - onward * np.minimum((stray * onward).sum(-1, keepdims=True), 0)
    creep = CREEP * anatomy.legs[0].length * duration
    planted = low & (np.linalg.norm(ahead, axis=-1) < SWINGING * travel + creep)
    spread = np.percentile(np.linalg.norm(stray[planted], axis=-1), 75) if planted.any() else 0.0
    skids = np.where(planted, 0.0, stray @ anatomy.forward / count)
    for leg, (_, _, gone), skid in zip(anatomy.legs, prints, skids, strict=True):
        gone += skid / leg.length  # A foot that is not yet planted goes on as it was keyed to.
    landings = [
        [_landings(down, near, *own, way) for way in (1, -1)]
        for down, near, own in zip(planted, np.array(lifts) < SKIM, prints, strict=True)
    ]
    return ClipGait(as_vector(pace), float(spread), landings)


def _path(poses: Array, anatomy: Anatomy, joint: int, point: Array) -> Array:
    """(samples, 3) of a point that a joint carries."""
    rest = anatomy.rest[..., joint]
    path: Array = (point - rest[3]) @ rest[:3].T @ poses[:, :3, :, joint] + poses[:, 3, :, joint]
    return path


def _landings(
    planted: Flags, skims: Flags, ankle: Array, sole: Array, travel: Array, way: int
) -> list[Landing | None]:
    """`sole` is how far ahead of the ankle its low points are, and `travel` how far the ankle goes
    ahead from each sample to the next if the foot does not slip while it is planted."""
    count, flags = len(planted), planted.tolist()
    found: list[Landing | None] = [None] * count
    for start in range(count):
        if not flags[start] or flags[(start - way) % count]:
            continue
        onward = (start + way * np.arange(count)) % count
        # It needs room from when it skims in, until it is lifted.
        early = min(int((skims & ~planted)[onward[::-1]].argmin()), int(SKIM_TIME * count))
        stance = np.roll(onward, early)[: early + planted[onward].argmin() + 1]
        gone = np.cumsum([0, *travel[stance[:-1] - (way < 0)] * way])
        swept = sole[stance] + (gone - gone[early])[:, None]
        place, heel, toe = as_vector(ankle[start]), np.nanmin(swept), np.nanmax(swept)
        for sample in range(start - way, start - way * count, -way):
            if flags[sample % count]:
                break
            when = (start - sample + sample % count + (way < 0)) / count
            found[sample % count] = Landing(when, place, float(heel), float(toe))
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
        self._gait: ClipGait | None = None
        self._phase = self._rate = 0.0

    def read(self, state: StanceState, dt: float) -> None:
        effect, last = self._bundle.get_control_effect, self._named.get(state.clip)
        if last and not self._bundle.anim_blend_flag and effect(last[1]):
            playing = [(1.0, last)]
        else:
            playing = [(weight, clip) for clip in self._clips if (weight := effect(clip[1]))]
        self.pace, self.spread, self._gait = ZERO, 0.0, None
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
                self._gait, self._phase, self._rate = gait, frame % frames / (frames - 1), rate

    def landing(self, leg: int) -> Landing | None:
        """Its time is in seconds from now."""
        if self._gait is None or not self._rate:
            return None
        samples = self._gait.landings[leg][self._rate < 0]
        found = samples[min(int(self._phase * len(samples)), len(samples) - 1)]
        return found and Landing(max((found.time - self._phase) / self._rate, 0.0), *found[1:])
