"""Scores known only by their values, whose sets have to be searched for."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from confsets.conformal.rank import count_augmented, tie_band
from confsets.conformal.scales import sample_scales
from confsets.core.arrays import Floats, Ints
from confsets.core.progress import progress_bar
from confsets.geometry import frozen
from confsets.geometry.field import Field

# The scores held at a time.
_TABLE_CELLS = 500_000


@dataclass(frozen=True, eq=False)
class Refitted:
    """A ranker that scores each augmented sample afresh.

    `table(new)` has a row for each candidate: the ranked rows' scores, and then its own.
    """

    table: Callable[[Floats], Floats]
    rows: Floats
    description: str | None = None

    def _by_block(self, new: Floats, summarise: Callable[[Floats], Any]) -> Any:
        size = max(1, min(2000, _TABLE_CELLS // len(self.rows)))
        parts = []
        with progress_bar(len(new)) as advance:
            for start in range(0, max(len(new), 1), size):
                table = self.table(new[start : start + size])
                parts.append(summarise(table))
                advance(len(table))
        return np.concatenate(parts, axis=-1)

    def counts(self, new: Floats) -> tuple[Ints, Ints]:
        greater, equal = self._by_block(new, lambda table: count_augmented(table, table[:, -1]))
        return greater, equal

    def augmented_scores(self, new: Floats) -> Floats:
        return self.table(new)

    def candidate_scores(self, new: Floats) -> Floats:
        return self._by_block(new, lambda table: table[:, -1].copy())

    def field(self, rank: int) -> Field:
        def margin(table: Floats) -> Floats:
            thresholds = np.partition(table[:, :-1], -rank, axis=1)[:, -rank]
            return score_margin(thresholds, table[:, -1])

        return searched_field(lambda new: self._by_block(new, margin), self.rows)


@dataclass(frozen=True, eq=False)
class Opaque:
    """A scorer of which only its values are known."""

    rows: Floats
    scores: Callable[[Floats], Floats]
    own_scores: Callable[[], Floats]
    description: str | None = None

    def field(self, threshold: float) -> Field:
        return searched_field(lambda points: score_margin(threshold, self.scores(points)), self.rows)


def searched_field(margin: Callable[[Floats], Floats], rows: Floats) -> Field:
    """The set of a costly margin, of which nothing is known but that it lies around the rows."""
    return Field(margin, rows, feature_scale(rows), detail=frozen.COSTLY_DETAIL)


def score_margin(threshold: Any, scores: Floats) -> Floats:
    """At least 0 where a score is below the threshold or ties with it."""
    lowest = tie_band(scores)[0]
    with np.errstate(invalid="ignore", over="ignore"):
        return np.where(lowest == threshold, 1e-300, threshold - lowest)


def feature_scale(rows: Floats) -> Floats:
    """The size of feature to look for when a score has no scale of its own; 0 for a constant column."""
    probes = rows[:: 1 + len(rows) // 2000]
    low, lower, upper, high = np.quantile(probes, [0, 0.25, 0.75, 1], axis=0)
    deviation = sample_scales(probes).deviation
    # The first of these that is not 0: the interquartile range, the deviation and the range.
    spread = np.select([upper > lower, deviation > 0], [upper - lower, deviation], high - low)
    return spread / 5
