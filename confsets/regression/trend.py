"""The trend that a band takes out first: a plane plus smooth curves and interactions, fitted robustly."""

import math
from dataclasses import dataclass

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.threads import map_blocks
from confsets.kernels import chebyshev

# The highest degree of one covariate's curve, by the number of covariates, and of an interaction.
_CURVE_DEGREE = {1: 40, 2: 24, 3: 20}
_JOINT_DEGREE = {1: 0, 2: 10, 3: 7}
_MOST_ROWS = 5000
# In spreads: how far out the plane is followed, and the residual beyond which a row's pull stops growing.
_FURTHEST, _OUTLYING = 1e8, 2.5


def spread_of(values: Floats) -> Floats:
    """For each column, a normal sample's standard deviation, read robustly; 0 only if it is constant."""
    ordered = np.sort(values, axis=0)
    n = len(ordered)
    quartiles = (ordered[-1 - n // 4] - ordered[n // 4]) / 1.35
    return np.where(quartiles > 0, quartiles, (np.abs(ordered - ordered[n // 2]) / n).sum(axis=0) * 1.25)


@dataclass(frozen=True, eq=False)
class _Basis:
    """The standardised covariates, then products of Chebyshev polynomials of them, with tails pulled in.

    Beyond the pilot's range the polynomials stay level, and only the plane goes on.
    """

    # A row for each covariate. `low` and `width` are the pilot's range, tails pulled in.
    centre: Floats
    spread: Floats
    low: Floats
    width: Floats
    # A row for each product, with its degree in each of three covariates.
    degrees: Ints

    def sums(self, x: Floats, weights: Floats, targets: Ints) -> Floats:
        """Each term times its weight, added to its target row; a column for each x."""
        standard, d = _standard(x, self.centre, self.spread), x.shape[1]
        unit = (2 * (_pulled_in(standard) - self.low) / self.width - 1).clip(-1, 1)
        out = np.zeros((targets[-1] + 1, len(x)))
        for column, weight, target in zip(standard, weights, targets, strict=False):
            out[target] += weight * column
        chebyshev.add_products(unit, self.degrees, weights[d:], targets[d:], out)
        return out


def _standard(x: Floats, centre: Floats, spread: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return ((np.ascontiguousarray(x.T) - centre) / spread).clip(-_FURTHEST, _FURTHEST)


def _pulled_in(standard: Floats) -> Floats:
    return np.arcsinh(standard / 2)


@dataclass(frozen=True, eq=False)
class Trend:
    level: float = 0.0
    unit: float = 0.0
    basis: _Basis | None = None
    weights: Floats | None = None

    def __call__(self, x: Floats) -> Floats:
        basis, weights = self.basis, self.weights
        if basis is None or weights is None:
            return np.full(len(x), self.level)
        together = np.zeros(len(weights), np.int64)
        parts = map_blocks(
            lambda a, b: basis.sums(x[a:b], weights, together)[0], len(x), 10 + len(weights) / 3
        )
        with np.errstate(over="ignore"):
            return (self.level + self.unit * np.concatenate(parts)).clip(-1e308, 1e308)


def fit_trend(x: Floats, y: Floats) -> Trend:
    """The trend of pilot rows, which come in random order."""
    x, y = x[:_MOST_ROWS], y[:_MOST_ROWS]
    level, unit = float(np.sort(y)[len(y) // 2]), float(spread_of(y))
    if unit == 0:
        return Trend(level)
    basis = _basis_for(x)
    d, degrees = x.shape[1], basis.degrees
    # Each set of covariates has its own smoothness; the plane and the constant are group 0.
    groups = np.append(np.zeros(d, np.int64), (degrees > 0) @ [1, 2, 4])
    prior = np.append(np.ones(d), np.maximum(np.linalg.norm(degrees, axis=1), 1) ** -2.0)
    design = basis.sums(x, prior, np.arange(len(prior))).T
    with np.errstate(over="ignore"):
        response = ((y - level) / unit).clip(-_FURTHEST, _FURTHEST)
    return Trend(level, unit, basis, _robust_ridge(design, response, groups) * prior)


def _basis_for(x: Floats) -> _Basis:
    m, d = x.shape
    ordered, spread = np.sort(x, axis=0), spread_of(x)[:, None]
    centre, spread = ordered[m // 2, :, None], np.where(spread > 0, spread, np.inf)
    low, high = np.hsplit(_pulled_in(_standard(ordered[[0, -1]], centre, spread)), 2)
    tops = np.zeros(3, np.int64)
    tops[:d] = (
        (ordered[1:] > ordered[:-1]).sum(axis=0).clip(max=min(_CURVE_DEGREE[d], max(m - 4 * d - 3, 0) // 4))
    )
    degrees = np.indices((tops + 1).tolist()).reshape(3, -1).T
    joint = min(_JOINT_DEGREE[d], math.floor(m ** (1 / 3)) - (d == 3))
    kept = (degrees.sum(axis=1) <= joint) | ((degrees > 0).sum(axis=1) <= 1)
    return _Basis(
        centre, spread, low, np.where(high > low, high - low, 1), np.ascontiguousarray(degrees[kept])
    )


def _robust_ridge(design: Floats, response: Floats, groups: Ints) -> Floats:
    """Huber regression, with a ridge penalty for each group set by Schall's variance-component iteration."""
    m = len(design)
    penalties = np.ones(groups.max() + 1)
    weights, residuals = np.zeros(design.shape[1]), response
    for _ in range(4):
        limit = _OUTLYING * max(float(spread_of(residuals)), float(np.median(np.abs(residuals))), 1e-9)
        root = np.sqrt(limit / np.maximum(np.abs(residuals), limit))
        rows, target = design * root[:, None], response * root
        gram, moments = rows.T @ rows, rows.T @ target
        # The floor keeps the equations solvable when the data have no noise.
        floor = 1e-10 * gram.diagonal() + 1e-10
        for _ in range(3):
            ridge = np.maximum(penalties[groups] * (groups > 0), floor)
            inverse = np.linalg.inv(gram + np.diag(ridge))
            weights = inverse @ moments
            freedom = (1 - ridge * inverse.diagonal()).clip(1e-12, 1)
            noise = np.minimum((response - design @ weights) ** 2, limit**2).sum() / max(m - freedom.sum(), 1)
            penalties = noise * np.bincount(groups, freedom) / (np.bincount(groups, weights**2) + 1e-30)
            penalties = penalties.clip(0, 1e8)
        residuals = response - design @ weights
    return weights
