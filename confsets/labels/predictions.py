"""The sets that one call gave, as arrays. `StreamResult` presents them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from confsets.conformal.rank import tie_band
from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.gaps import Gaps
from confsets.labels.call import MISSING
from confsets.labels.levels import Adapted
from confsets.labels.settings import Options, checked_options
from confsets.labels.state import StreamState


@dataclass(frozen=True, eq=False, repr=False)
class Predictions:
    """The index and the arrays are of the complete rows alone."""

    state: StreamState  # after the call
    rule: str
    index: pd.Index
    gaps: Gaps
    labels: Ints | None  # MISSING where one has not arrived
    unlearnt: Floats | None  # the rows, if they are not the last ones in the state
    tau: Floats | None  # each row's weight for ties; None if they count in full
    kept: Bools  # (levels, rows, classes)
    label_scores: Floats  # (rows, classes): each row's score under each label
    p: Floats | None  # (rows, classes); an acceptance set gives none
    credibility: Floats | None
    novel: Bools
    adapted: Adapted | None

    @property
    def _options(self) -> Options:
        return checked_options(self.state.options)

    @property
    def _rows_were_learnt(self) -> bool:
        """Whether each row joined the state after its set was made. If not, all met the same ranked rows."""
        return self.unlearnt is None

    @property
    def _codes(self) -> Ints:
        return np.full(len(self.index), MISSING) if self.labels is None else self.labels

    @property
    def _times(self) -> Ints:
        """Each row's place in the stream, from 1."""
        n = len(self.index)
        learnt = self.state.n_learnt
        return np.arange(learnt - n, learnt) + 1 if self._rows_were_learnt else np.full(n, learnt + 1)

    def _errors(self) -> Bools:
        """(levels, rows): whether the set lacks a label that has arrived."""
        return ~self.kept[:, np.arange(len(self.index)), self._codes] & (self._codes != MISSING)

    def _best_labels(self) -> Ints:
        """(levels, rows): of the set's labels, the one with the largest p-value, then the smallest score."""
        leading = self.kept | ~self.kept.any(axis=2, keepdims=True)
        if self.p is not None:
            leading &= self.p == np.where(leading, self.p, -1).max(axis=2, keepdims=True)
        smallest = np.where(leading, self.label_scores, np.inf).min(axis=2, keepdims=True)
        _, highest_tie = tie_band(smallest)
        return (leading & (self.label_scores <= highest_tie)).argmax(axis=2)

    def _rates(self, groups: Ints, count: int) -> dict[str, Floats | Ints]:
        """The summaries' columns, with an entry for each level and each of the first `count` groups."""
        size = self.kept.sum(axis=2)
        every = np.ones(size.shape, dtype=bool)
        known = every & (self._codes != MISSING)
        wrong = self._best_labels() != self._codes
        return {
            "n": _totals(every, groups, count).astype(np.int64),
            "error_rate": _shares(self._errors(), known, groups, count),
            "refusal_rate": _shares(size > 1, every, groups, count),
            "empty_rate": _shares(size == 0, every, groups, count),
            "decided_error_rate": _shares(wrong, known & (size == 1), groups, count),
            "refused_error_rate": _shares(wrong, known & (size > 1), groups, count),
        }

    def _precisions(self) -> Floats:
        """For each level and class: of the labelled rows whose set is that class alone, the share in it."""
        best = self._best_labels()
        decided = (self.kept.sum(axis=2) == 1) & (self._codes != MISSING)
        return _shares(best == self._codes, decided, best, len(self.state.classes))


def _totals(flags: Bools, groups: Ints, count: int) -> Floats:
    """For each level, and then each group, the number of (levels, rows) flags that are set."""
    by_level = zip(np.broadcast_to(groups, flags.shape), flags, strict=True)
    return np.concatenate([np.bincount(codes, flagged, count)[:count] for codes, flagged in by_level])


def _shares(flags: Bools, among: Bools, groups: Ints, count: int) -> Floats:
    totals = _totals(among, groups, count)
    return _totals(flags & among, groups, count) / np.where(totals > 0, totals, np.nan)
