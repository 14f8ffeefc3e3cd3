"""The unsplit score, written from its definition: dense algebra on the whole augmented sample.

It has no notion of a candidate, so it is symmetric in the rows by construction.
"""

import itertools
import math

import numpy as np
from scipy import special, stats

from confsets.regression.unsplit import frozen, regimes


def bulk(values):
    tail = int(frozen.TAIL_SHARE * len(values))
    return np.sort(values)[[tail, -1 - tail]]


def logarithm(column):
    positive = np.sort(column[column > 0])
    if len(positive) == 0 or bulk(column)[0] < 0:
        return None
    offset = frozen.LOG_OFFSET * positive[int(frozen.TAIL_SHARE * len(positive))]
    return np.sign(column) * np.log1p(np.abs(column) / offset)


def standardised(numbers, long_tails=False):
    """The columns, and each row's noise variance."""
    columns = np.zeros_like(numbers)
    noise = np.ones(len(numbers))
    for j, column in enumerate(numbers.T):
        low, high = bulk(column) if np.ptp(bulk(column)) else (column.min(), column.max())
        if low < high:
            position = (column - low) / (high - low) - 0.5
            excess = np.maximum(np.abs(position) - 0.5 - frozen.COVARIATE_FENCE, 0)
            if long_tails:
                position -= np.sign(position) * (excess - np.log1p(excess))
            excess = excess**4 * (not long_tails)
            position -= np.average(position, weights=1 / (1 + excess))
            columns[:, j] = position / np.sqrt(np.average(position**2, weights=1 / (1 + excess)))
            noise += excess
    return columns, noise


def squashed(columns):
    return columns / np.hypot(frozen.CURVE_REACH, columns)


