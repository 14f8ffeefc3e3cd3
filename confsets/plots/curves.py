"""Typical and outlying curves."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.wording import percent
from confsets.plots.style import BLUE, GREEN, VERMILION, add_legend, axes_for, label_axes, tint
from confsets.plots.view import window

_TYPICAL = 200
_OUTLYING = 30
_NEW = 50


class Group(NamedTuple):
    """Curves of one kind, of which only the first `most` are drawn."""

    members: Floats
    most: int

    @property
    def drawn(self) -> Floats:
        return self.members[: self.most]


@dataclass(frozen=True, eq=False)
class Curves:
    """`typical` marks the curves in each level's set, widest first; `inside` judges `new` by the widest."""

    rows: Floats
    columns: pd.Index
    standing: Ints
    typical: dict[float, Bools]
    new: Floats
    inside: Bools

    @property
    def strangest_first(self) -> Ints:
        return self.standing.argsort(kind="stable")

    def sample(self, among: Bools) -> Group:
        return Group(np.random.default_rng(0).permutation(self.rows[among]), _TYPICAL)

    def groups(self) -> dict[str, Group]:
        """The curves by where they stand to the widest set."""
        held = self.typical[min(self.typical)]
        order = self.strangest_first
        return {
            "Typical": self.sample(held),
            "Outlying": Group(self.rows[order[~held[order]]], _OUTLYING),
            "New, in the set": Group(self.new[self.inside], _NEW),
            "New, outside": Group(self.new[~self.inside], _NEW),
        }


def plot_curves(curves: Curves, ax: Any) -> Any:
    rows = curves.rows
    columns = curves.columns
    new = curves.new
    ax = axes_for(ax, 4.8)
    x = _places(columns, ax)

    def draw(name: str, group: Group, **style: Any) -> None:
        if size := len(group.members):
            count = f"{size:,}" + (f", {group.most} drawn" if size > group.most else "")
            lines = np.stack(np.broadcast_arrays(x, group.drawn), axis=-1)
            ax.add_collection(LineCollection(list(lines), label=f"{name} ({count})", **style))

    masks = list(curves.typical.values())
    for at, (alpha, mask) in enumerate(curves.typical.items()):
        own = curves.sample(mask & ~masks[at + 1] if at + 1 < len(masks) else mask)
        name = f"{'Also in' if at + 1 < len(masks) else 'Typical: in'} the {percent(1 - alpha)} set"
        colour = tint(BLUE, 0.3 + 0.45 * (at + 1) / len(masks))
        draw(name, own, color=colour, linewidth=0.7, alpha=0.6, zorder=2 + at / len(masks))
    _, outlying, accepted, rejected = curves.groups().items()
    draw(*outlying, color=VERMILION, linewidth=0.9, zorder=1.5)
    ax.plot(x, rows[curves.strangest_first[-1]], color="black", linewidth=1.8, label="Most typical", zorder=3)
    draw(*accepted, color=GREEN, linewidth=1.6, zorder=4)
    draw(*rejected, color="black", linewidth=1.4, linestyle="--", zorder=4)
    ax.margins(x=0)
    ax.autoscale_view()
    # One wild reading would flatten every curve, so it runs off the axes.
    extremes = np.concatenate([rows.min(axis=1), rows.max(axis=1)])[:, None]
    ax.set_ylim(*window(extremes, np.vstack([extremes, new.reshape(-1, 1)]), extremes[:0], 0.05)[:, 0])
    label_axes(ax, "Column" if columns.name is None else str(columns.name), "Value")
    add_legend(ax)
    return ax


def _places(columns: pd.Index, ax: Any) -> Floats:
    """Columns named by rising numbers sit at those numbers; any others are evenly spaced."""
    numbers = pd.to_numeric(pd.Series(map(str, columns)), errors="coerce").to_numpy(float)
    if np.isfinite(numbers).all() and (np.diff(numbers) > 0).all():
        return numbers
    ticks = np.array(MaxNLocator(6, integer=True).tick_values(0, len(columns) - 1), int)
    ticks = ticks[(ticks >= 0) & (ticks < len(columns))]
    ax.set_xticks(ticks, [str(name) for name in columns[ticks]], parse_math=False)
    return np.arange(len(columns), dtype=float)
