"""Compiled loops over many samples. Every array has a last axis for them, which goes unsaid here.

Each loop takes the sixteen samples from `start` on, and reads as if for one: see `core/lane_arrays.py`.
"""

from typing import Any

import numpy as np

from confsets.core import lane_arrays, lanes
from confsets.core.arrays import Floats
from confsets.core.jit import kernel, step
from confsets.density.adaptive.unsplit import frozen

# Added to a divisor, or under a logarithm, that could be 0.
_TINY = 1e-100


@step
def _warped(value: Any, centre: Any, scale: Any, side: Any) -> tuple[Any, Any]:
    """z and dz / dx. On one `side` of the centre z = scale asinh((x - centre) / scale), else x - centre."""
    ratio = (value - centre) * side / scale
    bent = lanes.maximum(ratio, 0.0)
    root = lanes.sqrt(1.0 + bent * bent)
    return (lane_arrays.log(bent + root) + (ratio - bent)) * scale * side, 1.0 / root


@kernel()
def warp(values: Floats, parameters: Floats, warped: Floats, slopes: Floats) -> None:
    """Fill (row, column) values of z and dz / dx. `parameters` holds each column's centre, scale and side."""
    for start in range(0, values.shape[-1], lanes.WIDTH):
        x = lane_arrays.as_lanes(values, start)
        given = lane_arrays.as_lanes(parameters, start)
        z = lane_arrays.as_lanes(warped, start)
        slope = lane_arrays.as_lanes(slopes, start)
        for i in range(x.shape[0]):
            for a in range(x.shape[1]):
                z[i, a], slope[i, a] = _warped(x[i, a], given[0, a], given[1, a], given[2, a])


@kernel()
def warp_likelihoods(
    values: Floats, weights: Floats, predictors: Floats, trials: Floats, out: Floats
) -> None:
    """Fill the (trial, column) log likelihoods of a normal regression of each warped column on its predictor.

    That is sum of w log dz / dx - (sum of w) / 2 log(residual sum of squares). Predictors have a weighted
    mean of 0, and a weighted sum of squares of 1 or 0.
    """
    for start in range(0, values.shape[-1], lanes.WIDTH):
        x = lane_arrays.as_lanes(values, start)
        w = lane_arrays.as_lanes(weights, start)
        predictor = lane_arrays.as_lanes(predictors, start)
        given = lane_arrays.as_lanes(trials, start)
        likelihood = lane_arrays.as_lanes(out, start)
        for trial in range(given.shape[1]):
            for a in range(x.shape[1]):
                centre = given[0, trial, a]
                scale = given[1, trial, a]
                side = given[2, trial, a]
                middle = _warped(lanes.full(0.0), centre, scale, side)[0]
                count = lanes.full(_TINY)
                total = squares = products = jacobian = lanes.full(0.0)
                for i in range(x.shape[0]):
                    z, slope = _warped(x[i, a], centre, scale, side)
                    weighted = w[i] * (z - middle)
                    count += w[i]
                    total += weighted
                    squares += weighted * (z - middle)
                    products += weighted * predictor[i, a]
                    jacobian += w[i] * lane_arrays.log(slope)
                spread = squares - total * total / count
                residual = lanes.maximum(spread - products * products, 1e-9 * spread + _TINY)
                likelihood[trial, a] = jacobian - count * 0.5 * lane_arrays.log(residual)


