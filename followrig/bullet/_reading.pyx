"""The compiled twin of `reading.py`."""

from cpython.object cimport PyObject_TypeCheck, PyTypeObject
from libc.math cimport INFINITY, sqrt

from followrig.base._algebra cimport Vec, cross, length, times, vec
from followrig.base.poses cimport Pose, frame
from followrig.base.vectors cimport Vector, xyz
from followrig.bullet._floats cimport floats

from array import array

from panda3d import bullet

from followrig.bullet import layout

__all__ = [
    "Scanner", "address", "all_dynamic", "asleep_among", "awake_among", "body_pose",
    "contact_graph", "gravity_of", "heavier_among", "inertia_of", "is_awake", "is_dynamic",
    "is_solid", "kinematic_among", "least_gap", "mass_of", "most_along", "pose_marks",
    "position_of", "restitution_of", "settings_of", "speed_of", "spin_of", "spin_rate_of",
    "squared_loads", "squared_speeds", "static_among", "total_inverse_mass", "velocity_of",
    "with_both", "with_ccd", "with_either", "with_points",
]

cdef object Node = bullet.BulletRigidBodyNode, Manifold = bullet.BulletPersistentManifold
cdef object BodyNode = bullet.BulletBodyNode, Ghost = bullet.BulletGhostNode

try:
    manifolds = layout.ManifoldLayout()
    at = layout.body_layout(manifolds)
except layout.UnknownLayout as error:
    raise ImportError(f"this build of Bullet keeps its bodies another way: {error}") from None

probe = Node("probe")
if <size_t>floats(probe, Node) != probe.this:
    raise ImportError("this Panda3D wraps its nodes another way")
del probe

# Offsets in bytes: within a node, a rigid body, a manifold and a point.
cdef Py_ssize_t BODY = manifolds.body_in_node
cdef Py_ssize_t TRANSFORM = at["transform"], FLAGS = at["flags"], ACTIVATION = at["activation"]
cdef Py_ssize_t VELOCITY = at["linear_velocity"], SPIN = at["angular_velocity"]
cdef Py_ssize_t FORCE = at["total_force"], TORQUE = at["total_torque"], GRAVITY = at["gravity"]
cdef Py_ssize_t INVERSE_MASS = at["inv_mass"], INVERSE_INERTIA = at["inv_inertia_diag_local"]
cdef Py_ssize_t LINEAR_FACTOR = at["linear_factor"], ANGULAR_FACTOR = at["angular_factor"]
cdef Py_ssize_t LINEAR_DAMPING = at["linear_damping"], ANGULAR_DAMPING = at["angular_damping"]
cdef Py_ssize_t RESTITUTION = at["restitution"], CCD = at["ccd_motion_threshold"]
cdef Py_ssize_t COUNT = manifolds.count, BODIES = manifolds.bodies
cdef Py_ssize_t POINTS = manifolds.first_point, POINT_SIZE = manifolds.point_size
cdef Py_ssize_t GAP = 4 * manifolds.starts["distance"]
cdef Py_ssize_t NORMAL = 4 * manifolds.starts["normal_world_on_b"]

cdef int STATIC = layout.STATIC, KINEMATIC = layout.KINEMATIC, NO_RESPONSE = layout.NO_RESPONSE
cdef int ASLEEP = layout.ASLEEP, NOT_SIMULATED = layout.NOT_SIMULATED


cdef inline bint _is_rigid(node) noexcept:
    return PyObject_TypeCheck(node, <PyTypeObject*>Node)


cdef inline char* _body(node) except NULL:
    return (<char**>(<char*>floats(node, Node) + BODY))[0]


cdef inline float* _at(char* start, Py_ssize_t offset) noexcept:
    return <float*>(start + offset)


cdef inline int _int(char* start, Py_ssize_t offset) noexcept:
    return (<int*>(start + offset))[0]


cdef inline Vector _vector(float* f):
    return xyz(f[0], f[1], f[2])


cdef inline double _square(float* f) noexcept:
    return <double>f[0] * f[0] + <double>f[1] * f[1] + <double>f[2] * f[2]


cdef inline float _inverse(float value) noexcept:
    return <float>1 / value if value else 0


