"""Several sets in one figure: groups, in colour or in a panel each, and a panel for each pair of columns."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, PathPatch
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from confsets.core.wording import percent
from confsets.plots.scene import PAIRS_CAPTION, Scene, pair_windows, plot_scene
from confsets.plots.sets import outline_of, plot_support
from confsets.plots.style import MARKERS, PALETTE, add_legend, axes_for, dot_style, label_axes, take_legend

# More groups than this cannot be told apart by colour, or read in panels.
MOST_COLOURS = len(MARKERS)
MOST_PANELS = 24
_MOST_DOTS = 3000


def plot_groups(scenes: Mapping[str, Scene], name: str, ax: Any, panels: bool) -> Any:
    windows = np.array([scene.window(0.15) for scene in scenes.values()])
    box = np.stack([windows[:, 0].min(axis=0), windows[:, 1].max(axis=0)])
    if panels:
        return _in_panels(scenes, name, box)
    ax = axes_for(ax, 5.6 if box.shape[1] == 2 else 1.8 + 0.5 * len(scenes))
    (_in_plane if box.shape[1] == 2 else _on_lines)(scenes, name, box, ax)
    return ax


def _in_panels(scenes: Mapping[str, Scene], name: str, box: np.ndarray) -> Any:
    across = len(scenes) if len(scenes) <= 3 else math.ceil(math.sqrt(len(scenes)))
    down = math.ceil(len(scenes) / across)
    figure: Any = pyplot.figure(figsize=(max(3.1 * across, 5), 2.8 * down + 0.6), layout="constrained")
    axes = []
    entries: dict[str, Any] = {}
    for at, (label, scene) in enumerate(scenes.items()):
        axes.append(ax := plot_scene(scene, figure.add_subplot(down, across, at + 1)))
        ax.set(**dict(zip(("xlim", "ylim"), box.T, strict=False)))
        ax.set_title(f"{name} = {label}", parse_math=False, fontsize="medium")
        entries |= take_legend(ax)
    figure.legend(entries.values(), entries, loc="outside lower center", ncols=3, frameon=False)
    return np.array(axes)


def _in_plane(scenes: Mapping[str, Scene], name: str, box: np.ndarray, ax: Any) -> None:
    handles = []
    style = dot_style(sum(len(_some(scene.rows)) for scene in scenes.values()))
    for (label, scene), colour, marker in zip(scenes.items(), PALETTE, MARKERS, strict=False):
        for pieces in scene.pieces(box):
            path = outline_of(pieces)
            # The fill goes under every group's rows, and the outline over them.
            ax.add_artist(PathPatch(path, facecolor=(colour, 0.16), linewidth=0, zorder=1))
            halo = [withStroke(linewidth=2.6, foreground="white")]
            ax.add_artist(PathPatch(path, fill=False, edgecolor=colour, path_effects=halo, zorder=3))
        ax.plot(*_some(scene.rows).clip(*box).T, marker, color=colour, **style)
        dots = Line2D([], [], marker=marker, color=colour, linestyle="none", markersize=4)
        handles.append(
            (Patch(facecolor=(colour, 0.16), edgecolor=colour), dots, label + scene.remark(scene.shapes[0]))
        )
        _mark_new(ax, scene.new.clip(*box), scene.inside, colour)
    plot_support(ax, scene.support)
    ax.set(xlim=box[:, 0], ylim=box[:, 1])
    label_axes(ax, *(scene.names or ["First column", "Second column"]))
    keys = [handle[:2] for handle in handles] + ax.get_legend_handles_labels()[0][:2]
    texts = [handle[2] for handle in handles] + ax.get_legend_handles_labels()[1][:2]
    add_legend(ax, handles=keys, labels=texts, title=f"{_levels(scene)} for each {name}")


def _on_lines(scenes: Mapping[str, Scene], name: str, box: np.ndarray, ax: Any) -> None:
    """A line for each group, as in a forest plot."""
    for at, scene in enumerate(scenes.values()):
        colour = PALETTE[at if len(scenes) <= MOST_COLOURS else 0]
        for pieces in scene.pieces(box):
            ends = pieces.clip(*box[:, 0])
            ax.barh(at, np.diff(ends)[:, 0], 0.6, ends[:, 0], facecolor=(colour, 0.25), edgecolor=colour)
        rows = _some(scene.rows).clip(*box)[:, 0]
        ax.plot(rows, np.full(len(rows), at), "|", color="0.2", alpha=0.6)
        _mark_new(ax, np.insert(scene.new.clip(*box), 1, at, axis=1), scene.inside, colour)
    ax.set_yticks(
        range(len(scenes)), [k + v.remark(v.shapes[0]) for k, v in scenes.items()], parse_math=False
    )
    ax.set(xlim=box[:, 0], ylim=(len(scenes) - 0.4, -0.6))
    label_axes(ax, (scene.names or ["Value"])[0], name)
    ax.set_title(f"{_levels(scene)} for each {name}", loc="left", parse_math=False, fontsize="medium")
    if ax.get_legend_handles_labels()[0]:
        add_legend(ax)


def _mark_new(ax: Any, points: np.ndarray, inside: np.ndarray, colour: str) -> None:
    size = 2 * dot_style(10 * len(points))["markersize"]
    for which, word, marker in ((inside, "in", "P"), (~inside, "outside", "X")):
        if which.any():
            text = f"New, {word} its group's set"
            if text not in ax.get_legend_handles_labels()[1]:
                ax.plot([], [], marker, mfc="white", mec="black", ms=9, label=text)
            ax.plot(
                *points[which].T, marker, mfc=colour, mec="black", mew=0.6, ms=size, zorder=4, clip_on=False
            )


def _some(rows: np.ndarray) -> np.ndarray:
    return rows[:: max(math.ceil(len(rows) / _MOST_DOTS), 1)]


def _levels(scene: Scene) -> str:
    return f"{', '.join(percent(1 - level) for level in scene.levels)} set{'s' * (len(scene.levels) > 1)}"


def plot_pairs(scenes: Mapping[tuple[int, int], Scene]) -> Any:
    """The lower triangle of a scatterplot matrix, from scenes keyed by (across, up) column."""
    side = max(up for _, up in scenes)
    inches = min(2.6 * side, 14) + 0.8
    figure, axes = pyplot.subplots(side, side, figsize=(inches, inches + 0.3), layout="constrained")
    limits = pair_windows(scenes)
    entries: dict[str, Any] = {}
    for (across, up), scene in scenes.items():
        ax = plot_scene(scene, axes[up - 1, across], limits[:, [across, up]])
        entries |= take_legend(ax)
        for axis, outer in ((ax.xaxis, up == side), (ax.yaxis, across == 0)):
            axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
            if not outer:
                axis.set(label_text="", ticklabels=[])
    for ax in axes[np.triu_indices(side, 1)]:
        ax.set_axis_off()
    # The empty corner holds the legend.
    axes[0, -1].legend(
        entries.values(), entries, loc="upper right", frameon=False, fontsize="small"
    ).set_in_layout(False)
    figure.suptitle(PAIRS_CAPTION, fontsize="medium")
    return axes