def ridge_models(columns, categories):
    """For each model, a matrix whose coefficients have independent standard normal priors."""
    rows, d = columns.shape
    p = d + categories.shape[1]
    size = max(d + (categories**2).sum() / rows, 1) ** -0.5
    n_curves = 0
    if 0 < d <= frozen.MOST_COLUMNS_FOR_CURVES:
        n_curves = np.clip(frozen.CURVES_IN_ALL // d, frozen.FEWEST_CURVES, frozen.MOST_CURVES)
    curves = [
        np.cos(k * np.arccos(squashed(columns))) * max(k / 2, 1) ** -frozen.CURVE_DECAY / math.sqrt(d)
        for k in range(1, n_curves + 1)
    ]
    factors = np.column_stack([squashed(columns), categories]).T
    pairs = list(itertools.combinations(factors, 2)) if p <= frozen.MOST_COLUMNS_FOR_PRODUCTS else []
    products = [a * b * frozen.PRODUCT_SIZE / math.sqrt(len(pairs)) for a, b in pairs]
    nested = [[], curves[:2], curves[:2] + products, curves[:4] + products, curves + products]
    priors = [*frozen.PRIOR_VARIANCES] + [frozen.NEARLY_FLAT_PRIOR] * (2 * d < rows)
    for linear, category, curve in np.sqrt(priors):
        for rest in {len(rest): rest for rest in nested}.values():
            parts = [linear * size * columns, category * size * categories, *(curve * part for part in rest)]
            yield np.column_stack(parts)


def fit(design, weights):
    """The posterior covariance of the fit at all the rows, and half the log determinant of the precision."""
    design = np.column_stack([np.ones(len(design)), design])
    penalty = np.eye(design.shape[1])[1:]
    root = np.linalg.qr(np.vstack([design * np.sqrt(weights)[:, None], penalty]), mode="r")
    whitened = np.linalg.solve(root.T, design.T)
    return whitened.T @ whitened, np.log(np.abs(np.diag(root))).sum()


def sum_of_squares(covariance, weights, z):
    return (weights * z) @ (z - covariance @ (weights * z))


def selected_models(columns, weights, z):
    """Forward selection by refitting with every column in turn. It yields designs and their log priors."""
    rows, p = columns.shape
    if p <= frozen.MOST_COLUMNS_FOR_PRODUCTS:
        return
    columns = columns * math.sqrt(frozen.SELECTED_VARIANCE)
    chosen = []
    for k in range(1, min(p - 1, (rows - 1) // frozen.ROWS_PER_SELECTED_COLUMN) + 1):
        others = [j for j in range(p) if j not in chosen]
        sums = [sum_of_squares(fit(columns[:, [*chosen, j]], weights)[0], weights, z) for j in others]
        chosen.append(others[np.argmin(sums)])
        if k in frozen.SELECTED_COLUMNS:
            yield columns[:, chosen], -math.log(math.comb(p, k))


def typical_size(scores):
    mean_root = np.sqrt(np.abs(scores) + frozen.LEAST_TYPICAL_SIZE).mean()
    return (mean_root / (2**0.25 * math.gamma(0.75) / math.sqrt(math.pi))) ** 2


def averaged_residuals(numbers, categories, y, regime):
    fitted = regime.fitted
    with np.errstate(all="ignore"):
        powers = np.nan_to_num([y, 2 * np.sqrt(y), np.log(y)], neginf=0)[: regime.n_powers]
    powers -= np.median(powers[:, fitted], axis=1, keepdims=True)
    log_jacobian = 0.0
    if regime.n_powers > 1:
        floor = np.sort(y[fitted & (y > 0)])[1]
        log_jacobian = np.log(np.where(y == 0, frozen.ZERO_SHARE * floor, y.clip(floor))[fitted]).mean()

    columns, noise = standardised(numbers)
    models = [(design, noise, 0.0) for design in ridge_models(columns, categories)]
    selected = selected_models(np.hstack([columns, categories]), fitted / noise, powers[:2][-1])
    models += [(design, noise, log_prior) for design, log_prior in selected]
    logs = [logarithm(column) for column in numbers.T]
    has_logs = any(log is not None for log in logs)
    logged = numbers.copy()
    for j, log in enumerate(logs):
        logged[:, j] = numbers[:, j] if log is None else log
    has_tails = np.count_nonzero(standardised(logged)[1] > 1) >= frozen.FEWEST_IN_LONG_TAIL
    for long_tails in [False] * has_logs + [True] * bool(has_tails):
        columns, noise = standardised(logged, long_tails)
        models += [(design, noise, 0.0) for design in ridge_models(columns, categories)]

    freedom = fitted.sum() - 1
    residuals, likelihoods, effects = [], [], []
    for design, noise, log_prior in models:
        weights = fitted / noise
        covariance, log_determinant = fit(design, weights)
        log_determinant += np.log(noise[fitted].clip(max=frozen.MOST_COUNTED_VARIANCE)).sum() / 2
        deviations = np.sqrt(noise + np.where(fitted, -1, 1) * np.diag(covariance))
        squares = np.array([sum_of_squares(covariance, weights, z) for z in powers])
        errors = powers - (powers * weights) @ covariance
        residuals.append(errors / deviations / np.sqrt(squares / freedom)[:, None])
        jacobians = np.array([0, -0.5, -1])[: len(powers)] * log_jacobian
        rest = (squares - ((errors / deviations)[:, fitted] ** 2).max(axis=1)).clip(1e-4 * squares)
        squares = np.minimum(squares, rest * math.exp(frozen.MOST_COUNTED_RESIDUAL**2 / freedom))
        likelihoods.append(log_prior - log_determinant + freedom * (jacobians - np.log(squares) / 2))
        effects.append((covariance - np.diag(np.diag(covariance))) / np.outer(deviations, deviations))
    shares = special.softmax(frozen.TEMPERING * np.array(likelihoods))
    original = np.einsum("mp,mpi->i", shares, residuals)

    leading = (shares.sum(axis=1) - frozen.LEADING_SHARE * shares.sum(axis=1).max()).clip(0)
    effect = np.average(effects, axis=0, weights=leading)
    scores = original
    cuts = np.zeros(len(y))
    for _ in range(frozen.HUBER_STEPS):
        limit = frozen.HUBER_LIMIT * typical_size(scores[fitted])
        cuts += frozen.HUBER_STEP_SIZE * ((scores - scores.clip(-limit, limit)) * fitted - cuts)
        scores = original + effect @ cuts
    return scores


def scales(numbers, categories, sizes):
    """One plus each row's prediction from a ridge regression of the other rows' relative sizes."""
    d = numbers.shape[1]
    p = d + categories.shape[1]
    design = np.empty((len(sizes), 0))
    if 0 < p <= frozen.MOST_COLUMNS_FOR_SCALE:
        inner = squashed(standardised(numbers)[0])
        angles = np.arccos(inner.clip(*np.sort(inner, axis=0)[[1, -2]]))
        orders = range(1, max(frozen.SCALE_CURVES // max(d, 1), 1) + 1)
        curves = [np.cos(k * angles) * math.sqrt(2 / k) for k in orders]
        design = np.hstack([*curves, categories * math.sqrt(0.5)]) * math.sqrt(frozen.SCALE_VARIANCE / p)
    others = 1 - np.eye(len(sizes))
    predictions = [fit(design, weights)[0][row] @ (weights * sizes) for row, weights in enumerate(others)]
    return np.maximum(1 + np.array(predictions), frozen.LEAST_SCALE)


def signed_scores(features, indicators, y):
    regime = regimes.regime_of(y, y == np.round(y))
    fitted = regime.fitted
    numbers = features[:, ~indicators]
    categories = (features - features.mean(axis=0))[:, indicators] / frozen.INDICATOR_SPREAD
    scores = averaged_residuals(numbers, categories, y, regime)
    typical = typical_size(scores[fitted])
    sizes = np.abs(scores).clip(max=frozen.RESIDUAL_CAP * typical)
    scores = scores / scales(numbers, categories, (sizes / sizes[fitted].mean() - 1) * fitted)

    ascending = np.sort(scores[fitted])
    middle = max(frozen.TAIL_POINT * (len(ascending) + 1), 3)
    triangle = (middle - 1 - np.abs(np.arange(1, len(ascending) + 1) - middle)).clip(0)
    tails = np.clip(
        np.array([ascending[::-1], -ascending]) / typical, frozen.SHORTEST_TAIL, frozen.LONGEST_TAIL
    )
    upper, lower = stats.hmean(tails, axis=1, weights=triangle)
    ratio = math.log(upper / lower)
    scores = scores * np.exp(-np.sign(scores) * ratio**3 / (ratio**2 + frozen.SKEW_DOUBT / fitted.sum()) / 2)

    no_power = ((y < 0) & (regime.n_powers > 1)) | ((y == 0) & (regime.n_powers > 2))
    scores = np.where(no_power, -1e30 * (2 - y), scores)
    return np.where(regime.imposed != 0, regime.imposed, scores)


def unlikeliness(scores):
    near = np.abs(scores) < frozen.KERNEL_REACH
    centres = scores[near]
    student = stats.t.pdf(centres, frozen.DENSITY_FREEDOM, scale=typical_size(centres))
    logs = [np.log(student)]
    for bandwidth in frozen.WIDEST_BANDWIDTH / np.array([1, 2, 4]):
        kernels = stats.norm.pdf(centres, centres[:, None], bandwidth)
        np.fill_diagonal(kernels, student)
        logs.append(np.log(kernels.mean(axis=0)))
    likelihoods = np.sum(logs, axis=1) - frozen.KERNEL_HANDICAP * np.array([0, 1, 1, 1])
    strangeness = 1e3 + np.abs(scores)
    strangeness[near] = -special.softmax(frozen.TEMPERING * likelihoods) @ logs
    return strangeness


def counts(features, indicators, y):
    """For each side, and each row of the augmented sample: how many rows are at least as strange."""
    scores = signed_scores(features, indicators, y)
    lower = np.where(scores == regimes.LACKS_WHOLENESS, scores, -scores)
    sides = {"both": np.abs(scores), "upper": scores, "lower": lower, "density": unlikeliness(scores)}
    return {
        side: (strangeness >= (strangeness - frozen.TIE * (1 + np.abs(strangeness)))[:, None]).sum(axis=1)
        for side, strangeness in sides.items()
    }
