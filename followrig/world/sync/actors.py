"""An Actor's clips, played by the world's time.

Panda3D can play a clip only by the global clock. So the Actor's controls are replaced by ones that
hold each clip on a frame, and remember how it was asked to play. `advance` then moves that frame.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from direct.actor.Actor import Actor
from panda3d.core import (
    AnimControl,
    ClockObject,
    Dtool_BorrowThisReference,
    PartBundle,
    TransformState,
)

from followrig.base.saved import saved
from followrig.base.spatial import Array

_GETTERS = ("getAnimControl", "getAnimControls", "get_anim_control", "get_anim_controls")
"""Every method that plays a clip gets its controls from these, which bind clips on first use."""
_MARK = "followrig_sync"
"""The attribute by which a synced Actor points to its `SyncedActor`."""


@saved("actor.playback")
@dataclass
class Playback:
    """How one clip is playing. `first` and `last` are the frames at the ends of its range."""

    mode: str
    """"play", "loop" or "pingpong"."""
    first: float
    last: float
    progress: float
    """The frames that have been played since `first`, without wrapping round."""
    time: float
    """The world's time at which `progress` holds. For a clip that starts next step, it is ahead."""

    @property
    def span(self) -> float:
        return self.last - self.first + 1

    @property
    def frame(self) -> float:
        if self.mode == "play":
            return min(self.first + max(self.progress, 0.0), self.last)
        if self.mode == "loop":
            return self.first + self.progress % self.span
        return self.first + self.span - abs(self.progress % (2 * self.span) - self.span)

    def finished(self, rate: float) -> bool:
        if self.mode != "play":
            return False
        return self.progress <= 0 if rate < 0 else self.progress >= self.span


@saved("actor.clip")
@dataclass
class ClipState:
    playback: Playback | None
    frame: float
    rate: float
    weight: float
    blending: bool


@saved("actor")
class SavedActor(NamedTuple):
    place: TransformState
    clips: dict[tuple[str, str, str], ClipState]
    """Those that have been used, by level of detail, part and name."""


class SyncedControl(AnimControl):
    """It wraps the same C++ object as `original`, so Panda3D accepts it as an `AnimControl`."""

    original: AnimControl
    bundle: PartBundle
    actor: "SyncedActor"
    playback: Playback | None

    @classmethod
    def wrap(cls, original: AnimControl, actor: "SyncedActor") -> Self:
        control = cls.__new__(cls)
        Dtool_BorrowThisReference(control, original)
        control.original, control.actor, control.playback = original, actor, None
        control.bundle = original.get_part()
        if original.is_playing():
            control.playback = _observed_playback(original, actor.now())
            original.pose(control.playback.frame)
        return control

    def play(self, *frames: float) -> None:
        self._begin("play", True, *frames)

    def loop(self, restart: bool, *frames: float) -> None:
        self._begin("loop", restart, *frames)

    def pingpong(self, restart: bool, *frames: float) -> None:
        self._begin("pingpong", restart, *frames)

    def pose(self, frame: float) -> None:
        self.original.pose(frame)
        self.playback = None
        self.actor.changes += 1
        self.actor.note_stopped()

    def stop(self) -> None:
        self.original.stop()
        self.playback = None

    def is_playing(self) -> bool:
        return self.playback is not None or self.original.is_playing()

    isPlaying = is_playing
    playing = property(is_playing)

    def advance(self, playback: Playback, time: float) -> None:
        rate = self.get_frame_rate() * self.get_play_rate()
        playback.progress += (time - playback.time) * rate
        playback.time = time
        self.original.pose(playback.frame)
        if playback.finished(rate):
            self.playback = None

    def release(self) -> None:
        """Hand the clip back to the global clock, which plays it on from where it is."""
        playback, self.playback = self.playback, None
        if playback is not None and playback.mode != "play":
            getattr(self.original, playback.mode)(False, playback.first, playback.last)
        elif playback is not None and self.get_play_rate() < 0:
            self.original.play(playback.first, playback.frame)
        elif playback is not None:
            self.original.play(playback.frame, playback.last)

    def _begin(self, mode: str, restart: bool, *frames: float) -> None:
        # A control can outlive the syncing of its Actor, since an ActorInterval keeps hold of it.
        if self.actor.released:
            if mode == "play":
                self.original.play(*frames)
            else:
                getattr(self.original, mode)(restart, *frames)
            return
        first, last = frames or (0, self.get_num_frames() - 1)
        playback = Playback(mode, first, last, 0.0, self.actor.now())
        if not restart:
            playback.progress = min(max(self.get_full_fframe(), first), last) - first
        elif mode == "play" and self.get_play_rate() < 0:
            playback.progress = playback.span
        self.original.pose(playback.frame if first < last else first)
        self.playback = playback if first < last else None
        self.actor.note_stopped()


