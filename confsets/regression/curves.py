"""Smooth centile curves in one numeric covariate, and perhaps a few categories.

As in Cole and Green's (1992) LMS method, a power of the response has a centre and a log spread that are
smooth in x, with a curve for each category. `model/additive.py` fits them.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from confsets.conformal.scales import middle_of, spread_of
from confsets.core.arrays import Floats, Ints
from confsets.core.record import saved
from confsets.regression.law import Law, Power, fit_tails
from confsets.regression.model.additive import Additive, fit_additive, fit_additive_scale
from confsets.regression.model.boosting import need_for_trees
from confsets.regression.model.columns import is_numeric
from confsets.regression.model.predictor import Predictor
from confsets.regression.model.weighing import share_earned
from confsets.regression.novelty import range_without_outliers
from confsets.regression.spread import FEWEST_FOR_SCALE, FURTHEST_FITTED, MOST_FOR_SCALE, Spread, typical_size

# More categories than a chart has panels are left to the general models.
_MOST_CATEGORIES = 12
# The powers that are tried, and the rows that settle one to about 0.2.
_POWERS = np.linspace(-1.5, 1, 11)
_POWER_ROWS = 2000
# A response of so few values, such as a rating, has no density to choose a power by.
_FEWEST_VALUES = 7
# Errors are taken as Student's t with so many degrees of freedom, so that no one row decides the power.
_FREEDOM = 8
# The log likelihood by which no power at all is favoured: where skew says little, y is its own best scale.
_HEAD_START = 5.0
# At most, x from 0 to 1 becomes log(1 + 100 x). Tuned on BMI by age, which peaks in infancy.
_MOST_STRETCH = 100.0


@saved("stretched_curve")
@dataclass(frozen=True, eq=False)
class Stretched:
    """A model of the rows after one column's low end is stretched, as growth charts do with age."""

    column: int
    # With u = (x - low) / span, x becomes log(1 + strength u) for u from 0 to 1, and goes on straight.
    low: float
    span: float
    strength: float
    model: Any = None

    def rows(self, X: Floats) -> Floats:
        if self.strength == 0:
            return X
        with np.errstate(over="ignore"):
            u = ((X[:, self.column] - self.low) / self.span).clip(-1e100, 1e100)
        inner = u.clip(0, 1)
        X = X.copy()
        X[:, self.column] = np.log1p(self.strength * inner) + (u - inner) / (1 / self.strength + inner)
        return X

    def predict(self, X: Floats) -> Floats:
        return self.model.predict(self.rows(X))


@saved("median_curve")
@dataclass(frozen=True, eq=False)
class MedianCurve:
    """The centre, in the response's units."""

    curve: Stretched
    power: Power

    @property
    def name(self) -> str:
        return "centile curves"

    def predict(self, X: Floats) -> Floats:
        return self.power.inverse(self.curve.predict(X)).clip(-1e308, 1e308)


def curve_column(X: Floats) -> int | None:
    """The pilot's one column of over two values, if it has just one and few others."""
    if len(X) < FEWEST_FOR_SCALE or X.shape[1] > 1 + _MOST_CATEGORIES:
        return None
    X = X[:MOST_FOR_SCALE]
    numeric = np.flatnonzero(is_numeric(X))
    return int(numeric[0]) if len(numeric) == 1 else None


def fit_curves(X: Floats, column: int, y: Floats, units: Ints) -> tuple[MedianCurve, Law] | None:
    """From pilot rows in the order of their keys; None if smooth curves plainly fail, as at a step.

    Rows whose x is a code such as -9999 are left out.
    """
    x = X[:MOST_FOR_SCALE, column]
    low, high = range_without_outliers(x[:, None])[:, 0]
    used = np.flatnonzero((low <= x) & (x <= high))
    X = X[used]
    y = y[used]
    units = units[used]
    power = _power_for(X[:_POWER_ROWS], y, units[:_POWER_ROWS])
    stretch = _stretch_for(X, column, power(y), units)
    X = stretch.rows(X)
    centre, spread, standardised = _centre_and_spread(X, power(y), units)
    if need_for_trees(X, standardised.clip(-3, 3)) > 0.5:
        return None
    level = 1 + abs(power.shift / power.unit)
    skew, held_out = _skew(X, standardised, units)
    tails = fit_tails(standardised / np.exp(np.sign(standardised) * held_out))
    spread = replace(spread, model=replace(stretch, model=spread.model))
    law = Law(spread=spread, power=power, skew=replace(stretch, model=skew), tails=tails, level=level)
    return MedianCurve(curve=replace(stretch, model=centre), power=power), law


