"""Those of the compiled loops that several files use, as functions that return their results."""

import numpy as np

from confsets.core.arrays import Floats
from confsets.density.adaptive.unsplit import loops


def diagonal(matrices: Floats) -> Floats:
    """A writable view of the diagonals of (..., column, column, sample) matrices."""
    return np.einsum("...aas->...as", matrices)


def warp(values: Floats, parameters: Floats) -> tuple[Floats, Floats]:
    """z, and dz / dx."""
    warped = np.empty(values.shape)
    slopes = np.empty(values.shape)
    loops.warp(values, parameters, warped, slopes)
    return warped, slopes


def moments(values: Floats, floors: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Each part's count, mean and scatter, from (part, row) weights."""
    parts, _, width = weights.shape
    d = values.shape[1]
    counts = np.empty((parts, width))
    means = np.empty((parts, d, width))
    scatters = np.empty((parts, d, d, width))
    loops.moments(values, floors, weights, counts, means, scatters)
    return counts, means, scatters


def whiten(matrices: Floats) -> Floats:
    """Lower triangular matrices W with W A W' = I, so that W'W is the inverse of A."""
    whiteners = np.zeros(matrices.shape)
    loops.whiten(matrices, whiteners)
    return whiteners


def normalise(log_terms: Floats) -> tuple[Floats, Floats]:
    """The terms' shares of their sums over the first axis, and the logs of those sums."""
    shares = np.empty(log_terms.shape)
    log_sums = np.empty(log_terms.shape[1:])
    loops.normalise(log_terms, shares, log_sums)
    return shares, log_sums