cdef int find_motion(node, Motion* motion) except -1:
    cdef char* body = _body(node)
    motion.transform = _at(body, TRANSFORM)
    motion.velocity, motion.spin = _at(body, VELOCITY), _at(body, SPIN)
    motion.force, motion.torque = _at(body, FORCE), _at(body, TORQUE)
    return 0


cpdef bint is_solid(node) except -1:
    if _is_rigid(node):
        return not _int(_body(node), FLAGS) & NO_RESPONSE
    if not isinstance(node, BodyNode):
        return True
    return not isinstance(node, Ghost) and node.get_collision_response()


cpdef bint is_dynamic(node) except -1:
    return _is_rigid(node) and mass_of(node) > 0 and not _int(_body(node), FLAGS) & KINEMATIC


cpdef bint is_awake(node) except -1:
    cdef int state = _int(_body(node), ACTIVATION)
    return state != ASLEEP and state < NOT_SIMULATED


cpdef double mass_of(node) except? -1:
    return _inverse(_at(_body(node), INVERSE_MASS)[0])


cpdef double restitution_of(node) except? -1:
    return _at(_body(node), RESTITUTION)[0]


cpdef Vector velocity_of(node):
    return _vector(_at(_body(node), VELOCITY))


cpdef Vector spin_of(node):
    return _vector(_at(_body(node), SPIN))


cpdef double speed_of(node) except -1:
    return sqrt(_square(_at(_body(node), VELOCITY)))


cpdef double spin_rate_of(node) except -1:
    return sqrt(_square(_at(_body(node), SPIN)))


cpdef Vector gravity_of(node):
    return _vector(_at(_body(node), GRAVITY))


cpdef Vector inertia_of(node):
    cdef float* f = _at(_body(node), INVERSE_INERTIA)
    return xyz(_inverse(f[0]), _inverse(f[1]), _inverse(f[2]))


cpdef Vector position_of(node, path=None):
    return _vector(_at(_body(node), TRANSFORM) + 12)


cpdef Pose body_pose(node):
    cdef float* f = _at(_body(node), TRANSFORM)
    # Bullet's axes are square only to single precision, which geometry in doubles would notice.
    cdef Vec x = _unit(vec(f[0], f[4], f[8]))
    cdef Vec z = _unit(cross(x, vec(f[1], f[5], f[9])))
    cdef Vec y = cross(z, x)
    return frame(xyz(x.x, x.y, x.z), xyz(y.x, y.y, y.z), xyz(z.x, z.y, z.z), _vector(f + 12))


cdef inline Vec _unit(Vec v) noexcept:
    return times(v, 1 / length(v))


def settings_of(node):
    cdef char* body = _body(node)
    cdef float[16] values
    cdef Py_ssize_t axis
    for axis in range(3):
        values[axis] = _at(body, INVERSE_INERTIA)[axis]
        values[3 + axis] = _at(body, GRAVITY)[axis]
        values[6 + axis] = _at(body, LINEAR_FACTOR)[axis]
        values[9 + axis] = _at(body, ANGULAR_FACTOR)[axis]
    values[12], values[13] = _at(body, LINEAR_DAMPING)[0], _at(body, ANGULAR_DAMPING)[0]
    values[14], values[15] = _at(body, INVERSE_MASS)[0], _int(body, FLAGS) & KINEMATIC
    return hash((<char*>values)[:sizeof(values)])


def awake_among(nodes):
    return [node for node in nodes if is_awake(node)]


def asleep_among(nodes):
    return [node for node in nodes if not is_awake(node)]


def kinematic_among(nodes):
    return [node for node in nodes if _int(_body(node), FLAGS) & KINEMATIC]


def static_among(nodes):
    return [node for node in nodes if _int(_body(node), FLAGS) & (STATIC | KINEMATIC) == STATIC]


def with_ccd(nodes):
    return [node for node in nodes if _at(_body(node), CCD)[0]]


def heavier_among(list nodes, double mass):
    return [node for node in nodes if mass_of(node) > mass]


def pose_marks(list nodes):
    return [_pose_hash(<unsigned int*>_at(_body(node), TRANSFORM)) for node in nodes]


