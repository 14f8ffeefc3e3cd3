"""Intervals for the coming values of a series, whose long-run miss rate holds whatever the series does."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from confsets.core.arrays import Floats, Ints
from confsets.core.frames import as_frame
from confsets.core.gaps import read_nan_policy
from confsets.core.inputs import cell_error
from confsets.core.memory import check_memory
from confsets.core.options import is_number, read_count, read_levels
from confsets.core.progress import showing
from confsets.core.times import out_of_order, seen_before
from confsets.labels.settings import ALPHA, RAISE, Default, read_carried
from confsets.series.forecast.advance import advance, has_intervals, next_times
from confsets.series.forecast.checks import check_same_frequency, warn_of_later_values, warn_of_skipped_times
from confsets.series.forecast.constants import Constants
from confsets.series.forecast.dates import Calendar
from confsets.series.forecast.memory import Tables
from confsets.series.forecast.reading import (
    Observations,
    known_span,
    places_within,
    read_bounds,
    read_forecasts,
    read_rows,
)
from confsets.series.forecast.result import ForecastIntervals
from confsets.series.forecast.state import DEFAULT, FUNCTION, GIVEN, ForecastState, Waiting

_ONE_STEP: Any = Default(1)
_NO_BOUNDS: Any = Default(None)
_GAP = "is missing; nan_policy='omit' steps over gaps"


def forecast_intervals(
    y: Any,
    forecast: Any = None,
    *,
    alpha: Any = ALPHA,
    state: ForecastState | None = None,
    nan_policy: str = RAISE,
    horizon: int = _ONE_STEP,
    by: Any = None,
    bounds: Any = _NO_BOUNDS,
    progress: bool | None = None,
) -> ForecastIntervals:
    """Intervals for a series, one or more steps ahead, that miss a share alpha of values in the long run.

    An interval at horizon h uses only what was known h steps before its row. Its centre and its scale follow
    the errors so far, by season where the dates show one, and it reaches q scales each way. When its value
    arrives, q moves by g (miss - alpha), with g = 0.14 / sqrt(h). So for any series at all, the miss rate of
    T intervals is within (B + h g) / (g T) of alpha, where B is the largest error over its scale; or lower,
    if forecasts are exactly right or levels are close. Nothing is promised for one step.

    Each step takes constant time, and the state has a constant size, unless `forecast` is a function.

    Parameters
    ----------
    y : vector, Series or frame
        The series, oldest first, a row for each step. A wide frame has a column for each series, and a long
        one needs `by`. Dates may be the index or a column, and a wide frame may have a column "year".
        The last `horizon` values may be missing.
    forecast : vector, frame, function or number, optional
        A column for each horizon, paired with `y` by position: in column h, row t was made h steps before t.
        One column is the last horizon alone. For a wide `y`, a frame like it, or a list with one for each
        horizon. A function `forecast(history, horizon)` returns the next `horizon` values, and is run from
        every origin. A number serves for all, as 0 does for returns. By default, the last value or a
        smoothed level, whichever has done better, plus any clear drift. If the dates have seasons, that is
        averaged with models of a trend and a season that adds or multiplies, by how well each has done.
    alpha : float or sequence of floats, default 0.1
        The share of values to miss. The intervals of several levels are nested.
    state : ForecastState, optional
        An earlier result's `.state`, to continue with its options. Any cut in time gives the same numbers.
        Give `forecast` and `by` again, if it was made with them.
    nan_policy : {"raise", "omit"}, default "raise"
        "omit" lets any value or forecast be missing. Such a step is not judged, and intervals made during a
        gap in the values widen with its length.
    horizon : int, default 1
        How many steps ahead.
    by : name, list of names or vector, optional
        The series that each row of a long table belongs to. Series may differ in length and in scale. Each
        has its own guarantee, and borrows from the others' earlier errors.
    bounds : (lower, upper), optional
        Limits that no value can pass; either may be None. Without a lower one, a series gets no negative end
        until it has been negative.
    progress : bool, optional
        Show a progress bar. By default, long calls do on a terminal.

    Returns
    -------
    ForecastIntervals
        With `ahead`, `intervals`, `summary`, `state` and `plot()`. Intervals start after six values.

    References
    ----------
    Angelopoulos, Candes and Tibshirani (2023), Conformal PID control for time series prediction.

    Examples
    --------
    >>> import numpy as np
    >>> import confsets as cs
    >>> walk = np.random.default_rng(0).normal(size=5000).cumsum()
    >>> f = cs.forecast_intervals(walk, horizon=3)
    >>> f.summary[["horizon", "n", "miss_rate"]].round(2)
       horizon     n  miss_rate
    0        1  4994        0.1
    1        2  4993        0.1
    2        3  4992        0.1
    >>> f.ahead.columns.tolist()
    ['alpha', 'horizon', 'forecast', 'lower', 'upper']
    """
    if state is not None and not isinstance(state, ForecastState):
        raise ValueError(f"state must be an earlier forecast's .state, not a {type(state).__name__}")
    options = read_carried(
        state._options if state else {},
        alpha=(alpha, read_levels),
        horizon=(horizon, partial(read_count, name="horizon")),
        bounds=(bounds, read_bounds),
        nan_policy=(nan_policy, read_nan_policy),
    )
    rows = read_rows(y, by, allow_empty=state is not None)
    source = DEFAULT if forecast is None else FUNCTION if callable(forecast) else GIVEN
    given = read_forecasts(forecast, y, rows, options["horizon"]) if source == GIVEN else None
    if state is not None and given is not None and is_number(forecast):
        given = given[:, : len(state._horizons)]
    columns = options["horizon"] if given is None else given.shape[1]
    check_memory(
        len(rows.values) * columns * (3 + 8 * len(options["alpha"])) + options["horizon"],
        "an interval for each level and value, at each horizon,",
    )

    if state is None:
        state = _first_state(options, source, columns, rows)
    else:
        state, rows = _continued(state, source, columns, rows)
        if state._source == GIVEN and given is None:
            given = np.empty((0, len(state._horizons)))
    _check_times(state, rows)
    _check_bounds(state, rows)
    if options["nan_policy"] == "raise":
        _refuse_gaps(state, rows, given)
    if rows.times is not None:
        warn_of_skipped_times(*_with_earlier_times(state, rows.series, rows.times))
    if given is not None:
        warn_of_later_values(rows.values, rows.series, given, state._horizons)

    with showing(progress):
        tracked, state = advance(state, rows, forecast if source == FUNCTION else given)
    return ForecastIntervals(
        state=state,
        _index=rows.index,
        _name=rows.name,
        _series=rows.series,
        _y=rows.values,
        _forecasts=tracked.forecasts,
        _ends=tracked.ends,
        _constant=float(forecast) if is_number(forecast) else None,
    )


def _first_state(options: dict[str, Any], source: str, columns: int, rows: Observations) -> ForecastState:
    return ForecastState(
        _options=options,
        _constants=Constants()._asdict(),
        _source=source,
        _horizons=np.arange(options["horizon"] - columns, options["horizon"]) + 1,
        _groups=rows.groups,
        _calendar=Calendar(),
        _last_times=None,
        _waiting=Waiting.none(),
        _histories={},
        _tables=Tables({}),
        _omitted=0,
    )


def _continued(
    state: ForecastState, source: str, columns: int, rows: Observations
) -> tuple[ForecastState, Observations]:
    """The state with any new series, and the rows with their series and times as the state has them."""
    if len(rows.values) and source != state._source:
        remedies = {
            DEFAULT: "the default forecasts, so leave forecast out",
            GIVEN: "your own forecasts, so give forecast in every call, as numbers",
            FUNCTION: "your function's forecasts, so give forecast in every call, as that function",
        }
        raise ValueError(f"the state follows the errors of {remedies[state._source]}")
    if len(rows.values) and columns != len(state._horizons):
        raise ValueError(
            f"forecast covers {columns} horizon(s), but the state follows {len(state._horizons)}"
        )
    if state._groups is None and rows.groups is not None:
        raise ValueError("the state follows one series, but y has several; start afresh with all of them")
    if state._groups is not None:
        rows = rows.among(state._groups)
        state = replace(state, _groups=rows.groups)

    check_same_frequency(state._calendar.recent, rows.series, rows.times)
    times = state._calendar.comparable(rows.times)
    if times is None:
        # Observations that come without times follow on from the last, and so keep their seasons.
        steps = places_within(rows.series) + 1
        if state._options["nan_policy"] == "omit":
            steps += np.bincount(state._waiting.series, minlength=state._count)[rows.series]
        times = next_times(state, rows.series, steps)
    return state, replace(rows, times=times)


def _check_times(state: ForecastState, rows: Observations) -> None:
    """Each series' times must rise, from its last one in the state."""
    if rows.times is None:
        return
    order = rows.series.argsort(kind="stable")
    series = rows.series[order]
    times = rows.times[order]
    is_same = series[1:] == series[:-1]
    repeated = is_same & (times[1:] == times[:-1])
    if repeated.any():
        raise rows.error(
            order[repeated.argmax() + 1], "repeats a time of its series; does by= name them all?"
        )
    if (is_same & (times[1:] < times[:-1])).any():
        raise out_of_order("y")
    if state._last_times is not None:
        firsts = np.flatnonzero(np.append(True, ~is_same)[: len(series)])
        last = pd.Index(state._last_times.reindex(series[firsts]).array)
        for at in np.flatnonzero(times[firsts] <= last)[:1]:
            name = "y" if state._groups is None else f"y: {state._groups.listed([series[firsts[at]]])}"
            raise seen_before(name, times[firsts[at]], last[at])


