"""The centre, size and skew of a series' errors, overall and by season, as moving averages.

There is a tracker for each series and horizon. Each is a record with the fields of `TRACKER`, and has a
record with the fields of `SEASON` for each season.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel, step
from confsets.series.forecast import frozen
from confsets.series.forecast.constants import Constants

# Each field, with its first value.
TRACKER = {
    # The errors seen, and the first few of them until their median has been taken.
    "seen": 0,
    "first": np.zeros(frozen.FIRST_ERRORS),
    # Their mean, their mean distance from it, and the mean shrunk towards 0.
    "mean": 0.0,
    "spread": 0.0,
    "centre": 0.0,
    # How many were not exactly 0, and moving averages of those ones' distances from the centre.
    "count": 0,
    "recent": 0.0,
    "lasting": 0.0,
    "floor": 0.0,
    # Mean squares of the scaled errors on each side: pi / 4 for normal errors over their mean size.
    "below": math.pi / 4,
    "above": math.pi / 4,
}
SEASON = {
    "count": 0,
    # The season's mean error less the overall mean, and the same shrunk towards 0.
    "mean": 0.0,
    "centre": 0.0,
    # Its errors' mean distance from that; and the same over an ordinary season's, shrunk towards 1.
    "size": 0.0,
    "factor": 1.0,
}
# For normal errors, the standard deviation of an error and of its absolute value, over the mean of that.
_ERROR_SPREAD = math.sqrt(math.pi / 2)
_SIZE_SPREAD = math.sqrt(math.pi / 2 - 1)


class Feedback(NamedTuple):
    """(rows, horizons): what had just become known at each row's origin. An unknown one is missing."""

    errors: Floats
    seasons: Floats
    # The size of the series' one-step changes.
    units: Floats


class ErrorLaw(NamedTuple):
    """(rows, horizons): what each row's error was expected to be, at its origin."""

    centre: Floats
    # The mean distance from the centre, over all seasons; missing until the first errors are in.
    size: Floats
    # How many errors that rests on.
    seen: Floats
    # The scale on each side of the centre, in the row's own season, over the size.
    below: Floats
    above: Floats


@kernel()
def follow_errors(
    trackers: Any,
    by_season: Any,
    series: Ints,
    seasons: Ints,
    horizons: Ints,
    feedback: Feedback,
    constants: Constants,
) -> ErrorLaw:
    """Learn each row's feedback, and then say what to expect of that row. A season of -1 is none."""
    parts = np.empty((5, len(series), len(horizons)))
    law = ErrorLaw(centre=parts[0], size=parts[1], seen=parts[2], below=parts[3], above=parts[4])
    for row in range(len(series)):
        for at in range(len(horizons)):
            tracker = trackers[series[row], at]
            error = feedback.errors[row, at]
            if not math.isnan(error):
                tracker.seen += 1
                if tracker.seen <= frozen.FIRST_ERRORS:
                    _start(tracker, error, horizons[at], feedback.units[row, at], constants)
                else:
                    known = int(feedback.seasons[row, at])
                    _learn(tracker, by_season[series[row], at], known, error, horizons[at], constants)

            season = by_season[series[row], at, seasons[row]]
            share = tracker.above / (tracker.above + tracker.below)
            share = min(max(share, constants.least_share), 1 - constants.least_share)
            law.centre[row, at] = tracker.centre + season.centre
            law.size[row, at] = _size(tracker) if tracker.seen >= frozen.FIRST_ERRORS else np.nan
            law.seen[row, at] = tracker.seen
            law.below[row, at] = season.factor * (2 - 2 * share) ** constants.skew_power
            law.above[row, at] = season.factor * (2 * share) ** constants.skew_power
    return law


@step
def _size(tracker: Any) -> float:
    return max(tracker.recent / 3 + tracker.lasting / 1.5, tracker.floor)


