"""The one way from a score to a ranker: options, then a fit to the pilot, then calibration on the rest.

Sets come out as a `geometry.field.Field`, which is passed along here and never looked into.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, Protocol, TypeVar, runtime_checkable

import numpy as np

from confsets.conformal.design import Subjects
from confsets.conformal.rank import Calibration, cutoff_rank, p_values
from confsets.conformal.split import sorting_order
from confsets.core.arrays import Floats, Ints
from confsets.core.inputs import Table
from confsets.core.record import saved

Able = TypeVar("Able")

# A table of up to this many cells is sorted in a few milliseconds. A larger one could take longer to sort
# than to make its set.
SORTED_CELLS = 50_000


@runtime_checkable
class PointScore(Protocol):
    """Options, as a frozen dataclass. One that names columns also has `for_table(data)`, to resolve them."""

    def pilot_size(self, n: int, d: int, spare: int) -> int:
        """How many of n rows it learns from. More than `spare`, only if it cannot do with less."""

    def fit(self, pilot: Floats, n: int, seed: int) -> "Fit":
        """Learn from the pilot, for use with n rows in all: the pilot's own number, if it is to be fixed."""


class Fit(Protocol):
    """What was learnt, as plain values that are saved with a result.

    One that stands for the user's own code sets `calls_user`. Its scores are then never saved, since they
    would be wrong if that code did not repeat itself. One that can use a known support has `within(bounds)`.
    """

    def scorer(self, rows: Floats) -> "Scorer":
        """The score as one fixed function, with these unranked rows as its kernels or neighbours."""

    def ranker(self, rows: Floats, n_pilot: int) -> "Ranker | None":
        """Full conformal ranks among the rows after the pilot; None for a score that no candidate changes."""


class Scorer(Protocol):
    def scores(self, points: Floats) -> Floats:
        """How strange each point is."""

    def own_scores(self) -> Floats:
        """How strange each of its own rows is among the others."""

    def field(self, threshold: float) -> Any:
        """The points whose score is at most `threshold`."""


class Ranker(Protocol):
    def counts(self, new: Floats) -> tuple[Ints, Ints]:
        """(greater, equal) over the ranked rows for each candidate, which is itself in `equal`."""

    def field(self, rank: int) -> Any:
        """The candidates with at least `rank` >= 1 ranked rows as strange."""


@dataclass(frozen=True, eq=False)
class SplitRanker:
    """Split conformal ranks: a fixed function, against what it gave the ranked rows."""

    scorer: Scorer
    calibration: Calibration

    @classmethod
    def of(cls, scorer: Scorer, ranked: Floats, weights: Floats | None = None) -> "SplitRanker":
        return cls(scorer, Calibration.of(scorer.scores(ranked), weights))

    def counts(self, new: Floats) -> tuple[Ints, Ints]:
        return self.calibration.counts(self.scorer.scores(new))

    def field(self, rank: int) -> Any:
        return self.scorer.field(float(self.calibration.thresholds[rank]))


