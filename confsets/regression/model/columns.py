"""Covariates made fit for a linear or smooth model, which some columns would otherwise defeat.

- A constant or repeated column would change the trees' draws and the count of covariates. It is dropped.
- A code such as -9999 flattens its column's slope. It is replaced by a typical value, and flagged.
- A small difference between nearly equal columns, such as two timestamps, is hidden from a penalised fit and
  from trees. So what a column adds to the earlier ones becomes a column of its own: a contrast.
"""

from dataclasses import dataclass

import numpy as np

from confsets.conformal.units import in_units, units_of
from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.record import saved
from confsets.regression.model.lasso import fit_lasso, weighted_sums

# A cell is wild beyond this many times the upper quartile of its column's distances from the median. For a
# normal column that is seven standard deviations.
_WILD = 6
# Rows enough to place that fence, and to find the slopes that wild cells are tried against.
_ENOUGH_ROWS = 2000
# A column gets a contrast when the earlier ones leave between these shares of its standard deviation. The
# second is a multiple correlation of 0.99, and under the first there is only round-off.
_EXACT = 1e-9
_COLLINEAR = 0.14


@saved("coded_column")
@dataclass(frozen=True)
class CodedColumn:
    """A column whose cells outside (lower, upper) say nothing of its value."""

    column: int
    lower: float
    upper: float
    typical: float

    def is_code(self, X: Floats) -> Bools:
        return (X[:, self.column] < self.lower) | (X[:, self.column] > self.upper)


@saved("prepared_columns")
@dataclass(frozen=True, eq=False)
class Columns:
    """Gives the kept covariates with codes replaced, the contrasts, and a flag for each coded column."""

    is_kept: Bools
    # The rest refers to the kept covariates.
    coded: tuple[CodedColumn, ...]
    # Each contrast is the sum of (covariates - centre) / spread, times its row of weights.
    centre: Floats
    spread: Floats
    contrasts: Floats

    def __call__(self, X: Floats) -> Floats:
        X = X[:, self.is_kept]
        cleaned = _without_codes(X, self.coded)
        contrasts = [weighted_sums(cleaned, self.centre, self.spread, weights) for weights in self.contrasts]
        flags = [column.is_code(X) for column in self.coded]
        return np.column_stack([cleaned, *contrasts, *flags])

    def original(self, coefficients: Floats) -> Floats:
        """From the prepared columns' intercept and slopes, the covariates', for rows with no code."""
        width = len(self.centre)
        intercept, slopes, of_contrasts, _ = np.split(
            coefficients, [1, 1 + width, 1 + width + len(self.contrasts)]
        )
        added = of_contrasts @ self.contrasts / self.spread
        all_slopes = np.zeros(len(self.is_kept))
        all_slopes[self.is_kept] = slopes + added
        return np.append(intercept - added @ self.centre, all_slopes)


def prepare_columns(X: Floats, y: Floats, units: Ints) -> Columns | None:
    """From pilot rows in random order. None if the columns are fit as they are."""
    is_kept = (X.min(axis=0) < X.max(axis=0)) & ~_is_repeated(X)
    if not is_kept.any():
        return None
    X = X if is_kept.all() else X[:, is_kept]
    coded = _coded_columns(X, y, units)
    centre, spread, contrasts = _contrasts(_without_codes(X, coded))
    if is_kept.all() and not coded and len(contrasts) == 0:
        return None
    return Columns(is_kept=is_kept, coded=coded, centre=centre, spread=spread, contrasts=contrasts)


def _is_repeated(X: Floats) -> Bools:
    """Which columns equal an earlier one."""
    is_repeated = np.zeros(X.shape[1], bool)
    first_with: dict[bytes, int] = {}
    for column, cells in enumerate(X[:_ENOUGH_ROWS].T):
        first = first_with.setdefault(cells.tobytes(), column)
        is_repeated[column] = first != column and np.array_equal(X[:, first], X[:, column])
    return is_repeated


def _without_codes(X: Floats, coded: tuple[CodedColumn, ...]) -> Floats:
    cleaned = X.copy() if coded else X
    for column in coded:
        cleaned[column.is_code(X), column.column] = column.typical
    return cleaned


