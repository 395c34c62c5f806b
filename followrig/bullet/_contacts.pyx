"""The compiled twin of `contacts.py`."""

from panda3d.bullet import BulletManifoldPoint, BulletPersistentManifold

cdef object count_points = BulletPersistentManifold.get_num_manifold_points
cdef object get_points = BulletPersistentManifold.get_manifold_points
cdef object get_first = BulletPersistentManifold.get_node0
cdef object get_second = BulletPersistentManifold.get_node1
cdef object get_distance = BulletManifoldPoint.get_distance


def _scan(bullet):
    return [
        (get_first(manifold), get_second(manifold), manifold)
        for manifold in <tuple?>bullet.get_manifolds()
    ]


def _with_points(list pairs):
    return [pair for pair in pairs if count_points((<tuple?>pair)[2])]


def _graph(list pairs):
    cdef dict graph = {}
    for a, b, manifold in pairs:
        (<list>graph.setdefault(a, [])).append((b, 1, manifold))
        (<list>graph.setdefault(b, [])).append((a, -1, manifold))
    return graph


def depth(node, dict graph):
    cdef double least = 0
    for _, _, manifold in graph.get(node, ()):
        for point in get_points(manifold):
            least = min(least, <double>get_distance(point))
    return -least
