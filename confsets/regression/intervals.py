"""Prediction intervals around a regression model: the function, and the result that users hold."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from confsets.core.arrays import Floats
from confsets.core.gaps import find_gaps
from confsets.core.inputs import check_paired
from confsets.core.memory import check_memory
from confsets.core.options import pick_level, read_choice, read_levels
from confsets.core.progress import showing
from confsets.core.randomness import repeatable_seed
from confsets.core.record import saved
from confsets.core.wording import promise
from confsets.regression.engine import Asked, Engine
from confsets.regression.model.user_models import read_model
from confsets.regression.residuals import Rows
from confsets.regression.response import read_response
from confsets.regression.section import check_panels
from confsets.regression.split_sample import read_sample
from confsets.regression.training import build


@saved("prediction_intervals")
@dataclass(frozen=True, eq=False, repr=False)
class PredictionIntervals:
    """Nested conformal intervals, one for each level and new row, from `prediction_intervals`."""

    levels: tuple[Fraction, ...]
    _summary: pd.DataFrame
    _pilot: pd.Index
    _tuning: pd.DataFrame
    _coefficients: pd.Series | None
    # Those of `X_new`, if it was given.
    _intervals: pd.DataFrame | None
    # None in a version 1 record.
    _engine: Engine | None
    _progress: bool | None

    @property
    def intervals(self) -> pd.DataFrame:
        """A row for each level and new row, under `X_new`'s index: alpha, fit, lower, upper.

        It has no rows if no `X_new` was given.
        """
        if self._intervals is None:
            return pd.DataFrame(np.empty((0, 4)), columns=["alpha", "fit", "lower", "upper"])
        return self._intervals.copy()

    @property
    def summary(self) -> pd.DataFrame:
        """A row for each level: alpha, length, n, n_ranked, model.

        `length` is the mean over the ranked rows, or over 500 of them. Groups get a first column and rows
        of their own, and `subjects` or `weights` add `n_effective`.
        """
        return self._summary.copy()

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

    def predict(self, X_new: Any, by: Any = None) -> pd.DataFrame:
        """The intervals of any new rows, as in `intervals`, with no refit.

        `by` gives their groups, if the result has groups and no column of `X_new` names them.
        """
        with showing(self._progress):
            return _intervals(self._model, self._model.ask(X_new, by))

    def contains(self, y_new: Any, alpha: float | None = None) -> pd.Series:
        """Whether the interval of each row of `X_new` holds its response. `alpha` picks a level."""
        return self._holds(self._own_intervals, y_new, pick_level(self.levels, alpha))

    def plot(self, ax: Any = None, y_new: Any = None, X_new: Any = None, by: Any = None) -> Any:
        """Draw the intervals in the order of their fits, with any responses `y_new`, and return the axes.

        They are those of `X_new`: by default the one that `prediction_intervals` was given. Groups get
        a panel each, and `by` is as in `predict`.
        """
        from confsets.plots.regression import in_panels, plot_intervals

        return in_panels(self._pictures(y_new, X_new, by), plot_intervals, ax)

    def plot_tuning(self, ax: Any = None) -> Any:
        """Draw the intervals' length on the pilot against the lasso's penalty, and return the axes."""
        from confsets.plots.tuning import plot_tuning

        ax = plot_tuning(self._tuning, ax)
        if ax.get_xscale() == "log":  # small penalties have long labels
            ax.locator_params(axis="x", numticks=6)
        ax.set_ylabel("Interval length on the pilot")
        return ax

    def __repr__(self) -> str:
        m, notes = len(self.intervals) // len(self.levels), []
        title = "Prediction intervals" + f" for {m:,} new row{'s' * (m != 1)}" * (self._intervals is not None)
        if self._coefficients is not None:
            penalty, nonzero = self._tuning.loc[self._tuning["chosen"], ["penalty", "nonzero"]].iloc[0]
            notes.append(
                f"penalty {penalty:.3g} keeps {nonzero:,.0f} of {len(self._coefficients) - 1:,} columns"
            )
        if self._engine:
            return self._engine.printed(title, notes, _lengths(self._engine), None)
        sizes = zip(self.levels, self._summary["length"], strict=True)
        return "\n  ".join(
            [title, *notes, *(f"{promise(level)}: length {size:.4g}" for level, size in sizes)]
        )

    @property
    def _model(self) -> Engine:
        if self._engine is None:
            raise ValueError(
                "these intervals were saved by confsets 0.1, which kept no model, so they cannot answer for "
                "other rows; call prediction_intervals again"
            )
        return self._engine

    @property
    def _nan_policy(self) -> str:
        return self._engine.nan_policy if self._engine else "raise"

    @property
    def _own_intervals(self) -> pd.DataFrame:
        if self._intervals is None:
            raise ValueError("prediction_intervals was given no X_new; use predict(X_new), or plot(X_new=)")
        return self._intervals

    def _responses(self, y_new: Any, index: pd.Index) -> Floats:
        """NaN where one is missing, if that is allowed."""
        check_paired(index, y_new, "X_new", "y_new")
        gaps = find_gaps(self._nan_policy, y_new=y_new)
        return gaps.restore(
            read_response(gaps.drop(y_new), len(index) - gaps.count, "y_new", "X_new").values[:, 0]
        )

    def _holds(self, intervals: pd.DataFrame, y_new: Any, level: Fraction) -> pd.Series:
        own = intervals[intervals["alpha"] == float(level)]
        y = self._responses(y_new, own.index)
        inside = (own["lower"].le(y) & own["upper"].ge(y)).rename("contains")
        if self._nan_policy == "raise":
            return inside
        return inside.astype("boolean").mask(np.isnan(y) | own["lower"].isna().to_numpy())

    def _pictures(self, y_new: Any, X_new: Any, by: Any) -> dict[str, tuple[pd.DataFrame, Floats | None]]:
        """For each group's title: the intervals of its complete rows, and their responses."""
        intervals = self._own_intervals if X_new is None else self.predict(X_new, by)
        first = intervals[intervals["alpha"] == float(self.levels[0])]
        y = None if y_new is None else self._responses(y_new, first.index)
        complete = ~np.isnan(first["fit"].to_numpy() + (0 if y is None else y))
        panels = {"": complete}
        if self._engine and self._engine.groups and complete.any():
            keys, groups = first.iloc[:, 0], self._engine.groups
            labels = check_panels(groups.labels[groups.labels.isin(keys[complete])], "X_new")
            panels = {
                f"{groups.name} = {label}": complete & keys.isin([label]).to_numpy() for label in labels
            }
        return {
            title: (intervals[np.tile(rows, len(self.levels))], None if y is None else y[rows])
            for title, rows in panels.items()
        }


