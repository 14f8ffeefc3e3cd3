"""Which columns bear on a response, by any smooth curve."""

import numpy as np
import pandas as pd

from confsets.core.arrays import Floats, Ints
from confsets.regression.model.columns import is_numeric

# With this many rows, a column that explains 1% of the variance stands out from noise.
_ENOUGH_ROWS = 2000
_COSINES = 4


def most_relevant(X: Floats, y: Floats, count: int) -> Ints:
    """The ascending positions of the `count` columns that explain the most of y's ranks, each by itself.

    With u a column's ranks between 0 and 1, that is the sum of the squared correlations with cos(k pi u).
    """
    if X.shape[1] <= count:
        return np.arange(X.shape[1])
    rows = pd.DataFrame(np.column_stack([X[:_ENOUGH_ROWS], y[:_ENOUGH_ROWS]]))
    ranks = (rows.rank().to_numpy() - 0.5) / len(rows)
    explained = np.zeros(X.shape[1])
    for k in range(1, _COSINES + 1):
        waves = np.cos(k * np.pi * ranks[:, :-1])
        waves -= waves.mean(axis=0)
        squares = ((ranks[:, -1] - 0.5) @ waves) ** 2 / (np.square(waves).sum(axis=0) + 1e-9)
        # All the cosines of a two-valued column are alike, so only its first counts.
        explained += squares * (k == 1 or is_numeric(X[:_ENOUGH_ROWS]))
    return np.sort(np.argsort(-explained.round(9), kind="stable")[:count])
