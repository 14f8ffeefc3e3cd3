"""Intervals, limits and centiles of one response given covariates: the function, and its result."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from confsets.conformal.outcomes import Outcomes, warn_of_own_rows
from confsets.core.arrays import Floats
from confsets.core.classes import codes_of
from confsets.core.frames import as_frame
from confsets.core.gaps import find_gaps
from confsets.core.inputs import check_paired
from confsets.core.options import is_number, pick_level, read_choice, read_level, read_levels
from confsets.core.progress import showing
from confsets.core.randomness import repeatable_seed
from confsets.core.record import saved
from confsets.core.wording import promise
from confsets.regression import interval_answers
from confsets.regression.chart import DEFAULT_CENTILES, CentileChart, chart_of
from confsets.regression.engine import Data, Engine, Sizes, checksum
from confsets.regression.model.user_models import read_model
from confsets.regression.outcomes import (
    keeps_every_row,
    needs_rows_and_responses,
    outcomes_of,
    read_checked_rows,
)
from confsets.regression.plan import Answer, Request
from confsets.regression.ranks import SIDES
from confsets.regression.response import read_response
from confsets.regression.result import RegressionResult, engine_at_levels, engine_without_rows
from confsets.regression.section import check_panels
from confsets.regression.summary import printed, summary_frame
from confsets.regression.table import read_regression_table
from confsets.regression.training import build

_TITLES = {
    "both": "Prediction intervals",
    "upper": "Upper prediction limits",
    "lower": "Lower prediction limits",
}


@saved("prediction_intervals")
@dataclass(frozen=True, eq=False, repr=False)
class PredictionIntervals(RegressionResult):
    """Nested conformal intervals and centiles of a response at any X, from `prediction_intervals`.

    If it has groups, and no column of the new rows names them, each method takes theirs as `by`.
    """

    levels: tuple[Fraction, ...]
    # As versions 1 and 2 stored it; otherwise None.
    _summary: pd.DataFrame | None
    _pilot: pd.Index
    _tuning: pd.DataFrame
    _coefficients: pd.Series | None
    _folds: pd.Series | None
    # Those of `X_new`, if it was given.
    _intervals: pd.DataFrame | None
    # None in a version 1 record.
    _engine: Engine | None
    _data: Data | None
    _progress: bool | None

    @property
    def intervals(self) -> pd.DataFrame:
        """What `predict` gives for the `X_new` of the call. It has no rows if none was given."""
        if self._intervals is None:
            ends = pd.DataFrame(np.empty((0, 4)), columns=["alpha", "fit", "lower", "upper"])
            return ends.assign(novel=np.empty(0, bool))
        return self._intervals.copy()

    @property
    def summary(self) -> pd.DataFrame:
        """A row for each level: alpha, length, n, n_ranked, model.

        `length` is the mean over the ranked rows, or over 500 of them, and one-sided limits add their mean
        `limit`. Groups get a first column and rows of their own. `subjects` or `weights` add `n_effective`.
        """
        if self._summary is not None:
            return self._summary.copy()
        return summary_frame(self._model, self._sizes, "length")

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

    @property
    def folds(self) -> pd.Series | None:
        """Under `method="cv+"`, each row's fold, counted from 0. Otherwise None."""
        return None if self._folds is None else self._folds.copy()

    def predict(self, X_new: Any, by: Any = None) -> pd.DataFrame:
        """A row for each level and new row, under `X_new`'s index: alpha, fit, lower, upper, novel.

        `novel` marks rows that are far from the data, or have a category that it lacks. Their intervals are
        widened, but nothing is guaranteed for a row that was chosen to be unlike the data.
        """
        with showing(self._progress):
            return interval_answers.intervals_frame(self._model, *self._model.read(X_new, by))

    def quantiles(self, X_new: Any, q: Any, by: Any = None) -> pd.DataFrame:
        """A row for each q and new row, under `X_new`'s index: row, q, value.

        A new response exceeds a quantile above a half with chance at most 1 - q, and falls short of one
        below a half with chance at most q. Quantiles never cross, and do not depend on `alpha`, `side` or
        `confidence`. Too few ranked rows give an infinite one, and a warning.
        """
        qs = _read_centiles(q)
        with showing(self._progress):
            return interval_answers.quantiles_frame(self._model, *self._model.read(X_new, by), qs)

    def cdf(self, X_new: Any, y_new: Any, by: Any = None) -> pd.Series:
        """The centile of each response, given its row, from 0 to 1. One less it is the chance of more.

        It inverts `quantiles`. Where responses tie, as counts do, it lies between the chance of less and the
        chance of no more, so do not read either chance from it.
        """
        with showing(self._progress):
            new, cases, y = self._model.read_with_responses(X_new, y_new, by)
            return new.answer(interval_answers.cdf(self._model, cases, y), "cdf")

    def pvalues(self, X_new: Any, y_new: Any, by: Any = None) -> pd.Series:
        """Each new response's p-value, on the result's `side`; 0 outside `bounds`.

        Without `confidence`, an interval spans the responses whose p-values exceed alpha.
        """
        with showing(self._progress):
            new, cases, y = self._model.read_with_responses(X_new, y_new, by)
            return new.answer(interval_answers.pvalues(self._model, cases, y), "p_value")

    def contains(
        self, X_new: Any = None, y_new: Any = None, alpha: float | None = None, by: Any = None
    ) -> pd.Series:
        """Whether each new row's interval holds its response. `alpha` picks a level.

        Given only responses, as in `contains(y_new)`, it answers for the `X_new` of the call.
        """
        is_level = is_number(y_new) and any(np.isclose(y_new, float(level)) for level in self.levels)
        if is_level and alpha is None and X_new is not None and self._intervals is not None:
            return self.contains(y_new=X_new, alpha=y_new)
        level = pick_level(self.levels, alpha)
        if X_new is None or y_new is None:
            return self._holds(y_new if X_new is None else X_new, level)
        with showing(self._progress):
            new, cases, y = self._model.read_with_responses(X_new, y_new, by)
            _, lower, upper = interval_answers.fits_and_ends(self._model, cases, [level])
        return new.answer(((lower <= y) & (y <= upper))[:, 0], "contains")

    def plot(
        self,
        ax: Any = None,
        y_new: Any = None,
        X_new: Any = None,
        by: Any = None,
        *,
        along: Any = None,
        q: Any = None,
    ) -> Any:
        """Draw a centile chart, or the intervals of some new rows, and return the matplotlib axes.

        The chart is drawn if `along` or `q` is given, or if there are no new rows.

        Parameters
        ----------
        ax : matplotlib axes, optional
            Where to draw; with several panels, one for each. By default a new figure.
        y_new, X_new : optional
            Rows whose intervals to draw in the order of their fits, by default the `X_new` of the call; and
            their responses, to mark as covered or missed.
        by : group or vector, optional
            The groups of `X_new`. For a chart, the one group to draw; by default each gets a panel.
        along : name or position, optional
            The covariate on the chart's horizontal axis; by default the first numeric one. Categories get a
            panel each, and other covariates are held at their medians.
        q : sequence of floats, optional
            The chart's centiles; by default 0.03, 0.1, 0.25, 0.5, 0.75, 0.9 and 0.97.
        """
        from confsets.plots.regression import in_panels, plot_chart, plot_intervals

        asks_for_rows = y_new is not None or X_new is not None
        asks_for_chart = along is not None or q is not None
        if asks_for_rows and asks_for_chart:
            raise ValueError("along and q are for a chart of the data, and not with X_new or y_new")
        if asks_for_chart or (not asks_for_rows and self._intervals is None):
            return plot_chart(self._chart(along, q, by), ax)
        return in_panels(self._pictures(y_new, X_new, by), plot_intervals, ax)

    def plot_tuning(self, ax: Any = None) -> Any:
        """Draw the intervals' length on the pilot against the lasso's penalty, and return the axes."""
        from confsets.plots.tuning import plot_tuning

        if self._tuning.empty:
            raise ValueError("no penalty was tuned, so there is nothing to draw; pass model='lasso'")
        ax = plot_tuning(self._tuning, ax)
        if ax.get_xscale() == "log":  # small penalties have long labels
            ax.locator_params(axis="x", numticks=6)
        ax.set_ylabel("Interval length on the pilot")
        return ax

    def __repr__(self) -> str:
        title = _TITLES[self._engine.ranker.side if self._engine else "both"]
        if self._intervals is not None:
            m = len(self._intervals) // len(self.levels)
            title += f" for {m:,} new row{'s' * (m != 1)}"
        notes = []
        if self._coefficients is not None:
            penalty, nonzero = self._tuning.loc[self._tuning["chosen"], ["penalty", "nonzero"]].iloc[0]
            notes.append(
                f"penalty {penalty:.3g} keeps {nonzero:,.0f} of {len(self._coefficients) - 1:,} columns"
            )
        if self._engine:
            return printed(self._engine, self._sizes, title, notes)
        sizes = zip(self.levels, self.summary["length"], strict=True)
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

    @cached_property
    def _sizes(self) -> Sizes:
        return interval_answers.typical_sizes(self._model)

    def _without_rows(self) -> "PredictionIntervals":
        engine = self._engine and engine_without_rows(self._engine, self._sizes)
        return replace(self, _engine=engine, _data=None, _pilot=pd.RangeIndex(0), _folds=None)

    def _at_levels(self, levels: tuple[Fraction, ...]) -> "PredictionIntervals":
        engine = engine_at_levels(self._model, levels)
        return replace(self, levels=levels, _engine=engine, _summary=None, _intervals=None)

    def _chart(self, along: Any = None, q: Any = None, by: Any = None) -> CentileChart:
        qs = sorted(_read_centiles(DEFAULT_CENTILES if q is None else q))
        with showing(self._progress):
            return chart_of(self._model, self._rows_kept, self._groups_to_draw(by), along, qs)

    def _coverage_outcomes(self, new: Any, y_new: Any, by: Any) -> Outcomes:
        if new is None and y_new is not None:
            return self._outcomes_of_own_intervals(y_new, by)
        if y_new is None:
            raise needs_rows_and_responses()
        engine = self._model
        rows, cases, y, own_groups = read_checked_rows(engine, new, y_new, by)
        _, lower, upper = interval_answers.fits_and_ends(engine, cases, self.levels)
        return outcomes_of(
            self.levels,
            engine.counts,
            engine,
            judged=np.ones(len(y), bool) if rows.gaps.keep is None else rows.gaps.keep,
            strata=rows.group_codes,
            own_groups=own_groups,
            missed=((y < lower) | (y > upper)).T,
            below=(y < lower).T,
        )

    def _outcomes_of_own_intervals(self, y_new: Any, by: Any) -> Outcomes:
        engine = self._engine
        intervals = _as_numbers(self._own_intervals)
        lower, upper = (intervals[end].to_numpy().reshape(len(self.levels), -1) for end in ("lower", "upper"))
        first = intervals.iloc[: lower.shape[1]]
        y = self._responses(y_new, first.index)
        judged = ~np.isnan(y) & ~np.isnan(lower[0])
        if engine and checksum(y[judged]) == engine.checksum:
            warn_of_own_rows()
        keys = self._groups_of(first)
        strata = np.zeros(len(y), np.int64)
        if engine and engine.groups and keys is not None:
            strata = codes_of(keys.array, engine.groups.labels)
        return outcomes_of(
            self.levels,
            engine.counts if engine else self.summary[:1],
            engine,
            judged=judged,
            strata=strata[judged],
            own_groups=keys if by is None else None,
            missed=((y < lower) | (y > upper))[:, judged],
            below=(y < lower)[:, judged],
        )

    @property
    def _nan_policy(self) -> str:
        return self._engine.nan_policy if self._engine else "raise"

    @property
    def _own_intervals(self) -> pd.DataFrame:
        if self._intervals is None:
            raise ValueError("prediction_intervals was given no X_new; give the new rows as well as y_new")
        return self._intervals

    def _groups_of(self, intervals: pd.DataFrame) -> pd.Series | None:
        """Each row's group, from the columns in front."""
        groups = self._engine.groups if self._engine else None
        if groups is None:
            return None
        heads = intervals.iloc[:, : max(len(groups.columns), 1)]
        if heads.shape[1] == 1:
            return heads.iloc[:, 0].rename(groups.name)
        return groups.keys_of(heads.set_axis(groups.columns, axis=1)).rename(groups.name)

    def _responses(self, y_new: Any, index: pd.Index) -> Floats:
        """Those of the rows with this index: NaN where one is missing, if that is allowed."""
        check_paired(index, y_new, "X_new", "y_new")
        if self._engine and self._engine.categories is not None:
            y_new = self._engine.matched_responses(y_new)
        gaps = find_gaps(self._nan_policy, y_new=as_frame(y_new, "y_new"))
        complete = read_response(gaps.drop(y_new), len(index) - gaps.count, "y_new", "X_new")
        return gaps.restore(complete.values[:, 0])

    def _holds(self, y_new: Any, level: Fraction) -> pd.Series:
        """`contains`, for the `X_new` of the call."""
        intervals = _as_numbers(self._own_intervals)
        intervals = intervals[intervals["alpha"] == float(level)]
        y = self._responses(y_new, intervals.index)
        inside = (intervals["lower"].le(y) & intervals["upper"].ge(y)).rename("contains")
        if self._nan_policy == "raise":
            return inside
        return inside.astype("boolean").mask(np.isnan(y) | intervals["lower"].isna().to_numpy())

    def _pictures(self, y_new: Any, X_new: Any, by: Any) -> dict[str, tuple[pd.DataFrame, Floats | None]]:
        """For each group's title: the intervals of its complete rows, and their responses."""
        intervals = _as_numbers(self._own_intervals if X_new is None else self.predict(X_new, by))
        first = intervals[intervals["alpha"] == float(self.levels[0])]
        y = None if y_new is None else self._responses(y_new, first.index)
        complete = ~np.isnan(first["fit"].to_numpy() + (0 if y is None else y))
        panels = {"": complete}
        keys = self._groups_of(first)
        if keys is not None and complete.any():
            labels = self._model.groups.labels  # type: ignore[union-attr]
            labels = check_panels(labels[labels.isin(keys[complete])], "X_new")
            panels = {f"{keys.name} = {label}": complete & keys.isin([label]).to_numpy() for label in labels}
        return {
            title: (intervals[np.tile(rows, len(self.levels))], None if y is None else y[rows])
            for title, rows in panels.items()
        }


