"""C types for `tree.py`."""

from followrig.base.vectors cimport Vector, dot, xyz
from followrig.collision.narrow_phase.space cimport Box


cdef class Node(Box):
    cdef readonly bint is_leaf
    cdef public list[Node] children

    cpdef list[Node] divide(self)
    cdef collect(self, Box box, list[Node] leaves)
    cdef bint reaches_into(self, Box box)


cdef class Cluster(Node):
    cdef list[Node] _members

    cpdef list[Node] divide(self)


cdef Vector longest_axis(Box box)
