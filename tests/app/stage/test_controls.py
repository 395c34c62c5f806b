import pytest
from support.programs import run_source
from support.xvfb import play

LOG = """
player, log = scene.player, []
for name in ("fired", "attached", "released", "jumped", "dashed"):
    getattr(player, "on_" + name).connect(lambda *_, name=name: log.append(name))
"""


@pytest.mark.slow
def test_real_keys_and_mouse_play_the_side_view(tmp_path):
    source = "from demos.grapple2d import show\nscene = show(stage)" + LOG
    with play(source, tmp_path) as game:
        game.wait_until("player.grounded")
        game.key_down("Shift_L")  # ShowBase would now call the key "shift-a"
        game.key_down("a")
        game.wait_until("player.position.x < 1 and player.facing.x < -0.9")
        game.key_up("a")
        game.key_up("Shift_L")
        game.wait_until("player.wish.length() == 0")
        game.key("space")
        game.wait_until("log == ['jumped'] and player.grounded")

        game.ask("player.teleport((10, 0, 0))")
        game.wait_until("abs(on_screen((15, 0, 0))[0]) < 0.005")
        game.move(*game.ask("on_screen((20.5, 0, 10.5))"))
        game.wait_until("(player.marker.get_pos() - (20, 0, 9.5)).length() < 1")
        game.button_down(3)
        game.wait_until("player.hook_state == 'attached'")
        game.key_down("w")
        game.wait_until("player.tether.span < 2")
        game.key_up("w")
        game.move(-0.9, 0.2)
        game.click(1)
        game.wait_until("'dashed' in log")
        game.button_up(3)
        game.wait_until("'released' in log")
        assert game.ask("log") == ["jumped", "fired", "attached", "dashed", "released"]


@pytest.mark.slow
def test_real_keys_and_mouse_play_in_3d_under_both_cameras(tmp_path):
    source = "from demos.grapple import show\nscene = show(stage)" + LOG
    with play(source, tmp_path) as game:
        for orthographic in (True, False):
            game.wait_until(f"stage.camera.node().get_lens().is_orthographic() == {orthographic}")
            game.wait_until(f"scene.world.time > {game.ask('scene.world.time') + 1}")  # it glides
            game.move(*game.ask("on_screen(scene.level.body('Crate 3').get_pos())"))
            game.button_down(1)
            game.wait_until("player.hook_state == 'attached'")
            assert (
                game.ask("(player.hook_point - scene.level.body('Crate 3').get_pos()).length()") < 1
            )
            game.button_up(1)
            game.wait_until("player.hook_state == 'ready'")
            game.key("c")
        game.key_down("w")
        game.wait_until("player.wish.y > 0.99")


@pytest.mark.slow
def test_rebinding_and_the_gamepad():
    """No test machine has a gamepad, so a stand-in answers the three calls that read one."""
    run_source("""
        from types import SimpleNamespace as Bag
        import pytest
        from followrig import FollowRigError, PlayerControls, Stage
        from demos.grapple2d import Scene

        stage = Stage(size=(64, 36), headless=True, software=True)
        scene, state = Scene(stage.root), {}
        player = scene.player
        stage.orthographic((10, 0, 5), 30)
        stage.each_frame(scene.world.advance)
        controls = PlayerControls(player, stage.base, {"jump": "gamepad-face_x"})
        controls.gamepad = Bag(
            connected=True,
            poll=lambda: None,
            find_axis=lambda axis: Bag(value=state.get(axis.name, 0.0)),
            find_button=lambda button: Bag(pressed=state.get(button.name, False)),
        )
        assert controls.bindings["jump"] == ("gamepad-face_x",)
        assert controls.bindings["dash"] == ("mouse3",)
        for action, name in [("fly", "a"), *(("jump", n) for n in ("spcae", "gamepad-q+", 4))]:
            with pytest.raises(FollowRigError, match="fly|no input"):
                controls.bind(action, name)

        def play(seconds, **inputs):
            state.clear()
            state.update(inputs)
            stage.run(seconds)

        play(0.3, left_x=0.15)
        assert player.velocity.x == pytest.approx(0, abs=1e-3)
        play(0.3, left_x=0.6)
        assert player.velocity.x == pytest.approx(4, abs=0.01)
        play(0.1, face_x=True)
        assert player.velocity.z > 5

        player.teleport((10, 0, 0))
        play(0.1)
        scene.world.paused = True
        play(0.1, face_x=True, right_trigger=1)
        scene.world.paused = False
        play(0.1, face_x=True, right_trigger=1)
        assert player.grounded and player.hook_state == "ready"
        controls.bind("crouch", "gamepad-face_b")
        play(0.1, face_b=True)
        assert player.crouching
        play(0.1, right_x=-1, right_y=1)
        way = player.marker.get_pos() - player.body.get_pos()
        assert way.x == pytest.approx(-way.z, abs=0.05) and way.z > 5
        play(0.5, right_trigger=1)
        assert player.hook_point.almost_equal((20, 0, 9.5), 1)
        controls.enabled = False
        play(0.1, right_trigger=1, left_x=1)
        assert player.hook_state == "ready" and player.wish.length() == 0
        player.remove()
        play(0.1)
        assert not stage.base.taskMgr.getTasksMatching("followrig-controls*")
    """)
