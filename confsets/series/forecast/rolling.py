"""A caller's forecasting function, run from every origin."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from confsets.conformal.groups import members_of
from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.inputs import one_number_each
from confsets.core.progress import progress_bar


def extended_histories(
    histories: dict[int, pd.Series], series: Ints, values: Floats, times: pd.Index | None, name: str
) -> dict[int, pd.Series]:
    """Each series' values so far, under their times; or numbered from 0 if some have none."""
    extended = dict(histories)
    for code, rows in enumerate(members_of(series, int(series.max(initial=-1)) + 1)):
        if len(rows) == 0:
            continue
        history = pd.Series(values[rows], None if times is None else times[rows], name=name)
        if code in histories:
            is_undated = times is None or isinstance(histories[code].index, pd.RangeIndex)
            history = pd.concat([histories[code], history], ignore_index=is_undated)
        if isinstance(history.index, pd.DatetimeIndex) and history.index.freq is None:
            history.index = pd.DatetimeIndex(history.index, freq="infer")  # statsmodels asks for one
        extended[code] = history
    return extended


def rolling_forecasts(
    function: Callable[..., Any],
    histories: dict[int, pd.Series],
    series: Ints,
    wanted: Bools,
    horizon: int,
    begun: Bools,
    omit: bool,
) -> Floats:
    """(rows, horizon): the forecasts made from each wanted row. The rows are the last of `histories`.

    No model can be fitted to a history that is too short, so an error is passed over until a series has
    `begun`, with its first forecast. A function that works for no series at all is at fault.
    """
    made = np.full((len(series), horizon), np.nan)
    begun = begun.copy()
    failure = None
    demand = f"forecast must return {horizon} number(s), one for each step ahead"
    with progress_bar(int(wanted.sum()), "origin") as advance:
        for code, rows in enumerate(members_of(series, len(begun))):
            for from_end in np.flatnonzero(wanted[rows]) - len(rows) + 1:
                history = histories[code]
                advance(1)
                try:
                    answer = function(history.iloc[: len(history) + from_end].copy(), horizon)
                except Exception as error:
                    if begun[code] and not omit:
                        error.add_note("nan_policy='omit' steps over origins at which forecast fails")
                        raise
                    failure = error
                    continue
                forecasts = one_number_each(answer, horizon, demand)
                made[rows[from_end - 1]] = np.where(np.isfinite(forecasts), forecasts, np.nan)
                begun[code] |= np.isfinite(forecasts).any()
    if failure is not None and not begun.any():
        failure.add_note("forecast(history, horizon) failed at every origin; this was the last")
        raise failure
    return made
