"""The point prediction for a new row, from the data's rows alone. No rank depends on it."""

import math

from confsets.core.arrays import Floats
from confsets.regression.unsplit import models, outliers, regimes, ridge, scores

# Responses that differ by less than this share of their size differ only by round-off.
_LEAST_SPREAD = 1e-15
# Enough to come down from 1e100 units.
_MOST_BISECTIONS = 400


@ridge.inner
def _outliers_pull(
    responses: models.Responses, fits: models.Fits, n_models: int, scratch: scores.Scratch
) -> float:
    """What Huber's correction adds to the score of any candidate that is left out of the fits."""
    n = len(responses.values)
    signed = scratch.smoothed
    scores.average_residuals(fits, n_models, n, models.LEFT_OUT, responses.n_powers, scratch, signed)
    signed[n] = 0.0
    outliers.correct(fits, n_models, n, models.LEFT_OUT, responses.fitted, scratch.correction, signed)
    return signed[n]


@ridge.inner
def _pool_models(
    n_powers: int, fits: models.Fits, n_models: int, shift: float, scratch: scores.Scratch
) -> None:
    """Fill in each power's slope and mean, sharing out `shift` among the powers by their slopes."""
    all_slopes = 0.0
    for power in range(n_powers):
        slope = 0.0
        total = 0.0
        for model in range(n_models):
            weight = scratch.weights[power, model] / math.sqrt(fits.predictive_variances[model])
            slope += weight
            total += weight * fits.predictions[power, model]
        scratch.slopes[power] = slope
        scratch.means[power] = total / slope if slope > 0 else 0.0
        all_slopes += slope
    for power in range(n_powers):
        scratch.means[power] -= shift / all_slopes


@ridge.inner
def _root(responses: models.Responses, slopes: Floats, means: Floats) -> float:
    """The y at which the sum over powers of slope * (transform(y) - mean) is zero, by bisection.

    Each term rises with y, so the root lies between the terms' own roots.
    """
    low = math.inf
    high = -math.inf
    for power in range(responses.n_powers):
        fit = models.transform_back(means[power], power, responses.origin, responses.unit)
        low = min(low, fit)
        high = max(high, fit)
    if responses.n_powers > regimes.IDENTITY_ONLY:
        low = max(low, 0.0)
    for _ in range(_MOST_BISECTIONS):
        if high - low <= _LEAST_SPREAD * abs(high):
            break
        middle = low / 2 + high / 2
        residual = 0.0
        for power in range(responses.n_powers):
            transformed = models.transform(middle, power, responses.origin, responses.unit)
            residual += slopes[power] * (transformed - means[power])
        if residual < 0:
            low = middle
        else:
            high = middle
    return high


@ridge.inner
def predict(
    responses: models.Responses, fits: models.Fits, n_models: int, scratch: scores.Scratch
) -> tuple[float, float]:
    """The response at which the new row's averaged residual is zero, and how far away it is about 1."""
    n_powers = responses.n_powers
    scores.weigh_models(responses, fits, n_models, responses.origin, models.LEFT_OUT, n_powers, scratch)
    shift = _outliers_pull(responses, fits, n_models, scratch)
    _pool_models(n_powers, fits, n_models, shift, scratch)
    centre = _root(responses, scratch.slopes, scratch.means)
    slope = scratch.slopes[0]
    ratio = max(centre / responses.unit, responses.smallest)
    for power in range(1, n_powers):
        slope += scratch.slopes[power] * ratio ** (models.POWERS[power] - 1)
    return centre, max(responses.unit / slope, _LEAST_SPREAD * abs(centre))
