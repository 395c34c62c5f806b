"""Shows models between steps, by offsetting a child of each body. Bodies keep their true state."""

from itertools import compress
from typing import NamedTuple

import numpy as np
from panda3d.bullet import BulletWorld
from panda3d.core import LMatrix4f, LVecBase3f, NodePath, PandaNode, TransformState, invert

from followrig.base.compiled import COMPILED
from followrig.base.saved import saved
from followrig.base.spatial import Array, displaced, displacement, to_local
from followrig.bullet.bodies import Bodies, Body
from followrig.bullet.pictures import attach_picture
from followrig.bullet.transfer import note_poses, read_moves, run, write_transforms
from followrig.bullet.vehicles import wheels


@saved("smoothing", way_back="displacement_back")
class SavedSmoothing(NamedTuple):
    """The bodies whose models are shown behind them, and how."""

    nodes: list[PandaNode]
    displacement_back: Array


class Smoothing:
    def __init__(self, bullet: BulletWorld, bodies: Bodies) -> None:
        self._bullet, self._all = bullet, bodies
        self._bodies: list[Body] = []
        self._added: dict[Body, None] = {}
        self._losses = bodies.losses
        self._nodes: list[PandaNode] = []
        self._pictures: list[PandaNode] = []
        self._scales, self._scaled = np.empty((3, 0)), False
        self._before: object = None
        self._displaced: dict[PandaNode, TransformState] = {}
        """The pictures that a feature has put elsewhere, each with the transform that it had."""
        self._moving: list[PandaNode] = []
        self._displacement_back = np.empty((2, 3, 0))
        """Of the moving pictures: the move and turn, in the body's frame, to its last pose."""

    def add(self, body: Body) -> None:
        if body.picture is None:
            children = body.path.get_children()
            body.picture = attach_picture(body.path)
            children.reparent_to(body.picture)
        if not body.smoothed:
            body.smoothed, self._added[body] = True, None

    def before_last_step(self) -> None:
        """Note where the bodies are, just before the last step of a frame."""
        self._list()
        self._before = note_poses(self._nodes)

    def after_last_step(self) -> None:
        if self._before is None:
            return
        before, self._before = self._before, None
        moved, start, end = read_moves(self._nodes, before)
        moving = list(compress(self._pictures, moved))
        if moving != self._moving:
            self.reset()
        self._displacement_back = to_local(displacement(end, start), end)
        if self._scaled:
            self._displacement_back[0] /= self._scales.compress(moved, 1)
        self._moving = moving

    def show(self, behind: float) -> None:
        """Show the models `behind` (0 to 1) of a step before their bodies."""
        self._list()
        if self._moving:
            write_transforms(self._moving, displaced(self._displacement_back * behind))
        if self._bullet.get_num_vehicles():
            self._show_wheels()

    def settle(self, body: Body) -> None:
        """Show a body where it is until it next moves, as after a teleport."""
        self.undisplace()
        if body.picture is not None and (picture := body.picture.node()) in self._moving:
            picture.clear_transform()
            self._displacement_back = self._displacement_back.copy()
            self._displacement_back[..., self._moving.index(picture)] = 0

    def displace(self, body: Body, offset: LMatrix4f) -> None:
        """Show a body's models at an offset from it, in place of its smoothing."""
        assert body.picture is not None
        self._displaced.setdefault(body.picture.node(), body.picture.get_transform())
        body.picture.set_mat(offset)

    def undisplace(self) -> None:
        while self._displaced:
            PandaNode.set_transform(*self._displaced.popitem())

    def true_pose(self, model: NodePath) -> TransformState:
        """A model's net transform, less the offset that smoothing gives it under a body."""
        for above in model.get_ancestors() if self._moving or self._displaced else ():
            body = self._all.find(above.node())
            if body and body.smoothed and body.picture and body.picture.is_ancestor_of(model):
                return above.get_net_transform().compose(model.get_transform(body.picture))
        return model.get_net_transform()

    def save(self) -> SavedSmoothing:
        self._list()
        nodes = dict(zip(self._pictures, self._nodes, strict=True))
        return SavedSmoothing([nodes[picture] for picture in self._moving], self._displacement_back)

    def load(self, state: SavedSmoothing) -> None:
        self.reset()
        (nodes, displacement_back), pictures = (
            state,
            dict(zip(self._nodes, self._pictures, strict=True)),
        )
        self._moving = [pictures[node] for node in nodes if node in pictures]
        self._displacement_back = displacement_back.compress(
            [node in pictures for node in nodes], -1
        )

    def reset(self) -> None:
        """Show the true state."""
        self.undisplace()
        self._list()
        if self._moving:
            run(map(PandaNode.clear_transform, self._moving))
            self._moving, self._displacement_back = [], np.empty((2, 3, 0))

    def _show_wheels(self) -> None:
        """Panda3D puts a vehicle's wheels by its body, wherever in the graph they are."""
        top = NodePath()
        for vehicle in self._bullet.get_vehicles():
            body = self._all.find(vehicle.get_chassis())
            if body and body.smoothed and body.picture:
                offset = invert(body.path.get_mat(top)) * body.picture.get_mat(top)
                for model, matrix in wheels(vehicle):
                    model.set_mat(top, matrix * offset)

    def _list(self) -> None:
        """Take in the bodies that were added, and drop those that are gone."""
        if self._losses != self._all.losses:
            self._losses = self._all.losses
            alive = [body.alive for body in self._bodies]
            gone = {p for p, stays in zip(self._pictures, alive, strict=True) if not stays}
            run(map(PandaNode.clear_transform, gone))
            shown = [picture not in gone for picture in self._moving]
            self._moving = list(compress(self._moving, shown))
            self._displacement_back = self._displacement_back.compress(shown, -1)
            self._bodies = list(compress(self._bodies, alive))
            self._nodes = list(compress(self._nodes, alive))
            self._pictures = list(compress(self._pictures, alive))
            self._scales = self._scales.compress(alive, -1)
        if self._added:
            new, self._added = [body for body in self._added if body.alive], {}
            self._bodies += new
            self._nodes += [body.node for body in new]
            self._pictures += [body.picture.node() for body in new if body.picture is not None]
            scales = np.reshape([tuple(_scale_of(body.path)) for body in new], (-1, 3))
            self._scales = np.concatenate([self._scales, scales.T], 1)
            self._scaled |= bool((scales != 1).any())


def _scale_of(path: NodePath) -> LVecBase3f:
    """In the space of `read_moves`."""
    return path.get_scale(NodePath()) if COMPILED else path.get_scale()
