"""Every row's own score and rival, in full, for each step and label."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from confsets.conformal.scales import augmented_samples
from confsets.core.arrays import Floats, Ints
from confsets.scores.labels.learner import LabelScore, Learner, Proposal, own_and_rival
from confsets.stream.fits import fit_afresh, keep, learner_for
from confsets.stream.pilots import AUGMENTED
from confsets.stream.plan import Plan, useful_columns

_SMALL_SAMPLE = 512


def short_cut(plan: Plan, score: LabelScore) -> Any:
    """The score's compiled way to refit many small samples, if it has one."""
    return getattr(fit_afresh(plan.state, score, plan.X[:0]), "small_sample_pairs", None)


def augmented_pairs(plan: Plan, score: LabelScore, start: int, stop: int) -> Floats:
    """(steps, labels, rows, 2) with the score refitted on each standardised augmented sample.

    Row `history[step]` is the candidate, and the rows after it are NaN.
    """
    state, history = plan.state, plan.history[start:stop]
    earlier, new = state.X[: history[-1]], plan.X[start:stop]
    columns = useful_columns(score, np.vstack([earlier, new]))
    samples = augmented_samples(earlier.take(columns, axis=1), history, new.take(columns, axis=1))
    pairs = np.full((len(samples), plan.classes, samples.shape[1], 2), np.nan)
    if samples.shape[1] <= _SMALL_SAMPLE and (compiled := short_cut(plan, score)):
        compiled(samples, history, state.y, pairs)
        return pairs
    for sample, size, out in zip(samples, history.tolist(), pairs, strict=True):
        learner = fit_afresh(state, score, sample[:size])
        out[:, : size + 1] = _pairs_after(learner, learner.propose(sample[size]), state.y[:size])
    return pairs


def step_pairs(plan: Plan, score: LabelScore, steps: range) -> Iterator[Floats]:
    """(labels, rows, 2) for each step, with the candidate in the last row."""
    state, current = plan.state, None
    for step in steps:
        size, pilot = int(plan.history[step]), plan.pilot_at(step) if score.needs_scaling else ()
        if pilot != current and AUGMENTED not in pilot:
            learner = learner_for(plan, score, pilot, size).with_room(0)
            first, X = step, plan.features(score, plan.X[step : steps.stop], pilot)
        current = pilot
        if AUGMENTED in pilot:
            yield augmented_pairs(plan, score, step, step + 1)[0]
            continue
        proposal = learner.propose(X[step - first])
        pairs = _pairs_after(learner, proposal, state.y[:size])
        if plan.y is not None:
            learner.add(proposal, int(plan.y[step]))
            if size + 1 == state.n:
                keep(plan, score, pilot, state.n, learner)
        yield pairs


def _pairs_after(learner: Learner, proposal: Proposal, y: Ints) -> Floats:
    changes, labels = proposal.changes, np.append(y, 0)
    pairs = np.empty((len(changes), len(labels), 2))
    table = np.empty((len(labels), len(changes)))
    for label, change in enumerate(changes):
        if len(change.rows) < len(y):
            table[:-1] = learner.scores
        table[change.rows], table[-1], labels[-1] = change.scores, change.own, label
        pairs[label] = own_and_rival(table, labels)
    return pairs
