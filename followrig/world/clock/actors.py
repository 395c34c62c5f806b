"""An Actor's clips, played by the world's time.

Panda3D plays a clip by the global clock and offers no other. So the Actor is given controls that
hold each clip on one frame, and note how it was asked to play; `advance` then moves that frame.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from direct.actor.Actor import Actor
from panda3d.core import AnimControl, ClockObject, Dtool_BorrowThisReference, PartBundle

from followrig.base.saved import saved
from followrig.base.spatial import Array

_GETTERS = ("getAnimControl", "getAnimControls", "get_anim_control", "get_anim_controls")
"""Every way of playing an Actor gets its controls from these, which bind clips on first use."""
_MARK = "followrig_sync"


@saved
@dataclass
class Playback:
    mode: str
    """"play", "loop" or "pingpong"."""
    first: float
    last: float
    progress: float
    """Frames since `first`."""
    time: float
    """When that was, or will be."""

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

    def over(self, rate: float) -> bool:
        return self.mode == "play" and (
            self.progress <= 0 if rate < 0 else self.progress >= self.span
        )


@saved
@dataclass
class ClipState:
    playback: Playback | None
    frame: float
    rate: float
    weight: float
    blending: bool


class SyncedControl(AnimControl):
    """The same C++ object as `own`, so it goes wherever Panda3D takes an `AnimControl`."""

    own: AnimControl
    bundle: PartBundle
    actor: "SyncedActor"
    playback: Playback | None

    @classmethod
    def over(cls, own: AnimControl, actor: "SyncedActor") -> Self:
        control = cls.__new__(cls)
        Dtool_BorrowThisReference(control, own)
        control.own, control.actor, control.playback = own, actor, None
        control.bundle = own.get_part()
        if own.is_playing():
            control.playback = _observed(own, actor.now())
            own.pose(control.playback.frame)
        return control

    def play(self, *frames: float) -> None:
        self._begin("play", True, *frames)

    def loop(self, restart: bool, *frames: float) -> None:
        self._begin("loop", restart, *frames)

    def pingpong(self, restart: bool, *frames: float) -> None:
        self._begin("pingpong", restart, *frames)

    def pose(self, frame: float) -> None:
        self.own.pose(frame)
        self.playback = None
        self.actor.changes += 1
        self.actor.note_stopped()

    def stop(self) -> None:
        self.own.stop()
        self.playback = None

    def is_playing(self) -> bool:
        return self.playback is not None or self.own.is_playing()

    isPlaying = is_playing
    playing = property(is_playing)

    def advance(self, playback: Playback, time: float) -> None:
        rate = self.get_frame_rate() * self.get_play_rate()
        playback.progress += (time - playback.time) * rate
        playback.time = time
        self.own.pose(playback.frame)
        if playback.over(rate):
            self.playback = None

    def release(self) -> None:
        """Play on by the global clock."""
        playback, self.playback = self.playback, None
        if playback is not None and playback.mode != "play":
            getattr(self.own, playback.mode)(False, playback.first, playback.last)
        elif playback is not None and self.get_play_rate() < 0:
            self.own.play(playback.first, playback.frame)
        elif playback is not None:
            self.own.play(playback.frame, playback.last)

    def _begin(self, mode: str, restart: bool, *frames: float) -> None:
        if self.actor.released:  # An ActorInterval, for one, keeps the controls that it got.
            getattr(self.own, mode)(*[restart][: mode != "play"], *frames)
            return
        first, last = frames or (0, self.get_num_frames() - 1)
        playback = Playback(mode, first, last, 0.0, self.actor.now())
        if not restart:
            playback.progress = min(max(self.get_full_fframe(), first), last) - first
        elif mode == "play" and self.get_play_rate() < 0:
            playback.progress = playback.span
        self.own.pose(playback.frame if first < last else first)
        self.playback = playback if first < last else None
        self.actor.note_stopped()


class SyncedActor:
    def __init__(self, actor: Actor, now: Callable[[], float]) -> None:
        """`now` gives the time at which a clip that is started begins."""
        self.actor, self.now, self.released = actor, now, False
        self.changes = 0
        """Counts the times that the clock, or a call of `pose`, has moved a clip."""
        self.source: Callable[[], Array] | None = None
        """Stands in for its clips: gives (4, 3, joints), each in its parent, for the present."""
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
        """Of the clips, on the parts that blend them."""
        return [c.bundle.get_control_effect(c) for c in self._controls if c.bundle.anim_blend_flag]

    def note_stopped(self) -> None:
        """Without blending, Panda3D stops a clip when another takes its joints."""
        for control in self._controls:
            if control.playback is not None:
                bundle = control.bundle
                if not (bundle.get_anim_blend_flag() or bundle.get_control_effect(control)):
                    control.playback = None

    @property
    def label(self) -> str:
        return f"the Actor {self.actor.name!r}"

    def save(self) -> tuple[Any, ...]:
        """Its node's place, and by level of detail, part and name each clip that has been used."""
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
        return self.actor.get_transform(), clips

    def load(self, state: tuple[Any, ...]) -> None:
        place, clips = state
        self.actor.set_transform(place)
        for level, part, name in clips:
            self.actor.getAnimControls(name, part, level)  # which binds it
        bound = {key: clip.animControl for key, clip in self._clips().items() if clip.animControl}
        blending = {control.bundle: control.bundle.anim_blend_flag for control in bound.values()}
        for bundle in blending:
            bundle.anim_blend_flag = True  # so that no clip stops another
        for key, control in bound.items():
            clip = clips.get(key) or ClipState(None, 0, 1, 0, blending[control.bundle])
            control.own.pose(clip.frame)
            control.set_play_rate(clip.rate)
            control.bundle.set_control_effect(control, clip.weight)
            control.playback, blending[control.bundle] = clip.playback, clip.blending
        for bundle, flag in blending.items():
            bundle.anim_blend_flag = flag
        self.changes += 1

    def resume(self) -> None:
        """Play on from where it is, though the world's time has jumped."""
        for control in self._controls:
            if control.playback is not None:
                control.playback.time = self.now()

    def release(self) -> None:
        self.released = True
        for name in (*_GETTERS, _MARK):
            del vars(self.actor)[name]
        for clip in self._clips().values():
            if isinstance(control := clip.animControl, SyncedControl):
                control.release()
                clip.animControl = control.own

    def _getter(self, get: Callable[..., Any]) -> Callable[..., Any]:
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
                clip.animControl = SyncedControl.over(clip.animControl, self)
        self._controls = [clip.animControl for clip in clips]

    def _clips(self) -> dict[tuple[str, str, str], Any]:
        return {
            (level, part, name): clip
            for level, parts in self.actor.getAnimControlDict().items()
            for part, clips in parts.items()
            for name, clip in clips.items()
        }


def _observed(control: AnimControl, now: float) -> Playback:
    """How a clip is playing already. Panda3D tells only its frame, so we watch that change."""
    mode = next(word for word in ("pingpong", "loop", "play") if f"{word}, frame" in str(control))
    clock, play_rate = ClockObject.get_global_clock(), control.get_play_rate()
    clock_mode, time, frame = clock.mode, clock.frame_time, control.get_full_fframe()
    control.set_play_rate(1)
    clock.mode = ClockObject.M_slave

    def after(frames: float) -> float:
        clock.frame_time = time + frames / control.get_frame_rate()
        return control.get_full_fframe()

    reach = 2 * control.get_num_frames()
    seen = [after(frames + 0.5 - frame % 1) for frames in range(-reach, reach)]
    returning = mode == "pingpong" and after(1e-3) < frame
    clock.frame_time, clock.mode = time, clock_mode
    control.set_play_rate(play_rate)
    playback = Playback(mode, math.floor(min(seen)), math.ceil(max(seen)) - 1, 0.0, now)
    playback.progress = (frame - playback.first) * (-1 if returning else 1)
    return playback
