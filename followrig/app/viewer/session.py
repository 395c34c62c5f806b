"""What the viewer plays: a file that is kept loaded, and follows its exports. Needs no window."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

from panda3d.core import NodePath

from followrig.app.console import say, show
from followrig.app.loading import clip_indices, open_rig, world_for
from followrig.app.viewer.cameras import read_cameras
from followrig.app.viewer.playback import Scrubber
from followrig.app.viewer.tuning import Setting
from followrig.base.errors import FollowRigError, nearest
from followrig.follow.floating_follow import FloatingFollow
from followrig.formats.reader import read_gltf
from followrig.formats.repack import source_files
from followrig.formats.shots import read_shot
from followrig.rig.rig import Rig
from followrig.world.world import World

POLL = 0.25  # seconds between looks at the files

Stamp = list[tuple[int, int] | None]


class Session:
    world: World
    rig: Rig
    playback: Scrubber

    def __init__(
        self,
        path: Path,
        clips: Sequence[str] = (),
        camera: str | None = None,
        ragdoll: bool = False,
    ) -> None:
        """A `camera` of "" is the file's first."""
        self.path, self._ragdoll = path, ragdoll
        self.camera: str | None = None
        """The key of the one of `cameras` that is looked through."""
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
            if camera is not None:
                self._choose_camera(camera)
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
        self.playback.play(self.clips)

    def tune(self, setting: Setting, share: float) -> None:
        """Change the selected follower. That outlasts scrubbing, but not a reload."""
        if self.follower:
            self._tuned[self.follower, setting] = share
            setting.set(self.follower, share)

    def next_clip(self, step: int = 1) -> None:
        """Go round: all that can play together, then each clip alone."""
        choices: list[tuple[int, ...]] = [(clip,) for clip in range(len(self.rig.clips))]
        together = self.rig._impl.timeline.default_clips()
        if choices:
            choices[: int(len(together) == 1)] = [()]
            now = choices.index(self.clips) if self.clips in choices else 0
            self.play(choices[(now + step) % len(choices)])

    def next_camera(self) -> None:
        """Go round the file's cameras, and then none."""
        choices = [None, *self.cameras]
        self.camera = choices[(choices.index(self.camera) + 1) % len(choices)]

    def next_follower(self, step: int = 1) -> None:
        keys = list(self.rig.followers)
        if self.selected is not None:
            self.selected = keys[(keys.index(self.selected) + step) % len(keys)]

    def scrub(self, seconds: float) -> None:
        self.playback.scrub(seconds)

    def advance(self, dt: float) -> None:
        self._since_poll += dt
        if self._since_poll >= POLL:
            self._since_poll = 0.0
            # An exporter may still be writing, so wait until the files have stopped changing.
            before, self._seen = self._seen, self._stamp()
            if before == self._seen != self._loaded:
                self.reload()
        self.playback.advance(dt)

    def reload(self, *, restart: bool = False) -> None:
        """Load the file again, at the same clips and time. If it is bad, all stays as it was."""
        world, playback, names = self.world, self.playback, self.rig.clips
        try:
            self._load()
        except FollowRigError as error:
            self.problem = str(error)
            say(f"{error} (keeping the last good scene)")
            return
        time, paused = playback.time, playback.paused
        world.close()
        world.root.remove_node()
        self.problem = ""
        clips = self.rig.clips
        kept = [clips.index(names[clip]) for clip in self.clips if names[clip] in clips]
        self.play(self.clips if clips == names else kept)
        if not restart:
            self.scrub(time)
        self.playback.paused = paused
        show(f"Reloaded {self.path}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.world.close()

    def _tune_again(self) -> None:
        for (follower, setting), share in self._tuned.items():
            setting.set(follower, share)

    def _choose_camera(self, name: str) -> None:
        if not self.cameras:
            raise FollowRigError(f"{self.path.name} has no camera: export with Include > Cameras")
        if name and name not in self.cameras:
            raise FollowRigError(
                f"no camera named {name!r}; nearest: {nearest(name, self.cameras)}"
            )
        self.camera = name or next(iter(self.cameras))

    def _load(self) -> None:
        self._loaded = self._stamp()
        document = read_gltf(self.path)
        files = source_files(document)
        if files != self._files:
            self._files = files
            self._loaded = self._stamp()
        cameras = read_cameras(document)
        world = world_for(document, NodePath("world"))
        try:
            rig, note = open_rig(world, document, ragdoll=self._ragdoll)
        except BaseException:
            world.close()
            raise
        if note:
            show(note)
        world.root.reparent_to(self.root)
        self.world, self.rig, self.cameras = world, rig, cameras
        self._tuned: dict[tuple[FloatingFollow, Setting], float] = {}
        self.playback = Scrubber(world, rig, self._tune_again, read_shot(document))
        self.camera = self.camera if self.camera in cameras else None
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
