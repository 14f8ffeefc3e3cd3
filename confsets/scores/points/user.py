"""Scores that the user supplies: a function of the augmented sample, or a model fitted to the pilot."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from confsets.conformal.split import half_pilot
from confsets.core.arrays import Floats
from confsets.core.inputs import one_number_each, position
from confsets.core.record import saved
from confsets.geometry.opaque import Opaque, Refitted
from confsets.scores.symmetry import check_symmetric

# The cells of the augmented samples that are built at a time.
_BATCH_CELLS = 100_000
# A fitted function is tried on so many pilot rows, and the first two are scored again with every batch.
_TRIED_ROWS = 8
_WITNESSES = 2


def checked_scores(function: Callable[[Floats], Any], points: Floats) -> Floats:
    """Call a user's function on its own copy of the points, and insist on one number for each."""
    if len(points) == 0:
        return np.empty(0)
    return _checked(function(points.copy()), points)


def _checked(answer: Any, points: Floats) -> Floats:
    demand = f"score: the function must return one number for each of the {len(points)} rows it is given"
    scores = one_number_each(answer, len(points), demand)
    if np.isnan(scores).any():
        row = int(np.isnan(scores).argmax())
        raise ValueError(
            f"score: the function returned NaN for its row {position(row)}, {points[row].tolist()}"
        )
    return scores


def _detached(function: Callable[[Floats], Any]) -> Callable[[Floats], Any]:
    """A method of a scikit-learn model as that of a copy, since its owner may fit the model again."""
    owner = getattr(function, "__self__", None)
    return deepcopy(function) if hasattr(owner, "get_params") else function


@saved("point_function")
@dataclass(frozen=True)
class PointFunction:
    """A function that takes an augmented sample, and gives each of its rows a score."""

    function: Callable[[Floats], Any]

    calls_user: ClassVar[bool] = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "function", _detached(self.function))

    def pilot_size(self, n: int, d: int, spare: int) -> int:
        return 0

    def _scores(self, points: Floats) -> Floats:
        return checked_scores(self.function, points)

    def _augmented(self, rows: Floats, new: Floats) -> Floats:
        """A row for each new point: the scores of the rows and then of that point, in their joint sample."""
        table = np.empty((len(new), len(rows) + 1))
        size = max(1, _BATCH_CELLS // rows.size)
        # A function that lives in R takes many samples in one crossing.
        on_each = getattr(self.function, "on_each_sample", partial(map, self.function))
        for start in range(0, len(new), size):
            points = new[start : start + size, None]
            samples = np.concatenate([np.broadcast_to(rows, (len(points), *rows.shape)), points], axis=1)
            for at, answer in enumerate(on_each(samples.copy())):
                table[start + at] = _checked(answer, samples[at])
        return table

    def fit(self, pilot: Floats, n: int, seed: int) -> "PointFunction":
        return self

    def ranker(self, rows: Floats, n_pilot: int) -> Refitted:
        trial_candidate = rows[0] / 4 + rows[-1] * 0.75
        check_symmetric(self._scores, np.vstack([rows, trial_candidate]))
        return Refitted(
            lambda new: self._augmented(rows, new), rows, description="your function, for each candidate"
        )

    def scorer(self, rows: Floats) -> Opaque:
        description = f"your function, on {len(rows):,} pilot rows and each point in turn"
        scores = self.ranker(rows, 0).candidate_scores
        return Opaque(rows, scores, lambda: self._scores(rows), description=description)


@saved("fitted")
@dataclass(frozen=True)
class UserFitted:
    """A function that takes the pilot, and returns a function that scores points."""

    fit_function: Callable[[Floats], Callable[[Floats], Any]]

    calls_user: ClassVar[bool] = True

    def pilot_size(self, n: int, d: int, spare: int) -> int:
        return half_pilot(n, spare)

    def fit(self, pilot: Floats, n: int, seed: int) -> "UserFitted":
        return self

    def ranker(self, rows: Floats, n_pilot: int) -> None:
        return None

    def scorer(self, rows: Floats) -> Opaque:
        function = self.fit_function(rows.copy())
        if not callable(function):
            raise ValueError(
                f"score: fit(pilot) must return a function of points, not {type(function).__name__}"
            )
        function = _detached(function)
        witnesses = rows[:_WITNESSES]
        tried = checked_scores(function, rows[:_TRIED_ROWS])
        sizes = np.abs(tried[np.isfinite(tried)])
        slack = 1e-6 * np.median(sizes) if len(sizes) else 0.0

        def as_at_first(witness_scores: Floats) -> bool:
            # The tolerance allows for a model that works in single precision.
            return np.allclose(tried[:_WITNESSES], witness_scores, rtol=1e-4, atol=slack)

        # Standardising within the batch, say, would score the data and the candidates by different rules.
        if not as_at_first(checked_scores(function, witnesses)):
            raise ValueError("score: the fitted function must give a point the same score in any batch")

        def scores(points: Floats) -> Floats:
            found = checked_scores(function, np.vstack([points, witnesses]))
            if not as_at_first(found[len(points) :]):
                raise ValueError(
                    "score: the fitted function no longer gives the pilot's rows the scores that it did. It "
                    "must give a point the same score in any batch, and must not share a model that is "
                    "fitted again later; make a new model inside fit(pilot)"
                )
            return found[: len(points)]

        return Opaque(
            rows, scores, lambda: scores(rows), description=f"your model, on {len(rows):,} pilot rows"
        )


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