def _stretch_for(X: Floats, column: int, y: Floats, units: Ints) -> Stretched:
    """As far as held-out rows gain. Otherwise one quick early change makes the whole curve wiggle."""
    low = float(X[:, column].min())
    span = float(X[:, column].max()) - low
    full = Stretched(column=column, low=low, span=span, strength=_MOST_STRETCH if 0 < span < np.inf else 0.0)
    before, after = (np.abs(y - fit_additive(rows, y, units)[1]) for rows in (X, full.rows(X)))
    largest = 2 * np.quantile(before, 0.9) or 1.0
    share = share_earned((before / largest).clip(max=1) ** 2, (after / largest).clip(max=1) ** 2)
    return replace(full, strength=(1 + full.strength) ** share - 1)


def _centre_and_spread(X: Floats, y: Floats, units: Ints) -> tuple[Additive, Spread, Floats]:
    """Also each row's residual over its spread, both from fits that left it out."""
    centre, held_out = fit_additive(X, y, units)
    unit = typical_size(y - held_out, y)
    with np.errstate(over="ignore"):
        residuals = ((y - held_out) / unit).clip(-FURTHEST_FITTED, FURTHEST_FITTED)
    box = np.array([X.min(axis=0), X.max(axis=0)])
    curve, logs = fit_additive_scale(X, np.abs(residuals), units)
    # It is level beyond the pilot's range.
    spread = Spread(unit=unit, model=Predictor(smooth=curve, limits=(-20.0, 20.0), box=box))
    return centre, spread, residuals / np.exp(logs.clip(-20, 20))


def _skew(X: Floats, standardised: Floats, units: Ints) -> tuple[Predictor, Floats]:
    """The curve k by which the spread is exp(k) times as large above the centre, and exp(-k) times below.

    It is one step of Fisher scoring from k = 0. Also each row's k from a fit that left it out.
    """
    sizes = np.abs(standardised).clip(max=2 * np.quantile(np.abs(standardised), 0.9)) + 1e-9
    is_above = (standardised > 0).astype(int)
    mean_sizes = np.bincount(is_above, sizes, 2) / np.bincount(is_above, minlength=2).clip(1)
    curve, held_out = fit_additive(X, np.sign(standardised) * (sizes / mean_sizes[is_above] - 1), units)
    box = np.array([X.min(axis=0), X.max(axis=0)])
    return Predictor(smooth=curve, limits=(-1.0, 1.0), box=box), held_out.clip(-1, 1)


def _power_for(X: Floats, y: Floats, units: Ints) -> Power:
    """For a response that is never negative, the mean of the powers, weighted by their likelihoods.

    With m and s the median and the spread of log y, a power p has the errors ((y / m)^p - 1) / (p s). `X` and
    `units` are of the first rows only.
    """
    from scipy.special import boxcox, softmax

    if y.min() < 0 or len(np.unique(y)) <= _FEWEST_VALUES:
        unit = float(spread_of(y)) or 1.0
        return Power(power=1.0, shift=-float(middle_of(y)), unit=unit, low=1.0, high=1.0)
    positive = y[y > 0]
    shift = 0.0 if y.min() > 0 else float(np.quantile(positive, 0.1, method="lower"))
    unit = float(middle_of(positive))
    with np.errstate(over="ignore"):
        u = ((y + shift) / unit).clip(1e-9, 1e9)
    highest = float(range_without_outliers(u[:, None])[1, 0])
    logs = np.log(u[: len(X)])
    centre, spread, _ = _centre_and_spread(X, logs, units)
    is_inlier = u[: len(X)] <= highest
    log_ratios = (logs - centre.predict(X)).clip(-50, 50)[is_inlier]
    spreads = np.exp(spread.log_multiples(X))[is_inlier]
    log_likelihoods = np.empty(len(_POWERS))
    for at, power in enumerate(_POWERS):
        errors = boxcox(np.exp(log_ratios), power) / spreads
        scale = float(spread_of(errors)) or 1.0
        squares = ((errors - middle_of(errors)) / scale).clip(-1e100, 1e100) ** 2
        jacobians = power * log_ratios - np.log(scale)
        log_likelihoods[at] = (jacobians - (_FREEDOM + 1) / 2 * np.log1p(squares / _FREEDOM)).sum()
    # Zeros are ties, which a negative power would only flatter.
    log_likelihoods[(_POWERS < 0) & (shift > 0)] = -np.inf
    log_likelihoods[-1] += _HEAD_START
    mean_power = float(softmax(log_likelihoods) @ _POWERS)
    return Power(power=mean_power, shift=shift, unit=unit, low=float(u.min()) / 10, high=highest * 2)
