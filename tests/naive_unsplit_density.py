"""The unsplit density from its formulas, for one sample, with each part refitted for every row left out."""

import numpy as np
from scipy.special import expit, softmax
from scipy.stats import multivariate_t, pmean

from confsets.density.adaptive.unsplit import frozen


def standardised(rows):
    """The values, the rows' weights, and each column's recording step and two values near each end."""
    n = len(rows)
    deviations = rows - np.median(rows, axis=0)
    low, high = np.sort(deviations, axis=0)[[max(n // 6, 1), -1 - max(n // 6, 1)]]
    cap = np.minimum(np.sort(np.abs(deviations), axis=0)[-2], 3 * (high - low))
    values = deviations / np.minimum(np.abs(deviations), cap).mean(axis=0)
    beyond = np.maximum(low - deviations, deviations - high) / (high - low)
    steps = []
    for column in values.T:
        spans = np.ptp(np.lib.stride_tricks.sliding_window_view(np.sort(column), 3), axis=1)
        spans = np.sort(spans[spans > 0])
        middle = min(len(spans) // 2, len(spans) - 2)
        steps.append(spans[middle] * max(n - 3 - len(spans), 0) / (n - 2))
    wildness = (beyond / 3 - 1).clip(0, 1)
    ordinary = []
    for column, wild in zip(values.T, wildness.T, strict=True):
        inwards = np.array([1, 1 + frozen.END_ROWS])
        lower = wild[column < 0].sum() + inwards
        upper = n - 1 - wild[column > 0].sum() - inwards
        ordinary.append(np.interp([*lower, *upper[::-1]], np.arange(n), np.sort(column)))
    return values, (1 - wildness.max(axis=1)) ** 2, np.array(steps), ordinary


def warp(x, bend, ordinary, step):
    """z and dz / dx."""
    side = -1 if bend < 0 else 1
    end, inner = ordinary[::side][:2]
    shift = (abs(end) + frozen.END_MARGIN) / np.expm1(max(abs(bend), frozen.LEAST_BEND))
    shift = max(shift, abs(inner - end), step / 2)
    u = 2 * (side * (x - end) + shift) / shift
    return side * shift / 2 * np.where(u > 0, np.arcsinh(u), u), 1 / np.hypot(1, u.clip(0))


def warped(values, bends, ordinary, steps):
    return np.transpose(
        [warp(*column) for column in zip(values.T, bends, ordinary, steps, strict=True)], (1, 2, 0)
    )


def chosen_bends(values, weights, steps, ordinary):
    n, d = values.shape
    clipped = np.column_stack([x.clip(kept[0], kept[-1]) for x, kept in zip(values.T, ordinary, strict=True)])

    def posterior_mean(j, predictor):
        design = np.column_stack([np.ones(n), predictor]) * np.sqrt(weights)[:, None]
        likelihoods = []
        for bend in frozen.BENDS:
            z, slopes = warp(clipped[:, j], bend, ordinary[j], steps[j])
            z = z * np.sqrt(weights)
            residuals = z - design @ np.linalg.lstsq(design, z)[0]
            likelihoods.append(weights @ np.log(slopes) - weights.sum() / 2 * np.log(residuals @ residuals))
        return softmax(frozen.BEND_TEMPERING * np.array(likelihoods) - frozen.BEND_CHARGES) @ frozen.BENDS

    bends = np.array([posterior_mean(j, np.zeros(n)) for j in range(d)])
    if not 1 < d < n / 2:
        return bends
    z, slopes = warped(clipped, bends, ordinary, steps)
    scatter = scatter_of(z, weights) + np.diag(weights @ floors_of(steps, slopes))
    scatter += frozen.PREDICTOR_RIDGE * np.diag(scatter.diagonal())
    joint = []
    for j in range(d):
        rest = np.arange(d) != j
        joint.append(
            posterior_mean(j, z[:, rest] @ np.linalg.solve(scatter[rest][:, rest], scatter[rest, j]))
        )
    return (bends + joint) / 2


def floors_of(steps, slopes):
    return (steps**2 / 4 + frozen.LEAST_VARIANCE) * slopes**2


def scatter_of(z, w):
    centred = z - w @ z / w.sum()
    return centred.T @ (w[:, None] * centred)


def em_step(z, floors, memberships, weights, df, shrinkage, ridge=0.0, pooled_rows=0.0):
    """The held-out densities, the next memberships and weights, and the parts' means and scatters."""
    n, d = z.shape
    counts = weights.sum(axis=1)
    means = weights @ z / counts[:, None]
    scatters = np.array([scatter_of(z, w) + np.diag(w @ floors) for w in weights])
    pooled = scatters.sum(axis=0) / counts.sum()
    diagonal = shrinkage * np.diag(pooled.diagonal())
    precision = np.linalg.inv(pooled + diagonal)
    prior = pooled_rows * (pooled + diagonal) + ridge * np.diag(1 / precision.diagonal())
    for k, count in enumerate(counts):
        size = (np.trace(scatters[k] @ precision) / d + frozen.SIZE_ROWS) / (count + frozen.SIZE_ROWS)
        scatters[k] += size * prior + count * diagonal

    left_out = {}
    distances = np.empty(weights.shape)
    for k, i in np.ndindex(weights.shape):
        # A faint row at the part's mean stays behind.
        points = np.vstack([z, means[k]])
        w = np.append(weights[k], frozen.LEAST_COUNT)
        others = np.where(np.arange(n + 1) == i, 0, w)
        mean = others @ points / others.sum()
        scatter = scatters[k] - scatter_of(points, w) + scatter_of(points, others)
        left_out[k, i] = mean, scatter
        distances[k, i] = (z[i] - mean) @ np.linalg.solve(scatter, z[i] - mean)
    rows = counts + pooled_rows
    masses = memberships.sum(axis=1) - frozen.IDLE_ROWS
    say = (masses - 1).clip(1e-9, 1)
    inflation = say @ (rows * (weights * distances).sum(axis=1)) / (d * say @ memberships.sum(axis=1))
    factors = rows / max(inflation, 0.2)
    terms = np.empty(weights.shape)
    for (k, i), (mean, scatter) in left_out.items():
        law = multivariate_t(mean, scatter / factors[k], 1 / (1 / df + 1 / (rows[k] + 1)))
        terms[k, i] = max(masses[k] - memberships[k, i], 1e-100) * law.pdf(z[i])
    memberships = terms / terms.sum(axis=0)
    squares = distances * factors[:, None]
    reach = d + frozen.REACH * np.sqrt(2 * d)
    next_weights = memberships * (df + d) / (df + squares) * np.minimum(1, reach / squares)
    return terms.sum(axis=0) / (masses.clip(0).sum() - 1), memberships, next_weights, means, scatters


def cut(z, fit, units):
    _, memberships, weights, means, scatters = fit
    upper = []
    for w, mean, scatter in zip(weights, means, scatters, strict=True):
        power = np.linalg.matrix_power(scatter / units[:, None] ** 2, frozen.POWER_ROUNDS)
        places = (z - mean) @ power[:, (scatter.diagonal() / units**2).argmax()]
        upper.append(expit(frozen.CUT_SHARPNESS * places / np.sqrt(w @ places**2 / w.sum())))
    sides = np.array([upper, 1 - np.array(upper)])
    return np.concatenate(sides * memberships), np.concatenate(sides * weights)


def mixtures(z, floors, row_weights, heavy_df, most_parts):
    """For each mixture: its parts, its credence, and the log densities less their optimism."""
    n, d = z.shape
    ones = np.ones((1, n))
    prior = (frozen.LEAST_SHRINKAGE, frozen.RIDGE_ROWS * (d - 1))
    heavy = (None, ones, row_weights[None])
    for _ in range(frozen.HEAVY_STEPS):
        heavy = em_step(z, floors, *heavy[1:3], heavy_df, *prior)
    first = (2 * heavy[2]).clip(max=1)
    fit = em_step(z, floors, ones, first, frozen.LIGHT_DF, *prior)
    found = [(1, 1.0, np.log(heavy[0])), (1, 1.0, np.log(fit[0]))]
    best = max(row_weights @ logs for _, _, logs in found)
    for shrinkage in frozen.DIAGONAL_SHRINKAGES if d > 2 else ():
        found.append((1, 1.0, np.log(em_step(z, floors, ones, fit[2], frozen.PART_DF, shrinkage)[0])))
    units = first[0] @ (z - fit[3]) ** 2 / (first[0] @ np.abs(z - fit[3])) + 1e-6
    prior = (frozen.LEAST_SHRINKAGE, frozen.RIDGE_ROWS * (d - 1), frozen.POOLED_ROWS * (d + 2))
    credence = 1.0
    for parts in (2, 4, 8, 16):
        if credence == 0 or parts > min(most_parts, n / (frozen.ROWS_A_PART + d / 2)):
            break
        fit = (None, *cut(z, fit, units))
        for _ in range(frozen.PART_STEPS):
            fit = em_step(z, floors, *fit[1:3], frozen.PART_DF, *prior)
        logs = np.log(fit[0]) - frozen.OPTIMISM * (d + 1) * (d + 6) * np.sqrt(parts - 1) / n
        found.append((parts, credence, logs))
        credence *= np.interp(row_weights @ logs - best, frozen.GAIN_TO_GO_ON, [0, 1])
        best = max(best, row_weights @ logs)
    return found


def log_densities(rows):
    n, d = rows.shape
    values, weights, steps, ordinary = standardised(rows)
    found = mixtures(values, floors_of(steps, np.ones((n, d))), weights, frozen.HEAVY_DF, frozen.MOST_PARTS)
    bends = chosen_bends(values, weights, steps, ordinary)
    if bentness := np.interp(np.abs(bends).max(), frozen.BEND_TO_MATTER, [0, 1]):
        z, slopes = warped(values, bends, ordinary, steps)
        bent = mixtures(
            z, floors_of(steps, slopes), weights, frozen.WARPED_HEAVY_DF, frozen.MOST_WARPED_PARTS
        )
        found += [
            (parts, bentness * credence, logs + np.log(slopes).sum(axis=1)) for parts, credence, logs in bent
        ]
    parts, credences, logs = map(np.array, zip(*found, strict=True))
    credible = credences[:, None] * np.exp(logs)
    evidence = weights * np.log(credible / credible.max(axis=0) + np.exp(-frozen.ROW_INFLUENCE))
    densities = frozen.BACKGROUND_SHARE * multivariate_t(np.zeros(d), df=1).pdf(values)
    for i in range(n):
        others = np.delete(evidence, i, axis=1).sum(axis=1) - frozen.PARTS_CHARGE * (parts > 1)
        shares = softmax(frozen.TEMPERING * others + np.log(credences))
        densities[i] += pmean(np.exp(logs[:, i]), frozen.MEAN_POWER, weights=shares)
        kernels = np.delete((1 - weights) * multivariate_t(values[i], df=frozen.KERNEL_DF).pdf(values), i)
        densities[i] += (kernels.sum() - (1 - frozen.NEAREST_KERNEL_SHARE) * kernels.max()) / n
    return np.log(densities)
