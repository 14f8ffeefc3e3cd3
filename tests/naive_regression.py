"""Conformal regression as the papers write it. Nothing here comes from the package."""

import math
from fractions import Fraction

import numpy as np
from sklearn.linear_model import Lasso

from tests.naive_points import kde_counts


def local_p(x, y, ranked, boxes, bandwidths, x_new, y_new):
    """The density p-value among the ranked rows that share the new row's box, of (lower, upper) corners."""
    for (lower, upper), bandwidth in zip(boxes, bandwidths, strict=True):
        if ((lower < x_new) & (x_new <= upper)).all():
            same = ((lower < x) & (x <= upper)).all(axis=1)
            return density_p(y[same, None], ranked[same], bandwidth, [y_new])
    raise AssertionError("the boxes leave a gap")


def density_p(rows, ranked, bandwidth, new):
    return sum(kde_counts(rows, new, bandwidth, ranked=ranked)) / (ranked.sum() + 1)


def lasso(X, y, penalty, scale):
    """A function that predicts, with the penalty on columns in units of `scale`."""
    model = Lasso(alpha=penalty, tol=1e-10, max_iter=10**6).fit(X / scale, y)
    return lambda new: model.predict(new / scale)


def radius(errors, alpha):
    """The ceil((1 - alpha)(n + 1))-th smallest error."""
    rank = math.ceil((1 - Fraction(str(alpha))) * (len(errors) + 1))
    return sorted(errors)[rank - 1] if rank <= len(errors) else math.inf


def cross_validated_length(X, y, penalty):
    """The split interval's length on five consecutive folds' errors, averaged over alpha = 0.02 to 0.4."""
    errors = []
    for fold in np.array_split(np.arange(len(y)), 5):
        predict = lasso(np.delete(X, fold, axis=0), np.delete(y, fold), penalty, X.std(axis=0))
        errors += np.abs(y[fold] - predict(X[fold])).tolist()
    return 2 * np.mean([min(radius(errors, percent / 100), max(errors)) for percent in range(2, 41)])


def student_mixture(centres, widths, weights, points):
    """The density at each point of the mixture of round t kernels with 32 - d degrees of freedom."""
    from scipy.stats import multivariate_t

    d = centres.shape[1]
    kernels = (multivariate_t(c, h**2 * np.eye(d), df=32 - d) for c, h in zip(centres, widths, strict=True))
    return sum(weight * kernel.pdf(points) for weight, kernel in zip(weights, kernels, strict=True))


def student_draws(centres, widths, weights, size, rng):
    own, d = rng.choice(len(weights), size, p=weights), centres.shape[1]
    radii = widths[own] / np.sqrt(rng.chisquare(32 - d, size) / (32 - d))
    return centres[own] + radii[:, None] * rng.normal(size=(size, d))