@saved("ranking")
@dataclass(frozen=True, eq=False)
class Ranking:
    """A table divided into pilot and ranked rows, with all that was learnt from them."""

    data: Table
    score: Any
    method: str
    pilot: Ints  # positions in the data
    seed: int
    fit: Any
    calibration: Calibration | None  # if the score is a fixed function of the pilot
    weights: Floats | None = None  # of the ranked rows, if they are repeated measures
    # The search for a set's shape starts from some of the rows. If they are sorted, it does not matter what
    # order they came in.
    sorts_rows: bool = False

    @property
    def n(self) -> int:
        return len(self.data.values)

    @property
    def n_ranked(self) -> int:
        return self.n - len(self.pilot)

    @property
    def is_split(self) -> bool:
        """Whether the score is a fixed function of the pilot, as some are under any method."""
        return self.method in ("full", "split") and isinstance(self.ranker, SplitRanker)

    @property
    def ranked(self) -> Ints:
        """The other rows' positions in the data, in the order in which the ranker has them."""
        positions = np.delete(np.arange(self.n), self.pilot)
        if self.sorts_rows:
            return positions[sorting_order(self.data.values[positions])]
        return positions

    @property
    def ranked_rows(self) -> Floats:
        return self.data.values.take(self.ranked, axis=0)

    @cached_property
    def ranker(self) -> Ranker:
        """Full conformal if the method allows it and a candidate changes the score; otherwise split."""
        rows = self.data.values
        pilot = self.data.values[self.pilot]
        if self.method != "split" and self.calibration is None:
            if len(pilot) or self.sorts_rows:
                rows = np.concatenate([pilot, self.ranked_rows])
            if full_conformal := self.fit.ranker(rows, len(pilot)):
                return full_conformal
        scorer = self.fit.scorer(pilot)
        if self.calibration is None:
            return SplitRanker.of(scorer, self.ranked_rows, self.weights)
        return SplitRanker(scorer, self.calibration)

    def counts(self, new: Floats) -> tuple[Ints, Ints]:
        """For each candidate, the ranked rows that are stranger; and those that tie, itself included."""
        if len(new) == 0 or self.n_ranked == 0:
            return np.zeros(len(new), np.int64), np.ones(len(new), np.int64)
        return self.ranker.counts(new)

    def pvalues(self, greater: Ints, equal: Ints, tau: Any = 1.0) -> Floats:
        """(greater + tau equal) / (ranked rows + 1), with each row counted by its weight if it has one."""
        if weighted := self._weighted:
            return p_values(*weighted.weighed(greater, equal), tau)
        return p_values(greater, equal, self.n_ranked + 1, tau)

    def cutoff(self, alpha: Fraction, confidence: Fraction | None = None) -> int:
        """How many ranked rows must be at least as strange as a member of the set."""
        if weighted := self._weighted:
            return int(weighted.rank(alpha))
        return cutoff_rank(alpha, self.n_ranked, confidence) // self.ends * self.ends

    @property
    def ends(self) -> int:
        """The rows that a set leaves out at a time: two for a pair of order statistics."""
        return getattr(self.score, "ends", 1) if self.method == "full" else 1

    @property
    def _weighted(self) -> Calibration | None:
        weighs = self.weights is not None and self.n_ranked > 0
        return self.ranker.calibration if weighs and isinstance(self.ranker, SplitRanker) else None

    def if_able(self, ability: Callable[..., Able]) -> Able | None:
        """The fixed scorer, or else the ranker, if it follows this protocol of `abilities`."""
        ranker = self.ranker
        scoring = ranker.scorer if isinstance(ranker, SplitRanker) else ranker
        return scoring if isinstance(scoring, ability) else None  # type: ignore[arg-type, return-value]


def calibrate(
    data: Table,
    score: PointScore,
    method: str,
    pilot: Ints,
    seed: int,
    subjects: Subjects | None = None,
    bounds: Floats | None = None,
) -> Ranking:
    """Fit `score` to the rows at the positions `pilot`, and if that fixes it, score the others once."""
    learnt = data.values[pilot]
    weights = None
    if subjects:
        # One row of each subject, or tuning would take their other rows for fresh ones and fit too closely.
        learnt = learnt[: subjects.take(pilot).count]
        weights = np.delete(subjects.weights, pilot)
    # A bandwidth depends on how many rows the density will sum over: under "split", only the pilot's.
    n_in_density = len(learnt) if method == "split" else len(data.values)
    fit = score.fit(learnt, n_in_density, seed)
    if bounds is not None and hasattr(fit, "within"):
        fit = fit.within(bounds)
    ranking = Ranking(
        data=data,
        score=score,
        method=method,
        pilot=pilot,
        seed=seed,
        fit=fit,
        calibration=None,
        weights=weights,
        sorts_rows=weights is None and method != "split" and data.values.size <= SORTED_CELLS,
    )
    if getattr(fit, "calls_user", False):
        return ranking
    ranker = ranking.ranker
    if isinstance(ranker, SplitRanker) and ranking.is_split:
        # The ranked rows' scores are kept in a field, so that a saved result need not compute them again.
        return replace(ranking, calibration=ranker.calibration)
    return ranking
