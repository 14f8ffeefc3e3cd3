"""A score that the user fits on pilot rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from confsets.conformal.split import half_pilot
from confsets.core.arrays import Floats
from confsets.core.record import saved
from confsets.scores.adapters import FixedRanks, Opaque, split_ranks
from confsets.scores.user_points import checked_scores


@saved("fitted")
@dataclass(frozen=True)
class UserFitted:
    fit_function: Callable[[Floats], Callable[[Floats], Any]]

    def pilot_size(self, n: int, d: int, spare: int) -> int:
        return half_pilot(n, spare)

    def fit(self, rows: Floats, n_pilot: int, seed: int) -> FixedRanks:
        return split_ranks(self.train(rows[:n_pilot], seed), rows[n_pilot:])

    def train(self, rows: Floats, seed: int) -> Opaque:
        function = self.fit_function(rows.copy())
        if not callable(function):
            raise ValueError(
                f"score: fit(pilot) must return a function of points, not {type(function).__name__}"
            )

        def scores(points: Floats) -> Floats:
            return checked_scores(function, points)

        # Standardising within the batch, say, would score the data and the candidates by different rules.
        few = rows[:8]
        if not np.allclose(
            scores(few)[:2], scores(few[:2]), rtol=1e-4, atol=1e-6 * np.abs(scores(few)).min()
        ):
            raise ValueError("score: the fitted function must give a point the same score in any batch")
        return Opaque(rows, scores, lambda: scores(rows))


def fitted(fit: Callable[[Floats], Callable[[Floats], Any]]) -> UserFitted:
    """Any model of the data as a score: it is fitted on half the rows, and ranks the other half.

    Parameters
    ----------
    fit : callable
        Takes the pilot, an (m, d) array, and returns a function that gives each row of an array a
        number, larger for stranger. That number may depend on nothing but its own row. A saved result
        calls `fit` again, so fix any seed that it uses.

    Examples
    --------
    >>> import numpy as np, confsets as cs
    >>> def around_median(pilot):
    ...     return lambda points: np.abs(points - np.median(pilot)).ravel()
    >>> s = cs.prediction_set(np.arange(40), score=cs.scores.fitted(around_median))
    >>> s.contains([20, 100]).tolist()
    [True, False]
    """
    if not callable(fit):
        raise ValueError(f"fitted() needs a function of the pilot rows, not {fit!r}")
    return UserFitted(fit)
