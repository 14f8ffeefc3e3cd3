"""The built-in model of the size of residuals."""

from dataclasses import replace

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.regression.model.boosting import (
    _FEWEST_FOR_TREES,
    _GAMMA,
    _boost,
    _trend,
    helps,
)
from confsets.regression.model.folds import folds_of
from confsets.regression.model.lasso import Lasso, fit_lasso
from confsets.regression.model.predictor import Predictor
from confsets.regression.model.trend import MOST_COVARIATES, Trend
from confsets.scores.trees import Bins


def fit_log_scale(
    X: Floats, covariates: int, sizes: Floats, units: Ints, seed: int
) -> tuple[Predictor | None, Floats]:
    """The log of a residual's typical size, if that depends on X, and each row's fit by other rows.

    X has so many `covariates`, and then the centres. `sizes` are absolute residuals in units of a typical
    one. A smooth fit is to log(size + 0.05), so that residuals near 0 do not rule it. Trees fit the squares,
    by the gamma deviance: whatever the errors' shape, their 90% quantile is nearer a fixed multiple of their
    root mean square than of their mean size.
    """
    logs = np.log(sizes.clip(max=10 * np.quantile(sizes, 0.9)) + 0.05)
    candidates: list[tuple[Lasso | Trend, Floats]] = [fit_lasso(X, logs, units, for_mean=True)[:2]]
    if 0 < covariates <= MOST_COVARIATES:
        candidates.append(_trend(X[:, :covariates], logs, units))
    model, fits, varies = Predictor(candidates[0][0], (0.0, 0.0)), 0 * logs, False
    for smooth, held_out in candidates:
        low, high = np.quantile(held_out, [0.002, 0.998]).clip(logs.min(), logs.max()).tolist()
        limits = low, high
        if helps(_gamma_loss(sizes, fits), _gamma_loss(sizes, held_out.clip(*limits))):
            model, fits, varies = Predictor(smooth, limits), held_out.clip(*limits), True
    if varies and len(sizes) >= 2 * _FEWEST_FOR_TREES:
        curve = _curve(sizes, fits)
        if helps(_gamma_loss(sizes, fits), _gamma_loss(sizes, bent := np.polyval(curve, fits))):
            model, fits = replace(model, curve=curve), bent
    if len(sizes) >= 2 * _FEWEST_FOR_TREES:
        features = np.column_stack([X, model.predict(X)])
        bins = Bins.of(features)
        # Sizes are mostly noise, so the trees are small, their leaves large, and two folds enough.
        m = len(sizes)
        options = {
            "loss": _GAMMA,
            "most_leaves": round(m**0.22),
            "fewest_in_leaf": round(1.5 * m**0.5),
        }
        trees, steps, _ = _boost(
            bins.codes(features), _ratios(sizes, fits), folds_of(units, 2), options, seed
        )
        if helps(_gamma_loss(sizes, fits), _gamma_loss(sizes, fits + steps / 2)):
            return replace(model, bins=bins, trees=replace(trees, values=trees.values / 2)), fits + steps / 2
    return model if varies else None, fits


def _curve(sizes: Floats, fits: Floats) -> Floats:
    """The parabola in `fits` of least gamma deviance, by Fisher scoring. It undoes the lasso's shrinkage."""
    curve, design = np.array([0.0, 1.0, 0.0]), np.vander(fits, 3)
    for _ in range(3):
        curve += np.linalg.lstsq(design, (_ratios(sizes, design @ curve) - 1) / 2, rcond=1e-6)[0]
    return curve


def _ratios(sizes: Floats, log_scales: Floats) -> Floats:
    """Squared sizes over their scales, with mean 1. Outliers are pulled in, to 3.3 normal deviations."""
    ratios = sizes / np.exp(log_scales)
    top = max(2 * np.quantile(ratios, 0.9), 1e-9)
    ratios = ratios.clip(top / 100, top) ** 2
    return ratios / ratios.mean()


def _gamma_loss(sizes: Floats, log_scales: Floats) -> Floats:
    ratios = _ratios(sizes, log_scales)
    return ratios - np.log(ratios)
