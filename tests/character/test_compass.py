"""Each intent gives the same motion at any heading, and in each coordinate system.

A move is written in (right, forward, up), and yields the seconds to wait.
"""

import math
from functools import cache

import numpy as np
import pytest
from panda3d.bullet import BulletBoxShape
from panda3d.core import Camera, LMatrix3f, LQuaternionf
from support.axes import using

from followrig import GrapplePlayer, GrappleSettings, PendulumRope, Tether, World
from followrig.base.axes import ALL_AXES, BLENDER
from followrig.base.vectors import as_vector


class Scene:
    def __init__(self, world, axes, degrees):
        c, s = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
        self.world, self.axes = world, axes
        self.frame = np.array([(c, s, 0), (-s, c, 0), (0, 0, 1)]) @ axes.basis
        self.block((0, 0, -1), (60, 60, 2))

    def at(self, *point):
        return tuple(np.array(point) @ self.frame)

    def place(self, node, point):
        path, turn = self.world.root.attach_new_node(node), LQuaternionf()
        turn.set_from_matrix(LMatrix3f(*(self.axes.basis.T @ self.frame).ravel()))
        path.set_pos_quat(self.at(*point), turn)
        return path

    def block(self, point, size, mass=0):
        shape = BulletBoxShape(tuple(BLENDER.to(self.axes).size(size) / 2))
        return self.world.add_body(self.place("block", point), mass=mass, shape=shape)

    def start(self, feet=(0, 0, 0), velocity=(0, 0, 0), plane=None, **settings):
        """The way that it first faces is all that the compass gives, so it is turned from that."""
        settings, plane = GrappleSettings(**settings), plane and self.at(*plane)
        self.player = GrapplePlayer(self.world, self.at(*feet), settings, plane=plane)
        self.player._impl.face(as_vector(self.at(1, 0, 0)))
        self.player.velocity = self.at(*velocity)
        self.body = self.player.body
        return self.player


def run_turn_and_jump(scene):
    player = scene.start(air_brake=4, apex_gravity=0.6)
    scene.block((4, 0, 0.1), (3, 9, 0.2))
    for way in ((1, 0, 0), (-1, 0, 0), (0.5, 1, 0), (0, 0, 0)):
        player.move(scene.at(*way))
        yield 0.4
        player.jump()
        yield 0.1
        player.end_jump()


def run_by_the_camera_and_hook_under_the_cursor(scene):
    player, camera = scene.start(), scene.place(Camera("camera"), (0, -9, 3))
    scene.block((0, 8, 6), (20, 1, 12))
    player.move((0.6, 0.3), camera)
    yield 0.4
    player.fire(player.pick(camera, (0.3, 0.8)))
    player.reel(1)
    yield 0.7


def dash_every_way(scene):
    player = scene.start((0, 0, 9), (15, 0, 0), air_dashes=9, dash_cooldown=0.1)
    for way in ((0, 1, 0), (-1, 0, 0), (0, 0, 1), (1, -1, -1), (0, 0, 0)):
        player.dash(player.body.get_pos() + scene.at(*way))
        yield 0.2


def swing(steering, rope, plane=None):
    def move(scene):
        anchor = scene.block((4, 0, 12), (0.5, 0.5, 0.5))
        options = {"swing_catch": 0.7, "release_boost": 2, "aim_assist": 3}
        player = scene.start((0, 0, 5), (2, 1, -4), plane, steering=steering, rope=rope, **options)
        player.anchors = [anchor]
        player.fire(player.pick())
        for way, reel in (((1, 0, 0), 0), ((0, 1, 0), 0.3), ((-1, 0, 0), -0.2)):
            player.move(scene.at(*way))
            player.reel(reel)
            yield 0.4
        assert player.tether
        player.jump()
        yield 0.3

    move.__name__ = f"swing_{steering}_{rope}"
    return move


def climb_a_ledge(scene):
    player = scene.start(ledge_reach=1.6)
    scene.block((11, 0, 1.3), (20, 9, 2.6))
    player.move(scene.at(1, 0.3, 0))
    player.jump()
    yield 1.3
    assert player.grounded


def ride(mode):
    def move(scene):
        player = scene.start((0, 0, 3), (6, 0, 2))
        PendulumRope(scene.world, scene.at(1, 0, 9), 7, mode=mode).add_rider(player)
        player.move(scene.at(1, 0, 0))
        yield 0.5
        player.move(scene.at(0, 1, 0))
        player.climb(1)
        yield 0.5
        assert player.riding
        player.jump()
        yield 0.3

    move.__name__ = f"ride_{mode}"
    return move


def wrap_a_tether(scene):
    scene.body = scene.block((-5, 1, 10), (0.3, 0.3, 0.3), mass=5)
    scene.block((0.3, 0, 7.5), (0.4, 9, 0.4))
    tether = Tether(scene.world, scene.body, scene.at(0, 0, 10), wrap=True)
    yield 1.6
    assert len(tether.points) > 2


MOVES = [
    *(run_turn_and_jump, run_by_the_camera_and_hook_under_the_cursor, dash_every_way),
    *(swing("plane", "rigid"), swing("direct", "spring"), swing("plane", "arcade", (0, 1, 0))),
    *(climb_a_ledge, ride("scripted"), ride("physical"), wrap_a_tether),
]


@cache
def motion(move, axes, degrees):
    """The body's place, and its model's forward and up, ten times a second."""
    seen = []
    with using(axes), World(rate=60) as world:
        scene = Scene(world, axes, degrees)
        for seconds in move(scene):
            for _ in range(round(seconds * 10)):
                world.advance(0.1)
                turn = (scene.body.find("**/facing") or scene.body).get_quat(world.root)
                seen.append([scene.body.get_pos(), turn.get_forward(), turn.get_up()])
    seen = np.array(seen) @ scene.frame.T
    return seen[:, 0], seen[:, 1:]


@pytest.mark.sweep(4)
@pytest.mark.parametrize("move", MOVES, ids=lambda move: move.__name__)
@pytest.mark.parametrize(
    "axes, degrees",
    [(BLENDER, 1), (BLENDER, 135), *zip(ALL_AXES[1:], (0, -70, 0), strict=True)],
    ids=lambda value: getattr(value, "name", None),
)
def test_turning_the_scene_turns_the_result(move, axes, degrees):
    (places, ways), (wanted, wanted_ways) = motion(move, axes, degrees), motion(move, BLENDER, 0)
    assert np.ptp(wanted, axis=0).max() > 2
    assert np.abs(places - wanted).max() < 0.01
    assert np.abs(ways - wanted_ways).max() < 0.02
