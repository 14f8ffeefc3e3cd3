"""The trend that a band takes out first: a middle and a scale, each a plane plus curves and interactions."""

import math
from dataclasses import dataclass

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.threads import map_blocks
from confsets.kernels import chebyshev
from confsets.regression.robust import Ridge, middle_of, robust_ridge, spread_of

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
            chebyshev.add_products(unit, self.degrees, own[d:], rows[d:], out)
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

    def residuals(self, x: Floats, y: Floats) -> Floats:
        middle, scale = self(x)
        with np.errstate(over="ignore"):
            return ((y - middle) / scale).clip(-1e307, 1e307)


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
    return Trend(level, unit, basis, weights, (log_scales.min(), log_scales.max()))


def _log_scale(design: Floats, sizes: Floats, groups: Ints, rough: Ridge | None) -> Ridge:
    """A cushion keeps residuals near 0 from ruling the logarithms; it follows a rough scale, if given."""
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
