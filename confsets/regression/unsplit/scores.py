"""Every row's signed score, for one candidate.

Under each model and power, a row has a leave-one-out residual over its standard deviation. These are averaged
by the models' tempered marginal likelihoods, freed of the pull of outliers, divided by a scale that follows
the covariates, and evened out between the two tails. Every step treats the candidate like any other row.
"""

import math
from typing import NamedTuple

import numpy as np

from confsets.core import lanes
from confsets.core.arrays import Floats, Ints
from confsets.core.jit import step
from confsets.regression.unsplit import frozen, models, outliers, regimes, ridge

# Keeps the scale defined when every residual is zero.
_LEAST_MEAN_SIZE = 1e-9
# A sum of squares less one row's part is at least this share of it, below which round-off would show.
_LEAST_REST = 1e-4


class Rules(NamedTuple):
    """A `Regime`, as the compiled loops read it."""

    mode: int  # models.LEFT_OUT or models.TAKEN_IN
    n_powers: int
    imposed: Floats


class Scratch(NamedTuple):
    errors: Floats  # (3, models): the candidate less each prediction
    weights: Floats  # (3, models): each model's weight over its noise's standard deviation
    pulls: Floats  # (models,): how far the candidate moves the weighted fits, for each unit of covariance
    counted: Floats  # 1 for each fitted row, the candidate too if it is one
    sizes: Floats
    smoothed: Floats
    order: Ints  # of the rows by their scores, as it was for the last candidate
    # For each power, the new row's averaged residual is slope * (transformed response - mean).
    slopes: Floats
    means: Floats
    correction: outliers.Correction

    @classmethod
    def empty(cls, fits: models.Fits) -> "Scratch":
        return cls(
            errors=np.zeros_like(fits.predictions),
            weights=np.zeros_like(fits.predictions),
            pulls=np.zeros_like(fits.predictive_variances),
            counted=np.zeros_like(fits.weights),
            sizes=np.zeros_like(fits.weights),
            smoothed=np.zeros_like(fits.weights),
            order=np.arange(len(fits.weights)),
            slopes=np.zeros(len(models.POWERS)),
            means=np.zeros(len(models.POWERS)),
            correction=outliers.Correction.empty(fits),
        )


@ridge.inner
def _log_jacobian(responses: models.Responses, candidate: float, mode: int) -> float:
    """The sum of the fitted rows' log responses, with the smallest positive one raised to the next.

    Without that, a candidate near zero would win the vote for a power by its Jacobian alone.
    """
    floor = responses.second_smallest
    zeros = responses.n_zeros
    total = responses.sum_of_logs
    if mode == models.TAKEN_IN and candidate == 0:
        zeros += 1
    elif mode == models.TAKEN_IN:
        value = candidate / responses.unit
        total += math.log(max(value, floor))
        floor = min(max(value, responses.smallest), floor)
    return total + (2 + zeros) * math.log(floor) + zeros * math.log(frozen.ZERO_SHARE)


@step
def _largest_square(
    responses: models.Responses, fits: models.Fits, model: int, power: int, error: float, mode: int
) -> float:
    """The most by which leaving out one fitted row would lower the model's sum of squares."""
    pull = mode * error / fits.predictive_variances[model]
    largest = lanes.full(pull * error)
    for at in range(0, len(responses.fitted), lanes.WIDTH):
        residual = lanes.load(fits.residuals[model, power], at) - pull * lanes.load(
            fits.covariances[model], at
        )
        residual = residual * lanes.load(fits.precisions[mode, model], at) * lanes.load(responses.fitted, at)
        largest = lanes.maximum(largest, residual * residual)
    return -lanes.least(0.0 - largest)


