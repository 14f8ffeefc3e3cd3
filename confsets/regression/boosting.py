"""The built-in models of a response's centre and scale: the lasso, then boosted trees where they help.

Trees are boosted from the lasso's fit (Friedman, 2001), once for each fold of the pilot. The model is the
mean of the folds' models, and each row's own fit comes from the fold that left it out.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.progress import progress_bar, showing
from confsets.core.record import saved
from confsets.core.threads import map_each
from confsets.regression.lasso import Lasso, fit_lasso, folds_of
from confsets.scores.trees import OPTIONS, Bins, Trees, dataset

# Trees gained nothing on fewer pilot rows. A scale is harder to see than a centre, and takes twice as many.
_FEWEST_FOR_TREES = 60
# Three folds cost twice what two do. From this many rows on they gain under 1% of a set's size.
_TWO_FOLDS = 10_000
# Boosting goes on, ten rounds at a time, while they cut the held-out loss by this share.
_ROUNDS, _MOST_ROUNDS, _LEAST_GAIN = 10, 300, 0.005
# Twice LightGBM's rate halves the rounds, for sets about 2% larger. The rest is to keep small leaves steady.
_BOOSTING = {"learning_rate": 0.2, "max_depth": 10, "lambda_l2": 5, "feature_fraction_bynode": 0.7}
# Random cuts in large leaves (Geurts, Ernst and Wehenkel, 2006) give a smoother fit where noise dominates.
_SMOOTH = {"extra_trees": True, "min_data_in_leaf": 20}


@saved("regression_predictor")
@dataclass(frozen=True, eq=False)
class Predictor:
    """The lasso's fit, held within `limits` and bent by any `curve`, plus any trees, which also see it."""

    lasso: Lasso
    limits: tuple[float, float] = (-np.inf, np.inf)
    bins: Bins | None = None
    trees: Trees | None = None
    # A polynomial's coefficients, the highest first.
    curve: Floats | None = None

    def predict(self, X: Floats) -> Floats:
        fit = self.lasso.predict(X).clip(*self.limits)
        fit = fit if self.curve is None else np.polyval(self.curve, fit)
        if self.bins is None or self.trees is None:
            return fit
        return fit + self.trees.sums(self.bins.codes(np.column_stack([X, fit])))[:, 0]


def helps(before: Floats, after: Floats) -> bool:
    """Whether the rows' held-out losses fall, on average, by more than one standard error."""
    gains = before - after
    return bool(gains.mean() > gains.std() / np.sqrt(len(gains)) + 1e-9)


def fit_centre(X: Floats, y: Floats, units: Ints, boosted: bool, seed: int) -> tuple[Predictor, Floats]:
    """From pilot rows in random order: the model, and each row's fit by other rows.

    The loss is Huber's, which turns linear where the lasso's largest twentieth of errors begin.
    """
    lasso, linear, tame = fit_lasso(X, y, units)
    limits = float(y[tame].min()), float(y[tame].max())
    start = linear.clip(*limits)
    with np.errstate(over="ignore"):
        unit = np.quantile(np.abs(y - start)[tame], 0.95, method="lower")
        if not (boosted and tame.sum() >= _FEWEST_FOR_TREES and 1e-12 * np.abs(start).max() < unit < np.inf):
            return Predictor(lasso), linear
        before, errors = (((y - fit) / unit).clip(-1e6, 1e6) for fit in (linear, start))
    features = np.column_stack([X, lasso.predict(X).clip(*limits)])
    bins = Bins.of(features)
    options = {"objective": "huber", "alpha": 1.0, "num_leaves": round(len(y) ** 0.4), "min_data_in_leaf": 5}
    codes = bins.codes(features)
    trees, steps, rounds = _boost(codes, errors, units, options, seed)
    if rounds <= 2 * _ROUNDS and len(y) < _TWO_FOLDS:  # they soon fitted noise
        smooth = _boost(codes, errors, units, options | _SMOOTH, seed)
        if _huber_loss(errors - smooth[1]).mean() < _huber_loss(errors - steps).mean():
            trees, steps, _ = smooth
    if not helps(_huber_loss(before), _huber_loss(errors - steps)):
        return Predictor(lasso), linear
    return Predictor(lasso, limits, bins, replace(trees, values=unit * trees.values)), start + unit * steps


