"""A fitted model of a response's centre or scale."""

from dataclasses import dataclass

import numpy as np

from confsets.core.arrays import Floats
from confsets.core.record import saved
from confsets.regression.model.lasso import Lasso
from confsets.regression.model.trend import Trend
from confsets.scores.trees import Bins, Trees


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