@kernel()
def moments(
    values: Floats, floors: Floats, weights: Floats, counts: Floats, means: Floats, scatters: Floats
) -> None:
    """Fill each part's total weight, mean and scatter. A row adds its `floors` to the scatter's diagonal."""
    for start in range(0, values.shape[-1], lanes.WIDTH):
        z = lane_arrays.as_lanes(values, start)
        floor = lane_arrays.as_lanes(floors, start)
        w = lane_arrays.as_lanes(weights, start)
        count = lane_arrays.as_lanes(counts, start)
        mean = lane_arrays.as_lanes(means, start)
        scatter = lane_arrays.as_lanes(scatters, start)
        n, d = z.shape
        for k in range(len(w)):
            total = lanes.full(_TINY)
            for i in range(n):
                total += w[k, i]
            count[k] = total
            for a in range(d):
                first = added = lanes.full(0.0)
                for i in range(n):
                    first += w[k, i] * z[i, a]
                    added += w[k, i] * floor[i, a]
                mean[k, a] = first / total
                for b in range(a + 1):
                    second = lanes.full(0.0)
                    for i in range(n):
                        second += w[k, i] * (z[i, a] - mean[k, a]) * (z[i, b] - mean[k, b])
                    scatter[k, a, b] = scatter[k, b, a] = second
                scatter[k, a, a] += added


@kernel()
def whiten(matrices: Floats, whiteners: Floats) -> None:
    """Fill the lower triangle of W, the inverse of each matrix's Cholesky factor L, so that W A W' = I."""
    for start in range(0, matrices.shape[-1], lanes.WIDTH):
        matrix = lane_arrays.as_lanes(matrices, start)
        inverse = lane_arrays.as_lanes(whiteners, start)
        d = matrix.shape[1]
        for k in range(len(matrix)):
            for a in range(d):
                # Row a of L is W times row a of A. It is kept for a moment where row a of W will go.
                pivot = matrix[k, a, a]
                for b in range(a):
                    entry = lanes.full(0.0)
                    for c in range(b + 1):
                        entry += inverse[k, b, c] * matrix[k, a, c]
                    inverse[k, a, b] = entry
                    pivot -= entry * entry
                diagonal = 1.0 / lanes.sqrt(lanes.maximum(pivot, 1e-14 * matrix[k, a, a] + _TINY))
                inverse[k, a, a] = diagonal
                for c in range(a):
                    entry = lanes.full(0.0)
                    for b in range(c, a):
                        entry -= inverse[k, a, b] * inverse[k, b, c]
                    inverse[k, a, c] = entry * diagonal


@kernel()
def pool(counts: Floats, scatters: Floats, shrinkage: float, pooled: Floats) -> None:
    """Fill the parts' pooled covariance, with its diagonal raised by the share `shrinkage`."""
    for start in range(0, counts.shape[-1], lanes.WIDTH):
        count = lane_arrays.as_lanes(counts, start)
        scatter = lane_arrays.as_lanes(scatters, start)
        covariance = lane_arrays.as_lanes(pooled, start)
        total = lanes.full(0.0)
        for k in range(len(count)):
            total += count[k]
        for a in range(scatter.shape[1]):
            for b in range(a + 1):
                entry = lanes.full(0.0)
                for k in range(len(count)):
                    entry += scatter[k, a, b]
                covariance[0, a, b] = entry / total
            covariance[0, a, a] = covariance[0, a, a] * (1 + shrinkage)


