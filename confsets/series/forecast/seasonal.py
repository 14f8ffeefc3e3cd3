"""The default forecast of a series with seasons: the plain one, averaged with those of structural models.

Each model is Harvey's (1989): a value is a level plus its season's effect plus noise, and the level, its
slope and the effects all move as random walks. A Kalman filter follows each model twice: on the values, where
a season adds, and on their logarithms, where it multiplies. The two share their covariance and their gains.
"""

import math
from typing import Any

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel, step
from confsets.series.forecast.constants import Constants
from confsets.series.forecast.delays import Places

# The two scales that a model is fitted on.
_VALUES = 0
_LOGS = 1
# A model's state is its level, its slope, and then an effect for each season.
_LEVEL = 0
_SLOPE = 1
_EFFECTS = 2
# The variance of the first level, over the noise's: so large that the first value sets it.
_UNKNOWN = 1e6


def first_filters(seasons: int, constants: Constants) -> dict[str, Any]:
    """For each series, each field with its first value."""
    models = len(constants.level_variances)
    covariances = [
        np.diag([_UNKNOWN, constants.first_slope_variance] + [effect_variance] * seasons)
        for effect_variance in constants.first_effect_variances
    ]
    return {
        # The values seen, in all and in each season, and how many one-step forecasts were judged.
        "seen": 0,
        "seen_by_season": np.zeros(seasons, np.int64),
        "judged": 0,
        # The state that is expected at the next row.
        "means": np.zeros((models, 2, _EFFECTS + seasons)),
        "covariances": np.array(covariances),
        # Whether the last value, and each season's last, lay far above (1) or below (-1) its forecast.
        "sides": np.zeros((models, 2, _EFFECTS + seasons), np.int64),
        # Moving averages of squared scaled errors; and the plain forecast of the next row.
        "losses": np.zeros((models, 2)),
        "plain_loss": 0.0,
        "plain": np.nan,
    }


def first_origins(seasons: int) -> dict[str, Any]:
    """For each series, recent origin and scale: its models' total weight, and their weighted mean state."""
    return {"weight": 0.0, "mean": np.zeros(_EFFECTS + seasons)}


@kernel()
def averaged_forecasts(
    filters: Any,
    origins: Any,
    places: Places,
    values: Floats,
    seasons: Ints,
    units: Floats,
    plain_next: Floats,
    plain: Floats,
    horizons: Ints,
    constants: Constants,
) -> Floats:
    """(rows, horizons): the weighted mean of each row's `plain` forecasts and the models', at each origin.

    `plain_next` is the plain forecast made from each row, and `units` the size of one-step changes there.
    `origins` is a queue like those of `delays.py`, since an origin cannot know the season of a later row.
    """
    forecasts = plain.copy()
    length = origins.shape[1]
    gains = np.empty(filters[0].means.shape[2])
    for row in range(len(values)):
        series = places.series[row]
        slot = places.steps[row] % length
        for at, horizon in enumerate(horizons):
            for scale in (_VALUES, _LOGS):
                origin = origins[series, slot - horizon, scale]
                if origin.weight > 0 and seasons[row] >= 0:
                    forecast = _forecast(origin.mean, scale, seasons[row], horizon)
                    forecasts[row, at] += origin.weight * (forecast - plain[row, at])

        held = filters[series]
        # It takes two times to tell what a season is, so a call that ends at the first row knows of none.
        if places.steps[row] > 0 and seasons[row] >= 0 and not math.isnan(values[row]):
            _judge(held, values[row], seasons[row], units[row], constants)
            _observe(held, values[row], seasons[row], units[row], gains, constants)
        if held.seen:
            _move_on(held, constants)
        held.plain = plain_next[row]
        _average(held, origins[series, slot], constants)
    return forecasts


@step
def _forecast(mean: Floats, scale: int, season: int, horizon: int) -> float:
    """In the units of the values, from the state that is expected one step on."""
    start = mean[_LEVEL] + mean[_EFFECTS + season]
    trend = (horizon - 1) * mean[_SLOPE]
    if scale == _VALUES:
        return start + trend
    # Growth goes on in a straight line, since a chance slope would explode if it were compounded.
    return math.exp(start) * (1 + trend if trend > 0 else math.exp(trend))


@step
def _judge(held: Any, value: float, season: int, unit: float, constants: Constants) -> None:
    """Add each forecaster's one-step error to its loss, unless this is the season's first value."""
    if unit > 0 and held.seen_by_season[season]:
        held.judged += 1
        rate = max(constants.weight_rate, 1 / held.judged)
        # A wild value is scaled down for all alike, but a model that alone is far off pays in full.
        size = max(unit, abs(value - held.plain) / constants.clip)
        held.plain_loss += rate * (((value - held.plain) / size) ** 2 - held.plain_loss)
        for model in range(len(held.means)):
            for scale in (_VALUES, _LOGS):
                error = value - _forecast(held.means[model, scale], scale, season, 1)
                held.losses[model, scale] += rate * ((error / size) ** 2 - held.losses[model, scale])


