"""Forecast intervals for one series with no dates, from the methods page: each afresh from its past."""

import math

import numpy as np

MIDDLES = 2 ** (-12.01 + (np.arange(1024) + 0.5) / 32)


def shrunk(mean, spread, count):
    chance = 2.5 * math.sqrt(math.pi / 2) * spread / math.sqrt(count)
    return mean - chance**2 / mean if abs(mean) > chance else 0


def typical(errors):
    return np.median(np.abs(errors[errors != 0])) / math.log(2)


def law(errors, h, unit):
    """The centre, the size and the two sides' factors after these errors; `unit` is as at the fifth."""
    if len(errors) < 5:
        return 0, math.nan, np.ones(2)
    mean = np.median(errors[:5])
    spread = np.fmax(typical(errors[:5] - mean), unit * math.sqrt(h))
    centre = shrunk(mean, spread, max(5 / h, 1))
    recent = lasting = typical(errors[:5] - centre)
    squares = np.full(2, math.pi / 4)
    for n, error in enumerate(errors[5:], 6):
        size = (recent + 2 * lasting) / 3
        residual = np.clip(error - centre, -6 * size, 6 * size)
        recent += max(1 / 3 / h**0.8, 1 / n) * (abs(residual) - recent)
        lasting += max(0.01 / h**0.5, 1 / n) * (abs(residual) - lasting)
        squares += max(0.002 / h, 1 / (n + 50 * h)) * (
            np.eye(2)[int(residual > 0)] * (residual / size) ** 2 - squares
        )
        excess = centre + residual - mean
        mean += max(0.01, 1 / n) * excess
        spread += max(0.01, 1 / n) * (abs(excess) - spread)
        centre = shrunk(mean, spread if h == 1 else max(spread, lasting), max(min(n, 200) / h, 1))
    return centre, (recent + 2 * lasting) / 3, (2 * np.clip(squares / squares.sum(), 0.1, 0.9)) ** 0.75


def pooled(ratios, alpha, prior, against_higher, against_lower):
    ratios = np.sort([ratio for ratio in ratios if ratio > 0])
    rank = min(math.ceil((1 - alpha) * len(ratios)), len(ratios) - 2)
    if rank < 1:
        return prior
    quantile = MIDDLES[np.abs(np.log(MIDDLES / ratios[rank - 1])).argmin()]
    weights = [len(ratios) * min(alpha, 1 - alpha), against_higher if quantile > prior else against_lower]
    return np.average([quantile, prior], weights=weights)


def ends(y, forecast, h, alpha):
    """(rows, 2), for a series that starts negative, and forecasts that have no gaps."""
    errors, first = y - forecast, -math.log(alpha)
    units = [law(np.diff(y[: t + 1]), 1, 0)[1] for t in range(len(y))]
    found = np.full((len(y), 2), np.nan)
    moves, over_unit, over_size = np.zeros(len(y)), np.full(len(y), np.nan), np.full(len(y), np.nan)
    for t in range(h, len(y)):
        origin = t - h
        centre, own, sides = law(errors[: origin + 1], h, units[4])
        median = pooled(over_unit[:origin], 0.5, math.log(2) * math.sqrt(h), 3 * h, 3 * h)
        borrowed = units[origin] * median / math.log(2)
        size = np.average([own, borrowed], weights=[min(origin + 1, 100), math.sqrt(h)])
        size = own if math.isnan(borrowed) else size
        distance = abs(errors[t] - centre) / sides[int(errors[t] > centre)]
        over_unit[t], over_size[t] = distance / units[origin], distance / size
        scale = size * pooled(over_size[:origin], alpha, first, 3 * h, 100 * h) / first
        q = first + moves[: origin + 1].sum()
        found[t] = forecast[t] + centre + max(q, 0) * scale * sides * [-1, 1]
        if not math.isnan(size):
            moves[t] = 0.14 / math.sqrt(h) * ((q < 0 or distance > q * scale) - alpha)
    return found
