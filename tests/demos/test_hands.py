"""Plays the scene of the `hands` demo."""

import pytest
from support.xvfb import play

from demos.hands import MAX_BOARDS, Scene, tour


@pytest.mark.sweep(1)
@pytest.mark.parametrize(("rate", "fps"), [(120, 60), (60, 30)])
def test_the_tour_stacks_throws_and_strikes(rate, fps):
    scene, hits = Scene(rate=rate), set()
    with scene.world as world:
        world.on_contact.connect(
            lambda _, hit: hit.impulse > 1 and hits.add(frozenset(body.name for body in hit.bodies))
        )
        for _ in tour(scene):
            scene.advance(1 / fps)
        for _ in range(fps):
            scene.advance(1 / fps)
        assert world.spawned("crate")[0].get_z() == pytest.approx(0.75 + 2.5 * 0.34, abs=0.02)
        assert any("Ball 0" in pair and any("Crate" in name for name in pair) for pair in hits)
        assert {"Sword", "Post 0"} in hits
        assert any({"Sword", part} in hits for part in scene.ragdoll.bodies)
        assert scene.grip.error < 0.01


def layout(scene):
    bodies = [*scene.world.spawned(), scene.sword, *([scene.grip.body] if scene.grip else [])]
    return scene.broken, [(body.name, tuple(body.get_pos())) for body in bodies]


def test_a_saved_game_has_what_was_made_broken_and_held(tmp_path):
    scene, later = Scene(), Scene()
    with scene.world as world, later.world:
        scene.smash(world.spawned("crate")[8])
        made = world.spawn("crate", at=(1, -2, 0.6))
        scene.take(made, made.get_pos())
        for _ in range(30):
            scene.advance(1 / 60)
        scene.save(tmp_path / "save")
        saved = layout(scene)
        assert [name for name, _ in saved[1]].count("Board") == 6
        for crate in world.spawned("crate"):
            scene.smash(crate)
        assert (scene.grip, len(world.spawned())) == (None, MAX_BOARDS)
        for one in (scene, later):
            one.load(tmp_path / "save")
            assert layout(one) == saved
            for _ in range(30):
                one.advance(1 / 60)
            assert one.grip.body.get_z() == pytest.approx(0.6, abs=0.005)


@pytest.mark.slow
def test_keys_make_break_save_and_load(tmp_path):
    with play("from demos.hands import show; scene = show(stage)", tmp_path) as game:
        game.key("F9")
        game.wait_until("'hands.save' in stage.status")
        game.move(*game.ask("on_screen((0, -1.5, 0))"))
        game.key("c")
        game.wait_until("scene.world.spawned()[-1].get_y() < -1.4")
        game.wait_until("scene.world.spawned()[-1].get_z() < 0.18")
        game.key("F5")
        game.wait_until("'Saved' in stage.status")
        game.move(*game.ask("on_screen((0, -1.5, 0.17))"))
        game.key("x")
        game.wait_until("len(scene.world.spawned('board')) == 6")
        game.key("F9")
        game.wait_until("len(scene.world.spawned('crate')) == len(scene.world.spawned()) == 10")