@ridge.inner
def weigh_models(
    responses: models.Responses,
    fits: models.Fits,
    n_models: int,
    candidate: float,
    mode: int,
    n_powers: int,
    scratch: Scratch,
) -> None:
    """Fill in `errors`, `weights` and the correction's `shares`.

    With m fitted rows and a penalised sum of squares S, a model's noise variance is S / (m - 1), and its log
    marginal likelihood is (m - 1) ((power - 1) mean(log y) - log(S) / 2) - log|covariance| / 2.
    """
    freedom = responses.n_fitted + mode - 1
    log_jacobian = 0.0
    if n_powers > 1:
        log_jacobian = _log_jacobian(responses, candidate, mode) * freedom / (freedom + 1)
    outlier_factor = math.exp(frozen.MOST_COUNTED_RESIDUAL**2 / freedom)
    best = -math.inf
    for power in range(n_powers):
        transformed = models.transform(candidate, power, responses.origin, responses.unit)
        for model in range(n_models):
            error = transformed - fits.predictions[power, model]
            squares = fits.sums_of_squares[power, model] + mode * error**2 / fits.predictive_variances[model]
            log_likelihood = (models.POWERS[power] - 1) * log_jacobian - fits.log_determinants[mode, model]
            # No one row decides the vote, or a candidate at the data's edge could call in a model that bends.
            rest = squares - _largest_square(responses, fits, model, power, error, mode)
            rest = max(rest, _LEAST_REST * squares)
            log_likelihood -= freedom / 2 * math.log(min(squares, rest * outlier_factor))
            scratch.errors[power, model] = error
            scratch.weights[power, model] = log_likelihood
            best = max(best, log_likelihood)
    total = 0.0
    shares = scratch.correction.shares
    for model in range(n_models):
        shares[model] = 0.0
        for power in range(n_powers):
            weight = math.exp(frozen.TEMPERING * (scratch.weights[power, model] - best))
            error = scratch.errors[power, model]
            squares = fits.sums_of_squares[power, model] + mode * error**2 / fits.predictive_variances[model]
            scratch.weights[power, model] = weight * math.sqrt(freedom / squares)
            shares[model] += weight
        total += shares[model]
    for model in range(n_models):
        shares[model] /= total
        for power in range(n_powers):
            scratch.weights[power, model] /= total


@ridge.inner
def average_residuals(
    fits: models.Fits, n_models: int, n: int, mode: int, n_powers: int, scratch: Scratch, scores: Floats
) -> None:
    """Fill in `scores` with the weighted mean of each row's standardised residuals under all the models."""
    candidate_score = 0.0
    for model in range(n_models):
        error = 0.0
        for power in range(n_powers):
            error += scratch.weights[power, model] * scratch.errors[power, model]
        candidate_score += error / math.sqrt(fits.predictive_variances[model])
        scratch.pulls[model] = mode * error / fits.predictive_variances[model]
    for at in range(0, len(scores), lanes.WIDTH):
        total = lanes.full(0.0)
        for model in range(n_models):
            residual = -scratch.pulls[model] * lanes.load(fits.covariances[model], at)
            for power in range(n_powers):
                residual = residual + scratch.weights[power, model] * lanes.load(
                    fits.residuals[model, power], at
                )
            total = total + residual * lanes.load(fits.precisions[mode, model], at)
        lanes.store(scores, at, total)
    scores[n] = candidate_score


@ridge.inner
def _divide_by_scale(
    fits: models.Fits, n_counted: int, typical: float, scratch: Scratch, scores: Floats
) -> None:
    """A row's scale is the ridge regression of the other rows' capped residual sizes, over their mean."""
    for i in range(len(scores)):
        scratch.sizes[i] = min(abs(scores[i]), frozen.RESIDUAL_CAP * typical)
    mean = ridge.dot(scratch.sizes, scratch.counted) / n_counted
    for i in range(len(scores)):
        scratch.sizes[i] = (scratch.sizes[i] - mean) * scratch.counted[i] / max(mean, _LEAST_MEAN_SIZE)
    ridge.fill(scratch.smoothed, 0.0)
    for k in range(len(fits.scale_basis)):
        function = fits.scale_basis[k]
        ridge.add_multiple(scratch.smoothed, ridge.dot(function, scratch.sizes), function)
    for at in range(0, len(scores), lanes.WIDTH):
        leverage = lanes.load(fits.scale_leverages, at)
        others = (lanes.load(scratch.smoothed, at) - leverage * lanes.load(scratch.sizes, at)) / (
            1.0 - leverage
        )
        scale = lanes.maximum(1.0 + others, lanes.full(frozen.LEAST_SCALE))
        lanes.store(scores, at, lanes.load(scores, at) / scale)


