"""The adaptive density: a weighted average of Gaussian mixtures, each in plain or in warped coordinates.

    f(x) = sum_m share_m sum_(k in mixture m) weight_k N(z_m(x); mean_k, cov_k) |dz_m / dx|

Each part keeps the counts behind its mean and covariance, so that further rows can be absorbed by one step
of EM. Points are standardised, and laid out as (column, row).
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from confsets.core import lanes
from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.jit import kernel
from confsets.core.record import saved
from confsets.density.adaptive import frozen
from confsets.density.adaptive.warps import Warp
from confsets.density.mixture import loops
from confsets.density.mixture.ellipsoids import Ellipsoids


class Placed(NamedTuple):
    """Points as each part sees them."""

    warped: list[Floats]  # for each warp
    squares: Floats  # (part, row): squared Mahalanobis distances
    log_factors: Floats  # (part, row): the log Jacobian, and any correction at an end or a bound


@saved("ensemble")
@dataclass(frozen=True, eq=False)
class Ensemble:
    warps: tuple[Warp, ...]
    bounds: Floats  # (2, column), maybe infinite
    steps: Floats  # (column, 1): the recording step, or 0
    ends: Floats  # (2, column, 1): the pilot's lowest and highest values
    sharpness: Floats  # of each end; 0 where the rows thin out as a Gaussian's do
    # For each mixture.
    shares: Floats
    warp_of: Ints
    # For each part; those of one mixture, and of one warp, are consecutive.
    mixture_of: Ints
    masses: Floats  # the rows' memberships of it, summed
    counts: Floats  # the same with far rows weighted down, as in its mean and covariance
    prior_rows: Floats  # what its prior covariance is worth, in rows
    means: Floats
    covariances: Floats

    @classmethod
    def of_gaussians(
        cls, warps: tuple[Warp, ...], warp_of: Ints, weights: Floats, means: Floats, covariances: Floats
    ) -> "Ensemble":
        """A plain sum of Gaussians, each a mixture of its own, in ascending order of `warp_of`."""
        parts, d = means.shape
        return cls(
            warps=warps,
            bounds=np.outer([-np.inf, np.inf], np.ones(d)),
            steps=np.zeros((d, 1)),
            ends=np.zeros((2, d, 1)),
            sharpness=np.zeros((2, d, 1)),
            shares=weights,
            warp_of=warp_of,
            mixture_of=np.arange(parts),
            masses=np.ones(parts),
            counts=np.ones(parts),
            prior_rows=np.zeros(parts),
            means=means,
            covariances=covariances,
        )

    @property
    def chunk(self) -> int:
        """The rows to work on at a time."""
        return max(frozen.TABLE_CELLS // len(self.means), 256)

    @cached_property
    def rows(self) -> Floats:
        """For each part, the masses of its whole mixture."""
        return np.bincount(self.mixture_of, self.masses)[self.mixture_of]

    @cached_property
    def weights(self) -> Floats:
        """Of each part in the whole density."""
        return self.shares[self.mixture_of] / self.rows * self.masses

    @cached_property
    def spans(self) -> list[slice]:
        """The parts in each warp."""
        ends = np.searchsorted(self.warp_of[self.mixture_of], np.arange(len(self.warps) + 1))
        return [slice(a, b) for a, b in pairwise(ends)]

    @cached_property
    def factors(self) -> Floats:
        return np.linalg.cholesky(self.covariances)

    @cached_property
    def deviations(self) -> Floats:
        return np.sqrt(self.covariances.diagonal(axis1=1, axis2=2))

    @cached_property
    def ellipsoids(self) -> Ellipsoids:
        """Their offsets are deviances at the means, in warped coordinates."""
        return Ellipsoids.of(self.weights, self.means, self.factors)

    @cached_property
    def stretches(self) -> Floats:
        """(part, column): dx / dz at each mean."""
        pairs = zip(self.warps, self.spans, strict=True)
        return np.vstack([warp.stretch(self.means[span].T).T for warp, span in pairs])

    @cached_property
    def floors(self) -> Floats:
        """(part, column): the variance added so that no part is thinner than half a recording step."""
        return np.square(self.steps.T / self.stretches / 2)

    def squares(self, warped: list[Floats]) -> Floats:
        """(part, row) squared Mahalanobis distances, from the rows in each warp."""
        found = np.empty((len(self.means), warped[0].shape[1]))
        for values, span in zip(warped, self.spans, strict=True):
            loops.squares(values, self.means[span], self.ellipsoids.whiteners[span], found[span])
        return found

    def place(self, columns: Floats) -> Placed:
        warped = []
        log_factors = np.empty((len(self.means), columns.shape[1]))
        # Gaussian parts spill past a sharp end, as into negative weights, so they are damped there.
        beyond = np.maximum(
            self.sharpness[0] * (self.ends[0] - columns), self.sharpness[1] * (columns - self.ends[1])
        )
        damping = 2 * np.log1p(beyond.clip(0)).sum(axis=0)
        for warp, span in zip(self.warps, self.spans, strict=True):
            values, jacobian = warp.with_jacobian(columns)
            warped.append(values)
            log_factors[span] = jacobian.sum(axis=0) - damping
            for side, column in zip(*np.isfinite(self.bounds).nonzero(), strict=True):
                edge = warp.forward(self.bounds[side, :, None])[column]
                log_factors[span] += self._reflection(values[column] - edge, edge, span, column)
        return Placed(warped=warped, squares=self.squares(warped), log_factors=log_factors)

    def _reflection(self, gaps: Floats, edge: Floats, span: slice, column: int) -> Floats:
        """The log factor by which each part's mirror image in an edge raises its density, taken twice.

        At the ends of a uniform law its Gaussian fit has 0.31 of the true density, so once is too little.
        """
        rates = 2 * np.abs(self.means[span, column] - edge) / self.covariances[span, column, column]
        return np.log1p(2 * np.exp(-rates[:, None] * np.abs(gaps)))

    def log_terms(self, placed: Placed) -> Floats:
        """(part, row): the logs of the terms of f."""
        return placed.log_factors - placed.squares / 2 + self._log_peaks[:, None]

    @cached_property
    def _log_peaks(self) -> Floats:
        return -(self.ellipsoids.offsets + len(self.steps) * math.log(2 * math.pi)) / 2

    def log_density(self, columns: Floats) -> Floats:
        placed = self.place(columns)
        largest, sums = np.empty((2, columns.shape[1]))
        _log_sums(placed.squares, placed.log_factors, self._log_peaks, largest, sums)
        return largest + np.log(sums)

    def assign(self, placed: Placed, fresh: bool = True) -> tuple[Floats, Floats]:
        """(part, row): each row's membership of each part, and its weight in that part's mean and covariance.

        Rows that are `fresh`, not having been fitted, lie further from the parts and are allowed for it.
        """
        d = len(self.steps)
        memberships = self.log_terms(placed)
        weights = np.empty_like(placed.squares)
        reach = (d + frozen.HUBER_REACH * math.sqrt(2 * d)) * (
            1 + fresh * (d + 1) / (self.counts + self.prior_rows)
        ) ** 2
        _assign(memberships, memberships.max(axis=0), self.mixture_of, placed.squares, reach, weights)
        return memberships, weights

    def moments(self, warped: list[Floats], weights: Floats) -> tuple[Floats, Floats, Floats]:
        """Each part's total weight, weighted mean, and scatter about it."""
        means = np.empty_like(self.means)
        scatters = np.empty_like(self.covariances)
        for part, warp in enumerate(self.warp_of[self.mixture_of]):
            loops.moments(warped[warp], weights[part], means[part], scatters[part])
        return weights.sum(axis=1), means, scatters + np.tril(scatters, -1).transpose(0, 2, 1)

    def absorb(self, columns: Floats) -> "Ensemble":
        """With further rows, all assigned by the parts as they are now, so that their order is immaterial."""
        grown = self
        for at in range(0, columns.shape[1], self.chunk):
            placed = self.place(np.ascontiguousarray(columns[:, at : at + self.chunk]))
            memberships, weights = self.assign(placed)
            counts, means, scatters = self.moments(placed.warped, weights)
            total = grown.counts + counts
            shifts = means - grown.means
            scatters += grown.covariances * (grown.counts + self.prior_rows)[:, None, None]
            scatters += (grown.counts * counts / total)[:, None, None] * shifts[:, :, None] * shifts[:, None]
            # By the rows that a part expects and not those that it gets, so that a row adds a rank of one.
            expected = self.weights / self.shares[self.mixture_of] * memberships.shape[1]
            grown = replace(
                grown,
                masses=grown.masses + memberships.sum(axis=1),
                counts=total,
                means=grown.means + (counts / total)[:, None] * shifts,
                covariances=with_diagonal(scatters, expected[:, None] * self.floors)
                / (total + self.prior_rows)[:, None, None],
            )
        return grown

    def within(self, bounds: Floats) -> "Ensemble":
        """With a known support. Rows that stop just short of a bound are taken to run up to it."""
        with np.errstate(invalid="ignore"):
            apart = np.abs(bounds[..., None] - self.ends) * self.sharpness > 2
        return replace(self, bounds=bounds, sharpness=self.sharpness * apart)

    def keep(self, parts: Bools) -> "Ensemble":
        """Only these parts, and the mixtures and warps that still have one."""
        mixtures, mixture_of = np.unique(self.mixture_of[parts], return_inverse=True)
        warps, warp_of = np.unique(self.warp_of[mixtures], return_inverse=True)
        names = ("masses", "counts", "prior_rows", "means", "covariances")
        return replace(
            self,
            warps=tuple(self.warps[at] for at in warps),
            shares=self.shares[mixtures] / self.shares[mixtures].sum(),
            warp_of=warp_of,
            mixture_of=mixture_of,
            **{name: getattr(self, name)[parts] for name in names},
        )


