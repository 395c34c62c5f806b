"""Finds the bodies and characters that leave the scene."""

from collections.abc import Iterator

import numpy as np

from followrig.app.commands.check.characters import top_of
from followrig.app.commands.check.findings import Finding, elapsed
from followrig.base.errors import FollowRigError
from followrig.base.spatial import Array
from followrig.bullet.transfer import net_poses
from followrig.formats.shots import BlenderShot, moment
from followrig.rig.live.scene import RigScene

EVERY = 0.1
"""Seconds between looks."""
MARGIN = 0.5
"""Metres below the lowest thing in the scene, beyond which what still falls has nowhere to land."""
FALLING = 0.75
"""The share of gravity at which a body counts as falling freely."""


class StrayWatch:
    """The scene is the box round its bodies as they start, and wherever the clips take a node.

    A thing has left it if it ends in free fall below the box, or farther off than the box is wide.
    """

    def __init__(self, scene: RigScene, steps: int) -> None:
        self._scene, self._last = scene, steps - 1
        self._every = max(round(EVERY * scene.sim.rate), 1)
        self._moving = [built for built in scene.bodies.values() if not built.plan.static]
        self._characters = [one for one in scene.shown.characters if one.shown() is not None]
        self._nodes = [built.plan.node for built in self._moving]
        self._nodes += [top_of(scene, character) for character in self._characters]
        self._low, self._high = np.full(3, np.inf), np.full(3, -np.inf)
        for built in scene.bodies.values():
            self._take_in(built.plan.solid.points)
        self._times: list[float] = []
        self._places: list[Array] = []

    def read(self, step: int) -> None:
        if not self._nodes or (self._last - step) % self._every:
            return
        time = elapsed(self._scene)
        bodies = net_poses(built.body.path for built in self._moving)[3].T
        shown = [poses for one in self._characters if (poses := one.shown()) is not None]
        places = np.vstack([bodies, *(np.median(poses[3], axis=1) for poses in shown)])
        if not np.isfinite(places).all():
            raise FollowRigError(f"the simulation is no longer finite at {time:g} s")
        self._take_in(self._scene.player.poses()[3].T)
        self._times.append(time)
        self._places.append(places)

    def findings(self, shot: BlenderShot | None) -> Iterator[Finding]:
        if len(self._places) < 3:
            return
        sim, places = self._scene.sim, np.array(self._places)
        up, gravity = np.array(sim.up), sim.gravity.length()
        below = np.minimum(self._low * up, self._high * up).sum() - places @ up
        outside = np.linalg.norm(places - places.clip(self._low, self._high), axis=2)
        fall = np.diff(below[-3:], 2, axis=0)[0] * (sim.rate / self._every) ** 2
        fallen = (below[-1] > MARGIN) & (fall > FALLING * gravity)
        far = outside[-1] > max(float(np.linalg.norm(self._high - self._low)), 1.0) + MARGIN
        for place in np.flatnonzero(fallen | far).tolist():
            name = self._scene.label(self._nodes[place])
            inside = np.flatnonzero(outside[:, place] == 0)
            time = self._times[inside[-1] + 1 if len(inside) else 0]
            how = "below it: nothing holds it up" if below[-1, place] > MARGIN else "outside it"
            end = f"ends {outside[-1, place]:.3g} m {how}"
            text = f"{name} leaves the scene at {moment(shot, time, 1)}, and {end}"
            yield Finding(name, text, fatal=True)

    def _take_in(self, points: Array) -> None:
        self._low = np.fmin(self._low, points.min(0, initial=np.inf))
        self._high = np.fmax(self._high, points.max(0, initial=-np.inf))
