"""Undo the pull of rows that lie far from the fit, though within the range of the responses.

This is Huber's regression by pseudo-observations, run for a fixed number of steps on the standardised
residuals. If row j's residual is cut by d, row i's rises by d times minus the correlation of the two.
"""

import math
from typing import NamedTuple

import numpy as np

from confsets.core import lanes
from confsets.core.arrays import Floats
from confsets.regression.unsplit import frozen, models, ridge

# The mean of sqrt(|z|) for a standard normal z: 2^(1/4) Gamma(3/4) / sqrt(pi).
_NORMAL_MEAN_ROOT = 0.8221789586624586


class Correction(NamedTuple):
    """Room for the correction. The caller fills in `shares`, each model's weight over all the powers."""

    shares: Floats
    original: Floats
    cuts: Floats
    shifts: Floats
    moved: Floats

    @classmethod
    def empty(cls, fits: models.Fits) -> "Correction":
        return cls(
            shares=np.zeros_like(fits.predictive_variances),
            original=np.zeros_like(fits.weights),
            cuts=np.zeros_like(fits.weights),
            shifts=np.zeros_like(fits.weights),
            moved=np.zeros_like(fits.weights),
        )


@ridge.inner
def typical_size(scores: Floats, counted: Floats) -> float:
    """The square of the mean of sqrt(|score|), scaled to be a normal standard deviation."""
    roots = lanes.full(0.0)
    for at in range(0, len(scores), lanes.WIDTH):
        score = lanes.load(scores, at)
        # The small addend keeps round-off in a score of zero from being magnified by the root.
        size = lanes.maximum(score, 0.0 - score) + frozen.LEAST_TYPICAL_SIZE
        roots = roots + lanes.sqrt(size) * lanes.load(counted, at)
    return (lanes.total(roots) / ridge.dot(counted, counted) / _NORMAL_MEAN_ROOT) ** 2


@ridge.inner
def correct(
    fits: models.Fits, n_models: int, n: int, mode: int, counted: Floats, room: Correction, scores: Floats
) -> None:
    """Replace each score by what it would be if the other rows' scores were cut to Huber's limit."""
    largest = 0.0
    for model in range(n_models):
        largest = max(largest, room.shares[model])
    total = 0.0
    for model in range(n_models):
        room.shares[model] = max(room.shares[model] - frozen.LEADING_SHARE * largest, 0.0)
        total += room.shares[model]
    ridge.copy(scores, room.original)
    ridge.fill(room.cuts, 0.0)
    for _ in range(frozen.HUBER_STEPS):
        limit = frozen.HUBER_LIMIT * typical_size(scores, counted)
        for i in range(n + 1):
            excess = (scores[i] - min(max(scores[i], -limit), limit)) * counted[i]
            room.cuts[i] += frozen.HUBER_STEP_SIZE * (excess - room.cuts[i])
        if ridge.dot(room.cuts, room.cuts) == 0:
            return
        ridge.copy(room.original, scores)
        for model in range(n_models):
            if room.shares[model] > 0:
                _add_effect(fits, model, n, mode, room.shares[model] / total, room, scores)


@ridge.inner
def _add_effect(
    fits: models.Fits, model: int, n: int, mode: int, share: float, room: Correction, scores: Floats
) -> None:
    """Add `share` of the cuts' effect under one model. Its fit is kept without the candidate, so the
    candidate comes in by a rank-one update."""
    precisions = fits.precisions[mode, model]
    covariances = fits.covariances[model]
    predictive = fits.predictive_variances[model]
    ridge.multiply(room.cuts, precisions, room.shifts)
    room.shifts[n] = 0.0
    ridge.fill(room.moved, 0.0)
    whitened = fits.whitened[fits.chains[model]]
    for k in range(fits.sizes[model]):
        ridge.add_multiple(room.moved, ridge.dot(whitened[k], room.shifts), whitened[k])
    on_candidate = room.moved[n] / math.sqrt(predictive)
    ridge.add_multiple(room.moved, mode * (room.cuts[n] - on_candidate) / math.sqrt(predictive), covariances)
    candidate_score = scores[n] + share * on_candidate
    for at in range(0, len(scores), lanes.WIDTH):
        covariance = lanes.load(covariances, at)
        variance = lanes.load(fits.variances[model], at) - covariance * covariance * (mode / predictive)
        by_others = lanes.load(room.moved, at) - variance * lanes.load(room.shifts, at)
        lanes.store(scores, at, lanes.load(scores, at) + share * by_others * lanes.load(precisions, at))
    scores[n] = candidate_score
