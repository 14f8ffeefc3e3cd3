"""Bands over their data, centile charts, intervals in order, sets side by side, and coverage by group."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.ticker import PercentFormatter
from scipy.optimize import isotonic_regression

from confsets.core.arrays import Floats
from confsets.core.wording import percent
from confsets.plots.style import (
    BLUE,
    GREEN,
    PURPLE,
    VERMILION,
    add_legend,
    axes_for,
    label_axes,
    take_legend,
    tint,
)
from confsets.plots.view import window

_MOST_INTERVALS = 2000
_LEVEL_COLOURS = (BLUE, GREEN, PURPLE, "black")


def plot_band(
    pieces: pd.DataFrame, points: pd.DataFrame, held: str, ax: Any = None, noun: str = "band"
) -> Any:
    """`pieces` has alpha, left, right, lower and upper; `held` says where other covariates are."""
    ax = axes_for(ax)
    x, y = points.to_numpy().T
    low, high = _limits(y, pieces)
    edges = pieces["left"].min(), pieces["right"].max()
    seen = (low <= y) & (y <= high) & (edges[0] <= x) & (x <= edges[1])
    for (_, part), shade in _shaded(pieces.dropna(), noun):
        left, right = part[["left", "right"]].to_numpy().T
        lower, upper = part[["lower", "upper"]].to_numpy().clip(low, high).T
        corners = np.column_stack([left, lower, right, lower, right, upper, left, upper, left, lower])
        codes = np.tile([Path.MOVETO, Path.LINETO, Path.LINETO, Path.LINETO, Path.CLOSEPOLY], len(part))
        ax.add_patch(PathPatch(Path(corners.reshape(-1, 2), codes), linewidth=0, snap=False, **shade))
    label = f"Rows near {held}".replace("$", r"\$") if held else "Data"
    ax.scatter(
        x[seen], y[seen], s=_dot(len(x)), color="black", alpha=0.6, linewidths=0, label=label, zorder=3
    )
    _mark_strays(ax, x[~seen].clip(edges[0], edges[-1]), y[~seen].clip(low, high))
    ax.set_ylim(low, high)
    label_axes(ax, *points.columns)
    add_legend(ax)
    return ax


def plot_intervals(intervals: pd.DataFrame, y: Floats | None, ax: Any = None) -> Any:
    """`intervals` has alpha, fit, lower and upper, with the same rows under each level."""
    if intervals.empty:
        raise ValueError("X_new had no rows, so there are no intervals to plot")
    ax = axes_for(ax)
    widest = intervals[intervals["alpha"] == intervals["alpha"].min()]
    fit = widest["fit"].to_numpy()
    place = np.arange(0, len(fit), 1 + (len(fit) - 1) // _MOST_INTERVALS)
    order = fit.argsort(kind="stable")[place]
    low, high = _limits(fit if y is None else np.append(fit, y[order]), intervals)
    for (_, part), shade in _shaded(intervals, "interval"):
        lower, upper = part[["lower", "upper"]].to_numpy()[order].clip(low, high).T
        if len(fit) > 80:
            ax.fill_between(place + 1, lower, upper, step="mid", linewidth=0, **shade)
        else:
            ax.bar(place + 1, upper - lower, 0.6, lower, **shade)
    ax.plot(place + 1, fit[order], "-" if len(fit) > 80 else "_", color=BLUE, label="Fit")
    if y is not None:
        inside = ((widest["lower"].to_numpy() <= y) & (y <= widest["upper"].to_numpy()))[order]
        dots = {"s": _dot(len(order)), "zorder": 3}
        ax.scatter(place[inside] + 1, y[order][inside], color="black", linewidths=0, label="Covered", **dots)
        missed = (place[~inside] + 1, y[order][~inside])
        ax.scatter(*missed, color=VERMILION, marker="x", s=16, linewidths=1, zorder=3, label="Missed")
        strays = (y[order] < low) | (y[order] > high)
        _mark_strays(ax, place[strays] + 1, y[order][strays].clip(low, high))
    ax.set_ylim(low, high)
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    label_axes(ax, "New rows, in order of fit", "Response")
    add_legend(ax)
    return ax


def plot_chart(chart: Any, ax: Any = None) -> Any:
    """A `regression.chart.CentileChart`: a panel for each category, on common axes."""
    titles = chart.panels["panel"].tolist()
    panels = [axes_for(ax, 4.6)] if len(titles) == 1 else _panels(ax, len(titles), size=(3.7, 3.6))
    low, high = chart.y_limits
    left, right = chart.x_limits
    span = (right - left) or 1.0
    for panel, title in zip(panels, titles, strict=True):
        points = chart.points[chart.points["panel"] == title]
        faintness = float(np.clip(9 / max(len(points), 1) ** 0.5, 0.2, 0.6))
        dots = {"s": _dot(len(points)), "color": "0.45", "alpha": faintness, "linewidths": 0}
        panel.scatter(points["x"], points["y"], **dots)
        _draw_centiles(panel, chart.curves[chart.curves["panel"] == title], low, high)
        panel.set(
            xlim=(left - 0.02 * span, right + (0.08 if len(titles) == 1 else 0.15) * span), ylim=(low, high)
        )
        panel.spines[["top", "right"]].set_visible(False)
        if chart.y_levels:
            panel.set_yticks(range(len(chart.y_levels)), chart.y_levels, parse_math=False)
        panel.set_title(title, parse_math=False, fontsize="medium")
        label_axes(panel, chart.x_label, chart.y_label)
        if ax is None and not panel.get_subplotspec().is_first_col():
            panel.set_ylabel("")
            panel.tick_params(labelleft=False)
    n_hidden = int((~chart.points["y"].between(low, high)).sum())
    notes = [f"Rows near {chart.caption}."] * bool(chart.caption)
    notes += [f"{n_hidden:,} of the points lie beyond the axes."] * bool(n_hidden)
    if notes:
        style = {"fontsize": "x-small", "color": "0.35", "ha": "right", "va": "top", "parse_math": False}
        panels[-1].annotate(" ".join(notes), (1, 0), (0, -34), "axes fraction", "offset points", **style)
    return panels[0] if len(panels) == 1 else np.array(panels)


def _draw_centiles(ax: Any, curves: pd.DataFrame, low: float, high: float) -> None:
    """Each curve with its label at its right end. Labels that would overlap are pushed apart."""
    drawn = [curve for _, curve in curves.dropna().groupby("q")]
    if not drawn:
        return
    ends = np.array([curve["value"].iloc[-1] for curve in drawn])
    gap = 0.04 * (high - low)
    steps = gap * np.arange(len(ends))
    places = isotonic_regression(ends - steps).x.clip(low + gap / 2, high - gap / 2 - steps[-1]) + steps
    for curve, place in zip(drawn, places, strict=True):
        label = curve["label"].iloc[0]
        is_median = curve["q"].iloc[0] == 0.5
        ax.plot(curve["x"], curve["value"], color=BLUE, linewidth=2 if is_median else 0.9, label=label)
        style = {"va": "center", "fontsize": "small", "color": BLUE, "weight": "bold" if is_median else None}
        ax.annotate(label, (curve["x"].iloc[-1], place), (4, 0), "data", "offset points", **style)


def plot_rows(regions: pd.DataFrame, titles: list[str], names: list[str], ax: Any = None) -> Any:
    """`regions` is a regression set's `predict`: bars for one response, and a panel a row for two."""
    regions = regions.dropna().astype({"component": int})
    if len(names) == 2:
        return _plot_panels(regions, titles, names, ax)
    ax = axes_for(ax)
    ends = regions[["lower", "upper"]].to_numpy()
    low, high = _extent(ends.reshape(-1, 1))[:, 0]
    for (_, part), shade in _shaded(regions, "set"):
        lower, upper = part[["lower", "upper"]].to_numpy().clip(low, high).T
        # The outline keeps a piece of no length visible.
        ax.bar(part["row"], upper - lower, 0.5, lower, edgecolor=BLUE, linewidth=0.9, **shade)
    ax.set_xticks(range(len(titles)), titles, parse_math=False, fontsize="small")
    ax.set(xlim=(-0.6, len(titles) - 0.4), ylim=(low, high))
    label_axes(ax, "", names[0])
    add_legend(ax)
    return ax


