"""A coverage study's means against the sample size."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, NullLocator

from confsets.plots.style import MARKERS, PALETTE, axes_for, label_axes

_TITLES = {
    "coverage": "Coverage",
    "volume": "Volume",
    "symmetric_difference": "Symmetric difference from the oracle",
}
_LINES = ("-", "--", "-.", ":")


def plot_study(summary: pd.DataFrame, kind: str | None = None, ax: Any = None) -> Any:
    measured = summary["symmetric_difference"].notna().any()
    if kind is None and ax is None and measured:
        ax = pyplot.subplots(1, 2, figsize=(9, 3.8), layout="constrained")[1]
    if kind or np.ndim(ax) == 0:
        return _plot_panel(summary, kind or "coverage", axes_for(ax))
    if np.shape(ax) != (2,):
        raise ValueError("ax must be one axes, or two for coverage and symmetric difference")
    _plot_panel(summary, "coverage", ax[0]).get_legend().remove()
    ax[0].set_title("Dotted: 1 - alpha. Bars: two standard errors.", loc="left", fontsize="medium")
    _plot_panel(summary, "symmetric_difference", ax[1])
    return ax


def _plot_panel(summary: pd.DataFrame, kind: str, ax: Any) -> Any:
    if summary[kind].isna().all():
        raise ValueError(f"this study has no {kind}; it needs volumes=True, and a density for the oracle")
    methods = summary["method"].unique().tolist()
    alphas = summary["alpha"].unique().tolist()
    sizes = np.unique(summary["n"])
    # Methods stand a little apart, so that their bars do not hide each other.
    nudge = (sizes[-1] / sizes[0] if len(sizes) > 1 else 2) ** 0.012
    entries = {}
    for (method, alpha), rows in summary.groupby(["method", "alpha"], sort=False):
        at = methods.index(method)
        x = rows["n"].to_numpy() * nudge ** (at - (len(methods) - 1) / 2)
        y = rows[kind].to_numpy()
        colour = PALETTE[at % len(PALETTE)]
        line = _LINES[alphas.index(alpha) % len(_LINES)]
        look = {"color": colour, "marker": MARKERS[at % len(MARKERS)], "markersize": 4.5, "linestyle": line}
        bars = ax.errorbar(x, np.where(np.isinf(y), np.nan, y), 2 * rows[f"{kind}_se"], **look, linewidth=1.3)
        entries[bars[0]] = f"{method}, alpha = {alpha:g}" if len(alphas) > 1 else str(method)
        top = {"transform": ax.get_xaxis_transform(), "clip_on": False, "markerfacecolor": "white"}
        ax.plot(x[np.isinf(y)], np.ones(np.isinf(y).sum()), "^", color=colour, **top)
    if np.isinf(summary[kind]).any():
        entries[pyplot.Line2D([], [], color="0.3", marker="^", mfc="white", linestyle="none")] = "Infinite"
    goals = {"coverage": 1 - summary["alpha"], "volume": summary["oracle_volume"]}.get(kind, pd.Series())
    lines = [
        ax.axhline(goal, color="0.35", linewidth=0.9, linestyle=":", zorder=1)
        for goal in goals.dropna().unique()
    ]
    entries |= dict.fromkeys(lines[:1], "1 - alpha" if kind == "coverage" else "Oracle")

    ax.set_xscale("log")
    if len(sizes) <= 8:
        ax.set_xticks(sizes)
        ax.xaxis.set_minor_locator(NullLocator())
    ax.xaxis.set(major_formatter=FuncFormatter(lambda n, _: f"{n:,.0f}"), minor_formatter=NullFormatter())
    if len(sizes) == 1:
        ax.set_xlim(sizes[0] / nudge ** (len(methods) + 1), sizes[0] * nudge ** (len(methods) + 1))
    finite = summary[kind][np.isfinite(summary[kind])]
    if kind == "coverage":
        ax.yaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:g}%"))
    elif 0 < 4 * finite.min() < finite.max():  # a rate of convergence is then a slope
        ax.set_yscale("log")
        steps = (1, 2, 5) if finite.max() < 1000 * finite.min() else (1,)
        ax.yaxis.set(
            major_locator=LogLocator(subs=steps), major_formatter="{x:g}", minor_formatter=NullFormatter()
        )
    label_axes(ax, "Sample size n", _TITLES[kind])
    # The names are set afterwards, since a legend hides any that start with an underscore.
    legend = ax.legend(entries, ["entry"] * len(entries), fontsize="small")
    for text, name in zip(legend.get_texts(), entries.values(), strict=True):
        text.set(text=name, parse_math=False)
    return ax