def _with_earlier_times(state: ForecastState, series: Ints, times: pd.Index) -> tuple[Ints, pd.Index]:
    """The rows' series and times, after those of the state's latest rows."""
    waiting = state._waiting
    if waiting.times is not None and len(waiting.series):
        series = np.append(waiting.series, series)
        times = waiting.times.append(times)
    recent = state._calendar.recent
    if state._count == 1 and recent is not None:
        return np.append(np.zeros(len(recent), np.int64), series), recent.append(times)
    last = state._last_times
    if last is not None and len(last):
        return np.append(last.index, series), pd.Index(last.array).append(times)
    return series, times


def _check_bounds(state: ForecastState, rows: Observations) -> None:
    method = state._method
    outside = (rows.values < (-np.inf if method.lower is None else method.lower)) | (
        rows.values > method.upper
    )
    if outside.any():
        row = outside.argmax()
        raise rows.error(row, f"is {rows.values[row]:g}, which is outside bounds={state._options['bounds']}")


def _refuse_gaps(state: ForecastState, rows: Observations, forecasts: Floats | None) -> None:
    """Values may be yet to come, and one of several series may start late or end early. So may forecasts."""
    missing = np.isnan(rows.values)
    before, after = known_span(~missing, rows.series, state._count)
    begun = has_intervals(state)[rows.series]
    if state._groups is not None:
        gaps = missing & ~after & (begun | ~before)
    else:
        gaps = missing & (~after | (after.sum() > state._method.longest))
    if gaps.any():
        hint = ", and horizon= looks further ahead" if after[gaps.argmax()] else ""
        raise rows.error(gaps.argmax(), _GAP + hint)

    for at in range(0 if forecasts is None else forecasts.shape[1]):
        assert forecasts is not None
        unknown = np.isnan(forecasts[:, at])
        before, after = known_span(~unknown, rows.series, state._count)
        # Rolling origins leave the short horizons without forecasts for the last few rows.
        may_end = after & (forecasts.shape[1] > 1)
        gaps = unknown & ~missing & ~may_end & (~before | (begun & (state._method.longest == 1)))
        if gaps.any():
            column, row = divmod(int(gaps.argmax()), len(rows.frame))
            frame = rows.frame if rows.is_wide else as_frame(forecasts, "forecast").set_axis(rows.index)
            raise cell_error("forecast", frame, column if rows.is_wide else at, row, _GAP)
