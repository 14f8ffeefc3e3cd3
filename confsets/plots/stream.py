"""A stream's running rates, and the plane of scores in which its sets are drawn."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.ticker import MaxNLocator, PercentFormatter

from confsets.plots.style import BLUE, GREEN, VERMILION

_POINTS = 2000


def plot_rates(running: pd.DataFrame, axes: Any = None) -> Any:
    """Running error above running refusal."""
    if axes is None:
        axes = pyplot.subplots(2, 1, sharex=True, figsize=(6.4, 5.6), layout="constrained")[1]
    if np.shape(axes) != (2,):
        raise ValueError("ax must be two axes, for error and refusal; choose one panel with kind=")
    plot_error(running, axes[0]).set_xlabel("")
    plot_refusal(running, axes[1])
    return axes


def plot_error(running: pd.DataFrame, ax: Any = None) -> Any:
    """Each level's running error, with the band that holds 95% of streams that err at exactly that level."""
    from scipy.stats import binom

    ax = _plot_rate(running, "error_rate", "Error so far", ax)
    for line, (_, rows) in zip(ax.lines[-running["curve"].nunique() :], _curves(running), strict=True):
        alpha = rows["alpha"].iloc[0]
        lower, upper = binom.interval(0.95, rows["n"], alpha) / rows["n"].to_numpy()
        ax.fill_between(rows["n"], lower, upper, color=line.get_color(), alpha=0.15, linewidth=0)
        ax.axhline(alpha, color=line.get_color(), linestyle="--", linewidth=0.8)
    settled = running[running["n"] >= running["n"].max() / 10]
    ax.set_ylim(0, min(1, max(2.5 * running["alpha"].max(), 1.2 * settled["error_rate"].max())))
    ax.set_title("Dashed: the error allowed. Shaded: its 95% range by chance.", loc="left", fontsize="medium")
    return ax


def plot_refusal(running: pd.DataFrame, ax: Any = None) -> Any:
    ax = _plot_rate(running, "refusal_rate", "Refused so far", ax)
    ax.set_ylim(0, 1.02)
    return ax


def plot_classes(rates: pd.DataFrame, title: str, ax: Any = None) -> Any:
    """A line for each class, with its precision and its share of refusals."""
    height = min(1.8 + 0.28 * len(rates), 12)
    ax = ax or pyplot.subplots(figsize=(6.4, height), layout="constrained")[1]
    places = np.arange(len(rates))
    style = {"clip_on": False, "zorder": 3}
    ax.scatter(rates["precision"], places, color=BLUE, label="Decisions for it that are right", **style)
    ax.scatter(rates["refusal_rate"], places, color=VERMILION, marker="x", label="Its rows refused", **style)
    ax.set_yticks(places, [str(label) for label in rates["label"]])
    ax.set(xlim=(0, 1), ylim=(len(rates) - 0.5, -0.5), ylabel="Class")
    ax.set_title(title, loc="left", fontsize="medium")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.grid(axis="y", color="0.9")
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.35 / (height - 1)), ncols=2, frameon=False)
    return ax


def _curves(running: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    return [
        (curve, rows.iloc[np.unique(np.linspace(0, len(rows) - 1, _POINTS).astype(int))])
        for curve, rows in running.groupby("curve", sort=False)
    ]


def _plot_rate(running: pd.DataFrame, column: str, name: str, ax: Any) -> Any:
    ax = ax or pyplot.subplots(layout="constrained")[1]
    for curve, rows in _curves(running):
        ax.plot(rows["n"], rows[column], label=curve, marker="o" if len(rows) == 1 else "")
    if (changes := running.loc[running["forgot"], "n"].unique()).size:
        style = {"colors": "0.3", "linewidth": 0.8, "transform": ax.get_xaxis_transform()}
        ax.vlines(changes, 0, 0.06, **style)
        ax.scatter([], [], marker="|", color="0.3", linewidths=0.8, label="Earlier rows forgotten")
    ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    ax.set(xlabel="Rows predicted", ylabel=name)
    ax.margins(x=0)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.legend(loc="best")
    return ax


def plot_scores(vectors: pd.DataFrame, cuts: Any, title: str, ax: Any = None) -> Any:
    """The ranked rows in the plane of own and conjugate scores, over the two rules' acceptance sets."""
    ax = ax or pyplot.subplots(figsize=(5.6, 6.2), layout="constrained")[1]
    points = vectors[["score", "conjugate"]].to_numpy()
    finite = points[np.isfinite(points)]
    low, high = (finite.min(), finite.max()) if finite.size else (0, 1)
    margin = 0.05 * (high - low) or 0.5
    low = low - margin
    high = high + margin
    points = points.clip(low, high)  # infinities sit on the edge
    candidate = vectors["candidate"].to_numpy()
    cut, classical_cut = np.clip(cuts, low, high)
    outline = [(low, low), (cut, low), (cut, cut), (high, high), (low, high)]
    ax.fill(
        *zip(*outline, strict=True),
        facecolor=f"{VERMILION}22",
        edgecolor=VERMILION,
        label="Conjugate rule accepts",
    )
    ax.axvline(classical_cut, color=GREEN, ls="--", label="Classical rule accepts up to")
    ax.scatter(*points[~candidate].T, s=12, color=BLUE, alpha=0.7, lw=0, label="Earlier rows", clip_on=False)
    ax.scatter(
        *points[candidate].T,
        s=170,
        marker="*",
        c="black",
        ec="white",
        label="This row",
        clip_on=False,
        zorder=3,
    )
    ax.set(xlim=(low, high), ylim=(low, high), title=title)
    ax.set(xlabel="Score under the row's own label", ylabel="Smallest score under another label")
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.11), ncols=2, frameon=False)
    return ax
