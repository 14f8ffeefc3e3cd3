"""One series, a long table or a wide frame as rows of series; and the forecasts that were given for them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from confsets.conformal.groups import Groups, named_columns, read_keys
from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.frames import as_frame, has_names, match_columns
from confsets.core.inputs import cell_error, check_paired, position, read_table
from confsets.core.options import is_number
from confsets.core.times import (
    are_dates,
    check_not_reversed,
    times_of,
    with_dates_as_index,
    with_years_as_index,
)
from confsets.series.forecast.checks import check_horizons_in_order, check_same_dates

# What the column that names each row's series is called, if the table had none.
SERIES = "series"


@dataclass(frozen=True)
class Observations:
    """A call's values in one long column. A wide frame's columns follow one another."""

    # The table of values alone, as it was given, for messages.
    frame: pd.DataFrame
    values: Floats
    index: pd.Index
    times: pd.Index | None
    # The series, or None if there is only one; and each row's position among them.
    groups: Groups | None
    series: Ints

    @property
    def is_wide(self) -> bool:
        return self.frame.shape[1] > 1

    @property
    def name(self) -> str:
        return str(self.frame.columns[0]) if has_names(self.frame) and not self.is_wide else "y"

    def error(self, row: int | np.integer, problem: str) -> ValueError:
        column, row = divmod(int(row), len(self.frame))
        return cell_error("y", self.frame, column, row, problem)

    def among(self, known: Groups) -> "Observations":
        """With the series numbered as in an earlier call, and any new ones after those."""
        if self.is_wide and not has_names(self.frame):
            labels = known.labels
            if len(labels) != self.frame.shape[1]:
                raise ValueError(
                    f"y has {self.frame.shape[1]} columns, but the state follows {len(labels)} series"
                )
        elif self.groups is not None:
            labels = self.groups.labels
        elif len(self.values) == 0 or self.frame.columns[0] in known.labels.tolist() * has_names(self.frame):
            labels = self.frame.columns[: len(self.values)]  # one column of a wide frame
        else:
            raise ValueError("the state follows several series, so say which these rows are of, with by=")
        is_new = known.labels.get_indexer(labels) < 0
        every = known.labels.append(labels[is_new]) if is_new.any() else known.labels
        return replace(
            self, groups=replace(known, labels=every), series=every.get_indexer(labels)[self.series]
        )


def read_rows(y: Any, by: Any, allow_empty: bool) -> Observations:
    frame = as_frame(y, "y")
    if frame.index.nlevels > 1:
        frame = _with_levels_as_columns(frame, by)
    keys = read_keys(frame, by, "by", "y")
    if keys is not None:
        names = named_columns(by, frame) or [keys.name] * (frame.shape[1] > 1 and keys.name in frame)
        frame = frame.drop(columns=names)
    frame = with_dates_as_index(frame)
    if by is None:
        _refuse_repeated_times(frame)
        _refuse_labels(frame)
        frame = with_years_as_index(frame, "y")
        check_not_reversed(frame.index, "y")
    elif frame.shape[1] != 1:
        raise ValueError(
            f"with by=, y must have one column of values, and may have one of dates; it has "
            f"{frame.columns.tolist()}. Are its dates still text?"
        )
    values = read_table(frame, "y", allow_empty=allow_empty, allow_missing=True).values
    times = _read_times(frame)

    length, width = frame.shape
    if width == 1:
        groups, series = (None, np.zeros(length, np.int64)) if keys is None else Groups.of(keys)
        if groups is not None and groups.column is None:
            groups = replace(groups, column=SERIES)
        return Observations(
            frame=frame, values=values[:, 0], index=frame.index, times=times, groups=groups, series=series
        )
    if frame.columns.has_duplicates:
        raise ValueError(f"y has two series called {frame.columns[frame.columns.duplicated()][0]!r}")
    labels = frame.columns.to_flat_index() if has_names(frame) else pd.Index(position(0) + np.arange(width))
    rows = np.tile(np.arange(length), width)
    return Observations(
        frame=frame,
        values=values.T.ravel(),
        index=frame.index[rows],
        times=None if times is None else times[rows],
        groups=Groups(column=SERIES, labels=labels),
        series=np.arange(width).repeat(length),
    )


def _with_levels_as_columns(frame: pd.DataFrame, by: Any) -> pd.DataFrame:
    """An index of (series, date) keeps only its dates, and gives up the levels that `by` names."""
    index = frame.index
    named = [name for name in index.names if name is not None and name not in frame.columns]
    wanted = named_columns(by, pd.DataFrame(columns=named, index=index))
    frame = frame.assign(**{name: index.get_level_values(name) for name in wanted if name in named})
    dated = [level for level in range(index.nlevels) if are_dates(index.levels[level])]
    return frame.set_axis(index.get_level_values(dated[0])) if len(dated) == 1 else frame


def _refuse_repeated_times(frame: pd.DataFrame) -> None:
    """Whole numbers repeat whenever frames are joined, so they alone are let through."""
    index = frame.index
    if index.dtype.kind not in "iu" and index.has_duplicates and not index.hasnans:
        raise ValueError(
            f"y has several rows at {index[index.duplicated()][0]}; if they are of different series, say "
            "which is which with by="
        )


def _refuse_labels(frame: pd.DataFrame) -> None:
    """Beside other columns, one with no number in it is likely to name the series."""
    for name, column in frame.items() if frame.shape[1] > 1 else ():
        if (
            column.dtype.kind == "O"
            and column.notna().any()
            and pd.to_numeric(column, errors="coerce").isna().all()
        ):
            raise ValueError(
                f"y: column {name!r} holds no numbers; if it names each row's series, pass it as by=, "
                "and if it holds dates, convert them from text"
            )


def _read_times(frame: pd.DataFrame) -> pd.Index | None:
    index = frame.index
    if index.nlevels > 1 or len(times := times_of(index)) == 0:
        return None
    if index.hasnans:
        raise cell_error("y", frame, 0, int(index.isna().argmax()), "has no time")
    index = times
    if index.dtype.kind == "f":
        # R works a time out from the start of its series, so the last digits depend on the cut.
        return pd.Index(index.to_numpy(float).round(10), name=index.name)
    if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex):
        return index
    return (
        pd.Index(index.tolist(), name=index.name)
        if index.inferred_type == "period"
        else pd.DatetimeIndex(index)
    )


def read_forecasts(forecast: Any, y: Any, rows: Observations, horizon: int) -> Floats:
    """(rows, horizons): one column for the last horizon alone, or one for each."""
    if is_number(forecast):
        if not np.isfinite(forecast):
            raise ValueError(f"forecast must be a finite number, not {forecast}")
        return np.broadcast_to(float(forecast), (len(rows.values), horizon))
    if isinstance(forecast, str):
        raise ValueError(
            f"forecast must be numbers or a function, not the name {forecast!r}; give the column of "
            "values as y, and that of forecasts as forecast"
        )
    if not rows.is_wide:
        check_horizons_in_order(forecast)
        forecasts = _read_table_for(forecast, y, rows)
    else:
        is_several = isinstance(forecast, list | tuple) and len(forecast) and np.ndim(forecast[0]) == 2
        columns = rows.frame.columns
        tables = [
            match_columns(_without_times(table), columns, has_names(rows.frame), "forecast")
            for table in (forecast if is_several else [forecast])
        ]
        forecasts = np.column_stack([_read_table_for(table, y, rows).T.ravel() for table in tables])
    count = forecasts.shape[1]
    if count not in (1, horizon):
        kind = "tables" if rows.is_wide else "columns"
        raise ValueError(
            f"forecast has {count} {kind}, but horizon={horizon}; give one for each step ahead, with "
            f"horizon={count}, or one for the last step alone"
        )
    return forecasts


def _without_times(forecast: Any) -> pd.DataFrame:
    return with_years_as_index(with_dates_as_index(as_frame(forecast, "forecast")), "forecast")


def _read_table_for(forecast: Any, y: Any, rows: Observations) -> Floats:
    check_paired(y, forecast, "y", "forecast")
    check_same_dates(rows.frame.index, forecast)
    values = read_table(forecast, "forecast", allow_empty=True, allow_missing=True).values
    if len(values) != len(rows.frame):
        raise ValueError(
            f"forecast has {len(values)} value(s) but y has {len(rows.frame)}; give one for each"
        )
    return values


def read_bounds(bounds: Any) -> tuple[float | None, float | None] | None:
    if bounds is None:
        return None
    ends = list(bounds) if np.ndim(bounds) == 1 else []
    if len(ends) != 2 or not all(end is None or (is_number(end) and not np.isnan(end)) for end in ends):
        raise ValueError(f"bounds must be one (lower, upper) pair, not {bounds!r}")
    lower, upper = (None if end is None else float(end) for end in ends)
    if (-np.inf if lower is None else lower) >= (np.inf if upper is None else upper):
        raise ValueError(f"bounds: the lower end must be below the upper end, not {bounds!r}")
    return lower, upper


def known_span(known: Bools, series: Ints, count: int) -> tuple[Bools, Bools]:
    """For each row, whether it comes before its series' first known row, and whether after its last."""
    if known.all():
        return ~known, ~known
    rows = np.flatnonzero(known)
    first = np.full(count, len(known))
    last = np.full(count, -1)
    np.minimum.at(first, series[rows], rows)
    np.maximum.at(last, series[rows], rows)
    every = np.arange(len(known))
    return every < first[series], every > last[series]


def places_within(series: Ints) -> Ints:
    """For each row, how many earlier rows are of its series."""
    order = series.argsort(kind="stable")
    counts = np.bincount(series)
    places = np.empty(len(series), np.int64)
    places[order] = np.arange(len(series)) - (counts.cumsum() - counts).repeat(counts)
    return places