def fit_log_scale(X: Floats, sizes: Floats, units: Ints, seed: int) -> tuple[Predictor | None, Floats]:
    """The log of a residual's typical size, if that depends on X, and each row's fit by other rows.

    `sizes` are absolute residuals in units of a typical one. The lasso fits log(size + 0.05), so that
    residuals near 0 do not rule it. Trees fit the squares, by the gamma deviance: whatever the errors' shape,
    their 90% quantile is nearer a fixed multiple of their root mean square than of their mean size.
    """
    lasso, linear, _ = fit_lasso(X, np.log(sizes.clip(max=10 * np.quantile(sizes, 0.9)) + 0.05), units)
    limits = float(np.quantile(linear, 0.002)), float(np.quantile(linear, 0.998))
    model, fits = Predictor(lasso, limits), linear.clip(*limits)
    varies = helps(_gamma_loss(sizes, 0 * fits), _gamma_loss(sizes, fits))
    if not varies:
        model, fits = Predictor(lasso, (0.0, 0.0)), 0 * fits
    elif len(sizes) >= 2 * _FEWEST_FOR_TREES:
        curve = _curve(sizes, fits)
        if helps(_gamma_loss(sizes, fits), _gamma_loss(sizes, bent := np.polyval(curve, fits))):
            model, fits = replace(model, curve=curve), bent
    if len(sizes) >= 2 * _FEWEST_FOR_TREES:
        features = np.column_stack([X, model.predict(X)])
        bins = Bins.of(features)
        options = _SMOOTH | {"objective": "gamma", "num_leaves": round(len(sizes) ** 0.25)}
        trees, steps, _ = _boost(bins.codes(features), _ratios(sizes, fits), units, options, seed)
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


def _boost(
    codes: Any, target: Floats, units: Ints, options: dict[str, Any], seed: int
) -> tuple[Trees, Floats, int]:
    """The mean of the folds' trees, each row's sum over the trees that left it out, and the rounds kept."""
    from lightgbm import Booster

    if (codes == codes[0]).all():  # LightGBM refuses a table with nothing to split on
        return Trees.joined([], []), np.zeros(len(target)), 0
    options = OPTIONS | _BOOSTING | options | {"boost_from_average": False, "seed": seed % 2**31}
    # Rounded, so that round-off from a change of units cannot change a tree.
    whole, folds = dataset(codes, target.round(5)), 3 if len(target) < _TWO_FOLDS else 2
    held, everywhere = folds_of(units, folds), np.arange(len(target))
    boosters = [Booster(options, whole.subset(np.delete(everywhere, rows))) for rows in held]
    for booster, rows in zip(boosters, held, strict=True):
        booster.add_valid(whole.subset(everywhere[rows]), "held out")

    def grow(booster: Any) -> float:
        booster.reset_parameter({"verbosity": -1})  # each thread has a log level of its own
        for _ in range(_ROUNDS):
            booster.update()
        return booster.eval_valid()[0][2]

    losses: list[float] = []
    with progress_bar(_MOST_ROUNDS, "tree") as advance, showing(False):
        for _ in range(_MOST_ROUNDS // _ROUNDS):
            losses.append(float(np.mean(map_each(grow, boosters, 10.0 * codes.size))))
            advance(_ROUNDS)
            if len(losses) > 1 and losses[-1] > losses[-2] * (1 - _LEAST_GAIN):
                break
    rounds, steps = (int(np.argmin(losses)) + 1) * _ROUNDS, np.empty(len(target))
    each = [Trees.of_boosters([booster], rounds) for booster in boosters]
    for rows, own in zip(held, each, strict=True):
        steps[rows] = own.sums(codes[rows])[:, 0]
    trees = Trees.joined([own.nodes for own in each], [own.values / folds for own in each])
    starts = (start + own.roots for start, own in zip(trees.roots, each, strict=True))
    return replace(trees, roots=np.concatenate(list(starts))), steps, rounds
