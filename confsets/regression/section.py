"""A band along one covariate, with the others at their medians, as frames for a plot."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from confsets.core.arrays import Floats
from confsets.core.inputs import position
from confsets.plots.view import window
from confsets.regression.band_plan import BandPlan
from confsets.regression.robust import spread_of
from confsets.regression.wording import column_labels

_STEPS, _MOST_POINTS = 600, 3000


def section(
    plan: BandPlan, along: Any, predict: Callable[[Floats], pd.DataFrame]
) -> tuple[pd.DataFrame, pd.DataFrame, str]:
    """The band's pieces with an `x` column, the rows to show as (x, y) under their names, and a caption."""
    x, names, axis = plan.x.values, column_labels(plan.x, "x"), _read_axis(plan, along)
    middle = np.sort(x, axis=0)[len(x) // 2]
    others = [at for at in range(len(names)) if at != axis]
    shown = np.arange(len(x))
    if others:
        spread = spread_of(x[:, others])
        gaps = np.abs((x - middle)[:, others] / np.where(spread > 0, spread, 1)).max(axis=1)
        shown = shown[gaps <= np.sort(gaps)[min(max(len(x) // 10, 50), _MOST_POINTS, len(x) - 1)]]
    shown = shown[:: 1 + (len(shown) - 1) // _MOST_POINTS]

    values = x[:, axis]
    low, high = window(values[:, None], values[:, None], values[:0, None], 0.01)[:, 0]
    near = values[(low <= values) & (values <= high)]
    even = np.linspace(near.min(), near.max(), _STEPS)
    steps = np.unique(np.append(even, np.quantile(near, np.linspace(0, 1, 100))))
    grid = np.tile(middle, (len(steps), 1))
    grid[:, axis] = steps
    pieces = predict(grid)
    # An atom has no length, so it is drawn as a thin line.
    y = plan.y.values[shown]
    hair = 0.004 * np.ptp(window(y, y, y[:0], 0)) * (pieces["upper"] == pieces["lower"])
    pieces = pieces.assign(lower=pieces["lower"] - hair, upper=pieces["upper"] + hair)
    labels = [names[axis], *column_labels(plan.y, "y")]
    points = pd.DataFrame(np.column_stack([values[shown], y]), columns=labels)
    held = ", ".join(f"{names[at]} = {middle[at]:.3g}" for at in others)
    return pieces.assign(x=steps[pieces["row"]]), points, held


def _read_axis(plan: BandPlan, along: Any) -> int:
    names = plan.x.columns.tolist() if plan.x.named else []
    for choices in (names, [position(at) for at in range(len(plan.x.columns))]):
        if np.ndim(along) == 0 and along in choices:
            return choices.index(along)
    if along is None:
        return 0
    raise ValueError(f"along must be one of the covariates {names or choices}, not {along!r}")
