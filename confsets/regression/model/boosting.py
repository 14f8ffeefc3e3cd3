"""The built-in models of a response's centre and scale: the lasso, then whatever helps on held-out rows.

With up to three covariates, a band's smooth trend may take the lasso's place. Trees are boosted from either
(Friedman, 2001), once for each fold of the pilot: the model is the mean of the folds' models, and each
row's own fit comes from the fold that left it out.
"""

from typing import Any

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.regression.model.folds import folds_of
from confsets.regression.model.trend import Trend, fit_trend
from confsets.scores.trees import Boosting, Fold, Loss, Trees, boost

# Trees gained nothing on fewer pilot rows. A scale is harder to see than a centre, and takes twice as many.
_FEWEST_FOR_TREES = 60
# With fewer, the trend has hardly a term beyond its plane.
_FEWEST_FOR_TREND = 20
# Three folds cost twice what two do. From this many rows on they gain under 1% of a set's size.
_TWO_FOLDS = 10_000
# Twice the usual rate halves the rounds, for sets about 2% larger. The rest is to keep small leaves steady.
_BOOSTING: dict[str, Any] = {
    "learning_rate": 0.2,
    "most_depth": 10,
    "penalty": 5,
    "column_share": 0.7,
    "most_trees": 300,
    "least_gain": 0.005,
}
# Random cuts in large leaves (Geurts, Ernst and Wehenkel, 2006) give a smoother fit where noise dominates.
_GENTLE = {"random_cuts": 2, "fewest_in_leaf": 20}


def _trend(X: Floats, y: Floats, units: Ints) -> tuple[Trend, Floats]:
    """The trend, and each row's fit by other rows."""
    held_out = np.empty(len(y))
    for fold in folds_of(units, 4):
        held_out[fold] = fit_trend(np.delete(X, fold, axis=0), np.delete(y, fold), False).predict(X[fold])
    return fit_trend(X, y, False), held_out


def helps(before: Floats, after: Floats) -> bool:
    """Whether the rows' held-out losses fall, on average, by more than one standard error."""
    gains = before - after
    return bool(gains.mean() > gains.std() / np.sqrt(len(gains)) + 1e-9)


def _huber_loss(errors: Floats) -> Floats:
    return np.where(np.abs(errors) < 1, errors**2 / 2, np.abs(errors) - 0.5)


def _huber_derivatives(target: Floats, fits: Floats) -> tuple[Floats, Floats]:
    return (fits - target).clip(-1, 1), np.ones(1)


def _gamma_derivatives(target: Floats, log_means: Floats) -> tuple[Floats, Floats]:
    ratios = target * np.exp(-log_means)
    return 1 - ratios, ratios


_HUBER = Loss(lambda target, fits: _huber_loss(target - fits), _huber_derivatives)
_GAMMA = Loss(lambda target, fits: target * np.exp(-fits) + fits, _gamma_derivatives)


def _boost(
    codes: Any, target: Floats, held: list[slice], options: dict[str, Any], seed: int
) -> tuple[Trees, Floats, int]:
    """The mean of the folds' trees, each row's sum over the trees that left it out, and the rounds kept."""
    everywhere = np.arange(len(target))
    folds = [Fold(training=np.delete(everywhere, rows), held_out=everywhere[rows]) for rows in held]
    # Rounded, so that round-off from a change of units cannot change a tree.
    each = boost(codes, target.round(5), folds, Boosting(**_BOOSTING | options), seed)
    steps = np.concatenate([trees.sums(codes[rows]) for rows, trees in zip(held, each, strict=True)])
    return Trees.joined(each).times(1 / len(held)), steps, len(each[0].roots) - 1
