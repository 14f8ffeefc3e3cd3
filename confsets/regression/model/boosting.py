"""The built-in models of a response's centre and scale: the lasso, then whatever helps on held-out rows.

With up to three covariates, a band's smooth trend may take the lasso's place. Trees are boosted from either
(Friedman, 2001), once for each fold of the pilot: the model is the mean of the folds' models, and each
row's own fit comes from the fold that left it out.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.record import saved
from confsets.regression.model.lasso import Lasso, fit_lasso, folds_of
from confsets.regression.model.trend import MOST_COVARIATES, Trend, fit_trend
from confsets.scores.trees import Bins, Boosting, Fold, Loss, Trees, boost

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


@saved("regression_predictor")
@dataclass(frozen=True, eq=False)
class Predictor:
    """A smooth fit, held within `limits` and bent by any `curve`, plus any trees, which also see it."""

    smooth: Lasso | Trend
    limits: tuple[float, float] = (-np.inf, np.inf)
    bins: Bins | None = None
    trees: Trees | None = None
    # A polynomial's coefficients, the highest first.
    curve: Floats | None = None

    def predict(self, X: Floats) -> Floats:
        fit = self.smooth.predict(X).clip(*self.limits)
        fit = fit if self.curve is None else np.polyval(self.curve, fit)
        if self.bins is None or self.trees is None:
            return fit
        return fit + self.trees.sums(self.bins.codes(np.column_stack([X, fit])))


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


def fit_centre(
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


def _huber_loss(errors: Floats) -> Floats:
    return np.where(np.abs(errors) < 1, errors**2 / 2, np.abs(errors) - 0.5)


def _ratios(sizes: Floats, log_scales: Floats) -> Floats:
    """Squared sizes over their scales, with mean 1. Outliers are pulled in, to 3.3 normal deviations."""
    ratios = sizes / np.exp(log_scales)
    top = max(2 * np.quantile(ratios, 0.9), 1e-9)
    ratios = ratios.clip(top / 100, top) ** 2
    return ratios / ratios.mean()


def _gamma_loss(sizes: Floats, log_scales: Floats) -> Floats:
    ratios = _ratios(sizes, log_scales)
    return ratios - np.log(ratios)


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