@ridge.inner
def _even_out_tails(counted: Floats, typical: float, order: Ints, scores: Floats) -> None:
    """Shrink the longer tail and stretch the shorter, so that ranking sizes cuts about as much from each.

    A tail's length is a weighted harmonic mean, which a few outliers barely move, of the scores about 5% of
    the way in from that end. The log ratio t of the two is shrunk to t^3 / (t^2 + SKEW_DOUBT / rows). No
    signed rank changes.
    """
    ridge.sort_descending(order, scores)
    rows = ridge.dot(counted, counted)
    shortest = frozen.SHORTEST_TAIL * typical
    longest = frozen.LONGEST_TAIL * typical
    upper_reciprocals = 0.0
    lower_reciprocals = 0.0
    place = 0
    for row in order:
        if counted[row]:
            place += 1
            upper_reciprocals += _tail_weight(place, rows) / min(max(scores[row], shortest), longest)
            from_below = rows + 1 - place
            lower_reciprocals += _tail_weight(from_below, rows) / min(max(-scores[row], shortest), longest)
    log_ratio = math.log(lower_reciprocals / upper_reciprocals)
    stretch = math.exp(log_ratio**3 / (log_ratio**2 + frozen.SKEW_DOUBT / rows) / 2)
    for i in range(len(scores)):
        score = scores[i] / stretch if scores[i] > 0 else scores[i] * stretch
        scores[i] = min(max(score, -regimes.LARGEST_FITTED_SCORE), regimes.LARGEST_FITTED_SCORE)


@step
def _tail_weight(place: float, rows: float) -> float:
    """A triangle over the places from one end. The outermost has none, so one far row cannot hide itself."""
    middle = max(frozen.TAIL_POINT * (rows + 1), 3.0)
    return max(middle - 1 - abs(place - middle), 0.0)


@ridge.inner
def _impose(responses: models.Responses, candidate: float, rules: Rules, scores: Floats) -> None:
    """Apply the regime's scores. A wild response with no root or logarithm ranks below every fitted one."""
    n = len(responses.values)
    for i in range(n + 1):
        y = responses.values[i] if i < n else candidate
        if rules.imposed[i] != 0:
            scores[i] = rules.imposed[i]
        elif y <= 0 and rules.n_powers > (regimes.IDENTITY_ONLY if y < 0 else regimes.UP_TO_ROOT):
            distance = -models.transform(y, 0, 0.0, responses.unit)
            scores[i] = -regimes.LARGEST_FITTED_SCORE * (2 + distance)


@ridge.inner
def score_rows(
    responses: models.Responses,
    fits: models.Fits,
    n_models: int,
    candidate: float,
    rules: Rules,
    scratch: Scratch,
    scores: Floats,
) -> None:
    """Fill in `scores`: the data's rows, and then the candidate."""
    n = len(responses.values)
    ridge.copy(responses.fitted, scratch.counted)
    scratch.counted[n] = rules.mode
    n_counted = responses.n_fitted + rules.mode
    weigh_models(responses, fits, n_models, candidate, rules.mode, rules.n_powers, scratch)
    average_residuals(fits, n_models, n, rules.mode, rules.n_powers, scratch, scores)
    outliers.correct(fits, n_models, n, rules.mode, scratch.counted, scratch.correction, scores)
    typical = outliers.typical_size(scores, scratch.counted)
    _divide_by_scale(fits, n_counted, typical, scratch, scores)
    _even_out_tails(scratch.counted, typical, scratch.order, scores)
    _impose(responses, candidate, rules, scores)
