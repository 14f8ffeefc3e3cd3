"""Sets on the line and in the plane. Each call adds to what the axes already show."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator

from confsets.core.arrays import Bools, Floats
from confsets.geometry.field import within
from confsets.plots.style import (
    BLUE,
    GREEN,
    ORANGE,
    PURPLE,
    VERMILION,
    add_legend,
    dot_style,
    label_axes,
    tint,
)

# Artists carry these ids, by which a later call finds what is there.
_SET = "confsets-set"
_ORACLE = "confsets-oracle"
_LANE = "confsets-lane"
_COLOURS = (BLUE, PURPLE, ORANGE, GREEN)
_DASHES = ((0, (5, 2)), (0, (1, 1.2)), (0, (6, 1.5, 1, 1.5)), (0, (2.5, 2.5)))
_MOST_DOTS = 20_000


@dataclass(frozen=True, eq=False)
class Layer:
    """One level's set: a row for each interval, or shapely polygons."""

    label: str
    pieces: Any


@dataclass(frozen=True, eq=False)
class Picture:
    layers: list[Layer]  # the widest set first
    window: Floats
    names: list[str] | None
    # The data; None for an oracle.
    rows: Floats | None
    new: Floats
    inside: Bools
    # What the new points are in or out of.
    judge: str


def window_on(ax: Any, window: Floats) -> Floats:
    """The window, widened to keep in view any set that is already drawn."""
    if not _drawn(ax, _SET, _ORACLE):
        return window
    shown = np.sort([ax.get_xlim(), ax.get_ylim()]).T[:, : window.shape[1]]
    return np.stack([np.minimum(window[0], shown[0]), np.maximum(window[1], shown[1])])


def plot_line(picture: Picture, curve: tuple[str, Floats, Floats], ax: Any) -> Any:
    """A density or p-value curve, over lanes for the data, the new points and each level's intervals."""
    height_name, x, heights = curve
    oracle = picture.rows is None
    first = not _drawn(ax, _SET, _ORACLE)
    colour = _colour(ax, picture)
    low, high = picture.window[:, 0]
    # A density cannot share an axis with p-values.
    comparable = first or ax.get_ylabel() == height_name
    top = (
        max(0 if first else ax.get_ylim()[1], 1.06 * heights[(x >= low) & (x <= high)].max() * comparable)
        or 1
    )
    style = {"color": colour, "linestyle": "--" if oracle else "-", "linewidth": 1.3}
    name = "True density" if oracle else "Fitted density" if height_name == "Density" else height_name
    drawn = (x, heights) if comparable else ([], [])
    ax.plot(*drawn, **style, label=name if comparable else None, gid=_ORACLE if oracle else _SET)

    def lane() -> float:
        return 0.03 + 0.042 * len(_drawn(ax, _LANE))

    def on_lane(points: Floats) -> Floats:
        return np.column_stack([points, np.full(len(points), lane())])

    along = ax.get_xaxis_transform()
    if picture.rows is not None:
        _plot_rows(
            ax,
            picture,
            on_lane,
            transform=along,
            marker="|",
            markersize=7,
            alpha=dot_style(len(picture.rows))["alpha"],
        )
        ax.plot([], [], gid=_LANE)
    for layer, strength in zip(picture.layers, _strengths(picture), strict=True):
        ends = layer.pieces.clip(low, high)
        shade = tint(colour, 0.25 + 0.75 * strength)
        seen = (layer.pieces[:, 1] >= low) & (layer.pieces[:, 0] <= high)
        bars = np.column_stack([ends[seen], np.full(seen.sum(), np.nan)]).ravel()
        level = np.full(len(bars), lane())
        look = {"color": shade, "transform": along}
        # The end marks keep an interval of no length visible.
        ax.plot(
            bars, level, **look, lw=5, solid_capstyle="butt", marker="|", ms=5, label=layer.label, gid=_LANE
        )
        for beyond, edge, arrow in ((layer.pieces < low, low, "<"), (layer.pieces > high, high, ">")):
            if beyond.any():
                ax.plot(edge, lane() - 0.042, arrow, **look, markersize=9, clip_on=False)
        if first:
            held = ((x[:, None] >= ends[seen, 0]) & (x[:, None] <= ends[seen, 1])).any(axis=1)
            ax.fill_between(x, heights, where=held, color=tint(colour, 0.5 * strength), linewidth=0)
    if len(picture.new):
        _plot_new(ax, picture, on_lane, transform=along)
        ax.plot([], [], gid=_LANE)

    ticks = np.array(MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(0, top))
    ax.set_yticks(ticks[ticks <= top])
    share = min(lane(), 0.9)
    ax.set(xlim=(low, high), ylim=(-top * share / (1 - share), top))
    if first:
        ax.axhline(0, color="0.6", linewidth=0.6, zorder=1)
    if first or picture.names:
        label_axes(ax, (picture.names or ["Value"])[0], height_name if first else ax.get_ylabel())
    add_legend(ax)
    return ax


