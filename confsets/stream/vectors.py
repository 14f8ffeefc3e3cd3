"""The ranked rows' score vectors at each step and label, in full: for acceptance sets and for plots."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from confsets.core.arrays import Floats
from confsets.core.rank import tie_band
from confsets.kernels.stream_ranks import own_and_rival
from confsets.scores._conjugate import conjugate
from confsets.scores.labels import LabelScore
from confsets.stream.fits import Fit, augmented, fit_afresh, keep, learner_for
from confsets.stream.options import base_of
from confsets.stream.plan import Plan
from confsets.stream.scaling import AUGMENTED


def score_vectors(plan: Plan, scores: Sequence[Any], steps: range) -> Iterator[list[Floats]]:
    """For each step, a (ranked rows, scores) array for each label, with the candidate in its last row."""
    fitted = plan.options.fitted_scores
    columns = [2 * fitted.index(base_of(score)) + isinstance(score, conjugate) for score in scores]
    for step, *pairs in zip(steps, *(_pairs(plan, score, steps) for score in fitted), strict=True):
        held = np.arange(max(plan.pilots[step], 0), plan.history[step])
        vectors = []
        for label, pool in enumerate(plan.pools):
            ranked = np.append(held[plan.groups[held] == pool], plan.history[step])
            vectors.append(np.hstack([_snapped(one[label][ranked]) for one in pairs])[:, columns])
        yield vectors


def _pairs(plan: Plan, score: LabelScore, steps: range) -> Iterator[list[Floats]]:
    """For each step and label, every row's own score and rival once the candidate is added."""
    state, current = plan.state, None
    for step in steps:
        size, pilot = int(plan.history[step]), int(plan.pilots[step]) * score.needs_scaling
        if pilot == AUGMENTED:
            rows = augmented(state, size, plan.X[step])
            learner, x = fit_afresh(state, score, rows[:-1]), rows[-1]
        else:
            if pilot != current:
                learner = learner_for(plan, score, pilot, size).with_room(0)
                first, X = step, plan.features(score, plan.X[step : steps.stop], pilot)
            x = X[step - first]
        current = pilot
        proposal = learner.propose(x)
        pairs = []
        for label, change in enumerate(proposal.changes):
            table = np.empty((size + 1, plan.classes))
            if len(change.rows) < size:
                table[:size] = learner.scores
            table[change.rows], table[size] = change.scores, change.own
            pairs.append(own_and_rival(table, np.append(state.y[:size], label)))
        if plan.y is not None and pilot != AUGMENTED:
            learner.add(proposal, int(plan.y[step]))
            if size + 1 == state.n:
                keep(plan, Fit(score, pilot, state.n, learner))
        yield pairs


def _snapped(scores: Floats) -> Floats:
    """Scores that tie up to round-off made equal, so that a plain `==` finds them."""
    values, at = np.unique(scores, return_inverse=True)
    fresh = np.append(True, values[1:] > tie_band(values[:-1])[1])
    return values[fresh][np.cumsum(fresh) - 1][at].reshape(scores.shape)
