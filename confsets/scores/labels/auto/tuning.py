"""A kernel and a weight for each column, tuned by the likelihood of a Gaussian process."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from confsets.conformal.scales import in_units, units_of
from confsets.core.arrays import Floats, Ints
from confsets.core.record import saved
from confsets.core.threads import map_each
from confsets.scores.labels.hashing import distinct_rows, row_keys
from confsets.scores.labels.ridge.similarity import Kernel, similarities, slopes

# The kernel's a, b and c, and d times the penalty, before any tuning. With the widths below they were chosen
# on the five tables of Kocak, Erkip and Shasha (2016), where nearby values do as well.
START = (2.0, 0.6, 0.07, 4.0)
_LAPLACE_WIDTH, _GAUSSIAN_WIDTH = 10.0, 7.0
# Priors on logarithms: normal for those four and for a factor common to the columns, and Student's for each
# column's own weight, so that noise moves it little and a column that matters can still stand out. Looser
# ones lost to noise under 300 rows, so the first widens only from there. Nothing moves by more than e^4.
_SCALE, _WIDENS_FROM, _COLUMN_SCALE, _FREEDOM, _FURTHEST_MOVE = 0.25, 300, 0.3, 3, 4.0
# As a share of the kernel's height. With less, round-off among repeated rows would pass the width of a tie.
_LEAST_PENALTY = 0.003
# asinh(10): a cell beyond ten standard deviations counts as ten.
_FURTHEST = 3.0


@saved("label_coordinates")
@dataclass(frozen=True, eq=False)
class Coordinates:
    """Each column that varies, in standard units from its median, with its tails drawn in by asinh."""

    columns: Ints
    units: Floats
    middle: Floats
    weights: Floats

    @classmethod
    def of(cls, rows: Floats) -> "Coordinates":
        columns = np.flatnonzero(np.not_equal(rows, rows[:1]).any(axis=0))
        varying = rows.take(columns, axis=1)
        units = units_of(varying, resistant=True)
        middle = np.median(in_units(varying, units), axis=0) if len(columns) else np.empty(0)
        _, width, _, spread = units_of(
            cls(columns, units, middle, np.ones(len(columns)))(rows), resistant=True
        )
        return cls(columns, units, middle, 1 / (2 * width * spread))

    def __call__(self, rows: Floats) -> Floats:
        placed = in_units(rows.take(self.columns, axis=1), self.units)
        placed -= self.middle
        np.arcsinh(placed, out=placed).clip(-_FURTHEST, _FURTHEST, out=placed)
        placed *= self.weights
        return placed


def starting_kernel(d: int, start: Any = START) -> Kernel:
    """For d columns of unit spread. Widths grow as sqrt(d), and beyond 225 columns as distances do."""
    d, heights = max(d, 1), np.array(start[:3])
    rates = 1 / (np.array([_LAPLACE_WIDTH, _GAUSSIAN_WIDTH]) * max(d**0.5, d / 15))
    return Kernel(np.append(heights, rates), start[3] / d + _LEAST_PENALTY * (1 + heights.sum()))


def kernel_at(logs: Floats) -> tuple[Kernel, Floats]:
    """The kernel and the columns' weights, given the logarithm of each of the factors that tuning applies."""
    return starting_kernel(len(logs) - 5, START * np.exp(logs[:4])), np.exp(logs[4] + logs[5:])


