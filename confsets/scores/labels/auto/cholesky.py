"""Linear algebra on a cell's kernel matrix, through Cholesky's factorisation K = L L'."""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address

from confsets.core.arrays import Floats
from confsets.core.jit import kernel
from confsets.scores.labels.ridge.similarity import Kernel, similarities


def invert(kernel: Kernel, rows: Floats) -> Floats:
    """K^-1."""
    table = _factor(kernel, rows)
    _in_place("dpotri", table, len(rows))
    return _mirrored(table, len(rows))


def solve(kernel: Kernel, rows: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """K^-1 Y, and each row's error in Y when it is fitted from the rows before it alone.

    All three have a row for each target.
    """
    return _substitute(_factor(kernel, rows), targets)


def _factor(kernel: Kernel, rows: Floats) -> Floats:
    """L, in the lower triangle of a padded table."""
    table = similarities(rows, rows, kernel.shape, True)
    np.fill_diagonal(table, kernel.diagonal)
    _in_place("dpotrf", table, len(rows))
    return table


def _in_place(name: str, table: Floats, n: int) -> None:
    """A LAPACK routine on the lower triangle of the first n rows, which to Fortran is the upper one."""
    size, width, failure = ctypes.c_int(n), ctypes.c_int(table.shape[1]), ctypes.c_int()
    _lapack(name)(b"U", size, table.ctypes.data, width, failure)
    if failure.value:
        raise np.linalg.LinAlgError("the kernel matrix is not positive definite")


@cache
def _lapack(name: str) -> Any:
    """scipy's Python wrappers copy the matrix and hold the GIL, so cells could not share the cores."""
    whole = ctypes.POINTER(ctypes.c_int)
    signature = ctypes.CFUNCTYPE(None, ctypes.c_char_p, whole, ctypes.c_void_p, whole, whole)
    return signature(get_cython_function_address("scipy.linalg.cython_lapack", name))


@kernel()
def _mirrored(lower: Floats, n: int) -> Floats:
    full = np.empty((n, n))
    for i in range(n):
        for j in range(i + 1):
            full[i, j] = full[j, i] = lower[i, j]
    return full


@kernel(fastmath={"reassoc", "contract"})
def _substitute(factor: Floats, targets: Floats) -> tuple[Floats, Floats]:
    solution, errors = targets.copy(), np.empty(targets.shape)
    for c in range(len(targets)):
        own = solution[c]
        for i in range(len(own)):  # L^-1 Y holds those errors, each over its standard deviation
            error = own[i]
            for j in range(i):
                error -= factor[i, j] * own[j]
            errors[c, i], own[i] = error, error / factor[i, i]
        for i in range(len(own) - 1, -1, -1):
            own[i] = found = own[i] / factor[i, i]
            for j in range(i):
                own[j] -= factor[i, j] * found
    return solution, errors
