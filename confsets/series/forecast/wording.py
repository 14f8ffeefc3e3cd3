"""How forecast intervals print."""

from typing import Any

import numpy as np
import pandas as pd

from confsets.core.wording import intervals_text, percent
from confsets.series.forecast import frozen
from confsets.series.forecast.state import GIVEN, ForecastState

_SOURCES = {"default": "the default forecasts", "given": "your forecasts", "function": "your function"}


def described(state: ForecastState, name: str, summary: pd.DataFrame, ahead: pd.DataFrame) -> str:
    horizons = state._horizons.tolist()
    steps = "one step" if horizons == [1] else f"{'1 to ' * (len(horizons) > 1)}{horizons[-1]:,} steps"
    what = name if state._groups is None else f"{name} in {state._count:,} series"
    lines = [f"Forecast intervals for {what}, {steps} ahead, around {_SOURCES[state._source]}"]
    for level, place in zip(state._levels, state._level_order, strict=True):
        for horizon in sorted({horizons[0], horizons[-1]}):
            rows = summary[
                (summary["alpha"] == float(level)) & (summary["horizon"] == horizon) & (summary["n"] > 0)
            ]
            spared = state._tables["tallies"]["spared"][:, horizons.index(horizon), place].any()
            if len(rows):
                at = f", horizon {horizon}" * (len(horizons) > 1)
                lines.append(f"  alpha = {float(level):g}{at}: {_record(rows, bool(spared))}")
    lines += _next_intervals(state, ahead)
    if state._omitted:
        lines.append(f"{state._omitted:,} step{'s' * (state._omitted > 1)} with a gap left out.")
    lines.append("The guarantee is a long-run rate, for any series; not a chance at each step.")
    if state._count > 1:
        lines.append("A short series leans on the others, with no guarantee beyond its own bound in summary.")
    return "\n".join(lines)


def _record(rows: pd.DataFrame, spared: bool) -> str:
    """Over all the series. The mean of their bounds, weighted as their rates are, bounds the overall rate."""
    n = rows["n"].sum()
    rate, bound, length = np.average(rows[["miss_rate", "bound", "length"]], axis=0, weights=rows["n"])
    promise = f"at most {bound:.3g} above alpha" if spared else f"within {bound:.3g} of alpha"
    promise = promise if bound < 1 else "none yet"
    return f"miss rate {rate:.3f} in {n:,} (bound: {promise}), mean length {length:.4g}"


def _next_intervals(state: ForecastState, ahead: pd.DataFrame) -> list[str]:
    if ahead["lower"].isna().all():
        if state._tables["changes"]["seen"].max() < frozen.FIRST_ERRORS:
            return [f"Intervals start after {frozen.FIRST_ERRORS + 1} values have been seen."]
        if state._source == GIVEN:
            return ["For the intervals ahead, end y with missing values that have forecasts."]
        return []
    if state._groups is not None:
        return []
    lines = []
    for level in state._levels:
        first: Any = ahead[ahead["alpha"] == float(level)].iloc[0]
        if not np.isnan(first["lower"]):
            ends = intervals_text([first["lower"], first["upper"]])
            lines.append(f"  the next {percent(1 - level)} interval is {ends}")
    return lines
