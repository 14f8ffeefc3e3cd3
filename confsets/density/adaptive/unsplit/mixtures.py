"""Student mixtures of 1, 2, 4, ... parts, each of which scores every row with that row taken out.

Each mixture starts from the last, with every part cut softly in two across its longest axis. Nothing is drawn
at random or picked from rivals, so a fit moves smoothly with the candidate. As in `samples.py`, the last axis
runs over the samples.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from confsets.core.arrays import Floats
from confsets.density.adaptive.unsplit import frozen, loops, tables
from confsets.density.adaptive.unsplit.views import View


class MixturePrior(NamedTuple):
    """The tails of a mixture's parts, and what their covariances are drawn towards: see `loops.add_prior`."""

    df: float
    shrinkage: float
    ridge_rows: float = 0.0
    pooled_rows: float = 0.0


class StudentLaws(NamedTuple):
    """For each part: see `loops.student_laws`."""

    masses: Floats
    factors: Floats
    freedoms: Floats
    log_peaks: Floats


@dataclass(frozen=True, eq=False)
class StudentMixture:
    view: View
    # For each part.
    counts: Floats
    means: Floats
    scatters: Floats
    whiteners: Floats
    laws: StudentLaws
    # (part, row): each row's share in each part, and its weight in that part's mean and scatter.
    memberships: Floats
    weights: Floats
    # (part, row): the logs of the terms of each row's held-out density, in the view's coordinates.
    log_terms: Floats
    log_sums: Floats
    # The same for the next step of EM.
    next_memberships: Floats
    next_weights: Floats
    # From 1 down to 0, for a mixture that was hardly worth trying. It multiplies the mixture's density.
    credence: Floats | float = 1.0

    @property
    def size(self) -> int:
        return len(self.means)

    @property
    def optimism(self) -> float:
        """What each held-out log density is too high by, since its row helped to place the others."""
        n, d = self.view.values.shape[:2]
        return frozen.OPTIMISM * (d + 1) * (d + 6) * math.sqrt(self.size - 1) / n

    def log_likelihood(self, weights: Floats) -> Floats:
        return (weights * (self.log_sums - self.optimism)).sum(axis=0)


def ramp(values: Floats, ends: tuple[float, float]) -> Floats:
    """0 up to the first end, 1 from the second on, and linear between: a choice that cannot flip."""
    return ((values - ends[0]) / (ends[1] - ends[0])).clip(0, 1)


def fit_mixtures(view: View, weights: Floats, heavy_df: float, most_parts: int) -> Iterator[StudentMixture]:
    """The mixtures of one view. `weights` keeps the wild rows out of the first step."""
    n, d = view.values.shape[:2]
    everyone = np.ones_like(weights[None])
    # With hardly more rows than columns, the rows lie in a thin cloud by chance.
    shrinkage = frozen.LEAST_SHRINKAGE if n > d + frozen.SPARE_ROWS else frozen.WIDE_SHRINKAGE
    ridge_rows = frozen.RIDGE_ROWS * (d - 1)

    heavy = _em(
        view, everyone, weights[None], MixturePrior(heavy_df, shrinkage, ridge_rows), frozen.HEAVY_STEPS
    )
    yield heavy
    # Only the rows that the heavy tails count for under a half start with less than a full weight.
    first_weights = (2 * heavy.next_weights).clip(max=1)
    light = _em_step(view, everyone, first_weights, MixturePrior(frozen.LIGHT_DF, shrinkage, ridge_rows))
    yield light
    for towards_diagonal in frozen.DIAGONAL_SHRINKAGES if d > 2 else ():
        yield _em_step(view, everyone, light.next_weights, MixturePrior(frozen.PART_DF, towards_diagonal))

    prior = MixturePrior(
        df=frozen.PART_DF,
        shrinkage=shrinkage,
        ridge_rows=ridge_rows,
        pooled_rows=frozen.POOLED_ROWS * (d + 2),
    )
    units = _cutting_units(light)
    mixture = light
    best = np.maximum(heavy.log_likelihood(weights), light.log_likelihood(weights))
    credence = np.ones_like(best)
    while credence.any() and 2 * mixture.size <= min(most_parts, n / (frozen.ROWS_A_PART + d / 2)):
        mixture = _em(view, *_cut_in_two(mixture, units), prior, frozen.PART_STEPS)
        yield replace(mixture, credence=credence)
        # More parts are worth trying only as far as these have gained.
        likelihood = mixture.log_likelihood(weights)
        credence = credence * ramp(likelihood - best, frozen.GAIN_TO_GO_ON)
        best = np.maximum(best, likelihood)