def _coded_columns(X: Floats, y: Floats, units: Ints) -> tuple[CodedColumn, ...]:
    """The columns whose wild cells do not follow the line of the others.

    A lasso is fitted without any wild cell. A column's are codes if their rows' responses are then nearer
    the fit at a typical value than the fit at the fence. So a skewed covariate's long tail is left alone.
    """
    suspects = _wild_columns(X)
    if not suspects:
        return ()
    cleaned = _without_codes(X, suspects)
    lasso = fit_lasso(cleaned[:_ENOUGH_ROWS], y[:_ENOUGH_ROWS], units[:_ENOUGH_ROWS])[0]
    coded = []
    for suspect in suspects:
        rows = suspect.is_code(X)
        at_typical = cleaned[rows]
        at_fence = at_typical.copy()
        at_fence[:, suspect.column] = X[rows, suspect.column].clip(suspect.lower, suspect.upper)
        errors = [np.abs(y[rows] / 4 - lasso.predict(cells) / 4) for cells in (at_typical, at_fence)]
        if np.mean(errors[0] < errors[1]) > 0.5:
            coded.append(suspect)
    return tuple(coded)


def _wild_columns(X: Floats) -> tuple[CodedColumn, ...]:
    """Each column that has wild cells, fenced on the sides where it has them."""
    ordered = np.sort(X[:_ENOUGH_ROWS], axis=0) / 2
    middle = ordered[len(ordered) // 2] / 2 + ordered[(len(ordered) - 1) // 2] / 2
    distances = np.sort(np.abs(ordered - middle), axis=0)
    # Only cells that differ from the median count, so that a rare category or a run of zeros is not wild.
    differing = np.count_nonzero(distances, axis=0)
    quartile = distances[-1 - differing // 4, np.arange(X.shape[1])]
    with np.errstate(over="ignore"):
        reach = np.where(differing > 0, _WILD * quartile, np.inf)
        lower = 2 * (middle - reach)
        upper = 2 * (middle + reach)
    lower[X.min(axis=0) >= lower] = -np.inf
    upper[X.max(axis=0) <= upper] = np.inf
    wild = []
    for column in np.flatnonzero(np.isfinite(lower) | np.isfinite(upper)).tolist():
        cells = 2 * ordered[:, column]
        ordinary = cells[(lower[column] <= cells) & (cells <= upper[column])]
        typical = float((ordinary / len(ordinary)).sum())
        wild.append(
            CodedColumn(column, lower=float(lower[column]), upper=float(upper[column]), typical=typical)
        )
    return tuple(wild)


def _contrasts(X: Floats) -> tuple[Floats, Floats, Floats]:
    """The columns' means and deviations, and the weights of each contrast.

    With Z = QR for the standardised columns, column j less its regression on the earlier ones is Z R^-1 e_j
    R_jj, and R_jj is its length. That takes more rows than columns, so a wide table gets no contrast.
    """
    from scipy.linalg import solve_triangular

    rows = X[: max(_ENOUGH_ROWS, 4 * X.shape[1])]
    scales = units_of(rows)
    standard = in_units(rows, scales)
    with np.errstate(over="ignore"):
        spread = np.where(np.isfinite(scales[1]), 2 * scales[1] * scales[3], 1)
        centre = rows[0] - standard[0] * spread
    numeric = np.flatnonzero(is_numeric(rows))
    contrasts = np.zeros((0, X.shape[1]))
    if not 1 < len(numeric) < len(rows) / 2:
        return centre, spread, contrasts

    # The added rows keep R invertible when a column is an exact sum of others.
    padded = np.vstack([standard[:, numeric] / np.sqrt(len(rows)), _EXACT / 100 * np.eye(len(numeric))])
    factor = np.linalg.qr(padded, mode="r")
    left = np.abs(factor.diagonal())
    collinear = (left > _EXACT) & (left < _COLLINEAR)
    contrasts = np.zeros((collinear.sum(), X.shape[1]))
    contrasts[:, numeric] = solve_triangular(factor, np.diag(factor.diagonal())[:, collinear]).T
    return centre, spread, contrasts


def is_numeric(X: Floats) -> Bools:
    """Which columns take more than two values."""
    return ((X.min(axis=0) < X) & (X.max(axis=0) > X)).any(axis=0)
