"""Estimates that outliers cannot carry off."""

from typing import NamedTuple

import numpy as np

from confsets.core.arrays import Floats, Ints

# In spreads: the residual beyond which a row's pull stops growing.
_OUTLYING = 2.5


def spread_of(values: Floats) -> Floats:
    """For each column, a normal sample's standard deviation, read robustly; 0 only if it is constant."""
    ordered = np.sort(values, axis=0)
    n = len(ordered)
    quartiles = (ordered[-1 - n // 4] - ordered[n // 4]) / 1.35
    return np.where(quartiles > 0, quartiles, (np.abs(ordered - ordered[n // 2]) / n).sum(axis=0) * 1.25)


def leaning(values: Floats) -> Floats:
    """For each column of shuffled rows, 1 or -1; the other one if the column is negated.

    An arbitrary choice that is made on `values * leaning(values)` does not depend on which way an axis runs.
    """
    first_other = np.take_along_axis(values, (values != values[0]).argmax(axis=0)[None], axis=0)[0]
    return np.where(first_other < values[0], -1.0, 1.0)


def middle_of(values: Floats) -> Floats:
    """Each column's median, which cannot overflow."""
    ordered = np.sort(values, axis=0)
    return ordered[len(values) // 2] / 2 + ordered[(len(values) - 1) // 2] / 2


class Ridge(NamedTuple):
    weights: Floats
    penalties: Floats
    # Of the penalised Gram matrix.
    inverse: Floats


def robust_ridge(
    design: Floats, response: Floats, groups: Ints, rounds: int, start: Ridge | None = None
) -> Ridge:
    """Huber regression with a ridge penalty for each group of columns but group 0.

    Rows are reweighted once a round. The penalties come from Schall's iteration for variance components.
    """
    weights, penalties = start[:2] if start else (np.zeros(design.shape[1]), np.ones(groups.max() + 1))
    residuals = response - design @ weights
    for _ in range(rounds):
        limit = _OUTLYING * max(float(spread_of(residuals)), float(np.median(np.abs(residuals))), 1e-9)
        root = np.sqrt(limit / np.maximum(np.abs(residuals), limit))
        rows = design * root[:, None]
        gram, moments = rows.T @ rows, rows.T @ (response * root)
        # The floor keeps the equations solvable when the data have no noise.
        floor = 1e-10 * gram.diagonal() + 1e-10
        for _ in range(2):
            ridge = np.maximum(penalties[groups] * (groups > 0), floor)
            inverse = np.linalg.inv(gram + np.diag(ridge))
            weights = inverse @ moments
            residuals = response - design @ weights
            freedom = (1 - ridge * inverse.diagonal()).clip(1e-12, 1)
            noise = np.minimum(residuals**2, limit**2).sum() / max(len(design) - freedom.sum(), 1)
            penalties = noise * np.bincount(groups, freedom) / (np.bincount(groups, weights**2) + 1e-30)
            penalties = penalties.clip(0, 1e8)
    return Ridge(weights, penalties, inverse)
