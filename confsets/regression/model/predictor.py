"""A fitted model of a response's centre or scale."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from confsets.core.arrays import Floats
from confsets.core.features import Encoding
from confsets.core.record import saved
from confsets.regression.model.additive import Additive
from confsets.regression.model.columns import Columns
from confsets.regression.model.effects import CategoryEffects
from confsets.regression.model.lasso import Lasso
from confsets.regression.model.surface import Surface
from confsets.regression.model.trend import Trend
from confsets.scores.trees import Bins, Trees


@saved("blend")
@dataclass(frozen=True, eq=False)
class Blend:
    """A weighted sum of smooth fits."""

    parts: "tuple[Smooth, ...]"
    shares: Floats

    def predict(self, X: Floats) -> Floats:
        fit = np.zeros(len(X))
        for part, share in zip(self.parts, self.shares, strict=True):
            fit += share * part.predict(X)
        return fit


Smooth = Lasso | Additive | Surface | Trend | Blend


def blend(current: Smooth, rival: Smooth, share: float) -> Smooth:
    """(1 - share) current + share rival"""
    if share in (0, 1):
        return rival if share else current
    return Blend(parts=(current, rival), shares=np.array([1 - share, share]))


@saved("regression_predictor")
@dataclass(frozen=True, eq=False)
class Predictor:
    """A smooth fit held within `limits`, plus any trees, which also see it, plus any categories' effects."""

    smooth: Smooth
    limits: tuple[float, float] = (-np.inf, np.inf)
    bins: Bins | None = None
    trees: Trees | None = None
    # Version 2 could bend the smooth fit by a polynomial: its coefficients, the highest first.
    curve: Floats | None = None
    effects: tuple[CategoryEffects, ...] = ()
    # (2, k): if given, only the first k covariates are read, and each is first held within its two ends.
    box: Floats | None = None
    columns: Columns | None = None

    @property
    def name(self) -> str:
        if self.trees:
            return "boosted trees"
        return "lasso" if isinstance(self.smooth, Lasso) else "smooth curves"

    def predict(self, X: Floats) -> Floats:
        fit = self._without_effects(X)
        for effect in self.effects:
            fit = fit + effect.predict(X)
        return fit

    def coefficients(self, encoding: Encoding) -> pd.Series:
        """For a lasso alone: the intercept, then each slope and each category's effect, by term."""
        assert isinstance(self.smooth, Lasso)
        prepared = self.smooth.coefficients()
        intercept, *slopes = (self.columns.original(prepared) if self.columns else prepared).tolist()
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
        if self.box is not None:
            X = X[:, : self.box.shape[1]].clip(*self.box)
        if self.columns:
            X = self.columns(X)
        fit = self.smooth.predict(X).clip(*self.limits)
        fit = fit if self.curve is None else np.polyval(self.curve, fit)
        if self.bins is None or self.trees is None:
            return fit
        return fit + self.trees.sums(self.bins.codes(np.column_stack([X, fit])))
