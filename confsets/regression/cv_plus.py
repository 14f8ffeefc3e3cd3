"""CV+ (Barber, Candes, Ramdas and Tibshirani, 2021): every row trains, and every row is ranked.

Row i has the residual R_i under the model m_k that left out its fold. The upper end at x is the conformal
quantile of the values m_k(x) + |R_i|, and the lower end that of m_k(x) - |R_i|. One-sided limits keep the
residuals' signs. Each fold's residuals are sorted once, so a new row takes time logarithmic in their number.
"""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from confsets.conformal.design import Design
from confsets.conformal.keys import Cells
from confsets.conformal.rank import Calibration, GroupedCalibration, cutoff_rank, p_values, tie_band
from confsets.conformal.split import shuffle_subjects
from confsets.core.arrays import Floats, Ints
from confsets.core.classes import read_labels
from confsets.core.jit import kernel
from confsets.core.options import read_count
from confsets.core.record import saved
from confsets.core.threads import map_blocks
from confsets.regression import frozen
from confsets.regression.ranks import RanksAt
from confsets.regression.rows import Rows

# The usual number in cross-validation.
_DEFAULT_FOLDS = 10


def read_folds(folds: Any, design: Design, cells: Cells, order: Ints, seed: int) -> Ints:
    """Each row's fold: from the caller's labels, or dealt out in the keys' `order`. Subjects stay whole."""
    subjects = design.subjects
    if folds is None:
        folds = _DEFAULT_FOLDS
    if np.ndim(folds) == 0:
        count = min(read_count(folds, "folds", 2), design.n_units)
        if subjects is None:
            codes = order.argsort() % count
        else:
            firsts = shuffle_subjects(cells, subjects, subjects.count, seed)[: subjects.count]
            codes = subjects.codes[firsts].argsort()[subjects.codes] % count
    else:
        n_given = design.n + design.gaps.count
        labels = design.gaps.drop(read_labels(folds, n_given, "folds"))
        codes = pd.factorize(labels, sort=True)[0].astype(np.int64)
    if codes.max() == 0:
        raise ValueError(f"method='cv+' needs at least two folds, and so at least two {design.unit}")
    if subjects and len(np.unique(subjects.codes * (codes.max() + 1) + codes)) > subjects.count:
        raise ValueError("folds divides a subject's rows; give each subject one fold, or pass a number")
    return codes


def proven_coverage(level: Fraction, n: int, k: int) -> Fraction:
    """Theorem 4 of Barber and others, for n rows or subjects in k equal folds."""
    by_folds = 2 * (1 - Fraction(1, k)) / (Fraction(n, k) + 1)
    by_rows = (1 - Fraction(k, n)) / (k + 1)
    return max(1 - 2 * level - min(by_folds, by_rows), Fraction(0))


@saved("cross_ranks")
@dataclass(frozen=True, eq=False)
class CrossRanks:
    # For each side, a calibration for each fold: of |R|, of R and of -R.
    calibrations: dict[str, GroupedCalibration]
    # Rows, or subjects. A row weighs one over its subject's rows.
    n_units: int
    has_equal_folds: bool

    @classmethod
    def of(cls, residuals: Floats, folds: Ints, design: Design) -> "CrossRanks":
        scores = {"both": np.abs(residuals), "upper": residuals, "lower": -residuals}
        k = int(folds.max()) + 1
        return cls(
            calibrations={
                side: GroupedCalibration.of(values, folds, k, design.weights)
                for side, values in scores.items()
            },
            n_units=design.n_units,
            has_equal_folds=bool(np.ptp(np.bincount(folds, design.weights)) < 1e-6),
        )

    @property
    def n_folds(self) -> int:
        return len(self.calibrations["both"].calibrations)

    def at(self, rows: Rows) -> RanksAt:
        return _CrossRanksAt(ranks=self, predictions=rows.predictions)

    @cached_property
    def descending(self) -> dict[str, tuple[Floats, Floats, Ints]]:
        """For each side: each fold's scores from the largest, their running weight, and the folds' starts."""
        return {side: _descending(folds.calibrations) for side, folds in self.calibrations.items()}


