"""The rule for an adopted world: the game's own objects behave as under its own `do_physics`."""

import math

import numpy as np
import pytest
from panda3d.bullet import (
    BulletBoxShape,
    BulletCapsuleShape,
    BulletCharacterControllerNode,
    BulletGhostNode,
    BulletHingeConstraint,
    BulletRigidBodyNode,
    BulletSoftBodyNode,
    BulletVehicle,
    BulletWorld,
    get_default_up_axis,
)
from panda3d.core import NodePath, Vec3
from support.axes import every_system, using
from support.programs import run_source
from support.scenes import H, box, marker, position, run, spin, velocity

from followrig import World

RATES = [30, 60, 144]


class Game:
    def __init__(self, adopted):
        self.render, self.bullet = NodePath("render"), BulletWorld()
        self.bullet.set_gravity(Vec3.down() * 9.81)
        self.world = World(self.render, bullet=self.bullet) if adopted else None

    def add(self, node, at=(0, 0, 0)):
        path = self.render.attach_new_node(node)
        path.set_pos(at)
        self.bullet.attach(node)
        return path

    def box(self, half, at, mass=0, kinematic=False):
        node = BulletRigidBodyNode("box")
        node.add_shape(BulletBoxShape(half))
        node.set_mass(mass)
        node.set_friction(1)
        node.set_deactivation_enabled(False)
        path = self.add(node, at)
        node.set_kinematic(kinematic)
        return path

    def controller(self):
        self.box((50, 50, 50), Vec3.down() * 50)
        shape = BulletCapsuleShape(0.4, 1, get_default_up_axis())
        return self.add(BulletCharacterControllerNode(shape, 0.4), Vec3.up() * 0.9)

    def frame(self, dt):
        self.world.advance(dt) if self.world else self.bullet.do_physics(dt, 10, H)


def platform(game):
    deck, crate = game.box((2, 2, 0.1), (0, 0, 0), kinematic=True), game.box(0.25, (0, 0, 0.35), 9)
    return lambda t: deck.set_pos(1 - math.cos(1.5 * t), 0, t * t / 4), crate.get_pos


def turntable(game):
    deck, crate = game.box((3, 3, 0.1), (0, 0, 0), kinematic=True), game.box(0.25, (1, 0, 0.35), 9)
    return lambda t: deck.set_h(15 * t * t), crate.get_pos


def carried_platform(game):
    ship = game.render.attach_new_node("ship")
    deck, crate = game.box((2, 2, 0.1), (0, 0, 0), kinematic=True), game.box(0.25, (0, 0, 0.35), 9)
    ship.set_h(40)
    deck.reparent_to(ship)
    return lambda t: ship.set_y(t * t / 2), crate.get_pos


def thruster(game):
    rocket = game.box(0.5, (0, 0, 0), 2)
    rocket.node().set_linear_factor((0.5, 1, 1))

    def push(t):
        rocket.node().apply_central_force((2, 0, 20))
        rocket.node().apply_torque((0, 0, 0.2))

    return push, lambda: (*rocket.get_pos(), math.radians(rocket.get_h()))


def door(game):
    leaf = game.box((0.5, 0.05, 1), (0.5, 0, 0), 10)
    hinge = BulletHingeConstraint(leaf.node(), (-0.5, 0, 0), (0, 0, 1))
    game.bullet.attach(hinge)
    return lambda t: hinge.enable_angular_motor(True, t, 5), leaf.get_pos


def ghost(game):
    node, seen = BulletGhostNode(), []
    node.add_shape(BulletBoxShape(0.5))
    zone = game.add(node, (-3, 0, 0))
    game.box(0.25, (0, 0, 0), 1).node().set_gravity((0, 0, 0))

    def move(t):
        zone.set_x(2 * t - 3)
        seen.extend([t] * node.get_num_overlapping_nodes())

    return move, lambda: (seen[0], zone.get_x())


def rope(game):
    info = game.bullet.get_world_info()
    node = BulletSoftBodyNode.make_rope(info, (0, 0, 3), (2, 0, 3), 6, 1)
    game.add(node)
    return lambda t: None, lambda: node.get_node(3).get_pos()


def character(game):
    player = game.controller()

    def steer(t):
        player.node().set_angular_movement(40 if t <= 1 else -20)
        if 1.5 < t < 1.54:
            player.node().do_jump()

    return steer, lambda: (*player.get_pos(), math.radians(player.get_h()))


