"""C types for `vectors.py`."""

cimport cython

cdef extern from "math.h" nogil:
    cpdef double sqrt(double x)


@cython.final
cdef class Vector:
    cdef readonly double x, y, z


cpdef Vector xyz(double x, double y, double z)
cpdef Vector as_vector(values)
cpdef double dot(Vector a, Vector b)
cpdef double norm(Vector v)
cpdef Vector cross(Vector a, Vector b)
cpdef Vector along(Vector start, Vector direction, double length)
cpdef Vector scaled(Vector v, double factor)
cpdef double height_over(Vector point, Vector origin, Vector normal)
cpdef double distance(Vector a, Vector b)
cpdef Vector unit(Vector v, double least=*)
cpdef Vector across(Vector v, Vector axis)
cpdef Vector capped(Vector v, double limit)
cpdef Vector perpendicular(Vector v)