def _plot_panels(regions: pd.DataFrame, titles: list[str], names: list[str], ax: Any) -> Any:
    box = _extent(regions[["x", "y"]].to_numpy())
    panels = _panels(ax, len(titles))
    legend = {}
    for row, (panel, title) in enumerate(zip(panels, titles, strict=True)):
        for (_, level), shade in _shaded(regions, "set"):
            # Holes run the opposite way round to outlines, and so stay unpainted.
            rings = level[level["row"] == row].groupby(["component", "ring"])
            path = Path.make_compound_path(
                *(Path(ring[["x", "y"]].to_numpy(), closed=True) for _, ring in rings)
            )
            legend[shade["label"]] = panel.add_artist(PathPatch(path, edgecolor=BLUE, linewidth=0.9, **shade))
        if not (regions["row"] == row).any():
            panel.text(
                0.5, 0.5, "No outline: the set is\nunbounded or empty", ha="center", transform=panel.transAxes
            )
        panel.set(xlim=box[:, 0], ylim=box[:, 1])
        panel.set_title(title, parse_math=False, fontsize="medium")
        panel.grid(color="0.92", linewidth=0.6)
        panel.set_axisbelow(True)
        label_axes(panel, *names)
        if ax is None:
            panel.label_outer()
    if ax is None:
        panels[0].figure.legend(legend.values(), legend, loc="outside lower center", ncols=4, frameon=False)
    elif legend:
        panels[-1].legend(fontsize="small")
    return panels[0] if len(panels) == 1 else np.array(panels)


