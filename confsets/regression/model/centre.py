"""The built-in model of a response's centre."""

from dataclasses import replace

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.features import Encoding
from confsets.regression.model.boosting import (
    _FEWEST_FOR_TREES,
    _FEWEST_FOR_TREND,
    _GENTLE,
    _HUBER,
    _TWO_FOLDS,
    _boost,
    _huber_loss,
    _trend,
    helps,
)
from confsets.regression.model.effects import fit_effects
from confsets.regression.model.folds import folds_of
from confsets.regression.model.lasso import Lasso, fit_lasso
from confsets.regression.model.predictor import Predictor
from confsets.regression.model.trend import MOST_COVARIATES, Trend
from confsets.scores.trees import Bins


def fit_centre(
    X: Floats,
    y: Floats,
    units: Ints,
    flexible: bool,
    seed: int,
    for_mean: bool = False,
    *,
    encoding: Encoding | None = None,
) -> tuple[Predictor, Floats]:
    """From pilot rows in random order: the model, and each row's fit by other rows."""
    if encoding is None or not encoding.in_digits:
        return _fit_columns(X, y, units, flexible, seed, for_mean)
    others = X.copy()
    for digits in encoding.in_digits.values():
        others[:, digits] = 0
    linear = fit_lasso(others, y, units, for_mean)[1]
    effects = []
    held_effects = np.zeros(len(y))
    for digits in encoding.in_digits.values():
        effect, held_out = fit_effects(X, digits, y - linear - held_effects, units)
        effects.append(effect)
        held_effects += held_out
    model, held_out = _fit_columns(others, y - held_effects, units, flexible, seed, for_mean)
    return replace(model, effects=tuple(effects)), held_out + held_effects


def _fit_columns(
    X: Floats, y: Floats, units: Ints, flexible: bool, seed: int, for_mean: bool = False
) -> tuple[Predictor, Floats]:
    """From pilot rows in random order: the model, and each row's fit by other rows.

    The loss is Huber's, which turns linear where the lasso's largest twentieth of errors begin.
    """
    smooth: Lasso | Trend
    smooth, held_out, tame = fit_lasso(X, y, units, for_mean)
    limits = float(y[tame].min()), float(y[tame].max())
    with np.errstate(over="ignore"):
        unit = np.quantile(np.abs(y - held_out.clip(*limits))[tame], 0.95, method="lower")
    if not (flexible and 1e-12 * np.abs(limits).max() < unit < np.inf):
        return Predictor(smooth), held_out

    def errors_of(fit: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return ((y - fit) / unit).clip(-1e6, 1e6)

    if X.shape[1] <= MOST_COVARIATES and len(y) >= _FEWEST_FOR_TREND:
        trend, fits = _trend(X, y, units)
        if helps(_huber_loss(errors_of(held_out)), _huber_loss(errors_of(fits))):
            smooth, held_out = trend, fits
    if tame.sum() < _FEWEST_FOR_TREES:
        return Predictor(smooth), held_out
    start = held_out.clip(*limits)
    features, errors = np.column_stack([X, smooth.predict(X).clip(*limits)]), errors_of(start)
    bins = Bins.of(features)
    options = {"loss": _HUBER, "most_leaves": round(len(y) ** 0.4), "fewest_in_leaf": 5}
    codes, folds = bins.codes(features), folds_of(units, 3 if len(y) < _TWO_FOLDS else 2)
    trees, steps, rounds = _boost(codes, errors, folds, options, seed)
    if rounds <= 20 and len(y) < _TWO_FOLDS:  # they soon fitted noise
        gentle = _boost(codes, errors, folds, options | _GENTLE, seed)
        if _huber_loss(errors - gentle[1]).mean() < _huber_loss(errors - steps).mean():
            trees, steps, _ = gentle
    if not helps(_huber_loss(errors_of(held_out)), _huber_loss(errors - steps)):
        return Predictor(smooth), held_out
    return Predictor(smooth, limits, bins, replace(trees, values=unit * trees.values)), start + unit * steps
