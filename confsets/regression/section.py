"""A band or a set along one covariate, with the others at typical values, as frames for a plot."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from confsets.conformal.scales import spread_of
from confsets.core.arrays import Floats, Ints
from confsets.core.frames import has_names
from confsets.core.inputs import Table, position
from confsets.core.wording import distinct
from confsets.plots.view import window
from confsets.regression.response import column_labels

_STEPS, _MOST_POINTS = 600, 3000
MOST_PANELS = 12


def section(
    X: pd.DataFrame, y: Table, along: Any, predict: Callable[[pd.DataFrame], pd.DataFrame], titled: Any = None
) -> tuple[pd.DataFrame, pd.DataFrame, str]:
    """Rectangles (alpha, left, right, lower, upper), the rows to show as named (x, y), and a caption.

    The caption leaves out the column `titled`.
    """
    names, axis = column_labels(X.columns, has_names(X), "x"), _read_axis(X, along, titled)
    values = X.iloc[:, axis].to_numpy(float, na_value=np.nan)
    others = [at for at in range(len(names)) if at != axis]
    typical, gaps = {}, np.zeros(len(X))
    for at in others:
        typical[at], distances = _typical(X.iloc[:, at])
        gaps = np.fmax(gaps, distances)
    nearest = np.sort(gaps)[min(max(len(X) // 10, 50), _MOST_POINTS, len(X) - 1)]
    shown = np.flatnonzero((gaps <= nearest) & np.isfinite(values))
    shown = shown[:: 1 + len(shown) // _MOST_POINTS]

    steps = _steps(values[np.isfinite(values)])
    grid = pd.concat(
        [X.iloc[[typical.get(at, 0)] * len(steps), at].reset_index(drop=True) for at in range(len(names))],
        axis=1,
    ).set_axis(X.columns, axis=1)
    grid.isetitem(axis, steps)
    pieces = predict(grid)
    # An atom has no length, so it is drawn as a thin line.
    responses = y.values[shown]
    hair = (
        0.004 * np.ptp(window(responses, responses, responses[:0], 0)) * (pieces["upper"] == pieces["lower"])
    )
    # Each x stands for the stretch nearest to it, so pieces may split, join and vanish freely.
    edges = np.concatenate([steps[:1], steps[:-1] / 2 + steps[1:] / 2, steps[-1:]])
    if len(steps) == 1:
        edges = edges + np.array([-0.05, 0.05]) * (abs(steps[0]) or 1)
    row, ends = pieces["row"], {"lower": pieces["lower"] - hair, "upper": pieces["upper"] + hair}
    pieces = pieces[["alpha"]].assign(left=edges[row], right=edges[row + 1], **ends)
    labels = [names[axis], *column_labels(y.columns, y.named, "y")]
    points = pd.DataFrame(np.column_stack([values[shown], responses]), columns=labels)
    others = [at for at in others if X.columns[at] != titled]
    if len(others) > 3:
        return pieces, points, f"the typical values of the other {len(others):,} covariates"
    return pieces, points, ", ".join(f"{names[at]} = {_text(X.iloc[:, at], typical[at])}" for at in others)


def check_panels(labels: pd.Index, argument: str) -> pd.Index:
    if len(labels) > MOST_PANELS:
        raise ValueError(
            f"plot draws at most {MOST_PANELS} groups, not {len(labels):,}; choose with {argument}="
        )
    return labels


def _is_number(column: pd.Series) -> bool:
    return column.dtype.kind in "biuf"


def _typical(column: pd.Series) -> tuple[int, Floats]:
    """A row with the median or the commonest value, and how far each row is from it, in spreads."""
    if not _is_number(column) or column.isna().all():
        codes: Ints = pd.factorize(column.astype(str), use_na_sentinel=False)[0]
        other = codes != np.bincount(codes).argmax()
        return int(other.argmin()), other.astype(float)
    values = column.to_numpy(float, na_value=np.nan)
    known = values[~np.isnan(values)]
    middle = np.sort(known)[len(known) // 2]
    return int((values == middle).argmax()), np.abs(values - middle) / (spread_of(known) or 1)


def _text(column: pd.Series, row: int) -> str:
    if column.dtype.kind not in "iuf" or column.isna().all():
        return str(column.iloc[row])
    return distinct([column.iloc[row], column.min(), column.max()], 3)[0]


def _steps(values: Floats) -> Floats:
    """Even steps over all but far strays, and more where rows are dense."""
    low, high = window(values[:, None], values[:, None], values[:0, None], 0.01)[:, 0]
    near = values[(low <= values) & (values <= high)]
    even = np.linspace(near.min(), near.max(), _STEPS)
    return np.unique(np.append(even, np.quantile(near, np.linspace(0, 1, 100))))


def _read_axis(X: pd.DataFrame, along: Any, titled: Any) -> int:
    numeric = [at for at in range(X.shape[1]) if _is_number(X.iloc[:, at]) and X.iloc[:, at].notna().any()]
    numeric = [at for at in numeric if X.columns[at] != titled]
    if not numeric:
        raise ValueError("plot needs a numeric covariate to run along; use predict, or at(x_new).plot()")
    if along is None:
        return numeric[0]
    names = X.columns[numeric].tolist() if has_names(X) else []
    for choices in (names, [position(at) for at in numeric]):
        if np.ndim(along) == 0 and along in choices:
            return numeric[choices.index(along)]
    raise ValueError(f"along must be one of the numeric covariates {names or choices}, not {along!r}")