@kernel()
def add_prior(
    counts: Floats,
    scatters: Floats,
    pooled: Floats,
    pooled_whitener: Floats,
    shrinkage: float,
    ridge_rows: float,
    pooled_rows: float,
    size_rows: float,
) -> None:
    """Add to each part's scatter S, of count c, what is believed before its rows are seen.

    With the pooled covariance C and its inverse P, that is

        size (pooled_rows C + ridge_rows diag(1 / P_jj)) + c shrinkage diag(C_jj).

    The size, near trace(S P) / (c d), keeps a tight part from being blurred by a wide one. 1 / P_jj is what
    the other columns leave of column j's variance, so the ridge does not thicken a thin cloud.
    """
    for start in range(0, counts.shape[-1], lanes.WIDTH):
        count = lane_arrays.as_lanes(counts, start)
        scatter = lane_arrays.as_lanes(scatters, start)
        covariance = lane_arrays.as_lanes(pooled, start)
        whitener = lane_arrays.as_lanes(pooled_whitener, start)
        d = scatter.shape[1]
        for k in range(len(count)):
            trace = lanes.full(0.0)
            for a in range(d):
                for b in range(a + 1):
                    precision = lanes.full(0.0)
                    for c in range(a, d):
                        precision += whitener[0, c, a] * whitener[0, c, b]
                    trace += precision * scatter[k, a, b] * (1.0 if a == b else 2.0)
            size = (lanes.maximum(trace, 0.0) * (1 / d) + size_rows) / (count[k] + size_rows)
            for a in range(d):
                precision = lanes.full(0.0)
                for c in range(a, d):
                    precision += whitener[0, c, a] * whitener[0, c, a]
                scatter[k, a, a] += size * ridge_rows / precision
                scatter[k, a, a] += count[k] * covariance[0, a, a] * (shrinkage / (1 + shrinkage))
                for b in range(a + 1):
                    scatter[k, a, b] += size * pooled_rows * covariance[0, a, b]
                    scatter[k, b, a] = scatter[k, a, b]


@kernel()
def held_out_distances(
    values: Floats,
    weights: Floats,
    counts: Floats,
    means: Floats,
    whiteners: Floats,
    distances: Floats,
    shrinkages: Floats,
) -> None:
    """Fill (part, row) tables with what a part is to a row once that row is taken out of it.

    With count c, scatter A and r = z - mean, a row of weight w leaves A - g r r', where g = w c / (c - w).
    If h = r' A^-1 r, the determinant shrinks by 1 - g h, and the squared distance in the metric of what is
    left is (c / (c - w))^2 h / (1 - g h) (Sherman and Morrison).
    """
    for start in range(0, values.shape[-1], lanes.WIDTH):
        z = lane_arrays.as_lanes(values, start)
        w = lane_arrays.as_lanes(weights, start)
        count = lane_arrays.as_lanes(counts, start)
        mean = lane_arrays.as_lanes(means, start)
        whitener = lane_arrays.as_lanes(whiteners, start)
        distance = lane_arrays.as_lanes(distances, start)
        shrinkage = lane_arrays.as_lanes(shrinkages, start)
        n, d = z.shape
        for k in range(len(w)):
            for i in range(n):
                leverage = lanes.full(0.0)
                for a in range(d):
                    white = lanes.full(0.0)
                    for b in range(a + 1):
                        white += whitener[k, a, b] * (z[i, b] - mean[k, b])
                    leverage += white * white
                leverage = lanes.minimum(leverage, 1e250)
                growth = (count[k] + frozen.LEAST_COUNT) / (count[k] + frozen.LEAST_COUNT - w[k, i])
                shrinkage[k, i] = lanes.maximum(1.0 - w[k, i] * growth * leverage, frozen.LEAST_DETERMINANT)
                distance[k, i] = growth * growth * leverage / shrinkage[k, i]


@step
def _log_gamma(x: Any) -> Any:
    """By Stirling's series, but for a constant."""
    return (x - 0.5) * lane_arrays.log(x) - x + (1 / 12) / x


