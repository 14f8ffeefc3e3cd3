"""The rank rule, shared by every method: plain, weighted, and within groups.

`greater` and `equal` count ranked rows whose score is above, or tied with, the candidate's. The
candidate itself is in `equal` and in `total`.
"""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from confsets.conformal.design import Design
from confsets.conformal.groups import members_of
from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.record import saved
from confsets.core.warnings import SmallSampleWarning, warn

# Computed scores this close, relative to their size, are ties: round-off must not break a true tie.
TIE = 1e-10


def p_values(greater: Any, equal: Any, total: Any, tau: Any = 1.0) -> Floats:
    return (greater + tau * equal) / total


def accepted(greater: Any, equal: Any, total: Any, alpha: Fraction, tau: Any = 1) -> Bools:
    """Whether p > alpha, in integers when tau is 1. Counts are int64."""
    shortfall = alpha.numerator * total - alpha.denominator * greater
    return tau * (alpha.denominator * equal) > shortfall


def cutoff_rank(alpha: Fraction, n_ranked: int, confidence: Fraction | None = None) -> int:
    """How many of the other ranked rows must be at least as strange as a member of the set.

    With `confidence`, a fixed score's set then covers 1 - alpha in that share of samples (Wilks, 1941).
    """
    if confidence is None:
        return math.floor(alpha * (n_ranked + 1))
    from scipy.special import bdtr

    # With cutoff l the coverage is Beta(n + 1 - l, l): below 1 - alpha as often as Binomial(n, alpha) < l.
    risk = float(1 - confidence) * (1 + 1e-12)
    return bisect_left(range(n_ranked), True, key=lambda misses: bdtr(misses, n_ranked, float(alpha)) > risk)


def tuning_ranks(levels: Floats, n_ranked: Any) -> Ints:
    """Cutoff ranks at the levels over which a tuning rule averages; at least 1 to bound each set."""
    return np.maximum((levels * (n_ranked + 1)).astype(int), 1)


def rows_needed(alpha: Fraction, confidence: Fraction | None = None, rank: int = 1) -> int:
    """The fewest ranked rows whose cutoff reaches `rank`: at 1, with which a set can exclude anything."""
    if confidence is None:
        return math.ceil(rank / alpha) - 1
    first = math.ceil(math.log(1 - confidence) / math.log1p(-alpha) - 1e-12)
    if rank == 1:
        return first
    # By Chernoff's bound the answer is within this range.
    sizes = range(2 * first + math.ceil(2 * rank / alpha))
    return bisect_left(sizes, rank, key=lambda n: cutoff_rank(alpha, n, confidence))


def tie_band(scores: Any, tolerance: float = TIE) -> tuple[Floats, Floats]:
    """The lowest and highest values that tie with each score; an infinity ties only with itself."""
    stretch = tolerance * np.sign(scores)
    return scores * (1 - stretch), scores * (1 + stretch)


def count_sorted(ordered: Floats, candidates: Floats, tolerance: float = TIE) -> tuple[Ints, Ints]:
    """(greater, equal) for each candidate score against the other rows' ascending scores."""
    lowest, highest = tie_band(candidates, tolerance)
    below = np.searchsorted(ordered, lowest, side="left")
    not_above = np.searchsorted(ordered, highest, side="right")
    return len(ordered) - not_above, not_above - below + 1


def count_augmented(scores: Floats, candidate: Any) -> tuple[Ints, Ints]:
    """(greater, equal) along the last axis of `scores`, which holds the candidate's own score too."""
    lowest, highest = tie_band(np.asarray(candidate)[..., None])
    greater = (scores > highest).sum(axis=-1)
    return greater, (scores >= lowest).sum(axis=-1) - greater


@saved("calibration")
@dataclass(frozen=True, eq=False)
class Calibration:
    """The ranked rows' scores under a fixed fit. It knows nothing of where they came from.

    With weights, p = (weight of the stranger rows + tau * weight of the tied ones) / total weight, where the
    candidate is among the tied and weighs `candidate_weight` (Tibshirani, Barber, Candes and Ramdas, 2019).
    """

    scores: Floats  # ascending
    weights: Floats | None  # in the same order

    @classmethod
    def of(cls, scores: Floats, weights: Floats | None = None) -> "Calibration":
        if weights is None:
            return cls(np.sort(scores), None)
        order = scores.argsort(kind="stable")
        return cls(scores[order], weights[order])

    def counts(self, candidates: Floats, tolerance: float = TIE) -> tuple[Ints, Ints]:
        return count_sorted(self.scores, candidates, tolerance)

    def pvalues(
        self, candidates: Floats, tau: Any = 1.0, tolerance: float = TIE, candidate_weight: Any = 1.0
    ) -> Floats:
        return p_values(*self.weighed(*self.counts(candidates, tolerance), candidate_weight), tau)

    def weighed(self, greater: Ints, equal: Ints, candidate_weight: Any = 1.0) -> tuple[Any, Any, Any]:
        """Counts as the (greater, equal, total) that `p_values` and `accepted` take."""
        if self.weights is None:
            return greater, equal, len(self.scores) + 1
        above = self._weight_above
        candidate_weight = self._in_units(candidate_weight)
        tied = np.where(equal > 0, above[greater + equal - 1] - above[greater] + candidate_weight, 0)
        return above[greater], tied, above[-1] + candidate_weight

    def rank(self, alpha: Fraction, candidate_weight: Any = 1.0) -> Any:
        """The `cutoff_rank`: one, or one for each candidate's weight."""
        if self.weights is None:
            return cutoff_rank(alpha, len(self.scores))
        above = self._weight_above
        candidate_weight = self._in_units(candidate_weight)
        allowed = alpha.numerator * (above[-1] + candidate_weight) - alpha.denominator * candidate_weight
        return np.searchsorted(alpha.denominator * above, allowed, side="right").clip(max=len(self.scores))

    def threshold(self, alpha: Fraction, candidate_weight: Any = 1.0) -> Any:
        """The largest score with p > alpha, but for round-off; infinite if the rows weigh too little."""
        return self.thresholds[self.rank(alpha, candidate_weight)]

    @cached_property
    def thresholds(self) -> Floats:
        """The largest score that each cutoff rank accepts, from rank 0 on."""
        return np.append(np.inf, self.scores[::-1])

    @cached_property
    def _unit(self) -> float:
        return float(np.max(np.asarray(self.weights), initial=0)) or 1.0

    @cached_property
    def _weight_above(self) -> Floats:
        """Of the strangest 0, 1, 2, ... rows."""
        return _snapped(np.append(0, np.cumsum(np.asarray(self.weights)[::-1] / self._unit)))

    def _in_units(self, candidate_weight: Any) -> Floats:
        # A candidate that outweighs every row by this much is accepted at any level.
        return _snapped(
            np.minimum(np.asarray(candidate_weight, float), 1e100 * self._unit) / self._unit
        ).clip(1e-100)