@step
def clipped(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@step
def _shrunk(mean: float, spread: float, count: float, constants: Constants) -> float:
    """m (1 - (k s)^2 / (n m^2)), or 0 if that changes sign: James and Stein's rule, for k standard errors."""
    chance = constants.significance * spread / math.sqrt(count)
    return mean * (1 - (chance / mean) ** 2) if abs(mean) > chance else 0.0


@step
def _terms(count: int, rate: float) -> float:
    """A moving average is as steady as a plain mean of this many terms."""
    return min(count, 2 / rate)


@kernel()
def _start(tracker: Any, error: float, horizon: int, unit: float, constants: Constants) -> None:
    """Keep one of the first errors. Once all are in, start from their medians."""
    tracker.first[tracker.seen - 1] = error
    if tracker.seen < frozen.FIRST_ERRORS:
        return
    first = tracker.first.copy()
    tracker.first[:] = 0
    tracker.mean = _median(first)
    # Errors at a long horizon overlap, so these few agree more than later ones will.
    tracker.spread = np.fmax(_typical_size(first - tracker.mean), unit * math.sqrt(horizon))
    tracker.centre = _centre(tracker, horizon, constants)
    tracker.count = np.count_nonzero(first - tracker.centre)
    tracker.recent = _typical_size(first - tracker.centre)
    tracker.lasting = tracker.recent
    tracker.floor = frozen.FLOOR * tracker.recent


@kernel()
def _typical_size(errors: Floats) -> float:
    """The mean size of the Laplace law that has the median size of these errors, other than those of 0."""
    sizes = np.abs(errors[errors != 0])
    return _median(sizes) / math.log(2) if len(sizes) else 0.0


@kernel()
def _median(values: Floats) -> float:
    """Of a few values, by insertion: NumPy's takes seconds to compile."""
    ordered = values.copy()
    for end in range(1, len(ordered)):
        at = end
        while at and ordered[at - 1] > values[end]:
            ordered[at] = ordered[at - 1]
            at -= 1
        ordered[at] = values[end]
    return (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2


@step
def _learn(tracker: Any, seasons: Any, which: int, error: float, horizon: int, constants: Constants) -> None:
    season = seasons[which]
    residual = (error - tracker.centre - season.centre) / season.factor
    size = _size(tracker)
    # A series that stands still says nothing of how far it goes when it moves.
    has_moved = residual != 0 and (error != 0 or size == 0)
    if has_moved and tracker.count == 0:
        size = abs(residual)
        tracker.floor = frozen.FLOOR * size
    if size == 0:
        return
    residual = clipped(residual, constants.clip * size)
    error = tracker.centre + season.centre + season.factor * residual
    if has_moved:
        _learn_size(tracker, residual, size, horizon, constants)
    excess = error - tracker.mean
    rate = max(constants.centre_rate, 1 / tracker.seen)
    tracker.mean += rate * excess
    tracker.spread += rate * (abs(excess - season.centre) - tracker.spread)
    tracker.centre = _centre(tracker, horizon, constants)
    if which >= 0:
        _learn_season(seasons, which, excess, max(tracker.lasting, tracker.floor), constants)


@step
def _centre(tracker: Any, horizon: int, constants: Constants) -> float:
    """Errors that are under h steps apart overlap, so h of them count as one."""
    independent = max(_terms(tracker.seen, constants.centre_rate) / horizon, 1)
    # They also lie closer to their own mean than to the true one, so their size is the safer guide.
    spread = tracker.spread if horizon == 1 else max(tracker.spread, tracker.lasting)
    return _shrunk(tracker.mean, _ERROR_SPREAD * spread, independent, constants)


@step
def _learn_size(tracker: Any, residual: float, size: float, horizon: int, constants: Constants) -> None:
    tracker.count += 1
    recent_rate = max(constants.recent_rate / horizon**constants.recent_power, 1 / tracker.count)
    lasting_rate = max(constants.lasting_rate / math.sqrt(horizon), 1 / tracker.count)
    tracker.recent += recent_rate * (abs(residual) - tracker.recent)
    tracker.lasting += lasting_rate * (abs(residual) - tracker.lasting)
    rate = max(constants.skew_rate / horizon, 1 / (tracker.count + constants.even_errors * horizon))
    square = (residual / size) ** 2
    tracker.below = max(tracker.below + rate * (square * (residual < 0) - tracker.below), frozen.FLOOR)
    tracker.above = max(tracker.above + rate * (square * (residual > 0) - tracker.above), frozen.FLOOR)


@step
def _learn_season(seasons: Any, which: int, excess: float, size: float, constants: Constants) -> None:
    """`excess` is an error less the overall mean."""
    season = seasons[which]
    deviation = excess - season.mean
    # The first error of a season sets its mean, and only the later ones can show its size.
    if season.count:
        distance = abs(deviation) / math.sqrt(1 + 1 / season.count)
        season.size += max(constants.season_rate, 1 / season.count) * (distance - season.size)
        ratio = max(_relative_size(seasons, which), constants.least_ratio)
        season.factor = 1 + _shrunk(
            ratio - 1, _SIZE_SPREAD, _terms(season.count, constants.season_rate), constants
        )
    season.count += 1
    season.mean += max(constants.season_rate, 1 / season.count) * deviation
    terms = _terms(season.count, constants.season_rate)
    season.centre = _shrunk(season.mean, _ERROR_SPREAD * size * season.factor, terms, constants)


@step
def _relative_size(seasons: Any, which: int) -> float:
    """A season's size over an ordinary one's, which is the mean of all their sizes over their factors."""
    total = 0.0
    count = 0
    for at in range(len(seasons)):
        if seasons[at].count > 1 or at == which:
            total += seasons[at].size / seasons[at].factor
            count += 1
    return seasons[which].size * count / total if total > 0 else 1.0
