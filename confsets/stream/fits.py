"""The learners of a stream: fitted when first needed, and kept with the state for the next call."""

from typing import NamedTuple

import numpy as np

from confsets.core.arrays import Floats
from confsets.scores.labels.learner import BatchLearner, LabelScore, batched
from confsets.stream.pilots import Pilot
from confsets.stream.plan import Plan
from confsets.stream.state import StreamState

# Beyond this many missing rows, a learner that adds one at a time is quicker refitted.
_CATCH_UP = 8


class Fit(NamedTuple):
    score: LabelScore
    pilot: Pilot
    size: int
    seed: int | None
    learner: BatchLearner


def fit_afresh(state: StreamState, score: LabelScore, rows: Floats) -> BatchLearner:
    """A learner of the state's first rows, given in the units it is to use."""
    labels = state.y[: len(rows)].copy()
    return batched(score.start(np.array(rows), labels, len(state.classes), state.seed), labels)


def learner_for(plan: Plan, score: LabelScore, pilot: Pilot, size: int) -> BatchLearner:
    """A learner of the state's first `size` rows. It is shared, so copy it before changing it."""
    state = plan.state
    for fit in list(state.fits):
        alike = (fit.score, fit.pilot, fit.seed) == (score, pilot, _seed(state, score))
        if alike and fit.size <= size and plan.options.scale != "all":
            if fit.size == size:
                return fit.learner
            if size - fit.size <= _CATCH_UP or fit.learner.row_cost is not None:
                learner = fit.learner.with_room(size - fit.size)
                learner.extend(
                    plan.features(score, state.X[fit.size : size], pilot), state.y[fit.size : size]
                )
                break
    else:
        learner = fit_afresh(state, score, plan.features(score, state.X[:size], pilot))
    keep(plan, score, pilot, size, learner)
    return learner


def keep(plan: Plan, score: LabelScore, pilot: Pilot, size: int, learner: BatchLearner) -> None:
    if plan.options.scale != "all":  # those units belong to one call
        fit = Fit(score, pilot, size, _seed(plan.state, score), learner)
        plan.state.fits[:] = [*(other for other in plan.state.fits if other.score != score), fit]


def _seed(state: StreamState, score: LabelScore) -> int | None:
    """The seed that a fit depends on, so that a late `rng` refits only the scores that draw."""
    return state.seed if getattr(score, "is_random", False) else None
