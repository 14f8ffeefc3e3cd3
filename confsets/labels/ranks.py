"""Each candidate's rank, under each label, among the rows before it."""

from collections.abc import Callable
from functools import partial

import numpy as np

from confsets.conformal.rank import count_augmented
from confsets.conformal.running import RankCounts, SortedScores, is_misclassified, rank_trials
from confsets.core.arrays import Floats
from confsets.core.progress import progress_bar
from confsets.core.threads import map_blocks
from confsets.labels.learners import FixedLearner, augmented_pairs, cache_learner, compiled_refit, learner_for
from confsets.labels.plan import AUGMENTED, Plan, Stage
from confsets.labels.settings import Options
from confsets.labels.state import StreamState, memo_of
from confsets.scores.labels.learner import NO_LABELS, score_and_rival

# Blocks shrink when their changes and trials would pass this many entries.
_MOST_ENTRIES = 2_000_000
# Under a fixed score a call visits at most this many earlier rows, so its cost does not grow with the stream.
_MOST_UNSORTED = 4096


def rank_stream(plan: Plan) -> RankCounts:
    """Each step's counts of stranger and of tied rows, under each label."""
    shape = (len(plan.X), plan.classes)
    ranks = RankCounts(
        greater=np.empty((2, *shape), dtype=np.int64),
        equal=np.empty((2, *shape), dtype=np.int64),
        scores=np.empty(shape),
        misclassified=np.empty(shape, dtype=bool),
    )
    if len(plan.X) and AUGMENTED not in plan.stage_at(0).pilot and plan.scale != "all":
        # Rows learnt earlier are fitted first, under a progress bar of their own.
        learner_for(plan, plan.stage_at(0), int(plan.history[0]))
    with progress_bar(len(plan.X)) as advance:
        for start, stop, stage in plan.stages():
            if AUGMENTED in stage.pilot:
                _rank_augmented(plan, start, stop, ranks, advance)
            else:
                _rank_stage(plan, start, stop, stage, ranks, advance)
    return ranks


def pilot_scores(state: StreamState, options: Options, pilot: int, X: Floats) -> Floats:
    """(rows, classes): scores that depend on the row and the state's first `pilot` rows alone."""
    first = memo_of(state).recall("pilot", pilot, partial(state.first, pilot))
    return rank_stream(Plan(state=first, options=options, score=options.scores[0], X=X, y=None)).scores


def _rank_augmented(
    plan: Plan, start: int, stop: int, out: RankCounts, advance: Callable[[int], object]
) -> None:
    """Every score changes at every step, so whole tables are ranked."""
    rows = int(plan.history[stop - 1]) + 1
    d = plan.X.shape[1]
    compiled = compiled_refit(plan) is not None
    block = max(1, min(64 if compiled else 8, _MOST_ENTRIES // (rows * max(d, plan.classes))))

    def rank_rows(first: int, last: int) -> None:
        for at in range(start + first, start + last, block):
            steps = slice(at, min(at + block, start + last))
            pairs = augmented_pairs(plan, at, steps.stop)
            sizes = plan.history[steps]
            candidate = (np.arange(len(sizes)), slice(None), sizes)
            ranked = np.ones(pairs.shape[:3], dtype=bool)
            ranked[:, :, :-1] = plan.label_groups[plan.state.y[: sizes[-1]]] == plan.label_groups[:, None]
            ranked[candidate] = True
            scores = pairs[..., 0]
            misclassified = is_misclassified(pairs)
            counted = np.where([ranked, ranked & misclassified], scores, np.nan)
            greater, equal = count_augmented(counted, scores[candidate])
            ranks = RankCounts(
                greater=greater, equal=equal, scores=scores[candidate], misclassified=misclassified[candidate]
            )
            out.fill(steps, ranks)
            advance(len(sizes))

    if compiled and not plan.learns:
        map_blocks(rank_rows, stop - start, rows * rows * (1 + 0.1 * d))
    else:
        rank_rows(0, stop - start)


def _rank_stage(
    plan: Plan, start: int, stop: int, stage: Stage, out: RankCounts, advance: Callable[[int], object]
) -> None:
    """One learner serves these steps, and each changes few scores, so only the changes are ranked."""
    size = int(plan.history[start])
    learner = learner_for(plan, stage, size)
    X = plan.features(plan.X[start:stop], stage.pilot)
    # Rows that are only tried change nothing, so threads can share the learner.
    is_shared = not plan.learns and learner.row_cost is not None
    n_added = len(X) if plan.learns else 0
    if not is_shared:
        learner = learner.with_room(n_added)
    end_size = size + n_added
    is_fixed = isinstance(learner, FixedLearner)
    every_group = NO_LABELS if is_fixed else plan.ranked_groups(stage.pilot, end_size)

    def rank_rows(first: int, last: int) -> None:
        block_limit = max(1, min(64, _MOST_ENTRIES // plan.classes**2))
        while first < last:
            end = min(last, first + min(block_limit, learner.block_rows))
            steps = slice(start + first, start + end)
            # Under a fixed score most earlier rows are already sorted, and are counted by bisection below.
            if is_fixed:
                presorted = _presorted(plan, stage, learner.scores)
                groups = plan.label_groups[plan.state.y[presorted.size : min(size + end, end_size)]]
            else:
                presorted = SortedScores.none(0)
                groups = every_group
            scores = np.ascontiguousarray(learner.scores[presorted.size :], dtype=float)
            y = None if plan.y is None else plan.y[steps]
            labels = plan.state.y[presorted.size : presorted.size + len(scores)]
            before = score_and_rival(scores, labels)
            tried = learner.try_rows(X[first:end], y)
            ranks = rank_trials(before, tried, groups, plan.label_groups, NO_LABELS if y is None else y)
            presorted.add_to(ranks, plan.label_groups)
            out.fill(steps, ranks)
            # Blocks start short, and grow for as long as their changes fit in memory.
            entries = len(tried.rows) + 8 * len(tried.candidates)
            block_limit = max(1, min(16 * block_limit, _MOST_ENTRIES * (end - first) // entries))
            advance(end - first)
            first = end

    if is_shared:
        map_blocks(rank_rows, len(X), learner.row_cost or 0)
    else:
        rank_rows(0, len(X))
    if plan.learns:
        cache_learner(plan, stage, end_size, learner)


def _presorted(plan: Plan, stage: Stage, scores: Floats) -> SortedScores:
    """All but the latest of the rows that have these fixed scores. The pilot is always among them."""
    place = (("presorted", plan.score), (stage, plan.seed))
    y = plan.state.y[: len(scores)]
    presorted = memo_of(plan.state).get(*place)
    if presorted is None or presorted.size > len(y):
        presorted = SortedScores.none(len(stage.pilot))
        groups = plan.ranked_groups(stage.pilot, len(y))
    elif len(y) - presorted.size > _MOST_UNSORTED:
        groups = plan.label_groups[y[presorted.size :]]
    else:
        return presorted
    presorted = presorted.extended(score_and_rival(scores[presorted.size :], y[presorted.size :]), groups)
    memo_of(plan.state).put(*place, presorted)
    return presorted
