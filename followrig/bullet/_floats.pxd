"""The floats of Panda3D's vectors and matrices, read where they lie."""

from cpython.object cimport PyObject, PyObject_TypeCheck, PyTypeObject

from followrig.base._algebra cimport Pose, Vec, vec

cdef struct Wrapper:
    # What follows the header of a Python object of Panda3D's. `_transfer` checks it on import.
    void* kind
    float* wrapped


cdef inline float* floats(value, kind) except NULL:
    """Of an instance of `kind`, which is a class whose floats come first. Valid while it lives."""
    if not PyObject_TypeCheck(value, <PyTypeObject*>kind):
        raise TypeError(f"{value!r} is no {kind.__name__}")
    cdef float* found = (<Wrapper*>(<char*><void*>value + sizeof(PyObject))).wrapped
    if found == NULL:
        raise TypeError(f"this {kind.__name__} was never made")
    return found


cdef inline Vec read(float* f) noexcept:
    return vec(f[0], f[1], f[2])


cdef inline void write(float* f, Vec v) noexcept:
    f[0], f[1], f[2] = <float>v.x, <float>v.y, <float>v.z


cdef inline Pose read_matrix(float* f) noexcept:
    cdef Pose p
    p.x, p.y, p.z, p.origin = read(f), read(f + 4), read(f + 8), read(f + 12)
    return p


cdef inline void write_matrix(float* f, Pose p) noexcept:
    write(f, p.x)
    write(f + 4, p.y)
    write(f + 8, p.z)
    write(f + 12, p.origin)
    f[3], f[7], f[11], f[15] = 0, 0, 0, 1
