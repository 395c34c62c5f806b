"""The compiled twin of `spatial.py`."""

cimport numpy as cnp

from followrig.base cimport _algebra as v
from followrig.base._algebra cimport TINY, Pose
from followrig.base._arrays cimport (
    Block, block, cell, count_of, doubles, get, get_from, get_pose, put, put_pose
)

cnp.import_array()

ctypedef void (*Item)(Block* a, Block* b, Block* out, Py_ssize_t i) noexcept

cdef enum:
    MAX_AXES = 8


cdef struct Kind:
    # What one item of an array is: (rows, width), or with no rows (width,).
    int rows, width


cdef Kind NUMBER = Kind(0, 1), VECTOR = Kind(0, 3), QUATERNION = Kind(0, 4), LOCAL = Kind(0, 10)
cdef Kind AXES = Kind(3, 3), POSE = Kind(4, 3), MOVE = Kind(2, 3)


cdef int _leading(cnp.ndarray a, Kind kind, cnp.npy_intp* shape, cnp.npy_intp* steps) except -1:
    """Broadcast the axes before an item's into `shape`, which is aligned to its end."""
    cdef int axes = cnp.PyArray_NDIM(a) - 2 - (kind.rows > 0), axis, place
    if axes > MAX_AXES:
        raise ValueError("the array has too many axes")
    for place in range(MAX_AXES):
        axis, steps[place] = place - MAX_AXES + axes, 0
        if axis >= 0 and cnp.PyArray_DIM(a, axis) != 1:
            if shape[place] != 1 and shape[place] != cnp.PyArray_DIM(a, axis):
                raise ValueError("the arrays cannot be broadcast together")
            shape[place], steps[place] = cnp.PyArray_DIM(a, axis), cnp.PyArray_STRIDE(a, axis)
    return axes


