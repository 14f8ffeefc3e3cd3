"""The margins of an augmented sample's density: in each column alone, and in all the others.

A margin of a Student mixture is the mixture of its parts' margins, so nothing is fitted again. With r = z -
mean and P the inverse of a part's scatter A, a row's leverage r'Pr becomes r_j^2 / A_jj in column j alone,
and r'Pr - (Pr)_j^2 / P_jj without it. As in `samples.py`, the last axis runs over the samples.
"""

import math

import numpy as np
from scipy.special import gammaln, logsumexp

from confsets.core.arrays import Floats
from confsets.density.adaptive.unsplit import frozen, tables
from confsets.density.adaptive.unsplit.density import SampleDensity
from confsets.density.adaptive.unsplit.mixtures import StudentMixture


def log_margins(density: SampleDensity) -> Floats:
    """(2, row, column) held-out log densities: of that column alone, and of all the others."""
    logs = np.array([_of_mixture(mixture) for mixture in density.mixtures])
    with np.errstate(divide="ignore"):
        return logsumexp(logs + np.log(density.row_shares)[:, None, :, None], axis=0)


def _of_mixture(mixture: StudentMixture) -> Floats:
    view = mixture.view
    d = view.values.shape[1]
    residuals = view.values - mixture.means[:, None]
    white = np.einsum("kabs,kibs->kias", mixture.whiteners, residuals)
    gradients = np.einsum("kabs,kias->kibs", mixture.whiteners, white)
    variances = tables.diagonal(mixture.scatters)[:, None]
    precisions = np.square(mixture.whiteners).sum(axis=1)[:, None]
    log_determinants = -2 * np.log(tables.diagonal(mixture.whiteners)).sum(axis=1)[:, None, None]

    alone = _log_density(mixture, np.square(residuals) / variances, np.log(variances), 1)
    leverages = np.square(white).sum(axis=2, keepdims=True) - np.square(gradients / np.sqrt(precisions))
    without = _log_density(mixture, leverages.clip(0), log_determinants + np.log(precisions), d - 1)
    return np.array([alone + view.log_slopes, without + (view.log_jacobians[:, None] - view.log_slopes)])


def _log_density(mixture: StudentMixture, leverages: Floats, log_determinants: Floats, d: int) -> Floats:
    """From (part, row, column) leverages in d columns, by the formulas of `loops.py`."""
    masses, factors, df, _ = (values[:, None, None] for values in mixture.laws)
    counts = mixture.counts[:, None, None] + frozen.LEAST_COUNT
    weights = mixture.weights[:, :, None]
    growths = counts / (counts - weights)
    shrinkages = (1 - weights * growths * leverages).clip(frozen.LEAST_DETERMINANT)
    squares = factors * np.square(growths) * leverages / shrinkages
    peaks = gammaln((df + d) / 2) - gammaln(df / 2) + d / 2 * np.log(factors / (df * math.pi))
    logs = peaks - (log_determinants + np.log(shrinkages)) / 2 - (df + d) / 2 * np.log1p(squares / df)
    others = (masses - mixture.memberships[:, :, None]).clip(1e-100)
    return logsumexp(logs + np.log(others / others.sum(axis=0)), axis=0)
