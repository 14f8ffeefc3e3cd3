"""The prediction intervals that users hold."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from confsets.core.arrays import Floats
from confsets.core.memory import check_memory
from confsets.core.options import pick_level
from confsets.core.record import saved
from confsets.core.wording import promise
from confsets.regression.pieces import around
from confsets.regression.response import read_response


@saved("prediction_intervals")
@dataclass(frozen=True, eq=False, repr=False)
class PredictionIntervals:
    """Nested conformal intervals for each new row, one for each level, from `prediction_intervals`."""

    levels: tuple[Fraction, ...]
    _model: str
    _n: int
    _pilot: pd.Index
    _index: pd.Index
    _fit: Floats
    # For each level, the two ends less the fit.
    _ends: Floats
    _tuning: pd.DataFrame
    _coefficients: pd.Series | None

    @property
    def intervals(self) -> pd.DataFrame:
        """A row for each level and new row, under `X_new`'s index: alpha, fit, lower, upper."""
        check_memory(6 * len(self._fit) * len(self.levels), "an interval for each level and new row")
        m, fit = len(self._fit), np.tile(self._fit, len(self.levels))
        lower, upper = around(fit, self._ends.repeat(m, axis=0)).T
        columns = {
            "alpha": np.array(self.levels, float).repeat(m),
            "fit": fit,
            "lower": lower,
            "upper": upper,
        }
        return pd.DataFrame(columns, self._index.append([self._index] * (len(self.levels) - 1)), copy=False)

    @property
    def summary(self) -> pd.DataFrame:
        """A row for each level: alpha, length, n, n_ranked, model."""
        with np.errstate(over="ignore"):
            columns = {"alpha": np.array(self.levels, float), "length": np.diff(self._ends)[:, 0]}
        return pd.DataFrame(columns).assign(n=self._n, n_ranked=self._n - len(self._pilot), model=self._model)

    @property
    def tuning(self) -> pd.DataFrame:
        """A row for each lasso penalty tried: penalty, volume, nonzero, chosen. Empty for other models.

        The penalty is scikit-learn's `alpha` on standardised features. `volume` is the intervals' length
        on the pilot, averaged over levels from 0.02 to 0.4, and `nonzero` counts the slopes.
        """
        return self._tuning.copy()

    @property
    def coefficients(self) -> pd.DataFrame:
        """The lasso's intercept and slopes in the data's units: term, coefficient. Empty for other models."""
        return pd.DataFrame() if self._coefficients is None else self._coefficients.reset_index()

    @property
    def pilot(self) -> pd.Index:
        """The index labels of the rows that were learnt from, and so not ranked."""
        return self._pilot.copy(deep=True)

    def contains(self, y_new: Any, alpha: float | None = None) -> pd.Series:
        """Whether each new row's interval holds its response. `alpha` picks one of several levels."""
        lower, upper = around(self._fit, self._ends[self.levels.index(pick_level(self.levels, alpha))]).T
        y = self._responses(y_new)
        return pd.Series((lower <= y) & (y <= upper), index=self._index.copy(), name="contains")

    def plot(self, ax: Any = None, y_new: Any = None) -> Any:
        """Draw the intervals in the order of their fits, with any responses `y_new`, and return the axes."""
        from confsets.plots.regression import plot_intervals

        return plot_intervals(self.intervals, None if y_new is None else self._responses(y_new), ax)

    def plot_tuning(self, ax: Any = None) -> Any:
        """Draw the intervals' length on the pilot against the lasso's penalty, and return the axes."""
        from confsets.plots.tuning import plot_tuning

        ax = plot_tuning(self._tuning, ax)
        if ax.get_xscale() == "log":  # small penalties have long labels
            ax.locator_params(axis="x", numticks=6)
        ax.set_ylabel("Interval length on the pilot")
        return ax

    def __repr__(self) -> str:
        m = len(self._fit)
        lines = [
            f"Prediction intervals for {m:,} new row{'s' * (m != 1)} from {self._n:,} rows "
            f"({self._n - len(self._pilot):,} ranked), model {self._model}"
        ]
        if self._coefficients is not None:
            penalty, nonzero = self._tuning.loc[self._tuning["chosen"], ["penalty", "nonzero"]].iloc[0]
            lines.append(
                f"  penalty {penalty:.3g} keeps {nonzero:,.0f} of {len(self._coefficients) - 1:,} columns"
            )
        elif len(self._pilot) == 0:
            lines.append("  no rows could be spared to fit a model, so the features are not used")
        for level, (lower, upper) in zip(self.levels, self._ends.tolist(), strict=True):
            size = f"length {upper - lower:.4g}" if upper < np.inf else "the whole line"
            lines.append(f"  {promise(level)}: {size}")
        return "\n".join(lines)

    def _responses(self, y_new: Any) -> Floats:
        return read_response(y_new, len(self._fit), "y_new", "X_new").values[:, 0]
