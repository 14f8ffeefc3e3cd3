"""`forecast_intervals` against MAPIE's adaptive intervals, and a step's cost as the series grows."""

from functools import partial
from timeit import repeat

import numpy as np
import pandas as pd

import confsets as cs
from validation.claims import FIGURE, report
from validation.forecast import mapie_ends, our_ends


def many_series() -> pd.DataFrame:
    """1,000 series of 100 steps at 12 horizons, against a call for each series and horizon."""
    y = pd.DataFrame(np.random.default_rng(0).standard_t(3, (100, 1000)).cumsum(axis=0).round(1))
    forecasts = [y.shift(horizon) for horizon in range(1, 13)]

    def together() -> pd.DataFrame:
        return cs.forecast_intervals(y, forecasts, horizon=12).intervals

    def some_apart() -> list[pd.DataFrame]:
        return [
            cs.forecast_intervals(y[name], table[name], horizon=horizon).intervals
            for name in range(50)
            for horizon, table in enumerate(forecasts, 1)
        ]

    ours = min(repeat(together, number=1, repeat=3))
    loop = 1000 / 50 * min(repeat(some_apart, number=1, repeat=2))
    row = {"together": ours, "loop": loop, "ratio": loop / ours}
    return pd.DataFrame([row | {"kind": FIGURE, "holds": loop / ours >= 20}])


def run() -> tuple[pd.DataFrame, ...]:
    y = np.random.default_rng(0).standard_t(3, 10**6).cumsum().round(1)
    ours = min(repeat(partial(our_ends, y[1:10_001], y[:10_000]), number=1, repeat=5))
    peer = min(repeat(partial(mapie_ends, y[1:10_001], y[:10_000]), number=1, repeat=1))
    whole = {"steps": 10_000, "ours": ours, "mapie": peer, "ratio": peer / ours, "holds": peer / ours >= 100}
    short, long = (
        min(
            repeat(
                partial(cs.forecast_intervals, [0.0], state=cs.forecast_intervals(y[:n]).state),
                number=1,
                repeat=200,
            )
        )
        for n in (100, 10**6)
    )
    step = {"step_after_100": short, "step_after_1e6": long, "holds": long < 1.5 * short}
    return pd.DataFrame([whole | {"kind": FIGURE}]), pd.DataFrame([step | {"kind": FIGURE}]), many_series()


if __name__ == "__main__":
    report(*run())