@kernel()
def student_laws(
    distances: Floats,
    memberships: Floats,
    weights: Floats,
    counts: Floats,
    whiteners: Floats,
    pooled_rows: float,
    df: float,
    fewest: float,
    masses: Floats,
    factors: Floats,
    freedoms: Floats,
    log_peaks: Floats,
) -> None:
    """Fill what makes each part a Student law for a row that it has not seen.

    Its mass is its rows less `fewest`. Its factor turns the held-out distances into squared Mahalanobis
    ones, whose weighted mean over the mixture is d. Its degrees of freedom combine `df` with its count, as
    1 / (1 / df + 1 / count). Its log peak is its density at its mean, over the mass of the whole mixture.
    """
    for start in range(0, distances.shape[-1], lanes.WIDTH):
        distance = lane_arrays.as_lanes(distances, start)
        membership = lane_arrays.as_lanes(memberships, start)
        w = lane_arrays.as_lanes(weights, start)
        count = lane_arrays.as_lanes(counts, start)
        whitener = lane_arrays.as_lanes(whiteners, start)
        mass = lane_arrays.as_lanes(masses, start)
        factor = lane_arrays.as_lanes(factors, start)
        freedom = lane_arrays.as_lanes(freedoms, start)
        log_peak = lane_arrays.as_lanes(log_peaks, start)
        d = whitener.shape[1]
        observed = expected = whole = lanes.full(_TINY)
        for k in range(len(count)):
            rows = squares = lanes.full(0.0)
            for i in range(distance.shape[1]):
                rows += membership[k, i]
                squares += w[k, i] * distance[k, i]
            mass[k] = rows - fewest
            # A part of a row or two says nothing of the scale.
            say = lanes.minimum(lanes.maximum(mass[k] - 1.0, 1e-9), 1.0)
            observed += say * squares * (count[k] + pooled_rows)
            expected += say * rows * float(d)
            whole += lanes.maximum(mass[k], 0.0)
        inflation = lanes.maximum(observed / expected, 0.2)
        for k in range(len(count)):
            rows = count[k] + pooled_rows
            factor[k] = rows / inflation
            freedom[k] = df * (rows + 1.0) / (df + rows + 1.0)
            height = _log_gamma((freedom[k] + float(d)) * 0.5) - _log_gamma(freedom[k] * 0.5)
            height += d / 2 * lane_arrays.log(factor[k] / (freedom[k] * np.pi))
            for a in range(d):
                height += lane_arrays.log(whitener[k, a, a])
            log_peak[k] = height - lane_arrays.log(lanes.maximum(whole - 1.0, 1.0))


@kernel()
def student_terms(
    distances: Floats,
    shrinkages: Floats,
    memberships: Floats,
    masses: Floats,
    factors: Floats,
    freedoms: Floats,
    log_peaks: Floats,
    d: float,
    terms: Floats,
) -> None:
    """Fill the (part, row) logs of (other rows in the part) times (its Student density)."""
    for start in range(0, distances.shape[-1], lanes.WIDTH):
        distance = lane_arrays.as_lanes(distances, start)
        shrinkage = lane_arrays.as_lanes(shrinkages, start)
        membership = lane_arrays.as_lanes(memberships, start)
        mass = lane_arrays.as_lanes(masses, start)
        factor = lane_arrays.as_lanes(factors, start)
        freedom = lane_arrays.as_lanes(freedoms, start)
        log_peak = lane_arrays.as_lanes(log_peaks, start)
        term = lane_arrays.as_lanes(terms, start)
        for k in range(distance.shape[0]):
            rate = factor[k] / freedom[k]
            power = (freedom[k] + d) * 0.5
            for i in range(distance.shape[1]):
                others = lanes.maximum(mass[k] - membership[k, i], _TINY)
                height = log_peak[k] + 0.5 * lane_arrays.log(others * others / shrinkage[k, i])
                term[k, i] = height - power * lane_arrays.log(1.0 + distance[k, i] * rate)


@kernel()
def normalise(terms: Floats, shares: Floats, log_sums: Floats) -> None:
    """From (part, row) log terms, fill each term's share of its row's sum, and the logs of those sums."""
    for start in range(0, terms.shape[-1], lanes.WIDTH):
        term = lane_arrays.as_lanes(terms, start)
        share = lane_arrays.as_lanes(shares, start)
        log_sum = lane_arrays.as_lanes(log_sums, start)
        parts, n = term.shape
        for i in range(n):
            largest = term[0, i]
            for k in range(1, parts):
                largest = lanes.maximum(largest, term[k, i])
            total = lanes.full(0.0)
            for k in range(parts):
                # Far enough from underflow that no later product is subnormal, which would be slow.
                share[k, i] = lanes.exp(lanes.maximum(term[k, i] - largest, -200.0))
                total += share[k, i]
            inverse = 1.0 / total
            for k in range(parts):
                share[k, i] = share[k, i] * inverse
            log_sum[i] = largest + lane_arrays.log(total)


