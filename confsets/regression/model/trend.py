"""The trend that a band takes out first: a middle and a scale, each a plane plus curves and interactions."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from confsets.conformal.scales import middle_of, spread_of
from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel
from confsets.core.record import saved
from confsets.core.threads import map_blocks

MOST_COVARIATES = 3
# The highest degree of one covariate's curve, by the number of covariates, and of an interaction.
_CURVE_DEGREE = {1: 40, 2: 24, 3: 20}
_JOINT_DEGREE = {1: 0, 2: 10, 3: 7}
_MOST_ROWS = 4000
# The pilot rows, for each covariate, that a scale needs.
_ROWS_FOR_SCALE = 40
# Before the data speak, a polynomial's weight falls with this power of its degree.
_DECAY = 2.5
# In spreads: how far out the plane is followed.
_FURTHEST = 1e8
# Huber's constant, in spreads. At 2.5 it costs under 1% of efficiency on normal errors.
_OUTLYING = 2.5
_BLOCK = 128


@saved("trend_basis")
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
        """For each row of `weights`, each term times its weight, added to its target row."""
        standard, d = _standard(x, self.centre, self.spread), x.shape[1]
        unit = (2 * (_pulled_in(standard) - self.low) / self.width - 1).clip(-1, 1)
        out = np.zeros((targets.max() + 1, len(x)))
        for own, rows in zip(weights, targets, strict=True):
            for column, weight, row in zip(standard, own, rows, strict=False):
                out[row] += weight * column
            _add_products(unit, self.degrees, own[d:], rows[d:], out)
        return out


@kernel()
def _polynomials(unit: Floats, start: int, size: int, table: Floats) -> None:
    """Fill (variable, degree, point). Degree 0 is left as it is, at 1."""
    for axis in range(len(unit)):
        for i in range(size):
            table[axis, 1, i] = unit[axis, start + i]
        for k in range(2, table.shape[1]):
            new, first, last, before = table[axis, k], table[axis, 1], table[axis, k - 1], table[axis, k - 2]
            for i in range(size):
                new[i] = 2 * first[i] * last[i] - before[i]


@kernel()
def _add_products(unit: Floats, degrees: Ints, weights: Floats, targets: Ints, out: Floats) -> None:
    """Add each product, times its weight, to its target row of `out`. Equal points get equal sums.

    `unit` has a row for each covariate, with values in [-1, 1].
    """
    table = np.ones((3, degrees.max() + 2, _BLOCK))
    for start in range(0, unit.shape[1], _BLOCK):
        size = min(_BLOCK, unit.shape[1] - start)
        _polynomials(unit, start, size, table)
        for term in range(len(degrees)):
            a, b, c = table[0, degrees[term, 0]], table[1, degrees[term, 1]], table[2, degrees[term, 2]]
            sums, weight = out[targets[term], start : start + size], weights[term]
            for i in range(size):
                sums[i] += weight * a[i] * b[i] * c[i]


def _standard(x: Floats, centre: Floats, spread: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return ((np.ascontiguousarray(x.T) - centre) / spread).clip(-_FURTHEST, _FURTHEST)


def _pulled_in(standard: Floats) -> Floats:
    return np.arcsinh(standard / 2)


@saved("trend")
@dataclass(frozen=True, eq=False)
class Trend:
    level: float = 0.0
    unit: float = 0.0
    basis: _Basis | None = None
    # A row for the middle, in units from the level, and one for the log of the scale.
    weights: Floats | None = None
    # The least and greatest log scale in the pilot.
    limits: tuple[float, float] = (0.0, 0.0)

    def __call__(self, x: Floats) -> tuple[Floats, Floats]:
        """The response's middle at each x, and its scale there, which is about 1 on average."""
        basis, weights = self.basis, self.weights
        if basis is None or weights is None:
            return np.full(len(x), self.level), np.ones(len(x))
        rows = np.arange(2).repeat(weights.shape[1]).reshape(2, -1)
        parts = map_blocks(lambda a, b: basis.sums(x[a:b], weights, rows), len(x), 10 + weights.size / 3)
        middle, log_scale = np.hstack(parts)
        with np.errstate(over="ignore"):
            return (self.level + self.unit * middle).clip(-1e308, 1e308), np.exp(log_scale.clip(*self.limits))

    def predict(self, X: Floats) -> Floats:
        """The middle, from as many of the first columns as it was fitted to."""
        return self(X[:, : len(self.basis.centre)] if self.basis else X)[0]

    def residuals(self, x: Floats, y: Floats) -> Floats:
        middle, scale = self(x)
        with np.errstate(over="ignore"):
            return ((y - middle) / scale).clip(-1e307, 1e307)