@step
def _observe(held: Any, value: float, season: int, unit: float, gains: Floats, constants: Constants) -> None:
    """Kalman's update, with the noise's variance as 1."""
    effect = _EFFECTS + season
    for model in range(len(held.means)):
        covariance = held.covariances[model]
        for i in range(len(gains)):
            gains[i] = covariance[_LEVEL, i] + covariance[effect, i]
        variance = gains[_LEVEL] + gains[effect] + 1
        for i in range(len(gains)):
            share = gains[i] / variance
            for j in range(len(gains)):
                covariance[i, j] -= share * gains[j]

        # A value cannot be far from a forecast that knew nothing.
        uncertainty = math.sqrt(max(variance / constants.usual_variance, 1))
        limit = constants.clip * unit * uncertainty
        for scale in (_VALUES, _LOGS):
            mean = held.means[model, scale]
            if held.seen == 0:
                mean[_LEVEL] = _on_scale(value, scale)
            error = _tamed_error(mean, held.sides[model, scale], scale, value, season, limit)
            for i in range(len(gains)):
                mean[i] += gains[i] / variance * error
    held.seen += 1
    held.seen_by_season[season] += 1


@step
def _on_scale(value: float, scale: int) -> float:
    """A value of 0 or less has no logarithm, which ends the models of logarithms for good."""
    if scale == _VALUES:
        return value
    return math.log(value) if value > 0 else np.nan


@step
def _tamed_error(mean: Floats, sides: Ints, scale: int, value: float, season: int, limit: float) -> float:
    """A model's error on its own scale, with the value brought within `limit` of the forecast.

    One far value may be a mistake, but a second on the same side is believed, and the part beyond the limit
    goes straight into the state: the level, if the last value was the first, or else the season's effect.
    """
    effect = _EFFECTS + season
    error = _on_scale(value, scale) - mean[_LEVEL] - mean[effect]
    forecast = _forecast(mean, scale, season, 1)
    side = 0
    beyond = 0.0
    if 0 < limit < abs(value - forecast):
        side = 1 if value > forecast else -1
        beyond = _on_scale(value, scale) - _on_scale(forecast + side * limit, scale)
        if sides[_LEVEL] == side:
            mean[_LEVEL] += beyond
        elif sides[effect] == side:
            mean[effect] += beyond
    sides[_LEVEL] = side
    sides[effect] = side
    return error - beyond


@step
def _move_on(held: Any, constants: Constants) -> None:
    """Kalman's prediction: the level moves by the slope, and every part of the state grows less certain."""
    for model in range(len(held.means)):
        for scale in (_VALUES, _LOGS):
            held.means[model, scale, _LEVEL] += held.means[model, scale, _SLOPE]
        covariance = held.covariances[model]
        for i in range(len(covariance)):
            covariance[_LEVEL, i] += covariance[_SLOPE, i]
        for i in range(len(covariance)):
            covariance[i, _LEVEL] += covariance[i, _SLOPE]
        covariance[_LEVEL, _LEVEL] += constants.level_variances[model]
        covariance[_SLOPE, _SLOPE] += constants.slope_variances[model]
        for i in range(_EFFECTS, len(covariance)):
            covariance[i, i] += constants.effect_variances[model] / (len(covariance) - _EFFECTS)


@step
def _average(held: Any, origins: Any, constants: Constants) -> None:
    """Record an origin. After n errors, a forecaster's weight goes as its loss to the power -n k."""
    power = constants.weight_power * min(held.judged, 2 / constants.weight_rate)
    least = held.plain_loss
    for model in range(len(held.means)):
        for scale in (_VALUES, _LOGS):
            if held.losses[model, scale] < least:
                least = held.losses[model, scale]
    total = constants.plain_weight * _weight(held.plain_loss, least, power)
    for scale in (_VALUES, _LOGS):
        origin = origins[scale]
        origin.weight = 0.0
        for i in range(len(origin.mean)):
            origin.mean[i] = 0.0
        for model in range(len(held.means)):
            mean = held.means[model, scale]
            weight = _weight(held.losses[model, scale], least, power)
            if held.judged and weight > 0 and not math.isnan(mean[_LEVEL]):
                origin.weight += weight
                share = weight / origin.weight
                for i in range(len(mean)):
                    origin.mean[i] += share * (mean[i] - origin.mean[i])
        total += origin.weight
    for scale in (_VALUES, _LOGS):
        origins[scale].weight /= total


@step
def _weight(loss: float, least: float, power: float) -> float:
    return 1.0 if loss == least else (least / loss) ** power
