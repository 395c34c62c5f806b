"""C types for `drive_motor.py`."""

cimport cython

from followrig.base.vectors cimport Vector, along, cross, dot, norm, scaled, xyz

cdef extern from "math.h" nogil:
    cpdef double sqrt(double x)

cdef double RANGE, COMPLIANCE, MAX_CFM, TRIM_RATE, MAX_TRIM, YIELD, INERTIA_RATIO, SAG
cdef double TINY, UNLIMITED
cdef Vector _NONE
cdef Py_ssize_t _CHANGE, _CHASE, _KICK, _ERROR, _OUTSIDE, _GAINED, _GAIN, _FREE, _FALL, _INERTIA
cdef Py_ssize_t _OFFSET, _LAST, _EXPECTED, _TRIM, _KEPT, _LOAD_SHARE, _MAX_IMPULSE, _YIELDS
cdef Py_ssize_t _CATCH_UP_CHANGE, _MASS, _WEIGHT, _MOMENT_OF_INERTIA, _MAX_MOMENT, _TENSOR


@cython.final
cdef class Effort:
    cdef readonly double min_inertia
    cdef readonly Vector offset
    cdef readonly double[6] cfm, max_impulse, speed, trim
    cdef readonly double[2] force_scales


@cython.locals(push=Vector, twist=Vector, speed=cython.p_double, bounds=cython.p_double)
cdef Effort effort(
    double* column, double* solved, double* pose, double* load, double h, bint touching, bint alone
)


@cython.locals(
    at=Py_ssize_t, axis=Py_ssize_t, part=Py_ssize_t, own=double, share=double, trim=double,
    shares=Vector, shared=Vector, borne=Vector,
)
cdef double _add_half(
    Effort out, Py_ssize_t side, double* column, double* solved, double* load, Vector inertia,
    Vector spent, double max_moment, double lifts, double h,
)
cdef bint _is_propped_up(double* column, double* solved)
cdef double _load_change(double* column, double* solved, Py_ssize_t axis, double nearness)
cdef Vector _times_tensor(double* load, Vector spin)
cdef double _part(Vector v, Py_ssize_t axis) noexcept
cdef Vector _sizes(Vector v)
cdef double _refused(double* solved, Py_ssize_t axis)
cdef double _about(double* pose, Vector moments, Py_ssize_t axis)
cdef _keep_grip(double* column, double* pose, Vector arm, double* bounds, bint touching)
cdef Vector _on_driven_axes(Vector impulse, Vector gain)
cdef _add(double* values, Py_ssize_t at, Vector more)
cdef _limit(double* bounds, Py_ssize_t at, double limit)
cdef double _per_axis(Vector gain)
cdef double _fit(Vector spent, Vector more, double limit)
cdef Vector _momentum(double* pose, Vector moments, Vector spin)
cdef Vector _to_world(double* pose, Vector v)
cdef Vector _at(double* column, Py_ssize_t start)
cdef double _clip(double value, double low, double high)