def tuned(samples: list[tuple[Floats, Ints]], logs: Floats, evaluations: int) -> Floats:
    """`logs` moved towards the mode of their posterior, given independent samples of placed rows."""
    from scipy.optimize import minimize

    if not samples:
        return logs
    # Copies of a row would pass for evidence that the labels have no noise.
    samples = [(rows[first], y[first]) for rows, y in samples for first in [_first_copies(rows, y)]]
    d, n = len(logs) - 5, sum(len(y) for _, y in samples)
    scales = np.repeat([_SCALE * max(n / _WIDENS_FROM, 1), _COLUMN_SCALE], [5, d])
    # The square root of a rough curvature, so that the optimiser's first steps have the right size.
    unit = np.sqrt(scales**-2 + np.repeat([1, 1 / d], [5, d]) * n / 20)

    def loss(scaled: Floats) -> tuple[float, Floats]:
        value, slope = deviance(samples, scaled / unit)
        z = scaled / unit / scales
        value += z[:5] @ z[:5] + _FREEDOM * np.log1p(z[5:] ** 2 / _FREEDOM).sum()
        slope += 2 / scales * np.append(z[:5], z[5:] / (1 + z[5:] ** 2 / _FREEDOM))
        return value / 2, slope / 2 / unit

    bounds, limits = np.outer(unit, [-_FURTHEST_MOVE, _FURTHEST_MOVE]), {"maxfun": evaluations - 1}
    return minimize(loss, logs * unit, jac=True, method="L-BFGS-B", bounds=bounds, options=limits).x / unit


def _first_copies(rows: Floats, y: Ints) -> Ints:
    return np.sort(distinct_rows(row_keys(rows, 0), rows, y)[0])


def deviance(samples: list[tuple[Floats, Ints]], logs: Floats) -> tuple[float, Floats]:
    """Minus twice the log marginal likelihood, up to a constant, and its gradient.

    The centred indicators Y of the labels are a Gaussian process with covariance v K, where K includes the
    penalty. With v profiled out, each of them gives log det K + n log tr(Y' K^-1 Y) (Rasmussen and Williams,
    2006, section 5.4). A row has one label however many classes there are, so at most three indicators count.
    """
    kernel, weights = kernel_at(logs)
    n, size = sum(len(y) for _, y in samples), max(len(y) for _, y in samples)
    cost = size * size * (3 + 0.1 * len(weights) + size / 50)
    solved = map_each(lambda sample: _solve(kernel, sample[0] * weights, sample[1]), samples, cost)
    log_det, squares = np.sum([part[:2] for part in solved], axis=0)
    slope = np.sum(map_each(lambda part: _slope(kernel, n / squares, *part[2:]), solved, cost / 2), axis=0)
    heights, penalty, columns = slope[1:4], slope[0], slope[4:]
    # The least penalty follows the heights.
    heights = heights + penalty * _LEAST_PENALTY * kernel.shape[:3]
    penalty *= kernel.penalty - _LEAST_PENALTY * (1 + kernel.shape[:3].sum())
    counted = min(max(part[-1].shape[1] for part in solved) - 1, 3)
    gradient = np.concatenate([heights, [penalty, columns.sum()], columns])
    return counted * (log_det + n * np.log(squares)), counted * gradient


def cholesky(kernel: Kernel, rows: Floats) -> Floats:
    """The lower factor of the rows' kernel matrix with its penalty."""
    matrix = similarities(rows, rows, kernel.shape, True)[:-1, : len(rows)]
    np.fill_diagonal(matrix, kernel.diagonal)
    return np.linalg.cholesky(matrix)


def _solve(kernel: Kernel, rows: Floats, y: Ints) -> tuple[float, float, Floats, Floats, Floats]:
    from scipy.linalg import blas, lapack

    factor, present = cholesky(kernel, rows), np.unique(y)
    log_det, centred = 2 * np.log(factor.diagonal()).sum(), (y[:, None] == present) - 1 / len(present)
    inverse = lapack.dpotri(factor.T, overwrite_c=True)[0]  # the upper triangle, in Fortran's order
    solution = blas.dsymm(1.0, inverse, centred)
    return log_det, float((solution * centred).sum()), rows, inverse, solution


def _slope(kernel: Kernel, precision: float, rows: Floats, inverse: Floats, solution: Floats) -> Floats:
    """tr(G dK) for G = K^-1 - K^-1 Y Y' K^-1 / v: for the penalty, then the heights, then the columns."""
    from scipy.linalg import blas

    weights = blas.dsyrk(-precision, solution, 1.0, inverse, overwrite_c=True).T
    slope = np.append(weights.trace(), 2 * slopes(rows, kernel.shape, weights))
    slope[1:4] += slope[0] * kernel.shape[:3]
    return slope
