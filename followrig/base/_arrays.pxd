"""The twins' one way into numpy's memory. Making a `Block` checks the array's type and shape.

A build with FOLLOWRIG_CHECKED set also checks every index, and aborts on a bad one.
"""

cimport numpy as cnp

from followrig.base._algebra cimport Pose, Vec, vec

cdef extern from *:
    const bint CHECKED "FOLLOWRIG_CHECKED"
    void Py_FatalError(const char* message)

cdef extern from *:
    """
    #ifndef __GNUC__
    #define __builtin_prefetch(address)
    #endif
    """
    void prefetch "__builtin_prefetch"(const void* address)

cdef struct Block:
    # Of an array (rows, width, count). A step is in bytes, and 0 where one item serves for all.
    char* data
    Py_ssize_t rows, width, count, row_step, width_step, step


cdef inline cnp.ndarray doubles(values):
    """The same array if it is of float64, or else a copy that is."""
    if cnp.PyArray_Check(values) and cnp.PyArray_TYPE(values) == cnp.NPY_DOUBLE:
        if cnp.PyArray_ISBEHAVED_RO(values):
            return values
    return cnp.PyArray_FROM_OTF(values, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_IN_ARRAY)


cdef inline cnp.ndarray empty(Py_ssize_t rows, Py_ssize_t width, Py_ssize_t count):
    """With 0 rows, it is (width, count)."""
    cdef cnp.npy_intp shape[3]
    shape[0], shape[1], shape[2] = rows, width, count
    return cnp.PyArray_EMPTY(3 - (rows == 0), shape + (rows == 0), cnp.NPY_DOUBLE, 0)


cdef inline Py_ssize_t count_of(cnp.ndarray array) except -1:
    if array is None or cnp.PyArray_NDIM(array) == 0:
        raise ValueError("an array is needed")
    return cnp.PyArray_DIM(array, cnp.PyArray_NDIM(array) - 1)


cdef inline Block block(
    cnp.ndarray array, Py_ssize_t rows, Py_ssize_t width, Py_ssize_t count
) except *:
    """The first `rows` of the last three axes. With 0 rows, the last two axes are one row.

    It does not keep the array alive.
    """
    cdef Py_ssize_t last = count_of(array), axes = cnp.PyArray_NDIM(array)
    cdef cnp.npy_intp* shape = cnp.PyArray_DIMS(array) + axes
    cdef cnp.npy_intp* steps = cnp.PyArray_STRIDES(array) + axes
    if cnp.PyArray_TYPE(array) != cnp.NPY_DOUBLE or not cnp.PyArray_ISBEHAVED_RO(array):
        raise TypeError("the array is not of float64")
    if axes < 2 + (rows > 0) or shape[-2] != width or (rows and shape[-3] < rows):
        raise ValueError(f"{(<object>array).shape} does not end in {rows} rows of {width}")
    if last != count and last != 1:
        raise ValueError(f"{(<object>array).shape} does not hold {count} items")
    if count and not cnp.PyArray_SIZE(array):
        count = 0  # An earlier axis is empty.
    cdef Block b
    b.data, b.rows, b.width, b.count = cnp.PyArray_BYTES(array), rows or 1, width, count
    b.row_step, b.width_step = steps[-3] if rows else 0, steps[-2]
    b.step = steps[-1] if last == count else 0
    return b


cdef inline Block whole(
    cnp.ndarray array, Py_ssize_t rows, Py_ssize_t width, Py_ssize_t count
) except *:
    """For an array that has no earlier axes."""
    cdef Block b = block(array, rows, width, count)
    if cnp.PyArray_NDIM(array) != 2 + (rows > 0):
        raise ValueError(f"{(<object>array).shape} has too many axes")
    return b


cdef inline Block numbers(cnp.ndarray array, Py_ssize_t count) except *:
    """For an array of one axis."""
    cdef Block b
    if count_of(array) != count or cnp.PyArray_NDIM(array) != 1:
        raise ValueError(f"{(<object>array).shape} is not {count} numbers")
    if cnp.PyArray_TYPE(array) != cnp.NPY_DOUBLE or not cnp.PyArray_ISBEHAVED_RO(array):
        raise TypeError("the array is not of float64")
    b.data, b.rows, b.width, b.count = cnp.PyArray_BYTES(array), 1, 1, count
    b.row_step, b.width_step, b.step = 0, 0, cnp.PyArray_STRIDE(array, 0)
    return b


cdef inline Py_ssize_t index_at(cnp.ndarray indices, Py_ssize_t i, Py_ssize_t count) except -1:
    """`indices[i]`, which must be a place among `count`. As in numpy, -1 is the last."""
    if indices is None or cnp.PyArray_NDIM(indices) != 1 or not cnp.PyArray_ISBEHAVED_RO(indices):
        raise TypeError("indices are an array of one axis")
    if cnp.PyArray_TYPE(indices) != cnp.NPY_INTP or not 0 <= i < cnp.PyArray_DIM(indices, 0):
        raise IndexError(f"there is no index number {i}")
    cdef Py_ssize_t index = (<cnp.npy_intp*>cnp.PyArray_GETPTR1(indices, i))[0]
    if not -count <= index < count:
        raise IndexError(f"{index} is not among {count}")
    return index + count if index < 0 else index


cdef inline double* cell(Block* b, Py_ssize_t row, Py_ssize_t part, Py_ssize_t i) noexcept:
    if CHECKED and not (0 <= row < b.rows and 0 <= part < b.width and 0 <= i < b.count):
        Py_FatalError("followrig: an index is out of bounds")
    return <double*>(b.data + row * b.row_step + part * b.width_step + i * b.step)


cdef inline void look_ahead(Block* b, Py_ssize_t i) noexcept:
    """Have a later item fetched. A processor foresees only a few rows of a wide table by itself."""
    cdef Py_ssize_t row, part
    if i % 8 == 0 and i + 16 < b.count:
        for row in range(b.rows):
            for part in range(b.width):
                prefetch(cell(b, row, part, i + 16))


cdef inline double number(Block* b, Py_ssize_t i) noexcept:
    return cell(b, 0, 0, i)[0]


cdef inline Vec get_from(Block* b, Py_ssize_t row, Py_ssize_t part, Py_ssize_t i) noexcept:
    return vec(cell(b, row, part, i)[0], cell(b, row, part + 1, i)[0], cell(b, row, part + 2, i)[0])


cdef inline void put_from(Block* b, Py_ssize_t row, Py_ssize_t part, Py_ssize_t i, Vec v) noexcept:
    cell(b, row, part, i)[0], cell(b, row, part + 1, i)[0] = v.x, v.y
    cell(b, row, part + 2, i)[0] = v.z


cdef inline Vec get(Block* b, Py_ssize_t row, Py_ssize_t i) noexcept:
    return get_from(b, row, 0, i)


cdef inline void put(Block* b, Py_ssize_t row, Py_ssize_t i, Vec v) noexcept:
    put_from(b, row, 0, i, v)


cdef inline Pose get_pose(Block* b, Py_ssize_t i) noexcept:
    """A block of three rows has its origin at zero."""
    cdef Pose p
    p.x, p.y, p.z = get(b, 0, i), get(b, 1, i), get(b, 2, i)
    p.origin = get(b, 3, i) if b.rows > 3 else vec(0, 0, 0)
    return p


cdef inline void put_pose(Block* b, Py_ssize_t i, Pose p) noexcept:
    put(b, 0, i, p.x)
    put(b, 1, i, p.y)
    put(b, 2, i, p.z)
    if b.rows > 3:
        put(b, 3, i, p.origin)