def in_panels(pictures: dict[str, Any], draw: Callable[..., Any], ax: Any) -> Any:
    """`draw(*picture, ax)` for each title, side by side on one vertical scale and over one legend."""
    if len(pictures) == 1:
        ((title, picture),) = pictures.items()
        ax = draw(*picture, ax=ax)
        if title:
            ax.set_title(title, parse_math=False)
        return ax
    panels = _panels(ax, len(pictures))
    legend: dict[str, Any] = {}
    for panel, (title, picture) in zip(panels, pictures.items(), strict=True):
        draw(*picture, ax=panel).set_title(title, parse_math=False, fontsize="medium")
    limits = np.array([panel.get_ylim() for panel in panels])
    for panel in panels:
        panel.set_ylim(limits.min(), limits.max())
        if ax is None:
            legend |= take_legend(panel)
            panel.set_ylabel(panel.get_ylabel() * panel.get_subplotspec().is_first_col())
    if ax is None:
        panels[0].figure.legend(legend.values(), legend, loc="outside lower center", ncols=3, frameon=False)
    return np.array(panels)


def _panels(ax: Any, count: int, size: tuple[float, float] = (3, 3)) -> list[Any]:
    """The caller's axes, or a new figure's. `size` is that of each of several, in inches."""
    if ax is not None:
        if np.size(ax) != count:
            raise ValueError(f"ax must be {count} matplotlib axes, one for each panel, not {np.size(ax)}")
        return [axes_for(each) for each in np.ravel(ax)]
    across = count if count <= 4 else 3 if count in (5, 6, 9) else 4
    down = -(-count // across)
    whole = (5.6, 5.2) if count == 1 else (0.6 + size[0] * across, 1 + size[1] * down)
    figure = pyplot.figure(figsize=whole, layout="constrained")
    return [figure.add_subplot(down, across, at + 1) for at in range(count)]


def plot_coverage(check: pd.DataFrame, name: str, ax: Any = None) -> Any:
    """`check` has alpha, n, coverage, lower, upper, group and low, with each level's groups in order."""
    groups = check.drop_duplicates("group")
    ax = axes_for(ax, min(2.2 + 0.32 * len(groups), 14))
    levels = check["alpha"].nunique()
    # A group's levels are set a little apart, or one's interval would hide another's.
    apart = (check.groupby("alpha").ngroup() - (levels - 1) / 2) * 0.5 / levels
    check = check.assign(place=pd.Index(groups["group"]).get_indexer(check["group"]) + apart)
    for at, (alpha, part) in enumerate(check.groupby("alpha")):
        place = part["place"]
        colour = _LEVEL_COLOURS[at % 4]
        errors = np.abs(part[["lower", "upper"]].to_numpy().T - part["coverage"].to_numpy())
        ax.axvline(
            1 - alpha, color=colour, linestyle="--", linewidth=1, label=f"{percent(1 - alpha)} nominal"
        )
        ax.errorbar(part["coverage"], place, xerr=errors, fmt="o", color=colour, markersize=5, linewidth=1.3)
    if (low := check[check["low"]]).size:
        ax.plot(low["coverage"], low["place"], "D", color=VERMILION, zorder=3, label="Too low to be chance")
    labels = [f"{group} (n = {n:,})" for group, n in zip(groups["group"], groups["n"], strict=True)]
    ax.set_yticks(range(len(groups)), labels, parse_math=False)
    ax.set_ylim(len(groups) - 0.5, -0.5)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    label_axes(ax, "Coverage, with its confidence interval", name)
    add_legend(ax)
    return ax


def _extent(points: Floats) -> Floats:
    """Corners with a margin around the finite points."""
    points = points[np.isfinite(points).all(axis=1)]
    box = (
        np.array([points.min(axis=0), points.max(axis=0)]) if len(points) else np.zeros((2, points.shape[1]))
    )
    sides = box[1] - box[0]
    return box + np.outer([-0.06, 0.06], np.where(sides > 0, sides, np.abs(box[0]) + 1))


def _shaded(frame: pd.DataFrame, noun: str) -> list[tuple[Any, dict[str, Any]]]:
    """Each level's rows and how to fill them, the widest first and palest."""
    groups = list(frame.groupby("alpha"))
    strengths = np.linspace(0.2, 0.6, len(groups)) if len(groups) > 1 else [0.3]
    return [
        (group, {"facecolor": tint(BLUE, strength), "label": f"{percent(1 - group[0])} {noun}"})
        for group, strength in zip(groups, strengths, strict=True)
    ]


def _limits(y: Floats, ends: pd.DataFrame) -> tuple[float, float]:
    """Room for the typical set and all but far strays. An unbounded end runs to the edge."""
    edges = ends[["lower", "upper"]].to_numpy().ravel()
    edges = edges[np.isfinite(edges)]
    bulk = [
        [np.quantile(part, 0.1, method="lower"), np.quantile(part, 0.9, method="higher")]
        for part in (y, edges)
        if len(part)
    ]
    corners = np.array([[np.min(bulk)], [np.max(bulk)]])
    low, high = window(corners, y[:, None], edges[:, None], 0.04)[:, 0]
    margin = 0 if high - low > 1e-12 * abs(high) else 0.04 * abs(high)  # a constant, but for round-off
    return low - margin, high + margin


def _mark_strays(ax: Any, x: Floats, y: Floats) -> None:
    if len(x):
        label = f"{len(x):,} row{'s' * (len(x) > 1)} beyond the axes"
        ax.plot(x, y, "D", color="black", markerfacecolor="white", markersize=5, clip_on=False, label=label)


def _dot(count: int) -> float:
    return float(np.clip(250 / count**0.5, 3, 20))
