"""The gap between a core and a segment, against the best of very many directions."""

import numpy as np
import pytest
from panda3d.core import LVecBase3f, NodePath
from support.levels import KINDS, add, random_shape

from followrig.base.poses import pose_of
from followrig.base.vectors import Vector
from followrig.collision.level.shapes import moving_parts
from followrig.collision.narrow_phase.separation import Separation


@pytest.mark.sweep(2)
@pytest.mark.parametrize("kind", KINDS[:-1])
def test_no_direction_parts_them_more_than_the_one_that_is_found(world, kind):
    random, overlaps = np.random.default_rng(1), 0
    for _ in range(40):
        body = add(world, random_shape(random, kind, 0.5)[0], hpr=random.uniform(0, 360, 3))
        (core,) = moving_parts(body.node(), LVecBase3f(1))
        core.place(pose_of(body.get_transform(NodePath())))
        outward, run = random.normal(size=(2, 3))
        outward /= np.linalg.norm(outward)
        # It passes the core's farthest point, from a little inside it to well outside.
        middle = np.array(tuple(core.support(Vector(*outward))))
        middle += outward * random.choice([-0.004, 1e-4, 0.01, 0.3])
        run -= outward * (run @ outward) * random.choice([0.98, 1])
        ends = middle - run * random.uniform(0, 1), middle + run * random.uniform(0, 1)

        def gap_along(normal, core=core, ends=ends):
            normal = normal / np.linalg.norm(normal)
            lowest = np.array(tuple(core.support(Vector(*-normal))))
            return lowest @ normal - max(end @ normal for end in ends)

        found = Separation()
        found.measure(core, *(Vector(*end) for end in ends), [Vector(*-outward)])
        normal = np.array(tuple(found.normal))
        assert gap_along(normal) == pytest.approx(found.gap, abs=2e-5)
        others = normal + random.normal(size=(200, 3)) * random.choice([0.01, 0.1], (200, 1))
        assert max(map(gap_along, [-outward, *others])) < found.gap + 1e-4
        overlaps += found.gap < 0
    assert overlaps or kind in ("ball", "capsule")