def car(game):
    game.box((50, 50, 1), (0, 0, -1))
    chassis = game.box((0.6, 1.4, 0.2), (0, 0, 0.6), 800)
    vehicle = BulletVehicle(game.bullet, chassis.node())
    game.bullet.attach(vehicle)
    for x, y in ((-0.7, 1), (0.7, 1), (-0.7, -1), (0.7, -1)):
        wheel = vehicle.create_wheel()
        wheel.set_chassis_connection_point_cs((x, y, 0))
        wheel.set_wheel_direction_cs((0, 0, -1))
        wheel.set_wheel_axle_cs((1, 0, 0))
        wheel.set_suspension_stiffness(40)

    def drive(t):
        vehicle.apply_engine_force(800, 2)
        vehicle.set_steering_value(10, 0)

    return drive, chassis.get_pos


@pytest.mark.sweep(8)
@pytest.mark.parametrize("fps", RATES)
@pytest.mark.parametrize(
    "scene", [platform, turntable, carried_platform, thruster, door, ghost, rope, character, car]
)
def test_a_scene_ends_as_it_does_under_do_physics(scene, fps):
    ends = []
    # In a frame with no substep, Bullet loses a kinematic body's move, and its riders slip.
    own_fps = min(fps, 120) if scene in (platform, turntable, carried_platform) else fps
    for game, rate in ((Game(adopted=False), own_fps), (Game(adopted=True), fps)):
        update, result = scene(game)
        game.frame(H)
        for frame in range(1, 2 * rate + 1):
            update(frame / rate)
            game.frame(1 / rate)
        ends.append(tuple(result()))
    # Bullet shows its bodies a step late, and makes a kinematic body's whole move at once.
    assert ends[1] == pytest.approx(ends[0], abs=0.05)


@pytest.mark.parametrize("fps", RATES)
def test_a_controller_walks_at_the_speed_asked(fps):
    game = Game(adopted=True)
    player = game.controller()
    for _ in range(fps):
        player.node().set_linear_movement((0, 2, 0), True)
        game.frame(1 / fps)
    assert player.get_y() == pytest.approx(2, abs=0.01)


@every_system
@pytest.mark.parametrize("placed", [False, True])
def test_a_controller_turns_as_it_did_in_any_axes(axes, placed):
    headings = []
    with using(axes):
        for adopted in (False, True):
            game = Game(adopted)
            player = game.controller()
            for frame in range(20):
                if placed and frame == 9:
                    player.set_h(50)
                player.node().set_angular_movement(60)
                game.frame(1 / 30)
            headings.append(tuple(player.get_quat().xform((1, 0, 0))))
    assert headings[1] == pytest.approx(headings[0], abs=1e-3)


def kinematic(world, at=(0, 0, 0)):
    deck = box(world, at, (8, 8, 0.2), mass=0)
    deck.node().set_kinematic(True)
    return deck


@pytest.mark.parametrize("fps", [*RATES, 47])
@pytest.mark.parametrize("when", ["frame", "before_step", "on_step"])
def test_a_kinematic_body_has_its_true_velocity_in_every_step(world, fps, when):
    deck, seen = kinematic(world, (5, 0, 0)), []
    world.advance(H)
    world.on_step.connect(lambda _: seen.append((*velocity(deck), *spin(deck))))

    def move(dt):
        deck.set_pos_hpr(deck.get_x() + 3 * dt, 0, 0, deck.get_h() + math.degrees(dt), 0, 0)

    if when != "frame":
        getattr(world, when).connect(lambda _: move(H))
    for _ in range(fps):
        if when == "frame":
            move(1 / fps)
        put = deck.get_transform()
        world.advance(1 / fps)
        assert when != "frame" or deck.get_transform() == put
    assert np.array(seen[1:]) == pytest.approx(np.tile((3, 0, 0, 0, 0, 1), (119, 1)), abs=0.02)


