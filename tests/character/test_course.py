import pytest
from support.scenes import box, run
from support.walkers import heard, until

from followrig import Course, FollowRigError, Walker, World


def course_on_a_plank():
    world = World()
    box(world, (15, 0, -0.5), (40, 4, 1), mass=0)
    walker = Walker(world, (50, 0, 0))
    return world, walker, Course(walker, [(0, 0, 0), (10, 0, 0), (20, 0, 0), (30, 0, 0)], radius=2)


def test_the_timer_runs_from_leaving_the_start_to_the_finish():
    world, walker, course = course_on_a_plank()
    reached, finishes = heard(course.on_checkpoint), heard(course.on_finished)
    run(world, 1)
    assert course.time == 0
    walker.move((1, 0, 0))
    until(world, lambda: course.finished)
    run(world, 0.3)
    assert course.time == pytest.approx((28 - 0.5) / 7, abs=0.02)
    assert (reached, finishes) == ([(1,), (2,), (3,)], [()])
    course.restart()
    assert (course.time, course.reached, walker.position.x) == (0, 0, 0)


def test_a_fall_goes_back_to_the_farthest_checkpoint_stood_on():
    world, walker, course = course_on_a_plank()
    for x in (20, 10):
        walker.teleport((x, 0, 0))
        run(world, 0.1)
    walker.teleport((30, 0, 1))
    walker.velocity = (0, 20, 0)
    until(world, lambda: course.respawns)
    assert (course.reached, tuple(walker.position), tuple(walker.velocity)) == (
        2,
        (20, 0, 0),
        (0, 0, 0),
    )


def test_it_ends_with_its_player():
    world, walker, course = course_on_a_plank()
    walker.remove()
    run(world, 3)
    assert course.respawns == 0


@pytest.mark.parametrize("points", [[], [(0, 0, 0)], 5, [(0, 0, 0), (1, 2)]])
def test_bad_checkpoints(points):
    with pytest.raises(FollowRigError, match="checkpoint"):
        Course(Walker(World()), points)
