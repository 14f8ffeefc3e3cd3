"""The functions of the covariates on which the mean and the scale are regressed.

Each is a symmetric function of the augmented sample's covariates, so they are built anew for each new row.
"""

import math
from typing import NamedTuple

import numpy as np

from confsets.core import lanes
from confsets.core.arrays import Floats, Ints
from confsets.regression.unsplit import frozen, ridge

# Models are nested. They end after the columns, the low curves, the products, the middle curves and the rest.
_LOW_CURVES = 2
_MIDDLE_CURVES = 4
# How numeric columns are read: as they are, by their logarithms where they have one, or by those with far
# cells drawn in. The first two distrust a row with a wild cell, and the last takes it for a long tail.
READINGS = 3
PLAIN, LOGARITHMS, LONG_TAILS = range(READINGS)
# A Gram matrix's diagonal is raised by this share, so that it has a Cholesky factor whatever its rank.
_JITTER = 1e-6


class Covariates(NamedTuple):
    """The data's covariates, and the bases' shape, which depends only on the table's shape and types."""

    columns: Floats  # (p, n): the numeric columns, and then the indicators
    ascending: Floats  # each numeric column, sorted
    n_curves: int  # for each numeric column
    has_products: bool
    model_sizes: Ints  # a model uses the first so many functions of the basis
    prior_variances: Floats  # (priors, functions): of each function's coefficient, over the noise's
    selected_sizes: Ints  # the same two for the models of selected columns, if there are any
    selected_variances: Floats
    n_scale_curves: int  # for each numeric column
    scale_size: int

    @classmethod
    def of(cls, features: Floats, numeric: int) -> "Covariates":
        """From features whose first `numeric` columns are numbers, and whose others are indicators."""
        n, p = features.shape
        n_curves = 0
        if 0 < numeric <= frozen.MOST_COLUMNS_FOR_CURVES:
            n_curves = min(max(frozen.CURVES_IN_ALL // numeric, frozen.FEWEST_CURVES), frozen.MOST_CURVES)
        has_products = p <= frozen.MOST_COLUMNS_FOR_PRODUCTS
        products = math.comb(p, 2) if has_products else 0
        # The constant, the numeric columns, the indicators, and the curves and products.
        counts = [1, min(numeric, n + 1), min(p - numeric, n + 1), products + numeric * n_curves]
        linear = sum(counts[:3])
        low = linear + numeric * min(n_curves, _LOW_CURVES)
        middle = linear + products + numeric * min(n_curves, _MIDDLE_CURVES)
        priors = [*frozen.PRIOR_VARIANCES]
        if 2 * numeric <= n:
            priors.append(frozen.NEARLY_FLAT_PRIOR)
        most_selected = 0 if has_products else min(p - 1, n // frozen.ROWS_PER_SELECTED_COLUMN)
        selected_sizes = [1 + count for count in frozen.SELECTED_COLUMNS if count <= most_selected]
        n_scale_curves = max(frozen.SCALE_CURVES // max(numeric, 1), 1)
        scale_size = 1
        if p <= frozen.MOST_COLUMNS_FOR_SCALE:
            scale_size += p - numeric + numeric * n_scale_curves
        columns = np.array(features.T, order="C")
        return cls(
            columns=columns,
            ascending=np.sort(columns[:numeric], axis=1),
            n_curves=n_curves,
            has_products=has_products,
            model_sizes=np.unique([linear, low, low + products, middle, sum(counts)]),
            prior_variances=np.array([np.repeat([np.inf, *prior], counts) for prior in priors]),
            selected_sizes=np.array(selected_sizes, np.int64),
            selected_variances=np.repeat([np.inf, frozen.SELECTED_VARIANCE], [1, most_selected]),
            n_scale_curves=n_scale_curves,
            scale_size=scale_size,
        )


class Bases(NamedTuple):
    """Room for one new row's bases. Padding stays zero."""

    standardised: Floats  # (p, width)
    squashed: Floats  # (p, width): numeric columns in (-1, 1)
    variances: Floats  # each row's noise variance, which is 1 unless it has a wild cell
    mean: Floats  # the functions for the mean
    scale: Floats  # and for the scale
    present: Floats  # 1 for each row, and 0 for padding
    trust: Floats  # each cell's weight in its column's mean and spread

    @classmethod
    def empty(cls, covariates: Covariates) -> "Bases":
        p, n = covariates.columns.shape
        width = ridge.padded(n + 1)
        return cls(
            standardised=np.zeros((p, width)),
            squashed=np.zeros((p, width)),
            variances=np.ones(width),
            mean=np.zeros((covariates.model_sizes[-1], width)),
            scale=np.zeros((covariates.scale_size, width)),
            present=(np.arange(width) <= n).astype(float),
            trust=np.zeros(width),
        )


@ridge.inner
def _order_statistic(ascending: Floats, new: float, k: int) -> float:
    """The value at position k, from 0, once `new` has been put among the others."""
    if k > 0 and new < ascending[k - 1]:
        return ascending[k - 1]
    if k < len(ascending) and new > ascending[k]:
        return ascending[k]
    return new


@ridge.inner
def _log_offset(ascending: Floats, new: float) -> float:
    """The offset of a column's logarithm, or 0 if its bulk has a negative value or it has no positive one."""
    rows = len(ascending) + 1
    positive = int(new > 0)
    for value in ascending:
        positive += value > 0
    if positive == 0 or _order_statistic(ascending, new, int(frozen.TAIL_SHARE * rows)) < 0:
        return 0.0
    low = rows - positive + int(frozen.TAIL_SHARE * positive)
    return frozen.LOG_OFFSET * _order_statistic(ascending, new, low)


@ridge.inner
def _warped(value: float, offset: float) -> float:
    if offset == 0:
        return value
    return math.copysign(math.log(1 + abs(value) / offset), value)


@ridge.inner
def _standardise_numeric(covariates: Covariates, j: int, new: float, reading: int, bases: Bases) -> None:
    """Column j in standard deviations of its trusted cells.

    A cell e bulk widths beyond its fence adds e^4 to its row's noise variance, as an unknown curvature would,
    so that its pull on a slope fades as it recedes. Under LONG_TAILS it is moved in to log(1 + e) instead.
    """
    ascending = covariates.ascending[j]
    offset = 0.0 if reading == PLAIN else _log_offset(ascending, new)
    n = len(ascending)
    tail = int(frozen.TAIL_SHARE * (n + 1))
    low = _warped(_order_statistic(ascending, new, tail), offset)
    high = _warped(_order_statistic(ascending, new, n - tail), offset)
    if low == high:  # most cells are equal, and none of the others is called wild
        low = _warped(min(ascending[0], new), offset)
        high = _warped(max(ascending[-1], new), offset)
    values = bases.standardised[j]
    if low == high:
        ridge.fill(values, 0.0)
        return
    for i in range(n):
        values[i] = _warped(covariates.columns[j, i], offset)
    values[n] = _warped(new, offset)
    for i in range(n + 1):
        position = (values[i] - low) / (high - low) - 0.5
        values[i] = min(max(position, -frozen.FARTHEST_COVARIATE), frozen.FARTHEST_COVARIATE)
        excess = max(abs(values[i]) - 0.5 - frozen.COVARIATE_FENCE, 0.0)
        if reading == LONG_TAILS and excess > 0:
            values[i] = math.copysign(0.5 + frozen.COVARIATE_FENCE + math.log1p(excess), position)
            excess = 0.0
        bases.variances[i] += excess**4
        bases.trust[i] = 1 / (1 + excess**4)
    trusted = ridge.dot(bases.trust, bases.present)
    ridge.add_multiple(values, -ridge.dot(bases.trust, values) / trusted, bases.present)
    ridge.multiply(bases.trust, values, bases.trust)
    spread = math.sqrt(ridge.dot(bases.trust, values) / trusted)
    for i in range(n + 1):
        values[i] /= spread


@ridge.inner
def _standardise_indicator(column: Floats, new: float, values: Floats) -> None:
    n = len(column)
    total = new
    for value in column:
        total += value
    mean = total / (n + 1)
    for i in range(n):
        values[i] = (column[i] - mean) / frozen.INDICATOR_SPREAD
    values[n] = (new - mean) / frozen.INDICATOR_SPREAD


@ridge.inner
def has_long_tails(bases: Bases) -> bool:
    """Whether the columns, as last standardised, have wild cells in enough rows to make a tail."""
    count = 0
    for variance in bases.variances:
        count += variance > 1
    return count >= frozen.FEWEST_IN_LONG_TAIL


@ridge.inner
def has_logarithms(covariates: Covariates, new: Floats) -> bool:
    """Whether any column has a logarithm, so that a second set of models is worth fitting."""
    count = 0
    for j in range(len(covariates.ascending)):
        count += _log_offset(covariates.ascending[j], new[j]) > 0
    return count > 0


@ridge.inner
def standardise(covariates: Covariates, new: Floats, reading: int, bases: Bases) -> None:
    """Fill in `standardised`, `squashed` and `variances`, by one reading of the columns."""
    ridge.fill(bases.variances, 1.0)
    for j in range(len(new)):
        values = bases.standardised[j]
        squashed = bases.squashed[j]
        if j >= len(covariates.ascending):
            _standardise_indicator(covariates.columns[j], new[j], values)
            ridge.copy(values, squashed)
            continue
        _standardise_numeric(covariates, j, new[j], reading, bases)
        for i in range(len(values)):
            squashed[i] = values[i] / math.sqrt(frozen.CURVE_REACH**2 + values[i] ** 2)


@ridge.inner
def _curve(squashed: Floats, k: int, size: float, present: Floats, curve: Floats) -> None:
    """size * cos(k arccos(squashed)), by Chebyshev's recurrence."""
    for at in range(0, len(curve), lanes.WIDTH):
        cosine = lanes.load(squashed, at)
        previous = lanes.full(1.0)
        current = cosine
        for _ in range(k - 1):
            following = 2.0 * cosine * current - previous
            previous = current
            current = following
        lanes.store(curve, at, size * current * lanes.load(present, at))


@ridge.inner
def _add_curves(covariates: Covariates, k: int, bases: Bases, filled: int) -> int:
    """Put curve k of each numeric column after the first `filled` functions, and return the new count."""
    numeric = len(covariates.ascending)
    size = max(k / 2, 1.0) ** -frozen.CURVE_DECAY / math.sqrt(numeric)
    for j in range(numeric):
        _curve(bases.squashed[j], k, size, bases.present, bases.mean[filled + j])
    return filled + numeric


@ridge.inner
def _add_columns(columns: Floats, size: float, rows: int, mean: Floats, filled: int) -> int:
    """Put the columns, times `size`, after the first `filled` functions, and return the new count.

    More columns than rows are replaced by the Cholesky factor of their Gram matrix, which is the same prior.
    """
    if len(columns) <= rows:
        for j in range(len(columns)):
            ridge.fill(mean[filled + j], 0.0)
            ridge.add_multiple(mean[filled + j], size, columns[j])
        return filled + len(columns)
    for i in range(rows):
        function = mean[filled + i]
        ridge.fill(function, 0.0)
        for j in range(len(columns)):
            ridge.add_multiple(function, size**2 * columns[j, i], columns[j])
        function[i] += _JITTER * (1 + function[i])
        for earlier in range(filled, filled + i):
            ridge.add_multiple(function, -mean[earlier, i], mean[earlier])
        pivot = math.sqrt(function[i])
        for other in range(rows):
            function[other] = function[other] / pivot if other >= i else 0.0
    return filled + rows


@ridge.inner
def build_mean_basis(covariates: Covariates, bases: Bases) -> None:
    """A constant, the columns, low curves, products of pairs and higher curves, each times its prior size."""
    p, n = covariates.columns.shape
    numeric = len(covariates.ascending)
    # The columns share a prior variance of about 1, to which a category with no rows adds nothing.
    variance = float(numeric)
    for j in range(numeric, p):
        variance += ridge.dot(bases.standardised[j], bases.standardised[j]) / (n + 1)
    size = 1 / math.sqrt(max(variance, 1.0))
    ridge.copy(bases.present, bases.mean[0])
    filled = _add_columns(bases.standardised[:numeric], size, n + 1, bases.mean, 1)
    filled = _add_columns(bases.standardised[numeric:], size, n + 1, bases.mean, filled)
    for k in range(1, min(covariates.n_curves, _LOW_CURVES) + 1):
        filled = _add_curves(covariates, k, bases, filled)
    if covariates.has_products:
        size = frozen.PRODUCT_SIZE / math.sqrt(p * (p - 1) / 2)
        for j in range(p):
            for other in range(j):
                for i in range(len(bases.present)):
                    bases.mean[filled, i] = size * bases.squashed[j, i] * bases.squashed[other, i]
                filled += 1
    for k in range(_LOW_CURVES + 1, covariates.n_curves + 1):
        filled = _add_curves(covariates, k, bases, filled)


@ridge.inner
def _pull_in_extremes(values: Floats) -> None:
    """Move the smallest and the largest value to the ones next to them."""
    lowest = math.inf
    second_lowest = math.inf
    highest = -math.inf
    second_highest = -math.inf
    for value in values:
        second_lowest = min(second_lowest, max(lowest, value))
        lowest = min(lowest, value)
        second_highest = max(second_highest, min(highest, value))
        highest = max(highest, value)
    for i in range(len(values)):
        values[i] = min(max(values[i], second_lowest), second_highest)


@ridge.inner
def build_scale_basis(covariates: Covariates, bases: Bases) -> None:
    """A constant, the indicators and a few curves. This overwrites `squashed`.

    A new row beyond the data is pulled in to their edge, so a falling scale is never carried on outwards.
    """
    p, n = covariates.columns.shape
    ridge.copy(bases.present, bases.scale[0])
    if covariates.scale_size == 1:
        return
    filled = 1
    for j in range(p):
        squashed = bases.squashed[j]
        if j >= len(covariates.ascending):
            _curve(squashed, 1, math.sqrt(0.5 / p), bases.present, bases.scale[filled])
            filled += 1
            continue
        _pull_in_extremes(squashed[: n + 1])
        for k in range(1, covariates.n_scale_curves + 1):
            _curve(squashed, k, math.sqrt(2 / (k * p)), bases.present, bases.scale[filled])
            filled += 1
