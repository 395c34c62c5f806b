"""The compiled twin of `tube.py`."""

cimport numpy as cnp

from followrig.base._algebra cimport Vec, along, cross, dot, length, minus, plus, times, vec
from followrig.base._arrays cimport Block, cell, doubles, whole

import numpy as np

cnp.import_array()


cdef Vec unit(Vec v) noexcept:
    return times(v, 1 / (length(v) + 1e-12))


cdef Vec perpendicular(Vec v) noexcept:
    v = vec(-v.z, 0, v.x) if abs(v.z) > abs(v.y) else vec(v.y, -v.x, 0)
    return times(v, 1 / length(v)) if length(v) > 0 else vec(1, 0, 0)


cdef Vec point(Block* points, Py_ssize_t i) noexcept:
    return vec(cell(points, 0, i, 0)[0], cell(points, 0, i, 1)[0], cell(points, 0, i, 2)[0])


cdef void store(Block* out, Py_ssize_t ring, Py_ssize_t corner, Vec place, Vec normal) noexcept:
    cdef double[6] values = [place.x, place.y, place.z, normal.x, normal.y, normal.z]
    cdef int i
    for i in range(6):
        cell(out, ring, corner, i)[0] = values[i]


def vertices(points, ring, double radius):
    points, ring = doubles(points), doubles(ring)
    cdef Py_ssize_t count = len(points), sides = len(ring), i, corner
    if count < 2:
        raise ValueError("a tube needs two points")
    rows = np.empty((count + 2, sides, 6))
    cdef Block line = whole(points, 0, count, 3), turns = whole(ring, 0, sides, 2)
    cdef Block out = whole(rows, count + 2, sides, 6)
    cdef Vec before = vec(0, 0, 0), after, here, tangent, side, normal, cap
    for i in range(count):
        here = point(&line, i)
        after = unit(minus(point(&line, i + 1), here)) if i + 1 < count else vec(0, 0, 0)
        tangent, before = unit(plus(before, after)), after
        side = along(side, tangent, -dot(side, tangent)) if i else perpendicular(tangent)
        side = times(side, 1 / length(side)) if length(side) > 1e-6 else perpendicular(tangent)
        for corner in range(sides):
            normal = times(side, cell(&turns, 0, corner, 0)[0])
            normal = along(normal, cross(tangent, side), cell(&turns, 0, corner, 1)[0])
            store(&out, i + 1, corner, along(here, normal, radius), normal)
            if i == 0 or i == count - 1:
                cap = times(tangent, 1 if i else -1)
                store(&out, count + 1 if i else 0, corner, along(here, cap, radius / 2), cap)
    return rows