class Ridge(NamedTuple):
    weights: Floats
    penalties: Floats
    # Of the penalised Gram matrix.
    inverse: Floats


def robust_ridge(
    design: Floats, response: Floats, groups: Ints, rounds: int, start: Ridge | None = None
) -> Ridge:
    """Huber regression with a ridge penalty for each group of columns but group 0.

    Rows are reweighted once a round. The penalties come from Schall's iteration for variance components.
    """
    weights, penalties = start[:2] if start else (np.zeros(design.shape[1]), np.ones(groups.max() + 1))
    residuals = response - design @ weights
    for _ in range(rounds):
        limit = _OUTLYING * max(float(spread_of(residuals)), float(np.median(np.abs(residuals))), 1e-9)
        root = np.sqrt(limit / np.maximum(np.abs(residuals), limit))
        rows = design * root[:, None]
        gram, moments = rows.T @ rows, rows.T @ (response * root)
        # The floor keeps the equations solvable when the data have no noise.
        floor = 1e-10 * gram.diagonal() + 1e-10
        for _ in range(2):
            ridge = np.maximum(penalties[groups] * (groups > 0), floor)
            inverse = np.linalg.inv(gram + np.diag(ridge))
            weights = inverse @ moments
            residuals = response - design @ weights
            freedom = (1 - ridge * inverse.diagonal()).clip(1e-12, 1)
            noise = np.minimum(residuals**2, limit**2).sum() / max(len(design) - freedom.sum(), 1)
            penalties = noise * np.bincount(groups, freedom) / (np.bincount(groups, weights**2) + 1e-30)
            penalties = penalties.clip(0, 1e8)
    return Ridge(weights, penalties, inverse)


def fit_trend(x: Floats, y: Floats, scaled: bool) -> Trend:
    """The trend of pilot rows, which come in random order. Unless `scaled`, its scale is 1 everywhere."""
    x, y = x[:_MOST_ROWS], y[:_MOST_ROWS]
    level, unit = float(middle_of(y)), float(spread_of(y))
    if unit == 0:
        return Trend(level)
    basis = _basis_for(x)
    d, degrees = x.shape[1], basis.degrees
    # Each set of covariates has its own smoothness; the plane and the constant are group 0.
    groups = np.append(np.zeros(d, np.int64), (degrees > 0) @ [1, 2, 4])
    prior = np.append(np.ones(d), np.maximum(np.linalg.norm(degrees, axis=1), 1) ** -_DECAY)
    design = basis.sums(x, prior[None], np.arange(len(prior))[None]).T
    with np.errstate(over="ignore"):
        response = ((y - level) / unit).clip(-_FURTHEST, _FURTHEST)

    middle, scale = robust_ridge(design, response, groups, rounds=3), np.zeros(len(prior))
    if len(y) >= _ROWS_FOR_SCALE * d:
        # Left-out residuals, or the band would pinch around a lone row that the middle runs through.
        leverage = np.einsum("ij,ij->i", design @ middle.inverse, design).clip(0, 0.99)
        sizes = np.abs(response - design @ middle.weights) / (1 - leverage)
        rough = _log_scale(design, sizes, groups, None)
        scale = _log_scale(design, sizes, groups, rough).weights
        trust = np.exp(-design @ scale)
        middle = robust_ridge(design * trust[:, None], response * trust, groups, 2, middle)
    log_scales = design @ scale * scaled
    weights = np.stack([middle.weights, scale]) * prior
    return Trend(level, unit, basis, weights, (float(log_scales.min()), float(log_scales.max())))


def _log_scale(design: Floats, sizes: Floats, groups: Ints, rough: Ridge | None) -> Ridge:
    """Regress log(size + scale / 5), where the added fifth keeps residuals near 0 from ruling the fit."""
    scale = np.exp(design @ rough.weights) if rough else 1.0
    logs = np.log(sizes + 0.2 * scale * max(np.quantile(sizes / scale, 0.6), 1e-6))
    return robust_ridge(design, logs - logs.mean(), groups, 1, rough)


def _basis_for(x: Floats) -> _Basis:
    m, d = x.shape
    ordered, spread = np.sort(x, axis=0), spread_of(x)[:, None]
    centre, spread = middle_of(x)[:, None], np.where(spread > 0, spread, np.inf)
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
