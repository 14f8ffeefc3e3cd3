"""Quality control: p-values in the order they came."""

from typing import Any

import numpy as np

from confsets.core.frames import as_frame
from confsets.core.inputs import position, read_table
from confsets.core.options import read_level
from confsets.plots.chart import Chart


def control_chart(pvalues: Any, *, alpha: float = 0.1, ax: Any = None) -> Any:
    """Draw p-values in order against alpha, and return the axes.

    A point at or below the line is a signal. While the process is in control, each point signals with
    probability at most alpha.

    Parameters
    ----------
    pvalues : vector or frame
        P-values, or a frame with a `p_value` column, as from `conformal_pvalues`. Rows that
        `detect_anomalies` flagged are ringed. A rising index of dates or numbers is the horizontal axis.
    alpha : float
        The control limit.
    ax : matplotlib axes, optional
        Where to draw. By default a new figure.

    Returns
    -------
    matplotlib axes

    Examples
    --------
    >>> import confsets as cs
    >>> ax = cs.control_chart(cs.conformal_pvalues(range(99), [50, 20, 140, 70]), alpha=0.01)
    >>> ax.get_title(loc="left")
    '1 of 4 signal; in control, at most 0.04 would on average'
    """
    from confsets.plots.control import plot_control

    return plot_control(read_chart(pvalues, alpha), ax)


def read_chart(pvalues: Any, alpha: float) -> Chart:
    level, frame = read_level(alpha), as_frame(pvalues, "pvalues")
    if "p_value" not in frame and frame.shape[1] != 1:
        raise ValueError(
            f"pvalues must be a vector or have a 'p_value' column; it has {frame.columns.tolist()}"
        )
    values = read_table(frame[["p_value"]] if "p_value" in frame else frame, "pvalues").values[:, 0]
    wrong = (values < 0) | (values > 1)
    if wrong.any():
        row = int(wrong.argmax())
        raise ValueError(f"pvalues: row {position(row)} is {values[row]:g}, not between 0 and 1")
    flagged = (
        frame["anomaly"].to_numpy(bool, na_value=False) if "anomaly" in frame else np.zeros(len(values), bool)
    )
    return Chart(frame.index, values, flagged, float(level))
