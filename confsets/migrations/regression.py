"""Stored intervals and regression sets."""

from typing import Any

import numpy as np
import pandas as pd

from confsets.core.record import Stored, migrates
from confsets.regression.pieces import around


@migrates("prediction_intervals", version=1)
def _tabulate_intervals(
    levels: Any, _model: str, _n: int, _pilot: Any, _index: Any, _fit: Any, _ends: Any, **lasso: Any
) -> Stored:
    """Version 1 held each level's two ends less the fit, and no model."""
    frames = []
    for level, ends in zip(levels, _ends, strict=True):
        lower, upper = around(_fit, ends).T
        columns = {"alpha": float(level), "fit": _fit, "lower": lower, "upper": upper}
        frames.append(pd.DataFrame(columns, _index))
    summary = pd.DataFrame({"alpha": np.array(levels, float), "length": np.diff(_ends)[:, 0]})
    summary = summary.assign(n=_n, n_ranked=_n - len(_pilot), model=_model)
    return Stored(
        "prediction_intervals",
        levels=levels,
        _summary=summary,
        _pilot=_pilot,
        _intervals=pd.concat(frames),
        _engine=None,
        _progress=None,
        **lasso,
    )
