"""Control charts, forecast intervals and the evidence of drift."""

from typing import Any

import numpy as np
from matplotlib.dates import ConciseDateFormatter
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter

from confsets.plots.style import BLUE, VERMILION, add_legend, axes_for, label_axes, tint
from confsets.plots.timeline import Band, Timeline

# Beyond this many rows, marks are small and a vector file holds the drawing as an image.
_MANY_ROWS = 500
_SHAPES: dict[str, dict[str, Any]] = {
    "dot": {"marker": "o", "color": BLUE},
    "up": {"marker": "^", "color": VERMILION},
    "down": {"marker": "v", "color": VERMILION},
    "diamond": {"marker": "D", "color": VERMILION},
    "ring": {"marker": "o", "mfc": "none", "mec": "black", "markersize": 9, "markeredgewidth": 1},
}


def plot_timeline(scene: Timeline, ax: Any) -> Any:
    ax = axes_for(ax)
    x = scene.x
    many = len(x) > _MANY_ROWS
    y = scene.y.clip(*scene.view)
    _draw_bands(ax, x, scene.bands, scene.view)
    if scene.line:
        look = {
            "linewidth": 0.3 if many and scene.bands else 1.2,
            "marker": "o" if len(x) == 1 else "",
            "rasterized": many,
        }
        ax.plot(x, y, color="black" if scene.bands else BLUE, label=scene.line, **look)
    elif not many:
        ax.plot(x, y, color=BLUE, linewidth=0.6, alpha=0.4)
    for marks in scene.marks:
        size = (2 if many else 4) * (1.6 if marks.shape in ("up", "down") else 1)
        look = {"linestyle": "", "markersize": size, "markeredgewidth": 0, "rasterized": many}
        look |= _SHAPES[marks.shape]
        ax.plot(x[marks.rows], y[marks.rows], label=marks.label, clip_on=not marks.rows.any(), **look)
    for label, height in scene.limits.items():
        ax.axhline(height, color=VERMILION, linestyle="--", linewidth=1, label=label)
    for (label, row), style in zip(scene.events.items(), (":", "-."), strict=False):
        ax.axvline(x[row], color="black", linestyle=style, linewidth=1, label=label)
    if scene.log:
        ax.set_yscale("log")
        plain = FuncFormatter(lambda value, _: f"{value:g}")
        ax.yaxis.set(major_formatter=plain, minor_formatter=NullFormatter())
    ax.set_ylim(scene.view)
    if x.dtype.kind == "M":
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    elif x.dtype.kind in "iu":
        ax.xaxis.set_major_locator(MaxNLocator(8, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    label_axes(ax, scene.x_label, scene.y_label)
    ax.set_title(scene.title, loc="left", fontsize="medium", parse_math=False)
    add_legend(ax)
    for text in ax.get_legend().get_texts():
        text.set_parse_math(False)
    return ax


def _draw_bands(ax: Any, x: np.ndarray, bands: list[Band], view: tuple[float, float]) -> None:
    labels = list(dict.fromkeys(band.label for band in bands))
    shades = dict(zip(labels, np.linspace(0.25, 0.6, len(labels)), strict=True))
    for band in bands:
        colour = tint(BLUE, shades[band.label])
        lower = band.lower.clip(*view)
        upper = band.upper.clip(*view)
        # The edge shows an interval that has no neighbour, as when there is one row.
        look = {"color": colour, "linewidth": 6 if len(x) == 1 else 0, "rasterized": len(x) > _MANY_ROWS}
        ax.fill_between(x, lower, upper, label=band.label if band.label in labels else None, **look)
        labels = [label for label in labels if label != band.label]
