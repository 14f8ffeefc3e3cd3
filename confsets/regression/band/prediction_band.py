"""Prediction bands: the function, and the result that users hold."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from confsets.conformal.design import NewRows, read_new_rows, read_sample
from confsets.conformal.outcomes import WIDENING, Outcome, Outcomes, miss_rates, warn_of_own_rows
from confsets.conformal.rank import accepted, cutoff_rank, p_values, rows_needed, warn_of_few_rows
from confsets.core.arrays import Floats, Ints
from confsets.core.frames import match_columns
from confsets.core.inputs import check_paired, position, read_new, read_table
from confsets.core.options import pick_level, read_choice, read_count, read_flag, read_levels
from confsets.core.progress import showing
from confsets.core.randomness import repeatable_seed
from confsets.core.record import saved
from confsets.core.warnings import UnboundedSetWarning, warn
from confsets.core.wording import columns_text, omitted_text, promise
from confsets.regression.band import frozen
from confsets.regression.band.band_fit import BandFit
from confsets.regression.band.fitting import current_settings, fit_band, plan_band
from confsets.regression.incomplete import with_incomplete_rows
from confsets.regression.model.trend import MOST_COVARIATES
from confsets.regression.pieces import Pieces, long_frame
from confsets.regression.response import column_labels, read_response
from confsets.regression.section import section


@saved("prediction_band")
@dataclass(frozen=True, eq=False, repr=False)
class PredictionBand:
    """Nested conformal bands, one for each level, from `prediction_band`."""

    levels: tuple[Fraction, ...]
    _fit: BandFit
    _progress: bool | None
    # The incomplete rows that were left out; None under nan_policy="raise".
    _omitted: int | None

    @property
    def summary(self) -> pd.DataFrame:
        """A row for each level: alpha, length, components, cells, n, n_ranked, method.

        `length` is the band's mean total length at the data's x, and `components` its most pieces at any
        of them. A marginal band is read at up to 1,000 of the rows.
        """
        fit = self._fit
        x = fit.x.values
        if fit.method == "marginal":
            step = math.ceil(len(x) / frozen.SUMMARY_ROWS)
            x = x[np.lexsort(x.T)[step // 2 :: step]]
        rows = []
        for level in self.levels:
            sizes, ends = self._pieces(x, level)
            rows.append((float(level), float(np.diff(ends / len(x)).sum()), int(sizes.max())))
        n = len(fit.x.values)
        return pd.DataFrame(rows, columns=["alpha", "length", "components"]).assign(
            cells=len(fit.sets), n=n, n_ranked=n - len(fit.pilot), method=fit.method
        )

    @property
    def cells(self) -> pd.DataFrame:
        """A row for each cell: cell, its two edges in each covariate, n, n_ranked, bandwidth.

        A cell holds its upper edges but not its lower ones. The bandwidth is that of the scaled residuals.
        A marginal band has one cell.
        """
        fit = self._fit
        sets = fit.sets
        names = column_labels(fit.x.columns, fit.x.named, "x")
        boxes = np.array(fit.cells.boxes(np.outer([-np.inf, np.inf], np.ones(len(names)))))
        edges = [f"{name}_{side}" for name in names for side in ("lower", "upper")]
        frame = pd.DataFrame(boxes.transpose(0, 2, 1).reshape(len(sets), -1), columns=edges)
        frame.insert(0, "cell", np.arange(len(sets)))
        return frame.assign(
            n=[len(rows) for rows in fit.cells.members(fit.x.values)],
            n_ranked=[cell.n_ranked for cell in sets],
            bandwidth=[cell.bandwidth for cell in sets],
        )

    @property
    def pilot(self) -> pd.DataFrame:
        """The rows that were learnt from, and so not ranked, with the response as the last column."""
        x = self._fit.x
        y = self._fit.y
        rows = np.sort(self._fit.pilot)
        columns = column_labels(x.columns, x.named, "x") + column_labels(y.columns, y.named, "y")
        return pd.DataFrame(np.hstack([x.values[rows], y.values[rows]]), index=x.index[rows], columns=columns)

    def predict(self, x_new: Any) -> pd.DataFrame:
        """The band at each new x: a row for each level, new row and piece, under `x_new`'s index.

        The columns are row (the position in `x_new`), alpha, component, lower and upper. Where a marginal
        band is empty, there is one row, with component -1 and missing ends. With one covariate and over
        4,000 distinct values, a marginal band's ends are interpolated to about 1e-3 of a bandwidth.
        """
        new, x = self._read(x_new)
        pieces = long_frame(lambda level: self._pieces(x, level), self.levels, new.frame.index)
        pieces = with_incomplete_rows(pieces, new.gaps, self.levels)
        return new.labelled(pieces, pieces["row"].to_numpy())

    def contains(self, x_new: Any, y_new: Any, alpha: float | None = None) -> pd.Series:
        """Whether each new response is in the band, by the exact rule. `alpha` picks a level."""
        level = pick_level(self.levels, alpha)
        new, x = self._read(x_new, y_new)
        greater, equal, total = self._counts(x, new)
        return new.answer(accepted(greater, equal, total, level), "contains")

    def pvalues(self, x_new: Any, y_new: Any) -> pd.Series:
        """Each new response's p-value. The band is where it exceeds alpha."""
        new, x = self._read(x_new, y_new)
        return new.answer(p_values(*self._counts(x, new)), "p_value")

    def cell(self, x_new: Any) -> pd.Series:
        """The cell of each new x."""
        new, x = self._read(x_new)
        return new.answer(self._fit.cells.locate(x), "cell")

    def plot(self, ax: Any = None, along: Any = None) -> Any:
        """Draw the bands over the data, and return the matplotlib axes.

        With several covariates, `along` names the one on the horizontal axis, or gives its position; the
        first by default. The others are held at their medians, and only the rows nearest to those are shown.
        """
        from confsets.plots.regression import plot_band

        return plot_band(*self._sections(along)[""], ax=ax)

    def __repr__(self) -> str:
        fit = self._fit
        n = len(fit.x.values)
        cells = len(fit.sets)
        where = f" in each of {cells} cells" if cells > 1 else ""
        lines = [
            f"Prediction band from {n:,} rows of {columns_text(fit.x.columns, fit.x.named)} "
            f"({n - len(fit.pilot):,} ranked), method {fit.method}"
        ]
        for level, row in zip(self.levels, self.summary.to_dict("records"), strict=True):
            pieces = f", up to {row['components']} pieces at one x" * (row["components"] > 1)
            size = f"mean length {row['length']:.4g}{pieces}" if row["length"] < np.inf else "unbounded"
            lines.append(f"  {promise(level)}{where}: {size}")
        if self._omitted:
            lines.append(omitted_text(self._omitted))
        return "\n".join(lines)

    @property
    def _own_rows(self) -> pd.DataFrame:
        return pd.DataFrame(self._fit.x.values, self._fit.x.index, self._fit.x.columns)

    def _sections(self, along: Any, by: None = None) -> dict[str, tuple[pd.DataFrame, pd.DataFrame, str]]:
        return {"": section(self._own_rows, self._fit.y, along, self.predict)}

    def _without_rows(self) -> "PredictionBand":
        raise ValueError(
            "a band has a kernel at each of its rows, so it needs them for every answer; "
            "regression_set gives sets that can be saved without rows"
        )

    def _coverage_outcomes(self, new: Any, y_new: Any, by: Any) -> Outcomes:
        if new is None or y_new is None:
            raise ValueError(
                "a regression is checked on rows that it has not seen, and their responses: "
                "coverage_check(result, X_new, y_new)"
            )
        rows, x = self._read(new, y_new)
        greater, equal, total = self._counts(x, rows)
        if np.array_equal(x, self._fit.x.values):
            warn_of_own_rows()
        n_ranked = np.array([cell.n_ranked for cell in self._fit.sets])
        by_level = [
            Outcome(
                level=level,
                missed=~accepted(greater, equal, total, level),
                miss_rates=miss_rates(level, n_ranked),
                totals=n_ranked + 1,
                widening=WIDENING,
            )
            for level in self.levels
        ]
        judged = np.ones(len(x), bool) if rows.gaps.keep is None else rows.gaps.keep
        return Outcomes(by_level=by_level, judged=judged, strata=self._fit.cells.locate(x))

    def _read(self, x_new: Any, y_new: Any = None) -> tuple[NewRows, Floats]:
        """The rows asked about, and the covariates of the complete ones."""
        data = self._fit.x
        check_paired(x_new, y_new, "x_new", "y_new")
        frame = match_columns(x_new, data.columns, data.named, "x_new")
        nan_policy = "raise" if self._omitted is None else "omit"
        new = read_new_rows(frame, frame, "x_new", y=y_new, nan_policy=nan_policy)
        return new, read_new(new.frame, data, "x_new").values

    def _counts(self, x: Floats, new: NewRows) -> Ints:
        y = read_response(new.y, len(x), "y_new", "x_new").values[:, 0]
        with showing(self._progress):
            return self._fit.counts(x, y)

    def _pieces(self, x: Floats, level: Fraction) -> Pieces:
        with showing(self._progress):
            pieces = self._fit.pieces(x, level)
        if np.isinf(pieces.ends).any() and all(cutoff_rank(level, cell.n_ranked) for cell in self._fit.sets):
            reason = "too many rows are so unlike all the others that no response is stranger"
            warn(f"the band for alpha={float(level):g} is unbounded: {reason}", UnboundedSetWarning)
        return pieces