@saved("grouped_calibration")
@dataclass(frozen=True, eq=False)
class GroupedCalibration:
    """A calibration for each group, or one in all.

    Candidates come with their group's code and their own weight. The code -1 is of a group with no rows, in
    which nothing can be ruled out.
    """

    calibrations: tuple[Calibration, ...]

    @classmethod
    def of(cls, scores: Floats, codes: Ints, n_groups: int, weights: Floats | None) -> "GroupedCalibration":
        members = members_of(codes, n_groups)
        return cls(
            tuple(
                Calibration.of(scores[rows], None if weights is None else weights[rows]) for rows in members
            )
        )

    @classmethod
    def of_design(cls, design: Design, ranked: Ints, scores: Floats) -> "GroupedCalibration":
        """From the scores of the rows at the positions `ranked`."""
        codes = np.zeros(len(ranked), np.int64) if design.group_codes is None else design.group_codes[ranked]
        weights = None if design.weights is None else design.weights[ranked]
        return cls.of(scores, codes, len(design.members), weights)

    def pvalues(self, scores: Floats, codes: Ints, weights: Floats) -> Floats:
        def in_group(calibration: Calibration, rows: Ints) -> Floats:
            return calibration.pvalues(scores[rows], candidate_weight=weights[rows])

        return self.by_group(codes, in_group, unseen=1.0)

    def accepts(self, scores: Floats, codes: Ints, weights: Floats, alpha: Fraction) -> Bools:
        """Whether each candidate's p-value exceeds alpha."""

        def in_group(calibration: Calibration, rows: Ints) -> Bools:
            greater, equal = calibration.counts(scores[rows])
            return accepted(*calibration.weighed(greater, equal, weights[rows]), alpha)

        return self.by_group(codes, in_group, unseen=True)

    def thresholds(self, codes: Ints, weights: Floats, alpha: Fraction) -> Floats:
        """The largest score that each candidate may have, ties included; infinite if any will do."""

        def in_group(calibration: Calibration, rows: Ints) -> Floats:
            return calibration.threshold(alpha, weights[rows])

        _, highest = tie_band(self.by_group(codes, in_group, unseen=np.inf))
        return highest

    def by_group(self, codes: Ints, answer: Callable[[Calibration, Ints], Any], unseen: Any) -> Any:
        """For each candidate, its entry of `answer(its group's calibration, that group's candidates)`."""
        answers = np.full(len(codes), unseen)
        for calibration, rows in zip(
            self.calibrations, members_of(codes, len(self.calibrations)), strict=True
        ):
            if len(rows):
                answers[rows] = answer(calibration, rows)
        return answers


def warn_of_few_rows(asked: Fraction | str, needed: int, unit: str, shortage: str, outcome: str) -> None:
    """The one warning, as in: alpha=0.1 needs at least 9 rows, but the data has 5, so all is inside."""
    asked = asked if isinstance(asked, str) else f"alpha={float(asked):g}"
    warn(f"{asked} needs at least {needed} {unit}, but {shortage}, so {outcome}", SmallSampleWarning)


def warn_of_short_groups(
    design: Design, alpha: Fraction, needed: int, short: list[int], outcome: str
) -> None:
    """The same for the groups with the codes `short`, which have under `needed` units to rank."""
    shortage = "there are fewer"
    if design.groups:
        shortage += f" in {design.groups.listed(short)}"
        outcome = f"there {outcome}"
    if design.groups and design.subjects:
        outcome += ". A subject counts in a group by its share of rows there"
    warn_of_few_rows(alpha, needed, f"ranked {design.unit} besides any pilot", shortage, outcome)


def _snapped(weights: Any) -> Floats:
    """In units of the heaviest row, equal weights sum to whole numbers; round-off must not spoil that."""
    whole = np.round(weights)
    return np.where(np.abs(weights - whole) <= 1e-12 * whole, whole, weights)


def effective_rows(weights: Floats) -> float:
    """How many rows of equal weight would give a mean as precise (Kish, 1965)."""
    shares = weights / (weights.max(initial=0) or 1.0)
    return float(shares.sum() ** 2 / (np.square(shares).sum() or 1.0))
