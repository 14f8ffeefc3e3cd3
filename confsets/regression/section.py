"""A band or a set along one covariate, with the others at typical values, as frames for a plot."""

from collections.abc import Callable
from dataclasses import dataclass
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

# A step is under a pixel wide.
_STEPS = 600
_MOST_POINTS = 3000
MOST_PANELS = 12


@dataclass(frozen=True, eq=False)
class Slice:
    """Through the covariates, along one of them."""

    # That covariate's values, and whole rows at them.
    steps: Floats
    grid: pd.DataFrame
    # The positions of the data's rows that are near the slice, and their values of that covariate.
    shown: Ints
    x: Floats
    # Where the other covariates are held.
    held: str


def slice_along(X: pd.DataFrame, axis: int, titled: list[int], n_steps: int) -> Slice:
    """The other columns are at their medians or commonest values. `held` leaves out the `titled` ones."""
    names = column_labels(X.columns, has_names(X), "x")
    values = X.iloc[:, axis].to_numpy(float, na_value=np.nan)
    others = [at for at in range(len(names)) if at != axis]
    typical_rows = {}
    distances = np.zeros(len(X))
    for at in others:
        typical_rows[at], in_column = _typical(X.iloc[:, at])
        distances = np.fmax(distances, in_column)
    furthest = np.sort(distances)[min(max(len(X) // 10, 50), _MOST_POINTS, len(X) - 1)]
    shown = np.flatnonzero((distances <= furthest) & np.isfinite(values))
    shown = shown[:: 1 + len(shown) // _MOST_POINTS]

    steps = _steps(values[np.isfinite(values)], n_steps)
    columns = [X.iloc[[typical_rows.get(at, 0)] * len(steps), at] for at in range(len(names))]
    grid = pd.concat([column.reset_index(drop=True) for column in columns], axis=1).set_axis(
        X.columns, axis=1
    )
    grid.isetitem(axis, steps)
    named = [at for at in others if at not in titled and X.iloc[:, at].notna().any()]
    held = ", ".join(f"{names[at]} = {_text(X.iloc[:, at], typical_rows[at])}" for at in named[:3])
    if len(named) > 3:
        held = f"the typical values of the other {len(named):,} covariates"
    return Slice(steps=steps, grid=grid, shown=shown, x=values[shown], held=held)


def section(
    X: pd.DataFrame, y: Table, along: Any, predict: Callable[[pd.DataFrame], pd.DataFrame], titled: Any = ()
) -> tuple[pd.DataFrame, pd.DataFrame, str]:
    """Rectangles (alpha, left, right, lower, upper), the rows to show as named (x, y), and a caption.

    The caption leaves out the columns whose labels are in `titled`.
    """
    in_title = [at for at, label in enumerate(X.columns) if label in titled]
    axis = read_axis(X, along, in_title)
    cut = slice_along(X, axis, in_title, _STEPS)
    steps = cut.steps
    pieces = predict(cut.grid)
    responses = y.values[cut.shown]
    # An atom has no length, so it is drawn as a thin line.
    is_atom = pieces["upper"] == pieces["lower"]
    margin = 0.004 * np.ptp(window(responses, responses, responses[:0], 0)) * is_atom
    # Each x stands for the stretch nearest to it, so pieces may split, join and vanish freely.
    edges = np.concatenate([steps[:1], steps[:-1] / 2 + steps[1:] / 2, steps[-1:]])
    if len(steps) == 1:
        edges = edges + np.array([-0.05, 0.05]) * (abs(steps[0]) or 1)
    row = pieces["row"]
    rectangles = pieces[["alpha"]].assign(
        left=edges[row], right=edges[row + 1], lower=pieces["lower"] - margin, upper=pieces["upper"] + margin
    )
    labels = [column_labels(X.columns, has_names(X), "x")[axis], *column_labels(y.columns, y.named, "y")]
    return rectangles, pd.DataFrame(np.column_stack([cut.x, responses]), columns=labels), cut.held


def check_panels(labels: pd.Index, argument: str) -> pd.Index:
    if len(labels) > MOST_PANELS:
        raise ValueError(
            f"plot draws at most {MOST_PANELS} groups, not {len(labels):,}; choose with {argument}="
        )
    return labels


def is_number(column: pd.Series) -> bool:
    return column.dtype.kind in "biuf"


def _typical(column: pd.Series) -> tuple[int, Floats]:
    """A row with the median or the commonest value, and how far each row is from it, in spreads."""
    if not is_number(column) or column.isna().all():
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


def _steps(values: Floats, count: int) -> Floats:
    """Even steps over all but far strays, and more where rows are dense."""
    low, high = window(values[:, None], values[:, None], values[:0, None], 0.01)[:, 0]
    near = values[(low <= values) & (values <= high)]
    even = np.linspace(near.min(), near.max(), count)
    return np.unique(np.append(even, np.quantile(near, np.linspace(0, 1, count // 6))))


def read_axis(X: pd.DataFrame, along: Any, titled: list[int]) -> int:
    """The position of the column `along`; by default the first of numbers, with over two if any has."""
    numeric = [at for at in range(X.shape[1]) if is_number(X.iloc[:, at]) and X.iloc[:, at].notna().any()]
    numeric = [at for at in numeric if at not in titled]
    if not numeric:
        raise ValueError("plot needs a numeric covariate to run along; use predict, or at(x_new).plot()")
    if along is None:
        return next((at for at in numeric if X.iloc[:, at].nunique() > 2), numeric[0])
    names = X.columns[numeric].tolist() if has_names(X) else []
    for choices in (names, [position(at) for at in numeric]):
        if np.ndim(along) == 0 and along in choices:
            return numeric[choices.index(along)]
    raise ValueError(f"along must be one of the numeric covariates {names or choices}, not {along!r}")
