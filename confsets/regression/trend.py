"""The trend that a band takes out first: a plane plus smooth curves and interactions, fitted robustly."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from confsets.core.arrays import Floats, Ints
from confsets.core.threads import map_blocks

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

    centre: Floats
    spread: Floats
    # (2, d) corners of the pilot, tails pulled in.
    box: Floats
    # A row for each product, with its degree in each covariate.
    degrees: Ints

    def standard(self, x: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return ((x - self.centre) / self.spread).clip(-_FURTHEST, _FURTHEST)

    def terms(self, x: Floats) -> Iterator[Floats]:
        standard = self.standard(x)
        yield from standard.T
        low, high = self.box
        unit = (2 * (np.arcsinh(standard / 2) - low) / np.where(high > low, high - low, 1) - 1).clip(-1, 1)
        powers = [chebvander(u, top).T for u, top in zip(unit.T, self.degrees.max(axis=0), strict=True)]
        for degrees in self.degrees.tolist():
            factors = [power[k] for power, k in zip(powers, degrees, strict=True) if k] or [powers[0][0]]
            yield factors[0] if len(factors) == 1 else np.multiply.reduce(factors)


@dataclass(frozen=True, eq=False)
class Trend:
    level: float = 0.0
    basis: _Basis | None = None
    weights: Floats | None = None

    def __call__(self, x: Floats) -> Floats:
        """Summed term by term, since a matrix product may round equal rows differently."""
        basis, weights, fit = self.basis, self.weights, np.zeros(len(x))
        if basis is not None and weights is not None:

            def add_up(start: int, stop: int) -> None:
                for at in range(start, stop, 8192):
                    block = slice(at, min(at + 8192, stop))
                    for weight, term in zip(weights, basis.terms(x[block]), strict=True):
                        fit[block] += weight * term

            map_blocks(add_up, len(x), 0.1 * len(weights))
        return self.level + fit


def fit_trend(x: Floats, y: Floats) -> Trend:
    """The trend of pilot rows, which come in random order."""
    x, y = x[:_MOST_ROWS], y[:_MOST_ROWS]
    level, unit = float(np.sort(y)[len(y) // 2]), float(spread_of(y))
    if unit == 0:
        return Trend(level)
    basis = _basis_for(x)
    d, degrees = x.shape[1], basis.degrees
    # Each set of covariates has its own smoothness; the plane and the constant are group 0.
    groups = np.append(np.zeros(d, np.int64), (degrees > 0) @ 2 ** np.arange(d))
    prior = np.append(np.ones(d), np.maximum(np.linalg.norm(degrees, axis=1), 1) ** -2.0)
    design = np.array(list(basis.terms(x))).T * prior
    with np.errstate(over="ignore"):
        response = ((y - level) / unit).clip(-_FURTHEST, _FURTHEST)
    return Trend(level, basis, _robust_ridge(design, response, groups) * prior * unit)


def _basis_for(x: Floats) -> _Basis:
    m, d = x.shape
    spread = spread_of(x)
    basis = _Basis(np.sort(x, axis=0)[m // 2], np.where(spread > 0, spread, np.inf), x, np.empty(0, np.int64))
    pulled = np.arcsinh(basis.standard(x) / 2)
    tops = [min(len(np.unique(column)) - 1, _CURVE_DEGREE[d], m // 4) for column in x.T]
    joint = min(_JOINT_DEGREE[d], m // 10)
    degrees = {(0,) * at + (k,) + (0,) * (d - 1 - at) for at, top in enumerate(tops) for k in range(top + 1)}
    degrees |= {
        k for k in itertools.product(*(range(min(top, joint) + 1) for top in tops)) if sum(k) <= joint
    }
    box = np.stack([pulled.min(axis=0), pulled.max(axis=0)])
    return replace(basis, box=box, degrees=np.array(sorted(degrees), np.int64))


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
