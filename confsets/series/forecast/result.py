"""The result of `forecast_intervals`."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from confsets.conformal.outcomes import Outcome, Outcomes, refuse_responses
from confsets.core.arrays import Floats, Ints
from confsets.core.classes import read_labels
from confsets.core.options import read_count
from confsets.core.record import saved
from confsets.core.wording import some_names
from confsets.plots.timeline import Timeline
from confsets.series.forecast import charts, wording
from confsets.series.forecast.advance import Ahead, look_ahead
from confsets.series.forecast.quantiles import step_sizes
from confsets.series.forecast.reading import known_span, places_within
from confsets.series.forecast.state import ForecastState


@saved("forecast_intervals")
@dataclass(frozen=True, eq=False, repr=False)
class ForecastIntervals:
    """Intervals for the values of one series or many, and for those to come, from `forecast_intervals`.

    With several series, each table starts with a column that names them.

    Attributes
    ----------
    state : ForecastState
        Pass it as `state=` to continue.
    """

    state: ForecastState
    # For each row of this call.
    _index: pd.Index
    _series: Ints
    _y: Floats
    _name: str
    # (horizons, rows)
    _forecasts: Floats
    # (2, levels, horizons, rows): the lower ends and the upper, from the narrowest level to the widest.
    _ends: Floats
    # The forecast, if it was one number.
    _constant: float | None

    @property
    def levels(self) -> tuple[Fraction, ...]:
        """The values of alpha, as fractions."""
        return self.state._levels

    @property
    def ahead(self) -> pd.DataFrame:
        """The next `horizon` intervals of each series: alpha, horizon, forecast, lower, upper.

        The index has their dates if the series has a frequency, and otherwise counts on from its rows. If
        the forecasts were columns, these need rows at the end that have a forecast and no value.
        """
        ahead = self._ahead
        levels = len(self.levels)
        lower, upper = ahead.ends[:, self.state._level_order]
        columns = {
            "alpha": np.array(self.levels, float).repeat(len(ahead.series)),
            "horizon": np.tile(ahead.horizons, levels),
            "forecast": np.tile(ahead.forecasts, levels),
            "lower": lower.ravel(),
            "upper": upper.ravel(),
        }
        return self._table(columns, ahead.series, ahead.index, levels)

    @property
    def intervals(self) -> pd.DataFrame:
        """A row for each level, horizon and value, under `y`'s index.

        The columns are alpha, horizon, forecast, lower, upper and miss, which is missing where the value or
        its interval is.
        """
        horizons = self.state._horizons
        levels = len(self.levels)
        lower, upper = self._ends[:, self.state._level_order]
        missed = (self._y < lower) | (self._y > upper)
        columns = {
            "alpha": np.array(self.levels, float).repeat(self._forecasts.size),
            "horizon": np.tile(horizons.repeat(len(self._y)), levels),
            "forecast": np.tile(self._forecasts.ravel(), levels),
            "lower": lower.ravel(),
            "upper": upper.ravel(),
            "miss": pd.arrays.BooleanArray(missed.ravel(), np.isnan(lower + self._y).ravel()),
        }
        return self._table(columns, self._series, self._index, levels * len(horizons))

    @property
    def summary(self) -> pd.DataFrame:
        """A row for each level, horizon and series, over this call and earlier ones.

        The columns are alpha, horizon, n, miss_rate, bound and length. The miss rate of the n intervals is
        within `bound` of alpha, or lower if forecasts were exactly right or levels were close. `length` is
        their mean length.
        """
        state = self.state
        # (levels, horizons, series)
        tallies = {name: column.T[state._level_order] for name, column in state._tables["tallies"].items()}
        horizons = state._horizons[:, None]
        steps = step_sizes(horizons, state._constants["step"])
        n = np.where(tallies["n"], tallies["n"], np.nan)
        columns = {
            "alpha": np.array(self.levels, float)[:, None, None],
            "horizon": horizons,
            "n": tallies["n"],
            "miss_rate": tallies["misses"] / n,
            "bound": (tallies["largest"] + horizons * steps) / (steps * n),
            "length": tallies["length"] / n,
        }
        columns = {name: np.broadcast_to(column, n.shape).flatten() for name, column in columns.items()}
        return self._table(columns, np.arange(state._count), None, n.size // state._count)

    def plot(self, ax: Any = None, *, series: Any = None, horizon: int | None = None) -> Any:
        """Draw a series with its intervals, and return the axes.

        With several steps ahead this is a fan chart: the latest values, and then the intervals to come. With
        one step, or with `horizon`, it is every past interval at that horizon, with the misses marked.

        Parameters
        ----------
        ax : matplotlib axes, optional
            Where to draw; by default a new figure.
        series : label, optional
            Which of several series; by default the first.
        horizon : int, optional
            The horizon whose past intervals to draw.
        """
        from confsets.plots.series import plot_timeline

        return plot_timeline(self._timeline(series, horizon), ax)

    def __repr__(self) -> str:
        return wording.described(self.state, self._name, self.summary, self.ahead)

    @cached_property
    def _ahead(self) -> Ahead:
        state = self.state
        longest = state._method.longest
        given = np.full((state._count, longest), np.nan if self._constant is None else self._constant)
        _, to_come = known_span(~np.isnan(self._y), self._series, state._count)
        rows = np.flatnonzero(to_come)
        places = places_within(self._series[rows])
        rows = rows[places < longest]
        places = places[places < longest]
        given[self._series[rows], places] = self._forecasts[state._horizons.searchsorted(places + 1), rows]
        ahead = look_ahead(state, given)
        return replace(ahead, index=self._numbered_on(ahead.index))

    def _numbered_on(self, positions: pd.Index) -> pd.Index:
        """If one series' rows are numbered evenly, as by year, the next numbers in place of positions."""
        index = self._index[~np.isnan(self._y)]
        are_numbers = positions.dtype.kind == index.dtype.kind == "i" and len(index) > 1
        if self.state._groups is not None or not are_numbers or self._index[0] == 0:
            return positions
        gaps = np.unique(np.diff(self._index))
        if len(gaps) > 1 or gaps[0] <= 0:
            return positions
        return pd.Index(index[-1] + gaps[0] * np.arange(1, len(positions) + 1), name=index.name)

    def _table(
        self, columns: dict[str, Any], series: Ints, index: pd.Index | None, copies: int
    ) -> pd.DataFrame:
        """These columns, which go so many times through the same rows, after those that name the series."""
        groups = self.state._groups
        if groups is not None:
            empty = pd.DataFrame(index=range(len(groups.labels)), columns=list(columns))
            names = groups.headed(empty, groups.labels).drop(columns=list(columns))
            codes = np.tile(series, copies)
            columns = {name: column.array.take(codes) for name, column in names.items()} | columns
        if index is not None:
            index = index.copy() if copies == 1 else index[np.tile(np.arange(len(index)), copies)]
        return pd.DataFrame(columns, index, copy=False)

    def _timeline(self, series: Any = None, horizon: Any = None) -> Timeline:
        code, name = self._chosen_series(series)
        rows = self._series == code
        horizons = self.state._horizons.tolist()
        alphas = sorted(self.levels, reverse=True)
        if horizon is None and horizons != [1]:
            coming = self._ahead.series == code
            if not np.isnan(self._ahead.ends[..., coming]).all():
                return charts.fan(self._index[rows], self._y[rows], name, alphas, self._ahead, coming)
        horizon = horizons[-1] if horizon is None else read_count(horizon, "horizon")
        if horizon not in horizons:
            raise ValueError(
                f"horizon={horizon} is not among this result's horizons ({some_names(horizons)})"
            )
        ends = self._ends[:, :, horizons.index(horizon), rows]
        return charts.record(self._index[rows], self._y[rows], name, alphas, ends, horizon)

    def _chosen_series(self, label: Any) -> tuple[int, str]:
        """Its number, and what to call its values."""
        groups = self.state._groups
        if groups is None:
            if label is not None:
                raise ValueError("series= chooses among several series, but this result has one")
            return 0, self._name
        labels = groups.labels.tolist()
        if label is not None and label not in labels:
            raise ValueError(f"series={label!r} is not among this result's series ({some_names(labels)})")
        code = 0 if label is None else labels.index(label)
        return code, f"{self._name}, {groups.listed([code])}"

    def _coverage_outcomes(self, new: Any, y_new: Any, by: Any) -> Outcomes:
        """Each value of this call at each horizon. Several horizons are reported apart."""
        refuse_responses(y_new)
        if new is not None:
            raise ValueError(
                "forecasts are checked on their own values; continue with state= to check later ones"
            )
        lower, upper = self._ends[:, self.state._level_order]
        judged = ~np.isnan(lower[0] + self._y)
        outcomes = []
        for at, level in enumerate(self.levels):
            missed = (self._y < lower[at]) | (self._y > upper[at])
            outcomes.append(Outcome(level=level, missed=missed[judged], miss_rates=[level], totals=[np.inf]))
        return Outcomes(
            by_level=outcomes,
            judged=judged.ravel(),
            strata=np.zeros(judged.sum(), np.int64),
            own_groups=self._groups_to_check(by),
        )

    def _groups_to_check(self, by: Any) -> pd.Series | None:
        """For each horizon and value. None leaves `by` to `coverage_check`."""
        horizons = len(self.state._horizons)
        if by is None:
            by = "horizon" if horizons > 1 else None
        if isinstance(by, str):
            table = self.intervals.iloc[: self._forecasts.size]
            names = [*table.columns[: table.columns.get_loc("alpha")], "horizon"]
            if by not in names:
                raise ValueError(f"by must be one of {names}, or a value for each row of y, not {by!r}")
            return table[by]
        if horizons == 1:
            return None
        return pd.concat([read_labels(by, len(self._y), "by", "y", allow_missing=True)] * horizons)

    def _without_rows(self) -> NoReturn:
        self.state._without_rows()
