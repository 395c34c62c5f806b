import numpy as np
from panda3d.bullet import BulletConvexHullShape
from panda3d.core import LPoint3f
from support.scenes import mesh

from followrig.bullet.shapes.readback import hull_points, mesh_geometry

POINTS = np.random.default_rng(2).integers(-9, 9, (7, 3)).astype(float)


def test_a_hull_gives_its_points_back():
    shape = BulletConvexHullShape()
    for point in POINTS:
        shape.add_point(LPoint3f(*point))
    assert (hull_points(shape) == POINTS).all()


def test_a_mesh_gives_its_triangles_back(world):
    faces = [(0, 1, 2), (6, 5, 4), (3, 1, 6)]
    found = mesh_geometry(world.add_body(mesh(POINTS, faces), mass=0).node().get_shape(0))
    assert (found.points[found.triangles] == POINTS[faces]).all()
