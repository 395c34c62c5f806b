"""C types for `stumbling.py`."""

from followrig.base.turns cimport Quaternion, arc, turn_by
from followrig.base.vectors cimport Vector, along, capped, cross, dot, norm, unit
from followrig.ragdoll.balance.gait cimport Gait
from followrig.ragdoll.balance.physique cimport Member, Physique, Segment
from followrig.ragdoll.balance.bearing cimport Bearing

cdef extern from "math.h" nogil:
    cpdef double cos(double x)


cpdef keep_up(Gait gait, list nodes, grips, Vector wish, double assist)
cpdef bint is_lost(Gait gait, double margin)
cpdef bint is_calm(Gait gait, Vector wish)
cdef _shed_surplus(Physique body, stumble)
cdef Vector _force(Gait gait, Vector wish)
cdef Vector _torque(Gait gait)
cdef Vector _upright(Gait gait)
cdef _throw_arms(Physique body, Vector velocity)