def _em(view: View, memberships: Floats, weights: Floats, prior: MixturePrior, steps: int) -> StudentMixture:
    mixture = _em_step(view, memberships, weights, prior)
    for _ in range(steps - 1):
        mixture = _em_step(view, mixture.next_memberships, mixture.next_weights, prior)
    return mixture


def _em_step(view: View, memberships: Floats, weights: Floats, prior: MixturePrior) -> StudentMixture:
    """An M step, and then an E step in which no row sees itself, so that none keeps a part to itself."""
    d = float(view.values.shape[1])
    counts, means, scatters = tables.moments(view.values, view.floors, weights)
    pooled = np.zeros(scatters[:1].shape)
    loops.pool(counts, scatters, prior.shrinkage, pooled)
    believed = (prior.shrinkage, prior.ridge_rows, prior.pooled_rows, frozen.SIZE_ROWS)
    loops.add_prior(counts, scatters, pooled, tables.whiten(pooled), *believed)
    whiteners = tables.whiten(scatters)

    distances, shrinkages, log_terms, next_weights = np.empty((4, *weights.shape))
    loops.held_out_distances(view.values, weights, counts, means, whiteners, distances, shrinkages)
    laws = StudentLaws(*np.empty((4, *counts.shape)))
    tails = (prior.pooled_rows, prior.df, frozen.IDLE_ROWS)
    loops.student_laws(distances, memberships, weights, counts, whiteners, *tails, *laws)
    loops.student_terms(distances, shrinkages, memberships, *laws, d, log_terms)
    next_memberships, log_sums = tables.normalise(log_terms)
    reach = d + frozen.REACH * math.sqrt(2 * d)
    loops.robust_weights(distances, next_memberships, laws.factors, d, prior.df, reach, next_weights)
    return StudentMixture(
        view=view,
        counts=counts,
        means=means,
        scatters=scatters,
        whiteners=whiteners,
        laws=laws,
        memberships=memberships,
        weights=weights,
        log_terms=log_terms,
        log_sums=log_sums,
        next_memberships=next_memberships,
        next_weights=next_weights,
    )


def _cutting_units(whole: StudentMixture) -> Floats:
    """Each column's variance over its mean absolute deviation.

    In this unit a column of two clusters is wider than a normal one, and one with heavy tails narrower.
    """
    deviations = np.abs(whole.view.values - whole.means)
    weighted = whole.weights[0, :, None] * deviations
    return (weighted * deviations).sum(axis=0) / (weighted.sum(axis=0) + 1e-100) + 1e-6


def _cut_in_two(mixture: StudentMixture, units: Floats) -> tuple[Floats, Floats]:
    """The memberships and weights of twice as many parts."""
    axes = np.zeros_like(mixture.means)
    loops.principal_axes(mixture.scatters, units, frozen.POWER_ROUNDS, axes)
    halves = np.empty((2, *mixture.weights.shape))
    loops.halves(mixture.view.values, mixture.next_weights, mixture.means, axes, frozen.CUT_SHARPNESS, halves)
    return np.concatenate(halves * mixture.next_memberships), np.concatenate(halves * mixture.next_weights)