def plot_plane(picture: Picture, ax: Any) -> Any:
    """The first set on the axes is filled; an oracle, and any later set, is outlined over it."""
    oracle = picture.rows is None
    first = not _drawn(ax, _SET, _ORACLE)
    filled = first or not (oracle or _drawn(ax, _SET))
    colour = _colour(ax, picture)
    for at, (layer, strength) in enumerate(zip(picture.layers, _strengths(picture), strict=True)):
        path = outline_of(layer.pieces)
        dashes = _DASHES[(at - (not oracle)) % len(_DASHES)] if oracle or (at and not filled) else "-"
        edge = {"edgecolor": colour, "linestyle": dashes, "linewidth": 1.4 if oracle or not filled else 0.9}
        fill = "none" if not filled else (0, 0, 0, 0.07) if oracle else tint(colour, 0.55 * strength)
        gid = _ORACLE if oracle else _SET if at == 0 else None
        # The outline goes over the data and the fill under it. add_patch would walk every vertex for limits.
        ax.add_artist(PathPatch(path, facecolor=fill, **edge, zorder=1, label=layer.label, gid=gid))
        ax.add_artist(PathPatch(path, fill=False, **edge, zorder=2.5 + 0.1 * oracle))
    if picture.rows is not None:
        _plot_rows(ax, picture, np.asarray, marker="o", **dot_style(len(picture.rows)))
    _plot_new(ax, picture, np.asarray)
    ax.set(xlim=picture.window[:, 0], ylim=picture.window[:, 1])
    if first or picture.names:
        label_axes(ax, *(picture.names or ["First column", "Second column"]))
    add_legend(ax)
    return ax


def plot_support(ax: Any, outline: Any) -> None:
    """The edge of the polygon that bounds a set, if there is one. A map's axes have one scale."""
    if outline is not None:
        path = outline_of(shapely.get_parts(outline))
        ax.add_artist(PathPatch(path, fill=False, edgecolor="0.5", linewidth=0.7, zorder=1.5))
        ax.set_aspect("equal")


def outline_of(polygons: Any) -> Path:
    """Holes run the opposite way round to shells, and so stay unpainted."""
    rings = shapely.get_rings(polygons)
    return Path.make_compound_path(*(Path(np.array(ring.coords), closed=True) for ring in rings))


def _drawn(ax: Any, *ids: str) -> list[Any]:
    return [artist for artist in ax.get_children() if artist.get_gid() in ids]


def _colour(ax: Any, picture: Picture) -> str:
    return "black" if picture.rows is None else _COLOURS[len(_drawn(ax, _SET)) % len(_COLOURS)]


def _strengths(picture: Picture) -> Floats:
    """Darker for the inner sets."""
    return np.linspace(0.3, 1, len(picture.layers)) if len(picture.layers) > 1 else np.array([0.5])


def _plot_rows(ax: Any, picture: Picture, place: Any, **style: Any) -> None:
    assert picture.rows is not None
    seen = within(picture.rows, picture.window)
    rows = picture.rows[seen]
    strays = picture.rows[~seen]
    label = "Data"
    if len(rows) > _MOST_DOTS:
        label = f"Data, {_MOST_DOTS:,} of {len(picture.rows):,} rows"
        rows = rows[np.random.default_rng(0).choice(len(rows), _MOST_DOTS, replace=False)]
    style |= {"linestyle": "none", "color": "0.2", "rasterized": len(rows) > 3000}
    _plot_once(ax, place(rows), label, **style)
    if len(strays):
        style |= {
            "marker": "D",
            "markersize": 5,
            "markerfacecolor": "white",
            "markeredgewidth": 1,
            "alpha": 1,
        }
        label = f"{len(strays):,} row{'s' * (len(strays) > 1)} beyond the axes"
        _plot_once(ax, place(strays[:_MOST_DOTS].clip(*picture.window)), label, **style, clip_on=False)


def _plot_once(ax: Any, points: Floats, label: str, **style: Any) -> None:
    """Two sets from one sample share its legend entry."""
    ax.plot(*points.T, label=None if label in ax.get_legend_handles_labels()[1] else label, **style)


def _plot_new(ax: Any, picture: Picture, place: Any, **style: Any) -> None:
    style |= {"linestyle": "none", "markeredgecolor": "white", "markeredgewidth": 0.6, "clip_on": False}
    size = 1.7 * dot_style(3 * len(picture.new))["markersize"]
    for which, word, colour, marker in (
        (picture.inside, "in", GREEN, "o"),
        (~picture.inside, "outside", VERMILION, "X"),
    ):
        points = picture.new[which]
        if len(points):
            strays = int((~within(points, picture.window)).sum())
            label = f"New, {word} the {picture.judge}" + f" ({strays:,} beyond the axes)" * (strays > 0)
            look = {"color": colour, "marker": marker, "markersize": size + (marker == "X"), "zorder": 4}
            ax.plot(*place(points.clip(*picture.window)).T, label=label, **look, **style)
