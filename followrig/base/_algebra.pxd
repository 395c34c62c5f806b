"""Vectors and poses as C values, for the compiled twins. The names are those of `spatial.py`."""

from libc.math cimport atan2, copysign, cos, sin, sqrt

cdef extern from *:
    const double TINY "1e-30"

cdef struct Vec:
    double x, y, z

cdef struct Pose:
    Vec x, y, z, origin


cdef inline double minimum(double a, double b) noexcept:
    return b if b < a else a


cdef inline double maximum(double a, double b) noexcept:
    return b if b > a else a


cdef inline double clip(double a, double low, double high) noexcept:
    return minimum(maximum(a, low), high)


cdef inline Vec vec(double x, double y, double z) noexcept:
    cdef Vec v
    v.x, v.y, v.z = x, y, z
    return v


cdef inline Vec zero() noexcept:
    return vec(0, 0, 0)


cdef inline Vec plus(Vec a, Vec b) noexcept:
    return vec(a.x + b.x, a.y + b.y, a.z + b.z)


cdef inline Vec minus(Vec a, Vec b) noexcept:
    return vec(a.x - b.x, a.y - b.y, a.z - b.z)


cdef inline Vec times(Vec a, double s) noexcept:
    return vec(a.x * s, a.y * s, a.z * s)


cdef inline Vec along(Vec a, Vec b, double s) noexcept:
    """a + b s"""
    return vec(a.x + b.x * s, a.y + b.y * s, a.z + b.z * s)


cdef inline Vec each(Vec a, Vec b) noexcept:
    """The product, axis by axis."""
    return vec(a.x * b.x, a.y * b.y, a.z * b.z)


cdef inline bint nonzero(Vec a) noexcept:
    return a.x != 0 or a.y != 0 or a.z != 0


cdef inline double dot(Vec a, Vec b) noexcept:
    return a.x * b.x + a.y * b.y + a.z * b.z


cdef inline double length(Vec a) noexcept:
    return sqrt(dot(a, a))


cdef inline Vec cross(Vec a, Vec b) noexcept:
    return vec(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x)


cdef inline Vec to_world(Vec v, Pose p) noexcept:
    return along(along(times(p.x, v.x), p.y, v.y), p.z, v.z)


cdef inline Vec to_local(Vec v, Pose p) noexcept:
    return vec(dot(v, p.x), dot(v, p.y), dot(v, p.z))


cdef inline Pose compose(Pose child, Pose parent) noexcept:
    child.x, child.y = to_world(child.x, parent), to_world(child.y, parent)
    child.z = to_world(child.z, parent)
    child.origin = plus(to_world(child.origin, parent), parent.origin)
    return child


cdef inline Pose quaternion_axes(double w, Vec v) noexcept:
    cdef double scale = 1 / (sqrt(w * w + dot(v, v)) + TINY)
    w, v = w * scale, times(v, scale)
    cdef double rest = w * w - dot(v, v)
    cdef Pose p
    p.x = along(vec(rest, 2 * w * v.z, -2 * w * v.y), v, 2 * v.x)
    p.y = along(vec(-2 * w * v.z, rest, 2 * w * v.x), v, 2 * v.y)
    p.z = along(vec(2 * w * v.y, -2 * w * v.x, rest), v, 2 * v.z)
    p.origin = zero()
    return p


cdef inline Pose turn_axes(Vec turn) noexcept:
    """Where a rotation vector turns the unit axes."""
    cdef double angle = length(turn) + TINY
    return quaternion_axes(cos(angle / 2), times(turn, sin(angle / 2) / angle))


cdef inline Vec turn_between(Pose a, Pose b) noexcept:
    cdef Vec axis = times(plus(plus(cross(a.x, b.x), cross(a.y, b.y)), cross(a.z, b.z)), 0.5)
    cdef double cosine = (dot(a.x, b.x) + dot(a.y, b.y) + dot(a.z, b.z) - 1) / 2
    cdef double sine = length(axis) + TINY
    cdef double angle, t
    if sine < 0.03 * cosine:  # The series of atan is exact to rounding here, and much quicker.
        t = (sine / cosine) ** 2
        t = 1 - t * (1. / 3 - t * (1. / 5 - t * (1. / 7 - t * (1. / 9))))
        return times(axis, t / cosine)
    angle = atan2(sine, cosine)
    if not angle > 3.1:
        return times(axis, angle / sine)
    cdef Vec line = zero(), unit, row
    cdef int index
    for index in range(3):
        unit = vec(index == 0, index == 1, index == 2)
        row = plus(to_world(to_local(unit, a), b), to_world(to_local(unit, b), a))
        row = along(row, unit, -2 * cosine)
        if dot(row, row) > dot(line, line):
            line = row
    return times(line, copysign(angle / (length(line) + TINY), dot(line, axis)))
