"""The drift martingale."""

from typing import Any

import pandas as pd
from matplotlib import pyplot

from confsets.plots.style import BLUE, VERMILION


def plot_martingale(steps: pd.DataFrame, alpha: float, alarm_at: int | None, ax: Any = None) -> Any:
    ax = ax or pyplot.subplots(figsize=(6.4, 3.8), layout="constrained")[1]
    # Far above the threshold the size says nothing more, and would flatten the rest.
    ceiling = 1e6 / alpha
    name = f"Martingale, drawn up to {ceiling:.0e}" if steps["martingale"].max() > ceiling else "Martingale"
    ax.plot(steps["t"], steps["martingale"].clip(upper=ceiling), color=BLUE, label=name)
    ax.axhline(1 / alpha, color=VERMILION, linestyle="--", label=f"Alarm level, 1 / alpha = {1 / alpha:g}")
    if alarm_at is not None and (steps["t"] <= alarm_at).any():
        ax.axvline(alarm_at, color="black", linestyle=":", label=f"Alarm at t = {alarm_at:,}")
    ax.set(yscale="log", xlabel="Row t", ylabel="Evidence of drift")
    ax.set_ylim(top=max(10 / alpha, ax.get_ylim()[1]))
    ax.margins(x=0)
    ax.legend(loc="upper left")
    return ax
