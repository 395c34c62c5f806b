"""The shortcut for free motion must be the whole law, wherever it is taken."""

import numpy as np
import pytest

from followrig import Drive
from followrig.base.spatial import IDENTITY, length, turned
from followrig.bullet.traits import BodyTraits
from followrig.follow.constants import constants
from followrig.kernel import drive_law
from followrig.kernel.drive_table import CONSTANTS, HEIGHT, Features, Rows

H = 1 / 120
LIMITS = {"max_speed": 9, "max_acceleration": 90, "max_force": 900}
LIMITS |= {"max_angular_speed": 9, "max_angular_acceleration": 90, "max_torque": 90}


def random_column(random):
    limits = {name: top * random.random() for name, top in LIMITS.items() if random.random() < 0.6}
    drive = Drive(frequency=random.uniform(0.5, 20), gravity_compensation=random.random(), **limits)
    inertia = random.uniform(0.1, 2, random.choice([1, 3])) * np.ones(3)
    damping = random.uniform(0, 0.99, 2) * (random.random() < 0.5)
    mass = random.uniform(0.5, 30)
    body = BodyTraits(mass, tuple(inertia), (0, 0, -9.81), tuple(damping), (1,) * 6, 0.2, 0)
    return constants(drive, 1.0, body, (0, 0, 0), H)


def test_no_limit_would_have_acted_on_a_cruising_follower():
    random, count = np.random.default_rng(0), 1500
    table = np.zeros((HEIGHT, count))
    table[:CONSTANTS] = np.transpose([random_column(random) for _ in range(count)])
    table = table.compress((Features(Rows(table)).cruise > 0).all((0, 1, 2)), 1)
    rows = Rows(table)
    assert (rows.max_impulse < 1e3).all((0, 1)).sum() > 200

    # Each term just inside its bound, in any direction.
    bounds = np.sqrt(np.minimum(Features(rows).cruise, 1e3))
    ways = random.normal(size=(5, 2, 3, table.shape[1]))
    error, slip, touch, kick, fed = 0.999 * bounds * ways / length(ways)
    rows.fed[:] = fed - kick
    velocity = rows.fed + slip
    rows.expected[:] = velocity - touch
    pose, (move, turn) = IDENTITY.repeat(table.shape[1], -1), error + fed * H
    target = np.concatenate([turned(pose[:3], turn), move[None], fed])

    def solve(*, shortcut):
        own = Rows(table.copy())
        if not shortcut:
            own.cruise[:] = -1
        solution = drive_law.solve(own, Features(own), pose, velocity, target, H)
        assert solution.cruising == shortcut
        return solution.velocity

    assert solve(shortcut=True) == pytest.approx(solve(shortcut=False), abs=1e-9)