def _as_numbers(intervals: pd.DataFrame) -> pd.DataFrame:
    """With an ordered response's levels as their positions."""
    if not isinstance(intervals["fit"].dtype, pd.CategoricalDtype):
        return intervals
    codes = {name: intervals[name].cat.codes.to_numpy() for name in ("fit", "lower", "upper")}
    return intervals.assign(**{name: np.where(each < 0, np.nan, each) for name, each in codes.items()})


def _read_centiles(q: Any) -> list[Fraction]:
    centiles = [read_level(value, "q") for value in np.ravel(q)]
    if not centiles:
        raise ValueError("q is empty; give at least one chance between 0 and 1")
    return list(dict.fromkeys(centiles))


def prediction_intervals(
    X: Any,
    y: Any,
    X_new: Any = None,
    *,
    alpha: Any = 0.1,
    side: str = "both",
    confidence: float | None = None,
    model: Any = "auto",
    fitted: Any = None,
    method: str = "auto",
    folds: Any = None,
    width: str = "adaptive",
    bounds: Any = None,
    exposure: Any = None,
    by: Any = None,
    subjects: Any = None,
    weights: Any = None,
    pilot_share: float | None = None,
    nan_policy: str = "raise",
    rng: Any = None,
    progress: bool | None = None,
) -> PredictionIntervals:
    """Intervals that hold a new row's response with probability at least 1 - alpha, and its centiles.

    The law of y given X is estimated, and the estimate is corrected by ranking responses under it. A table of
    up to 400 rows is not split: everything is refitted with each candidate response. In a larger one, pilot
    rows give the estimate and the others are ranked. Either way the guarantee holds whether or not the model
    is right, at every sample size, and with more columns than rows. It needs only that the rows and the new
    row are exchangeable, and is over all rows.

    Intervals aim to miss equally often on each side. A response that is never negative gets no negative end,
    and a whole one gets whole ends. For the smallest set, or several responses, use `regression_set`.

    Parameters
    ----------
    X : array or frame
        The covariates: numbers, booleans and categoricals. A pipeline or a function may take anything else.
    y : vector
        The response for each row of `X`, matched by position: numbers, or an ordered categorical.
    X_new : array or frame, optional
        Rows to predict at once, matched to a frame `X` by column name. `predict` takes others later.
    alpha : float or sequence of floats
        The chance of a miss. Intervals for several levels come from one fit and are nested.
    side : {"both", "upper", "lower"}
        "upper" gives a limit that a response exceeds with chance at most alpha. The other end is open.
    confidence : float, optional
        Make tolerance intervals, which cover at least 1 - alpha of new rows in this share of samples.
    model : "auto", "lasso", scikit-learn regressor or function
        "auto" averages Gaussian processes on a small table. On a larger one it fits smooth curves to one
        numeric covariate, and otherwise the lasso, with curves and boosted trees if they help. "lasso" is a
        linear fit, which gives `coefficients`. A regressor is cloned and seeded. A function is given the
        pilot's X and y, and returns a function of X.
    fitted : function or model with `predict`, optional
        In place of `model`: one that was trained **on other rows**. It gets X as given, and is copied, not
        refitted. If it gives two columns, they are a lower and an upper quantile, and both are calibrated.
    method : {"auto", "split", "cv+"}
        "split" splits even a small table. "cv+" trains your `model` without each fold in turn, so that every
        row trains and is ranked. It covers about 1 - alpha in practice, and prints the weaker proven bound.
    folds : int or vector, optional
        Only for "cv+": the number of folds, by default 10, or each row's fold.
    width : {"adaptive", "constant"}
        "adaptive" lets the width follow X and the fit. "constant" gives fit +/- one quantile of the absolute
        residuals, from a split. "cv+" always ranks absolute residuals, and its ends may be negative
        or fractional.
    bounds : (lower, upper), optional
        The values that the response can take, such as ``(0, 100)``. Intervals are cut to them.
    exposure : column name, optional
        A positive column of `X`, such as years at risk, to which the response's mean is proportional.
    by : column name or vector, optional
        Groups that share the model but are ranked apart, so that the guarantee holds within each. New rows
        name their group in the same column, or in `by=`. A group that the data lacks gets the whole line.
    subjects : column name or vector, optional
        Which rows are repeated measures of one subject. The guarantee is then for a row of a new subject.
    weights : function of X, optional
        For a shifted population: the new rows' density of X over the old rows', up to a constant. The law
        of y given X must be the same in both.
    pilot_share : float, optional
        The share of the rows to learn from, in a split. By default a half of a small sample, rising to three
        quarters; with `fitted`, none of up to 139 rows and at most half of more. The pilot shrinks if alpha
        needs more rows to rank.
    nan_policy : {"raise", "omit"}
        "omit" leaves out rows with a missing cell, and gives such new rows a missing answer.
    rng : int or numpy.random.Generator, optional
        For the pilot, and for each `random_state` of the model that is None. If None, results are repeatable.
    progress : bool, optional
        Show a progress bar. By default, only for long work on a terminal.

    Returns
    -------
    PredictionIntervals
        With `predict`, `quantiles`, `cdf`, `contains`, `pvalues` and `plot`, and the frames `intervals` and
        `summary`; for the lasso, also `coefficients`, `tuning` and `plot_tuning`.

    Notes
    -----
    `confidence`, `subjects`, `exposure`, and any model but "auto" need one fixed fit, so they split a table
    of any size. Then time and memory are linear in the rows. An unsplit table takes up to a few milliseconds
    for each new row. Your own `model` is trained once on the pilot, and for adaptive widths up to three more
    times on two thirds of it, to see its errors on rows that it has not met.

    Examples
    --------
    >>> import numpy as np
    >>> import confsets as cs
    >>> rng = np.random.default_rng(0)
    >>> age = rng.uniform(20, 80, 3000)
    >>> level = np.exp(age / 50 + rng.normal(0, 0.3, 3000))
    >>> r = cs.prediction_intervals(age[:2000], level[:2000], alpha=0.05)
    >>> r.predict([30, 70]).columns.tolist()
    ['alpha', 'fit', 'lower', 'upper', 'novel']
    >>> bool(r.contains(age[2000:], level[2000:]).mean() > 0.92)
    True
    >>> r.quantiles([50], [0.5, 0.975]).value.round().tolist()
    [3.0, 5.0]
    """
    levels = read_levels(alpha)
    seed = repeatable_seed(rng)
    table = read_regression_table(X, y, 1, by=by, subjects=subjects, weights=weights, nan_policy=nan_policy)
    if X_new is not None and table.design.groups and table.design.groups.column is None:
        raise ValueError("by is a bare vector, so X_new cannot name its groups; use predict(X_new, by=...)")
    model, fitted = read_model(model, fitted, 1, seed)
    request = Request(
        answer=Answer.INTERVAL,
        levels=levels,
        side=read_choice(side, "side", SIDES),
        confidence=None if confidence is None else read_level(confidence, "confidence"),
        model=model,
        fitted=fitted,
        method=read_choice(method, "method", ("auto", "split", "cv+")),
        folds=folds,
        is_adaptive=read_choice(width, "width", ("adaptive", "constant")) == "adaptive",
        bounds=bounds,
        exposure=exposure,
        pilot_share=pilot_share,
        seed=seed,
    )
    with showing(progress):
        engine, data, fold_codes = build(table, request)
        if not keeps_every_row(engine):  # so that the typical rows need not be kept
            engine = replace(engine, typical=interval_answers.typical_sizes(engine))
        intervals = (
            None if X_new is None else interval_answers.intervals_frame(engine, *engine.read(X_new, None))
        )
    lasso = engine.centre.built_in[0] if engine.centre.name == "lasso" else None
    return PredictionIntervals(
        levels=levels,
        _summary=None,
        _pilot=engine.pilot,
        _tuning=lasso.smooth.tuning if lasso else pd.DataFrame(),
        _coefficients=lasso.coefficients(engine.centre.covariates) if lasso else None,
        _folds=None if fold_codes is None else pd.Series(fold_codes, table.frame.index, name="fold"),
        _intervals=intervals,
        _engine=engine,
        _data=data,
        _progress=progress,
    )
