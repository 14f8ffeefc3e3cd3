"""Signs that a series' rows, or its forecasts, are not where their positions say."""

import re
from typing import Any

import numpy as np
import pandas as pd

from confsets.core.arrays import Floats, Ints
from confsets.core.times import times_of
from confsets.core.warnings import warn

# Nights, weekends and holidays are no gap. At Easter, markets skip from Thursday to Tuesday.
_LONGEST_CLOSURE_DAYS = 5
# Rows are regular if this share of their steps are about the median. Of working days, four in five are.
_REGULAR_SHARE = 2 / 3
# Months differ in length by a tenth.
_STEP_TOLERANCE = 0.15
# A step is of another length if it is nearer to two usual ones than to one.
_OTHER_STEP = 1.5
# A copy of the series is looked for in this many first rows, among which the series must take so many values.
_COMPARED_ROWS = 200
_FEWEST_VALUES = 10


def check_same_dates(ours: pd.Index, forecast: Any) -> None:
    """Paired by position, forecasts under other dates than the values' would be of other rows."""
    index = getattr(forecast, "index", None)
    if not isinstance(index, pd.Index) or len(index) != len(ours):
        return
    dates = _dates_of(ours)
    theirs = _dates_of(index)
    if dates.dtype.kind == "f" or dates.dtype.kind != theirs.dtype.kind or len(dates) != len(theirs):
        return
    # One may name each month by its first day and the other by its last, so a date must be another row's.
    is_misplaced = theirs.isin(dates) & (theirs.to_numpy() != dates.to_numpy())
    if is_misplaced.any():
        row = is_misplaced.argmax()
        raise ValueError(
            f"forecast is paired with y by position, but has the date {theirs[row]} where y has "
            f"{dates[row]}; give it the dates of the values that it forecasts, or pass it without dates"
        )


def _dates_of(index: pd.Index) -> pd.Index:
    times = times_of(index)
    return pd.DatetimeIndex(times) if times.inferred_type == "date" else times


def check_horizons_in_order(forecast: Any) -> None:
    """Sorted as text, the columns h1, ..., h12 run h1, h10, h11, h12, h2."""
    names = [str(name) for name in getattr(forecast, "columns", [])]
    stems = {re.sub(r"\d+", "", name) for name in names}
    numbers = [int(number) for name in names for number in re.findall(r"\d+", name)]
    in_order = list(range(1, len(names) + 1))
    if len(stems) == 1 and sorted(numbers) == in_order != numbers:
        raise ValueError(f"forecast's columns must be in order of horizon, 1 first, not {names}")


def warn_of_later_values(values: Floats, series: Ints, forecasts: Floats, horizons: Ints) -> None:
    """`y.shift(k)` is known only k steps ahead, so it is no forecast at a longer horizon."""
    rows = np.flatnonzero(series == series[:1])[:_COMPARED_ROWS] if len(series) else series
    values = values[rows]
    longest = int(horizons[-1])
    forecast = forecasts[rows, -1]
    if len(np.unique(forecast[~np.isnan(forecast)])) < _FEWEST_VALUES:
        return

    def is_copy(lag: int) -> bool:
        differences = forecast[lag:] - values[:-lag]
        return (differences == 0).sum() >= _FEWEST_VALUES and not (np.abs(differences) > 0).any()

    lags = [lag for lag in range(1, len(values)) if is_copy(lag)] if longest > 1 else []
    if lags and lags[-1] < longest:
        warn(
            f"forecast repeats the value {lags[-1]} step(s) earlier, which is not yet known {longest} steps "
            f"ahead, so these intervals could not have been made in time; shift it by {longest}, or pass "
            f"horizon={lags[-1]}"
        )


def warn_of_skipped_times(series: Ints, times: pd.Index) -> None:
    """A row is one step. `times` are in order within each series, and are dates, periods or floats."""
    order = series.argsort(kind="stable")
    steps = _steps(series[order], times[order])
    closure = 0 if times.dtype.kind == "f" else _LONGEST_CLOSURE_DAYS
    usual = _usual_step(steps)
    if usual is not None and (skips := steps > max(_OTHER_STEP * usual, closure)).any():
        at = skips.argmax()
        warn(
            f"y skips from {times[order[at]]} to {times[order[at + 1]]}, which is taken as one step. "
            "Give each missing period a row with a missing value, and pass nan_policy='omit'."
        )


def check_same_frequency(recent: pd.Index | None, series: Ints, times: pd.Index | None) -> None:
    """Quarters would continue a state's months as if each were one step. `recent` are the state's times."""
    if recent is None or times is None or (recent.dtype.kind == "f") != (times.dtype.kind == "f"):
        return
    problem = "y has another frequency than the rows that the state has seen"
    if isinstance(recent, pd.PeriodIndex) and isinstance(times, pd.PeriodIndex) and recent.freq != times.freq:
        raise ValueError(f"{problem}: {times.freqstr}, not {recent.freqstr}; start afresh, without state")
    # One step may be a weekend or a skip, so it takes two to show a frequency.
    if min(len(recent), len(times)) < 3:
        return
    order = series.argsort(kind="stable")
    steps = _steps(series[order], times[order])
    theirs = _usual_step(steps) if (steps > 0).sum() > 1 else None
    ours = _usual_step(_steps(np.zeros(len(recent), np.int64), recent))
    if ours and theirs and max(ours / theirs, theirs / ours) > _OTHER_STEP:
        warn(
            f"{problem}: its steps are {theirs / ours:.2g} times as long, so the errors and seasons learnt "
            "so far do not suit it. Start afresh, without state."
        )


def _steps(series: Ints, times: pd.Index) -> Floats:
    """From each row to the next, in days if the times are dates; 0 where the next is of another series."""
    if times.dtype.kind == "f":
        days = times.to_numpy()
    else:
        dates: Any = times.to_timestamp() if isinstance(times, pd.PeriodIndex) else times
        days = dates.asi8 / (np.timedelta64(1, "D") / np.timedelta64(1, dates.unit))
    return np.where(np.diff(series) == 0, np.diff(days), 0)


def _usual_step(steps: Floats) -> float | None:
    """The median step forward, or None if the rows are not regular."""
    steps = steps[steps > 0]
    if len(steps) == 0:
        return None
    usual = float(np.quantile(steps, 0.5, method="lower"))
    return usual if (np.abs(steps / usual - 1) < _STEP_TOLERANCE).mean() >= _REGULAR_SHARE else None
