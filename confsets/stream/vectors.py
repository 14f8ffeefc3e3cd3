"""The ranked rows' score vectors at each step and label, in full: for acceptance sets and for plots."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from confsets.conformal.rank import tie_band
from confsets.core.arrays import Floats
from confsets.scores.labels.conjugate import conjugate
from confsets.stream.options import base_of
from confsets.stream.pairs import step_pairs
from confsets.stream.plan import Plan


def score_vectors(plan: Plan, scores: Sequence[Any], steps: range) -> Iterator[list[Floats]]:
    """For each step, a (ranked rows, scores) array for each label, with the candidate in its last row."""
    fitted = plan.options.fitted_scores
    columns = [2 * fitted.index(base_of(score)) + isinstance(score, conjugate) for score in scores]
    for step, *pairs in zip(steps, *(step_pairs(plan, score, steps) for score in fitted), strict=True):
        size, vectors = plan.history[step], []
        for label, pool in enumerate(plan.pools):
            rows = plan.members[pool][max(plan.pilots[step, pool], 0) :]
            ranked = np.append(rows[rows < size], size)
            vectors.append(np.hstack([_snapped(one[label][ranked]) for one in pairs])[:, columns])
        yield vectors


def _snapped(scores: Floats) -> Floats:
    """Scores that tie up to round-off made equal, so that a plain `==` finds them."""
    values, at = np.unique(scores, return_inverse=True)
    fresh = np.append(True, values[1:] > tie_band(values[:-1])[1])
    return values[fresh][np.cumsum(fresh) - 1][at].reshape(scores.shape)
