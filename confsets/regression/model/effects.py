"""An effect for each category of a categorical that has too many for a column each.

It is the best linear unbiased predictor of a one-way random effect: the sum of the category's n residuals
over n + (variance within categories) / (variance between them). So a category with no rows gets 0.
"""

from dataclasses import dataclass

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.features import from_digits
from confsets.core.record import saved
from confsets.regression.model.folds import folds_of

# A category has few rows, so the held-out effects must miss few of them to be like the final ones.
_FOLDS = 20


@saved("category_effects")
@dataclass(frozen=True, eq=False)
class CategoryEffects:
    # The encoded columns that hold the categorical's digits.
    start: int
    stop: int
    # For each position that the digits can name, in the response's units.
    effects: Floats

    def predict(self, X: Floats) -> Floats:
        return self.effects[from_digits(X[:, self.start : self.stop])]


def fit_effects(X: Floats, digits: slice, residuals: Floats, units: Ints) -> tuple[CategoryEffects, Floats]:
    """The effects of the categorical in the columns `digits`, and each row's effect from other rows."""
    categories = from_digits(X[:, digits])
    size = ((digits.stop - digits.start) // 2) ** 2
    # Held within thrice the range of the middle nine tenths, so that no wild response rules an effect.
    low, high = np.quantile(residuals, [0.05, 0.95])
    unit = (high - low) or np.ptp(residuals) or 1.0
    values = residuals.clip(low - unit, high + unit) / unit
    values -= values.mean()
    counts = np.bincount(categories, minlength=size)
    sums = np.bincount(categories, values, size)
    penalty = _variance_ratio(values, counts, sums)
    held_out = np.empty(len(values))
    for fold in folds_of(units, _FOLDS):
        other_sums = sums - np.bincount(categories[fold], values[fold], size)
        other_counts = counts - np.bincount(categories[fold], minlength=size)
        shrunk = np.where(other_counts > 0, other_sums / (other_counts + penalty), 0)
        held_out[fold] = unit * shrunk[categories[fold]]
    effects = CategoryEffects(start=digits.start, stop=digits.stop, effects=unit * sums / (counts + penalty))
    return effects, held_out


def _variance_ratio(values: Floats, counts: Ints, sums: Floats) -> float:
    """The variance within categories over that between them, from centred values, by moments."""
    n = len(values)
    seen = counts > 0
    k = int(seen.sum())
    if k in (1, n):
        return np.inf
    between_squares = (sums[seen] ** 2 / counts[seen]).sum()
    within = (values @ values - between_squares) / (n - k)
    between = (between_squares - (k - 1) * within) / (n - counts @ counts / n)
    return max(within / between, 1e-9) if between > 0 else np.inf
