"""Ridge regression that resists outliers and finds its own penalties."""

from typing import NamedTuple

import numpy as np

from confsets.conformal.scales import spread_of
from confsets.core.arrays import Floats, Ints

# Huber's constant, in spreads. At 2.5 it costs under 1% of efficiency on normal errors.
OUTLYING = 2.5


class Ridge(NamedTuple):
    weights: Floats
    # For each group of columns.
    penalties: Floats
    # The inverse of the penalised Gram matrix, and the roots of the rows' Huber weights in it.
    inverse: Floats
    row_roots: Floats


def robust_ridge(
    design: Floats,
    response: Floats,
    groups: Ints,
    rounds: int,
    start: Ridge | None = None,
    outlying: float = OUTLYING,
) -> Ridge:
    """Huber regression with a ridge penalty for each group of columns but group 0.

    Each round reweights the rows once, and takes two steps of Schall's (1991) iteration for variance
    components: penalty = noise variance x the group's degrees of freedom / the sum of its squared weights.
    Version 1's bands are refitted by this, so its steps must not change.
    """
    weights = start.weights if start else np.zeros(design.shape[1])
    penalties = start.penalties if start else np.ones(groups.max() + 1)
    residuals = response - design @ weights
    for _ in range(rounds):
        limit = outlying * max(float(spread_of(residuals)), float(np.median(np.abs(residuals))), 1e-9)
        row_roots = np.sqrt(limit / np.maximum(np.abs(residuals), limit))
        rows = design * row_roots[:, None]
        gram = rows.T @ rows
        moments = rows.T @ (response * row_roots)
        for _ in range(2):
            ridge = _column_penalties(penalties, groups, gram)
            inverse = np.linalg.inv(gram + np.diag(ridge))
            weights = inverse @ moments
            residuals = response - design @ weights
            freedom = (1 - ridge * inverse.diagonal()).clip(1e-12, 1)
            noise = np.minimum(residuals**2, limit**2).sum() / max(len(design) - freedom.sum(), 1)
            penalties = noise * np.bincount(groups, freedom) / (np.bincount(groups, weights**2) + 1e-30)
            penalties = penalties.clip(0, 1e8)
    return Ridge(weights=weights, penalties=penalties, inverse=inverse, row_roots=row_roots)


def held_out_fits(design: Floats, response: Floats, groups: Ints, fit: Ridge, folds: list[slice]) -> Floats:
    """Each row's fit by the other folds, at the penalties and the rows' weights of `fit`."""
    rows = design * fit.row_roots[:, None]
    targets = response * fit.row_roots
    gram = rows.T @ rows
    moments = rows.T @ targets
    gram += np.diag(_column_penalties(fit.penalties, groups, gram))
    fits = np.empty(len(design))
    for fold in folds:
        weights = np.linalg.solve(gram - rows[fold].T @ rows[fold], moments - rows[fold].T @ targets[fold])
        fits[fold] = design[fold] @ weights
    return fits


def _column_penalties(penalties: Floats, groups: Ints, gram: Floats) -> Floats:
    """Each column's penalty. A floor keeps the equations solvable when the data have no noise."""
    return np.maximum(penalties[groups] * (groups > 0), 1e-10 * gram.diagonal() + 1e-10)
