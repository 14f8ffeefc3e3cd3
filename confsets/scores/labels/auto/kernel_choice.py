"""A kernel and a weight for each column, tuned by the leave-one-out error of ridge regression."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from confsets.conformal.units import in_units, units_of
from confsets.core.arrays import Floats, Ints
from confsets.core.record import saved
from confsets.core.threads import map_each
from confsets.scores.labels.auto.cholesky import invert
from confsets.scores.labels.auto.differences import Differences
from confsets.scores.labels.frozen import FURTHEST, LEAST_AUTO_PENALTY, MANY_COLUMNS
from confsets.scores.labels.hashing import distinct_rows, row_keys
from confsets.scores.labels.ridge.similarity import Kernel, slopes

# Before any tuning: the kernel's a, b and c, d times the penalty, and its two widths over sqrt(d). They were
# chosen on the five tables of Kocak, Erkip and Shasha (2016), where half or twice any one does about as well.
START = (2.0, 0.6, 0.07, 4.5, 16.0, 7.0)
# Priors on logarithms: normal for the first four and a factor common to the columns, and Student's for each
# column's own weight, so that noise moves it little and a column that matters can still stand out. Looser
# ones lost to noise on a few hundred rows, and these held back thousands, so they fade above 250 rows.
_SCALE = 0.3
_COLUMN_SCALE = 0.3
_FREEDOM = 3
_FADES_FROM = 250
# How many of the tuned factors are not a column's own.
N_SHARED = 5
# Nothing moves by more than a factor of e^4.
_FURTHEST_MOVE = 4.0
# Columns more closely correlated than this get a column for their difference. At 0.96, 400 rows whose
# label followed the size of the difference were refused 60% of the time without one.
LEAST_CORRELATION = 0.9


@saved("label_coordinates")
@dataclass(frozen=True, eq=False)
class KernelCoordinates:
    """Each column that varies, in standard units from its median, with its tails drawn in by asinh.

    Saved results rely on this transform, and on `of` and `starting_kernel`: other rules need other kinds.
    """

    differences: Differences | None  # extra columns, after the rows' own
    columns: Ints
    units: Floats
    middle: Floats
    weights: Floats

    @classmethod
    def of(cls, rows: Floats, least_correlation: float | None) -> "KernelCoordinates":
        """Each column then has unit spread. Without a `least_correlation`, no differences are added."""
        differences = None if least_correlation is None else Differences.of(rows, least_correlation)
        widened = rows if differences is None else differences.appended_to(rows)
        columns = np.flatnonzero(np.not_equal(widened, widened[:1]).any(axis=0))
        varying = widened.take(columns, axis=1)
        units = units_of(varying, resistant=True)
        middle = np.median(in_units(varying, units), axis=0) if len(columns) else np.empty(0)
        unweighted = cls(
            differences=differences,
            columns=columns,
            units=units,
            middle=middle,
            weights=np.ones(len(columns)),
        )
        _, half_range, _, spread = units_of(unweighted(rows), resistant=True)
        return replace(unweighted, weights=1 / (2 * half_range * spread))

    def with_differences(self, rows: Floats) -> Floats:
        return rows if self.differences is None else self.differences.appended_to(rows)

    def __call__(self, rows: Floats) -> Floats:
        placed = in_units(self.with_differences(rows).take(self.columns, axis=1), self.units)
        placed -= self.middle
        np.arcsinh(placed, out=placed).clip(-FURTHEST, FURTHEST, out=placed)
        placed *= self.weights
        return placed


def starting_kernel(d: int, start: Any) -> Kernel:
    """For d columns of unit spread, from constants in the order of `START`."""
    d = max(d, 1)
    heights = np.array(start[:3])
    widths = np.array(start[4:]) * max(d**0.5, d / MANY_COLUMNS**0.5)
    return Kernel(
        shape=np.append(heights, 1 / widths), penalty=start[3] / d + LEAST_AUTO_PENALTY * (1 + heights.sum())
    )


def kernel_at(logs: Floats) -> tuple[Kernel, Floats]:
    """The kernel and the columns' weights, given the logarithm of each of the factors that tuning applies.

    Those are of a, b, c and the penalty; then one common to the columns; and then each column's own.
    """
    constants = START * np.exp(np.append(logs[:4], [0, 0]))
    weights = np.exp(logs[4] + logs[N_SHARED:])
    return starting_kernel(len(weights), constants), weights


def tuned(samples: list[tuple[Floats, Ints]], logs: Floats, evaluations: int) -> Floats:
    """`logs` moved towards the least n log(error) - 2 log(prior), given separate samples of placed rows."""
    from scipy.optimize import minimize

    if not samples:
        return logs
    samples = [_without_copies(rows, y) for rows, y in samples]
    d = len(logs) - N_SHARED
    n = sum(len(y) for _, y in samples)
    prior_scales = np.repeat([_SCALE, _COLUMN_SCALE], [N_SHARED, d])
    weight = n * max(n / _FADES_FROM, 1)
    # The square root of a rough curvature, so that the optimiser's first steps have the right size.
    unit = np.sqrt(prior_scales**-2 + np.repeat([1, 1 / d], [N_SHARED, d]) * weight / 40)

    def loss(scaled: Floats) -> tuple[float, Floats]:
        error, error_slope = left_out_error(samples, scaled / unit)
        shared, own = np.split(scaled / unit / prior_scales, [N_SHARED])
        value = weight * np.log(error) + shared @ shared + _FREEDOM * np.log1p(own**2 / _FREEDOM).sum()
        prior_slope = 2 / prior_scales * np.append(shared, own / (1 + own**2 / _FREEDOM))
        return value / 2, (weight * error_slope / error + prior_slope) / 2 / unit

    bounds = np.outer(unit, [-_FURTHEST_MOVE, _FURTHEST_MOVE])
    limits = {"maxfun": evaluations - 1}
    return minimize(loss, logs * unit, jac=True, method="L-BFGS-B", bounds=bounds, options=limits).x / unit


def _without_copies(rows: Floats, y: Ints) -> tuple[Floats, Ints]:
    """A row that is left out would be predicted by its own copies."""
    first, _, _ = distinct_rows(row_keys(rows, 0), rows, y)
    first = np.sort(first)
    return rows[first], y[first]


def left_out_error(samples: list[tuple[Floats, Ints]], logs: Floats) -> tuple[float, Floats]:
    """The indicators' squared error when each row is left out of its sample, and its gradient."""
    kernel, weights = kernel_at(logs)
    size = max(len(y) for _, y in samples)
    cost = size * size * (5 + 0.2 * len(weights) + size / 20)
    found = np.sum(
        map_each(lambda sample: _error(kernel, sample[0] * weights, sample[1]), samples, cost), axis=0
    )
    error = found[0]
    diagonal = found[1]
    heights = found[2:5]
    columns = found[5:]
    # The heights are on the diagonal too, and the least penalty follows them.
    heights = heights + diagonal * (1 + LEAST_AUTO_PENALTY) * kernel.shape[:3]
    penalty = diagonal * (kernel.penalty - LEAST_AUTO_PENALTY * (1 + kernel.shape[:3].sum()))
    return float(error), np.concatenate([heights, [penalty, columns.sum()], columns])


def _error(kernel: Kernel, rows: Floats, y: Ints) -> Floats:
    """One sample's error, its derivative by the diagonal, and its `slopes` off the diagonal.

    With A = K^-1, the errors are R = D^-1 A Y for D = diag(A), and |R|^2 changes by tr(G dK), where
    G = 2 A diag(R R' D^-1) A - A D^-1 R Y' A - its transpose (Rasmussen and Williams, 2006, section 5.4.2).
    """
    inverse = invert(kernel, rows)
    diagonal = inverse.diagonal()[:, None]
    solution = inverse @ (y[:, None] == np.unique(y))
    squares = np.square(solution / diagonal).sum(axis=1, keepdims=True)
    pulls = inverse @ (solution / diagonal**2)
    scaled = inverse * np.sqrt(2 * squares / diagonal)
    weights = scaled.T @ scaled
    weights -= np.hstack([pulls, solution]) @ np.hstack([solution, pulls]).T
    return np.concatenate([[squares.sum(), weights.trace()], 2 * slopes(rows, kernel.shape, weights)])
