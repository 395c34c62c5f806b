"""Shows models between steps, by offsetting a child of each body. Bodies keep their true state."""

from itertools import compress

import numpy as np
from panda3d.core import PandaNode, TransformState

from followrig.physics.arrays import read_rigid_poses, run, write_poses
from followrig.physics.bodies import Body
from followrig.spatial import (
    Array,
    displacement,
    quaternion_axes,
    to_local,
    turn_quaternion,
)


class Smoothing:
    def __init__(self) -> None:
        self._bodies: dict[Body, tuple[PandaNode, tuple[float, ...]]] = {}
        """Each body's picture and scale."""
        self._changed = False
        self._nodes: list[PandaNode] = []
        self._pictures: list[PandaNode] = []
        self._scales = np.empty((3, 0))
        self._before: Array | None = None
        self._moving: list[PandaNode] = []
        self._way_back = np.empty((2, 3, 0))
        """Of the moving pictures: the move and turn, in the body's frame, to its last pose."""

    def add(self, body: Body) -> None:
        if body in self._bodies:
            return
        if body.picture is None:
            children = body.path.get_children()
            body.picture = body.path.attach_new_node("smoothed")
            children.reparent_to(body.picture)
        picture = body.picture.node()
        self._bodies[body] = picture, tuple(body.path.get_scale())
        self._changed = True

        def release() -> None:
            del self._bodies[body]
            picture.clear_transform()
            self._changed = True

        body.depend(release)

    def before_last_step(self) -> None:
        """Note where the bodies are, just before the last step of a frame."""
        self._list()
        self._before = self._read()

    def after_last_step(self) -> None:
        if self._before is None:
            return
        before, self._before = self._before, None
        after = self._read()
        moved = (before != after).any((0, 1))
        moving = list(compress(self._pictures, moved.tolist()))
        if moving != self._moving:
            self.reset()
        if len(moving) < len(moved):
            before, after = before[..., moved], after[..., moved]
        self._way_back = to_local(displacement(after, before), after)
        self._way_back[0] /= self._scales.compress(moved, 1)
        self._moving = moving

    def show(self, behind: float) -> None:
        """Show the models `behind` (0 to 1) of a step before their bodies."""
        if self._changed:
            kept = {id(picture) for picture, _ in self._bodies.values()}
            alive = [id(picture) in kept for picture in self._moving]
            self._moving = list(compress(self._moving, alive))
            self._way_back = self._way_back[..., np.array(alive, bool)]
            self._list()
        if self._moving:
            move, turn = self._way_back * behind
            offsets = np.concatenate([quaternion_axes(turn_quaternion(turn)), move[None]])
            states = map(TransformState.make_mat, write_poses(offsets))
            run(map(PandaNode.set_transform, self._moving, states))

    def reset(self) -> None:
        """Show the true state."""
        if self._moving:
            run(map(PandaNode.clear_transform, self._moving))
            self._moving, self._way_back = [], np.empty((2, 3, 0))

    def flush(self) -> None:
        """Drop every trace of the bodies that have been removed."""
        self.reset()
        self._list()

    def _read(self) -> Array:
        """Local poses will do, since only the difference between two of them is used."""
        return read_rigid_poses(list(map(PandaNode.get_transform, self._nodes)))

    def _list(self) -> None:
        if self._changed:
            self._nodes = [body.node for body in self._bodies]
            self._pictures = [picture for picture, _ in self._bodies.values()]
            self._scales = np.array([scale for _, scale in self._bodies.values()]).reshape(-1, 3).T
            self._changed = False
