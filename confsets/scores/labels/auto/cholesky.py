"""Linear algebra on a cell's kernel matrix, through Cholesky's factorisation K = L L'."""

import numpy as np

from confsets.core.arrays import Floats
from confsets.core.jit import kernel
from confsets.scores.labels.ridge.similarity import Kernel, similarities


def invert(kernel: Kernel, rows: Floats) -> Floats:
    """K^-1."""
    from scipy.linalg.lapack import dpotri

    upper, _ = dpotri(_factor(kernel, rows).T, overwrite_c=True)
    return _mirrored(upper.T)


def solve(kernel: Kernel, rows: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """K^-1 Y, and each row's error in Y when it is fitted from the rows before it alone.

    All three have a row for each target.
    """
    return _substitute(_factor(kernel, rows), targets)


def _factor(kernel: Kernel, rows: Floats) -> Floats:
    """L, in the lower triangle. LAPACK stores by columns, so it is given the transpose."""
    from scipy.linalg.lapack import dpotrf

    n = len(rows)
    table = similarities(rows, rows, kernel.shape, True)
    np.fill_diagonal(table, kernel.diagonal)
    upper, failure = dpotrf(table[:n, :n].T, clean=False)
    if failure:
        raise np.linalg.LinAlgError("the kernel matrix is not positive definite")
    return upper.T


@kernel()
def _mirrored(lower: Floats) -> Floats:
    for i in range(len(lower)):
        for j in range(i):
            lower[j, i] = lower[i, j]
    return lower


@kernel(fastmath={"reassoc", "contract"})
def _substitute(factor: Floats, targets: Floats) -> tuple[Floats, Floats]:
    solution = targets.copy()
    errors = np.empty(targets.shape)
    for c in range(len(targets)):
        own = solution[c]
        for i in range(len(own)):  # L^-1 Y holds those errors, each over its standard deviation
            error = own[i]
            for j in range(i):
                error -= factor[i, j] * own[j]
            errors[c, i] = error
            own[i] = error / factor[i, i]
        for i in range(len(own) - 1, -1, -1):
            own[i] = found = own[i] / factor[i, i]
            for j in range(i):
                own[j] -= factor[i, j] * found
    return solution, errors
