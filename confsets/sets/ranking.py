"""Which rows are ranked and how: the one place where a score meets the data."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from confsets import scores
from confsets.conformal.split import draw_pilot, half_pilot
from confsets.core.arrays import Floats, Ints
from confsets.core.inputs import Table
from confsets.core.record import saved
from confsets.scores.adapters import FixedRanks, split_ranks
from confsets.scores.named import named_score
from confsets.scores.points import FittedScore, PointScore
from confsets.scores.user_points import PointFunction

METHODS = ("full", "split", "outer", "inner", "plugin")
# The methods that threshold the density of all the rows.
LEVEL_SETS = ("outer", "inner", "plugin")


def is_precomputed(score: Any, data: Table) -> bool:
    """Whether the data are scores already."""
    precomputed = isinstance(score, str) and score == "precomputed"
    if precomputed and len(data.columns) > 1:
        raise ValueError(f"data must be one column of precomputed scores, not {len(data.columns)}")
    return precomputed


def read_score(score: Any, data: Table) -> PointScore:
    """A name, a configured score or a user's function, as a score for this data."""
    if isinstance(score, str) and (
        score not in scores.__all__ or score in ("fitted", "estimator", "conjugate")
    ):
        names = "'kde', 'mean', 'knn', 'mixture', 'kmeans', 'pseudo_density'"
        raise ValueError(f"score must be one of {names}, a score from cs.scores or a function, not {score!r}")
    score = named_score(score)
    if isinstance(score, PointScore):
        return score.for_table(data) if hasattr(score, "for_table") else score
    if type(score).__module__.startswith("confsets."):
        raise ValueError(f"score: {score!r} is for labelled rows, not for points")
    if not callable(score):
        raise ValueError(f"score must be a name, a score from cs.scores or a function, not {score!r}")
    return PointFunction(score)


@saved("ranking")
@dataclass(frozen=True, eq=False)
class Ranking:
    data: Table
    score: Any
    method: str
    pilot: Ints  # positions in the data
    seed: int

    @property
    def n_ranked(self) -> int:
        return len(self.data.values) - len(self.pilot)

    @property
    def is_split(self) -> bool:
        """Whether the score is a fixed function of the pilot, as some are under any method."""
        return self.method == "split" or (self.method == "full" and isinstance(self.fitted, FixedRanks))

    @cached_property
    def fitted(self) -> FittedScore:
        rows, n_pilot = self.data.values, len(self.pilot)
        if n_pilot:
            rows = np.concatenate([rows[self.pilot], np.delete(rows, self.pilot, axis=0)])
        if self.method == "full":
            return self.score.fit(rows, n_pilot, self.seed)
        if self.method == "split":
            return split_ranks(self.score.train(rows[:n_pilot], self.seed), rows[n_pilot:])
        if self.method == "plugin":
            return split_ranks(self.score.train(rows, self.seed), rows)
        density = self.score.density(rows, rows[:n_pilot], self.seed)
        if self.method == "inner":
            return split_ranks(density, rows[n_pilot:])
        # Taking each row's own kernel out of its sum lowers the threshold by all that a candidate could add.
        return FixedRanks(density, lambda: density.own_scores()[n_pilot:])

    def counts(self, new: Floats) -> tuple[Ints, Ints]:
        if len(new) == 0 or self.n_ranked == 0:
            return np.zeros(len(new), np.int64), np.ones(len(new), np.int64)
        return self.fitted.counts(new)


def pilot_size(data: Table, score: Any, method: str, needed: int) -> int:
    """The rows to set aside so that, if at all possible, `needed` are left to rank."""
    n, d = data.values.shape
    spare = max(n - needed, 0)
    if method == "split":
        return half_pilot(n, spare)
    if method == "full":
        return score.pilot_size(n, d, spare)
    if method == "plugin" or not score.rule:
        return 0
    return scores.kde("volume").pilot_size(n, d, spare) or half_pilot(n // 2, spare)


def plan_ranking(data: Table, score: PointScore, method: str, n_pilot: int, seed: int) -> Ranking:
    return Ranking(data, score, method, draw_pilot(data.values, n_pilot, seed), seed)
