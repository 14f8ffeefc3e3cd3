"""The trend that a band takes out first: a middle and a scale, each a plane plus curves and interactions."""

import math
from dataclasses import dataclass

import numpy as np

from confsets.conformal.scales import middle_of, spread_of
from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel
from confsets.core.record import saved
from confsets.core.threads import map_blocks
from confsets.regression.model.ridge import OUTLYING, Ridge, robust_ridge

MOST_COVARIATES = 3
# In spreads: how far out the plane is followed. This is stored format, never to be tuned.
_FURTHEST = 1e8
# Points whose polynomials are tabulated together. It changes no answer.
_BLOCK = 128


@dataclass(frozen=True, kw_only=True)
class TrendSettings:
    """How a trend is fitted. An opened result reads none of these."""

    # The highest degree of one covariate's curve, and of an interaction, for one, two and three covariates.
    curve_degrees: tuple[int, int, int]
    joint_degrees: tuple[int, int, int]
    most_rows: int
    # The pilot rows, for each covariate, that a scale needs.
    rows_for_scale: int
    # Before the data speak, a polynomial's weight falls with this power of its degree.
    decay: float
    # Huber's constant, in spreads.
    outlying: float


# Tuned by the length of bands on the laws in validation/bands.py.
SETTINGS = TrendSettings(
    curve_degrees=(40, 24, 20),
    joint_degrees=(0, 10, 7),
    most_rows=4000,
    rows_for_scale=40,
    decay=2.5,
    outlying=OUTLYING,
)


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
        d = x.shape[1]
        standard = _standard(x, self.centre, self.spread)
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
            new = table[axis, k]
            first = table[axis, 1]
            last = table[axis, k - 1]
            before = table[axis, k - 2]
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
            a = table[0, degrees[term, 0]]
            b = table[1, degrees[term, 1]]
            c = table[2, degrees[term, 2]]
            sums = out[targets[term], start : start + size]
            weight = weights[term]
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
        basis = self.basis
        weights = self.weights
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
        """(y - middle) / scale"""
        middle, scale = self(x)
        with np.errstate(over="ignore"):
            return ((y - middle) / scale).clip(-1e307, 1e307)


def fit_trend(x: Floats, y: Floats, scaled: bool, settings: TrendSettings = SETTINGS) -> Trend:
    """The trend of pilot rows, which come in random order. Unless `scaled`, its scale is 1 everywhere."""
    x = x[: settings.most_rows]
    y = y[: settings.most_rows]
    level = float(middle_of(y))
    unit = float(spread_of(y))
    if unit == 0:
        return Trend(level=level)
    d = x.shape[1]
    basis = _basis_for(x, settings)
    # Each set of covariates has its own smoothness; the plane and the constant are group 0.
    groups = np.append(np.zeros(d, np.int64), (basis.degrees > 0) @ [1, 2, 4])
    prior = np.append(np.ones(d), np.maximum(np.linalg.norm(basis.degrees, axis=1), 1) ** -settings.decay)
    design = basis.sums(x, prior[None], np.arange(len(prior))[None]).T
    with np.errstate(over="ignore"):
        response = ((y - level) / unit).clip(-_FURTHEST, _FURTHEST)

    middle = robust_ridge(design, response, groups, rounds=3, outlying=settings.outlying)
    scale_weights = np.zeros(len(prior))
    if len(y) >= settings.rows_for_scale * d:
        # Left-out residuals, or the band would pinch around a lone row that the middle runs through.
        leverage = np.einsum("ij,ij->i", design @ middle.inverse, design).clip(0, 0.99)
        sizes = np.abs(response - design @ middle.weights) / (1 - leverage)
        rough = _log_scale(design, sizes, groups, None, settings)
        scale_weights = _log_scale(design, sizes, groups, rough, settings).weights
        trust = np.exp(-design @ scale_weights)
        middle = robust_ridge(
            design * trust[:, None],
            response * trust,
            groups,
            rounds=2,
            start=middle,
            outlying=settings.outlying,
        )
    log_scales = design @ scale_weights * scaled
    return Trend(
        level=level,
        unit=unit,
        basis=basis,
        weights=np.stack([middle.weights, scale_weights]) * prior,
        limits=(float(log_scales.min()), float(log_scales.max())),
    )


def _log_scale(
    design: Floats, sizes: Floats, groups: Ints, rough: Ridge | None, settings: TrendSettings
) -> Ridge:
    """Regress log(size + scale / 5), where the added fifth keeps residuals near 0 from ruling the fit."""
    scale = np.exp(design @ rough.weights) if rough else 1.0
    logs = np.log(sizes + 0.2 * scale * max(np.quantile(sizes / scale, 0.6), 1e-6))
    return robust_ridge(design, logs - logs.mean(), groups, rounds=1, start=rough, outlying=settings.outlying)


def _basis_for(x: Floats, settings: TrendSettings) -> _Basis:
    m, d = x.shape
    ordered = np.sort(x, axis=0)
    centre = middle_of(x)[:, None]
    spread = spread_of(x)[:, None]
    spread = np.where(spread > 0, spread, np.inf)
    low, high = np.hsplit(_pulled_in(_standard(ordered[[0, -1]], centre, spread)), 2)

    # A curve has fewer degrees than its covariate has values, and about four rows for each.
    highest = np.zeros(3, np.int64)
    affordable = min(settings.curve_degrees[d - 1], max(m - 4 * d - 3, 0) // 4)
    highest[:d] = (ordered[1:] > ordered[:-1]).sum(axis=0).clip(max=affordable)
    degrees = np.indices((highest + 1).tolist()).reshape(3, -1).T
    joint = min(settings.joint_degrees[d - 1], math.floor(m ** (1 / 3)) - (d == 3))
    kept = (degrees.sum(axis=1) <= joint) | ((degrees > 0).sum(axis=1) <= 1)
    return _Basis(
        centre=centre,
        spread=spread,
        low=low,
        width=np.where(high > low, high - low, 1),
        degrees=np.ascontiguousarray(degrees[kept]),
    )
