"""What a plot of values in order of time shows, whether matplotlib or R draws it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from confsets.core.arrays import Bools, Floats
from confsets.core.inputs import position
from confsets.plots.view import window


@dataclass(frozen=True, eq=False)
class Marks:
    """Points of one kind. `shape` is "dot", "ring", or for signals "up", "down" or "diamond"."""

    label: str
    shape: str
    rows: Bools


@dataclass(frozen=True, eq=False)
class Band:
    """Lower and upper ends at each time. Pieces of one set share a label."""

    label: str
    lower: Floats
    upper: Floats


@dataclass(frozen=True, eq=False)
class Timeline:
    x: np.ndarray
    x_label: str
    y: Floats
    y_label: str
    title: str
    # The lowest and highest heights shown; values beyond are drawn on the edge.
    view: tuple[float, float]
    log: bool = False
    # What the legend calls the line through the values; without a name it is faint.
    line: str = ""
    marks: list[Marks] = field(default_factory=list)
    bands: list[Band] = field(default_factory=list)  # the widest first
    limits: dict[str, float] = field(default_factory=dict)
    # Rows to mark with a vertical line.
    events: dict[str, int] = field(default_factory=dict)


def time_axis(index: pd.Index, counts: Any = None, name: str = "Row") -> tuple[np.ndarray, str]:
    """A rising index of dates or numbers, and its name. Otherwise the rows are counted."""
    index = index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index
    if index.inferred_type in ("datetime64", "date"):
        index = pd.DatetimeIndex(index).tz_localize(None)  # clock time, as the caller reads it
    n = len(index)
    if index.dtype.kind in "iufM" and index.is_monotonic_increasing and not index.equals(pd.RangeIndex(n)):
        unnamed = "Time" if index.dtype.kind == "M" else "Row"
        return index.to_numpy(), unnamed if index.name is None else str(index.name)
    return position(0) + np.arange(n) if counts is None else counts, name


def view_of(y: Floats, ends: Floats) -> tuple[float, float]:
    """Heights that show the values and the limits, but for a few far ones such as -9999."""
    heights = np.append(y, ends)
    rows = heights[np.isfinite(heights)][:, None]
    if len(rows) == 0:
        return 0.0, 1.0
    low, high = window(rows, rows, rows[:0], 0.05)[:, 0]
    return float(low), float(high)
