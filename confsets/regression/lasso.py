"""The lasso, with the penalty whose conformal interval on the pilot is shortest.

It minimises |y - Xw|^2 / (2n) + penalty |w|_1 on standardised columns (Tibshirani, 1996). Tuning by the
interval's length is from the slides of Lei, Robins and Wasserman (2012).
"""

import warnings
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from confsets.conformal.rank import tuning_ranks
from confsets.conformal.scales import LIMIT, spread_of, standardised
from confsets.conformal.tuning import smallest
from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.progress import progress_bar
from confsets.core.record import saved
from confsets.core.threads import map_blocks, map_each
from confsets.geometry.shape import log_of

_FOLDS = 5
# Shares of the least penalty that keeps every slope at 0, eight to a decade.
_SHARES = 10 ** -np.arange(0, 6.01, 0.125)
# The search ends after this many penalties in a row bring no gain.
_PATIENCE = 5
# With up to this many columns a call costs more than its work, so a decade of penalties is solved at once.
_FEW_COLUMNS = 50
# The duality gap, as a share of the residuals' sum of squares.
_TOLERANCE = 2e-4
# One order statistic is noisy, so lengths are averaged over levels on both sides of 0.1.
_LEVELS = np.linspace(0.02, 0.4, 39)
# Held-out errors from this many rows give a length to about 1%.
_MOST_SCORED = 10_000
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
        used, fit = np.flatnonzero(self.weights), np.empty(len(X))
        centre, spread, weights = self.centre[used], self.spread[used], self.weights[used]

        def work(start: int, stop: int) -> None:
            with np.errstate(over="ignore"):
                standard = (X[start:stop].take(used, axis=1) - centre) / spread
                # Unlike a matrix product, this rounds a row alike in any batch.
                fit[start:stop] = self.spread[-1] * (standard.clip(-1e300, 1e300) * weights).sum(axis=1)

        map_blocks(work, len(X), 4 * len(used))
        return (self.centre[-1] + fit).clip(-1e308, 1e308)

    def coefficients(self) -> Floats:
        """The intercept and then the slopes, in the data's units."""
        slopes = np.divide(self.weights, self.spread[:-1], where=self.weights != 0, out=0 * self.weights)
        with np.errstate(over="ignore", invalid="ignore"):
            slopes *= self.spread[-1]
            return np.append(self.centre[-1] - slopes @ self.centre[:-1], slopes)


def folds_of(units: Ints, count: int) -> list[slice]:
    """Runs of rows with equally many units in each. `units` ascends, and has each row's subject or number."""
    starts = np.flatnonzero(np.diff(units, prepend=-1))
    parts = np.array_split(starts if len(starts) >= count else np.arange(len(units)), count)
    return [slice(*ends) for ends in pairwise([*(int(part[0]) for part in parts), len(units)])]


