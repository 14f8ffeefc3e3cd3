"""Stored drift checks and forecasts."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from confsets.core.record import Stored, migrates, stored
from confsets.migrations.sets import _fit_score
from confsets.series.evidence import Alarm, Evidence
from confsets.series.fixed_ranks import can_train
from confsets.series.forecast import frozen
from confsets.series.forecast.constants import Constants
from confsets.series.forecast.dates import Calendar
from confsets.series.forecast.memory import Tables
from confsets.series.forecast.state import DEFAULT, GIVEN, ForecastState, Waiting

# Version 2's forecasts, as a case of today's: no centre, season or pool, around the last value.
_FORECAST_CONSTANTS = Constants(
    step=0.12,
    recent_power=0.0,
    recent_rate=1 / 3,
    lasting_rate=0.01,
    clip=6.0,
    skew_rate=0.002,
    even_errors=50.0,
    least_share=0.1,
    skew_power=0.75,
    centre_rate=0.01,
    season_rate=0.05,
    least_ratio=1.0,
    significance=np.inf,
    borrowed_errors=0.0,
    prior_tail=np.inf,
    prior_tail_to_narrow=np.inf,
    smoothing_rates=(1.0, 1.0, 1.0, 1.0, 1.0),
    loss_rate=0.01,
)


@migrates("drift_state", version=1)
def _restart_martingales(
    rows: Any, options: dict[str, Any], log_capital: Any, alarm_at: int | None
) -> Stored:
    """The new martingales start from the value that the old one had reached, which keeps the bound."""
    wealth = (1 + rows.n / 200) ** -0.5 + np.exp(log_capital.clip(max=500)).sum()
    score = options["score"]
    alarm = Alarm(row=alarm_at - 1, change=None) if alarm_at else None
    return Stored(
        "drift_state",
        rows=rows,
        options=options | {"nan_policy": "raise"},
        evidence=replace(Evidence.without_extremes(rows, wealth), alarm=alarm),
        index=pd.RangeIndex(rows.n),
        omitted=np.empty(0, np.int64),
        fit=_fit_score(score, rows.X[:100], 100, rows.seed) if can_train(rows, score) else None,
    )


@migrates("drift_evidence", version=2)
def _without_extremes(**fields: Any) -> Stored:
    return Stored("drift_evidence", **fields, extremes=None)


@migrates("drift_alarm", version=2)
def _not_rare(**fields: Any) -> Stored:
    return Stored("drift_alarm", **fields, rare=False)


@migrates("forecast_scale", version=2)
def _scale_as_tracker(first_errors: Any, count: int, **averages: float) -> Stored:
    first = np.zeros(frozen.FIRST_ERRORS)
    if len(first_errors) < frozen.FIRST_ERRORS:
        first[: len(first_errors)] = first_errors
    tracker = {"seen": len(first_errors), "first": first, "count": count, **averages}
    return stored(Tables({"errors": {name: np.array([[value]]) for name, value in tracker.items()}}))


@migrates("forecast_state", version=2)
def _one_series_one_step(
    options: dict[str, Any],
    own_forecasts: bool,
    previous: float,
    time: pd.Index,
    scale: Tables,
    largest: float,
    n: int,
    exact: int,
    omitted: int,
    quantiles: Any,
    misses: Any,
    total_length: Any,
) -> Stored:
    if len(time) and time.dtype == object:
        time = pd.DatetimeIndex(time)
    state = ForecastState(
        _options=options | {"horizon": 1, "bounds": None},
        _constants=_FORECAST_CONSTANTS._asdict(),
        _source=GIVEN if own_forecasts else DEFAULT,
        _horizons=np.ones(1, np.int64),
        _groups=None,
        _calendar=Calendar.without_seasons(time if len(time) else None),
        _last_times=pd.Series(time) if len(time) else None,
        _waiting=Waiting.none(),
        _histories={},
        _tables=scale,
        _omitted=omitted,
    )
    memory = state._memory()
    memory.progress["last"] = previous
    memory.progress["steps"] = n + scale["errors"]["seen"][0] + omitted + (not own_forecasts)
    memory.smoothers["next"] = previous
    memory.queue_by_horizon["forecast"] = previous
    # Nothing says that the series was never negative; and there is no drift to wait for.
    memory.progress["negative"] = True
    memory.queue["negative"] = True
    memory.changes["seen"] = frozen.FIRST_ERRORS
    memory.queue["unit"] = 0.0

    tallies = memory.tallies[0, 0]
    tallies["quantile"][state._level_order] = quantiles
    tallies["misses"][state._level_order] = misses
    tallies["length"][state._level_order] = total_length
    tallies["largest"] = tallies["largest"].clip(min=largest)
    tallies["n"] = n
    tallies["spared"] = exact
    return stored(replace(state, _tables=memory.stored()))


@migrates("forecast_intervals", version=2)
def _with_one_horizon(state: ForecastState, _forecast: Any, _ends: Any, _y: Any, **labels: Any) -> Stored:
    return Stored(
        "forecast_intervals",
        state=state,
        _series=np.zeros(len(_y), np.int64),
        _y=_y,
        _forecasts=_forecast[None],
        _ends=_ends[:, state._level_order.argsort(), None],
        _constant=None,
        **labels,
    )
