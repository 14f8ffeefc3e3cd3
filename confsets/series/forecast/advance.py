"""A state and a call's rows in; their intervals and the next state out. And the intervals still to come."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from confsets.core.arrays import Bools, Floats, Ints
from confsets.series.forecast.reading import Observations, known_span, places_within
from confsets.series.forecast.rolling import extended_histories, rolling_forecasts
from confsets.series.forecast.state import DEFAULT, FUNCTION, ForecastState, Waiting
from confsets.series.forecast.tracking import Steps, Tracked, track


def advance(
    state: ForecastState, rows: Observations, forecast: Floats | Callable[..., Any] | None
) -> tuple[Tracked, ForecastState]:
    """The rows after a series' last value get intervals like any others, but the state stops before them."""
    gaps, still_waiting = _settle_waiting(state, rows)
    skipped = len(gaps.series)
    series = np.append(gaps.series, rows.series)
    values = np.append(np.full(skipped, np.nan), rows.values)
    times = gaps.times.append(rows.times) if skipped and gaps.times is not None else rows.times
    _, to_come = known_span(~np.isnan(values), series, state._count)
    settled = ~to_come
    settled_times = None if times is None else times[settled]

    after = replace(state, _calendar=state._calendar.after(settled_times))
    memory = after._memory()
    steps = Steps(
        series=series,
        values=values,
        seasons=after._calendar.seasons_of(times, len(series)),
        ticks=_ticks(state, series, times, memory.progress["steps"]),
    )
    if callable(forecast):
        omit = state._options["nan_policy"] == "omit"
        histories = extended_histories(state._histories, series, values, times, rows.name)
        made = rolling_forecasts(
            forecast,
            histories,
            series,
            wanted=omit | ~np.isnan(values),
            horizon=state._method.longest,
            begun=np.isfinite(memory.queue_by_horizon["forecast"]).any(axis=(1, 2)),
            omit=omit,
        )
        steps = replace(steps, forecasts_from=made)
        histories = extended_histories(
            state._histories, series[settled], values[settled], settled_times, rows.name
        )
        after = replace(after, _histories=histories)
    elif forecast is not None:
        unknown = np.full((skipped, forecast.shape[1]), np.nan)
        steps = replace(steps, forecasts_of=np.vstack([unknown, forecast]))

    method = state._method
    if to_come.any():
        tracked = Tracked.empty(method, len(series))
        tracked.fill(settled, track(memory, method, steps.take(settled)))
        scratch = replace(after, _tables=memory.stored())._memory()
        tracked.fill(to_come, track(scratch, method, steps.take(to_come)))
    else:
        tracked = track(memory, method, steps)

    unjudged = np.isnan(values) | np.isnan(tracked.forecasts).all(axis=0)
    not_begun, _ = known_span(~np.isnan(tracked.ends[0, 0]).all(axis=0), series, state._count)
    begun_earlier = has_intervals(state)
    after = replace(
        after,
        _last_times=_last_times(state, series[settled], settled_times),
        _waiting=_joined(still_waiting, Waiting(series=series, times=times).take(to_come)),
        _tables=memory.stored(),
        _omitted=state._omitted + int((unjudged & settled & (~not_begun | begun_earlier[series])).sum()),
    )
    return tracked.take(slice(skipped, None)), after


def has_intervals(state: ForecastState) -> Bools:
    """For each series, whether an earlier call judged any interval."""
    judged = state._tables["tallies"]["n"].any(axis=(1, 2)) if state._tables.columns else np.empty(0, bool)
    return np.append(judged, np.zeros(state._count - len(judged), bool))


def _settle_waiting(state: ForecastState, rows: Observations) -> tuple[Waiting, Waiting]:
    """Of the rows that were waiting: those that prove to be gaps, and those of series that wait on."""
    waiting = state._waiting
    is_continued = np.isin(waiting.series, rows.series)
    if not is_continued.any():
        return Waiting.none(), waiting
    if waiting.times is not None and rows.times is not None:
        codes, first_rows = np.unique(rows.series, return_index=True)
        first_times = rows.times[first_rows[codes.searchsorted(waiting.series).clip(max=len(codes) - 1)]]
        is_gap = np.asarray(waiting.times < first_times)
    else:
        # Nothing says whether these are the rows that were missing. They must be, unless gaps are allowed.
        never_seen = np.isnan(state._tables["progress"]["last"][waiting.series])
        are_undated = waiting.times is None and rows.times is None
        is_gap = are_undated & (never_seen | (state._options["nan_policy"] == "omit"))
    return waiting.take(is_continued & is_gap), waiting.take(~is_continued)