cdef inline object _map(Item item, first, Kind of_first, second, Kind of_second, Kind result):
    """Call `item` for each item of two arrays, broadcast as numpy would."""
    cdef cnp.ndarray a = doubles(first), b = doubles(second)
    cdef Py_ssize_t count = count_of(b) if count_of(a) == 1 else count_of(a), i, layer, left
    cdef Block x = block(a, of_first.rows, of_first.width, count)
    cdef Block y = block(b, of_second.rows, of_second.width, count)
    cdef cnp.npy_intp shape[MAX_AXES + 3]
    cdef cnp.npy_intp a_steps[MAX_AXES]
    cdef cnp.npy_intp b_steps[MAX_AXES]
    cdef int place, own = 2 + (result.rows > 0)
    for place in range(MAX_AXES):
        shape[place] = 1
    cdef int axes = _leading(a, of_first, shape, a_steps)
    axes = max(axes, _leading(b, of_second, shape, b_steps))
    shape[MAX_AXES] = result.rows
    shape[MAX_AXES + own - 2], shape[MAX_AXES + own - 1] = result.width, count
    cdef cnp.npy_intp* used = shape + MAX_AXES - axes
    cdef cnp.ndarray out = cnp.PyArray_EMPTY(axes + own, used, cnp.NPY_DOUBLE, 0)
    cdef Block z = block(out, result.rows, result.width, count)
    cdef Py_ssize_t size = z.rows * z.width * count
    for layer in range(cnp.PyArray_SIZE(out) // size if size else 0):
        x.data, y.data, left = cnp.PyArray_BYTES(a), cnp.PyArray_BYTES(b), layer
        for place in reversed(range(MAX_AXES - axes, MAX_AXES)):
            x.data += left % shape[place] * a_steps[place]
            y.data += left % shape[place] * b_steps[place]
            left //= shape[place]
        for i in range(count):
            item(&x, &y, &z, i)
        z.data += size * sizeof(double)
    return out


cdef Kind _kind(array, bint rows) except *:
    """For items of any width, and with `rows` of any height."""
    cdef cnp.ndarray a = doubles(array)
    cdef int axes = cnp.PyArray_NDIM(a)
    if axes < 2 + rows:
        raise ValueError(f"{(<object>a).shape} has too few axes")
    return Kind(cnp.PyArray_DIM(a, axes - 3) if rows else 0, cnp.PyArray_DIM(a, axes - 2))


cdef void _dot(Block* a, Block* b, Block* out, Py_ssize_t i) noexcept:
    cdef double total = 0
    cdef Py_ssize_t part
    for part in range(a.width):
        total += cell(a, 0, part, i)[0] * cell(b, 0, part, i)[0]
    cell(out, 0, 0, i)[0] = total


def dot(a, b):
    return _map(_dot, a, _kind(a, False), b, _kind(a, False), NUMBER)


cdef void _length(Block* a, Block* b, Block* out, Py_ssize_t i) noexcept:
    _dot(a, a, out, i)
    cell(out, 0, 0, i)[0] = v.sqrt(cell(out, 0, 0, i)[0])


def length(a):
    return _map(_length, a, _kind(a, False), a, _kind(a, False), NUMBER)


cdef void _cross(Block* a, Block* b, Block* out, Py_ssize_t i) noexcept:
    put(out, 0, i, v.cross(get(a, 0, i), get(b, 0, i)))


def cross(a, b):
    return _map(_cross, a, VECTOR, b, VECTOR, VECTOR)


cdef void _to_world(Block* a, Block* b, Block* out, Py_ssize_t i) noexcept:
    put(out, 0, i, v.to_world(get(a, 0, i), get_pose(b, i)))


def to_world(vector, pose):
    return _map(_to_world, vector, VECTOR, pose, AXES, VECTOR)


cdef void _to_local(Block* a, Block* b, Block* out, Py_ssize_t i) noexcept:
    put(out, 0, i, v.to_local(get(a, 0, i), get_pose(b, i)))


def to_local(vector, pose):
    return _map(_to_local, vector, VECTOR, pose, AXES, VECTOR)


cdef void _compose(Block* a, Block* b, Block* out, Py_ssize_t i) noexcept:
    put_pose(out, i, v.compose(get_pose(a, i), get_pose(b, i)))


def compose(child, parent):
    return _map(_compose, child, POSE, parent, POSE, POSE)


cdef inline Pose _along_axes(Pose p, v.Vec origin, Pose axes) noexcept:
    p.x, p.y, p.z = v.to_local(p.x, axes), v.to_local(p.y, axes), v.to_local(p.z, axes)
    p.origin = v.to_local(v.minus(p.origin, origin), axes)
    return p


cdef void _within(Block* a, Block* b, Block* out, Py_ssize_t i) noexcept:
    cdef Pose frame = get_pose(b, i)
    put_pose(out, i, _along_axes(get_pose(a, i), frame.origin, frame))


def within(poses, frames):
    return _map(_within, poses, POSE, frames, POSE, POSE)


cdef void _relative(Block* a, Block* b, Block* out, Py_ssize_t i) noexcept:
    cdef Pose frame = get_pose(b, i), duals = frame
    cdef double volume = v.dot(frame.x, v.cross(frame.y, frame.z))
    cdef double scale = 0 if abs(volume) < TINY else 1 / volume
    duals.x = v.times(v.cross(frame.y, frame.z), scale)
    duals.y = v.times(v.cross(frame.z, frame.x), scale)
    duals.z = v.times(v.cross(frame.x, frame.y), scale)
    put_pose(out, i, _along_axes(get_pose(a, i), frame.origin, duals))


def relative(poses, frames):
    return _map(_relative, poses, POSE, frames, POSE, POSE)


cdef void _quaternion_axes(Block* a, Block* b, Block* out, Py_ssize_t i) noexcept:
    put_pose(out, i, v.quaternion_axes(cell(a, 0, 0, i)[0], get_from(a, 0, 1, i)))


def quaternion_axes(q):
    return _map(_quaternion_axes, q, QUATERNION, q, QUATERNION, AXES)


cdef void _local_pose(Block* a, Block* b, Block* out, Py_ssize_t i) noexcept:
    cdef Pose p = v.quaternion_axes(cell(a, 0, 3, i)[0], get_from(a, 0, 4, i))
    cdef v.Vec scale = get_from(a, 0, 7, i)
    p.x, p.y, p.z = v.times(p.x, scale.x), v.times(p.y, scale.y), v.times(p.z, scale.z)
    p.origin = get(a, 0, i)
    put_pose(out, i, p)


def local_poses(locals_):
    return _map(_local_pose, locals_, LOCAL, locals_, LOCAL, POSE)


cdef void _turned(Block* a, Block* b, Block* out, Py_ssize_t i) noexcept:
    cdef Pose rotation = v.turn_axes(get(b, 0, i))
    cdef Py_ssize_t row
    for row in range(a.rows):
        put(out, row, i, v.to_world(get(a, row, i), rotation))


def turned(axes, turn):
    cdef Kind stack = Kind(_kind(axes, True).rows, 3)
    return _map(_turned, axes, stack, turn, VECTOR, stack)


cdef void _turn_between(Block* a, Block* b, Block* out, Py_ssize_t i) noexcept:
    put(out, 0, i, v.turn_between(get_pose(a, i), get_pose(b, i)))


def turn_between(start, end):
    return _map(_turn_between, start, AXES, end, AXES, VECTOR)


cdef void _displacement(Block* a, Block* b, Block* out, Py_ssize_t i) noexcept:
    cdef Pose start = get_pose(a, i), end = get_pose(b, i)
    put(out, 0, i, v.minus(end.origin, start.origin))
    put(out, 1, i, v.turn_between(start, end))


def displacement(start, end):
    return _map(_displacement, start, POSE, end, POSE, MOVE)


cdef void _displaced(Block* a, Block* b, Block* out, Py_ssize_t i) noexcept:
    cdef Pose p = v.turn_axes(get(a, 1, i))
    p.origin = get(a, 0, i)
    put_pose(out, i, p)


def displaced(move):
    return _map(_displaced, move, MOVE, move, MOVE, POSE)


cdef void _moved(Block* a, Block* b, Block* out, Py_ssize_t i) noexcept:
    cdef Pose start = get_pose(a, i), end = v.compose(start, v.turn_axes(get(b, 1, i)))
    end.origin = v.plus(start.origin, get(b, 0, i))
    put_pose(out, i, end)


def moved(poses, move):
    return _map(_moved, poses, POSE, move, MOVE, POSE)


cdef void _unit_axes(Block* a, Block* b, Block* out, Py_ssize_t i) noexcept:
    cdef Py_ssize_t row
    cdef v.Vec axis
    for row in range(a.rows):
        axis = get(a, row, i)
        put(out, row, i, v.times(axis, 1 / (v.length(axis) + TINY)) if row < 3 else axis)


cdef void _volume(Block* a, Block* b, Block* out, Py_ssize_t i) noexcept:
    cell(out, 0, 0, i)[0] = v.dot(get(a, 0, i), v.cross(get(a, 1, i), get(a, 2, i)))


def _unscaled(pose):
    cdef Kind stack = Kind(max(_kind(pose, True).rows, 3), 3)
    result = _map(_unit_axes, pose, stack, pose, stack, stack)
    cdef cnp.ndarray volumes = _map(_volume, result, AXES, result, AXES, NUMBER)
    cdef double smallest = 1
    cdef Py_ssize_t i
    for i in range(cnp.PyArray_SIZE(volumes)):
        smallest = v.minimum(smallest, (<double*>cnp.PyArray_DATA(volumes))[i])
    return result, volumes, smallest
