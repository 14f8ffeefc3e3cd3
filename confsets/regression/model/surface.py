"""A smooth surface in up to three columns, for the interactions that a curve for each column misses."""

from dataclasses import dataclass, replace

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.record import saved
from confsets.regression.model.folds import folds_of
from confsets.regression.model.relevance import most_relevant
from confsets.regression.model.trend import MOST_COVARIATES, SETTINGS, Trend, fit_trend

# A band's trend with no scale. Curves are already fitted, so it needs only the degrees of interactions.
_SETTINGS = replace(SETTINGS, curve_degrees=(10, 10, 7), rows_for_scale=SETTINGS.most_rows + 1)
_FOLDS = 3


@saved("surface")
@dataclass(frozen=True, eq=False)
class Surface:
    columns: Ints
    trend: Trend

    def predict(self, X: Floats) -> Floats:
        return self.trend.predict(X[:, self.columns])


def fit_surface(X: Floats, residuals: Floats, units: Ints) -> tuple[Surface, Floats]:
    """The surface of an additive fit's residuals, and each row's fit by other rows.

    Its columns are those that the residuals' size follows most, as it does those of an interaction.
    """
    columns = most_relevant(X, np.abs(residuals), MOST_COVARIATES)
    x = X[:, columns]
    held_out = np.empty(len(x))
    for fold in folds_of(units, _FOLDS):
        others = fit_trend(np.delete(x, fold, axis=0), np.delete(residuals, fold), False, _SETTINGS)
        held_out[fold] = others.predict(x[fold])
    # A trend stores medians, and that of an odd number of rows is some row's own cell.
    even = len(x) // 2 * 2
    return Surface(columns=columns, trend=fit_trend(x[:even], residuals[:even], False, _SETTINGS)), held_out
