import pytest
from support.demo_runs import trajectory_hash


@pytest.mark.sweep(1)
@pytest.mark.parametrize(
    ("demo", "seconds"),
    [("follow", 4), ("crowd", 0.1), ("machines", 1), ("ragdoll", 2), ("rope", 3), ("grapple", 3)],
)
def test_dropping_every_cache_changes_no_motion(demo, seconds):
    def drop(world):
        if round(world.time * world.rate) % 7 == 0:
            world._impl.drop_caches()

    assert trajectory_hash(demo, seconds, drop) == trajectory_hash(demo, seconds)
