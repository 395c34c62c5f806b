# cython: infer_types=True
"""The compiled twin of `motor_batch.py`."""

cimport numpy as cnp

from followrig.base._arrays cimport Block, cell, count_of, get, put, whole
from followrig.follow.law.drive_motor cimport Effort, effort

from followrig.follow.law import drive_table

cnp.import_array()

cdef enum:
    TALLEST = 256

cdef Py_ssize_t HEIGHT = drive_table.HEIGHT, LOAD_HEIGHT = drive_table.LOAD_HEIGHT
cdef Py_ssize_t _TRIM = drive_table.STARTS["trim"], _YIELDS = drive_table.STARTS["yields"]
assert HEIGHT <= TALLEST and LOAD_HEIGHT <= TALLEST


cdef void _copy(Block* b, Py_ssize_t i, double* column) noexcept:
    cdef Py_ssize_t row, part
    for row in range(b.rows):
        for part in range(b.width):
            column[row * b.width + part] = cell(b, row, part, i)[0]


def efforts(table, out, poses, velocity, loads, list places, touching, held, double h):
    to_set, solution, shares = out
    cdef Py_ssize_t n = count_of(table), i, part
    cdef Block t = whole(table, 0, HEIGHT, n), solutions = whole(solution, 12, 3, n), carried
    cdef Block frames = whole(poses, 4, 3, n), scales = whole(shares, 3, 2, n)
    cdef Block old = whole(velocity, 2, 3, n), new = whole(to_set, 2, 3, n)
    cdef double[TALLEST] column, solved, pose, load
    cdef list found = []
    cdef Effort asked
    cdef bint touches, alone
    if loads is not None:
        carried = whole(loads, 0, LOAD_HEIGHT, n)
    for part in range(LOAD_HEIGHT):
        load[part] = 0
    for place in places:
        i = place
        if not 0 <= i < n:
            raise IndexError(f"{i} is not among {n}")
        _copy(&t, i, column)
        _copy(&solutions, i, solved)
        _copy(&frames, i, pose)
        if loads is not None:
            _copy(&carried, i, load)
        touches = place in touching
        alone = place in held or (touches and column[_YIELDS] > 0)
        asked = effort(column, solved, pose, load, h, touches, alone)
        found.append(asked)
        for part in range(2):
            if alone:
                put(&new, part, i, get(&old, part, i))
            cell(&scales, 2, part, i)[0] *= asked.force_scales[part]
    for part in range(6):
        for i in range(n):
            cell(&t, 0, _TRIM + part, i)[0] = 0
    for i, asked in zip(places, found):
        for part in range(6):
            cell(&t, 0, _TRIM + part, i)[0] = asked.trim[part]
    return found
