"""Textbook versions of the further scores and of anomaly detection. They share nothing with the package."""

from fractions import Fraction

import numpy as np
from scipy.special import logsumexp
from scipy.stats import multivariate_normal


def pvalue(ranked_scores, own):
    return (1 + np.sum(np.asarray(ranked_scores) >= own - 1e-10 * abs(own))) / (len(ranked_scores) + 1)


def mixture_scores(points, weights, centres, covariances):
    """Minus the log of the largest weighted component density."""
    parts = zip(weights, centres, covariances, strict=True)
    return -np.max([np.log(w) + multivariate_normal(m, c).logpdf(points) for w, m, c in parts], axis=0)


def nearest_centre(points, centres, deviations):
    """Each point's distance to the nearest centre, and that centre."""
    distances = np.array([[np.linalg.norm((x - centre) / deviations) for centre in centres] for x in points])
    return distances.min(axis=1), distances.argmin(axis=1)


def in_ellipsoids(points, centres, covariances, radii):
    parts = list(zip(centres, covariances, radii, strict=True))
    return np.array([any((x - m) @ np.linalg.solve(c, x - m) <= r**2 for m, c, r in parts) for x in points])


def pseudo_density_scores(rows, distance, bandwidth):
    """Minus the log kernel sum at each row over the others."""
    return np.array(
        [
            -logsumexp([-((distance(x, y) / bandwidth) ** 2) / 2 for j, y in enumerate(rows) if j != i])
            for i, x in enumerate(rows)
        ]
    )


def pseudo_density_pvalue(rows, candidate, distance, bandwidth, ranked=slice(None)):
    scores = pseudo_density_scores([*rows, candidate], distance, bandwidth)
    return pvalue(scores[:-1][ranked], scores[-1])


def cancelled_pvalue(rows, candidate, distance, bandwidth):
    """For a symmetric distance, without the term that a row and the candidate share, which can swamp both."""
    own = pseudo_density_scores(rows, distance, bandwidth)
    logs = np.array([-((distance(candidate, row) / bandwidth) ** 2) / 2 for row in rows])
    mine = np.array([-logsumexp(np.delete(logs, i)) for i in range(len(rows))])
    return (1 + np.sum(own >= mine - 1e-10 * np.abs(mine))) / (len(rows) + 1)


def benjamini_hochberg(pvalues, level):
    """In fractions."""
    ordered, m = sorted(pvalues), len(pvalues)
    passing = [p for k, p in enumerate(ordered, 1) if p <= level * Fraction(k, m)]
    return [bool(passing) and p <= passing[-1] for p in pvalues]


def anomalies(data, new, scores_of, level):
    """P-values and flags, from one score of all the rows together."""
    scores, n = scores_of(np.vstack([data, new])), len(data)
    pvalues = [Fraction(round(pvalue(scores[:n], own) * (n + 1)), n + 1) for own in scores[n:]]
    return pvalues, benjamini_hochberg(pvalues, level)