cdef inline unsigned long long _pose_hash(unsigned int* words) noexcept:
    """FNV-1a, word by word, without each row's padding."""
    cdef unsigned long long mixed = 14695981039346656037ULL
    cdef Py_ssize_t row, column
    for row in range(4):
        for column in range(3):
            mixed = (mixed ^ words[4 * row + column]) * 1099511628211ULL
    return mixed


def all_dynamic(list nodes):
    for node in nodes:
        if not mass_of(node) or _int(_body(node), FLAGS) & KINEMATIC:
            return False
    return True


def total_inverse_mass(list nodes):
    cdef double total = 0
    for node in nodes:
        total += _at(_body(node), INVERSE_MASS)[0]
    return total


def squared_speeds(list nodes):
    return _squares(nodes, VELOCITY, SPIN)


def squared_loads(list nodes):
    return _squares(nodes, FORCE, TORQUE)


cdef double _squares(list nodes, Py_ssize_t first, Py_ssize_t second) except -1:
    cdef double total = 0
    cdef char* body
    for node in nodes:
        body = _body(node)
        total += _square(_at(body, first)) + _square(_at(body, second))
    return total


cpdef size_t address(manifold) except 0:
    return (<size_t*>floats(manifold, Manifold))[0]


cpdef double least_gap(manifold) except? -1:
    cdef char* start = <char*>address(manifold)
    cdef double least = INFINITY
    cdef Py_ssize_t point
    for point in range(_int(start, COUNT)):
        least = min(least, _at(start, POINTS + point * POINT_SIZE + GAP)[0])
    return least


cpdef double most_along(manifold, Vector direction) except? -2:
    cdef char* start = <char*>address(manifold)
    cdef double most = -1
    cdef Py_ssize_t point
    cdef float* f
    for point in range(_int(start, COUNT)):
        f = _at(start, POINTS + point * POINT_SIZE + NORMAL)
        most = max(most, f[0] * direction.x + f[1] * direction.y + f[2] * direction.z)
    return most


cdef class Scanner:
    cdef list _pairs
    # For each pair, the addresses of its manifold and of its two bodies. The pair keeps both nodes
    # alive, so no other body can come to have either address.
    cdef unsigned long long[::1] _marks

    def __init__(self):
        self._pairs, self._marks = [], array("Q", [0])

    def scan(self, world):
        cdef tuple found = world.get_manifolds()
        cdef Py_ssize_t known = len(self._pairs), i
        cdef size_t start
        cdef size_t* bodies
        cdef list pairs = []
        if 3 * len(found) > len(self._marks):
            self._marks, known = array("Q", [0]) * (6 * len(found)), 0
        cdef unsigned long long* mark = &self._marks[0]
        old, self._pairs = self._pairs, []  # The marks would not fit the old ones if this raised.
        for i in range(len(found)):
            manifold = found[i]
            start = address(manifold)
            bodies = <size_t*>(<char*>start + BODIES)
            if i < known and mark[0] == start and mark[1] == bodies[0] and mark[2] == bodies[1]:
                pairs.append(old[i])
            else:
                mark[0], mark[1], mark[2] = start, bodies[0], bodies[1]
                pairs.append((manifold.get_node0(), manifold.get_node1(), manifold))
            mark += 3
        self._pairs = pairs
        return pairs


def with_points(list pairs):
    cdef tuple pair
    return [pair for pair in pairs if _int(<char*>address(pair[2]), COUNT)]


def with_either(list pairs, nodes):
    cdef tuple pair
    return [pair for pair in pairs if pair[0] in nodes or pair[1] in nodes]


def with_both(list pairs, nodes):
    cdef tuple pair
    return [pair for pair in pairs if pair[0] in nodes and pair[1] in nodes]


def contact_graph(list pairs):
    cdef dict graph = {}
    for a, b, manifold in pairs:
        _add_edge(graph, a, (b, 1, manifold))
        _add_edge(graph, b, (a, -1, manifold))
    return graph


cdef inline _add_edge(dict graph, node, tuple edge):
    cdef list edges = graph.get(node)
    if edges is None:
        graph[node] = [edge]
    else:
        edges.append(edge)
