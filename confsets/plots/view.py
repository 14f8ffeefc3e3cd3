"""Which stretch of each axis to show, so that one far point does not squeeze the rest into a dot."""

import numpy as np

from confsets.core.arrays import Floats

# In widths of the rows' middle 80%: how far beyond it a lone point, and a set's edge, are still shown.
_POINT_REACH = 4
_EDGE_REACH = 30


def window(rows: Floats, points: Floats, edges: Floats, padding: float) -> Floats:
    """(2, d) corners around the bulk of `rows`, and those `points` and set `edges` that are near it."""
    low = np.quantile(rows, 0.1, axis=0, method="higher")
    high = np.quantile(rows, 0.9, axis=0, method="lower")
    low, high = np.minimum(low, high), np.maximum(low, high)
    width = np.where(high > low, high - low, np.ptp(np.vstack([rows, edges[np.isfinite(edges).all(1)]]), 0))
    width = np.where(width > 0, width, np.maximum(np.abs(low), 1) / 10)

    def near(candidates: Floats, reach: float) -> Floats:
        return candidates[(np.maximum(low - candidates, candidates - high) <= reach * width).all(axis=1)]

    shown = np.vstack([low, high, near(points, _POINT_REACH), near(edges, _EDGE_REACH)])
    low = shown.min(axis=0)
    high = shown.max(axis=0)
    margin = padding * np.maximum(high - low, width)
    return np.stack([low - margin, high + margin])
