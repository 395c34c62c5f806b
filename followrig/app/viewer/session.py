"""What the viewer plays: a file that is kept loaded, and follows its exports. Needs no window."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

from panda3d.core import NodePath

from followrig.app.console import say
from followrig.app.loading import clip_indices, open_rig
from followrig.base.errors import FollowRigError
from followrig.follow.floating_follow import FloatingFollow
from followrig.formats.reader import read_gltf
from followrig.formats.repack import source_files
from followrig.rig.rig import Rig
from followrig.world.world import World

POLL = 0.25  # seconds between looks at the files

Stamp = list[tuple[int, int] | None]


class Session:
    world: World
    rig: Rig

    def __init__(self, path: Path, clips: Sequence[str] = ()) -> None:
        self.path = path
        self.root = NodePath("viewed")
        self.problem = ""
        """Why the file as it now stands could not be loaded."""
        self.selected: str | int | None = None
        """A key of `rig.followers`."""
        self._files = [path]
        self._loaded = self._seen = self._stamp()
        self._since_poll = 0.0
        self._load()
        self.clips: tuple[int, ...] = ()
        """Those that play. Empty stands for all that can play together."""
        try:
            self.play(clip_indices(self.rig, clips))
        except FollowRigError:
            self.world.close()
            raise

    @property
    def follower(self) -> FloatingFollow | None:
        return None if self.selected is None else self.rig.followers[self.selected]

    @property
    def selected_label(self) -> str:
        return self.selected if isinstance(self.selected, str) else f"node {self.selected}"

    @property
    def clip_label(self) -> str:
        names = [self.rig.clips[clip] or f"clip {clip}" for clip in self.clips]
        if not names and len(self.rig.playing) > 1:
            return f"{len(self.rig.playing)} clips together"
        return ", ".join(names or self.rig.playing) or ("clip 0" if self.rig.clips else "no clips")

    def play(self, clips: Sequence[int]) -> None:
        self.clips = tuple(clips)
        if self.rig.clips:
            self.rig.play(*clips, loop=True)
            self.scrub(0.0)

    def next_clip(self, step: int = 1) -> None:
        """Go round: all that can play together, then each clip alone."""
        choices: list[tuple[int, ...]] = [(clip,) for clip in range(len(self.rig.clips))]
        together = self.rig._impl.timeline.default_clips()
        if choices:
            choices[: int(len(together) == 1)] = [()]
            now = choices.index(self.clips) if self.clips in choices else 0
            self.play(choices[(now + step) % len(choices)])

    def next_follower(self, step: int = 1) -> None:
        keys = list(self.rig.followers)
        if self.selected is not None:
            self.selected = keys[(keys.index(self.selected) + step) % len(keys)]

    def scrub(self, seconds: float) -> None:
        """Jump to a time. Driven bodies go straight there, and so sweep nothing aside."""
        if self.rig.clips:
            # On a loop, the very end is the start again.
            self.rig.seek(min(max(seconds, 0.0), self.rig.duration * (1 - 1e-6)))
            for follower in self.world.followers:
                if follower.active:
                    follower.teleport()

    def advance(self, dt: float) -> None:
        self._since_poll += dt
        if self._since_poll >= POLL:
            self._since_poll = 0.0
            # An exporter may still be writing, so wait until the files have stopped changing.
            before, self._seen = self._seen, self._stamp()
            if before == self._seen != self._loaded:
                self.reload()
        self.world.advance(dt)

    def reload(self, *, restart: bool = False) -> None:
        """Load the file again, at the same clips and time. If it is bad, all stays as it was."""
        world, rig, names = self.world, self.rig, self.rig.clips
        try:
            self._load()
        except FollowRigError as error:
            self.problem = str(error)
            say(f"{error} (keeping the last good scene)")
            return
        time, paused = rig.time, rig.paused
        world.close()
        world.root.remove_node()
        self.problem = ""
        clips = self.rig.clips
        kept = [clips.index(names[clip]) for clip in self.clips if names[clip] in clips]
        self.play(self.clips if clips == names else kept)
        self.scrub(0.0 if restart else time)
        self.rig.paused = paused
        print(f"Reloaded {self.path}", flush=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.world.close()

    def _load(self) -> None:
        self._loaded = self._stamp()
        document = read_gltf(self.path)
        files = source_files(document)
        if files != self._files:
            self._files = files
            self._loaded = self._stamp()
        world = World(NodePath("world"))
        try:
            rig, note = open_rig(world, document)
        except BaseException:
            world.close()
            raise
        if note:
            print(note, flush=True)
        world.root.reparent_to(self.root)
        self.world, self.rig = world, rig
        if self.selected not in rig.followers:
            driven = (key for key, follower in rig.followers.items() if follower.active)
            self.selected = next(driven, next(iter(rig.followers), None))

    def _stamp(self) -> Stamp:
        stamps: Stamp = []
        for file in self._files:
            try:
                status = file.stat()
                stamps.append((status.st_mtime_ns, status.st_size))
            except OSError:
                stamps.append(None)
        return stamps