def _joined(first: Waiting, second: Waiting) -> Waiting:
    if len(first.series) == 0 or len(second.series) == 0:
        return first if len(first.series) else second
    times = None if first.times is None or second.times is None else first.times.append(second.times)
    return Waiting(series=np.append(first.series, second.series), times=times)


def _ticks(state: ForecastState, series: Ints, times: pd.Index | None, earlier_steps: Ints) -> Ints:
    """Without times, the series are taken to have started together, and no row is late."""
    if times is not None:
        return state._calendar.ticks(times)
    return (earlier_steps[series] + places_within(series) + 1 - earlier_steps.max()).clip(min=0)


def _last_times(state: ForecastState, series: Ints, times: pd.Index | None) -> pd.Series | None:
    if times is None:
        return state._last_times
    latest = pd.Series(times, series)
    latest = latest if state._last_times is None else pd.concat([state._last_times, latest])
    return latest[~latest.index.duplicated(keep="last")]


def next_times(state: ForecastState, series: Ints, steps: Ints) -> pd.Index | None:
    """The time so many steps after each series' last value, if the calendar can tell."""
    last = state._last_times
    if last is None or not np.isin(series, last.index).all():
        return None
    name = None if state._calendar.recent is None else state._calendar.recent.name
    return state._calendar.following(pd.Index(last.loc[series].array, name=name), steps)


@dataclass(frozen=True)
class Ahead:
    """For each series that has a value, a row for each of the next steps."""

    series: Ints
    # The shortest horizon that reaches each row.
    horizons: Ints
    index: pd.Index
    forecasts: Floats
    # (2, levels, rows)
    ends: Floats


def look_ahead(state: ForecastState, given: Floats | None) -> Ahead:
    """`given`, (series, steps), has the caller's forecasts of those rows, if they come from the caller."""
    method = state._method
    memory = state._memory()
    seen = np.flatnonzero(~np.isnan(memory.progress["last"]))
    series = seen.repeat(method.longest)
    steps = np.tile(np.arange(1, method.longest + 1), len(seen))
    times, are_known = _times_ahead(state, series, steps)
    index = times if are_known else pd.Index(memory.progress["steps"][series] + steps - 1)

    unknown = np.full((len(series), len(method.horizons)), np.nan)
    coming = Steps(
        series=series,
        values=np.full(len(series), np.nan),
        seasons=state._calendar.seasons_of(times, len(series)),
        ticks=np.zeros(len(series), np.int64),
    )
    if state._source == FUNCTION:
        coming = replace(coming, forecasts_from=unknown)
    elif state._source != DEFAULT:
        forecasts = unknown if given is None else given[seen].reshape(-1, 1).repeat(unknown.shape[1], axis=1)
        coming = replace(coming, forecasts_of=forecasts)
    tracked = track(memory, method, coming)
    at = method.horizons.searchsorted(steps)
    rows = np.arange(len(series))
    return Ahead(
        series=series,
        horizons=method.horizons[at],
        index=index,
        forecasts=tracked.forecasts[at, rows],
        ends=tracked.ends[:, :, at, rows],
    )


def _times_ahead(state: ForecastState, series: Ints, steps: Ints) -> tuple[pd.Index | None, bool]:
    """The rows' times, and whether they are more than a guess. Those of waiting rows are the caller's."""
    waiting = state._waiting
    if waiting.times is not None:
        places = pd.MultiIndex.from_arrays([waiting.series, places_within(waiting.series) + 1])
        rows = places.get_indexer(pd.MultiIndex.from_arrays([series, steps]))
        if (rows >= 0).all():
            return waiting.times[rows], True
    times = next_times(state, series, steps)
    return times, times is not None and state._calendar.frequency is not None