def _descending(folds: tuple[Calibration, ...]) -> tuple[Floats, Floats, Ints]:
    scores = np.concatenate([fold.scores[::-1] for fold in folds])
    weights = [np.ones(len(fold.scores)) if fold.weights is None else fold.weights[::-1] for fold in folds]
    starts = np.cumsum([0, *map(len, weights)])
    return scores, np.append(0, np.concatenate(weights).cumsum()), starts


@dataclass(frozen=True, eq=False)
class _CrossRanksAt:
    ranks: CrossRanks
    # (rows, folds)
    predictions: Floats

    def medians(self) -> Floats:
        return self.predictions.mean(axis=1)

    def kept(self, side: str, level: Fraction, confidence: Fraction | None) -> tuple[Floats, Floats]:
        endless = np.full(len(self.predictions), np.inf)
        lower = -endless if side == "upper" else -self._upper_ends(-self.predictions, side, level)
        upper = endless if side == "lower" else self._upper_ends(self.predictions, side, level)
        return lower, upper

    def pvalues(self, y: Floats, side: str) -> Floats:
        residuals = y[:, None] - self.predictions
        signs = {"both": (1, -1), "upper": (1,), "lower": (-1,)}[side]
        weights = np.min([self._weight_at_least(sign * residuals, side) for sign in signs], axis=0)
        return p_values(weights, 1, self.ranks.n_units + 1)

    def _weight_at_least(self, residuals: Floats, side: str) -> Floats:
        """For each new row, of the ranked rows whose score is at least its residual under their fold."""
        scores, running, starts = self.ranks.descending[side]
        weights = np.zeros(len(residuals))
        for fold, lowest in enumerate(tie_band(residuals.T)[0]):
            start, stop = starts[fold : fold + 2]
            counts = np.searchsorted(-scores[start:stop], -lowest, side="right")
            weights += running[start + counts] - running[start]
        return weights

    def _upper_ends(self, predictions: Floats, side: str, level: Fraction) -> Floats:
        n = self.ranks.n_units
        ends = np.full(len(predictions), np.inf)
        if cutoff_rank(level, n) == 0:
            return ends
        # A candidate is kept if the rows at or above it weigh more than this. The 1e-9 is for round-off.
        allowed = float(level * (n + 1) - 1) + 1e-9
        predictions = np.ascontiguousarray(predictions)
        folds = self.ranks.descending[side]

        def work(start: int, stop: int) -> None:
            _select(predictions[start:stop], *folds, allowed, ends[start:stop])

        map_blocks(work, len(ends), 500.0 * predictions.shape[1])
        return ends + frozen.ROUND_OFF * (np.abs(ends) + np.abs(predictions).max(axis=1, initial=0))


@kernel()
def _select(
    predictions: Floats, scores: Floats, running: Floats, starts: Ints, allowed: float, ends: Floats
) -> None:
    """For each row, the largest prediction + score at or above which the sums weigh more than `allowed`.

    Each fold keeps a range of scores that may still be the answer. The middle of the longest range is tried,
    and every range is cut at it.
    """
    k = len(starts) - 1
    cuts = np.empty(k, np.int64)
    for row in range(len(predictions)):
        first = starts[:-1].copy()
        last = starts[1:].copy()
        ends[row] = -np.inf
        while True:
            longest = 0
            for fold in range(k):
                if last[fold] - first[fold] > last[longest] - first[longest]:
                    longest = fold
            if last[longest] == first[longest]:
                break
            tried = predictions[row, longest] + scores[(first[longest] + last[longest]) // 2]
            weight = 0.0
            for fold in range(k):
                low = first[fold]
                high = last[fold]
                while low < high:
                    middle = (low + high) // 2
                    if predictions[row, fold] + scores[middle] >= tried:
                        low = middle + 1
                    else:
                        high = middle
                cuts[fold] = low
                weight += running[low] - running[starts[fold]]
            if weight <= allowed:
                first[:] = cuts
                continue
            ends[row] = tried
            for fold in range(k):
                while cuts[fold] > first[fold] and predictions[row, fold] + scores[cuts[fold] - 1] == tried:
                    cuts[fold] -= 1
            last[:] = cuts
