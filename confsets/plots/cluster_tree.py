"""A set's components across levels, each drawn on top of the one that holds it."""

from typing import Any

import numpy as np
import pandas as pd

from confsets.plots.style import PALETTE, axes_for, label_axes, tint


def plot_cluster_tree(tree: pd.DataFrame, ax: Any) -> Any:
    ax = axes_for(ax)
    alphas = tree["alpha"].unique()
    whole = max(tree.groupby("alpha")["size"].sum().to_numpy().max(initial=0), 1)
    # The left end, width and colour of each bar on the level below; -1 is the ground.
    below = {-1: (0.0, float(whole), -1)}
    colours = 0
    for height, (_, level) in enumerate(tree.groupby("alpha", sort=False)):
        bars = {}
        for parent, children in level.groupby("parent"):
            left, width, colour = below.get(parent, (0.0, float(whole), -1))
            gap = (width - children["size"].sum()) / len(children)
            lefts = left + gap / 2 + np.append(0, np.cumsum(children["size"] + gap)[:-1])
            for start, component, size in zip(lefts, children["component"], children["size"], strict=True):
                # A branch keeps its colour until it divides in earnest.
                inherits = colour >= 0 and size > 0.9 * children["size"].sum()
                bars[component] = (start, size, colour if inherits else colours)
                colours += not inherits
        left_ends, sizes, shades = zip(*bars.values(), strict=True)
        edges = [PALETTE[shade % (len(PALETTE) - 1)] for shade in shades]
        ax.barh(height, sizes, 0.92, left_ends, color=[tint(edge, 0.45) for edge in edges], edgecolor=edges)
        for component, (start, size, _) in bars.items():
            if size > 0.04 * whole and len(alphas) <= 20:
                ax.text(start + size / 2, height, str(component), ha="center", va="center", fontsize="small")
        below = bars
    shown = np.arange(len(alphas))[:: 1 + len(alphas) // 13]
    ax.set_yticks(shown, [f"{alpha:.4g}" for alpha in alphas[shown]])
    ax.set_xlim(-0.01 * whole, 1.01 * whole)
    label_axes(ax, "Rows (a bar's width is its component's size)", "alpha")
    ax.set_title("Each component lies within the one below it", loc="left", fontsize="medium")
    return ax