def prediction_band(
    x: Any,
    y: Any,
    *,
    alpha: Any = 0.1,
    method: str = "local",
    cells: int | None = None,
    trend: bool = True,
    nan_policy: str = "raise",
    rng: Any = None,
    progress: bool | None = None,
) -> PredictionBand:
    """A band that holds the next response with probability at least 1 - alpha, with no model for the data.

    The band follows the response's density, so it may be lopsided, or have several pieces at one x. A value
    at which the response piles up, such as 0 or a cap, is a piece of no length. The guarantee needs only that
    the rows and the next row are exchangeable, and holds at every sample size. Such values, the trend, the
    cells and the bandwidths are learnt from pilot rows, which are not ranked.

    Parameters
    ----------
    x : array or frame
        One to three numeric or boolean covariates; a vector is one covariate.
    y : vector
        The response for each row of `x`, matched by position.
    alpha : float or sequence of floats
        The chance of a miss. Bands for several levels come from one fit and are nested.
    method : {"local", "marginal"}
        "local" cuts the covariates into cells and gives each a conformal density set, so the guarantee
        holds within every cell. "marginal" slices one density set of covariates and response together.
        Its guarantee is over all rows only: it is narrow, or empty, where rows are rare.
    cells : int, optional
        The most cells that "local" may use. By default they grow with the rows, from two at 200 rows.
        Fewer are used if some would have too few rows for the smallest alpha.
    trend : bool, default True
        Take out a smooth trend first, and build the sets on the residuals. For "local" the trend has a
        scale too, so the band also widens and narrows within a cell.
    nan_policy : {"raise", "omit"}
        "omit" leaves out incomplete rows, and gives missing answers for incomplete new ones.
    rng : int or numpy.random.Generator, optional
        For the pilot. If None, results are repeatable.
    progress : bool, optional
        Show a progress bar. By default, only for long work on a terminal.

    Returns
    -------
    PredictionBand
        With `predict`, `contains`, `pvalues`, `cell` and `plot`, and the frames `summary` and `cells`.

    Notes
    -----
    "local" takes time linear in the rows, and about a microsecond for each new row. "marginal" costs what
    `kde_prediction_set` does with one more column, and its `predict` searches a line for each distinct x.
    With three covariates and over 40,000 rows, its density is that of 10,000 pilot rows, and its time is
    linear.

    The outer cells have no outer edge, so every x gets an answer. But an x far outside the data is not
    exchangeable with it, and there the band only continues the trend's linear part.

    Examples
    --------
    >>> import numpy as np
    >>> import confsets as cs
    >>> rng = np.random.default_rng(0)
    >>> x = rng.uniform(0, 1, 2000)
    >>> y = rng.choice([-1, 1], 2000) * (3 + x) + rng.normal(0, 0.3, 2000)
    >>> band = cs.prediction_band(x, y)
    >>> band.predict([0.5]).round({"lower": 0, "upper": 0})
       row  alpha  component  lower  upper
    0    0    0.1          0   -4.0   -3.0
    0    0    0.1          1    3.0    4.0
    >>> band.contains([0.5, 0.5], [3.5, 0]).tolist()
    [True, False]
    """
    levels = read_levels(alpha)
    if read_choice(method, "method", ("local", "marginal")) == "marginal" and cells is not None:
        raise ValueError("cells is for method='local' only")
    count = None if cells is None else read_count(cells, "cells")
    detrend = read_flag(trend, "trend")
    seed = repeatable_seed(rng)

    sample = read_sample(x, "x", y=y, nan_policy=nan_policy)
    covariates = read_table(sample.frame, "x")
    n, d = covariates.values.shape
    if d > MOST_COVARIATES:
        raise ValueError(f"x has {d} columns, but a band takes at most {MOST_COVARIATES}; use regression_set")
    response = read_response(sample.y, n, "y", "x")

    with showing(progress):
        rows = np.hstack([covariates.values, response.values])
        plan = plan_band(sample.design, rows, levels, method, count, seed)
        fit = fit_band(
            covariates, response, plan, method=method, detrend=detrend, seed=seed, settings=current_settings()
        )
    for level in levels:
        _warn_if_too_few(fit, level)
    return PredictionBand(levels=levels, _fit=fit, _progress=progress, _omitted=sample.design.omitted)


def _warn_if_too_few(fit: BandFit, level: Fraction) -> None:
    n = len(fit.x.values)
    needed = rows_needed(level)
    ranked = [cell.n_ranked for cell in fit.sets]
    if n < needed:
        warn_of_few_rows(level, needed, "rows", f"the data has {n}", "the band is the whole line")
    elif min(ranked) < needed:
        shortage = f"cell {position(ranked.index(min(ranked)))} has {min(ranked)}"
        outcome = "the band is the whole line there; ask for fewer with cells="
        warn_of_few_rows(level, needed, "ranked rows in each cell", shortage, outcome)
