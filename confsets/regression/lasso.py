"""The lasso, with the penalty whose conformal interval on the pilot is shortest."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from confsets.conformal.rank import tuning_ranks
from confsets.conformal.scales import LIMIT, standardised
from confsets.conformal.tuning import smallest
from confsets.core.arrays import Floats
from confsets.core.progress import progress_bar
from confsets.core.threads import map_blocks
from confsets.geometry.shape import log_of
from confsets.kernels.lasso import descend
from confsets.regression.robust import spread_of

_FOLDS = 5
# Shares of the least penalty that keeps every coefficient at 0.
_SHARES = 10 ** -np.arange(0, 6.01, 0.125)
_PATIENCE = 5
# One order statistic is noisy, so lengths are averaged over levels on both sides of 0.1.
_LEVELS = np.linspace(0.02, 0.4, 39)
_MOST_SCORED = 10_000
# The descent stops when no step moves the fit by more than this share of the residuals' sum of squares.
_TOLERANCE = 1e-6
# A variance, in standard units, that may be round-off alone.
_NEGLIGIBLE = 1e-11
# In robust spreads from the median: a response that may be a blunder, or a code for a missing value.
_WILD = 10


class Lasso(NamedTuple):
    """Weights in standard units. The last centre and spread are the response's."""

    centre: Floats
    spread: Floats
    weights: Floats
    tuning: pd.DataFrame

    def predict(self, X: Floats) -> Floats:
        used, fit = np.flatnonzero(self.weights), np.empty(len(X))
        centre, spread, weights = self.centre[used], self.spread[used], self.weights[used]

        def work(start: int, stop: int) -> None:
            with np.errstate(over="ignore"):
                standard = (X[start:stop].take(used, axis=1) - centre) / spread
                fit[start:stop] = self.spread[-1] * (standard.clip(-1e300, 1e300) @ weights)

        map_blocks(work, len(X), 3 * len(used))
        return (self.centre[-1] + fit).clip(-1e308, 1e308)

    def coefficients(self) -> Floats:
        """The intercept and then the slopes, in the data's units."""
        slopes = np.divide(self.weights, self.spread[:-1], where=self.weights != 0, out=0 * self.weights)
        with np.errstate(over="ignore", invalid="ignore"):
            slopes *= self.spread[-1]
            return np.append(self.centre[-1] - slopes @ self.centre[:-1], slopes)


class Design(NamedTuple):
    """Centred features and then the response are `(columns - shifts) * kept`, so folds can share columns."""

    columns: Floats
    shifts: Floats
    kept: Floats
    squares: Floats


class Path:
    """The lasso of some rows at ever smaller penalties, each started from the last."""

    def __init__(self, design: Design, mean: Floats, rows: int) -> None:
        self._design, self._mean, self._rows = design, mean, rows
        self._residuals = (design.columns[-1] - design.shifts[-1]) * design.kept
        self.weights, self.size = np.zeros(len(mean) - 1), design.columns.size

    def largest_penalty(self) -> float:
        return float(np.abs(self._design.columns[:-1] @ self._residuals).max(initial=0) / self._rows)

    def solve(self, penalty: float) -> None:
        tolerance = _TOLERANCE * max(self._residuals @ self._residuals, 1e-12 * self._rows)
        threshold = penalty * self._rows * (1 + 1e-12)
        while not descend(*self._design, threshold, tolerance, self.weights, self._residuals):
            pass

    def errors(self, rows: Floats) -> Floats:
        weights = np.append(-self.weights, 1)
        return np.abs(rows @ weights - self._mean @ weights)


def fit_lasso(table: Floats) -> Lasso:
    """Tune and fit on pilot rows, which come in random order with the response last.

    Wild responses carry least squares off. They are left out if they hold most of the sum of squares and
    the features do not explain them, so that no fit could have come near them.
    """
    lasso, y = _tuned(table), table[:, -1]
    middle, spread = np.sort(y)[len(y) // 2], float(spread_of(y)) or 1
    with np.errstate(over="ignore"):
        distances = (np.abs(y - middle) / spread).clip(max=LIMIT)
        wild = distances > _WILD
        errors = np.abs(y[wild] - lasso.predict(table[wild, :-1])) / spread
    dominant = (distances[wild] ** 2).sum() > (distances[~wild] ** 2).sum()
    if dominant and errors.clip(max=LIMIT).sum() > distances[wild].sum() / 2 and (~wild).sum() >= _FOLDS:
        return _tuned(table[~wild])
    return lasso


def _tuned(table: Floats) -> Lasso:
    """Each penalty's length is that of the conformal interval around the rows' cross-validated fits."""
    rows = standardised(table, table)
    # Divided first, so that the sum cannot overflow.
    spread = np.einsum("ij,ij->j", (table - table[0]) / len(rows), rows)
    folds = np.array_split(rows, _FOLDS)
    whole, *others = paths = _paths(rows, folds)
    held = [fold[: _MOST_SCORED // _FOLDS] for fold in folds]
    m = sum(map(len, held))
    ranks = m - tuning_ranks(_LEVELS, m)
    penalties = np.unique(whole.largest_penalty() * _SHARES)[::-1].tolist()
    fits = {}

    def log_length(penalty: float) -> float:
        map_blocks(lambda a, b: _solve(paths[a:b], penalty), len(paths), whole.size)
        fits[penalty] = whole.weights.copy()
        advance(1)
        errors = np.concatenate([path.errors(fold) for path, fold in zip(others, held, strict=True)])
        return log_of(2 * float(np.sort(errors)[ranks].mean()))

    with progress_bar(len(penalties), "fit") as advance:
        penalty, tuning = smallest("penalty", penalties, log_length, patience=_PATIENCE)
    with np.errstate(over="ignore"):
        columns = {name: tuning[name].to_numpy() * spread[-1] for name in ("penalty", "volume")}
    nonzero = [np.count_nonzero(weights) for weights in fits.values()]
    tuning = pd.DataFrame(columns | {"nonzero": nonzero, "chosen": tuning["chosen"].to_numpy()})
    return Lasso(table[0] - rows[0] * spread, spread, fits[penalty], tuning)


def _solve(paths: list[Path], penalty: float) -> None:
    for path in paths:
        path.solve(penalty)


def _paths(rows: Floats, folds: list[Floats]) -> list[Path]:
    """The path of all the rows, then of all but each fold."""
    m, width = rows.shape
    left_out = [rows[:0], *folds]
    sums = [np.ones(len(part)) @ part for part in left_out]
    tall = m > 2 * width
    products = [part.T @ part if tall else np.einsum("ij,ij->j", part, part) for part in left_out]
    columns = rows if tall else np.ascontiguousarray(rows.T)
    total, product, paths = sum(sums), sum(products), []
    for at, (start, stop) in enumerate(pairwise(np.cumsum([0, *map(len, left_out)]).tolist())):
        count = m - (stop - start)
        mean = (total - sums[at]) / count
        if tall:  # a Cholesky factor has the same inner products in far fewer rows
            gram = product - products[at] - count * np.outer(mean, mean) + _NEGLIGIBLE * m * np.eye(width)
            design = Design(np.linalg.cholesky(gram), np.zeros(width), np.ones(width), gram.diagonal().copy())
        else:
            kept, squares = np.ones(m), product - products[at] - count * mean**2
            kept[start:stop] = 0
            design = Design(columns, mean, kept, squares * (squares > _NEGLIGIBLE * m))
        paths.append(Path(design, mean, count))
    return paths
