"""The models, fitted to the data's rows in one new row's bases.

A model is a Bayesian ridge regression: a choice of how the columns are read, of a prior, and of how
many basis functions. Those that differ only in that number form a chain, and are fitted in one pass. Each is
fitted to every power of the response. What is kept here lets `scores.py` add any candidate to all the fits.
"""

import math
from typing import NamedTuple

import numpy as np

from confsets.core import lanes
from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.jit import kernel
from confsets.regression.unsplit import bases, frozen, regimes, ridge, selection

# The candidate is either left out of the fits, or in them. Arrays that differ are indexed by these.
LEFT_OUT = 0
TAKEN_IN = 1
POWERS = (1.0, 0.5, 0.0)
# Guards against dividing by zero when a fit is perfect. Responses are in units of about their own size.
_LEAST_SUM_OF_SQUARES = 1e-60
_LEAST_VARIANCE = 1e-12
# A response farther away than this many units is cut off, so that its square is finite.
_FARTHEST = 1e100


class Responses(NamedTuple):
    """The data's responses. `origin` and `unit` only keep round-off small: no score depends on them."""

    values: Floats
    fitted: Floats  # 1 for a row to which the models are fitted; 0 for the others, the candidate and padding
    n_fitted: int
    origin: float
    unit: float
    n_powers: int
    transformed: Floats  # (3, width)
    # For the Jacobian: the fitted rows' two smallest positive responses, the sum of the logarithms of the
    # larger ones, and the number of zeros. The first three are in `unit`s.
    smallest: float
    second_smallest: float
    sum_of_logs: float
    n_zeros: int

    @classmethod
    def of(cls, y: Floats, fitted: Bools, n_powers: int) -> "Responses":
        ascending = np.sort(y[fitted])
        positive = ascending[ascending > 0]
        if n_powers == regimes.IDENTITY_ONLY:
            origin = ascending[len(ascending) // 2]
            unit = np.abs(ascending - origin).max() or abs(origin) or 1.0
            positive = np.full(2, unit)
        else:
            unit = positive[len(positive) // 2]
            origin = unit
        padding = (0, ridge.padded(len(y) + 1) - len(y))
        transformed = [[transform(value, power, origin, unit) for value in y] for power in range(len(POWERS))]
        return cls(
            values=np.array(y),
            fitted=np.pad(fitted.astype(float), padding),
            n_fitted=len(ascending),
            origin=float(origin),
            unit=float(unit),
            n_powers=n_powers,
            transformed=np.pad(transformed, [(0, 0), padding]),
            smallest=float(positive[0] / unit),
            second_smallest=float(positive[1] / unit),
            sum_of_logs=float(np.log(positive[2:] / unit).sum()),
            n_zeros=int(np.count_nonzero(ascending == 0)),
        )


class Fits(NamedTuple):
    """Room for one new row's fits. Variances are in units of the noise's, and the candidate is not fitted."""

    residuals: Floats  # (models, 3, width)
    covariances: Floats  # (models, width): between the fit at each row and the fit at the new row
    variances: Floats  # (models, width): of the fit at each row
    # (2, models, width): one over each residual's standard deviation, with the candidate left out or taken in
    precisions: Floats
    predictions: Floats  # (3, models): at the new row
    predictive_variances: Floats  # (models,)
    sums_of_squares: Floats  # (3, models): penalised
    # (2, models): half the log determinant of the responses' covariance, less the model's log prior
    log_determinants: Floats
    whitened: Floats  # (chains, functions, width): see `ridge.whiten`
    chains: Ints  # (models,): each model's chain, and its number of functions
    sizes: Ints
    scale_basis: Floats  # whitened
    scale_leverages: Floats
    # The rest is scratch.
    weights: Floats
    running_residuals: Floats
    running_variances: Floats
    running_covariances: Floats
    running_squares: Floats
    weighted: Floats
    factors: Floats

    @classmethod
    def empty(cls, covariates: bases.Covariates) -> "Fits":
        width = ridge.padded(covariates.columns.shape[1] + 1)
        chains = bases.READINGS * len(covariates.prior_variances)
        models = chains * len(covariates.model_sizes) + len(covariates.selected_sizes)
        size = max(covariates.model_sizes[-1], len(covariates.selected_variances))
        return cls(
            residuals=np.zeros((models, len(POWERS), width)),
            covariances=np.zeros((models, width)),
            variances=np.zeros((models, width)),
            precisions=np.zeros((2, models, width)),
            predictions=np.zeros((len(POWERS), models)),
            predictive_variances=np.zeros(models),
            sums_of_squares=np.zeros((len(POWERS), models)),
            log_determinants=np.zeros((2, models)),
            whitened=np.zeros((chains + 1, size, width)),
            chains=np.zeros(models, np.int64),
            sizes=np.zeros(models, np.int64),
            scale_basis=np.zeros((covariates.scale_size, width)),
            scale_leverages=np.zeros(width),
            weights=np.zeros(width),
            running_residuals=np.zeros((len(POWERS), width)),
            running_variances=np.zeros(width),
            running_covariances=np.zeros(width),
            running_squares=np.zeros(len(POWERS)),
            weighted=np.zeros(width),
            factors=np.zeros(max(size, covariates.scale_size)),
        )


class Chain(NamedTuple):
    """Nested models, which use the first `sizes` functions of the basis."""

    basis: Floats
    prior_variances: Floats
    sizes: Ints
    position: int  # among the chains
    first_model: int


@kernel()
def transform(y: float, power: int, origin: float, unit: float) -> float:
    """Box and Cox's transform of y / unit by POWERS[power], or 0 where it has none."""
    if power == 0:
        return min(max((y - origin) / unit, -_FARTHEST), _FARTHEST)
    if y < 0 or (y == 0 and power == 2):
        return 0.0
    ratio = min(y / unit, _FARTHEST)
    # These forms keep their digits when the responses differ by a tiny share of their size.
    excess = min((y - unit) / unit, _FARTHEST)
    if power == 1:
        return 2 * excess / (math.sqrt(ratio) + 1)
    return math.log1p(excess) if ratio > 0.5 else math.log(max(ratio, 1 / _FARTHEST))


@ridge.inner
def transform_back(value: float, power: int, origin: float, unit: float) -> float:
    """The response whose transform is `value`, or 0 if that is below every root."""
    if power == 0:
        return origin + unit * value
    if power == 1:
        return unit * max(1 + value / 2, 0.0) ** 2
    return unit * math.exp(min(value, math.log(_FARTHEST)))


@ridge.inner
def fit_models(
    covariates: bases.Covariates, new: Floats, responses: Responses, room: bases.Bases, fits: Fits
) -> int:
    """Fill in `fits` for the new row, but for the models of selected columns; return their number."""
    n_chains = 0
    sizes = covariates.model_sizes
    for reading in (bases.LOGARITHMS, bases.LONG_TAILS, bases.PLAIN):
        if reading == bases.LONG_TAILS and not bases.has_long_tails(room):
            continue
        bases.standardise(covariates, new, reading, room)
        if reading == bases.LOGARITHMS and not bases.has_logarithms(covariates, new):
            continue
        bases.build_mean_basis(covariates, room)
        for prior in range(len(covariates.prior_variances)):
            chain = Chain(
                room.mean, covariates.prior_variances[prior], sizes, n_chains, n_chains * len(sizes)
            )
            _fit_chain(chain, responses, room.variances, fits)
            n_chains += 1
    # From here on, `room` holds the plain reading.
    bases.build_scale_basis(covariates, room)
    _prepare_scale(room, fits)
    return n_chains * len(sizes)


@ridge.inner
def fit_selected_models(
    covariates: bases.Covariates,
    responses: Responses,
    room: bases.Bases,
    chosen: selection.SelectionRoom,
    candidate: float,
    mode: int,
    n_powers: int,
    fits: Fits,
    first_model: int,
) -> int:
    """Add the models of the columns that the augmented sample selects, and return the new number of models.

    Selection is on the root of the response if it has one. A model of k in p columns has prior 1 / C(p, k).
    """
    sizes = covariates.selected_sizes
    if len(sizes) == 0:
        return first_model
    p, n = covariates.columns.shape
    power = min(n_powers - 1, 1)
    ridge.copy(responses.transformed[power], chosen.response)
    chosen.response[n] = transform(candidate, power, responses.origin, responses.unit)
    for i in range(n):
        chosen.weights[i] = responses.fitted[i] / room.variances[i]
    chosen.weights[n] = mode / room.variances[n]
    selection.select_columns(room.standardised, room.present, chosen)
    chain = Chain(chosen.basis, covariates.selected_variances, sizes, len(fits.whitened) - 1, first_model)
    _fit_chain(chain, responses, room.variances, fits)
    for at in range(len(sizes)):
        k = sizes[at] - 1
        log_choices = math.lgamma(p + 1) - math.lgamma(k + 1) - math.lgamma(p - k + 1)
        fits.log_determinants[mode, first_model + at] += log_choices
    return first_model + len(sizes)


@ridge.inner
def _fit_chain(chain: Chain, responses: Responses, noise: Floats, fits: Fits) -> None:
    """Add the basis functions one by one, and record a model at each of the chain's sizes."""
    n = len(responses.values)
    log_determinant = 0.0
    for i in range(n):
        fits.weights[i] = responses.fitted[i] / noise[i]
        if noise[i] > 1 and responses.fitted[i]:
            log_determinant += math.log(min(noise[i], frozen.MOST_COUNTED_VARIANCE)) / 2
    ridge.fill(fits.running_variances, 0.0)
    ridge.fill(fits.running_covariances, 0.0)
    for power in range(responses.n_powers):
        ridge.copy(responses.transformed[power], fits.running_residuals[power])
        ridge.multiply(responses.transformed[power], fits.weights, fits.weighted)
        fits.running_squares[power] = ridge.dot(responses.transformed[power], fits.weighted)
    whitened = fits.whitened[chain.position]
    recorded = 0
    for k in range(chain.sizes[-1]):
        variance = chain.prior_variances[k]  # infinite for the constant
        pivot = ridge.whiten(
            chain.basis, k, 1 / variance, fits.weights, whitened, fits.weighted, fits.factors
        )
        log_determinant += math.log(pivot * math.sqrt(variance) if k > 0 else pivot)
        function = whitened[k]
        ridge.add_squares(fits.running_variances, function)
        ridge.add_multiple(fits.running_covariances, function[n], function)
        ridge.multiply(function, fits.weights, fits.weighted)
        for power in range(responses.n_powers):
            coefficient = ridge.dot(responses.transformed[power], fits.weighted)
            ridge.add_multiple(fits.running_residuals[power], -coefficient, function)
            fits.running_squares[power] -= coefficient**2
        if k + 1 == chain.sizes[recorded]:
            model = chain.first_model + recorded
            fits.chains[model] = chain.position
            fits.sizes[model] = k + 1
            _record(responses, noise, log_determinant, fits, model)
            recorded += 1


@ridge.inner
def _record(responses: Responses, noise: Floats, log_determinant: float, fits: Fits, model: int) -> None:
    n = len(responses.values)
    for power in range(responses.n_powers):
        ridge.copy(fits.running_residuals[power], fits.residuals[model, power])
        fits.predictions[power, model] = -fits.running_residuals[power, n]
        fits.sums_of_squares[power, model] = max(fits.running_squares[power], _LEAST_SUM_OF_SQUARES)
    ridge.copy(fits.running_covariances, fits.covariances[model])
    ridge.copy(fits.running_variances, fits.variances[model])
    predictive = noise[n] + fits.running_variances[n]
    fits.predictive_variances[model] = predictive
    counted = predictive * min(1.0, frozen.MOST_COUNTED_VARIANCE / noise[n])
    fits.log_determinants[LEFT_OUT, model] = log_determinant
    fits.log_determinants[TAKEN_IN, model] = log_determinant + math.log(counted) / 2
    for at in range(0, len(noise), lanes.WIDTH):
        # A residual's variance is the noise's less the fit's if its row is fitted, and plus the fit's if not.
        sign = 1.0 - 2.0 * lanes.load(responses.fitted, at)
        covariance = lanes.load(fits.running_covariances, at)
        left_out = lanes.load(noise, at) + sign * lanes.load(fits.running_variances, at)
        taken_in = left_out - sign * covariance * covariance * (1 / predictive)
        least = lanes.full(_LEAST_VARIANCE)
        lanes.store(fits.precisions[LEFT_OUT, model], at, 1.0 / lanes.sqrt(lanes.maximum(left_out, least)))
        lanes.store(fits.precisions[TAKEN_IN, model], at, 1.0 / lanes.sqrt(lanes.maximum(taken_in, least)))


@ridge.inner
def _prepare_scale(room: bases.Bases, fits: Fits) -> None:
    ridge.fill(fits.scale_leverages, 0.0)
    for k in range(len(room.scale)):
        penalty = 1 / frozen.SCALE_VARIANCE if k > 0 else 0.0
        ridge.whiten(room.scale, k, penalty, room.present, fits.scale_basis, fits.weighted, fits.factors)
        ridge.add_squares(fits.scale_leverages, fits.scale_basis[k])
