"""Snapshots of the game's own objects, and of who touches or is inside what."""

import numpy as np
import pytest
from panda3d.bullet import (
    BulletBoxShape,
    BulletCapsuleShape,
    BulletCharacterControllerNode,
    BulletVehicle,
    get_default_up_axis,
)
from support.axes import every_system, using
from support.scenes import box, floor, marker, position, run, velocity
from support.state import differences, state_of

from followrig import Snapshot, Trigger, World

FRAME = 1 / 47


class Game:
    """A kinematic deck with a rider, a car, a pushed box, a sleeper, and a box that falls."""

    def __init__(self):
        self.world = world = World()
        floor(world)
        self.deck = box(world, (0, 0, 1), (3, 3, 0.2), mass=0)
        self.deck.node().set_kinematic(True)
        box(world, (0, 0, 1.35))
        box(world, (-5, 0, 0.25)).node().set_deactivation_time(1.9)
        box(world, (-9, 0, 4))
        floater = box(world, (-9, 5, 4))
        floater.node().set_gravity((0, 0, 0))
        world.on_step.connect(lambda _: floater.node().apply_central_force((1, 0, 0)))
        chassis = box(world, (20, 0, 0.6), (1.2, 2.8, 0.4), mass=800)
        self.car = BulletVehicle(world.bullet, chassis.node())
        world.bullet.attach(self.car)
        for x, y in ((-0.7, 1), (0.7, 1), (-0.7, -1), (0.7, -1)):
            wheel = self.car.create_wheel()
            wheel.set_chassis_connection_point_cs((x, y, 0))
            wheel.set_wheel_direction_cs((0, 0, -1))
            wheel.set_wheel_axle_cs((1, 0, 0))
            wheel.set_suspension_stiffness(40)
        self.tyre = marker(world)
        wheel.set_node(self.tyre.node())
        self.trigger = Trigger(world, marker(world, (-9, 0, 2)), shape=BulletBoxShape(1))
        self.told = []
        for source in (self.trigger.on_entered, self.trigger.on_exited):
            source.connect(lambda *_, s=source: self.tell(s is self.trigger.on_entered))
        world.on_contact.connect(lambda _, contact: self.tell(round(contact.impulse, 1)))
        world.on_separated.connect(lambda *_: self.tell("separated"))

    def tell(self, what):
        self.told.append((self.world.time, what))

    def play(self, first, last):
        self.told, seen = [], []
        for frame in range(first, last):
            self.deck.set_x((frame * FRAME) ** 2 / 2)
            if frame % 20 == 5:
                self.car.apply_engine_force(30 * frame, 2)
                self.car.set_steering_value(frame / 5, 0)
            self.world.advance(FRAME)
            nodes = self.world.bullet.get_rigid_bodies()
            seen.append(
                [*(n.get_transform().get_pos() for n in nodes), self.tyre.get_quat().get_up()]
            )
        return np.array(seen), self.told


@pytest.mark.sweep(1)
@pytest.mark.parametrize("at", [0, 27, 41, 50])
@pytest.mark.parametrize("fresh", [False, True])
def test_the_game_replays_with_the_same_events(at, fresh):
    game = Game()
    game.play(0, at)
    data, state, inside = (
        game.world.snapshot().to_bytes(),
        state_of(game.world),
        game.trigger.bodies,
    )
    places, told = game.play(at, at + 40)
    game = Game() if fresh else game
    game.world.restore(Snapshot.from_bytes(data))
    assert len(game.trigger.bodies) == len(inside) == (at == 27)
    assert fresh or not at or differences(state_of(game.world), state) == []
    again, retold = game.play(at, at + 40)
    assert np.abs(again - places).max() < 1e-3
    assert retold == told


def test_a_snapshot_from_within_a_frame_does_not_repeat_a_kinematic_move(world):
    deck, kept, speeds = box(world, mass=0), [], []
    deck.node().set_kinematic(True)
    world.step()
    world.on_step.connect(lambda _: kept.append(world.snapshot()))
    deck.set_x(0.1)
    world.advance(1 / 30)
    world.restore(kept[1])
    world.on_step.connect(lambda _: speeds.append(velocity(deck)[0]))
    deck.set_x(0.2)
    world.advance(1 / 30)
    assert speeds == pytest.approx([3] * 6, abs=1e-3)


@pytest.mark.parametrize("moved", ["before", "after"])
def test_a_restored_sleeper_wakes_when_its_support_is_moved(moved):
    def build():
        world = World()
        return world, floor(world), box(world, (0, 0, 0.25))

    world, ground, _ = build()
    run(world, 2.1)
    if moved == "before":
        ground.set_z(-50)
    data = world.snapshot().to_bytes()
    world, ground, crate = build()
    world.restore(Snapshot.from_bytes(data))
    assert not crate.node().is_active()
    ground.set_z(-50)
    run(world, 0.5)
    assert crate.get_z() < -0.9


def test_filters_gravity_and_being_kinematic_come_back(world):
    ground, sinker, rester = floor(world), box(world, (0, 0, 0.25)), box(world, (2, 0, 0.25))
    world.set_colliding(sinker, ground, False)
    snapshot = world.snapshot()
    world.set_colliding(sinker, ground, True)
    world.set_colliding(rester, ground, False)
    world.gravity = (0, 0, 3)
    sinker.node().set_kinematic(True)
    run(world, 0.1)
    world.restore(snapshot)
    run(world, 0.5)
    assert (sinker.get_z(), rester.get_z()) == pytest.approx((-0.997, 0.25), abs=2e-3)


@every_system
def test_a_character_controller_goes_back_and_walks_the_same_way(axes):
    with using(axes), World() as world:
        box(world, np.multiply(axes.up, -50), (100,) * 3, mass=0)
        node = BulletCharacterControllerNode(BulletCapsuleShape(0.4, 1, get_default_up_axis()), 0.4)
        player = world.root.attach_new_node(node)
        player.set_pos(*np.multiply(axes.up, 0.9))
        world.bullet.attach(node)

        def walk():
            for _ in range(15):
                node.set_linear_movement(axes.forward, True)
                node.set_angular_movement(60)
                world.advance(1 / 30)
            return position(player)

        start, snapshot, end = walk(), world.snapshot(), walk()
        world.restore(snapshot)
        assert (position(player) == start).all()
        assert walk() == pytest.approx(end, abs=1e-3)
