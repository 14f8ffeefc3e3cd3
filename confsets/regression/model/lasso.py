"""The lasso, with the penalty whose conformal interval on the pilot is shortest.

It minimises |y - Xw|^2 / (2n) + penalty |w|_1 on standardised columns (Tibshirani, 1996). Tuning by the
interval's length is from the slides of Lei, Robins and Wasserman (2012).
"""

from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd

from confsets.conformal.rank import tuning_ranks
from confsets.conformal.scales import spread_of
from confsets.conformal.tuning import smallest
from confsets.conformal.units import LIMIT, in_units, units_of
from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.jit import kernel
from confsets.core.progress import progress_bar
from confsets.core.record import saved
from confsets.core.threads import map_blocks, map_each
from confsets.geometry.shape import log_of
from confsets.regression.model.folds import folds_of

_FOLDS = 5
# Shares of the least penalty that keeps every slope at 0, eight to a decade.
_SHARES = 10 ** -np.arange(0, 6.01, 0.125)
# The search ends after this many penalties in a row bring no gain.
_PATIENCE = 5
# With up to this many columns a call costs more than its work, so a decade of penalties is solved at once.
_FEW_COLUMNS = 50
# Descent ends when no slope's step takes this share off the residuals' sum of squares, as in glmnet. A fit
# that is still moving after this many sweeps is judged by its held-out errors, like any other.
_TOLERANCE = 1e-7
_MOST_SWEEPS = 1000
# One order statistic is noisy, so lengths are averaged over levels on both sides of 0.1.
_LEVELS = np.linspace(0.02, 0.4, 39)
# Held-out errors from this many rows give a length to about 1%.
_MOST_SCORED = 10_000
# In an average, a penalty's weight falls by a factor e as its log length rises by this over the root of the
# rows: about the standard error of the difference between neighbouring penalties.
_SOFTNESS = 0.1
# Added to variances in standard units, so that collinear columns have a Cholesky factor.
_RIDGE = 1e-11
# In robust spreads from the median: further out than a Student t with 3 degrees goes in 1,000 rows.
_WILD = 10


@saved("lasso")
@dataclass(frozen=True, eq=False)
class Lasso:
    """Slopes in standard units. The last centre and spread are the response's."""

    centre: Floats
    spread: Floats
    weights: Floats
    tuning: pd.DataFrame

    def predict(self, X: Floats) -> Floats:
        fit = weighted_sums(X, self.centre, self.spread, self.weights)
        with np.errstate(over="ignore"):
            return (self.centre[-1] + self.spread[-1] * fit).clip(-1e308, 1e308)

    def coefficients(self) -> Floats:
        """The intercept and then the slopes, in the data's units."""
        slopes = np.divide(self.weights, self.spread[:-1], where=self.weights != 0, out=0 * self.weights)
        with np.errstate(over="ignore", invalid="ignore"):
            slopes *= self.spread[-1]
            return np.append(self.centre[-1] - slopes @ self.centre[:-1], slopes)


def weighted_sums(X: Floats, centre: Floats, spread: Floats, weights: Floats) -> Floats:
    """(X - centre) / spread @ weights. Unlike a matrix product, this rounds a row alike in any batch."""
    X = np.ascontiguousarray(X)
    used = np.flatnonzero(weights)
    sums = np.empty(len(X))
    map_blocks(lambda a, b: _add_terms(X[a:b], used, centre, spread, weights, sums[a:b]), len(X), len(used))
    return sums


@kernel()
def _add_terms(X: Floats, used: Ints, centre: Floats, spread: Floats, weights: Floats, fit: Floats) -> None:
    for i in range(len(X)):
        total = 0.0
        for j in used:
            total += min(max((X[i, j] - centre[j]) / spread[j], -1e300), 1e300) * weights[j]
        fit[i] = total


