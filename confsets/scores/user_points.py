"""A user's function of the augmented sample as a score for points."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from confsets.core.arrays import Floats
from confsets.core.inputs import position
from confsets.core.record import saved
from confsets.scores.adapters import Opaque, Refitted
from confsets.scores.symmetry import check_symmetric

_BATCH_CELLS = 100_000


def checked_scores(function: Callable[[Floats], Any], points: Floats) -> Floats:
    """Call a user's function on its own copy of the points, and insist on one number for each."""
    if len(points) == 0:
        return np.empty(0)
    return _checked(function(points.copy()), points)


def _checked(answer: Any, points: Floats) -> Floats:
    scores = np.asarray(answer)
    if scores.dtype.kind not in "biuf" or scores.size != len(points) or np.squeeze(scores).ndim > 1:
        raise ValueError(
            f"score: the function must return one number for each of the {len(points)} rows it is given, "
            f"but returned {type(answer).__name__} of shape {scores.shape} and type {scores.dtype}"
        )
    scores = scores.astype(float).ravel()
    if np.isnan(scores).any():
        row = int(np.isnan(scores).argmax())
        raise ValueError(
            f"score: the function returned NaN for its row {position(row)}, {points[row].tolist()}"
        )
    return scores


@saved("point_function")
@dataclass(frozen=True)
class PointFunction:
    function: Callable[[Floats], Any]

    def pilot_size(self, n: int, d: int, spare: int) -> int:
        return 0

    def _scores(self, points: Floats) -> Floats:
        return checked_scores(self.function, points)

    def _augmented(self, rows: Floats, new: Floats) -> Floats:
        table, size = np.empty((len(new), len(rows) + 1)), max(1, _BATCH_CELLS // rows.size)
        # A function that lives in R takes many samples in one crossing.
        on_each = getattr(self.function, "on_each_sample", partial(map, self.function))
        for start in range(0, len(new), size):
            points = new[start : start + size, None]
            samples = np.concatenate([np.broadcast_to(rows, (len(points), *rows.shape)), points], axis=1)
            for at, answer in enumerate(on_each(samples.copy())):
                table[start + at] = _checked(answer, samples[at])
        return table

    def fit(self, rows: Floats, n_pilot: int, seed: int) -> Refitted:
        check_symmetric(self._scores, np.vstack([rows, rows[0] / 4 + rows[-1] * 0.75]))
        return Refitted(lambda new: self._augmented(rows, new), rows)

    def train(self, rows: Floats, seed: int) -> Opaque:
        return Opaque(rows, self.fit(rows, 0, seed).candidate_scores, lambda: self._scores(rows))
