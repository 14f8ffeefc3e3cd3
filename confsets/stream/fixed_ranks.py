"""Ranks that are independent from row to row, as a martingale needs: nothing is retuned along the way."""

from functools import cached_property
from typing import Any

import numpy as np

from confsets.conformal.scales import standardised
from confsets.core.arrays import Floats, Ints
from confsets.core.progress import progress_bar
from confsets.scores.labels.learner import LabelScore, Trials
from confsets.stream.call import Call
from confsets.stream.checks import check_rows
from confsets.stream.counts import rank_trials
from confsets.stream.options import Options
from confsets.stream.pilots import AUGMENTED, SMALLEST_PILOT, Pilot
from confsets.stream.plan import Plan
from confsets.stream.ranks import rank_stream
from confsets.stream.state import StreamState

# A score for points is trained once, on this many first rows.
_TRAINING_ROWS = 100
_BLOCK = 100_000


def own_counts(rows: StreamState, call: Call, score: Any, scale: str | None) -> tuple[Ints, Ints, Ints]:
    """(greater, equal, total) for each of the call's rows, the last of `rows`, under its own label."""
    if not isinstance(score, LabelScore):
        return _trained_counts(rows, call.state.n, score)
    options = Options((), (score,), scale, by_class=False, smooth=True, acceptance=None)
    check_rows(rows, options, call)
    plan = _FixedPilot(rows, options, call.X, call.y)
    ranks, own = rank_stream(plan), (np.arange(len(call.X)), rows.y[call.state.n :])
    return ranks.greater[0][own], ranks.equal[0][own], plan.totals()[own]


class _FixedPilot(Plan):
    """A pilot that moved would make the p-values dependent, and the martingale no martingale."""

    @cached_property
    def pilots(self) -> Ints:
        return (
            np.where(self.history[:, None] < SMALLEST_PILOT, AUGMENTED, SMALLEST_PILOT) * self.options.scaled
        )

    def features(self, score: LabelScore, rows: Floats, pilot: Pilot) -> Floats:
        if not any(pilot):
            return rows
        # A column constant in the pilot cannot sit out for ever. Leaving that value counts for as much
        # as it would have in the pilot, whatever the units.
        reference, first = self.state.X[:SMALLEST_PILOT], self.state.X[0]
        still, side = (reference == first).all(axis=0), (rows > first).astype(float) - (rows < first)
        return standardised(rows, reference) + np.sqrt(SMALLEST_PILOT) * still * side


def _trained_counts(rows: StreamState, seen: int, score: Any) -> tuple[Ints, Ints, Ints]:
    """For a score trained on the first rows, each of which is ranked only with itself."""
    places = np.arange(seen, rows.n) - _TRAINING_ROWS
    greater, equal = np.zeros_like(places), np.ones_like(places)
    if rows.n > _TRAINING_ROWS:
        scores = score.train(rows.X[:_TRAINING_ROWS], rows.seed).scores(rows.X[_TRAINING_ROWS:])
        # A stream of one class in which no row has a rival, or changes another's score.
        pairs, zeros = (
            np.column_stack([scores, np.full(len(scores), np.inf)]),
            np.zeros(len(scores), np.int64),
        )
        with progress_bar(len(places)) as advance:
            for start in range(max(_TRAINING_ROWS - seen, 0), len(places), _BLOCK):
                steps, held = slice(start, start + _BLOCK), places[start]
                tried = Trials(pairs[held : held + _BLOCK], zeros[:0], zeros[:0], pairs[:0])
                ranks = rank_trials(pairs[:held], tried, zeros, zeros[:1], zeros)
                greater[steps], equal[steps] = ranks.greater[0, :, 0], ranks.equal[0, :, 0]
                advance(len(ranks.own))
    return greater, equal, places.clip(min=0) + 1