def fit_lasso(
    X: Floats, y: Floats, units: Ints, for_mean: bool = False, *, averaged: bool = False
) -> tuple[Lasso, Floats, Bools]:
    """From pilot rows in random order: the lasso, each row's fit by other rows, and the rows that were used.

    `for_mean` tunes by squared error, for a chance or a scale, around which no interval is wanted.
    `averaged` takes a weighted mean over the good penalties, which is steadier than the best but less sparse.

    Wild responses carry least squares off. They are left out if they hold most of the sum of squares and
    the features do not explain them, so that no fit could have come near them.
    """
    table = np.column_stack([X, y])
    lasso, held_out = _tuned(table, units, for_mean, averaged)
    middle = np.sort(y)[len(y) // 2]
    spread = float(spread_of(y)) or 1
    with np.errstate(over="ignore"):
        distances = (np.abs(y - middle) / spread).clip(max=LIMIT)
        wild = distances > _WILD
        errors = np.abs(y[wild] - lasso.predict(X[wild])) / spread
    dominant = (distances[wild] ** 2).sum() > (distances[~wild] ** 2).sum()
    unexplained = errors.clip(max=LIMIT).sum() > distances[wild].sum() / 2
    if not (dominant and unexplained and (~wild).sum() >= _FOLDS):
        return lasso, held_out, np.ones(len(y), bool)
    lasso, held_out[~wild] = _tuned(table[~wild], units[~wild], for_mean, averaged)
    held_out[wild] = lasso.predict(X[wild])
    return lasso, held_out, ~wild


class _Path:
    """The lasso of some rows, response last, at ever smaller penalties, each started from the last.

    The speed target fails with scikit-learn's paths, even from Gram matrices: they take three to ten times
    as long as this one, both on a few columns and on thousands.
    """

    def __init__(self, centred: Floats, mean: Floats, count: int) -> None:
        """`centred` may be any matrix with the inner products of the `count` centred rows."""
        self.columns = centred[:, :-1].T.copy()
        self._residuals = centred[:, -1].copy()
        self._squares = np.einsum("ij,ij->i", self.columns, self.columns)
        self._mean = mean
        self._count = count
        self.weights = [np.zeros(len(mean) - 1)]

    def largest_penalty(self) -> float:
        """The least that keeps every slope at 0. Ask before extending."""
        return float(np.abs(self.columns @ self._residuals).max(initial=0) / self._count)

    def extend(self, penalties: Floats) -> None:
        # Just above each penalty, so that round-off leaves no slope at the first.
        for threshold in (penalties * self._count * (1 + 1e-12)).tolist():
            weights = self.weights[-1].copy()
            left = _MOST_SWEEPS
            while left:
                left = _descend(self.columns, self._squares, threshold, left, weights, self._residuals)
            self.weights.append(weights)

    def errors(self, rows: Floats, steps: slice) -> Floats:
        """(steps, rows)"""
        weights = np.array(self.weights[1:][steps])
        return rows[:, -1] - self._mean[-1] - weights @ rows[:, :-1].T + (weights @ self._mean[:-1])[:, None]

    def mean_weights(self, shares: Floats) -> Floats:
        """The slopes, averaged over the first penalties in these shares."""
        return shares @ np.array(self.weights[1 : len(shares) + 1])

    def fits(self, rows: Floats, shares: Floats) -> Floats:
        weights = self.mean_weights(shares)
        return np.einsum("ij,j->i", rows[:, :-1], weights) + (self._mean[-1] - self._mean[:-1] @ weights)


@kernel(fastmath={"reassoc", "contract"})
def _descend(
    columns: Floats, squares: Floats, threshold: float, sweeps: int, weights: Floats, residuals: Floats
) -> int:
    """Coordinate descent on |residuals|^2 / 2 + threshold |weights|_1 (Friedman et al., 2010).

    It pauses after about a tenth of a second, so that Ctrl-C is heard, and returns the sweeps then left.
    """
    # Between sweeps of every column come sweeps of only those in use.
    work = 0
    everywhere = True
    while sweeps > 0 and work < 2e8:
        sweeps -= 1
        largest = 0.0
        for j in range(len(weights)):
            if squares[j] > 0 and (everywhere or weights[j] != 0):
                work += len(residuals) + 20
                pull = weights[j] * squares[j]
                for i in range(len(residuals)):
                    pull += columns[j, i] * residuals[i]
                weight = (max(pull - threshold, 0.0) + min(pull + threshold, 0.0)) / squares[j]
                step = weight - weights[j]
                weights[j] = weight
                if step != 0:
                    largest = max(largest, step * step * squares[j])
                    for i in range(len(residuals)):
                        residuals[i] -= step * columns[j, i]
        unexplained = 0.0
        for i in range(len(residuals)):
            unexplained += residuals[i] ** 2
        settled = largest <= _TOLERANCE * unexplained
        if settled and everywhere:
            return 0
        everywhere = settled
    return sweeps


def _tuned(table: Floats, units: Ints, for_mean: bool, averaged: bool) -> tuple[Lasso, Floats]:
    """Each penalty's length is that of the conformal interval around the rows' cross-validated fits."""
    scales = units_of(table)
    rows = in_units(table, scales)
    folds = [rows[fold] for fold in folds_of(units, _FOLDS)]
    paths = _paths(folds)
    whole, *others = paths
    scored = [fold[: _MOST_SCORED // _FOLDS] for fold in folds]
    count = sum(map(len, scored))
    ranks = count - tuning_ranks(_LEVELS, count)
    penalties = np.unique(whole.largest_penalty() * _SHARES)[::-1]
    lengths: list[float] = []

    def log_length(step: int) -> float:
        if step == len(lengths):
            batch = slice(step, step + (8 if rows.shape[1] <= _FEW_COLUMNS else 1))
            map_each(lambda path: path.extend(penalties[batch]), paths, 50 * whole.columns.size)
            errors = np.abs(np.hstack([p.errors(own, batch) for p, own in zip(others, scored, strict=True)]))
            lengths.extend(
                np.linalg.norm(errors, axis=1) if for_mean else 2 * np.sort(errors)[:, ranks].mean(axis=1)
            )
        advance(1)
        return log_of(lengths[step])

    with progress_bar(len(penalties), "fit") as advance:
        step, tried = smallest("step", range(len(penalties)), log_length, patience=_PATIENCE)
    is_chosen = np.arange(len(tried)) == step
    shares = is_chosen.astype(float)
    if averaged and lengths[step] > 0:
        shares = (lengths[step] / np.array(lengths[: len(tried)])) ** (np.sqrt(count) / _SOFTNESS)
        shares /= shares.sum()
    fits = np.concatenate([path.fits(fold, shares) for path, fold in zip(others, folds, strict=True)])
    with np.errstate(over="ignore"):
        spread = np.where(scales[1] < np.inf, scales[1] * scales[3] * 2, 0)
        tuning = {
            "penalty": penalties[: len(tried)] * spread[-1],
            "volume": np.array(lengths[: len(tried)]) * spread[-1],
            "nonzero": np.count_nonzero(whole.weights[1 : len(tried) + 1], axis=1),
            "chosen": is_chosen,
        }
        centre = table[0] - rows[0] * spread
        # Not the response less its error, in whose round-off trees could read the response.
        held_out = centre[-1] + fits * spread[-1]
    lasso = Lasso(
        centre=centre,
        spread=spread,
        weights=whole.mean_weights(shares),
        tuning=pd.DataFrame(tuning, copy=False),
    )
    return lasso, held_out


def _paths(folds: list[Floats]) -> list[_Path]:
    """The path of all the rows, then of all but each fold."""
    sizes = np.array([len(fold) for fold in folds])
    width = folds[0].shape[1]
    # A row for each path, with 1 for each fold that it keeps.
    kept = 1 - np.eye(len(folds) + 1, len(folds), -1)
    counts = kept @ sizes
    means = kept @ [np.ones(len(fold)) @ fold for fold in folds] / counts[:, None]
    if counts[0] > 2 * width:  # a Cholesky factor has the same inner products in far fewer rows
        products = np.array([fold.T @ fold for fold in folds])
        ridge = _RIDGE * counts[0] * np.eye(width)
        centred = (
            np.linalg.cholesky(np.einsum("f,fij->ij", own, products) - count * mean[:, None] * mean + ridge).T
            for own, count, mean in zip(kept, counts, means, strict=True)
        )
    else:
        centred = (
            np.vstack(list(compress(folds, own))) - mean for own, mean in zip(kept, means, strict=True)
        )
    return list(map(_Path, centred, means, counts))
