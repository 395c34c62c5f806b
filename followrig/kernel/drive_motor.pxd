"""C types for `drive_motor.py`."""

cimport cython

cdef extern from "math.h" nogil:
    cpdef double sqrt(double x)

ctypedef (double, double, double) Three

cdef double RANGE, GIVE, SOFTEST, TRIM_RATE, MOST_TRIM, YIELD, INERTIA_RATIO, TINY, UNLIMITED, _SUNK
cdef Py_ssize_t _CHANGE, _CHASE, _KICK, _ERROR, _OUTSIDE, _GAINED, _GAIN, _FREE, _FALL, _INERTIA
cdef Py_ssize_t _OFFSET, _LAST, _EXPECTED, _TRIM, _KEPT, _LOAD_SHARE, _MAX_IMPULSE, _YIELDS
cdef Py_ssize_t _CATCH_UP_CHANGE


@cython.final
cdef class Effort:
    cdef readonly double least_inertia
    cdef readonly tuple offset
    cdef readonly list most, softness, speed, trim, within


cdef Effort effort(
    double* column, double* solved, double* pose, double* load, double h, bint touching, bint alone
)
@cython.locals(at=Py_ssize_t, axis=Py_ssize_t)
cdef double _half(
    Effort out, Py_ssize_t side, double* column, double* solved, double* load, Three inertia,
    Three spent, double moment, double bears, double h,
)
cdef double _shared(double* column, double* solved, Py_ssize_t axis, double near)
cdef double _about(double* pose, Three moments, Py_ssize_t axis)
cdef _keep_grip(double* column, double* pose, Three arm, list[double] most, bint touching)
cdef _allow(list[double] most, Py_ssize_t at, Three impulse, Three gain)
cdef _limit(list[double] most, Py_ssize_t at, double left)
cdef double _per_axis(Three gain)
cdef double _fit(Three spent, Three more, double limit)
cdef Three _momentum(double* pose, Three moments, Three spin)
cdef Three _to_world(double* pose, Three v)
cdef Three _at(double* column, Py_ssize_t start)
cdef Three _of(list[double] values, Py_ssize_t start)
cdef double _clip(double value, double low, double high)
cdef Three _plus(Three a, Three b)
cdef Three _each(Three a, Three b)
cdef Three _times(Three a, double factor)
cdef Three _sizes(Three a)
cdef double _dot(Three a, Three b)
cdef double _length(Three a)
cdef Three _cross(Three a, Three b)