def fit_lasso(X: Floats, y: Floats, units: Ints, for_mean: bool = False) -> tuple[Lasso, Floats, Bools]:
    """From pilot rows in random order: the lasso, each row's fit by other rows, and the rows that were used.

    `for_mean` tunes by squared error, for a chance or a scale, around which no interval is wanted.
    Wild responses carry least squares off. They are left out if they hold most of the sum of squares and
    the features do not explain them, so that no fit could have come near them.
    """
    table = np.column_stack([X, y])
    lasso, held_out = _tuned(table, units, for_mean)
    middle, spread = np.sort(y)[len(y) // 2], float(spread_of(y)) or 1
    with np.errstate(over="ignore"):
        distances = (np.abs(y - middle) / spread).clip(max=LIMIT)
        wild = distances > _WILD
        errors = np.abs(y[wild] - lasso.predict(X[wild])) / spread
    dominant = (distances[wild] ** 2).sum() > (distances[~wild] ** 2).sum()
    if dominant and errors.clip(max=LIMIT).sum() > distances[wild].sum() / 2 and (~wild).sum() >= _FOLDS:
        lasso, held_out[~wild] = _tuned(table[~wild], units[~wild], for_mean)
        held_out[wild] = lasso.predict(X[wild])
        return lasso, held_out, ~wild
    return lasso, held_out, np.ones(len(y), bool)


class _Path:
    """The lasso of some rows, response last, at ever smaller penalties, each started from the last."""

    def __init__(self, centred: Floats, mean: Floats, count: int) -> None:
        """`centred` may be any matrix with the inner products of the `count` centred rows."""
        self.X, self.y = np.asfortranarray(centred[:, :-1]), centred[:, -1].copy()
        self._mean, self._share = mean, count / len(centred)
        self.weights = [np.zeros(len(mean) - 1)]

    def largest_penalty(self) -> float:
        return float(np.abs(self.y @ self.X).max(initial=0) / len(self.y) / self._share)

    def extend(self, penalties: Floats) -> None:
        """Solve on the columns that the strong rule keeps (Tibshirani et al., 2012), and on any it missed."""
        from sklearn import config_context
        from sklearn.linear_model import lasso_path

        start, residuals = self.weights[-1], self.y - self.X @ self.weights[-1]
        # Just above each penalty, so that round-off leaves no slope at the first.
        alphas = penalties * self._share * (1 + 1e-12) + 1e-300
        pulls = np.abs(residuals @ self.X) / len(self.y)
        kept = (start != 0) | (pulls >= min(2 * alphas[-1] - pulls.max(), pulls.max()))
        # scikit-learn's tolerance is a share of the response's sum of squares, not of what is left of it.
        tolerance = _TOLERANCE * max(float(residuals @ residuals) / max(float(self.y @ self.y), 1e-300), 1e-8)
        options = {"alphas": alphas, "precompute": False, "tol": tolerance, "check_input": False}
        weights = np.zeros((len(alphas), len(start)))
        while True:
            with config_context(skip_parameter_validation=True):
                columns = np.asfortranarray(self.X[:, kept])
                weights[:, kept] = lasso_path(columns, self.y, coef_init=start[kept], **options)[1].T
            missed = ~kept & (np.abs((self.y - self.X @ weights[-1]) @ self.X) / len(self.y) > alphas[-1])
            if not missed.any():
                self.weights += list(weights)
                return
            kept |= missed

    def fits(self, rows: Floats, step: int) -> Floats:
        weights = self.weights[step + 1]
        return np.einsum("ij,j->i", rows[:, :-1], weights) + (self._mean[-1] - self._mean[:-1] @ weights)


def _tuned(table: Floats, units: Ints, for_mean: bool) -> tuple[Lasso, Floats]:
    """Each penalty's length is that of the conformal interval around the rows' cross-validated fits."""
    from sklearn.exceptions import ConvergenceWarning

    rows = standardised(table, table)
    # Divided first, so that the sum cannot overflow.
    spread = np.einsum("ij,ij->j", (table - table[0]) / len(rows), rows)
    folds = [rows[fold] for fold in folds_of(units, _FOLDS)]
    whole, *others = paths = _paths(folds)
    scored = np.concatenate([fold[: _MOST_SCORED // _FOLDS, -1] for fold in folds])
    ranks = len(scored) - tuning_ranks(_LEVELS, len(scored))
    penalties = np.unique(whole.largest_penalty() * _SHARES)[::-1]

    batch_size = 8 if rows.shape[1] <= _FEW_COLUMNS else 1

    def fits(step: int, most: int) -> Floats:
        return np.concatenate([p.fits(fold[:most], step) for p, fold in zip(others, folds, strict=True)])

    def log_length(step: int) -> float:
        if step % batch_size == 0:
            batch = penalties[step : step + batch_size]
            map_each(lambda path: path.extend(batch), paths, 50 * whole.X.size)
        advance(1)
        errors = np.abs(scored - fits(step, _MOST_SCORED // _FOLDS))
        return log_of(float(np.linalg.norm(errors) if for_mean else 2 * np.sort(errors)[ranks].mean()))

    # A fit that has not quite converged is judged by its held-out errors, like any other.
    quietly = warnings.catch_warnings(action="ignore", category=ConvergenceWarning)
    with quietly, progress_bar(len(penalties), "fit") as advance:
        step, tried = smallest("step", range(len(penalties)), log_length, patience=_PATIENCE)
    with np.errstate(over="ignore"):
        tuning = {
            "penalty": penalties[: len(tried)] * spread[-1],
            "volume": tried["volume"].to_numpy() * spread[-1],
            "nonzero": np.count_nonzero(whole.weights[1 : len(tried) + 1], axis=1),
            "chosen": tried["chosen"].to_numpy(),
        }
        centre = table[0] - rows[0] * spread
        # Not the response less its error, in whose round-off trees could read the response.
        held_out = centre[-1] + fits(step, len(rows)) * spread[-1]
    lasso = Lasso(centre, spread, whole.weights[step + 1].copy(), pd.DataFrame(tuning))
    return lasso, held_out


def _paths(folds: list[Floats]) -> list[_Path]:
    """The path of all the rows, then of all but each fold."""
    m, width = sum(map(len, folds)), folds[0].shape[1]
    sums = [np.ones(len(fold)) @ fold for fold in folds]
    products = [fold.T @ fold for fold in folds] if m > 2 * width else None
    paths = []
    for left_out in range(-1, len(folds)):
        kept = [at for at in range(len(folds)) if at != left_out]
        count = sum(len(folds[at]) for at in kept)
        mean = np.sum([sums[at] for at in kept], axis=0) / count
        if products:  # a Cholesky factor has the same inner products in far fewer rows
            gram = sum(products[at] for at in kept) - count * np.outer(mean, mean)
            centred = np.linalg.cholesky(gram + _RIDGE * m * np.eye(width)).T
        else:
            centred = np.vstack([folds[at] for at in kept]) - mean
        paths.append(_Path(centred, mean, count))
    return paths
