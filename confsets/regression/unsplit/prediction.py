"""The point prediction for a new row, from the data's rows alone. No rank depends on it."""

import math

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
def predict(
    responses: models.Responses, fits: models.Fits, n_models: int, scratch: scores.Scratch
) -> tuple[float, float]:
    """The response at which the new row's averaged residual is zero, and how far from it that residual is 1.

    The models are weighed on the data's rows alone.
    """
    scores.weigh_models(
        responses, fits, n_models, responses.origin, models.LEFT_OUT, responses.n_powers, scratch
    )
    shift = _outliers_pull(responses, fits, n_models, scratch)
    slopes = 0.0
    for power in range(responses.n_powers):
        for model in range(n_models):
            slopes += scratch.weights[power, model] / math.sqrt(fits.predictive_variances[model])
    low = math.inf
    high = -math.inf
    for power in range(responses.n_powers):
        total = 0.0
        mean = 0.0
        for model in range(n_models):
            weight = scratch.weights[power, model] / math.sqrt(fits.predictive_variances[model])
            total += weight
            mean += weight * fits.predictions[power, model]
        scratch.slopes[power] = total
        scratch.means[power] = mean / total - shift / slopes if total > 0 else 0.0
        fit = models.transform_back(scratch.means[power], power, responses.origin, responses.unit)
        low = min(low, fit)
        high = max(high, fit)
    if responses.n_powers > regimes.IDENTITY_ONLY:
        low = max(low, 0.0)
    # Each power's residual rises with the response, so the root of their sum lies between their own roots.
    centre = high
    for _ in range(_MOST_BISECTIONS):
        if high - low <= _LEAST_SPREAD * abs(high):
            break
        middle = low / 2 + high / 2
        residual = 0.0
        for power in range(responses.n_powers):
            transformed = models.transform(middle, power, responses.origin, responses.unit)
            residual += scratch.slopes[power] * (transformed - scratch.means[power])
        if residual < 0:
            low = middle
        else:
            high = middle
        centre = middle
    slope = scratch.slopes[0]
    for power in range(1, responses.n_powers):
        ratio = max(centre / responses.unit, responses.smallest)
        slope += scratch.slopes[power] * ratio ** (models.POWERS[power] - 1)
    return centre, max(responses.unit / slope, _LEAST_SPREAD * abs(centre))
