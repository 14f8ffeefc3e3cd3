"""What plots share: Okabe and Ito's colour-blind-safe palette, and labels that show users' text as it is."""

from typing import Any

from matplotlib import pyplot
from matplotlib.colors import to_rgb

BLUE = "#0072B2"
VERMILION = "#D55E00"
GREEN = "#009E73"
PURPLE = "#CC79A7"
ORANGE = "#E69F00"
SKY = "#56B4E9"
PALETTE = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, "black")
MARKERS = ("o", "s", "^", "D", "v", "P")


def axes_for(ax: Any, height: float = 4.2) -> Any:
    """The caller's axes, or those of a new figure."""
    if ax is None:
        return pyplot.subplots(figsize=(6.4, height), layout="constrained")[1]
    if not isinstance(ax, pyplot.Axes):
        raise ValueError(f"ax must be one matplotlib axes, not {type(ax).__name__}; pass points as new=")
    return ax


def tint(colour: str, strength: float) -> tuple[float, ...]:
    """An opaque mix of the colour with white."""
    return tuple(1 - strength * (1 - channel) for channel in to_rgb(colour))


def dot_style(rows: int) -> dict[str, float]:
    """Markers for so many rows in one plot: the more there are, the smaller and fainter. Chosen by eye."""
    size = min(max(11 / (1 + rows) ** 0.22, 1.4), 4.0)
    opacity = min(max(2.2 / (1 + rows) ** 0.2, 0.35), 0.8)
    return {"markersize": size, "markeredgewidth": 0, "alpha": opacity}


def label_axes(ax: Any, x: str, y: str) -> None:
    ax.set_xlabel(x, parse_math=False)
    ax.set_ylabel(y, parse_math=False)


def add_legend(ax: Any, **entries: Any) -> None:
    """One entry for everything labelled on the axes: below them if the figure will make room, else inside."""
    below = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "borderaxespad": 4.4, "frameon": False}
    wide = ax.get_position().width * ax.figure.bbox.width > 4.5 * ax.figure.dpi
    roomy = ax.figure.figure.get_layout_engine() is not None
    place = below | {"ncols": 1 + wide} if roomy else {"loc": "best"}
    legend = ax.legend(fontsize="small", **place, **entries)
    for text in (legend.get_title(), *legend.get_texts()):
        text.set_parse_math(False)


def take_legend(ax: Any) -> dict[str, Any]:
    """Remove a panel's legend, and return its entries for one that all the panels share."""
    ax.get_legend().remove()
    return {text: handle for handle, text in zip(*ax.get_legend_handles_labels(), strict=True)}