def with_diagonal(matrices: Floats, diagonals: Floats) -> Floats:
    return matrices + diagonals[..., None] * np.eye(matrices.shape[-1])


@kernel()
def _assign(
    table: Floats, largest: Floats, mixture_of: Ints, squares: Floats, reach: Floats, weights: Floats
) -> None:
    """Turn a (part, row) table of log terms into memberships within each mixture, and fill the weights."""
    parts, n = table.shape
    terms = np.zeros(n + lanes.WIDTH)
    totals = np.zeros((mixture_of[parts - 1] + 1, n))
    for part in range(parts):
        for row in range(n):
            terms[row] = max(frozen.TEMPERING * (table[part, row] - largest[row]), -600.0)
        loops.exponentiate(terms, table[part], totals[mixture_of[part]])
    for part in range(parts):
        total = totals[mixture_of[part]]
        limit = reach[part]
        for row in range(n):
            membership = max(table[part, row] / total[row] - frozen.LEAST_MEMBERSHIP, 0.0)
            membership *= 1 / (1 - frozen.LEAST_MEMBERSHIP)
            table[part, row] = membership
            weights[part, row] = membership * (limit / max(squares[part, row], limit)) ** 2


@kernel()
def _log_sums(squares: Floats, log_factors: Floats, log_peaks: Floats, largest: Floats, sums: Floats) -> None:
    """Fill each row's largest log term, and the sum of its terms over that one."""
    parts, n = squares.shape
    width = n + lanes.WIDTH
    exponents = np.zeros(width)
    totals = np.zeros(width)
    for row in range(n):
        largest[row] = -np.inf
    for part in range(parts):
        peak = log_peaks[part]
        for row in range(n):
            largest[row] = max(largest[row], log_factors[part, row] - squares[part, row] / 2 + peak)
    for part in range(parts):
        peak = log_peaks[part]
        for row in range(n):
            exponents[row] = log_factors[part, row] - squares[part, row] / 2 + peak - largest[row]
        for at in range(0, n, lanes.WIDTH):
            lanes.store(totals, at, lanes.load(totals, at) + lanes.exp(lanes.load(exponents, at)))
    for row in range(n):
        sums[row] = totals[row]
