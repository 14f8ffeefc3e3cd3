"""A fitted model of a response's centre or scale."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from confsets.core.arrays import Floats
from confsets.core.features import Encoding
from confsets.core.record import saved
from confsets.regression.model.effects import CategoryEffects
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
    effects: tuple[CategoryEffects, ...] = ()

    def predict(self, X: Floats) -> Floats:
        return sum((effect.predict(X) for effect in self.effects), self._without_effects(X))

    def coefficients(self, encoding: Encoding) -> pd.Series:
        """For a lasso alone: the intercept, then each slope and each category's effect, by term."""
        assert isinstance(self.smooth, Lasso)
        intercept, *slopes = self.smooth.coefficients().tolist()
        names = [str(name) if encoding.named else f"x{at + 1}" for at, name in enumerate(encoding.columns)]
        rows = [("(intercept)", intercept)]
        for (at, category), slope in zip(encoding.terms, slopes, strict=True):
            if at not in encoding.in_digits:
                rows.append((names[at] if category is None else f"{names[at]}={category}", slope))
        for at, effect in zip(encoding.in_digits, self.effects, strict=True):
            categories = encoding.categories[at]
            assert categories is not None
            terms = [f"{names[at]}={category}" for category in categories.tolist()]
            rows += zip(terms, effect.effects.tolist(), strict=False)
        return pd.DataFrame(rows, columns=["term", "coefficient"]).set_index("term")["coefficient"]

    def _without_effects(self, X: Floats) -> Floats:
        fit = self.smooth.predict(X).clip(*self.limits)
        fit = fit if self.curve is None else np.polyval(self.curve, fit)
        if self.bins is None or self.trees is None:
            return fit
        return fit + self.trees.sums(self.bins.codes(np.column_stack([X, fit])))