@pytest.mark.parametrize("fps", RATES)
@pytest.mark.parametrize("how", ["shift", "turn", "callback", "stall", "paused"])
def test_a_teleport_gives_no_velocity(world, fps, how):
    deck, crate = kinematic(world, (1, 0, 0)), box(world, (2, 0, 0.35))
    run(world, 0.2)
    speeds = []
    world.on_step.connect(lambda _: speeds.append([velocity(deck), spin(deck), velocity(crate)]))
    if how == "callback":
        world.before_step.connect(lambda _: deck.set_x(2))
    else:
        deck.set_h(90) if how == "turn" else deck.set_x(2)
    world.paused = how == "paused"
    world.advance(2 if how == "stall" else 1 / fps)
    world.paused = False
    for _ in range(5):
        world.advance(1 / fps)
    # The crate's contacts are made anew, so it may drop for a step.
    assert (np.abs(speeds).max((0, 2)) < (1e-4, 1e-4, 9.81 * H)).all()


def test_a_kinematic_body_that_is_let_go_in_mid_frame_flies_on(world):
    deck = kinematic(world)
    deck.node().set_mass(5)
    world.on_step.connect(lambda _: deck.node().set_kinematic(world.time < 0.105))
    world.step()
    for _ in range(6):
        if deck.node().is_kinematic():
            deck.set_x(deck, 0.1)
        world.advance(1 / 30)
    assert velocity(deck)[0] == pytest.approx(3, abs=1e-3)


@pytest.mark.parametrize("name", ["before_step", "on_step"])
def test_a_force_from_a_callback_lasts_one_step_whatever_the_frames(world, name):
    body = box(world)
    getattr(world, name).connect(lambda _: body.node().apply_central_force((1, 0, 0)))
    for dt in [1 / 30, 1 / 240, 1 / 240, None] * 20:
        world.advance(dt) if dt else world.step()
    assert velocity(body)[0] == pytest.approx(1 - H * (name == "on_step"), abs=1e-4)


@pytest.mark.parametrize("parent", ["root", "model"])
def test_a_wheel_stays_on_its_smoothed_chassis(parent):
    with World(gravity=(0, 0, 0)) as world:
        model = marker(world)
        chassis = world.add_body(model, mass=800, shape=BulletBoxShape(1))
        vehicle = BulletVehicle(world.bullet, chassis.node())
        world.bullet.attach(vehicle)
        tyre = (model if parent == "model" else world.root).attach_new_node("tyre")
        wheel = vehicle.create_wheel()
        wheel.set_node(tyre.node())
        wheel.set_chassis_connection_point_cs((0.7, 1, 0))
        chassis.node().set_linear_velocity((0, 30, 0))
        chassis.node().set_angular_velocity((0, 0, 2))
        world.step()
        place = tuple(tyre.get_pos(model))
        for _ in range(50):
            world.advance(1 / 144)
            assert tuple(tyre.get_pos(model)) == pytest.approx(place, abs=1e-4)
        assert position(model)[1] > 10


def test_no_order_of_removing_a_vehicle_crashes():
    run_source("""
        import gc, itertools
        from panda3d.bullet import BulletBoxShape, BulletVehicle
        from followrig import World

        gc.freeze()
        ENDS = ["remove_body", "remove_node", "chassis", "vehicle", "close", "step"]
        for order in itertools.permutations(ENDS, 3):
            world = World()
            bullet, model = world.bullet, world.root.attach_new_node("car")
            chassis = world.add_body(model, mass=800, shape=BulletBoxShape(1))
            car = BulletVehicle(bullet, chassis.node())
            bullet.attach(car)
            car.create_wheel().set_node(model.attach_new_node("tyre").node())
            world.step()
            for end in order:
                if end == "remove_body":
                    world.remove_body(chassis)
                elif end == "remove_node":
                    chassis.remove_node()
                elif end == "chassis" and chassis:
                    bullet.remove(chassis.node())
                elif end == "vehicle":
                    bullet.remove(car)
                elif end == "close":
                    world.close()
                elif end == "step" and "close" not in order[: order.index(end)]:
                    world.advance(0.02)
            world.close()
            assert bullet.get_num_vehicles() == bullet.get_num_rigid_bodies() == 0, order
            del world, chassis, model
            gc.collect()
            if "vehicle" not in order:
                assert car.get_chassis().get_name() == "car", order
    """)


@every_system
def test_gravity_and_up_are_those_of_the_coordinate_system(axes):
    with using(axes), World() as world:
        body = box(world)
        run(world, 1)
        assert velocity(body) == pytest.approx(-9.81 * np.array(axes.up), abs=1e-3)
        assert tuple(world.up) == axes.up
        world.gravity = (0, 0, 0)
        assert tuple(world.up) == axes.up
