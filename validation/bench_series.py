"""`forecast_intervals` against MAPIE's adaptive intervals, and a step's cost as the series grows."""

from functools import partial
from timeit import repeat

import numpy as np
import pandas as pd

import confsets as cs
from validation.claims import report
from validation.forecast import mapie_ends, our_ends


def run() -> tuple[pd.DataFrame, pd.DataFrame]:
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
    return pd.DataFrame([whole]), pd.DataFrame([step])


if __name__ == "__main__":
    report(*run())
