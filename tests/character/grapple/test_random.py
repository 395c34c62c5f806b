"""Random play never crashes, never turns NaN, and leaves nothing behind."""

import random

import numpy as np
import pytest
from support.scenes import box, floor, marker
from support.walkers import block

from followrig import (
    DebugView,
    FloatingFollow,
    FollowRigError,
    GrapplePlayer,
    GrappleSettings,
    PendulumRope,
    World,
)

ROPES = ("rigid", "spring", "arcade")


class Game:
    def __init__(self, seed):
        self.dice = dice = random.Random(seed)
        self.world = world = World(rate=dice.choice((60, 120, 240)))
        self.plane = (0, 1, 0) if seed % 2 else None
        floor(world)
        box(world, (0, 0, 14), (40, 40, 1), mass=0)
        self.things = []
        for _ in range(8):
            self.add_thing()
        self.pendulum = PendulumRope(
            world, (3, 0, 8), 7, mode=dice.choice(("scripted", "physical"))
        )
        self.view = DebugView(world, colliders=False)
        self.add_player()

    def point(self):
        x, y, z = (self.dice.uniform(-9, 9) for _ in range(3))
        return (x, 0 if self.plane else y, 6 + z / 2)

    def add_thing(self):
        dice, mass = self.dice, self.dice.choice((0, 0, 0.05, 5, 500))
        shape = dice.choice(("box", "hull") if mass else ("box", "mesh"))
        size, hpr = ([dice.uniform(*span) for _ in range(3)] for span in ((0.05, 3), (0, 90)))
        thing = block(self.world, self.point(), size, tuple(hpr), shape, mass)
        if mass and dice.random() < 0.5:
            FloatingFollow(self.world, thing, marker(self.world, self.point()))
        self.things.append(thing)

    def add_player(self):
        settings = GrappleSettings(hook_speed=300, dash_cooldown=0.2, aim_assist=3, release_boost=3)
        self.player = GrapplePlayer(self.world, settings=settings, plane=self.plane)
        self.player.anchors = [thing for thing in self.things if thing]
        self.pendulum.add_rider(self.player)
        self.view.on_draw.connect(self.player.draw_debug)
        self.held = None
        self.player.on_attached.connect(self.attached)
        for name in ("on_fired", "on_attached", "on_missed", "on_released", "on_landed"):
            getattr(self.player, name).connect(lambda *_: self.dice.random() < 0.2 and self.act())

    def attached(self, player, body):
        self.held = body

    def remove_held(self):
        if self.held in self.things:
            thing = self.things.pop(self.things.index(self.held))
            self.dice.choice((self.world.remove_body, type(thing).remove_node))(thing)
            self.add_thing()

    def retune(self):
        dice = self.dice
        self.player.settings = self.player.settings.replace(
            rope=dice.choice(ROPES),
            steering=dice.choice(("plane", "direct")),
            wrap=dice.random() < 0.7,
            pull_speed=dice.choice((0, 2)),
        )

    def replace_player(self):
        self.player.remove()
        self.add_player()

    def act(self):
        dice, player = self.dice, self.player
        actions = {
            lambda: player.move(np.subtract(self.point(), player.position)): 3,
            lambda: player.fire(dice.choice(self.things).get_pos()): 4,
            lambda: player.fire(
                dice.choice((player.pick(), player.body.get_pos(), self.point()))
            ): 2,
            lambda: player.aim(self.point()): 1,
            lambda: player.reel(dice.choice((-1, 0, 1, 1))): 3,
            lambda: player.dash(self.point()): 2,
            lambda: player.teleport(self.point()): 0.4,
            player.jump: 2,
            player.end_jump: 1,
            player.release: 1,
            self.remove_held: 1,
            self.retune: 2,
            self.replace_player: 0.2,
        }
        dice.choices(list(actions), list(actions.values()))[0]()


@pytest.mark.sweep(1)
@pytest.mark.parametrize("seed", range(6))
def test_random_play(seed):
    game = Game(seed)
    world, dice, holds = game.world, game.dice, 0
    for _ in range(120):
        game.act()
        world.advance(dice.uniform(0, 0.08))
        player = game.player
        holds += player.tether is not None
        assert np.isfinite([*player.position, *player.facing, *(player.hook_point or ())]).all()
        assert player.velocity.length() < 100
        assert not game.plane or abs(player.position.y) < 1e-3
        assert (player.tether is not None) == (player.hook_state == "attached")
    assert holds
    game.player.fire((0, 0, 14))
    world.on_step.connect(lambda world: dice.random() < 0.1 and world.close())
    with pytest.raises(FollowRigError, match="closed"):
        while True:
            world.step()
    assert world.bullet.get_num_rigid_bodies() == world.bullet.get_num_constraints() == 0
    assert not world.root.find("**/+GeomNode")