def prediction_intervals(
    X: Any,
    y: Any,
    X_new: Any = None,
    *,
    alpha: Any = 0.1,
    model: Any = "lasso",
    fitted: Any = None,
    width: str = "adaptive",
    bounds: Any = None,
    by: Any = None,
    subjects: Any = None,
    weights: Any = None,
    pilot_share: float | None = None,
    nan_policy: str = "raise",
    rng: Any = None,
    progress: bool | None = None,
) -> PredictionIntervals:
    """Intervals around a regression model that hold each new response with probability at least 1 - alpha.

    Each is fit(x) +/- q scale(x), where q is a conformal quantile of |y - fit| / scale over the ranked rows
    (Lei, G'Sell, Rinaldo, Tibshirani and Wasserman, 2018). The fit and the scale are learnt from other, pilot
    rows. So the guarantee holds after tuning, whether or not the model is right, at every sample size, and
    with more columns than rows. It needs only that the rows and the new row are exchangeable, and is over
    all rows. For lopsided sets, several pieces or several responses, use `regression_set`.

    Parameters
    ----------
    X : array or frame
        The covariates: numbers, booleans and categoricals. A pipeline or a function may take anything else.
    y : vector
        The response for each row of `X`, matched by position.
    X_new : array or frame, optional
        Rows to predict at once, matched to a frame `X` by column name. `predict` takes others later.
    alpha : float or sequence of floats
        The chance of a miss. Intervals for several levels come from one fit and are nested.
    model : "lasso", "auto", scikit-learn regressor or function
        What to train on the pilot. "lasso" takes the penalty whose conformal intervals, cross-validated on
        the pilot, are shortest, and "auto" adds boosted trees if they help. A regressor is cloned and seeded.
        A function is given the pilot's X and y, and returns a function of X.
    fitted : function or model with `predict`, optional
        In place of `model`: one that was trained **on other rows**. It gets X as given, and is not refitted.
    width : {"adaptive", "constant"}
        "adaptive" lets the width follow X, if the pilot shows that it should.
    bounds : (lower, upper), optional
        The values that the response can take, such as ``(0, None)``. Intervals are cut to them.
    by : column name or vector, optional
        Groups that share the model but are ranked apart, so that the guarantee holds within each. New rows
        name their group in the same column, or in `by=`. A group that the data lacks gets the whole space.
    subjects : column name or vector, optional
        Which rows are repeated measures of one subject. The guarantee is then for a row of a new subject.
    weights : function of X, optional
        For a shifted population: the new rows' density of X over the old rows', up to a constant. The law
        of y given X must be the same in both.
    pilot_share : float, optional
        The share of the rows to learn from. By default a half of a small sample, rising to three quarters;
        with `fitted`, none of up to 139 rows and at most half of more. The pilot shrinks if the smallest
        alpha needs more rows to rank. If fewer than five rows can be spared, no model is trained, and the
        interval is the conformal set of the responses' mean.
    nan_policy : {"raise", "omit"}
        "omit" leaves out rows with a missing cell, and gives such new rows a missing answer.
    rng : int or numpy.random.Generator, optional
        For the pilot, and for each `random_state` of the model that is None. If None, results are repeatable.
    progress : bool, optional
        Show a progress bar. By default, only for long work on a terminal.

    Returns
    -------
    PredictionIntervals
        With `predict`, `plot` and `plot_tuning`, and the frames `intervals`, `summary`, `tuning` and
        `coefficients`.

    Notes
    -----
    Time and memory are linear in the rows. By default the lasso learns from at most 30,000 of them, or 1,000
    for each column if that is more. Your own `model` is trained once on the pilot, and for adaptive widths
    up to three more times on two thirds of it, to see its errors on rows that it has not met.

    Examples
    --------
    >>> import numpy as np
    >>> import confsets as cs
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(1200, 500))
    >>> y = 3 * X[:, 0] - 2 * X[:, 1] + rng.normal(size=1200)
    >>> r = cs.prediction_intervals(X[:200], y[:200], X[200:])
    >>> r.intervals.columns.tolist()
    ['alpha', 'fit', 'lower', 'upper']
    >>> bool(r.contains(y[200:]).mean() > 0.8)
    True
    """
    levels, seed = read_levels(alpha), repeatable_seed(rng)
    sample = read_sample(X, y, 1, by, subjects, weights, nan_policy)
    if X_new is not None and sample.groups and sample.groups.column is None:
        raise ValueError("by is a bare vector, so X_new cannot name its groups; use predict(X_new, by=...)")
    scaled = read_choice(width, "width", ("adaptive", "constant")) == "adaptive"
    options = {"bounds": bounds, "pilot_share": pilot_share, "seed": seed}
    with showing(progress):
        chosen = read_model(model, fitted, "lasso", 1, seed)
        engine = build(sample, levels, *chosen, scaled=scaled, shaped=False, **options)
        intervals = None if X_new is None else _intervals(engine, engine.ask(X_new, None))
    summary = engine.summary(_lengths(engine), None, "length")
    tuning, coefficients = pd.DataFrame(), None
    if engine.centre.name == "lasso":
        predictor: Any = engine.centre.built_in[0]
        tuning = predictor.smooth.tuning
        coefficients = predictor.coefficients(engine.centre.covariates)
    return PredictionIntervals(
        levels, summary, engine.pilot, tuning, coefficients, intervals, engine, progress
    )


