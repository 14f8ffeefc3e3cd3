"""How much of a batch each false discovery rate would select."""

from typing import Any

import pandas as pd
from matplotlib import pyplot
from matplotlib.ticker import PercentFormatter

from confsets.plots.style import BLUE, VERMILION


def plot_selection(curve: pd.DataFrame, fdr: float, ax: Any = None) -> Any:
    """The share selected against the rate allowed; and, if known, the share of those that are wrong."""
    ax = ax or pyplot.subplots(layout="constrained")[1]
    rates = curve["fdr"]
    ax.step(rates, curve["selection_rate"], where="post", color=BLUE, label="Rows selected")
    if curve["error_rate"].notna().any():
        ax.step(rates, curve["error_rate"], where="post", color=VERMILION, label="Wrong among those")
        ax.plot(rates, rates, color=VERMILION, linestyle=":", linewidth=0.8, label="Allowed on average")
    ax.axvline(fdr, color="0.3", linestyle="--", linewidth=0.8, label=f"fdr = {fdr:g}")
    ax.set(xlim=(0, rates.max()), ylim=(0, 1.02), xlabel="False discovery rate allowed", ylabel="Share")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.legend(loc="best")
    return ax
