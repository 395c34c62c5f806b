"""Plays the scene of the `hands` demo."""

import pytest

from demos.hands import Scene, tour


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
        assert scene.room.body("Crate 0").get_z() == pytest.approx(0.75 + 2.5 * 0.34, abs=0.02)
        assert any("Ball 0" in pair and any("Crate" in name for name in pair) for pair in hits)
        assert {"Sword", "Post 0"} in hits
        assert any({"Sword", part} in hits for part in scene.ragdoll.bodies)
        assert scene.grip.error < 0.01
