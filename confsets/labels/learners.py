"""A score's learner at each step of a plan, and every row's own score and rival under it."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np

from confsets.conformal.running import LabelTrials, pairs_by_label
from confsets.conformal.units import augmented_samples
from confsets.core.arrays import Floats, Ints
from confsets.core.progress import progress_bar
from confsets.core.row_log import RowLog
from confsets.labels.plan import AUGMENTED, Plan, Stage
from confsets.labels.settings import works_in_epochs
from confsets.labels.state import memo_of
from confsets.scores.labels.learner import (
    BatchLearner,
    Change,
    LabelScore,
    Learner,
    Offer,
    Proposal,
    batched,
    score_and_rival,
)

# Beyond this many missing rows, a learner that adds one at a time is quicker refitted.
_CATCH_UP = 8
# The compiled refit of a whole sample takes time quadratic in its rows, and cannot hear Ctrl-C.
_SMALL_SAMPLE = 512


class FixedLearner:
    """For a score whose `table` depends on the row alone, so that a new row changes no other's scores."""

    row_cost = None
    block_rows = 2**16

    def __init__(self, score: Any, classes: int, X: Floats, pilot_rows: Ints) -> None:
        self._score = score
        self._classes = classes
        table = np.zeros((len(X), classes))
        ranked = np.delete(np.arange(len(X)), pilot_rows)
        table[ranked] = self._table(X[ranked])
        self._log = RowLog(table, len(table))

    @property
    def scores(self) -> Floats:
        return self._log.rows

    def propose(self, x: Floats) -> Offer:
        unchanged = Change(
            rows=np.empty(0, np.int64), scores=self.scores[:0], candidate=self._table(x[None])[0]
        )
        return Offer(changes=[unchanged] * self._classes, x=x)

    def add(self, proposal: Any, label: int) -> None:
        self.extend(proposal.x[None], np.array([label]))

    def extend(self, X: Floats, y: Ints) -> None:
        self._log = self._log.appended(self._table(X))

    def try_rows(self, X: Floats, y: Ints | None) -> LabelTrials:
        table = self._table(X)
        if y is not None:
            self._log = self._log.appended(table)
        return LabelTrials.changing_nothing(pairs_by_label(table).reshape(-1, 2))

    def copy(self) -> "FixedLearner":
        return copy.copy(self)

    def with_room(self, rows: int) -> "FixedLearner":
        return self.copy()

    def _table(self, X: Floats) -> Floats:
        table = np.empty((len(X), self._classes))
        with progress_bar(len(X)) as advance:
            for start in range(0, len(X), self.block_rows):
                block = slice(start, start + self.block_rows)
                table[block] = self._score.table(X[block], self._classes)
                advance(len(table[block]))
        return table


def learner_for(plan: Plan, stage: Stage, size: int) -> BatchLearner:
    """A learner of the state's first `size` rows. It is shared, so copy it before changing it."""
    state = plan.state
    n_learnt, learner = memo_of(state).get(*_memo_key(plan, stage)) or (0, None)
    if learner is not None and n_learnt == size:
        return learner
    quick = isinstance(learner, FixedLearner) or getattr(learner, "row_cost", None) is not None
    if learner is not None and n_learnt < size and (quick or size - n_learnt <= _CATCH_UP):
        learner = learner.with_room(size - n_learnt)
        learner.extend(plan.features(state.X[n_learnt:size], stage.pilot), state.y[n_learnt:size])
    else:
        score = plan.epoch(stage).fit if works_in_epochs(plan.score) else plan.score
        rows = plan.features(state.X[:size], stage.pilot)
        if isinstance(score, LabelScore):
            learner = start_learner(plan, score, rows)
        else:
            learner = FixedLearner(score, plan.classes, rows, plan.pilot_rows(stage.pilot))
    cache_learner(plan, stage, size, learner)
    return learner


def cache_learner(plan: Plan, stage: Stage, size: int, learner: BatchLearner) -> None:
    """Leave a learner of the state's first `size` rows for later calls."""
    if plan.scale != "all":  # those units belong to one call
        memo_of(plan.state).put(*_memo_key(plan, stage), (size, learner))


def _memo_key(plan: Plan, stage: Stage) -> tuple[Any, Any]:
    """The slot in which a learner is kept, and all else that it depends on."""
    return ("learner", plan.score), (stage, plan.seed, plan.scale)


def start_learner(plan: Plan, score: LabelScore, rows: Floats) -> BatchLearner:
    """A learner of the state's first rows, given in the units it is to use."""
    labels = plan.state.y[: len(rows)].copy()
    return batched(score.start(np.array(rows), labels, plan.classes, plan.state.seed), labels)


def compiled_refit(plan: Plan) -> Any:
    """The score's own way to refit many small samples, if it has one. knn needs it to match its peers."""
    return getattr(start_learner(plan, plan.score, plan.X[:0]), "small_sample_pairs", None)


def augmented_pairs(plan: Plan, start: int, stop: int) -> Floats:
    """(steps, labels, rows, 2) with the score refitted on each standardised augmented sample.

    Row `history[step]` is the candidate, and the rows after it are NaN.
    """
    state = plan.state
    history = plan.history[start:stop]
    earlier = state.X[: history[-1]]
    new = plan.X[start:stop]
    columns = plan.useful_columns(np.vstack([earlier, new]))
    samples = augmented_samples(earlier.take(columns, axis=1), history, new.take(columns, axis=1))
    pairs = np.full((len(samples), plan.classes, samples.shape[1], 2), np.nan)
    if samples.shape[1] <= _SMALL_SAMPLE and (compiled := compiled_refit(plan)):
        compiled(samples, history, state.y, pairs)
        return pairs
    for sample, size, out in zip(samples, history.tolist(), pairs, strict=True):
        learner = start_learner(plan, plan.score, sample[:size])
        out[:, : size + 1] = _pairs_after(learner, learner.propose(sample[size]), state.y[:size])
    return pairs


def step_pairs(plan: Plan, steps: range) -> Iterator[Floats]:
    """(labels, rows, 2) for each step, with the candidate in the last row."""
    state = plan.state
    current = None
    for step in steps:
        size = int(plan.history[step])
        stage = plan.stage_at(step)
        if AUGMENTED in stage.pilot:
            current = stage
            yield augmented_pairs(plan, step, step + 1)[0]
            continue
        if stage != current:
            learner = learner_for(plan, stage, size).with_room(0)
            current = stage
            first = step
            X = plan.features(plan.X[step : steps.stop], stage.pilot)
        proposal = learner.propose(X[step - first])
        pairs = _pairs_after(learner, proposal, state.y[:size])
        if plan.y is not None:
            learner.add(proposal, int(plan.y[step]))
            if size + 1 == state.n:
                cache_learner(plan, stage, state.n, learner)
        yield pairs


def _pairs_after(learner: Learner, proposal: Proposal, y: Ints) -> Floats:
    """(labels, rows, 2): every row's own score and rival, were the proposed row added under each label."""
    changes = proposal.changes
    labels = np.append(y, 0)
    pairs = np.empty((len(changes), len(labels), 2))
    table = np.empty((len(labels), len(changes)))
    for label, change in enumerate(changes):
        if len(change.rows) < len(y):
            table[:-1] = learner.scores
        table[change.rows] = change.scores
        table[-1] = change.candidate
        labels[-1] = label
        pairs[label] = score_and_rival(table, labels)
    return pairs
