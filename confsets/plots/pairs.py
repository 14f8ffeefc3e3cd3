"""A set of three or more columns, as a panel for each pair."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.ticker import MaxNLocator

from confsets.plots.scene import PAIRS_CAPTION, Scene, pair_windows, plot_scene


def plot_pairs(scenes: Mapping[tuple[int, int], Scene]) -> Any:
    """The lower triangle of a scatterplot matrix, from scenes keyed by (across, up) column."""
    side = max(up for _, up in scenes)
    inches = min(2.6 * side, 14) + 0.8
    figure, axes = pyplot.subplots(side, side, figsize=(inches, inches + 0.3), layout="constrained")
    limits = pair_windows(scenes)
    entries: dict[str, Any] = {}
    for (across, up), scene in scenes.items():
        ax = plot_scene(scene, axes[up - 1, across], limits[:, [across, up]])
        ax.get_legend().remove()
        entries |= {text: handle for handle, text in zip(*ax.get_legend_handles_labels(), strict=True)}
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
