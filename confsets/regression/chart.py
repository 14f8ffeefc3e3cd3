"""A centile chart as frames, which matplotlib and ggplot2 draw alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from confsets.core.arrays import Floats, Ints
from confsets.core.frames import has_names
from confsets.core.wording import percent
from confsets.plots.view import window
from confsets.regression import interval_answers
from confsets.regression.engine import Data, Engine
from confsets.regression.response import column_labels
from confsets.regression.section import MOST_PANELS, is_number, read_axis, slice_along

# Those of the World Health Organization's and the British growth charts, near enough.
DEFAULT_CENTILES = (0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97)
_STEPS = 120


@dataclass(frozen=True, eq=False)
class CentileChart:
    # panel, q, label, x, value. A value is NaN where too few rows make it infinite.
    curves: pd.DataFrame
    # panel, x, y
    points: pd.DataFrame
    # Each panel's title, and the values that define it.
    panels: pd.DataFrame
    x_label: str
    y_label: str
    # Where the other covariates are held, if there are any.
    caption: str
    x_limits: tuple[float, float]
    y_limits: tuple[float, float]
    # For an ordered response, the labels of 0, 1, ...
    y_levels: list[str] | None


def chart_of(
    engine: Engine, data: Data, groups: dict[Any, Ints], along: Any, qs: Sequence[Fraction]
) -> CentileChart:
    """`groups` has the positions of the rows in each group to draw, or under None those of all the rows."""
    X = data.frame
    names = column_labels(X.columns, has_names(X), "x")
    of_groups = engine.groups.columns if engine.groups else []
    named_groups = [at for at, label in enumerate(X.columns) if label in of_groups]
    axis = read_axis(X, along, named_groups)
    parting = _parting_columns(X, groups, [axis, *named_groups])
    curves = []
    points = []
    panels = []
    captions = set()
    for group, members in groups.items():
        for rows in _parts(X, members, parting):
            facts = {names[at]: X.iloc[rows[0], at] for at in parting}
            if engine.groups:
                labels = group if len(of_groups) > 1 else [group]
                facts = dict(zip(map(str, of_groups or [engine.groups.name]), labels, strict=True)) | facts
            title = ", ".join(f"{name} = {value}" for name, value in facts.items())
            cut = slice_along(X.iloc[rows], axis, named_groups + parting, _STEPS)
            values = interval_answers.quantiles(engine, engine.read(cut.grid, group)[1], qs)
            curves.append(_curves(cut.steps, values, qs).assign(panel=title))
            points.append(pd.DataFrame({"panel": title, "x": cut.x, "y": data.y.values[rows[cut.shown], 0]}))
            panels.append({"panel": title} | facts)
            captions.add(cut.held)
    drawn = pd.concat(curves, ignore_index=True)[["panel", "q", "label", "x", "value"]]
    dots = pd.concat(points, ignore_index=True)
    return CentileChart(
        curves=drawn,
        points=dots,
        panels=pd.DataFrame(panels),
        x_label=names[axis],
        y_label=column_labels(data.y.columns, data.y.named, "y")[0],
        caption=captions.pop() if len(captions) == 1 else "each panel's typical values",
        x_limits=(float(drawn["x"].min()), float(drawn["x"].max())),
        y_limits=_y_limits(drawn["value"].dropna().to_numpy(), dots["y"].to_numpy()),
        y_levels=None if engine.categories is None else [str(level) for level in engine.categories],
    )


def _parting_columns(X: pd.DataFrame, groups: dict[Any, Ints], others: list[int]) -> list[int]:
    """The categories that get a panel for each value: as many as the panels have room for."""
    chosen: list[int] = []
    for at, (_, column) in enumerate(X.items()):
        is_category = (
            column.nunique() == 2 if is_number(column) else 1 < column.astype(str).nunique() <= MOST_PANELS
        )
        if at in others or not is_category:
            continue
        if sum(len(_parts(X, members, [*chosen, at])) for members in groups.values()) <= MOST_PANELS:
            chosen.append(at)
    return chosen


def _parts(X: pd.DataFrame, rows: Ints, columns: list[int]) -> list[Ints]:
    """These rows, for each combination of the columns' values in order."""
    if not columns:
        return [rows]
    keys = [X.iloc[rows, at].reset_index(drop=True) for at in columns]
    return [part.to_numpy() for _, part in pd.Series(rows).groupby(keys, observed=True)]


def _curves(steps: Floats, values: Floats, qs: Sequence[Fraction]) -> pd.DataFrame:
    columns = {
        "q": np.array(qs, float).repeat(len(steps)),
        "label": np.repeat([ordinal(q) for q in qs], len(steps)),
        "x": np.tile(steps, len(qs)),
        "value": np.where(np.isfinite(values), values, np.nan).ravel("F"),
    }
    return pd.DataFrame(columns)


def ordinal(q: Fraction) -> str:
    """As in "3rd", "50th" and "97.5th"."""
    number = percent(q).removesuffix("%")
    is_regular = "." in number or number[-2:-1] == "1"
    return number + ("th" if is_regular else {"1": "st", "2": "nd", "3": "rd"}.get(number[-1], "th"))


def _y_limits(curves: Floats, y: Floats) -> tuple[float, float]:
    """Room for the curves, and for the rows that lie within half their span of them."""
    if len(curves) == 0 or np.ptp(curves) == 0:
        low, high = window(y[:, None], y[:, None], curves[:, None], 0.04)[:, 0]
        return float(low), float(high)
    reach = np.ptp(curves) / 2
    shown = np.append(curves, y[(curves.min() - reach <= y) & (y <= curves.max() + reach)])
    margin = 0.04 * np.ptp(shown)
    return float(shown.min() - margin), float(shown.max() + margin)
