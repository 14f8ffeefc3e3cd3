"""What a tuning rule tried, and what it chose."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter

from confsets.plots.style import BLUE, GREEN, VERMILION, add_legend, axes_for, label_axes

_NAMES = {
    "multiple": "Bandwidth, as a multiple of Scott's rule",
    "log_likelihood": "Log likelihood, less the best",
    "share": "Share in the average of mixtures",
}


def plot_tuning(frame: pd.DataFrame, ax: Any = None) -> Any:
    """`volume`, or else the column before `chosen`, against the first column."""
    if frame.empty:
        raise ValueError("nothing was tuned, so there is no tuning to plot")
    parameter = frame.columns[0]
    criterion = "volume" if "volume" in frame else frame.columns[-2]
    frame = frame.sort_values(parameter)
    x = frame[parameter].to_numpy()
    y = frame[criterion].to_numpy(float)
    chosen = frame["chosen"].to_numpy(bool)
    finite = np.isfinite(y)
    ax = axes_for(ax)
    warped = frame["warped"].to_numpy(bool) if "warped" in frame else np.zeros(len(x), bool)
    plain_name = "Plain columns" if "warped" in frame else "Tried"
    for which, style, colour, name in (
        (~warped, "o-", BLUE, plain_name),
        (warped, "s-", GREEN, "Warped columns"),
    ):
        if which.any():
            ax.plot(
                x[which], np.where(finite, y, np.nan)[which], style, color=colour, markersize=4, label=name
            )
    edge = {"transform": ax.get_xaxis_transform(), "color": BLUE, "clip_on": False}
    for which, height, marker, label in (
        (y == np.inf, 1, "^", "Infinite"),
        (y == -np.inf, 0, "v", "Minus infinity"),
    ):
        if which.any():
            ax.plot(x[which], np.full(which.sum(), height), marker, label=label, **edge)
    verdict = "Largest share" if criterion == "share" else "Chosen"
    for value in x[chosen]:
        ax.axvline(value, color=VERMILION, linestyle="--", linewidth=1, label=f"{verdict}: {value:.3g}")

    plain = FuncFormatter(lambda value, _: f"{value:.4g}")
    if x.dtype.kind in "iu":
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    elif 0 < 4 * x[0] <= x[-1]:
        ax.set_xscale("log", base=2 if x[-1] < 300 * x[0] else 10)
        ax.xaxis.set(major_formatter=plain, minor_formatter=NullFormatter())
    # One very bad candidate would flatten the contest among the good ones.
    if criterion != "share" and finite.any() and 0 < 20 * y[finite].min() < y[finite].max():
        ax.set_yscale("log")
    elif finite.any() and y[finite].max() <= 0 and y[finite].min() < -100:
        ax.set_yscale("symlog", linthresh=10)
        ax.set_ylim(1.5 * y[finite].min(), 2)
        ax.yaxis.set_major_formatter(plain)
    label_axes(
        ax, *(_NAMES.get(name, str(name).replace("_", " ").capitalize()) for name in (parameter, criterion))
    )
    add_legend(ax)
    return ax
