"""The density of each augmented sample at its own rows: a weighted power mean of its mixtures.

A mixture's weight is its posterior probability, from its held-out densities. Two faint terms are added for
rows that no mixture accounts for. As in `samples.py`, the last axis runs over the samples.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from confsets.core.arrays import Floats
from confsets.density.adaptive.unsplit import frozen, tables
from confsets.density.adaptive.unsplit.mixtures import StudentMixture, fit_mixtures, ramp
from confsets.density.adaptive.unsplit.samples import Samples
from confsets.density.adaptive.unsplit.views import View, plain_view, warped_view


@dataclass(frozen=True, eq=False)
class SampleDensity:
    samples: Samples
    warped: View
    mixtures: list[StudentMixture]
    row_shares: Floats  # (mixture, row): the weights with which each row is scored
    log_densities: Floats  # (row), in standard units

    @property
    def shares(self) -> Floats:
        return self.row_shares.mean(axis=1)


def fit_density(cells: Floats, bounds: Floats | None) -> SampleDensity:
    """From (row, column, sample) cells and (2, column) bounds, in the data's units."""
    samples = Samples.of(cells)
    mixtures = list(fit_mixtures(plain_view(samples), samples.weights, frozen.HEAVY_DF, frozen.MOST_PARTS))
    warped = warped_view(samples)
    # With no bend to speak of, the warped mixtures would only repeat the plain ones.
    bentness = ramp(np.abs(warped.bends).max(axis=0), frozen.BEND_TO_MATTER)
    if bentness.any():
        for mixture in fit_mixtures(
            warped, samples.weights, frozen.WARPED_HEAVY_DF, frozen.MOST_WARPED_PARTS
        ):
            mixtures.append(replace(mixture, credence=bentness * mixture.credence))

    logs = np.array([_log_densities(mixture, samples, bounds) - mixture.optimism for mixture in mixtures])
    log_weights = _log_weights(mixtures, logs, samples.weights)
    row_shares, log_totals = tables.normalise(log_weights)
    log_mean_power = tables.normalise(frozen.MEAN_POWER * logs + log_weights)[1] - log_totals
    log_average = log_mean_power / frozen.MEAN_POWER
    terms = np.array([log_average, log_background(samples.values), _log_wild_kernels(samples)])
    return SampleDensity(
        samples=samples,
        warped=warped,
        mixtures=mixtures,
        row_shares=row_shares,
        log_densities=tables.normalise(terms)[1],
    )


def _log_weights(mixtures: list[StudentMixture], logs: Floats, row_weights: Floats) -> Floats:
    """(mixture, row) log posterior weights, but for a constant, from the other rows' held-out log densities.

    A row's own is left out, or a candidate would favour whichever mixture likes it. A mixture of no credence
    adds exactly nothing, so it is the same whether or not it was fitted.
    """
    credences = np.array([mixture.credence * np.ones(logs.shape[2]) for mixture in mixtures])
    with np.errstate(divide="ignore"):
        log_credences = np.log(credences)[:, None]
    credible = logs + log_credences
    ratios = np.exp((credible - credible.max(axis=0)).clip(-50))
    evidence = row_weights * np.log(ratios + math.exp(-frozen.ROW_INFLUENCE))
    charges = frozen.PARTS_CHARGE * np.array([mixture.size > 1 for mixture in mixtures])[:, None, None]
    return frozen.TEMPERING * (evidence.sum(axis=1, keepdims=True) - evidence - charges) + log_credences


def _log_densities(mixture: StudentMixture, samples: Samples, bounds: Floats | None) -> Floats:
    """The held-out log density of each row, in standard units.

    Near a bound each part is raised by its mirror image, taken twice, as in `adaptive/ensemble.py`.
    """
    view = mixture.view
    if bounds is None:
        return mixture.log_sums + view.log_jacobians
    edges = view.forward(samples.standardise(bounds[:, :, None]))
    variances = tables.diagonal(mixture.scatters) / mixture.laws.factors[:, None]
    log_terms = mixture.log_terms.copy()
    for side, column in np.argwhere(np.isfinite(bounds)):
        edge = edges[side, column]
        rates = 2 * np.abs(mixture.means[:, column] - edge) / variances[:, column]
        gaps = np.abs(view.values[:, column] - edge)
        log_terms += np.log1p(2 * np.exp(-(rates[:, None] * gaps).clip(max=50)))
    return tables.normalise(log_terms)[1] + view.log_jacobians


def log_student_peak(df: float, d: int) -> float:
    """The log density at its centre of a spherical Student law of scale 1."""
    return math.lgamma((df + d) / 2) - math.lgamma(df / 2) - d / 2 * math.log(df * math.pi)


def log_background(values: Floats) -> Floats:
    """A faint Cauchy law, or a set that must hold a wild row would reach absurdly far in logarithms."""
    d = values.shape[1]
    squares = np.square(values).sum(axis=1)
    return math.log(frozen.BACKGROUND_SHARE) + log_student_peak(1, d) - (1 + d) / 2 * np.log1p(squares)


def _log_wild_kernels(samples: Samples) -> Floats:
    """Kernels at the wild rows, so that a set which must hold a repeated code need not stretch to it.

    A row's largest kernel counts for little, or a candidate beside a lone wild row would be ordinary.
    """
    n, d, width = samples.values.shape
    largest = np.full((n, width), -1e300)
    total = np.zeros((n, width))  # of the kernels, over the largest
    for wild in np.flatnonzero((samples.weights < 1).any(axis=1)):
        squares = np.square(samples.values - samples.values[wild]).sum(axis=1)
        logs = np.log((1 - samples.weights[wild]).clip(1e-300))
        logs = logs - (frozen.KERNEL_DF + d) / 2 * np.log1p(squares / frozen.KERNEL_DF)
        logs[:, samples.weights[wild] == 1] = -np.inf
        logs[wild] = -np.inf
        raised = np.maximum(largest, logs)
        total = total * np.exp(largest - raised) + np.exp(logs - raised)
        largest = raised
    total = (total - 1).clip(0) + frozen.NEAREST_KERNEL_SHARE
    return largest + np.log(total / n) + log_student_peak(frozen.KERNEL_DF, d)
