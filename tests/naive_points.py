"""Textbook conformal p-values for points. Nothing here comes from the package."""

import math

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

MULTIPLES = (2, 1, 1 / 2, 1 / 4, 1 / 8)


def squared_distances(points, scale):
    """In units of `scale`: a number, one for each column (0 must match exactly), or a covariance."""
    gaps = points[:, None] - points[None]
    if np.ndim(scale) == 2:
        return np.einsum("ijk,kl,ijl->ij", gaps, np.linalg.inv(scale), gaps)
    with np.errstate(divide="ignore", invalid="ignore"):
        return (np.where(gaps == 0, 0, gaps / scale) ** 2).sum(axis=2)


def log_kernels(points, bandwidth, kernel):
    squares = squared_distances(points, bandwidth)
    with np.errstate(divide="ignore"):
        logs = -squares / 2 if kernel == "gaussian" else np.log((1 - squares / (points.shape[1] + 4)).clip(0))
    np.fill_diagonal(logs, -np.inf)
    return logs


def kde_counts(data, y, bandwidth, kernel="gaussian", ranked=slice(None)):
    """(greater, equal) by the augmented density. The two terms that both sides share are left out."""
    logs = log_kernels(np.vstack([data, y]), bandwidth, kernel)
    theirs = logsumexp(logs[:-1, :-1], axis=1)
    mine = logsumexp(np.where(np.eye(len(data), dtype=bool), -np.inf, logs[-1, :-1]), axis=1)
    if kernel != "gaussian":
        theirs, mine = np.exp(theirs), np.exp(mine)
    equal = np.isclose(
        theirs, mine, rtol=0, atol=1e-10 * np.maximum(1, np.abs(np.nan_to_num(mine, neginf=0)))
    )
    return int(((theirs < mine) & ~equal)[ranked].sum()), int(equal[ranked].sum()) + 1


def deviation_and_step(points):
    ordered = np.sort(points, axis=0)
    if len(points) < 4:
        return np.zeros(points.shape[1]), np.zeros(points.shape[1])
    pulled_in = ordered.clip(ordered[1], ordered[-2])
    steps, quarter = [], (len(points) - 1) // 4
    for column in pulled_in.T:
        gaps = np.diff(column)
        steps.append(
            np.median(gaps[gaps > 1e-10 * np.ptp(column[quarter : len(column) - quarter])])
            if np.ptp(column)
            else 0
        )
    return (pulled_in - pulled_in[0]).std(axis=0, ddof=1), np.array(steps)


def likelihood_bandwidth(points, kernel="gaussian"):
    n, d = points.shape
    deviation, step = deviation_and_step(points)
    best, best_likelihood = None, -np.inf
    for multiple in MULTIPLES:
        bandwidth = np.maximum(multiple * deviation * n ** (-1 / (d + 4)), step)
        own = logsumexp(log_kernels(points, bandwidth, kernel), axis=1)
        own = np.where(own < math.log(1e-10), -np.inf, own) if kernel != "gaussian" else own
        kept = np.sort(own)[math.floor(0.05 * n) :]
        kept = kept[kept > -np.inf] if kernel == "gaussian" else kept
        likelihood = (kept - np.log(bandwidth[bandwidth > 0]).sum() - 0.07 * math.log2(2 / multiple)).sum()
        if best is None or likelihood > best_likelihood + 1e-9 * n:
            best, best_likelihood = bandwidth, likelihood
    return best


def likelihood_counts(data, y, kernel="gaussian"):
    return kde_counts(data, y, likelihood_bandwidth(np.vstack([data, y]), kernel), kernel)


def counts(scores, ranked=slice(None)):
    """(greater, equal) for the last score."""
    others, own = scores[:-1][ranked], scores[-1]
    equal = np.isclose(others, own, rtol=1e-10, atol=0)
    return int(((others > own) & ~equal).sum()), int(equal.sum()) + 1


def mean_scores(points, scale):
    points = points - points[0]
    return cdist(points / scale, points.mean(axis=0, keepdims=True) / scale)[:, 0]


def knn_scores(points, scale, k):
    return np.sort(np.sqrt(squared_distances(points, scale)), axis=1)[:, 1 : k + 1].mean(axis=1)


def kernel_sums(data, points, bandwidth, kernel="gaussian"):
    squares = cdist((points - data[0]) / bandwidth, (data - data[0]) / bandwidth, "sqeuclidean")
    return (
        np.exp(-squares / 2) if kernel == "gaussian" else (1 - squares / (data.shape[1] + 4)).clip(0)
    ).sum(axis=1)