class SyncedActor:
    def __init__(self, actor: Actor, now: Callable[[], float]) -> None:
        """`now` gives the world's time at which a clip begins, if it is started at this moment."""
        self.actor, self.now, self.released = actor, now, False
        self.changes = 0
        """Counts the times that the clock, or a call of `pose`, has moved a clip."""
        self.source: Callable[[], Array] | None = None
        """If set, it poses the Actor instead of the clips. It returns the present pose of each
        joint in its parent, as (4, 3, joints)."""
        self._controls: list[SyncedControl] = []
        vars(actor).update({name: self._getter(getattr(actor, name)) for name in _GETTERS})
        vars(actor)[_MARK] = self
        self._take_over()

    @staticmethod
    def of(actor: Actor) -> "SyncedActor | None":
        return vars(actor).get(_MARK)

    def advance(self, time: float) -> None:
        self.note_stopped()
        for control in self._controls:
            if control.playback is not None and time > control.playback.time:
                control.advance(control.playback, time)
                self.changes += 1

    def weights(self) -> list[float]:
        """The weight of each clip, on those parts of the Actor that blend their clips."""
        return [c.bundle.get_control_effect(c) for c in self._controls if c.bundle.anim_blend_flag]

    def note_stopped(self) -> None:
        """Without blending, Panda3D stops a clip when another takes its joints."""
        for control in self._controls:
            if control.playback is not None:
                bundle = control.bundle
                if not (bundle.get_anim_blend_flag() or bundle.get_control_effect(control)):
                    control.playback = None

    def save(self) -> SavedActor:
        clips = {
            key: ClipState(
                c.playback,
                c.get_full_fframe(),
                c.get_play_rate(),
                c.bundle.get_control_effect(c),
                c.bundle.anim_blend_flag,
            )
            for key, clip in self._clips().items()
            if isinstance(c := clip.animControl, SyncedControl)
        }
        return SavedActor(self.actor.get_transform(), clips)

    def load(self, state: SavedActor) -> None:
        transform, clips = state
        self.actor.set_transform(transform)
        for level, part, name in clips:
            self.actor.getAnimControls(name, part, level)  # This binds the clip.
        bound = {key: clip.animControl for key, clip in self._clips().items() if clip.animControl}
        blending = {control.bundle: control.bundle.anim_blend_flag for control in bound.values()}
        for bundle in blending:
            bundle.anim_blend_flag = True  # Otherwise, posing one clip would stop the others.
        for key, control in bound.items():
            clip = clips.get(key) or ClipState(None, 0, 1, 0, blending[control.bundle])
            control.original.pose(clip.frame)
            control.set_play_rate(clip.rate)
            control.bundle.set_control_effect(control, clip.weight)
            control.playback, blending[control.bundle] = clip.playback, clip.blending
        for bundle, flag in blending.items():
            bundle.anim_blend_flag = flag
        self.changes += 1

    def resume(self) -> None:
        """Play each clip on from its present frame, after the world's time has jumped."""
        for control in self._controls:
            if control.playback is not None:
                control.playback.time = self.now()

    def release(self) -> None:
        self.released, self._controls = True, []
        for name in (*_GETTERS, _MARK):
            del vars(self.actor)[name]
        for clip in self._clips().values():
            if isinstance(control := clip.animControl, SyncedControl):
                control.release()
                clip.animControl = control.original

    def _getter(self, get: Callable[..., Any]) -> Callable[..., Any]:
        """Wrap a getter of the Actor, so that a clip which it binds is synced too."""

        def synced(*arguments: Any, **keywords: Any) -> Any:
            found = get(*arguments, **keywords)
            if AnimControl not in map(type, found if isinstance(found, list) else [found]):
                return found
            self._take_over()
            return get(*arguments, **keywords)

        return synced

    def _take_over(self) -> None:
        clips = [clip for clip in self._clips().values() if clip.animControl is not None]
        for clip in clips:
            if not isinstance(clip.animControl, SyncedControl):
                clip.animControl = SyncedControl.wrap(clip.animControl, self)
        self._controls = [clip.animControl for clip in clips]

    def _clips(self) -> dict[tuple[str, str, str], Any]:
        return {
            (level, part, name): clip
            for level, parts in self.actor.getAnimControlDict().items()
            for part, clips in parts.items()
            for name, clip in clips.items()
        }


def _observed_playback(control: AnimControl, now: float) -> Playback:
    """How a clip was playing before its Actor was synced.

    Panda3D has no getter for a clip's range. So the global clock is run backward and forward for a
    moment, and the range is taken from the frames that the clip then shows.
    """
    mode = next(word for word in ("pingpong", "loop", "play") if f"{word}, frame" in str(control))
    clock, play_rate = ClockObject.get_global_clock(), control.get_play_rate()
    clock_mode, time, frame = clock.mode, clock.frame_time, control.get_full_fframe()
    control.set_play_rate(1)
    clock.mode = ClockObject.M_slave

    def frame_after(frames: float) -> float:
        clock.frame_time = time + frames / control.get_frame_rate()
        return control.get_full_fframe()

    window = 2 * control.get_num_frames()
    seen = [frame_after(frames + 0.5 - frame % 1) for frames in range(-window, window)]
    returning = mode == "pingpong" and frame_after(1e-3) < frame
    clock.frame_time, clock.mode = time, clock_mode
    control.set_play_rate(play_rate)
    playback = Playback(mode, math.floor(min(seen)), math.ceil(max(seen)) - 1, 0.0, now)
    playback.progress = (frame - playback.first) * (-1 if returning else 1)
    return playback