def _intervals(engine: Engine, asked: Asked) -> pd.DataFrame:
    m, levels, rows = len(asked.index), engine.levels, asked.rows
    check_memory(6 * m * len(levels), "an interval for each level and new row")
    fit = asked.gaps.restore(np.where(rows.group >= 0, rows.centre[:, 0], np.nan))
    lower, upper = np.vstack([asked.gaps.restore(_ends(engine, rows, level)) for level in levels]).T
    columns = {"alpha": np.array(levels, float).repeat(m), "fit": np.tile(fit, len(levels))}
    frame = pd.DataFrame(columns | {"lower": lower, "upper": upper}, copy=False)
    return asked.labelled(frame, np.tile(np.arange(m), len(levels)))


def _lengths(engine: Engine) -> list[Floats]:
    with np.errstate(over="ignore"):
        return [np.diff(_ends(engine, Rows(*engine.some_rows), level))[:, 0] for level in engine.levels]


def _ends(engine: Engine, rows: Rows, level: Fraction) -> Floats:
    """The hull of each row's pieces. One that lies beyond a bound shrinks to that bound."""
    pieces = engine.ranker.pieces(rows, level)
    ends = np.column_stack([pieces.ends[pieces.starts, 0], pieces.ends[pieces.starts + pieces.sizes - 1, 1]])
    return ends.clip(*engine.bounds[:, 0])