@kernel()
def robust_weights(
    distances: Floats,
    memberships: Floats,
    factors: Floats,
    d: float,
    df: float,
    reach: float,
    weights: Floats,
) -> None:
    """Fill Student's weights, membership (df + d) / (df + D^2), which past D^2 = `reach` fall faster."""
    for start in range(0, distances.shape[-1], lanes.WIDTH):
        distance = lane_arrays.as_lanes(distances, start)
        membership = lane_arrays.as_lanes(memberships, start)
        factor = lane_arrays.as_lanes(factors, start)
        weight = lane_arrays.as_lanes(weights, start)
        for k in range(distance.shape[0]):
            for i in range(distance.shape[1]):
                square = lanes.minimum(distance[k, i] * factor[k], 1e100)
                weight[k, i] = (
                    membership[k, i] * ((df + d) * reach) / ((df + square) * lanes.maximum(square, reach))
                )


@kernel()
def principal_axes(scatters: Floats, units: Floats, rounds: int, axes: Floats) -> None:
    """Fill each part's longest axis when columns are in `units`, by the power method from its widest column.

    The axes are divided by the units again, to be applied to the values as they are.
    """
    for start in range(0, scatters.shape[-1], lanes.WIDTH):
        scatter = lane_arrays.as_lanes(scatters, start)
        unit = lane_arrays.as_lanes(units, start)
        axis = lane_arrays.as_lanes(axes, start)
        d = len(unit)
        product = lane_arrays.as_lanes(np.empty((d, lanes.WIDTH)), 0)
        for k in range(len(scatter)):
            widest = lanes.full(-1.0)
            for a in range(d):
                variance = scatter[k, a, a] / (unit[a] * unit[a])
                for b in range(d):
                    unit_vector = lanes.full(1.0 if a == b else 0.0)
                    axis[k, b] = lane_arrays.if_above(variance, widest, unit_vector, axis[k, b])
                widest = lanes.maximum(widest, variance)
            for _ in range(rounds):
                squares = lanes.full(_TINY)
                for a in range(d):
                    entry = lanes.full(0.0)
                    for b in range(d):
                        entry += scatter[k, a, b] * axis[k, b]
                    product[a] = entry / (unit[a] * unit[a] * widest)
                    squares += product[a] * product[a]
                for a in range(d):
                    axis[k, a] = product[a] / lanes.sqrt(squares)


@kernel()
def halves(
    values: Floats, weights: Floats, means: Floats, axes: Floats, sharpness: float, shares: Floats
) -> None:
    """Fill (side, part, row) shares: logistic in each row's place along the axis, in standard deviations."""
    for start in range(0, values.shape[-1], lanes.WIDTH):
        z = lane_arrays.as_lanes(values, start)
        w = lane_arrays.as_lanes(weights, start)
        mean = lane_arrays.as_lanes(means, start)
        axis = lane_arrays.as_lanes(axes, start)
        share = lane_arrays.as_lanes(shares, start)
        n, d = z.shape
        for k in range(len(w)):
            count = squares = lanes.full(_TINY)
            for i in range(n):
                place = lanes.full(0.0)
                for a in range(d):
                    place += axis[k, a] * (z[i, a] - mean[k, a])
                share[0, k, i] = place
                count += w[k, i]
                squares += w[k, i] * place * place
            rate = sharpness * lanes.sqrt(count / squares)
            for i in range(n):
                odds = lanes.exp(lanes.minimum(lanes.maximum(share[0, k, i] * rate, -50.0), 50.0))
                share[1, k, i] = 1.0 / (1.0 + odds)
                share[0, k, i] = odds * share[1, k, i]
