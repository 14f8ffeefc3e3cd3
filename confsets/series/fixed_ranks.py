"""Ranks that are independent from row to row, as a martingale needs: nothing is retuned along the way."""

from typing import Any

import numpy as np

from confsets.conformal.running import running_counts
from confsets.core.arrays import Ints
from confsets.labels.call import Call, check_rows
from confsets.labels.plan import Plan
from confsets.labels.ranks import rank_stream
from confsets.labels.settings import Options
from confsets.labels.state import StreamState
from confsets.scores.labels.learner import LabelScore
from confsets.series.frozen import TRAINING_ROWS


def own_counts(
    rows: StreamState, call: Call, score: Any, scale: str | None, fit: Any
) -> tuple[Ints, Ints, Ints]:
    """(greater, equal, total) for each of the call's rows, the last of `rows`, under its own label."""
    if not isinstance(score, LabelScore):
        return _trained_counts(rows, call.state.n, fit)
    options = Options((), (score,), scale, by_class=False, smooth=True)
    check_rows(rows, options, call)
    plan = Plan(rows, options, score, call.X, call.y, fixed_pilot=True)
    ranks = rank_stream(plan)
    own = (np.arange(len(call.X)), rows.y[call.state.n :])
    return ranks.greater[0][own], ranks.equal[0][own], plan.totals(plan.pilots)[own]


def trained_fit(rows: StreamState, score: Any) -> Any:
    """A score for points, fitted to the first rows once there are enough. None for any other score."""
    return score.fit(rows.X[:TRAINING_ROWS], TRAINING_ROWS, rows.seed) if can_train(rows, score) else None


def can_train(rows: StreamState, score: Any) -> bool:
    return not isinstance(score, LabelScore) and rows.n > TRAINING_ROWS


def _trained_counts(rows: StreamState, seen: int, fit: Any) -> tuple[Ints, Ints, Ints]:
    """For a score trained on the first rows, each of which is ranked only with itself."""
    places = np.arange(seen, rows.n) - TRAINING_ROWS
    greater = np.zeros_like(places)
    equal = np.ones_like(places)
    if fit is not None:
        scores = fit.scorer(rows.X[:TRAINING_ROWS]).scores(rows.X[TRAINING_ROWS:])
        ranked = places >= 0
        greater[ranked], equal[ranked] = running_counts(scores, max(seen - TRAINING_ROWS, 0))
    return greater, equal, places.clip(min=0) + 1
