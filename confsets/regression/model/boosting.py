"""Trees that are boosted from a smooth fit (Friedman, 2001), once for each fold of the pilot.

The model is the mean of the folds' trees, and each row's own fit comes from the fold that left it out.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.regression.model.additive import MOST_COLUMNS
from confsets.regression.model.columns import is_numeric
from confsets.regression.model.folds import folds_of
from confsets.regression.model.weighing import proven_share
from confsets.scores.trees import Boosting, Codes, Fold, Trees, boost

# In standard errors: neighbouring residuals this alike begin to call for trees, and call for them in full.
_LACK_OF_FIT = (3, 5)


class Boosted(NamedTuple):
    trees: Trees
    # For each row, the sum over the trees that left it out.
    held_out: Floats


def boost_in_folds(
    codes: Codes, target: Floats, units: Ints, count: int, options: Boosting, seed: int
) -> Boosted:
    everywhere = np.arange(len(target))
    held = folds_of(units, count)
    folds = [Fold(training=np.delete(everywhere, rows), held_out=everywhere[rows]) for rows in held]
    # Rounded, so that round-off from a change of units cannot change a tree.
    each = boost(codes, target.round(5), folds, options, seed)
    held_out = np.concatenate([trees.sums(codes[rows]) for rows, trees in zip(held, each, strict=True)])
    return Boosted(trees=Trees.joined(each).times(1 / count), held_out=held_out)


def share_of_trees(loss: Callable[[Floats], Floats], without: Floats, with_trees: Floats) -> float:
    """The weight that the trees earn, from held-out fits.

    One fold's trees are much noisier than the mean of all the folds', so their share is doubled, up to 1.
    """
    return min(2 * proven_share(loss, without, with_trees), 1.0)


def is_one_curve(X: Floats) -> bool:
    """Whether the covariates are at most one number and some categories, as on a centile chart."""
    return X.shape[1] <= MOST_COLUMNS and int(is_numeric(X).sum()) <= 1


def need_for_trees(X: Floats, residuals: Floats) -> float:
    """From 0 to 1: the most weight that trees may have.

    One curve stays smooth unless it plainly fails, as at a step. The test is von Neumann's (1941): sorted by
    category and then by the number, neighbouring residuals of a good fit are uncorrelated.
    """
    if not is_one_curve(X):
        return 1.0
    number_first = np.argsort(~is_numeric(X), kind="stable")
    order = np.lexsort([np.arange(len(X)), *X.T[number_first]])
    ordered = residuals[order] - residuals.mean()
    products = ordered[1:] * ordered[:-1]
    statistic = products.sum() / (np.linalg.norm(products) + 1e-9)
    return float(np.interp(statistic, _LACK_OF_FIT, [0, 1]))
