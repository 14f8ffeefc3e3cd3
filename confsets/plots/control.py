"""A control chart of p-values."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.dates import ConciseDateFormatter
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter

from confsets.core.inputs import position
from confsets.plots.chart import Chart
from confsets.plots.style import BLUE, VERMILION, add_legend, axes_for, label_axes


def plot_control(chart: Chart, ax: Any) -> Any:
    """Rows are counted unless the index gives their places."""
    ax, n = axes_for(ax), len(chart.pvalues)
    index, flagged, alpha, floor = chart.index, chart.flagged, chart.alpha, chart.floor
    index = index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index
    if isinstance(index, pd.DatetimeIndex):
        index = index.tz_localize(None)  # clock time, as the caller reads it
    placed = (
        index.dtype.kind in "iufM" and index.is_monotonic_increasing and not index.equals(pd.RangeIndex(n))
    )
    x = index.to_numpy() if placed else position(0) + np.arange(n)
    y, signal, many = chart.pvalues.clip(floor), chart.signal, n > 500
    if not many:
        ax.plot(x, y, color=BLUE, linewidth=0.6, alpha=0.4)
    dots = {"linestyle": "", "markersize": 2 if many else 4, "markeredgewidth": 0, "rasterized": many}
    ax.plot(x[~signal], y[~signal], marker="o", color=BLUE, label="No signal", **dots)
    ax.plot(x[signal], y[signal], marker="D", color=VERMILION, label="Signal", **dots)
    if flagged.any():
        ax.plot(
            x[flagged], y[flagged], "o", mfc="none", mec="black", markersize=9, label="Flagged as an anomaly"
        )
    ax.axhline(alpha, color=VERMILION, linestyle="--", linewidth=1, label=f"alpha = {alpha:g}")
    ax.set(yscale="log", ylim=(floor / 1.2, 1.25))
    ax.yaxis.set(
        major_formatter=FuncFormatter(lambda value, _: f"{value:g}"), minor_formatter=NullFormatter()
    )
    if x.dtype.kind == "M":
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    elif x.dtype.kind in "iu":
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    name = index.name if placed and index.name is not None else "Time" if x.dtype.kind == "M" else "Row"
    label_axes(ax, str(name), chart.axis_label)
    ax.set_title(chart.title, loc="left", fontsize="medium")
    add_legend(ax)
    return ax
